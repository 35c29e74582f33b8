"""What every kind of vote supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, NoReturn

import numpy as np
import polars as pl

from crowdvote._agreement.patterns import Distance
from crowdvote._agreement.statistic import Statistic
from crowdvote._agreement.study import Study
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import CrowdvoteError, InputError, OptionError, UnavailableError, counted, quoted
from crowdvote._engine.crowd import Crowd, Part, Statistics
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._kinds.display import Display
from crowdvote._model.algorithm import Algorithm, class_decider
from crowdvote._model.results.decision import Decider, Decisions
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.gold import Gold
from crowdvote._votes.job import Job
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes

Ability = Literal[
    "probabilities", "priors", "costs", "diagnosis", "plan", "certify", "estimate", "audit", "dask", "families",
    "classes", "more_votes", "focus", "coefficients", "labels_by_item", "goal", "abstain",
]  # fmt: skip
_ASKED_FOR: dict[Ability, str] = {
    "probabilities": "A table by class, as of probabilities or confusions,",
    "priors": "--item-priors",
    "costs": "--costs",
    "diagnosis": "A diagnosis",
    "plan": "A plan",
    "certify": "A certificate",
    "estimate": "An estimate",
    "audit": "An audit",
    "dask": "Dask",
    "families": "--families",
    "classes": "--classes",
    "goal": "--goal 'balanced'",
    "abstain": "--ties 'abstain'",
    "more_votes": "Choosing items for more votes",
    "focus": "A focused gold sample",
    "coefficients": "A coefficient of agreement on classes",
    "labels_by_item": "One label for each item",
}
CLASSES_AND_NUMBERS = tuple(ability for ability in _ASKED_FOR if ability != "labels_by_item")  # what only they have


def refusals(what: str, *abilities: Ability) -> dict[Ability, tuple[Callable[[str], CrowdvoteError], str]]:
    """For `Kind.cannot`."""
    instead = "Use aggregate and its table of items, agreement, compare or report, and next for reviews or plain gold."
    error = partial(OptionError, code="kind")
    return {ability: (error, f"{_ASKED_FOR[ability]} is not available for {what}. {instead}") for ability in abilities}


class Column(NamedTuple):
    dtype: str | None  # None where it is that of the input
    values: Callable[[Any, Ids], Coded | Array]  # from the `Decisions` and the classes, or a ranking and its items


class Answers(NamedTuple):
    """Per item: a class or MISSING, and on a scale a number or NaN."""

    labels: Array
    ratings: Array | None = None


class Chosen(NamedTuple):
    """The items that are to get one more vote."""

    keys: Array
    votes: Array
    priority: Array
    totals: Statistics  # of all the items, from `worth_of_vote`


# From cases x columns of the truth, the same of the answers, and draws x cases of how often each case was drawn.
Measure = Callable[[Array, Array, Array], dict[str, Array]]


class Contest(NamedTuple):
    truth: Array  # items x columns
    answers: Mapping[str, Array]  # the same for each method, of which the first is the baseline
    measure: Measure


class Kind(ABC):
    """A kind supplies `columns`, `parse`, `fit` and `distance`. It has no state: votes hold only its name.

    The rest is optional. It either has a default that suits classes, or is refused until a kind supplies it.
    """

    columns: ClassVar[Mapping[str, Column]]  # of a result. An item may have several rows.
    cannot: ClassVar[Mapping[Ability, tuple[Callable[[str], CrowdvoteError], str]]] = {}  # the error for each
    has_classes: ClassVar[bool] = True  # if not, the votes' codes only number their different values
    edges: ClassVar[tuple[str, ...]] = ()  # the numbers that place a mark, if a vote is a JSON list of marks
    context: ClassVar[tuple[str, ...]] = ()  # columns about the item that are kept unasked
    review_advice: ClassVar[str] = ""  # on a sheet for reviewers, where there are no classes
    is_free_form: ClassVar[bool] = False  # a result need not be any vote's value, so `contest` scores it
    is_typed: ClassVar[bool] = False  # readers then take free text, and do not leave it out
    has_order: ClassVar[bool] = False  # that its values bring with them, whatever is declared
    baseline: ClassVar[str] = "mv"  # the method that the others are compared with
    control: ClassVar[str] = "choices"  # the type of Label Studio's control for it
    level: ClassVar[str] = ""  # of measurement, if users can choose its distance by that name
    value_needed: ClassVar[str] = ""  # what an unreadable label is not, and what to do about it
    if_unanswered: ClassVar[str] = "counted as wrong"  # how `compare` scores a gold item that has no answer

    @abstractmethod
    def parse(self, cells: Coded, column: Any) -> Coded:
        """The values of readable cells. `column` is what else the kind must know of them, such as a `LabelColumn`."""

    @abstractmethod
    def fit(self, votes: Any, method: Any) -> Any:
        """What is learned from the votes. For a crowd, `method` is the `Auto` that asks."""

    @abstractmethod
    def distance(self, votes: Any) -> Distance:
        """For Krippendorff's alpha."""

    @property
    def takes_labels(self) -> bool:
        """Whether a vote is a class or a number, whose spelling the readers tidy and check."""
        return self.has_classes or self.has_order

    def table(self, fitted: Any, ids: Ids) -> dict[str, Any]:
        return {name: column.values(fitted, ids) for name, column in self.columns.items()}

    def can(self, ability: Ability) -> bool:
        return ability not in self.cannot

    def require(self, ability: Ability, lead: str = "") -> None:
        if not self.can(ability):
            error, reason = self.cannot[ability]
            raise error(lead + reason)

    def _refuse(self, what: str) -> NoReturn:
        raise UnavailableError(f"{what} is not available for {type(self).__name__.lower()} votes.")

    # Reading

    def is_unreadable(self, labels: Ids) -> Array:
        return np.zeros(len(labels), bool)

    def recognises(self, cells: pl.Series) -> bool:
        """Whether cells, for which nobody named a kind, are plainly votes of this one."""
        return False

    def why_unreadable(self, label: str) -> str:
        """To follow "line 7 has"."""
        return f"the label {quoted(label)}, which is not {self.value_needed}, or name it with --missing."

    def part_columns(self, names: Sequence[str]) -> dict[str, str]:
        """If a vote may take several rows: the columns, beside the label, that `parts` takes, by its names for them."""
        return {}

    def parts(self, rows: pl.DataFrame, are_numbers: bool) -> pl.Series:
        """Each row's cell for `joined_parts`. The rows are text, though the labels may have been numbers."""
        raise NotImplementedError

    def describes_item(self, name: str, rows: pl.DataFrame) -> bool:
        """Whether a column of the `context` does, by a table's first rows."""
        return True

    def declared(self, classes: Ids, is_in_order: bool) -> Ids:
        """The classes that the user or the input declares, in this kind's order."""
        return classes

    def find(self, declared: Ids, labels: Ids) -> Array:
        """Each label's class, or MISSING."""
        return declared.find(labels.text)

    def _as_declared(self, cells: Coded, declared: Ids) -> Coded:
        return cells.recoded(cells.ids.respelled(declared.text), self.find(declared, cells.ids))

    def gold_by_unit(self, job: Job, title: str, items: pl.Series, cells: pl.Series, source: str) -> dict[str, Gold]:
        """From the cells that answer one question of a job."""
        return {title: Gold.of(items, cells, source)} if cells.count() else {}

    def numbers(self, classes: Ids) -> Array | None:
        """Each class's place on a scale, if there is one."""
        return None

    def likelier(self, crowd: Crowd) -> str | None:
        """Another kind that these votes look like."""
        return None

    # Labelling, and describing the result

    def objection_to(self, method: type[Algorithm]) -> str | None:
        """Why the method does not suit, to follow its name."""
        return "is for labels on a scale. Add --scale ordinal or --scale interval." if method.needs_scale else None

    def decider(self, method: Algorithm, crowd: Crowd, costs: CostMatrix | None) -> Decider:
        """How the fitted method gives this crowd's items their labels."""
        return class_decider(method, crowd, costs)

    def restore(self, method: Algorithm, variant: str | None, arrays: Mapping[str, Array]) -> Parameters:
        """What `fit` learned, from a saved model's arrays."""
        return method.restore(variant, arrays)

    def answers(self, decisions: Decisions, classes: Ids) -> Coded | Array:
        """Per item: the result as one cell."""
        return self.columns["label"].values(decisions, classes)

    def for_reviewer(self, decisions: Decisions) -> dict[str, Coded]:
        """Per item: what a reviewer is shown beside that."""
        return {}

    def check_fitted(self, method: Algorithm) -> None:
        """Fail now if a loaded model would fail at its first prediction."""
        method.scorer(method.fitted_.learned, method.fitted_.pairs)

    def no_labels(self, classes: Ids, count: int) -> Coded | Array:
        """An empty label column."""
        return (
            Coded(classes, np.full(count, MISSING)) if self.has_classes or self.is_free_form else np.full(count, np.nan)
        )

    def size(self, outcomes: list[Outcome]) -> str:
        """What a question offers, from the outcomes of its units."""
        return counted(len(outcomes[0].crowd.classes), "class")

    def done(self, counts: Statistics, method: str) -> str:
        """The summary's sentence on the labels."""
        remarks = ", ".join(self.remarks(counts))
        return f"Labelled {counted(int(counts['wins'].sum()), 'item')} with {method}{remarks and ': '}{remarks}."

    def remarks(self, counts: Statistics) -> list[str]:
        """Phrases on the labels, such as "2 tied"."""
        return []

    def warning(self, outcome: Outcome) -> str | None:
        return None

    def findings(self, outcome: Outcome) -> list[str]:
        """For the report, in place of a diagnosis."""
        return []

    def display(self, outcome: Outcome) -> Display | None:
        """For the report, if the answers are neither classes nor numbers."""
        return None

    def agreement_by_class(self, study: Study) -> tuple[Ids, Iterable[list[Statistic]]] | None:
        """The classes, and each one's rows of the table of agreement."""
        return (study.votes.label.ids, study.by_class()) if self.has_classes else None

    def contest_over_units(
        self, units: Mapping[Name, Votes], answers: Mapping[Name, Mapping[str, Answers]]
    ) -> Contest | None:
        """For a question that reduces to others: how to score it as a whole, on the units that have gold."""
        return None

    def gains_of_votes(self, outcome: Outcome, chosen: Chosen) -> tuple[Array, Array]:
        """What to expect from a vote, and from one that owes nothing to the item's other votes if that is more."""
        return chosen.priority, np.zeros(len(chosen.keys))

    # Refused unless the kind supplies it

    def with_gold(self, space: LabelSpace, labels: pl.Series, source: str) -> pl.Series:
        """The classes, and any that only the gold uses."""
        self._refuse("Gold")

    def place(self, space: LabelSpace, labels: pl.Series) -> Answers:
        """Labels from gold or from predictions, in the votes' terms."""
        self._refuse("Gold")

    def for_batch(self, fitted: LabelSpace, batch: LabelSpace, used: Array) -> LabelSpace:
        """The space in which a model labels a later batch. `used` marks those of its classes that occur."""
        if not self.is_free_form:
            self._refuse("Labelling a later batch")
        if batch.scale != (name := fitted.scale):
            raise InputError(f"the model merges {name}. Read these votes with --kind {name}.", code="kind")
        return batch

    def annotator_columns(self, outcome: Outcome) -> Columns:
        self._refuse("The table of annotators")

    def scored(self, answers: Answers, votes: Votes) -> Array:
        """items x the columns that `scores` takes."""
        self._refuse("Scoring against gold")

    def scores(self, truth: Array, answers: Array, weights: Array, votes: Votes) -> dict[str, Array]:
        """Against gold, for each row of `weights`, which says how often each item was drawn."""
        self._refuse("Scoring against gold")

    def contest(self, votes: Votes, cells: Mapping[str, pl.Series], with_plain: bool) -> Contest:
        """If free in form. Each method has a cell, or a null, per gold item. `with_plain` asks for plain baselines."""
        self._refuse("Scoring against gold")

    def agreement(self, study: Study) -> list[Statistic]:
        """The rows of the table of agreement. `study.draws` gives an interval to a formula of the kind's own."""
        self._refuse("The table of agreement")

    def known_values(self, votes: Votes, items: Array) -> Array:
        """Gold items x the figures whose means `estimate` gives."""
        self._refuse("An estimate")

    def worth_of_vote(self, outcome: Outcome) -> Callable[[Part, Decisions], tuple[Array, Statistics]]:
        """What gives a part's items their priorities for one more vote, with any sums for `gains_of_votes`."""
        self._refuse("Choosing the next votes")

    def worth_of_review(self, outcome: Outcome) -> Callable[[Part, Decisions], Array]:
        """What gives a part's items the expected loss of the label as it stands, or NaN for nothing to review."""
        self._refuse("Choosing items to review")
