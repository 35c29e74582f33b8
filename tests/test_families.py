"""Annotators who share their mistakes count once."""

import accuracy
import numpy as np
import polars as pl
import pytest
from hard_crowds import one_coin, two_camps, with_copies

import crowdvote as cv
from crowdvote._engine.fitting.classes import fit_classes
from crowdvote._engine.local import LocalCrowd

VOTES, GOLD = two_camps(0, sound=3, misled=6, accuracy=0.85, items=600)
MISLED = dict.fromkeys(range(3, 9), "one model")


def right(result, gold=GOLD):
    return accuracy.score(result, gold)["accuracy"]


def test_near_copies_are_pointed_out_but_count_in_full(real_set):
    votes = with_copies(real_set("rte").votes, real_set("rte").gold)
    result = cv.aggregate(votes)
    echoes = dict(result.annotators.drop_nulls("echoes")["annotator", "echoes"].rows())
    assert len(echoes) == 5
    assert echoes["copy 1"].startswith("copy 0, copy 2, copy 3")
    assert "5 annotators agree closely" in result.summary()
    assert "families" in result.summary()
    assert not result.model.fitted_.learned.family.any()


def test_copies_count_once_when_gold_shows_their_mistakes(real_set):
    rte = real_set("rte")
    shown, hidden = rte.split(100, 0)
    result = cv.aggregate(with_copies(rte.votes, rte.gold), gold=shown)
    assert "5 annotators echo others, and count as 1" in result.summary()
    assert right(result, hidden) >= right(cv.aggregate(rte.votes, gold=shown), hidden) - 0.01


@pytest.mark.parametrize("accuracy", [0.7, 0.99])
def test_independent_annotators_never_count_as_one(accuracy):
    experts, gold = one_coin(0, [1, 1], 500, 3, accuracy, 3)
    guessers = one_coin(1, [1, 1], 500, 8, 0.5, 8)[0].with_columns(pl.col("annotator") + 3)
    assert not cv.Auto().fit(pl.concat([experts, guessers]), gold=gold[:200]).fitted_.learned.family.any()


def test_a_crowd_in_which_everyone_agrees_has_no_echoes():
    assert cv.aggregate(one_coin(0, [1, 1], 2000, 5, 0.99, 5)[0]).annotators["echoes"].count() == 0


def test_a_declared_family_counts_once(run, tmp_path):
    declared = cv.aggregate(VOTES, families=MISLED)
    assert right(cv.aggregate(VOTES)) < 0.5 < 0.9 < right(declared)
    assert declared.annotators["echoes"][3] == "4, 5, 6, 7, 8"
    VOTES.write_csv("votes.csv")
    pl.DataFrame({"Family": "m", "model": range(3, 9)}).write_csv("families.csv")
    run("aggregate", "votes.csv", "--families", "families.csv", "--save-model", "model", "-o", "labels.csv")
    np.testing.assert_allclose(pl.read_csv("labels.csv")["confidence"], declared.items["confidence"])
    np.testing.assert_allclose(cv.load("model").predict(VOTES).probabilities, declared.probabilities)
    assert cv.compare(VOTES, gold=GOLD, methods=["auto"], families=MISLED)["accuracy"][1] == right(declared)
    assert "6 who echo others" in run("report", "votes.csv", "--families", "families.csv").stderr


def test_a_new_batch_can_declare_new_members():
    model = cv.Auto().fit(one_coin(0, [1, 1], 300, 5, 0.8)[0])
    batch = {"item": [0] * 5, "annotator": list("abcde"), "label": [0, 0, 0, 1, 1]}
    assert model.predict(batch).items["label"][0] == 0
    assert model.predict(batch, families=dict.fromkeys("abc", "x")).items["label"][0] == 1


def test_kept_repeats_are_one_family():
    votes, _ = one_coin(0, [1, 1, 1], 300, 4, 0.7, 8)
    repeated = pl.concat([votes, *[votes.filter(annotator=0)] * 6])
    results = (cv.aggregate(table, duplicates="keep", max_iter=5, tol=0) for table in (repeated, votes))
    np.testing.assert_allclose(*(result.probabilities for result in results), atol=1e-9)


def test_samples_of_one_model_alone_give_their_majority():
    votes, _ = one_coin(0, [6, 2, 1], 300, 5, 0.7, 5)
    majority = cv.aggregate(votes, method="mv").items
    for result in (
        cv.aggregate(votes, families=dict.fromkeys(range(5), "m")),
        cv.aggregate(votes.with_columns(annotator=0), duplicates="keep"),
    ):
        assert (result.items["label"] == majority["label"]).filter(~majority["tied"]).mean() > 0.97
        assert result.items["confidence"].max() < 0.95


@pytest.mark.parametrize(
    ("families", "words"),
    [
        ({"nobody": "x"}, "none of its annotators"),
        ({"annotator": [1, 1], "family": ["x", "y"]}, "more than one family"),
        (pl.DataFrame({"annotator": [1], "kind": ["x"]}), "'annotator' and 'family'"),
        ({"gpt": [1, 2]}, "map each annotator"),
        ({1: None}, "no family in it"),
    ],
)
def test_bad_families(families, words):
    with pytest.raises(cv.InputError, match=words):
        cv.aggregate(VOTES, families=families)


def test_families_are_refused_where_they_would_be_ignored():
    with pytest.raises(cv.OptionError, match="cannot use families"):
        cv.aggregate(VOTES, method="mace", families=MISLED)
    with pytest.raises(cv.InputError, match="do not say who"):
        cv.aggregate(cv.Votes.from_counts({"a": [1, 2], "b": [2, 1]}), families=MISLED)
    with pytest.warns(cv.CrowdvoteWarning, match="left out 1 annotator"):
        cv.aggregate(VOTES, families=MISLED | {99: "x"})


def test_a_fit_with_families_does_not_depend_on_what_was_counted_before():
    votes, families = cv.Votes.from_long(VOTES), np.array([0] * 3 + [1] * 6)
    fresh, counted = LocalCrowd(votes, families=families), LocalCrowd(votes, families=families)
    assert counted.n_votes == len(votes)
    assert list(fit_classes(counted).history) == list(fit_classes(fresh).history)
