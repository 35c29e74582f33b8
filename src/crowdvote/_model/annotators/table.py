"""The annotator table. Its columns come from a reference model, whichever method gave the labels or ratings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, ratio, row_sum, wilson_interval
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import joined_families
from crowdvote._engine.fitting.alike import agreeing_closely
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.raters import RaterFit, Raters, Shrinkage
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.changes import Table
from crowdvote._model.annotators.flags import ENOUGH_GOLD, GoldRecord, flag_annotators
from crowdvote._model.annotators.many import ManyClassReference, ManyRecord, record_over_time
from crowdvote._model.annotators.on_gold import GoldVotes
from crowdvote._model.annotators.record import Record, record_of_classes
from crowdvote._model.annotators.reference import ReferenceModel
from crowdvote._votes.gold_design import GoldDraw

_PSEUDO_COUNT = 2.0
_MOST_NAMED = 10
_SHRINKAGE = Shrinkage(noise_votes=5.0, slope_variance=0.1)  # looser than for rating: the table is to show differences


def _accuracies(crowd: Crowd, reference: ReferenceModel, right: Array, judged: Array) -> tuple[Array, Array]:
    """The accuracy that best explains each annotator's votes, and the number of checked votes that they are worth.

    Plain agreement would count the other annotators' mistakes against this one.
    """
    usual = (right.sum() + 1) / (judged.sum() + 2)
    for_it, against_it = _PSEUDO_COUNT * usual, _PSEUDO_COUNT * (1 - usual)
    accuracy = (right + for_it) / (judged + _PSEUDO_COUNT)
    for _ in range(15):
        total = crowd.total(partial(reference.slopes, accuracy=accuracy))
        curvature = total["curvature"] + for_it / accuracy**2 + against_it / (1 - accuracy) ** 2
        step = (total["slope"] + for_it / accuracy - against_it / (1 - accuracy)) / curvature
        accuracy = np.clip(accuracy + step, accuracy / 4, 1 - (1 - accuracy) / 4)
        if np.abs(step).max() < 1e-4:
            break
    return accuracy, curvature * accuracy * (1 - accuracy)


def _commonest_confusions(counts: Array, pairs: Pairs) -> tuple[Array, Array, Array]:
    wrong = counts.copy()
    wrong[np.arange(len(pairs)), pairs.label] = 0
    times = wrong.max(axis=1)
    order = np.lexsort((-times, pairs.annotator))
    worst = order[np.searchsorted(pairs.annotator[order], np.arange(pairs.n_annotators))]
    said, meant = (
        np.where(times[worst] > 0, codes, MISSING) for codes in (pairs.label[worst], wrong[worst].argmax(axis=1))
    )
    return said, meant, np.ceil(times[worst] - 1e-9).astype(np.int64)


def who_voted(crowd: Crowd) -> dict[str, Coded | Array]:
    if crowd.anonymous:
        raise InputError("These votes do not say who gave them, so there are no annotators to describe.")
    everyone = Coded(crowd.annotators, np.arange(crowd.pairs.n_annotators))
    return {"annotator": everyone, "votes": crowd.annotator_votes.astype(np.int64)}


@dataclass(frozen=True)
class _Figures:
    """Per annotator."""

    judged: Array
    accuracy: Array
    worth: Array
    flags: tuple[Array, Array]  # and the class that each is about
    confusions: tuple[Array, Array, Array]  # what is said, what was meant, and how often
    recalls: dict[int, Array]
    record_of: Callable[[LocalCrowd], Record]


def _with_few_classes(crowd: Crowd, reference: ReferenceModel, draw: GoldDraw | None) -> _Figures:
    pairs, total = crowd.pairs, crowd.total(reference.count)
    counts, gold = total["against_others"], GoldRecord.of(crowd, draw)
    clear, judged = total["against_clear"], pairs.by_annotator(row_sum(counts))
    recalls = ratio(pairs.as_grid(pairs.own_label(clear)), pairs.by_annotator(clear), np.nan)
    accuracy, worth = _accuracies(crowd, reference, pairs.by_annotator(pairs.own_label(counts)), judged)
    flags, record_of = (
        flag_annotators(counts, pairs),
        partial(record_of_classes, reference=reference, accuracy=accuracy),
    )
    if gold.items >= min(ENOUGH_GOLD, crowd.n_items):
        (accuracy, worth), flags = gold.accuracies(accuracy, worth), gold.flags(*flags)
    confusions = _commonest_confusions(clear, pairs)
    return _Figures(judged, accuracy, worth, flags, confusions, dict(enumerate(recalls.T)), record_of)


def _with_many_classes(crowd: Crowd, reference: ManyClassReference) -> _Figures:
    record = ManyRecord.of(crowd, reference)
    total, flags = record.total, record.flags(wilson_interval(reference.accuracy, record.worth)[1])
    counts = total["judged"], reference.accuracy, record.worth
    return _Figures(
        *counts, flags, record.commonest_confusions(), record.recalls(), partial(record_over_time, reference=reference)
    )


def reference_of(fit: ClassFit, crowd: Crowd) -> ReferenceModel | ManyClassReference:
    return ManyClassReference.of(fit, crowd) if fit.confusions is None else ReferenceModel.of(fit, crowd.pairs)


def class_columns(
    crowd: Crowd, reference: ReferenceModel | ManyClassReference
) -> tuple[Table, Callable[[LocalCrowd], Record]]:
    """The table, and how each vote fared, for the columns on time."""
    voters, draw = who_voted(crowd), reference.fit.weighted_draw(crowd)
    on_gold = GoldVotes.of(crowd, draw)
    figures = (
        _with_few_classes(crowd, reference, draw)
        if isinstance(reference, ReferenceModel)
        else _with_many_classes(crowd, reference)
    )
    (low, high), (said, meant, times), names = (
        wilson_interval(figures.accuracy, figures.worth),
        figures.confusions,
        crowd.classes.text.to_list(),
    )
    estimates = {"accuracy": figures.accuracy, "accuracy_low": low, "accuracy_high": high}
    table: dict[str, Coded | Array] = {
        **voters,
        **{name: np.where(figures.judged > 0, values, np.nan) for name, values in estimates.items()},
        "gold_votes": on_gold.votes,
        "gold_accuracy": on_gold.mean(on_gold.hits),
        "flag": encode_values([flag or None for flag in figures.flags[0].tolist()]),
        "flag_class": Coded(crowd.classes, figures.flags[1]),
        "often_says": Coded(crowd.classes, said),
        "when_it_is": Coded(crowd.classes, meant),
        "times": times,
        **{f"recall_{names[code]}": values for code, values in figures.recalls.items()},
        "echoes": echoes_column(crowd, reference.fit.family),
    }
    return table, figures.record_of


def echoes_column(crowd: Crowd, counted_once: Array) -> Coded:
    """The others in each annotator's family, and those who agree with them closely, as one text."""
    annotators, family = crowd.annotators, joined_families(crowd.pairs, counted_once, agreeing_closely(crowd))
    echoes: list[str | None] = [None] * len(annotators)
    if family is not None:
        members = np.flatnonzero(np.bincount(family)[family] > 1)
        table = pl.DataFrame({"who": members, "name": annotators.text.gather(members), "family": family[members]})
        for places, names in table.group_by("family").agg("who", "name").select("who", "name").rows():
            for place, member in zip(places, names, strict=True):
                others = [name for name in names[: _MOST_NAMED + 1] if name != member][:_MOST_NAMED]
                rest = len(names) - 1 - len(others)
                echoes[place] = ", ".join(others) + (f" and {rest:,} more" if rest else "")
    return encode_values(echoes)


def _count_company(block: Block) -> Statistics:
    who = block.pairs.annotator.take(block.vote_pairs)
    return {"votes": np.bincount(who[block.sizes[block.vote_rows] > 1], minlength=block.pairs.n_annotators)}


def fit_raters(crowd: Crowd, *families: Array) -> Raters:
    return RaterFit(_SHRINKAGE).run(crowd, *families)


def rater_columns(crowd: Crowd, raters: Raters, draw: GoldDraw | None = None) -> dict[str, Coded | Array]:
    """`draw` has the gold's weights."""
    in_company, unit = crowd.total(_count_company)["votes"], raters.units.deviation
    estimates = {"severity": 0.0 - unit * raters.offset, "stretch": raters.slope, "noise": unit * np.sqrt(raters.noise)}
    columns: dict[str, Coded | Array] = {
        name: np.where(in_company > 0, values, np.nan) for name, values in estimates.items()
    }
    on_gold = GoldVotes.of(crowd, draw)
    columns |= {"gold_votes": on_gold.votes, "gold_error": on_gold.mean(on_gold.misses)}
    return columns | ({"gold_correlation": on_gold.correlation} if crowd.gold_items else {})
