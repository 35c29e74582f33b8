"""Spans and boxes in plain tables, through the API and the command."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdvote as cv
from crowdvote._kinds.marks.reading import MOST_MARKS

pytestmark = pytest.mark.filterwarnings("error::crowdvote.CrowdvoteWarning")

EDGES = {"spans": ["start", "end"], "boxes": ["x", "y", "width", "height"]}
ADA, BANK, ENGLAND = [0, 12, "person"], [21, 36, "org"], [29, 36, "place"]
CAT, DOG = [10, 10, 50.5, 40, "cat"], [20, 15, 50, 40, "dog"]  # their IoU is a half
VOTES = {
    "spans": {
        "a": {"ann": [ADA, BANK, ENGLAND], "bob": [ENGLAND, BANK, ADA], "cy": [[4, 12, "person"], ENGLAND, BANK]},
        "b": {"ann": [], "bob": [], "cy": []},
        "c": {"ann": [[0, 5, "place"]], "bob": [[0, 5, "place"]]},
    },
    "boxes": {
        "a": {"ann": [CAT, DOG], "bob": [DOG, CAT], "cy": [[12, 10, 48.5, 40, "cat"], DOG]},
        "b": {"ann": [], "bob": [], "cy": []},
        "c": {"ann": [[5, 5, 20, 20, "cat"]], "bob": [[5, 5, 20, 20, "cat"]]},
    },
}
MERGED = {
    "spans": {"a": [ADA, BANK, ENGLAND], "b": [], "c": [[0, 5, "place"]]},
    "boxes": {"a": [CAT, DOG], "b": [], "c": [[5, 5, 20, 20, "cat"]]},
}
both_kinds = pytest.mark.parametrize("kind", EDGES)


def records(votes):
    return [{"item": item, "annotator": who, "label": marks} for item in votes for who, marks in votes[item].items()]


def in_cells(votes):
    return pl.DataFrame([row | {"label": json.dumps(row["label"])} for row in records(votes)])


def in_rows(votes, kind="spans"):
    names = [*EDGES[kind], "label"]
    rows = [
        row | dict(zip(names, mark, strict=True))
        for row in records(votes)
        for mark in row["label"] or [[None] * len(names)]
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def marks_in(table):
    """Each item's marks, from a result's table or the command's output."""
    table = pl.read_csv(io.StringIO(table.stdout)) if hasattr(table, "stdout") else pl.DataFrame(table)
    found = {}
    for item, *mark in table[:, : table.columns.index("confidence")].rows():
        found.setdefault(item, []).extend([mark] if mark[0] is not None else [])
    return found


def merged(votes, kind="spans", **options):
    return marks_in(cv.aggregate(votes, kind=kind, **options).items)


def refusal(call, *arguments, **options):
    with pytest.raises(cv.CrowdvoteError) as caught:
        call(*arguments, **options)
    return caught.value


@both_kinds
@pytest.mark.parametrize("library", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("shape", ["rows", "cells", "wide"])
def test_every_table_gives_the_same_marks(kind, shape, library, run, tmp_path):
    table = in_rows(VOTES[kind], kind) if shape == "rows" else in_cells(VOTES[kind])
    table = table.pivot("annotator", index="item") if shape == "wide" else table
    items = cv.aggregate(library(table.to_dict(as_series=False)), kind=kind).items
    assert isinstance(items, library)
    assert list(items.columns) == ["item", *EDGES[kind], "label", "confidence", "votes"]
    assert marks_in(items) == MERGED[kind]
    assert list(items["votes"][-2:]) == [3, 2]  # all saw nothing in b, and cy did not see c
    table.write_csv(tmp_path / "votes.csv")
    assert (
        pl.read_csv(io.StringIO(run("aggregate", "votes.csv", "--kind", kind).stdout)).rows()
        == pl.DataFrame(items).rows()
    )


@both_kinds
@pytest.mark.parametrize("form", ["jsonl", "parquet", "polars", "pandas", "printed"])
def test_lists_of_objects_are_read_and_an_empty_one_is_a_vote(kind, form, tmp_path):
    names = [*EDGES[kind], "label"]
    rows = records(VOTES[kind])
    for row in rows:
        row["found"] = [dict(zip(names, mark, strict=True)) for mark in row.pop("label")]
    data = (pd.DataFrame if form in ("pandas", "printed") else lambda rows: pl.read_json(json.dumps(rows).encode()))(
        rows
    )
    writers = {"jsonl": "write_ndjson", "parquet": "write_parquet", "printed": "to_csv"}
    if form in writers:
        getattr(data, writers[form])(data := tmp_path / f"votes.{form.replace('printed', 'csv')}")
    items = cv.aggregate(data, kind=kind).items
    assert marks_in(items) == MERGED[kind]
    assert list(items["votes"][-2:]) == [3, 2]


@both_kinds
def test_votes_are_made_from_a_row_per_mark(kind):
    votes = cv.Votes.from_long(in_rows(VOTES[kind], kind), kind=kind)
    assert (len(votes), marks_in(cv.aggregate(votes).items)) == (8, MERGED[kind])


def test_an_empty_list_is_still_no_vote_for_a_class(write):
    rows = records({"a": {"ann": ["cat"], "bob": [], "cy": ["cat"]}})
    votes = cv.read(write("votes.jsonl", "\n".join(map(json.dumps, rows))))
    assert (len(votes), votes.dropped) == (2, {"no label": 1})


@both_kinds
def test_the_order_of_rows_changes_nothing(kind):
    table = in_rows(VOTES[kind], kind)
    results = [cv.aggregate(table.sample(fraction=1, shuffle=True, seed=seed), kind=kind).items for seed in range(3)]
    assert len({tuple(items.sort("item", maintain_order=True).rows()) for items in results}) == 1


def test_marking_nothing_counts_against_a_mark_and_not_seeing_it_does_not():
    votes = {f"i{number}": dict.fromkeys("pqrs", (ADA,)) for number in range(10)}
    votes |= {"seen": {"p": [BANK], "q": [], "r": [], "s": []}, "unseen": {"p": [BANK]}}
    found = merged(in_rows(votes))
    assert (found["seen"], found["unseen"]) == ([], [BANK])


def test_a_job_in_which_nothing_is_marked():
    assert merged(in_rows({"b": VOTES["spans"]["b"]})) == {"b": []}


def test_spaces_at_the_edges_of_a_span_do_not_count():
    table = in_rows({"a": {"ann": [[1, 5, "x"]], "bob": [[2, 6, "x"]], "cy": [[1, 6, "x"]]}})
    items = cv.aggregate(table.with_columns(text=pl.lit("😀 Ada\u00a0won")), kind="spans").items
    assert items.select("start", "end", "votes", "text").rows() == [(2, 5, 3, "😀 Ada\u00a0won")]


def test_a_column_of_each_spans_own_words_is_not_the_items_text():
    table = in_rows({"a": {"ann": [[21, 25, "org"]], "bob": [[21, 25, "org"]]}}).with_columns(text=pl.lit("Bank"))
    assert merged(table) == {"a": [[21, 25, "org"]]}


def test_the_columns_may_have_other_usual_names():
    table = in_rows({"a": {"ann": [[0, 4, "x"]], "bob": [[0, 3, "x"]]}}).with_columns(Text=pl.lit("Ada won"))
    table = table.rename({"item": "doc", "start": "start_offset", "end": "end_offset", "label": "entity"})
    assert cv.aggregate(table, kind="spans").items.select("end", "label", "Text").rows() == [(3, "x", "Ada won")]


def test_a_text_that_differs_within_an_item_draws_a_warning():
    table = in_rows({"c": VOTES["spans"]["c"]}).with_columns(text=pl.Series(["Paris won", "Paris lost"]))
    with pytest.warns(cv.CrowdvoteWarning, match="'text'"):
        assert merged(table) == {"c": [[0, 5, "place"]]}


def test_offsets_that_count_tokens_draw_a_warning():
    table = in_rows({f"i{number}": {"ann": [[0, 2, "x"]], "bob": [[0, 2, "x"]]} for number in range(10)})
    with pytest.warns(cv.CrowdvoteWarning, match="tokens"):
        merged(table.with_columns(text=pl.lit("Ada Lovelace won")))
    for text in ("Al won", "東京は大きい"):
        assert merged(table.with_columns(text=pl.lit(text)))["i0"] == [[0, 2, "x"]]


def test_labels_that_differ_only_in_case_draw_a_warning():
    with pytest.warns(cv.CrowdvoteWarning, match="'PER', 'per'"):
        merged(in_rows({"a": {"ann": [[0, 3, "PER"]], "bob": [[0, 3, "per"]]}}))


def test_the_marks_of_several_questions_are_not_pooled():
    table = in_rows(VOTES["spans"])
    both = pl.concat([table.with_columns(question=pl.lit(name)) for name in "pq"])
    assert refusal(merged, both).code == "doubtful-reading"
    assert merged(both.filter(question="p")) == MERGED["spans"]
    items = cv.aggregate(both, kind="spans", question="question").items
    assert marks_in(items.filter(question="q").drop("question")) == MERGED["spans"]


@pytest.mark.parametrize(("item", "kept"), [("item", ["image", "image_width"]), ("image", ["image_width"])])
def test_the_image_is_kept_unless_it_names_the_item(item, kept):
    table = in_rows(VOTES["boxes"], "boxes").with_columns(image=pl.col("item"), image_width=640)
    items = cv.aggregate(table if item == "item" else table.drop("item"), kind="boxes").items
    assert (items.columns[8:], marks_in(items)) == (kept, MERGED["boxes"])


@pytest.mark.parametrize("label", [7, "007", 'a "b", [c]\\', "NA", "é😀"])
def test_a_label_comes_back_as_it_went_in(label):
    votes = {"a": {"ann": [[0, 3, label]], "bob": [[0, 3, label]]}}
    assert merged(in_rows(votes)) == merged(in_cells(votes)) == {"a": [[0, 3, label]]}


def test_marks_need_no_label():
    assert merged(in_rows(VOTES["spans"]).drop("label"))["c"] == [[0, 5, None]]


@both_kinds
def test_converted_votes_read_back(kind, run, tmp_path):
    in_rows(VOTES[kind], kind).write_csv(tmp_path / "votes.csv")
    run("convert", "votes.csv", "--kind", kind, "-o", "plain.csv")
    assert merged("plain.csv", kind) == MERGED[kind]


# Gold, reviews and saved models


@both_kinds
@pytest.mark.parametrize("form", ["mapping", "rows", "cells", "csv", "jsonl"])
def test_gold_fixes_its_items(kind, form, tmp_path):
    right = {"b": [DOG if kind == "boxes" else BANK], "c": []}
    nested = {item: {"": marks} for item, marks in right.items()}
    rows = in_rows(nested, kind).drop("annotator")
    rows.write_csv(tmp_path / "gold.csv")
    (tmp_path / "gold.jsonl").write_text("\n".join(json.dumps({"item": item, "label": right[item]}) for item in right))
    tables = {"mapping": right, "rows": rows, "cells": in_cells(nested).drop("annotator")}
    gold = tables.get(form, tmp_path / f"gold.{form}")
    items = cv.aggregate(in_rows(VOTES[kind], kind), kind=kind, gold=gold).items
    assert marks_in(items) == MERGED[kind] | right
    assert items.filter(pl.col("item") != "a")["confidence"].to_list() == [1, 1]


def disputed_votes():
    votes = {f"i{number}": dict.fromkeys(["ann", "bob"], (ADA, BANK)) for number in range(10)}
    return in_rows(votes | {"open": {"ann": [ADA, BANK], "bob": [ADA]}, "empty": {"ann": [], "bob": []}})


@pytest.mark.parametrize("answer", [[ADA, [29, 36, "org"]], []])
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_review_lists_disputed_marks_apart_and_comes_back(answer, ending, run, tmp_path):
    disputed_votes().write_csv(tmp_path / "votes.csv")
    run("next", "votes.csv", "--kind", "spans", "--reviews", 5, "-o", f"sheet.{ending}")
    sheet = (pl.read_csv if ending == "csv" else pl.read_ndjson)(path := tmp_path / f"sheet.{ending}")
    (row,) = sheet.rows(named=True)
    assert (row["item"], json.loads(row["settled"]), json.loads(row["disputed"])) == ("open", [ADA], [BANK])
    sheet = sheet.with_columns(label=pl.lit(json.dumps(answer)))
    (sheet.write_csv if ending == "csv" else sheet.write_ndjson)(path)
    assert marks_in(run("aggregate", "votes.csv", "--kind", "spans", "--reviewed", path))["open"] == answer
    assert "open" not in run("next", "votes.csv", "--kind", "spans", "--reviews", 5, "--reviewed", path).stdout


@pytest.mark.parametrize("trusted", ["ann", "bob"])
def test_gold_informs_the_weights(trusted):
    own = {"ann": [[0, 10, "x"]], "bob": [[3, 13, "x"]]}
    votes = in_rows({f"i{number}": own for number in range(20)})
    assert merged(votes, gold={f"i{number}": own[trusted] for number in range(19)})["i19"] == own[trusted]


def test_a_saved_model_brings_its_weights_to_a_later_batch(run, tmp_path):
    own = {"ann": [[0, 10, "x"]], "bob": [[3, 13, "x"]]}
    later = {"ann": [[20, 30, "new"]], "bob": [[23, 33, "new"]]}
    batch = in_cells({"z": later, "y": {"stranger": [ADA]}})
    batch.write_csv(tmp_path / "batch.csv")
    for trusted in own:
        votes = in_rows({f"i{number}": own for number in range(20)})
        gold = {f"i{number}": own[trusted] for number in range(19)}
        cv.aggregate(votes, kind="spans", gold=gold).model.save(tmp_path / "model")
        expected = {"z": later[trusted], "y": [ADA]}
        assert marks_in(cv.load(tmp_path / "model").predict(batch).items) == expected
        assert marks_in(run("aggregate", "batch.csv", "--model", "model")) == expected


def test_a_model_refuses_another_kind(run, tmp_path):
    in_rows(VOTES["boxes"], "boxes").write_csv(tmp_path / "boxes.csv")
    cv.aggregate(in_rows(VOTES["spans"]), kind="spans").model.save(tmp_path / "model")
    assert "--kind spans" in run("aggregate", "boxes.csv", "--kind", "boxes", "--model", "model", code=2).stderr


# Bad input


@pytest.mark.parametrize(
    ("kind", "rows", "says"),
    [
        ("spans", "start,end,label\n0,3,x\n5,2,x", "line 3 has a mark with start 5, end 2"),
        ("spans", "start,end,label\n0,3,x\n-1,2,x", "line 3 has a mark with start -1"),
        ("spans", "start,end,label\n0,3,x\n0,,x", "line 3"),
        ("spans", "start,end,label\n0,3,x\n0,three,x", "line 3"),
        ("spans", "start,end,label\n0,3,x\n0,inf,x", "line 3"),
        ("spans", "start,end,label\n0,3,x\n,,x", "line 3"),
        ("spans", 'label\n[]\n"[[0,3"', "line 3"),
        ("spans", "start,end,label,text\n0,3,x,😀 a\n0,4,x,😀 a", "past the 3 characters"),
        ("boxes", "x,y,width,height,label\n0,0,3,3,x\n0,0,-3,3,x", "line 3 has a mark with x 0, y 0, width -3"),
        ("boxes", "x,y,width,height,rotation,label\n0,0,3,3,0,x\n0,0,3,3,30,x", "line 3 has a rotated box"),
        ("boxes", "label\n[]\n\"[{'x':0,'y':0,'width':3,'height':3,'rotation':30}]\"", "line 3 has a rotated box"),
    ],
)
def test_a_bad_mark_is_refused_with_its_place(kind, rows, says, run, write):
    lines = zip(["item,annotator,", "a,ann,", "a,bob,"], rows.split("\n"), strict=True)
    path = write("votes.csv", "\n".join(map("".join, lines)))
    assert says in run("aggregate", path, "--kind", kind, code=2).stderr
    assert isinstance(refusal(merged, pl.read_csv(path), kind), cv.InputError)


@pytest.mark.parametrize(("mark", "code"), [([5, 2, "org"], "unknown-label"), ([0, 99, "org"], "offset")])
def test_a_bad_mark_in_the_gold_is_refused(mark, code):
    votes = in_rows(VOTES["spans"]).with_columns(text=pl.lit("x " * 20))
    assert refusal(merged, votes, gold={"a": [mark]}).code == code


def test_the_limit_is_on_the_marks_of_one_item():
    start = np.arange(MOST_MARKS + 1) * 2
    table = pl.DataFrame({"annotator": start % 3, "start": start, "end": start + 1, "label": "x"})
    assert refusal(merged, table.with_columns(item=0)).code == "limit"
    assert len(merged(table.with_columns(item=start // 20))) == MOST_MARKS // 10 + 1


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ('[[0, 5, "person"]]', "spans"),
        ("[[0, 5]]", "spans"),
        ("(0, 5, 'person')", "spans"),
        ('{"start": 0, "end": 5, "label": "person"}', "spans"),
        ('[{"start": 0, "end": 5, "label": "person"}]', "spans"),
        ('[[0, 5, 10, 10, "cat"]]', "boxes"),
    ],
)
def test_a_mark_in_a_label_cell_is_not_taken_for_a_class(cell, kind, run, tmp_path):
    table = pl.DataFrame({"item": list("aabb"), "annotator": ["ann", "bob"] * 2, "label": cell})
    table.write_csv(tmp_path / "votes.csv")
    assert f'kind="{kind}"' in str(refusal(cv.aggregate, table))
    assert f"--kind {kind}" in run("aggregate", "votes.csv", code=2).stderr
    assert merged(table, kind)["a"][0][:2] == [0, 5]
    assert cv.aggregate(table, classes=[cell]).labels_by_item() == {"a": cell, "b": cell}


@pytest.mark.parametrize(
    "labels",
    [
        ("[A]", "[B]"),
        ("(0, 5]", "(5, 10]"),
        ("[0, 5)", "[5, 10)"),
        ("[[A]]", "[[B]]"),
        ("[]", "[x] done"),
        ("[[1, 2]]", "3"),
    ],
)
def test_labels_with_brackets_are_still_classes(labels):
    table = {"item": list("aabb"), "annotator": ["ann", "bob"] * 2, "label": np.repeat(labels, 2).tolist()}
    assert tuple(cv.aggregate(table).labels_by_item().values()) == labels


@both_kinds
def test_a_row_per_mark_that_is_read_as_classes_draws_a_hint(kind, run, tmp_path):
    in_rows(VOTES[kind], kind).write_csv(tmp_path / "votes.csv")
    assert f"--kind {kind}" in run("aggregate", "votes.csv", code=None).stderr


def test_classes_of_clips_with_a_start_and_an_end_draw_none(run, write):
    path = write("votes.csv", "item,annotator,start,end,label\na,ann,0,5,x\na,bob,0,5,x\nb,ann,5,9,y\nb,bob,5,9,y\n")
    assert "--kind" not in run("aggregate", path).stderr


@both_kinds
@pytest.mark.parametrize("shape", ["rows", "cells"])
def test_inspect_offers_the_reading(kind, shape, run, tmp_path):
    (in_rows(VOTES[kind], kind) if shape == "rows" else in_cells(VOTES[kind])).write_csv(tmp_path / "votes.csv")
    assert f"  crowdvote aggregate votes.csv --kind {kind}" in run("inspect", "votes.csv").stdout.splitlines()


@pytest.mark.parametrize(
    "command",
    [
        "certify --gold gold.csv --accuracy 0.9",
        "audit --gold gold.csv",
        "estimate --gold gold.csv",
        "plan",
        "next --votes 2",
        "next --gold-sample 2 --focused",
        "aggregate --probabilities",
        "aggregate --method mv",
        "aggregate --ties abstain",
        "aggregate --goal balanced",
        "aggregate --classes person,org",
        "aggregate --multiple ,",
        "aggregate --scale ordinal",
        "aggregate --format counts",
        "aggregate --families families.csv",
        "aggregate --item-priors priors.csv",
        "aggregate --costs costs.csv",
    ],
)
def test_what_needs_classes_refuses_spans(command, run, write, tmp_path):
    in_rows(VOTES["spans"]).write_csv(tmp_path / "votes.csv")
    write("gold.csv", "item,label\na,[]\n")
    write("families.csv", "annotator,family\nann,one\nbob,one\n")
    write("priors.csv", "item,org,place\na,0.5,0.5\n")
    write("costs.csv", "true,label,cost\norg,place,2\n")
    name, *flags = command.split()
    result = run(name, "votes.csv", "--kind", "spans", *flags, code=2)
    assert ("spans" in result.stderr, result.stdout) == (True, "")


def test_python_refuses_them_too():
    dask = pytest.importorskip("dask.dataframe")
    table = in_cells(VOTES["spans"])
    result = cv.aggregate(table, kind="spans")
    assert refusal(result.labels_by_item).code == refusal(lambda: result.probabilities).code == "kind"
    assert refusal(lambda: result.classes).code == "kind"
    assert refusal(cv.aggregate, dask.from_pandas(table.to_pandas()), kind="spans").code == "kind"
