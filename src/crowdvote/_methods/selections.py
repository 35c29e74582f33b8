"""Fitting the options of a multiple selection, each a yes-or-no question. `Auto` fits them together."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crowdvote._core.arrays import Array, log, one_hot, softmax
from crowdvote._core.errors import counted, listed, warn
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.families import counted_from_one, joined_families
from crowdvote._fitting.anchored import worth
from crowdvote._fitting.copies import counting_families_once, find_copies
from crowdvote._fitting.latent import ClassPrior
from crowdvote._fitting.pooled import Pooled, likelihood_of
from crowdvote._fitting.signs import LIKE_CHANCE, doubt_about_gold
from crowdvote._methods.auto.finishing import finished, tempering_of
from crowdvote._methods.auto.method import Auto
from crowdvote._methods.auto.settings import Settings
from crowdvote._methods.tickers import TickersFit, match_annotators
from crowdvote._model.fitted import FittedModel
from crowdvote._model.method import Method, unfitted
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.job import NO, YES


def fit_options(method: Method, crowds: Mapping[str, Crowd]) -> dict[str, Method]:
    """A fitted copy of `method` for each option."""
    method.check_options()
    alike = {option: crowd for option, crowd in crowds.items() if _can_share(crowd)}
    together = _fit_together(method, alike) if type(method) is Auto and len(alike) > 1 else {}
    return {option: together.get(option) or unfitted(method).fit(crowd) for option, crowd in crowds.items()}


def _can_share(crowd: Crowd) -> bool:
    return crowd.classes.text.to_list() == [NO, YES] and not (crowd.anonymous or crowd.has_priors or crowd.scale)


def _fit_together(method: Auto, crowds: Mapping[str, Crowd]) -> dict[str, Method]:
    settings = Settings()
    copies = _copies_on_any(list(crowds.values()), settings.copies)
    counted_once = list(map(counting_families_once, crowds.values(), copies))
    fitting = TickersFit(counted_once, settings.pooling, method.max_iter, method.tol)
    fits, correlation = fitting.run()
    fitted, like_chance = {}, []
    for (option, crowd), found, pooled, voices in zip(crowds.items(), copies, fits, fitting.voices, strict=True):
        whole = _with_whole_prior(pooled, worth(voices, tempering_of(correlation, settings)))
        learned = finished(crowd, found, whole, correlation, settings, _unseen_logits)
        if (doubt := doubt_about_gold(crowd)) is not None:
            warn(f"{option}: {doubt}")
        like_chance += [option] * learned.is_like_chance
        fitted[option] = model = unfitted(method)
        space = LabelSpace(crowd.classes, crowd.ordered)
        model.fitted_ = FittedModel(learned, crowd.pairs, crowd.annotators, space, kind=crowd.kind)
    if like_chance:
        warn(f"{listed(like_chance, 5)}: {LIKE_CHANCE}")
    if not (fits[0].converged or method.runs_fixed_iterations):
        warn(f"auto had not converged after {counted(len(fits[0].history), 'iteration')}. Raise max_iter or tol.")
    return fitted


def _copies_on_any(crowds: Sequence[Crowd], most_disagreement: float) -> list[Array]:
    """Per option, each annotator's family. Rare options seldom show who copies, so it counts for all when one does."""
    size, places = match_annotators(crowds)
    found = np.zeros((len(crowds), size), np.int64)
    for row, crowd, who in zip(found, crowds, places, strict=True):
        row[who] = find_copies(crowd, most_disagreement)
    joined = joined_families(Pairs.of_cells(np.empty(0, np.int64), size, 2), *found)
    return [found[0][who] if joined is None else counted_from_one(joined[who]) for who in places]


def _with_whole_prior(pooled: Pooled, tempering: Array) -> Pooled:
    """Votes that are wrong together count for less, but an option stays as rare as it is.

    Doubt tempers the prior along with the votes, so this undoes that for an item with the usual number of votes.
    """
    return replace(pooled, class_shares=softmax(log(pooled.class_shares)[None] / tempering)[0][0])


def _unseen_logits(sample: Block, pooled: Pooled) -> Array:
    """The gold items' log odds, with the gold taken out of the annotators' records on this option."""
    pairs = sample.pairs
    counts = np.maximum(pooled.pair_counts - sample.scatter(one_hot(sample.gold, 2)), 0)
    unseen = replace(pooled, pair_counts=counts, annotator_counts=pairs.by_annotator(counts))
    return np.asarray(likelihood_of(unseen, pairs).evidence(sample) + ClassPrior.of(pooled).logs(sample))
