"""Google Forms responses: the form's own CSV, or its linked sheet."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from crowdvote._core.errors import warn
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.questionnaire import Questionnaire, Respondent, read_questionnaire
from crowdvote._read.platforms.response import Response, Timing
from crowdvote._read.sheet import Sheet
from crowdvote._votes.tables.columns import plain, role_of

TITLE = "Google Forms responses"
_TIMESTAMP = re.compile(
    "timestamp|marcatemporal|marcadetiempo|horodateur|horodatage|zeitstempel|carimbodedatahora|informazionicronologiche"
    "|tijdstempel|sygnaturaczasowa|tidstämpel|tidsstempel|tidsmerke|aikaleima|časováznačka|időbélyeg|marcajdetimp"
    "|zamandamgası|отметкавремени|позначкачасу|タイムスタンプ|타임스탬프|时间戳记|時間戳記|dấuthờigian|capwaktu|طابعزمني"  # noqa: RUF001
)
_MOMENT = re.compile(r"\s*(\d{1,4}[-/.] ?\d\d?[-/.] ?\d{1,4}\b|\d{5}\.\d+\s*$)")
# Only the form's own download writes a slashed date, year first, with a time zone.
_FORM_MOMENT = re.compile(r"\s*\d{4}/\d\d/\d\d .*\d:\d\d:\d\d .*\b[A-Z]{3,5}([-+−]\d\d?(:\d\d)?)?\s*")  # noqa: RUF001
_EMAIL = re.compile(r"\s*[^@\s]+@[^@\s]+\.[^@\s]+\s*")
_SCORE = re.compile(r"\s*(--|\d+([.,]\d+)?) / \d+\s*")
_QUESTION = re.compile(r"[?？؟]|\[.+\]$|\S+ \S+ \S+ \S+")  # noqa: RUF001
_TICKS = re.compile(r";(?! )")
Rows = Sequence[dict[str, Any]]


def _all_fit(pattern: re.Pattern[str], rows: Rows, name: str) -> bool:
    cells = [row[name] for row in rows if row[name] is not None]
    return bool(cells) and all(map(pattern.fullmatch, cells))


def _columns(sheet: Sheet) -> list[str]:
    """Without a saved index or empty columns, which have no header of their own."""
    return [name for name in sheet.names if not re.fullmatch(r"column \d+|Unnamed: \d+", name)]


def _time_column(sheet: Sheet, names: list[str]) -> str | None:
    """By its name, or in any other language by how the form writes times."""
    if named := next((name for name in names if _TIMESTAMP.fullmatch(plain(name))), None):
        return named
    if len(names) < 3 or role_of(names[0]):
        return None
    rows = [row for batch in islice(sheet.batches(names[:1]), 1) for row in batch.head(50).to_dicts()]
    return names[0] if _all_fit(_FORM_MOMENT, rows, names[0]) else None


def _email_column(names: list[str], rows: Rows) -> str | None:
    def is_email(name: str) -> bool:
        cells = [row[name] for row in rows if row[name] is not None]
        return 2 * sum(map(bool, map(_EMAIL.fullmatch, cells))) > len(cells)

    # A later column may ask for someone else's address.
    return next((name for place, name in enumerate(names) if (place < 4 or len(name) < 20) and is_email(name)), None)


def _quiz_columns(names: list[str], rows: Rows) -> set[str]:
    """The total, and the "Q [Score]" and "Q [Feedback]" that follow each Q. A grid has no such bare Q."""
    known = set(names)
    marks = {name for name in names if name.rstrip("*").endswith("]") and name.rpartition("[")[0].strip() in known}
    totals = [name for name in names if name not in marks and _all_fit(_SCORE, rows, name)]
    return marks.union(totals if len(totals) == 1 else ())


def _is_a_question(name: str) -> bool:
    """As opposed to an annotator's name, which heads a column of a wide table."""
    stem = plain(re.sub(r"\d+", "", name))
    is_numbered_item = re.search(r"\d", name) and (stem == "q" or role_of(f"{stem}id") == "item")
    return bool(is_numbered_item or _QUESTION.search(name))


def _is_a_plain_table(names: list[str], export: Export) -> bool:
    options = export.options
    roles = set(map(role_of, names)) - {None, "gold"}
    lists_items = options.label is None and options.item not in names and re.search("[,*]", options.item or "")
    if options.item is not None and not lists_items:
        return options.annotator is not None or "annotator" in roles or export.several_files
    if (
        options.annotator is not None
        and not options.by_source
        and plain(str(options.annotator)) not in map(plain, names)
    ):
        return "," in str(options.annotator)
    annotators = [name for name in names if role_of(re.sub(r"\d+", "", name)) == "annotator"]
    return len(roles) > 1 or len(annotators) > 1 or ("item" in roles and bool(options.label or options.annotator))


def recognises(document: Document, export: Export) -> bool:
    if not isinstance(document, Sheet):
        return False
    names = _columns(document)
    if (time := _time_column(document, names)) is None:
        return False
    rows = [row for _, row in islice(document.rows(), 50)]
    if 2 * sum(bool(_MOMENT.match(row[time] or "")) for row in rows) <= len(rows):
        return False
    email, quiz = _email_column(names, rows), _quiz_columns(names, rows)
    others = [name for name in names if name not in (time, email) and name not in quiz]
    if len(others) < 2 or _is_a_plain_table(others, export):
        return False
    if 2 * sum(map(_is_a_question, others)) >= len(others):
        return True
    if time != names[0] or "item" in map(role_of, others):
        return False
    if _all_fit(_FORM_MOMENT, rows, time) or (email and len(others) > 2):
        return True
    if time[0].isupper() and not any(map(role_of, others)) and export.options.item is None:
        warn(
            f"{document.source.name}: not read as a Google Form, as its headers do not look like questions. "
            "If each row is a respondent, pass --format google-forms."
        )
    return False


def responses(document: Document, export: Export) -> Iterator[Response]:
    sheet = as_sheet(document)
    placed = list(sheet.rows())
    names, rows = _columns(sheet), [row for _, row in placed]
    time, email, quiz = _time_column(sheet, names), _email_column(names, rows), _quiz_columns(names, rows)
    is_dated = time is not None and any(row[time] for row in rows)
    prefix = f"{sheet.source.stem} " if export.several_files else ""
    respondents = []
    for number, (place, row) in enumerate(placed, 1):
        name = (row.get(email) or "").strip().lower() or f"{prefix}response {number}"
        # People add totals and keys under the responses, and those rows have no time.
        reason = "no timestamp" if is_dated and not re.search(r"\d", row[time] or "") else None
        respondents.append(Respondent(place, name, row, reason, Timing(row.get(time))))
    if email is None and export.options.annotator is None:
        export.note("It has no email addresses, so the responses are numbered. --annotator can name a column.")
    questions = {name: name for name in names if name not in (time, email) and name not in quiz}
    return read_questionnaire(Questionnaire(sheet.source.name, sheet.names, questions, respondents, _TICKS), export)
