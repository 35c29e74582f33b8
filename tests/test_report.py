import base64
import re

import pytest
from crowds import from_strings, noisy

import crowdvote as cv
from crowdvote._core.drawing import short_names
from crowdvote._core.errors import quoted

AS_TYPED = ["猫\u3000犬", "می\u200cشود", "👩\u200d👩\u200d👧", r"$\frac{$"]


def test_names_show_as_typed_and_cannot_control_a_terminal():
    assert [quoted(name) for name in AS_TYPED[:3]] == [f"'{name}'" for name in AS_TYPED[:3]]
    for name in ["\x1b[31m", "a\u202eb", "a\u2066b", "a\u2028b", "\x9b", r"\u3000", "\ud800"]:
        assert quoted(name) == repr(name)


def test_charts_hold_names_as_text(tmp_path):
    votes = noisy(0, classes=4)[0]
    votes = votes.with_columns(votes["label"].replace_strict(dict(enumerate(AS_TYPED))))
    cv.report(votes, tmp_path / "report.html")
    chart = base64.b64decode(re.search('base64,([^"]+)', (tmp_path / "report.html").read_text())[1]).decode()
    assert all(f">{name}<" in chart for name in AS_TYPED)


@pytest.mark.parametrize(
    "names",
    [
        [f"annotator-from-the-second-batch-{number}" for number in range(20)],
        [f"{'x' * 30}{letter}{'y' * 30}" for letter in "abc"],
        [f"{'x' * 30}{first}{'y' * 30}{second}" for first in "ab" for second in "ab"],
        ["a\tb", "a\nb"],
        ["👩\u200d👩\u200d👧" * size for size in (20, 21)],
    ],
)
def test_shortened_names_stay_distinct(names):
    shown = short_names(names, 16)
    assert len(set(shown)) == len(names)
    assert all(len(name.replace("\u200d👩\u200d👧", "")) <= 20 for name in shown)
    assert not any("\u200d…" in name or "…\u200d" in name for name in shown)


def test_many_classes_give_a_small_page(tmp_path):
    cv.report(cv.simulate(classes=200, relevance=400, items=3000).votes, tmp_path / "report.html", max_iter=3)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000


@pytest.mark.parametrize(
    "votes",
    [
        from_strings("a"),
        from_strings("aa", "aa"),
        from_strings("a", "b"),
        cv.Votes.from_counts({"a": [3, 1, 0], "b": [1, 4, 0]}),
    ],
    ids=["one vote", "one class", "no overlap", "counts"],
)
def test_degenerate_crowds_have_a_report(votes, tmp_path):
    assert cv.report(votes, tmp_path / "report.html")
    text = re.sub('base64,[^"]+', "", (tmp_path / "report.html").read_text().partition("</main>")[0])
    assert not re.search(r"\b(nan|None\b[^.])", text)


def test_the_report_takes_the_options_of_weighted_voting(run):
    run("simulate", "--items", 100, "--bias-degree", 0.75, "-o", "votes.csv")
    flags = ["votes.csv", "--method", "wmv", "--base", "mv", "--weights", "row"]
    outcome = run("aggregate", *flags).stderr.splitlines()[1]
    assert outcome not in run("report", *flags[:3]).stderr
    assert outcome in run("report", *flags).stderr


def test_gold_for_every_rating_says_how_far_off_the_crowd_was(tmp_path):
    votes = {"item": list("aabb"), "annotator": list("xyxy"), "label": [1.0, 4.0, 5.0, 7.0]}
    findings = cv.report(votes, tmp_path / "report.html", scale="interval", gold={"a": 2.0, "b": 5.0})
    assert "a single vote is 1.25 from it, and the mean of an item's votes 0.75." in findings[0]
