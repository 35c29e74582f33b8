"""Reading several questions, multiple selections, scales and kept columns from plain tables."""

import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._api.loading import load_with_gold
from crowdvote._cli.app import app
from crowdvote._cli.inputs import as_command
from crowdvote._core.errors import Suggestion
from crowdvote._engine.choice import Evidence, coded_votes
from crowdvote._votes.job_gold import gold_by_question
from crowdvote._votes.tables.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")


def load(data, **options):
    return coded_votes(data, ReadOptions.of(options))


def reader(holders):
    @pytest.fixture(params=holders)
    def read(request, tmp_path):
        def read(table, **options):
            data = pl.DataFrame(table)
            if request.param == "pandas":
                data = data.to_pandas()
            elif request.param != "polars":
                getattr(data, f"write_{request.param}")(path := tmp_path / f"votes.{request.param}")
                data = path
            return load(data, **options)

        return read

    return read


read = reader(["csv", "polars", "pandas"])
read_typed = reader(["parquet", "ndjson", "polars", "pandas"])


def long(labels, **others):
    rows = range(len(labels))
    who = {"item": [f"i{row // 2}" for row in rows], "annotator": [("ann", "bob")[row % 2] for row in rows]}
    return who | {"label": labels} | others


def texts(votes):
    return votes.label.to_text().to_list()


def test_an_ordinal_scale_is_in_the_order_of_its_numbers_or_classes(read):
    votes = read(long(["10", "-2", "0.5", "2", "2.0", "-10"]), scale="ordinal")
    assert (votes.classes, votes.scale, votes.ordered) == (["-10", "-2", "0.5", "2", "10"], "ordinal", False)
    votes = read(long(["high", "low"]), scale="ordinal", classes=["low", "mid", "high"])
    assert (votes.classes, texts(votes)) == (["low", "mid", "high"], ["high", "low"])
    assert texts(read(long(["1.0", "3"]), scale="ordinal", classes=[1, 2, 3])) == ["1", "3"]


def test_an_ordered_categorical_is_a_scale():
    table = pl.DataFrame(long(pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"]))))
    assert cv.Votes.from_long(table, scale="ordinal").classes == ["low", "high"]
    with pytest.raises(cv.InputError, match="not numbers"):
        cv.Votes.from_long(table, scale="interval")


@pytest.mark.parametrize("odd", ["good", "inf", "nan"])
def test_a_label_off_the_scale_names_its_row(read, odd):
    with pytest.raises(cv.InputError, match=rf"(line 4|row 3 \(item 'i1'\)) .*'{odd}'") as caught:
        read(long(["1", "2", odd, "3"]), scale="interval")
    assert caught.value.code == "unknown-label"
    assert len(read(long(["1", "2", odd, "3"]), scale="interval", missing=[odd])) == 3


@pytest.mark.parametrize("with_ids", [True, False])
def test_continuous_ratings_long_and_wide(read, with_ids):
    rng = np.random.default_rng(0)
    ratings = rng.normal(size=(4000, 1)) + rng.normal(size=(4000, 3))
    wide = ({"photo": np.arange(4000)} if with_ids else {}) | dict(zip(["ann", "bob", "eve"], ratings.T, strict=True))
    for table in (wide, long(ratings.ravel())):
        votes = read(table, scale="interval")
        assert np.allclose(np.array(votes.classes, float)[votes.label.codes], ratings.ravel())
        assert (np.diff(np.array(votes.classes, float)) > 0).all()


def test_ratings_with_no_header_do_not_lose_their_first_row(tmp_path):
    ratings = np.arange(30)[:, None] + np.random.default_rng(0).normal(size=(30, 3))
    np.savetxt(path := tmp_path / "votes.csv", ratings, delimiter=",")
    with pytest.raises(cv.InputError, match="header or ratings"):
        cv.read(path, scale="interval")
    assert len(cv.read(path, scale="interval", format="mace")) == 90


def test_counts_on_a_scale():
    votes = cv.Votes.from_counts({"item": ["a"], "10": [1], "-1": [2], "text": ["hi"]}, scale="ordinal", keep="text")
    assert (votes.classes, votes.to_table()["text"].to_list()) == (["-1", "10"], ["hi"] * 3)
    with pytest.raises(cv.InputError, match="Give their order"):
        cv.Votes.from_counts({"item": ["a"], "low": [1], "high": [2]}, scale="ordinal")


BY_ROW = {
    "item": ["a", "a", "a", "a", "b", "b", "b"],
    "criterion": ["tone", "tone", "stars", "stars", "stars", "stars", "stars"],
    "annotator": ["ann", "bob", "ann", "bob", "ann", "bob", "bob"],
    "label": ["warm", "cold", "1", "2", "10", "1", "2"],
}


@pytest.mark.parametrize("options", [{"question": "criterion"}, {"all_questions": True}])
def test_each_question_has_its_own_classes_items_and_dropped_rows(read, options):
    job = read(BY_ROW, scale="ordinal", **options)
    assert {
        name: (question.classes, question.n_items, question.scale, question.dropped) for name, question in job.items()
    } == {
        "tone": (["cold", "warm"], 1, None, {}),
        "stars": (["1", "2", "10"], 2, "ordinal", {"repeated answer, last kept": 1}),
    }
    assert job.reading_lines()[0].startswith("Read 6 answers by 2 annotators on 2 items, to 2 questions; dropped 1 row")
    assert list(job.to_table().columns) == ["question", "item", "annotator", "label"]


def test_repeats_that_a_column_tells_apart_offer_it_as_the_question(read):
    with pytest.raises(cv.InputError, match="question='criterion'"):
        read({name: cells[:6] for name, cells in BY_ROW.items()})


def test_a_wide_table_with_a_row_per_item_and_question(read):
    table = {"pic": list("xxyy"), "aspect": ["pet", "size"] * 2, "ann": ["cat", "big", "dog", None]}
    job = read(table | {"bob": ["cat", "big", "cat", None]}, question="aspect")
    assert [(texts(question), question.n_items, question.dropped) for question in job.values()] == [
        (["cat", "cat", "dog", "cat"], 2, {}),
        (["big", "big"], 2, {}),
    ]
    with pytest.raises(cv.InputError, match="question='aspect'"):
        read(table | {"bob": ["cat", "big", "cat", None]}, item="pic")


BY_COLUMN = long(
    ["cat", "cat", "dog", "cat", "dog", "dog"],
    stars=[1, 2, 3, 3, 2, 1],
    row_id=[11, 12, 13, 14, 15, 16],
    seen=[f"2024-05-0{day} 10:00" for day in range(1, 7)],
    source=["web", "web", "book", "book", "web", "web"],
    why=[f"I think so for reason {n}" for n in range(6)],
)


def test_all_questions_are_the_columns_that_hold_answers(read):
    job = read(BY_COLUMN, all_questions=True)
    assert list(job) == ["label", "stars"]
    assert job.left_out == {
        "row_id": "bookkeeping",
        "seen": "bookkeeping",
        "source": "the same within each item",
        "why": "free text",
    }
    assert job["label"].item.ids is job["stars"].item.ids
    assert list(job.to_table()["label"])[5:7] == ["dog", "1"]


def test_a_header_alone_is_no_job(tmp_path):
    (path := tmp_path / "votes.csv").write_text("item,annotator,stars,batch,text\n")
    with pytest.raises(cv.InputError, match="no rows of votes"):
        cv.read(path, label=["stars", "batch"], keep="text")
    with pytest.raises(cv.InputError, match="no rows of votes"):
        cv.read(path, all_questions=True, keep="text")


def test_free_text_that_is_asked_for_is_an_error(read):
    assert list(read(BY_COLUMN, label=["source", "stars"])) == ["source", "stars"]
    with pytest.raises(cv.InputError, match="'why'") as caught:
        read(BY_COLUMN, label=["stars", "why"])
    assert caught.value.code == "free-text"


def test_a_jobs_table_keeps_the_types_that_its_questions_share():
    table = pd.DataFrame({"doc": [1, 1, 2, 2], "part": [7, 7, 8, 8], "q": list("aabb"), "rater": [1, 2] * 2})
    job = load(table.assign(label=[3, 4, 5, 5]), item="doc,part", question="q")
    assert job.to_table().to_numpy().tolist() == [
        ["a", 1, 7, 1, 3],
        ["a", 1, 7, 2, 4],
        ["b", 2, 8, 1, 5],
        ["b", 2, 8, 2, 5],
    ]


def test_a_selection_is_a_question_per_option(read):
    table = long(["a | b", None, "NA", "b", "a"]) | {"item": list("xxyyy"), "annotator": list("pqpqq")}
    job = read(table, multiple="|", missing=["NA"])
    assert job.selections == {"label": ("label=a", "label=b")}
    assert [texts(question) for question in job.values()] == [["yes", "no", "yes"], ["yes", "no", "no"]]
    assert job.dropped_rows() == {"marked as missing": 1, "repeated answer, last kept": 1}
    assert read(table, multiple="|", missing=["NA"], classes=["c", "b", "a"])["label=c"].classes == ["no", "yes"]
    with pytest.raises(cv.InputError, match=r"(line 2|row 1) .*'b'") as caught:
        read(table, multiple="|", missing=["NA"], classes=["a"])
    assert caught.value.code == "unknown-label"


def test_cells_that_are_lists(read_typed):
    cells = [["a", "b"], [], ["b"], ["b"]]
    wide = {"item": ["i0", "i1"], "ann": cells[::2], "bob": cells[1::2]}
    for table in (long(cells), wide):
        job = read_typed(table, multiple="|")
        assert [texts(question) for question in job.values()] == [
            ["yes", "no", "no", "no"],
            ["yes", "no", "yes", "yes"],
        ]


def test_a_question_that_never_lists_several_stays_a_single_choice(read):
    job = read(long(["a,a", "b", "a,b", "a"], size=["s", "l", "s", "s"]), label=["label", "size"], multiple=",")
    assert list(job) == ["label=a", "label=b", "size"]


def test_joined_labels_draw_a_hint(read):
    with pytest.warns(cv.CrowdvoteWarning, match="several options"):
        read(long(["a|b", "a", "b", "a"]))
    with warnings.catch_warnings(action="error"):
        read(long(["yes, clearly", "yes", "no, never", "no"]))


def test_kept_columns_have_a_cell_per_item(read):
    table = long(["x", "y", "x", "x"], text=[None, " =1+1 ", "007", "007"], votes=["p", "p", None, None])
    wide = {"item": ["i0", "i1"], "ann": ["x", "x"], "bob": ["y", "x"], "text": [" =1+1 ", "007"], "votes": ["x", None]}
    for source, first in ((table, "p"), (wide, "x")):
        votes = read(source, keep="text,votes")
        kept = {name: cells.to_text().to_list() for name, cells in votes.kept.items()}
        assert (kept, votes.n_annotators) == ({"text": [" =1+1 ", "007"], "item_votes": [first, None]}, 2)
        assert list(votes.to_table().columns)[3:] == ["text", "item_votes"]


def test_kept_columns_that_cannot_be_kept(read):
    with pytest.raises(cv.InputError, match=r"'i1'.*'b'.*'c'.*'text'") as caught:
        read(long(list("xyxx"), text=list("aabc")), keep="text")
    assert caught.value.code == "kept-column"
    with pytest.raises(cv.InputError, match=r"no column 'txt'.*'text'"):
        read(long(list("xyxx"), text=list("aabb")), keep="txt")
    assert list(read(long(list("xyxx"), **{"a,b": list("aabb")}), keep="a,b").kept) == ["a,b"]


def test_kept_columns_of_nested_votes_keep_their_types(read_typed):
    votes = [{"annotator": "ann", "label": "x"}, {"annotator": "bob", "label": "y"}]
    table = {"id": [1, 2], "year": [1999, 2001], "meta": [{"lang": "en"}, {"lang": "fr"}], "answers": [votes, votes]}
    kept = read_typed(table, keep=["year", "meta.lang"]).kept
    assert {name: cells.to_series().to_list() for name, cells in kept.items()} == {
        "year": [1999, 2001],
        "meta.lang": ["en", "fr"],
    }


def test_a_question_keeps_the_cells_of_its_own_items(read):
    table = {name: cells[::-1] for name, cells in BY_ROW.items()} | {"text": list("BBBAAAA")}
    job = read(table, question="criterion", keep="text")
    assert [question.kept["text"].to_text().to_list() for question in job.values()] == [["B", "A"], ["A"]]


def found(job, gold):
    answers = gold_by_question(job, gold)
    return {name: dict(zip(answer.items, answer.labels, strict=True)) for name, answer in answers.items()}


@pytest.mark.parametrize(
    "gold",
    [
        {"item": ["a", "b"], "criterion": ["tone", "stars"], "gold": ["warm", "2"]},
        {"question": ["tone", "stars"], "item": ["a", "b"], "label": ["warm", "2"], "rating": [None, 1.5]},
        {"item": ["a", "b"], "tone": ["warm", None], "gold_stars": [None, 2]},
        {"tone": {"a": "warm"}, "stars": pd.Series({"b": 2})},
    ],
)
def test_the_forms_of_a_jobs_gold(gold, tmp_path):
    job = load(BY_ROW, question="criterion")
    assert found(job, gold) == {"tone": {"a": "warm"}, "stars": {"b": "2"}}
    if "item" in gold:
        pl.DataFrame(gold).write_csv(gold := tmp_path / "gold.csv")
    reviewed = load_with_gold(job, ReadOptions(), Evidence(reviewed=gold))[0]["stars"]
    assert (reviewed.gold.tolist(), reviewed.reviewed.tolist()) == ([-1, 1], [False, True])


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"a": "warm"}, "does not say which"),
        ({"item": ["a"], "label": ["warm"]}, "does not say which"),
        ({"item": ["a"], "question": ["mood"], "label": ["warm"]}, "none of its questions"),
        ({"mood": {"a": "warm"}}, "none of its questions"),
        ({"tone": {"z": "warm"}}, "none of its items"),
    ],
)
def test_gold_that_fits_no_question(gold, message):
    with pytest.raises(cv.InputError, match=message):
        load_with_gold(BY_ROW, ReadOptions(question="criterion"), Evidence(gold))


@pytest.mark.parametrize(
    "gold",
    [
        {"item": ["i0", "i1"], "label": ["A|b", None]},
        {"i0": ["a", "b"], "i1": []},
        {"label": {"i0": "a|b", "i1": ""}},
        {"question": ["label=a", "label=b"] * 2, "item": ["i0", "i0", "i1", "i1"], "label": ["yes", "yes", "no", "no"]},
    ],
)
def test_the_gold_of_a_selection(gold):
    job = load(long(["a|b", "a", None, "b"]), multiple="|")
    assert found(job, gold) == {name: {"i0": "yes", "i1": "no"} for name in job}


def test_the_commands_flags(tmp_path):
    (path := tmp_path / "votes.json").write_text(json.dumps(pl.DataFrame(BY_COLUMN).to_dicts()))
    for labels, header in ((["stars", "label"], "question,item,annotator,label"), (["stars"], "item,annotator,label")):
        printed = CliRunner().invoke(app, ["convert", str(path), *(f"--label={label}" for label in labels)]).stdout
        assert printed.splitlines()[0] == header
    arguments = {"paths": ["v.csv"], "multiple": "|", "all_questions": True, "keep": "a,b", "label": ["x"]}
    command = as_command("aggregate", arguments, Suggestion({"item": "id"}, ""))
    assert "v.csv --all-questions --multiple '|' --keep a,b --item id" in command


def test_pasted_comments_are_free_text_but_long_class_names_are_not(read):
    stances = ["I agree with it", "I do not agree", "I have no view"]
    table = {
        "item": [row // 3 for row in range(30)],
        "annotator": ["ann", "bob", "eve"] * 10,
        "stance": [stances[(row // 3 + (row % 4 == 0)) % 3] for row in range(30)],
        "extra": ["thanks for the task", "that one was hard", "nothing to add here"] * 9 + ["no more to say", "", ""],
    }
    job = read(table, all_questions=True)
    assert (list(job), job.left_out) == (["stance"], {"extra": "free text"})
