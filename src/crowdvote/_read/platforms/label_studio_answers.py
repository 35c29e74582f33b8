"""What Label Studio's controls select: in the results of its JSON, and in the cells of its flat exports."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from crowdvote._core.errors import quoted, warn
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.marks import NO_BOX, NO_OFFSETS, Mark, Marked, box, marked, span, unreadable
from crowdvote._read.platforms.response import (
    FREE_TEXT,
    NOT_A_CLASS,
    RANKING,
    Chosen,
    NotAClass,
    decoded,
    decoded_answer,
)

_Rows = list[tuple[str, dict[str, Any]]]
_PLACE_KEYS = {"start", "x", "points", "rle", "sequence", "ranges"}
_TEXT_AREA_KEYS = {"text"}
_ABOUT_REGIONS = NotAClass("regions, such as spans or drawings, or choices about them")
_MAYBE_ABOUT_REGIONS = NotAClass(
    "one per region, and this export does not say whether they are about the region or the task",
    "Export as JSON, which does. To merge the regions themselves, name their column with --label.",
)
_PER_ITEM = NotAClass(
    "one per entry of a list, and this export leaves out their item_index", "Export as JSON, which keeps it."
)


def _path(choice: Any) -> Any:
    return " / ".join(map(str, choice)) if isinstance(choice, list) else choice


def _answer(value: Any) -> Any:
    """What a control's value selects."""
    if isinstance(value, list):
        selections = list(map(_answer, value))
        values = [one for chosen in selections for one in (chosen if isinstance(chosen, list) else [chosen])]
        return Chosen(values) if any(isinstance(chosen, Chosen) for chosen in selections) else values
    if not isinstance(value, dict):
        return value
    if value.keys() & _PLACE_KEYS:
        return _ABOUT_REGIONS
    if "ranker" in value:
        return RANKING
    other = FREE_TEXT if value.keys() == _TEXT_AREA_KEYS else NOT_A_CLASS
    chosen = next(
        (value[key] for key in ("taxonomy", "choices", "rating", "number", "selected") if key in value), other
    )
    return Chosen(map(_path, chosen)) if isinstance(chosen, list) else chosen


def is_region(result: dict[str, Any]) -> bool:
    return str(result.get("type")).endswith("labels")


def answers_of_results(results: list[dict[str, Any]]) -> dict[str, Any]:
    regions = {result.get("id") for result in results if is_region(result)} - {None}
    answers: dict[str, list[Any]] = {}
    for result in results:
        if "from_name" in result:
            answers.setdefault(result["from_name"], []).append(
                _ABOUT_REGIONS if result.get("id") in regions else result["value"]
            )
    return {question: _answer(values) for question, values in answers.items()}


def _lines_joined(value: Any) -> Any:
    """A text area holds a list of the entries that were submitted in it."""
    return "\n".join(map(str, value["text"])) if _is_text_area(value) else value


def _is_text_area(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == _TEXT_AREA_KEYS and isinstance(value["text"], list)


def as_texts(results: list[dict[str, Any]], export: Export) -> list[dict[str, Any]]:
    """Unless the user names a control, only the text areas count."""
    kept = [one for one in results if export.labels or one.get("type") == "textarea"]
    return [one | {"value": _lines_joined(one.get("value"))} for one in kept]


def _marks(region: dict[str, Any]) -> list[Mark]:
    """One for each of its labels. A box is in percent of the image."""
    labels = next((found for key, found in region.items() if key.endswith("labels")), [None])
    if not labels:
        return [unreadable("no label")]
    if region.keys() & {"original_length", "channel", "instant"}:  # in sound or a time series
        return [unreadable(NO_OFFSETS)]
    if "start" in region:
        return [span(region["start"], region.get("end"), label, region.get("text")) for label in labels]
    if not region.keys() >= {"x", "y", "width", "height"}:
        return [unreadable(NO_BOX)]
    if not (region.get("original_width") and region.get("original_height")):
        return [unreadable("box without its image's size")]
    across, down = region["original_width"] / 100, region["original_height"] / 100
    place = region["x"] * across, region["y"] * down, region["width"] * across, region["height"] * down
    return [box(*place, label, region.get("rotation")) for label in labels]


def _marked(regions: list[dict[str, Any]]) -> Marked:
    size = map(regions[0].get, ("original_width", "original_height"))
    return marked((mark for region in regions for mark in _marks(region)), *size, on=regions[0].get("to_name"))


def marks_of_results(results: list[dict[str, Any]]) -> dict[str, Any]:
    """A rectangle from a control without labels counts only if no other control labels it."""
    labelled = {result.get("id") for result in results if is_region(result)}
    regions: dict[str, list[dict[str, Any]]] = {}
    for result in results:
        if is_region(result) or (result.get("type") == "rectangle" and result.get("id") not in labelled):
            regions.setdefault(result["from_name"], []).append(result | result["value"])
    return {name: _marked(found) for name, found in regions.items()}


def marks_of_columns(rows: _Rows, names: list[str]) -> Iterator[dict[str, Any]]:
    for place, row in rows:
        cells = {name: decoded(row.get(name), place) for name in names}
        yield {name: _marked(cell if isinstance(cell, list) else [cell]) for name, cell in cells.items() if cell}


def _entries(cell: Any) -> list[Any]:
    value = decoded_answer(cell)
    return value if isinstance(value, list) else [] if value is None else [value]


def holds_regions(cell: Any) -> bool:
    return any(isinstance(entry, dict) and entry.keys() & _PLACE_KEYS for entry in _entries(cell))


def _follows_regions(answered: list[dict[str, Any]], item: str, name: str, regions: str) -> bool:
    """Whether a column has a result for each region, and annotators of one task marked different regions."""
    counts = [(len(_entries(row[name])), len(_entries(row.get(regions)))) for row in answered]
    if not all(results <= marked for results, marked in counts):
        return False
    if any(results > 1 for results, _ in counts):
        return True
    first: dict[Any, Any] = {}
    differ = any(first.setdefault(row[item], row[regions]) != row[regions] for row in answered)
    return differ and all(marked == 1 for _, marked in counts)


def _follows_list(answered: list[dict[str, Any]], item: str, name: str, are_paths: bool) -> bool:
    """Whether a column has several results, but never more than a list in the task's data has entries."""
    if not any(len(_entries(row[name])) > 1 for row in answered):
        return False
    lists = ([one for one in _entries(row[name]) if isinstance(one, str)] for row in answered)
    if any(len(set(chosen)) < len(chosen) for chosen in lists) and not are_paths:
        return True  # one control cannot tick a box twice
    first: dict[tuple[Any, str], Any] = {}
    return any(
        all(
            len(_entries(row.get(other))) >= len(_entries(row[name]))
            and first.setdefault((row[item], other), row.get(other)) == row.get(other)
            for row in answered
        )
        for other in answered[0]
        if other != name
    )


def _are_paths(values: list[Any]) -> bool:
    """One nested choice is written as a bare list. Paths form a tree, which a set of ticks seldom does."""
    if not all(isinstance(value, list | dict) for value in values):
        return False
    paths = [value for value in values if isinstance(value, list)]
    if not any(len(path) > 1 for path in paths) or not all(isinstance(step, str) for path in paths for step in path):
        return False
    roots = {path[0] for path in paths if path}
    return not any(child in roots and child != parent for path in paths for parent, child in pairwise(path))


def _column(rows: _Rows, item: str, name: str, regions: list[str], is_asked: bool, export: Export) -> list[Any]:
    answered = [row for _, row in rows if row.get(name) is not None]
    if export.options.is_typed and name not in regions:
        cells = [row.get(name) for _, row in rows]  # what only looks like JSON was typed so
        return [_lines_joined(value) if _is_text_area(value := decoded_answer(cell)) else cell for cell in cells]
    values = [decoded(row.get(name), place) if is_asked else decoded_answer(row.get(name)) for place, row in rows]
    are_paths = _are_paths([value for value in values if value is not None])
    obstacle = None
    if name not in regions and any(_follows_regions(answered, item, name, other) for other in regions):
        if is_asked and all(len(_entries(row[name])) == 1 for row in answered):
            warn(
                f"The answers to {quoted(name)} are {_MAYBE_ABOUT_REGIONS.kind}. They were taken to be about the task."
            )
        else:
            obstacle = _MAYBE_ABOUT_REGIONS
    elif name not in regions and _follows_list(answered, item, name, are_paths):
        obstacle = _PER_ITEM
    elif are_paths:
        export.note(f"Read the lists in {quoted(name)} as paths of nested choices.")
        values = [_path(value) if value else value for value in values]
    return [None if value is None else obstacle or _answer(value) for value in values]


def answers_of_columns(
    rows: _Rows, item: str, names: list[str], regions: list[str], asked: set[str], export: Export
) -> Iterator[dict[str, Any]]:
    """Each row's answers. `asked` are the columns that --label names; the others then only need to be listed."""
    columns = {
        name: _column(rows, item, name, regions, name in asked, export)
        if not asked or name in asked
        else [row.get(name) for _, row in rows]
        for name in names
    }
    return ({name: values[number] for name, values in columns.items()} for number in range(len(rows)))
