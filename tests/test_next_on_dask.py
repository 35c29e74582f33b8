"""`next` chooses the same items however they are divided into parts."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from many_classes import Crowd

import crowdvote as cv

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")
CAST, TRUTH = Crowd(classes=3, items=400, annotators=10, favourite=0.3).draw(0)
UNVOTED = pl.DataFrame({"item": [400, 401], "annotator": [0, 0], "label": [None, None]}, schema=CAST.schema)
VOTES = (
    pl.concat([CAST.sample(fraction=0.8, shuffle=True, seed=0), UNVOTED])
    .with_columns(pl.format("c{}", "label").alias("label"), source=pl.format("s{}", pl.col("item") % 7 // 3))
    .with_columns(sure=0.4 + pl.col("annotator") / 20)
    .to_pandas()
)
KNOWN = pd.DataFrame({"item": range(400), "label": [f"c{code}" for code in TRUTH]})
STARS = VOTES.assign(label=VOTES["label"].str[1].astype(float))


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def assert_same(spread, local):
    assert len(local)
    spread, local = (table.astype(object).where(table.notna(), np.nan).infer_objects() for table in (spread, local))
    pd.testing.assert_frame_equal(spread, local, check_dtype=False, atol=1e-7)


def both(function, table, parts=3, **options):
    return [function(source, **options) for source in (dd.from_pandas(table, npartitions=parts), table)]


@pytest.mark.parametrize(
    "options",
    [
        {"keep": "source", "costs": {("c0", "c1"): 5}},
        {"confidence": "sure", "families": {1: "a", 2: "a"}},
        {"gold": KNOWN[:60], "gold_design": "by-label", "reviewed": KNOWN[55:90]},
        {"gold": KNOWN[:60], "method": "mv", "reviewed": KNOWN[55:90]},
    ],
    ids=lambda options: ",".join(options),
)
def test_votes_and_reviews(options):
    results = both(cv.aggregate, VOTES, **options)
    for choose in (cv.next_votes, cv.next_reviews):
        assert_same(*(choose(result, n=150) for result in results))


def test_ratings_in_parts_that_may_be_empty():
    results = both(cv.aggregate, STARS[STARS["item"] % 100 == 1], parts=9, scale="interval", method="mean")
    for choose in (cv.next_votes, cv.next_reviews, cv.gold_sample):
        assert_same(*(choose(result, n=9) for result in results))


@pytest.mark.parametrize("options", [{"gold": KNOWN[:30]}, {"by": "source"}, {"by": "source", "focused": True}])
def test_gold_samples(options):
    assert_same(*both(cv.gold_sample, VOTES, n=20, seed=4, **options))


def test_a_job_with_a_selection():
    table = pd.read_csv(ROOT / "examples/reviews.csv")[:150].drop(columns="spam")
    results = both(cv.aggregate, table, all_questions=True, multiple="|", keep="text", method="mv")
    for choose in (cv.next_votes, cv.next_reviews, cv.gold_sample):
        assert_same(*(choose(result, n=40) for result in results))
