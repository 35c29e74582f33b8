import numpy as np
import polars as pl
import pytest

import crowdvote as cv
from crowdvote._engine.choice import Evidence, crowd_of
from crowdvote._model.annotators.table import echoes_column, fit_raters, rater_columns

RATINGS = ["rating", "rating_low", "rating_high"]
LABEL = pl.col("label")


def on_scale(table, scale="interval"):
    return cv.Votes.from_long(pl.DataFrame(table), scale=scale)


def rate(table, scale="interval", **evidence):
    """items x (rating, low, high), in the order of the items' numbers."""
    return cv.Auto().fit_predict(on_scale(table, scale), **evidence).items.sort("item").select(RATINGS).to_numpy()


def simulate(items=400, raters=20, votes=3, seed=0):
    rng = np.random.default_rng(seed)
    truth, offsets, noise = rng.normal(size=items), rng.normal(0, 0.7, raters), np.geomspace(0.3, 1.2, raters)
    offsets -= offsets.mean()
    item, who = np.repeat(np.arange(items), votes), rng.random((items, raters)).argsort(axis=1)[:, :votes].ravel()
    label = truth[item] + offsets[who] + rng.normal(0, noise[who])
    return pl.DataFrame({"item": item, "annotator": who, "label": label}), truth, offsets, noise


def in_steps(table):
    return table.with_columns((LABEL + 3).round().clip(1, 5).cast(int))


def rmse(ratings, truth):
    return np.sqrt(np.mean((ratings - truth) ** 2))


def coverage(rated, truth):
    return np.mean((rated[:, 1] <= truth) & (truth <= rated[:, 2]))


def means(table):
    return table.group_by("item").agg(LABEL.mean()).sort("item")["label"].to_numpy()


def first(values, count):
    return dict(enumerate(values[:count].tolist()))


def columns(table, **evidence):
    crowd = crowd_of(on_scale(table), Evidence(evidence.get("gold"), None, None, None), None)
    order = np.argsort(crowd.annotators.to_list())
    raters = fit_raters(crowd)
    found = rater_columns(crowd, raters) | {"echoes": echoes_column(crowd, raters.family)}
    return {name: getattr(values, "codes", values)[order] for name, values in found.items()}


TABLE, TRUTH, OFFSETS, NOISE = simulate()


def test_severe_raters_are_allowed_for_and_the_intervals_hold():
    rated = rate(TABLE)
    assert rmse(rated[:, 0], TRUTH) < 0.8 * rmse(means(TABLE), TRUTH)
    assert 0.9 < coverage(rated, TRUTH) < 0.99


@pytest.mark.parametrize(("stretch", "shift"), [(1, 0), (0.5, 2), (0.01, 0), (25, 50), (-1, 0)])
def test_gold_corrects_the_scale(stretch, shift):
    truth = stretch * TRUTH + shift
    rated = rate(TABLE, gold=first(truth, 40))
    assert (rated[:40] == truth[:40, None]).all()
    assert rmse(rated[40:, 0], truth[40:]) < 0.45 * abs(stretch)
    assert 0.88 < coverage(rated[40:], truth[40:]) < 0.995


@pytest.mark.parametrize("count", [1, 2])
def test_very_little_gold_does_no_harm(count):
    rated = rate(TABLE, gold=first(TRUTH, count))[count:]
    assert rmse(rated[:, 0], TRUTH[count:]) < rmse(means(TABLE), TRUTH)
    assert coverage(rated, TRUTH[count:]) > 0.9


def test_reviews_show_who_is_right_but_do_not_move_the_scale():
    rng = np.random.default_rng(1)
    label = np.concatenate([TRUTH + rng.normal(0, 0.1, 400), TRUTH + rng.normal(0, 1, 400)])
    pair = pl.DataFrame({"item": np.tile(np.arange(400), 2), "annotator": np.repeat([0, 1], 400), "label": label})
    plain, reviewed = rate(pair)[200:, 0], rate(pair, reviewed=first(TRUTH + 1, 200))[:, 0]
    assert (reviewed[:200] == TRUTH[:200] + 1).all()
    assert rmse(reviewed[200:], TRUTH[200:]) < 0.8 * rmse(plain, TRUTH[200:])


@pytest.mark.parametrize(("scale", "table"), [("interval", TABLE), ("ordinal", in_steps(TABLE))])
def test_units_and_row_order_change_nothing(scale, table):
    truth = TRUTH if scale == "interval" else np.clip(TRUTH + 3, 1, 5)
    moved = table.sample(fraction=1, shuffle=True, seed=1).with_columns(LABEL * 1000 + 10**6)
    rated = rate(moved, scale, gold=first(truth * 1000 + 10**6, 8))
    np.testing.assert_allclose((rated - 10**6) / 1000, rate(table, scale, gold=first(truth, 8)), atol=1e-6)


def test_precise_raters_are_not_taken_for_copies():
    assert (columns(simulate(raters=8, votes=8)[0])["echoes"] < 0).all()


def test_a_declared_family_is_one_vote():
    table = {"item": [0] * 4 + [1] * 4, "annotator": list("abcd") * 2, "label": [1, 1, 1, 9, 9, 9, 9, 1]}
    rated = rate(table, families=dict.fromkeys("abc", "one model"))
    np.testing.assert_allclose(rated[:, 0], 5, atol=0.01)
    assert rate(table)[0, 0] < 4.9


def test_a_slip_of_the_keyboard_spoils_only_its_item():
    slipped = TABLE.with_columns(pl.when(pl.int_range(pl.len()) == 0).then(5000).otherwise(LABEL).alias("label"))
    np.testing.assert_allclose(rate(slipped)[1:], rate(TABLE)[1:], atol=0.05)


@pytest.mark.parametrize(
    ("item", "annotator", "label", "expected"),
    [
        ([0], "a", [4], [4]),
        ([0, 0, 0], "abc", [1, 2, 3], [2]),
        ([0, 1, 2], "aaa", [1, 2, 5], [1, 2, 5]),
        ([0, 1, 2], "abc", [1, 2, 5], [1, 2, 5]),
        ([0, 0, 1, 1], "abab", [1, 1, 5, 5], [1, 5]),
        ([0, 0, 1, 1], "abab", [3, 3, 3, 3], [3, 3]),
    ],
)
def test_the_smallest_crowds(item, annotator, label, expected):
    table = {"item": item, "annotator": list(annotator), "label": label}
    rating, low, high = rate(table).T
    np.testing.assert_allclose(rating, expected, atol=1e-6)
    assert (low < rating).all()
    assert (rating < high).all()
    assert cv.Auto().fit_predict(on_scale(table, "ordinal")).items.sort("item")["label"].to_list() == expected


def test_ordered_classes_miss_by_less_and_stay_on_the_scale():
    table, truth = in_steps(TABLE), np.clip(np.round(TRUTH + 3), 1, 5)
    ordinal, plain = (cv.Auto().fit_predict(on_scale(table, scale)).items.sort("item") for scale in ("ordinal", None))
    assert np.abs(ordinal["label"].to_numpy() - truth).mean() < np.abs(plain["label"].to_numpy() - truth).mean()
    rated = ordinal.select(RATINGS).to_numpy()
    assert (rated.min(), rated.max()) == (1, 5)


@pytest.mark.parametrize(("scale", "table"), [("interval", TABLE), ("ordinal", in_steps(TABLE))])
def test_a_saved_model_knows_its_raters_and_takes_a_stranger_for_average(scale, table, tmp_path):
    model = cv.Auto().fit(on_scale(table, scale), gold=first(means(table), 9))
    model.save(tmp_path / "model")
    who, vote = [int(OFFSETS.argmax()), 99, int(OFFSETS.argmin())], 3 if scale == "ordinal" else 0.25
    batch = on_scale({"item": [0, 1, 2], "annotator": who, "label": [vote] * 3}, scale)
    items = cv.load(tmp_path / "model").predict(batch).items.sort("item")
    assert items.equals(model.predict(batch).items.sort("item"))
    assert (np.diff(items["rating"]) > 0.1).all()


def test_the_annotator_table_shows_severity_noise_and_the_error_on_gold():
    found = columns(TABLE, gold=first(TRUTH, 100))
    np.testing.assert_allclose(found["severity"], -OFFSETS, atol=0.35)
    assert np.corrcoef(found["noise"], NOISE)[0, 1] > 0.85
    of_first = TABLE.filter(pl.col("item") < 100, annotator=0)
    assert found["gold_votes"][0] == len(of_first)
    assert found["gold_error"][0] == pytest.approx(
        np.abs(of_first["label"].to_numpy() - TRUTH[of_first["item"]]).mean()
    )
