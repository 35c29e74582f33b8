"""`auto` against a slow, literal version of the equations in docs/methods.md, numbered as they are there."""

from itertools import permutations

import numpy as np
from hard_crowds import two_camps
from scipy import optimize, special, stats

import crowdvote as cv

VOTES, GOLD = two_camps(13, sound=4, misled=3, accuracy=0.8, items=60)
VOTES = VOTES.filter((VOTES["item"] + VOTES["annotator"]) % 5 > 1)
TRUTH, ITEMS, PEOPLE, K, STEPS, GOLD_ITEMS = GOLD["label"].to_numpy(), 60, 7, 3, 3, 15
ONE = np.eye(K)
CAST = [[(j, y) for item, j, y in VOTES.rows() if item == i] for i in range(ITEMS)]
N = np.array([len(votes) for votes in CAST])
SHARES = np.array([sum(ONE[y] for _, y in votes) for votes in CAST]) / N[:, None]


def scaled(values):
    return values / values.sum(axis=-1, keepdims=True)


def counted(beliefs):
    counts = np.zeros((PEOPLE, K, K))
    for votes, belief in zip(CAST, beliefs, strict=True):
        for j, y in votes:
            counts[j, :, y] += belief
    return counts


def log_likelihoods(tables):
    return np.array([sum(np.log(tables[j, :, y]) for j, y in votes) for votes in CAST])


def fit_skills():  # (1)
    skill, habit, beliefs = np.full(PEOPLE, 0.5), np.full((PEOPLE, K), 1 / K), SHARES
    for _ in range(STEPS + 1):
        counts = counted((beliefs + SHARES) / 2)
        known = np.einsum("jkk->jk", counts) * skill[:, None] / (skill[:, None] + (1 - skill[:, None]) * habit)
        guesses = counts.sum(axis=1) - known
        skill = (known.sum(axis=1) + 2 * (known.sum() + 0.8) / (N.sum() + 1)) / (counts.sum(axis=(1, 2)) + 2)
        habit = scaled(guesses + 5 + 5 * K * scaled(guesses.sum(axis=0) + 1))
        tables = skill[:, None, None] * ONE + (1 - skill[:, None, None]) * habit[:, None]
        beliefs = special.softmax(log_likelihoods(tables), axis=1)
    return tables, skill


def evidence(counts, prior):
    return (special.gammaln(prior + counts) - special.gammaln(prior)).sum() + (
        special.gammaln(prior.sum(axis=2)) - special.gammaln((prior + counts).sum(axis=2))
    ).sum()


def fit_confusions():  # (2)
    beliefs, grid = SHARES, 2.0 ** np.arange(1, 13)
    for _ in range(STEPS + 1):
        counts = counted(beliefs)
        accuracy = (np.trace(beliefs.T @ SHARES) + 0.8) / (ITEMS + 1)
        unbiased = accuracy * ONE + (1 - accuracy) * (1 - ONE) / (K - 1)
        crowd = scaled(beliefs.T @ SHARES + unbiased * K / 2)
        sizes = counts.sum(axis=(0, 2)) + 1
        weights = sizes**-0.5 / np.average(sizes**-0.5, weights=sizes)
        votes, right = counts.sum(axis=2) @ weights, np.einsum("jkk,k->j", counts, weights)
        usual = counts.sum(axis=2) @ (weights * np.diagonal(crowd))
        odds = [(hits + 2 * accuracy) / (votes - hits + 2 * (1 - accuracy)) for hits in (right, usual)]
        expected = scaled(crowd * (odds[0] / odds[1])[:, None, None] ** ONE)
        shrinkage = np.exp(special.softmax([evidence(counts, size * expected) for size in grid]) @ np.log(grid))
        tables, shares = scaled(counts + shrinkage * expected), scaled(beliefs.sum(axis=0) + 1)
        beliefs = special.softmax(log_likelihoods(tables) + np.log(shares), axis=1)
    return tables, shares, beliefs


def uncorrected():
    (robust, skill), (free, shares, beliefs) = fit_skills(), fit_confusions()
    products, variance = [], 0  # (3)
    for votes, belief in zip(CAST, beliefs, strict=True):
        residuals = [ONE[y] - np.diagonal(free[j]) for j, y in votes]
        products.append(belief @ np.mean([first * second for first, second in permutations(residuals, 2)], axis=0))
        variance += belief @ np.mean(np.square(residuals), axis=0)
    correlation, error = sum(products) / variance, np.std(products) * np.sqrt(ITEMS) / variance
    weight = 0.75 / (1 + 100 * max(correlation - error, 0))  # (4)
    logits = weight * (log_likelihoods(free) + np.log(shares)) + (1 - weight) * log_likelihoods(robust)
    busy = np.bincount(VOTES["annotator"])  # (5)
    tempering = 6 * correlation + (busy @ busy / N.sum() / ITEMS) ** 2
    assert 0.1 < weight < 0.7, "both fits must have a say, or this would test only one"
    assert tempering < 0.8
    effective = np.array([(s := skill[[j for j, _ in votes]]).sum() ** 2 / (s @ s) for votes in CAST])
    return 0.98 * special.softmax(logits / effective[:, None] ** tempering, axis=1) + 0.02 / K


def test_without_gold():
    np.testing.assert_allclose(cv.aggregate(VOTES, max_iter=STEPS, tol=0).probabilities, uncorrected(), atol=1e-9)


def test_with_gold():  # (6)
    base, gold = uncorrected(), np.arange(GOLD_ITEMS)
    voters = np.array([sum(np.outer(ONE[y], np.eye(PEOPLE)[j]) for j, y in votes) for votes in CAST])
    shifts = np.array([np.kron([[1, *(shares - 1 / K)]], ONE) for shares in SHARES])
    logs = np.stack([np.log(base), np.log(SHARES * N[:, None] + 0.5)], axis=2)
    features = np.concatenate([logs, shifts, voters / np.sqrt(N)[:, None, None]], axis=2)

    def regress(rows, deviation):
        def logs_of(coefficients):
            return special.log_softmax(np.log(base) + features @ coefficients, axis=1)

        def loss(coefficients):
            prior = stats.norm.logpdf(coefficients, scale=deviation).sum()
            return -logs_of(coefficients)[rows, TRUTH[rows]].sum() - prior

        return logs_of(optimize.minimize(loss, np.zeros(features.shape[2]), tol=1e-8).x)

    difficulty = [
        TRUTH[gold],
        base[gold].max(axis=1),
        (SHARES * N[:, None])[gold, TRUTH[gold]],
        base[gold, TRUTH[gold]],
    ]
    folds, deviations = np.argsort(np.lexsort(np.round(difficulty, 7))) % 5, (0.1, 0.4, 1.6)
    fits = [
        sum(regress(gold[folds != fold], size)[gold, TRUTH[gold]][folds == fold].sum() for fold in range(5))
        for size in deviations
    ]
    expected = np.tensordot(special.softmax(fits), np.exp([regress(gold, size) for size in deviations]), 1)
    found = cv.aggregate(VOTES, gold=GOLD[:GOLD_ITEMS], max_iter=STEPS, tol=0).probabilities
    np.testing.assert_allclose(found[GOLD_ITEMS:], expected[GOLD_ITEMS:], atol=1e-4)
