"""Precision, recall and F1 against gold, of merged marks and of two plain baselines."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, ratio, sum_by_group
from crowdvote._kinds.kind import Contest
from crowdvote._kinds.marks.arrays import Marks
from crowdvote._kinds.marks.clustering import cluster
from crowdvote._kinds.marks.matching import LEAST_IOU, matches, paired


def _scores(truth: Array, counts: Array, weights: Array) -> dict[str, Array]:
    """Where there is no mark to count, none is wrong or missed."""
    wanted, given, *matched = (weights @ counts).T
    totals = {"f1": (wanted + given) / 2, "precision": given, "recall": wanted}
    return {
        f"{score}_{way}": ratio(found, total, 1.0)
        for score, total in totals.items()
        for way, found in zip(LEAST_IOU, matched, strict=True)
    }


def _majority(marks: Marks) -> Marks:
    """What more than half of an item's annotators marked, with their median edges and commonest label."""
    items, vote, seen = np.unique(marks.item, return_inverse=True, return_counts=True)
    edges = pl.DataFrame(marks.edges, orient="row")
    rows = edges.with_columns(cluster=cluster(marks), vote=vote[marks.vote], label=marks.label).group_by("cluster")
    kept = rows.agg(
        pl.col("vote").first(), pl.col("label").mode().min(), pl.col(edges.columns).quantile(0.5, "lower"), pl.len()
    )
    kept = kept.filter(2 * kept["len"].to_numpy() > seen[kept["vote"].to_numpy()])
    return Marks(kept["vote"].to_numpy(), kept[edges.columns].to_numpy(), kept["label"].to_numpy(), items, items * 0)


def _per_item(marks: Marks, gold: Marks) -> Array:
    """Gold items x (the gold's marks, then a vote's marks and its matches in each way, as means over the votes)."""
    pairs, votes, n = paired(marks, gold), len(marks.item), len(gold.item)
    found = (marks.vote, *(pairs.vote[at] for at, _ in matches(pairs).values()))
    counts = np.column_stack([np.bincount(vote, minlength=votes) for vote in found])
    own = np.searchsorted(gold.item, marks.item)
    means = ratio(sum_by_group(counts, own, n), np.bincount(own, minlength=n)[:, None])
    return np.column_stack([np.bincount(gold.vote, minlength=n), means])


def contest(gold: Marks, answers: Mapping[str, Marks], votes: Marks | None) -> Contest:
    """Given the `votes`, the plain baselines take part too."""
    if votes is not None:
        votes = votes.of_votes(np.isin(votes.item, gold.item))
        plain = {"majority": _majority(votes), "one annotator": votes}
        answers = {**answers, **{name: marks for name, marks in plain.items() if name not in answers}}
    counts = {name: _per_item(marks, gold) for name, marks in answers.items()}
    return Contest(_per_item(gold, gold), counts, _scores)
