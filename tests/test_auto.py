"""`auto` without gold: the crowds that could break it. benchmarks/default.py has its scores."""

import accuracy
import default
import numpy as np
import polars as pl
import pytest
from crowds import frame
from hard_crowds import HARD_CROWDS, control_item, experts_and_guessers, one_coin

import crowdvote as cv


def lead_over_majority(votes, gold):
    auto, majority = (accuracy.score(cv.aggregate(votes, method=method), gold)["accuracy"] for method in ("auto", "mv"))
    return auto - majority


def test_experts_beside_guessers_are_not_taken_for_copies():
    experts, gold = one_coin(0, [1, 1], 1000, 3, 0.95, 3)
    guessers = one_coin(1, [1, 1], 1000, 2, 0.5, 2)[0].with_columns(pl.col("annotator") + 3)
    result = cv.aggregate(pl.concat([experts, guessers]))
    assert accuracy.score(result, gold)["accuracy"] > 0.98
    assert result.annotators["echoes"].count() == 0


def test_no_mix_of_experts_and_guessers_falls_below_majority_vote():
    leads = [lead_over_majority(*experts_and_guessers(seed)) for seed in range(1000, 1040)]
    assert min(leads) > -0.03
    assert np.mean(leads) > 0.05


def test_one_expert_among_guessers_cannot_be_found_so_the_majority_decides():
    expert, gold = one_coin(0, [3, 2, 1], 300, 1, 0.95, 1)
    guessers = one_coin(1, [1, 1, 1], 300, 6, 1 / 3, 6)[0].with_columns(pl.col("annotator") + 1)
    with pytest.warns(cv.CrowdvoteWarning, match="no better than chance"):
        assert lead_over_majority(pl.concat([expert, guessers]), gold) == 0


def test_strong_language_models_outweigh_weak_ones(real_set):
    lsat = real_set("stated_lsat")
    assert accuracy.score(cv.aggregate(lsat.votes), lsat.gold)["accuracy"] >= 0.9


@pytest.mark.parametrize("name", ["discourse_senses", "imagenet_real_raters"])
def test_many_classes_and_a_label_that_is_never_right_cost_little(real_set, name):
    assert lead_over_majority(real_set(name).votes, real_set(name).gold) > -0.02


@pytest.mark.parametrize("name", ["frog_gbf", "web"])
def test_good_crowds_are_not_badly_underconfident(real_set, name):
    scores = accuracy.score(cv.aggregate(real_set(name).votes), real_set(name).gold)
    assert scores["confidence"] > scores["accuracy"] - 0.1


def test_a_biased_crowd_is_labelled_as_well_as_by_dawid_skene():
    crowd = cv.simulate(bias_degree=0.75, seed=0)
    auto, peer = (
        cv.metrics.accuracy(crowd.gold, cv.aggregate(crowd.votes, method=name).items)
        for name in ("auto", "dawid-skene")
    )
    assert auto >= peer - 0.005


@pytest.mark.benchmark
def test_the_papers_crowds_are_labelled_as_well_as_by_dawid_skene():
    table = default.on_the_papers_simulator(4)
    assert (table["auto"] >= table["dawid-skene"] - 0.005).all()


@pytest.mark.parametrize("name", HARD_CROWDS)
def test_hard_crowds_are_no_worse_than_by_majority(name):
    assert lead_over_majority(*HARD_CROWDS[name](11)) >= -0.01


def test_a_control_item_leaves_the_others_confidence_alone():
    votes, _ = control_item(0)
    with_it, without = (
        cv.aggregate(table).items.filter(pl.col("item") > 0) for table in (votes, votes.filter(pl.col("item") > 0))
    )
    assert (with_it["confidence"] >= 0.9).mean() > 0.9 * (without["confidence"] >= 0.9).mean()


@pytest.mark.parametrize("method", ["auto", "dawid-skene", "one-coin"])
def test_lone_votes_keep_their_labels_but_are_never_certain(method):
    labels = ["common"] * 2000 + ["rare", "other", "other"]
    items = cv.aggregate(frame((item, item % 3, label) for item, label in enumerate(labels)), method=method).items
    assert items["label"].to_list() == labels
    assert items["confidence"].max() < 0.95


@pytest.mark.parametrize("method", ["auto", "dawid-skene", "one-coin"])
@pytest.mark.parametrize("second_votes", [0, 40])
def test_dogs_with_about_one_vote_per_item(method, second_votes, real_set):
    dogs = real_set("dogs")
    table = dogs.votes.to_table().with_columns(turn=pl.int_range(pl.len()).over("item"))
    votes = pl.concat([table.filter(turn=0), table.filter(turn=1)[:second_votes]]).drop("turn")
    scores = [accuracy.score(cv.aggregate(votes, method=name), dogs.gold)["accuracy"] for name in (method, "mv")]
    assert scores[0] >= scores[1] - 0.02


def test_coin_flips_get_no_confidence():
    with pytest.warns(cv.CrowdvoteWarning, match="no better than chance"):
        result = cv.aggregate(one_coin(0, [1, 1], 1000, 5, 0.5)[0])
    assert result.items["confidence"].max() < 0.55
    assert cv.diagnose(result).findings[0].startswith("The votes agree no better than chance")


@pytest.mark.parametrize("gold_items", [0, 60])
def test_it_is_blind_to_names_and_seeds(gold_items):
    crowd = cv.simulate(items=40_000, annotators=30, votes_per_item=4, relevance=3, bias_degree=0.5)  # two blocks

    def probabilities(rename, **options):
        gold = rename(crowd.gold[:gold_items]) if gold_items else None
        votes = rename(crowd.votes.to_table()).with_columns(pl.col("annotator") * options.pop("sign"))
        return cv.aggregate(votes, gold=gold, **options).probabilities

    renamed = probabilities(
        lambda table: table.with_columns(item=pl.format("x{}", 7 * pl.col("item"))), sign=-1, seed=9
    )
    np.testing.assert_allclose(renamed, probabilities(lambda table: table, sign=1), atol=1e-5 if gold_items else 1e-9)


def lost_class_warning(votes, method):
    with pytest.warns(cv.CrowdvoteWarning, match="won no item") as caught:
        cv.aggregate(votes, method=method)
    return str(caught[-1].message)


def test_a_lost_class_is_put_down_to_bias_only_where_that_is_likely():
    sound, _ = one_coin(0, [1, 1], 300, 9, 0.9)
    rng = np.random.default_rng(0)
    for share in (0.001, 0.05):
        slips = sound.with_columns(label=np.where(rng.random(len(sound)) < share, 2, sound["label"]))
        assert "bias" not in lost_class_warning(slips, "mv")
    swamped = frame((item, who, "b" if item < 40 and who < 4 else "a") for item in range(200) for who in range(9))
    assert "symptom of a biased crowd" in lost_class_warning(swamped, "mv")
