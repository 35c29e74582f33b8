"""Choosing the one question of an export whose answers are the votes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._tables.columns import plain

_DECORATION = re.compile(r"^(answer\.|output:)|\.(labels?|responses)$", re.I)


@dataclass(frozen=True)
class NotAClass:
    """Stands for an answer that cannot be a vote, and says why."""

    kind: str = "spans, drawings or the like"
    remedy: str = "Export a classification task with its answers."


RANKING = NotAClass("rankings")
FREE_TEXT = NotAClass("free text")


def selected(answer: Any) -> list[Any]:
    values = answer if isinstance(answer, list) else [answer]
    kept = [value for value in values if value is not None and not (isinstance(value, str) and not value.strip())]
    return [NotAClass() if isinstance(value, list | dict) else value for value in kept]


def find_question(questions: Iterable[str], wanted: str) -> str | None:
    names = list(questions)
    if wanted in names:
        return wanted
    names = [name for name in names if name.count("=") == wanted.count("=")]  # q=1 is not a spelling of q1
    alike = [name for name in names if plain(_DECORATION.sub("", name)) == plain(_DECORATION.sub("", wanted))]
    return alike[0] if len(alike) == 1 else None


def find_asked(questions: Iterable[str], wanted: str | None) -> tuple[str | None, str | None]:
    """The question that --label names, and the option if it is QUESTION=OPTION. Either may hold an equals sign."""
    names, text = list(questions), wanted or ""
    readings = [(text, None), *((text[: sign.start()], text[sign.end() :]) for sign in re.finditer("=(?=.)", text))]
    found = ((find_question(names, name), option) for name, option in readings if name)
    return next(((question, option) for question, option in found if question is not None), (None, None))


def is_named(question: str, wanted: Iterable[str]) -> bool:
    return any(find_asked([question], name)[0] is not None for name in wanted)


def obstacle_in(answers: list[list[Any]]) -> NotAClass | None:
    """What keeps a question's answers from being classes."""
    filled = [values for values in answers if values]
    others = [next((value for value in values if isinstance(value, NotAClass)), None) for values in filled]
    if all(others):
        return others[0]
    orders = {tuple(map(str, values)) for values in answers}
    return RANKING if len(orders) > 1 and len({tuple(sorted(order)) for order in orders}) == 1 else None


def _refusal(obstacles: Mapping[str, NotAClass]) -> str:
    names: dict[str, list[str]] = {}
    for name, obstacle in obstacles.items():
        names.setdefault(obstacle.kind, []).append(name)
    return "".join(f" The answers to {listed(group)} are {kind}." for kind, group in names.items())


class Questions:
    """Those of an export that have answers. A form maps questions to answers."""

    def __init__(self, forms: Iterable[Mapping[str, Any]]) -> None:
        answers: dict[str, list[list[Any]]] = {}
        for form in forms:
            for name, answer in form.items():
                if (values := selected(answer)) or answer == []:
                    answers.setdefault(name, []).append(values)
        verdicts = {name: obstacle_in(given) for name, given in answers.items() if any(given)}
        self._obstacles = {name: obstacle for name, obstacle in verdicts.items() if obstacle}
        self._usable = [name for name in verdicts if name not in self._obstacles]

    def choose(self, wanted: str | None) -> tuple[str, str | None]:
        """The question, and the one option of it to read as yes or no."""
        questions, obstacles = self._usable, self._obstacles
        if not questions:
            remedy = next((one for one in obstacles.values() if one.remedy != NotAClass.remedy), NotAClass()).remedy
            raise InputError(f"it has no answer that is a class.{_refusal(obstacles)} {remedy}")
        if wanted is None:
            if len(questions) > 1:
                raise InputError(
                    f"it has several questions: {listed(questions, 40)}. "
                    "Choose with --label, or take them all with --all-questions."
                )
            return questions[0], None
        question, option = find_asked(questions, wanted)
        if question is not None:
            return question, option
        unusable, _ = find_asked(obstacles, wanted)
        cause = "" if unusable is None else _refusal({unusable: obstacles[unusable]})
        raise InputError(
            f"no answer to {quoted(wanted)} is a class.{cause} Give --label one of {listed(questions, 40)}."
        )
