"""One question of an export: what its distinct answers select, and whether they can be votes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import loose_spelling, text_of
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._read import spelling
from crowdvote._read.collector import NO_ROW, VoteCollector
from crowdvote._read.platforms.export import HAS_PARTS, IS_VOTE, PART, Form, Responses
from crowdvote._read.platforms.response import FREE_TEXT, NOT_A_CLASS, RANKING, Chosen, NotAClass, Ticks, find_asked
from crowdvote._votes.classes import declared_classes
from crowdvote._votes.cleaning import require_few_classes
from crowdvote._votes.questions import are_among, as_options
from crowdvote._votes.tables.cells import options_in
from crowdvote._votes.tables.columns import matching
from crowdvote._votes.tables.free_text import is_free_text, writers_of
from crowdvote._votes.tables.options import ReadOptions

FEW_BLANKS = 0.1  # of responses
USUAL_REMEDY = "Export a classification task with its answers."
NO_ANSWERS = NotAClass("no answers")


class Answer(NamedTuple):
    value: Any  # as the export has it
    labels: list[Any]  # text, or NotAClass
    is_given: bool  # even if with nothing ticked
    form: int
    times: int
    first: int  # row


def total(answers: Iterable[Answer]) -> int:
    return sum(answer.times for answer in answers)


def _selected(value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    kept = [one for one in values if one is not None and not (isinstance(one, str) and not one.strip())]
    return [NOT_A_CLASS if isinstance(one, list | dict) else one for one in kept]


def _obstacle(answers: list[list[Any]]) -> NotAClass | None:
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


def choose(forms: Iterable[Form], wanted: Sequence[str], is_job: bool) -> Iterator[tuple[str, str | None]]:
    """For each name, its question and the one option to read as yes or no. With no names, the only question."""
    answers: dict[str, list[list[Any]]] = {}
    for form in forms:
        for name, value in form.answers.items():
            if (values := _selected(value)) or value == []:
                answers.setdefault(name, []).append(values)
    verdicts = {name: _obstacle(given) for name, given in answers.items() if any(given)}
    obstacles = {name: obstacle for name, obstacle in verdicts.items() if obstacle}
    if not (usable := [name for name in verdicts if name not in obstacles]):
        remedy = next((one.remedy for one in obstacles.values() if one.remedy), USUAL_REMEDY)
        raise InputError(f"it has no answer that is a class.{_refusal(obstacles)} {remedy}", code="no-classes")
    if not wanted and len(usable) > 1:
        raise InputError(
            f"it has several questions: {listed(usable, 40)}. "
            "Choose with --label, or take them all with --all-questions.",
            code="several-questions",
        )
    if not wanted:
        yield usable[0], None
    for name in wanted:
        question, option = find_asked(usable, name)
        if question is None and (fitting := matching(usable, name)):
            if len(fitting) > 1 and not is_job:
                raise InputError(
                    f"{quoted(name)} fits several questions: {listed(fitting, 40)}. Repeat --label for each.",
                    code="several-questions",
                )
            yield from ((one, None) for one in fitting)
            continue
        if question is None:
            unusable, _ = find_asked(obstacles, name)
            cause = "" if unusable is None else _refusal({unusable: obstacles[unusable]})
            remedy = (unusable and obstacles[unusable].remedy) or f"Give --label one of {listed(usable, 40)}."
            raise InputError(
                f"no answer to {quoted(name)} is a class.{cause} {remedy}",
                code="no-classes",
            )
        yield question, option


@dataclass(frozen=True)
class Question:
    name: str
    responses: Responses
    options: ReadOptions

    @classmethod
    def among(cls, responses: Responses, name: str, options: ReadOptions) -> Self:
        """With the responses that were asked it, or with their parts if it is asked of each part."""
        if any(form.only_for is not None for form in responses.forms):
            responses = responses.where(responses.each(lambda one: one.only_for is None or name in one.only_for, bool))
        part = pl.col("part")
        if not any(name in responses.forms[use.form].answers for use in responses.uses(part == PART)):
            return cls(name, responses.where(part != PART), options)
        rows = responses.rows.filter(pl.col("reason").ne_missing(NO_ROW), part != HAS_PARTS)
        return cls(name, replace(responses, rows=rows.with_columns(item=pl.when(part == PART).then("item"))), options)

    def _is_joined(self, value: Any) -> bool:
        return (separator := self.options.multiple) is not None and any(
            isinstance(one, str) and separator in one for one in _selected(value)
        )

    def _labels_in(self, value: Any) -> list[Any]:
        values = _selected(value)
        if separator := self.options.multiple:
            classes = self.options.classes or ()
            values = [
                part
                for one in values
                for part in (options_in(one, separator, classes) if isinstance(one, str) else [one])
            ]
        return [one if isinstance(one, NotAClass) else text_of(one) for one in values]

    def _answers(self, rows: pl.Expr) -> Iterator[Answer]:
        for use in self.responses.uses(rows):
            form = self.responses.forms[use.form]
            value = form.answers.get(self.name)
            yield Answer(value, self._labels_in(value), value is not None or form.blank_is_unticked, *use)

    @cached_property
    def answers(self) -> list[Answer]:
        """The distinct answers of the responses that are votes."""
        return list(self._answers(IS_VOTE))

    @cached_property
    def labels(self) -> set[Any]:
        return {label for answer in self.answers for label in answer.labels}

    @cached_property
    def gold(self) -> pl.DataFrame:
        """The item and the right labels of each response that has them."""

        def classes(form: Form) -> list[str] | None:
            labels = self._labels_in(form.gold[self.name])
            return [label for label in labels if isinstance(label, str)] or (None if labels else [])

        golden = self.responses.where(self.responses.each(lambda form: form.gold.get(self.name) is not None, bool))
        return golden.rows.select("item", labels=golden.each(classes, pl.List(pl.String))).drop_nulls("labels")

    def why_not(self) -> NotAClass | None:
        """Why its answers cannot be votes."""
        if not self.labels:
            return NO_ANSWERS
        if obstacle := _obstacle([answer.labels for answer in self.answers if answer.labels or answer.value == []]):
            return obstacle
        if not self.options.is_typed and self.labels.isdisjoint(self.options.classes or ()) and self._is_typed():
            return FREE_TEXT
        labels = (label for answer in self.answers for label in answer.labels)
        return next((NotAClass(f"in part {one.kind}") for one in labels if isinstance(one, NotAClass)), None)

    def _is_typed(self) -> bool:
        if any(isinstance(answer.value, Chosen) and not self._is_joined(answer.value) for answer in self.answers):
            return False
        rows = self.responses.rows.select("form", "annotator", "reason").filter(IS_VOTE)
        labels = {answer.form: answer.labels for answer in self.answers}
        forms = writers_of(rows["form"], rows["annotator"])
        texts = ((one, who, uses) for form, who, uses in forms for one in labels[form] if isinstance(one, str))
        return is_free_text(texts, self.name, len(rows))

    def is_selection(self) -> bool:
        options, answers = self.options, self.answers
        if options.multiple is not None and not options.all_questions and len(options.labels) < 2:
            return True
        if any(isinstance(one.value, Ticks) or len(one.labels) > 1 or self._is_joined(one.value) for one in answers):
            return True
        # A lone check box: one value, or nothing.
        blanks = (answer for answer in answers if answer.is_given and answer.value in (None, []))
        return len(self.labels) == 1 and total(blanks) > FEW_BLANKS * total(answers)

    def find_options(self, wanted: Sequence[str], collector: VoteCollector) -> tuple[list[str], dict[str, str]]:
        """The options that are `wanted`, or else all in order, and the option that each label spells."""
        ticks = [(label, answer.times) for answer in self.answers for label in answer.labels]
        ticks += [(label, 1) for labels in self.gold["labels"].to_list() for label in labels]
        if not self.options.is_job:  # an option that only dropped rows tick is no misspelling
            ticks += [(label, 0) for answer in self._answers(~IS_VOTE) for label in answer.labels]
        table = pl.DataFrame(
            [tick for tick in ticks if isinstance(tick[0], str)], {"label": pl.String, "times": pl.Int64}, orient="row"
        )
        tidied = spelling.tidy(table["label"])
        is_option = tidied.is_not_null() & ~spelling.is_marker(tidied, self.options)
        table, tidied = table.filter(is_option), tidied.filter(is_option)
        classes = self.options.classes if self.options.is_job and are_among(tidied, self.options.classes) else None
        options, times = replace(self.options, classes=classes), np.asarray(table["times"])
        merged = spelling.merge_spellings(encode(tidied), collector.notes, times, options, collector.several_files)
        declared = None if classes is None else declared_classes(classes)
        merged = as_options(merged, declared, lambda tick: f"an answer to {quoted(self.name)}")
        if declared is None and not wanted:
            require_few_classes(len(merged.ids), f"the answer to {quoted(self.name)}")
        found = merged.ids.to_list()
        chosen = [self._option(found, name) for name in wanted] or found
        return list(dict.fromkeys(chosen)), dict(zip(table["label"], merged.to_text(), strict=True))

    def _option(self, options: list[str], wanted: str) -> str:
        texts = spelling.tidy(pl.Series([wanted, *options]))
        key, *keys = texts if self.options.keep_case else loose_spelling(texts)
        if wanted not in options and key not in keys:
            raise InputError(f"nobody selected {quoted(wanted)} for {quoted(self.name)}. Check its spelling.")
        return wanted if wanted in options else options[keys.index(key)]
