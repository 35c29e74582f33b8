"""Models saved in each format version still open and predict as they did. Never regenerate these files."""

import json
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from polars.testing import assert_frame_equal

import crowdvote as cv

MODELS = ROOT / "tests/models"
COUNTS = {"v1": 14, "v2": 16, "v3": 7, "v4": 7, "v5": 5, "v6": 9}


def each_model(*formats):
    paths = [path for name in formats for path in sorted((MODELS / name).rglob("*.model"))]
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(MODELS).with_suffix("")))


def test_no_fixture_is_lost_or_left_out():
    assert Counter(path.relative_to(MODELS).parts[0] for path in MODELS.rglob("*.model")) == COUNTS


@each_model("v1", "v2")
def test_old_models_predict_as_they_did(path):
    expected = json.loads((path.parent / "expected.json").read_text())
    result = cv.load(path).predict(expected["votes"])
    np.testing.assert_allclose(result.probabilities, expected["probabilities"][path.stem], atol=1e-8)
    assert result.items["label"].to_list() == expected["labels"][path.stem]


@each_model("v1", "v2")
def test_an_old_model_can_be_saved_again(path, tmp_path):
    votes, old = json.loads((path.parent / "expected.json").read_text())["votes"], cv.load(path)
    old.save(tmp_path / "model")
    new = cv.load(tmp_path / "model")
    assert (type(new), repr(new), new.history_) == (type(old), repr(old), old.history_)
    np.testing.assert_array_equal(new.predict(votes).scores, old.predict(votes).scores)


@each_model("v3", "v4", "v5")
def test_scales_jobs_and_many_classes_predict_as_they_did(path, tmp_path):
    expected = json.loads((path.parent / "expected.json").read_text())
    votes = expected["votes"]
    if path.stem == "job":
        single = cv.aggregate(expected["job"], label=["spam", "stars"], method="mv").votes
        options = cv.aggregate(expected["job"], label="topics", multiple="|", method="mv").votes
        votes = replace(options, questions={**single, **options})
    cv.load(path).save(tmp_path / "again")
    for model in (cv.load(path), cv.load(tmp_path / "again")):
        assert_frame_equal(model.predict(votes).items, pl.DataFrame(expected["items"][path.stem]), check_dtypes=False)


@each_model("v6")
def test_models_with_gold_predict_and_estimate_as_they_did(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    votes = cv.Votes.from_long(expected["votes"], **expected["options"])
    cv.load(path).save(tmp_path / "again")
    for model in (cv.load(path), cv.load(tmp_path / "again")):
        assert_frame_equal(model.predict(votes).items, pl.DataFrame(expected["items"]), check_dtypes=False)
        if "kind" in expected["options"]:  # those have no estimates
            continue
        # An estimate comes from a new fit of auto, which may change a little between releases.
        assert cv.estimate(votes, model=model)["estimate"].to_list() == pytest.approx(expected["estimate"], abs=0.05)


def test_a_model_saved_without_an_option_says_how_it_was_fitted():
    assert cv.load(MODELS / "v1/bwa.model").prior_share == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "Upgrade crowdvote"), ({"arrays": []}, "damaged"), ({"classes": 3}, "not a whole")],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, change, message):
    with zipfile.ZipFile(MODELS / "v1/auto.model") as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        for name in old.namelist():
            new.writestr(
                name, json.dumps(json.loads(old.read(name)) | change) if name == "model.json" else old.read(name)
            )
    with pytest.raises(cv.InputError, match=message):
        cv.load(tmp_path / "model")
