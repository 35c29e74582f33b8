"""One guess at a layout, from what the user said and the columns' names, tested against the rows."""

from dataclasses import replace

from crowdvote._core.errors import InputError, listed
from crowdvote._tables.columns import FILE_AS_ANNOTATOR, NamedColumns, role_of
from crowdvote._tables.counts import find_counts
from crowdvote._tables.kept import only_kept
from crowdvote._tables.long import propose_long
from crowdvote._tables.long_checks import checked_long
from crowdvote._tables.nested import find_steps
from crowdvote._tables.questions import propose_questions, question_column
from crowdvote._tables.shapes import Grid, Layout, Long, Request, Step
from crowdvote._tables.unnesting import Unnested
from crowdvote._tables.wide import find_survey, find_wide, is_cross_table

FIRST_ROWS = 2000


def _wide(grid: Grid, request: Request, *, certain: bool) -> Layout:
    question = question_column(grid.head(FIRST_ROWS), request, ())
    return find_wide(grid, replace(request, question=question), certain=certain)


def _long(grid: Grid, request: Request, steps: tuple[Step, ...], table: Unnested) -> Long:
    if not (request.labels or request.all_questions or request.question):
        return checked_long(table, propose_long(grid, request, steps, table), request)
    return checked_long(table, propose_questions(grid, request, steps, table), request)


def guess_layout(grid: Grid, request: Request) -> Layout:
    grid = grid.without(only_kept(grid, request))
    named, stated = request.named, request.layout
    lists_annotators = named.annotator not in (None, *grid.names) and "," in str(named.annotator)
    is_wide = stated == "wide" or (lists_annotators and stated is None)
    if request.labels and (is_wide or stated in ("counts", "survey")):
        raise InputError("several label columns need a table with a row per vote. For this one, use --question.")
    if stated == "counts":
        if request.question is not None or request.multiple is not None:
            raise InputError("a table of counts holds one single-choice question. Leave out --question and --multiple.")
        return find_counts(grid, request)
    if stated == "survey":
        return find_survey(grid, replace(request, question=question_column(grid.head(FIRST_ROWS), request, ())))
    if is_wide:
        if named.annotator == FILE_AS_ANNOTATOR:
            raise InputError(f"a wide table's columns ({listed(grid.names, 6)}) are its annotators, not its file.")
        return _wide(grid, request, certain=True)
    if named == NamedColumns() and stated is None and is_cross_table(grid.head(FIRST_ROWS)):
        raise InputError(
            "it is a cross-table of two annotators' labels, which does not say what each item got. Give a row per item."
        )
    first_label = replace(named, label=request.labels[0]) if request.labels else named
    steps, table = find_steps(grid.head(FIRST_ROWS), first_label, request.multiple is not None)
    roles = {role_of(name) for name in grid.names if name not in (*(named.item or "").split(","), request.question)}
    if not (steps or stated or named.annotator or first_label.label or roles & {"annotator", "label"}):
        return _wide(grid, request, certain=False)
    return _long(grid, request, steps, table)
