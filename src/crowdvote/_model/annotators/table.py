"""The annotator table. Its columns come from a reference model, whichever method gave the labels or ratings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse

from crowdvote._core.arrays import Array, row_sum, wilson_interval
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import InputError
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import joined_families
from crowdvote._engine.fitting.alike import agreeing_closely
from crowdvote._engine.fitting.classes import ClassFit
from crowdvote._engine.fitting.raters import RaterFit, Raters, Shrinkage
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.changes import Table
from crowdvote._model.annotators.confusions import Confusions
from crowdvote._model.annotators.flags import ENOUGH_GOLD, Flags, GoldRecord, correlations, flag_annotators
from crowdvote._model.annotators.many import ManyClassReference, ManyRecord, record_over_time
from crowdvote._model.annotators.on_gold import GoldVotes
from crowdvote._model.annotators.record import Record, record_of_classes
from crowdvote._model.annotators.reference import ReferenceModel
from crowdvote._votes.gold_design import GoldDraw

_PSEUDO_COUNT = 2.0
_MOST_NAMED = 10
_MOST_RECALLS = 2**25  # annotators x classes. Beyond that, only the most voted classes have a recall.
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


def who_voted(crowd: Crowd) -> dict[str, Coded | Array]:
    if crowd.anonymous:
        raise InputError("These votes do not say who gave them, so there are no annotators to describe.")
    everyone = Coded(crowd.annotators, np.arange(crowd.pairs.n_annotators))
    return {"annotator": everyone, "votes": crowd.annotator_votes.astype(np.int64)}


@dataclass(frozen=True)
class _Estimates:
    """Per annotator, from the others' consensus and any gold together."""

    judged: Array
    accuracy: Array
    worth: Array
    flags: Flags
    clear: Array | sparse.csr_array  # pairs x the classes that the gold or the others clearly give
    record_of: Callable[[LocalCrowd], Record]
    correlation: Array | None = None  # on a scale


def _with_few_classes(crowd: Crowd, reference: ReferenceModel, draw: GoldDraw | None, by_gold: Array) -> _Estimates:
    pairs, total = crowd.pairs, crowd.total(reference.count)
    counts, gold = total["against_others"], GoldRecord.of(crowd, draw)
    judged = pairs.by_annotator(row_sum(counts))
    accuracy, worth = _accuracies(crowd, reference, pairs.by_annotator(pairs.own_label(counts)), judged)
    flags, record_of = (
        flag_annotators(counts, pairs),
        partial(record_of_classes, reference=reference, accuracy=accuracy),
    )
    if gold.items >= min(ENOUGH_GOLD, crowd.n_items):
        (accuracy, worth), flags = gold.accuracies(accuracy, worth), gold.flags(flags, by_gold)
    correlation = None if pairs.values is None else correlations(counts, pairs, pairs.values)
    return _Estimates(judged, accuracy, worth, flags, total["against_clear"], record_of, correlation)


def _with_many_classes(crowd: Crowd, reference: ManyClassReference, on_gold: Array, by_gold: Array) -> _Estimates:
    record, accuracy = ManyRecord.of(crowd, reference), np.where(by_gold, on_gold, reference.accuracy)
    total, flags = record.total, record.flags(accuracy, wilson_interval(accuracy, record.worth)[1])
    record_of = partial(record_over_time, reference=reference)
    return _Estimates(total["judged"], accuracy, record.worth, flags, total["clear"], record_of)


def reference_of(fit: ClassFit, crowd: Crowd) -> ReferenceModel | ManyClassReference:
    return ManyClassReference.of(fit, crowd) if fit.confusions is None else ReferenceModel.of(fit, crowd.pairs)


@dataclass(frozen=True)
class Assessment:
    """What is known of each annotator. The table, the findings, the chart and the cards all read it."""

    columns: Table
    by_gold: Array  # whether their figures rest on the gold alone
    confusions: Confusions
    leans: Array
    correlation: Array | None  # on a scale: with the gold, or else with the others' consensus
    record_of: Callable[[LocalCrowd], Record]  # how each vote fared, for the columns on time


def assess(crowd: Crowd, reference: ReferenceModel | ManyClassReference) -> Assessment:
    voters, draw, pairs = who_voted(crowd), reference.fit.weighted_draw(crowd), crowd.pairs
    gold = GoldVotes.of(crowd, draw)
    gold_accuracy, gold_items = gold.mean(gold.hits), gold.total(gold.share).round()
    by_gold = (gold_items >= np.minimum(ENOUGH_GOLD, crowd.annotator_votes)) & ~np.isnan(gold_accuracy)
    found = (
        _with_few_classes(crowd, reference, draw, by_gold)
        if isinstance(reference, ReferenceModel)
        else _with_many_classes(crowd, reference, gold_accuracy, by_gold)
    )
    accuracy = np.where(by_gold, gold_accuracy, np.where(found.judged > 0, found.accuracy, np.nan))
    low, high = wilson_interval(accuracy, np.where(by_gold, gold.worth, found.worth))
    confusions, names = Confusions.of(pairs, found.clear, gold, by_gold), crowd.classes.text.to_list()
    most_voted = np.argsort(-pairs.by_label(crowd.pair_votes), kind="stable")
    shown = np.sort(most_voted[: max(_MOST_RECALLS // pairs.n_annotators, 1)])
    said, meant, times = confusions.commonest()
    table: dict[str, Coded | Array] = {
        **voters,
        "accuracy": accuracy,
        "accuracy_low": low,
        "accuracy_high": high,
        "gold_votes": gold.votes,
        "gold_accuracy": gold_accuracy,
        "flag": encode_values([flag or None for flag in found.flags.names.tolist()]),
        "flag_class": Coded(crowd.classes, found.flags.classes),
        "often_says": Coded(crowd.classes, said),
        "when_it_is": Coded(crowd.classes, meant),
        "times": times,
        **{f"recall_{names[code]}": values for code, values in zip(shown, confusions.recalls(shown), strict=True)},
        "echoes": echoes_column(crowd, reference.fit.family),
    }
    if (correlation := found.correlation) is not None:
        correlation = np.where(by_gold, np.nan_to_num(gold.correlation), correlation)
        correlation[found.judged == 0] = np.nan
    return Assessment(table, by_gold, confusions, found.flags.leans, correlation, found.record_of)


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
