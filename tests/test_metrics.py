import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as oracle

import crowdvote as cv
from crowdvote._paper.printed import BENCHMARK_SETS, PAPER_SETS


@pytest.mark.parametrize("seed", range(4))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, 200, p=[0.6, 0.2, 0.15, 0.05])
    guess = np.where(rng.random(200) < 0.6, truth, rng.integers(4, size=200))
    precision, recall, f1, _ = oracle.precision_recall_fscore_support(truth, guess, average="macro")
    assert cv.metrics.accuracy(truth, guess) == pytest.approx(oracle.accuracy_score(truth, guess))
    assert cv.metrics.a_mean(pd.Series(truth), list(guess)) == pytest.approx(recall)
    assert cv.metrics.macro_f1(truth, guess) == pytest.approx(f1)
    assert cv.metrics.macro_f1_harmonic(truth, guess) == pytest.approx(2 / (1 / precision + 1 / recall))
    for pairwise, scheme in ((False, "ovr"), (True, "ovo")):
        expected = oracle.roc_auc_score(truth, np.eye(4)[guess], multi_class=scheme)
        assert cv.metrics.macro_auc(truth, guess, pairwise=pairwise) == pytest.approx(expected)
    counts, classes = cv.metrics.confusion_matrix(truth, guess)
    assert (counts.tolist(), classes) == (oracle.confusion_matrix(truth, guess).tolist(), [0, 1, 2, 3])


def test_an_abstention_is_wrong_and_an_unknown_truth_is_left_out():
    assert cv.metrics.accuracy(["a", "b", None], ["a", None, "b"]) == 0.5
    with pytest.raises(cv.InputError, match="one of each"):
        cv.metrics.accuracy(["a"], ["a", "b"])


@pytest.mark.parametrize(
    "kind", [dict, pd.Series, lambda labels: pl.DataFrame({"item": labels.keys(), "label": labels.values()})]
)
def test_labels_that_name_their_items_are_matched_by_item(kind):
    truth, guess = {"x": "a", "y": "b", "z": "b", "w": "a"}, {"w": "b", "z": "b", "extra": "a", "y": "b", "x": "a"}
    assert cv.metrics.accuracy(kind(truth), kind(guess)) == cv.metrics.a_mean(truth, kind(guess)) == 0.75
    with pytest.warns(cv.CrowdvoteWarning, match="no prediction for 3 items"):
        assert cv.metrics.accuracy(kind(truth), kind({"x": "a"})) == 0.25
    with pytest.raises(cv.InputError, match="none in common"):
        cv.metrics.accuracy(kind(truth), kind({"q": "a"}))


def test_row_order_does_not_change_a_score_on_dogs(data):
    votes, gold = (pd.read_csv(data / "crowd/dogs" / name) for name in ("labels.csv", "gold.csv"))
    labels = cv.aggregate(votes.sample(frac=1, random_state=0), method="dawid-skene").labels_by_item()
    truth = gold.set_index("item")["label"]
    assert cv.metrics.accuracy(truth, labels) == (labels[truth.index] == truth).mean() > 0.8


def test_row_numbers_are_not_taken_for_items():
    assert cv.metrics.accuracy(pd.Series(["a", "b"], [7, 1]), pd.Series(["a", "b"])) == 1
    with pytest.raises(cv.InputError, match="Only one side"):
        cv.metrics.accuracy({"x": "a"}, ["a"])
    with pytest.raises(cv.InputError, match="more than once"):
        cv.metrics.accuracy(pd.Series(["a", "b"], ["x", "x"]), {"x": "a"})


def test_all_19_printed_imbalance_degrees():
    printed = [*BENCHMARK_SETS.values(), *(row[2:4] for row in PAPER_SETS.values())]
    assert len(printed) == 19
    for counts, degree in printed:
        assert round(cv.metrics.imbalance_degree(counts, per_class=True), 3) == degree
