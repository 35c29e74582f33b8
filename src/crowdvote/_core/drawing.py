"""What all charts share: colours that survive colour blindness, and text that is never read as mathematics."""

import io
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from crowdvote._core.addresses import shown
from crowdvote._core.errors import OutputError, is_plain
from crowdvote._core.files import PathLike, whole_file

# Okabe and Ito's palette. Markers and dashes repeat the distinction for print.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<P"
_DASHES = ("-", "--", "-.", ":")
_SKIN_TONES = "".join(map(chr, range(0x1F3FB, 0x1F400)))
_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",  # text stays text, in the reader's own fonts
    "svg.hashsalt": "crowdvote",
}


@contextmanager
def chart_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def line_style(series: int) -> dict[str, Any]:
    place = series % len(COLOURS)
    return {"color": COLOURS[place], "marker": _MARKERS[place], "linestyle": _DASHES[series % 4], "markersize": 3.5}


def _letters(label: object) -> list[str]:
    """What a reader takes for single letters, so that no cut parts an accent or a joined emoji."""
    letters: list[str] = []
    for character in (character if is_plain(character) else " " for character in str(label)):
        is_mark = unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf") or character in _SKIN_TONES
        if letters and (is_mark or letters[-1].endswith("\u200d")):
            letters[-1] += character
        else:
            letters.append(character)
    return letters


def _fitting(letters: list[str], room: int) -> int:
    """How many of the first letters fit. Japanese ones and emoji take the room of two."""
    widths = accumulate(1 + (unicodedata.east_asian_width(letter[0]) in "WF") for letter in letters)
    return sum(width <= room for width in widths)


def _cut(letters: list[str], most: int) -> str:
    if _fitting(letters, most) == len(letters):
        return "".join(letters)
    return "".join(letters[: _fitting(letters, most - 1)]) + "…"


def short(label: object, most: int = 24) -> str:
    return _cut(_letters(label), most)


def short_names(labels: Iterable[object], most: int = 24) -> list[str]:
    """Short and distinct. Names that start alike show where they differ, and are numbered if even that fails."""
    spelled = list(map(_letters, labels))
    starts = [_cut(letters, most) for letters in spelled]
    names = list(starts)
    for place, letters in enumerate(spelled):
        alike = [other for other, start in zip(spelled, starts, strict=True) if start == starts[place]]
        if len(alike) > 1 and _fitting(letters, most) < len(letters):
            head, room = _fitting(letters, most // 3), most - most // 3 - 1
            shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*alike, strict=False)))
            tail = max(head, min(shared, len(letters) - _fitting(letters[::-1], room)))
            names[place] = "".join(letters[:head]) + "…" + _cut(letters[tail:], room)
    if len(set(names)) == len(names):
        return names
    return [f"{name} ({place + 1})" if names.count(name) > 1 else name for place, name in enumerate(names)]


def image_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise OutputError(f"{shown(path)}: its ending names no image format. Use .png, .svg or .pdf.")
    return suffix[1:]


def image_of(figure: Figure, format: str) -> bytes:
    image = io.BytesIO()
    with chart_style():
        figure.savefig(
            image, format=format, dpi=120, metadata={"Date": None, "Creator": None} if format == "svg" else None
        )
    return image.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(image_of(figure, image_format(path)))
