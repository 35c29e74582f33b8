"""`estimate`, `certify` and `audit` need only sums and the known items, so they suit Dask and many classes."""

import tracemalloc
from dataclasses import replace

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from many_classes import Crowd
from polars.testing import assert_frame_equal

import crowdvote as cv
from crowdvote._analysis.estimating.evidence import Answers
from crowdvote._analysis.estimating.groups import Grouping
from crowdvote._analysis.estimating.predicting import predict
from crowdvote._analysis.estimating.question import Estimates
from crowdvote._analysis.estimating.standing import blind_outcome
from crowdvote._core import arrays, memory
from crowdvote._engine.choice import Evidence, crowd_of
from crowdvote._votes.gold_design import DrawnGold
from crowdvote._votes.subsets import known_items


@pytest.fixture(autouse=True)
def in_this_process():
    """tests/test_cluster.py runs the commands on worker processes."""
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def job():
    """Five judges with confidences, three groups, and two items without votes. Then the truth."""
    votes, truth = Crowd(3, 450, 5, 5, accuracy=(0.6, 0.9), lure=0.3).draw(1)
    blank = pl.DataFrame({"item": [450, 451], "annotator": [0, 0], "label": [None, None]}, votes.schema)
    votes = pl.concat(
        [votes.with_columns(sure=np.random.default_rng(0).uniform(0.5, 1, len(votes))), blank], how="diagonal"
    )
    named = {"annotator": pl.format("j{}", "annotator"), "group": pl.format("g{}", pl.col("item") % 3)}
    label = pl.format("{}", pl.col("label") + 1)
    return votes.with_columns(label=label, **named), pl.DataFrame({"item": range(450), "label": truth}).with_columns(
        label=label
    )


def both(function, votes, parts=3, **options):
    table = votes.to_pandas()
    return function(dd.from_pandas(table, parts), **options), function(table, **options)


def assert_same(spread, local):
    assert_frame_equal(pl.DataFrame(spread), pl.DataFrame(local), abs_tol=1e-7)


def assert_same_certificate(spread, local):
    keys = [name for name in ("question", "item") if name in local.items]
    assert_same(spread.items.compute().sort_values(keys), local.items.sort_values(keys))
    assert_same(spread.reviews, local.reviews)
    assert spread.summary() == local.summary()


def assert_same_audit(spread, local):
    for table in ("annotators", "classes", "panels", "baselines"):
        assert_same(getattr(spread, table), getattr(local, table))
    assert spread.summary() == local.summary()


def options_of(case, votes, truth):
    gold, seldom_3 = truth[:120], votes.group_by("item").agg((pl.col("label") == "3").sum()).filter(pl.col("label") < 2)
    return {
        "reviews": {"gold": gold, "reviewed": truth[110:170]},
        "soft": {"gold": gold, "confidence": "sure", "families": {"j0": "a", "j1": "a"}},
        "weighted": {"gold": gold.with_columns(weight=2 + pl.col("item") % 4)},
        "by-label": {"gold": gold.join(seldom_3, "item", "semi"), "gold_design": "by-label"},  # one label has none
        "by-class": {"gold": gold, "gold_design": "by-class"},
        "ordinal": {"gold": gold, "scale": "ordinal"},
        "no gold": {},
    }[case]


@pytest.mark.parametrize("case", ["reviews", "soft", "weighted", "by-label", "by-class", "ordinal", "no gold"])
def test_estimates_and_certificates_on_dask_equal_one_machines(job, case):
    options = options_of(case, *job) | {"annotator": "annotator", "label": "label"}
    gate = {"baseline": "g0", "margin": 0.1} | ({} if case == "ordinal" else {"positive": "1"})
    spread, local = both(cv.estimate, job[0], by="group", population=True, width=0.2, **gate, **options)
    assert_same(spread, local)
    assert local["low"].notna().all() == (case != "no gold")
    spread, local = both(cv.certify, job[0].rename({"group": "status"}), accuracy=0.9, keep="status", **options)
    assert_same_certificate(spread, local)
    assert len(set(local.items["status"])) == (1 if case == "no gold" else 3)


def test_parts_with_no_items_or_no_gold_do_no_harm(job):
    votes, options = job[0].filter(pl.col("item") < 14).drop("sure"), {"gold": job[1][:10]}
    assert_same(*both(cv.estimate, votes, 9, by="group", differences=True, **options))
    assert_same_certificate(*both(cv.certify, votes, 9, accuracy=0.6, keep="group", **options))


def test_gold_at_other_rates_in_each_group_is_no_sign_on_dask_either(job):
    votes, truth = job[0].drop("sure", "group"), job[1]
    votes = votes.join(truth.select("item", group=pl.col("label") == "1"), "item")
    gold = pl.concat([truth.filter(label="1")[:100], truth.filter(pl.col("label") != "1")[:12]])
    assert_same(*both(cv.estimate, votes, gold=gold, by="group", at_least=0.1, positive="1"))
    with pytest.raises(cv.InputError, match="not a random sample"):
        cv.estimate(dd.from_pandas(votes.to_pandas(), 3), gold=gold, at_least=0.1, positive="1")


@pytest.mark.parametrize("case", ["humans", "by-label"])
def test_an_audit_on_dask_equals_one_machines(job, case):
    options = {"humans": "j0,j1,j2", "scale": "interval"} if case == "humans" else options_of(case, *job)
    assert_same_audit(*both(cv.audit, job[0].drop("sure"), 2, panel_size=1, **options))


def test_several_questions_on_dask():
    votes = pl.read_csv(ROOT / "examples/reviews.csv")
    options = {"label": ["spam", "topics"], "multiple": "|", "gold": pl.read_csv(ROOT / "examples/reviews-gold.csv")}
    assert_same(*both(cv.estimate, votes, 2, **options))
    assert_same_certificate(*both(cv.certify, votes, 2, accuracy=0.8, **options))


@pytest.mark.parametrize("name", ["rte", "dogs"])
def test_real_sets_on_dask(data, name):
    votes, gold = (pl.read_csv(data / "crowd" / name / file, infer_schema=False) for file in ("labels.csv", "gold.csv"))
    gold = gold.sample(150, seed=0)
    assert_same(*both(cv.estimate, votes, gold=gold))
    assert_same_certificate(*both(cv.certify, votes, gold=gold, accuracy=0.9))


def test_gold_in_other_words_for_pass_is_read_on_dask(job):
    votes = job[0].select("item", "annotator", label=pl.col("label").replace({"1": "C", "2": "I", "3": "I"}))
    gold = job[1][:60].with_columns(pl.col("label").replace({"1": "pass", "2": "fail", "3": "fail"}))
    assert_same(*both(cv.estimate, votes, gold=gold))


def test_a_model_is_refused_on_dask(job):
    votes = job[0].drop("sure", "group")
    with pytest.raises(cv.OptionError, match="its own gold=") as refusal:
        cv.estimate(dd.from_pandas(votes.to_pandas(), 2), model=cv.aggregate(votes, gold=job[1][:50]).model)
    assert refusal.value.code == "model"


@pytest.mark.parametrize("design", ["random", "by-label", "by-class"])
def test_sums_give_what_a_row_for_every_item_gives(job, design, monkeypatch):
    votes = cv.Votes.from_long(job[0].drop("sure"), keep="group")
    crowd = crowd_of(votes, Evidence(DrawnGold(job[1][:120], design)))
    blind, grouping, known = blind_outcome(crowd), Grouping.of(crowd, ["group"]), crowd.gathered(known_items)
    predictions, groups = predict(blind, crowd.gold_draw, None, grouping)
    listed = Estimates(predictions, Answers.of(crowd.votes), groups, population=True)
    expected = listed.ours.ends
    monkeypatch.setattr(arrays, "_CHUNK", 64)  # a few items, and one class, at a time
    predictions, groups = predict(blind, crowd.gold_draw, known.item.ids.keys, grouping)
    pooled = replace(listed, predictions=predictions, answers=Answers.of(known), groups=groups)
    assert len(predictions.crowd) == 123
    assert np.isfinite(expected).all()
    assert np.allclose(pooled.ours.ends, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("function", [cv.estimate, cv.certify, cv.audit])
def test_nothing_is_as_large_as_items_times_classes(function):
    items, classes = 12_000, 2000
    votes, truth = Crowd(classes, items, 50, 3, accuracy=(0.7, 0.9)).draw(0)
    gold = dict(enumerate(truth[:60].tolist()))
    function(votes[:300], gold=gold)  # the imports are not measured
    tracemalloc.start()
    try:
        function(votes, gold=gold)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * items * classes / 2


def test_what_cannot_fit_is_refused_with_advice_that_the_command_can_take(run, tmp_path, monkeypatch):
    votes, truth = Crowd(3000, 6000, 50, 3).draw(0)
    votes.with_columns(sure=0.8).write_csv(tmp_path / "votes.csv")
    pl.DataFrame({"item": range(6000), "label": truth}).write_csv(tmp_path / "gold.csv")
    monkeypatch.setattr(memory, "usable_bytes", lambda: 2**28)
    flags = "votes.csv", "--label", "label", "--gold", "gold.csv"
    assert "Give fewer right answers" in run("estimate", *flags, code=2).stderr
    for command in ("estimate", "certify", "audit"):
        assert "plain labels" in run(command, *flags, "--confidence", "sure", code=2).stderr


def test_an_audit_does_not_advise_reviews_which_it_cannot_take(job):
    with pytest.warns(cv.CrowdvoteWarning, match="not a random sample") as caught:
        cv.audit(job[0].drop("sure", "group"), gold=job[1].filter(label="1")[:60], panel_size=1)
    assert not any("reviewed" in str(warning.message) for warning in caught)


def test_only_differences_for_a_population_need_a_row_for_every_item(monkeypatch):
    votes, truth = Crowd(1000, 3000, 20, 3).draw(0)
    named = {"prompt": pl.col("item") // 2, "system": pl.col("item") % 2}
    gold = pl.DataFrame({"item": range(40), "label": truth[:40]}).select("label", **named)
    votes, options = (
        votes.select("annotator", "label", **named),
        {"item": "prompt,system", "by": "system", "gold": gold},
    )
    monkeypatch.setattr(memory, "usable_bytes", lambda: 2**27)
    assert cv.estimate(votes, population=True, **options)["low"].count() == 2 * votes["label"].n_unique()
    assert cv.estimate(votes, differences=True, **options)["low"].count() == votes["label"].n_unique()
    with pytest.raises(cv.OptionError, match="Leave out population"):
        cv.estimate(votes, population=True, differences=True, **options)
