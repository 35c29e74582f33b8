"""A model's gold serves a later batch, and a model says what is new to it. The judges are simulated."""

import warnings
import zipfile

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from polars.testing import assert_frame_equal

import crowdvote as cv


def judged(seed, share, items=600, lenient=0.0):
    """Three judges pass most good answers and three bad ones in ten. `eve` may pass more."""
    rng = np.random.default_rng(seed)
    good = rng.random(items) < share
    passes = rng.random((items, 3)) < np.where(good, 0.95, 0.3)[:, None]
    passes[:, 2] |= rng.random(items) < lenient
    return long(np.where(passes, "pass", "fail")), np.where(good, "pass", "fail")


def rated(seed, mean, items=600, lenient=0.0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(mean, 1, items)
    return long(2 + 0.5 * truth[:, None] + rng.normal(0, 0.4, (items, 3)) + [0, 0, lenient]), truth


def long(labels):
    items = len(labels)
    return pl.DataFrame(
        {"item": np.repeat(range(items), 3), "annotator": ["ann", "bob", "eve"] * items, "label": labels.ravel()}
    )


def fitted(votes, truth, **options):
    return cv.aggregate(votes, gold=dict(enumerate(truth[:300].tolist())), **options).model


def warned(function, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always", category=cv.CrowdvoteWarning) as caught:
        function(*arguments, **options)
    return [str(one.message) for one in caught]


def code_of(function, *arguments, **options):
    with pytest.raises(cv.CrowdvoteError) as caught:
        function(*arguments, **options)
    return caught.value.code


@pytest.fixture(scope="module")
def model():
    return fitted(*judged(0, 0.7))


@pytest.fixture(scope="module")
def rater():
    return fitted(*rated(0, 3), scale="interval")


def test_earlier_gold_follows_a_change_of_shares(model):
    votes, truth = judged(1, 0.25)
    row = cv.estimate(votes, model=model).row(1, named=True)
    assert row["low"] < np.mean(truth == "pass") < row["high"] < row["low"] + 0.25
    assert (row["gold_items"], row["votes_worth"]) == (300, None)
    assert warned(cv.estimate, votes, model=model) == []


def test_earlier_gold_follows_a_change_of_the_mean_rating(rater):
    votes, truth = rated(1, 2.2)
    row = cv.estimate(votes, model=rater).row(0, named=True)
    assert row["low"] < truth.mean() < row["high"] < row["low"] + 0.35
    further = cv.estimate(votes, model=rater, population=True).row(0, named=True)
    assert further["low"] < row["low"] < row["high"] < further["high"]
    assert warned(cv.estimate, votes, model=rater) == []


def test_a_changed_judge_is_named_and_stops_a_gate(model, rater):
    for fit, (votes, _) in ((model, judged(1, 0.25, lenient=0.6)), (rater, rated(1, 3, lenient=0.4))):
        (warning,) = warned(cv.estimate, votes, model=fit)
        assert "'eve'" in warning
        assert code_of(cv.estimate, votes, model=fit, at_least=0.1) == "judges-changed"


def test_all_of_the_gold_serves_each_group_and_a_gate(model):
    parts = {"new": judged(1, 0.85)[0], "old": judged(2, 0.4)[0], "poor": judged(3, 0.1)[0]}
    votes = pl.concat(part.with_columns(system=pl.lit(name)) for name, part in parts.items())
    table = cv.estimate(votes, model=model, item="item,system", by="system", baseline="old", population=True)
    table = table.filter(label="pass")
    assert table["verdict"].to_list() == ["passed", None, "worse"]
    assert table["estimate"].to_list() == pytest.approx([0.85, 0.4, 0.1], abs=0.08)


def test_a_batch_with_enough_gold_uses_its_own(model):
    votes, truth = judged(1, 0.25)
    gold = dict(enumerate(truth[:40].tolist()))
    assert_frame_equal(cv.estimate(votes, gold=gold, model=model), cv.estimate(votes, gold=gold))
    assert cv.estimate(votes, gold={0: truth[0]}, model=model)["gold_items"][0] == 300


def test_the_order_of_the_classes_does_not_matter(model):
    votes = judged(1, 0.25)[0]
    turned = cv.estimate(votes, model=model, classes=["pass", "fail"]).sort("label")
    assert turned["low"].to_list() == pytest.approx(cv.estimate(votes, model=model)["low"].to_list(), abs=1e-3)


def test_each_question_has_its_gold_in_a_saved_model(model, tmp_path):
    def both(votes):
        return votes.rename({"label": "safe"}).with_columns(right=pl.col("safe"))

    (votes, truth), later = judged(0, 0.7), judged(1, 0.25)[0]
    gold = pl.DataFrame({"item": range(300), "safe": truth[:300], "right": truth[:300]})
    cv.aggregate(both(votes), label=["safe", "right"], gold=gold, method="mv").model.save(tmp_path / "m")
    table = cv.estimate(both(later), label=["safe", "right"], model=tmp_path / "m")
    assert table["low"].to_list() == pytest.approx(2 * cv.estimate(later, model=model)["low"].to_list())
    findings = cv.report(both(later), tmp_path / "r.html", label=["safe", "right"], model=tmp_path / "m")
    assert sum(f"{table['low'][1]:.0%} to {table['high'][1]:.0%}" in finding for finding in findings) == 2


def test_a_saved_model_holds_no_item_ids(tmp_path):
    votes, truth = judged(0, 0.7, 50)
    gold = {f"secret{item}": label for item, label in enumerate(truth.tolist())}
    cv.aggregate(votes.with_columns(item=pl.format("secret{}", "item")), gold=gold).model.save(tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as archive:
        assert "gold.truth.npy" in archive.namelist()
        assert not any(b"secret" in archive.read(name).replace(b"\0", b"") for name in archive.namelist())


def test_a_model_without_usable_gold_is_refused():
    votes, truth = judged(0, 0.7)
    for one in (cv.aggregate(votes).model, fitted(votes, truth, gold_design="by-label")):
        assert code_of(cv.estimate, votes, model=one) == "model-without-gold"
    old = cv.load(ROOT / "tests/models/v5/classes/auto-gold.model")
    assert code_of(cv.estimate, long(np.array([[old.classes_[0]] * 3])), model=old) == "model-without-gold"
    assert code_of(cv.estimate, votes, model=cv.Auto()) == "model"


def test_annotators_saved_as_floats_are_noticed():
    votes = pl.read_csv(ROOT / "examples/votes.csv", infer_schema=False)
    model = cv.aggregate(votes).model
    (warning,) = warned(model.predict, votes.with_columns(pl.col("annotator") + ".0"))
    assert "'0.0' was '0'" in warning
    assert warned(model.predict, votes) == []


def test_a_newcomer_is_counted_without_alarm(model):
    votes = judged(1, 0.5)[0].with_columns(pl.col("annotator").replace("eve", "joe"))
    assert warned(model.predict, votes) == []
    assert "1 of the 3 annotators" in model.predict(votes).summary()


def test_new_labels_are_refused(model):
    votes = judged(1, 0.5)[0].with_columns(pl.col("label").replace("fail", "no"))
    assert code_of(cv.estimate, votes, model=model) == code_of(model.predict, votes) == "unknown-labels"


@pytest.mark.parametrize(("factor", "warnings_given"), [(20, 1), (0.05, 1), (1, 0)])
def test_ratings_on_another_scale_are_noticed(rater, factor, warnings_given):
    votes = rated(1, 2)[0].with_columns(pl.col("label") * factor)
    assert len(warned(rater.predict, votes)) == warnings_given
