import krippendorff
import numpy as np
import polars as pl
import pytest
from crowds import from_strings, noisy
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import fleiss_kappa

import crowdvote as cv

LEVELS = {"nominal": 0.743, "ordinal": 0.815, "interval": 0.849}


@pytest.mark.parametrize("level", LEVELS)
def test_krippendorffs_worked_example(level, data):
    alpha = cv.agreement.krippendorff_alpha(cv.read(data / "textbook/krippendorff_2011.csv"), level=level)
    assert round(alpha.value, 3) == LEVELS[level]
    assert alpha.low < alpha.value < alpha.high


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", range(3))
def test_alpha_against_the_krippendorff_package(level, seed):
    votes = cv.Votes.from_long(
        noisy(seed, classes=4)[0].sample(fraction=0.6, seed=seed).with_columns(pl.col("label") ** 2)
    )
    expected = krippendorff.alpha(value_counts=votes.counts(), value_domain=votes.classes, level_of_measurement=level)
    assert cv.agreement.krippendorff_alpha(votes, level=level, resamples=0).value == pytest.approx(expected)


def test_the_interval_covers_the_crowds_true_alpha():
    truth = cv.agreement.krippendorff_alpha(noisy(99, items=50_000)[0], resamples=0).value
    alphas = [cv.agreement.krippendorff_alpha(noisy(seed, items=150)[0], resamples=200) for seed in range(60)]
    assert 0.85 <= np.mean([alpha.low < truth < alpha.high for alpha in alphas]) < 1


def test_kappas_and_classes_against_their_oracles():
    table, _ = noisy(0)
    counts = cv.Votes.from_long(table).counts()
    assert cv.agreement.fleiss_kappa(table).value == pytest.approx(fleiss_kappa(counts))
    # Mean shares of 13/24 and 11/24, and agreements of 1, 1/3, 1/3 and 0.
    assert cv.agreement.fleiss_kappa(from_strings("aa", "abb", "abb", "ab..", "b")).value == pytest.approx(
        1 - (1 - (1 + 2 / 3) / 4) / (2 * 13 / 24 * 11 / 24)
    )
    for code, alpha in enumerate(cv.agreement.by_class(table)["alpha"]):
        binary = np.column_stack([counts[:, code], counts.sum(axis=1) - counts[:, code]])
        assert alpha == pytest.approx(krippendorff.alpha(value_counts=binary, level_of_measurement="nominal"))
    pairs = cv.agreement.cohen_kappa(table)
    assert len(pairs) == 21
    for first, second, items, _, kappa, _ in pairs.rows():
        both = table.filter(annotator=first).join(table.filter(annotator=second), on="item")
        assert (items, kappa) == (len(both), pytest.approx(cohen_kappa_score(both["label"], both["label_right"])))


@pytest.mark.parametrize(("items", "why"), [(["a.", ".b"], "no item has two votes"), (["aa", "aa", "b"], "one class")])
def test_undefined_says_why(items, why):
    votes = from_strings(*items)
    for statistic in (cv.agreement.krippendorff_alpha, cv.agreement.fleiss_kappa):
        assert statistic(votes).value is None
        assert str(statistic(votes)).startswith("undefined, because")
        assert why in str(statistic(votes))
    for table in (cv.agreement.by_class(votes), cv.agreement.cohen_kappa(votes)):
        assert all(note.startswith("undefined, because") for note in table["note"])


def test_words_need_a_declared_order():
    votes = from_strings("ab", "cc", "ac")
    with pytest.raises(cv.InputError, match="with classes="):
        cv.agreement.krippendorff_alpha(votes, level="ordinal")
    alphas = [
        cv.agreement.krippendorff_alpha(cv.Votes.from_long(votes, classes=list(order)), level="ordinal")
        for order in ("abc", "bac")
    ]
    assert alphas[0].value < alphas[1].value


def test_the_interval_from_a_sample_of_many_patterns_is_about_the_full_one(monkeypatch):
    votes = cv.simulate(items=3000, classes=30, annotators=5).votes
    full = cv.agreement.krippendorff_alpha(votes, resamples=400)
    monkeypatch.setattr("crowdvote._agreement.statistic._MOST_CASES", 600)
    sampled = cv.agreement.krippendorff_alpha(votes, resamples=400)
    assert sampled != full
    assert sampled.value == full.value
    assert (sampled.low, sampled.high) == pytest.approx((full.low, full.high), abs=0.15 * (full.high - full.low))
