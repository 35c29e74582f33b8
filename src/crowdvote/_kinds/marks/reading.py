"""From votes to arrays of marks, checked against their items, and from arrays back to columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, take_or
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids, from_text
from crowdvote._core.errors import InputError, counted, located, quoted, warn
from crowdvote._kinds.marks.agreement import Pairwise
from crowdvote._kinds.marks.arrays import Marks, ranges
from crowdvote._kinds.marks.cells import parsed
from crowdvote._votes.votes import Votes

MOST_MARKS = 20_000  # on one item, from all of its annotators
_FEW = 10
_DIGITS = 9  # a box's far edge is a sum, which must give back the width that was written


@dataclass(frozen=True)
class Marked:
    marks: Marks  # its votes are those of the `Votes`, in their order
    known: Marks | None  # a vote for each item with gold or a review
    labels: Ids  # of both. A mark without a label has the one that is null.
    answers: Mapping[str, Marks]  # to be scored, with a vote for each item with gold

    @cached_property
    def pairwise(self) -> Pairwise:
        return Pairwise(self.marks)


_MARKED: WeakKeyDictionary[Votes, Marked] = WeakKeyDictionary()


def _labels(rows: pl.DataFrame, voted: Array) -> Coded:
    """In natural order, and numbers if all of the annotators' are."""
    label = encode(rows["label"]).sorted()
    values, is_text = label.ids.text, rows["is_text"].filter(np.isin(rows["cell"].to_numpy(), voted))
    if is_text.count() and not is_text.any():
        typed = (from_text(values, dtype) for dtype in (pl.Int64(), pl.Float64(), pl.Boolean()))
        values = next((one for one in typed if one.dtype != pl.String), values)
    if (label.codes == MISSING).any():
        return Coded(Ids(values.extend_constant(None, 1)), np.where(label.codes == MISSING, len(values), label.codes))
    return Coded(Ids(values), label.codes)


def _warn_of_cut_words(text: Array, ends: Array) -> None:
    """Only in scripts that have letter case, as the others may not put spaces between words."""
    before, after = (np.strings.islower(text[at]) | np.strings.isupper(text[at]) for at in (ends - 1, ends))
    if (cut := np.count_nonzero(before & after)) > max(len(ends) / 3, _FEW):
        warn(
            f"{cut:,} of {len(ends):,} spans end inside a word of the column 'text'. If their offsets count tokens, "
            "or include the end, correct them or rename that column: spaces are trimmed by characters."
        )


def _trimmed(edges: Array, item: Array, votes: Votes, whose: str) -> Array:
    """Without the spaces at the ends of each span whose text is known. A span of spaces alone stays."""
    text = next((column for name, column in votes.kept.items() if name.lower() == "text"), None)
    if text is None or edges.shape[1] != 2 or (edges % 1).any():
        return edges
    known = np.flatnonzero(text.codes[item] != MISSING)
    which, (start, end) = text.codes[item[known]], edges[known].astype(np.int64).T
    lengths = text.ids.text.str.len_chars().to_numpy().astype(np.int64)
    if len(past := np.flatnonzero(end > lengths[which])):
        first = past[0]
        raise InputError(
            f"{whose} on item {quoted(votes.item.ids.text[int(item[known[first]])])} ends at {end[first]:,}, past the "
            f"{counted(int(lengths[which[first]]), 'character')} of its text ({counted(len(past), 'such span')}). "
            "Offsets count characters, not bytes or UTF-16 units. Correct them, or if the column 'text' is not what "
            "they count, rename it.",
            code="offset",
        )
    joined = np.frombuffer((text.ids.text + " ").str.join("").item().encode("utf-32-le"), "<U1")
    filled, origin = np.flatnonzero(~np.strings.isspace(joined)), (np.cumsum(lengths + 1) - lengths - 1)[which]
    _warn_of_cut_words(joined, origin + end)
    first, stop = np.searchsorted(filled, origin + start), np.searchsorted(filled, origin + end)
    some, edges = first < stop, edges.copy()
    edges[known[some]] = np.column_stack([filled[first[some]], filled[stop[some] - 1] + 1]) - origin[some, None]
    return edges


def _require_few(marks: Marks, items: Ids) -> None:
    counts = np.bincount(marks.item[marks.vote], minlength=1)
    if counts.max() > MOST_MARKS:
        raise InputError(
            f"item {quoted(items.text[int(counts.argmax())])} has {counts.max():,} marks from all of its annotators, "
            f"and the limit is {MOST_MARKS:,}. Check --item, or cut the item into smaller ones.",
            code="limit",
        )


def _marked(votes: Votes, names: tuple[str, ...], answers: Mapping[str, pl.Series]) -> Marked:
    cells = votes.label.ids
    if answers:
        given = (column.fill_null("[]") for column in answers.values())
        cells = Ids(pl.concat([cells.text, *given]).unique(maintain_order=True))
    rows, _ = parsed(cells, names)
    label, edges = _labels(rows, votes.label.codes), rows.select(names).to_numpy(order="c", writable=True)
    if len(names) == 4:
        edges[:, 2:] += edges[:, :2]
    sizes = np.bincount(rows["cell"].to_numpy(), minlength=len(cells))

    def of(cell: Array, item: Array, annotator: Array, whose: str) -> Marks:
        vote, row = ranges((np.cumsum(sizes) - sizes)[cell], sizes[cell])
        trimmed = _trimmed(edges[row], item[vote], votes, whose)
        keys = pl.DataFrame(np.column_stack([vote, trimmed, label.codes[row]]), orient="row").with_row_index("place")
        once = keys.unique(keys.columns[1:], keep="first").sort(keys.columns[1:])["place"].to_numpy()
        marks = Marks(vote[once], trimmed[once], label.codes[row[once]], item, annotator)
        _require_few(marks, votes.item.ids)
        return marks

    marks, known = of(votes.label.codes, votes.item.codes, votes.annotator.codes, "a span"), None
    if votes.gold is not None and len(items := np.flatnonzero(votes.gold != MISSING)):
        known = of(votes.gold[items], items, np.zeros(len(items), int), "a span of the gold or the reviews")
    others = (
        of(cells.find(column.fill_null("[]")), items, items * 0, f"a span of {quoted(name)}")
        for name, column in answers.items()
    )
    return Marked(marks, known, label.ids, dict(zip(answers, others, strict=True)))


def marked(votes: Votes, names: tuple[str, ...]) -> Marked:
    if votes not in _MARKED:
        with located(votes.source):
            _MARKED[votes] = _marked(votes, names, {})
    return _MARKED[votes]


def with_answers(votes: Votes, names: tuple[str, ...], answers: Mapping[str, pl.Series]) -> Marked:
    """Each of the `answers` has a cell for each item with gold. They are read as the votes are."""
    return _marked(votes, names, answers)


def table_of(
    owner: Array, count: int, edges: Array, label: Coded, names: tuple[str, ...]
) -> tuple[Array, dict[str, Coded]]:
    """A row per mark, and an empty one for each of the `count` owners that has none. `owner` is sorted.

    Gives each row's owner, and the columns. Whole offsets are integers.
    """
    owners = np.concatenate([owner, np.flatnonzero(np.bincount(owner, minlength=count) == 0)]).astype(np.int32)
    order = np.argsort(owners, kind="stable")
    mark = np.where(order < len(owner), order, MISSING)
    if len(names) == 4:
        edges = np.column_stack([edges[:, :2], (edges[:, 2:] - edges[:, :2]).round(_DIGITS)])
    elif not (edges % 1).any():
        edges = edges.astype(np.int64)
    columns = {}
    for name, side in zip(names, edges.T, strict=True):
        values, codes = np.unique(side, return_inverse=True)
        columns[name] = Coded(Ids(pl.Series(values)), take_or(codes, mark, MISSING))
    label = Coded(label.ids, take_or(label.codes, mark, MISSING))
    return owners[order], columns | {"label": label.keeping(label.ids.values.is_not_null().arg_true().to_numpy())}
