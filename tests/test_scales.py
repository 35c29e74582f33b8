"""What every method on a scale promises, and the plain mean and median."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdvote as cv

on_each = pytest.mark.parametrize(
    ("method", "scale"), [(method, scale) for method in ("auto", "mean", "median") for scale in ("ordinal", "interval")]
)


def votes(*rows):
    return pl.DataFrame(rows, ["item", "annotator", "label"], orient="row")


@pytest.fixture(scope="module")
def crowd():
    rng = np.random.default_rng(0)
    truth, item, who = rng.uniform(1, 12, 60), np.repeat(np.arange(60), 4), np.tile(np.arange(4), 60)
    label = np.clip(np.rint(truth[item] + who / 2 + rng.normal(0, 1, 240)), 1, 12).astype(int)
    return pl.DataFrame({"item": item, "annotator": who, "label": label})


@pytest.mark.parametrize("scale", ["ordinal", "interval"])
@pytest.mark.parametrize("method", ["mean", "median"])
def test_the_named_averages(crowd, method, scale):
    expected = crowd.group_by("item", maintain_order=True).agg(getattr(pl, method)("label"))["label"]
    table = cv.aggregate(crowd, method=method, scale=scale).items
    np.testing.assert_allclose(table["rating"], expected)
    assert (table["label"] - expected).abs().max() <= (0.5 if scale == "ordinal" else 0)
    assert table["tied"].equals((expected % 1 == 0.5) & (scale == "ordinal"))


def test_the_means_interval_covers_unbiased_votes():
    rng, item = np.random.default_rng(1), np.repeat(np.arange(2000), 3)
    truth = rng.normal(0, 3, 2000)
    table = {"item": item, "annotator": np.tile(np.arange(3), 2000), "label": truth[item] + rng.normal(0, 1, 6000)}
    low, high = cv.aggregate(table, method="mean", scale="interval").items["rating_low", "rating_high"]
    assert ((low <= truth) & (high >= truth)).mean() == pytest.approx(0.95, abs=0.015)


@on_each
def test_row_order_changes_nothing(crowd, method, scale):
    first, second = (
        cv.aggregate(rows, method=method, scale=scale).items.sort("item")
        for rows in (crowd, crowd.sample(fraction=1, shuffle=True, seed=0))
    )
    assert_frame_equal(first, second, check_exact=True)
    assert first.select(pl.col("rating").is_between("rating_low", "rating_high")).to_series().all()


@on_each
def test_gold_fixes_a_rating_even_between_classes(crowd, method, scale):
    rows = pl.concat([crowd, votes((60, 0, None), (61, 0, None))], how="vertical_relaxed")
    table = cv.aggregate(rows, method=method, scale=scale, gold={0: 2.25, 60: 3}, reviewed={1: 9}).items
    fixed = table[[0, 1, 60]]
    assert fixed.select("rating", "rating_low", "rating_high").rows() == [(2.25,) * 3, (9,) * 3, (3,) * 3]
    assert fixed["label"].to_list() == [2 if scale == "ordinal" else 2.25, 9, 3]
    assert table.select("label", "rating", "votes").row(61) == (None, None, 0)
    with pytest.raises(cv.InputError, match="the gold label 'good' is not"):
        cv.aggregate(crowd, method=method, scale=scale, gold={0: "good"})


@on_each
def test_a_saved_model_rates_new_annotators(crowd, method, scale, tmp_path):
    result = cv.aggregate(crowd, method=method, scale=scale)
    result.model.save(tmp_path / "model")
    model = cv.load(tmp_path / "model")
    assert_frame_equal(model.predict(crowd).items, result.items)
    low, high = model.predict(votes(*[(n, who, 3 + 6 * n) for n in (0, 1) for who in (90, 91, 92)])).items["rating"]
    assert (low, high) == (pytest.approx(3, abs=1), pytest.approx(9, abs=1))


@on_each
@pytest.mark.parametrize(
    "rows",
    [
        [(0, "a", 4)],
        [(0, "a", 4), (0, "b", 4)],
        [(0, "a", 4), (1, "a", 2)],
        [(n, who, 4) for n in (0, 1) for who in "ab"],
    ],
    ids=["one vote", "one item", "one annotator", "unanimity"],
)
def test_the_smallest_crowds(rows, method, scale):
    assert cv.aggregate(votes(*rows), method=method, scale=scale).items["label"][0] == pytest.approx(4, abs=0.3)


def test_gold_may_reach_an_end_of_the_scale_that_no_vote_does():
    result = cv.aggregate(votes((0, "a", 2), (1, "a", 3), (2, "a", 4)), scale="ordinal", gold={2: 5})
    assert (result.classes, result.items["label"][2]) == ([2, 3, 4, 5], 5)


def test_words_are_rated_by_their_place():
    rows = votes(*[(0, who, label) for who, label in zip("abc", ["low", "high", "high"], strict=True)])
    result = cv.aggregate(rows, method="mean", scale="ordinal", classes=["low", "mid", "high"])
    assert result.items.select("label", "rating").row(0) == ("mid", pytest.approx(7 / 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mean"}, "is for labels on a scale"),
        ({"method": "mace", "scale": "interval"}, "Use auto, mean or median"),
        ({"scale": "ratio"}, "Choose from ordinal, interval"),
        ({"scale": "ordinal", "classes": range(1, 13), "gold": {0: 14}}, "'14' is not on the scale"),
    ],
)
def test_refusals(crowd, options, message):
    with pytest.raises(cv.CrowdvoteError, match=message):
        cv.aggregate(crowd, **options)


def test_a_model_without_a_scale_refuses_one(crowd):
    with pytest.raises(cv.InputError, match="fitted without scale="):
        cv.MajorityVote().fit(crowd).predict(cv.Votes.from_long(crowd, scale="ordinal"))
