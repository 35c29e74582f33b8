"""Gold that is not a plain random sample: how it is drawn, read and allowed for."""

import json
import warnings

import guarantees as benchmark
import numpy as np
import polars as pl
import pytest
from conftest import ROOT

import crowdvote as cv
from crowdvote._analysis.choosing.sampling import focused_draw
from crowdvote._votes.gold import with_gold

ITEMS = 1500
rng = np.random.default_rng(0)
PASSES = rng.random(ITEMS) < 0.88
SEEN = rng.random(ITEMS) < np.where(PASSES, 0.9, 0.2)
NAMES = np.array(["fail", "pass"])
VOTES = pl.DataFrame(
    [
        (item, who, NAMES[int(SEEN[item] ^ (rng.random() < 0.1))], "ab"[item % 5 == 0])
        for item in range(ITEMS)
        for who in "xyz"
    ],
    ["item", "annotator", "label", "source"],
    orient="row",
)
TRUTH = pl.DataFrame({"item": range(ITEMS), "label": NAMES[PASSES.astype(int)]})
BALANCED = TRUTH.group_by("label").head(60).select("item", "label").sort("item")
WEIGHTED = BALANCED.with_columns(weight=pl.when(label="pass").then(PASSES.sum() / 60).otherwise((~PASSES).sum() / 60))


def passes(gold, **options):
    return cv.estimate(VOTES, gold=gold, **options).filter(label="pass").row(0, named=True)


@pytest.mark.parametrize("design", list(benchmark.DESIGNS))
def test_intervals_hold_under_each_design(design):
    found = benchmark.estimated(benchmark.Known("job", with_gold(cv.Votes.from_long(VOTES), TRUTH)), design, 100)
    assert found["covered"] >= 0.9
    assert found["width"] < 0.25


def test_by_class_is_rogan_and_gladens_estimate_for_one_judge():
    says = SEEN[BALANCED["item"].to_numpy()]
    is_pass, rest = (BALANCED["label"] == "pass").to_numpy(), np.delete(SEEN, BALANCED["item"].to_numpy())
    share = (rest.mean() - says[~is_pass].mean()) / (says[is_pass].mean() - says[~is_pass].mean())
    votes = cv.Votes.from_wide({"item": list(range(ITEMS)), "a": NAMES[1 * SEEN], "b": NAMES[1 * SEEN]})
    table = cv.estimate(votes, gold=BALANCED, gold_design="by-class")
    assert table["estimate"][1] == pytest.approx((share * len(rest) + 60) / ITEMS)
    assert table["gold_low"].is_nan().all() or table["gold_low"].is_null().all()


def test_judges_who_guess_say_nothing_about_gold_by_class():
    votes = VOTES.with_columns(pl.col("label").shuffle(0))
    row = cv.estimate(votes, gold=BALANCED, gold_design="by-class").row(1, named=True)
    assert row["high"] - row["low"] > 0.8


def test_a_label_without_gold_widens_the_interval():
    said = cv.aggregate(VOTES).items
    row = passes(TRUTH.filter(said["label"] == "pass").head(100), gold_design="by-label")
    assert row["estimate"] - row["low"] > (said["label"] == "fail").mean()


@pytest.mark.parametrize("call", [cv.estimate, cv.aggregate, cv.next_reviews])
def test_gold_without_its_design_draws_a_warning_that_names_the_option(call):
    with pytest.warns(cv.CrowdvoteWarning, match='not a random sample.*gold_design="by-class"'):
        call(VOTES, gold=BALANCED)
    with warnings.catch_warnings(action="error"):
        call(VOTES, gold=BALANCED, gold_design="by-class")
        call(VOTES, gold=TRUTH.head(120))


def test_equal_weights_do_not_hide_gold_that_is_not_random():
    with pytest.warns(cv.CrowdvoteWarning, match="not a random sample"):
        passes(BALANCED.with_columns(weight=1))


def test_gold_of_the_lowest_ratings_draws_the_warning_too():
    scores = np.random.default_rng(0).normal(np.arange(400)[:, None] / 100, 0.5, (400, 3))
    votes = cv.Votes.from_wide(scores, scale="interval")
    with pytest.warns(cv.CrowdvoteWarning, match="lower than"):
        cv.estimate(votes, gold={item: item / 100 for item in range(60)})
    with warnings.catch_warnings(action="error"):
        cv.estimate(votes, gold={item: item / 100 for item in range(0, 400, 7)})


def test_equal_gold_from_unequal_groups_is_random_within_them():
    votes = VOTES.with_columns(source=pl.Series(NAMES[1 * np.repeat(SEEN, 3)]))
    gold = TRUTH.filter(pl.col("item").is_in(cv.gold_sample(votes, n=60, by="source")["item"].implode()))
    with warnings.catch_warnings(action="error"):
        cv.estimate(votes, gold=gold, by="source")
    with pytest.warns(cv.CrowdvoteWarning, match="not a random sample"):
        cv.estimate(votes, gold=gold)


@pytest.mark.parametrize("options", [{"gold": BALANCED, "gold_design": "by-class"}, {"gold": WEIGHTED}])
def test_the_correction_does_not_take_balanced_gold_for_the_class_shares(options):
    result = cv.aggregate(VOTES, **options)
    assert "corrected" in result.summary()
    assert result.probabilities[:, 1].mean() == pytest.approx(PASSES.mean(), abs=0.05)


def test_weights_are_read_alike_from_a_file_a_table_a_job_and_on_dask(tmp_path):
    import dask.dataframe as dd

    WEIGHTED.write_csv(path := tmp_path / "gold.csv")
    row = passes(WEIGHTED)
    assert row["low"] < PASSES.mean() < row["high"]
    assert passes(path)["estimate"] == pytest.approx(row["estimate"])
    assert passes(path, label=["label"])["estimate"] == pytest.approx(row["estimate"])
    assert passes(WEIGHTED.with_columns(pl.col("weight") / 100))["estimate"] == pytest.approx(row["estimate"])
    on_dask = cv.aggregate(dd.from_pandas(VOTES.to_pandas(), 2), gold=WEIGHTED).items.compute().sort_values("item")
    assert np.allclose(on_dask["confidence"], cv.aggregate(VOTES, gold=WEIGHTED).items["confidence"], atol=1e-5)


def test_a_column_that_is_only_called_weight_can_be_left_alone():
    gold, plain = TRUTH.head(100), passes(TRUTH.head(100))
    assert passes(gold.with_columns(weight=pl.lit("heavy"))) == plain
    assert passes(gold.with_columns(weight=-pl.col("item")), gold_design="random") == plain
    votes = {"item": [1, 1, 2, 2], "annotator": list("abab"), "weight": [3, 4, 5, 6]}
    assert cv.aggregate(votes, label=["weight"], gold={"item": [1], "weight": [3]}).items["label"][0] == 3


def test_weights_may_have_decimal_commas_unless_those_could_mark_thousands(tmp_path):
    WEIGHTED.write_csv(path := tmp_path / "gold.csv", separator=";", decimal_comma=True)
    assert passes(path)["estimate"] == pytest.approx(passes(WEIGHTED)["estimate"])
    with pytest.raises(cv.InputError) as refusal:
        passes(BALANCED.with_columns(weight=pl.lit("1,250")))
    assert refusal.value.code == "gold-weight"


def test_reviews_come_back_from_label_studio(tmp_path):
    (table := tmp_path / "back.csv").write_text("annotation_id,annotator,id,item,label\n1,1,900,7,fail\n")
    assert cv.aggregate(VOTES, reviewed=table, method="mv").items.row(7)[:3] == (7, "fail", 1.0)
    result = [{"from_name": "verdict", "type": "choices", "value": {"choices": ["fail"]}}]
    annotations = [{"completed_by": 1, "result": result}]
    for task in (
        {"id": 900, "data": {"item": 7}, "annotations": annotations},
        {"id": 7, "data": {"text": "a"}, "annotations": annotations},
        {"id": 7, "data": {"text": "a"}, "annotations": [annotations[0] | {"ground_truth": True}]},
    ):
        other = {"id": 8, "data": dict.fromkeys(task["data"], 8), "annotations": annotations}
        (tasks := tmp_path / "back.json").write_text(json.dumps([task, other]))
        assert cv.aggregate(VOTES, reviewed=tasks, method="mv").items.row(7)[:3] == (7, "fail", 1.0)


@pytest.mark.parametrize("weight", [0, -1, None, float("inf")])
def test_a_bad_weight_is_refused(weight):
    gold = WEIGHTED.with_columns(weight=pl.when(pl.int_range(pl.len()) > 0).then("weight").otherwise(weight))
    with pytest.raises(cv.InputError, match=f"item '{gold['item'][0]}'") as refusal:
        passes(gold)
    assert refusal.value.code == "gold-weight"


def test_a_focused_draw_gives_each_item_the_chance_that_its_weight_says():
    rng, deviations, counts = np.random.default_rng(0), np.append(np.linspace(0, 0.1, 29), 5), np.zeros(30)
    for _ in range(2000):
        rows, weights = focused_draw(deviations, np.arange(30) % 2, rng.random(30), 10, rng.random())
        assert len(set(rows)) == 10
        counts[rows] += weights
    assert np.allclose(counts / 2000, 1, atol=0.15)


def test_a_focused_sample_comes_back_as_gold():
    result = cv.aggregate(VOTES)
    sample = cv.gold_sample(result, n=100, focused=True)
    assert sample.columns == ["item", "label", "weight"]
    assert sample["weight"].sum() == pytest.approx(ITEMS, rel=0.05)
    assert result.items["confidence"].gather(sample["item"]).mean() < result.items["confidence"].mean()
    row = passes(sample.drop("label").join(TRUTH, on="item"))
    assert row["low"] < PASSES.mean() < row["high"]
    with pytest.raises(cv.OptionError) as refusal:
        cv.gold_sample(VOTES, n=10, focused=True, gold=TRUTH.head(20))
    assert refusal.value.code == "gold-design"


def test_a_sample_by_group_has_the_same_prompts_and_weights_only_for_unequal_groups(run):
    run(
        "next",
        ROOT / "examples/judges.csv",
        "--item",
        "prompt,system",
        "--by",
        "system",
        "--gold-sample",
        7,
        "-o",
        "s.csv",
    )
    assert pl.read_csv("s.csv").columns == ["prompt", "system", "label"]
    assert pl.read_csv("s.csv").group_by("prompt").len()["len"].to_list() == [5] * 7
    sample = cv.gold_sample(VOTES, n=10, by="source")
    assert sorted(sample.group_by("source", "weight").len().rows()) == [("a", 120, 10), ("b", 30, 10)]
