"""What is new to a model in a later batch."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.coding.ids import MISSING, Ids, loose_spelling
from crowdvote._core.errors import counted, listed, quoted
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.units import Units
from crowdvote._model.fitted import FittedModel

_FEWEST_VOTES, _MOST_BEYOND = 20, 0.2
_SHRUNK, _FEWEST_VALUES = 0.1, 3  # of the earlier range, with so many different votes in it


@dataclass(frozen=True)
class Novelty:
    sentence: str
    is_alarming: bool  # the model may well not be meant for these votes


def new_annotators(fitted: FittedModel, crowd: Crowd) -> Novelty | None:
    if fitted.anonymous or crowd.anonymous:
        return None
    known, names = fitted.annotators.text, crowd.annotators.text
    new = names.filter(fitted.annotators.find(names) == MISSING)
    if not len(new):
        return None
    absent = known.filter(crowd.annotators.find(known) == MISSING)
    absent = absent.filter(loose_spelling(absent).is_first_distinct())
    twins = Ids(loose_spelling(absent)).find(loose_spelling(new))
    start = f"The model does not know {len(new):,} of the {counted(len(names), 'annotator')}: {listed(new, 5)}."
    if len(respelled := np.flatnonzero(twins != MISSING)):
        now, before = new[int(respelled[0])], absent[int(twins[respelled[0]])]
        cause = f"Their names seem to be written differently: {quoted(now)} was {quoted(before)}."
        return Novelty(f"{start} {cause} Write them as for the fit.", True)
    if len(new) == len(names):
        return Novelty(f"{start} It knows {listed(known, 5)}. Check --annotator, or fit again on the new crowd.", True)
    return Novelty(f"{start} They are probably new, or renamed.", False)


def other_scale(units: Units, crowd: Crowd) -> Novelty | None:
    """Many votes lie beyond those of the fit, or all lie in a sliver of their range."""
    if crowd.n_votes < _FEWEST_VOTES:
        return None
    values = np.asarray(crowd.pairs.values)[crowd.pairs.label]
    beyond = crowd.pair_votes[(values < units.lowest) | (values > units.highest)].sum() / crowd.n_votes
    is_shrunk = len(np.unique(values)) >= _FEWEST_VALUES and np.ptp(values) < _SHRUNK * (units.highest - units.lowest)
    if beyond <= _MOST_BEYOND and not is_shrunk:
        return None
    return Novelty(
        f"These votes seem to be on another scale: they run from {values.min():g} to {values.max():g}, and the model's "
        f"from {units.lowest:g} to {units.highest:g}. Its ratings and intervals do not carry over. Fit again.",
        True,
    )
