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
    right = (both["label"] == both["label_right"]).mean()
    assert table["accuracy"][0] == pytest.approx(right, abs=0.04)  # majority vote of one vote drawn per item
    plan = cv.plan(votes, gold=gold)
    assert plan.class_shares @ np.diagonal(plan.confusion) == pytest.approx(right)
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


def lines_of(diagnosis):
    return {line.get_label(): dict(line.get_xydata().tolist()) for line in diagnosis.plot("plan").axes[0].lines}


@pytest.mark.parametrize("method", ["auto", "mv", "dawid-skene"])
def test_the_headline_the_chart_and_next_give_one_forecast(run, method):
    pl.read_csv(GOLD)[:100].write_csv("gold.csv")
    diagnosis = cv.diagnose(VOTES, gold="gold.csv", method=method)
    lines, today, headline = lines_of(diagnosis), diagnosis.accuracy.value, diagnosis.findings[-1]
    assert set(lines) == {"measured on gold", "forecast", "today"}
    curve = lines["forecast"]
    assert lines["measured on gold"][8] == curve[8] == today < curve[16]
    assert f"from {today:.0%} to about {curve[16]:.0%}" in headline
    assert headline in diagnosis.plan.summary()
    asked = run("next", VOTES, "--gold", "gold.csv", "--method", method, "--votes", 300)
    assert headline in asked.stderr
    assert pl.read_csv(asked.stdout.encode())["gain"].mean() == pytest.approx(curve[9] - today, rel=0.01)
    if method != "dawid-skene":
        planned = cv.plan(VOTES, gold="gold.csv").table.filter(method=method)["accuracy"]
        assert planned[7:16].to_list() == pytest.approx(list(curve.values()))


@pytest.mark.parametrize("gold_items", [0, 5])
def test_no_accuracy_is_given_that_gold_does_not_measure(gold_items):
    diagnosis = cv.diagnose(VOTES, gold=pl.read_csv(GOLD)[:gold_items] if gold_items else None)
    plan = diagnosis.plan
    assert plan.table["accuracy"].is_null().all()
    assert plan.votes_needed("auto") is None
    assert np.isnan(plan.limit("auto"))
    assert plan.summary().startswith(diagnosis.findings[-1])
    assert plan.summary().count("--gold-sample") == " ".join(diagnosis.findings).count("--gold-sample") == 1
    changed = next(iter(lines_of(diagnosis).values()))
    assert changed[1] > changed[4] > changed[8] == 0


def test_the_forecast_stops_where_it_was_tested():
    votes = pl.read_csv(VOTES)
    for each, furthest in ((1, 1), (3, 12)):
        plan = cv.plan(votes.filter(pl.col("annotator") < each), gold=GOLD, target=0.99)
        assert plan.table.drop_nulls("accuracy")["votes"].max() == furthest
        assert plan.votes_needed("auto") is None


def test_class_shares_follow_the_gold():
    gold = pl.read_csv(GOLD)[:100]
    plan = cv.plan(VOTES, gold=gold)
    assert plan.class_shares == pytest.approx([(gold["label"] == name).mean() for name in plan.classes])


def test_judges_who_err_together_are_not_promised_more_than_they_score(real_set):
    real = real_set("llm_judge_dl23")
    today = cv.plan(real.votes, gold=real.split(300, 0)[0], max_votes=33).table.filter(votes=33)
    scores = dict(today["method", "accuracy"].rows())
    assert (scores["mv"], scores["mrd"]) == pytest.approx((0.52, 0.48), abs=0.06)
    assert cv.plan(real.votes).table["accuracy"].is_null().all()


def test_the_chart_of_adult2_reaches_no_target(real_set):
    real = real_set("adult2")
    lines = lines_of(cv.diagnose(real.votes, gold=real.gold))
    assert max(max(points.values()) for name, points in lines.items() if name != "today") < 0.82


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
    first, second = (
        cv.plan(rows, gold=GOLD, max_votes=12) for rows in (votes, votes.sample(fraction=1, shuffle=True, seed=0))
    )
    assert of_auto(first) == pytest.approx(of_auto(second))


def test_reviews_and_families_count_as_in_the_report(run):
    pl.read_csv(GOLD)[:40].write_csv("reviewed.csv")
    pl.read_csv(GOLD)[40:].write_csv("gold.csv")
    pl.DataFrame({"annotator": range(4), "family": "one"}).write_csv("families.csv")
    known = {"gold": "gold.csv", "reviewed": "reviewed.csv"}
    run(
        "plan",
        VOTES,
        *(f"--{flag}={path}" for flag, path in known.items()),
        "--families=families.csv",
        "-o",
        "plan.csv",
    )
    planned = pl.read_csv("plan.csv").filter(method="auto")["accuracy"].to_numpy()[:16]
    assert planned == pytest.approx(of_auto(cv.diagnose(VOTES, **known, families="families.csv").plan))
    assert planned != pytest.approx(of_auto(cv.diagnose(VOTES, **known).plan))


def test_a_pilot_that_is_all_reviewed_has_no_accuracy():
    assert cv.plan(VOTES, reviewed=GOLD).table["accuracy"].is_null().all()


def test_an_interval_scale_is_refused(run):
    pl.DataFrame({"item": [1, 1, 2, 2], "annotator": list("abab"), "label": [1.0, 2.5, 3, 4]}).write_csv("votes.csv")
    assert "--scale ordinal" in run("plan", "votes.csv", "--scale", "interval", code=2).stderr


def test_each_question_has_a_plan(run):
    votes = pl.read_csv(VOTES).with_columns(calm=pl.col("label") == "neutral", same=pl.lit("x"))
    votes.write_csv("votes.csv")
    gold = pl.read_csv(GOLD)[:100].with_columns(calm=pl.col("label") == "neutral", same=pl.lit("x"))
    gold.write_csv("gold.csv")
    done = run("plan", "votes.csv", "--label", "label", "--label", "calm", "--label", "same", "--gold", "gold.csv")
    table = pl.read_csv(done.stdout.encode()).filter(method="auto", votes=8)
    result = cv.aggregate("votes.csv", label=["label", "calm", "same"], gold="gold.csv")
    assert table["question"].to_list() == ["label", "calm"]
    assert table["accuracy"][1] == pytest.approx(cv.diagnose(result["calm"]).accuracy.value)
    assert "No plan for the question 'same'" in done.stderr
