"""GLAD: a vote is right with a chance that grows with the annotator's ability and the item's ease."""

from dataclasses import dataclass

import numpy as np

from crowdvote._core.arrays import Array, row_sum
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.fitting.latent import LatentParameters
from crowdvote._engine.fitting.parameters import (
    PerAnnotator,
)
from crowdvote._model.iterative import LatentClassModel

# The Normal(1, 1) prior of an item's log ease, as Gauss-Hermite nodes.
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(5)
EASES, EASE_SHARES = np.exp(1 + _NODES), _MASSES / _MASSES.sum()
_NEWTON_STEPS = 3


class Abilities(LatentParameters):
    annotator_ability: PerAnnotator
    crowd_ability: float


@dataclass(frozen=True)
class _Likelihood:
    lead: Array  # pairs x eases: the log odds of the named class against any one other
    wrong: Array  # pairs x eases: the log probability of the vote if it is wrong

    def evidence(self, block: Block) -> Array:
        logits = np.stack([block.tally(lead) for lead in self.lead.T], axis=1)
        logits += (block.gather(self.wrong) + np.log(EASE_SHARES))[:, :, None]
        return logits.reshape(len(block), -1)

    def count(self, block: Block, beliefs: Array) -> Statistics:
        cube = beliefs.reshape(len(block), len(EASES), -1)
        # The slope in an ability needs the right votes only as one sum, each at its ease.
        eased = np.einsum("isk,s->ik", cube, EASES)
        return {"agreed": block.agreement(eased), "votes": block.scatter(np.einsum("isk->is", cube))}


@dataclass(kw_only=True, eq=False)
class GLAD(LatentClassModel):
    """Annotator ability times item ease (Whitehill, Ruvolo, Wu, Bergsma and Movellan, 2009), for many classes.

    Ability and log ease have Normal(1, 1) priors. Ease is summed out over five values, where the original fits one per
    item, so a model holds nothing about items and can label new ones.

    Parameters
    ----------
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
    >>> cv.GLAD().fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    Learned = Abilities
    models_annotators = False  # an ability gives no rate of mistakes without the eases of the items

    def start(self, crowd: Crowd) -> Abilities:
        return Abilities(annotator_ability=np.ones(crowd.pairs.n_annotators), crowd_ability=1.0)

    def likelihood(self, learned: Abilities, pairs: Pairs) -> _Likelihood:
        ability = pairs.with_average(learned.annotator_ability, learned.crowd_ability)
        log_odds, rivals = np.outer(ability, EASES), np.log(max(pairs.n_classes - 1, 1))
        return _Likelihood((log_odds + rivals)[pairs.annotator], (-np.logaddexp(0, log_odds) - rivals)[pairs.annotator])

    def update(self, total: Statistics, learned: Abilities, crowd: Crowd) -> Abilities:
        agreed, votes = (crowd.pairs.by_annotator(total[name]) for name in ("agreed", "votes"))

        def gain(ability: Array) -> Array:
            return np.asarray(
                ability * agreed - row_sum(votes * np.logaddexp(0, np.outer(ability, EASES))) - (ability - 1) ** 2 / 2
            )

        ability = learned.annotator_ability
        for _ in range(_NEWTON_STEPS):
            right = (1 + np.tanh(np.outer(ability, EASES) / 2)) / 2
            slope = agreed - row_sum(votes * right * EASES) - (ability - 1)
            step = slope / (row_sum(votes * right * (1 - right) * EASES**2) + 1)
            floor = gain(ability)
            floor -= 1e-12 * (1 + np.abs(floor))
            while (overshot := gain(ability + step) < floor).any():
                step[overshot] /= 2
            ability = ability + step
        mean = np.average(ability, weights=crowd.annotator_votes)
        return Abilities(annotator_ability=ability, crowd_ability=float(mean))

    def penalty(self, learned: Abilities, pairs: Pairs) -> float:
        return -float(((learned.annotator_ability - 1) ** 2).sum()) / 2
