"""Votes on several questions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from crowdvote._votes.votes import Votes

QUESTION = "question"
NO, YES = "no", "yes"


def option_question(question: str, option: str) -> str:
    return f"{question}={option}"


@dataclass(frozen=True, eq=False, repr=False)
class Job(Mapping[str, Votes]):
    """The votes on several questions, as a mapping from each question's name to its `Votes`."""

    questions: dict[str, Any]  # Votes, or DaskVotes
    selections: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each one's yes-or-no questions
    left_out: dict[str, str] = field(default_factory=dict)  # why, as "free text"
    notes: tuple[str, ...] = ()  # of the input as a whole
    source: str = ""

    def __getitem__(self, question: str) -> Votes:
        return self.questions[question]  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[str]:
        return iter(self.questions)

    def __len__(self) -> int:
        return len(self.questions)
