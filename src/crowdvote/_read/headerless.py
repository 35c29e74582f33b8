"""Files with no header: CEKA's responses and gold, MACE's matrix, and TREC's qrels."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import polars as pl

from crowdvote._core.errors import InputError, listed, warn
from crowdvote._read.collector import VoteCollector
from crowdvote._read.grids import add_grid
from crowdvote._read.plain import read_long
from crowdvote._read.sheet import Sheet, count_roles, pick
from crowdvote._read.spelling import tidy
from crowdvote._votes.tables.cells import is_unique
from crowdvote._votes.tables.cells import vocabulary as labels_in
from crowdvote._votes.tables.columns import named_column
from crowdvote._votes.tables.shapes import Long, Wide
from crowdvote._votes.tables.wide import is_ratings

HEADERLESS = ("ceka", "mace", "qrels")
QRELS = ["topic", "iteration", "document", "relevance"]
_MOST_MACE_CLASSES = 50


def _bare(sheet: Sheet) -> Sheet:
    if sheet.without_header is None:
        raise InputError("only a text file can be read without a header. Add a header row, or save it as CSV.")
    return sheet.without_header()


def as_qrels(sheet: Sheet) -> Sheet:
    bare = _bare(sheet)
    if len(bare.names) != len(QRELS):
        raise InputError(f"qrels have 4 columns, and this has {len(bare.names)}. Leave out --format.")
    places = dict(zip(QRELS, bare.names, strict=True))

    def scan(names: list[str]) -> Iterator[pl.DataFrame]:
        for batch in bare.scan([places[name] for name in names]):
            yield batch.rename({places[name]: name for name in names})

    return replace(bare, names=QRELS, scan=scan)


def is_qrels(sheet: Sheet) -> bool:
    """Topic, a constant, document and grade, with spaces or tabs between them."""
    if sheet.without_header is None or len(sheet.without_header().names) != len(QRELS):
        return False
    if not re.match(
        rb"\s*[^\s,;|]+[ \t]+(0|Q0)[ \t]+\S+[ \t]+-?\d+\s",
        sheet.source.head(4096).removeprefix(codecs.BOM_UTF8) + b"\n",
    ):
        return False
    rows = as_qrels(sheet).head(2000)
    grades, judged = rows["relevance"].cast(pl.Int64, strict=False), rows.n_unique(["topic", "document"])
    has_documents = rows["document"].n_unique() >= max(grades.n_unique(), len(rows) / 20) and judged > len(rows) / 2
    return rows["iteration"].n_unique() == 1 and not grades.has_nulls() and has_documents


def _id_column(cells: pl.DataFrame) -> str | None:
    """A first column that names the rows."""
    first, rest = cells.to_series(), set().union(*map(labels_in, cells[:, 1:]))
    is_ids = cells.width > 2 < len(cells) and is_unique(first) and len(labels_in(first) - rest) > len(cells) / 2
    return first.name if is_ids else None


def _agree_as_annotators(cells: pl.DataFrame) -> bool:
    """Ids would be in order, or unrelated to each other and to the label."""
    labels = labels_in(cells.to_series())
    if any(labels_in(column) != labels or column.cast(pl.Int64).is_sorted() for column in cells):
        return False
    return all((one == other).sum() * len(labels) >= 1.5 * len(cells) for one, other in combinations(cells, 2))


def find_headerless(sheet: Sheet, collector: VoteCollector) -> str | None:
    if sheet.without_header is None or count_roles(sheet.names, collector.options.columns):
        return None
    if is_qrels(sheet):
        return "qrels"
    names = (bare := sheet.without_header()).names[:60]  # these show whether there is a header
    cells = pl.DataFrame([tidy(column) for column in pick(next(bare.batches(names)), names)])
    cells = cells.filter(pl.any_horizontal(pl.all().is_not_null()))
    cells = pl.DataFrame([column for column in cells if column.count()])
    if cells.is_empty():
        return None
    is_full = not sum(cells.null_count().row(0))
    is_integers = is_full and not sum(cells.cast(pl.Int64, strict=False).null_count().row(0))
    name = sheet.source.name.lower()
    if cells.width in (2, 3) and name.removesuffix(".gz").endswith((".response.txt", ".gold.txt")):
        return "ceka"
    if not is_integers and _id_column(cells) is not None:
        labels = [cell for cell in cells.row(0)[1:] if cell is not None]
        below = set(pl.concat(column[1:].rename("") for column in cells[:, 1:]).drop_nulls().unique())
        return (
            "mace"
            if len(set(labels)) < len(labels) and below.issuperset(labels) and len(below) <= _MOST_MACE_CLASSES
            else None
        )
    first = [cell for cell in cells.row(0) if cell is not None]
    vocabulary = set(pl.concat(column[1:].rename("") for column in cells).drop_nulls().unique())
    varieties = [column.n_unique() for column in cells]
    if is_integers and cells.width == 3 and len(cells[:, :2].unique()) > 0.8 * len(cells):
        if _agree_as_annotators(cells):
            return "mace"
        if "\t" in sheet.source.head(4096).decode(errors="ignore") and varieties[2] < max(varieties[:2]):
            warn(f"{sheet.source.name}: read as CEKA's annotator, item, label. If that order is wrong, add a header.")
            return "ceka"
        raise InputError(
            "it has no header, and three columns of numbers. Pass --no-header and name them by number, "
            "or --format ceka (annotator, item, label) or --format mace (a column per annotator)."
        )
    recurring = sum(cell in vocabulary for cell in first)
    if len(vocabulary) > _MOST_MACE_CLASSES or 2 * recurring < len(first):
        return None
    could_be_names = len(set(first)) == len(first) > 2 and None not in cells.row(0)[1:]
    if recurring < len(first) or could_be_names or max(varieties) > 3 * min(varieties) + 5:
        raise InputError(
            f"line 1 ({listed(first, 5)}) could be labels or annotators' names. "
            "Pass --format wide if it is a header. If not, pass --no-header, or --format mace for a matrix of votes."
        )
    return "mace"


def read_headerless(layout: str, sheet: Sheet, collector: VoteCollector) -> None:
    options = collector.options
    fixed = ["label", "labels", "question", "where"]
    fixed += [] if layout == "mace" else ["item"]
    fixed += [] if layout == "qrels" and options.by_source else ["annotator"]
    options.refuse(f"the fixed columns of {layout}", *fixed, remedy="Pass --no-header, and name the columns by number.")
    if layout == "qrels":
        collector.note("Read as TREC qrels: topic, iteration, document, relevance.")
        qrels = as_qrels(sheet)
        by_file = qrels.head(2000)["iteration"].n_unique() == 1  # or else that column is the assessor
        by_file |= options.by_source
        return read_long(
            qrels, collector, Long(("topic", "document"), None if by_file else "iteration", ("relevance",), by_file)
        )
    bare = _bare(sheet)
    rows = bare.whole()
    if layout == "mace":
        collector.note("Read as MACE's matrix: no header, a row per item and a column per annotator.")
        item = None
        if options.item is not None and not options.by_row:
            item = named_column(bare.names, options.item, "--item")
        elif options.item is None and (item := _id_column(pick(rows, bare.names))) and not options.has_classes:
            item = None if is_ratings(pick(rows, bare.names), item) else item
        annotators = [name for name in bare.names if name != item]
        return add_grid(bare, collector, rows, Wide(() if item is None else (item,), annotators, certain=True))
    used = [name for name in bare.names if rows[name].count()]
    if len(used) not in (2, 3):
        raise InputError(f"a CEKA file has 3 columns, or 2 for gold, and this has {len(used)}. Leave out --format.")
    if len(used) == 2:
        return collector.add_gold(*pick(rows, used))
    collector.note("Read as CEKA responses: annotator, item, label.")
    return read_long(bare, collector, Long((used[1],), used[0], (used[2],)))
