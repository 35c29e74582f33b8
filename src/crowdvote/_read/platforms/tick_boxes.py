"""The check boxes and radio buttons of MTurk's and SageMaker's forms, which say only whether each is ticked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from crowdvote._read.platforms.export import Form
from crowdvote._read.platforms.response import TickBox, TickBoxes, find_asked

_UNNAMED = "options"
_ANSWERED = 0.9  # of forms, for boxes to pass as radio buttons


def _is_ticked(state: Any) -> bool:
    return str(state).lower() == "true"


def _radio_groups(boxes: list[TickBox], forms: Sequence[TickBoxes], times: Sequence[int]) -> Iterator[list[TickBox]]:
    """Runs of boxes of which no form ticks two, and nearly every form ticks one."""
    runs: list[tuple[list[TickBox], set[int]]] = []
    for box in boxes:
        ticks = {number for number, form in enumerate(forms) if _is_ticked(form.get(box))}
        if not runs or ticks & runs[-1][1] or any(box[1] == value for _, value in runs[-1][0]):
            runs.append(([], set()))
        runs[-1][0].append(box)
        runs[-1][1].update(ticks)
    for run, ticks in runs:
        shown = sum(count for form, count in zip(forms, times, strict=True) if any(box in form for box in run))
        if len(run) > 1 and sum(times[number] for number in ticks) >= _ANSWERED * shown:
            yield run


def _questions(
    by_name: Mapping[str, list[TickBox]], forms: Sequence[TickBoxes], times: Sequence[int]
) -> dict[str, dict[TickBox, str]]:
    """Each question's boxes, and the option that each stands for."""
    questions = {name: {box: box[1] for box in boxes} for name, boxes in by_name.items() if len(boxes) > 1}
    alone = [boxes[0] for boxes in by_name.values() if len(boxes) == 1]
    valueless = {(name, value): name for name, value in alone if value.lower() in ("on", name.lower())}
    if len(valueless) > 1:
        questions.setdefault(_UNNAMED, {}).update(valueless)
    groups = list(_radio_groups([box for box in alone if len(valueless) == 1 or box not in valueless], forms, times))
    for group in groups:
        is_only = len(groups) == 1 and _UNNAMED not in questions
        questions[_UNNAMED if is_only else "+".join(name for name, _ in group)] = {box: box[1] for box in group}
    return questions


def with_boxes_read(forms: list[Form], times: Sequence[int], wanted: Sequence[str]) -> list[Form]:
    """The forms, each sent so many `times`, with their boxes as answers.

    A box in no group is true or false, and so is one that --label names.
    """
    by_name: dict[str, list[TickBox]] = {}
    for box in {box: 0 for form in forms for box in form.boxes}:
        by_name.setdefault(box[0], []).append(box)
    if not by_name:
        return forms
    questions = _questions(by_name, [form.boxes for form in forms], times)
    alone = {".".join(boxes[0]): boxes[0] for boxes in by_name.values() if len(boxes) == 1}
    grouped = {box for options in questions.values() for box in options}
    flags = {name: box for name, box in alone.items() if box not in grouped}
    nameable = alone | {box[0]: box for box in alone.values() if box[0] not in questions}
    for name, option in (find_asked(nameable, one) for one in wanted):
        if name is not None and option == nameable[name][1]:
            questions[name] = {nameable[name]: nameable[name][1]}
        elif name is not None:
            flags[name] = nameable[name]

    def answers(form: TickBoxes) -> dict[str, Any]:
        return {name: form.get(box) for name, box in flags.items()} | {
            name: [option for box, option in options.items() if _is_ticked(form.get(box))]
            for name, options in questions.items()
            if any(box in form for box in options)
        }

    return [replace(form, answers={**form.answers, **answers(form.boxes)}, boxes={}) for form in forms]
