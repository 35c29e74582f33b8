"""Ranking from pairwise votes: reading, the three methods, their intervals, and the command."""

import gzip
import json

import choix
import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import ROOT
from polars.testing import assert_frame_equal
from ranking import CROWDS, Crowd, score

import crowdvote as cv
from crowdvote._kinds.pair import graph
from crowdvote._kinds.pair.plain import WEAK_PRECISION
from crowdvote._kinds.pair.standings import METHODS
from crowdvote._read.write import write_table

EXAMPLE = ROOT / "examples/pairs.csv"


def table(text, names="left right label"):
    return pl.DataFrame([row.split(",") for row in text.split()], names.split(), orient="row")


def rates(pairs, **options):
    return dict(cv.rank(pairs, method="win-rate", **options).items.select("item", "strength").rows())


def test_the_plain_model_agrees_with_choix():
    pairs, _ = Crowd(items=12, votes=600).draw(0)
    games = [(won, left + right - won) for left, right, _, won in pairs.rows()]
    ours = cv.rank(pairs, method="bradley-terry").items.sort("item")["strength"].to_numpy()
    assert ours == pytest.approx(choix.opt_pairwise(12, games, alpha=WEAK_PRECISION / 2, tol=1e-9), abs=1e-5)
    assert ours == pytest.approx(choix.ilsr_pairwise(12, games), abs=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_row_order_changes_nothing(method):
    pairs, _ = Crowd(items=8, votes=300, prompts=200).draw(0)
    one, other = (
        cv.rank(table, method=method, item="prompt", duplicates="keep")
        for table in (pairs, pairs.sample(fraction=1, shuffle=True, seed=1))
    )
    assert_frame_equal(one.items, other.items, check_exact=True)
    assert_frame_equal(one.annotators, other.annotators, check_exact=True)


@pytest.mark.parametrize("method", METHODS)
def test_unbeaten_items_equal_items_and_groups(method):
    with pytest.warns(cv.CrowdvoteWarning, match="never meet"):
        items = cv.rank(table("x,y,x x,z,x y,z,tie z,y,tie p,q,q " * 5), method=method).items
    assert items.columns[:5] == ["item", "strength", "low", "high", "rank"]
    expected = [("x", 1, 1), ("y", 2, 1), ("z", 2, 1), ("q", 1, 2), ("p", 2, 2)]
    assert items.select("item", "rank", "group").rows() == expected
    assert np.isfinite(items.select("strength", "low", "high").to_numpy()).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("text", ["x,y,x", "x,y,tie " * 4, "x,y,x y,z,y z,x,z"])
def test_a_few_votes_decide_nothing(text, method):
    items = cv.rank(table(text), method=method).items
    assert items["low"].max() < items["high"].min()


def mean_scores(crowd):
    """Those of `auto` and of the plain model, over ten draws."""
    draws = [crowd.draw(seed) for seed in range(10)]
    scores = ([score(cv.rank(pairs, method=method).items, truth) for pairs, truth in draws] for method in METHODS[:2])
    return [pl.DataFrame(rows).mean().row(0, named=True) for rows in scores]


def test_auto_beats_the_plain_model_and_covers():
    auto, plain = mean_scores(Crowd(items=20, annotators=20, votes=1200))
    assert auto["tau"] > plain["tau"]
    assert 0.9 <= auto["covered"] <= 0.99


@pytest.mark.parametrize(
    "name", ["ladder, within 5", "ladder, within 10", "ladder, 600 votes", "chain", "two leagues", "1 vote each"]
)
def test_auto_is_level_with_the_plain_model_on_careful_votes(name):
    auto, plain = mean_scores(CROWDS[name])
    assert auto["tau"] > plain["tau"] - 0.02
    assert auto["covered"] >= 0.9


def test_auto_beats_the_plain_model_on_a_ladder_with_careless_judges():
    auto, plain = mean_scores(CROWDS["ladder, careless"])
    assert auto["tau"] > plain["tau"]


@pytest.mark.filterwarnings("error")
def test_many_annotators_with_a_vote_or_two_do_not_stretch_the_strengths():
    pairs, _ = Crowd(items=10, annotators=20_000, votes=20_000, guessers=0, leaners=0).draw(6)
    auto, plain = (cv.rank(pairs, method=method).items["strength"].std() for method in METHODS[:2])
    assert auto == pytest.approx(plain, rel=0.1)


def test_a_chain_of_single_wins_has_a_steady_slope():
    items = cv.rank({"winner": list(range(14)), "loser": list(range(1, 15))}).items
    assert items["item"].to_list() == list(range(15))
    gaps = -np.diff(items["strength"])
    assert gaps.min() > gaps.max() / 2


def test_auto_finds_the_guesser_and_the_leaners():
    judges = {row["annotator"]: row for row in cv.rank(EXAMPLE).annotators.iter_rows(named=True)}
    assert judges["j6"]["reliability"] < 0.3 < 0.7 < judges["j2"]["reliability"]
    assert judges["j5"]["position_bias"] < -0.5 < judges["j2"]["position_bias"] < 0.5 < judges["j4"]["position_bias"]


@pytest.mark.filterwarnings("error")
def test_judges_who_never_err_beside_one_who_always_takes_the_left():
    pairs, _ = Crowd(items=12, annotators=6, votes=1500).draw(0)
    label = pl.when(annotator=0).then("left").otherwise(pl.min_horizontal("left", "right"))
    ranking = cv.rank(pairs.with_columns(label=label))
    assert ranking.items["item"].to_list() == list(range(12))
    assert ranking.annotators["reliability"].to_list() == pytest.approx([0, 1, 1, 1, 1, 1], abs=0.2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("change", "named"), [({"taste": 0.8}, "annotator"), ({"prompts": 6}, "prompt")])
def test_shared_annotators_and_prompts_widen_the_intervals(change, named, method):
    pairs, _ = Crowd(items=8, annotators=6, votes=4000, guessers=0, leaners=0, **change).draw(0)
    options = {"item": "prompt", "duplicates": "keep"} if named == "prompt" else {}
    aware, blind = cv.rank(pairs, method=method, **options).items, cv.rank(pairs.drop(named), method=method).items
    assert (aware["high"] - aware["low"]).mean() > 2 * (blind["high"] - blind["low"]).mean()


def test_many_items_get_the_same_intervals_without_a_dense_matrix(monkeypatch):
    pairs, _ = Crowd(items=100, votes=1000).draw(0)
    exact = cv.rank(pairs).items
    monkeypatch.setattr(graph, "MOST_DENSE", 10)
    drawn = cv.rank(pairs).items
    assert (drawn["high"] - drawn["low"]).to_numpy() == pytest.approx((exact["high"] - exact["low"]).to_numpy(), 0.08)


def test_a_baseline_that_never_changes_sides_keeps_its_distance():
    ranking = cv.rank(table("x,base,x " * 90 + "x,base,base " * 10 + "y,base,y " * 80 + "y,base,base " * 20))
    strength = dict(ranking.items.select("item", "strength").rows())
    assert strength["x"] - strength["base"] == pytest.approx(np.log(9), abs=0.2)
    assert "change sides" in ranking.summary()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("x,y,x y,x,X x,y,Draw x,y,y", "left right label"),
        ("x,y,LEFT y,x,right x,y,= x,y,second", "Left Right choice"),
        ("x,y,model_a y,x,B x,y,tie_(bothbad) x,y,model_b", "model_a model_b winner"),
        ("x,y,1 y,x,2 x,y,tie x,y,system2", "system1 system2 preference"),
        ("x,y,1,0,0 y,x,0,1,0 x,y,0,0,1 x,y,0,1,0", "model_a model_b winner_model_a winner_model_b winner_tie"),
        ("x,y x,y x,y x,y x,y y,x y,x y,x", "winner loser"),
    ],
)
def test_usual_spellings(text, names):
    assert rates(table(text, names)) == {"x": 0.625, "y": 0.375}


def test_items_that_differ_only_in_case_draw_a_warning():
    with pytest.warns(cv.CrowdvoteWarning, match="different items"):
        assert rates(table("x,y,x X,y,y")) == {"x": 1, "y": 0.5, "X": 0}


def test_a_side_follows_its_column():
    assert rates(table("x,y,model_a x,y,a", "model_a model_b winner"), left="model_b", right="model_a")["x"] == 1


def test_items_with_the_names_of_sides_or_ties():
    assert rates(table("B,A,A A,C,A C,B,C"))["A"] == 1
    with pytest.warns(cv.CrowdvoteWarning, match="read as sides"):
        assert rates(table("B,A,A B,C,A"))["B"] == 1
    assert rates(table("tie,x,left x,tie,tie"), winners="sides")["tie"] == 0.75
    for text, name in [("A,B,A B,A,A", "A"), ("right,left,left", "left"), ("tie,x,tie x,y,x", "tie")]:
        with pytest.raises(cv.InputError, match="winners="):
            rates(table(text))
        assert rates(table(text), winners="ids")[name] == 1


def test_rows_that_are_no_votes_are_counted(write):
    path = write("p.csv", "left,right,label\nx,y,x\nx,x,x\n,y,y\nx,y,\nx,z,skip\nleft,right,label\n")
    with pytest.raises(cv.InputError, match=r"line 6.*'x'.*'z'.*'skip'"):
        cv.rank(path)
    summary = cv.rank(path, missing=["skip"]).summary()
    for reason in ("an item against itself", "no item", "no label", "marked as missing", "repeated header"):
        assert f"1 {reason}" in summary


def test_repeats_count_unless_the_prompt_is_named():
    pairs = table("p,x,y,ann,x p,x,y,ann,y p,y,x,ann,y q,x,y,ann,y", "prompt left right judge label")
    assert rates(pairs)["x"] == 0.25
    assert rates(pairs, item="prompt")["x"] == 0
    assert rates(pairs, item="prompt", duplicates="first")["x"] == pytest.approx(1 / 3)
    with pytest.raises(cv.InputError, match="more than once"):
        rates(pairs, item="prompt", duplicates="error")


def test_tables_and_ids_come_back_in_their_kind():
    pairs = pl.DataFrame({"left": [10, 2], "right": [2, 7], "annotator": [5, 5], "label": ["10", "tie"]})
    assert cv.rank(pairs).items["item"].dtype == pl.Int64
    assert cv.rank(pairs.to_arrow()).annotators["annotator"].to_pylist() == [5]
    items = cv.rank(pairs.to_pandas().astype({"left": "int16", "right": "int16"})).items
    assert isinstance(items, pd.DataFrame)
    assert (items["item"].dtype, items["item"][0]) == ("int16", 10)


def test_a_ranking_per_question():
    pairs = table("wit,x,y,x tact,x,y,y tact,y,z,y", "aspect left right label")
    items = cv.rank(pairs, question="aspect").items
    assert items.filter(rank=1).select("question", "item").rows() == [("tact", "y"), ("wit", "x")]


@pytest.mark.parametrize("ending", ["tsv", "jsonl", "json", "parquet", "xlsx", "csv.gz"])
def test_containers_and_several_files(ending, tmp_path):
    pairs = pl.read_csv(EXAMPLE).head(100)
    write_table(pairs[:40], tmp_path / f"one.{ending}")
    write_table(pairs[40:], tmp_path / "two.csv")
    assert_frame_equal(cv.rank(tmp_path).items, cv.rank(pairs).items)


def test_a_file_per_judge_and_text_that_looks_like_numbers(write):
    record = {"model_a": "007", "model_b": "7", "winner": "model_a", "conversation": [{"role": "user"}, {}]}
    paths = [write(f"{name}.jsonl.gz", gzip.compress(json.dumps(record).encode())) for name in ("ann", "bob")]
    ranking = cv.rank(paths, annotator="@file")
    assert ranking.items["item"].to_list() == ["007", "7"]
    assert ranking.annotators["annotator"].to_list() == ["ann", "bob"]


def test_the_command(run, write, tmp_path):
    path = write("p.csv", EXAMPLE.read_text().replace("alder", "$a_<b>$"))
    result = run("rank", path, "--annotators", "judges.csv", "--plot", "chart.svg")
    assert result.stdout.startswith("item,strength,low,high,rank,comparisons,win_rate\n$a_<b>$,")
    assert pl.read_csv(tmp_path / "judges.csv").height == 6
    assert "$a_&lt;b&gt;$" in (tmp_path / "chart.svg").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--scale", "ordinal"], "--scale does not apply"),
        (["--duplicates", "last"], "needs --item"),
        (["--left", "left"], "both --left and --right"),
        (["--format", "wide"], "Choose from long"),
        (["--method", "mv"], "bradley-terry"),
        (["--plot", "chart.txt"], "no image format"),
    ],
)
def test_flags_that_cannot_apply(run, flags, message):
    assert message in run("rank", EXAMPLE, *flags, code=2).stderr


@pytest.mark.parametrize("names", ["left right label", "model_a model_b winner"])
def test_aggregate_points_to_rank(names, run, write):
    pairs = table("x,y,x y,z,tie x,z,z x,y,x", names)
    with pytest.raises(cv.InputError, match="crowdvote rank"):
        cv.aggregate(pairs)
    assert "crowdvote rank" in run("aggregate", write("p.csv", pairs.write_csv()), code=2).stderr


def test_aggregate_labels_pairs_that_have_an_item_column():
    pairs = table("1,x,y,ann,x 1,x,y,bob,x", "item left right annotator label")
    assert cv.aggregate(pairs).labels_by_item() == {"1": "x"}
    assert cv.aggregate(pairs.drop("item"), item="left,right").labels_by_item() == {("x", "y"): "x"}
