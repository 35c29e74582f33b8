"""Many classes and many light annotators, whose cost follows the votes."""

import numpy as np
import polars as pl
import pytest
from many_classes import KINDS, Crowd, scores
from polars.testing import assert_frame_equal

import crowdvote as cv
from crowdvote._core import memory
from crowdvote._engine import blocks, candidates
from crowdvote._engine.fitting import light_annotators
from crowdvote._engine.local import LocalCrowd


@pytest.fixture(autouse=True)
def candidates_even_on_small_crowds(monkeypatch):
    monkeypatch.setattr(candidates, "MOST_DENSE_VALUES", 0)


@pytest.fixture(scope="module")
def crowd():
    votes, truth = Crowd(60, 1500, 30, 4, favourite=0.3, lure=0.2).draw(3)
    blank = pl.DataFrame({"item": [1500, 1501], "annotator": [0, 0], "label": [None, None]}, votes.schema)
    return pl.concat([votes, blank]), truth


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in ("mv", "md", "mrd", "wmv", "wmd", "wmrd", "wawa")),
        {"method": "mv", "ties": "first"},
        {"method": "mv", "ties": "abstain"},
        {"method": "wmv", "weights": "recall", "ties": "abstain"},
    ],
    ids=lambda options: " ".join(options.values()),
)
def test_the_voting_rules_give_what_dense_scores_give(crowd, options, monkeypatch):
    def results():
        result = cv.aggregate(crowd[0], gold={0: 59, 1: 3, 1500: 7}, seed=4, **options)
        later = result.model.predict(crowd[0].tail(400).with_columns(pl.col("annotator") + 10))
        return result.items, later.items, result.model.confusions(), result.summary()

    *by_cell, summary = results()
    monkeypatch.setattr(blocks, "MOST_DENSE_CLASSES", 100)
    *dense, dense_summary = results()
    assert summary == dense_summary
    for first, second in zip(by_cell, dense, strict=True):
        assert_frame_equal(first, second, abs_tol=1e-12)


def test_blocks_that_are_cut_up_change_nothing(crowd, monkeypatch):
    whole = cv.aggregate(crowd[0], method="dawid-skene", max_iter=3, tol=0)
    monkeypatch.setattr(blocks, "_MOST_VALUES", 6000)
    assert_frame_equal(cv.aggregate(crowd[0], method="dawid-skene", max_iter=3, tol=0).items, whole.items)


@pytest.mark.parametrize("kind", KINDS)
def test_auto_keeps_up_with_majority_vote_and_is_not_too_sure(kind):
    votes, truth = Crowd(500, 3000, **KINDS[kind]).draw(7)
    (accuracy, too_sure), (majority, _) = (scores(votes, truth, method) for method in ("auto", "mv"))
    assert accuracy > majority + (-0.01 if kind in ("equal annotators", "good annotators", "unequal classes") else 0.01)
    assert -0.2 < too_sure < 0.02  # it allows for votes that err together, as real ones do and most of these do not


def test_stray_labels_beside_a_few_real_classes_keep_the_dense_model(monkeypatch):
    monkeypatch.setattr(candidates, "MOST_DENSE_VALUES", 2**17)
    votes = Crowd(3, 3000, 10).draw(0)[0]
    stray = votes.with_columns(label=pl.when(pl.col("item") < 40).then(pl.col("item") + 3).otherwise("label"))
    spread = Crowd(43, 3000, 10).draw(0)[0]
    assert [candidates.needs_candidates(LocalCrowd(cv.Votes.from_long(table))) for table in (stray, spread)] == [
        False,
        True,
    ]


def test_auto_keeps_its_promises(crowd, tmp_path):
    votes, result = crowd[0], cv.aggregate(crowd[0], gold={0: 59})
    shuffled = cv.aggregate(votes.sample(fraction=1, shuffle=True, seed=0), gold={0: 59})
    assert_frame_equal(result.items.sort("item"), shuffled.items.sort("item"), check_exact=True)
    assert result.items.row(0)[1:3] == (59, 1.0)
    labelled = result.items.drop_nulls("label")
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(result.probabilities[labelled["item"], labelled["label"]], labelled["confidence"])
    result.model.save(tmp_path / "model")
    model = cv.load(tmp_path / "model")
    assert_frame_equal(model.predict(votes, gold={0: 59}).items, result.items)
    strangers = {"item": [1, 1, 1], "annotator": [90, 91, 92], "label": [5, 5, 6]}
    assert model.predict(strangers).labels_by_item() == {1: 5}
    backwards = cv.Votes.from_long(votes, classes=range(59, -1, -1))
    assert_frame_equal(
        model.predict(backwards).items.select("confidence"), model.predict(votes).items.select("confidence")
    )
    np.testing.assert_allclose(model.confusions().group_by("annotator", "true").sum()["rate"], 1)
    assert (cv.aggregate(votes, costs={(5, 30): 100}).items["label"] == 30).sum() < (labelled["label"] == 30).sum()


def test_gold_shows_a_mistake_that_the_crowd_shares():
    votes, truth = Crowd(100, 2000).draw(1)
    truth = np.where(np.arange(2000) % 3, truth, (truth + 1) % 100)
    items = cv.aggregate(votes, gold=dict(enumerate(truth[:150].tolist()))).items[150:]
    assert items["confidence"].mean() == pytest.approx((items["label"] == truth[150:]).mean(), abs=0.06)


def test_the_annotator_table_and_the_report(tmp_path):
    votes, truth = Crowd(80, 3000, 20, 5, (0.5, 0.9), favourite=0.5).draw(2)
    rng, who, label = np.random.default_rng(0), votes["annotator"].to_numpy(), votes["label"].to_numpy()
    right = truth[votes["item"]]
    cases = [who == 0, who == 1, (who == 2) & (rng.random(len(who)) < 0.4), (who == 3) & (right == 9)]
    label = np.select(cases, [rng.integers(80, size=len(who)), 7, 11, 10], label)
    copies = [
        pl.DataFrame({"item": votes["item"], "annotator": who + 20 * n, "label": label}).filter(who == 5)
        for n in (1, 2)
    ]
    result = cv.aggregate(
        pl.concat([votes.with_columns(label=label), *copies]), families=dict.fromkeys([5, 25, 45], "copies")
    )
    table = result.annotators[:20]
    assert table.drop_nulls("flag").select("annotator", "flag", "flag_class").rows() == [
        (0, "guesses", None),
        (1, "always the same answer", 7),
        (2, "biased", 11),
    ]
    assert table.select("often_says", "when_it_is", "recall_9").row(3) == (10, 9, 0)
    assert table["echoes"][5] == "25, 45"
    accuracy = np.bincount(who, label == right) / np.bincount(who)
    assert np.abs(table["accuracy"] - accuracy).max() < 0.05
    assert ((table["accuracy_low"] <= accuracy) & (table["accuracy_high"] >= accuracy)).mean() >= 0.9
    diagnosis = cv.diagnose(result)
    assert diagnosis.biased_towards == [40]
    assert (diagnosis.doubtful["runner_up"] != diagnosis.doubtful["label"]).all()
    assert "biased towards class '40'" in " ".join(cv.report(result, tmp_path / "report.html"))


def test_a_method_that_cannot_fit_in_memory_says_so_first(monkeypatch):
    votes = cv.Votes.from_long(Crowd(2000, 4000).draw(0)[0], classes=range(2000))
    monkeypatch.setattr(memory, "usable_bytes", lambda: 2**28)
    with pytest.raises(cv.OptionError, match=r"dawid-skene.*2,000 classes.*\d.\d GiB.*mrd"):
        cv.aggregate(votes, method="dawid-skene")
    assert len(cv.aggregate(votes, method="mrd").items) == 4000


def test_light_annotators_fitted_as_one_lose_no_accuracy(monkeypatch, tmp_path):
    votes, truth = Crowd(4, 12_000, 30_000, favourite=0.5).draw(0)
    gold = dict(enumerate(truth[:50].tolist()))
    merged = cv.aggregate(votes, gold=gold)
    assert len(np.unique(merged.model.fitted_.learned.confusions.skill)) < 100
    merged.model.save(tmp_path / "model")
    assert_frame_equal(cv.load(tmp_path / "model").predict(votes, gold=gold).items, merged.items)
    monkeypatch.setattr(light_annotators, "_MANY_ANNOTATORS", 10**6)
    ours, alone = ((result.items["label"] == truth).mean() for result in (merged, cv.aggregate(votes, gold=gold)))
    assert ours > alone - 0.005


def test_gold_corrects_the_labels():
    """Three of five annotators share their wrong labels, and so outvote the two good ones."""
    rng, (item, who) = np.random.default_rng(0), np.divmod(np.arange(5000), 5)
    truth, lure = rng.integers(60, size=(2, 1000))
    label = np.where((who < 3) & (rng.random(1000) < 0.5)[item] & (rng.random(5000) < 0.8), lure[item], truth[item])
    votes, gold = {"item": item, "annotator": who, "label": label}, dict(enumerate(truth[:50].tolist()))
    before, after = ((cv.aggregate(votes, gold=known).items["label"] == truth)[50:].mean() for known in (None, gold))
    assert before < 0.8 < 0.95 < after


def test_an_item_with_more_labels_than_columns(crowd):
    control = pl.DataFrame({"item": 9000, "annotator": range(100, 180), "label": [*range(60), *[59] * 20]})
    result = cv.aggregate(pl.concat([crowd[0], control.cast(pl.Int64)]))
    assert result.labels_by_item()[9000] == 59
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
