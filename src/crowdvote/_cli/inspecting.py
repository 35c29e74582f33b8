"""The command that shows what a file holds, and the ways to read it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crowdvote._cli.inputs import Paths, Reading, command_for, reads_votes
from crowdvote._cli.terminal import say
from crowdvote._core.errors import SEE_INSPECT, counted, listed, quoted

if TYPE_CHECKING:
    import polars as pl

_MOST_COLUMNS = 100


def _columns(cells: "pl.DataFrame") -> Iterator[str]:
    shown = cells[:, :_MOST_COLUMNS]
    width = min(max((len(quoted(name)) for name in shown.columns), default=0), 30)
    for column in shown:
        values = column.drop_nulls().unique(maintain_order=True)
        examples = listed((value if len(value) <= 24 else f"{value[:21]}..." for value in values[:4]), 3)
        empty = f" ({column.null_count():,} empty)" if column.has_nulls() else ""
        yield f"  {quoted(column.name):{width}} {len(values):7,} distinct  {examples}{empty}"
    if cells.width > shown.width:
        yield f"  and {cells.width - shown.width:,} more"


def _as_typed(names: list[str]) -> str:
    return ",".join('"' + name.replace('"', '""') + '"' if {",", '"'} & set(name) else name for name in names)


@reads_votes
def inspect(paths: Paths, reading: Reading) -> None:
    """Show a file's columns, and the ways to read it as votes, each with its command."""
    from crowdvote._read.inspection import inspect_files
    from crowdvote._votes.tables.options import ReadOptions

    found = inspect_files(paths, options := ReadOptions.of(reading))
    among = f", the first of {found.files:,} files," if found.files > 1 else ""
    lines = [f"{found.name}{among} has {counted(len(found.cells), 'row')} and {counted(found.cells.width, 'column')}:"]
    lines += _columns(found.cells)
    if found.refusal is not None:
        lines += ["", f"It is not read as it stands. {found.refusal.partition(SEE_INSPECT)[0].strip()}"]
    arguments = {"paths": paths, **reading, "label": list(options.labels)}
    arguments |= {name: _as_typed(reading[name]) for name in ("classes", "only", "without") if name in reading}
    for number, one in enumerate(found.readings, 1):
        how = " (as it stands)" if number == 1 and found.refusal is None else ""
        lines += ["", f"Reading {number}{how}: {one.counts}", f"  {one.first_votes}"]
        lines += [f"  {command_for('aggregate', arguments, one)}"]
    if not found.readings:
        lines += [
            "",
            "No reading that was tried gives plausible votes. Name the columns: --item, --annotator, --label.",
        ]
    say(*lines, is_output=True)
