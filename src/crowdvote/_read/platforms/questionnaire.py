"""What Qualtrics and Google Forms share: a row per respondent, whose columns are the items."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import FREE_TEXT, Response, Timing
from crowdvote._read.platforms.scales import Block, find_blocks, holds_free_text
from crowdvote._votes.tables.columns import named_column, plain, role_of
from crowdvote._votes.tables.long import shared_start

_ANSWER = "answer"
_UNANSWERED = "-99"  # Qualtrics can write this in any column, so it says nothing about a scale
_NAMES_AN_ITEM = re.compile(r"^\W*which\b|\b(item|post|image|document|sentence|sample|stimulus|clip)\b", re.I)
_NAMES_A_CODER = re.compile(
    r"(?<![a-z])(coder|rater|annotator|reviewer|assessor|observer|your name|initials)(?![a-z])", re.I
)


@dataclass
class Respondent:
    place: str
    name: str
    cells: dict[str, Any]
    reason: str | None = None  # why the row holds no votes
    timing: Timing = field(default_factory=Timing)


@dataclass
class Questionnaire:
    source: str
    columns: list[str]
    questions: dict[str, str]  # the wording of the columns that may hold choices
    respondents: list[Respondent]
    separator: re.Pattern[str]  # between ticked boxes
    supplied: Sequence[str] = ()  # the columns that are not the platform's own, such as embedded data

    @property
    def counting(self) -> list[Respondent]:
        return [one for one in self.respondents if one.reason is None]


def _parts(cell: Any) -> list[str]:
    return cell if isinstance(cell, list) else [] if cell is None else [cell.strip()]


def _listed_selections(cells: set[str], source: str) -> dict[str, list[str]]:
    """Cells such as "a, b". An option may hold a comma too, so each part must also stand in another answer."""
    parts = {cell: cell.split(", ") for cell in cells}
    uses = Counter(part for found in parts.values() for part in set(found))
    joined = {cell: found for cell, found in parts.items() if len(found) > 1}
    selections = {cell: found for cell, found in joined.items() if all(uses[part] > 1 for part in found)}
    if unclear := sorted(cell for cell in joined.keys() - selections if not cells.isdisjoint(joined[cell])):
        warn(f"{source}: {listed(unclear, 3)} counted as a class, but may be several ticked boxes.")
    return selections


def _selections(form: Questionnaire, columns: Sequence[str], export: Export) -> dict[str, list[str]]:
    """The answers in these columns that are several ticked boxes."""
    cells = {cell.strip() for one in form.counting for name in columns if isinstance(cell := one.cells[name], str)}
    joined = {cell: parts for cell in cells if len(parts := form.separator.split(cell)) > 1}
    declared = {name.casefold() for name in export.options.classes or ()}
    found = joined or ({} if declared else _listed_selections(cells, form.source))
    return {cell: parts for cell, parts in found.items() if cell.casefold() not in declared}


def _answer(cell: Any, selections: dict[str, list[str]]) -> Any:
    return selections.get(cell.strip(), cell) if isinstance(cell, str) else cell


def _answers_by_column(form: Questionnaire) -> dict[str, Counter[str]]:
    rows = [one.cells for one in form.counting]
    return {
        name: Counter(
            option.casefold().removesuffix(".0")
            for row in rows
            for part in _parts(row[name])
            for option in form.separator.split(part)
            if option != _UNANSWERED
        )
        for name in form.questions
    }


def _matching(form: Questionnaire, pattern: str) -> list[str]:
    """The column of that name, or those whose name or wording fits a pattern in which only * is special."""
    if pattern in form.columns:
        return [pattern]
    if "*" not in pattern:
        alike = [name for name in form.columns if plain(name) == plain(pattern)]
        return alike if len(alike) == 1 and "," not in pattern else []
    literal = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    by_name = {name: name for name in form.questions}
    for texts in (by_name, form.questions, {name: name for name in form.columns}):
        if found := [name for name, text in texts.items() if fnmatchcase(text.casefold(), literal)]:
            return found
    return []


def _named_columns(form: Questionnaire, wanted: str) -> list[str]:
    if whole := _matching(form, wanted):
        return whole
    found = [_matching(form, part.strip()) for part in wanted.split(",")]
    return list(dict.fromkeys(name for names in found for name in names)) if all(found) else []


def _selector(form: Questionnaire, columns: list[str]) -> str | None:
    """A value of --label that gives exactly these columns."""
    for texts in (columns, [form.questions[name] for name in columns]):
        start = shared_start(texts)
        end = shared_start([text[len(start) :][::-1] for text in texts])[::-1]
        shared = [part for part in re.split(r"\d+|[?:\[\]\n]", texts[0]) if all(part in text for text in texts)]
        for pattern in (f"{start}*{end}", f"{start[:40]}*", *(f"*{part[:40]}*" for part in shared)):
            if len(pattern) <= 60 and pattern.isprintable() and _named_columns(form, pattern) == columns:
                return pattern
    joined = ",".join(columns)
    return joined if joined.isprintable() and _named_columns(form, joined) == columns else None


def _offer(form: Questionnaire, block: Block, answers: dict[str, Counter[str]]) -> str:
    values = sorted({value for name in block.columns for value in answers[name]})
    selector = _selector(form, block.columns)
    what = f"{counted(len(block.columns), 'item')} answered {listed(values, 5)}"
    return f"--label {selector!r} for {what}" if selector else f"{listed(block.columns, 3)} for {what}"


def _require_a_row_per_respondent(form: Questionnaire, block: Block, placed: Collection[str]) -> None:
    """A form can be sent once per item. Then a column names the item, and the rest are different questions."""
    rows = form.counting
    names = (name for name in form.columns if name in form.questions or name in form.supplied or role_of(name))
    columns = {name: [str(one.cells[name]) for one in rows if one.cells[name]] for name in names if name not in placed}
    columns = {name: cells for name, cells in columns.items() if len(cells) == len(rows) > len(set(cells))}
    coder = next((name for name in columns if _NAMES_A_CODER.search(f"{name} {form.questions.get(name)}")), None)
    people = columns.pop(coder) if coder else [one.name for one in rows]
    for name, cells in sorted(columns.items(), key=lambda pair: -len(set(pair[1]))):
        tells_repeats_apart = 3 * len(set(people)) <= 2 * len(set(zip(people, cells, strict=True)))
        is_named_so = role_of(name) == "item" or _NAMES_AN_ITEM.search(form.questions.get(name, ""))
        if tells_repeats_apart or (is_named_so and len(set(cells)) > 1 and not block.worded_alike):
            flags = f"--item {name!r}" + (f" --annotator {coder!r}" if coder else "")
            raise InputError(
                f"each row seems to be about one item, which {quoted(name)} names. Pass {flags}, and give "
                f"--label one of {listed(block.columns)}. If those columns are the items, list them all in --label."
            )


def _found_columns(form: Questionnaire) -> list[str]:
    answers = _answers_by_column(form)
    blocks = find_blocks(form.questions, answers)
    if not blocks:
        raise InputError(
            f"no two of its questions share their choices, so it is unclear what the items are: "
            f"{listed(form.questions or form.columns)}. If each question is an item, list them in --label. "
            "If each row is about one item, name its column with --item and the question with --label."
        )
    if len(blocks) > 1:
        offers = "; ".join(_offer(form, block, answers) for block in blocks[:8])
        raise InputError(
            f"it has several questions. Choose one: {offers}. A comma joins two that are the same. "
            "--all-questions takes them all.",
            code="several-questions",
        )
    block = blocks[0]
    others = [name for name in form.columns if name not in block.columns]
    _require_a_row_per_respondent(form, block, block.columns)
    if len(block.columns) < 3 and not block.worded_alike:
        raise InputError(
            f"{listed(block.columns)} may be two items or two different questions. "
            f"If they are items, choose them: {_offer(form, block, answers)}."
        )
    scale = {value for name in block.columns for value in answers[name]}

    def may_be_an_item(answers: Counter[str]) -> bool:
        return not scale.isdisjoint(answers) or (not block.worded_alike and len(answers) < answers.total())

    if possible_items := [name for name in others if name in answers and may_be_an_item(answers[name])]:
        warn(
            f"{form.source}: left out {listed(possible_items)}, unlike the items in wording or in most answers. "
            "To choose the items yourself, list them in --label."
        )
    return block.columns


def _chosen_columns(form: Questionnaire, wanted: str | None) -> tuple[str, list[str]]:
    """The name under which the answers go, and their columns. `wanted` may end in =OPTION."""
    if wanted is None:
        return _ANSWER, _found_columns(form)
    for question in (wanted, *(wanted[: sign.start()] for sign in re.finditer("=", wanted))):
        if columns := _named_columns(form, question):
            return question, columns
        if question == _ANSWER:
            return question, _found_columns(form)
    raise InputError(
        f"no column fits {quoted(wanted)}. Give --label a list, or a pattern with *, from {listed(form.questions, 40)}."
    )


def _every_block(form: Questionnaire, export: Export) -> dict[str, list[str]]:
    """The columns of each question, under a name that --label takes for them."""
    answers = _answers_by_column(form)
    blocks = find_blocks(form.questions, answers)
    if len(blocks) < 2:
        found = {_ANSWER: _found_columns(form)}
    else:
        placed = {name for block in blocks for name in block.columns}
        found = {}
        for block in blocks:
            _require_a_row_per_respondent(form, block, placed)
            if len(block.columns) > 2 or block.worded_alike:
                found[_selector(form, block.columns) or ",".join(block.columns)] = block.columns
    taken = {name for columns in found.values() for name in columns}
    for name in (name for name in form.questions if name not in taken):
        why = FREE_TEXT.kind if holds_free_text([name], answers) else "not clearly asked of several items"
        export.collector.leave_out(name, why if answers[name] else "no answers")
    return found


def _a_row_per_item(form: Questionnaire, wanted: str, export: Export) -> Iterator[Response]:
    item = named_column(form.columns, wanted, "--item")
    options, annotator = export.options, export.options.annotator
    columns = {}
    for question, found in (_chosen_columns(form, label) for label in export.labels):
        if len(found) > 1:
            raise InputError(f"with --item, a row has one vote. Give --label one of {listed(found, 40)}.")
        columns[question] = found[0]
    if not columns:
        no_questions = {
            plain(name) for name in (annotator, options.question, *options.keep, *dict(options.where)) if name
        }
        columns = {name: name for name in form.questions if name != item and plain(name) not in no_questions}
    selections = {name: _selections(form, [name], export) for name in columns.values()}
    for one in form.counting:
        answers = {question: _answer(one.cells[name], selections[name]) for question, name in columns.items()}
        yield Response(
            one.place, one.cells[item], one.name, answers, data=item_data(export, one.cells), timing=one.timing
        )


def _a_column_per_item(form: Questionnaire, items: list[str], export: Export) -> Iterator[Response]:
    options = export.options
    if items:
        questions = {_ANSWER: items}
    elif options.all_questions:
        questions = _every_block(form, export)
    else:
        questions = dict(_chosen_columns(form, label) for label in export.labels or [None])
    for question, columns in questions.items():
        which = f" of {quoted(question)}" if len(questions) > 1 else ""
        export.note(
            f"Each row is an annotator. The items{which} are {counted(len(columns), 'column')}: {listed(columns)}."
        )
        selections = _selections(form, columns, export)
        data = {name: item_data(export, {"text": form.questions.get(name, name)}) for name in columns}
        for one in form.counting:
            answered = sum(one.cells[name] is not None for name in columns)
            timing = Timing(length=one.timing.length, items=answered or 1)  # one timestamp for all shows no order
            for name in columns:
                answers = {question: _answer(one.cells[name], selections)}
                yield Response(one.place, name, one.name, answers, data=data[name], only_for=answers, timing=timing)
    taken = {name for columns in questions.values() for name in columns}
    if (others := [name for name in form.questions if name not in taken]) and (items or not options.all_questions):
        export.note(f"Left out {counted(len(others), 'other column')}: {listed(others)}.")


def read_questionnaire(form: Questionnaire, export: Export) -> Iterator[Response]:
    options = export.options
    if not form.counting:
        reasons = Counter(one.reason for one in form.respondents)
        dropped = "".join(f"; {reason}: {count:,}" for reason, count in reasons.items())
        raise InputError(f"it has no finished responses{dropped}. Export it again when there are some.")
    if options.annotator is not None and not options.by_source:
        column = named_column(form.columns, str(options.annotator), "--annotator")
        form.questions.pop(column, None)
        for one in form.respondents:
            one.name = one.cells[column]
    yield from (Response(one.place, None, None, reason=one.reason) for one in form.respondents if one.reason)
    items = _named_columns(form, options.item) if options.item else []
    if options.item and len(items) < 2:
        yield from _a_row_per_item(form, options.item, export)
    else:  # --item can list the items, as it does with --format survey
        yield from _a_column_per_item(form, items, export)
