"""`Auto`: copies count once, a pooled model is fitted and anchored, and gold corrects the outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, cast

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.errors import counted, listed, require_choice, warn
from crowdvote._engine.blocks import CellScorer, Pairs, Rater, Scorer
from crowdvote._engine.crowd import Crowd
from crowdvote._fitting.anchored import AnchoredFit
from crowdvote._fitting.candidates import needs_candidates
from crowdvote._fitting.copies import counting_families_once, find_copies
from crowdvote._fitting.latent import vote_chances
from crowdvote._fitting.parameters import Parameters
from crowdvote._fitting.raters import RaterFit
from crowdvote._fitting.signs import LIKE_CHANCE, doubt_about_gold
from crowdvote._fitting.stand_ins import StandIns
from crowdvote._methods.auto.finishing import finished
from crowdvote._methods.auto.format1 import Blend
from crowdvote._methods.auto.held_out import held_out_logits
from crowdvote._methods.auto.many import ManyFit
from crowdvote._methods.auto.ratings import IntervalFit, OrdinalFit
from crowdvote._methods.auto.scoring import AutoFit
from crowdvote._methods.auto.settings import Settings
from crowdvote._model.fitted import FittedModel
from crowdvote._model.iterative import IterativeMethod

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
        The number of iterations, whether the objective settled, and its value at each.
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

    takes_interval = True
    takes_families = True
    models_annotators = True
    needs_annotators = False
    takes_priors = True
    _settings: ClassVar[Settings] = Settings()

    def check_options(self) -> None:
        super().check_options()
        require_choice("goal", self.goal, ("accuracy", "balanced"))

    @property
    def weighs_costs(self) -> bool:
        return self.goal == "accuracy"

    def learn(self, crowd: Crowd) -> AutoFit | IntervalFit | ManyFit:
        settings = self._settings
        rating = RaterFit(settings.shrinkage, settings.copies, self.max_iter, self.tol)
        if crowd.scale == "interval":
            return IntervalFit.of(crowd, rating.run(crowd), settings.freedom)
        if crowd.scale is None and not crowd.pairs.has_many_classes and (stand_ins := StandIns.of(crowd)):
            return self._learn_by_stand_ins(crowd, stand_ins)
        found = find_copies(crowd, settings.copies)
        if needs_candidates(crowd):
            return ManyFit.of(crowd, found, self.max_iter, self.tol)
        classes = self._learn_classes(crowd, found)
        if crowd.scale is None:
            return classes
        numbers = IntervalFit.of(crowd, rating.run(crowd, found), settings.freedom, doubt_about_gold(crowd) is None)
        # The count of right gold was for the likeliest class, and the label is now the median.
        classes = replace(classes, gold_right=None, converged=classes.converged and numbers.converged)
        values = np.asarray(crowd.pairs.values)
        return OrdinalFit(**vars(classes), numbers=numbers, values=values, borrowed=settings.borrowed)

    def _learn_classes(self, crowd: Crowd, found: Array) -> AutoFit:
        settings = self._settings
        fitting = AnchoredFit(counting_families_once(crowd, found), settings.pooling, self.max_iter, self.tol)
        pooled, correlation = fitting.run(settings.anchors)
        return finished(crowd, found, pooled, correlation, settings, partial(held_out_logits, pooling=settings.pooling))

    def _learn_by_stand_ins(self, crowd: Crowd, stand_ins: StandIns) -> AutoFit:
        grouped, places = stand_ins.crowd(crowd), stand_ins.places
        learned = self._learn_classes(grouped, find_copies(grouped, self._settings.copies))
        fits = filter(None, (learned.pooled, learned.corrected))
        pooled, *corrected = stand_ins.for_everyone(crowd, learned.family, self._settings.pooling, *fits)
        correction = learned.correction and replace(learned.correction, trust=learned.correction.trust[places])
        family = stand_ins.families(learned.family)
        return replace(
            learned, family=family, pooled=pooled, correction=correction, corrected=next(iter(corrected), None)
        )

    def scorer(self, learned: AutoFit | Blend | ManyFit, pairs: Pairs) -> Scorer:
        return learned.scorer(pairs, self.goal == "balanced")

    def cell_scorer(self, learned: Parameters, pairs: Pairs) -> CellScorer | None:
        return learned.cell_scorer(pairs, self.goal == "balanced") if isinstance(learned, ManyFit) else None

    def dense_values(self, crowd: Crowd) -> float:
        is_dense = crowd.scale != "interval" and not needs_candidates(crowd)
        return is_dense * 8 * (len(crowd.pairs) + len(crowd.classes)) * len(crowd.classes)

    def rater(self, learned: IntervalFit | OrdinalFit, pairs: Pairs) -> Rater:
        return learned.rater(pairs)

    def restore(self, variant: str | None, arrays: Mapping[str, Array]) -> Parameters:
        marks: dict[str, type[Parameters]] = {"blend": Blend, "raters.offset": IntervalFit, "values": OrdinalFit}
        marks["model.echo"] = ManyFit
        if variant is not None:
            return {kind.variant: kind for kind in (AutoFit, *marks.values())}[variant].from_arrays(arrays)
        return next((kind for mark, kind in marks.items() if mark in arrays), AutoFit).from_arrays(arrays)

    def _class_shares(self, fitted: FittedModel) -> Array:
        learned: Any = fitted.learned
        if isinstance(learned, ManyFit):
            return learned.model.class_shares
        is_uncorrected = isinstance(learned, AutoFit) and learned.correction is None  # doubt would even the shares out
        return cast(Array, learned.pooled.class_items if is_uncorrected else learned.class_items)

    def _confusion_rates(self, fitted: FittedModel) -> Array:
        if isinstance(fitted.learned, ManyFit):
            return fitted.learned.rates(fitted.pairs)
        learned, pairs = fitted.over_every_pair()
        return vote_chances(cast(AutoFit | Blend, learned).likelihood(pairs), pairs)

    def _remarks(self, crowd: Crowd) -> list[str]:
        learned, remarks = self._fitted.learned, super()._remarks(crowd)
        if not isinstance(learned, AutoFit | IntervalFit | ManyFit):
            return remarks
        if len(members := np.flatnonzero(learned.family)):
            voices, names = len(np.unique(learned.family[members])), self._fitted.annotators.text.gather(members)
            remarks.append(f"{len(members):,} annotators echo others, and count as {voices:,}: {listed(names, 5)}.")
        if learned.gold_items:
            what = "confidences" if isinstance(learned, ManyFit) else "labels"
            remarks.append(f"The {what} are corrected by what {counted(learned.gold_items, 'gold item')} showed.")
        return remarks

    def _fit(self, crowd: Crowd) -> None:
        super()._fit(crowd)
        if crowd.scale == "interval":
            return
        if cast(AutoFit, self._fitted.learned).is_like_chance:
            warn(LIKE_CHANCE)
        if (doubt := doubt_about_gold(crowd)) is not None:
            warn(doubt)
