"""How well the diagnosis finds what is there: on simulated crowds, and on the real sets under DATA."""

import argparse
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from default import RealSet, real_sets
from scipy.stats import spearmanr

import crowdvote as cv

PLANTED = ["guesses"] * 4 + ["always the same answer"] * 4 + ["biased"] * 4 + [None] * 38


def planted_crowd(classes: int, seed: int) -> pl.DataFrame:
    """The annotator table of 50 simulated annotators with about 100 votes each, beside what was planted.

    Sound annotators are right 65% to 90% of the time. A biased one gives a favourite class on half of the items.
    """
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(classes, 10))
    crowd = cv.simulate(class_distribution=shares, annotators=len(PLANTED), votes_per_item=5, seed=seed)
    confusions = np.empty_like(crowd.confusions)
    for who, kind in enumerate(PLANTED):
        skill, favourite = rng.uniform(0.65, 0.9), np.eye(classes)[rng.integers(classes)]
        sound = np.where(np.eye(classes), skill, (1 - skill) / (classes - 1))
        kinds = {"guesses": 1 / classes, "always the same answer": favourite, "biased": (sound + favourite) / 2}
        confusions[who] = kinds.get(kind, sound)
    table = cv.aggregate(replace(crowd, confusions=confusions).votes, method="mv").annotators
    return table.with_columns(
        planted=pl.Series(PLANTED), truth=np.einsum("jkk,k->j", confusions, shares), classes=pl.lit(classes)
    )


def flag_rates(seeds: int) -> pl.DataFrame:
    table = pl.concat(
        (planted_crowd(classes, seed) for classes, seed in product((2, 3, 5), range(seeds))), how="diagonal"
    )
    return table.group_by("classes", "planted", maintain_order=True).agg(
        flagged=pl.col("flag").is_not_null().mean(),
        right_flag=pl.col("flag").eq_missing(pl.col("planted")).mean(),
        interval_covers=pl.col("truth").is_between("accuracy_low", "accuracy_high").mean(),
    )


def bias_claims(seeds: int, degree: float) -> pl.DataFrame:
    """The paper's simulator with very unequal classes, and no gold."""
    rows = []
    distributions = ([95, 5], [90, 7, 3], [80, 10, 5, 3, 2])
    for shares, (annotators, each), seed in product(distributions, ((3, 3), (6, 6), (100, 5)), range(seeds)):
        crowd = cv.simulate(
            class_distribution=shares, annotators=annotators, votes_per_item=each, bias_degree=degree, seed=seed
        )
        claimed = cv.diagnose(crowd.votes, method="mv").biased_towards
        rows.append(
            {
                "classes": len(shares),
                "annotators": annotators,
                "claims": bool(claimed),
                "names_class_0": claimed[:1] == [0],
            }
        )
    return pl.DataFrame(rows).group_by("classes", "annotators", maintain_order=True).mean()


def true_accuracies(votes: cv.Votes, gold: pl.DataFrame) -> pl.DataFrame:
    """Of the annotators with 20 votes on gold items."""
    is_right = pl.col("label") == pl.col("label_right")
    people = votes.to_table().join(gold, on="item").group_by("annotator").agg(right=is_right.mean(), n=pl.len())
    return people.filter(pl.col("n") >= 20)


def on_some_gold(sets: list[RealSet], given: int, draws: int, method: str = "auto") -> pl.DataFrame:
    """A row per set and draw: whether the intervals cover the truth, and how well the annotators are ranked."""
    rows = []
    for real, draw in product((real for real in sets if len(real.gold) >= 2 * given), range(draws)):
        shown, hidden = real.split(given, draw)
        diagnosis = cv.diagnose(real.votes, gold=shown, method=method)
        stated, right = diagnosis.accuracy, cv.metrics.accuracy(hidden, diagnosis.result.items)
        both = diagnosis.annotators.join(true_accuracies(real.votes, real.gold), on="annotator")
        rows.append({
            "dataset": real.name,
            "labels covered": stated.low <= right <= stated.high,
            "annotators covered": both["right"].is_between(both["accuracy_low"], both["accuracy_high"]).mean(),
            "annotators' width": (both["accuracy_high"] - both["accuracy_low"]).mean(),
            "spearman": spearmanr(both["accuracy"], both["right"]).statistic if len(both) >= 5 else None,
        })  # fmt: skip
    return pl.DataFrame(rows)


def without_gold(sets: list[RealSet]) -> pl.DataFrame:
    """No fit sees the gold. Annotators count if they have 20 votes on gold items, and a set if it has 5 such."""
    rows = []
    for real in sets:
        votes, gold = real.votes, real.gold
        diagnosis, is_right = cv.diagnose(votes), pl.col("label") == pl.col("label_right")
        both = diagnosis.annotators.join(true_accuracies(votes, gold), on="annotator")
        wrong = diagnosis.doubtful.join(gold, on="item", maintain_order="left").select(~is_right).to_series()
        rows.append({
            "dataset": real.name,
            "above the best case": cv.metrics.accuracy(gold, diagnosis.result.items) - diagnosis.accuracy.value,
            "annotators": len(both),
            "spearman": spearmanr(both["accuracy"], both["right"]).statistic if len(both) >= 5 else None,
            "errors_in_worst_tenth": wrong[: round(len(wrong) / 10)].sum() / wrong.sum() if wrong.any() else None,
        })  # fmt: skip
    table = pl.DataFrame(rows)
    return pl.concat([table, table.drop("annotators").median().with_columns(dataset=pl.lit("median"))], how="diagonal")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    for result in (flag_rates(20), bias_claims(20, 0), bias_claims(20, 0.75)):
        show(result)
    if folder:
        show(without_gold(sets := real_sets(folder)))
        show(on_some_gold(sets, 100, 10).drop("dataset").mean())
        show(on_some_gold(sets, 400, 10).group_by("dataset", maintain_order=True).mean())
