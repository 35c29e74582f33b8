import numpy as np
import polars as pl
import pytest

import crowdvote as cv
from crowdvote._read.collector import SOFT, VoteCollector
from crowdvote._read.sheet import ROW
from crowdvote._votes.tables.options import ReadOptions

VOTES = {"item": list("aaabbb"), "annotator": ["ann", "bob", "eve"] * 2, "label": ["x", "x", "y", "y", "y", "x"]}
SURE = [0.55, 0.6, 1.0, 0.9, None, 0.5]


@pytest.fixture(params=["file", "table"])
def read(request, tmp_path):
    def read(columns, **options):
        table = pl.DataFrame(VOTES | columns).drop(name for name in columns if columns[name] is None)
        if request.param == "table":
            return cv.Votes.from_long(table, **options)
        table.write_csv(tmp_path / "votes.csv")
        return cv.read(tmp_path / "votes.csv", **options)

    return read


@pytest.mark.parametrize(
    "write", [float, lambda p: 100 * p, np.log, lambda p: f"{p:.0%}", lambda p: str(p).replace(".", ",")]
)
def test_every_unit_gives_the_same_probabilities(read, write):
    votes = read({"sure": [p and write(p) for p in SURE]}, confidence="sure")
    assert votes.to_table()["confidence"].to_list() == pytest.approx(SURE)


@pytest.mark.parametrize(
    "cells",
    [
        [0.9, 0.8, 1.5, 0.7, 0.6, 0.9],
        [90, 80, 150, 70, 60, 90],
        [90, 80, 0.9, 70, 60, 90],
        [0.9, 0.8, -0.2, 0.7, 0.6, 0.9],
        [1, 5, 3, 4, 2, 5],
        ["0.9", "high", "0.8", "0.7", "0.6", "0.9"],
    ],
)
def test_a_confidence_out_of_range_is_refused(read, cells):
    with pytest.raises(cv.InputError) as caught:
        read({"sure": list(map(str, cells))}, confidence="sure")
    assert caught.value.code == "soft-votes"


def test_a_dropped_row_takes_its_confidence_with_it(read):
    columns = {"annotator": ["ann", "ann", "eve"] * 2, "sure": [7.0, 0.6, 900.0, 0.9, 0.8, 900.0]}
    votes = read(columns, confidence="sure", duplicates="last", without="eve")
    assert votes.to_table()["confidence"].to_list() == [0.6, 0.8]


def test_a_distribution_gives_the_labels_and_the_classes(read):
    x = np.array([0.6, 0.5, 0.1, 0.2, 0.3, 0.7])
    votes = read({"label": None, "p_y": 0.9 - x, "p_x": x, "p_z": [0.1] * 6}, distribution="p_*")
    assert votes.classes == ["x", "y", "z"]
    assert votes.to_table()["label"].to_list() == VOTES["label"]
    assert votes.to_table()["p_x"].to_list() == pytest.approx(x)


@pytest.mark.parametrize(
    "columns",
    [
        {"p_x": [0.9] * 6, "p_y": [0.9] * 6},
        {"p_x": [0.9] * 6, "p_y": [-0.1] * 6},
        {"p_0": [0.9] * 6, "p_1": [0.1] * 6},
        {"p_x": [0.9] * 6},
    ],
)
def test_a_bad_distribution_is_refused(read, columns):
    with pytest.raises(cv.InputError) as caught:
        read(columns, distribution="p_*")
    assert caught.value.code == "soft-votes"


@pytest.mark.parametrize(
    "options", [{"format": "wide"}, {"multiple": "|"}, {"scale": "interval"}, {"label": ["label", "other"]}]
)
def test_a_layout_that_cannot_hold_them_says_so(options):
    with pytest.raises(cv.CrowdvoteError) as caught:
        cv.aggregate(VOTES | {"sure": SURE, "other": VOTES["label"]}, confidence="sure", **options)
    assert caught.value.code == "soft-votes"


@pytest.mark.parametrize(
    ("name", "cells", "notes"),
    [
        ("Confidence", SURE, 1),
        ("judge_prob", SURE, 1),
        ("conference", SURE, 0),
        ("confidence", ["high", "low"] * 3, 0),
        ("conf_year", [2020, 2021] * 3, 0),
    ],
)
def test_an_unused_confidence_is_pointed_out(name, cells, notes, tmp_path):
    pl.DataFrame(VOTES | {name: cells}).write_csv(tmp_path / "votes.csv")
    assert sum("--confidence" in note for note in cv.read(tmp_path / "votes.csv").notes) == notes


def test_a_platforms_reader_can_hand_over_distributions():
    collector = VoteCollector(ReadOptions(), several_files=False)
    rows = pl.DataFrame(VOTES | {ROW: range(6)})
    tokens = [{"label": label, "probability": p} for label, p in (("x", 0.5), (" X", 0.25), ("the", 0.1))]
    collector.add(rows[:4], "line")
    collector.add(rows[4:].with_columns(pl.Series(SOFT, [None, tokens])), "line")
    assert collector.finish("log").to_table().select("p_x", "p_y").rows() == [(None, None)] * 5 + [(0.75, None)]
