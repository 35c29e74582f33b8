"""From votes to their kind. This is the one import that runs upwards, so that a kind can use every layer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from crowdvote._kinds import Kind

Name = str | None  # of a question. A lone one has none.


class OfAKind(Protocol):
    @property
    def scale(self) -> str | None: ...


def kind_named(name: str | None) -> "Kind":
    from crowdvote._kinds import KINDS

    return KINDS[name]


def kind_of(votes: OfAKind) -> "Kind":
    """Of votes, a crowd or a label space."""
    return kind_named(votes.scale)


class Question(NamedTuple):
    """As it was asked. Its units are what is fitted: itself, or the questions that it reduces to."""

    title: Name
    kind: "Kind"
    units: tuple[Name, ...]

    @property
    def is_reduced(self) -> bool:
        return self.units != (self.title,)


def _selections(job: object) -> Mapping[str, tuple[str, ...]]:
    return getattr(job, "selections", {})


def question_titled(job: Mapping[str, OfAKind], title: str) -> Question:
    """A question of the job, or one of its units."""
    if title in _selections(job):
        return Question(title, kind_named("selection"), _selections(job)[title])
    return Question(title, kind_of(job[title]), (title,))


def as_asked(job: object, units: Mapping[Any, OfAKind]) -> list[Question]:
    """The questions that the `units` belong to, in order. `job` is whatever was read."""
    selections = [Question(title, kind_named("selection"), names) for title, names in _selections(job).items()]
    whole = {name: question for question in selections for name in question.units}
    found = (whole.get(name) or Question(name, kind_of(votes), (name,)) for name, votes in units.items())
    return list({question.title: question for question in found}.values())
