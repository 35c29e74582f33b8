import base64
import re
import shutil

import numpy as np
import pytest
from conftest import skip_or_fail
from crowds import from_strings, noisy
from playwright.sync_api import sync_playwright

import crowdvote as cv

HOSTILE = ["<script>document.title='x'</script>", r"$\frac{$ & 猫", '"><img src=missing.png>']
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def test_in_a_browser(run, tmp_path):
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if browser_path is None:
        skip_or_fail("Chromium is not on the PATH")
    votes = noisy(0, items=200)[0].to_pandas()
    votes["label"], votes["annotator"] = np.array(HOSTILE)[votes["label"]], [f"<b>{who}" for who in votes["annotator"]]
    votes.to_csv("votes.csv", index=False)
    assert "expected to be right" in run("report", "votes.csv", "-o", "report.html").stderr
    problems, address = [], (tmp_path / "report.html").as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path, args=QUIET).new_page(
            viewport={"width": 375, "height": 700}
        )
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(("data:", address)) or problems.append(request.url))
        page.goto(address)
        for descending in (False, True):
            page.locator("#annotators th", has_text=re.compile("^accuracy$")).click()
            column = page.locator("#annotators th").all_text_contents().index("accuracy") + 1
            shown = [
                float(text[:-1]) for text in page.locator(f"#annotators td:nth-child({column})").all_text_contents()
            ]
            assert len(set(shown)) == 7
            assert shown == sorted(shown, reverse=descending)
        assert set(page.locator("#classes td:first-child").all_text_contents()) == set(HOSTILE)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.title() == "Crowd report: votes.csv"
    assert problems == []
    chart = base64.b64decode(re.search('base64,([^"]+)', (tmp_path / "report.html").read_text())[1]).decode()
    assert r"$\frac{$ &amp; 猫" in chart


@pytest.mark.parametrize(
    "options",
    [{"annotators": 100_000, "items": 100_000, "votes_per_item": 4}, {"classes": 200, "relevance": 400, "items": 3000}],
)
def test_large_crowds_give_a_small_page(options, tmp_path):
    cv.report(cv.simulate(**options).votes, tmp_path / "report.html", max_iter=3)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert "Showing the top 200 of" in (tmp_path / "report.html").read_text()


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
    assert not re.search(r"\b(nan|None\b[^.])", re.sub('base64,[^"]+', "", (tmp_path / "report.html").read_text()))


def test_the_report_takes_the_options_of_weighted_voting(run):
    run("simulate", "--items", 100, "--bias-degree", 0.75, "-o", "votes.csv")
    flags = ["votes.csv", "--method", "wmv", "--base", "mv", "--weights", "row"]
    outcome = run("aggregate", *flags).stderr.splitlines()[1]
    assert outcome not in run("report", *flags[:3]).stderr
    assert outcome in run("report", *flags).stderr
