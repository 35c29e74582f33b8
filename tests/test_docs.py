"""The docs' examples run, and their links lead somewhere."""

import re

import pytest
from conftest import ROOT, python

PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_pages_are_found():
    assert len(PAGES) > 10


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_page(page, run_examples, tmp_path):
    text = page.read_text()
    assert (run_examples(text) > 0) == bool(re.search(r"^\s*```(sh|python)\b", text, re.M))
    links = re.findall(r"\]\(([^)#:]+)[)#]", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    if page.parent.name == "examples":
        assert (tmp_path / "votes.csv").read_text() == (ROOT / "examples/votes.csv").read_text()


def test_the_demo_shows_the_bias_corrected():
    shown = python(ROOT / "examples/show_bias.py", check=True).stdout
    right = {line.split()[0]: float(line.split()[-1].rstrip("%")) for line in shown.splitlines()[2:]}
    assert right["auto"] > right["mv"] + 10
