"""`auto` against a slow, literal version of the equations in docs/methods.md, numbered as they are there."""

from itertools import permutations

import numpy as np
import pytest
from hard_crowds import two_camps
from scipy import optimize, special

import crowdvote as cv

VOTES, GOLD = two_camps(3, sound=3, misled=3, accuracy=0.75, items=50)
VOTES = VOTES.filter((VOTES["item"] + VOTES["annotator"]) % 5 > 0)
TRUTH, ITEMS, PEOPLE, K, STEPS = GOLD["label"].to_numpy(), 50, 6, 3, 3
FAMILY, ONE = [0, 1, 2, 3, 3, 5], np.eye(K)
SKILL, HABIT, POOLING, TEMPERING, DISSENT, WIDTHS = 2, 15, 50, 2, 1.0, (0.1, 0.4, 1.6)

CAST = [[(j, y) for item, j, y in VOTES.rows() if item == i] for i in range(ITEMS)]
# (1)
BALLOTS = [[(j, y, 1 / sum(FAMILY[j] == FAMILY[other] for other, _ in own)) for j, y in own] for own in CAST]
N = np.array([sum(w for *_, w in own) for own in BALLOTS])
F = np.array([sum(w * ONE[y] for _, y, w in own) for own in BALLOTS]) / N[:, None]


def scaled(values):
    return values / values.sum(axis=-1, keepdims=True)


CROWD = scaled(F.T @ F + 0.8 * ONE + 0.2 * scaled(F.sum(axis=0) + 1))  # (2)


def expected_matrix(counts, shares):  # (3)
    rows, usual = counts.sum(axis=1), shares @ np.diag(CROWD)

    def odds(right):
        return (right + SKILL * usual) / (rows.sum() - right + SKILL * (1 - usual))

    def matrix(skill, habit):
        return scaled(CROWD * habit * np.where(ONE, skill, 1))

    skill = odds(np.trace(counts)) / odds(rows @ np.diag(CROWD))
    imagined = HABIT * shares @ CROWD
    habit = (counts.sum(axis=0) + imagined) / (rows @ matrix(skill, 1) + imagined)
    return matrix(odds(np.trace(counts)) / odds(rows @ np.diag(matrix(1, habit))), habit)


def confusion(counts, shares, pooling):  # (4)
    return (counts + pooling * expected_matrix(counts, shares)) / (counts.sum(axis=1)[:, None] + pooling)


def update(beliefs):
    counts, shares = np.zeros((PEOPLE, K, K)), scaled(beliefs.sum(axis=0) + 1)
    for i, own in enumerate(BALLOTS):
        for j, y, w in own:
            counts[j, :, y] += w * beliefs[i]
    rows = counts.sum(axis=2)
    expected = np.array([expected_matrix(own, shares) for own in counts]) * rows[..., None]
    chi_squares, ample = (counts**2 / expected).sum(axis=2) - rows, rows > 5
    spread = (chi_squares[ample] / (K - 1) - 1).sum() / (rows[ample] - 1).sum()
    estimate = np.clip(0.5 / max(spread, 1e-9) - 1, 5, POOLING)
    return counts, shares, POOLING * (estimate / POOLING) ** (ITEMS / (ITEMS + 20_000))


def logits(i, counts, shares, pooling):  # (5)
    return np.log(shares) + sum(w * np.log(confusion(counts[j], shares, pooling)[:, y]) for j, y, w in BALLOTS[i])


def clamped(beliefs, gold):
    return np.where((np.arange(ITEMS) < gold)[:, None], ONE[TRUTH], beliefs)


def beliefs_of(model, gold):
    return clamped(special.softmax([logits(i, *model) for i in range(ITEMS)], axis=1), gold)


def fit(gold, rho):
    model = update(clamped(F, gold))
    for _ in range(STEPS):
        kept = 1 / (1 + (N[:, None] - 1) * rho)  # (7)
        model = update(clamped(kept * beliefs_of(model, gold) + (1 - kept) * F, gold))
    return model


def correlation(model, gold):  # (6)
    recalls, together, alone = [np.diag(confusion(own, *model[1:])) for own in model[0]], 0, 0
    for own, q in zip(BALLOTS, beliefs_of(model, gold), strict=True):
        families = {FAMILY[j] for j, *_ in own}
        surprises = [sum(w * (ONE[y] - recalls[j]) for j, y, w in own if FAMILY[j] == one) for one in families]
        together += q @ np.mean([a * b for a, b in permutations(surprises, 2)], axis=0)
        alone += q @ np.mean([a * a for a in surprises], axis=0)
    return together / alone


def softened(i, own_logits, rho, dissent=0.0):  # (8)
    spread = 0.005 + 0.995 * DISSENT * rho / (rho + 0.01) * dissent
    return (1 - spread) * special.softmax(own_logits / (1 + (N[i] - 1) * TEMPERING * rho)) + spread / K


def aggregated(gold):
    options = {"gold": GOLD[:gold] if gold else None, "families": {3: "a", 4: "a"}, "max_iter": STEPS, "tol": 0}
    return cv.aggregate(VOTES, **options).probabilities


def test_without_gold():
    rho = correlation(fit(0, 0), 0)
    assert rho > 0.02
    model, expected = fit(0, rho), []
    for i, own in enumerate(BALLOTS):
        chances = [confusion(model[0][j], *model[1:])[:, y] for j, y, _ in own]
        strong = sum(w * max(np.log(c[y] / c.mean()), 1e-9) * ONE[y] for (_, y, w), c in zip(own, chances, strict=True))
        expected.append(softened(i, logits(i, *model), rho, 1 - special.softmax(logits(i, *model)) @ scaled(strong)))
    np.testing.assert_allclose(aggregated(0), expected)


def calibration(p, truth):  # (10)
    def calibrated(p, power, spread):
        return (1 - spread) * scaled(p ** np.exp(power)) + spread / K

    grid = np.array([(power, spread) for power in np.linspace(-1.5, 1.5, 21) for spread in np.linspace(0, 0.6, 21)])
    tops = np.array([calibrated(p, *point).max(axis=1) for point in grid])
    fits = np.log(np.where(p.argmax(axis=1) == truth, tops, 1 - tops)).sum(axis=1)
    best = special.softmax(fits - (grid[:, 0] / 0.4) ** 2 / 2 - grid[:, 1] / 0.1) @ grid
    return lambda p: calibrated(p, *best)


def test_with_gold():
    gold = 15
    rho = correlation(fit(gold, 0), gold)
    counts, shares, pooling = fit(gold, rho)
    base = []
    for i, own in enumerate(BALLOTS):
        without = counts.copy()
        for j, y, w in own if i < gold else ():
            without[j, TRUTH[i], y] -= w
        base.append(softened(i, logits(i, without, shares, pooling), rho))
    logs = np.log(calibration(np.array(base[:gold]), TRUTH[:gold])(np.array(base)))
    smoothed = np.log(scaled(F * N[:, None] + 0.5))
    voters = np.array([sum(w * np.outer(ONE[y], np.eye(PEOPLE)[j]) for j, y, w in own) for own in BALLOTS])

    def corrected(x):  # (9)
        (a, b), offsets, cross, trust = x[:2], x[2:5], x[5:14].reshape(K, K), x[14:]
        terms = (1 + a) * logs + b * smoothed + offsets + (F - 1 / K) @ cross + voters @ trust / np.sqrt(N)[:, None]
        return special.softmax(terms, axis=1)

    def regression(rows, width):
        def loss(x):
            return x @ x / 2 / width**2 - np.log(corrected(x)[rows, TRUTH[rows]]).sum()

        return corrected(optimize.minimize(loss, np.zeros(14 + PEOPLE), tol=1e-7).x)

    rows = np.argsort(logs[np.arange(gold), TRUTH[:gold]])
    foreseen = np.zeros((len(WIDTHS), gold, K))
    for place, width in enumerate(WIDTHS):
        for hidden in (rows[fold::5] for fold in range(5)):
            foreseen[place, hidden] = regression(np.setdiff1d(rows, hidden), width)[hidden]
    mix = scaled(np.array([4, 2, 1]) * foreseen[:, np.arange(gold), TRUTH[:gold]].prod(axis=1))
    mixed = np.tensordot(mix, [regression(rows, width) for width in WIDTHS], 1)
    expected = calibration(np.tensordot(mix, foreseen, 1), TRUTH[:gold])(mixed)
    assert aggregated(gold)[gold:] == pytest.approx(expected[gold:], abs=1e-4)
