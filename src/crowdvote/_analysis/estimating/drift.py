"""Whether the judges of a batch still vote as they did on the earlier gold.

The gold says what a habit, such as a judge's rate of passes, should come to in a batch with these predictions, whatever
its class shares are. This is an instrumental regression of the habit on the predictions, with the truth as instrument.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtr

from crowdvote._analysis.estimating.earlier import Joined
from crowdvote._analysis.estimating.evidence import Predictions
from crowdvote._core.arrays import Array, ratio, sum_by_group
from crowdvote._core.errors import quoted
from crowdvote._votes.scale import scale_values
from crowdvote._votes.votes import Votes

_FALSE_ALARMS = 0.01  # over all habits together
_FEWEST_ITEMS, _MOST_JUDGES, _MOST_CLASSES = 20, 30, 10


def _habits(votes: Votes, are_shares: bool) -> tuple[list[str], Array]:
    """Their names, and votes x habits. A lone vote agrees with nothing, and is no distance from anything."""
    item, label = votes.item.codes, votes.label.codes
    others = np.bincount(item)[item] - 1
    if not are_shares:
        numbers = scale_values(votes.label.ids)[label]
        apart = np.abs(numbers - ratio(np.bincount(item, numbers)[item] - numbers, others)) * (others > 0)
        return ["mean vote", "distance from the other votes"], np.column_stack([numbers, apart])
    common = np.argsort(-np.bincount(label), kind="stable")[: min(_MOST_CLASSES, votes.n_classes - 1)]
    names = [f"rate of {quoted(name)}" for name in votes.label.ids.text.gather(common)]
    agreeing = ratio(votes.counts()[item, label] - 1.0, others)
    return [*names, "agreement with the other votes"], np.column_stack([label[:, None] == common, agreeing])


def _voters(votes: Votes, is_gold: Array) -> Iterator[tuple[str, Array]]:
    """The whole crowd and its busiest judges, each with a mark on their votes."""
    yield "the crowd", np.ones(len(votes), bool)
    who = votes.annotator
    if len(who.ids) > 1:
        for judge in np.argsort(-np.bincount(who.codes[is_gold]), kind="stable")[:_MOST_JUDGES]:
            yield quoted(who.ids.text[int(judge)]), who.codes == judge


def _test(habits: Array, signals: Array, truth: Array) -> tuple[Array, Array, Array]:
    """Per habit: its mean in the batch, the mean expected, and the chance of such a gap. The gold's rows come last."""
    size, freedom = len(habits) - len(truth), len(truth) - np.linalg.matrix_rank(truth)
    inverse = np.linalg.pinv(truth.T @ signals[size:], rcond=1e-9) @ truth.T
    misses, weights = habits - signals @ (inverse @ habits[size:]), signals[:size].mean(axis=0) @ inverse
    gap, scatter = misses[:size].mean(axis=0), misses[:size].var(axis=0)
    # The gold may have missed what is rare, so it is taken to scatter no less than the batch does.
    of_gold = np.maximum(weights**2 @ misses[size:] ** 2 * len(truth) / max(freedom, 1), weights @ weights * scatter)
    one_item = np.ptp(habits, axis=0) / min(size, len(truth))
    distance = ratio(np.abs(gap), np.sqrt(of_gold + scatter / size + one_item**2)) * (one_item > 0)
    found = habits[:size].mean(axis=0)
    return found, found - gap, 2 * stdtr(max(freedom, 1), -distance)


def warning_about_drift(joined: Joined, predictions: Predictions) -> str | None:
    assert predictions.earlier is not None
    votes, truth, size = joined.votes, joined.values, len(predictions.crowd)
    signals = np.vstack([predictions.predictors[:, :, 0], predictions.earlier.signals])
    if not predictions.are_shares:
        signals, truth = (
            np.column_stack([np.ones(len(side)), (side - side.mean()) / (side.std() or 1)]) for side in (signals, truth)
        )
    (names, habits), tests = _habits(votes, predictions.are_shares), []
    for who, is_theirs in _voters(votes, votes.item.codes >= size):
        items, places, counts = np.unique(votes.item.codes[is_theirs], return_inverse=True, return_counts=True)
        gold = items[items >= size] - size
        is_every_class_met = (truth[gold].any(axis=0) == truth.any(axis=0)).all()
        if min(len(gold), len(items) - len(gold)) >= _FEWEST_ITEMS and is_every_class_met:
            means = sum_by_group(habits[is_theirs], places, len(items)) / counts[:, None]
            found = zip(names, *_test(means, signals[items], truth[gold]), strict=True)
            tests += [(chance, who, name, now, expected) for name, now, expected, chance in found]
    if not tests or min(tests)[0] * len(tests) > _FALSE_ALARMS:
        return None
    _, who, name, now, expected = min(tests)
    return (
        f"The judges seem to have changed since the model's gold. For {who}, the {name} is {now:.2f} where about "
        f"{expected:.2f} is expected. The estimates may be off: give this batch its own --gold."
    )
