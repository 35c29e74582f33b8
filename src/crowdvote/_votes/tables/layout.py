"""Which column is what. Files and tables in memory both ask here."""

from collections.abc import Iterator
from contextlib import contextmanager

from crowdvote._core.errors import SEE_INSPECT, InputError, listed, with_flags
from crowdvote._votes.tables.checks import check_reading
from crowdvote._votes.tables.guess import FIRST_ROWS, guess_layout
from crowdvote._votes.tables.kept import only_kept
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.pairwise import compared_columns, require_not_pairwise
from crowdvote._votes.tables.parts import kind_hint
from crowdvote._votes.tables.shapes import Grid, Layout, Long
from crowdvote._votes.tables.suggestions import suggest
from crowdvote._votes.tables.unnesting import Unnested


@contextmanager
def suggesting(grid: Grid, options: ReadOptions) -> Iterator[None]:
    """Add to an error about the layout the readings that would work."""
    try:
        yield
    except InputError as error:
        advice = [] if grid.in_memory else [SEE_INSPECT]
        if options.scale is None and error.code != "doubtful-reading" and (hint := kind_hint(grid.head(FIRST_ROWS))):
            advice.insert(0, hint)
        if sides := compared_columns(grid.names):
            advice.append(f"To rank what {listed(sides)} compare, use `crowdvote rank`.")
        names_questions = options.labels or options.question
        if not names_questions and error.code not in ("limit", "kept-column", "soft-votes"):
            error.readings = suggest(grid, options)
        if error.readings:
            apart_from_label = {
                tuple({**reading.options, "label": "label" in reading.options}.items()) for reading in error.readings
            }
            if error.code == "no-label-column" and len(error.readings) > len(apart_from_label):
                advice.append("If several columns are questions, pass --all-questions.")
            advice.append("This reads it:" if len(error.readings) == 1 else "Each of these reads it:")
        elif error.code in ("no-column", "no-label-column"):
            advice.append(
                "Name it with --item, --annotator or --label. Several columns can name an item, as --item A,B."
                if names_questions  # nothing was tried
                else "No choice of --item, --annotator and --label that was tried gives sensible votes."
            )
        error.args = (" ".join([with_flags(error), *advice]),)
        raise


def find_layout(grid: Grid, options: ReadOptions) -> Layout:
    """The layout that the user stated, or else the one that the columns show and the rows bear out."""
    grid.head(FIRST_ROWS)  # a fault of the file itself needs no suggestion
    if options.item is None and options.layout in (None, "long") and "," not in (options.annotator or ""):
        require_not_pairwise(grid.names)
    with suggesting(grid, options):
        layout = guess_layout(grid, options)
        shown = grid.without(only_kept(grid, options))
        if isinstance(layout, Long):  # a flat table gets a second look, which does the warning
            check_reading(Unnested.of(shown.head(FIRST_ROWS), layout.steps), layout, options, warns=bool(layout.steps))
        else:
            check_reading(Unnested.of(shown.cells()), layout, options)
        return layout
