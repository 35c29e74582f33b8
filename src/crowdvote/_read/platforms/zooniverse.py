"""Zooniverse classifications."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.export import Export, Form, by_distinct, distinct_rows, needed_batches
from crowdvote._read.platforms.item_data import item_data, may_be_wanted
from crowdvote._read.platforms.marks import Mark, box, marked, unreadable
from crowdvote._read.platforms.response import Response, decoded, find_asked, is_named, is_true
from crowdvote._read.sheet import ROW, Sheet, pick
from crowdvote._votes.tables.columns import plain
from crowdvote._votes.tables.moments import lengths_in, moments_in

TITLE = "Zooniverse classifications"
_UNKNOWN = "unknown answer label"  # what the exporter writes when it cannot find an answer's text
_MOST_KNOWN = 50_000  # cells of annotations
_MEASURE = r'"(x|y|[xy][12]|r|r[xy]|width|height|angle|rotation)": ?-?(?:0|[1-9][0-9]{0,20})(?:\.[0-9]+)?([,}])'


@dataclass
class _Earlier:
    """What the files so far held."""

    versions: Counter[str] = field(default_factory=Counter)
    wordings: dict[str, dict[str, None]] = field(default_factory=dict)  # of each task


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Sheet) and document.has("classification_id", "annotations", "subject_ids")


def _tasks(annotations: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for task in annotations:
        value = task.get("value")
        is_combo = isinstance(value, list) and value and all(isinstance(one, dict) and "task" in one for one in value)
        yield from _tasks(task["value"]) if is_combo else [task]


def _is_menu(value: Any) -> bool:
    return isinstance(value, dict) and "select_label" in value


def _answer(value: Any) -> Any:
    if isinstance(value, list):
        chosen = [_answer(one) for one in value]
        return None if chosen and all(one is None for one in chosen) else chosen
    if isinstance(value, dict) and "x" not in value:  # a survey's choice or a dropdown's option, not a mark
        unanswered = None if _is_menu(value) else value
        return next((value[key] for key in ("choice", "label", "value") if key in value), unanswered)
    return value


def _answers(tasks: list[dict[str, Any]], wanted: Sequence[str]) -> dict[str, Any]:
    """A dropdown task with several menus asks a question in each, unless --label asks for one option in any."""
    answers: dict[str, Any] = {}
    for task in tasks:
        name, value = task["task"], task.get("value")
        has_menus = isinstance(value, list) and len(value) > 1 and all(map(_is_menu, value))
        pools = [find_asked([name], one)[1] is not None for one in wanted] if has_menus else [True]
        if any(pools):
            answers[name] = _answer(value)
        if pools and all(pools):
            continue
        for number, menu in enumerate(task["value"], 1):
            question = f"{name}.{menu['select_label'] or number}"
            answers[f"{question} {number}" if question in answers else question] = _answer(menu)
    return answers


def _mark(drawn: dict[str, Any]) -> Mark:
    if drawn.get("frame"):
        return unreadable("on a later frame")
    x, y, width, height = map(drawn.get, ("x", "y", "width", "height"))
    if None not in (drawn.get("x_center"), drawn.get("y_center"), width, height):  # from the newer classifier
        x, y = drawn["x_center"] - drawn["width"] / 2, drawn["y_center"] - drawn["height"] / 2
    label = drawn.get("tool_label") or drawn.get("tool", drawn.get("toolIndex"))
    return box(x, y, width, height, label, drawn.get("angle"))


def _drawings(tasks: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        task["task"]: marked(map(_mark, value)) if value else []
        for task in tasks
        if isinstance(value := task.get("value"), list)
        and all(isinstance(one, dict) and one.keys() & {"tool", "toolIndex"} for one in value)
    }


def _subject(cell: str | None, place: str) -> dict[str, Any]:
    """The subject's metadata, which is under its id. Of several subjects, each field lists their values."""
    subjects = [fields or {} for fields in (decoded(cell, place) or {}).values()]
    if len(subjects) == 1:
        return subjects[0]
    return {name: [one.get(name) for one in subjects] for fields in subjects for name in fields}


def _lengths(metadata: pl.Series) -> pl.Series:
    """The metadata's times are by the volunteer's own clock, which may be wrong. Only their difference is used."""
    started, finished = (
        moments_in(metadata.str.extract(rf'"{name}_at":\s*"([^"]+)"'))[0] for name in ("started", "finished")
    )
    return lengths_in((finished - started).round(6)).cast(pl.String)


def _is_unknown(answer: Any) -> bool:
    return _UNKNOWN in (answer if isinstance(answer, list) else [answer])


def _choices(versions: Counter[str]) -> str:
    commonest = [f"{version} ({counted(count, 'row')})" for version, count in versions.most_common(8)]
    return ", ".join(commonest) + (", ..." if len(versions) > 8 else "")


def _require_one_question(wordings: dict[str, dict[str, None]], versions: Counter[str], wanted: Sequence[str]) -> None:
    if len({version.partition(":")[0] for version in versions}) > 1:
        raise InputError(
            "it mixes workflows and versions, in which one task id can ask different questions. "
            f"Choose with --workflow ID:VERSION from {_choices(versions)}."
        )
    for task, found in wordings.items():
        if len(found) > 1 and (not wanted or plain(task) in (plain(re.split("[=.]", one)[0]) for one in wanted)):
            raise InputError(
                f"task {quoted(task)} asks different questions in different workflow versions: {listed(found, 3)}. "
                f"Choose one or more with --workflow ID:VERSION,... from {_choices(versions)}."
            )


@dataclass
class _Reader:
    sheet: Sheet
    export: Export
    wanted: set[str] | None  # workflows and versions
    wordings: dict[str, dict[str, None]]
    known: dict[tuple[str, bool, str | None], tuple[int, bool]] = field(default_factory=dict)

    def _place(self, row: int) -> str:
        self.sheet.position = row
        return f"{self.sheet.unit} {row}"

    def _form(self, version: str, is_gold: bool, cell: str | None, row: int) -> tuple[int, bool]:
        """Its code, and whether the exporter lost an answer that is asked for."""
        tasks, labels = list(_tasks(decoded(cell, self._place(row)) or [])), self.export.labels
        for task in tasks:
            wording = task.get("task_label") or f"(untitled, in version {version.partition(':')[2].partition('.')[0]})"
            if not (self.wanted and version in self.wanted):  # versions named one by one are the user's own judgement
                self.wordings.setdefault(task["task"], {})[wording] = None
        answers = _drawings(tasks) if self.export.wants_marks else _answers(tasks, labels)
        lost = [question for question, answer in answers.items() if _is_unknown(answer)]
        answers |= dict.fromkeys(lost)
        code = self.export.form(Form(answers, answers if is_gold else {}))
        return code, bool(lost) and (not labels or any(is_named(question, labels) for question in lost))

    def forms(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`_form` of each row's version, gold flag and annotations. As classes, all drawings' places are alike."""
        firsts, which = distinct_rows(rows.drop(ROW))
        rows = rows[firsts]
        blurred = pl.col("cell").str.replace_all(_MEASURE, '"${1}":0.5${2}')
        masked = rows if self.export.wants_marks else rows.with_columns(blurred)
        firsts, alike = distinct_rows(masked.drop(ROW))
        if len(self.known) > _MOST_KNOWN:
            self.known.clear()
        found = []
        for key, cells in zip(masked.drop(ROW)[firsts].iter_rows(), rows[firsts].iter_rows(), strict=True):
            if key not in self.known:
                self.known[key] = self._form(*cells)
            found.append(self.known[key])
        return pl.DataFrame(found, schema={"form": pl.UInt32, "is_lost": pl.Boolean}, orient="row")[alike.gather(which)]

    def data(self, rows: pl.DataFrame, names: list[str]) -> pl.Series:
        """From these columns. The others are there, but empty."""
        firsts, which = distinct_rows(pick(rows, names) if names else rows.select(pl.col(ROW) * 0))
        codes, blank, column = [], dict.fromkeys(self.sheet.names), self.sheet.column("subject_data")
        for row in pick(rows, [*names, ROW])[firsts].iter_rows(named=True):
            subject = _subject(row.get(column or ""), self._place(row.pop(ROW)))
            codes.append(self.export.data(item_data(self.export, subject, blank | row)))
        return pl.Series(codes, dtype=pl.UInt32).gather(which)


def _counts(names: pl.Series) -> dict[str, int]:
    return dict(zip(names.unique(maintain_order=True), names.unique_counts(), strict=True))


def responses(document: Document, export: Export) -> Iterable[Response]:
    sheet, options = as_sheet(document), export.options
    needed = ("user_name", "workflow_id", "workflow_version", "annotations", options.item or "subject_ids")
    user, workflow, version, annotations, subject = required = list(map(sheet.require, needed))
    optional = list(map(sheet.column, ("gold_standard", "metadata", "created_at")))
    described = [sheet.column("subject_data"), *may_be_wanted(sheet.names, export)] if export.wants_data else []
    data_columns = [name for name in dict.fromkeys(described) if name is not None]
    wanted = None if options.workflow is None else {part.strip() for part in options.workflow.split(",")}
    present: Counter[str] = Counter()
    versions, wordings = export.state(_Earlier).versions, export.state(_Earlier).wordings
    reader, early, unknown = _Reader(sheet, export, wanted, wordings), 0, 0
    for batch in needed_batches(sheet, [*required, *optional, *data_columns]):
        names = batch[workflow].fill_null("None") + ":" + batch[version].fill_null("None")
        present.update(_counts(names))
        is_wanted = names.is_not_null()
        if wanted is not None:
            is_wanted = names.is_in(list(wanted)) | batch[workflow].is_in(list(wanted)).fill_null(False)
        rows, names = batch.filter(is_wanted), names.filter(is_wanted)
        versions.update(_counts(names))
        nothing = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        flags, metadata, time = (nothing if name is None else rows[name] for name in optional)
        is_gold = by_distinct(flags.to_frame("flag"), lambda row: is_true(row["flag"]), pl.Boolean)
        forms = reader.forms(pl.DataFrame({"name": names, "gold": is_gold, "cell": rows[annotations], ROW: rows[ROW]}))
        unknown += int(forms["is_lost"].sum())
        early += int(metadata.str.contains(r'"live_project":\s*false').sum())
        cells = forms.select(
            "form", item=rows[subject], annotator=rows[user], time_text=time, moment=time, length=_lengths(metadata),
            reason=pl.when(is_gold).then(pl.lit("gold standard, used as gold")),
            data=reader.data(rows, data_columns) if export.wants_data else None,
        )  # fmt: skip
        if len(rows) < len(batch):
            cells = cells[batch.select(pl.when(is_wanted).then(is_wanted.cum_sum() - 1)).to_series()].with_columns(
                pl.col("form").fill_null(export.form(Form())),
                reason=pl.when(is_wanted).then("reason").otherwise(pl.lit("other workflow")),
            )
        export.add_columns(batch, sheet.unit, **cells.to_dict())
    if present and not versions:
        raise InputError(f"it has no workflow {quoted(options.workflow)}. Choose from {_choices(present)}.")
    _require_one_question(wordings, versions, export.labels)
    if unknown:
        warn(
            f"{document.source.name}: left out {counted(unknown, 'answer')} that the exporter could not name, "
            f"and wrote as {quoted(_UNKNOWN)}."
        )
    if early:
        export.note(f"Included {counted(early, 'classification')} made before the project's launch.")
    return ()
