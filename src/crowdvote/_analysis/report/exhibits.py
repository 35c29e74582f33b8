"""The most disputed items, each with its result above the annotators' answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._kinds.display import Display, Drawing, Picture
from crowdvote._votes.votes import Votes

MOST_EXHIBITS = 20
_MOST_ANSWERS, _TONES = 12, 8
_ROOM = 400_000  # bytes, for one question
_BYTES_PER_PART = 150


class Answer(NamedTuple):
    annotators: list[str]  # who gave it. The result has none.
    picture: Picture


@dataclass(frozen=True)
class Exhibit:
    item: str
    disagreement: float
    is_fixed: bool
    answers: list[Answer]
    left_out: int  # votes

    @property
    def labels(self) -> list[str]:
        found: set[str] = set()
        for _, picture in self.answers:
            if isinstance(picture, Drawing):
                found.update(shape.label for shape in picture.shapes)
            else:
                found.update(label for piece in picture for label in piece.labels)
        return sorted(found)

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        return sum(
            _BYTES_PER_PART * len(picture.shapes)
            if isinstance(picture, Drawing)
            else sum(len(piece.text.encode()) + _BYTES_PER_PART * bool(piece.labels) for piece in picture)
            for _, picture in self.answers
        )


def _exhibit(votes: Votes, display: Display, item: int) -> Exhibit:
    """Equal answers are shown once, the commonest first."""
    rows = np.flatnonzero(votes.item.codes == item)
    rows = rows[np.argsort(votes.annotator.codes[rows], kind="stable")]
    same: dict[int, list[int]] = {}
    for row in rows.tolist():
        same.setdefault(votes.label.codes[row], []).append(row)
    groups = sorted(same.values(), key=len, reverse=True)[:_MOST_ANSWERS]
    names = [[], *(votes.annotator.ids.text.gather(votes.annotator.codes[group]).to_list() for group in groups)]
    answers = list(map(Answer, names, display.pictures(item, np.array([group[0] for group in groups]))))
    is_fixed, left_out = votes.gold is not None and votes.gold[item] >= 0, len(rows) - sum(map(len, groups))
    return Exhibit(votes.item.ids.text[item], float(display.disagreement[item]), bool(is_fixed), answers, left_out)


def exhibits_of(votes: Votes, display: Display, order: Array) -> list[Exhibit]:
    """The first disputed items in `order`, but for any that there is no room for."""
    found, room = [], _ROOM
    for item in order[display.disagreement[order] > 0][:MOST_EXHIBITS].tolist():
        if (exhibit := _exhibit(votes, display, item)).size <= room:
            found.append(exhibit)
            room -= exhibit.size
    return found


def tones_of(exhibits: list[Exhibit]) -> dict[str, int]:
    """Each label's colour in the style sheet. They repeat where there are many labels."""
    labels = sorted({label for exhibit in exhibits for label in exhibit.labels})
    return {label: place % _TONES for place, label in enumerate(labels)}
