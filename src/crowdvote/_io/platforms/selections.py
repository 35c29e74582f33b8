"""A multiple selection, as a yes-or-no question for each option."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.encoding import encode
from crowdvote._coding.ids import MISSING, Ids, loose_spelling
from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._io import spelling
from crowdvote._io.collector import VoteCollector
from crowdvote._io.platforms.ballots import (
    FEW_BLANKS,
    Option,
    answer_to,
    labels_of,
    of_votes,
    require_classes_only,
    total,
)
from crowdvote._io.platforms.common import Ticks
from crowdvote._io.platforms.question_choice import selected
from crowdvote._io.platforms.table import IS_GIVEN, Responses, Use
from crowdvote._votes.classes import declared_classes, find_classes
from crowdvote._votes.cleaning import require_few_classes


class _Split(list[Any]):
    """An answer that held the separator. It may still be a sentence that somebody typed."""


def split_at(responses: Responses, question: str, separator: str) -> Responses:
    """With the question's answers and gold cut at the separator."""

    def cut(form: Mapping[str, Any]) -> Mapping[str, Any]:
        values = selected(form.get(question))
        if not any(isinstance(value, str) and separator in value for value in values):
            return form
        pieces = (value.split(separator) if isinstance(value, str) else [value] for value in values)
        return {**form, question: _Split(piece for some in pieces for piece in some)}

    return responses.with_forms(replace(one, answers=cut(one.answers), gold=cut(one.gold)) for one in responses.used)


def is_selection(responses: Responses, question: str) -> bool:
    answers = [answer_to(use.form, question) for use in responses.given]
    if any(isinstance(answer, Ticks | _Split) or len(selected(answer)) > 1 for answer in answers):
        return True
    # A lone check box: one value, or nothing.
    values = {label for answer in answers for label in labels_of(answer)}
    blanks = [use for use, answer in zip(responses.given, answers, strict=True) if answer == []]
    return len(values) == 1 and total(blanks) > FEW_BLANKS * total(responses.given)


def options_of(responses: Responses, question: str, collector: VoteCollector) -> dict[str, Option]:
    """Those of --classes if any is ticked. Else in natural order, each spelled as it would be as a class."""
    forms = [(use, use.form.answers) for use in responses.given]
    forms += [(use, use.form.gold) for use in responses.uses(~IS_GIVEN)]
    forms = sorted(forms, key=lambda entry: entry[0].first) + [(use, use.form.gold) for use in responses.given]
    ticks = [(label, use.times) for use, form in forms for label in labels_of(form.get(question))]
    written = pl.Series([label for label, _ in ticks if isinstance(label, str)], dtype=pl.String)
    times = np.array([times for label, times in ticks if isinstance(label, str)], np.int64)
    tidied = spelling.tidy(written)
    is_option = tidied.is_not_null() & ~spelling.is_marker(tidied, collector.options)
    tidied, written, times = tidied.filter(is_option), written.filter(is_option), times[is_option.to_numpy()]
    declared = collector.options.classes
    if declared is not None and (find_classes(declared_classes(declared), tidied) == MISSING).all():
        declared = None  # they are another question's
    notes: list[str] = []
    merged = spelling.merge_spellings(
        encode(tidied), notes, times, replace(collector.options, classes=declared), collector.several_files
    )
    collector.note(*notes)
    options: dict[str, Option] = {}
    for name, label in set(zip(merged.to_text(), written, strict=True)):
        options.setdefault(name, set()).add(label)
    if declared is not None:
        if outside := sorted(options.keys() - set(declared)):
            raise InputError(
                f"an answer to {quoted(question)} ticks {quoted(outside[0])}, which is not among {listed(declared)}. "
                "Add it to --classes, or name it with --missing."
            )
        return {name: options.get(name, set()) for name in declared}
    require_few_classes(len(options), f"the answer to {quoted(question)}")
    names = Ids(pl.Series(list(options), dtype=pl.String))
    return {name: options[name] for name in names.take(names.natural_order()).to_list()}


def find_option(options: Mapping[str, Option], wanted: str, question: str, keep_case: bool) -> str:
    texts = spelling.tidy(pl.Series([wanted, *options]))
    key, *keys = texts if keep_case else loose_spelling(texts)
    if wanted not in options and key not in keys:
        raise InputError(f"nobody selected {quoted(wanted)} for {quoted(question)}. Check its spelling.")
    return wanted if wanted in options else list(options)[keys.index(key)]


def ticked_by(responses: Responses, question: str, options: Mapping[str, Option]) -> pl.Series:
    """Each response's options, or None if it has no answer. What is no option is a marker of no answer."""
    names = {label: name for name, option in options.items() for label in option}

    def ticked(use: Use) -> list[str] | None:
        if (answer := answer_to(use.form, question)) is None:
            return None
        require_classes_only(labels := labels_of(answer), responses, use.first, question)
        found = [names[label] for label in labels if label in names]
        return None if labels and not found else found

    return of_votes(responses, list(map(ticked, responses.given)), pl.List(pl.String))
