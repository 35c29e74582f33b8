"""Every public name, keyword, flag and output column of each release is still there."""

import inspect
import json
import shutil
from functools import reduce

import pytest
from conftest import ROOT
from released.interface import RECORD, SAMPLES, columns, flags, parameters

import crowdvote as cv

RELEASES = ["09b850a", "57202ae"]
RECORDED = json.loads(RECORD.read_text())
# The second release made these None, which stands for the first one's default wherever that gave a result.
NOW_NONE = {"duplicates='last'": "duplicates=None", "level='nominal'": "level=None"}


def recorded(release, part):
    prefix = f"{release} {part} "
    found = {key.removeprefix(prefix): value for key, value in RECORDED.items() if key.startswith(prefix)}
    assert len(found) > 10
    return found


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def find(name):
    return reduce(getattr, name.split("."), cv)


def exists(name):
    *path, member = name.split(".")
    owner = reduce(getattr, path, cv)
    if hasattr(owner, member):
        return True
    if not inspect.isclass(owner):
        return False
    try:
        return hasattr(SAMPLES[owner.__name__], member)
    except KeyError:
        return any(member in inspect.get_annotations(cls) for cls in owner.__mro__)


def by_position(signature):
    return [entry.partition("=")[0] for entry in signature[: [*signature, "*"].index("*")] if entry[0] != "*"]


@pytest.mark.parametrize("release", RELEASES)
def test_names_and_members(release):
    assert [name for name in recorded(release, "names") if not exists(name)] == []


@pytest.mark.parametrize("release", RELEASES)
def test_keywords_keep_their_defaults_and_positions(release):
    signatures = {name: old for name, old in recorded(release, "names").items() if old is not None}
    assert len(signatures) > 50
    changed = []
    for name, old in signatures.items():
        new = parameters(find(name))
        changed += [(name, entry) for entry in old if entry != "*" and not {entry, NOW_NONE.get(entry)} & set(new)]
        if by_position(new)[: len(by_position(old))] != by_position(old):
            changed.append((name, "positions"))
    assert changed == []


@pytest.mark.parametrize("release", RELEASES)
def test_flags_keep_their_defaults(release):
    old = recorded(release, "flags")
    old |= {flag: "None" for flag, default in old.items() if f"{flag.partition('--')[2]}={default}" in NOW_NONE}
    assert {flag: flags().get(flag) for flag in old} == old


@pytest.mark.parametrize("source", recorded(RELEASES[-1], "columns"))
def test_tables_keep_their_columns_in_order(source):
    new = columns(source)
    for release in RELEASES:
        for table, old in recorded(release, "columns").get(source, {}).items():
            assert [column for column in new[table] if column in old] == old, (release, table)
