import json
import warnings

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from crowds import noisy

import crowdvote as cv

VOTES, GOLD = ROOT / "examples/votes.csv", pl.read_csv(ROOT / "examples/gold.csv")


@pytest.fixture
def figures(tmp_path):
    def of(votes, **options):
        findings = cv.report(votes, tmp_path / "report.json", **options)
        found = json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail)
        assert found["findings"] == findings
        return found | found["questions"][0]

    return of


def test_without_gold_no_accuracy_is_stated(figures):
    found = figures(VOTES)
    assert [found[name] for name in ("accuracy", "commonest_answer", "certify", "audit")] == [None] * 4
    assert {row["expected_accuracy"] for row in found["coverage"]} == {None}
    labels = pl.read_csv(VOTES).group_by("item").agg(pl.col("label").n_unique())["label"]
    assert found["disputes"]["disputed"] == (labels > 1).sum()
    assert "crowdvote next VOTES --gold-sample 100" in found["findings"][0]


@pytest.mark.parametrize("method", ["auto", "mv"])
def test_labels_no_better_than_the_commonest_answer_come_first(real_set, method):
    fluency = real_set("llm_summeval_fluency")
    finding = cv.diagnose(fluency.votes, gold=fluency.split(100, 0)[0], method=method).findings[0]
    assert "better than always answering '5'" in finding.split(". ")[0]


@pytest.mark.parametrize("gold_items", [60, 600])
def test_a_crowd_that_finds_a_rare_class_is_useful(figures, gold_items):
    rng = np.random.default_rng(0)
    truth, item = 1 * (rng.random(2000) < 0.03), np.repeat(np.arange(2000), 3)
    votes = {"item": item, "annotator": rng.permutation(6000) % 999, "label": truth[item] ^ (rng.random(6000) < 0.1)}
    found = figures(votes, gold=dict(enumerate(truth[:gold_items].tolist())), method="mv")
    assert found["accuracy"]["value"] < found["commonest_answer"]["accuracy"] + 0.03
    assert not found["commonest_answer"]["is_as_good"]


@pytest.mark.parametrize("drawn", ["before", "after", "before corrections"])
def test_the_accuracy_follows_the_reviews(drawn):
    votes, truth = noisy(0, items=3000, annotators=30, per_item=2)
    truth = pl.DataFrame({"item": np.arange(3000), "label": truth})
    gold = None if drawn == "after" else truth[:500]
    first = cv.diagnose(votes, gold=gold)
    offered = first.doubtful[:900].join(truth, on="item")
    if drawn == "before corrections":
        offered = offered.filter(pl.col("label") != pl.col("label_right"))
    reviewed = offered.select("item", label="label_right")
    left = truth.join(reviewed, on="item", how="anti", maintain_order="left")
    diagnosis = cv.diagnose(votes, gold=left[:500], reviewed=reviewed)
    stated, right = diagnosis.accuracy, cv.metrics.accuracy(left[500:], diagnosis.result.items)
    assert right > cv.metrics.accuracy(truth[500:], first.result.items) + 0.08
    assert stated.low <= right <= stated.high
    assert stated.value == pytest.approx(right, abs=0.04)
    assert diagnosis.coverage["expected_accuracy"][-1] == pytest.approx(stated.value)


def test_the_report_agrees_with_certify_and_audit(figures):
    gold = GOLD[:200]
    found, certificate = figures(VOTES, gold=gold), cv.certify(VOTES, gold=gold)
    assert found["certify"]["review"] == len(certificate.reviews)
    assert found["audit"]["panels"] == cv.audit(VOTES, gold=gold).to_dict()["panels"]
    reviewed = GOLD.join(certificate.reviews.select(pl.col("item").cast(GOLD["item"].dtype)), on="item")
    found = figures(VOTES, gold=gold, reviewed=reviewed)
    assert found["certify"]["review"] == 0
    assert found["accuracy_of_all"]["value"] >= 0.95


def test_the_page_has_the_warnings_of_a_result_made_earlier(figures, tmp_path):
    gold = dict(GOLD[:5].rows()) | {f"<absent {n}>": "neutral" for n in range(60)}
    with warnings.catch_warnings(action="ignore"):
        result = cv.aggregate(VOTES, gold={str(item): label for item, label in gold.items()})
    (warning,) = figures(result)["warnings"]
    assert "60 gold items" in warning
    cv.report(result, tmp_path / "report.html")
    assert warning in (tmp_path / "report.html").read_text()
    assert figures(VOTES)["warnings"] == []


@pytest.mark.parametrize(("name", "is_a_scale"), [("music_genre", False), ("valence5", True)])
def test_a_scale_is_suggested_by_the_disagreements(data, run, name, is_a_scale):
    for command in ("aggregate", "agreement", "estimate"):
        assert ("--scale ordinal" in run(command, data / "crowd" / name / "labels.csv").stderr) == is_a_scale
