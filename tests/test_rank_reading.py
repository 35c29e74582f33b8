"""`rank` on platforms' exports, and with the reading options that the other commands take."""

import json
import zipfile

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdvote as cv

TASKS = [("elm", "fir"), ("fir", "oak"), ("oak", "elm")]
ANSWERS = [(0, "ann", "left"), (0, "bob", "left"), (1, "ann", "left"), (1, "bob", "right"), (2, "ann", "right")]
RATES = {"elm": 1, "oak": 1 / 3, "fir": 1 / 4}


def csv(header, rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in (header.split(), *rows))


def rows(answers=ANSWERS):
    return [(task, who, *TASKS[task], *rest) for task, who, *rest in answers]


def label_studio(answers=ANSWERS, fields=("left", "right"), **more):
    def annotation(who, side):
        return {"completed_by": who, "result": [{"from_name": "best", "type": "pairwise", "value": {"selected": side}}]}

    tasks = [
        {
            "id": task,
            "data": dict(zip(fields, pair, strict=True)) | {name: values[task] for name, values in more.items()},
            "annotations": [annotation(who, side) for number, who, side in answers if number == task],
        }
        for task, pair in enumerate(TASKS)
    ]
    return json.dumps(tasks)


def mturk(answers=ANSWERS, columns="Input.model_a Input.model_b Answer.best"):
    return csv(f"HITId WorkerId {columns}", rows(answers))


def rates(pairs, **options):
    return dict(cv.rank(pairs, method="win-rate", **options).items.select("item", "strength").rows())


def winners(ranking):
    return dict(ranking.items.filter(rank=1).select("question", "item").rows())


EXPORTS = {
    "label-studio.json": label_studio(),
    "label-studio.csv": csv(
        "id annotator left right choice annotation_id lead_time", [(*row, at, 1) for at, row in enumerate(rows())]
    ),
    "mturk.csv": mturk(),
    "mturk-winners.csv": mturk([(task, who, TASKS[task][side == "right"]) for task, who, side in ANSWERS]),
    "mturk-radio.csv": mturk(
        [(task, who, side == "left", side == "right") for task, who, side in ANSWERS],
        "Input.image_a Input.image_b Answer.best.left Answer.best.right",
    ),
    "toloka.tsv": csv("ASSIGNMENT:task_id ASSIGNMENT:worker_id INPUT:left INPUT:right OUTPUT:result", rows(), "\t"),
    "appen.csv": csv("_unit_id _worker_id system1 system2 better", rows()),
    "prodigy.jsonl": "\n".join(
        json.dumps(
            {"_input_hash": task, "_session_id": who, "meta": {"a": a, "b": b}, "accept": [side], "answer": "accept"}
        )
        for task, who, a, b, side in rows()
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_ranks_as_its_plain_table(name, write):
    plain = cv.rank(write("plain.csv", csv("task annotator left right label", rows())))
    export = cv.rank(write(name, EXPORTS[name]))
    assert_frame_equal(export.items, plain.items)
    assert_frame_equal(export.annotators, plain.annotators)


@pytest.mark.parametrize(
    ("text", "left", "right"),
    [
        (label_studio(fields=("old", "new")), "old", "new"),
        (mturk(columns="Input.old Input.new Answer.best"), "old", "new"),
        (mturk(columns="Input.old Input.new Answer.best").replace("left", "old"), "Input.old", "Input.new"),
    ],
)
def test_fields_with_unusual_names_are_asked_for(text, left, right, write):
    with pytest.raises(cv.InputError, match=r"\.old") as caught:
        cv.rank(path := write("export.txt", text))
    assert caught.value.code == "no-column"
    assert rates(path, left=left, right=right) == pytest.approx(RATES)


def test_rejected_marked_and_repeated_answers_are_counted(write):
    more = [(2, "eve", "left", "Rejected"), (2, "bob", "skip", "Approved"), (2, "ann", "left", "Approved")]
    answers = [(*answer, "Approved") for answer in ANSWERS] + more
    path = write("batch.csv", mturk(answers, "Input.a Input.b Answer.best AssignmentStatus"))
    with pytest.raises(cv.InputError, match=r"task '2'.*'oak'.*'elm'.*'skip'"):
        cv.rank(path)
    assert rates(path, missing=["skip"], duplicates="first") == pytest.approx(RATES)
    assert rates(path, missing=["skip"])["elm"] == pytest.approx(2 / 3)
    assert rates(path, missing=["skip"], duplicates="keep")["elm"] == 3 / 4
    assert rates(path, missing=["skip"], format="long", left="a", right="b", label="best")["elm"] == 3 / 5
    summary = cv.rank(path, missing=["skip"]).summary()
    for reason in ("rejected", "marked as missing", "repeated answer"):
        assert f"1 {reason}" in summary


def test_an_export_in_memory_drops_rejected_rows_and_keeps_its_types():
    columns = {"Input.a": [10, 2, 2], "Input.b": [2, 7, 10], "Answer.best": [10, 2, 2]}
    table = {"HITId": list("hij"), "WorkerId": ["w"] * 3, "AssignmentStatus": ["Approved", "Approved", "Rejected"]}
    with pytest.warns(cv.CrowdvoteWarning, match="1 rejected"):
        items = cv.rank(pd.DataFrame(table | columns), method="win-rate").items
    assert dict(zip(items["item"], items["strength"], strict=True)) == {10: 1, 2: 1 / 2, 7: 0}
    assert isinstance(items, pd.DataFrame)


@pytest.mark.filterwarnings("error:.*has two votes")
@pytest.mark.parametrize("label", ["best", ["best"]])
def test_an_export_may_have_one_vote_per_task_and_many_winners(label, write):
    tasks = [(n, f"w{n % 3}", f"m{n}", f"m{(n + 1) % 30}", f"m{n}") for n in range(30)]
    path = write("batch.csv", csv("HITId WorkerId Input.a Input.b Answer.best", tasks))
    assert cv.rank(path, label=label, method="win-rate").items["strength"].to_list() == [1 / 2] * 30


def test_an_exports_fields_name_the_prompt_and_the_question(write):
    path = write("tasks.json", label_studio(item=["p", "p", "q"], question=["wit", "tact", "wit"]))
    table = pl.DataFrame(rows(), ["task", "annotator", "left", "right", "label"], orient="row").with_columns(
        item=pl.Series(list("ppppq")), question=pl.Series(["wit", "wit", "tact", "tact", "wit"])
    )
    options = {"item": "item", "question": "question"}
    assert_frame_equal(cv.rank(path, **options).items, cv.rank(table, **options).items)


@pytest.mark.parametrize("options", [{"label": ["wit", "tact"]}, {"all_questions": True}])
@pytest.mark.parametrize("source", ["export", "file", "table"])
def test_each_question_gets_a_ranking(source, options, write):
    answers = [(0, who, "left", "fir", sure) for who, sure in (("ann", "yes"), ("bob", "no"))]
    text = csv("task annotator a b wit tact sure", rows(answers))
    if source == "export":
        text = mturk(answers, "Input.a Input.b Answer.wit Answer.tact Answer.sure")
    path = write("votes.csv", text)
    ranking = cv.rank(pl.read_csv(path) if source == "table" else path, **options)
    assert winners(ranking) == {"wit": "elm", "tact": "fir"}
    assert ("'sure'" in ranking.summary()) == ("all_questions" in options)


def test_several_pairs_in_a_hit(write):
    header = "HITId WorkerId Input.id1 Input.a1 Input.b1 Input.id2 Input.a2 Input.b2 Answer.q1 Answer.q2"
    hits = [("h", who, 0, *TASKS[0], 1, *TASKS[1], "left", side) for who, side in (("ann", "left"), ("bob", "right"))]
    found = rates(write("batch.csv", csv(header, hits)), item="id*", left="a*", right="b*", label="q*")
    assert found == {"elm": 1, "oak": 1 / 2, "fir": 1 / 4}


def test_an_archive_with_an_export_per_annotator(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in ("ann", "bob"):
            archive.writestr(
                f"{name}.json", label_studio([(task, 1, side) for task, who, side in ANSWERS if who == name])
            )
    ranking = cv.rank(tmp_path / "all.zip", annotator="@file")
    assert ranking.annotators.select("annotator", "comparisons").rows() == [("ann", 3), ("bob", 2)]


def test_the_command_reads_an_export_from_a_file_or_a_pipe(run, write):
    from_file = run("rank", write("tasks.json", label_studio())).stdout
    assert from_file.splitlines()[1].startswith("elm,")
    assert run("rank", "-", stdin=label_studio()).stdout == from_file


@pytest.mark.filterwarnings("error")
def test_a_table_with_timestamps_is_not_taken_for_a_form(write):
    stamped = [("2024/05/31 2:30:00 PM EST", *row[2:]) for row in rows()]
    assert rates(write("pairs.csv", csv("Timestamp left right winner", stamped))) == pytest.approx(RATES)


@pytest.mark.parametrize(
    ("keyword", "value"),
    [("scale", "ordinal"), ("classes", "a"), ("multiple", "|"), ("keep", "a"), ("gold_sheet", "a")],
)
def test_options_that_cannot_apply_are_refused(keyword, value, run, write):
    path, flag = write("batch.csv", mturk()), f"--{keyword.replace('_', '-')}"
    with pytest.raises(cv.OptionError, match=f"{keyword}="):
        cv.rank(path, **{keyword: value})
    assert flag in run("rank", path, flag, value, code=2).stderr


def test_a_mistyped_keyword_is_named_with_the_nearest(write):
    with pytest.raises(cv.OptionError, match="'label'") as caught:
        cv.rank(write("batch.csv", mturk()), lable="best")
    assert caught.value.code == "unknown-keyword"


def test_the_header_of_a_joined_file_is_no_comparison_even_after_a_byte_order_mark(tmp_path):
    one = "\ufeffleft,right,label\noak,elm,oak\nelm,oak,left\n"
    (path := tmp_path / "joined.csv").write_text(2 * one, "utf-8")
    assert cv.rank(path).items.select("item", "comparisons").rows() == [("elm", 4), ("oak", 4)]
