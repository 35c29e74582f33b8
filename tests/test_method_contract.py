"""The promises that every method keeps. A method is tested here by being in the registry."""

import json
import pickle
import warnings
import zipfile
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import python
from crowds import COLUMNS, frame, from_strings, noisy, rows
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.base import clone

import crowdvote as cv
from crowdvote._core import threads
from crowdvote._engine import cutting
from crowdvote._methods import FOR_CLASSES, make_method

every_method = pytest.mark.parametrize("name", FOR_CLASSES)


def labels(result):
    return dict(zip(result.items["item"], result.items["label"], strict=True))


@every_method
@given(votes=rows())
def test_ids_return_unchanged_and_confidence_is_the_labels_probability(name, votes):
    result = cv.aggregate(frame(votes), method=name)
    assert result.items.columns == ["item", "label", "confidence", "votes", "tied"]
    assert result.items["item"].to_list() == list(dict.fromkeys(row[0] for row in votes))
    assert set(result.classes) == {row[2] for row in votes}
    assert (result.probabilities >= 0).all()
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    chosen = np.arange(len(result.items)), [result.classes.index(label) for label in result.items["label"]]
    np.testing.assert_array_equal(result.items["confidence"], result.probabilities[chosen])
    np.testing.assert_allclose(result.scores[chosen], result.scores.max(axis=1), atol=1e-8)


@every_method
def test_columns_keep_their_types(name):
    votes, _ = noisy(0, items=12)
    typed = votes.with_columns(pl.col("item").cast(pl.UInt8), pl.col("label").cast(pl.String).cast(pl.Categorical))
    assert cv.aggregate(typed, method=name).items.dtypes[:2] == [pl.UInt8, pl.Categorical]
    in_pandas = votes.to_pandas().astype({"item": "int16", "label": "category"})
    before = in_pandas.copy()
    items = cv.aggregate(in_pandas, method=name).items
    assert list(items.dtypes[:2]) == [in_pandas["item"].dtype, in_pandas["label"].dtype]
    pd.testing.assert_frame_equal(in_pandas, before)
    in_arrow = votes.to_arrow().cast(pa.schema(zip(COLUMNS, [pa.string(), pa.int8(), pa.int32()], strict=True)))
    assert cv.aggregate(in_arrow, method=name).items.schema.types[:2] == [pa.string(), pa.int32()]


@every_method
@given(votes=rows(), data=st.data())
def test_row_order_changes_nothing(name, votes, data):
    first, second = (cv.aggregate(frame(order), method=name) for order in (votes, data.draw(st.permutations(votes))))
    tables = (result.to_table(probabilities=True).sort("item") for result in (first, second))
    assert_frame_equal(*tables, check_exact=True)


@every_method
def test_many_blocks_on_threads_give_the_result_of_one(name, monkeypatch):
    votes, _ = noisy(1, items=400)
    whole = cv.aggregate(votes, method=name, gold={0: 1, 5: 2})
    monkeypatch.setattr(cutting, "_VOTES_PER_BLOCK", 400)
    monkeypatch.setattr("crowdvote._engine.blocks._MOST_VALUES", 200)
    monkeypatch.setattr(threads, "WORTH_THREADS", 0)
    assert_frame_equal(cv.aggregate(votes, method=name, gold={0: 1, 5: 2}).items, whole.items)


@every_method
@given(votes=rows(repeats=True), rule=st.sampled_from(["first", "last"]))
def test_each_annotator_counts_once_and_dropped_rows_are_counted(name, votes, rule):
    kept = {row[:2]: row for row in (votes if rule == "last" else reversed(votes))}
    messy = frame([*votes, ("unanswered", "w1", None), (None, "w1", votes[0][2])])
    with pytest.warns(cv.CrowdvoteWarning, match="dropped"):
        result = cv.aggregate(messy, method=name, duplicates=rule)
    expected = Counter({"no item": 1, "no label": 1, f"repeated answer, {rule} kept": len(votes) - len(kept)})
    assert result.votes.dropped == +expected
    assert result.items.row(-1) == ("unanswered", None, None, 0, False)
    assert_frame_equal(
        result.items[:-1].sort("item"), cv.aggregate(frame(kept.values()), method=name).items.sort("item")
    )
    assert cv.aggregate(messy, method=name, duplicates="keep").items["votes"].sum() == len(votes)


@every_method
def test_ties_are_flagged_and_broken_as_asked(name):
    sure = [(f"sure{label}{copy}", who, label) for label in (10, 2) for copy in range(40) for who in "abcd"]
    pairs = [("a", "b"), ("b", "a")] * 10
    split = [
        (f"split{n}", who, label) for n, pair in enumerate(pairs) for who, label in zip(pair, (10, 2), strict=True)
    ]
    votes = frame(sure + split)
    # Fitted on the clear items alone: a first stage or a cluster that took in split items would lean one way.
    symmetric = {"subtypes": 1} if name == "ebcc" else {}  # random subtypes make the classes differ slightly
    outcomes = {
        (ties, seed): make_method(name, ties=ties, seed=seed, **symmetric).fit(frame(sure)).predict(votes).items
        for ties, seed in [("first", 0), ("abstain", 0), ("random", 0), ("random", 1)]
    }
    for items in outcomes.values():
        assert items["tied"].to_list() == [False] * 80 + [True] * 20
    assert set(outcomes["first", 0]["label"][80:]) == {2}
    assert set(outcomes["abstain", 0]["label"][80:]) == {None}
    assert set(outcomes["random", 0]["label"][80:]) == {2, 10}
    assert outcomes["random", 0]["label"].to_list() != outcomes["random", 1]["label"].to_list()


def test_random_ties_are_the_same_in_every_process_and_release():
    program = (
        "import crowdvote as cv; items = [f'item number {n}' for n in range(24)];"
        "votes = {'item': items * 2, 'annotator': ['x'] * 24 + ['y'] * 24, 'label': ['a'] * 24 + ['b'] * 24};"
        "print(''.join(cv.aggregate(votes, method='mv').items['label']))"
    )
    assert python("-c", program).stdout.strip() == "ababaaaabbaabbbaabbaaaaa"


@every_method
@given(votes=rows(), data=st.data())
def test_gold_fixes_labels(name, votes, data):
    gold = {votes[0][0]: data.draw(st.sampled_from(votes))[2]}
    assert cv.aggregate(frame(votes), method=name, gold=gold).items.row(0)[1:3] == (gold[votes[0][0]], 1.0)
    with pytest.raises(cv.InputError, match="none of its items"):
        cv.aggregate(frame(votes), method=name, gold={"absent": votes[0][2]})


@pytest.mark.parametrize("name", sorted(set(FOR_CLASSES) - {"mv", "md", "mrd"}))  # those learn nothing about the truth
def test_gold_informs_the_fit(name):
    votes, truth = noisy(2)
    informed = cv.aggregate(votes, method=name, gold=dict(enumerate(truth[:40])))
    assert not np.allclose(informed.scores[40:], cv.aggregate(votes, method=name).scores[40:])


@every_method
def test_predict_takes_new_items_and_annotators(name):
    votes, _ = noisy(3, items=150)
    model = make_method(name).fit(votes)
    assert_frame_equal(model.predict(votes).items, make_method(name).fit_predict(votes).items)
    batch = frame([(900, 50, 2), (900, 51, 2), (901, 52, 1), (902, 53, 1), (903, 6, 1), (903, 50, 1)])
    result = model.predict(batch)
    assert labels(result) == {900: 2, 901: 1, 902: 1, 903: 1}
    assert result.classes == [0, 1, 2]
    np.testing.assert_allclose(result.probabilities[1], result.probabilities[2])
    with pytest.raises(cv.InputError, match="does not know '7'"):
        model.predict(frame([(1, 1, 7)]))


@every_method
@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (["aab"], "a"),
        (["a"], "a"),
        (["a", "b", "c", "a"], "abca"),
        (["aa", "aa"], "aa"),
        (["aaa", "bbb", "aaa"], "aba"),
    ],
    ids=["one item", "one vote", "one annotator", "one class", "unanimity"],
)
@pytest.mark.parametrize("classes", [None, list("_abc")], ids=["", "and a class with no votes"])
def test_degenerate_crowds(name, items, expected, classes):
    result = make_method(name).fit_predict(cv.Votes.from_long(from_strings(*items), classes=classes))
    assert "".join(result.items["label"]) == expected
    assert not result.items["tied"].any()
    assert np.isfinite(result.scores).all()


@every_method
@given(votes=rows())
def test_a_class_that_wins_nothing_draws_a_warning(name, votes):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", cv.CrowdvoteWarning)
        result = cv.aggregate(frame(votes), method=name)
    lost = set(result.classes) - set(result.items["label"])
    messages = [str(warning.message) for warning in caught if "won no item" in str(warning.message)]
    assert len(messages) == bool(lost)
    assert all(repr(label) in messages[0] for label in lost)


@every_method
def test_a_saved_model_is_versioned_plain_data(name, tmp_path):
    model = make_method(name, seed=3).fit(noisy(4)[0])
    model.save(tmp_path / "model")
    loaded, batch = cv.load(tmp_path / "model"), noisy(5, annotators=9)[0]
    assert (loaded.get_params(), loaded.classes_, loaded.history_) == (model.get_params(), [0, 1, 2], model.history_)
    np.testing.assert_array_equal(loaded.predict(batch).scores, model.predict(batch).scores)
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert json.loads(archive.read("model.json"))["version"] == 6
        for member in set(archive.namelist()) - {"model.json"}:
            assert np.load(archive.open(member), allow_pickle=False).dtype.kind in "bif"


@every_method
def test_scikit_learn_can_clone_it(name):
    model = make_method(name, ties="first").fit(noisy(6)[0])
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    with pytest.raises(cv.OptionError, match="not fitted"):
        copy.predict(noisy(6)[0])


@every_method
def test_a_result_keeps_its_probabilities_through_a_refit_and_a_pickle(name):
    votes, model = noisy(1)[0], make_method(name)
    expected = make_method(name).fit_predict(votes).probabilities
    result = model.fit_predict(votes)
    model.fit(noisy(2)[0])
    for kept in (pickle.loads(pickle.dumps(result)), result):
        np.testing.assert_array_equal(kept.probabilities, expected)
