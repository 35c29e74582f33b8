"""Inputs that look like something else, and would be misread without a word."""

import json
import subprocess
import sys

import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from crowds import from_strings
from test_platforms import example, lines, mturk, refuses, task, votes_of

import crowdvote as cv


def test_an_index_or_a_total_is_not_a_class_of_counts(write):
    table = pd.DataFrame({"item": list("xyz"), "cat": [3, 1, 0], "dog": [0, 2, 3], "total": 3})
    assert cv.Votes.from_counts(table[1:]).classes == ["cat", "dog"]
    assert cv.Votes.from_counts(pd.concat({"a": table, "b": table}).drop(columns="item")).n_items == 6
    assert cv.read(write("c.csv", table.drop(columns="item").to_csv()), format="counts").classes == ["cat", "dog"]
    refuses(write("c.csv", "pic,cat,dog\n101,3,1\n102,0,4\n103,2,2\n"), "ids or counts", format="counts")


def test_gold_in_a_folder_does_not_vote(run, write):
    write("set/labels.csv", "item,annotator,label\n1,a,x\n1,b,x\n")
    write("set/gold.csv", "item,label\n1,x\n")
    assert "by 2 annotators" in run("compare", "set", "--gold", "set/gold.csv", "--methods", "mv").stderr
    assert "may be gold or a result" in run("aggregate", "set", code=2).stderr


def test_file_names_stand_for_annotators_only_where_they_can(write):
    refuses([write(f"{n}.csv", "item,turker,label\n1,a,x\n1,b,x\n1,c,y\n") for n in "12"], "--annotator")
    refuses([write(f"{who}/out.jsonl", lines(task(None, accept=["x"]))) for who in "ab"], "also called 'out'")


def test_files_joined_end_to_end(write):
    assert votes_of(write("v.csv", "\ufeffitem,annotator,label\n1,a,x\n\ufeffitem,annotator,label\n1,b,x\n")) == [
        "1/a/x",
        "1/b/x",
    ]


def test_unclear_json_and_numeric_headers_are_questions(write):
    refuses(write("v.json", json.dumps({"q1": {"ann": "a", "bo": "a"}, "q2": {"ann": "a", "bo": "b"}})), "which keys")
    refuses(write("m.csv", ",0,1,2\n0,0,1,2\n1,1,1,2\n2,0,0,1\n"), "--format wide")


def test_options_read_as_yes_or_no(write):
    members = [write("ana.jsonl", lines(example(1, ["pos"]))), write("admin.jsonl", lines(example(1, [])))]
    assert votes_of(members, label="label=pos") == ["1/ana/yes"]
    batch = write("b.csv", mturk("Answer.q Answer.note", ["cat| dog", "[[none]]"], ["cat", ""]))
    assert votes_of(batch, label="q=dog") == ["H/W0/yes", "H/W1/no"]


def test_empty_values_in_options(write):
    assert cv.read(write("v.csv", "item,annotator,label\n1,a,None\n"), missing=None).classes == ["None"]
    assert cv.aggregate(from_strings("aab", "b"), gold={"i0": "b", "i1": pd.NA}).items["label"][0] == "b"
    with pytest.raises(cv.InputError, match="gold label 'c' is not among"):
        cv.aggregate(cv.Votes.from_long(from_strings("ab"), classes=["a", "b"]), gold={"i0": "c"})


def test_binary_ids_and_row_numbers_as_items():
    votes = pl.DataFrame({"item": [b"\xff", b"\xfe", b"\xfd"], "annotator": [1, 2, 1], "label": 1})
    with pytest.warns(cv.CrowdvoteWarning, match="No item has two votes"):
        assert cv.aggregate(votes).items["item"].equals(votes["item"])


@pytest.mark.parametrize("method", [cv.KMeansVote(), cv.MaxRelativeDistance(), cv.WeightedVote(), cv.Auto()])
def test_a_declared_class_that_the_fit_never_saw_can_win_later(method):
    model = method.fit(cv.Votes.from_long(from_strings(*["aaab", "bbba", "aaaa", "bbbb"] * 5), classes=list("abc")))
    assert model.predict(from_strings("cccc", "ccca")).items["label"].to_list() == ["c", "c"]


def test_a_closed_pipe_keeps_the_other_outputs(tmp_path):
    command = [
        sys.executable,
        "-m",
        "crowdvote",
        "aggregate",
        ROOT / "examples/votes.csv",
        "--save-model",
        tmp_path / "m",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert (process.returncode, cv.load(tmp_path / "m").classes_) == (0, ["negative", "neutral", "positive"])


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("last", ["fine", 'a 5" nail'], ids=["quick parser", "slow parser"])
def test_rows_between_stray_quotes_draw_a_warning(write, separator, end, last):
    rows = ["item,annotator,label,text", "1,a,x,ok", '1,b,x,"he said', "2,a,y,ok", '2,b,y,so"', f"3,a,y,{last}", ""]
    with pytest.warns(cv.CrowdvoteWarning, match="quotes join lines 3 to 5 into one row"):
        cv.read(write("v.txt", end.join(rows).replace(",", separator)))


@pytest.mark.filterwarnings("error")
def test_a_cell_of_several_lines_draws_no_warning(write):
    text = 'item,annotator,label,text\n1,a,x,"one, two\nthree"\n,,,\n1,b,x,"a\nb, c, d, e"\n'
    assert votes_of(write("v.csv", text)) == ["1/a/x", "1/b/x"]
    assert votes_of(write("v.csv", 'item,annotator,label,text\n1,a,x,"ok"\n,,,\n1,b,x,"ok"\n')) == ["1/a/x", "1/b/x"]


def test_names_beside_their_labels_are_not_votes(write):
    path = write("v.csv", "item,worker1,label1,worker2,label2\n1,ann,x,bob,x\n2,ann,y,bob,y\n3,bob,x,ann,y\n")
    refuses(path, "'label1', 'label2'")
    assert cv.read(path, annotator="label1,label2").classes == ["x", "y"]
    scores = "item,rater1,rater2,mean_score,gold_score\na,1.5,1.7,1.6,2\nb,3.1,3.5,3.3,3\nc,2.2,2.0,2.1,2\n"
    assert cv.read(write("v.csv", scores), scale="interval").n_annotators == 2
