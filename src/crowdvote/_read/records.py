"""JSON and JSON Lines: their records, and those records as a table."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import polars as pl

from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError
from crowdvote._core.progress import report_progress
from crowdvote._read.json_text import elements, is_long_list
from crowdvote._read.json_text import parse_json as parse_json
from crowdvote._read.sheet import EMPTY_LIST, ROW, Sheet, pick
from crowdvote._read.source import Source
from crowdvote._votes.tables.columns import role_of
from crowdvote._votes.tables.unnesting import KEY, type_of
from crowdvote._votes.tables.unnesting import flattened as flattened

ELEMENTS = "<elements>"  # inside one of XML: the tag and attributes of each
_RECORDS_PER_BATCH = 2**15
_RECORDS_PER_REPORT = 2**12


@dataclass
class Records:
    source: Source
    scan: Callable[[], Iterator[tuple[int, Any]]]
    unit: str
    is_keyed: bool = False
    position: int = 0  # the last record that `rows` gave
    scan_as: Callable[[Any], Iterator[tuple[int, Any]]] | None = None  # with a type for the usual record

    def __iter__(self) -> Iterator[tuple[int, dict[str, Any]]]:
        return self._checked(self.scan())

    def _checked(self, records: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, record in records:
            if not isinstance(record, dict):
                raise InputError(f"{self.unit} {number} is not a JSON object. Give an object per vote or item.")
            if number % _RECORDS_PER_REPORT == 0:
                report_progress("Reading", number)
            yield number, record

    def rows(self, usual: Any = None) -> Iterator[tuple[str, dict[Any, Any]]]:
        """In a long file, records that fit the TypedDict `usual` may be parsed as that, which is faster."""
        for number, record in self._checked(self.scan() if self.scan_as is None else self.scan_as(usual)):
            self.position = number
            yield f"{self.unit} {number}", record

    @cached_property
    def first(self) -> list[dict[str, Any]]:
        return [record for _, record in islice(self, 200)]

    def has(self, *keys: str) -> bool:
        return any(all(key in record for key in keys) for record in self.first)

    @cached_property
    def sheet(self) -> Sheet:
        """The records as rows. An object inside one gives columns named outer.inner."""
        batches, records = [], iter(self)
        kinds: dict[str, set[type]] = {}
        nested: set[str] = set()
        while batch := list(islice(records, _RECORDS_PER_BATCH)):
            rows = [flattened(record) for _, record in batch]
            cells = {name: [row.get(name) for row in rows] for name in {key: 0 for row in rows for key in row}}
            for name, values in cells.items():
                kinds.setdefault(name, set()).update(set(map(type, values)) - {type(None)})
            numbers = pl.Series(ROW, [number for number, _ in batch])
            batches.append(frame_of_cells(cells, nested).with_columns(numbers))
        if not kinds:
            raise InputError("the file has no records. Export it again.")
        table = pl.concat(batches, how="diagonal")
        types = {name: type_of(found) for name, found in kinds.items()}
        return Sheet(
            self.source,
            list(kinds),
            lambda names: iter([pick(table, [*names, ROW])]),
            self.unit,
            types,
            nested=nested,
            keys=KEY if self.is_keyed else None,
        )


def frame_of_cells(cells: Mapping[str, list[Any]], nested: set[str]) -> pl.DataFrame:
    """Values as text. A list of one is that value; a longer one is JSON, and its column joins `nested`."""

    def text(name: str, value: Any) -> str | None:
        if isinstance(value, list) and len(value) < 2 and not any(isinstance(one, list | dict) for one in value):
            return text(name, value[0]) if value else EMPTY_LIST
        if isinstance(value, list | dict):
            nested.add(name)
            return json.dumps(value, ensure_ascii=False, default=str)
        return None if value is None or value != value else text_of(value)

    return pl.DataFrame(
        {
            name: pl.Series([value if type(value) is str else text(name, value) for value in values], dtype=pl.String)
            for name, values in cells.items()
        }
    )


def _as_columns(document: dict[str, Any]) -> list[Any] | None:
    """The rows of an object of columns, as pandas writes it."""
    columns = [dict(enumerate(column)) if isinstance(column, list) else column for column in document.values()]
    if len(columns) < 2 or not all(
        isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns
    ):
        return None
    if not any(map(role_of, document)):
        return None
    rows = [{name: column[row] for name, column in zip(document, columns, strict=True)} for row in columns[0]]
    has_keys = isinstance(next(iter(document.values())), dict) and "index" not in document
    return [{"index": key} | row for key, row in zip(columns[0], rows, strict=True)] if has_keys else rows


def is_coco(record: dict[str, Any]) -> bool:
    """Tables of votes on whole images borrow its three lists, but have no boxes."""
    if not all(isinstance(record.get(key), list) for key in ("images", "annotations", "categories")):
        return False
    return all(isinstance(one, dict) and one.keys() & {"bbox", "segmentation"} for one in record["annotations"][:1])


def _records_of(document: Any) -> tuple[list[Any], bool]:
    """The records, and whether they were the values of an object whose keys are now their KEY."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document], False
    if is_coco(document):
        return [document], False
    for key in ("items", "records", "rows", "votes", "data", "instances", "examples"):
        if isinstance(inner := document.get(key), list) and inner and isinstance(inner[0], dict):
            return inner, False
    if (rows := _as_columns(document)) is not None:
        return rows, False
    kinds = {type(value) for value in document.values()}
    if len(document) > 1 and kinds in ({dict}, {list}) and not any(map(role_of, document)):
        return [
            {KEY: key} | (value if isinstance(value, dict) else {"votes": value}) | {KEY: key}
            for key, value in document.items()
        ], True
    return [document], False


def open_cvat(source: Source, encoding: str) -> Records:
    """A record for each image."""
    try:
        root = ElementTree.fromstring(source.path.read_text(encoding).lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"its XML is cut short or damaged ({error}). Export it again.") from None
    images = [one.attrib | {ELEMENTS: [(part.tag, part.attrib) for part in one]} for one in root.iterfind("image")]
    if not images:
        raise InputError("it lists no images. The only XML that is read is the format 'CVAT for images'.")
    return Records(source, lambda: enumerate(images, 1), "image")


def open_records(source: Source, encoding: str, fence_at: int = 0) -> Records:
    """`fence_at` is the line that opens a Markdown fence, if the JSON is inside one."""

    def numbered_lines() -> Iterator[tuple[int, str]]:
        with source.path.open(encoding=encoding) as stream:
            for number, line in islice(enumerate(stream, 1), fence_at, None):
                if fence_at and line.startswith("```"):
                    if any(rest.lstrip().startswith(("```", "{", "[")) for rest in stream):
                        raise InputError(f"there is more JSON after the fence that closes on line {number}. Join them.")
                    return
                yield number, line

    def lines() -> Iterator[tuple[int, Any]]:
        for number, line in numbered_lines():
            if line := line.strip().lstrip("\ufeff"):
                yield number, parse_json(line, f"line {number}")

    def streamed(usual: Any = None) -> Iterator[tuple[int, Any]]:
        return enumerate(elements(source.path, encoding, usual), 1)

    if not fence_at and is_long_list(source.path, encoding):
        return Records(source, streamed, "record", scan_as=streamed)
    opening = list(islice(filter(None, (line.strip() for _, line in numbered_lines())), 2))
    if len(opening) > 1 and opening[0].startswith("{") and opening[0].endswith("}"):
        return Records(source, lines, "line")
    del opening
    text = (
        "\n" * fence_at + "".join(line for _, line in numbered_lines()) if fence_at else source.path.read_text(encoding)
    )
    records, is_keyed = _records_of(parse_json(text))
    return Records(source, lambda: enumerate(records, 1), "record", is_keyed)
