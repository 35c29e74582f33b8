"""The reading options, gold from several files, and methods from other packages."""

import os
import pickle
import subprocess
import sys
from dataclasses import fields

import polars as pl
import pytest
import xlsxwriter
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app
from crowdvote._votes.tables.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")

VOTES = {
    "item": list("aabbccdd"),
    "annotator": ["ann", "bob"] * 4,
    "label": ["cat"] * 6 + ["dog"] * 2,
    "size": ["big"] * 6 + ["small"] * 2,
}


@pytest.fixture
def write(tmp_path):
    def write(name, columns):
        pl.DataFrame(columns).write_csv(tmp_path / name)
        return str(tmp_path / name)

    return write


def printed_labels(*arguments):
    result = CliRunner().invoke(app, ["aggregate", *arguments])
    assert result.exit_code == 0, result.output
    return pl.read_csv(result.stdout.encode())["label"].to_list()


@pytest.mark.parametrize("function", [cv.aggregate, cv.compare, cv.estimate, cv.gold_sample])
def test_each_function_takes_every_reading_option(function):
    lacking = {field.name for field in fields(ReadOptions)} - function.__kwdefaults__.keys()
    assert lacking - {"keep"} == {"labels", "left", "right", "winners"}


@pytest.mark.parametrize("keyword", ["gold", "reviewed"])
def test_several_files_of_known_labels_are_joined(keyword, write, tmp_path):
    write("votes.csv", VOTES)
    files = [write("one.csv", {"item": ["a"], "label": ["dog"]}), write("two.csv", {"id": ["d"], "truth": ["cat"]})]
    expected = ["dog", "cat", "cat", "cat"]
    assert cv.aggregate(tmp_path, method="mv", **{keyword: files}).items["label"].to_list() == expected
    assert printed_labels(str(tmp_path), "--method=mv", *(f"--{keyword}={file}" for file in files)) == expected


def test_files_of_gold_may_answer_different_questions(write):
    files = [write("one.csv", {"item": ["a"], "size": ["small"]}), write("two.csv", {"item": ["d"], "label": ["cat"]})]
    labels = cv.aggregate(VOTES, label=["label", "size"], method="mv", gold=files).labels_by_item()
    assert (labels["size"]["a"], labels["label"]["d"]) == ("small", "cat")


@pytest.mark.parametrize("label", ["label", ["label"]])
def test_files_of_gold_that_disagree_are_refused(label, write):
    files = [write(f"{pet}.csv", {"item": ["a"], "label": [pet]}) for pet in ("cat", "dog")]
    with pytest.raises(cv.InputError, match=r"cat\.csv.*dog\.csv.*'a'"):
        cv.aggregate(VOTES, label=label, gold=files)


def test_a_mistyped_path_of_gold_is_refused_before_the_votes_are_read(write, tmp_path):
    with pytest.raises(cv.InputError, match=r"absent\.csv"):
        cv.aggregate(write("empty.csv", {"item": []}), gold=tmp_path / "absent.csv")


def test_gold_sheet_is_a_keyword(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "gold.xlsx") as book:
        for pet in ("cat", "dog"):
            pl.DataFrame({"item": ["a"], "label": [pet]}).write_excel(book, pet)
    for pet in ("cat", "dog"):
        assert cv.aggregate(VOTES, gold=path, gold_sheet=pet).labels_by_item()["a"] == pet


@pytest.mark.parametrize("method", ["auto", cv.DawidSkene()])
@pytest.mark.parametrize(("typed", "meant"), [("anotator", "annotator"), ("gold_shet", "gold_sheet"), ("sed", "seed")])
def test_a_mistyped_keyword_is_named_with_the_nearest(method, typed, meant):
    with pytest.raises(cv.OptionError, match=f"'{typed}'.*'{meant}'") as caught:
        cv.aggregate(VOTES, method=method, **{typed: "x"})
    assert caught.value.code == "unknown-keyword"


def test_another_methods_option_is_not_called_mistyped():
    with pytest.raises(cv.OptionError, match="dawid-skene") as caught:
        cv.aggregate(VOTES, method="mv", prior_votes=2)
    assert caught.value.code == "option"


@pytest.mark.parametrize("decorator", ["", '@register("mine")'])
def test_a_method_is_found_through_its_entry_point(decorator, write, tmp_path):
    (tmp_path / "plugin.py").write_text(
        f"import crowdvote as cv\nfrom crowdvote.extend import register\n{decorator}\nclass Mine(cv.MajorityVote): ..."
    )
    (package := tmp_path / "plugin-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[crowdvote.methods]\nmine = plugin:Mine\n")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    command, model = [sys.executable, "-m", "crowdvote", "aggregate", write("votes.csv", VOTES)], tmp_path / "m.model"
    for flags in (["--method", "mine", "--save-model", model], ["--model", model]):
        done = subprocess.run([*command, *flags], env=environment, capture_output=True, check=True)
        assert pl.read_csv(done.stdout)["label"].to_list() == ["cat", "cat", "cat", "dog"]
    with pytest.raises(cv.InputError, match="'mine'"):  # the package is not installed in this process
        cv.load(model)


def test_a_method_takes_paths(write):
    votes, gold = write("votes.csv", VOTES), write("gold.csv", {"item": ["a"], "label": ["dog"]})
    expected = {"a": "cat", "b": "cat", "c": "cat", "d": "dog"}
    assert cv.MajorityVote().fit(votes).predict([votes]).labels_by_item() == expected
    assert cv.MajorityVote().fit_predict(votes, gold=gold).labels_by_item() == expected | {"a": "dog"}


def test_known_has_each_items_gold_class():
    assert cv.Votes.from_long(VOTES).known is None
    assert cv.aggregate(VOTES, gold={"b": "dog"}).votes.known.tolist() == [-1, 1, -1, -1]


def test_an_error_keeps_its_code_between_processes():
    with pytest.raises(cv.InputError) as caught:
        cv.aggregate(VOTES, keep="annotator", annotator="annotator")
    assert pickle.loads(pickle.dumps(caught.value)).code == "kept-column"


@pytest.mark.parametrize("name", ["colour", "the limit", "--keep"])
def test_a_columns_name_does_not_change_the_advice(name):
    table = cv.simulate(items=60, annotators=5, classes=3).votes.to_table().rename({"label": name})
    with pytest.raises(cv.InputError) as caught:
        cv.aggregate(table)
    assert caught.value.code == "no-label-column"
    assert [reading.options["label"] for reading in caught.value.readings] == [name]
