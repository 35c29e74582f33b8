import io

import next_votes as replay
import numpy as np
import pandas as pd
import polars as pl
import pytest
from accuracy import load
from conftest import ROOT
from default import RealSet
from scipy import sparse

import crowdvote as cv
from crowdvote._read.write import write_table
from crowdvote._votes.cost_matrix import CostMatrix

REVIEWS = ROOT / "examples" / "reviews.csv"
JOB = ("--all-questions", "--multiple", "|", "--scale", "ordinal", "--keep", "text")
# The kept columns are named as a reader of gold might expect items and answers to be.
KEPT = "answer,expected,task,prediction,votes"


@pytest.fixture(scope="module")
def crowd():
    return cv.simulate(items=200, annotators=4, seed=1)


@pytest.fixture
def small(write):
    cells = {"007": "aaa", "7": "ab", "sure": "bbb", "none": " ", "most": "aab", "also": "bbb"}
    rows = [f"{item},w{who},{label},b,b,t,b,9" for item, labels in cells.items() for who, label in enumerate(labels)]
    return write("votes.csv", "\n".join([f"item,annotator,label,{KEPT}", *rows])), "--item", "item", "--label", "label"


def table_in(result):
    return pl.read_csv(io.StringIO(result.stdout), infer_schema=False)


def fill_in(path, labels):
    """As an expert would: the first rows' labels, and nothing else."""
    sheet = (
        pl.read_excel(path, drop_empty_cols=False) if path.suffix == ".xlsx" else pl.read_csv(path, infer_schema=False)
    )
    assert sheet["label"].count() == 0
    sheet = sheet.with_columns(label=pl.Series([*labels, *[None] * (len(sheet) - len(labels))], dtype=pl.String))
    write_table(sheet, path)
    return sheet.head(len(labels))


@pytest.mark.parametrize("method", ["auto", "mv", "dawid-skene"])
@pytest.mark.parametrize("flag", ["--votes", "--reviews"])
def test_unvoted_items_come_first_then_doubtful_ones_and_never_known_ones(run, write, small, flag, method):
    known = "--gold", write("g.csv", "item,label\nsure,b"), "--reviewed", write("r.csv", "item,label\nmost,a")
    result = run("next", *small, flag, 10, "--method", method, *known)
    items = table_in(result)["item"].to_list()
    assert items[:2] == ["none", "7"]
    assert set(items[2:]) == {"007", "also"}
    assert "not 10" in result.stderr


def test_it_says_who_has_voted_and_counts_cannot():
    votes = {"item": [1, 1, 1, 2, 2], "annotator": ["w10", "a|b", "w2", "w2", "w2"], "label": list("xyxyy")}
    table = cv.next_votes(votes, duplicates="keep")
    assert dict(table.select("item", "voted_by").rows()) == {1: '"a|b"|w2|w10', 2: "w2"}
    counts = cv.next_votes(cv.Votes.from_counts({"item": list("abcd"), "x": [5, 2, 0, 0], "y": [0, 2, 5, 0]}), n=2)
    assert counts.drop("gain", "gain_unshared").rows() == [("d", 0), ("b", 4)]


def test_a_lone_vote_is_in_doubt_under_majority_vote():
    counts = cv.Votes.from_counts({"item": ["many", "lone"], "x": [8, 0], "y": [1, 1]})
    assert cv.next_votes(counts, method="mv")["item"][0] == "lone"


@pytest.mark.parametrize("choose", [cv.next_votes, cv.next_reviews, cv.gold_sample])
def test_row_order_and_the_size_asked_for_do_not_change_the_order(crowd, choose):
    rows = crowd.votes.to_table()
    shuffled = choose(rows.sample(fraction=1, shuffle=True, seed=3), n=60)
    assert choose(cv.aggregate(rows), n=25)["item"].equals(shuffled["item"][:25])


def test_regret_is_the_runner_up_or_what_a_rival_would_save():
    beliefs = np.array([[0.5, 0.3, 0.2], [0.1, 0.0, 0.9]])
    assert CostMatrix.equal(3).regret(beliefs) == pytest.approx([0.3, 0.1])
    costs = CostMatrix.of(2, np.array([1]), np.array([0]), np.array([10.0]))
    assert costs.regret(np.array([[0.95, 0.05], [0.8, 0.2]])) == pytest.approx([0.5, 0.8])


@pytest.mark.parametrize(("size", "listed"), [(1, 1), (2, 0), (2, 1), (4, 0.5), (5, 1), (40, 0), (40, 0.02), (40, 0.3)])
def test_listed_costs_give_what_the_whole_table_would(size, listed):
    rng = np.random.default_rng(size)
    true, label = np.nonzero(rng.random((size, size)) < listed)
    table = 1 - np.eye(size)
    table[true, label] = rng.choice([0, 0.2, 1, 3, 50], len(true))
    costs, losses = CostMatrix.of(size, true, label, table[true, label]), table - table.min(axis=1, keepdims=True)
    beliefs, labels = rng.dirichlet(np.full(size, 0.3), 200), rng.integers(size, size=200)
    counts = rng.poisson(0.1 + 5 * np.eye(size)).astype(float)
    risks, confusion = beliefs @ losses, (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    regret = [(row @ np.maximum(table[:, [(row @ table).argmin()]] - table, 0)).max() for row in beliefs]
    after = sum(((beliefs * of_vote) @ losses).min(axis=1) for of_vote in confusion.T)
    assert costs.expected(beliefs) == pytest.approx(beliefs @ table)
    assert costs.loss(beliefs, labels) == pytest.approx(risks[np.arange(200), labels])
    assert costs.regret(beliefs) == pytest.approx(regret)
    assert costs.worth_of_vote(beliefs, sparse.csr_array(counts), 0.5) == pytest.approx(risks.min(axis=1) - after)
    assert costs.usual_cost == pytest.approx(table[table > 0].mean() if table.any() else 1)
    assert costs.usual_loss == pytest.approx(losses.sum() / (size * size - size) if size > 1 else 1)


@pytest.mark.parametrize("choose", [cv.next_votes, cv.next_reviews])
def test_costs_move_the_effort_to_where_a_dear_mistake_may_hide(choose):
    counts = cv.Votes.from_counts({"item": ["split", "hint", "ill"], "well": [10, 18, 0], "ill": [10, 2, 20]})
    assert choose(counts, method="mv")["item"][0] == "split"
    assert choose(counts, method="mv", costs={("ill", "well"): 10})["item"][0] == "hint"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(("flag", "back"), [("--reviews", "--reviewed"), ("--gold-sample", "--gold")])
def test_a_partly_filled_file_comes_back_as_it_is(run, small, tmp_path, name, flag, back):
    run("next", *small, "--keep", KEPT, flag, 6, "-o", name)
    assert "'label' is empty" in run("aggregate", *small, back, name, code=2).stderr
    answered = fill_in(tmp_path / name, ["a", "a"])
    assert {"item_answer", "item_expected", "item_task", "prediction"} < set(answered.columns)
    result = run("aggregate", *small, back, name)
    assert "fixed 2 labels" in result.stderr
    assert table_in(result).join(answered, on="item")["label"].to_list() == ["a", "a"]


def test_an_empty_label_column_still_yields_to_a_gold_column(run, write, small):
    assert "fixed 1 label" in run("aggregate", *small, "--gold", write("g.csv", "item,label,gold\n7,,a")).stderr


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(("flag", "back"), [("--reviews", "--reviewed"), ("--gold-sample", "--gold")])
def test_a_job_comes_back_without_empty_cells_counting_as_no(run, tmp_path, name, flag, back):
    reading = (REVIEWS, "--label", "topics", "--multiple", "|", "--keep", "text", "--method", "mv")
    run("next", *reading, flag, 9, "-o", name)
    assert "no label in it" in run("aggregate", *reading, back, name, code=2).stderr
    answered = fill_in(tmp_path / name, ["yes", "no"]).select("question", "item")
    before, after = (
        set(table_in(run("next", *reading, *known, "--reviews", 9999)).select("question", "item").rows())
        for known in ((), (back, name))
    )
    assert before - after == set(answered.rows())


def test_a_selection_takes_one_vote_for_all_its_options(run):
    table = table_in(run("next", REVIEWS, *JOB, "--votes", 9999))
    assert table.columns == ["question", "item", "gain", "gain_unshared", "votes", "voted_by", "text"]
    assert set(table["question"]) == {"spam", "stars", "topics"}
    assert table.select("question", "item").is_unique().all()
    texts = pl.read_csv(REVIEWS).select("item", "text").unique()
    assert len(table.join(texts, on=["item", "text"])) == len(table) == 3 * len(texts)


def test_a_jobs_gold_sample_asks_every_question_of_the_same_items(run):
    table = table_in(run("next", REVIEWS, *JOB, "--gold-sample", 4))
    assert table.columns == ["question", "item", "label", "text"]
    assert table["item"].rle().struct["len"].to_list() == [5] * 4


@pytest.mark.parametrize(("flag", "back"), [("--reviews", "--reviewed"), ("--gold-sample", "--gold")])
def test_composite_items_on_an_interval_scale_come_back(run, write, tmp_path, flag, back):
    rows = [f"d{i // 2},s{i % 2},w{j},{i + j * (i % 3) / 2}" for i in range(12) for j in range(3)]
    votes = write("v.csv", "\n".join(["doc,system,annotator,label", *rows]))
    reading = (votes, "--item", "doc,system", "--scale", "interval", "--keep", "system")
    run("next", *reading, flag, 3, "-o", "out.csv")
    answered = fill_in(tmp_path / "out.csv", ["2.25"])
    assert answered.columns[:3] == ["doc", "system", "label"]
    rated = table_in(run("aggregate", *reading[:-2], back, "out.csv")).filter(label="2.25")
    assert rated.select("doc", "system").equals(answered.select("doc", "system"))


def test_ratings_with_the_least_evidence_come_first():
    votes = {"item": list("aaaabbbbc"), "annotator": list("wxyzwxyzw"), "label": [1.0, 1.1, 0.9, 1, 5, 5.2, 4.9, 5, 3]}
    for method in ("auto", "mean", "median"):
        assert cv.next_votes(votes, scale="interval", method=method)["item"][0] == "c"


def test_pandas_keeps_its_types_there_and_back():
    votes = pd.DataFrame({"item": [1, 1, 2, 2], "annotator": ["a", "b"] * 2, "label": [0, 1, 1, 1]})
    asked = cv.next_reviews(votes)
    assert (asked["item"].tolist(), asked["item"].dtype) == ([1, 2], np.int64)
    asked.loc[1, "label"] = 0
    result = cv.aggregate(votes, reviewed=asked)
    assert result.labels_by_item()[2] == 0
    assert cv.next_votes(result)["item"].tolist() == [1]


def test_a_gold_sample_goes_on_where_the_earlier_gold_ends(crowd):
    whole = cv.gold_sample(crowd.votes, n=40, seed=5)
    known = dict(crowd.gold.join(whole.head(15), on="item").select("item", "label").rows())
    assert cv.gold_sample(crowd.votes, n=25, seed=5, gold=known).equals(whole.tail(25))
    assert cv.gold_sample(cv.aggregate(crowd.votes, reviewed=known), n=25, seed=5).equals(whole.tail(25))
    assert set(cv.gold_sample(crowd.votes, n=40, seed=6)["item"]) != set(whole["item"])


def test_a_gold_sample_is_unrelated_to_the_order_of_items_and_to_how_ties_fall():
    result = cv.aggregate(cv.Votes.from_counts({"no": [1] * 4000, "yes": [1] * 4000}), method="mv")
    drawn = result.items.join(cv.gold_sample(result, n=400), on="item")
    assert (drawn["label"] == "yes").mean() == pytest.approx(0.5, abs=0.08)
    assert drawn["item"].mean() == pytest.approx(2000, abs=200)


def test_it_says_when_to_stop(run, write, small):
    assert "hardly worth" not in run("next", *small, "--votes", 2).stderr
    rows = [f"{item},w{who},{item % 2}" for item in range(40) for who in range(6)]
    settled = write("settled.csv", "\n".join(["item,annotator,label", *rows]))
    assert "Stop here" in run("next", settled, "--votes", 10).stderr


def test_a_crowd_that_errs_independently_is_not_told_to_stop_and_gains_as_forecast(run):
    assert "hardly worth" not in run("next", ROOT / "examples" / "votes.csv", "--votes", 60).stderr
    rounds = replay.Replay(replay.as_set(cv.simulate(items=3000, annotators=10, seed=0)), 0).rounds(rounds=2, start=6)
    unshared, real = (sum(step[key] for step in rounds) for key in ("unshared", "real"))
    assert 0.5 < real / unshared < 2


@pytest.mark.parametrize("flag", ["--votes", "--reviews", "--gold-sample"])
def test_nothing_is_left_when_every_item_is_known(run, write, tmp_path, flag):
    votes, gold = write("v.csv", "item,annotator,label\n1,a,x\n1,b,y"), write("g.csv", "item,label\n1,x")
    assert "nothing to" in run("next", votes, "--gold", gold, flag, 5, "-o", "out.csv").stderr
    assert pl.read_csv(tmp_path / "out.csv").is_empty()


def test_bad_options_are_named(run, small, crowd):
    assert "exactly one" in run("next", *small, code=2).stderr
    assert "exactly one" in run("next", *small, "--votes", 1, "--reviews", 1, code=2).stderr
    assert "--votes must be" in run("next", *small, "--votes", 0, code=2).stderr
    with pytest.raises(cv.OptionError, match="n must be a whole number"):
        cv.next_votes(crowd.votes, n=2.5)
    for choose in (cv.next_votes, cv.next_reviews, cv.gold_sample):
        with pytest.raises(cv.OptionError, match="already made"):
            choose(cv.aggregate(crowd.votes, method="mv"), keep="text")


def test_on_a_real_crowd_reviews_beat_chance(real_set):
    reviews = replay.Replay(real_set("rte"), draw=0).reviews()
    assert reviews["next"] > 1.5 * reviews["random"]


@pytest.mark.benchmark
def test_on_real_crowds_four_chosen_votes_match_six_even_ones_and_reviews_beat_chance(data):
    sets = [RealSet(name, *load(data / "crowd" / name)) for name in ("dogs", "rte", "weather_sent", "zencrowd_all")]
    replays = [replay.Replay(real, draw=0) for real in sets]
    rounds = [one.rounds() for one in replays]
    assert np.mean([history[-1]["score"] for history in rounds]) >= np.mean([one.score(one.fit(6)) for one in replays])
    stated, real = (sum(step[key] for history in rounds for step in history) for key in ("stated", "real"))
    assert 0.5 < real / stated < 2
    reviews = pl.DataFrame([one.reviews() for one in replays]).mean()
    assert reviews["next"][0] > 1.5 * reviews["random"][0]
