"""The gold as a weighted sample. This is the only place where its designs differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdvote._analysis.estimating.evidence import Answers, Earlier, Predictions, Spread, calibrated
from crowdvote._analysis.estimating.groups import Members
from crowdvote._analysis.estimating.scatter import Z
from crowdvote._core.arrays import Array, normalised, one_hot, ratio
from crowdvote._engine.fitting.weighting import unmixing, weights_by_class, weights_by_label
from crowdvote._votes.gold_design import BY_CLASS, BY_LABEL


@dataclass(frozen=True)
class Sample:
    items: Array  # none, if the gold is from an earlier batch
    values: Array
    members: Members
    predictors: Array  # of every row
    rest: Array  # per group: the number of items that its gold stands for
    relative: Array  # per gold item: in proportion to how many of those it stands for
    is_usable: Array  # per group
    unrepresented: Array  # per group: the items of the crowd's labels that have no gold
    is_calibrated: bool = False  # the predictor's mean is already right for each class, so its slope is 1
    earlier_predictors: Array | None = None
    spread: Spread | None = None

    def of_targets(self, targets: slice) -> "Sample":
        earlier = None if self.earlier_predictors is None else self.earlier_predictors[:, targets]
        return replace(
            self, values=self.values[:, targets], predictors=self.predictors[:, targets], earlier_predictors=earlier,
            spread=self.spread and self.spread.of_targets(targets),
        )  # fmt: skip

    @cached_property
    def extremes(self) -> Array:
        """2 x targets x predictors: the least and the greatest of any item."""
        seen = self.predictors if self.spread is None else np.concatenate([self.predictors, self.spread.ends])
        return np.stack([seen.min(axis=0), seen.max(axis=0)])

    @property
    def gold_predictors(self) -> Array:
        return self.predictors[self.items] if self.earlier_predictors is None else self.earlier_predictors

    @cached_property
    def weights(self) -> Array:
        """With a mean of 1 in each group. Only a line gives any below 0."""
        return ratio(self.relative, self.members.mean(self.relative)[self.members.group], 1.0)

    @cached_property
    def leverage(self) -> Array:
        """An item that stands for n others adds n (n + 1) times its variance. This is the root, relative to equals."""
        usual = ratio(self.rest, self.members.sizes)[self.members.group]
        size = np.abs(self.weights)
        return np.asarray(np.sqrt(size * (size * usual + 1) / (usual + 1)))

    @property
    def design_effect(self) -> Array:
        """Kish's, per group and as a column: how much likelier unequal weights make it to miss a stray item."""
        return np.asarray(np.maximum(self.members.mean(self.weights**2), 1)[:, None])

    def widening(self, errors: Array) -> Array | float:
        """Fieller's factor, per group and target. A calibration's slope is itself estimated, and may be near 0."""
        if not self.is_calibrated:
            return 1.0
        squares = (self.values - self.members.mean(self.values)[self.members.group]) ** 2
        variance = ratio(self.members.sum(squares * errors**2), self.members.sum(squares) ** 2)
        return np.asarray(np.maximum(1 - Z**2 * variance, 1e-6) ** -0.5)


def sample_of(predictions: Predictions, gold: Answers, items: Members, is_rest: Array) -> Sample:
    members, rest = items.among(gold.items), items.among(is_rest)
    if predictions.earlier is not None:
        return _from_earlier(predictions, predictions.earlier, rest, is_rest)
    sample = Sample(
        gold.items, gold.values, members, predictions.predictors, rest.sizes,
        np.ones(len(gold.items)), np.ones(items.n_groups, bool), np.zeros(items.n_groups), spread=predictions.spread,
    )  # fmt: skip
    if gold.weights is not None:  # an item stands for itself too
        scale = ratio(members.sizes + rest.sizes, members.sum(gold.weights))[members.group]
        return replace(sample, relative=np.maximum(gold.weights * scale - 1, 0))
    if gold.design == BY_LABEL:
        return _by_label(sample, np.asarray(predictions.auxiliary), rest, is_rest)
    return _by_class(sample, predictions, gold, items, is_rest) if gold.design == BY_CLASS else sample


def _by_label(sample: Sample, labels: Array, rest: Members, is_rest: Array) -> Sample:
    relative, totals, of_gold = sample.relative.copy(), rest.sum(labels[is_rest]), labels[sample.items]
    for group in np.flatnonzero(sample.members.sizes):
        rows = sample.members.group == group
        relative[rows] = weights_by_label(of_gold[rows], totals[group])
    without_gold = np.hsplit(totals * (sample.members.sum(of_gold) == 0), 2)
    return replace(sample, relative=relative, unrepresented=np.sum(without_gold, axis=2).min(axis=0))


def _by_class(sample: Sample, predictions: Predictions, gold: Answers, items: Members, is_rest: Array) -> Sample:
    """Each group's votes are unmixed by its own gold, which needs two items of each class to show any scatter."""
    relative, is_usable = sample.relative.copy(), np.zeros(items.n_groups, bool)
    if not predictions.predictors.size:  # such gold alone says nothing of the classes' sizes
        return replace(sample, is_usable=is_usable)
    probabilities, classes = np.asarray(predictions.auxiliary), np.asarray(gold.classes)
    is_true = one_hot(classes, probabilities.shape[1])
    class_values, counts = normalised(is_true.T) @ gold.values, sample.members.sum(is_true)
    maps, totals = np.zeros((items.n_groups, *class_values.shape)), items.among(is_rest).sum(probabilities[is_rest])
    for group in np.flatnonzero((counts >= 2 * (is_true.sum(axis=0) >= 2)).all(axis=1)):
        rows = sample.members.group == group
        if (matrix := unmixing(probabilities[gold.items[rows]], classes[rows])) is not None:
            maps[group], is_usable[group] = matrix @ class_values, True
            relative[rows] = weights_by_class(classes[rows], totals[group] @ matrix)
    return replace(
        sample, predictors=calibrated(probabilities, items.group, maps), relative=relative, is_usable=is_usable,
        is_calibrated=True, spread=predictions.calibrated_spread and predictions.calibrated_spread(maps),
    )  # fmt: skip


def _from_earlier(predictions: Predictions, gold: Earlier, rest: Members, is_rest: Array) -> Sample:
    """As gold drawn by class, it shows only how the votes fall given the truth. All of it serves each group."""
    signals, size, groups = np.vstack([predictions.predictors[:, :, 0], gold.signals]), len(is_rest), rest.n_groups
    invert = _unmixed if predictions.are_shares else _by_line
    found = invert(signals, gold, rest.mean(signals[:size][is_rest]))
    corrected, relative = found or (signals, np.ones((groups, len(gold.values))))
    without_gold = predictions.are_shares & ~gold.values.any(axis=0)
    return Sample(
        items=np.empty(0, int),
        values=np.tile(gold.values, (groups, 1)),
        members=Members(np.repeat(np.arange(groups), len(gold.values)), groups),
        predictors=corrected[:size, :, None],
        rest=rest.sizes,
        relative=relative.ravel(),
        is_usable=np.full(groups, found is not None),
        unrepresented=rest.sum(predictions.crowd[is_rest] @ without_gold),
        is_calibrated=True,
        earlier_predictors=np.tile(corrected[size:], (groups, 1))[:, :, None],
    )


def _unmixed(signals: Array, gold: Earlier, means: Array) -> tuple[Array, Array] | None:
    """The calibrated signals, and the gold's weights in each group, given the groups' mean signals."""
    classes = gold.values.argmax(axis=1)
    if (matrix := unmixing(gold.signals, classes)) is None:
        return None
    return signals @ matrix, np.array([weights_by_class(classes, shares) for shares in means @ matrix])


def _by_line(signals: Array, gold: Earlier, means: Array) -> tuple[Array, Array] | None:
    """The same for ratings: the line of the rating on the truth, read backwards."""
    truth, usual = gold.values - gold.values.mean(), gold.signals.mean()
    if not (np.ptp(gold.values) and np.ptp(gold.signals) and (covariance := np.mean(truth * gold.signals))):
        return None
    return gold.values.mean() + (signals - usual) * truth.var() / covariance, 1 + (means - usual) / covariance * truth.T
