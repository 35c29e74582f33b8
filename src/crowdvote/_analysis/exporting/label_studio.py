"""Labels as Label Studio tasks with predictions, which fit the project's controls and data."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from crowdvote._analysis.exporting.marks import BOX, SPAN, MarkedItem, marked_items
from crowdvote._core.addresses import shown
from crowdvote._core.coding.ids import MISSING, Coded, Ids, text_of
from crowdvote._core.errors import InputError, OptionError, listed, located, quoted
from crowdvote._core.files import PathLike, local_copy
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._read.document import open_document
from crowdvote._read.platforms.marks import UNNAMED
from crowdvote._read.records import Records
from crowdvote._read.source import opened
from crowdvote._votes.classes import find_classes
from crowdvote._votes.job import YES
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import nearest, numbers_in, scale_values
from crowdvote._votes.tables.frames import build_table
from crowdvote._votes.tables.options import ReadOptions

_TYPES = ("choices", "taxonomy", "rating", "number", "pairwise")
_TEXT_AREA = "textarea"
_MARKING = {SPAN: ("labels",), BOX: ("rectanglelabels", "labels", "rectangle")}  # the usual type first
Choice = str | list[str]  # a name, or a path in a tree


@dataclass(frozen=True)
class Control:
    """The tag that asks a question."""

    to_name: str
    type: str
    choices: dict[str, Choice] = field(default_factory=dict)  # those known, by the label that each is read as
    is_closed: bool = False  # there are no other choices
    takes_several: bool = True
    lowest: float = -np.inf
    highest: float = np.inf

    @classmethod
    def of(cls, tag: ElementTree.Element) -> "Control":
        kind, to_name = tag.tag.lower(), tag.attrib["toName"]
        settings = {name.lower(): value for name, value in tag.attrib.items()}

        def limit(name: str, default: float) -> float:
            [number] = numbers_in(pl.Series([settings.get(name, "")]))
            return default if np.isnan(number) else float(number)

        if kind == "pairwise":  # its results point at the control itself
            return cls(tag.attrib["name"], kind, _by_label(["left", "right", "none"]), True, False)
        if kind == "rating":
            return cls(to_name, kind, lowest=1, highest=limit("maxrating", 5))
        if kind == "number":
            return cls(to_name, kind, lowest=limit("min", -np.inf), highest=limit("max", np.inf))
        is_tree = kind == "taxonomy" or settings.get("allownested", "").lower() == "true"
        choices = _by_label(path if is_tree else path[-1] for path in _paths(tag, []))
        is_dynamic = "$" in settings.get("value", "") or "apiurl" in settings
        return cls(
            to_name, kind, choices, bool(choices) and not is_dynamic, is_tree or settings.get("choice") == "multiple"
        )


def _paths(tag: ElementTree.Element, above: list[str]) -> Iterator[list[str]]:
    for child in tag:
        is_choice = child.tag in ("Choice", "Label")
        path = [*above, child.get("alias") or child.get("value", "")] if is_choice else above
        if is_choice:
            yield path
        yield from _paths(child, path)


def _by_label(choices: Iterable[Choice]) -> dict[str, Choice]:
    return {" / ".join(map(str, choice)) if isinstance(choice, list) else str(choice): choice for choice in choices}


@dataclass
class Project:
    controls: dict[str, Control] = field(default_factory=dict)
    tasks: list[dict[str, Any]] = field(default_factory=list)  # each one's id and data, from an export
    fields: tuple[str, ...] = ()  # that the configuration needs in a task's data

    def read_export(self, paths: Sequence[PathLike]) -> None:
        """Files other than Label Studio's full JSON say nothing of the project, and are passed over."""
        with opened(paths) as sources:
            for source in sources:
                with located(source.name):
                    document = open_document(source, ReadOptions())
                    if isinstance(document, Records) and (document.has("data") or document.has("task", "result")):
                        for _, record in document:
                            self._read_record(record)

    def _read_record(self, record: dict[str, Any]) -> None:
        task = record.get("task") if "result" in record else record
        annotations = [record] if "result" in record else record.get("annotations") or record.get("completions")
        if not isinstance(task, dict) or not isinstance(task.get("data"), dict):
            return
        self.tasks.append({key: task[key] for key in ("id", "data") if task.get(key) is not None})
        for annotation in annotations if isinstance(annotations, list) else ():
            for result in (annotation.get("result") if isinstance(annotation, dict) else None) or ():
                if isinstance(result, dict) and result.keys() >= {"from_name", "to_name", "type"}:
                    control = self.controls.setdefault(result["from_name"], Control(result["to_name"], result["type"]))
                    if isinstance(value := result.get("value"), dict) and isinstance(value.get(control.type), list):
                        control.choices.update(_by_label(value[control.type]))

    def read_config(self, path: PathLike) -> None:
        try:
            with local_copy(path) as file:
                tags = list(ElementTree.fromstring(file.read_bytes()).iter())
        except OSError as error:
            raise InputError(f"{shown(path)}: cannot be read ({error.strerror or error}). Check the path.") from None
        except ElementTree.ParseError as error:
            raise InputError(f"{shown(path)}: this is not a labelling configuration in XML ({error}).") from None
        exported = self.controls
        self.controls = {tag.attrib["name"]: Control.of(tag) for tag in tags if tag.attrib.keys() >= {"name", "toName"}}
        for name, control in self.controls.items():
            if name in exported and not control.is_closed:
                control.choices.update(exported[name].choices)
        values = (tag.get("value", "") for tag in tags if "name" in tag.attrib)
        self.fields = tuple(dict.fromkeys(name for value in values for name in re.findall(r"\$(\w+)", value)))

    def tasks_of(self, items: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Each item's task, by the id or by the field of the data that names the most of them."""
        keys = dict.fromkeys(key for task in self.tasks[:1] for key in task["data"])
        candidates = [{text_of(task.get("id")): task for task in self.tasks}]
        candidates += [{text_of(task["data"].get(key)).strip(): task for task in self.tasks} for key in keys]
        return max(candidates, key=lambda tasks: sum(item in tasks for item in items))


@dataclass(frozen=True)
class Question:
    name: str | None  # None if the votes do not say
    parts: dict[str | None, Outcome]  # by option, if it is a multiple selection


def _questions(outcomes: Outcomes, name: str | None, project: Project) -> list[Question]:
    """`name` is for a lone question, which may be one option of a control."""
    if outcomes.job is None:
        control, _, option = (name or "").partition("=")
        if name not in project.controls and control in project.controls and option:
            return [Question(control, {option: outcomes.first})]
        return [Question(name, {None: outcomes.first})]
    return [
        Question(title, {str(unit)[len(str(title)) + 1 :] or None: outcomes.units[unit] for unit in units})
        for title, _, units in outcomes.asked
    ]


def _control(question: Question, project: Project, shown: str | None, is_alone: bool) -> tuple[str, Control]:
    outcome = next(iter(question.parts.values()))
    types = _MARKING[coordinates] if (coordinates := kind_of(outcome.crowd).edges) else _TYPES
    types = (_TEXT_AREA,) if kind_of(outcome.crowd).is_typed else types
    usable = {name: control for name, control in project.controls.items() if control.type in types}
    if coordinates and question.name not in usable:  # the likeliest type that the project has
        best = min((control.type for control in usable.values()), key=types.index, default=None)
        usable = {name: control for name, control in usable.items() if control.type == best}
    if question.name in usable:
        return str(question.name), usable[str(question.name)]
    if len(usable) == 1 and is_alone:
        return next(iter(usable.items()))
    if project.controls:
        which = "the labels" if question.name is None else quoted(question.name)
        raise InputError(
            f"Label Studio has no control for {which} among {listed(usable)}. "
            "Name the question as its control is named, with --label."
        )
    if coordinates:
        shown = {SPAN: "text", BOX: "image"}[coordinates]
        shown = shown if shown in outcome.decisions.kept else None
    if shown is None:
        raise OptionError("Label Studio needs something to show. Name the items' text or image with --keep.")
    return question.name or "label", Control(shown, kind_of(outcome.crowd).control)


def _spelled(labels: pl.Series, name: str, control: Control) -> list[Choice]:
    """As the project spells them. Label Studio would silently show nothing for any other."""
    if control.type in ("rating", "number") and len(odd := labels.filter(np.isnan(numbers_in(labels)))):
        raise InputError(f"the control {quoted(name)} takes numbers, and the labels include {quoted(odd[0])}.")
    plain: list[Choice] = [label.split(" / ") if control.type == "taxonomy" else label for label in labels]
    if not control.choices:
        return plain
    known = control.choices
    if control.is_closed:  # a node's own name will do, if no other node has it
        paths = [choice for choice in known.values() if isinstance(choice, list)]
        uses = Counter(path[-1] for path in paths)
        known = {path[-1]: path for path in paths if uses[path[-1]] == 1} | known
    found, choices = find_classes(Ids.of(known), labels), list(known.values())
    if control.is_closed and len(odd := labels.filter(found == MISSING)):
        raise InputError(
            f"{listed(odd)} is not among the choices of {quoted(name)} ({listed(control.choices)}).",
            code="label-studio",
        )
    return [label if place == MISSING else choices[place] for label, place in zip(plain, found, strict=True)]


def _answers(question: Question, name: str, control: Control) -> Iterator[tuple[str, list[Any], float | None]]:
    """For each item that has a label: its id, what is chosen, and the confidence of the least sure part."""
    chosen: dict[str, list[Any]] = {}
    confidence: dict[str, float] = {}
    for option, outcome in question.parts.items():
        decisions, classes = outcome.decisions, outcome.crowd.classes
        if isinstance(column := outcome.labels, Coded):
            codes, classes = column.codes, column.ids
        else:
            codes = np.where(np.isnan(column), MISSING, nearest(scale_values(classes), np.nan_to_num(column)))
        names = _spelled(classes.text if option is None else pl.Series([option]), name, control)
        is_yes = (classes.text == YES).to_list()
        for row, (item, code) in enumerate(zip(decisions.items.text, codes.tolist(), strict=True)):
            if code == MISSING:
                continue
            if control.type == "number" and not isinstance(column, Coded):
                chosen[item] = [column[row]]
            else:
                chosen.setdefault(item, []).extend([names[code]] if option is None else names * is_yes[code])
            confidence[item] = np.fmin(confidence.get(item, np.nan), decisions.confidence[row])
    for item, labels in chosen.items():
        yield item, labels, None if np.isnan(confidence[item]) else round(float(confidence[item]), 6)


def _value(name: str, control: Control, item: str, labels: list[Any]) -> dict[str, Any]:
    if len(labels) > 1 and not control.takes_several:
        raise InputError(
            f"the control {quoted(name)} takes one choice, and item {quoted(item)} has {listed(labels)}. "
            'Give the control choice="multiple".',
            code="label-studio",
        )
    if control.type in ("choices", "taxonomy"):
        return {control.type: labels}
    if control.type == _TEXT_AREA:
        return {"text": labels}
    if control.type == "pairwise":
        return {"selected": labels[0]}
    number = round(float(labels[0])) if control.type == "rating" else float(labels[0])
    if not control.lowest <= number <= control.highest:
        raise InputError(
            f"the control {quoted(name)} takes {control.lowest:g} to {control.highest:g}, and item {quoted(item)} has "
            f"{number:g}. Correct the votes or the configuration.",
            code="label-studio",
        )
    return {control.type: number}


def _result(name: str, control: Control, value: dict[str, Any]) -> dict[str, Any]:
    return {"from_name": name, "to_name": control.to_name, "type": control.type, "value": value}


def _place(item: MarkedItem, mark: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a region's value says of its place, and what its result says of the image."""
    if SPAN[0] in mark:
        start, end, text = mark["start"], mark["end"], item.kept.get("text")
        return {"start": start, "end": end} | ({"text": text[start:end]} if text else {}), {}
    width, height = item.size
    left, right = (min(max(100 * x / width, 0), 100) for x in (mark["x"], mark["x"] + mark["width"]))
    top, bottom = (min(max(100 * y / height, 0), 100) for y in (mark["y"], mark["y"] + mark["height"]))
    place = {"x": left, "y": top, "width": right - left, "height": bottom - top, "rotation": 0}
    return place, {"original_width": width, "original_height": height, "image_rotation": 0}


def _results(
    question: Question, name: str, control: Control, project: Project
) -> Iterator[tuple[str, list[dict[str, Any]], float | None]]:
    """For each item that has an answer: its id, its results, and the confidence of the least sure."""
    outcome = next(iter(question.parts.values()))
    if not (coordinates := kind_of(outcome.crowd).edges):
        for item, labels, score in _answers(question, name, control):
            # Label Studio writes nothing for a question with nothing ticked.
            yield item, [_result(name, control, _value(name, control, item, labels))] if labels else [], score
        return
    items, controls = marked_items(outcome, coordinates), {name: control}
    if coordinates == BOX and control.type == "labels":  # one control draws the box, and another labels it
        drawing = [(key, one) for key, one in project.controls.items() if one.type == "rectangle"]
        controls = dict([pair for pair in drawing if pair[1].to_name == control.to_name][:1]) | controls
    found = list({mark["label"] or UNNAMED: 0 for one in items for mark in one.marks})
    spelled = dict(zip(found, _spelled(pl.Series(found, dtype=pl.String), name, control), strict=True))
    for one in items:
        results = []
        for number, mark in enumerate(one.marks):
            place, image = _place(one, mark)
            for key, tag in controls.items():
                value = place if tag.type == "rectangle" else place | {tag.type: [spelled[mark["label"] or UNNAMED]]}
                results.append(
                    {"id": f"{name}{number}", **_result(key, tag, value), **image, "score": mark["confidence"]}
                )
        yield one.id, results, min((mark["confidence"] for mark in one.marks), default=None)


def _own_tasks(outcomes: list[Outcome]) -> dict[str, dict[str, Any]]:
    """From the items' ids and kept columns."""
    tasks: dict[str, dict[str, Any]] = {}
    for decisions in {id(outcome.decisions.items): outcome.decisions for outcome in outcomes}.values():
        table = build_table(
            "polars", {"item": Coded(decisions.items, np.arange(len(decisions.items))), **decisions.kept}
        )
        tasks |= {
            item: {"data": data}
            for item, data in zip(decisions.items.text, json.loads(table.write_json()), strict=True)
        }
    return tasks


def tasks_with_predictions(labelled: Outcomes, project: Project, lone_name: str | None) -> dict[str, dict[str, Any]]:
    questions, outcomes = _questions(labelled, lone_name, project), list(labelled.units.values())
    tasks = _own_tasks(outcomes)
    if project.tasks:
        exported = project.tasks_of(list(tasks))
        if absent := [item for item in tasks if item not in exported]:
            raise InputError(
                f"the export has no task for the items {listed(absent, 3)}. "
                "Questions about each entry of a task's list cannot be written back."
            )
        tasks = {item: exported[item] for item in tasks}
    if lacking := [name for name in project.fields if any(name not in task["data"] for task in tasks.values())]:
        raise InputError(f"the configuration shows {listed(lacking)}, which the items lack. Carry it with --keep.")
    results: dict[str, list[dict[str, Any]]] = {}
    scores: dict[str, float] = {}
    for question in questions:
        name, control = _control(question, project, next(iter(outcomes[0].decisions.kept), None), len(questions) == 1)
        for item, found, score in _results(question, name, control, project):
            results.setdefault(item, []).extend(found)
            if score is not None:
                scores[item] = min(score, scores.get(item, 1.0))

    def predictions(item: str) -> list[dict[str, Any]]:
        score = {"score": scores[item]} if item in scores else {}
        return (
            [{"model_version": f"crowdvote {labelled.method}", **score, "result": results[item]}]
            if item in results
            else []
        )

    return {item: task | {"predictions": predictions(item)} for item, task in tasks.items()}
