"""Scores of labels against the truth.

Mappings, pandas Series and tables of item and label are matched by item. Plain sequences are paired by position.
An empty or missing prediction counts as wrong, and an item with no truth is left out. Averages run over the classes
that occur in the truth.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core import scores
from crowdvote._core.arrays import Array, cross_count
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.errors import InputError
from crowdvote._votes.pairing import paired

__all__ = [
    "a_mean",
    "accuracy",
    "confusion_matrix",
    "imbalance_degree",
    "macro_auc",
    "macro_f1",
    "macro_f1_harmonic",
]


def _confusion(truth: Iterable[Any], predicted: Iterable[Any]) -> tuple[Array, list[Any]]:
    """True classes x (predicted classes and "none"), and the classes."""
    actual, guessed = paired(truth, predicted)
    if len(actual.codes) != len(guessed.codes) or not len(actual.ids):
        raise InputError(
            f"There are {np.count_nonzero(actual.codes >= 0)} true labels and {len(guessed.codes)} predictions. "
            "Give one of each per item."
        )
    classes = Ids(pl.concat([actual.ids.text, guessed.ids.text]).unique())
    classes = actual.ids.respelled(classes.text.gather(classes.natural_order()))
    rows, columns = (coded.recoded(classes, classes.find(coded.ids.text)).codes for coded in (actual, guessed))
    has_truth, size = rows != MISSING, len(classes)
    return cross_count(rows[has_truth], columns[has_truth] % (size + 1), (size, size + 1)), classes.to_list()


def confusion_matrix(truth: Iterable[Any], predicted: Iterable[Any]) -> tuple[Array, list[Any]]:
    """Count the items of each true class that got each label.

    Parameters
    ----------
    truth, predicted : mapping, pandas Series, table or sequence
        The true and the predicted labels. They are matched by item if both name their items, and otherwise by position.

    Returns
    -------
    counts : ndarray
        A row per true class and a column per predicted class. Empty predictions are left out.
    classes : list
        Those classes, in order.

    Examples
    --------
    >>> import crowdvote as cv
    >>> counts, classes = cv.metrics.confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> counts.tolist(), classes
    ([[1, 1], [0, 1]], ['cat', 'dog'])
    """
    counts, classes = _confusion(truth, predicted)
    return counts[:, :-1], classes


def accuracy(truth: Iterable[Any], predicted: Iterable[Any]) -> float:
    """The share of right labels.

    Parameters
    ----------
    truth, predicted : mapping, pandas Series, table or sequence
        The true and the predicted labels. They are matched by item if both name their items, and otherwise by position.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.metrics.accuracy({"a": "cat", "b": "dog"}, {"b": "dog", "a": "cat"})
    1.0
    >>> cv.metrics.accuracy(["cat", "dog"], ["cat", None])
    0.5
    """
    return float(scores.accuracy(_confusion(truth, predicted)[0]))


def a_mean(truth: Iterable[Any], predicted: Iterable[Any]) -> float:
    """The mean of the classes' recalls (Eq. 5), also called balanced accuracy.

    Parameters
    ----------
    truth, predicted : mapping, pandas Series, table or sequence
        The true and the predicted labels. They are matched by item if both name their items, and otherwise by position.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.metrics.a_mean(["cat", "cat", "cat", "dog"], ["cat", "cat", "cat", "cat"])
    0.5
    """
    return float(scores.a_mean(_confusion(truth, predicted)[0]))


def macro_f1(truth: Iterable[Any], predicted: Iterable[Any]) -> float:
    """The mean of the classes' F1.

    Parameters
    ----------
    truth, predicted : mapping, pandas Series, table or sequence
        The true and the predicted labels. They are matched by item if both name their items, and otherwise by position.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import crowdvote as cv
    >>> round(cv.metrics.macro_f1(["cat", "cat", "dog"], ["cat", "dog", "dog"]), 2)
    0.67
    """
    return float(scores.macro_f1(_confusion(truth, predicted)[0]))


def macro_f1_harmonic(truth: Iterable[Any], predicted: Iterable[Any]) -> float:
    """The harmonic mean of macro precision and macro recall: the F1 of the paper's tables.

    Parameters
    ----------
    truth, predicted : mapping, pandas Series, table or sequence
        The true and the predicted labels. They are matched by item if both name their items, and otherwise by position.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import crowdvote as cv
    >>> round(cv.metrics.macro_f1_harmonic(["cat", "cat", "dog"], ["cat", "dog", "dog"]), 2)
    0.75
    """
    return float(scores.macro_f1_harmonic(_confusion(truth, predicted)[0]))


def macro_auc(truth: Iterable[Any], predicted: Iterable[Any], *, pairwise: bool = False) -> float:
    """The mean over classes of (1 + TPR - FPR) / 2. The truth needs at least two classes.

    Parameters
    ----------
    truth, predicted : mapping, pandas Series, table or sequence
        The true and the predicted labels. They are matched by item if both name their items, and otherwise by position.
    pairwise : bool, default False
        Set each class against each other class, instead of against the rest.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.metrics.macro_auc(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    0.75
    """
    counts = _confusion(truth, predicted)[0]
    if np.count_nonzero(counts.sum(axis=1)) < 2:
        raise InputError("AUC is undefined, because the truth has only one class.")
    return float((scores.pairwise_auc if pairwise else scores.macro_auc)(counts))


def imbalance_degree(class_counts: Iterable[float], *, per_class: bool = False) -> float:
    """The imbalance degree with the Hellinger distance (Ortigosa-Hernández, Inza and Lozano, 2017).

    Parameters
    ----------
    class_counts : iterable of float
        The number, or the share, of the items in each class.
    per_class : bool, default False
        Divide by the number of classes, which is what the paper prints as ID_HE.

    Returns
    -------
    float
        0 for equal classes, and otherwise between m - 1 and m for m minority classes, before any division.

    Examples
    --------
    >>> import crowdvote as cv
    >>> cv.metrics.imbalance_degree([50, 50, 50]), round(cv.metrics.imbalance_degree([80, 10, 10]), 2)
    (0.0, 1.53)
    """
    counts = np.array(list(class_counts), float)
    if not (np.isfinite(counts).all() and (counts >= 0).all() and counts.sum() > 0):
        raise InputError("class_counts must be numbers from 0 up, and not all 0.")
    size = len(counts)
    minority = int(np.count_nonzero(size * counts < counts.sum() * (1 - 1e-12)))
    if not minority:
        return 0.0
    extreme = np.array([0] * minority + [1] * (size - minority - 1) + [minority + 1]) / size
    observed, largest = (np.linalg.norm(np.sqrt(shares) - size**-0.5) for shares in (counts / counts.sum(), extreme))
    return float(observed / largest + minority - 1) / (size if per_class else 1)
