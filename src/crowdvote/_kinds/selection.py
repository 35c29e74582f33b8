"""A multiple selection. Its units are a yes-or-no question for each option, which are classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array, ratio, sum_by_group, take_or
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, Coded, Ids, loose_spelling
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._kinds.classes import Classes
from crowdvote._kinds.kind import Answers, Contest
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import find_classes
from crowdvote._votes.gold import Gold
from crowdvote._votes.job import NO, YES, Job
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.cells import ticks_of
from crowdvote._votes.votes import Votes

_SEPARATORS = "|;,"
_NONE = ("none", "[]")
_FEWEST_DISPUTED, _DISPUTED_SHARE = 5, 0.25


def _never_ticked(other_option: Any) -> Any:
    """The votes on an option that a batch never names, from those on another option of the same question."""
    if not isinstance(other_option, Votes):
        return replace(other_option, frame=other_option.frame.assign(label=NO))
    no = other_option.label.ids.text.to_list().index(NO)
    gold = None if other_option.gold is None else np.where(other_option.gold < 0, other_option.gold, no)
    return replace(other_option, label=Coded(other_option.label.ids, np.full(len(other_option), no)), gold=gold)


def with_known_options(job: Job, known: Mapping[str, tuple[str, ...]]) -> Job:
    """A later batch, with the options of a model's selections that nobody in it ticked."""
    if single := [name for name in job if name in known]:
        raise InputError(
            f"{listed(single)} is a multiple selection in the model, and was read here as a single choice. "
            "Give --multiple. If no cell lists several options, choose that question alone with --label."
        )
    questions, selections = dict(job.questions), dict(job.selections)
    for title, options in job.selections.items():
        selections[title] = known.get(title, options)
        questions |= {name: _never_ticked(job[options[0]]) for name in selections[title] if name not in job}
    return replace(job, questions=questions, selections=selections)


def _warn_if_not_filled_in(options: list[Any], empty: pl.Series, title: str, source: str) -> None:
    """Where gold's empty cells do mean "none", the annotators seldom agree on an option."""
    disputed = np.zeros(len(empty), bool)
    for votes in (votes for votes in options if len(empty) and isinstance(votes, Votes)):
        signs = np.where((votes.label.ids.text == YES).to_numpy(), 1, -1)[votes.label.codes]
        leads = np.bincount(votes.item.codes, signs, votes.n_items)
        disputed |= take_or(leads > 0, votes.item.ids.find(empty), False)
    if disputed.sum() >= max(_FEWEST_DISPUTED, _DISPUTED_SHARE * len(empty)):
        warn(
            f"{source}: took {len(empty):,} empty cells of {quoted(title)} for nothing ticked, but on "
            f"{disputed.sum():,} of those items most annotators tick an option. If some rows are not filled in yet, "
            "write none where no option applies. The empty cells are then left out."
        )


def _micro_f1(truth: Array, answers: Array, weights: Array) -> dict[str, Array]:
    """The columns are an item's number of ticks, and how many of those are right."""
    return {"micro_f1": ratio(2 * weights @ answers[:, 1], weights @ (truth[:, 0] + answers[:, 0]))}


class Selection(Classes):
    def gold_by_unit(self, job: Job, title: str, items: pl.Series, cells: pl.Series, source: str) -> dict[str, Gold]:
        """A cell lists the right options, or says "none". So does an empty one, unless others spell it out."""
        if not len(cells):
            return {}
        names = job.selections[title]
        options = Ids.of(name[len(title) + 1 :] for name in names)
        says_none = loose_spelling(cells).is_in([word for word in _NONE if word not in loose_spelling(options.text)])
        if cells.has_nulls() and says_none.any():
            warn(
                f"{source}: left out {counted(cells.null_count(), 'row')} where {quoted(title)} is empty, as others "
                f"say {quoted(cells.filter(says_none)[0])}. If no option applies there either, write the same."
            )
            items, cells, says_none = (column.filter(cells.is_not_null()) for column in (items, cells, says_none))
        _warn_if_not_filled_in([job[name] for name in names], items.filter(cells.is_null()), title, source)
        distinct, attempts = encode(cells.set(says_none.fill_null(False), None)), []
        for separator in [job.asked.multiple] if job.asked.multiple else _SEPARATORS:
            cell, option = ticks_of(distinct.ids.text, separator, set(options.text))
            found = find_classes(options, option.ids.text)
            attempts.append((option.ids.text.filter(found == MISSING), cell, found[option.codes]))
        unknown, cell, ticked = min(attempts, key=lambda attempt: len(attempt[0]))
        if len(unknown) and (ticked == MISSING).all():
            raise InputError(
                f"none of its options ({listed(unknown, 5)}) is one of {quoted(title)} ({listed(options.text, 5)}). "
                "Spell them alike in both."
            )
        if len(unknown):
            warn(f"{source}: left out {listed(unknown)}, which nobody ticked. To count it, declare it with --classes.")
        labels = pl.Series([NO, YES])
        return {
            name: Gold.of(items, labels.gather(np.isin(distinct.codes, cell[ticked == code]).astype(np.uint8)), source)
            for code, name in enumerate(names)
        }

    def size(self, outcomes: list[Outcome]) -> str:
        return counted(len(outcomes), "option")

    def contest_over_units(self, units: Mapping[Name, Votes], answers: Mapping[Name, Mapping[str, Answers]]) -> Contest:
        """An item is drawn with all of its options. An option without an answer counts as wrong."""
        options = [(votes, np.asarray(votes.gold)) for votes in units.values()]
        items = pl.concat([votes.item.ids.text.filter(gold != MISSING) for votes, gold in options])
        distinct, truths = Ids(items.unique().sort()), [gold[gold != MISSING] for _, gold in options]
        ticks = [find_classes(votes.label.ids, pl.Series([YES]))[0] for votes in units.values()]
        places, yes, truth = distinct.find(items), np.repeat(ticks, list(map(len, truths))), np.concatenate(truths)

        def per_item(labels: Array) -> Array:
            is_ticked = np.where(labels == MISSING, truth != yes, labels == yes)
            return sum_by_group(np.column_stack([is_ticked, is_ticked & (truth == yes)]) * 1.0, places, len(distinct))

        by_option = [answers[name] for name in units]
        names = [name for name in by_option[0] if all(name in given for given in by_option)]
        columns = {name: per_item(np.concatenate([given[name].labels for given in by_option])) for name in names}
        return Contest(per_item(truth), columns, _micro_f1)
