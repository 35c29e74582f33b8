"""One guess at a layout, from what the user said and the columns' names, tested against the rows."""

from crowdvote._core.errors import InputError, listed
from crowdvote._tables.columns import FILE_AS_ANNOTATOR, role_of
from crowdvote._tables.counts import find_counts
from crowdvote._tables.long import propose_long
from crowdvote._tables.long_checks import checked_long
from crowdvote._tables.nested import find_steps
from crowdvote._tables.shapes import Grid, Layout, Request
from crowdvote._tables.wide import find_survey, find_wide, is_cross_table

FIRST_ROWS = 2000


def guess_layout(grid: Grid, request: Request) -> Layout:
    named, stated = request.named, request.layout
    if stated == "counts":
        return find_counts(grid, request)
    if stated == "survey":
        return find_survey(grid, request)
    lists_annotators = named.annotator not in (None, *grid.names) and "," in str(named.annotator)
    if stated == "wide" or (lists_annotators and stated != "long"):
        if named.annotator == FILE_AS_ANNOTATOR:
            raise InputError(f"a wide table's columns ({listed(grid.names, 6)}) are its annotators, not its file.")
        return find_wide(grid, request, certain=True)
    if request == Request(classes=request.classes, duplicates=request.duplicates) and is_cross_table(
        grid.head(FIRST_ROWS)
    ):
        raise InputError(
            "it is a cross-table of two annotators' labels, which does not say what each item got. Give a row per item."
        )
    steps, table = find_steps(grid.head(FIRST_ROWS), named)
    roles = {role_of(name) for name in grid.names if name not in (named.item or "").split(",")}
    if not (steps or stated or named.annotator or named.label or roles & {"annotator", "label"}):
        return find_wide(grid, request, certain=False)
    return checked_long(table, propose_long(grid, request, steps, table), request)
