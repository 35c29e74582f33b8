import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdvote as cv
from crowdvote._engine.local import LocalCrowd
from crowdvote._read.collector import SOFT, VoteCollector
from crowdvote._read.sheet import ROW
from crowdvote._votes.tables.options import ReadOptions

VOTES = {"item": list("aaabbb"), "annotator": ["ann", "bob", "eve"] * 2, "label": ["x", "x", "y", "y", "y", "x"]}
SURE = [0.55, 0.6, 1.0, 0.9, None, 0.5]


@pytest.fixture(params=["file", "table"])
def read(request, tmp_path):
    def read(columns, **options):
        table = pl.DataFrame(VOTES | columns).drop(name for name in columns if columns[name] is None)
        if request.param == "table":
            return cv.Votes.from_long(table, **options)
        table.write_csv(tmp_path / "votes.csv")
        return cv.read(tmp_path / "votes.csv", **options)

    return read


@pytest.mark.parametrize(
    "write", [float, lambda p: 100 * p, np.log, lambda p: f"{p:.0%}", lambda p: str(p).replace(".", ",")]
)
def test_every_unit_gives_the_same_probabilities(read, write):
    votes = read({"sure": [p and write(p) for p in SURE]}, confidence="sure")
    assert votes.to_table()["confidence"].to_list() == pytest.approx(SURE)


@pytest.mark.parametrize(
    "cells",
    [
        [0.9, 0.8, 1.5, 0.7, 0.6, 0.9],
        [90, 80, 150, 70, 60, 90],
        [90, 80, 0.9, 70, 60, 90],
        [0.9, 0.8, -0.2, 0.7, 0.6, 0.9],
        [1, 5, 3, 4, 2, 5],
        ["0.9", "high", "0.8", "0.7", "0.6", "0.9"],
    ],
)
def test_a_confidence_out_of_range_is_refused(read, cells):
    with pytest.raises(cv.InputError) as caught:
        read({"sure": list(map(str, cells))}, confidence="sure")
    assert caught.value.code == "soft-votes"


def test_a_mistyped_column_is_refused_with_no_reading_that_leaves_it_out(read):
    with pytest.raises(cv.InputError) as caught:
        read({"sure": SURE}, confidence="shore")
    assert (caught.value.code, caught.value.readings) == ("soft-votes", ())


def test_a_dropped_row_takes_its_confidence_with_it(read):
    columns = {"annotator": ["ann", "ann", "eve"] * 2, "sure": [7.0, 0.6, 900.0, 0.9, 0.8, 900.0]}
    votes = read(columns, confidence="sure", duplicates="last", without="eve")
    assert votes.to_table()["confidence"].to_list() == [0.6, 0.8]


def test_a_distribution_gives_the_labels_and_the_classes(read):
    x = np.array([0.6, 0.5, 0.1, 0.2, 0.3, 0.7])
    votes = read({"label": None, "p_y": 0.9 - x, "p_x": x, "p_z": [0.1] * 6}, distribution="p_*")
    assert votes.classes == ["x", "y", "z"]
    assert votes.to_table()["label"].to_list() == VOTES["label"]
    assert votes.to_table()["p_x"].to_list() == pytest.approx(x)


@pytest.mark.parametrize(
    "columns",
    [
        {"p_x": [0.9] * 6, "p_y": [0.9] * 6},
        {"p_x": [0.9] * 6, "p_y": [-0.1] * 6},
        {"p_0": [0.9] * 6, "p_1": [0.1] * 6},
        {"p_x": [0.9] * 6},
    ],
)
def test_a_bad_distribution_is_refused(read, columns):
    with pytest.raises(cv.InputError) as caught:
        read(columns, distribution="p_*")
    assert caught.value.code == "soft-votes"


@pytest.mark.parametrize(
    "options", [{"format": "wide"}, {"multiple": "|"}, {"scale": "interval"}, {"label": ["label", "other"]}]
)
def test_a_layout_that_cannot_hold_them_says_so(options):
    with pytest.raises(cv.CrowdvoteError) as caught:
        cv.aggregate(VOTES | {"sure": SURE, "other": VOTES["label"]}, confidence="sure", **options)
    assert caught.value.code == "soft-votes"


@pytest.mark.parametrize(
    ("name", "cells", "notes"),
    [
        ("Confidence", SURE, 1),
        ("judge_prob", SURE, 1),
        ("conference", SURE, 0),
        ("confidence", ["high", "low"] * 3, 0),
        ("conf_year", [2020, 2021] * 3, 0),
    ],
)
def test_an_unused_confidence_is_pointed_out(name, cells, notes, tmp_path):
    pl.DataFrame(VOTES | {name: cells}).write_csv(tmp_path / "votes.csv")
    assert sum("--confidence" in note for note in cv.read(tmp_path / "votes.csv").notes) == notes


def test_a_platforms_reader_can_hand_over_distributions():
    collector = VoteCollector(ReadOptions(), several_files=False)
    rows = pl.DataFrame(VOTES | {ROW: range(6)})
    tokens = [{"label": label, "probability": p} for label, p in (("x", 0.5), (" X", 0.25), ("the", 0.1))]
    collector.add(rows[:4], "line")
    collector.add(rows[4:].with_columns(pl.Series(SOFT, [None, tokens])), "line")
    assert collector.finish("log").to_table().select("p_x", "p_y").rows() == [(None, None)] * 5 + [(0.75, None)]


def simulated(seed=0, items=600, bias=0.0, loudness=1.0):
    """Six calibrated voters on two classes, with a shared `bias` in log odds. Two multiply theirs by `loudness`."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=items)
    odds = 1.4 * (0.7 * (2 * truth[:, None] - 1) + rng.normal(size=(items, 6))) + bias
    odds = (odds * [loudness, loudness, 1, 1, 1, 1]).ravel()
    votes = {"item": np.repeat(np.arange(items), 6), "annotator": np.tile(list("abcdef"), items)}
    return pl.DataFrame(votes | {"label": 1 * (odds > 0), "sure": 1 / (1 + np.exp(-abs(odds)))}), truth


def accuracy(result, truth):
    return (result.items["label"].to_numpy() == truth).mean()


def soft(table, **options):
    return cv.Votes.from_long(table, confidence="sure", **options)


def test_a_sure_voter_outweighs_two_doubtful_ones():
    assert cv.aggregate(VOTES).labels_by_item() == {"a": "x", "b": "y"}
    assert cv.aggregate(VOTES | {"sure": SURE}, confidence="sure").labels_by_item() == {"a": "y", "b": "y"}


@pytest.mark.parametrize("bias", [0, 1.5])
@pytest.mark.parametrize("known", [0, 100])
def test_soft_votes_beat_the_labels_even_if_all_share_a_bias(bias, known):
    table, truth = simulated(bias=bias)
    gold = dict(enumerate(truth[:known])) or None
    labels, pooled = (accuracy(cv.aggregate(votes, gold=gold), truth) for votes in (table.drop("sure"), soft(table)))
    assert pooled > max(labels + 0.02, 0.92)


def test_a_voter_who_overstates_is_scaled_down():
    scales = np.exp(cv.Auto().fit(soft(simulated(loudness=4)[0])).fitted_.learned.pool.log_scale)
    assert scales[:2].max() < 0.9 < 1.1 < scales[2:].min()


def test_a_distribution_of_two_classes_is_a_confidence():
    table = simulated(items=80)[0]
    one = pl.when(pl.col("label") == 1).then("sure").otherwise(1 - pl.col("sure"))
    by_class = cv.aggregate(table.with_columns(p_1=one, p_0=1 - one).drop("sure"), distribution="p_*")
    np.testing.assert_allclose(by_class.probabilities, cv.aggregate(soft(table)).probabilities)


def test_second_choices_can_win():
    chances = {"p_x": [0.55, 0, 0.55, 0, 1, 1], "p_y": [0.0, 0.55, 0, 1, 0, 0], "p_z": [0.45, 0.45, 0.45, 0, 0, 0]}
    result = cv.aggregate(pl.DataFrame(VOTES | chances).drop("label"), distribution="p_*")
    assert result.labels_by_item()["a"] == "z"


def test_the_order_of_rows_classes_and_blocks_changes_nothing():
    table, truth = simulated(items=120)
    gold = dict(enumerate(truth[:60]))
    result = cv.aggregate(soft(table), gold=gold)
    shuffled = cv.aggregate(soft(table.sample(fraction=1, shuffle=True, seed=0)), gold=gold)
    assert_frame_equal(shuffled.items.sort("item"), result.items, abs_tol=1e-6)
    assert_frame_equal(
        cv.Auto().fit_predict(LocalCrowd(result.votes, block_items=17)).items, result.items, abs_tol=1e-6
    )
    turned = result.model.predict(soft(table, classes=[1, 0]), gold=gold)
    np.testing.assert_allclose(turned.probabilities[:, ::-1], result.probabilities)


def test_repeats_of_a_soft_vote_count_once():
    table = simulated(items=80)[0]
    repeated = soft(pl.concat([table, *[table.filter(annotator="a")] * 3]), duplicates="keep")
    model = cv.Auto().fit(soft(table))
    np.testing.assert_allclose(model.predict(repeated).probabilities, model.predict(soft(table)).probabilities)


def test_new_annotators_get_the_crowds_scale():
    model, (later, truth) = cv.Auto().fit(soft(simulated()[0])), simulated(seed=1)
    with pytest.warns(cv.CrowdvoteWarning):
        result = model.predict(soft(later.with_columns(pl.col("annotator") + "2")))
    assert accuracy(result, truth) > 0.92


def test_certify_and_estimate_gain_from_them():
    table, truth = simulated(items=2000)
    gold, sources = dict(enumerate(truth[:300])), (table.drop("sure"), soft(table))
    plain, pooled = (cv.certify(votes, gold=gold, accuracy=0.97).items["status"] == "accepted" for votes in sources)
    assert pooled.sum() > plain.sum()
    plain, pooled = (cv.estimate(votes, gold=gold).row(1, named=True) for votes in sources)
    assert pooled["low"] < truth.mean() < pooled["high"]
    assert pooled["high"] - pooled["low"] < plain["high"] - plain["low"]


def test_whatever_leaves_them_unused_says_so():
    table, truth = simulated(items=120)
    plain, model = table.drop("sure"), cv.Auto().fit(soft(table), gold=dict(enumerate(truth[:60])))
    for call in (
        lambda: cv.aggregate(soft(table), method="mv"),
        lambda: cv.Auto().fit(plain).predict(soft(table)),
        lambda: model.predict(plain),
        lambda: soft(table.with_columns(sure=None)),
        lambda: cv.estimate(soft(table), model=model),
        lambda: cv.compare(soft(table), gold=dict(enumerate(truth)), methods=["mv", "auto"]),
    ):
        with pytest.warns(cv.CrowdvoteWarning, match="soft votes"):
            call()
    with pytest.raises(cv.OptionError) as caught:
        cv.aggregate(soft(table), item_priors={"item": [0], "0": [0.5], "1": [0.5]})
    assert caught.value.code == "soft-votes"


def test_the_probability_of_a_fixed_class_is_not_taken_for_a_confidence():
    table = simulated(items=80)[0]
    table = table.with_columns(sure=pl.when(pl.col("label") == 1).then("sure").otherwise(1 - pl.col("sure")))
    with pytest.warns(cv.CrowdvoteWarning) as caught:
        cv.aggregate(soft(table))
    assert any("distribution" in str(warning.message) for warning in caught)
