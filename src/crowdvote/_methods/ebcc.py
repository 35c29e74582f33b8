"""EBCC: confusion matrices per subtype of each class, which lets annotators' mistakes be correlated."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdvote._core.arrays import Array, column_sum, stable_uniform
from crowdvote._core.errors import require_number
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import LatentParameters, TableLikelihood, fit_latent
from crowdvote._engine.fitting.parameters import (
    PerAnnotator,
    PerClass,
    PerPair,
)
from crowdvote._model.iterative import LatentClassModel

_SUBTYPE_PRIOR, _RIGHT_PRIOR = 0.1, 4.0
_USUAL_SUBTYPES, _MOST_CELLS = 10, 2**23


class SubtypeCounts(LatentParameters):
    """Second axes run over subtypes x classes."""

    pair_counts: PerPair
    annotator_counts: PerAnnotator
    mean_counts: PerClass  # of the mean annotator, by label
    subtype_items: Array  # subtypes x classes
    class_prior: PerClass


@dataclass(frozen=True)
class _Likelihood(TableLikelihood):
    def count(self, block: Block, beliefs: Array) -> Statistics:
        return {"counts": block.scatter(beliefs), "subtype_items": column_sum(beliefs)}


def _count_random_start(block: Block, subtypes: int, seed: int) -> Statistics:
    shares = block.with_gold(block.shares())
    draws = -np.log(stable_uniform(block.keys, seed, subtypes * shares.shape[1])).reshape(len(block), subtypes, -1)
    beliefs = (draws / draws.sum(axis=1, keepdims=True) * shares[:, None]).reshape(len(block), -1)
    return {"counts": block.scatter(beliefs), "subtype_items": column_sum(beliefs), "shares": column_sum(shares)}


def _counted(total: Statistics, class_prior: Array, pairs: Pairs) -> SubtypeCounts:
    return SubtypeCounts(
        pair_counts=total["counts"],
        annotator_counts=pairs.by_annotator(total["counts"]),
        mean_counts=pairs.by_label(total["counts"]) / pairs.n_annotators,
        subtype_items=total["subtype_items"].reshape(-1, pairs.n_classes),
        class_prior=class_prior,
    )


def _pseudo_counts(pairs: Pairs, subtypes: int) -> Array:
    """pairs x (subtypes x classes): the prior's votes."""
    return np.tile(np.where(pairs.label[:, None] == np.arange(pairs.n_classes), _RIGHT_PRIOR, 1.0), subtypes)


def _divergence(prior: Array | float, counts: Array, prior_totals: Array | float, totals: Array) -> float:
    """The KL divergence of Dirichlet(prior + counts) from Dirichlet(prior), summed. Zero counts may be left out."""
    from scipy.special import digamma, gammaln

    def terms(base: Array | float, added: Array) -> float:
        return float((gammaln(base) - gammaln(base + added) + added * digamma(base + added)).sum())

    return terms(prior, counts) - terms(prior_totals, totals)


@dataclass(kw_only=True, eq=False)
class EBCC(LatentClassModel):
    """Enhanced Bayesian classifier combination (Li, Rubinstein and Cohn, 2019), variational.

    An annotator has a confusion matrix per subtype of each class, which lets mistakes be correlated.

    Parameters
    ----------
    subtypes : int, optional
        Subtypes per class: 10 by default, or fewer where a table of pairs x classes x subtypes would pass 64 MiB.
    n_init : int, default 3
        The number of random starts, drawn from `seed`. The best by the evidence bound is kept.
    max_iter : int, default 500
        The most iterations.
    tol : float, default 1e-5
        The fit stops when its objective moves by less than this. With 0 it runs `max_iter` times.
    ties : {"random", "first", "abstain"}, default "random"
        How a tie ends: by a stable function of `seed` and the item's id, with the first class, or with no label.
    seed : int, default 0
        Decides random ties.

    Attributes
    ----------
    classes_, class_shares_
        After a fit: the classes, and the estimated share of the items in each.
    n_iter_, converged_, history_
        The number of iterations, whether the objective converged, and its value at each.
    prior_weight_ : float or None
        The weight learned for the item priors, if there were any.

    Methods
    -------
    fit, predict, fit_predict, confusions, save, get_params, set_params
        As for every `crowdvote.extend.Method`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.EBCC(subtypes=2).fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    subtypes: int | None = None
    n_init: int = 3

    Learned = SubtypeCounts

    def check_options(self) -> None:
        super().check_options()
        require_number("n_init", self.n_init, 1, whole=True)
        if self.subtypes is not None:
            require_number("subtypes", self.subtypes, 1, whole=True)

    def learn(self, crowd: Crowd) -> SubtypeCounts:
        starts = (self.start(crowd, attempt) for attempt in range(self.n_init))
        fits = (fit_latent(self, start, crowd, self.max_iter, self.tol) for start in starts)
        return max(fits, key=lambda learned: round(learned.history[-1], 10))

    def start(self, crowd: Crowd, attempt: int = 0) -> SubtypeCounts:
        cells = max(len(crowd.pairs), min(crowd.n_items, 2**14)) * crowd.pairs.n_classes
        subtypes = self.subtypes or int(np.clip(_MOST_CELLS // cells, 1, _USUAL_SUBTYPES))
        is_lone = crowd.n_votes == crowd.n_items  # then nothing tells a subtype, or a rare class, from a mistake
        subtypes = 1 if is_lone else subtypes
        total = crowd.total(partial(_count_random_start, subtypes=subtypes, seed=int(self.seed) * 1000 + attempt))
        class_prior = np.full_like(total["shares"], 100 * crowd.n_items) if is_lone else total["shares"]
        return _counted(total, np.maximum(class_prior, 1e-3), crowd.pairs)

    def update(self, total: Statistics, learned: SubtypeCounts, crowd: Crowd) -> SubtypeCounts:
        return _counted(total, learned.class_prior, crowd.pairs)

    def likelihood(self, learned: SubtypeCounts, pairs: Pairs) -> _Likelihood:
        from scipy.special import digamma

        items, row_prior = learned.subtype_items, _RIGHT_PRIOR + pairs.n_classes - 1
        table = _pseudo_counts(pairs, len(items)) + learned.pair_counts
        unseen = pairs.by_new_annotator
        table[unseen] += learned.mean_counts[pairs.label[unseen]]
        totals = pairs.with_average(learned.annotator_counts, column_sum(learned.mean_counts))
        digamma(table, out=table)
        table -= digamma(totals + row_prior)[pairs.annotator]
        classes, subtypes = learned.class_prior + column_sum(items), items + _SUBTYPE_PRIOR / len(items)
        offsets = digamma(classes) - digamma(classes.sum()) + digamma(subtypes) - digamma(column_sum(subtypes))
        return _Likelihood(table, offsets.ravel())

    def penalty(self, learned: SubtypeCounts, pairs: Pairs) -> float:
        items, prior = learned.subtype_items, learned.class_prior
        row_prior = _RIGHT_PRIOR + pairs.n_classes - 1
        return -(
            _divergence(_pseudo_counts(pairs, len(items)), learned.pair_counts, row_prior, learned.annotator_counts)
            + _divergence(_SUBTYPE_PRIOR / len(items), items, _SUBTYPE_PRIOR, column_sum(items))
            + _divergence(prior, column_sum(items), prior.sum(), items.sum())
        )
