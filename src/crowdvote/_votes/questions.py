"""From each question's coded rows to a Job. Files and tables in memory both end here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._coding.encoding import first_appearances
from crowdvote._coding.ids import MISSING, Coded, Ids
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, counted, listed, quoted, with_flags
from crowdvote._tables.cells import containers_in, is_wordy
from crowdvote._tables.columns import hints_at
from crowdvote._tables.options import Duplicates, ReadOptions, Scale
from crowdvote._votes import cleaning
from crowdvote._votes.classes import declared_classes, find_classes
from crowdvote._votes.job import NO, YES, Job, option_question
from crowdvote._votes.markers import warn_of_doubtful_classes
from crowdvote._votes.on_scale import Place, numbers_of, off_scale, refuse_label
from crowdvote._votes.selections import as_yes_or_no, ticks_of
from crowdvote._votes.times import Times
from crowdvote._votes.votes import Votes, assemble, counting_votes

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
    is_vetted: bool = False  # a platform says that it is no free text


@contextmanager
def _about(question: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"{with_flags(error)} The question is {quoted(question)}.",)
        raise


@dataclass
class JobBuilder:
    item: Coded
    annotator: Coded
    options: ReadOptions
    duplicates: Duplicates
    classes: list[Any] | None
    kept: dict[str, Coded]
    selections: dict[str, tuple[str, ...]] = field(default_factory=dict)  # that a reader has taken apart already
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    is_in_order: bool = True  # whether the user chose the order of `classes`
    times: Times | None = None

    def build(self, questions: Mapping[str, Answers], named: Collection[str]) -> Job:
        """A question that is not `named` is left out if it has no classes."""
        self.annotator = self.annotator.sorted()
        options = {name for names in self.selections.values() for name in names}
        rest = {}
        for name, own in questions.items():
            if name not in options:
                if name not in named and (why := self._why_not(name, own, len(questions))):
                    self.left_out[name] = why
                else:
                    rest[name] = own
        several = {name for name, own in rest.items() if self._is_selection(own, len(rest))}
        if self.options.multiple is not None and (single := [name for name in rest if name not in several]):
            self.notes.append(f"Read as a single choice, as no cell lists several: {listed(single)}.")
        off = [name for name, own in rest.items() if not self._fits(own, name in several)]
        off = off if len(off) < len(rest) or (options and self.classes is not None) else []
        if plain := [name for name in off if self.classes is not None or name not in several]:
            what = "on the scale" if self.classes is None else "among the declared classes"
            self.notes.append(f"Read as plain classes, as no label is {what}: {listed(plain)}.")
        votes: dict[str, Votes] = {}
        for name, own in questions.items():
            if name in self.left_out:
                continue
            classes, scale = (None, None) if name in off else (self.classes, self.options.scale)
            with _about(name):
                if name in options:
                    found = {name: self._single(replace(own, respell=Answers.respell), [NO, YES], None)}
                elif name in several:
                    found = self._selection(name, own, classes)
                else:
                    found = {name: self._single(own, classes, scale)}
            if twice := votes.keys() & found.keys():
                raise InputError(f"two questions are called {listed(twice)}. Rename one.")
            votes |= found
        if not votes:
            reasons = "; ".join(f"{quoted(name)}: {why}" for name, why in self.left_out.items())
            raise InputError(f"no question has classes to vote on ({reasons}). Name one with --label.")
        return Job(votes, self.selections, self.left_out, tuple(self.notes), asked=self.options)

    def _who(self, own: Answers) -> tuple[Coded, Coded]:
        return (
            (self.item, self.annotator) if own.rows is None else (self.item.at(own.rows), self.annotator.at(own.rows))
        )

    def _times(self, own: Answers) -> Times | None:
        return self.times if self.times is None or own.rows is None else self.times.at(own.rows)

    def _why_not(self, name: str, own: Answers, questions: int) -> str | None:
        item, _ = self._who(own)
        answered = own.candidates & (own.label.codes >= 0) & (item.codes >= 0)
        if not answered.any():
            return "no answers"
        item, label, text = item.at(answered), own.label.at(answered), own.label.ids.text
        votes, items = len(label.codes), int(np.count_nonzero(np.bincount(item.codes)))
        lists = containers_in(text)
        if any(isinstance(one, dict | list) for cell in lists for one in (cell if isinstance(cell, list) else [cell])):
            return "records, not classes"
        if lists and self.options.multiple is None:
            return "lists, which --multiple reads"
        is_full = votes == np.count_nonzero(own.candidates) or self.options.multiple is None
        if own.is_guess and questions > 1 and is_full and votes > items and not hints_at(name, "label"):
            cell = np.empty(len(item.ids), np.int32)
            cell[item.codes] = label.codes
            if (cell[item.codes] == label.codes).all():
                return "the same within each item"
        if (self.classes is not None or self.options.scale is not None) and self._on_scale(own).mean() > 0.5:
            return None
        if own.order is not None:
            return None
        if self.options.multiple is not None and (ticks := ticks_of(text, self.options.multiple)[1]).codes.size > len(
            text
        ):
            is_free = len(ticks.ids) > max(0.7 * votes, 20) or (is_wordy(ticks.ids.text, 3) and len(ticks.ids) >= votes)
        else:
            is_unrepeated = len(text) == votes > 2 * (not own.is_guess) and (
                is_wordy(text, 2) or (own.is_guess and len(text) > 7)
            )
            is_free = (is_unrepeated and not own.is_vetted) or len(text) > cleaning.MAX_CLASSES
            is_free |= cleaning.is_free_text(label.ids, votes, items, partial(cleaning.count_opinions, item, label))
        if not is_free:
            return None
        return "free text" if np.isnan(numbers_of(label.ids)).any() else "numbers, which --scale interval reads"

    def _on_scale(self, own: Answers) -> Array:
        if self.classes is None:
            return ~off_scale(own.label.ids, None, self.options.scale) | (own.order is not None)
        declared = declared_classes(self.classes)
        is_spelled_so = find_classes(declared, own.label.ids.text) != MISSING
        return np.asarray(is_spelled_so | ~off_scale(own.label.ids, declared, self.options.scale))

    def _fits(self, own: Answers, is_selection: bool) -> bool:
        """Whether the declared classes, or the scale, are meant for this question."""
        if not is_selection:
            return bool(self._on_scale(own).any())
        if self.classes is None:
            return False
        options = ticks_of(own.label.ids.text, self.options.multiple)[1].ids.text
        return bool((find_classes(declared_classes(self.classes), options) != MISSING).any())

    def _is_selection(self, own: Answers, questions: int) -> bool:
        is_settled = own.is_vetted and (
            self.options.all_questions or bool(self.options.labels)
        )  # by the platform's reader
        if (separator := self.options.multiple) is None or is_settled:
            return False
        text = own.label.ids.text
        return questions == 1 or text.str.contains(separator, literal=True).any() or bool(containers_in(text))

    def _own_items(self, own: Answers) -> tuple[Coded, Coded, dict[str, Coded]]:
        item, annotator = self._who(own)
        if own.rows is None:
            return item, annotator, self.kept
        used = item.codes[first_appearances(item.codes)]
        return item.keeping(used), annotator, {name: cells.at(used) for name, cells in self.kept.items()}

    def _single(self, own: Answers, classes: list[Any] | None, scale: Scale | None) -> Votes:
        item, annotator, kept = self._own_items(own)
        classes = own.order if classes is None else classes
        if several := [cell for cell in containers_in(own.label.ids.text) if len(cell) > 1 and classes is None]:
            raise InputError(f"a cell has several values, such as {quoted(several[0])}. Read them with --multiple.")
        votes = assemble(
            item, annotator, own.respell(own.label, classes, scale), self.duplicates, classes, "the answer",
            candidates=own.candidates, dropped=own.dropped, scale=scale, place=own.place,
            is_in_order=self.is_in_order, times=self._times(own),
        )  # fmt: skip
        return replace(votes, kept=kept)

    def _selection(self, name: str, own: Answers, classes: list[Any] | None) -> dict[str, Votes]:
        item, annotator, kept = self._own_items(own)
        text, declared = own.label.ids.text, None if classes is None else declared_classes(classes)
        cells, option = ticks_of(text, self.options.multiple, () if declared is None else set(declared.text))
        if not len(cells) and declared is None:
            raise InputError("nobody ticked an option. Check the column, or declare the options with --classes.")
        option = own.respell(option, classes, None).as_text().sorted()
        if declared is not None:
            found = declared.find(option.ids.text)
            if len(odd := np.flatnonzero(found[option.codes] == MISSING)[:1]):
                raise refuse_label(own.place(text[int(cells[odd[0]])]), option.at(odd).to_text()[0], declared, None)
            option = option.recoded(declared, found)
        elif len(option.ids) > max(0.7 * len(own.candidates), 20):
            raise InputError(
                f"it has {len(option.ids):,} different options, such as {listed(option.ids.text, 3)}: it looks like "
                "free text. Choose another with --label, or declare the options with --classes."
            )
        is_empty = own.label.codes < 0
        whole = Coded(Ids(pl.int_range(len(text) + 1, eager=True)), np.where(is_empty, len(text), own.label.codes))
        answers = counting_votes(item, annotator, whole, self.duplicates, own.candidates, own.dropped, self._times(own))
        if blanks := np.count_nonzero(answers.label.codes == len(text)):
            self.notes.append(f"Took {counted(int(blanks), 'empty cell')} of {quoted(name)} as no to every option.")
        if declared is None:
            warn_of_doubtful_classes(option.ids.text, f"question {quoted(name)}")
        answers = replace(answers, kept=kept)
        votes = {
            option_question(name, one): as_yes_or_no(answers, cells[option.codes == code])
            for code, one in enumerate(option.ids.text)
        }
        self.selections[name] = tuple(votes)
        return votes


def warn_of_doubts(job: Job) -> None:
    """Once for the job, what would be said of a single question."""
    open_ended = [
        votes.label.ids for votes in job.values() if not votes.ordered and votes.label.ids.values.dtype == pl.String
    ]
    for classes in {tuple(ids.text): ids.text for ids in open_ended}.values():
        warn_of_doubtful_classes(classes, job.source or "the table")
    if all(len(votes) <= votes.n_items for votes in job.values()):
        most = max(job.values(), key=len)
        cleaning.warn_of_lone_votes(len(most), most.n_items, most.n_annotators, job.source)


def by_question(question: Coded) -> dict[str, Array]:
    """Each question's rows, in order. Those with no question are left out."""
    order = np.argsort(question.codes, kind="stable")
    ends = np.cumsum(np.bincount(question.codes + 1, minlength=len(question.ids) + 1))
    return {name: order[ends[code] : ends[code + 1]] for code, name in enumerate(question.ids.text)}
