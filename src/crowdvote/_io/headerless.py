"""Files with no header: CEKA's responses and gold, and MACE's matrix."""

import polars as pl

from crowdvote._core.errors import InputError, listed, warn
from crowdvote._io.collector import VoteCollector
from crowdvote._io.plain import add_grid, read_long
from crowdvote._io.sheet import Sheet, count_roles, pick
from crowdvote._io.spelling import tidy

HEADERLESS = ("ceka", "mace")
_MOST_MACE_CLASSES = 50


def _bare(sheet: Sheet) -> Sheet:
    if sheet.without_header is None:
        raise InputError("only a text file can be read without a header. Add a header row, or save it as CSV.")
    return sheet.without_header()


def find_headerless(sheet: Sheet, collector: VoteCollector) -> str | None:
    if sheet.without_header is None or count_roles(sheet.names, collector.options.columns):
        return None
    bare = sheet.without_header()
    cells = pl.DataFrame([tidy(column) for column in pick(next(bare.batches(bare.names)), bare.names)])
    cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    cells = pl.DataFrame([column for column in cells if column.count()])
    if cells.is_empty():
        return None
    is_full = not sum(cells.null_count().row(0))
    is_integers = is_full and not sum(cells.cast(pl.Int64, strict=False).null_count().row(0))
    name = sheet.source.name.lower()
    if cells.width in (2, 3) and name.removesuffix(".gz").endswith((".response.txt", ".gold.txt")):
        return "ceka"
    first = [cell for cell in cells.row(0) if cell is not None]
    vocabulary = set(pl.concat(column[1:].rename("") for column in cells).drop_nulls().unique())
    varieties = [column.n_unique() for column in cells]
    if is_integers and cells.width == 3 and len(cells[:, :2].unique()) > 0.8 * len(cells):
        if "\t" in sheet.source.head(4096).decode(errors="ignore") and varieties[2] < max(varieties[:2]):
            warn(f"{sheet.source.name}: read as CEKA's annotator, item, label. If that order is wrong, add a header.")
            return "ceka"
        raise InputError(
            "it has no header, and three columns of numbers. Add a header row such as item,annotator,label, "
            "or pass --format ceka (annotator, item, label) or --format mace (a column per annotator)."
        )
    recurring = sum(cell in vocabulary for cell in first)
    if len(vocabulary) > _MOST_MACE_CLASSES or 2 * recurring < len(first):
        return None
    could_be_names = len(set(first)) == len(first) > 2 and None not in cells.row(0)[1:]
    if recurring < len(first) or could_be_names or max(varieties) > 3 * min(varieties) + 5:
        raise InputError(
            f"line 1 ({listed(first, 5)}) could be labels or annotators' names. "
            "Pass --format mace if there is no header, and --format wide if there is."
        )
    return "mace"


def read_headerless(layout: str, sheet: Sheet, collector: VoteCollector) -> None:
    bare = _bare(sheet)
    rows = bare.whole()
    if layout == "mace":
        collector.note("Read as MACE's matrix: no header, a row per item and a column per annotator.")
        return add_grid(bare, collector, rows, None, bare.names)
    used = [name for name in bare.names if rows[name].count()]
    if len(used) not in (2, 3):
        raise InputError(f"a CEKA file has 3 columns, or 2 for gold, and this has {len(used)}. Leave out --format.")
    if len(used) == 2:
        return collector.add_gold(*pick(rows, used))
    collector.note("Read as CEKA responses: annotator, item, label.")
    return read_long(bare, collector, dict(zip(("annotator", "item", "label"), used, strict=True)))
