"""What a program written against commit 09b850a relies on."""

import json

import pytest
from conftest import ROOT
from released.fingerprints import NAMED_METHODS, RECORD, fingerprint, real_sets

import crowdvote as cv

_, *PAGES = (ROOT / "tests/released/manual.md").read_text().split("\n## ")


def test_the_manuals_pages_are_found():
    assert len(PAGES) == 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.partition("\n")[0])
def test_the_released_manuals_examples_run(page, run_examples):
    assert run_examples(page) > 0


@pytest.fixture(scope="module")
def sets(data):
    return {folder.name: cv.read(folder / "labels.csv") for folder in real_sets(data)}


@pytest.mark.parametrize("method", NAMED_METHODS)
def test_named_methods_give_the_released_labels_and_confidences(method, sets):
    recorded = json.loads(RECORD.read_text())
    assert len(sets) == len(recorded) / len(NAMED_METHODS)
    for name, votes in sets.items():
        (labels, *sums), (old_labels, *old_sums) = fingerprint(votes, method), recorded[f"{method} {name}"]
        assert labels == old_labels, name
        assert sums == pytest.approx(old_sums, abs=1e-5), name
