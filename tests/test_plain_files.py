import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from crowds import frame
from hypothesis import given
from hypothesis import strategies as st

import crowdvote as cv
from crowdvote._read import delimited, source
from crowdvote._read.read import read_gold
from crowdvote._read.write import write_table
from crowdvote._votes.tables.options import ReadOptions

CLEAN = "item,annotator,label\n007,ana,café\n007,bo,thé\n7,ana,café\n7,bo,café\n"
ROWS = [("007", "ana", "café"), ("007", "bo", "thé"), ("7", "ana", "café"), ("7", "bo", "café")]
FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "tsv.gz"]

SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "pipes": lambda text: text.replace(",", "|"),
    "spaces": lambda text: text.replace(",", "  "),
    "sep line": lambda text: "sep=^\n" + text.replace(",", "^"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "markdown fence": lambda text: f"```csv\n{text}```",
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "gzip": lambda text: gzip.compress(text.encode()),
    "titles": lambda text: "Round 2\n\nExported on,2024-01-01,\n" + text,
    "empty rows and columns": lambda text: ",,,\n" + "".join(f",{line},\n,,,\n\n" for line in text.splitlines()),
    "saved index": lambda text: pd.read_csv(io.StringIO(text), dtype=str).to_csv(),
    "shouted header": lambda text: text.replace("item,", " ITEM ID ,").replace("label", "Label "),
    "stray spaces": lambda text: text.replace(",", " , ").replace("7 ", "7\u00a0"),
    "decomposed accents": lambda text: text.replace("é", "e\u0301", 1),
    "letter case": lambda text: text.replace("café", "CAFÉ", 1),
    "quoted": lambda text: "".join('"' + line.replace(",", '", "') + '"\n' for line in text.splitlines()),
    "header repeated": lambda text: text + text.splitlines()[0] + "\n",
}


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("clean", [CLEAN, "item,ana,bo\n007,café,thé\n7,café,café\n"], ids=["long", "wide"])
def test_votes_as_people_save_them(write, way, clean):
    assert cv.read(write("votes", SAVED_AS[way](clean))).to_table().rows() == ROWS


@pytest.mark.parametrize("way", sorted(SAVED_AS.keys() - {"letter case", "header repeated"}))
def test_gold_as_people_save_it(write, way):
    gold = read_gold(write("gold", SAVED_AS[way]("item,label\n007,café\n7,thé\n")))
    assert (gold.items.to_list(), gold.labels.to_list()) == (["007", "7"], ["café", "thé"])


def test_a_wide_sheet_with_gaps_text_and_gold(write):
    text = "id,tweet,ana,bo,gold\nx,it was good enough,1,1.0,1\ny,not so very good,2,,2\nz,no view on this,,,1\n"
    votes = cv.read(write("wide.csv", text))
    assert (votes.to_table().rows(), votes.n_items) == ([("x", "ana", "1"), ("x", "bo", "1"), ("y", "ana", "2")], 3)
    assert any("Not read as annotators: 'tweet', 'gold'" in note for note in votes.notes)
    assert cv.read(write("wide.csv", text), annotator="ana,gold").annotator.ids.to_list() == ["ana", "gold"]


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("a,b,c\nx,w1,cat\nx,w2,dog\ny,w1,cat\ny,w2,cat\n", "item='[ab]', annotator='[ab]', label='c'"),
        ("item,cat,dog\nx,3,0\ny,1,2\nz,2,1\n", "format='counts'"),
        ("item,ana,bo,language\nx,a,a,en\ny,b,a,en\nz,b,b,fr\n", "'language' share no label"),
        ("item,ana,ana\nx,a,a\ny,b,a\n", "repeats another"),
        ("item,annotator,label,label\nx,w,a,b\n", "ambiguous"),
        ("x,a,b\ny,b,a\nz,a,b\n", "header"),
        ('{"item": 1, "annotator": 1, "label": ["a", "b"]}\n', "several values"),
    ],
)
def test_an_unclear_table_is_a_question(write, text, question):
    with pytest.raises(cv.InputError, match=question):
        cv.read(write("votes", text))


def test_a_row_of_totals_is_no_item(write):
    votes = cv.read(write("w.csv", "id,ana,bo\nx,1,1\ny,2,1\nz,2,2\nTotal,5,4\n"))
    assert (votes.classes, votes.dropped) == (["1", "2"], {"closing row 'Total'": 1})


def test_counts(write):
    votes = cv.read(write("c.csv", "name,dog,cat,fox\nx,3,0,0\ny,0,0,0\nz,1,2,0\n"), format="counts")
    assert (votes.classes, votes.counts().tolist()) == (["cat", "dog", "fox"], [[0, 3, 0], [0, 0, 0], [2, 1, 0]])


def test_a_file_per_annotator_and_several_batches(write):
    ana, bo = write("ana.csv", "item,label\n007,café\n7,café\n"), write("bo.tsv", "Task\tAnswer\n007\tthé\n7\tcafé\n")
    assert sorted(cv.read([ana, bo]).to_table().rows()) == ROWS
    assert len(cv.read([write("1.csv", CLEAN), write("2.jsonl", '{"task": "8", "worker": "cy", "label": "thé"}')])) == 5
    with pytest.raises(cv.InputError, match="also called 'ana'"):
        cv.read([ana, write("later/ana.csv", "item,label\n8,thé\n")])


def test_json_as_pandas_writes_it(write):
    for orient in ("records", "columns"):
        assert cv.read(write("v.json", frame(ROWS).to_pandas().to_json(orient=orient))).to_table().rows() == ROWS


def test_workbook_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for title, rows in (
        ("votes", [["Round 2"], [], ["item", "ana", "bo"], [1, 2.0, "2"], [2, 1, None]]),
        ("gold", [["item", "label"], [1, 1]]),
    ):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(cv.InputError, match=r"'votes', 'gold'\. Choose one with sheet="):
        cv.read(path)
    assert cv.read(path, sheet="votes").to_table().rows() == [("1", "ana", "2"), ("1", "bo", "2"), ("2", "ana", "1")]
    with pytest.raises(cv.InputError, match=r"row 5 .*'1'") as caught:
        cv.read(path, sheet="votes", classes=[2])
    assert caught.value.code == "unknown-label"
    assert read_gold(path, ReadOptions(gold_sheet="gold")).labels.to_list() == ["1"]


def test_case_markers_and_declared_classes(write):
    path = write("v.csv", "item,annotator,label\n1,a,Yes\n1,b,yes\n2,a,yes\n2,b,-1\n3,a,no\n3,b,NA\n")
    with pytest.warns(cv.CrowdvoteWarning, match="'NA', '-1' counted as a class"):
        assert "Merged 'Yes' into 'yes'" in cv.read(path).notes[0]
    votes = cv.read(path, missing=[-1, "NA"], keep_case=True)
    assert (votes.classes, votes.dropped) == (["no", "Yes", "yes"], {"marked as missing": 2})
    assert cv.read(path, missing=[-1, "NA"], classes=["YES", "maybe", "no"]).classes == ["YES", "maybe", "no"]
    with pytest.raises(cv.InputError, match=r"v\.csv: line 5 .*'-1'") as caught:
        cv.read(path, classes=["yes", "no", "NA"])
    assert caught.value.code == "unknown-label"


def test_a_formula_stays_text(run, write):
    run("aggregate", write("v.csv", "item,annotator,label\n=1+1,a,=cmd()\n{=A1},a,<r>x</r>\n"), "-o", "out.xlsx")
    cells = [cell for row in openpyxl.load_workbook("out.xlsx").active["A2:B3"] for cell in row]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ("=1+1", "=cmd()", "{=A1}", "<r>x</r>")
    ]


def test_typed_files_keep_their_types(tmp_path):
    table = frame([(1, 5, True), (2, 5, False)])
    for ending in ("parquet", "jsonl"):
        write_table(table, tmp_path / f"v.{ending}")
        assert cv.read(tmp_path / f"v.{ending}").to_table().schema == table.schema


def test_quotes_that_begin_deep_in_a_large_file(write, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 100)
    text = "item,annotator,label\n" + "".join(f"{n},w,a\n\n" for n in range(300)) + '"x,\ny",w,a\n5" nail,w,b\n'
    assert cv.read(write("v.csv", text)).item.ids.to_list() == [*map(str, range(300)), "x,\ny", '5" nail']
    with pytest.raises(cv.InputError, match=r"line 604 .*'b'") as caught:
        cv.read(write("v.csv", text), classes=["a"])
    assert caught.value.code == "unknown-label"


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("votes.csv", content)
    return packed.getvalue()


def far_flung_workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "item", "stray"
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: '{"a":' * 65 + "1" + "}" * 65, "64 levels"),
        (lambda: "[" * 100_000, "64 levels"),
        (lambda: CLEAN + "8,a," + "x" * (2**24 + 1) + "\n", "16,777,216 characters"),
        (lambda: json.dumps({"item": 1, "annotator": 1, "label": "x" * (2**24 + 1)}), "16,777,216 characters"),
        (lambda: gzip.compress(b"0" * 2**24), "300 times"),
        (lambda: zipped("0" * 2**24), "300 times"),
        (lambda: CLEAN + "".join(f"{n},{who},{n // 2}\n" for n in range(20_002) for who in "ab"), "10,000 classes"),
        (far_flung_workbook, "100,000,000 cells"),
    ],
)
def test_limits(write, make, limit, monkeypatch):
    monkeypatch.setattr(source, "EXPANSION_ALLOWANCE", 2**20)
    with pytest.raises(cv.InputError, match=limit):
        cv.read(write("big", make()))


TEXT = st.text(st.sampled_from([*"ab07.-=,;|\t\n\"'\\#{[é猫 _"]), min_size=1, max_size=6).filter(
    lambda text: text == text.strip()
)
WORDS = st.one_of(TEXT, st.sampled_from(["NA", "None", "null", "label", "task", "1", "1.0", "007", "true", "sep=;"]))


@pytest.mark.parametrize("ending", FORMATS)
@given(rows=st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=8))
def test_any_table_survives_each_format(tmp_path_factory, ending, rows):
    path = tmp_path_factory.mktemp("table") / f"votes.{ending}"
    write_table(frame(rows), path)
    assert cv.read(path, duplicates="keep", keep_case=True).to_table().rows() == rows


@pytest.mark.parametrize("ending", FORMATS)
@given(data=st.data())
def test_damaged_files_raise_only_our_errors(tmp_path_factory, ending, data):
    path = tmp_path_factory.mktemp("damaged") / f"votes.{ending}"
    write_table(frame(ROWS), path)
    whole = path.read_bytes()
    start, end = sorted(data.draw(st.integers(0, 10_000)) * len(whole) // 10_000 for _ in range(2))
    path.write_bytes(
        whole[:start]
        + data.draw(st.binary(max_size=4))
        + data.draw(st.sampled_from([whole[end:], whole[start + 1 :], b""]))
    )
    try:
        assert isinstance(cv.read(path).to_table(), pl.DataFrame)
    except cv.InputError as error:
        assert str(error).startswith(str(path))  # noqa: PT017


def test_a_wide_table_of_whole_numbers_says_that_it_may_be_counts(write):
    hint = "If its numbers are counts of votes and not labels, pass --format counts."
    assert hint in cv.read(write("numbers.csv", "item,cat,dog\na,3,1\nb,0,2\nc,2,2\n")).notes
    assert hint not in cv.read(write("words.csv", "item,ana,bo\na,x,y\nb,y,y\n")).notes


def test_a_stray_number_on_an_ordinal_scale_draws_a_warning(write):
    path = write("v.csv", "item,annotator,label\na,ann,1\na,bob,2\nb,ann,99\nb,bob,4\nc,ann,5\nc,bob,5\n")
    with pytest.warns(cv.CrowdvoteWarning, match=r"'99' lies far from the other labels \(1 to 5\)"):
        cv.read(path, scale="ordinal")
    assert cv.aggregate(path, scale="ordinal", missing=["99"]).items["rating"].max() <= 5


@pytest.mark.parametrize(("name", "what"), [("labels.csv", "labels that crowdvote wrote"), ("gold.csv", "gold")])
def test_a_result_or_gold_among_the_annotators_files_draws_a_warning(name, what, write, tmp_path):
    files = [write(f"{who}.csv", "item,label\na,cat\nb,dog\n") for who in ("ann", "bob")]
    labels = cv.aggregate(files).items
    (labels.select("item", "label") if what == "gold" else labels).write_csv(tmp_path / name)
    with pytest.warns(cv.CrowdvoteWarning, match=f"{name}: this looks like {what}, but counts as an annotator"):
        cv.read(tmp_path)


def test_cells_of_a_workbook_that_have_no_value_draw_a_warning(tmp_path):
    book = openpyxl.Workbook()
    for row in (["item", "ann", "bob"], ["a", "cat", "=B2"], ["b", "dog", "#N/A"], ["c", "dog", "dog"]):
        book.active.append(row)
    book.save(tmp_path / "v.xlsx")
    with pytest.warns(cv.CrowdvoteWarning, match="read 2 cells with an error .* starting at C2"):
        assert len(cv.read(tmp_path / "v.xlsx")) == 4


def test_annotators_who_differ_only_in_case_draw_a_warning(write):
    with pytest.warns(cv.CrowdvoteWarning, match="'Ann', 'ann' count as different annotators"):
        assert cv.read(write("v.csv", "item,annotator,label\na,Ann,cat\na,ann,dog\na,bob,dog\n")).n_annotators == 3


@pytest.mark.parametrize(("ending", "is_cut"), [('"x"},]', False), ('"x",}]', False), ('"x"}', True), ("tru", True)])
def test_only_unfinished_json_is_called_cut_short(write, ending, is_cut):
    with pytest.raises(cv.InputError, match="line 1") as caught:
        cv.read(write("v.json", '[{"item": 1, "annotator": "a", "label": ' + ending))
    assert ("cut short" in str(caught.value)) == is_cut
