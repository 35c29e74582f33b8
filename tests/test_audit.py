import json
import shlex

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_1samp
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")


def panel(skills, items=200, classes=3, seed=0):
    """Simulated: each annotator knows the class with some chance, and otherwise guesses."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(classes, size=items)
    wide = {
        name: np.where(rng.random(items) < skill, truth, rng.integers(classes, size=items))
        for name, skill in skills.items()
    }
    votes = pl.DataFrame({"item": range(items), **wide}).unpivot(index="item", variable_name="annotator")
    return votes.rename({"value": "label"}), pl.DataFrame({"item": range(items), "label": truth})


def row(table, **which):
    return table.filter(**which).row(0, named=True)


@pytest.fixture(scope="module")
def judged():
    votes, gold = panel({"a": 0.1, "b": 0.8, "c": 0.8, "d": 0.0, "e": 0.8}, 300)
    return votes, gold.head(120), cv.audit(votes, gold=gold.head(120))


def test_scores_follow_their_definitions_and_the_annotator_table(judged):
    votes, gold, audit = judged
    given, truth = votes.filter(annotator="b")["label"].to_numpy()[:120], gold["label"].to_numpy()
    chance = np.bincount(given) @ np.bincount(truth) / 120**2
    found, of_class = row(audit.annotators, annotator="b"), row(audit.classes, annotator="b", **{"class": 1})
    assert found["kappa"] == pytest.approx((np.mean(given == truth) - chance) / (1 - chance))
    assert of_class["recall"] == pytest.approx(np.mean(given[truth == 1] == 1))
    assert of_class["precision"] == pytest.approx(np.mean(truth[given == 1] == 1))
    table = cv.aggregate(votes, gold=gold).annotators
    assert audit.annotators.sort("annotator")["accuracy"].to_list() == table["gold_accuracy"].to_list()


def test_the_good_judges_are_kept(judged):
    audit = judged[2]
    assert audit.panel == ["b", "c", "e"]
    assert sorted(audit.annotators.filter("near_best")["annotator"]) == audit.panel
    assert audit.panels["size", "recommended"].rows() == [(1, False), (2, False), (3, True), (5, False)]
    assert row(audit.panels, size=3)["low"] > row(audit.baselines, baseline="commonest answer")["high"]


def test_the_luckiest_of_many_guessers_gets_no_credit():
    stated, lucky = [], []
    for seed in range(4):
        votes, gold = panel({f"w{n}": 0 for n in range(40)}, 60, 2, seed)
        audit = cv.audit(votes, gold=gold, panel_size=1)
        stated.append(audit.panels["accuracy"][0])
        lucky.append(audit.annotators["accuracy"][0])
    assert np.mean(stated) < 0.57 < 0.6 < np.mean(lucky)


def test_prices_choose_the_cheaper_of_two_equals_but_not_a_cheap_guesser():
    votes, gold = panel({"dear": 1, "cheap": 1, "free": 0}, 40)
    audit = cv.audit(votes, gold=gold, prices={"dear": 9, "cheap": 2, "free": 0.1})
    assert audit.panel == ["cheap"]
    assert audit.panels["price"][0] == 2


@pytest.mark.parametrize("scale", [None, "ordinal"])
def test_repeated_samples_narrow_no_interval(scale):
    votes, gold = panel({"a": 0.7, "b": 0.6, "c": 0.5}, 80)
    copies, options = pl.concat([votes] + [votes.filter(annotator="a")] * 4), {"duplicates": "keep", "scale": scale}
    for known in (gold.head(40), None):
        once, often = (cv.aggregate(rows, gold=known, **options).annotators for rows in (votes, copies))
        widths = [table["accuracy_high"][0] - table["accuracy_low"][0] for table in (once, often)]
        assert widths[1] == pytest.approx(widths[0], rel=0.02)
    once, often = (cv.audit(rows, gold=gold.head(40), panel_size=1, **options) for rows in (votes, copies))
    for name in ("annotators", "classes"):
        figures = (getattr(audit, name).drop("annotator").to_numpy().astype(float) for audit in (once, often))
        np.testing.assert_allclose(*figures)


def test_the_error_for_repeats_suggests_keeping_them():
    votes = panel({"a": 0.7, "b": 0.6}, 20)[0]
    with pytest.raises(cv.InputError, match='duplicates="keep"'):
        cv.aggregate(pl.concat(votes.with_columns(sample=n) for n in range(3)))


def test_on_a_scale_a_severe_judge_leads_and_does_not_guess():
    rng = np.random.default_rng(0)
    truth = rng.choice([3, 4, 5], 200, p=[0.15, 0.25, 0.6])
    votes = {"item": range(200), "severe": truth - 2, "lazy": rng.choice([4, 5], 200, p=[0.2, 0.8])}
    votes |= {name: (truth - (rng.random(200) < 0.3)) for name in ("x", "y")}
    gold = dict(enumerate(truth))
    table, audit = (
        cv.aggregate(votes, gold=gold, scale="ordinal").annotators,
        cv.audit(votes, gold=gold, scale="ordinal"),
    )
    assert table.filter(flag="guesses")["annotator"].to_list() == ["lazy"]
    assert audit.annotators["annotator"].gather([0, -1]).to_list() == ["severe", "lazy"]
    assert row(audit.annotators, annotator="x")["correlation"] == pytest.approx(np.corrcoef(truth, votes["x"])[0, 1])
    assert (
        audit.annotators.sort("annotator")["correlation", "error"].rows()
        == table["gold_correlation", "gold_error"].rows()
    )
    assert audit.panel == ["severe"]


def test_weights_count():
    votes = {"item": range(20), "ann": [0, 1] * 10, "bob": [0] * 20}
    gold = pl.DataFrame({"item": range(20), "label": [0, 1] * 10, "weight": [3, 1] * 10})
    audit = cv.audit(votes, gold=gold)
    assert audit.annotators["accuracy"].to_list() == [1, 0.75]


def test_answers_to_one_prompt_count_as_less_than_separate_items():
    votes, gold = panel({"a": 0.7, "b": 0.6}, 30)
    tripled = [
        table.rename({"item": "prompt"}).join(pl.DataFrame({"system": list("xyz")}), how="cross")
        for table in (votes, gold)
    ]
    once, thrice = cv.audit(votes, gold=gold), cv.audit(tripled[0], gold=tripled[1], item="prompt,system")
    assert thrice.annotators["low"].to_list() == pytest.approx(once.annotators["low"].to_list())


def test_the_alternative_annotator_test():
    humans = ["h1", "h2", "h3"]
    votes = panel(dict.fromkeys(humans, 0.7) | {"good": 0.9, "poor": 0.2})[0]
    audit = cv.audit(votes, humans=humans, panel_size=1)
    assert audit.annotators["annotator", "winning_rate", "passes"].rows() == [("good", 1, True), ("poor", 0, False)]
    assert audit.human_agreement == cv.agreement.krippendorff_alpha(votes.filter(pl.col("annotator").is_in(humans)))

    wide = votes.pivot("annotator", index="item")
    people, judge = wide[humans].to_numpy(), wide[["poor"]].to_numpy()
    leads = [np.sign(np.delete(1 * (people == judge) - (people == people[:, [n]]), n, 1).sum(1)) for n in range(3)]
    assert audit.annotators["advantage"][1] == pytest.approx(np.mean(np.array(leads) >= 0))
    # Every human is beaten once the largest p-value is below 0.05 / (1 + 1/2 + 1/3).
    edge = max(ttest_1samp(-lead, 0, alternative="less").confidence_interval(1 - 0.05 * 6 / 11).high for lead in leads)
    below, above = (cv.audit(votes, humans=humans, panel_size=1, margin=edge + step) for step in (-1e-6, 1e-6))
    assert below.annotators["winning_rate"][1] < above.annotators["winning_rate"][1] == 1


def test_one_human_is_gold_but_no_test():
    audit = cv.audit(panel({"h": 1, "judge": 1}, 40)[0], humans="h")
    assert audit.annotators["accuracy", "humans", "passes"].rows() == [(1, 0, False)]


def test_a_sparse_crowd_keeps_everyone():
    crowd = cv.simulate(items=200, annotators=60, votes_per_item=3)
    audit = cv.audit(crowd.votes, gold=crowd.gold.head(50))
    assert audit.panels["size"].to_list() == [len(audit.panel)] == [len(audit.annotators)]


def test_each_question_with_gold_has_its_own_panel():
    skills = {"tone": {"a": 1, "b": 0}, "topic": {"a": 0, "b": 1}, "other": {"a": 1, "b": 1}}
    votes, gold = (
        pl.concat(panel(one, 30)[part].with_columns(question=pl.lit(name)) for name, one in skills.items())
        for part in (0, 1)
    )
    audit = cv.audit(votes.to_pandas(), gold=gold.filter(pl.col("question") != "other"), question="question")
    assert audit.panel == {"tone": ["a"], "topic": ["b"]}
    assert list(audit.panels.columns[:6]) == ["question", "size", "annotators", "accuracy", "low", "high"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({}, "no-gold"),
        ({"gold": {0: 1}}, "too-little-gold"),
        ({"humans": "a,z"}, "humans"),
        ({"humans": "a,b"}, "humans"),
        ({"humans": "a", "panel_size": 0}, "option"),
        ({"humans": "a", "prices": {"a": 1}}, "prices"),
        ({"humans": "a", "prices": {"b": "$1"}}, "prices"),
        ({"humans": "a", "prices": {"b": -1}}, "prices"),
    ],
)
def test_bad_input(options, code):
    with pytest.raises(cv.CrowdvoteError) as caught:
        cv.audit(panel({"a": 1, "b": 1}, 20)[0], **options)
    assert caught.value.code == code


def test_the_command_writes_json_and_a_flag_that_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    votes, gold = panel({"big, slow": 1, "small": 0}, 30)
    votes.write_csv("votes.csv")
    gold.write_csv("gold.csv")
    (tmp_path / "prices.csv").write_text("judge;price\nbig, slow;0,002\nsmall;0,001\n")
    inputs = ["votes.csv", "--gold", "gold.csv"]
    assert CliRunner().invoke(app, ["audit", *inputs, "--prices", "prices.csv", "-o", "audit.json"]).exit_code == 0
    found = json.loads((tmp_path / "audit.json").read_text())
    assert (found["panel"], found["panels"][0]["price"]) == (["big, slow"], 0.002)
    words = shlex.split(found["verdict"][-1])
    assert (
        CliRunner().invoke(app, ["aggregate", *inputs, *words[words.index("--only") :][:2], "-o", "l.csv"]).exit_code
        == 0
    )
    assert set(pl.read_csv("l.csv")["votes"]) == {1}
