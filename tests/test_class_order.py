"""An order of the classes is kept wherever the user gave one, and claimed nowhere else."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from crowds import noisy

import crowdvote as cv
from crowdvote._methods import FOR_CLASSES, make_method

SCALE = ["low", "mid", "high"]
NUMBERS, _ = noisy(0)
WORDS = NUMBERS.with_columns(pl.col("label").replace_strict(dict(enumerate(SCALE))))


def ordinal_alpha(votes):
    return cv.agreement.krippendorff_alpha(votes, level="ordinal", resamples=0).value


def test_a_counts_file_declares_no_order(tmp_path):
    path = tmp_path / "counts.csv"
    pl.DataFrame(cv.Votes.from_long(NUMBERS).counts(), schema=SCALE).with_row_index("item").write_csv(path)
    with pytest.raises(cv.InputError, match="Declare their order"):
        ordinal_alpha(cv.read(path, format="counts"))
    assert ordinal_alpha(cv.read(path, format="counts", classes=SCALE)) == pytest.approx(ordinal_alpha(NUMBERS))


@pytest.mark.parametrize("name", FOR_CLASSES)
def test_predict_keeps_a_batchs_declared_order(name):
    model, gold = make_method(name).fit(WORDS), {0: "mid"}
    result, plain = (model.predict(votes, gold=gold) for votes in (cv.Votes.from_long(WORDS, classes=SCALE), WORDS))
    assert (result.classes, plain.classes) == (SCALE, sorted(SCALE))
    np.testing.assert_allclose(result.scores, plain.scores[:, [1, 2, 0]])
    assert ordinal_alpha(result.votes) == pytest.approx(ordinal_alpha(NUMBERS))


def test_item_priors_follow_the_classes_into_another_order():
    priors = pl.DataFrame(np.random.default_rng(0).dirichlet([1, 1, 1], 60), schema=SCALE).with_row_index("item")
    model = cv.DawidSkene().fit(WORDS, item_priors=cv.aggregate(WORDS).to_table(probabilities=True).drop("label"))
    result, plain = (
        model.predict(votes, item_priors=priors) for votes in (cv.Votes.from_long(WORDS, classes=SCALE), WORDS)
    )
    assert model.prior_weight_ > 0.5
    np.testing.assert_allclose(result.probabilities, plain.probabilities[:, [1, 2, 0]])


def test_a_saved_model_remembers_its_declared_order(tmp_path):
    cv.aggregate(WORDS, classes=SCALE).model.save(tmp_path / "model")
    assert ordinal_alpha(cv.load(tmp_path / "model").predict(WORDS).votes) == pytest.approx(ordinal_alpha(NUMBERS))


IN_PANDAS = WORDS.to_pandas().astype({"label": pd.CategoricalDtype(SCALE, ordered=True)})


@pytest.mark.parametrize(
    "table",
    [
        IN_PANDAS,
        IN_PANDAS.pivot(index="item", columns="annotator", values="label").add_prefix("w"),
        WORDS.cast({"label": pl.Enum(SCALE)}),
        pa.Table.from_pandas(IN_PANDAS),
    ],
    ids=["pandas", "wide", "polars", "arrow"],
)
def test_an_ordered_type_declares_the_order(table):
    assert cv.aggregate(table).classes == SCALE
    assert ordinal_alpha(table) == pytest.approx(ordinal_alpha(NUMBERS))
    assert cv.aggregate(table, classes=SCALE[::-1]).classes == SCALE[::-1]
    assert cv.aggregate(table, missing=["mid"]).classes == ["low", "high"]


def test_an_unordered_categorical_declares_nothing():
    assert cv.aggregate(IN_PANDAS.assign(label=IN_PANDAS["label"].cat.as_unordered())).classes == sorted(SCALE)
