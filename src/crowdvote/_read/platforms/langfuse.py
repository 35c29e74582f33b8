"""Langfuse scores: pages of the API in any version, traces that hold their scores, and exports of the table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import FREE_TEXT, Response, decoded_answer, is_named, is_true
from crowdvote._read.records import Records
from crowdvote._votes.tables.columns import plain

TITLE = "Langfuse scores"
_SOURCES = {"ANNOTATION": None, "API": "API score", "EVAL": "evaluator's score"}
_TEXT_SCORE = "text score"
_AUTHORS = ("authoruserid", "annotationauthoruserid", "authorusername")
_META = re.compile(rb'"meta":\s*(\{[^{}]*\})')
Score = dict[str, Any]  # by plain spelling, as the API writes traceId and the SDK trace_id


@dataclass
class _Earlier:
    """What the files so far held."""

    scores: set[tuple[Any, Any]] = field(default_factory=set)  # ids and times
    kinds: dict[str, set[str]] = field(default_factory=dict)  # by the score's name
    pages: list[Score] = field(default_factory=list)  # their `meta`
    count: int = 0


def _spelled_plainly(record: dict[str, Any], is_text: bool) -> Score:
    # Some versions write each cell of a CSV as JSON.
    is_quoted = is_text and str(record.get("source")).startswith('"')
    score: Score = {}
    for key, cell in record.items():
        value, name = cell, plain(key)
        if is_quoted and cell is not None:
            value = None if cell == "null" else cell.removeprefix('"').removesuffix('"')
        if name in ("metadata", "subject", "annotation") and isinstance(inner := decoded_answer(value), dict):
            score |= {name + plain(part): content for part, content in inner.items()}
        else:
            score[name] = value
    return score


def _scores(document: Document, most_rows: int | None = None) -> Iterator[tuple[str, Score, Any]]:
    """Each score's place and fields, and the trace that holds it, if one does."""
    for place, record in islice(document.rows(), most_rows):
        inner = record.get("scores")
        for score in inner if isinstance(inner, list) else [record]:
            if isinstance(score, dict):
                yield (
                    place,
                    _spelled_plainly(score, not isinstance(document, Records)),
                    None if score is record else record,
                )


def _is_a_score(score: Score) -> bool:
    is_typed = "datatype" in score or {"traceid", "authoruserid"} <= score.keys()
    return is_typed and "name" in score and str(score.get("source")).strip().upper() in _SOURCES


def recognises(document: Document, export: Export) -> bool:
    options = export.options
    if options.item and options.annotator and plain(options.label or "") in ("value", "stringvalue"):
        return False  # the user reads it as a plain table
    if isinstance(document, Records):
        if not any(record.keys() & {"source", "scores"} for record in document.first):
            return False
    elif not document.has("name", "source"):
        return False
    return any(_is_a_score(score) for _, score, _ in _scores(document, 200))


def _subject(score: Score) -> Any:
    """An observation is an item apart from its trace."""
    if score.get("subjectkind") == "observation":
        trace, observation = score.get("subjecttraceid"), score["subjectid"]
    else:
        trace, observation = score.get("traceid") or score.get("subjectid"), score.get("observationid")
    if trace and observation:
        return f"{trace}/{observation}"
    return observation or trace or score.get("sessionid") or score.get("datasetrunid")


def _kind(score: Score) -> str:
    return str(score.get("datatype") or ("CATEGORICAL" if score.get("stringvalue") else "NUMERIC")).strip().upper()


def _label(score: Score, place: str) -> Any:
    kind, text, value = _kind(score), score.get("stringvalue"), score.get("value")
    if kind == "BOOLEAN":
        return None if text is None and value is None else str(is_true(text if value is None else value))
    if kind == "CATEGORICAL":
        # Only version 3 has the category in `value`. Before it, that is 0 for a score without a config.
        if text is None and value is not None and "subjectid" not in score and re.fullmatch(r"[-\d.]+", str(value)):
            raise InputError(f"{place} is a category without its stringValue. Export it again with all fields.")
        return value if text is None else text
    with suppress(TypeError, ValueError):
        return None if value is None else float(value)
    return value


def _field(scores: list[Score], wanted: str, option: str) -> str:
    present = dict.fromkeys(key for score in scores for key in score)
    for key in (plain(wanted), f"metadata{plain(wanted)}"):
        if key in present:
            return key
    raise InputError(f"no score has {quoted(wanted)}. Give {option} a field of the scores or a key of their metadata.")


def _require_authors_and_subjects(found: list[Response], export: Export) -> None:
    options = export.options
    votes = [one for one in found if one.reason is None and FREE_TEXT not in one.answers.values()]
    if votes and options.annotator is None and not any(one.annotator for one in votes):
        raise InputError(
            "its scores do not name their authors (userId is the user of the trace). "
            "Fetch them from the scores API, with authorUserId; in version 3, that is in the fields 'annotation'."
        )
    if votes and options.item is None and not any(one.item for one in votes):
        raise InputError(
            "its scores do not say what they are about. "
            "Fetch them from the scores API with traceId; in version 3, with the fields 'subject'."
        )
    if not export.several_files and not any(one.answers for one in found):
        raise InputError(
            "none of its scores is a class from a human annotation. If a key of their metadata says who or what "
            "gave them, name it with --annotator."
        )


def _meta(document: Document) -> Score:
    """What a page of the API says about the others, before or after its scores."""
    with document.source.path.open("rb") as stream:
        stream.seek(max(0, document.source.path.stat().st_size - 2000))
        found = _META.findall((document.source.head(2000) + stream.read()).replace(b"\0", b""))
    meta = decoded_answer(found[-1].decode(errors="replace")) if found else None
    return _spelled_plainly(meta, is_text=False) if isinstance(meta, dict) else {}


def warn_of_missing_pages(export: Export, source: str) -> None:
    """Only the last page has no cursor. Before version 3, each gives the total."""
    pages, count = export.state(_Earlier).pages, export.state(_Earlier).count
    total = max((page["totalitems"] for page in pages if isinstance(page.get("totalitems"), int)), default=0)
    if total > count or (pages and all(page.get("cursor") for page in pages)):
        share = f"{count:,} of {counted(total, 'score')}" if total > count else "a cursor to further scores"
        warn(f"{source}: it has {share}. Save every page, and name their folder.")


def responses(document: Document, export: Export) -> Iterator[Response]:
    options, placed = export.options, list(_scores(document))
    scores = [score for _, score, _ in placed]
    item = _field(scores, options.item, "--item") if options.item else None
    is_own = options.annotator is None or options.by_source
    author = None if is_own else _field(scores, str(options.annotator), "--annotator")
    seen, kinds = export.state(_Earlier).scores, export.state(_Earlier).kinds
    found, wanted = [], export.labels
    for place, score, trace in placed:
        name, kind, source = str(score["name"]).strip(), _kind(score), str(score["source"]).strip().upper()
        annotator = score.get(author) if author else next(filter(None, map(score.get, _AUTHORS)), None)
        reason = None if author and annotator is not None else _SOURCES.get(source, "unknown source")
        if kind in ("TEXT", "CORRECTION"):
            reason = _TEXT_SCORE
        if score.get("id") is not None and (key := (score["id"], score.get("updatedat"))):
            reason = "exported twice" if key in seen else reason
            seen.add(key)
        answers = {} if reason else {name: _label(score, place)}
        if reason == _TEXT_SCORE and options.all_questions:
            found.append(Response(place, None, None, {name: FREE_TEXT}, only_for=[name]))
            continue
        if reason is None and wanted and not is_named(name, wanted):
            reason = "other score"
        if reason is not None:
            found.append(Response(place, None, None, answers, reason))
            continue
        kinds.setdefault(name, set()).add(kind)
        if len(kinds[name]) > 1:
            raise InputError(
                f"the scores called {quoted(name)} are of different types: {listed(sorted(kinds[name]))}. "
                "Export those of one type."
            )
        only_for = answers if options.is_job else None
        time = score.get("updatedat") or score.get("timestamp")
        subject, data = (
            score.get(item) if item else _subject(score),
            item_data(export, trace, score, prefix="metadata"),
        )
        found.append(Response(place, subject, annotator, answers, time=time, data=data, only_for=only_for))
    _require_authors_and_subjects(found, export)
    export.state(_Earlier).pages.append(_meta(document))
    export.state(_Earlier).count += len(scores)
    return iter(found)
