import numpy as np
import polars as pl
import pytest
from conftest import ROOT

import crowdvote as cv


def test_expected_scores_are_what_the_methods_get_on_such_a_crowd():
    plan = cv.plan(reliability=0.45, bias=0.4, class_distribution=[0.5, 0.3, 0.2], max_votes=6)
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 40_000, p=plan.class_shares)
    votes = cv.Votes.from_counts(rng.multinomial(6, plan.confusion[truth]))
    for row in plan.table.filter(votes=6).iter_rows(named=True):
        right = cv.aggregate(votes, method=row["method"]).items["label"].to_numpy() == truth
        if row["method"] == "auto":  # a best case, as if the confusion were known
            assert right.mean() < row["accuracy"] < right.mean() + 0.05
            continue
        assert row["accuracy"] == pytest.approx(right.mean(), abs=0.01)
        assert row["recall_2"] == pytest.approx(right[truth == 2].mean(), abs=0.02)


def test_no_number_of_votes_cures_bias():
    plan = cv.plan(reliability=[0.8, 0.4, 0.4], bias=0.45)
    assert (plan.votes_needed("mv"), plan.limit("mv"), plan.limit("md")) == (None, pytest.approx(1 / 3), 1)
    assert "Majority vote: no number of votes would reach 90%" in plan.summary()


@pytest.mark.parametrize("max_votes", [5, 60])
def test_the_fewest_votes(max_votes):
    fewest = next(n for n in range(1, 99) if cv.theory.majority_success([0.6, 0.4], votes=n) >= 0.9)
    assert cv.plan(reliability=0.6, classes=2, max_votes=max_votes).votes_needed() == fewest == 41


def test_a_pilot_with_gold_gives_its_own_confusion(run, tmp_path):
    votes, gold = ROOT / "examples/votes.csv", ROOT / "examples/gold.csv"
    both = pl.read_csv(votes).join(pl.read_csv(gold), on="item")
    table = pl.read_csv(run("plan", votes, "--gold", gold, "--plot", "plan.png").stdout.encode())
    assert table["accuracy"][0] == pytest.approx((both["label"] == both["label_right"]).mean())
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("flags", [[], ["--reliability", "high"], ["--reliability", 0.7, "--bias", 0.5]])
def test_bad_plans(run, flags):
    assert run("plan", *flags, code=2).stderr.startswith("Error")


VOTES, GOLD = ROOT / "examples/votes.csv", ROOT / "examples/gold.csv"


def of_auto(plan):
    return plan.table.filter(method="auto")["accuracy"].to_numpy()


def test_auto_comes_after_the_rules_in_a_plan_built_by_hand():
    plan = cv.Plan(["a", "b"], np.array([0.9, 0.1]), np.array([[0.7, 0.3], [0.3, 0.7]]), 0.95, 3)
    assert plan.table["method"].to_list() == ["mv", "md", "mrd"] * 3 + ["auto"] * 3
    # Only three votes out of three outweigh odds of 9 to 1.
    assert of_auto(plan) == pytest.approx([0.9, 0.9, 0.9 * (1 - 0.3**3) + 0.1 * 0.7**3])
    assert plan.votes_needed("auto") < plan.votes_needed()
    assert [line.split()[0] for line in plan.summary().splitlines()] == ["Majority", "MD", "MrD", "At"]


@pytest.mark.parametrize(("classes", "error"), [(2, 1e-9), (12, 0.01)])
def test_auto_on_an_even_crowd_is_majority_vote(classes, error):
    plan = cv.plan(reliability=0.55, classes=classes, max_votes=8)
    assert of_auto(plan) == pytest.approx(plan.table.filter(method="mv")["accuracy"].to_numpy(), abs=error)


def test_votes_that_say_nothing_leave_the_largest_class():
    plan = cv.plan(reliability=0.5, class_distribution=[3, 1], max_votes=3)
    assert (plan.limit("auto"), plan.votes_needed("auto")) == (0.75, None)


@pytest.mark.parametrize("gold_items", [0, 5, 60, 300])
def test_a_pilots_forecast_starts_at_the_reports_accuracy_and_levels_off(gold_items):
    gold = pl.read_csv(GOLD)[:gold_items] if gold_items else None
    plan, diagnosis = cv.plan(VOTES, gold=gold, max_votes=16), cv.diagnose(VOTES, gold=gold)
    curve = of_auto(plan)
    assert curve[7] == pytest.approx(diagnosis.accuracy.value)
    assert (np.diff(curve) > 0).all()
    assert curve[-1] < plan.limit("auto") < 1
    assert ("as measured on" if gold_items >= 10 else "a best case") in plan.summary()
    assert diagnosis.findings[-1].startswith("More votes would help")
    assert f"from {curve[7]:.0%} to about {curve[15]:.0%}" in diagnosis.findings[-1]


def test_the_forecast_sees_when_items_differ_in_difficulty():
    rng, gains = np.random.default_rng(0), {}
    truth = rng.integers(2, size=2000)
    for name, chances in {"alike": np.full(2000, 0.68), "unlike": rng.beta(1.7, 0.8, 2000)}.items():
        votes = truth[:, None] ^ (rng.random((2000, 16)) > chances[:, None])
        gold = dict(enumerate(truth[:300].tolist()))
        curve = of_auto(cv.plan(cv.Votes.from_wide(votes[:, :8]), gold=gold, max_votes=16))
        real = (cv.aggregate(cv.Votes.from_wide(votes), gold=gold).items["label"].to_numpy() == truth)[300:].mean()
        gains[name] = curve[15] - curve[7]
        assert curve[15] == pytest.approx(real, abs=0.06)
    assert gains["alike"] > 2 * gains["unlike"]


def test_row_order_does_not_change_a_plan():
    votes = pl.read_csv(VOTES)
    first, second = (cv.plan(rows, max_votes=12) for rows in (votes, votes.sample(fraction=1, shuffle=True, seed=0)))
    assert of_auto(first) == pytest.approx(of_auto(second))


def test_reviews_and_families_count_as_in_the_report(run):
    pl.read_csv(GOLD)[:40].write_csv("reviewed.csv")
    pl.DataFrame({"annotator": range(4), "family": "one"}).write_csv("families.csv")
    run("plan", VOTES, "--reviewed", "reviewed.csv", "--families", "families.csv", "--max-votes", 8, "-o", "plan.csv")
    accuracy = cv.diagnose(VOTES, reviewed="reviewed.csv", families="families.csv").accuracy.value
    assert pl.read_csv("plan.csv")["accuracy"][-1] == pytest.approx(accuracy)
    assert accuracy != pytest.approx(cv.diagnose(VOTES, reviewed="reviewed.csv").accuracy.value)


def test_a_pilot_that_is_all_reviewed_has_the_best_case_of_its_votes():
    assert of_auto(cv.plan(VOTES, reviewed=GOLD, max_votes=8))[-1] == pytest.approx(cv.diagnose(VOTES).accuracy.value)


def test_an_interval_scale_is_refused(run):
    pl.DataFrame({"item": [1, 1, 2, 2], "annotator": list("abab"), "label": [1.0, 2.5, 3, 4]}).write_csv("votes.csv")
    assert "--scale ordinal" in run("plan", "votes.csv", "--scale", "interval", code=2).stderr


def test_each_question_has_a_plan(run):
    votes = pl.read_csv(VOTES).with_columns(calm=pl.col("label") == "neutral", same=pl.lit("x"))
    votes.write_csv("votes.csv")
    done = run("plan", "votes.csv", "--label", "label", "--label", "calm", "--label", "same", "--max-votes", 8)
    table = pl.read_csv(done.stdout.encode()).filter(method="auto", votes=8)
    result = cv.aggregate("votes.csv", label=["label", "calm", "same"])
    assert table["question"].to_list() == ["label", "calm"]
    assert table["accuracy"][1] == pytest.approx(cv.diagnose(result["calm"]).accuracy.value)
    assert "No plan for the question 'same'" in done.stderr
