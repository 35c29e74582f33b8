"""What all charts share: colours that survive colour blindness, and text that is never read as mathematics."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from crowdvote._core.errors import OutputError
from crowdvote._core.files import PathLike, whole_file

# Okabe and Ito's palette. Markers and dashes repeat the distinction for print.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^Dv<P"
_DASHES = ("-", "--", "-.", ":")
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


def short(label: object, most: int = 24) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(label))
    return text if len(text) <= most else text[: most - 1] + "…"


def image_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise OutputError(f"{path}: its ending names no image format. Use .png, .svg or .pdf.")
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
