"""`certify`: its promise, its tables and its command."""

import itertools
import json
from math import comb

import guarantees as benchmark
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT

import crowdvote as cv
from crowdvote._analysis.certifying.threshold import Target, accepted_count
from crowdvote._votes.gold import with_gold

ITEMS = 600


@pytest.fixture(scope="module")
def job():
    """Five judges who slip on their own, and all miss the hard spam."""
    rng = np.random.default_rng(0)
    truth, is_hard = rng.random(ITEMS) < 0.3, rng.random(ITEMS) < 0.2
    says = (truth & ~is_hard)[:, None] ^ (rng.random((ITEMS, 5)) < np.where(is_hard, 0.25, 0.04)[:, None])
    names = np.array(["ham", "spam"])
    rows = [
        (item, f"judge{who}", names[int(says[item, who])], f"mail {item}") for item in range(ITEMS) for who in range(5)
    ]
    votes = pl.DataFrame(rows, ["item", "annotator", "label", "text"], orient="row")
    return votes, pl.DataFrame({"item": range(ITEMS), "label": names[truth.astype(int)]})


def test_the_test_is_exact_over_every_draw_of_a_small_set():
    target, gold = Target(14, 0.8), 7
    allowed, failures = target.allowed(gold), {0: 0, 1: 0}
    for drawn in itertools.combinations(range(14), gold):  # every label is wrong, which is the worst case
        is_gold = np.isin(np.arange(14), drawn)
        for extra in failures:
            failures[extra] += (~is_gold[: accepted_count(1.0 * is_gold, allowed + extra)]).sum() > target.spare
    assert failures[0] / comb(14, gold) <= 0.05 < failures[1] / comb(14, gold)


@pytest.mark.parametrize("design", ["random", "focused", "by-label", "by-class"])
def test_the_promise_holds_though_the_judges_err_together(job, design):
    known = benchmark.Known("job", with_gold(cv.Votes.from_long(job[0]), job[1]))
    assert np.mean(known.blind.decisions.label == known.votes.gold) < 0.95
    found = benchmark.certified(known, design, draws=30, gold=160)
    assert found["held"] >= 0.9
    assert found["accepted"] > 0.4


def test_a_gold_item_does_not_shape_its_own_label(job):
    votes = with_gold(cv.Votes.from_long(job[0]), job[1].head(100))
    blind, changed = benchmark.blind_outcomes(votes)[None], votes.gold.copy()
    changed[7] = 1 - changed[7]
    crowds = (benchmark.LocalCrowd(benchmark.replace(votes, gold=gold)) for gold in (votes.gold, changed))
    one, other = (benchmark.certify_question(crowd, blind, 0.9).known_confidence for crowd in crowds)
    assert one[7] == other[7]
    assert not np.allclose(one, other)


def test_each_review_shortens_the_list_and_changes_nothing_else(job):
    votes, truth = job
    first = cv.certify(votes, gold=truth.head(150))
    assert first.items.columns == [*cv.aggregate(votes).items.columns, "status"]
    assert set(first.reviews["item"]) == set(first.items.filter(status="review")["item"])
    answers = first.reviews.select("item").join(truth, on="item", maintain_order="left")
    half = cv.certify(votes, gold=truth.head(150), reviewed=answers.head(10))
    assert half.reviews.equals(first.reviews[10:])
    done = cv.certify(votes, gold=truth.head(150), reviewed=answers)
    assert done.reviews.is_empty()
    assert done.items.filter(status="accepted").equals(first.items.filter(status="accepted"))
    assert (done.items["label"] == truth["label"]).mean() >= 0.95


def test_row_order_and_the_kind_of_table_change_nothing(job):
    votes, gold = job[0], job[1].head(150)
    shuffled = cv.certify(votes.sample(fraction=1, shuffle=True, seed=1).to_pandas(), gold=gold).items
    assert isinstance(shuffled, pd.DataFrame)
    assert shuffled.sort_values("item")["status"].tolist() == cv.certify(votes, gold=gold).items["status"].to_list()


@pytest.mark.parametrize("size", [0, 20])
def test_too_little_gold_accepts_nothing_and_says_how_much_is_needed(job, size):
    result, needed = cv.certify(job[0], gold=job[1].head(size) if size else None), Target(ITEMS, 0.95).least_gold()
    assert len(result.reviews) == ITEMS - size
    assert f"{needed} random" in result.summary()
    assert Target(ITEMS, 0.95).allowed(needed - 1) < 0 == Target(ITEMS, 0.95).allowed(needed)


def test_an_item_without_votes_is_reviewed(job):
    votes = job[0].with_columns(label=pl.when(pl.col("item") < ITEMS - 1).then("label"))
    with pytest.warns(cv.CrowdvoteWarning):
        items = cv.certify(votes, gold=job[1].head(150), accuracy=0.5).items
    assert items.filter(status="review")["item"].to_list() == [ITEMS - 1]


def test_gold_that_is_not_random_is_refused_unless_its_design_is_given(job):
    gold = pl.concat([job[1].filter(label="spam").head(120), job[1].filter(label="ham").head(80)])
    with pytest.raises(cv.InputError, match="gold_design=") as refusal:
        cv.certify(job[0], gold=gold)
    assert refusal.value.code == "gold-not-random"
    assert "accepted" in cv.certify(job[0], gold=gold, gold_design="by-class", accuracy=0.9).items["status"]


def test_gold_that_was_drawn_after_the_reviews_is_taken(job):
    doubtful = cv.next_reviews(job[0], n=250)["item"].implode()
    reviewed, rest = (job[1].filter(pl.col("item").is_in(doubtful) == side) for side in (True, False))
    assert "accepted" in cv.certify(job[0], gold=rest.head(150), reviewed=reviewed).items["status"]


@pytest.mark.parametrize(("options", "code"), [({"accuracy": 95}, "option"), ({"scale": "interval"}, "kind")])
def test_what_cannot_be_promised_is_refused(options, code):
    with pytest.raises(cv.OptionError) as refusal:
        cv.certify({"item": [1, 1], "annotator": ["a", "b"], "label": [1.5, 2.5]}, gold={1: 2.0}, **options)
    assert refusal.value.code == code


def test_the_command_writes_the_labels_the_list_and_the_tasks(job, run, tmp_path):
    job[0].write_csv(tmp_path / "v.csv")
    job[1].head(150).write_csv(tmp_path / "g.csv")
    said = run(
        "certify",
        "v.csv",
        "--gold",
        "g.csv",
        "--keep",
        "text",
        "-o",
        "l.csv",
        "--review-list",
        "r.csv",
        "--label-studio",
        "t.json",
    ).stderr
    labels, reviews = pl.read_csv("l.csv"), pl.read_csv("r.csv")
    assert labels.columns[-2:] == ["text", "status"]
    assert reviews.columns == ["item", "label", "crowd_label", "text"]
    assert f"reviewed {len(reviews)} items" in said
    assert [task["data"]["text"] for task in json.loads((tmp_path / "t.json").read_text())] == reviews["text"].to_list()


def test_each_question_has_its_own_promise():
    examples = ROOT / "examples"
    options = {"label": ["stars", "topics"], "multiple": "|", "gold": examples / "reviews-gold.csv"}
    result = cv.certify(examples / "reviews.csv", accuracy=0.8, **options)
    assert result.items["question"].equals(cv.aggregate(examples / "reviews.csv", **options).items["question"])
    assert result.summary().count("With 95% confidence") == result.items["question"].n_unique() > 2
