"""The statistical models against slow transcriptions of their equations, and what they promise beyond the rules."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from crowds import frame, noisy
from scipy import optimize, special

import crowdvote as cv
from crowdvote._core.arrays import softmax
from crowdvote._methods import make_method
from crowdvote._methods.glad import EASE_SHARES, EASES

MODELS = ["dawid-skene", "one-coin", "mace", "glad", "bwa", "ebcc", "auto"]
VOTES, _ = noisy(0, items=40)
ROWS, ITEMS, WORKERS, K = VOTES.rows(), 40, 7, 3
SHARES = cv.MajorityVote().fit_predict(VOTES).probabilities
STEPS = {"max_iter": 4, "tol": 0}


def scaled(values):
    return values / values.sum(axis=-1, keepdims=True)


def joint(prior, chance):
    beliefs = np.tile(prior, (ITEMS, 1)).astype(float)
    for i, j, y in ROWS:
        beliefs[i] *= [chance(j, k, y) for k in range(K)]
    return beliefs


def soft_counts(q):
    counts = np.zeros((WORKERS, K, K))
    for i, j, y in ROWS:
        counts[j, :, y] += q[i]
    return counts


def psi(values):
    return special.digamma(values) - special.digamma(values.sum(axis=-1, keepdims=True))


def test_dawid_skene_equations():
    q, pseudo_counts, objectives = SHARES, 2 * np.where(np.eye(K), 0.6, 0.2), []
    for _ in range(5):
        confusion, prior = scaled(soft_counts(q) + pseudo_counts), scaled(q.sum(axis=0) + 1)
        likelihoods = joint(prior, lambda j, k, y, confusion=confusion: confusion[j, k, y])
        objectives.append(
            np.log(likelihoods.sum(axis=1)).sum() + (pseudo_counts * np.log(confusion)).sum() + np.log(prior).sum()
        )
        q = scaled(likelihoods)
    model = cv.DawidSkene(prior_votes=2, prior_accuracy=0.6, **STEPS)
    np.testing.assert_allclose(model.fit_predict(VOTES).probabilities, q)
    np.testing.assert_allclose(np.diff(model.history_) * len(ROWS), np.diff(objectives[:4]))


def test_dawid_and_skenes_patients(data):
    result = cv.aggregate(data / "textbook/dawid_skene_1979.csv", method="dawid-skene", duplicates="keep")
    np.testing.assert_allclose(result.probabilities.mean(axis=0), [0.40, 0.42, 0.11, 0.07], atol=0.03)


def test_one_coin_equations():
    q = SHARES
    for _ in range(5):
        counts = soft_counts(q)
        skill = (np.einsum("jkk->j", counts) + 0.5 * 0.7) / (counts.sum(axis=(1, 2)) + 0.5)
        q = scaled(joint(q.sum(axis=0) + 1, lambda j, k, y, s=skill: s[j] if k == y else (1 - s[j]) / (K - 1)))
    np.testing.assert_allclose(cv.OneCoin(**STEPS).fit_predict(VOTES).probabilities, q)


def test_mace_equations():
    copied, guessed = np.zeros(WORKERS), np.zeros((WORKERS, K))
    for _ in range(5):
        spam, copy = np.exp(psi(np.column_stack([guessed.sum(axis=1), copied]) + 0.5)).T
        guess = spam[:, None] * np.exp(psi(guessed + 10))
        q = scaled(joint(np.ones(K), lambda j, k, y, guess=guess, copy=copy: guess[j, y] + copy[j] * (k == y)))
        copied, guessed = np.zeros(WORKERS), np.zeros((WORKERS, K))
        for i, j, y in ROWS:
            share = q[i, y] * copy[j] / (guess[j, y] + copy[j])
            copied[j] += share
            guessed[j, y] += 1 - share
    np.testing.assert_allclose(cv.MACE(**STEPS).fit_predict(VOTES).probabilities, q)


def test_glad_reaches_the_maximum_of_its_posterior():
    def likelihoods(ability):
        def at(ease):
            return joint(
                np.ones(K),
                lambda j, k, y: special.expit(ability[j] * ease * (1 if k == y else -1)) / (1 if k == y else K - 1),
            )

        return sum(share * at(ease) for ease, share in zip(EASES, EASE_SHARES, strict=True))

    best = optimize.minimize(
        lambda a: ((a - 1) ** 2).sum() / 2 - np.log(likelihoods(a).sum(axis=1)).sum(), np.ones(WORKERS)
    )
    np.testing.assert_allclose(
        cv.GLAD(tol=1e-12).fit_predict(VOTES).probabilities, scaled(likelihoods(best.x)), atol=1e-3
    )


def test_bwa_equations():
    item, who, said = VOTES.to_numpy().T
    scores = cv.BWA(**STEPS).fit_predict(VOTES).scores
    for k in range(K):
        x, z = said == k, SHARES[:, k]
        b = 15 * 4 * (1 - 1 / K) * (z[item] * (1 - z[item])).mean()
        for _ in range(5):
            v = (15 + np.bincount(who)) / (b + np.bincount(who, (z[item] - x) ** 2))
            z = (z.mean() + np.bincount(item, v[who] * x)) / (1 + np.bincount(item, v[who]))
        np.testing.assert_allclose(scores[:, k], z)


@pytest.mark.parametrize("seed", range(3))
def test_bwa_does_not_hand_a_large_job_to_one_annotator(seed):
    crowd = cv.simulate(items=10_000, annotators=5, relevance=8, seed=seed)
    ballots = crowd.votes.label.codes.reshape(-1, 5)

    def distance_and_accuracy(model):
        result = model.fit_predict(crowd.votes)
        distance = np.abs(result.scores[:, None] - np.eye(5)[ballots]).mean(axis=0).min()
        return distance, (result.items["label"].to_numpy() == crowd.truth).mean()

    published, guarded = distance_and_accuracy(cv.BWA(prior_share=0)), distance_and_accuracy(cv.BWA())
    assert published[0] < 0.005 < 0.02 < guarded[0]
    assert guarded[1] > published[1]


def test_ebcc_equations():
    from crowdvote._core.arrays import stable_uniform

    draws = -np.log(stable_uniform(cv.Votes.from_long(VOTES).item.ids.keys, 0, 2 * K)).reshape(ITEMS, 2, K)
    rho = SHARES[:, :, None] * scaled(draws.transpose(0, 2, 1))
    for _ in range(5):
        mu = np.stack([soft_counts(rho[:, :, m]) + 1 + 3 * np.eye(K) for m in range(2)], axis=2)
        logs = np.tile(
            psi(SHARES.sum(axis=0) + rho.sum(axis=(0, 2)))[:, None] + psi(0.05 + rho.sum(axis=0)), (ITEMS, 1, 1)
        )
        for i, j, y in ROWS:
            logs[i] += psi(mu[j])[:, :, y]
        rho = special.softmax(logs, axis=(1, 2))
    np.testing.assert_allclose(cv.EBCC(subtypes=2, n_init=1, **STEPS).fit_predict(VOTES).probabilities, rho.sum(axis=2))


@pytest.mark.parametrize("name", MODELS)
def test_iterations_are_reported_honestly(name):
    exact = make_method(name, max_iter=30, tol=0).fit(VOTES)
    assert (exact.n_iter_, exact.converged_) == (30, False)
    if name not in ("mace", "auto"):  # those two track a likelihood that their updates do not maximise
        assert np.diff(exact.history_).min() > -1e-12
    assert make_method(name).fit(VOTES).converged_
    with pytest.warns(cv.CrowdvoteWarning, match="not converged"):
        make_method(name, max_iter=2).fit(VOTES)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("annotators", "classes", "items"), [(100_000, 3, 40_000), (300, 1000, 800)])
def test_memory_follows_the_pairs_that_occur(name, annotators, classes, items):
    rng = np.random.default_rng(0)
    columns = {"item": np.repeat(np.arange(items), 3), "annotator": np.arange(3 * items) % annotators}
    label = np.where(rng.random(3 * items) < 0.8, columns["item"] % classes, rng.integers(classes, size=3 * items))
    votes = cv.Votes.from_long(columns | {"label": label}, classes=range(classes))
    model = make_method(name, max_iter=1, tol=0, **({"n_init": 1} if name == "ebcc" else {}))
    tracemalloc.start()
    model.fit_predict(votes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    states = {"glad": len(EASES), "ebcc": 10}.get(name, 1)
    rows = len(votes.to_table().unique(["annotator", "label"])) + items
    # A few working tables of (pairs + items) x classes. With 3 classes, the arrays per vote weigh as much again.
    most_tables = (12 if name == "auto" else 6) * (2 if classes == 3 else 1)
    assert peak < most_tables * 8 * rows * classes * (states if classes == 3 else min(states, 3))


def classifier(truth, seed, strength):
    logits = strength * np.eye(3)[truth] + np.random.default_rng(seed).normal(size=(len(truth), 3))
    table = pl.DataFrame(special.softmax(logits, axis=1), schema=["p_0", "p_1", "p_2"]).with_row_index("item")
    return table.select("p_2", "item", "p_0", "p_1").reverse()


def test_item_priors_are_a_second_opinion_on_lone_votes():
    crowd = cv.simulate(items=2000, annotators=10, votes_per_item=1, bias_degree=0.5, seed=4)
    truth = crowd.gold["label"].to_numpy()
    noise = np.random.default_rng(0).normal(size=(len(truth), 5))

    def accuracy(signal):
        priors = pl.DataFrame(np.exp(noise + signal * np.eye(5)[truth]), schema=list("01234"))
        priors = (priors / priors.sum_horizontal()).with_row_index("item")
        return cv.metrics.accuracy(truth, cv.aggregate(crowd.votes, item_priors=priors).items["label"])

    alone = cv.metrics.accuracy(truth, cv.aggregate(crowd.votes).items["label"])
    assert accuracy(0) > alone - 0.01
    assert accuracy(1.5) > max(alone, ((noise + 1.5 * np.eye(5)[truth]).argmax(axis=1) == truth).mean()) + 0.03


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"bwa"}))
def test_item_priors_earn_their_weight(name, tmp_path):
    votes, truth = noisy(1, items=1000, per_item=3)

    def accuracy(model, priors):
        return cv.metrics.accuracy(truth, model.fit_predict(votes, item_priors=priors).items["label"])

    informed, misled = make_method(name), make_method(name)
    alone = accuracy(make_method(name), None)
    assert accuracy(informed, classifier(truth, 0, 2)) > alone + 0.03
    assert accuracy(misled, classifier(truth, 0, 0)) > alone - 0.01
    assert misled.prior_weight_ < 0.15 < 1 < informed.prior_weight_
    informed.save(tmp_path / "model")
    results = (
        model.predict(votes, item_priors=classifier(truth, 1, 2)) for model in (informed, cv.load(tmp_path / "model"))
    )
    np.testing.assert_array_equal(*(result.scores for result in results))


@pytest.mark.parametrize(
    ("priors", "flags", "words"),
    [
        ("item,a\n1,1\n", [], "no column for class 'b'"),
        ("item,a,b\n1,2.5,-1\n", [], "not scores or logits"),
        ("item,a,b\n9,0.5,0.5\n", [], "none of its items"),
        ("item,a,b\n1,0.5,0.5\n1,0.5,0.5\n", [], "more than one row"),
        ("item,a,b\n1,high,0.5\n", [], "'high'"),
        ("item,a,b\n1,0.5,0.5\n", ["--method", "mv"], "cannot weigh item priors"),
    ],
)
def test_bad_item_priors(run, write, priors, flags, words):
    votes = write("votes.csv", "item,annotator,label\n1,x,a\n1,y,b\n")
    assert words in run("aggregate", votes, "--item-priors", write("p.csv", priors), *flags, code=2).stderr


def test_an_unseen_annotator_gets_the_crowds_bias():
    crowd = cv.simulate(items=3000, class_distribution=[1, 1, 1], annotators=9, bias_degree=0.75)
    for model in (cv.DawidSkene(), cv.Auto()):
        confidence = model.fit(crowd.votes).predict(frame([(0, 99, 0), (1, 99, 1)])).items["confidence"]
        assert confidence[0] < confidence[1] - 0.1  # a vote for the favoured class says less


@pytest.mark.parametrize("spread", [1, 250, 2000])
@pytest.mark.parametrize("classes", [3, 20])
@pytest.mark.parametrize("offset_rows", [1, 50])
def test_softmax_at_any_scale(spread, classes, offset_rows):
    rng = np.random.default_rng(0)
    logits, offsets = (rng.uniform(-spread, spread, (rows, classes)) for rows in (50, offset_rows))
    probabilities, normalisers = softmax(logits.copy(), offsets)
    np.testing.assert_allclose(probabilities, special.softmax(logits + offsets, axis=1), rtol=1e-10, atol=1e-200)
    np.testing.assert_allclose(normalisers, special.logsumexp(logits + offsets, axis=1), rtol=1e-12)
