import diagnostics
import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from crowds import frame, from_strings, noisy, rows
from hypothesis import given

import crowdvote as cv


def test_planted_annotators_are_flagged_and_sound_ones_are_not():
    table = pl.concat(
        (diagnostics.planted_crowd(classes, seed) for classes in (2, 3, 5) for seed in range(100, 106)), how="diagonal"
    )
    rates = dict(table.group_by("planted").agg(pl.col("flag").is_not_null().mean()).rows())
    assert rates.pop(None) <= 0.05
    assert len(rates) == 3
    assert min(rates.values()) >= 0.9
    assert table["truth"].is_between(table["accuracy_low"], table["accuracy_high"]).mean() > 0.9


@pytest.mark.parametrize("seeds", [1, pytest.param(6, marks=pytest.mark.benchmark)])
def test_unequal_classes_are_not_called_a_bias(seeds):
    assert diagnostics.bias_claims(seeds, 0)["claims"].mean() <= 0.1


def test_a_shared_bias_is_named_without_gold():
    diagnosis = cv.diagnose(ROOT / "examples/votes.csv")
    assert diagnosis.biased_towards == ["neutral"]
    assert "without gold" in diagnosis.findings[1]
    assert set(diagnosis.confusions["says"][:2]) == {"neutral"}
    assert diagnosis.classes["majority_vote"][1] is None
    assert "shrinks" in diagnosis.classes["majority_vote"]
    assert (diagnosis.disagreements["label"] != diagnosis.disagreements["majority"]).all()


def test_adult2_pulls_towards_class_0(data):
    diagnosis = cv.diagnose(data / "crowd/adult2/labels.csv", gold=data / "crowd/adult2/gold.csv")
    assert "biased towards class '0'" in diagnosis.findings[1]
    assert diagnosis.confusions.row(0)[:2] == ("0", "1")


def test_an_annotator_cannot_vouch_for_themselves():
    alone = frame((f"own{n}", "loner", "ab"[n % 2]) for n in range(50))
    repeated = frame([("twice", "echo", "a")] * 30)
    table = cv.aggregate(pl.concat([from_strings(*["aaa", "bbb"] * 15), alone, repeated]), duplicates="keep").annotators
    assert table.select("annotator", "flag", pl.col("accuracy").is_null()).rows()[:3] == [
        ("echo", "too few votes", True),
        ("loner", "too few votes", True),
        ("w0", None, False),
    ]


def test_the_annotator_table_with_gold(run, write):
    votes, truth = noisy(0, items=200)
    votes.write_csv("votes.csv")
    pl.DataFrame({"item": range(200), "label": truth}).write_csv("gold.csv")
    run("aggregate", "votes.csv", "--gold", "gold.csv", "--method", "mace", "--annotators", "who.csv")
    first, of_first = pl.read_csv("who.csv").row(0, named=True), votes.filter(annotator=0)
    counts, _ = cv.metrics.confusion_matrix(truth[of_first["item"]], of_first["label"])
    assert (first["votes"], first["gold_votes"]) == (len(of_first), len(of_first))
    assert first["gold_accuracy"] == pytest.approx(np.trace(counts) / len(of_first))
    assert first["recall_1"] == pytest.approx(counts[1, 1] / counts[1].sum())
    assert first["times"] == counts[first["when_it_is"], first["often_says"]] == (counts * (1 - np.eye(3))).max()


@pytest.mark.parametrize("method", ["auto", "mv"])
def test_doubtful_items_hold_the_errors_and_the_forecast_is_right(method):
    votes, truth = noisy(0, items=3000, annotators=30)  # a small fixed panel's confidence is lowered on purpose
    diagnosis = cv.diagnose(votes, method=method, gold=dict(enumerate(truth[:1000].tolist())))
    right = diagnosis.doubtful["label"].to_numpy() == truth[diagnosis.doubtful["item"]]
    assert right[:300].mean() < right.mean() - 0.25
    for _, items, _, expected in diagnosis.coverage[4::5].rows():
        assert expected == pytest.approx(right[-items:].mean(), abs=0.04)


@pytest.mark.parametrize("method", ["auto", "dawid-skene", "mace"])
def test_the_forecast_counts_the_item_priors(method, tmp_path):
    votes, truth = noisy(0, items=1500, per_item=2)
    priors = pl.DataFrame(0.01 + 0.97 * np.eye(3)[truth], schema=list("012")).with_row_index("item")
    result = cv.aggregate(votes, method=method, item_priors=priors)
    diagnosis = cv.diagnose(result)
    right = cv.metrics.accuracy(truth, result.items["label"])
    assert right > 0.95
    assert diagnosis.doubtful["chance_right"].mean() == pytest.approx(right, abs=0.05)
    assert cv.report(result, tmp_path / "page.html")[0] == diagnosis.findings[0]


@given(votes=rows(repeats=True))
def test_any_votes_can_be_diagnosed(votes):
    diagnosis = cv.diagnose(frame(votes).to_pandas(), duplicates="keep")
    assert "nan" not in repr(diagnosis)
    assert diagnosis.annotators["votes"].sum() == diagnosis.doubtful["votes"].sum() == len(votes)
    assert len(diagnosis.classes) == len(diagnosis.confusion)


def test_a_notebook_shows_a_short_escaped_summary():
    shown = cv.aggregate(frame((f"<b>{n}", "w", "<i>") for n in range(500)))._repr_html_()
    assert "Read 500 votes" in shown
    assert "<b>" not in shown
    assert len(shown) < 3000


def test_gold_for_every_item_says_how_accurate_the_crowd_was():
    votes, gold = (pl.read_csv(ROOT / f"examples/{name}.csv") for name in ("votes", "gold"))
    finding = cv.diagnose(votes, gold=gold).findings[0]
    for words, labels in (("A single vote is right", votes), ("auto is right on", cv.aggregate(votes).items)):
        both = labels.join(gold, on="item")
        assert f"{words} {(both['label'] == both['label_right']).mean():.0%}" in finding
    assert "majority vote on 64%" in finding
    assert "A single vote" not in cv.diagnose(votes, gold=gold[:200]).findings[0]


def test_accuracy_on_gold_is_of_the_labels_that_costs_chose():
    votes, truth = noisy(0, items=200)
    costs = dict.fromkeys(((0, 1), (0, 2)), 1000000.0)  # so nearly every label is 0
    diagnosis = cv.diagnose(votes, gold=dict(enumerate(truth[:100].tolist())), costs=costs)
    assert diagnosis.accuracy.value == pytest.approx(np.mean(truth[:100] == 0), abs=0.05)


def test_the_findings_say_who_changed_and_when():
    rng = np.random.default_rng(0)
    item, annotator = np.divmod(np.arange(1500), 5)
    is_random = (rng.random(1500) < 0.1) | ((annotator == 3) & (item >= 150))
    label = np.where(is_random, rng.integers(3, size=1500), item % 3)
    when = np.datetime64("2024-03-01T00:00", "ms") + item * np.timedelta64(1, "m")
    diagnosis = cv.diagnose(pl.DataFrame({"item": item, "annotator": annotator, "label": label, "timestamp": when}))
    assert diagnosis.findings[3].startswith("Flagged 1 of 5 annotators: 1 whose accuracy changed. Annotator '3' went")
    assert "at about 2024-03-01 02:" in diagnosis.findings[3]
