"""A multiple selection is a yes-or-no question for each option."""

import numpy as np
import polars as pl
import pytest
import selections

import crowdvote as cv


@pytest.mark.parametrize("crowd", ["150 annotators", "a panel of 5"])
def test_rare_options_that_most_annotators_miss_are_found(crowd):
    scores = selections.scores(*selections.MISSED[crowd].draw(5), 0, 0)
    assert scores["auto"] > scores["mv"] + 0.1
    assert scores["auto"] > scores["dawid-skene"] - 0.05


def test_an_option_is_labelled_as_it_would_be_alone():
    result = cv.aggregate(selections.Crowd(items=100, options=3).draw(0)[0], multiple="|")
    assert len(result.questions) == 3
    for question in result.questions:
        np.testing.assert_allclose(result[question].probabilities, cv.aggregate(result[question].votes).probabilities)


def test_an_option_that_everybody_ticked():
    votes = selections.Crowd(items=100, options=3).draw(0)[0]
    votes = votes.with_columns(label=("all|" + pl.col("label")).str.strip_suffix("|"))
    assert set(cv.aggregate(votes, multiple="|")["label=all"].items["label"]) == {"yes"}
