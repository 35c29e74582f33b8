"""What users can see of a fit, and how its options behave."""

import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from crowds import from_strings, noisy
from polars.testing import assert_frame_equal
from sklearn.base import clone

import crowdvote as cv
from crowdvote._methods import FOR_CLASSES, make_method

VOTES, TRUTH = noisy(0, items=200)
every_method = pytest.mark.parametrize("name", FOR_CLASSES)


@every_method
def test_confusions_and_class_shares_recover_a_simulated_crowd(name):
    crowd = cv.simulate(items=1500, class_distribution=[5, 3, 2], annotators=9, relevance=12)
    model = cv.aggregate(crowd.votes, method=name).model
    table = model.confusions()
    assert table.columns == ["annotator", "true", "label", "rate"]
    rates = table["rate"].to_numpy().reshape(9, 3, 3)
    np.testing.assert_allclose(rates.sum(axis=2), 1)
    if name in ("one-coin", "mace"):  # those have one skill for all of an annotator's classes
        estimated, true = (np.einsum("jkk,k->j", table, [0.5, 0.3, 0.2]) for table in (rates, crowd.confusions))
        np.testing.assert_allclose(estimated, true, atol=0.04)
    else:
        assert np.abs(rates - crowd.confusions).mean() < 0.02
    np.testing.assert_allclose(model.class_shares_, np.bincount(crowd.truth) / 1500, atol=0.02)


@every_method
def test_they_survive_saving_and_pickling(name, tmp_path):
    model = make_method(name).fit(VOTES)
    model.save(tmp_path / "model")
    for twin in (cv.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(twin.confusions(), model.confusions())
        np.testing.assert_array_equal(twin.class_shares_, model.class_shares_)


def test_a_pickled_model_does_not_carry_the_votes():
    assert len(pickle.dumps(cv.MajorityVote().fit(noisy(0, items=20_000)[0]))) < 20_000


def test_majority_votes_confusions_by_hand():
    table = cv.MajorityVote().fit(from_strings("aab", "aaa", "bb.", "ab.").to_pandas()).confusions()
    rates = table.set_index(["annotator", "true", "label"])["rate"]
    assert rates["w1", "a", "b"] == 0.5 / 2.5  # the tied item is half an a
    assert rates["w2", "a", "b"] == 0.5
    assert rates["w2", "b", "b"] == 2.5 / 3  # w2 met no b, and gets the crowd's rate


def test_what_a_fit_cannot_say():
    with pytest.raises(cv.InputError, match="do not say who"):
        cv.Auto().fit(cv.Votes.from_counts({"a": [3, 1], "b": [0, 2]})).confusions()
    with pytest.raises(cv.OptionError, match="did not record"):
        cv.load(ROOT / "tests/models/v1/mv.model").confusions()
    assert not hasattr(cv.Auto(), "class_shares_")


def test_a_results_model_is_the_one_that_gave_it():
    model = cv.DawidSkene()
    result = model.fit_predict(VOTES)
    model.set_params(prior_votes=40).fit(noisy(1)[0])
    assert_frame_equal(result.model.predict(VOTES).items, result.items)
    with pytest.raises(ValueError, match="read-only"):
        result.model.fitted_.learned.pair_counts[0] = 0


def test_labels_and_probabilities_by_item():
    votes = from_strings("aab", "bb", "ab")
    result = cv.aggregate(votes, method="mv", ties="abstain")
    assert result.labels_by_item() == {"i0": "a", "i1": "b", "i2": None}
    assert result.probabilities_by_item()["i2"] == {"a": 0.5, "b": 0.5}
    in_pandas = cv.aggregate(votes.to_pandas(), method="mv")
    assert in_pandas.labels_by_item()["i1"] == "b"
    assert in_pandas.probabilities_by_item().loc["i0", "b"] == pytest.approx(1 / 3)


def test_wawa_is_weighted_voting_by_agreement_with_the_majority():
    wawa, spelled_out = (
        cv.aggregate(VOTES, **options)
        for options in ({"method": "wawa"}, {"method": "wmv", "base": "mv", "weights": "accuracy"})
    )
    assert (wawa.method, spelled_out.method) == ("wawa", "wmv")
    assert_frame_equal(wawa.items, spelled_out.items)


def test_options_nest():
    model = cv.WeightedVote(base=cv.DawidSkene(max_iter=7))
    assert model.get_params()["base__max_iter"] == 7
    assert "base__max_iter" not in model.get_params(deep=False)
    assert clone(model).set_params(base__tol=0.5, base=cv.MACE()).base.get_params()["tol"] == 0.5
    assert cv.aggregate(VOTES, method=model, base__max_iter=2).model.n_iter_ == 2
    assert model.base.max_iter == 7
    with pytest.raises(cv.OptionError, match="while base is 'mrd'"):
        cv.WeightedVote().set_params(base__tol=0)


def test_a_base_that_runs_a_fixed_number_of_iterations_draws_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", cv.CrowdvoteWarning)
        assert cv.WeightedVote(base=cv.DawidSkene(max_iter=2, tol=0)).fit(VOTES).n_iter_ == 2
    with pytest.warns(cv.CrowdvoteWarning, match="not converged"):
        cv.WeightedVote(base=cv.DawidSkene(max_iter=2)).fit(VOTES)


def test_aggregate_says_that_it_fits_a_fitted_method_again():
    with pytest.warns(cv.CrowdvoteWarning, match="call its predict"):
        cv.aggregate(VOTES, method=cv.MACE().fit(VOTES))


@pytest.mark.parametrize("from_file", [False, True])
def test_aggregate_takes_the_reading_options(from_file, tmp_path):
    def aggregated(table, **options):
        table.write_csv(tmp_path / "votes.csv")
        return cv.aggregate(tmp_path / "votes.csv" if from_file else table, method="mv", **options)

    long = aggregated(from_strings("ba?", "a??"), classes=["b", "c", "a"], missing=["?"], ties="first")
    assert (long.classes, long.labels_by_item()) == (["b", "c", "a"], {"i0": "b", "i1": "a"})
    table = pl.DataFrame({"photo": ["p", "q"], "cat": [3, 0], "dog": [1, 2], "fox": [1, 0]})
    assert aggregated(table, format="counts").labels_by_item() == {"p": "cat", "q": "dog"}
    assert aggregated(table, annotator="dog,fox").items["item", "votes"].rows() == [("p", 2), ("q", 2)]


def test_options_that_cannot_apply_are_refused():
    with pytest.raises(cv.OptionError, match="sheet="):
        cv.aggregate(VOTES, sheet="votes")
    with pytest.raises(cv.OptionError, match="already read"):
        cv.aggregate(cv.Votes.from_long(VOTES), classes=[0, 1, 2])
    with pytest.raises(cv.OptionError, match="long, wide, survey, counts"):
        cv.aggregate(VOTES, format="mturk")


def test_a_python_error_names_keywords_and_the_commands_names_flags(run, write):
    path = write("votes.csv", "--item,it's --label\n1,2\n3,4\n")
    with pytest.raises(cv.InputError) as caught:
        cv.read(path, format="long", label="absent")
    assert """Give label= one of '--item', "it's --label".""" in str(caught.value)
    assert "Give --label one of" in run("convert", path, "--format", "long", "--label", "absent", code=2).stderr
    with pytest.raises(cv.InputError, match=r"item=.*annotator=.*label="):
        cv.aggregate({"item": [1], "label": ["a"]})
