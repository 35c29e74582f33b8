"""Several questions in one run: the result, the saved model and the commands."""

import json

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT
from polars.testing import assert_frame_equal

import crowdvote as cv

REVIEWS, GOLD = ROOT / "examples/reviews.csv", ROOT / "examples/reviews-gold.csv"
WHOLE_JOB = ["--all-questions", "--multiple", "|", "--scale", "ordinal", "--keep", "text"]
QUESTIONS = ["spam", "stars", "topics=delivery", "topics=price", "topics=service"]


@pytest.fixture(scope="module")
def table():
    return pl.read_csv(REVIEWS)


@pytest.fixture(scope="module")
def result():
    return cv.aggregate(REVIEWS, all_questions=True, multiple="|", scale="ordinal", keep="text", gold=GOLD)


@pytest.mark.parametrize("method", ["auto", "mv", "dawid-skene"])
def test_each_question_is_labelled_as_it_would_be_alone(table, method):
    gold = pl.read_csv(GOLD)
    together = cv.aggregate(table, label=["spam", "stars"], gold=gold.drop("topics"), method=method)
    assert together.questions == ["spam", "stars"]
    for name in together.questions:
        alone = cv.aggregate(table, label=name, gold=gold.select("item", label=name), method=method)
        assert_frame_equal(together[name].items, alone.items)
        of_question = together.items.filter(question=name).drop("question")
        assert_frame_equal(of_question, alone.items.cast({"label": pl.String}))


def test_a_mixed_job_has_ratings_only_where_there_is_a_scale(result, table):
    assert result.questions == QUESTIONS
    assert result.items.columns == [
        *("question", "item", "label", "confidence", "votes", "tied", "rating", "rating_low", "rating_high", "text")
    ]
    assert result.items.drop_nulls("rating")["question"].unique().to_list() == ["stars"]
    assert dict(result.items.select("item", "text").rows()) == dict(table.select("item", "text").rows())
    with pytest.raises(cv.OptionError, match=r"result\[question\].classes"):
        _ = result.classes


def test_the_annotator_table_covers_all_questions_and_each(result):
    table = result.annotators
    assert table["question"].unique(maintain_order=True).to_list() == [None, *QUESTIONS]
    overall, each = table.filter(pl.col("question").is_null()), table.drop_nulls("question")
    ranges = each.group_by("annotator").agg(
        total=pl.sum("votes"), worst=pl.min("accuracy"), best=pl.max("accuracy"), stars=pl.max("severity")
    )
    joined = overall.join(ranges, "annotator")
    assert len(joined) == 8
    assert (
        joined.select((pl.col("votes") == pl.col("total")) & pl.col("accuracy").is_between("worst", "best"))
        .to_series()
        .all()
    )
    assert joined["severity"].to_list() == pytest.approx(joined["stars"].to_list())


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.Table])
def test_tables_keep_their_kind_and_types(kind):
    rows = {
        "item": [7, 7, 8, 8],
        "annotator": [1, 2, 1, 2],
        "a": [0, 0, 1, 1],
        "b": [5, 5, 6, 6],
        "n": [1.5, 1.5, 2, 2],
    }
    given = pa.table(rows) if kind is pa.Table else pd.DataFrame(rows)
    result = cv.aggregate(given, label=["a", "b"], keep="n", method="mv")
    assert isinstance(result.items, kind)
    assert isinstance(result.annotators, kind)
    found = pl.DataFrame(result.items).select("question", "item", "label", "n").rows()
    assert found == [("a", 7, 0, 1.5), ("a", 8, 1, 2.0), ("b", 7, 5, 1.5), ("b", 8, 6, 2.0)]


def test_a_saved_job_labels_a_batch_that_lacks_an_option(result, write, tmp_path):
    result.model.save(tmp_path / "job.model")
    model = cv.load(tmp_path / "job.model")
    assert_frame_equal(model.predict(result.votes, gold=pl.read_csv(GOLD)).items, result.items)
    batch = write("batch.csv", "item,annotator,topics\nx,w1,price\nx,w2,price\nx,new,price\n")
    labels = model.predict(cv.read(batch, label="topics", multiple="|")).labels_by_item()
    assert labels == {"topics=delivery": {"x": "no"}, "topics=price": {"x": "yes"}, "topics=service": {"x": "no"}}
    with pytest.raises(cv.InputError, match="does not know 'topics=parking'"):
        model.predict(cv.read(write("new.csv", "item,annotator,topics\nx,w1,parking\n"), label="topics", multiple="|"))


def test_families_need_not_answer_every_question():
    rows = [(item, who, "a" if who < "c" else "b", "x") for item in range(3) for who in "abcd"]
    table = pl.DataFrame(rows, ["item", "annotator", "question", "label"], orient="row")
    assert len(cv.aggregate(table, question="question", families={"a": 1, "b": 1}).items) == 6
    with pytest.raises(cv.InputError, match="none of its annotators"):
        cv.aggregate(table, question="question", families={"y": 1, "z": 1})


def test_a_warning_names_its_questions():
    table = {"item": [1, 1, 1], "annotator": list("abc"), "p": list("xxy"), "q": list("xxy"), "r": list("xxx")}
    with pytest.warns(cv.CrowdvoteWarning, match=r"'p', 'q': 1 class"):
        cv.aggregate(table, label=["p", "q", "r"], method="mv")


def test_the_commands_take_a_job(run, result, tmp_path):
    said = run("aggregate", REVIEWS, *WHOLE_JOB, "--gold", GOLD, "-o", "a.parquet", "--save-model", "m").stderr
    assert "'topics': 120 items, 3 options, 30 with gold" in said
    assert_frame_equal(pl.read_parquet(tmp_path / "a.parquet"), result.items)
    run("aggregate", REVIEWS, *WHOLE_JOB, "--gold", GOLD, "-o", "b.parquet", "--model", "m", "--annotators", "w.csv")
    assert_frame_equal(pl.read_parquet(tmp_path / "b.parquet"), result.items)
    assert "read as one question" in run("aggregate", REVIEWS, "--label", "spam", "--model", "m", code=2).stderr
    run("convert", REVIEWS, "--label", "spam", "--label", "stars", "-o", "long.csv")
    again = cv.aggregate(tmp_path / "long.csv", question="question")
    assert_frame_equal(again.items, cv.aggregate(REVIEWS, label=["spam", "stars"]).items)


def test_kept_text_stays_text(run, write, tmp_path):
    texts = ["=1+1", " 007 ", "<script>alert(1)</script>\x1b[31m"]
    rows = [{"item": n, "annotator": who, "label": "ab"[n % 2], "text": t} for n, t in enumerate(texts) for who in "xy"]
    path = write("votes.jsonl", "\n".join(map(json.dumps, rows)))
    run("aggregate", path, "--keep", "text", "-o", "out.xlsx")
    cells = [row[-1] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2, max_row=3)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in texts[:2]]
    run("report", path, "--keep", "text")
    page = (tmp_path / "report.html").read_text()
    assert "alert(1)" in page
    assert "<script>alert" not in page


def test_one_command_rates_all_of_summeval(run, data, tmp_path):
    flags = ["--item", "article,system", "--question", "criterion", "--scale", "ordinal"]
    run("aggregate", data / "summeval/votes.csv", *flags, "-o", "out.csv")
    table = pl.read_csv(tmp_path / "out.csv")
    assert table.columns[:4] == ["question", "article", "system", "label"]
    assert table["question"].value_counts()["count"].to_list() == [1600] * 4
    assert table["rating"].is_between(1, 5).all()
    assert table["rating"].count() == len(table)


def test_the_summary_suggests_a_scale_only_for_labels_that_look_like_one(table):
    assert "scale=" in cv.aggregate(table, label="stars", method="mv").summary()
    assert "scale=" not in cv.aggregate(table, label="spam", method="mv").summary()
    assert "scale=" not in cv.aggregate(table, label="stars", method="mv", scale="ordinal").summary()


def test_later_votes_in_another_file_reach_their_question(write):
    options = {"all_questions": True, "multiple": "|", "keep": "text"}
    before = cv.read(REVIEWS, **options)
    for later in (
        "item,annotator,spam,stars,topics\nr0,new,,2,price\n",
        "question,item,annotator,label\nstars,r0,new,2\n",
    ):
        job = cv.read([REVIEWS, write("later.csv", later)], **options)
        assert list(job) == QUESTIONS
        assert [len(job[name]) - len(before[name]) for name in ("spam", "stars")] == [0, 1]


def test_a_saved_selection_is_not_passed_over(result, table):
    with pytest.raises(cv.InputError, match="'topics' lists options"):
        result.model.predict(table)


def test_a_list_of_columns_names_the_item():
    assert cv.read(ROOT / "examples/judges.csv", item=["prompt", "system"]).n_items == 300


@pytest.mark.parametrize("questions", [["word", "stars"], ["stars", "word"]])
def test_a_job_is_named_after_the_chosen_method_whichever_question_falls_back_to_majority_vote(questions):
    table = {"item": list("aabb"), "annotator": ["ann", "bob"] * 2, "word": list("xxyy"), "stars": [1, 2, 3, 3]}
    with pytest.warns(cv.CrowdvoteWarning, match="'word'"):
        result = cv.aggregate(table, label=questions, scale="ordinal", method="mean")
    assert result.method == "mean"
