"""An item's own text and metadata, which --keep and --question name."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import polars as pl

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._io.collector import VoteCollector
from crowdvote._io.platforms.ballots import id_text
from crowdvote._io.platforms.common import Response, decoded_answer
from crowdvote._tables.columns import plain

_Path = tuple[str, ...]


def wants_data(collector: VoteCollector) -> bool:
    return bool(collector.options.asked.keep) or collector.options.asked.question is not None


def item_data(collector: VoteCollector, *records: Any, prefix: str = "") -> dict[str, Any] | None:
    """The fields of these objects, which may be JSON text. A name goes to the first that has it.

    Names with the `prefix` come before the rest, and also go without it.
    """
    if not wants_data(collector):
        return None
    data: dict[str, Any] = {}
    for record in map(decoded_answer, records):
        fields = {str(name): value for name, value in record.items()} if isinstance(record, dict) else {}
        bare = [(name[len(prefix) :], value) for name, value in fields.items() if name.lower().startswith(prefix)]
        for name, value in (*bare, *fields.items()):
            if name:
                data.setdefault(name, value)
    return data


def _paths(data: Mapping[str, Any], above: _Path = ()) -> Iterator[_Path]:
    for name, value in data.items():
        yield (*above, name)
        if isinstance(value, dict):
            yield from _paths(value, (*above, name))


def _find(paths: Sequence[_Path], wanted: str, option: str) -> _Path:
    """By its full name, else in any spelling, else by the last part of a nested name."""
    names = {path: ".".join(map(str, path)) for path in paths}
    if exact := [path for path, name in names.items() if name == wanted]:
        return exact[0]
    found = [path for path, name in names.items() if plain(name) == plain(wanted)]
    found = found or [path for path, name in names.items() if re.search(rf"(\.|__){re.escape(wanted)}$", name)]
    # A field can stand both by itself and inside the object that it came from.
    if found and all(path[-len(found[0]) :] == found[0] for path in found):
        return found[0]
    if not names:
        raise InputError(f"this export has no text or metadata of its items. Leave out {option}.")
    cause = f"several fields fit {quoted(wanted)}" if found else f"its items have no field {quoted(wanted)}"
    raise InputError(f"{cause}. Give {option} one of {listed(dict.fromkeys(map(names.get, found or paths)), 40)}.")


def _cell(data: Mapping[str, Any] | None, path: _Path) -> str | None:
    value: Any = reduce(lambda outer, name: outer.get(name) if isinstance(outer, dict) else None, path, data)
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def field_values(responses: Sequence[Response], names: Sequence[str], option: str) -> dict[str, list[str | None]]:
    """Each response's text in each of the named fields."""
    distinct = {id(one.data): one.data for one in responses if one.data}
    paths = sorted({path: 0 for data in distinct.values() for path in _paths(data)}, key=len)
    found = {name: _find(paths, name, option) for name in names}
    return {name: [_cell(one.data, path) for one in responses] for name, path in found.items()}


def add_kept(responses: list[Response], collector: VoteCollector) -> None:
    described = [part for one in responses for part in (one, *one.parts) if part.data and part.item is not None]
    columns = field_values(described, collector.options.asked.keep, "--keep")
    collector.add_kept(
        pl.Series([id_text(one.item) for one in described], dtype=pl.String),
        pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)),
        pl.Series([one.place for one in described], dtype=pl.String),
    )
