"""Ranking with gold, differences, the gate, and the summary's word on sides."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from ranking import Crowd
from ranking_gold import Panel, covered, scores
from scipy.special import expit
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app
from crowdvote._kinds.pair.sides import side_lines
from crowdvote._kinds.pair.standings import METHODS
from crowdvote._read.comparisons import comparisons_in
from crowdvote._votes.tables.options import ReadOptions

VOTES, PEOPLE = Panel(systems=3, prompts=400, noise=0.3, bias=1.0, spread=0.3).draw(0)
GOLD = PEOPLE.sample(200, seed=0)


def ranked(gold=GOLD, votes=VOTES, **options):
    return cv.rank(votes, gold=gold, item="prompt", **options)


def code_of(*arguments, **options):
    with pytest.raises(cv.CrowdvoteError) as caught:
        ranked(*arguments, **options)
    return caught.value.code


def sides(votes, **options):
    return side_lines(comparisons_in(votes, ReadOptions(**options)))


def test_gold_removes_a_shared_bias_and_the_judges_narrow_its_intervals():
    panel = Panel(systems=4, prompts=150, judges=2, noise=0.3)
    truth, draws = panel.truth(), [panel.draw(seed) for seed in range(20)]
    found = [scores(votes, people.sample(120, seed=0), truth, method="bradley-terry") for votes, people in draws]
    assert np.mean([one["covers"] for one in found]) >= 0.9
    assert np.mean([one["differences"] for one in found]) >= 0.9
    assert np.mean([one["width"] for one in found]) < 0.85
    assert covered(cv.rank(draws[0][0], item="prompt").items, truth) <= 0.5


def test_with_gold_on_everything_the_judges_move_nothing():
    items = ranked(PEOPLE).items
    assert items["strength"].to_numpy() == pytest.approx(items["gold_strength"].to_numpy(), abs=1e-5)


def test_gold_matches_in_either_order_and_in_another_layout(tmp_path):
    winner = pl.when(label="left").then("left").otherwise("right")
    GOLD.select("prompt", model_a="right", model_b="left", winner=winner).reverse().write_csv(tmp_path / "gold.csv")
    votes = VOTES.rename({"left": "one", "right": "two", "label": "said"})
    other = ranked(tmp_path / "gold.csv", votes, left="one", right="two", label="said", annotator="annotator")
    assert_frame_equal(other.items, ranked().items)


def test_gold_that_matches_no_vote():
    strays = GOLD.with_columns(pl.col("prompt") + 1000)
    assert code_of(strays) == "gold-unmatched"
    with pytest.raises(cv.InputError, match="prompt"):
        ranked(GOLD.drop("prompt"))
    assert code_of(GOLD.filter(pl.col("left") + pl.col("right") == 1)) == "too-little-gold"
    with pytest.warns(cv.CrowdvoteWarning, match="200"):
        assert_frame_equal(ranked(pl.concat([strays, GOLD])).items, ranked().items)


def test_without_prompts_the_gold_stands_alone():
    with pytest.warns(cv.CrowdvoteWarning, match="item="):
        items = cv.rank(VOTES, gold=GOLD).items
    assert items["low"].to_list() == items["gold_low"].to_list()
    assert items["gold_comparisons"].sum() == 2 * len(GOLD)


def test_each_question_has_its_own_gold():
    votes = pl.concat([VOTES.with_columns(on=pl.lit(name)) for name in "ab"])
    gold = pl.concat([GOLD.with_columns(on=pl.lit("a")), PEOPLE.with_columns(on=pl.lit("b"))])
    both = ranked(gold, votes, question="on")
    assert_frame_equal(both.differences.filter(question="a").drop("question"), ranked().differences)
    assert code_of(gold.filter(on="a"), votes, question="on") == "gold-unmatched"


@pytest.mark.parametrize("method", METHODS)
def test_two_items_err_in_opposite_directions(method):
    ranking = cv.rank(Panel(systems=2).draw(0)[0], item="prompt", method=method)
    widths = [(table["high"] - table["low"]).sum() for table in (ranking.items, ranking.differences)]
    assert widths[1] == pytest.approx(widths[0], rel=1e-3)


def test_neighbours_on_a_chain_are_told_apart_better_than_their_strengths():
    rows = [(item, item + 1, side) for item in range(20) for side in ("left", "right") * 50]
    ranking = cv.rank(pl.DataFrame(rows, ["left", "right", "label"], orient="row"), method="bradley-terry")
    neighbours = ranking.differences.filter((pl.col("item") - pl.col("versus_item")).abs() == 1)
    assert neighbours["high"].to_numpy() == pytest.approx(1.96 / np.sqrt(100 / 4), rel=0.01)


def test_items_that_never_meet_have_no_difference_and_do_not_pass():
    with pytest.warns(cv.CrowdvoteWarning):
        ranking = cv.rank({"left": ["v", "x"] * 30, "right": ["w", "y"] * 30, "label": ["left"] * 60}, baseline="w")
    assert ranking.differences["difference"].null_count() == ranking.differences["note"].count() == 4
    assert ranking.items["verdict"].to_list()[2:] == ["undecided"] * 2


def test_differences_are_for_a_limited_number_of_items():
    ranking = cv.rank(Crowd(items=1001, votes=10_000).draw(0)[0], method="win-rate")
    with pytest.raises(cv.OptionError) as caught:
        _ = ranking.differences
    assert caught.value.code == "too-many-items"


def test_the_bar_is_a_win_rate_against_the_baseline():
    row = ranked().differences.filter(item=2, versus_item=0)
    low, high = expit(row.select("low", "high").row(0))

    def verdict(item=2, baseline=0, **gate):
        return ranked(baseline=baseline, **gate).items.filter(item=item)["verdict"].item()

    assert [verdict(at_least=bar) for bar in (low - 1e-4, low + 1e-4, high + 1e-4)] == ["passed", "undecided", "worse"]
    assert [verdict(0, 2, margin=high - 0.5 + more) for more in (1e-4, -1e-4)] == ["passed", "undecided"]
    assert verdict(0) is None


def test_the_gold_that_settles_a_gate_narrows_the_interval_enough():
    lead, low = ranked().differences.filter(item=2, versus_item=0).select("difference", "low").row(0)
    distance = 0.8 * (lead - low)
    needed = ranked(baseline=0, at_least=expit(lead - distance)).items.filter(item=2)["gold_to_settle"].item()
    later = ranked(PEOPLE.sample(len(GOLD) + int(needed), seed=1)).differences.filter(item=2, versus_item=0)
    assert (later["difference"] - later["low"]).item() == pytest.approx(distance, rel=0.12)
    assert ranked(baseline=0, at_least=expit(lead)).items.filter(item=2)["gold_to_settle"].item() is None


@pytest.mark.parametrize("gate", [{"baseline": 9}, {"margin": 0.1}, {"baseline": 0, "margin": 5}, {"at_least": 55}])
def test_a_gate_that_makes_no_sense_is_refused(gate):
    assert code_of(**gate) == "gate"


def test_the_command_writes_its_outputs_and_exits_by_the_verdict(tmp_path):
    votes, gold, out, gaps = (str(tmp_path / f"{name}.csv") for name in ("votes", "gold", "out", "gaps"))
    VOTES.write_csv(votes)
    GOLD.write_csv(gold)
    command = ["rank", votes, "--item", "prompt", "--gold", gold, "-o", out, "--differences", gaps, "--baseline"]
    assert CliRunner().invoke(app, [*command, "2"]).exit_code == 1
    assert "worse" in pl.read_csv(out)["verdict"]
    assert len(pl.read_csv(gaps)) == 3
    assert CliRunner().invoke(app, [*command, "0", "--margin", "0.2"]).exit_code == 0


@pytest.mark.parametrize(("lean", "place"), [(1, "first"), (-1, "second")])
def test_the_summary_gives_the_side_and_the_rate_of_flips(lean, place):
    votes, _ = Panel(systems=3, judges=1, lean=lean, both_orders=True).draw(0)
    one, other = np.split(votes["label"].to_numpy(), 2)
    [line] = sides(votes, item="prompt")
    assert place in line
    assert f"{np.mean(one == other):.0%} of 600" in line
    assert line in cv.rank(votes, item="prompt").summary()


def test_a_lean_shows_in_a_crowd_with_few_votes_each():
    votes, _ = Panel(judges=1, lean=1).draw(0)
    assert len(sides(votes.with_columns(annotator=pl.int_range(pl.len()) // 2))) == 1


@pytest.mark.parametrize("panel", [Panel(), Panel(both_orders=True), Panel(both_orders=True, noise=9, ties=1)])
def test_fair_judges_draw_no_remark(panel):
    for seed in range(5):
        votes, _ = panel.draw(seed)
        assert sides(votes, item="prompt") == sides(votes) == []


def test_a_strong_item_that_mostly_stands_first_is_no_preference_for_a_side():
    votes, _ = Panel(systems=2, prompts=2000, spread=2).draw(0)
    assert sides(votes.filter((pl.col("left") == 1) | (pl.col("prompt") < 200)), item="prompt") == []
