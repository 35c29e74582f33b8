"""What gold and reviews do to `auto`'s labels, and to what is said about them."""

import warnings

import accuracy
import diagnostics
import numpy as np
import polars as pl
import pytest
from hard_crowds import one_coin, two_camps

import crowdvote as cv


@pytest.mark.parametrize("method", ["mv", "dawid-skene"])
def test_other_methods_are_measured_on_gold_that_they_did_not_see(method):
    votes, gold = two_camps(0, sound=3, misled=4)
    diagnosis = cv.diagnose(votes, gold=gold[:200], method=method)
    assert (
        diagnosis.accuracy.low < cv.metrics.accuracy(gold[200:], diagnosis.result.items) < diagnosis.accuracy.high < 0.8
    )


def test_the_judges_of_dl23_are_ranked_by_gold(real_set):
    assert diagnostics.on_some_gold([real_set("llm_judge_dl23")], 400, 1)["spearman"][0] >= 0.8
    first_line = cv.diagnose(real_set("llm_judge_dl23").votes).findings[0]
    assert "Most annotators lean" in first_line
    assert "--gold-sample 100" in first_line


def test_fluencys_bias_is_named_and_corrected(real_set):
    shown, hidden = real_set("llm_summeval_fluency").split(200, 0)
    diagnosis = cv.diagnose(real_set("llm_summeval_fluency").votes, gold=shown)
    assert diagnosis.findings[0].count("The labels overrule the majority on 9")
    assert "biased against class '5'" in diagnosis.findings[1]
    assert diagnosis.biased_towards
    assert cv.metrics.accuracy(hidden, diagnosis.result.items) > 0.78
    assert diagnosis.result.model.class_shares_[-1] > 0.7


def test_gold_exposes_a_mistake_that_the_whole_crowd_shares():
    errors = []
    for seed in range(4):
        crowd = cv.simulate(items=2000, class_distribution=[1, 1, 1], relevance=20, seed=seed)
        truth = np.where(np.arange(2000) % 4 == 0, (crowd.truth + 1) % 3, crowd.truth)
        gold = crowd.gold.with_columns(label=truth.astype(int))
        results = (cv.aggregate(crowd.votes, gold=shown) for shown in (None, gold[:100]))
        errors.append([accuracy.score(result, gold[100:])["calibration_error"] for result in results])
    without, with_gold = np.mean(errors, axis=0)
    assert without > 0.2
    assert with_gold < 0.07


def test_the_correction_turns_a_misled_crowd_round_and_is_saved(tmp_path):
    votes, gold = two_camps(0, sound=3, misled=6, accuracy=0.85)
    cv.aggregate(votes, gold=gold[:100]).model.save(tmp_path / "model")
    batch, truth = two_camps(1, sound=3, misled=6, accuracy=0.85)
    assert cv.metrics.accuracy(truth, cv.aggregate(batch).items) < 0.5
    model = cv.load(tmp_path / "model")
    assert cv.metrics.accuracy(truth, model.predict(batch).items) > 0.85
    recalls = (
        model.confusions().filter(pl.col("true") == pl.col("label")).group_by("annotator").mean().sort("annotator")
    )
    assert recalls["rate"][:3].min() > 0.7 > 0.5 > recalls["rate"][3:].max()


def test_chosen_items_are_no_random_sample(real_set):
    rte = real_set("rte")
    doubtful = rte.gold.join(cv.diagnose(rte.votes).doubtful[:100].select("item"), on="item")
    with pytest.warns(cv.CrowdvoteWarning, match="not a random sample.*reviewed="):
        as_gold = cv.aggregate(rte.votes, gold=doubtful)
    with warnings.catch_warnings(action="error", category=cv.CrowdvoteWarning):
        reviewed = cv.aggregate(rte.votes, reviewed=doubtful)
        cv.aggregate(rte.votes, gold=rte.split(100, 0)[0])
    np.testing.assert_array_equal(as_gold.probabilities, reviewed.probabilities)
    others = ~pl.col("item").is_in(doubtful["item"].implode())
    before, after = (result.items.filter(others)["confidence"] >= 0.9 for result in (cv.aggregate(rte.votes), reviewed))
    assert after.sum() > 0.95 * before.sum()
    assert "Reviews fixed 100 labels" in reviewed.summary()
    assert cv.diagnose(reviewed).accuracy.low is None
    assert reviewed.annotators["gold_votes"].sum() == 0


@pytest.mark.parametrize("method", ["auto", "mv"])
def test_reviews_beside_gold(method, run):
    votes, gold = one_coin(0, [1, 1], 50, 3, 0.8)
    votes.write_csv("votes.csv")
    gold[:12].write_csv("gold.csv")
    pl.concat([gold[10:12], gold[12:15].select("item", label=1 - pl.col("label"))]).write_csv("reviewed.csv")
    flags = ["votes.csv", "--method", method, "--gold", "gold.csv", "--reviewed", "reviewed.csv"]
    assert "Gold fixed 12 labels.\nReviews fixed 3 labels." in run("aggregate", *flags, "-o", "labels.csv").stderr
    assert pl.read_csv("labels.csv")["label"][12:15].to_list() == (1 - gold["label"][12:15]).to_list()
    assert "measured on 12 gold items" in run("report", *flags).stderr
    gold[:1].with_columns(label=1 - pl.col("label")).write_csv("reviewed.csv")
    assert "item '0' has another label in the gold" in run("aggregate", *flags, code=2).stderr
