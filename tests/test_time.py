"""Timestamps and working times: how they are read, and the flags that they give."""

import json
import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdvote as cv

START = datetime(2024, 5, 31, 14, 30, tzinfo=UTC).timestamp()
NEW = ["changed_at", "accuracy_before", "accuracy_after", "seconds"]


def times_of(votes):
    moments, seconds = votes.times.read(votes.item.codes)
    return (moments - START).tolist(), seconds.tolist()


def small(**columns):
    return pl.DataFrame({"item": [1, 1, 2], "annotator": ["a", "b", "a"], "label": ["x", "y", "x"], **columns})


def crowd(seed=0, harder=0.0, turns=True, people=6):
    """Everyone votes on 200 items, a minute apart. Annotator 0 guesses from item 140 on."""
    rng = np.random.default_rng(seed)
    item, who = np.divmod(np.arange(200 * people), people)
    guessing = np.where(item >= 140, np.where((who == 0) & turns, 1, 0.1 + harder), 0.1)
    label = np.where(rng.random(len(who)) < guessing, rng.integers(5, size=len(who)), rng.integers(5, size=200)[item])
    return pl.DataFrame({"item": item, "annotator": who, "label": label, "timestamp": START + 60 * item})


def table_of(votes, **options):
    return cv.aggregate(votes, **options).annotators


@pytest.mark.parametrize(
    "cell",
    [
        "2024-05-31T14:30:00Z",
        "2024-05-31 16:30:00.000+02:00",
        "2024-05-31 14:30:00 UTC",
        "2024-05-31 14:30",
        "Fri May 31 07:30:00 PDT 2024",
        "Fri, 31 May 2024 14:30:00 GMT",
        "May 31, 2024 2:30 PM",
        "2024/05/31 9:30:00 AM GMT-5",
        "5/31/24 14:30",
        "31/05/2024 14:30:00",
        "31.05.2024 14:30",
        str(int(START)),
        int(START) * 1000,
        datetime.fromtimestamp(START, UTC),
    ],
)
def test_ways_to_write_a_moment(cell, tmp_path):
    table = small(timestamp=[cell, None, cell])
    table.write_csv(tmp_path / "v.csv")
    table.write_parquet(tmp_path / "v.parquet")
    made = map(cv.Votes.from_long, [table, table.to_pandas(), table.to_pandas().astype(object), table.to_arrow()])
    for votes in (*made, *map(cv.read, tmp_path.iterdir())):
        np.testing.assert_array_equal(times_of(votes)[0], [0, np.nan, 0])


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("time", 90),
        ("duration_ms", 90_000),
        ("Time spent", "0:01:30"),
        ("lead_time", "90s"),
        ("elapsed", timedelta(seconds=90)),
    ],
)
def test_ways_to_write_a_working_time(name, cell, tmp_path):
    table = small(**{name: [cell, None, cell]})
    table.write_parquet(tmp_path / "v.parquet")
    for votes in (*map(cv.Votes.from_long, [table, table.to_pandas()]), cv.read(tmp_path)):
        np.testing.assert_array_equal(times_of(votes)[1], [90, np.nan, 90])


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (["01/02/2024", "03/02/2024", "04/02/2024"], "the day or the month"),
        (["13/02/2024", "02/13/2024", "04/02/2024"], "the day or the month"),
        (["24/05/01", "24/05/02", "24/05/03"], "the day or the month"),
        (["soon", "2024-02-31", "٣"], "cannot be read"),
    ],
)
def test_unreadable_times_are_noted_and_change_nothing(cells, why):
    result = cv.aggregate(small(timestamp=cells))
    assert_frame_equal(result.items, cv.aggregate(small()).items)
    with pytest.warns(UserWarning, match=f"3 timestamps.*{why}"):
        assert_frame_equal(result.annotators, table_of(small()))


def test_an_items_own_date_and_length_are_not_the_votes():
    table = small(created_at=["2020-01-01", "2020-01-01", "2021-01-01"], duration=[5, 5, 9])
    assert table_of(table).columns == table_of(small()).columns


def test_times_follow_the_votes_through_cleaning_and_jobs(tmp_path):
    path = tmp_path / "v.csv"
    path.write_text("item,annotator,pet,tags,seconds\n1,a,cat,x,1\n1,b,,x|y,2\n1,a,dog,y,3\n2,,cat,x,4\n2,b,cat,x,5\n")
    for duplicates, seconds in {"last": [3, 5], "first": [1, 5], "keep": [1, 3, 5]}.items():
        assert times_of(cv.read(path, label="pet", duplicates=duplicates))[1] == seconds
    job = pickle.loads(pickle.dumps(cv.read(path, label="tags", multiple="|", duplicates="last")))
    assert [times_of(votes)[1] for votes in job.values()] == [[2, 3, 5]] * 2
    assert job.to_table().columns == ["question", "item", "annotator", "label"]
    path.write_text("item,annotator,criterion,label,seconds\n1,a,p,x,1\n1,a,q,x,2\n1,b,q,y,3\n1,b,p,y,4\n")
    assert [times_of(votes)[1] for votes in cv.read(path, question="criterion").values()] == [[1, 4], [2, 3]]


def test_only_some_files_have_times(tmp_path):
    small().write_csv(tmp_path / "a.csv")
    small(seconds=[1, 2, 3]).with_columns(pl.col("item") + 2).write_csv(tmp_path / "b.csv")
    np.testing.assert_array_equal(times_of(cv.read(tmp_path))[1], [np.nan] * 3 + [1, 2, 3])


EXPORTS = {
    "toloka.tsv": (
        "INPUT:a\tOUTPUT:b\tASSIGNMENT:worker_id\tASSIGNMENT:started\tASSIGNMENT:submitted\n"
        + "".join(f"{item}\tx\tw\t2024-05-31T14:29:40\t2024-05-31T14:30:00\n" for item in "12"),
        {},
    ),
    "appen.csv": (
        "_unit_id,_worker_id,_started_at,_created_at,b\n"
        + "".join(f"{item},w,5/31/2024 14:29:40,5/31/2024 14:30:00,x\n" for item in "12"),
        {"label": "b"},
    ),
    "mturk.csv": (
        "HITId,WorkerId,SubmitTime,WorkTimeInSeconds,Input.a1,Input.a2,Answer.b1,Answer.b2\n"
        "h,w,Fri May 31 07:30:00 PDT 2024,20,p,q,x,y\n",
        {"item": "a*", "label": "b*"},
    ),
    "studio.csv": (
        "id,annotator,annotation_id,created_at,lead_time,b\n"
        + "".join(f"{item},w,{item},2024-05-31T14:30:00Z,10,x\n" for item in "12"),
        {"label": "b"},
    ),
    "nested.json": (
        json.dumps([{"id": item, "votes": [{"user": "w", "label": "x", "ts": START, "seconds": 10}]} for item in "12"]),
        {"item": "id", "annotator": "user", "label": "label"},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_share_a_pages_time_among_its_items(name, tmp_path):
    text, options = EXPORTS[name]
    (tmp_path / name).write_text(text)
    assert times_of(cv.read(tmp_path / name, **options)) == ([0, 0], [10, 10])


@pytest.mark.parametrize("scale", [None, "ordinal", "interval"])
def test_a_change_is_flagged_with_its_time(scale):
    table = table_of(crowd(), scale=scale)
    assert table.columns[-4:] == NEW
    assert table["flag"].to_list() == ["changed", *[None] * 5]
    moment, before, after, _ = table.select(NEW).row(0)
    assert "2024-05-31 16:40" < moment < "2024-05-31 17:00"
    assert before > after + 0.3


def test_row_order_is_not_time():
    assert_frame_equal(table_of(crowd().sample(fraction=1, shuffle=True, seed=1)), table_of(crowd()))
    assert "changed" not in table_of(crowd().drop("timestamp"))["flag"]
    assert "changed" not in table_of(crowd().with_columns(timestamp=START))["flag"]


@pytest.mark.parametrize("people", [2, 6])
def test_items_that_get_harder_for_everyone_flag_nobody(people):
    flags = [table_of(crowd(seed, harder=0.4, turns=False, people=people))["changed_at"] for seed in range(5)]
    assert pl.concat(flags).count() <= 1


def test_rushing_is_being_both_fast_and_less_accurate():
    votes = crowd(turns=False).drop("timestamp")
    who, item = pl.col("annotator"), pl.col("item")
    careless = pl.when(who.is_in([0, 2]) & (item % 2 == 0)).then((item // 2 + who) % 5).otherwise("label")
    table = table_of(votes.with_columns(label=careless, seconds=pl.when(who < 2).then(3).otherwise(20)))
    assert table["flag"].eq_missing("rushes").to_list() == [True, *[False] * 5]
    assert table["seconds"].to_list() == [3, 3, 20, 20, 20, 20]


def test_a_jobs_rows_for_all_questions_show_the_change():
    votes = crowd().with_columns(other=crowd(1)["label"], seconds=pl.col("annotator") + 11)
    table = table_of(votes, label=["label", "other"])
    overall = table.filter(pl.col("question").is_null())
    assert table.columns[-4:] == NEW
    assert overall["flag"][0] == "changed"
    assert "2024-05-31 16:40" < overall["changed_at"][0] < "2024-05-31 17:00"
    assert overall["seconds"].to_list() == [11, 12, 13, 14, 15, 16]
