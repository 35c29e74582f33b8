"""A kind of vote is one object: registering one is enough, and what it cannot do is refused."""

import ast
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import crowdvote as cv
from crowdvote._core.coding.ids import Coded
from crowdvote._kinds import KINDS
from crowdvote._kinds.classes import Classes
from crowdvote._kinds.kind import Column, Kind

TABLE = {"item": list("aabb"), "annotator": ["ann", "bob"] * 2, "label": [1, 1, 2, 2], "text": list("xxyy")}


class Shares(Classes):
    """A row for each item and class, as a kind of marks has one for each mark."""

    columns = {  # noqa: RUF012
        "item": Column(None, lambda done, classes: Coded(done.items, np.arange(len(done.items)).repeat(len(classes)))),
        "label": Column(None, lambda done, classes: Coded(classes, np.tile(range(len(classes)), len(done.items)))),
        "share": Column("float64", lambda done, _: done.probabilities.ravel()),
    }
    cannot = {"costs": (cv.OptionError, "Shares have no costs.")}  # noqa: RUF012


@pytest.fixture
def shares(monkeypatch):
    monkeypatch.setitem(KINDS, "shares", Shares())
    return replace(cv.Votes.from_long(TABLE, keep="text"), scale="shares")


def test_a_registered_kind_gives_its_columns_and_survives_saving(shares, tmp_path):
    result = cv.aggregate(shares, method="mv")
    assert result.items.columns == ["item", "label", "share", "text"]
    assert result.items.rows() == [("a", 1, 1, "x"), ("a", 2, 0, "x"), ("b", 1, 0, "y"), ("b", 2, 1, "y")]
    result.model.save(tmp_path / "model")
    assert cv.load(tmp_path / "model").predict(shares).items.equals(result.items)


@pytest.mark.parametrize("call", [cv.aggregate, cv.compare])
def test_what_a_kind_declares_that_it_cannot_do_is_refused(shares, call):
    with pytest.raises(cv.OptionError, match="Shares have no costs"):
        call(shares, gold={"a": 1}, costs={(1, 2): 5})


class Bare(Kind):
    """Only what every kind must supply."""

    columns, parse, fit, distance = Classes.columns, Classes.parse, Classes.fit, Classes.distance


@pytest.mark.parametrize(
    "call",
    [
        lambda votes: cv.aggregate(votes, gold={"a": 1}),
        lambda votes: cv.aggregate(votes).annotators,
        lambda votes: cv.aggregate(votes).model.predict(votes),
    ],
)
def test_a_kind_with_only_the_core_labels_and_refuses_the_rest(monkeypatch, call):
    monkeypatch.setitem(KINDS, "bare", Bare())
    votes = replace(cv.Votes.from_long(TABLE), scale="bare")
    assert cv.aggregate(votes).labels_by_item() == {"a": 1, "b": 2}
    with pytest.raises(cv.CrowdvoteError, match="bare"):
        call(votes)


def test_a_ranking_has_the_columns_that_pairs_declare():
    with pytest.warns(cv.CrowdvoteWarning, match="'group'"):
        items = cv.rank({"left": ["x", "v"], "right": ["y", "w"], "label": ["x", "tie"]}).items
    declared = KINDS["pair"].columns
    assert items.columns == list(declared)
    assert [str(dtype).lower() for dtype in items.dtypes] == [column.dtype or "string" for column in declared.values()]


def test_a_tie_lies_half_way_between_the_sides():
    counts = np.array([[2, 0, 0], [1, 1, 0], [0, 1, 1], [1, 0, 1]])  # two votes each, for right, tie and left
    patterns = SimpleNamespace(counts=counts, sizes=counts.sum(axis=1), classes=np.arange(3))
    within, _ = KINDS["pair"].distance(None)(patterns, counts.sum(axis=0))
    assert within == pytest.approx([0, 0.5, 0.5, 2])  # each pair in both orders


def test_a_model_of_an_unknown_kind_is_refused(shares, tmp_path, monkeypatch):
    cv.MajorityVote().fit(shares).save(tmp_path / "model")
    monkeypatch.delitem(KINDS, "shares")
    with pytest.raises(cv.InputError):
        cv.load(tmp_path / "model")


def test_only_the_kinds_compare_with_the_name_of_a_kind():
    root, names = Path(cv.__file__).parent, KINDS.keys() - {None}
    comparing = {
        path.relative_to(root).as_posix()
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Compare)
        if any(isinstance(part, ast.Constant) and part.value in names for part in ast.walk(node))
    }
    assert [path for path in comparing if not path.startswith("_kinds")] == []
