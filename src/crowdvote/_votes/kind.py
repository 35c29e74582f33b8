"""From votes to their kind. This is the one import that runs upwards, so that a kind can use every layer."""

from typing import TYPE_CHECKING, Protocol

from crowdvote._votes.scale import Scale

if TYPE_CHECKING:
    from crowdvote._kinds import Kind


class OfAKind(Protocol):
    @property
    def scale(self) -> Scale | None: ...


def kind_named(name: str | None) -> "Kind":
    from crowdvote._kinds import KINDS

    return KINDS[name]


def kind_of(votes: OfAKind) -> "Kind":
    """Of votes, a crowd or a label space."""
    return kind_named(votes.scale)
