"""Votes on several questions."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import counted, quoted
from crowdvote._votes.cleaning import describe_reading, require_votes
from crowdvote._votes.kind import question_titled
from crowdvote._votes.panel import UNANSWERED, Panel
from crowdvote._votes.tables.frames import build_table
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.votes import Votes, votes_of_panel

QUESTION = "question"
NO, YES = "no", "yes"
_MOST_LISTED = 12


def option_question(question: str, option: str) -> str:
    return f"{question}={option}"


@dataclass(frozen=True, eq=False, repr=False)
class Job(Mapping[str, Votes]):
    r"""The votes on several questions, as a mapping from each question's name to its `Votes`.

    `crowdvote.read` gives one for `all_questions`, `question`, `multiple`, or a list as `label`.

    Attributes
    ----------
    selections : dict
        For each multiple selection, the names of its yes-or-no questions.
    left_out : dict
        The questions that have no classes to vote on, each with the reason.
    notes : tuple of str
        What else reading did.

    Methods
    -------
    to_table, describe
        Give the votes back as a table or a phrase.

    Examples
    --------
    >>> from pathlib import Path
    >>> import crowdvote as cv
    >>> _ = Path("job.csv").write_text("item,annotator,pet,size\n1,ann,cat,big\n1,bob,dog,big\n")
    >>> job = cv.read("job.csv", label=["pet", "size"])
    >>> list(job), job["pet"].classes
    (['pet', 'size'], ['cat', 'dog'])
    """

    questions: dict[str, Any]  # Votes, or DaskVotes
    selections: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each one's yes-or-no questions
    left_out: dict[str, str] = field(default_factory=dict)  # why, as "free text"
    notes: tuple[str, ...] = ()  # of the input as a whole
    source: str = ""
    asked: ReadOptions = field(default_factory=ReadOptions)  # the gold may share its question column and separator
    item_column: str | None = None  # as the user named it
    shared_drops: dict[str, int] = field(default_factory=dict)  # rows that are among every question's dropped

    def __getitem__(self, question: str) -> Votes:
        return self.questions[question]  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[str]:
        return iter(self.questions)

    def __len__(self) -> int:
        return len(self.questions)

    def __repr__(self) -> str:
        return f"<Job: {self.describe() if isinstance(next(iter(self.values()), None), Votes) else list(self)}>"

    def _as_asked(self) -> list[Votes]:
        """A selection's options share their rows, so the first stands for all."""
        further = {name for names in self.selections.values() for name in names[1:]}
        return [votes for name, votes in self.items() if name not in further]

    def describe(self) -> str:
        r"""Put the sizes into words.

        Returns
        -------
        str
            A phrase with the numbers of answers, annotators, items and questions.

        Examples
        --------
        >>> from pathlib import Path
        >>> import crowdvote as cv
        >>> _ = Path("job.csv").write_text("item,annotator,pet,size\n1,ann,cat,big\n1,bob,dog,big\n")
        >>> cv.read("job.csv", label=["pet", "size"]).describe()
        '4 answers by 2 annotators on 1 item, to 2 questions'
        """
        asked = self._as_asked()

        def distinct(ids: list[Ids]) -> int:
            return pl.concat([distinct_ids.text for distinct_ids in {id(one): one for one in ids}.values()]).n_unique()

        people = counted(distinct([votes.annotator.ids for votes in asked]), "annotator")
        options = counted(sum(map(len, self.selections.values())), "yes-or-no option")
        return (
            f"{counted(sum(map(len, asked)), 'answer')}{'' if asked[0].anonymous else f' by {people}'} on "
            f"{counted(distinct([votes.item.ids for votes in asked]), 'item')}, to {counted(len(asked), 'question')}"
            + (f" with {options}" if self.selections else "")
        )

    def dropped_rows(self) -> dict[str, int]:
        """How many answers were not votes, by reason. A row that no question could use counts once."""
        shared = Counter(self.shared_drops)
        return dict(sum((Counter(votes.dropped) - shared for votes in self._as_asked()), shared))

    def reading_lines(self) -> list[str]:
        """One account of the whole job, for the summary."""
        repeats = sum(votes.repeats for votes in self._as_asked() if not votes.anonymous)
        notes = list(self.notes)
        if repeats:
            notes.append(f"Kept {counted(repeats, 'repeated answer')} as further votes.")
        return describe_reading(self.describe(), self.dropped_rows(), [*notes, *self.left_out_lines()])

    def left_out_lines(self) -> list[str]:
        """The questions that were left out and why, if there are any."""
        names = [f"{quoted(name)} ({why})" for name, why in self.left_out.items()]
        more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
        return [f"Left out {', '.join(names[:_MOST_LISTED])}{more}."] if names else []

    def to_table(self) -> Any:
        r"""Give the votes back with a row per vote.

        Returns
        -------
        table
            question, item, annotator, label and any kept columns, in the kind of table that came in. The labels are
            text if their types differ between questions.

        Examples
        --------
        >>> from pathlib import Path
        >>> import crowdvote as cv
        >>> _ = Path("job.csv").write_text("item,annotator,pet,size\n1,ann,cat,big\n1,bob,dog,big\n")
        >>> cv.read("job.csv", label=["pet", "size"]).to_table().row(-1)
        ('size', '1', 'bob', 'big')
        """
        parts = [votes.columns() for votes in self.values()]
        codes = np.repeat(np.arange(len(self), dtype=np.int32), list(map(len, self.values())))
        columns = {name: stacked([part[name] for part in parts]) for name in parts[0]}
        return build_table(next(iter(self.values())).kind, {QUESTION: Coded(Ids.of(self), codes)} | columns)


def questions_of(loaded: Votes | Job) -> dict[str | None, Votes]:
    return {name: loaded[name] for name in loaded} if isinstance(loaded, Job) else {None: loaded}


def is_on_dask(loaded: Votes | Job) -> bool:
    return not all(isinstance(votes, Votes) for votes in questions_of(loaded).values())


def selections_among(selections: dict[str, tuple[str, ...]], questions: Container[str]) -> dict[str, tuple[str, ...]]:
    found = {title: tuple(name for name in names if name in questions) for title, names in selections.items()}
    return {title: names for title, names in found.items() if names}


def of_panel(loaded: Votes | Job, panel: Panel) -> Votes | Job:
    """What is already read, less the votes of the annotators who are left out."""
    if not panel:
        return loaded
    named = [votes.annotator.ids.text for votes in questions_of(loaded).values() if not votes.anonymous]
    panel.require_among(Ids(pl.concat(named).unique()) if named else None)
    if isinstance(loaded, Votes):
        return votes_of_panel(loaded, panel)
    unanswered = {name: UNANSWERED for name, votes in loaded.items() if panel.leaves_out(votes.annotator.ids).all()}
    questions = {name: votes_of_panel(votes, panel) for name, votes in loaded.items() if name not in unanswered}
    require_votes(len(questions), Counter())
    selections = selections_among(loaded.selections, questions)
    return replace(loaded, questions=questions, selections=selections, left_out=loaded.left_out | unanswered)


def job_of_one(job: Job, title: str) -> Job:
    """Only that question's units."""
    units = {str(name): job[str(name)] for name in question_titled(job, title).units}
    return replace(
        job, questions=units, selections={key: names for key, names in job.selections.items() if key == title}
    )
