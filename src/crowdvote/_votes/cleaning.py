"""Which rows are votes, which repeated answer counts, whether the labels are classes, and all that in words."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, distinct, take_or
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._votes.kind import kind_named
from crowdvote._votes.markers import selection_hint
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.tables.options import Duplicates, Scale
from crowdvote._votes.tables.parts import PART, joined_parts, kinds_like

MAX_CLASSES = 10_000

Place = Callable[[str], str]  # where a label first stands, as "votes.csv: line 7"


class LabelColumn(NamedTuple):
    where: str
    declared: Ids | None  # its classes, if any are
    votes: int
    items: int
    opinions_of: Callable[[], int]  # as `count_opinions`, which takes a pass over the votes
    can_declare: bool = True  # whether the user has a way to declare its classes


def without_markers(label: Coded, is_marker: Array, candidates: Array, dropped: Counter[str]) -> Coded:
    """Empty the labels that mean "no answer". Their rows leave `candidates`, and are added to `dropped`."""
    marked = take_or(is_marker, label.codes, False)
    dropped += Counter({"marked as missing": int(marked.sum())})
    candidates &= ~marked
    return label.keeping(np.flatnonzero(~is_marker))


def complete_rows(columns: Mapping[str, Coded], candidates: Array | None, dropped: Counter[str]) -> Array:
    """Of the `candidates`, the rows with a cell in every column. The others are added to `dropped`, by their role."""
    kept = np.ones(len(columns["label"].codes), bool) if candidates is None else candidates.copy()
    for role, column in columns.items():
        if column.codes.min(initial=0) < 0 and (count := int(np.count_nonzero(empty := kept & (column.codes < 0)))):
            dropped[f"no {role}"] += count
            kept &= ~empty
    return kept


def with_parts_joined(item: Coded, annotator: Coded, label: Coded, complete: Array) -> tuple[Coded, Array]:
    """Each vote that takes several of the `complete` rows is put in its first, and the others leave `complete`."""
    if not label.ids.text.str.starts_with(PART).any():
        return label, complete
    rows = {"row": np.arange(len(complete)), "item": item.codes, "annotator": annotator.codes, "label": label.to_text()}
    votes = joined_parts(pl.DataFrame(rows).filter(complete), ["item", "annotator"])
    whole, codes = encode(votes["label"]), np.full(len(complete), MISSING, np.int32)
    codes[votes["row"].to_numpy()] = whole.codes
    return Coded(whole.ids, codes), codes != MISSING


def require_votes(count: int, dropped: Counter[str], what: str = "votes") -> None:
    if not count:
        raise InputError(f"there are no {what}{describe_dropped(dropped, ': ')}. Check the input and its columns.")


def _pair_keys(item: Coded, other: Coded) -> Array:
    dtype = np.result_type(np.int32, np.min_scalar_type(-len(item.ids) * len(other.ids)))  # short keys sort quicker
    keys = np.multiply(item.codes, len(other.ids), dtype=dtype)
    keys += other.codes
    return np.asarray(keys)


def _items_with_repeats(item: Coded, annotator: Coded) -> Array:
    keys = _pair_keys(item, annotator)
    keys.sort()
    return np.asarray(keys[1:][keys[1:] == keys[:-1]] // len(annotator.ids))


def repeated_rows(item: Coded, annotator: Coded, duplicates: Duplicates) -> Array:
    """The rows beyond the one that counts, for each annotator who answered an item more than once."""
    if not len(items := _items_with_repeats(item, annotator)):
        return np.empty(0, np.int64)
    affected = np.zeros(len(item.ids), bool)
    affected[items] = True
    rows = np.flatnonzero(affected[item.codes])
    keys = _pair_keys(item.at(rows), annotator.at(rows))
    order = np.argsort(keys, kind="stable")
    same = keys[order[1:]] == keys[order[:-1]]
    extra = rows[order[:-1][same] if duplicates == "last" else order[1:][same]]
    if duplicates == "error":
        who, what = annotator.at(extra[:1]).to_text()[0], item.at(extra[:1]).to_text()[0]
        raise InputError(
            f"annotator {quoted(who)} answered item {quoted(what)} more than once "
            f"({counted(len(extra), 'repeated answer')} in all). Choose --duplicates last, first or keep."
        )
    return np.asarray(extra)


def counting_rows(
    item: Coded, annotator: Coded, label: Coded, kept: Array, duplicates: Duplicates
) -> tuple[Coded, Coded, Coded, Array]:
    """The `kept` rows less the repeated answers that do not count, and which of the `kept` rows are repeats."""
    if not kept.all():
        item, annotator, label = item.at(kept), annotator.at(kept), label.at(kept)
    repeats = repeated_rows(item, annotator, duplicates)
    if len(repeats) and duplicates != "keep":
        kept = np.ones(len(item.codes), bool)
        kept[repeats] = False
        item, annotator, label = item.at(kept), annotator.at(kept), label.at(kept)
    return item, annotator, label, repeats


def rows_that_count(kept: Array, repeats: Array, duplicates: Duplicates) -> Array:
    """The positions of the rows that `counting_rows` gives."""
    return np.flatnonzero(kept) if duplicates == "keep" else np.delete(np.flatnonzero(kept), repeats)


def report_repeats(repeats: int, duplicates: Duplicates, dropped: Counter[str]) -> tuple[str, ...]:
    """Add repeated answers to `dropped`, or give the note that they were kept."""
    if repeats and duplicates != "keep":
        dropped[f"repeated answer, {duplicates} kept"] += repeats
    return (
        (f"Kept {counted(repeats, 'repeated answer')} as further votes.",) if repeats and duplicates == "keep" else ()
    )


def count_opinions(item: Coded, label: Coded) -> int:
    """The number of different (item, label) pairs."""
    return len(distinct(_pair_keys(item, label)))


def are_not_classes(labels: Ids, votes: int, items: int, opinions_of: Callable[[], int]) -> bool:
    """Whether labels cannot be aggregated even on request: nobody agrees, or they name the items."""
    classes = len(labels)
    is_sentences = classes >= 5 and (labels.text.str.count_matches(" ") > 2).to_numpy().mean() > 0.5
    if classes <= 20 and not is_sentences:
        return False
    opinions = opinions_of() if classes > 0.3 * items else 0
    nobody_agrees = classes > 0.7 * votes and opinions > 0.9 * votes
    names_the_item = opinions == classes == items and classes > 20
    return nobody_agrees or names_the_item


def require_classes(labels: Ids, column: LabelColumn) -> None:
    """Refuse a label column that is really free text or an id, or only warn a user who could not overrule that."""
    if column.can_declare and (kinds := kinds_like(labels.text.to_frame("label"))):
        raise InputError(
            f"{column.where} holds {kinds[0]}, such as {quoted(max(labels.text.head(5), key=len))}, and not classes. "
            f"Pass --kind {kinds[0]}, or declare the classes with --classes.",
            code="kind",
        )
    if not are_not_classes(labels, column.votes, column.items, column.opinions_of):
        return
    finding = (
        f"{column.where} has {len(labels):,} different values in {counted(column.votes, 'vote')}, such as "
        f"{listed(labels.text, 3)}: it looks like free text or an id, not classes."
    )
    if column.can_declare:
        hint = " If they are ratings, pass --scale interval." if not np.isnan(numbers_in(labels.text)).any() else ""
        hint = hint or selection_hint(labels.text) or " To merge typed answers, pass --kind text."
        raise InputError(
            f"{finding} Choose another with --label, or declare the classes with --classes.{hint}",
            code="free-text",
        )
    warn(f"Labelled as asked, but {finding}")


def require_few_classes(count: int, where: str) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{where} has {count:,} different values, and the limit is {MAX_CLASSES:,} classes. "
            "If it is free text or an id, choose another with --label; if ratings, pass --scale interval.",
            code="limit",
        )


def refuse_label(place: str, label: str, declared: Ids | None, scale: Scale | None) -> InputError:
    lead = f"{place} has the label {quoted(label)}, which is not"
    if declared is not None:
        return InputError(
            f"{lead} among {listed(declared.text)}. Add it to --classes, or name it with --missing.",
            code="unknown-label",
        )
    return InputError(f"{place} has {kind_named(scale).why_unreadable(label)}", code="unknown-label")


def require_readable(label: Coded, is_vote: Array, declared: Ids | None, scale: Scale | None, place: Place) -> None:
    """Refuse the first vote that is outside the declared classes or, if there are none, no value of its kind."""
    kind = kind_named(scale)
    is_off = kind.is_unreadable(label.ids) if declared is None else kind.find(declared, label.ids) == MISSING
    if is_off.any() and len(row := np.flatnonzero(take_or(is_off, label.codes, False) & is_vote)[:1]):
        text = label.at(row).to_text()[0]
        raise refuse_label(place(text), text, declared, scale)


def warn_of_lone_votes(votes: int, items: int, annotators: int, source: str = "") -> None:
    if votes == items > 2 and annotators > 1:
        where = f"{source}: no" if source else "No"
        warn(f"{where} item has two votes. If the item column is a row's own id, choose another with --item.")


def describe_votes(votes: int, annotators: int | None, items: int, classes: int, scale: Scale | None) -> str:
    kind = kind_named(scale)
    values = f", in {counted(classes, 'class' if kind.has_classes else 'value')}" * kind.takes_labels
    who = "" if annotators is None else f" by {counted(annotators, 'annotator')}"
    return f"{counted(votes, 'vote')}{who} on {counted(items, 'item')}{values}"


def describe_dropped(dropped: dict[str, int], lead: str = "") -> str:
    if not dropped:
        return ""
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return f"{lead}dropped {counted(sum(dropped.values()), 'row')} ({reasons})"


def describe_reading(what: str, dropped: dict[str, int], notes: Iterable[str]) -> list[str]:
    return [f"Read {what}{describe_dropped(dropped, '; ') or '; dropped nothing'}.", *notes]
