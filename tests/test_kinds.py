"""A kind of vote is one object: registering one is enough, and what it cannot do is refused."""

import ast
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import crowdvote as cv
from crowdvote._core.coding.ids import Coded
from crowdvote._kinds import KINDS
from crowdvote._kinds.classes import Classes
from crowdvote._kinds.kind import Column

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
