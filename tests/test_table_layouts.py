"""Crowds written in each shape that people publish: read rightly or refused, and never misread."""

import json
import re
import shlex
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT

import crowdvote as cv

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")
NAMES = {
    "item": ["item", "id", "task", "doc", "sentence_id", "Photo", "k1"],
    "annotator": ["annotator", "worker", "judge", "participant", "Coder ID", "k2"],
    "label": ["label", "answer", "rating", "verdict", "Stance", "k3"],
}
CLASSES = [["cat", "dog"], ["low", "mid", "high"], ["1", "2", "3", "4"], ["yes", "no"]]


def random_votes(rng):
    """Every annotator votes on every item, and is mostly right."""
    classes, items, people = CLASSES[rng.integers(len(CLASSES))], rng.integers(12, 40), rng.integers(3, 7)
    truth = rng.integers(len(classes), size=(items, 1))
    votes = np.where(rng.random((items, people)) < 0.7, truth, rng.integers(len(classes), size=(items, people)))
    return pl.DataFrame(
        [(f"x{row:03}", f"p{column}", classes[code]) for (row, column), code in np.ndenumerate(votes)],
        schema=list(NAMES),
        orient="row",
    )


def as_survey(votes):
    return votes.pivot("item", index="annotator", values="label")


def as_lists(votes):
    return votes.group_by("item", maintain_order=True).agg("annotator", "label")


def as_counts(votes):
    return votes.pivot("label", index="item", values="annotator", aggregate_function="len")


def as_one_hot(votes):
    return votes.to_dummies("label", separator=".")


def as_records(votes):
    return votes.group_by("item", maintain_order=True).agg(annotations=pl.struct("annotator", "label"))


SHAPES = {
    "long": lambda votes: votes,
    "no annotator": lambda votes: votes.drop("annotator"),
    "wide": lambda votes: votes.pivot("annotator", index="item", values="label"),
    "survey": as_survey,
    "counts": as_counts,
    "one-hot": as_one_hot,
    "list": lambda votes: as_lists(votes).drop("annotator"),
    "parallel lists": as_lists,
    "records": as_records,
}


def with_extras(table, rng):
    """Columns about the item, or about the row."""
    about = (table["item"] if "item" in table.columns else table["annotator"]).rank("dense").to_numpy()
    extras = {
        "text": [f"A short note about thing number {number} of the set" for number in about],
        "source": np.array(["web", "news", "book"])[about % 3],
        "seconds": rng.uniform(1, 900, len(table)).round(2),
    }
    return table.with_columns(pl.Series(name, values) for name, values in extras.items() if rng.random() < 0.4)


def tally(votes, named):
    table = votes.to_table() if isinstance(votes, cv.Votes) else votes
    return Counter(table.select("item", *["annotator"] * named, "label").cast(pl.String).rows())


def saved(table, path, rng):
    is_nested = any(dtype.is_nested() for dtype in table.dtypes)
    kind = rng.choice(["ndjson", "json", "parquet", *["csv", "csv"] * (not is_nested)])
    getattr(table, f"write_{kind}")(path)
    return path


@pytest.mark.parametrize("shape", SHAPES)
def test_a_random_table_is_read_rightly_or_refused(shape, tmp_path):
    for seed in range(12):
        rng = np.random.default_rng([seed, len(shape)])
        votes = random_votes(rng)
        table = with_extras(SHAPES[shape](votes), rng)
        table = table.rename({role: str(rng.choice(names)) for role, names in NAMES.items()}, strict=False)
        table = table[rng.permutation(len(table))].select(rng.permutation(table.columns))
        try:
            found = cv.read(saved(table, tmp_path / "votes", rng))
        except cv.InputError:
            continue
        named = shape not in ("no annotator", "counts", "list")
        assert by_item(found, named) == by_item(votes, named), (seed, table)


def by_item(votes, named):
    """The items' sets of votes. An item may go by its id, its text or its row."""
    table = (votes.to_table() if isinstance(votes, cv.Votes) else votes).cast(pl.String)
    vote = pl.concat_str(*["annotator"] * named, "label", separator="/").sort()
    return sorted(table.group_by("item").agg(vote=vote)["vote"].to_list())


@pytest.fixture
def votes():
    return random_votes(np.random.default_rng(5))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ("no annotator", {}),
        ("survey", {"format": "survey"}),
        ("counts", {"format": "counts"}),
        ("one-hot", {"label": "label.*"}),
        ("list", {}),
        ("parallel lists", {}),
        ("records", {}),
    ],
)
@pytest.mark.parametrize("holder", ["ndjson", "parquet", "polars", "pandas", "arrow"])
def test_each_shape_in_files_and_in_memory(shape, options, holder, votes, tmp_path):
    table, named = SHAPES[shape](votes), shape not in ("no annotator", "counts", "list")
    if holder in ("ndjson", "parquet"):
        getattr(table, f"write_{holder}")(data := tmp_path / "votes")
    else:
        data = {"polars": table, "pandas": table.to_pandas(), "arrow": table.to_arrow()}[holder]
    found, expected = cv.aggregate(data, method="mv", **options), cv.aggregate(votes, method="mv")
    items = found.items if holder not in ("pandas", "arrow") else pl.DataFrame(pa.table(found.items))
    assert items["item"].to_list() == expected.items["item"].to_list()
    assert list(map(str, found.classes)) == expected.classes
    np.testing.assert_allclose(found.scores, expected.scores)
    assert not named or len(found.annotators) == votes["annotator"].n_unique()


def test_maps_keys_and_depth(votes, write):
    maps = {item: dict(zip(people, labels, strict=True)) for item, people, labels in as_lists(votes).rows()}
    documents = [
        ([{"id": item, "votes": by_annotator} for item, by_annotator in maps.items()], {}),
        (
            {item: {"text": "same", "judgements": by_annotator} for item, by_annotator in maps.items()},
            {"label": "judgements"},
        ),
        (
            {
                "data": [
                    {"meta": {"ref": row["item"]}, "a": {"b": row["annotations"]}}
                    for row in as_records(votes).to_dicts()
                ]
            },
            {"item": "meta.ref", "annotator": "annotator", "label": "label"},
        ),
    ]
    for document, options in documents:
        assert tally(cv.read(write("v.json", json.dumps(document)), **options), True) == tally(votes, True)


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_list_in_a_cell_in_a_spreadsheets_form(spell, votes, write):
    table = as_lists(votes).select(
        "item", labels=pl.col("label").map_elements(lambda labels: spell(list(labels)), pl.String)
    )
    path = write("v.csv", ("Our study\n\n" + table.write_csv(separator=";")).encode("utf-16"))
    assert tally(cv.read(path), False) == tally(votes, False)


def test_a_map_of_counts_is_not_one_of_votes(votes, write):
    rows = [{"id": row.pop("item"), "labels": row} for row in as_counts(votes).fill_null(0).to_dicts()]
    with pytest.raises(cv.InputError, match="same sum"):
        cv.read(write("v.json", json.dumps(rows)))


PICTURES = re.findall(
    r"^\*\*(.+?)\*\* (?:No flags|`(.+?)`).*?```text\n(.*?)```", (ROOT / "docs/inputs.md").read_text(), re.M | re.S
)


@pytest.mark.parametrize(("title", "flags", "text"), PICTURES, ids=[title for title, *_ in PICTURES])
def test_each_picture_in_the_manual_is_read(title, flags, text, run, write):
    found = pl.read_csv(run("convert", write("ann.txt", text), *shlex.split(flags)).stdout.encode(), infer_schema=False)
    assert set(found["label"]) == ({"4", "5"} if "article" in text else {"cat", "dog"})
    assert set(found["annotator"]) <= {"ann", "bob", "cy", None}
    assert set(found.to_series()) <= {"a", "b", "1"}


def test_commas_in_a_name_and_in_a_label_make_no_lists():
    table = pd.DataFrame({"item": [1, 1, 2], "annotator": ["Li, A", "Wu, B", "Li, A"], "label": ["bad, rude"] * 3})
    assert cv.aggregate(table, method="mv").classes == ["bad, rude"]


def test_two_columns_name_an_item_and_its_gold(run, write):
    rows = [
        f"{topic},{system},{judge},{label}" for topic in "12" for system in "ab" for judge, label in ("px", "qx", "ry")
    ]
    write("v.csv", "\n".join(["id,system,judge,label", *rows]))
    write("gold.csv", "system,id,label\nb,2,y\n")
    assert "'system' tells them apart" in run("aggregate", "v.csv", code=2).stderr
    assert "on 2 items" in run("aggregate", "v.csv", "--duplicates", "last").stderr
    found = run("aggregate", "v.csv", "--item", "id,system", "--gold", "gold.csv", "--method", "mv").stdout
    assert [line.split(",")[:3] for line in found.splitlines()] == [
        ["id", "system", "label"],
        *([topic, system, "y" if topic + system == "2b" else "x"] for topic in "12" for system in "ab"),
    ]


def test_qrels_of_two_assessors(write):
    paths = [write(f"{who}.txt", f"7 0 d1 {grade}\n7 0 d2 0\n8 0 d3 2\n") for who, grade in (("ann", 1), ("bob", 2))]
    votes = cv.read(paths)
    assert (len(votes), votes.n_items, votes.n_annotators, votes.classes) == (6, 3, 2, ["0", "1", "2"])


def test_folder_keys_are_columns(votes, tmp_path):
    votes.write_parquet(tmp_path / "set", partition_by="annotator")
    for path in (tmp_path / "set").rglob("*.parquet"):
        pl.read_parquet(path, hive_partitioning=False).drop("annotator", strict=False).write_parquet(path)
    assert tally(cv.read(tmp_path / "set"), True) == tally(votes, True)


def test_merged_cells_a_hidden_sheet_and_long_numbers(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "v.xlsx") as book:
        sheet, hidden = book.add_worksheet(), book.add_worksheet()
        for target in (sheet, hidden):
            target.write_row(0, 0, ["item", "annotator", "label"])
        hidden.write_row(1, 0, ["old", "ann", "x"])
        hidden.hide()
        for row, item in ((1, 0.1234567890121), (3, 0.1234567890122)):
            sheet.merge_range(row, 0, row + 1, 0, item)
            sheet.write_column(row, 1, ["ann", "bob"])
            sheet.write_column(row, 2, ["x", "y"])
    votes = cv.read(tmp_path / "v.xlsx")
    assert (len(votes), votes.n_items) == (4, 2)


def test_an_archive_with_a_readme(votes, tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("set/README.txt", "Our votes, as collected.\nPlease cite us, thanks.\n")
        for (who,), of_annotator in votes.group_by("annotator"):
            archive.writestr(f"set/{who}.csv", of_annotator.drop("annotator").write_csv())
    assert tally(cv.read(tmp_path / "set.zip", annotator="@file"), True) == tally(votes, True)


@pytest.mark.parametrize("marker", ["nan", "None"])
def test_a_marker_in_memory_draws_a_warning(marker, votes):
    with pytest.warns(cv.CrowdvoteWarning, match=marker):
        cv.aggregate(votes.with_columns(label=votes["label"].scatter([0, 5], marker)), method="mv")


def test_nesting_in_a_cell_has_a_limit(write):
    with pytest.raises(cv.InputError, match="limit"):
        cv.read(write("v.csv", f"item,labels\n1,{'[' * 5000}1{']' * 5000}\n"))
