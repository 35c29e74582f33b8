"""The check of a reading, the search for other readings, and the command that shows them. All crowds are simulated."""

import shlex

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app

pytestmark = pytest.mark.filterwarnings("error::crowdvote.CrowdvoteWarning")
PEOPLE = ["ann", "bob", "cy", "dee", "eve"]


def grid(items=30, people=5, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=(items, 1))
    return np.where(rng.random((items, people)) < 0.7, truth, rng.integers(classes, size=(items, people)))


def long(*names):
    rows = [(f"x{row}", PEOPLE[who], "abc"[code]) for (row, who), code in np.ndenumerate(grid())]
    return pl.DataFrame(rows, schema=names, orient="row")


def refusal(path, **options):
    with pytest.raises(cv.InputError) as caught:
        cv.read(path, **options)
    return caught.value


def offered(error):
    return [reading.options for reading in error.readings]


@pytest.fixture
def saved(write):
    return lambda table: write("v.csv", pl.DataFrame(table).write_csv())


@pytest.mark.parametrize("tasks", [["T"], ["T", "U"]])
def test_an_item_column_that_names_no_items_stops_unless_it_is_asked_for(saved, tasks):
    path = saved(long("photo", "user", "choice").with_columns(task=pl.Series(tasks * (150 // len(tasks)))))
    error = refusal(path)
    assert (error.code, offered(error)) == (
        "doubtful-reading",
        [{"item": "photo", "annotator": "user", "label": "choice"}],
    )
    with pytest.warns(cv.CrowdvoteWarning):
        assert cv.read(path, item="task").n_items == len(tasks)


def test_one_item_is_innocent_if_nothing_else_could_be_the_item():
    table = {
        "id": range(10),
        "task": "t",
        "worker": list("abcdefghij"),
        "label": list("xxxxxxxyyy"),
        "team": [1, 2] * 5,
    }
    assert cv.Votes.from_long(pl.DataFrame(table)).n_items == 1


def test_rows_of_counts_are_summed_only_on_request(saved):
    path = saved({"image": list("aabb"), "cat": [3, 1, 0, 2], "dog": [0, 2, 3, 1]})
    assert refusal(path, format="counts").code == "doubtful-reading"
    with pytest.warns(cv.CrowdvoteWarning):
        assert cv.read(path, format="counts", item="image").counts().tolist() == [[4, 2], [2, 4]]


@pytest.mark.parametrize("classes", [2, 5, 40])
@pytest.mark.parametrize("ids", [{}, {"id": range(100, 125)}])
def test_a_row_per_respondent_is_not_taken_for_a_wide_table(saved, classes, ids):
    path = saved(ids | {f"word{letter}": row for letter, row in zip("abcdefgh", grid(8, 25, classes), strict=True)})
    error = refusal(path)
    assert (error.code, offered(error)) == ("doubtful-reading", [{"format": "survey"}])
    assert cv.read(path, format="survey").n_items == 8
    with pytest.warns(cv.CrowdvoteWarning):
        assert cv.read(path, format="wide").n_items == 25


@pytest.mark.parametrize("seed", range(5))
def test_a_square_wide_table_is_innocent(saved, seed):
    votes = np.array(list("abc"))[grid(8, 8, seed=seed)]
    assert cv.read(saved(dict(zip([*PEOPLE, "fay", "gus", "hal"], votes.T, strict=True)))).n_annotators == 8


@pytest.mark.parametrize("name", ["Label_Final", "majority_vote", "gold_label", "MV", "agreed", "true class", "label"])
def test_a_result_beside_the_annotators_does_not_vote(saved, name):
    votes = np.array(list("abc"))[grid()]
    path = saved({"item": range(30), **dict(zip(PEOPLE, votes.T, strict=True)), name: votes[:, 0]})
    options = offered(refusal(path))[0] if name == "label" else {}
    assert cv.read(path, **options).n_annotators == 5


def test_a_majority_under_any_name_is_pointed_out(saved):
    votes = grid(80, classes=2)
    table = {"item": range(80), **dict(zip(PEOPLE, votes.T, strict=True))}
    assert not any("majority" in note for note in cv.read(saved(table)).notes)
    notes = cv.read(saved(table | {"outcome": (votes.sum(axis=1) > 2).astype(int)})).notes
    assert any("'outcome' always sides" in note for note in notes)


@pytest.mark.parametrize("classes", [["E", "N", "C"], ["yes", "no", "unsure"]])
def test_counts_beside_their_total_under_any_name(saved, classes):
    votes = grid(people=9)
    counts = {
        name: ((votes == code) & (np.arange(9) > np.arange(30)[:, None] % 3)).sum(axis=1)
        for code, name in enumerate(classes)
    }
    path = saved({"item": range(30), "asked": sum(counts.values()), **counts})
    assert offered(refusal(path))[0] == {"format": "counts", "classes": ",".join(classes)}
    assert cv.read(path, format="counts").classes == sorted(classes)


def test_a_total_row_among_votes_is_dropped_and_counted(write):
    rows = "item,annotator,label\ntotal,a,1\ntotal,b,2\nx,a,2\nx,b,2\n"
    votes = cv.read(write("v.csv", f"{rows}Grand Total,,7\n"))
    assert (len(votes), votes.n_items, votes.dropped) == (4, 2, {"closing row 'Grand Total'": 1})
    survey = cv.read(write("v.csv", "name,q1,q2\nann,1,2\nbob,1,2\nTotal,2,4\n"), format="survey")
    assert (survey.n_annotators, survey.dropped) == (2, {"closing row 'Total'": 1})


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_offered_for_a_table_that_holds_no_votes(saved, seed):
    rng, rows = np.random.default_rng(seed), np.arange(240)
    table = {"task": rows // 6, "month": rows % 6 + 1, "day": rows // 6 % 5 + rng.integers(2, size=240)}
    table |= {f"k{size}": [f"{size}-{code}" for code in rng.integers(size, size=240)] for size in (2, 3, 7, 40)}
    assert offered(refusal(saved(table | {"site": rows % 6 * 100}))) == []


def commands_in(text):
    return [shlex.split(line)[1:] for line in text.splitlines() if line.startswith("  crowdvote ")]


def test_inspect_shows_the_columns_and_a_command_that_gives_the_counts(run, saved):
    path = saved(long("photo", "by", "label"))
    assert "crowdvote inspect" in run("aggregate", path, code=2).stderr
    shown = run("inspect", path).stdout
    assert [line.split()[:2] for line in shown.splitlines()[1:4]] == [
        ["'photo'", "30"],
        ["'by'", "5"],
        ["'label'", "3"],
    ]
    assert f"'ann' gave '{'abc'[grid()[0, 0]]}' to item 'x0'" in shown
    [command] = commands_in(shown)
    counts = "150 votes by 5 annotators on 30 items"
    assert counts in shown
    assert counts in run(*command, "--method", "mv").stderr


def test_inspect_keeps_the_flags_and_reads_a_pipe(run):
    text = long("item", "annotator", "label").write_csv()
    shown = run("inspect", "-", "--classes", 'a,b,c,"d,e"', "--missing", "NA", stdin=text).stdout
    assert commands_in(shown) == [["aggregate", "-", "--classes", 'a,b,c,"d,e"', "--missing", "NA"]]


def test_inspect_shows_control_codes_and_markup_as_text(run, write):
    table = long("item", "\x1b[2Jby", "label").with_columns(pl.col("label") + "\x1b]0;x\x07[red]")
    shown = run("inspect", write("v.jsonl", table.write_ndjson())).stdout
    assert not {"\x1b", "\x07"} & set(shown)
    assert "[red]" in shown


def test_inspect_escapes_what_the_terminal_cannot_encode(saved):
    path = saved(long("item", "annotator", "label").with_columns(pl.col("label") + "é"))
    result = CliRunner(charset="ascii").invoke(app, ["inspect", str(path)])
    assert (result.exit_code, "a\\xe9" in result.stdout) == (0, True)
