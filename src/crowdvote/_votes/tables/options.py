"""What the user may say about how to read votes. Every source takes this one record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, get_args

from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import OptionError, require_choice
from crowdvote._votes.kind import kind_of
from crowdvote._votes.panel import Panel
from crowdvote._votes.tables.columns import ROW_AS_ITEM, SOURCE_AS_ANNOTATOR, NamedColumns

LAYOUTS = ("long", "wide", "survey", "counts")
Scale = Literal["ordinal", "interval"]
VoteKind = Literal["spans", "boxes", "text"]
Duplicates = Literal["last", "first", "keep", "error"]
Winners = Literal["ids", "sides"]
Where = Mapping[str, Any] | str | Iterable[str]
GoldDesign = Literal["random", "by-label", "by-class"]


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None  # a layout, or for files also a platform or a kind of file
    item: str | None = None
    annotator: str | None = None
    label: str | None = None
    labels: tuple[str, ...] = ()  # several label columns or questions, in place of `label`
    all_questions: bool = False
    question: str | None = None  # the column that says which question a row answers
    multiple: str | None = None  # what separates the options in a label cell
    confidence: str | None = None  # the column of each voter's probability for their own label
    distribution: str | None = None  # the columns of their probability for each class, as "p_*" or "cat,dog"
    keep: tuple[str, ...] = ()
    scale: Scale | None = None  # the name of the kind, whichever of the two options gave it
    kind: VoteKind | None = None
    duplicates: Duplicates | None = None
    classes: list[Any] | None = None
    missing: tuple[Any, ...] = ()
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    keep_case: bool = False  # a table in memory always does
    sheet: str | None = None
    gold_sheet: str | None = None
    gold_design: GoldDesign | None = None
    encoding: str | None = None
    workflow: str | None = None
    no_header: bool = False
    no_quotes: bool = False
    where: tuple[tuple[str, str], ...] = ()  # columns and values
    left: str | None = None
    right: str | None = None
    winners: Winners | None = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any], **fixed: Any) -> Self:
        """From the reading keywords among a public function's `arguments`, in any form that users may give them."""
        names = {field.name for field in fields(cls)}
        values = {name: value for name, value in {**arguments, **fixed}.items() if name in names}
        for role in ("item", "annotator", "distribution"):
            if isinstance(values.get(role), list | tuple):
                values[role] = ",".join(map(str, values[role]))
        if _is_list(values.get("label")):  # even a list of one names questions
            values["labels"] = names_in(values.pop("label"))
            if not values["labels"]:
                raise OptionError("label is empty. List the questions, or leave it out.")
        if values.get("classes") is not None:
            values["classes"] = as_list(values["classes"])
        values["missing"] = tuple(marker for marker in as_list(values.get("missing")) if marker is not None)
        for name in ("only", "without"):
            given = values.get(name)
            values[name] = names_in(given if given is None or isinstance(given, str) else map(text_of, as_list(given)))
            if name == "only" and given is not None and not values[name]:
                raise OptionError("--only is empty. List the annotators to use, or leave it out.", code="panel")
        if values.get("scale") not in (None, values.get("kind")):
            require_choice("--scale", values["scale"], get_args(Scale))
        values["keep"] = names_in(values.get("keep"))
        values["where"] = _conditions(values.get("where"))
        return cls(**values)

    def __post_init__(self) -> None:
        for name, choices in (("kind", VoteKind), ("duplicates", Duplicates), ("winners", Winners)):
            if (value := getattr(self, name)) is not None:
                require_choice(f"--{name}" if name == "kind" else name, value, get_args(choices))
        if self.kind is not None or self.scale in get_args(VoteKind):
            self._take_kind()
        if self.gold_design is not None:
            require_choice("--gold-design", self.gold_design, get_args(GoldDesign))
        if self.multiple is not None and not (isinstance(self.multiple, str) and self.multiple):
            raise OptionError("--multiple takes the text that separates the options, such as '|'.")
        if self.is_soft:
            self._check_soft()
        if self.all_questions and self.labels:
            raise OptionError("--all-questions takes every question. Leave out either it or --label.")

    def _take_kind(self) -> None:
        name = self.kind or self.scale
        if self.scale not in (None, name):
            raise OptionError(f"--scale is for ratings, and these votes are {name}. Leave it out.", code="kind")
        vars(self).update(kind=name, scale=name)
        self.refuse(f"--kind {name}", "multiple")
        if self.classes is not None:
            kind_of(self).require("classes")
        if self.format == "counts":
            raise OptionError(
                f"A table of counts holds classes, not {name}. Leave out --format or --kind.", code="kind"
            )

    def _check_soft(self) -> None:
        if not all(isinstance(name, str | None) for name in (self.confidence, self.distribution)):
            problem = "--confidence and --distribution take the names of columns."
        elif self.confidence is not None and self.distribution is not None:
            problem = "--distribution already holds each vote's confidence. Leave out either it or --confidence."
        elif self.multiple is not None or not self.has_classes:
            problem = (
                "--confidence and --distribution are for a choice of one class, not for selections, numbers or --kind."
            )
        else:
            return
        raise OptionError(problem, code="soft-votes")

    @property
    def is_soft(self) -> bool:
        return self.confidence is not None or self.distribution is not None

    @property
    def columns(self) -> NamedColumns:
        return NamedColumns(self.item, self.annotator, self.label)

    @property
    def by_source(self) -> bool:
        """Whether the file, its folder or the sheet names the annotator."""
        return self.annotator in SOURCE_AS_ANNOTATOR

    @property
    def by_row(self) -> bool:
        return ROW_AS_ITEM in names_in(self.item)

    @property
    def panel(self) -> Panel:
        return Panel(self.only, self.without)

    @property
    def layout(self) -> str | None:
        return self.format if self.format in LAYOUTS else None

    @property
    def has_classes(self) -> bool:
        return kind_of(self).has_classes

    @property
    def is_typed(self) -> bool:
        """Whether free text is the answer that is wanted."""
        return kind_of(self).is_typed

    @property
    def may_list(self) -> bool:
        """Whether a label cell may hold a list."""
        return self.multiple is not None or bool(kind_of(self).edges)

    @property
    def declares_labels(self) -> bool:
        return self.classes is not None or self.scale is not None

    @property
    def is_job(self) -> bool:
        """Whether the result has a `question` column, however many questions turn out to be there."""
        return self.all_questions or bool(self.labels) or self.question is not None or self.multiple is not None

    def duplicates_for(self, anonymous: bool = False) -> Duplicates:
        """Votes that do not say who gave them cannot be repeats."""
        return "keep" if anonymous else self.duplicates or "last"

    def require_none_for_files(self) -> None:
        self.refuse("a table in memory", "sheet", "encoding", "workflow", "no_header", "no_quotes")
        if self.by_source:
            raise OptionError("A table in memory has no file name. Give annotator= a column.", code="unused-option")

    def refuse(self, what: str, *names: str, remedy: str = "Leave it out.") -> None:
        """An option that cannot be honoured is an error, or it would seem to have been."""
        for name in names:
            if getattr(self, name) not in (None, False, ()):
                flag = "label" if name == "labels" else name.replace("_", "-")
                flag = "kind" if name == "scale" and self.kind else flag
                raise OptionError(f"--{flag} does not apply to {what}. {remedy}", code="unused-option")


def _conditions(where: Where | None) -> tuple[tuple[str, str], ...]:
    if isinstance(where, Mapping):
        values = {str(column): as_list(value) for column, value in where.items()}
        if all(values.values()):
            return tuple((name, "" if one is None else text_of(one)) for name in values for one in values[name])
        raise OptionError("--where has a column with no values. List some, or leave it out.")
    parts = [str(condition).partition("=") for condition in ([] if where is None else as_list(where))]
    if not all(column.strip() and sign for column, sign, _ in parts):
        raise OptionError("--where takes COLUMN=VALUE, such as split=test.")
    return tuple((column.strip(), value) for column, _, value in parts)


def _is_list(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str)


def as_list(values: Iterable[Any] | Any) -> list[Any]:
    return list(values) if _is_list(values) else [values]


def names_in(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """The names in "A,B", or in a list."""
    if isinstance(names, str):
        return tuple(name.strip() for name in names.split(","))
    return () if names is None else tuple(dict.fromkeys(map(str, as_list(names))))
