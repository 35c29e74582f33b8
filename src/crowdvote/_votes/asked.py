"""What the user asks of an input beyond one question's classes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from crowdvote._core.errors import OptionError, require_choice
from crowdvote._tables.shapes import Request
from crowdvote._votes.scale import SCALES, Scale


@dataclass(frozen=True)
class Asked:
    all_questions: bool = False
    labels: tuple[str, ...] = ()  # several label columns or questions. One alone is among the NamedColumns.
    question: str | None = None  # the column that says which question a row answers
    multiple: str | None = None  # what separates the options in a label cell
    keep: tuple[str, ...] = ()
    scale: Scale | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            require_choice("--scale", self.scale, SCALES)
        if self.multiple is not None and not (isinstance(self.multiple, str) and self.multiple):
            raise OptionError("--multiple takes the text that separates the options, such as '|'.")
        if isinstance(self.keep, str):
            object.__setattr__(self, "keep", names_in(self.keep))
        if self.all_questions and self.labels:
            raise OptionError("--all-questions takes every question. Leave out either it or --label.")

    def added_to(self, request: Request) -> Request:
        """What the choice of a layout needs to know."""
        return replace(request, **vars(self))

    @property
    def is_job(self) -> bool:
        """Whether the result has a `question` column, however many questions turn out to be there."""
        return self.all_questions or bool(self.labels) or self.question is not None or self.multiple is not None


def names_in(keep: str | Iterable[str] | None) -> tuple[str, ...]:
    """The names in "A,B", or in a list."""
    if keep is None:
        return ()
    if isinstance(keep, str):
        return tuple(name.strip() for name in keep.split(","))
    return tuple(dict.fromkeys(map(str, keep))) if isinstance(keep, Iterable) else (str(keep),)


def one_or_several(label: str | Iterable[str] | None) -> tuple[str | None, tuple[str, ...]]:
    """A lone name is the label column. A list, even of one, names questions."""
    if label is None or isinstance(label, str) or not isinstance(label, Iterable):
        return label, ()
    if not (labels := tuple(dict.fromkeys(map(str, label)))):
        raise OptionError("label is empty. List the questions, or leave it out.")
    return None, labels
