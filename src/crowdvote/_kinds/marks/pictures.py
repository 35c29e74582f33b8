"""Several answers on one item, for the report: spans in their text or on a line, and boxes on a frame."""

from collections import deque
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._kinds.display import Drawing, Picture, Piece, Shape

Answer = tuple[Array, Sequence[str]]  # its marks' edges and labels

_CONTEXT = 80  # characters, on each side of a stretch that nobody marked
_EMPTY = "\u2038"  # a caret, for a span of no length


def _in_order(answer: Answer) -> list[tuple[Any, Any, str]]:
    """A span comes before those inside it."""
    spans = [(start, end, label) for (start, end), label in zip(answer[0].tolist(), answer[1], strict=True)]
    return sorted(spans, key=lambda span: (span[0], -span[1], span[2]))


def _unmarked(text: str, answers: Sequence[Answer]) -> list[tuple[int, int]]:
    """The middles of the long stretches that nobody marked."""
    gaps, reached = [], -_CONTEXT
    spans = sorted(span for answer in answers for span in _in_order(answer))
    for start, end, _ in [*spans, (len(text) + _CONTEXT, 0, "")]:
        if start - reached > 3 * _CONTEXT:
            gaps.append((reached + _CONTEXT, start - _CONTEXT))
        reached = max(reached, end)
    return gaps


def _passage(text: str, answer: Answer, gaps: list[tuple[int, int]]) -> list[Piece]:
    waiting, hidden, pieces = deque(_in_order(answer)), set(gaps), []
    over: list[tuple[int, str]] = []
    cuts = sorted({0, len(text), *chain(*gaps, *(span[:2] for span in waiting))})
    for low, high in pairwise([*cuts, len(text)]):
        while waiting and waiting[0][0] == low:
            _, end, label = waiting.popleft()
            over.append((end, label))
        pieces += [Piece(_EMPTY, (label,), (label,)) for end, label in over if end == low]
        ends = tuple(label for end, label in reversed(over) if low < end == high)
        shown = " […] " if (low, high) in hidden else text[low:high]
        pieces.append(Piece(shown, tuple(label for end, label in over if end > low), ends))
        over = [span for span in over if span[0] > high]
    return pieces


def _line(answer: Answer, low: float, high: float) -> Drawing:
    """Spans that overlap get lanes of their own."""
    shapes, reached = [], [low]
    for start, end, label in _in_order(answer):
        lane = next((lane for lane, edge in enumerate(reached) if edge <= start), len(reached))
        reached[lane : lane + 1] = [end]
        shapes.append(Shape(start, lane + 0.1, end - start, 0.8, label, f"{label} {start:.15g} to {end:.15g}"))
    return Drawing(shapes, (low, 0, high - low, len(reached)), is_line=True)


def spans(answers: Sequence[Answer], text: str | None) -> list[Picture]:
    edges = np.concatenate([edges for edges, _ in answers])
    if text and edges.max(initial=0) <= len(text) and not (edges % 1).any():
        answers = [(own.astype(int), labels) for own, labels in answers]
        gaps = _unmarked(text, answers)
        return [_passage(text, answer, gaps) for answer in answers]
    return [_line(answer, max(int(edges.min()) - 1, 0), int(edges.max()) + 1) for answer in answers]


def _box(edges: Array, label: str) -> Shape:
    x, y, width, height = np.append(edges[:2], edges[2:] - edges[:2]).round(4).tolist()
    return Shape(x, y, width, height, label, f"{label} at {x:g}, {y:g}: {width:g} by {height:g}")


def boxes(answers: Sequence[Answer], size: Array) -> list[Picture]:
    """The frame holds the image, whose `size` may be NaN, and every box."""
    edges = np.concatenate([edges for edges, _ in answers])
    low = edges[:, :2].min(axis=0, initial=0)
    high = edges[:, 2:].max(axis=0, initial=0)
    high = np.where(np.isfinite(size), np.fmax(size, high), np.where(high > 1, np.ceil(1.02 * high), 1))
    x, y, width, height = np.append(low, high - low).round(4).tolist()
    return [Drawing(list(map(_box, *answer)), (x, y, width, height)) for answer in answers]
