"""From each question's coded rows to a Job. Files and tables in memory both end here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import first_appearances
from crowdvote._core.coding.ids import MISSING, Coded, Ids, numbered
from crowdvote._core.errors import InputError, counted, listed, quoted, with_flags
from crowdvote._votes import cleaning
from crowdvote._votes.classes import declared_classes, find_classes
from crowdvote._votes.cleaning import Place, refuse_label
from crowdvote._votes.job import NO, YES, Job, option_question, selections_among
from crowdvote._votes.kind import kind_named, kind_of
from crowdvote._votes.markers import warn_of_suspect_classes
from crowdvote._votes.panel import UNANSWERED
from crowdvote._votes.scale import numbers_of
from crowdvote._votes.tables.cells import containers_in, options_in, ticks_of
from crowdvote._votes.tables.columns import hints_at
from crowdvote._votes.tables.free_text import is_free_text, writers_of
from crowdvote._votes.tables.options import Duplicates, ReadOptions, Scale
from crowdvote._votes.times import Times
from crowdvote._votes.votes import Votes, assemble, counting_votes

_NO_OR_YES = Ids(pl.Series([NO, YES]))

Respelling = Callable[[Coded, list[Any] | None, Scale | None], Coded]  # merges spellings, given the classes and scale


@dataclass(frozen=True)
class Answers:
    """One question's rows."""

    rows: Array | None  # which of the input's they are, if not all
    label: Coded
    candidates: Array  # the other rows are counted in `dropped`
    dropped: Counter[str]
    place: Place
    respell: Respelling = lambda label, classes, scale: label
    order: list[Any] | None = None  # of the labels' own type
    is_guess: bool = False  # a column that nobody named, and that may describe the item
    is_vetted: bool = False  # a platform's reader has found that it is no free text
    soft: pl.Series | None = None  # a SOFT column
    kind: Scale | None = None  # that its export states


@contextmanager
def about(question: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"{with_flags(error)} The question is {quoted(question)}.",)
        raise


def _on_scale(answers: Answers, options: ReadOptions) -> Array:
    labels, kind = answers.label.ids, kind_of(options)
    if options.classes is None:
        return ~kind.is_unreadable(labels) | (answers.order is not None)
    declared = declared_classes(options.classes)
    is_spelled_so = find_classes(declared, labels.text) != MISSING
    return np.asarray(is_spelled_so | (kind.find(declared, labels) != MISSING))


def _are_too_many(options: Coded, answers: int) -> bool:
    return len(options.ids) > max(0.7 * answers, 20)


def why_left_out(
    name: str, item: Coded, annotator: Coded, answers: Answers, options: ReadOptions, questions: int
) -> str | None:
    """Why a question that nobody named has no classes to vote on, if so."""
    answered = answers.candidates & (answers.label.codes >= 0) & (item.codes >= 0)
    if not answered.any():
        return "no answers"
    if answers.kind or (kind_of(options).edges and _on_scale(answers, options).any()):
        return None
    item, label, text = item.at(answered), answers.label.at(answered), answers.label.ids.text
    votes, items = len(label.codes), int(np.count_nonzero(np.bincount(item.codes)))
    lists = containers_in(text)
    if any(isinstance(one, dict | list) for cell in lists for one in (cell if isinstance(cell, list) else [cell])):
        return "records, not classes"
    if lists and options.multiple is None:
        return "lists, which --multiple reads"
    is_full = votes == np.count_nonzero(answers.candidates) or options.multiple is None
    if answers.is_guess and questions > 1 and is_full and votes > items and not hints_at(name, "label"):
        cell = np.empty(len(item.ids), np.int32)
        cell[item.codes] = label.codes
        if (cell[item.codes] == label.codes).all():
            return "the same within each item"
    if answers.order is not None or (options.declares_labels and _on_scale(answers, options).mean() > 0.5):
        return None
    ticks = None if options.multiple is None else ticks_of(text, options.multiple)[1]
    if ticks is not None and len(ticks.codes) > len(text):
        is_free = _are_too_many(ticks, votes)
    else:
        opinions = partial(cleaning.count_opinions, item, label)
        is_free = len(text) > cleaning.MAX_CLASSES or cleaning.are_not_classes(label.ids, votes, items, opinions)
    if not (is_free or answers.is_vetted) and (answers.is_guess or votes > 2):
        cells = writers_of(pl.Series(label.codes), pl.Series(annotator.codes[answered]))
        written = ((one, who, uses) for code, who, uses in cells for one in options_in(text[code], options.multiple))
        never_repeats = answers.is_guess and len(text) == votes and (ticks is None or len(ticks.codes) <= votes)
        is_free = is_free_text(written, name, len(answered), few=7 if never_repeats else None)
    if not is_free:
        return None
    return "free text" if np.isnan(numbers_of(label.ids)).any() else "numbers, which --scale interval reads"


def require_questions(questions: Collection[str], left_out: Mapping[str, str]) -> None:
    if not questions:
        reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in left_out.items())
        raise InputError(f"no question has classes to vote on ({reasons}). Name one with --label.", code="no-classes")


def _is_selection(answers: Answers, options: ReadOptions, questions: int) -> bool:
    is_split_by_reader = answers.is_vetted and (options.all_questions or bool(options.labels))
    if options.multiple is None or is_split_by_reader:
        return False
    text = answers.label.ids.text
    return questions == 1 or text.str.contains(options.multiple, literal=True).any() or bool(containers_in(text))


def _fits(answers: Answers, options: ReadOptions, is_selection: bool) -> bool:
    """Whether the declared classes, or the scale, are meant for this question."""
    if not is_selection:
        return bool(_on_scale(answers, options).any())
    return are_among(ticks_of(answers.label.ids.text, options.multiple)[1].ids.text, options.classes)


class Reading(NamedTuple):
    is_selection: bool
    classes: list[Any] | None
    scale: Scale | None


def readings(
    questions: Mapping[str, Answers], options: ReadOptions, notes: list[str], has_others: bool = False
) -> dict[str, Reading]:
    """How to read each question, as its different labels tell. Declared classes may be meant for others."""
    several = {name for name, answers in questions.items() if _is_selection(answers, options, len(questions))}
    if options.multiple is not None and (single := [name for name in questions if name not in several]):
        notes.append(f"Read as a single choice, as no cell lists several: {listed(single)}.")
    off = [name for name, answers in questions.items() if not _fits(answers, options, name in several)]
    off = off if len(off) < len(questions) or (has_others and options.classes is not None) else []
    if plain := [name for name in off if options.classes is not None or name not in several]:
        what = (
            f"of --kind {options.kind}"
            if options.kind
            else "on the scale"
            if options.classes is None
            else "among the declared classes"
        )
        notes.append(f"Read as plain classes, as no label is {what}: {listed(plain)}.")
    return {
        name: Reading(name in several, *((None, None) if name in off else (options.classes, options.scale)))
        for name in questions
    }


def as_options(ticks: Coded, declared: Ids | None, place: Callable[[int], str]) -> Coded:
    """The ticks among the declared options, or else among all that are ticked, in natural order."""
    ticks = ticks.as_text().sorted()
    if declared is None:
        return ticks
    found = declared.find(ticks.ids.text)
    if len(odd := np.flatnonzero(found[ticks.codes] == MISSING)[:1]):
        raise refuse_label(place(int(odd[0])), ticks.at(odd).to_text()[0], declared, None)
    return ticks.recoded(declared, found)


def are_among(ticks: pl.Series, classes: list[Any] | None) -> bool:
    """Whether the declared classes are meant for the question with these ticks."""
    return classes is not None and bool((find_classes(declared_classes(classes), ticks) != MISSING).any())


def cells_by_option(
    name: str, answers: Answers, classes: list[Any] | None, separator: str | None, rows: int | None = None
) -> dict[str, Array]:
    """For each option of a selection, under its name as a question: which of the different cells tick it."""
    text, declared = answers.label.ids.text, None if classes is None else declared_classes(classes)
    cells, option = ticks_of(text, separator, () if declared is None else set(declared.text))
    if not len(cells) and declared is None:
        raise InputError("nobody ticked an option. Check the column, or declare the options with --classes.")
    option = as_options(
        answers.respell(option, classes, None), declared, lambda tick: answers.place(text[int(cells[tick])])
    )
    if declared is None and rows is not None and _are_too_many(option, rows):
        raise InputError(
            f"it has {len(option.ids):,} different options, such as {listed(option.ids.text, 3)}: it looks like "
            "free text. Choose another with --label, or declare the options with --classes.",
            code="free-text",
        )
    if declared is None:
        warn_of_suspect_classes(option.ids.text, f"question {quoted(name)}")
    return {option_question(name, one): cells[option.codes == code] for code, one in enumerate(option.ids.text)}


def _as_yes_or_no(answers: Votes, ticked: Array) -> Votes:
    """The votes on one option, given which of the `answers`' distinct cells tick it."""
    is_ticked = np.zeros(answers.n_classes, np.int8)
    is_ticked[ticked] = 1
    return replace(answers, label=Coded(_NO_OR_YES, is_ticked[answers.label.codes]), ordered=True)


@dataclass
class JobBuilder:
    item: Coded
    annotator: Coded
    options: ReadOptions
    duplicates: Duplicates
    kept: dict[str, Coded]
    selections: dict[str, tuple[str, ...]] = field(default_factory=dict)  # that a reader has taken apart already
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_in_order: bool = True  # whether the user chose the order of the classes
    times: Times | None = None

    def build(self, questions: Mapping[str, Answers], named: Collection[str]) -> Job:
        """A question that is not `named` is left out if it has no classes."""
        self.annotator = self.annotator.sorted()
        ticks = {name for names in self.selections.values() for name in names}
        for name, answers in questions.items():
            if self._is_unanswered(answers):
                self.left_out[name] = UNANSWERED
            elif name not in ticks and name not in named:
                item, annotator = (
                    one if answers.rows is None else one.at(answers.rows) for one in (self.item, self.annotator)
                )
                if why := why_left_out(name, item, annotator, answers, self.options, len(questions)):
                    self.left_out[name] = why
        questions = {name: answers for name, answers in questions.items() if name not in self.left_out}
        self.selections = selections_among(self.selections, questions)
        require_questions(questions, self.left_out)
        rest = {name: answers for name, answers in questions.items() if name not in ticks and not answers.kind}
        ways = readings(rest, self.options, self.notes, has_others=bool(ticks))
        votes: dict[str, Votes] = {}
        for name, answers in questions.items():
            with about(name):
                if name in ticks:
                    found = {name: self._single(replace(answers, respell=Answers.respell), [NO, YES], None)}
                elif answers.kind:
                    found = {name: self._single(answers, None, answers.kind)}
                elif ways[name].is_selection:
                    found = self._selection(name, answers, ways[name].classes)
                else:
                    found = {name: self._single(answers, ways[name].classes, ways[name].scale)}
            if twice := votes.keys() & found.keys():
                raise InputError(f"two questions are called {listed(twice)}. Rename one.")
            votes |= found
        return Job(votes, self.selections, self.left_out, tuple(self.notes), asked=self.options)

    def _is_unanswered(self, answers: Answers) -> bool:
        """Whether it has answers, but none from the annotators who are used."""
        if not (panel := self.options.panel):
            return False
        annotator = self.annotator if answers.rows is None else self.annotator.at(answers.rows)
        answered = answers.candidates & (answers.label.codes >= 0)
        return bool(answered.any() and not panel.rows(annotator, answered, Counter()).any())

    def _rows_of(self, answers: Answers) -> tuple[Coded, Coded, dict[str, Coded], Times | None]:
        """One question's items, annotators, kept columns and times."""
        if (rows := answers.rows) is None:
            return self.item, self.annotator, self.kept, self.times
        item = self.item.at(rows)
        used = item.codes[first_appearances(item.codes)]
        kept = {name: cells.at(used) for name, cells in self.kept.items()}
        return item.keeping(used), self.annotator.at(rows), kept, None if self.times is None else self.times.at(rows)

    def _single(self, answers: Answers, classes: list[Any] | None, scale: Scale | None) -> Votes:
        item, annotator, kept, times = self._rows_of(answers)
        classes = answers.order if classes is None else classes
        lists = containers_in(answers.label.ids.text) if classes is None and kind_named(scale).takes_labels else []
        if several := [cell for cell in lists if len(cell) > 1]:
            raise InputError(
                f"a cell has several values, such as {quoted(several[0])}. Read them with --multiple.",
                code="several-labels",
            )
        votes = assemble(
            item, annotator, answers.respell(answers.label, classes, scale), self.duplicates, classes, "the answer",
            candidates=answers.candidates, dropped=answers.dropped, scale=scale, place=answers.place,
            is_in_order=self.is_in_order, times=times, panel=self.options.panel, soft=answers.soft,
        )  # fmt: skip
        return replace(votes, kept=kept)

    def _selection(self, name: str, answers: Answers, classes: list[Any] | None) -> dict[str, Votes]:
        item, annotator, kept, times = self._rows_of(answers)
        options = cells_by_option(name, answers, classes, self.options.multiple, len(answers.candidates))
        codes, empty = answers.label.codes, len(answers.label.ids)  # an empty cell is an answer too
        cells = Coded(numbered(empty + 1), np.where(codes < 0, empty, codes))
        dropped, columns = answers.dropped.copy(), {"item": item, "label": cells, "annotator": annotator}
        complete = cleaning.complete_rows(
            columns,
            answers.candidates,
            dropped,
        )
        complete = self.options.panel.rows(annotator, complete, dropped)
        votes = counting_votes(item, annotator, cells, complete, self.duplicates, dropped, times)
        if blanks := np.count_nonzero(votes.label.codes == empty):
            self.notes.append(f"Took {counted(int(blanks), 'empty cell')} of {quoted(name)} as no to every option.")
        self.selections[name] = tuple(options)
        return {option: _as_yes_or_no(replace(votes, kept=kept), ticking) for option, ticking in options.items()}


def warn_of_suspect_votes(job: Job) -> None:
    """Once for the job, what would be said of a single question."""
    open_ended = [
        votes.label.ids
        for votes in job.values()
        if not votes.ordered and kind_of(votes).takes_labels and votes.label.ids.values.dtype == pl.String
    ]
    for classes in {tuple(ids.text): ids.text for ids in open_ended}.values():
        warn_of_suspect_classes(classes, job.source or "the table")
    if all(len(votes) <= votes.n_items for votes in job.values()):
        most = max(job.values(), key=len)
        cleaning.warn_of_lone_votes(len(most), most.n_items, most.n_annotators, job.source)


def by_question(question: Coded) -> dict[str, Array]:
    """Each question's rows, in order. Those with no question are left out."""
    order = np.argsort(question.codes, kind="stable")
    ends = np.cumsum(np.bincount(question.codes + 1, minlength=len(question.ids) + 1))
    return {name: order[ends[code] : ends[code + 1]] for code, name in enumerate(question.ids.text)}
