"""Testing the columns of a table with a row per vote against what its rows hold."""

from dataclasses import replace

import numpy as np
import polars as pl

from crowdvote._core.coding.keys import joined
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.tables.cells import (
    agreement_within,
    as_counts,
    chance_agreement,
    distinguishing,
    is_wordy,
    repeats_in,
    require_one_label_per_cell,
    vocabulary,
)
from crowdvote._votes.tables.columns import (
    TALLIES,
    TOTALS,
    hints_at,
    plain,
    words_of,
)
from crowdvote._votes.tables.long import items_of, labels_of, unused_columns
from crowdvote._votes.tables.nested import leaf
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Long
from crowdvote._votes.tables.soft_columns import unused_confidences
from crowdvote._votes.tables.unnesting import Unnested


def _check_label(cells: pl.DataFrame, items: pl.Series, layout: Long, options: ReadOptions) -> None:
    name = layout.label[0]
    labels, is_guess = cells[name], options.label is None
    if options.classes is not None or options.may_list or layout.questions:
        return
    require_one_label_per_cell(labels)
    if not is_guess:
        return
    if labels.str.contains(r"^\s*(https?|s3|gs)://").sum() > labels.count() / 2:
        raise InputError(f"{quoted(name)} holds web addresses, not classes.")
    overlapping = int((items.value_counts().to_series(1) > 1).sum())
    if overlapping < 3 or agreement_within(items, labels) < 1:
        return
    for other in unused_columns(cells, layout)[:100]:
        column, agreement = cells[other], agreement_within(items, cells[other])
        is_like_votes = (
            overlapping >= 5
            and agreement > chance_agreement(column) + 0.1
            and "confidence" not in words_of(other)
            and column.n_unique() <= max(12, len(cells) / 10)
        )
        is_called_label = hints_at(leaf(other), "label") and column.n_unique() <= len(cells) / 2
        if agreement < 1 and (is_like_votes or is_called_label) and not is_wordy(column):
            raise InputError(f"{quoted(name)} never varies within an item, but {quoted(other)} does.")


def _check_annotator(cells: pl.DataFrame, items: pl.Series, layout: Long) -> None:
    name = str(layout.annotator)
    people = cells[name]
    if is_wordy(people, 6):
        raise InputError(f"{quoted(name)} holds sentences, not annotators.")
    if (
        unused_columns(cells, layout)
        and people.n_unique() > 1
        and vocabulary(people) <= vocabulary(labels_of(cells, layout))
        and (as_counts(people) is None or agreement_within(items, people) == 1)
    ):
        raise InputError(f"{quoted(name)} holds labels, not annotators.")


def _check_map(table: Unnested, layout: Long, is_guess: bool) -> None:
    """A map from class to count looks like one from annotator to vote, but its numbers have the same sum."""
    labels = labels_of(table.cells, layout).str.to_lowercase().replace({"true": "1", "false": "0"})
    values = labels.cast(pl.Float64, strict=False)
    if values.count() == labels.count() and values.n_unique() > 1:
        sums = np.bincount(table.records, values.fill_null(0).to_numpy())[np.unique(table.records)]
        if len(sums) >= 5 and np.allclose(sums, sums[0]):
            raise InputError(
                f"the numbers in {quoted(layout.label[0])} have the same sum in every row, "
                "so they are counts or shares of classes, not annotators' votes."
            )
        if (
            is_guess
            and len(sums) >= 5
            and agreement_within(pl.Series(table.records), labels) <= chance_agreement(labels)
        ):
            raise InputError(f"the numbers in {quoted(layout.label[0])} agree no better than chance, as counts would.")


def _check_nameless(cells: pl.DataFrame, items: pl.Series, layout: Long) -> None:
    """Votes with no annotator column may have one under an unusual name."""
    others = unused_columns(cells, layout)
    if layout.by_file:
        if repeats_in([items]) > 0.4 * len(cells) and others:
            raise InputError("its items repeat, so it is not one annotator's file, and no --annotator is named.")
    elif tallies := [
        name for name in others if plain(name) in (*TALLIES, *TOTALS) and as_counts(cells[name]) is not None
    ]:
        raise InputError(
            f"there is no annotator column, and {listed(tallies)} may say how many votes a row stands for. "
            "Give a row per vote, or a column of counts per class."
        )
    elif names := distinguishing(cells, [items], others):
        raise InputError(f"there is no annotator column, and {listed(names)} tells an item's rows apart.")


def checked_long(table: Unnested, layout: Long, options: ReadOptions) -> Long:
    """Raise the first thing that shows the layout to be wrong, or give it back with its notes."""
    cells, items = table.cells, items_of(table, layout)
    if layout.question is not None:  # an annotator answers each question once
        items = joined([items, cells[layout.question]])
    others = unused_columns(cells, layout)
    if len(layout.label) == 1:
        _check_label(cells, items, layout, options)
    if layout.annotator is not None and options.annotator is None:
        _check_annotator(cells, items, layout)
    if options.annotator is None and any(step.action == "melt" for step in layout.steps):
        _check_map(table, layout, options.label is None and options.has_classes)
    voted = (labels_of(cells, layout).is_not_null() | (options.multiple is not None)) & items.is_not_null()
    if options.duplicates is None and voted.any():
        if table.inner and layout.anonymous:
            if (
                options.item is None
                and repeats_in([items, pl.Series(table.records)]) < repeats_in([items])
                and layout.item[0] not in table.inner
            ):
                raise InputError(
                    f"several records have the same {quoted(layout.item[0])}, so their votes would be pooled."
                )
        elif others and layout.annotator is None and not (layout.anonymous and layout.questions):
            _check_nameless(cells.filter(voted), items.filter(voted), layout)
    tallies = [name for name in others if plain(name) in (*TALLIES, *TOTALS)]
    notes = [f"Did not use column {listed(tallies)}."] if tallies else []
    return replace(layout, notes=(*layout.notes, *notes, *unused_confidences(cells, others, options)))
