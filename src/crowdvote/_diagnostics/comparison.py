"""Methods' scores against gold, with paired bootstrap intervals against majority vote."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Ids
from crowdvote._core.arrays import Array, sum_by_group
from crowdvote._core.errors import (
    InputError,
    OptionError,
    counted,
    listed,
    quietly,
    quoted,
    require_number,
    warn,
    with_flags,
)
from crowdvote._core.progress import report_progress
from crowdvote._core.scores import margin_scores
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods import METHODS, make_method, options_of
from crowdvote._model.method import Method, unfitted
from crowdvote._results.consensus import outcome_of
from crowdvote._results.decision import Ties
from crowdvote._votes.classes import find_classes
from crowdvote._votes.gold import Gold
from crowdvote._votes.options import as_list
from crowdvote._votes.votes import Votes


def _resampled_scores(truth: Array, labels: Array, weights: Array, n_classes: int) -> dict[str, Array]:
    """Each score under each row of `weights`, which counts how often each case was drawn."""

    def per_class(codes: Array, counts: Array) -> Array:
        return sum_by_group(weights.T, np.where(counts, codes, n_classes), n_classes + 1)[:-1].T

    return margin_scores(
        per_class(truth, truth == labels), per_class(truth, truth >= 0), per_class(labels, labels >= 0)
    )


def labels_of(method: Method, crowd: LocalCrowd) -> Array:
    with quietly():
        return outcome_of(method.fit_predict(crowd)).decisions.label


def _title(method: Method) -> str:
    """The name, and the options that differ from its defaults."""
    name = vars(type(method)).get("registered_as") or type(method).__name__
    defaults = {option.name: option.default for option in fields(method)}
    changed = [
        f"{option}={_title(value) if isinstance(value, Method) else value}"
        for option, value in method.get_params(deep=False).items()
        if isinstance(value, Method) or not np.array_equal(value, defaults.get(option))  # type: ignore[arg-type]
    ]
    return f"{name}({', '.join(changed)})" if changed else name


def choose_contestants(methods: Any, anonymous: bool, goal: str | None, ties: Ties, seed: int) -> dict[str, Method]:
    """Majority vote, then `methods` under their titles. A method that comes by name takes the other options."""
    if methods is None:
        methods = [name for name, (cls, _) in METHODS.items() if not (anonymous and cls.needs_annotators)]
    entries = methods.items() if isinstance(methods, Mapping) else [(None, method) for method in as_list(methods)]
    contestants, goal_is_used = {"mv": make_method("mv", ties=ties, seed=seed)}, goal is None
    for title, method in entries:
        if isinstance(method, Method):
            title, model = title or _title(method), unfitted(method)
        else:
            model = make_method(method, ties=ties, seed=seed)
            if goal is not None and "goal" in options_of(method):
                model, goal_is_used = make_method(method, ties=ties, seed=seed, goal=goal), True
            title = title or method
        if title in contestants and contestants[title].get_params() != model.get_params():
            raise OptionError(f"Two methods are called {quoted(title)}. Name each, in a mapping from name to method.")
        contestants.setdefault(str(title), model)
    if not goal_is_used:
        raise OptionError("None of the methods named here has a goal. Add auto, or leave out the goal.")
    return contestants


def _predicted_codes(name: str, labels: Gold, votes: Votes, scored: Array) -> Array:
    """A label that is missing, or is no class, counts as wrong."""
    rows = Ids(labels.items).find(votes.item.ids.text.filter(scored))
    if (rows == MISSING).all():
        raise InputError(f"{name}: none of its items ({listed(labels.items, 3)}) has gold. Use the same item ids.")
    codes = np.append(find_classes(votes.label.ids, labels.labels), MISSING)[rows]
    if absent := int(np.count_nonzero(rows == MISSING)):
        warn(f"{name}: no label for {counted(absent, 'gold item')}, which count as wrong.")
    if len(strange := labels.labels.gather(rows[(rows != MISSING) & (codes == MISSING)]).unique(maintain_order=True)):
        warn(f"{name}: {listed(strange, 5)} is not among the classes ({listed(votes.label.ids.text, 5)}), so is wrong.")
    return np.asarray(codes)


def compare_methods(
    votes: Votes,
    families: Array | None,
    models: dict[str, Method],
    predictions: dict[str, Gold],
    seed: int,
    resamples: int,
) -> pl.DataFrame:
    """A row per method and per set of predictions. No fit sees `votes.gold`."""
    require_number("resamples", resamples, 1, whole=True)
    if votes.gold is None:
        raise InputError(f"{votes.source or 'votes'}: there is no gold to compare against. Give it with --gold.")
    if clashes := models.keys() & predictions.keys():
        raise OptionError(f"{listed(clashes)} names both a method and predictions. Rename the predictions.")
    crowd, scored = LocalCrowd(replace(votes, gold=None, reviewed=None), None, families), votes.gold >= 0
    ready_made = {name: _predicted_codes(name, given, votes, scored) for name, given in predictions.items()}
    labels = {}
    for done, (name, model) in enumerate(models.items()):
        report_progress("Comparing", done, len(models))
        model.check_options()
        try:
            labels[name] = labels_of(model, crowd)[scored]
        except OptionError as refusal:
            warn(f"Left out {name}. {with_flags(refusal)}")
    labels |= ready_made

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
