"""Which column is what. Files and tables in memory both ask here."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from crowdvote._core.errors import InputError, listed, with_flags
from crowdvote._tables.guess import FIRST_ROWS, guess_layout
from crowdvote._tables.kept import only_kept
from crowdvote._tables.long_checks import checked_long
from crowdvote._tables.pairwise import compared_columns, require_not_pairwise
from crowdvote._tables.shapes import Grid, Layout, Long, Request
from crowdvote._tables.suggestions import suggest
from crowdvote._tables.unnesting import Unnested


@contextmanager
def suggesting(grid: Grid, request: Request) -> Iterator[None]:
    """Add to an error about the layout the readings that would work."""
    try:
        yield
    except InputError as error:
        if sides := compared_columns(grid.names):
            error.args = (f"{with_flags(error)} To rank what {listed(sides)} compare, use `crowdvote rank`.",)
        if "the limit" not in with_flags(error) and not (
            request.labels or request.question or "--keep" in with_flags(error)
        ):
            error.readings = suggest(grid, request)
        if error.readings:
            lead = "This reads it:" if len(error.readings) == 1 else "Each of these reads it:"
            others = {
                tuple({**reading.options, "label": "label" in reading.options}.items()) for reading in error.readings
            }
            is_job = len(error.readings) > len(others) and "no label column" in with_flags(error)
            whole = " If several columns are questions, pass --all-questions." * is_job
            error.args = (f"{with_flags(error)}{whole} {lead}",)
        elif "the header has no" in with_flags(error) and "--" not in with_flags(error):
            advice = "No choice of --item, --annotator and --label that was tried gives sensible votes."
            if request.labels or request.question:  # nothing was tried
                advice = "Name it with --item, --annotator or --label. Several columns can name an item, as --item A,B."
            error.args = (f"{with_flags(error)} {advice}",)
        raise


def find_layout(grid: Grid, request: Request) -> Layout:
    """The layout that the user stated, or else the one that the columns show and the rows bear out."""
    grid.head(FIRST_ROWS)  # a fault of the file itself needs no suggestion
    if request.named.item is None and request.layout in (None, "long") and "," not in (request.named.annotator or ""):
        require_not_pairwise(grid.names)
    with suggesting(grid, request):
        return guess_layout(grid, request)


def require_overlap(votes: int, items: int, grid: Grid, request: Request) -> None:
    """Of a table with a row per vote and no annotator."""
    if votes <= items:
        with suggesting(grid, request):
            raise InputError(
                f"the header has no annotator column, only {listed(grid.names, 40)}, and no item has two rows."
            )


def check_again(rows: pl.DataFrame, layout: Long, request: Request) -> None:
    """Test a layout on all the `rows` of some items. A table's first rows may hold one row of each."""
    grid = Grid.of(rows)
    with suggesting(grid, request):
        hidden = [name for name in only_kept(grid, request) if name not in layout.columns]
        checked_long(Unnested.of(grid.without(hidden).cells()), layout, request)
