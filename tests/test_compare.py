import numpy as np
import polars as pl
import pytest
from crowds import noisy

import crowdvote as cv

VOTES, TRUTH = noisy(0, items=300)
GOLD = dict(enumerate(TRUTH))


def test_compare_scores_without_showing_the_gold_to_the_fit():
    votes, truth = noisy(0, items=400)
    table = cv.compare(votes, gold=dict(enumerate(truth)), methods=["wmv"])
    right = {name: cv.aggregate(votes, method=name).items["label"].to_numpy() == truth for name in ("mv", "wmv")}
    assert table["accuracy"].to_list() == [right["mv"].mean(), right["wmv"].mean()]
    gains = right["wmv"].astype(float) - right["mv"]
    margin, row = 1.96 * gains.std() / 20, table.row(1, named=True)
    assert row["accuracy_gain_low"] == pytest.approx(gains.mean() - margin, abs=0.005)
    assert row["accuracy_gain_high"] == pytest.approx(gains.mean() + margin, abs=0.005)


def accuracy_of(**options):
    return cv.metrics.accuracy(GOLD, cv.aggregate(VOTES, **options).labels_by_item())


def test_configured_methods_are_named_by_their_options_and_left_unfitted():
    methods = [cv.DawidSkene(prior_votes=50), cv.WeightedVote(base=cv.MACE()), "wawa"]
    table = cv.compare(VOTES, gold=GOLD, methods=methods)
    assert table["method"].to_list() == ["mv", "dawid-skene(prior_votes=50)", "wmv(base=mace)", "wawa"]
    assert table["accuracy"][1:].to_list() == [accuracy_of(method=method) for method in methods]
    assert not hasattr(methods[0], "classes_")
    assert cv.compare(VOTES, gold=GOLD, methods={"mine": methods[0]})["method"][1] == "mine"
    with pytest.raises(cv.OptionError, match="Two methods are called 'mv'"):
        cv.compare(VOTES, gold=GOLD, methods={"mv": methods[0]})


def test_the_balanced_goal():
    crowd = cv.simulate(class_distribution=[20, 2, 1], relevance=3, seed=1)
    plain, balanced = (
        cv.compare(crowd.votes, gold=crowd.gold, methods=["auto"], goal=goal) for goal in (None, "balanced")
    )
    expected = cv.metrics.a_mean(crowd.gold, cv.aggregate(crowd.votes, goal="balanced").items)
    assert plain["a_mean"][1] != balanced["a_mean"][1] == pytest.approx(expected)
    with pytest.raises(cv.OptionError, match="has a goal"):
        cv.compare(VOTES, gold=GOLD, methods=["md"], goal="balanced")


def test_ready_made_predictions(run):
    half = {item: label for item, label in reversed(GOLD.items()) if item % 2}
    with pytest.warns(cv.CrowdvoteWarning, match="no label for 150 gold items"):
        table = cv.compare(
            VOTES, gold=GOLD, methods=[], predictions={"half": half, "md": cv.aggregate(VOTES, method="md")}
        )
    assert table["method", "accuracy"].rows()[1:] == [("half", 0.5), ("md", accuracy_of(method="md"))]
    VOTES.write_csv("votes.csv")
    pl.DataFrame({"item": np.arange(300), "label": TRUTH}).write_csv("gold.csv")
    run(
        "compare",
        "votes.csv",
        "--gold",
        "gold.csv",
        "--methods",
        "auto",
        "--goal",
        "balanced",
        "--predictions",
        "gold.csv",
        "-o",
        "out.csv",
    )
    assert pl.read_csv("out.csv").row(-1)[:2] == ("gold.csv", 1)
