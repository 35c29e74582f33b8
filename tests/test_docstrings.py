"""Every public name has a NumPy-style docstring whose example runs, and a place in the API reference."""

import doctest
import inspect
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property

import pytest
from build_reference import MODULES, build, names_in, public_members, sections

import crowdvote as cv

# A method writer is handed these, and a sentence with the shapes is enough for each member.
HANDED = (cv.extend.Block, cv.extend.Crowd, cv.extend.Pairs)
# Users get these from a function, so their constructors are not public.
NEVER_BUILT = (
    cv.Audit,
    cv.Certificate,
    *HANDED,
    cv.Consensus,
    cv.Simulation,
    cv.Votes,
    cv.agreement.Agreement,
    cv.datasets.Dataset,
)
NEVER_BUILT += (cv.Job, cv.JobConsensus, cv.JobModel, cv.Ranking)
# Functions and properties without an underscore that are only for the rest of the package.
INTERNAL = {"rater", "suits", "restore", "runs_fixed_iterations", "sampled_items", "used_classes", "with_classes"}
INTERNAL |= {
    "cell_scorer",
    "dense_values",
    "weighs_costs",
    "columns",
    "dropped_rows",
    "left_out_lines",
    "reading_lines",
}

EXPORTED = {f"{module.__name__}.{name}": getattr(module, name) for module in MODULES for name in module.__all__}
CLASSES = {name: value for name, value in EXPORTED.items() if inspect.isclass(value) and value.__module__ != "typing"}
FUNCTIONS = {name: value for name, value in EXPORTED.items() if inspect.isfunction(value)}
METHODS = {
    method.__qualname__: method
    for cls in CLASSES.values()
    for method in (getattr(cls, name, None) for name in public_members(cls.__doc__))
    if callable(method) and inspect.isroutine(method) and cls not in HANDED
}


def each(documented):
    assert len(documented) > 20
    return pytest.mark.parametrize("public", documented.values(), ids=documented.keys())


def require_parameters(public):
    expected = set(inspect.signature(public).parameters) - {"self"}
    section = sections(public.__doc__).get("Parameters", "")
    assert set(names_in(section)) == expected
    assert not re.search(r"^\S.*\n(?! +\S)", section, re.M), "a parameter has no description"


def is_code(member):
    return inspect.isroutine(member) or isinstance(member, property | cached_property)


@each(FUNCTIONS | METHODS)
def test_a_function_describes_what_it_takes_and_gives(public):
    require_parameters(public)
    gives = inspect.signature(public).return_annotation is not None
    assert bool(sections(public.__doc__).keys() & {"Returns", "Yields"}) == gives


@each(CLASSES)
def test_a_class_describes_its_options_and_members(public):
    if issubclass(public, Exception):
        return
    if public not in NEVER_BUILT:
        require_parameters(public)
    assert "Attributes" in sections(public.__doc__)
    listed = set(public_members(public.__doc__))
    stored = {field.name for field in fields(public)} if is_dataclass(public) else {"result", "pairs", "selections"}
    assert {name for name in listed - stored if not hasattr(public, name)} == set()
    code = {name: member for name, member in inspect.getmembers(public, is_code) if not name.startswith("_")}
    assert [name for name in listed & code.keys() if not code[name].__doc__] == []
    if cv.extend.Method in public.__mro__[1:]:
        assert listed >= {"fit", "predict", "fit_predict", "confusions", "save", "get_params", "set_params"}
    elif public not in (*HANDED, cv.extend.Parameters):
        assert code.keys() - listed - set(dir(Mapping) if issubclass(public, Mapping) else ()) <= INTERNAL


@each(CLASSES | FUNCTIONS | METHODS)
def test_there_is_a_summary_and_an_example_that_runs(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstring = inspect.cleandoc(public.__doc__)
    assert docstring.partition("\n\n")[0].endswith(".")
    assert ">>> import crowdvote as cv" in sections(docstring)["Examples"]
    example = doctest.DocTestParser().get_doctest(docstring, {"__name__": __name__}, public.__qualname__, None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(example)
    assert outcome.attempted > 1
    assert outcome.failed == 0


def test_the_reference_shows_the_public_names_and_no_others(tmp_path):
    build(tmp_path)
    anchors = set()
    for module in MODULES:
        page = (tmp_path / f"{module.__name__.replace('.', '/')}.html").read_text("utf-8")
        shown = set(re.findall(r' id="([\w.]+)"', page))
        assert {name for name in module.__all__ if not inspect.ismodule(getattr(module, name))} <= shown
        assert "crowdvote._" not in re.sub("<[^>]+>", "", page)
        anchors |= shown
    assert {"DawidSkene.fit", "Method.predict", "Method.get_params", "Votes.from_long", "Block.tally"} <= anchors
    assert not {anchor.rpartition(".")[2] for anchor in anchors} & {*INTERNAL, "likelihood", "per_part", "subset"}
