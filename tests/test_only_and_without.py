"""Choosing annotators gives what a table without the others' rows would give."""

import dask
import dask.dataframe as dd
import polars as pl
import pytest

import crowdvote as cv

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")

TABLE = pl.DataFrame(
    {
        "item": list("aaabbbc"),
        "annotator": ["ann", "bob", "eve"] * 2 + ["eve"],
        "label": ["1", "1", "refused", "2", "2", "1", "2"],
    }
)
JOB = pl.concat([TABLE.with_columns(asked=pl.lit("size")), TABLE[2:3].with_columns(asked=pl.lit("pet"))])


@pytest.fixture(params=["file", "table", "dask", "read"])
def aggregate(request, tmp_path):
    def run(table, reading=None, **options):
        table.write_csv(path := tmp_path / "votes.csv")
        if request.param == "read":
            return cv.aggregate(cv.read(path, **reading or {}), method="mv", **options)
        source = {"file": path, "table": table, "dask": dd.from_pandas(table.to_pandas(), npartitions=2)}
        return cv.aggregate(source[request.param], method="mv", **reading or {}, **options)

    with dask.config.set({"scheduler": "synchronous"}):
        yield run


def rows(result):
    items = result.items
    items = pl.DataFrame(items.compute()) if isinstance(items, dd.DataFrame) else items
    return items.sort("item").select("item", "label", "votes").rows()


@pytest.mark.parametrize("choice", [{"only": ["ann", "bob"]}, {"only": "ann, bob"}, {"without": ["eve"]}])
def test_an_item_that_loses_its_votes_keeps_its_row(aggregate, choice):
    result = aggregate(TABLE, **choice)
    assert rows(result) == [("a", "1", 2), ("b", "2", 2), ("c", None, 0)]
    assert result.classes == ["1", "2"]


def test_a_question_that_only_others_answered_is_left_out(aggregate):
    assert rows(aggregate(JOB, {"question": "asked"}, without=["eve"])) == [
        ("a", "1", 2),
        ("b", "2", 2),
        ("c", None, 0),
    ]


@pytest.mark.parametrize("keyword", ["only", "without"])
def test_a_name_that_matches_nobody_is_refused_with_the_nearest(aggregate, keyword):
    with pytest.raises(cv.InputError, match="'ann'") as caught:
        aggregate(TABLE, **{keyword: ["bob", "Anne"]})
    assert caught.value.code == "panel"


def test_leaving_out_everyone_is_refused(aggregate):
    with pytest.raises(cv.InputError):
        aggregate(TABLE, without=["ann", "bob", "eve"])


def test_the_rows_are_counted_and_their_labels_need_not_be_readable():
    votes = cv.Votes.from_long(TABLE, without=["eve"], scale="interval")
    assert (list(votes.dropped.values()), votes.n_annotators, votes.n_items) == ([3], 2, 3)


def test_ids_that_are_numbers():
    table = {"item": [1, 1], "annotator": [7.0, 8.0], "label": ["cat", "dog"]}
    assert cv.Votes.from_long(table, only=[8.0]).classes == cv.Votes.from_long(table, without=7).classes == ["dog"]


def test_an_empty_choice_and_anonymous_votes_are_refused():
    for votes, only in (TABLE, []), (cv.Votes.from_counts({"cat": [2, 1], "dog": [0, 1]}), ["1"]):
        with pytest.raises(cv.CrowdvoteError) as caught:
            cv.aggregate(votes, only=only)
        assert caught.value.code == "panel"


def test_a_plan_is_for_the_chosen_annotators():
    votes = cv.simulate(items=100).votes
    rows = votes.to_table().filter(pl.col("annotator").is_in(only := votes.annotator.ids.to_list()[:3]))
    shares = cv.plan(votes, only=only).class_shares
    assert shares == pytest.approx(cv.plan(rows).class_shares)
    assert shares != pytest.approx(cv.plan(votes).class_shares)


def test_pairs():
    pairs = pl.DataFrame(
        [("x", "y", who, "y" if who == "eve" else "x") for who in ["ann", "eve", "eve", "eve"] * 3],
        schema=["left", "right", "annotator", "winner"],
        orient="row",
    )
    assert cv.rank(pairs).items["item"][0] == "y"
    assert cv.rank(pairs, without=["eve"]).items["item"][0] == "x"
