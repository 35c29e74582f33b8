"""What every kind of vote supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from crowdvote._coding.ids import Coded, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import CrowdvoteError
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._fitting.parameters import Parameters
from crowdvote._model.algorithm import Algorithm
from crowdvote._results.decision import Decider, Decisions
from crowdvote._results.outcome import Outcome
from crowdvote._tables.frames import Columns
from crowdvote._votes.votes import Votes

Ability = Literal["probabilities", "priors", "costs", "diagnosis", "plan"]


class Patterns(Protocol):
    """The ways in which an item's votes fall."""

    @property
    def counts(self) -> sparse.csr_array: ...  # patterns x classes

    @property
    def sizes(self) -> Array: ...

    @property
    def squares(self) -> Array: ...  # of the counts, summed


# Given each class's votes too: the distance between every two votes, summed within each pattern and over all votes.
Distance = Callable[[Patterns, Array], tuple[Array, float]]


class Column(NamedTuple):
    dtype: str | None  # None for that of the votes' labels
    values: Callable[[Decisions, Ids], Coded | Array]  # given the classes too


class Answers(NamedTuple):
    """Per gold item: a class or MISSING, and on a scale a number or NaN."""

    labels: Array
    ratings: Array | None = None


class Kind(ABC):
    """A kind has no state, so it travels to Dask's workers as its name."""

    columns: ClassVar[Mapping[str, Column]]  # of a result, after the item
    cannot: ClassVar[Mapping[Ability, tuple[type[CrowdvoteError], str]]] = {}  # the error for each
    has_classes: ClassVar[bool] = True  # if not, the votes' codes only number their different values
    baseline: ClassVar[str]  # the method that the others are compared with
    level: ClassVar[str]  # of measurement
    if_unanswered: ClassVar[str]  # how `compare` scores a gold item that has no answer

    def can(self, ability: Ability) -> bool:
        return ability not in self.cannot

    def require(self, ability: Ability, lead: str = "") -> None:
        if not self.can(ability):
            error, reason = self.cannot[ability]
            raise error(lead + reason)

    # Reading

    def numbers(self, classes: Ids) -> Array | None:
        """Each class's place on a scale, if there is one."""
        return None

    def likelier(self, classes: Ids) -> str | None:
        """Another kind that these labels look like."""
        return None

    # Labelling

    @abstractmethod
    def objection_to(self, method: type[Algorithm]) -> str | None:
        """Why the method does not suit, to follow its name."""

    @abstractmethod
    def auto(self, crowd: Crowd, max_iter: int, tol: float) -> Parameters:
        """What `auto` learns."""

    @abstractmethod
    def decider(self, method: Algorithm, crowd: Crowd, costs: Array | None) -> Decider:
        """How the fitted method gives this crowd's items their labels."""

    def check_fitted(self, method: Algorithm) -> None:
        """Fail now if a loaded model would fail at its first prediction."""
        method.scorer(method.fitted_.learned, method.fitted_.pairs)

    # Describing a result

    @abstractmethod
    def no_labels(self, classes: Ids, count: int) -> Coded | Array:
        """An empty label column."""

    @abstractmethod
    def annotator_columns(self, outcome: Outcome) -> Columns: ...

    @abstractmethod
    def size(self, outcomes: list[Outcome]) -> str:
        """What a question offers, as "3 classes", from the outcomes of its units."""

    @abstractmethod
    def done(self, counts: Statistics, method: str) -> str:
        """The summary's sentence on the labels."""

    def remarks(self, counts: Statistics) -> list[str]:
        """Phrases on the labels, such as "2 tied"."""
        return []

    def warning(self, outcome: Outcome) -> str | None:
        return None

    def findings(self, outcome: Outcome) -> list[str]:
        """For the report, in place of a diagnosis."""
        return []

    # Measuring

    @abstractmethod
    def distance(self, votes: Votes) -> Distance:
        """For Krippendorff's alpha."""

    @abstractmethod
    def scored(self, answers: Answers, votes: Votes) -> Array:
        """items x the columns that `scores` takes."""

    @abstractmethod
    def scores(self, truth: Array, answers: Array, weights: Array, votes: Votes) -> dict[str, Array]:
        """Against gold, for each row of `weights`, which says how often each item was drawn."""

    @abstractmethod
    def known_values(self, votes: Votes, items: Array) -> Array:
        """Gold items x the figures whose means `estimate` gives."""

    # Choosing what to ask next

    @abstractmethod
    def worth_of_vote(self, outcome: Outcome) -> tuple[Array, Array]:
        """Per item: its priority for one more vote, and what to expect from that."""

    @abstractmethod
    def worth_of_review(self, outcome: Outcome) -> Array:
        """Per item: the expected loss of the label as it stands."""

    def gain_if_independent(self, outcome: Outcome, items: Array) -> Array:
        """The worth of a vote that owes nothing to the item's other votes, where that is more."""
        return np.zeros(len(items))
