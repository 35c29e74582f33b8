"""The report, the annotator table, `compare` and `plan` allow for how the gold was drawn."""

import warnings

import numpy as np
import polars as pl
import pytest
from test_gold_designs import BALANCED, NAMES, PASSES, TRUTH, VOTES, WEIGHTED

import crowdvote as cv
from crowdvote._engine.fitting.weighting import calibrated_weights

SAID = cv.aggregate(VOTES).items["label"]
BY_LABEL = TRUTH.filter(pl.int_range(pl.len()).over(SAID) < 80)
IS_RIGHT = VOTES["label"].to_numpy() == np.repeat(TRUTH["label"].to_numpy(), 3)
each_design = pytest.mark.parametrize(
    "options",
    [{"gold": BALANCED, "gold_design": "by-class"}, {"gold": BY_LABEL, "gold_design": "by-label"}, {"gold": WEIGHTED}],
)


@each_design
@pytest.mark.parametrize("method", ["auto", "mv"])
def test_the_reports_accuracy_is_of_the_other_items(options, method):
    diagnosis = cv.diagnose(VOTES, method=method, **options)
    others = TRUTH.join(options["gold"], on="item", how="anti")
    stated, right = diagnosis.accuracy, cv.metrics.accuracy(others, diagnosis.result.items)
    assert stated.low < right < stated.high < stated.low + 0.3
    assert stated.value == pytest.approx(right, abs=0.06)


def test_gold_by_class_neither_measures_nor_corrects_without_a_second_class():
    with pytest.warns(cv.CrowdvoteWarning, match="has no 'fail'"):
        diagnosis = cv.diagnose(VOTES, gold=BALANCED.filter(label="pass"), gold_design="by-class")
    assert (diagnosis.accuracy.low, diagnosis.accuracy.gold_items) == (None, 0)
    assert (diagnosis.result.items["label"] == SAID).mean() > 0.98


def test_a_design_beside_weights_is_not_ignored_in_silence():
    with pytest.warns(cv.CrowdvoteWarning, match="used the column 'weight'"):
        cv.aggregate(VOTES, gold=WEIGHTED, gold_design="by-label", method="mv")


@each_design
def test_one_who_always_says_pass_is_as_often_right_as_items_pass(options):
    lenient = VOTES.filter(annotator="x").with_columns(annotator=pl.lit("lenient"), label=pl.lit("pass"))
    row = cv.aggregate(pl.concat([VOTES, lenient]), **options).annotators.row(
        by_predicate=pl.col("annotator") == "lenient", named=True
    )
    assert row["gold_votes"] == len(options["gold"])
    assert row["gold_accuracy"] == pytest.approx(PASSES.mean(), abs=0.07)
    assert row["accuracy_low"] < PASSES.mean() < row["accuracy_high"]


@each_design
def test_compare_and_plan_weigh_the_classes_as_the_items_do(options):
    always = {name: TRUTH.with_columns(label=pl.lit(name)) for name in NAMES.tolist()}
    scores = cv.compare(VOTES, methods=[], predictions=always, **options)
    assert scores["accuracy"][2] == pytest.approx(PASSES.mean(), abs=0.07)
    assert scores["accuracy"][1:].sum() == pytest.approx(1)
    assert cv.plan(VOTES, **options).class_shares == pytest.approx(scores["accuracy"][1:].to_numpy())


def test_weights_count_as_copies_of_an_item():
    votes = cv.Votes.from_wide({"item": [1, 2, 3], "a": [1, 2, 3], "b": [1, 2, 3]}, scale="interval")
    gold = {"item": [1, 2], "label": [1, 6], "weight": [1.0, 2.0]}
    assert cv.compare(votes, gold=gold, methods=[])["mae"][0] == pytest.approx(8 / 3)
    assert cv.aggregate(votes, gold=gold).annotators["gold_error"][0] == pytest.approx(8 / 3)


def test_gold_by_label_gives_the_crowds_own_confusion():
    rates = cv.diagnose(VOTES, gold=BY_LABEL, gold_design="by-label").confusion
    assert rates[1, 1] == pytest.approx(IS_RIGHT[np.repeat(PASSES, 3)].mean(), abs=0.04)


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (cv.aggregate, {"method": "mv"}),
        (cv.diagnose, {"method": "dawid-skene"}),
        (cv.next_votes, {"method": "mrd"}),
        (cv.gold_sample, {}),
        (cv.compare, {"methods": []}),
        (cv.plan, {}),
    ],
)
def test_every_use_of_gold_that_is_not_random_draws_one_warning(call, options):
    with pytest.warns(cv.CrowdvoteWarning, match="not a random sample") as caught:
        call(VOTES, gold=BALANCED, **options)
    assert sum("not a random sample" in str(one.message) for one in caught) == 1
    with warnings.catch_warnings(action="error"):
        call(VOTES, gold=TRUTH.head(120), **options)


def test_gold_by_class_moves_the_class_shares_only_as_far_as_the_votes_tell_them_apart():
    truth, rng = np.repeat([0, 1], 50), np.random.default_rng(0)
    noise = rng.normal(0, 0.1, (2, 50))
    noise = (noise - noise.mean(axis=1, keepdims=True)).ravel()

    def share(gap, mean):
        second = 0.5 + gap * (truth - 0.5) + noise
        weights = calibrated_weights(
            "by-class", np.column_stack([1 - second, second]), truth, np.array([1 - mean, mean])
        )
        return weights @ truth / weights.sum()

    assert share(0.5, 0.7) == pytest.approx(0.9, abs=0.02)
    assert 0.52 < share(0.01, 0.52) < 0.75  # unmixing alone gives 2.5
