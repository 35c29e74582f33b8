"""Several questions from a table in memory."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import warn
from crowdvote._votes.cleaning import without_markers
from crowdvote._votes.job import Job
from crowdvote._votes.questions import Answers, JobBuilder, by_question, warn_of_suspect_votes
from crowdvote._votes.rows import classes_of, layout_of, look_again, marks_missing, rows_of
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Long


def as_job(data: Any, options: ReadOptions) -> Job:
    """What is dropped or left out draws a warning."""
    view = data if isinstance(data, Table) else Table(data)
    layout = layout_of(view, options)
    rows, anonymous = rows_of(view, layout, options), layout.anonymous
    only = layout.label[0] if isinstance(layout, Long) and len(layout.label) == 1 else "label"
    columns = rows.columns or {only: rows.label}
    is_guess = bool(rows.columns) and options.all_questions and rows.question is None
    shared = +Counter({"no question": 0 if rows.question is None else int((rows.question.codes < 0).sum())})

    def answers(name: str, label: Coded, places: Array | None) -> Answers:
        if places is not None:
            label = label.at(places)
            label = label.keeping(np.unique(label.codes[label.codes >= 0]))
        candidates, dropped = np.ones(len(label.codes), bool), shared.copy()
        if options.missing:
            label = without_markers(
                label, marks_missing(label.ids.text, options.missing).to_numpy(), candidates, dropped
            )
        if not isinstance(layout, Long) and options.multiple is None:  # a grid's empty cell is no row
            candidates &= label.codes >= 0
        order = classes_of(view.order_of(name), options) if rows.columns and name in view.names else rows.classes
        order = order if options.classes is None else None
        soft = rows.soft if rows.soft is None or places is None else rows.soft.gather(places)
        place = rows.place(label, places)
        return Answers(places, label, candidates, dropped, place, order=order, is_guess=is_guess, soft=soft)

    if rows.question is None:
        questions = {name: answers(name, label, None) for name, label in columns.items()}
    else:
        questions = {
            question if len(columns) == 1 else f"{question}.{name}": answers(name, label, places)
            for question, places in by_question(rows.question).items()
            for name, label in columns.items()
        }
    passed_over = dict.fromkeys(layout.passed_over if isinstance(layout, Long) else (), "bookkeeping")
    options.panel.require_among(None if anonymous else rows.annotator.ids)
    builder = JobBuilder(
        rows.item, rows.annotator, options, options.duplicates_for(anonymous), rows.kept,
        left_out=passed_over, is_in_order=rows.ordered, times=rows.times,
    )  # fmt: skip
    job = builder.build(questions, () if is_guess or rows.question is not None else questions)
    look_again(view, layout, rows, max(job.values(), key=len), options)
    by_name = {name: replace(votes, kind=view.table_type, anonymous=anonymous) for name, votes in job.items()}
    job = replace(job, questions=by_name, item_column=options.item, shared_drops=dict(shared))
    warn_of_suspect_votes(job)
    if job.dropped_rows() or job.left_out:
        warn(" ".join(job.reading_lines()))
    return job
