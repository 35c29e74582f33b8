"""Methods' scores against gold, with paired bootstrap intervals against majority vote."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, sum_by_group
from crowdvote._core.errors import InputError, OptionError, quietly, require_number, warn
from crowdvote._core.progress import report_progress
from crowdvote._core.scores import margin_scores
from crowdvote._engine.crowd import LocalCrowd
from crowdvote._model.registry import METHODS, make_method
from crowdvote._results.decision import Ties
from crowdvote._votes.votes import Votes


def _resampled_scores(truth: Array, labels: Array, weights: Array, n_classes: int) -> dict[str, Array]:
    """Each score under each row of `weights`, which counts how often each case was drawn."""

    def per_class(codes: Array, counts: Array) -> Array:
        return sum_by_group(weights.T, np.where(counts, codes, n_classes), n_classes + 1)[:-1].T

    return margin_scores(
        per_class(truth, truth == labels), per_class(truth, truth >= 0), per_class(labels, labels >= 0)
    )


def compare_methods(votes: Votes, methods: Sequence[str] | None, ties: Ties, seed: int, resamples: int) -> pl.DataFrame:
    """A row per method. `votes.gold` is the gold, which no fit sees."""
    require_number("resamples", resamples, 1, whole=True)
    if votes.gold is None:
        raise InputError(f"{votes.source or 'votes'}: there is no gold to compare against. Give it with --gold.")
    if methods is None:
        methods = [name for name, (cls, _) in METHODS.items() if not (votes.anonymous and cls._needs_annotators)]
    models = {name: make_method(name, ties=ties, seed=seed) for name in ("mv", *methods)}
    crowd, scored = LocalCrowd(replace(votes, gold=None)), votes.gold >= 0
    labels = {}
    for done, (name, model) in enumerate(models.items()):
        report_progress("Comparing", done, len(models))
        try:
            with quietly():
                model._fit(crowd)
                labels[name] = model._conclude(crowd)._decisions.label[scored]
        except OptionError as refusal:
            warn(f"Left out {name}. {refusal}")

    # Items on which the truth and every method agree alike are one case, so the draws stay small.
    cases, counts = np.unique(np.column_stack([votes.gold[scored], *labels.values()]), axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(counts.sum(), counts / counts.sum(), resamples)
    weights = np.vstack([counts, draws]).astype(float)
    scores = {
        name: _resampled_scores(cases[:, 0], cases[:, place], weights, votes.n_classes)
        for place, name in enumerate(labels, 1)
    }
    rows = []
    for name, own in scores.items():
        row: dict[str, object] = {"method": name} | {metric: values[0] for metric, values in own.items()}
        for metric, values in own.items():
            gain = values - scores["mv"][metric]
            low, high = np.quantile(gain[1:], [0.025, 0.975])
            row |= {f"{metric}_gain": gain[0], f"{metric}_gain_low": low, f"{metric}_gain_high": high}
        rows.append(row)
    return pl.DataFrame(rows)
