"""Models saved in each format version still open and predict as they did. Never regenerate these files."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from polars.testing import assert_frame_equal

import crowdvote as cv

MODELS = ROOT / "tests/models"


@pytest.mark.parametrize(
    "path", sorted(MODELS.glob("v[12]/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_old_models_predict_as_they_did(path):
    expected = json.loads((path.parent / "expected.json").read_text())
    result = cv.load(path).predict(expected["votes"])
    np.testing.assert_allclose(result.probabilities, expected["probabilities"][path.stem], atol=1e-8)
    assert result.items["label"].to_list() == expected["labels"][path.stem]


@pytest.mark.parametrize(
    "path", sorted(MODELS.glob("v[12]/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_an_old_model_can_be_saved_again(path, tmp_path):
    votes, old = json.loads((path.parent / "expected.json").read_text())["votes"], cv.load(path)
    old.save(tmp_path / "model")
    new = cv.load(tmp_path / "model")
    assert (type(new), repr(new), new.history_) == (type(old), repr(old), old.history_)
    np.testing.assert_array_equal(new.predict(votes).scores, old.predict(votes).scores)


@pytest.mark.parametrize(
    "path", sorted(MODELS.glob("v[345]/**/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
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
