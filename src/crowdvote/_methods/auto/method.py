"""`Auto`, which picks the model for the kind of label."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.errors import counted, listed, require_choice
from crowdvote._engine.blocks import CellScorer, Pairs, Rater, Scorer
from crowdvote._engine.candidates import needs_candidates
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.alike import agreeing_closely
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.latent import as_rates
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._methods.auto import legacy
from crowdvote._methods.auto.ratings import IntervalFit, OrdinalFit
from crowdvote._model.fitted import FittedModel
from crowdvote._model.iterative import IterativeMethod
from crowdvote._model.novelty import Novelty, other_scale
from crowdvote._votes.kind import kind_of

_VARIANTS = {variant.variant: variant for variant in (ClassFit, IntervalFit, OrdinalFit, *legacy.VARIANTS)}

Goal = Literal["accuracy", "balanced"]


@dataclass(kw_only=True, eq=False)
class Auto(IterativeMethod):
    """The recommended method: deterministic, with nothing to tune. It alone may change between releases.

    On a scale it also learns how severe and how noisy each annotator is, and gives ratings with intervals.

    Parameters
    ----------
    goal : {"accuracy", "balanced"}, default "accuracy"
        The most right labels, or the best mean recall of the classes. Probabilities are the same for both goals.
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
    >>> votes = cv.Votes.from_counts({"item": ["a", "b"], "cat": [5, 0], "dog": [0, 5]})
    >>> cv.Auto(goal="balanced").fit_predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """

    goal: Goal = "accuracy"

    takes_any_kind = True
    takes_interval = True
    takes_families = True
    models_annotators = True
    needs_annotators = False
    takes_priors = True

    def check_options(self) -> None:
        super().check_options()
        require_choice("goal", self.goal, ("accuracy", "balanced"))

    @property
    def weighs_costs(self) -> bool:
        return self.goal == "accuracy"

    def learn(self, crowd: Crowd) -> Parameters:
        learned: Parameters = kind_of(crowd).fit(crowd, self)
        return learned

    def scorer(self, learned: ClassFit | OrdinalFit, pairs: Pairs) -> Scorer:
        return learned.scorer(pairs, self.goal == "balanced")

    def cell_scorer(self, learned: Parameters, pairs: Pairs) -> CellScorer | None:
        if not isinstance(learned, ClassFit | legacy.CandidatesFit):
            return None
        return learned.cell_scorer(pairs, self.goal == "balanced")

    def dense_values(self, crowd: Crowd) -> float:
        if not kind_of(crowd).has_classes or needs_candidates(crowd):
            return 0
        return 8 * (len(crowd.pairs) + len(crowd.classes)) * len(crowd.classes)

    def rater(self, learned: IntervalFit | OrdinalFit, pairs: Pairs) -> Rater:
        return learned.rater(pairs)

    def restore(self, variant: str | None, arrays: Mapping[str, Array]) -> Parameters:
        return legacy.restore_unnamed(arrays) if variant is None else _VARIANTS[variant].from_arrays(arrays)

    def _class_shares(self, fitted: FittedModel) -> Array:
        return np.asarray(main_fit(fitted.learned).class_sizes())

    def _confusion_rates(self, fitted: FittedModel) -> Array:
        learned, pairs = fitted.over_every_pair()
        return as_rates(main_fit(learned).chances(pairs))

    def _novelties(self, crowd: Crowd) -> list[Novelty | None]:
        learned = self._fitted.learned
        scale = other_scale(learned.raters.units, crowd) if isinstance(learned, IntervalFit) else None
        return [*super()._novelties(crowd), scale]

    def _warning_about_soft_votes(self, crowd: Crowd) -> str | None:
        learned = main_fit(self._fitted.learned)
        if crowd.is_soft == (isinstance(learned, ClassFit) and learned.pool is not None):
            return None
        if crowd.is_soft:
            return "The model was fitted without soft votes, so it counts the labels alone. To use them, fit again."
        return (
            "The model was fitted on soft votes, and these have none, so each counts as being as sure as usual. "
            "Name their columns with --confidence or --distribution."
        )

    def _remarks(self, crowd: Crowd) -> list[str]:
        learned, remarks = main_fit(self._fitted.learned), super()._remarks(crowd)
        if isinstance(learned, legacy.Blend) or not kind_of(crowd).can("families"):
            return remarks
        names = self._fitted.annotators.text
        if len(members := np.flatnonzero(learned.family)):
            families = len(np.unique(learned.family[members]))
            remarks.append(
                f"{len(members):,} annotators echo others, and count as {families:,}: "
                f"{listed(names.gather(members), 5)}."
            )
        elif crowd.pairs is self._fitted.pairs and len(alike := np.flatnonzero(agreeing_closely(crowd))):
            remarks.append(
                f"{len(alike):,} annotators agree closely with another: {listed(names.gather(alike), 5)}. "
                "If they share a source, and so their mistakes, say so with --families."
            )
        if crowd.is_soft and isinstance(learned, ClassFit) and learned.pool is not None:
            remarks.append("The votes are weighed by the probabilities that their voters stated.")
        if learned.gold_items:
            what = "confidences" if isinstance(learned, legacy.CandidatesFit) else "labels"
            remarks.append(f"The {what} are corrected by what {counted(learned.gold_items, 'gold item')} showed.")
        return remarks


def main_fit(learned: Parameters) -> Any:
    """Of ordered classes, the model of the classes."""
    return learned.classes if isinstance(learned, OrdinalFit) else learned
