"""Labels of least expected cost."""

import costs as benchmark
import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from polars.testing import assert_frame_equal

import crowdvote as cv

VOTES, GOLD, REVIEWS = (ROOT / "examples" / name for name in ("votes.csv", "gold.csv", "reviews.csv"))
COSTS = {("negative", "neutral"): 10, ("negative", "positive"): 20, ("neutral", "neutral"): 0.5}
MATRIX = np.array([[0, 10, 20], [1, 0.5, 1], [1, 1, 0]])


@pytest.mark.parametrize("method", ["auto", "mv", "wmv", "dawid-skene", "mace"])
def test_each_label_has_the_least_expected_cost(method):
    plain, careful = (cv.aggregate(VOTES, method=method, costs=costs) for costs in (None, COSTS))
    np.testing.assert_array_equal(plain.probabilities, careful.probabilities)
    expected, chosen = plain.probabilities @ MATRIX, list(map(plain.classes.index, careful.items["label"]))
    np.testing.assert_allclose(expected[range(300), chosen], expected.min(axis=1))
    np.testing.assert_allclose(careful.items["confidence"], plain.probabilities[range(300), chosen])
    assert (careful.items["label"] == "negative").sum() > (plain.items["label"] == "negative").sum()


def test_even_costs_change_nothing_and_gold_stands():
    assert_frame_equal(cv.aggregate(VOTES, costs={("negative", "neutral"): 1}).items, cv.aggregate(VOTES).items)
    assert cv.aggregate(VOTES, costs=COSTS, gold={0: "neutral"}).items["label"][0] == "neutral"


def test_compare_scores_the_mean_cost(run, write, tmp_path):
    path = write("costs.csv", "true,label,cost\n" + "".join(f"{a},{b},{cost}\n" for (a, b), cost in COSTS.items()))
    run("compare", VOTES, "--gold", GOLD, "--costs", path, "--methods", "auto,mrd", "-o", "scores.csv")
    scores, truth = pl.read_csv(tmp_path / "scores.csv"), dict(pl.read_csv(GOLD, infer_schema=False).rows())
    for method, costs in (("auto", path), ("mrd", None)):
        labels = cv.aggregate(VOTES, method=method, costs=costs).labels_by_item()
        paid = [COSTS.get((truth[item], label), truth[item] != label) for item, label in labels.items()]
        row = scores.row(by_predicate=pl.col("method") == method, named=True)
        assert (row["cost"], row["cost_gain"]) == pytest.approx((np.mean(paid), scores["cost"][0] - np.mean(paid)))


def test_in_a_job_a_cost_is_for_the_questions_that_it_fits():
    def ticks(**rows):
        costs = {"true": ["yes"], "label": ["no"], "cost": [30], **rows}
        result = cv.aggregate(REVIEWS, label=["spam", "stars", "topics"], multiple="|", method="mv", costs=costs)
        return dict(result.items.group_by("question").agg((pl.col("label") == "yes").sum()).rows())

    everywhere, only_topics = ticks(), ticks(question=["topics"])
    assert everywhere["spam"] > only_topics["spam"]
    assert everywhere["topics=price"] == only_topics["topics=price"] > ticks(question=["spam"])["topics=price"]
    with pytest.raises(cv.InputError, match="'tone' is not among the questions"):
        ticks(question=["tone"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": {("angry", "neutral"): 2}}, "'angry' is not among the classes"),
        ({"costs": {("negative", "neutral"): -1}}, "row 1 needs"),
        ({"costs": {("negative", "neutral"): "high"}}, "row 1 needs"),
        ({"costs": {"true": ["neutral"] * 2, "label": ["negative"] * 2, "cost": [1, 2]}}, "two costs"),
        ({"costs": {"negative": 10}}, r"map each \(true, label\)"),
        ({"costs": COSTS, "method": "mrd"}, "cannot weigh costs="),
        ({"costs": COSTS, "goal": "balanced"}, "cannot weigh costs="),
    ],
)
def test_refusals(options, message):
    with pytest.raises(cv.CrowdvoteError, match=message):
        cv.aggregate(VOTES, **options)


def test_costs_fall_on_a_real_set(real_set):
    assert benchmark.cost_ratios(benchmark.trial(real_set("rte"), 50, 0, 10))["ratio"].mean() < 0.9
