"""Several questions in a Dask DataFrame, which is read once and stays on the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Coded, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError, listed, quietly, quoted
from crowdvote._tables.columns import ROLES, NamedColumns
from crowdvote._tables.frames import Table
from crowdvote._tables.options import ReadOptions
from crowdvote._tables.shapes import Long
from crowdvote._votes.classes import declared_classes, find_classes
from crowdvote._votes.dask_votes import DaskVotes, kept_columns, with_kept
from crowdvote._votes.job import NO, YES, Job, option_question
from crowdvote._votes.job_tables import as_job
from crowdvote._votes.on_scale import off_scale
from crowdvote._votes.rows import marks_missing
from crowdvote._votes.selections import ticks_of
from crowdvote._votes.votes import layout_of

_SAMPLE = 2**15


def _cells(frame: Any, column: str) -> tuple[list[Any], pl.Series]:
    """A column's different values, as they are and as text, with None for an empty cell."""
    distinct = frame[column].drop_duplicates().compute().reset_index(drop=True)
    return distinct.tolist(), Table(distinct.to_frame("cell")).coded("cell").to_text()


def _options(name: str, votes: DaskVotes, values: list[Any], text: pl.Series, separator: str) -> dict[str, DaskVotes]:
    is_marker = (
        np.zeros(len(text), bool) if votes.is_marker is None else votes.is_marker(text).fill_null(False).to_numpy()
    )
    declared = None if votes.classes is None else declared_classes(votes.classes)
    cells, option = ticks_of(text.fill_null(""), separator, () if declared is None else set(declared.text))
    cells, option = cells[~is_marker[cells]], option.at(~is_marker[cells]).sorted_and_used()
    if votes.respell is not None:
        spellings = Coded(option.ids, np.arange(len(option.ids), dtype=np.int32))
        merged = votes.respell(spellings, [], np.bincount(option.codes), votes.classes)
        option = option.recoded(merged.ids, merged.codes)
    option = option.as_text().sorted()
    if declared is not None:
        if len(odd := option.ids.text.filter((found := find_classes(declared, option.ids.text)) == MISSING)):
            raise InputError(f"{listed(odd)} is not among {listed(declared.text)}. Add it to --classes or --missing.")
        option = option.recoded(declared, found)
    if not len(option.ids):
        raise InputError(
            f"nobody ticked an option of {quoted(name)}. Check the column, or declare them with --classes."
        )
    label, markers = votes.frame["label"], [values[cell] for cell in np.flatnonzero(is_marker)]

    def on(code: int) -> DaskVotes:
        ticked = label.isin([values[cell] for cell in cells[option.codes == code]])
        answer = ticked.map({False: NO, True: YES}, meta=("label", "object")).mask(label.isin(markers))
        plain: dict[str, Any] = dict.fromkeys(("respell", "is_marker", "scale"))
        return replace(votes, frame=votes.frame.assign(label=answer), classes=[NO, YES], **plain)

    return {option_question(name, one): on(code) for code, one in enumerate(option.ids.text)}


def _by_question(votes: DaskVotes, labels: Sequence[str], question: str | None) -> dict[str, Any]:
    frame = votes.frame.persist()

    def answers(rows: Any, label: str) -> Any:
        return rows[["item", "annotator", *kept_columns(rows)]].assign(label=rows[label])

    if question is None:
        return {label: answers(frame, label) for label in labels}
    values, names = _cells(frame, question)
    order = Ids(names.fill_null("")).natural_order()
    return {
        names[place] if len(labels) == 1 else f"{names[place]}.{label}": answers(
            frame[frame[question].isin([values[place]])], label
        )
        for place in order.tolist()
        for label in labels
        if names[place] is not None
    }


def _without_classes(frames: dict[str, Any], votes: DaskVotes, options: ReadOptions) -> dict[str, str]:
    """Why some questions cannot be voted on, as their first rows tell on one machine."""
    heads = {name: rows[list(ROLES)].head(_SAMPLE, npartitions=-1) for name, rows in frames.items()}
    sample = pl.concat(
        Table(head.reset_index(drop=True)).text().with_columns(question=pl.lit(name)) for name, head in heads.items()
    )
    labels = sample["label"].unique()
    markers = [] if votes.is_marker is None else labels.filter(votes.is_marker(labels)).to_list()
    reading = ReadOptions(
        format="long", item="item", annotator="annotator", label="label",
        question="question", multiple=options.multiple, duplicates="keep", missing=tuple(markers),
        scale=None if votes.classes else options.scale,
    )  # fmt: skip
    with quietly():
        return as_job(sample, reading).left_out


@dataclass(frozen=True)
class _Kind:
    is_selection: bool
    fits: bool  # whether the declared classes, or the scale, are meant for it

    @classmethod
    def of(cls, cells: pl.Series, votes: DaskVotes, separator: str | None, is_alone: bool) -> "_Kind":
        declared, text = None if votes.classes is None else declared_classes(votes.classes), cells.drop_nulls()
        text = text if votes.is_marker is None else text.filter(~votes.is_marker(text))

        def is_declared(labels: pl.Series) -> Array:
            return np.zeros(len(labels), bool) if declared is None else find_classes(declared, labels) != MISSING

        is_on = ~off_scale(Ids(text), declared, votes.scale) | is_declared(text)
        if separator is not None and (is_alone or text.str.contains(separator, literal=True).any()):
            return cls(True, bool(is_declared(ticks_of(text, separator)[1].ids.text).any()))
        return cls(False, bool(is_on.any()))


def dask_job(votes: DaskVotes, layout: Long, options: ReadOptions) -> Job:
    """The frame has `item`, `annotator`, and the layout's other columns under their own names."""
    frames = _by_question(votes, layout.questions or layout.label, layout.question)
    left_out = dict.fromkeys(layout.passed_over, "bookkeeping")
    if options.all_questions or layout.question is not None:
        left_out |= _without_classes(frames, votes, options)
    frames = {name: rows for name, rows in frames.items() if name not in left_out}
    may_differ = options.multiple or votes.classes or votes.scale
    cells = {name: _cells(rows, "label") for name, rows in frames.items() if may_differ}
    kinds = {name: _Kind.of(text, votes, options.multiple, len(frames) == 1) for name, (_, text) in cells.items()}
    questions: dict[str, DaskVotes] = {}
    selections = {}
    for name, rows in frames.items():
        own = replace(votes, frame=rows, named=NamedColumns(*ROLES))
        if any(kind.fits for kind in kinds.values()) and not kinds[name].fits:
            own = replace(own, classes=None, scale=None)
        if kinds and kinds[name].is_selection:
            ticks = _options(name, own, *cells[name], options.multiple or "")
            questions, selections[name] = questions | ticks, tuple(ticks)
        else:
            questions[name] = own
    return Job(questions, selections, left_out, source=votes.source, asked=options)


def from_dask_table(frame: Any, options: ReadOptions) -> DaskVotes | Job:
    if not options.is_job:
        return DaskVotes.of(frame, options)
    frame = frame.rename(columns=str)
    head = Table(frame.head(_SAMPLE, npartitions=-1).reset_index(drop=True))
    layout = layout_of(head, replace(options, format=options.layout or "long"))
    if not isinstance(layout, Long) or layout.steps or layout.annotator is None or len(layout.item) != 1:
        raise OptionError("A Dask table must have a row per vote, an item column and an annotator column.")
    frame = with_kept(frame, options.keep)
    roles = {layout.item[0]: "item", layout.annotator: "annotator"}
    frame = frame[layout.columns + kept_columns(frame)].rename(columns=roles)
    is_marker = partial(marks_missing, markers=options.missing) if options.missing else None
    shared: dict[str, Any] = {"classes": options.classes, "is_marker": is_marker, "scale": options.scale}
    votes = DaskVotes(frame, duplicates=options.duplicates or "last", **shared)
    return replace(dask_job(votes, layout, options), item_column=options.item)
