"""Several questions in a Dask DataFrame, which is read once and stays on the workers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import OptionError, warn
from crowdvote._votes.cleaning import without_markers
from crowdvote._votes.dask_votes import DaskVotes, carried_columns, declared_in
from crowdvote._votes.job import NO, YES, Job
from crowdvote._votes.panel import UNANSWERED, Panel
from crowdvote._votes.questions import Answers, about, cells_by_option, readings, require_questions, why_left_out
from crowdvote._votes.rows import layout_of
from crowdvote._votes.tables.columns import ROLES, columns_by_name, find_column
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Long
from crowdvote._votes.tables.soft_columns import (
    SOFT,
    find_soft_columns,
    likeliest,
    named_like_confidences,
    soft_cells,
    unused_confidences,
)

_SAMPLE = 2**15


def _coded(cells: Any) -> Coded:
    return Table(cells.reset_index(drop=True).to_frame("cell")).coded_or_json("cell")


def _distinct_in(cells: Any) -> Any:
    return _coded(cells).ids.text.to_pandas()


def _distinct(column: Any) -> Coded:
    """A row for each of a column's different cells, as text."""
    cells = column.map_partitions(_distinct_in, meta=(None, "object"), enforce_metadata=False)
    return encode(pl.Series(cells.drop_duplicates().compute().tolist(), dtype=pl.String).sort()).sorted()


def with_panel(votes: DaskVotes, panel: Panel) -> DaskVotes:
    """Checking the names takes a pass over the annotator column."""
    if panel:
        panel.require_among(_distinct(votes.frame["annotator"]).ids)
    return replace(votes, panel=panel)


def _look_up(cells: Any, known: Ids, values: Array, if_empty: Any) -> Any:
    """`values` has one for each `known` cell, and a last for any other."""
    coded = _coded(cells)
    found = np.append(values[known.find(coded.ids.text)], np.array([if_empty], values.dtype))
    return type(cells)(found[coded.codes], cells.index, values.dtype)


def _mapped(column: Any, known: Ids, values: Array, if_empty: Any) -> Any:
    look_up = partial(_look_up, known=known, values=values, if_empty=if_empty)
    return column.map_partitions(look_up, meta=(None, values.dtype))


def _by_question(votes: DaskVotes, labels: Sequence[str], question: str | None) -> dict[str, Any]:
    frame = votes.frame.persist()

    def answers(rows: Any, label: str) -> Any:
        return rows[["item", "annotator", *carried_columns(rows)]].assign(label=rows[label])

    if question is None:
        return {label: answers(frame, label) for label in labels}
    names = _distinct(frame[question]).ids
    places = _mapped(frame[question], names, np.arange(len(names) + 1, dtype=np.int32), -1)
    frame = frame.assign(**{question: places}).persist()
    return {
        name if len(labels) == 1 else f"{name}.{label}": answers(frame[frame[question] == place], label)
        for place, name in enumerate(names.text)
        for label in labels
    }


def _on_option(votes: DaskVotes, cells: Ids, ticking: Array) -> DaskVotes:
    answers = np.array([NO] * len(cells) + [None], object)  # any other cell is a marker of no answer
    answers[ticking] = YES
    frame = votes.frame.assign(label=_mapped(votes.frame["label"], cells, answers, NO))
    return replace(votes, frame=frame, classes=[NO, YES], respell=None, is_marker=None, scale=None)


def dask_job(votes: DaskVotes, layout: Long, options: ReadOptions) -> Job:
    """The frame has `item`, `annotator`, and the layout's other columns under their own names.

    The first rows tell which questions have classes, and the different labels tell how to read them.
    """

    def answers_of(rows: Any, label: Coded) -> Answers:
        candidates = np.ones(len(label.codes), bool)
        if votes.is_marker is not None:
            label = without_markers(label, votes.is_marker(label.ids.text).to_numpy(), candidates, Counter())
        order = declared_in(rows["label"], options) if options.classes is None else None
        answers = Answers(None, label, candidates, Counter(), lambda text: "a row", order=order)
        if (respell := votes.respell) is None:
            return answers
        return replace(answers, respell=lambda label, classes, scale: respell(label, [], None, classes))

    votes = with_panel(votes, options.panel)
    frames = _by_question(votes, layout.questions or layout.label, layout.question)
    left_out = dict.fromkeys(layout.passed_over, "bookkeeping")
    if options.all_questions or layout.question is not None:
        for name, rows in frames.items():
            head = rows[list(ROLES)].head(_SAMPLE, npartitions=-1)
            item, annotator, label = (_coded(head[role]) for role in ROLES)
            if why := why_left_out(name, item, annotator, answers_of(rows, label), options, len(frames)):
                left_out[name] = why
    for name, rows in frames.items() if votes.panel else ():
        if votes.panel.leaves_out(_distinct(rows.dropna(subset="label")["annotator"]).ids).all():
            left_out.setdefault(name, UNANSWERED)
    frames = {name: rows for name, rows in frames.items() if name not in left_out}
    require_questions(frames, left_out)
    may_differ = options.multiple or options.declares_labels  # if not, a pass over the votes is saved
    labels = {
        name: answers_of(rows, _distinct(rows["label"]) if may_differ else encode(pl.Series()))
        for name, rows in frames.items()
    }
    questions: dict[str, DaskVotes] = {}
    selections = {}
    for name, (is_selection, classes, scale) in readings(labels, options, []).items():
        question = replace(votes, frame=frames[name], classes=classes or labels[name].order, scale=scale)
        if is_selection:
            with about(name):
                ticks = cells_by_option(name, labels[name], classes, options.multiple)
            questions |= {option: _on_option(question, labels[name].label.ids, ticks[option]) for option in ticks}
            selections[name] = tuple(ticks)
        else:
            questions[name] = question
    return Job(questions, selections, left_out, source=votes.source, asked=options, item_column=options.item)


def _likeliest(rows: Any, soft: dict[str, str]) -> Any:
    labels = likeliest(soft_cells(Table(rows.reset_index(drop=True)).text(), soft))
    return labels.to_pandas().astype(object).set_axis(rows.index)


def from_dask_table(frame: Any, options: ReadOptions) -> DaskVotes | Job:
    if options.layout not in (None, "long"):
        raise OptionError("A Dask table must have a row per vote. Melt it first, or call .compute() on it.")
    frame = frame.rename(columns=str)
    soft = find_soft_columns(list(frame.columns), options)
    carried, others = {name: SOFT + soft[name] for name in soft}, [name for name in frame.columns if name not in soft]
    if len(soft) > 1 and not (options.label or options.labels or find_column(others, "label")):
        labels = frame[list(soft)].map_partitions(_likeliest, soft, meta=("label", object))
        frame, others = frame.assign(label=labels), [*others, "label"]
    if not options.is_job:
        names = columns_by_name(others, options.columns)
        if spare := [name for name in named_like_confidences(others) if name not in (*names, *options.keep)]:
            head = Table(frame[spare].head(_SAMPLE, npartitions=-1).reset_index(drop=True))
            for note in unused_confidences(head.text(), spare, options):
                warn(note)
        options = replace(options, classes=declared_in(frame[names[2]], options))
        return with_panel(DaskVotes.of(frame, dict(zip(names, ROLES, strict=True)) | carried, options), options.panel)
    head = Table(frame.head(_SAMPLE, npartitions=-1).reset_index(drop=True))
    layout = layout_of(head, replace(options, format="long"))
    if not isinstance(layout, Long) or layout.steps or layout.annotator is None or len(layout.item) != 1:
        raise OptionError("A Dask table must have a row per vote, an item column and an annotator column.")
    roles = {name: name for name in layout.columns} | {layout.item[0]: "item", layout.annotator: "annotator"}
    return dask_job(DaskVotes.of(frame, roles | carried, options), layout, options)
