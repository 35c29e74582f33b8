"""The working form of the votes: blocks of items, each a sparse matrix over (annotator, label) pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, chunks, column_sum, distinct, one_hot, slices, sum_by_group
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.threads import for_each_chunk
from crowdvote._engine.cells import MOST_DENSE_CLASSES, Cells

_DIRECT_LOOKUP = 2**23
_MOST_VALUES = 2**23  # items x classes, in a block that is worked on densely


@dataclass(frozen=True, eq=False)
class Pairs:
    """The (annotator, label) pairs that occur, sorted. They are the columns of every block.

    A method is handed these, and never makes them. Their `len` is the number of pairs.

    Attributes
    ----------
    annotator, label : ndarray
        Per pair: its annotator and its class, as numbers from 0.
    n_annotators, n_classes : int
        How many there are of each.
    by_new_annotator : ndarray
        Marks the pairs of annotators that the fit never saw.

    Methods
    -------
    by_annotator, by_label, own_label, as_grid
        Reduce or rearrange an array that has a row per pair.
    from_annotators, with_average
        Fill in annotators that the fit never saw.

    Examples
    --------
    >>> import crowdvote as cv
    >>> class Peek(cv.MajorityVote):
    ...     def learn(self, crowd):
    ...         print(crowd.pairs.annotator, crowd.pairs.label, crowd.pairs.by_label(crowd.pair_votes))
    ...         return super().learn(crowd)
    >>> votes = cv.Votes.from_wide({"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "cat"]})
    >>> model = Peek().fit(votes)
    [0 0 1] [0 1 0] [3. 1.]
    """

    annotator: Array
    label: Array
    n_annotators: int
    n_classes: int
    new_annotators: Array | None = None  # in a later batch: whether the fit never saw each annotator
    new_pairs: Array | None = None  # and each pair
    families: Array | None = None  # as the user declared them: each annotator's, counting from 1, or 0 for none
    has_repeats: bool = False  # whether a named annotator has several votes on one item
    values: Array | None = None  # on a scale: each class's number
    are_numbers: bool = False  # on an interval scale the classes are only the different votes

    @classmethod
    def of_cells(cls, cells: Array, n_annotators: int, n_classes: int) -> "Pairs":
        """From sorted, distinct values of annotator * n_classes + label."""
        return cls(cells // n_classes, cells % n_classes, n_annotators, n_classes)

    @classmethod
    def occurring(cls, annotator: Array, label: Array, n_annotators: int, n_classes: int) -> "Pairs":
        def keys(rows: slice) -> Array:
            return np.asarray(annotator[rows].astype(np.int64) * n_classes + label[rows])

        if n_annotators * n_classes > _DIRECT_LOOKUP:
            cells = distinct(np.concatenate([distinct(keys(rows)) for rows in chunks(len(label))]))
        else:
            occurs = np.zeros(n_annotators * n_classes, bool)
            for_each_chunk(lambda rows: occurs.put(keys(rows), True), len(label))
            cells = np.flatnonzero(occurs)
        return cls.of_cells(cells, n_annotators, n_classes)

    def families_among(self, annotators: Ids, some: Ids) -> Array | None:
        return None if self.families is None else self.families[annotators.find(some.text)]

    def __len__(self) -> int:
        return len(self.label)

    @property
    def has_many_classes(self) -> bool:
        return self.n_classes > MOST_DENSE_CLASSES and not self.are_numbers

    @cached_property
    def _columns(self) -> Array:
        columns = np.full(self.n_annotators * self.n_classes, MISSING, np.int32)
        columns[self.cells] = np.arange(len(self))
        return columns

    @cached_property
    def cells(self) -> Array:
        return np.asarray(self.annotator.astype(np.int64) * self.n_classes + self.label)

    def find(self, annotator: Array, label: Array) -> Array:
        """The column of each (annotator, label), or MISSING."""
        wanted, cells = annotator.astype(np.int64) * self.n_classes + label, self.cells
        if self.n_annotators * self.n_classes <= _DIRECT_LOOKUP:
            return np.asarray(self._columns.take(wanted))
        columns = np.minimum(np.searchsorted(cells, wanted), len(cells) - 1)
        return np.where(cells[columns] == wanted, columns, MISSING)

    @property
    def by_new_annotator(self) -> Array:
        """Per pair: whether its annotator is one that the fit never saw."""
        return np.zeros(len(self), bool) if self.new_annotators is None else self.new_annotators[self.annotator]

    def with_average(self, values: Array, average: Array | float) -> Array:
        """annotators x ..., with `average` as the row of each annotator that the fit never saw."""
        if self.new_annotators is None:
            return values
        return np.where(self.new_annotators.reshape(-1, *[1] * (values.ndim - 1)), average, values)

    def from_annotators(self, values: Array, average: Array | float) -> Array:
        """Each pair's row of annotators x ..., with `average` for an annotator that the fit never saw."""
        return np.asarray(self.with_average(values, average).take(self.annotator, axis=0))

    def by_annotator(self, values: Array) -> Array:
        """Sum the rows of pairs x ... into annotators x ..."""
        return sum_by_group(values, self.annotator, self.n_annotators)

    def by_label(self, values: Array) -> Array:
        """Sum the rows of pairs x ... into labels x ..."""
        return sum_by_group(values, self.label, self.n_classes)

    def as_grid(self, values: Array) -> Array:
        """A value per pair as annotators x labels, with 0 for the pairs that do not occur."""
        grid = np.zeros((self.n_annotators, self.n_classes))
        grid[self.annotator, self.label] = values
        return grid

    def own_label(self, values: Array) -> Array:
        """From pairs x classes, each pair's entry for the class that it names."""
        return np.asarray(values[np.arange(len(self)), self.label])


@dataclass(frozen=True, eq=False)
class Block:
    """Some items, all with votes.

    A method is handed these, and never makes them. A block's `len` is its number of items.

    Attributes
    ----------
    matrix : scipy.sparse.csr_array
        items x pairs, with an entry of 1 for each vote.
    pairs : Pairs
        The columns of `matrix`.
    gold : ndarray
        Per item: its known class, or -1.
    sizes, gold_rows : ndarray
        The items' numbers of votes, and which items have gold.

    Methods
    -------
    tally, shares, gather
        Sum over each item's votes.
    scatter, agreement
        Sum over each pair's votes.
    with_gold
        Makes gold items certain.

    Examples
    --------
    >>> import crowdvote as cv
    >>> class Peek(cv.MajorityVote):
    ...     def learn(self, crowd):
    ...         for counts in crowd.each(lambda block: block.tally()):
    ...             print(sorted(counts.tolist()))
    ...         return super().learn(crowd)
    >>> votes = cv.Votes.from_wide({"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "cat"]})
    >>> model = Peek().fit(votes)
    [[1.0, 1.0], [2.0, 0.0]]
    """

    matrix: sparse.csr_array
    pairs: Pairs
    items: Array  # positions among the ids that the block was cut from
    keys: Array  # the stable hash of each item's id
    gold: Array  # each item's known class, or MISSING
    priors: Array | None = None  # items x classes: a classifier's log probabilities
    reviewed: Array | None = None  # whether each item's known class is from a review
    gold_ratings: Array | None = None  # on a scale: each item's known number, or NaN
    soft: sparse.csr_array | None = None  # the votes' stated log odds, as `log_odds` gives them
    is_weighted: bool = False  # whether an entry of `matrix` may be less than 1

    def __len__(self) -> int:
        return len(self.items)

    @property
    def sizes(self) -> Array:
        """Per item: its number of votes."""
        return np.asarray(np.diff(self.matrix.indptr))

    @cached_property
    def effective_votes(self) -> Array:
        """Each item's number of votes, with a family's counting as one."""
        return np.asarray(np.rint(self.matrix.sum(axis=1)), np.int32) if self.is_weighted else self.sizes

    @property
    def column_sizes(self) -> Array:
        """How many classes each column of `tally` stands for. Only with many classes is a column not a class."""
        return np.ones(self.pairs.n_classes)

    @cached_property
    def _vote_labels(self) -> Array:
        """Every iteration asks for them, and they seldom take more than a byte each."""
        return np.asarray(self.pairs.label.astype(np.min_scalar_type(self.pairs.n_classes)).take(self.vote_pairs))

    @property
    def vote_columns(self) -> Array:
        return self._vote_labels.astype(self.vote_pairs.dtype)

    @property
    def gold_columns(self) -> Array:
        return self.gold

    @property
    def sampled(self) -> Array:
        """Whether each item is in the gold's random sample."""
        return np.asarray((self.gold != MISSING) & (True if self.reviewed is None else ~self.reviewed))

    @property
    def vote_rows(self) -> Array:
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def vote_pairs(self) -> Array:
        return np.asarray(self.matrix.indices)

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T

    @cached_property
    def gold_rows(self) -> Array:
        """The rows of the gold items."""
        return np.flatnonzero(self.gold != MISSING)

    @cached_property
    def lone(self) -> Array:
        """The rows with a single vote and no gold."""
        return np.flatnonzero((self.effective_votes == 1) & (self.gold == MISSING))

    @cached_property
    def cells(self) -> Cells:
        labels = self.pairs.label.take(self.vote_pairs)
        return Cells.of_votes(self.vote_rows, labels, self.matrix.data, self.pairs.n_classes)

    def cut(self, most_values: int | None = None, width: int | None = None) -> Iterator[Self]:
        """In the `slices` of a table of items x classes, or of items x `width`."""
        runs = slices(len(self), width or self.pairs.n_classes, most_values)
        return (self.subset(np.arange(rows.start, rows.stop)) for rows in runs)

    @cached_property
    def _pieces(self) -> list[Self]:
        return list(self.cut(_MOST_VALUES))

    def pieces(self) -> list[Self]:
        """The block, cut up if need be so that a value per item and class is not too many."""
        is_small = self.pairs.are_numbers or len(self) * self.pairs.n_classes <= _MOST_VALUES
        return [self] if is_small else self._pieces

    @classmethod
    def of_lone_votes(cls, pairs: Pairs) -> "Block":
        """An item for each pair, with that one vote."""
        matrix, rows = sparse.eye_array(len(pairs), format="csr"), np.arange(len(pairs))
        return cls(matrix, pairs, rows, rows.astype(np.uint64), np.full(len(pairs), MISSING, np.int8))

    def subset(self, rows: Array) -> Self:
        names = "matrix", "items", "keys", "gold", "priors", "reviewed", "gold_ratings", "soft"
        per_item = {name: getattr(self, name) for name in names}
        return replace(self, **{name: values[rows] for name, values in per_item.items() if values is not None})

    def _vote_weights(self, weights: Array | None) -> Array:
        if weights is None:
            return np.asarray(self.matrix.data)
        by_vote = weights.take(self.vote_pairs)
        return np.asarray(by_vote * self.matrix.data if self.is_weighted else by_vote)

    def tally(self, weights: Array | None = None) -> Array:
        """items x classes: the votes for each class, each at its pair's weight."""
        entries = self._vote_weights(weights), self.vote_columns, self.matrix.indptr
        return np.asarray(sparse.csr_array(entries, (len(self), self.pairs.n_classes)).toarray())

    def shares(self) -> Array:
        """items x classes: each class's share of the item's votes."""
        counts = self.tally()
        counts /= self.effective_votes.astype(float)[:, None]
        return counts

    def gather(self, table: Array) -> Array:
        """items x ...: the sum of table[pair] over each item's votes."""
        return np.asarray(self.matrix @ table)

    def scatter(self, values: Array) -> Array:
        """pairs x ...: the sum of values[item] over each pair's votes."""
        return np.asarray(self._transposed @ values)

    def agreement(self, values: Array) -> Array:
        """Per pair: the sum over its votes of values[item, the label voted for]."""
        if self.pairs.n_classes <= 8:  # few enough that the other classes come almost free
            return self.pairs.own_label(self.scatter(values))
        named = values[self.vote_rows, self.vote_columns]
        return np.bincount(self.vote_pairs, named * self.matrix.data, minlength=len(self.pairs))

    def weighted(self, values: Array) -> Array:
        """items x ..., ready to be summed over the items. In a thinned block some items stand for many."""
        return values

    def class_totals(self, values: Array) -> Array:
        """Per class: the sum of its values in items x columns."""
        return column_sum(self.weighted(values))

    def with_gold(self, beliefs: Array) -> Array:
        """`beliefs`, items x classes, changed in place so that gold items are certain."""
        return certain_of_gold(beliefs, self.gold_columns)


# Gives a block's scores and its probabilities, both items x classes. They may be the same array.
Scorer = Callable[[Block], tuple[Array, Array]]
# The same for each of a block's cells.
CellScorer = Callable[[Block], tuple[Array, Array]]
# Gives each of a block's items a rating, and the low and high ends of its 95% interval.
Rater = Callable[[Block], tuple[Array, Array, Array]]


def certain_of_gold(beliefs: Array, gold: Array | None) -> Array:
    """Overwrite the beliefs of gold items with certainty."""
    if gold is not None:
        rows = np.flatnonzero(gold != MISSING)
        beliefs[rows] = one_hot(gold[rows], beliefs.shape[1])
    return beliefs
