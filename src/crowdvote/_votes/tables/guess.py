"""One guess at a layout, from what the user said and the columns' names, tested against the rows."""

from dataclasses import replace

from crowdvote._core.errors import InputError, listed
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.columns import NamedColumns, find_column, role_of, typed_column
from crowdvote._votes.tables.counts import find_counts
from crowdvote._votes.tables.kept import only_kept
from crowdvote._votes.tables.long import propose_long
from crowdvote._votes.tables.long_checks import checked_long
from crowdvote._votes.tables.nested import find_steps
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.questions import propose_questions, question_column
from crowdvote._votes.tables.shapes import Grid, Layout, Long, Step
from crowdvote._votes.tables.soft_columns import NEEDS_LONG, find_soft_columns, soft_error
from crowdvote._votes.tables.unnesting import Unnested
from crowdvote._votes.tables.wide import find_survey, find_wide, is_cross_table

FIRST_ROWS = 2000


def _wide(grid: Grid, options: ReadOptions, *, certain: bool) -> Layout:
    question = question_column(grid.head(FIRST_ROWS), options, ())
    return find_wide(grid, replace(options, question=question), certain=certain)


def _long(grid: Grid, options: ReadOptions, steps: tuple[Step, ...], table: Unnested) -> Long:
    soft = find_soft_columns(table.cells.columns, options)
    rest, needs_label = table.without(soft), len(soft) < 2 or options.label is not None
    if options.labels or options.all_questions or options.question:
        layout = propose_questions(grid, options, steps, rest)
    else:
        layout = propose_long(grid, options, steps, rest, needs_label=needs_label)
    if not (needs_label or layout.label):  # without a column of labels, the distribution gives them
        label = find_column([name for name in rest.cells.columns if name not in layout.columns], "label")
        layout = replace(layout, label=tuple(soft) if label is None else (label,))
    if soft and len(layout.questions) > 1:
        raise soft_error(f"{NEEDS_LONG} Choose one of {listed(layout.questions)} with --label.")
    return checked_long(table, replace(layout, soft=soft), options)


def guess_layout(grid: Grid, options: ReadOptions) -> Layout:
    grid = grid.without(only_kept(grid, options))
    stated = options.layout
    lists_annotators = options.annotator not in (None, *grid.names) and "," in str(options.annotator)
    is_wide = stated == "wide" or (lists_annotators and stated is None)
    if options.is_soft and (is_wide or stated in ("counts", "survey")):
        raise soft_error(NEEDS_LONG)
    if options.labels and (is_wide or stated in ("counts", "survey")):
        raise InputError("several label columns need a table with a row per vote. For this one, use --question.")
    if options.by_source and (is_wide or stated == "counts"):
        raise InputError(f"its columns ({listed(grid.names, 6)}) hold everyone's votes. Leave out --annotator.")
    if stated == "counts":
        if options.question is not None or options.multiple is not None:
            raise InputError("a table of counts holds one single-choice question. Leave out --question and --multiple.")
        return find_counts(grid, options)
    if stated == "survey":
        return find_survey(grid, replace(options, question=question_column(grid.head(FIRST_ROWS), options, ())))
    if is_wide:
        return _wide(grid, options, certain=True)
    if options.columns == NamedColumns() and stated is None and is_cross_table(grid.head(FIRST_ROWS)):
        raise InputError(
            "it is a cross-table of two annotators' labels, which does not say what each item got. Give a row per item."
        )
    if options.is_typed and options.columns == NamedColumns() and not options.is_job:
        options = replace(options, label=typed_column(grid.names))
    first_label = replace(options.columns, label=options.labels[0]) if options.labels else options.columns
    steps: tuple[Step, ...]
    if kind_of(options).edges:  # a list is then one vote
        steps, table = (), Unnested.of(grid.head(FIRST_ROWS))
    else:
        steps, table = find_steps(grid.head(FIRST_ROWS), first_label, options.multiple is not None)
    roles = {role_of(name) for name in grid.names if name not in (*(options.item or "").split(","), options.question)}
    is_long = stated or options.annotator or first_label.label or options.is_soft
    if not (steps or is_long or roles & {"annotator", "label"}):
        return _wide(grid, options, certain=False)
    return _long(grid, options, steps, table)
