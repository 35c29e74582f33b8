"""The paper's methods against slow, literal transcriptions of its equations, and against its tables."""

import itertools

import numpy as np
import polars as pl
import pytest
from crowds import from_strings, noisy

import crowdvote as cv
from crowdvote._paper.printed import A_MEAN, EXAMPLE_VOTES, PAPER_SETS

CLASSES = range(3)


def ballots(votes):
    return [dict(group.select("annotator", "label").iter_rows()) for group in votes.partition_by("item")]


def proportions(totals):
    return [[value / sum(row) for value in row] for row in totals]


def by_rule(rule, shares):
    mean = [sum(row[c] for row in shares) / len(shares) for c in CLASSES]
    formula = {"mv": lambda q, m: q, "md": lambda q, m: q - m, "mrd": lambda q, m: q / m}[rule]
    return [[formula(row[c], mean[c]) for c in CLASSES] for row in shares]


def vote_shares(items):
    return proportions([[list(item.values()).count(c) for c in CLASSES] for item in items])


def first_best(scores):
    return [next(c for c in CLASSES if row[c] > max(row) - 1e-9) for row in scores]


@pytest.mark.parametrize("rule", ["mv", "md", "mrd"])
@pytest.mark.parametrize("seed", range(3))
def test_equations_1_3_and_4(rule, seed):
    votes = noisy(seed)[0].sample(fraction=0.8, seed=seed).sort("item")
    expected = by_rule(rule, vote_shares(ballots(votes)))
    result = cv.aggregate(votes, method=rule, ties="first")
    np.testing.assert_allclose(result.scores, expected, atol=1e-12)
    assert result.items["label"].to_list() == first_best(expected)


@pytest.mark.parametrize("weights", ["precision", "recall", "row", "accuracy"])
@pytest.mark.parametrize(("base", "rule"), [("mv", "mv"), ("mrd", "mv"), ("md", "md"), ("mrd", "mrd")])
def test_equations_6_and_7(weights, base, rule):
    votes, _ = noisy(7)
    items = ballots(votes)
    first_stage = first_best(by_rule(base, vote_shares(items)))

    def adds(who, said, c):
        record = [(item[who], label) for item, label in zip(items, first_stage, strict=True) if who in item]
        if weights == "row":
            return np.mean([label == c for vote, label in record if vote == said])
        cases = {
            "precision": [label == c for vote, label in record if vote == c],
            "recall": [vote == c for vote, label in record if label == c],
            "accuracy": [vote == label for vote, label in record],
        }[weights]
        return np.mean(cases) if said == c and cases else 0

    totals = [[sum(adds(who, said, c) for who, said in item.items()) for c in CLASSES] for item in items]
    result = cv.WeightedVote(base=base, weights=weights, rule=rule, ties="first").fit_predict(votes)
    np.testing.assert_allclose(result.scores, by_rule(rule, proportions(totals)), atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_algorithm_4(seed):
    votes, _ = noisy(seed, items=90, per_item=7)
    points = [np.array([*q, sum(q[c] - q[c - 1] for c in CLASSES[1:]) / 3]) for q in vote_shares(ballots(votes))]
    centroids = [max(points, key=lambda point, c=c: (point[c], sum(point[:3] ** 2))) for c in CLASSES]
    for _ in range(50):
        cluster = first_best([[-sum((point - centroid) ** 2) for centroid in centroids] for point in points])
        centroids = [np.mean([p for p, g in zip(points, cluster, strict=True) if g == c], axis=0) for c in CLASSES]
    names = max(itertools.permutations(CLASSES), key=lambda names: sum(centroids[g][names[g]] for g in CLASSES))
    assert cv.KMeansVote(ties="first").fit_predict(votes).items["label"].to_list() == [names[g] for g in cluster]


def test_kmeans_starts_are_distinct_when_one_item_leads_two_classes():
    assert set(cv.aggregate(from_strings("aabb", "accc", "cccc", "bccc"), method="kmeans").items["label"]) == set("abc")


def test_table_1_of_the_supplement():
    with_printed_means = cv.Votes.from_counts({"1": [54], "2": [31], "3": [15]})
    printed = {cv.MajorityVote: "112212111312", cv.MaxDistance: "122213213332", cv.MaxRelativeDistance: "123213313332"}
    for method, labels in printed.items():
        result = method(ties="first").fit(with_printed_means).predict(from_strings(*EXAMPLE_VOTES.split()))
        assert "".join(result.items["label"]) == labels


@pytest.mark.parametrize("name", PAPER_SETS)
def test_table_3(name, data):
    votes = cv.read(data / "crowd" / name / "labels.csv", duplicates="keep")
    gold = pl.read_csv(data / "crowd" / name / "gold.csv", infer_schema=False)

    def a_mean(**options):
        both = gold.join(cv.aggregate(votes, **options).items, on="item")
        return cv.metrics.a_mean(both["label"], both["label_right"])

    mv, md, mrd, kmeans, _, weighted_md, weighted_mrd, _ = A_MEAN[name]
    for base, alone, weighted in (("md", md, weighted_md), ("mrd", mrd, weighted_mrd)):
        assert a_mean(method=base, ties="first") == pytest.approx(alone, abs=0.005)
        assert a_mean(method="wmv", base=base, weights="row", ties="first") == pytest.approx(weighted, abs=0.005)
    majority = cv.aggregate(votes, method="mv")
    leading = majority.scores == majority.scores.max(axis=1, keepdims=True)
    rows = gold.join(majority.items.select("item").with_row_index(), on="item")
    is_true = rows["label"].to_numpy()[:, None] == np.array(majority.classes, dtype=object)
    chance = (leading / leading.sum(axis=1, keepdims=True))[rows["index"]] * is_true  # over all ways to break the ties
    recalls = rows.with_columns(chance=chance.sum(axis=1)).group_by("label").agg(pl.col("chance").mean())
    assert recalls["chance"].mean() == pytest.approx(mv, abs=0.01)
    if name != "wordsim5":  # one of its classes has a single item
        assert a_mean(method="kmeans") == pytest.approx(kmeans, abs=0.03)
