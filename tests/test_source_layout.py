"""The tree is as the developers' page says. Ruff and import-linter check private members and cycles."""

import ast
import re

from conftest import ROOT

PACKAGE = ROOT / "src/crowdvote"


def test_the_developers_page_lists_every_folder():
    listed = set(re.findall(r"^\| `(_\w+)` \|", (ROOT / "docs/development.md").read_text(), re.M))
    assert listed == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}


def test_no_module_imports_anothers_private_names():
    imported = [
        (path.name, alias.name)
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    ]
    assert len(imported) > 100
    assert [entry for entry in imported if entry[1].startswith("_")] == []
