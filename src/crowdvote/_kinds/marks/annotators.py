"""Who misses, who invents and whose edges are loose: each annotator's marks against the result's."""

from typing import cast

import numpy as np

from crowdvote._core.arrays import Array, ratio, sum_by_group, wilson_interval
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import counted, listed
from crowdvote._engine.crowd import Crowd
from crowdvote._kinds.marks.arrays import Marks, overlaps_in_batches
from crowdvote._kinds.marks.matching import matches, paired
from crowdvote._model.annotators.flags import ENOUGH_VOTES, TOO_FEW
from crowdvote._model.annotators.table import who_voted
from crowdvote._votes.subsets import known_items
from crowdvote._votes.tables.frames import Columns

JUDGED = (
    "Each annotator is judged against the merged marks of the items that others saw too, and against the gold where "
    "there is some. Their own marks help to make the merged ones, and what everyone misses counts against nobody, "
    "so without gold these figures flatter them. Use them to compare annotators."
)
_FLAGS = {
    "misses": "missing marks",
    "invents": "inventing marks",
    "mislabels": "wrong labels",
    "loose edges": "loose edges",
}
_SAME_THING = 0.3  # IoU. Below it, a mark is no attempt at the other.
_LEAST_GAP = 0.1
_MOST_NAMED = 5


def _record(marks: Marks, result: Marks) -> Array:
    """votes x (a rate for each of `_FLAGS`, then F1) x (successes, trials). Each mistake lowers only its own rate."""
    n, pairs = len(marks.item), paired(marks, result)
    best, has_label = np.zeros(len(pairs.vote)), np.zeros(len(pairs.vote), bool)
    for first, second, share in overlaps_in_batches(pairs.item[pairs.vote], pairs.edges):
        is_near = (share >= _SAME_THING) & (pairs.vote[first] != pairs.vote[second])
        for own in (first, second):
            np.maximum.at(best, own[is_near], share[is_near])
            has_label[own[is_near & (pairs.label[first] == pairs.label[second])]] = True
    (given, wanted), (real, found), (named, _), (tight, _) = (
        np.bincount(pairs.vote, values, 2 * n).reshape(2, n) for values in (None, best > 0, has_label, best)
    )
    matched = np.bincount(pairs.vote[matches(pairs)["overlap"][0]], minlength=n)
    rates = [(found, wanted), (real, given), (named, real), (tight, real), (2 * matched, given + wanted)]
    return np.array(rates, float).transpose(2, 0, 1)


def _by_annotator(record: Array, who: Array, n: int) -> Array:
    """(successes, trials, votes with a trial) x annotators x the rates."""
    return np.array([sum_by_group(part, who, n) for part in (record[..., 0], record[..., 1], record[..., 1] > 0)])


def _flags(successes: Array, trials: Array, votes: Array) -> Array:
    """Well below the others, beyond luck. Marks on one item are not independent, so a vote counts as one trial."""
    own = ratio(successes, trials, np.nan)
    others = ratio(successes.sum(axis=0) - successes, trials.sum(axis=0) - trials, np.nan)
    gaps = np.where(wilson_interval(own, votes)[1] < others, others - own, 0)
    worst = np.where(gaps.max(axis=1) >= _LEAST_GAP, np.array(list(_FLAGS), object)[gaps.argmax(axis=1)], None)
    return np.where(trials.max(axis=1) < ENOUGH_VOTES, TOO_FEW, worst)


def _scores(successes: Array, trials: Array) -> Columns:
    found, real, named, iou, f1 = ratio(successes, trials, np.nan).T
    return {"f1": f1, "missed": 1 - found, "invented": 1 - real, "mislabelled": 1 - named, "iou": iou}


def columns(crowd: Crowd, marks: Marks, result: Marks) -> Columns:
    """`result` has a vote for every item: its gold, its review or its merged marks."""
    table, votes, who = who_voted(crowd), crowd.votes, marks.annotator
    record, n = _record(marks, result), votes.n_annotators
    is_known = known_items(votes)[marks.item]
    is_judged, is_gold = is_known | (np.bincount(marks.item)[marks.item] > 1), votes.sampled_items()[marks.item]
    judged, known, gold = (_by_annotator(record[at], who[at], n) for at in (is_judged, is_known, is_gold))
    # When two disagree, only gold can tell which one is wrong.
    flags = _flags(*(judged if n > 2 else known)[..., :-1]).tolist() if n > 2 or is_known.any() else [None] * n
    return {
        **table,
        "marks": np.bincount(who[marks.vote], minlength=n),
        **_scores(*judged[:2]),
        "flag": encode_values(flags),
        "gold_votes": np.bincount(who[is_gold], minlength=n),
        "gold_f1": _scores(*gold[:2])["f1"],
    }


def findings(table: Columns) -> list[str]:
    """The worst are named first."""
    order = np.argsort(np.asarray(table["f1"]), kind="stable")
    names, flags = (cast(Coded, table[name]).at(order).to_text() for name in ("annotator", "flag"))
    return [
        f"{counted(len(who), 'annotator')} {'stands' if len(who) == 1 else 'stand'} out for {fault}"
        f"{', among them' if len(who) > _MOST_NAMED else ':'} {listed(who[:_MOST_NAMED], _MOST_NAMED)}."
        for flag, fault in _FLAGS.items()
        if len(who := names.filter(flags == flag))
    ]
