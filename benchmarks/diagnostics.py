"""How well the diagnosis finds what is there: on simulated crowds, and on the real sets under DATA."""

import argparse
import warnings
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from default import MANY_CLASSES, RealSet, real_sets
from scipy.stats import spearmanr

import crowdvote as cv
from crowdvote._api.loading import likelier_scale
from crowdvote._votes.scale import scale_by_looks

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


def against_full_gold(real: RealSet, given: int) -> pl.DataFrame:
    """The flags from `given` gold items, beside what all the gold shows of those with 20 votes on it.

    Chance is the accuracy of an annotator's answers if they fell on gold items at random. Near chance is less than a
    fifth of the way from there to perfect. A lean is real if the annotator gives its class to other classes' items at a
    rate 10 points above that of the others.
    """
    table = cv.aggregate(real.votes, gold=real.split(given, 0)[0] if given else None, method="mv").annotators
    votes, truth = real.votes.to_table().join(real.gold, on="item"), pl.col("label_right")
    shares = votes.group_by(label=truth).agg(share=pl.len() / len(votes))
    votes = votes.join(shares, on="label", how="left").join(table["annotator", "flag", "flag_class"], on="annotator")
    could, did = truth != pl.col("flag_class"), pl.col("label") == pl.col("flag_class")
    people = votes.group_by("annotator", "flag", "flag_class").agg(
        n=pl.len(),
        right=(pl.col("label") == truth).mean(),
        chance=pl.col("share").fill_null(0).mean(),
        could=could.sum(),
        did=(could & did).sum(),
    )
    mistakes = votes.filter(pl.col("label") != truth).group_by(flag_class="label").agg(all_did=pl.len())
    people = people.join(mistakes, on="flag_class", how="left")
    people = people.join(shares, left_on="flag_class", right_on="label", how="left").filter(pl.col("n") >= 20)
    others = (pl.col("all_did") - pl.col("did")) / (len(votes) * (1 - pl.col("share").fill_null(0)) - pl.col("could"))
    return people.select(
        pl.col("flag").fill_null(""),
        family=pl.lit(real.row["family"]),
        given=pl.lit(given),
        near_chance=(pl.col("right") - pl.col("chance")) < 0.2 * (1 - pl.col("chance")),
        leans=(pl.col("did") / pl.col("could") - others > 0.1).fill_null(False),
    )


def flag_precision(sets: list[RealSet]) -> pl.DataFrame:
    """The rules were chosen on every other family, in the order of their names."""
    sets = [real for real in sets if real.name not in MANY_CLASSES]
    table = pl.concat(against_full_gold(real, n) for n in (0, 100) for real in sets if len(real.gold) >= 2 * n)
    held_out = pl.col("family").is_in(sorted({real.row["family"] for real in sets})[1::2])
    guesses, biased = pl.col("flag") == "guesses", pl.col("flag") == "biased"
    scores = table.group_by("given", held_out=held_out).agg(
        annotators=pl.len(),
        guessing=guesses.sum(),
        precision=pl.col("near_chance").filter(guesses).mean(),
        recall=guesses.filter("near_chance").mean(),
        biased=biased.sum(),
        real_leans=pl.col("leans").filter(biased).mean(),
    )
    return scores.sort("given", "held_out")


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


def after_reviews(sets: list[RealSet], draws: int, share: float = 0.3, given: int = 100) -> pl.DataFrame:
    """The stated and the true accuracy of the labels that are left, after a review of that share of the items.

    The reviews are of the most doubtful items, of random ones, or only the corrections among the most doubtful.
    """
    rows = []
    ways = [("doubtful", "before"), ("doubtful", "after"), ("random", "before"), ("corrections", "before")]
    for real, draw, (chosen, drawn) in product(sets, range(draws), ways):
        votes = real.votes.to_table().join(real.gold.select("item"), on="item")
        shown = real.split(given, draw)[0] if drawn == "before" else None
        doubtful = cv.diagnose(votes, gold=shown).doubtful.join(real.gold, on="item", maintain_order="left")
        offered = (
            doubtful.sample(fraction=share, seed=draw) if chosen == "random" else doubtful[: int(share * len(doubtful))]
        )
        offered = offered.filter(pl.col("label") != pl.col("label_right")) if chosen == "corrections" else offered
        reviewed = offered.select("item", label="label_right")
        left = real.gold.join(reviewed, on="item", how="anti", maintain_order="left")
        shown = left.sample(given, seed=draw) if shown is None else shown
        diagnosis = cv.diagnose(votes, gold=shown, reviewed=reviewed if len(reviewed) else None)
        stated = diagnosis.accuracy
        right = cv.metrics.accuracy(left.join(shown, on="item", how="anti"), diagnosis.result.items)
        if stated.low is not None:
            row = {
                "reviews": chosen,
                "gold": drawn,
                "stated": stated.value,
                "true": right,
                "error": abs(stated.value - right),
            }
            rows.append(row | {"holds": stated.low <= right <= stated.high, "width": stated.high - stated.low})
    return pl.DataFrame(rows).group_by("reviews", "gold", maintain_order=True).agg(pl.all().mean(), runs=pl.len())


def with_100_gold(sets: list[RealSet]) -> pl.DataFrame:
    """Against the other gold: the accuracy of the surest half, and the finding on the commonest answer."""
    rows = []
    for real in sets:
        shown, hidden = real.split(100, 0)
        diagnosis = cv.diagnose(real.votes.to_table().join(real.gold.select("item"), on="item"), gold=shown)
        both = diagnosis.doubtful.join(hidden, on="item", maintain_order="left")
        is_right, half = (both["label"] == both["label_right"]).to_numpy(), len(both) // 2
        rows.append({
            "dataset": real.name,
            "said no better": "better than always" in diagnosis.findings[0],
            "true gain": is_right.mean() - hidden["label"].value_counts()["count"].max() / len(hidden),
            "half by gold": abs(diagnosis.coverage["expected_accuracy"][9] - is_right[half:].mean()),
            "half by confidence": abs(both["chance_right"][half:].mean() - is_right[half:].mean()),
        })  # fmt: skip
    return pl.DataFrame(rows)


def suggested_scales(data: Path) -> pl.DataFrame:
    """The real sets whose labels are a short run of numbers."""
    rows = []
    for path in sorted([*data.glob("crowd*/*/labels.csv"), *data.glob("ratings/*/labels.csv")]):
        if scale_by_looks((votes := cv.read(path)).label.ids) == "ordinal":
            rows.append({"dataset": str(path.parent.relative_to(data)), "suggested": likelier_scale(votes)})
    return pl.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    for result in (flag_rates(20), bias_claims(20, 0), bias_claims(20, 0.75)):
        show(result)
    if folder:
        show(without_gold(sets := real_sets(folder)))
        show(flag_precision(sets))
        show(on_some_gold(sets, 100, 10).drop("dataset").mean())
        show(on_some_gold(sets, 400, 10).group_by("dataset", maintain_order=True).mean())
        small = [real for real in sets if len(real.gold) >= 500 and len(real.votes) <= 20_000]
        for result in (
            after_reviews([real for real in small if len(real.votes) <= 6000], 1),
            with_100_gold(small),
            suggested_scales(folder),
        ):
            show(result)
