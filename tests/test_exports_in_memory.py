"""A platform's export that is already a table is a plain table, less the rows that the platform marks."""

import dask.dataframe as dd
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
        result = cv.aggregate(make(MTURK), method="mv", keep="Input.photo", item="HITId", label="Answer.stars")
    assert result.votes.dropped == {"rejected": 2}
    assert isinstance(result.items, pd.DataFrame if make is pd.DataFrame else pl.DataFrame)
    assert [list(result.items[name]) for name in ("label", "votes", "Input.photo")] == [[1, 2], [1, 3], [7, 8]]


@pytest.mark.parametrize("label", ["Answer.stars", ["Answer.stars"]])
def test_a_dask_table_loses_its_rejected_rows_and_gives_dask_tables(label):
    frame = dd.from_pandas(pd.DataFrame(MTURK, index=[0, 0, 0, 1, 1, 1]), npartitions=2)
    with pytest.warns(cv.CrowdvoteWarning, match="2 rejected"):
        result = cv.aggregate(frame, item="HITId", annotator="WorkerId", label=label, method="mv")
    assert result.items.compute().sort_values("item")["votes"].tolist() == [1, 3]
    assert "2 rejected" in result.summary()


def test_questions_keep_the_names_of_their_columns():
    table = pl.DataFrame(MTURK | {"Answer.pet": ["cat", "dog", "dog", "dog", "dog", "cat"]})
    result = cv.aggregate(table, label=["Answer.stars", "Answer.pet"], item="Input.photo", method="mv")
    assert result["Answer.pet"].items["item", "label"].rows() == [(7, "cat"), (8, "dog")]
    assert "2 rejected" in result.summary()


def test_tolokas_unfinished_rows_are_dropped():
    who = {"ASSIGNMENT:worker_id": list("uvw"), "ASSIGNMENT:status": ["APPROVED", "EXPIRED", None]}
    table = {"INPUT:text": list("aaa"), "OUTPUT:pet": ["cat", "dog", "cat"]} | who
    named = {"item": "INPUT:text", "annotator": "ASSIGNMENT:worker_id", "label": "OUTPUT:pet"}
    assert cv.aggregate(table, method="mv", **named).votes.dropped == {"expired": 1}


def test_a_surveys_unfinished_responses_are_dropped():
    who = {"ResponseId": [f"R_{letter * 15}" for letter in "abc"], "Finished": [1, 1, 0], "Progress": [100, 100, 50]}
    table = pd.DataFrame(who | {"Q1": ["cat", "cat", "dog"], "Q2": ["dog"] * 3})
    votes = cv.aggregate(table, format="survey", annotator="ResponseId", method="mv").votes
    assert (votes.n_annotators, votes.dropped) == (2, {"unfinished": 1})


def test_a_filtered_report_keeps_its_numeric_ids_and_its_order_of_classes():
    size = pd.Categorical(["small", "big", "big", "small", "big"], ["small", "big"], ordered=True)
    report = {"_unit_id": [1, 1, 2, 2, 2], "_worker_id": [5, 6, 5, 6, 7], "_tainted": [False] * 4 + [True]}
    table = pd.DataFrame(report | {"size": size}, index=[3, 4, 6, 7, 9])
    votes = cv.aggregate(
        table, item="_unit_id", annotator="_worker_id", label="size", scale="ordinal", method="mv"
    ).votes
    assert (votes.classes, votes.dropped) == (["small", "big"], {"tainted": 1})
    assert votes.to_table().iloc[0].tolist() == [1, 5, "small"]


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
    assert len(cv.aggregate(MTURK | added, method="mv", **options).votes) == 4


def test_a_layout_overrules_the_platform():
    named = {"item": "HITId", "annotator": "WorkerId", "label": "Answer.stars"}
    assert len(cv.aggregate(MTURK, format="long", method="mv", **named).votes) == 6
