"""The same table gives the same result from a CSV file, pandas, Polars and Dask."""

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdvote as cv

IN_MEMORY = {
    "pandas": lambda table: table.to_pandas(),
    "polars": lambda table: table,
    "dask": lambda table: dd.from_pandas(table.to_pandas(), npartitions=2),
}


@pytest.fixture(autouse=True)
def synchronous_dask():
    with dask.config.set({"scheduler": "synchronous"}):
        yield


def items_of(source, options):
    items = cv.aggregate(source, **options).items
    if isinstance(items, dd.DataFrame):
        items = items.compute()
    label_type = pl.Float64 if options.get("scale") == "interval" else pl.String
    items = pl.DataFrame(items).with_columns(pl.col("label").cast(label_type))
    return items.sort(pl.selectors.by_name("question", "item", require_all=False))


def assert_agrees(table, options, source, folder):
    """Returns the file's result, so that a test can check that the two are not wrong together."""
    as_text = table.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    as_text.write_csv(folder / "votes.csv")
    expected = items_of(folder / "votes.csv", options)
    assert_frame_equal(items_of(IN_MEMORY[source](table), options), expected, check_dtypes=False, abs_tol=1e-6)
    return expected


def random_case(seed):
    """A table with repeated answers, empty cells and markers, and options that read it."""
    rng, rows = np.random.default_rng(seed), 80

    def cells(*values):
        return [values[place] for place in rng.integers(len(values), size=rows)]

    labels, options = [
        (["cat", "dog", "None"], {}),
        (["cat", "dog"], {"classes": ["dog", "fox", "cat"]}),
        (["1", "2", "10"], {"scale": "ordinal"}),
        (["low", "mid", "high"], {"scale": "ordinal", "classes": ["low", "mid", "high"]}),
        (["1.5", "2.25", "4.5"], {"scale": "interval"}),
        (["cat", "dog", "cat|dog"], {"multiple": "|"}),
    ][seed % 6]
    columns = {"item": cells(*"abcdefgh", "007"), "who": cells("ann", "bob", "eve", "joe", "kim")}
    columns["said"] = cells(*labels * 3, None, "?")
    options |= {"annotator": "who", "label": "said", "missing": ["?"], "seed": seed}
    options["duplicates"] = cells("first", "last", "keep")[0]
    options["method"] = cells("auto", "mean" if "scale" in options else "mv")[0]
    if options["method"] == "auto":
        options |= {"max_iter": 2, "tol": 0}  # each iteration is a pass of Dask's
    if rng.random() < 0.4:
        columns["asked"], options["question"] = cells("first", "second"), "asked"
    if rng.random() < 0.4:
        columns["text"], options["keep"] = [f"about {item}" for item in columns["item"]], "text"
    options |= [{}, {}, {"only": ["ann", "bob", "eve", "joe"]}, {"without": ["kim"]}][seed % 4]
    return pl.DataFrame(columns), options


@pytest.mark.parametrize("source", IN_MEMORY)
@pytest.mark.parametrize("seed", range(12))
def test_random_tables_and_options(seed, source, tmp_path):
    assert assert_agrees(*random_case(seed), source, tmp_path)["votes"].sum() > 20


@pytest.mark.parametrize("source", IN_MEMORY)
@pytest.mark.parametrize("seed", range(6))
def test_soft_votes(seed, source, tmp_path):
    table, options = random_case(6 * seed)
    options |= {"method": "auto", "max_iter": 2, "tol": 0}
    chances = np.random.default_rng(seed).dirichlet(np.ones(4), len(table))
    chances[::9] = np.nan
    written = [chances, 100 * chances, np.log(chances)][seed % 3]
    columns = dict(zip(["p_dog", "p_fox", "p_cat", "p_None"], written.T, strict=True))
    if seed < 2:
        columns, options["confidence"] = {"sure": written.max(axis=1)}, "sure"
    else:
        options["distribution"] = "p_*"
    if seed > 3:
        table = table.drop(options.pop("label"))
    assert_agrees(table.hstack(pl.DataFrame(columns, nan_to_null=True)), options, source, tmp_path)


def sources(**faults):
    """Each source, with the reason why it is expected to disagree with the file."""
    marks = {name: [pytest.mark.xfail(strict=True, reason=reason)] for name, reason in faults.items()}
    return pytest.mark.parametrize("source", [pytest.param(name, marks=marks.get(name, [])) for name in IN_MEMORY])


def two_items(**columns):
    return pl.DataFrame({"item": list("aaabbb"), "annotator": ["ann", "bob", "eve"] * 2, **columns})


FOURS = two_items(label=["4", "4.0", "4", "1", "1", "4.0"])


@pytest.mark.parametrize("source", IN_MEMORY)
def test_two_spellings_of_a_number_are_one_class(source, tmp_path):
    items = assert_agrees(FOURS, {"scale": "ordinal", "method": "mv"}, source, tmp_path)
    assert items["confidence"].to_list() == pytest.approx([1, 2 / 3])


@pytest.mark.parametrize("source", IN_MEMORY)
def test_two_spellings_of_a_number_match_a_declared_class(source, tmp_path):
    items = assert_agrees(FOURS, {"scale": "ordinal", "classes": [1, 2, 3, 4], "method": "mv"}, source, tmp_path)
    assert items["label", "votes"].rows() == [("4", 3), ("1", 3)]


@pytest.mark.parametrize("source", IN_MEMORY)
@pytest.mark.parametrize("as_text", [False, True], ids=["lists stay", "Dask makes text of lists"])
def test_list_cells_among_several_questions_give_a_question_per_option(source, as_text, tmp_path):
    table = two_items(spam=["no"] * 3 + ["yes"] * 3, topics=[["x", "y"], ["x"], ["x"], ["y"], ["y"], ["x", "y"]])
    with dask.config.set({"dataframe.convert-string": as_text}):
        items = assert_agrees(table, {"label": ["spam", "topics"], "multiple": "|", "method": "mv"}, source, tmp_path)
    assert items["question"].unique().sort().to_list() == ["spam", "topics=x", "topics=y"]


@pytest.mark.parametrize("source", IN_MEMORY)
def test_mturks_rejected_rows_are_no_votes(source, tmp_path):
    table = pl.DataFrame(
        {
            "HITId": list("aaabbb"),
            "AssignmentId": list("uvwxyz"),
            "WorkerId": ["ann", "bob", "eve"] * 2,
            "AssignmentStatus": ["Approved", "Rejected", "Rejected", "Approved", "Approved", "Submitted"],
            "Answer.pet": ["cat", "dog", "dog", "dog", "dog", "dog"],
        }
    )
    options = {"item": "HITId", "annotator": "WorkerId", "label": "Answer.pet", "method": "mv"}
    assert assert_agrees(table, options, source, tmp_path)["label", "votes"].rows() == [("cat", 1), ("dog", 3)]
