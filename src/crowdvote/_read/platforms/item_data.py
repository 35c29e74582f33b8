"""An item's own text and metadata, which --keep and --question name."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import polars as pl

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._read.collector import VoteCollector
from crowdvote._read.platforms.export import Export, Responses, by_distinct, distinct_rows
from crowdvote._read.platforms.response import decoded_answer
from crowdvote._read.sheet import pick
from crowdvote._votes.tables.columns import plain

_Path = tuple[str, ...]


def item_data(export: Export, *records: Any, prefix: str = "") -> dict[str, Any] | None:
    """The fields of these objects, which may be JSON text. A name goes to the first that has it.

    Names with the `prefix` come before the rest, and also go without it.
    """
    if not export.wants_data:
        return None
    data: dict[str, Any] = {}
    for record in map(decoded_answer, records):
        fields = {str(name): value for name, value in record.items()} if isinstance(record, dict) else {}
        bare = [(name[len(prefix) :], value) for name, value in fields.items() if name.lower().startswith(prefix)]
        for name, value in (*bare, *fields.items()):
            if name:
                data.setdefault(name, value)
    return data


def may_be_wanted(names: Iterable[str], export: Export, prefix: str = "") -> list[str]:
    """The fields, among some that hold no objects, for which --keep, --where or --question may stand."""
    options = export.options
    wanted = [*options.keep, *dict(options.where), *([] if options.question is None else [options.question])]

    def fits(name: str) -> bool:
        is_input = export.wants_marks and bool(prefix) and name.lower().startswith(prefix)  # may be what is marked
        return is_input or any(plain(name) == plain(one) or _ends_in(name, one) for one in wanted)

    return [name for name in names if fits(name) or (name.lower().startswith(prefix) and fits(name[len(prefix) :]))]


def data_of_rows(
    rows: pl.DataFrame, names: Sequence[str], read: Callable[[dict[str, Any]], Any], export: Export
) -> pl.Series | None:
    """The export's code for what `read` makes of each row's cells in these columns."""
    if not export.wants_data:
        return None
    cells = pick(rows, list(dict.fromkeys(names))) if names else pl.DataFrame({"": pl.repeat(0, len(rows), eager=True)})
    return by_distinct(cells, lambda row: export.data(read(row)), pl.UInt32)


def _ends_in(name: str, wanted: str) -> bool:
    return re.search(rf"(\.|__){re.escape(wanted)}$", name) is not None


def _paths(data: Mapping[str, Any], above: _Path = ()) -> Iterator[_Path]:
    for name, value in data.items():
        yield (*above, name)
        if isinstance(value, dict):
            yield from _paths(value, (*above, name))


def _find(paths: Sequence[_Path], wanted: str, option: str | None) -> _Path:
    """By its full name, else in any spelling, else by the last part of a nested name."""
    names = {path: ".".join(map(str, path)) for path in paths}
    if exact := [path for path, name in names.items() if name == wanted]:
        return exact[0]
    found = [path for path, name in names.items() if plain(name) == plain(wanted)]
    found = found or [path for path, name in names.items() if _ends_in(name, wanted)]
    # A field can stand both by itself and inside the object that it came from.
    if found and all(path[-len(found[0]) :] == found[0] for path in found):
        return found[0]
    if not names:
        raise InputError(f"this export has no text or metadata of its items. Leave out {option or quoted(wanted)}.")
    cause = f"several fields fit {quoted(wanted)}" if found else f"its items have no field {quoted(wanted)}"
    remedy = "Choose" if option is None else f"Give {option}"
    raise InputError(f"{cause}. {remedy} one of {listed(dict.fromkeys(map(names.get, found or paths)), 40)}.")


def _cell(data: Mapping[str, Any] | None, path: _Path) -> str | None:
    value: Any = reduce(lambda outer, name: outer.get(name) if isinstance(outer, dict) else None, path, data)
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def field_values(responses: Responses, names: Sequence[str], option: str | None = None) -> dict[str, pl.Series]:
    """Each response's text in each of the named fields."""
    firsts, which = distinct_rows(responses.rows.select("data"))
    codes = responses.rows["data"].gather(firsts)
    distinct: list[Mapping[str, Any]] = [{} if code is None else responses.data[code] for code in codes]
    outlines = {tuple(data) if dict not in map(type, data.values()) else id(data): data for data in distinct}
    paths = sorted({path: 0 for data in outlines.values() for path in _paths(data)}, key=len)
    found = {name: _find(paths, name, option) for name in names}
    return {
        name: pl.Series([_cell(data, path) for data in distinct], dtype=pl.String).gather(which)
        for name, path in found.items()
    }


def selected(responses: Responses, collector: VoteCollector) -> Responses:
    """Those that --where keeps. One that is no vote, and says nothing of its item, keeps its own reason."""
    rows, is_bare = collector.selection.filter, pl.col("data").is_null() & pl.col("reason").is_not_null()
    cells = field_values(responses, list(rows.values), "--where")
    bare = responses.rows.select(is_bare).to_series()
    rows.count({name: column.filter(~bare) for name, column in cells.items()})
    if not rows.kept:
        rows.dropped()  # raises, before the questions are looked for
    return responses.where(rows.matches(cells) | bare)


def add_kept(responses: Responses, collector: VoteCollector) -> None:
    described = responses.where(pl.col("data").is_not_null() & pl.col("item").is_not_null())
    columns = field_values(described, collector.options.keep)
    collector.add_kept(described.rows["item"], pl.DataFrame(columns), described.places())
