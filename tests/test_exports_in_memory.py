"""A platform's export that is already a table is read as its file is, and keeps its types."""

import pandas as pd
import polars as pl
import pytest

import crowdvote as cv

MTURK = {
    "HITId": list("aaabbb"),
    "WorkerId": ["ann", "bob", "eve"] * 2,
    "AssignmentStatus": ["Approved", "Rejected", "Rejected", "Approved", "Approved", "Submitted"],
    "Input.photo": [7, 7, 7, 8, 8, 8],
    "Answer.stars": [1, 2, 2, 2, 2, 2],
}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_rejected_rows_are_dropped_and_counted(make):
    with pytest.warns(cv.CrowdvoteWarning, match="rejected"):
        result = cv.aggregate(make(MTURK), method="mv", keep="photo")
    assert result.votes.dropped == {"rejected": 2}
    assert isinstance(result.items, pd.DataFrame if make is pd.DataFrame else pl.DataFrame)
    assert [list(result.items[name]) for name in ("label", "votes", "photo")] == [[1, 2], [1, 3], [7, 8]]


def test_every_question_is_read_with_its_selections():
    table = pl.DataFrame(MTURK | {"Answer.pets": ["cat|dog", "dog", "dog", "dog", "dog", "cat|dog"]})
    items = cv.aggregate(table, all_questions=True, item="Input.photo", method="mv").items
    assert items.filter(question="pets=cat")["item", "label"].rows() == [(7, "yes"), (8, "no")]


def test_a_filtered_report_keeps_its_numeric_ids_and_its_order_of_classes():
    size = pd.Categorical(["small", "big", "big", "small", "big"], ["small", "big"], ordered=True)
    report = {"_unit_id": [1, 1, 2, 2, 2], "_worker_id": [5, 6, 5, 6, 7], "_tainted": [False] * 4 + [True]}
    table = pd.DataFrame(report | {"size": size}, index=[3, 4, 6, 7, 9])
    votes = cv.aggregate(table, label="size", scale="ordinal", method="mv").votes
    assert (votes.classes, votes.dropped) == (["small", "big"], {"tainted": 1})
    assert votes.to_table().iloc[0].tolist() == [1, 5, "small"]
    assert len(cv.aggregate(table, method="mv").votes) == 4


@pytest.mark.parametrize(
    ("added", "named"),
    [
        ({"clean": [1, 2, 2, 2, 2, 2]}, {"label": "clean"}),
        ({"stars": [1, 2, 2, 2, 2, 2]}, {"label": "stars"}),
        ({"person": [1, 2, 3] * 2}, {"annotator": "person"}),
    ],
)
def test_a_column_that_the_user_added_is_read_as_in_a_plain_table(added, named):
    options = {"item": "HITId", "annotator": "WorkerId", "label": "Answer.stars"} | named
    with pytest.warns(cv.CrowdvoteWarning, match="plain table"):
        assert len(cv.aggregate(MTURK | added, method="mv", **options).votes) == 6


def test_a_layout_overrules_the_platform():
    named = {"item": "HITId", "annotator": "WorkerId", "label": "Answer.stars"}
    assert len(cv.aggregate(MTURK, format="long", method="mv", **named).votes) == 6
