"""`estimate` for further prompts, and as a gate."""

import guarantees as benchmark
import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from scipy import stats

import crowdvote as cv

FLAGS = ("estimate", ROOT / "examples/judges.csv", "--item", "prompt,system", "--scale", "ordinal", "--by", "system")
FLAGS += ("--gold", ROOT / "examples/judges-gold.csv")


def evaluation(rates, prompts=400, names=("fail", "pass")):
    """Systems that find the same prompts hard, and two judges who slip on their own."""
    rng = np.random.default_rng(0)
    difficulty = rng.random(prompts)
    truth = [
        (prompt, system, int(difficulty[prompt] < rate)) for system, rate in rates.items() for prompt in range(prompts)
    ]
    votes = [
        (prompt, system, who, names[right ^ (rng.random() < 0.05)]) for prompt, system, right in truth for who in "ab"
    ]
    gold = pl.DataFrame([(*row[:2], names[row[2]]) for row in truth], ["prompt", "system", "label"], orient="row")
    return pl.DataFrame(votes, ["prompt", "system", "annotator", "label"], orient="row"), gold


def gated(votes, gold, prompts=80, **options):
    table = cv.estimate(
        votes, gold=gold.filter(pl.col("prompt") < prompts), item="prompt,system", by="system", **options
    )
    return {row["system"]: row for row in table.drop_nulls("verdict").iter_rows(named=True)}


def test_with_gold_for_every_prompt_a_difference_has_the_paired_interval():
    rng = np.random.default_rng(0)
    scores = 3 * rng.normal(size=(200, 1)) + 2 * rng.normal(size=(200, 2))
    gold = pl.DataFrame(
        [(prompt, "ab"[k], scores[prompt, k]) for prompt in range(200) for k in (0, 1)],
        ["prompt", "system", "label"],
        orient="row",
    )
    votes = pl.concat(gold.with_columns(annotator=pl.lit(who)) for who in "xy")
    options = {"gold": gold, "item": "prompt,system", "by": "system", "scale": "interval", "differences": True}
    row, paired = cv.estimate(votes, population=True, **options).row(0, named=True), stats.ttest_rel(*scores.T)
    assert (row["low"], row["high"]) == pytest.approx(paired.confidence_interval(), abs=0.03)
    assert cv.estimate(votes, **options).select(pl.col("high") - pl.col("low")).item() == 0


def test_equal_systems_seldom_differ_on_further_prompts(data):
    found = benchmark.equal_systems(data / "summeval", 8)
    assert found["population"].mean() <= 0.07 < found["items at hand"].mean()


def test_skewed_scores_are_covered():
    assert benchmark.skewed_scores(25)["covered"].mean() >= 0.93


def test_a_gate_tells_worse_from_undecided_and_says_what_would_settle_it():
    votes, gold = evaluation({"old": 0.7, "better": 0.9, "level": 0.7, "worse": 0.4})
    rows = gated(votes, gold, baseline="old", margin=0.03)
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "better": "passed",
        "level": "undecided",
        "worse": "worse",
    }
    assert {row["label"] for row in rows.values()} == {"pass"}
    settled = gated(votes, gold, 80 + 3 * rows["level"]["gold_to_settle"], baseline="old", margin=0.03)
    assert settled["level"]["verdict"] == "passed"  # the forecast takes the estimate to stay, and it moves
    assert rows["level"]["gold_to_settle"] < 80
    assert gated(votes, gold, baseline="old", margin=0.001, population=True)["level"]["gold_to_settle"] is None
    assert gated(votes, gold, baseline="old", margin=0.5, at_least=0.6)["worse"]["verdict"] == "worse"


def test_a_gate_finds_the_good_class_or_asks_for_it():
    assert gated(*evaluation({"new": 0.9}, names=("incorrect", "correct")), at_least=0.7)["new"]["verdict"] == "passed"
    unclear = evaluation({"new": 0.9}, names=("rude", "polite"))
    with pytest.raises(cv.OptionError, match="positive="):
        gated(*unclear, at_least=0.7)
    assert gated(*unclear, at_least=0.7, positive="polite")["new"]["verdict"] == "passed"


def test_a_gate_never_passes_without_an_interval_or_on_chosen_gold():
    votes, gold = evaluation({"new": 0.8})
    assert gated(votes, gold, 2, at_least=0.1)["new"]["verdict"] == "undecided"
    with pytest.raises(cv.InputError) as refusal:
        gated(votes, gold.group_by("label").head(50), 400, at_least=0.1)
    assert refusal.value.code == "gold-not-random"


@pytest.mark.parametrize(
    "options", [{"baseline": "none"}, {"margin": 0.1}, {"at_least": 70}, {"at_least": 0.5, "positive": "x"}]
)
def test_a_gate_that_makes_no_sense_is_refused(options):
    with pytest.raises(cv.OptionError) as refusal:
        gated(*evaluation({"old": 0.7, "new": 0.7}, 100), **options)
    assert refusal.value.code == "gate"


def test_the_command_exits_with_1_and_still_writes_its_table(run):
    assert "Passed" in run(*FLAGS, "--at-least", 2).stderr
    said = run(*FLAGS, "--baseline", "ember", "--population", "-o", "means.csv", code=1).stderr
    assert all(words in said for words in ("further items", "Shown to be worse", "Not enough evidence"))
    assert pl.read_csv("means.csv")["verdict"].to_list() == ["passed", "undecided", "passed", "worse", None]
    assert "verdict" not in run(*FLAGS).stdout


def test_gold_for_whole_prompts_is_random_but_worth_less_to_certify():
    votes, gold = evaluation(dict.fromkeys("abcdefgh", 0.7), 120)
    for seed in range(8):
        drawn = gold.filter(pl.col("prompt").is_in(np.random.default_rng(seed).choice(120, 15, replace=False)))
        assert len(gated(votes, drawn, 120, at_least=0.1)) == 8
    assert "accepted" not in cv.certify(votes, gold=drawn, item="prompt,system").items["status"]
    assert "accepted" in cv.certify(votes, gold=gold.sample(120, seed=0), item="prompt,system").items["status"]


def test_skewed_ratings_on_a_long_scale_draw_a_warning_until_the_gold_is_enough(recwarn):
    truth = np.random.default_rng(0).exponential(10, 600)
    votes = cv.Votes.from_wide(np.column_stack([truth, truth + 1]), scale="interval")
    cv.estimate(votes, gold=dict(enumerate(truth[:300])))
    cv.estimate(
        cv.Votes.from_wide(np.column_stack([truth, truth + 1]) ** 0.3, scale="interval"),
        gold=dict(enumerate(truth[:20])),
    )
    assert not recwarn.list
    with pytest.warns(cv.CrowdvoteWarning, match="skewed"):
        cv.estimate(votes, gold=dict(enumerate(truth[:20])))
