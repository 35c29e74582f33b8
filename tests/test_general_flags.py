"""The flags that say what a table is, against each layout and source: they are honoured, or refused by name."""

import json
from functools import partial
from pathlib import Path

import dask
import dask.dataframe as dd
import polars as pl
import pytest
import xlsxwriter
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")

SAID = {"ann": ["cat", "dog", "cat"], "bob": ["cat", "dog", "dog"]}
VOTES = {(str(row), who, label) for who, labels in SAID.items() for row, label in enumerate(labels, 1)}
LONG = "item,annotator,label\n" + "".join(f"{','.join(vote)}\n" for vote in sorted(VOTES))
MTURK = "HITId,AssignmentId,WorkerId,AssignmentStatus,Input.split,Answer.pet\n" + "".join(
    f"{item},{item}{who},{who},Approved,{'dev' if item == '9' else 'test'},{label}\n"
    for item, who, label in [*sorted(VOTES), ("9", "ann", "fox")]
)
FILES = {
    "long.csv": LONG,
    "long.json": json.dumps([dict(zip(("item", "annotator", "label"), vote, strict=True)) for vote in sorted(VOTES)]),
    "bare.csv": LONG.partition("\n")[2],
    "wide.csv": "item,ann,bob,label\n1,cat,cat,cat\n2,dog,dog,dog\n3,cat,dog,cat\n",
    "groups.csv": "item,lang,ann,bob\n1,en,cat,cat\n2,en,dog,dog\n3,en,cat,dog\n1,de,fox,fox\n",
    "survey.csv": "name,1,why,2,why,3\nann,cat,a,dog,b,cat\nbob,cat,c,dog,d,dog\n",
    "counts.csv": "item,n_cat,n_dog,age\n1,2,0,7\n2,0,2,9\n",
    "quoted.csv": '"item","annotator","label"\n"1","ann","cat"\n',
    "qrels.txt": "1 0 a 1\n1 0 b 0\n",
    "mace.csv": "cat,cat\ndog,dog\ncat,dog\n",
    "mturk.csv": MTURK,
    "pairs.csv": "left,right,label,model,prompt,split\nx,y,left,m,a,test\nx,y,left,m,b,test\ny,z,left,m,a,dev\n",
    "splits/dev.csv": "item,annotator,label,split\n9,ann,fox,dev\n",
    "splits/test.csv": LONG.replace("\n", ",test\n").replace("test", "split", 1),
}
for who, labels in SAID.items():
    FILES[f"rows/{who}.csv"] = "pet\n" + "\n".join(labels) + "\n"
    FILES[f"folders/{who}/first.csv"] = f"id,label\n1,{labels[0]}\n2,{labels[1]}\n"
    FILES[f"folders/{who}/second.csv"] = f"id,label\n3,{labels[2]}\n"
    FILES[f"quotes/{who}.tsv"] = "id\tlabel\ttext\n" + "".join(
        f'{row}\t{label}\t"Look," I said\n' for row, label in enumerate(labels, 1)
    )


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    with xlsxwriter.Workbook("sheets.xlsx") as book:
        for who, labels in SAID.items():
            pl.DataFrame({"id": ["1", "2", "3"], "label": labels}).write_excel(book, who)
    with dask.config.set({"scheduler": "synchronous"}):
        yield


def run(command):
    return CliRunner().invoke(app, command.split())


def converted(arguments):
    result = run(f"convert {arguments} -o out.csv")
    assert result.exit_code == 0, result.output
    return set(pl.read_csv("out.csv", infer_schema=False).drop_nulls().rows())


@pytest.mark.parametrize(
    "arguments",
    [
        "rows --item @row --label pet",
        "rows --item @row --annotator @file --label p*",
        "folders --annotator @folder",
        "sheets.xlsx --annotator @sheet",
        "sheets.xlsx --annotator @sheet --item @row",
        "bare.csv --no-header --item 1 --annotator 2 --label 3",
        "quotes --no-quotes --annotator @file",
        "splits --where split=test",
        "groups.csv --where lang=en",
        "wide.csv --annotator ann,bob",
        "wide.csv --format wide --label ???",
        "wide.csv --annotator ann,bob --item @row",
        "survey.csv --format survey --label ?",
        "mturk.csv --where split=test --label p*",
        "mturk.csv --where split=test --annotator WorkerId",
    ],
)
def test_the_flags_read_the_same_votes(arguments):
    assert converted(arguments) == VOTES


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("rows --label pet", "--item @row"),
        ("folders", "--annotator @folder"),
        ("sheets.xlsx", "--annotator @sheet"),
        ("bare.csv", "--no-header"),
        ("quotes", "--no-quotes"),
        ("survey.csv", "--label"),
        ("splits --where split=tset", "'dev', 'test'"),
        ("mturk.csv --where split=tset", "'dev', 'test'"),
        ("splits --where split=dev --where item=1", "--where"),
        ("long.csv --where split", "COLUMN=VALUE"),
        ("long.csv --where split=test", "--where"),
        ("long.csv --sheet ann", "--sheet"),
        ("long.csv --annotator @sheet", "no workbook"),
        ("long.csv --workflow 7", "--workflow"),
        ("quoted.csv --no-quotes", "--no-quotes"),
        ("wide.csv --format wide --label label", "--label"),
        ("survey.csv --format survey --item 1,why*", "--label"),
        ("long.json --no-header", "--no-header"),
        ("long.json --no-quotes", "--no-quotes"),
        ("sheets.xlsx --sheet ann --no-quotes", "--no-quotes"),
        ("wide.csv --format wide --annotator ann,bob --label label", "--annotator"),
        ("wide.csv --format wide --annotator @folder", "--annotator"),
        ("survey.csv --format survey --label absent", "--label"),
        ("survey.csv --format survey --label ? --item 1,2", "--item"),
        ("survey.csv --format survey --item @row", "--item"),
        ("counts.csv --format counts --annotator age", "--annotator"),
        ("mace.csv --format mace --label 1", "--label"),
        ("mace.csv --format mace --where 1=cat", "--where"),
        ("bare.csv --format ceka --item 1", "--item"),
        ("mturk.csv --annotator Input.split", "--annotator"),
        ("mturk.csv --item @row", "--item"),
        ("mturk.csv --workflow 7", "--workflow"),
        ("mturk.csv --format mturk --no-header", "--no-header"),
    ],
)
def test_a_refusal_names_the_flag(arguments, named):
    result = run(f"convert {arguments} -o out.csv")
    assert (result.exit_code, named in result.stderr) == (2, True), result.output


NAMING = "item annotator label question confidence distribution keep only without sheet gold_sheet workflow"
LAYOUTS = [("long.csv", "long"), ("wide.csv", "wide"), ("groups.csv", "survey"), ("counts.csv", "counts")]
FIXED = [("mace.csv", "mace"), ("bare.csv", "ceka"), ("qrels.txt", "qrels"), ("mturk.csv", "mturk")]


@pytest.mark.parametrize(
    ("load", "path", "layout"),
    [(str, *case) for case in LAYOUTS + FIXED]
    + [(pl.read_csv, *case) for case in LAYOUTS]
    + [(dd.read_csv, "long.csv", "long"), (str, "pairs.csv", None), (pl.read_csv, "pairs.csv", None)],
)
def test_no_layout_ignores_a_flag_that_names_something_absent(load, path, layout):
    data = load(path)
    read = partial(cv.aggregate, method="mv", format=layout) if layout else partial(cv.rank, method="win-rate")
    read(data)
    for name, value in (dict.fromkeys(NAMING.split(), "absent") | {"where": "absent=1"}).items():
        with pytest.raises((cv.InputError, cv.OptionError)):
            read(data, **{name: value})


def test_a_pattern_chooses_classes_or_questions():
    assert cv.read("counts.csv", format="counts", label="n_*").classes == ["n_cat", "n_dog"]
    Path("two.csv").write_text(LONG.replace("\n", ",big\n").replace("label,big", "q_pet,q_size"))
    assert list(cv.read("two.csv", label=["q_*"])) == ["q_pet", "q_size"]


def test_an_empty_row_keeps_its_position_and_a_lost_one_is_refused():
    Path("rows/ann.csv").write_text("pet\ncat\n\ncat\n\n\n")
    assert converted("rows --item @row --label pet") == VOTES - {("2", "ann", "dog")}
    Path("rows/ann.csv").write_text("pet\ncat\ncat\n")
    with pytest.raises(cv.InputError, match=r"bob\.csv.*ann\.csv") as caught:
        cv.read("rows", item="@row", label="pet")
    assert caught.value.code == "unequal-lengths"


@pytest.mark.parametrize("label", ["pet", ["pet"]])
def test_gold_goes_by_position_or_by_its_item_column(label):
    def labels(gold):
        Path("gold.csv").write_text(gold)
        return cv.aggregate("rows", item="@row", label=label, method="mv", gold="gold.csv").items["label"].to_list()

    assert labels("pet\n\ncat\ndog\n") == labels("item,pet\n2,cat\n3,dog\n") == ["cat", "cat", "dog"]
    with pytest.raises(cv.InputError) as caught:
        labels("id,pet\n3,dog\n")
    assert caught.value.code == "unequal-lengths"


JUDGED = pl.DataFrame(
    {
        "item": list("aabbcc"),
        "model": ["m"] * 6,
        "prompt": ["short", "long"] * 3,
        "label": ["cat", "dog", "dog", "cat", "fox", "fox"],
        "round": [1, 1, 2, 2, 3, 3],
    }
)
SOURCES = {
    "csv": lambda table: table.write_csv("table.csv") or "table.csv",
    "parquet": lambda table: table.write_parquet("table.parquet") or "table.parquet",
    "polars": lambda table: table,
    "pandas": lambda table: table.to_pandas(),
    "arrow": lambda table: table.to_arrow(),
    "dask": lambda table: dd.from_pandas(table.to_pandas(), npartitions=2),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_filters_rows_and_joins_annotators(source):
    table, options = SOURCES[source](JUDGED), {"annotator": ["model", "prompt"], "method": "mv"}
    items = cv.aggregate(table, where={"round": [1, 2]}, only=["m | short"], **options).items
    items = pl.DataFrame(items.compute() if source == "dask" else items)
    assert sorted(items.select("item", "label").rows()) == [("a", "cat"), ("b", "dog")]
    with pytest.raises(cv.InputError, match="'1', '2', '3'") as caught:
        cv.aggregate(table, where="round=4", **options)
    assert caught.value.code == "no-rows"


@pytest.mark.parametrize("source", ["csv", "polars", "pandas"])
def test_rows_are_numbered_before_they_are_left_out_and_those_are_counted(source):
    table = SOURCES[source](pl.DataFrame(SAID | {"lang": ["de", "en", "en"]}))
    result = cv.aggregate(table, item="@row", where="lang=en", method="mv")
    assert list(map(int, result.items["item"])) == [2, 3]
    assert result.votes.dropped == {"outside lang=en": 1}


@pytest.mark.parametrize("source", ["polars", "dask"])
@pytest.mark.parametrize("option", [{"no_header": True}, {"no_quotes": True}, {"annotator": "@folder"}, {"sheet": "a"}])
def test_a_table_in_memory_refuses_what_is_for_files(source, option):
    with pytest.raises(cv.OptionError) as caught:
        cv.aggregate(SOURCES[source](JUDGED), **option)
    assert caught.value.code == "unused-option"


def test_another_spelling_of_a_wanted_value_draws_a_warning():
    with pytest.warns(cv.CrowdvoteWarning, match="'EN'"):
        cv.aggregate(SAID | {"lang": ["EN", "en", "en"]}, item="@row", where="lang=en", method="mv")


def test_files_on_dask():
    JUDGED.write_parquet("table.parquet")
    result = run("aggregate table.parquet --engine dask --method mv --annotator prompt --where round=3 -o out.parquet")
    assert result.exit_code == 0, result.output
    assert pl.read_parquet("out.parquet").select("item", "votes").rows() == [("c", 2)]


@pytest.mark.parametrize("load", [str, pl.read_csv])
def test_pairs(load):
    ranking = cv.rank(load("pairs.csv"), where="split=test", annotator="model,prompt", method="win-rate")
    assert ranking.items["item"].to_list() == ["x", "y"]
    assert sorted(ranking.annotators["annotator"]) == ["m | a", "m | b"]
