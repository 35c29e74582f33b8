import itertools
import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

import crowdvote as cv
from crowdvote._methods import make_method

SUCCESS = {
    "mv": lambda chances, mean_shares, **rest: cv.theory.majority_success(chances, **rest),
    "md": cv.theory.max_distance_success,
    "mrd": cv.theory.max_relative_distance_success,
}


def outcomes_won(rule, counts, means):
    """Each outcome's chance that class 0 wins, by running the method itself."""
    model = make_method(rule).fit(cv.Votes.from_counts(np.array([means])))
    scores = model.predict(cv.Votes.from_counts(counts)).scores
    leading = scores > scores.max(axis=1, keepdims=True) - 1e-9
    return leading[:, 0] / leading.sum(axis=1)


@pytest.mark.parametrize("rule", SUCCESS)
@given(
    weights=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=2, max_size=4).filter(
        lambda pairs: all(map(sum, zip(*pairs, strict=True)))
    ),
    votes=st.integers(1, 7),
)
@example(weights=[(2, 2), (1, 1), (1, 1), (0, 0)], votes=4)
def test_against_brute_force(rule, weights, votes):
    chances, means = np.array(weights).T
    chances, means = chances / chances.sum(), np.maximum(means, chances > 0)
    counts = np.array([row for row in itertools.product(range(votes + 1), repeat=len(means)) if sum(row) == votes])
    mass = [
        math.factorial(votes) * math.prod(p**n / math.factorial(n) for p, n in zip(chances, row, strict=True))
        for row in counts
    ]
    exact = SUCCESS[rule](chances, mean_shares=means / means.sum(), votes=votes)
    assert exact == pytest.approx(outcomes_won(rule, counts, means) @ mass, abs=1e-12)


@pytest.mark.parametrize("rule", SUCCESS)
def test_against_simulation_with_50_classes_and_100_votes(rule):
    rng = np.random.default_rng(0)
    weights, means = np.append(4, rng.uniform(0.5, 1.5, 49)), rng.integers(8, 12, 50)
    chances = weights / weights.sum()
    exact = SUCCESS[rule](chances, mean_shares=means / means.sum(), votes=100)
    assert 0.2 < exact < 0.8
    assert exact == pytest.approx(outcomes_won(rule, rng.multinomial(100, chances, 10_000), means).mean(), abs=0.015)


def test_closed_forms():
    assert cv.theory.majority_success([0.02] * 50, votes=100, true_class=7) == pytest.approx(0.02, abs=1e-12)
    assert cv.theory.majority_success([0.49, 0.51], votes=1001, true_class=1) == pytest.approx(
        stats.binom.sf(500, 1001, 0.51)
    )
    with pytest.raises(cv.OptionError, match="sum to 1"):
        cv.theory.majority_success([0.5, 0.6], votes=3)
