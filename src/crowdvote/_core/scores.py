"""Scores of confusion counts shaped (..., true classes, predicted classes and a last column for "none")."""

import numpy as np

from crowdvote._core.arrays import Array, cross_count, ratio


def confusion(truth: Array, predicted: Array, n_classes: int) -> Array:
    return cross_count(truth, predicted % (n_classes + 1), (n_classes, n_classes + 1))


def _margins(counts: Array) -> tuple[Array, Array, Array]:
    """Per class: the right labels, the true items and the predicted items."""
    return np.diagonal(counts, axis1=-2, axis2=-1), counts.sum(axis=-1), counts.sum(axis=-2)[..., :-1]


def mean_over_present(values: Array, true_items: Array) -> Array:
    return ratio((values * (true_items > 0)).sum(axis=-1), (true_items > 0).sum(axis=-1))


def margin_scores(right: Array, true: Array, predicted: Array) -> dict[str, Array]:
    return {
        "accuracy": ratio(right.sum(axis=-1), true.sum(axis=-1)),
        "a_mean": mean_over_present(ratio(right, true), true),
        "f1": mean_over_present(ratio(2 * right, true + predicted), true),
    }


def accuracy(counts: Array) -> Array:
    return margin_scores(*_margins(counts))["accuracy"]


def a_mean(counts: Array) -> Array:
    return margin_scores(*_margins(counts))["a_mean"]


def macro_f1(counts: Array) -> Array:
    return margin_scores(*_margins(counts))["f1"]


def macro_f1_harmonic(counts: Array) -> Array:
    right, true, predicted = _margins(counts)
    precision, recall = (mean_over_present(ratio(right, total), true) for total in (predicted, true))
    return ratio(2 * precision * recall, precision + recall)


def macro_auc(counts: Array) -> Array:
    right, true, predicted = _margins(counts)
    false_rate = ratio(predicted - right, true.sum(axis=-1, keepdims=True) - true)
    return mean_over_present((1 + ratio(right, true) - false_rate) / 2, true)


def pairwise_auc(counts: Array) -> Array:
    right, true, _ = _margins(counts)
    rates = ratio(counts[..., :-1], true[..., None])
    recall = ratio(right, true)
    false_rate = ratio(rates.sum(axis=-2) - recall, (true > 0).sum(axis=-1, keepdims=True) - 1)
    return mean_over_present((1 + recall - false_rate) / 2, true)
