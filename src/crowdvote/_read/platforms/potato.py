"""Potato: the CSV, TSV and JSONL that versions 1 and 2 write, and a user's own state file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import FREE_TEXT, Chosen, Response, Ticks, chosen_field, find_question
from crowdvote._read.records import Records
from crowdvote._read.sheet import Sheet
from crowdvote._read.source import Source
from crowdvote._votes.tables.columns import role_of

TITLE = "a Potato export"
_STATE = "instance_id_to_label_to_value"
_BESIDE = ("annotation_order.txt", "assigned_user_data.json", "task_assignment.json")
_OLD_JOIN = ":::"
_VALUE_INPUTS = ("select-one", "slider", "number", "selection", "scale_value", "")
_TEXT_INPUTS = ("text_box", "free_response", "justification")
_TICKED, _UNTICKED = ("true", "on"), ("false", "")
Inputs = dict[str, dict[str, Any]]  # each scheme's inputs, and their values


@dataclass
class _Annotation:
    place: str
    record: dict[str, Any]
    item: Any
    user: Any
    inputs: Inputs


def files_with_votes(sources: list[Source]) -> list[Source]:
    """An output folder also holds who was assigned what, and a file that joins those of the users' folders."""
    paths = [Path(source.name).absolute() for source in sources]
    outputs = {path.parent.parent for path in paths if path.name in ("annotated_instances.jsonl", "user_state.json")}
    return [
        source
        for source, path in zip(sources, paths, strict=True)
        if not outputs or not (path.name in _BESIDE or (path.stem == "annotated_instances" and path.parent in outputs))
    ]


def _text(value: Any) -> str:
    """pandas writes the 1 of a column with gaps as 1.0."""
    return "" if value is None else re.sub(r"^(-?\d+)\.0$", r"\1", text_of(value).strip())


def _is_own_name(option: str, value: Any) -> bool:
    return _text(value).rpartition(_OLD_JOIN)[2].casefold() == _text(option).casefold()


def _scheme_and_input(column: str, cell: str) -> tuple[str, str]:
    if _OLD_JOIN not in column and column.endswith(f".{cell.strip()}"):  # either name may hold a dot
        return column.removesuffix(f".{cell.strip()}"), cell.strip()
    scheme, _, option = column.partition(_OLD_JOIN if _OLD_JOIN in column else ".")
    return scheme, option


def _user_column(sheet: Sheet) -> str | None:
    return sheet.column("user_id") or sheet.column("user")


def _is_flat_export(sheet: Sheet) -> bool:
    if not sheet.has("instance_id") or _user_column(sheet) is None:
        return False
    if any(_OLD_JOIN in name for name in sheet.names):
        return True
    dotted = [name for name in sheet.names if "." in name]
    schemes = {name.partition(".")[0] for name in dotted}
    if not dotted or any(role_of(name) == "label" for name in sheet.names if name not in schemes):
        return False
    for given in _by_scheme(islice(_from_table(sheet), 200)).values():
        cells = [pair for inputs in given for pair in inputs.items()]
        if any(option in ("select-one", "slider") or _is_own_name(option, value) for option, value in cells):
            return True
        if len(dict(cells)) > 1 and _are_shortcuts(given):
            return True
    return any(name.endswith("._spans") for name in dotted)


def recognises(document: Document, export: Export) -> bool:
    if not isinstance(document, Records):
        return _is_flat_export(document)
    return (
        document.has(_STATE)
        or document.has("label_annotations", "span_annotations")
        or any(
            {"instance_id", "user_id"} <= record.keys()
            and isinstance(labels := record.get("labels"), dict)
            and (record.keys() & {"spans"} or (labels and all(isinstance(one, dict) for one in labels.values())))
            for record in document.first
        )
    )


def _from_table(sheet: Sheet) -> Iterator[_Annotation]:
    item, user = sheet.require("instance_id"), _user_column(sheet) or sheet.require("user_id")
    columns = [name for name in sheet.names if "." in name or _OLD_JOIN in name]
    for place, row in sheet.rows():
        inputs: Inputs = {}
        for column in (name for name in columns if row[name] is not None):
            scheme, option = _scheme_and_input(column, row[column])
            if scheme != "span_annotation" and not option.startswith("_"):
                inputs.setdefault(scheme, {})[option] = row[column]
        # Where an old server kept several choices of a radio, a column of the scheme's name has the last.
        inputs |= {scheme: {row[scheme]: row[scheme]} for scheme in inputs if row.get(scheme) is not None}
        yield _Annotation(place, row, row[item], row[user], inputs)


def _inputs(labels: Any) -> Inputs:
    if isinstance(labels, dict):
        return {scheme: given if isinstance(given, dict) else {"": given} for scheme, given in labels.items()}
    inputs: Inputs = {}
    for label, value in labels or []:
        inputs.setdefault(label["schema"], {})[label["name"]] = value
    return inputs


def _from_records(records: Records) -> Iterator[_Annotation]:
    for place, record in records.rows():
        if _STATE in record:
            for item, labels in record[_STATE].items():
                yield _Annotation(place, record, item, record["user_id"], _inputs(labels))
        elif "label_annotations" in record and "user_id" not in record:  # version 1 names the user by the folder
            user = Path(records.source.name).absolute().parent.name
            yield _Annotation(place, record, record["id"], user, _inputs(record["label_annotations"]))
        else:
            labels = record["label_annotations"] if "label_annotations" in record else record["labels"]
            yield _Annotation(place, record, record["instance_id"], record["user_id"], _inputs(labels))


def _by_scheme(annotations: Iterable[_Annotation]) -> dict[str, list[dict[str, str]]]:
    """What each annotation gave for a scheme, less its free text."""
    schemes: dict[str, list[dict[str, str]]] = {}
    for scheme, inputs in (pair for one in annotations for pair in one.inputs.items()):
        if given := {option: _text(value) for option, value in inputs.items() if option not in _TEXT_INPUTS}:
            schemes.setdefault(scheme, []).append(given)
    return schemes


def _are_shortcuts(given: list[dict[str, str]]) -> bool:
    """Before 2.3, a chosen option holds its own key. So may a grid's rows by chance, but they are all filled."""
    keys = {pair for inputs in given for pair in inputs.items() if not _is_own_name(*pair)}
    is_one_to_one = len(keys) == len(dict(keys)) == len({key for _, key in keys if len(key) == 1})
    return is_one_to_one and min(map(len, given)) < max(2, len(set().union(*given)))


def _is_choice(given: list[dict[str, str]]) -> bool:
    """Whether a scheme's inputs are its options, rather than fields or rows of a grid that each hold a value."""
    pairs = {pair for inputs in given for pair in inputs.items()}
    are_ticks = all(_is_own_name(option, value) or value.lower() in _TICKED + _UNTICKED for option, value in pairs)
    return dict(pairs).keys().isdisjoint(_VALUE_INPUTS) and (are_ticks or _are_shortcuts(given))


def _refuse_stray_values(scheme: str, annotations: list[_Annotation]) -> None:
    """One edited cell would make the options of a choice pass for the rows of a grid."""
    cells = [(one.place, *pair) for one in annotations for pair in one.inputs.get(scheme, {}).items()]
    strays = [cell for cell in cells if cell[1] not in _TEXT_INPUTS and not _is_own_name(*cell[1:])]
    if strays and 2 * len(strays) < sum(_is_own_name(*cell[1:]) for cell in cells if cell[1]):
        place, option, value = strays[0]
        raise InputError(
            f"{place} has {quoted(value)} for the option {quoted(option)} of {quoted(scheme)}. "
            "Write the option's name there, or nothing."
        )


def _answers(inputs: Inputs, choices: set[str], wanted: Sequence[str]) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    for scheme, given in inputs.items():
        for option, value in given.items():
            question = scheme if option in (*_VALUE_INPUTS, "text_box") else f"{scheme}.{option}"
            if option in _TEXT_INPUTS:  # free text is a question only if the user names it
                answers[question] = value if any(find_question([question], one) for one in wanted) else FREE_TEXT
            elif scheme not in choices:
                answers[question] = value if isinstance(value, list | dict) else _text(value)
            elif _is_own_name(option, value) or _text(value).lower() not in _UNTICKED:
                answers.setdefault(scheme, Chosen()).append(re.sub(r"^scale_(?=\d+$)", "", option))
    return answers


def _note_machines(annotations: list[_Annotation], export: Export) -> None:
    origins = {str(one.user): one.record.get("annotator_origin") for one in annotations}
    kinds = {user: origin.get("kind") if isinstance(origin, dict) else origin for user, origin in origins.items()}
    if machines := [user for user, kind in kinds.items() if kind not in (None, "human")]:
        export.note(f"Included the votes of {listed(machines)}, which Potato marks as machines.")


def responses(document: Document, export: Export) -> Iterator[Response]:
    options = export.options
    annotations = list(_from_records(document) if isinstance(document, Records) else _from_table(document))
    if not export.several_files and not any(one.inputs for one in annotations):
        raise InputError("it has no answers to a choice or rating, and spans are not classes. Export another task.")
    schemes = _by_scheme(annotations)
    choices = {scheme for scheme, found in schemes.items() if _is_choice(found)}
    for scheme in schemes.keys() - choices:
        _refuse_stray_values(scheme, annotations)
    answers = [_answers(one.inputs, choices, export.labels) for one in annotations]
    # Check boxes with nothing ticked are left out. Only a multiple selection shows that a scheme has boxes.
    boxes = {scheme for given in answers for scheme in choices if len(given.get(scheme, ())) > 1}
    _note_machines(annotations, export)
    for one, given in zip(annotations, answers, strict=True):
        is_own = options.item in (None, "instance_id")
        item = one.item if is_own else chosen_field(one.record, str(options.item), "--item")
        unticked = {scheme: Ticks() for scheme in sorted(boxes - given.keys()) if given}
        data = None if _STATE in one.record else item_data(export, one.record)
        yield Response(one.place, item, one.user, given | unticked, data=data)
