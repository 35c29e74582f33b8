import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from crowds import frame, from_strings

import crowdvote as cv
from crowdvote._core.coding import encoding
from crowdvote._core.coding.ids import Ids

WIDE = {"item": ["x", "y", "z"], "ann": [1, 2, None], "bo": [1, 1, None], "cy": [2, None, None]}
LONG = [("x", "ann", 1), ("x", "bo", 1), ("x", "cy", 2), ("y", "ann", 2), ("y", "bo", 1)]


@pytest.mark.parametrize(
    "table",
    [pl.DataFrame(WIDE), pl.DataFrame(WIDE).to_arrow(), pd.DataFrame(WIDE), pd.DataFrame(WIDE).set_index("item"), WIDE],
    ids=["polars", "arrow", "pandas", "pandas index", "dict"],
)
def test_wide_tables(table):
    for votes in (cv.Votes.from_wide(table), cv.aggregate(table).votes):
        assert pl.DataFrame(votes.to_table()).rows() == LONG
        assert votes.n_items == 3


def test_numpy_arrays():
    assert cv.Votes.from_wide(np.array([[1, np.nan], [2, 1]])).to_table().rows() == [(0, 0, 1), (1, 0, 2), (1, 1, 1)]
    assert cv.Votes.from_wide(np.array([[1, -1]]), missing=[-1]).dropped == {"no label": 1}
    assert cv.Votes.from_long(np.array(LONG, dtype=object)).to_table().rows() == LONG
    votes = cv.Votes.from_counts(np.array([[3, 1, 0], [0, 0, 0], [0, 2, 0]]), classes=["c", "a", "b"])
    assert (votes.classes, votes.counts().tolist()) == (["c", "a", "b"], [[3, 1, 0], [0, 0, 0], [0, 2, 0]])


def test_counts_give_the_labels_of_the_votes_behind_them():
    counts = cv.Votes.from_counts(pd.DataFrame({"a": [2, 1, 3], "b": [1, 2, 0]}, index=["i0", "i1", "i2"]))
    expected = cv.aggregate(from_strings("aab", "abb", "aaa"), method="mrd").items
    assert pl.DataFrame(cv.aggregate(counts, method="mrd").items).equals(expected)
    with pytest.raises(cv.InputError, match="who gave each vote"):
        cv.aggregate(counts, method="wmv")


@pytest.mark.parametrize(
    "names", [("task", "worker", "label"), ("Item ID", "RATER", "Rating"), ("question", "worker_id", "answer")]
)
def test_usual_column_names(names):
    assert cv.Votes.from_long(pl.DataFrame(LONG, schema=names, orient="row")).to_table().rows() == LONG


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([True, False]),
        pd.Series([1.5, 2.0]),
        pd.Series([1, 2], dtype="Int64"),
        pd.Series([-5, 2**62]),
        pd.Series(["a", "b"], dtype=object),
        pd.Series(["a", "b"], dtype="string"),
        pd.Series([1, "b"], dtype=object),
        pd.Series([(1, 2), (3, 4)]),
        pd.Series([datetime.datetime(2020, 1, day, tzinfo=datetime.UTC) for day in (1, 2)]),
    ],
    ids=lambda values: str(values.dtype),
)
def test_pandas_types_come_back(values):
    items = cv.aggregate(pd.DataFrame({"item": values, "annotator": values, "label": values}), method="mv").items
    for name in ("item", "label"):
        pd.testing.assert_series_equal(items[name], values, check_names=False)


def test_abstaining_does_not_turn_integer_labels_into_floats():
    votes = frame([(1, 1, 1), (1, 2, 2), (2, 1, 1)]).to_pandas()
    assert cv.aggregate(votes, method="mv", ties="abstain").items["label"].tolist() == [pd.NA, 1]


def test_arrow_string_views_in_pandas():
    table = frame(LONG).to_arrow(compat_level=pl.CompatLevel.newest()).to_pandas(types_mapper=pd.ArrowDtype)
    assert str(table["item"].dtype) == "string_view[pyarrow]"
    assert cv.aggregate(table).items["item"].tolist() == cv.aggregate(frame(LONG)).items["item"].to_list()


def test_natural_order():
    ids = Ids.of(["b", "10", "w10", "-1", "2", "w2", "A", "1.5"])
    assert ids.take(ids.natural_order()).to_list() == ["-1", "1.5", "2", "10", "A", "b", "w2", "w10"]


@pytest.mark.parametrize("colliding", [False, True])
def test_many_string_ids_are_coded_exactly(colliding, monkeypatch):
    values = [None if n % 97 == 0 else f"id {n}" for n in np.random.default_rng(0).integers(90_000, size=150_000)]
    if colliding:  # no real pair of colliding ids is known, so the hash is made poor
        real_hash = pl.Series.hash
        monkeypatch.setattr(pl.Series, "hash", lambda column: real_hash(column) // 2**50 * 2**50)
    for coded in (encoding.encode(pl.Series(values)), encoding.encode_pandas(pd.Series(values, dtype="string"))):
        assert coded.to_series().to_list() == values
        assert coded.ids.to_list() == [value for value in dict.fromkeys(values) if value is not None]


@pytest.mark.parametrize(
    "gold",
    [
        {"x": 2},
        pd.Series({"x": 2.0}),
        pl.DataFrame({"task": ["x", "y"], "truth": ["2", None]}),
        {"item": ["x"], "label": [2]},
    ],
)
def test_forms_of_gold(gold):
    assert cv.aggregate(frame(LONG), method="mv", gold=gold).items["label"][0] == 2


def test_gold_can_name_a_class_nobody_voted_for():
    with pytest.warns(cv.CrowdvoteWarning, match="nobody voted for '0'"):
        result = cv.aggregate(frame(LONG).to_pandas(), gold={"x": 0})
    assert (result.classes, result.items["label"][0]) == ([0, 1, 2], 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cv.aggregate(frame(LONG).drop("annotator").unique("item")), "no annotator column"),
        (lambda: cv.aggregate(frame(LONG).with_columns(answer="label")), "ambiguous"),
        (lambda: cv.aggregate(frame(LONG).clear()), "no votes"),
        (lambda: cv.aggregate(frame(LONG * 2), duplicates="error"), "more than once"),
        (lambda: cv.aggregate(frame(LONG).with_columns(label=pl.concat_list("label"))), "holds lists"),
        (lambda: cv.aggregate(frame(LONG), gold={"x": "yes", "y": "no"}), "no gold label"),
        (lambda: cv.aggregate(frame(LONG), gold={"item": ["x", "x"], "label": [1, 2]}), "more than one label"),
        (lambda: cv.aggregate(np.zeros((3, 3))), "no names"),
        (lambda: cv.aggregate(42), "not a table"),
        (lambda: cv.aggregate(pd.DataFrame({"item": [1, "1"], "worker": 1, "label": 1})), "both as text"),
        (lambda: cv.Votes.from_long("votes.csv"), "crowdvote.read"),
        (lambda: cv.Votes.from_long(frame(LONG), classes=[1]), "row 3 .* '2'"),
        (lambda: cv.Votes.from_counts({"a": [1.5]}), "not a count"),
    ],
)
def test_bad_tables(make, message):
    with pytest.raises(cv.InputError, match=message):
        make()


@pytest.mark.parametrize(
    "options",
    [{"method": "best"}, {"ties": "last"}, {"seed": 0.5}, {"method": "mv", "base": "md"}, {"duplicates": "no"}],
)
def test_bad_options(options):
    with pytest.raises(cv.OptionError):
        cv.aggregate(frame(LONG), **options)
