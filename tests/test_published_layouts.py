"""Small files in the layouts that people publish, each with its right reading."""

import json
import shlex
from collections import Counter

import polars as pl
import pytest


def votes_in(path):
    table = pl.read_csv(path, infer_schema=False)
    items = table.drop("annotator", "label").n_unique()
    labels = dict(Counter(table["label"]))
    return {
        "items": items,
        "annotators": table["annotator"].drop_nulls().n_unique() or None,
        "labels": labels,
        "votes": len(table),
    }


def faults_of(case, folder, run):
    arguments = [str(folder / word) if word.endswith(".key") else word for word in case["args"]]
    if "--gold" in arguments:
        assert "Gold fixed" in run("aggregate", folder / case["path"], *arguments).stderr
        arguments = []
    result = run("convert", folder / case["path"], *arguments, "-o", "votes.csv", code=None)
    if result.exit_code == 0:
        found = votes_in("votes.csv")
        # An item with no votes has no row here, but the summary counts it.
        found["items"] = int(result.stderr.partition(" on ")[2].split()[0])
        return [] if "votes" in case and case["votes"].items() <= found.items() else [found]
    if result.exit_code != 2 or not all(word in result.stderr for word in case.get("refusal_names", ["no refusal"])):
        return [result.stderr]
    for line in result.stderr.splitlines()[1:]:
        run(*shlex.split(line, comments=True)[1:])
    return []


@pytest.mark.parametrize("share", range(4))
def test_every_case_has_its_right_outcome(share, data, run):
    folder = data.parent / "inputs"
    cases = json.loads((folder / "cases.json").read_text())[share::4]
    assert len(cases) > 10
    assert {case["path"]: faults for case in cases if (faults := faults_of(case, folder, run))} == {}


def test_every_further_case_has_its_right_outcome_and_so_has_its_first_suggestion(data, run):
    folder = data.parent / "inputs-new"
    cases, faults = json.loads((folder / "cases.json").read_text()), {}
    assert len(cases) > 20
    for case in cases:
        faults[case["path"]] = faults_of(case, folder, run)
        offered = run("convert", folder / case["path"], *case["args"], code=None).stderr.split("\n  crowdvote ")[1:]
        if offered and "votes" in case:
            flags = shlex.split(offered[0], comments=True)[2:]
            faults[case["path"]] += faults_of(
                {"path": case["path"], "args": flags, "votes": case["votes"]}, folder, run
            )
        run("inspect", folder / case["path"], *case["args"])
    assert {path: found for path, found in faults.items() if found} == {}
