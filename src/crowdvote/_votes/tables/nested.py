"""Finding where the votes are inside a table's lists and records."""

from collections import Counter
from typing import Any

import polars as pl

from crowdvote._core.errors import InputError, listed, quoted
from crowdvote._votes.tables.cells import BRACKETED, containers_in, is_wordy, stacked, vocabulary
from crowdvote._votes.tables.columns import NamedColumns, hints_at, plain, role_of, words_of
from crowdvote._votes.tables.shapes import Step
from crowdvote._votes.tables.unnesting import Unnested, elements, map_members

_SEPARATORS = ",;|"
_NOT_VOTES = {
    "gold",
    "majority",
    "soft",
    "hard",
    "list",
    "names",
    "options",
    "choices",
    "count",
    "counts",
    "probs",
    "dist",
    "distribution",
}


def leaf(name: str) -> str:
    return name.rpartition(".")[2]


def _keys_inside(values: list[Any]) -> set[str]:
    keys: set[str] = set()
    while values:
        keys.update(str(key) for value in values if isinstance(value, dict) for key in value)
        values = [
            inner
            for value in values
            if isinstance(value, list | dict)
            for inner in (value.values() if isinstance(value, dict) else value)
        ]
    return keys


def _sounds_like_votes(name: str) -> bool:
    return hints_at(leaf(name), "label") and _NOT_VOTES.isdisjoint(words_of(leaf(name)))


def sounds_like_people(name: str) -> bool:
    return hints_at(leaf(name), "annotator") and not hints_at(leaf(name), "label")


def _is_at(name: str, wanted: str | None) -> bool:
    return wanted is not None and (plain(name) == plain(wanted) or name.endswith(f".{wanted}"))


def _lengths(column: pl.Series, separator: str | None) -> list[int]:
    return [len(elements(cell, separator)) for cell in column.head(200)]


def _is_roll(column: pl.Series) -> bool:
    """Whether its lists hold names that recur between records, and never within one."""
    lists = [list(map(str, elements(cell))) for cell in column.head(200)]
    names = pl.Series([name for values in lists for name in values], dtype=pl.String)
    is_names = names.cast(pl.Float64, strict=False).count() == 0 and not is_wordy(names, 3)
    return (
        is_names and 1 < names.n_unique() <= len(names) / 2 and all(len(set(values)) == len(values) for values in lists)
    )


def _explode(cells: pl.DataFrame, name: str, named: NamedColumns, separator: str | None = None) -> Step:
    """With the annotators' list, if one runs beside it."""
    lengths = _lengths(cells[name], separator)
    others = [other for other in cells.columns if other != name]
    if named.annotator is not None:
        people = [
            other for other in others if _is_at(other, named.annotator) and max(_lengths(cells[other], separator)) > 1
        ]
    else:
        people = [other for other in others if sounds_like_people(other) and max(_lengths(cells[other], separator)) > 1]
        people = [other for other in people if _lengths(cells[other], separator) == lengths] or people
        if not people and separator is None:
            people = [other for other in others if _lengths(cells[other], None) == lengths and _is_roll(cells[other])]
    return Step("explode", (name, *people[:1]), separator)


def _require_votes(cells: pl.DataFrame, name: str, lists: dict[str, list[Any]]) -> None:
    """A list that nobody named may be something else."""
    several = [[repr(value) for value in entries] for entries in lists[name] if len(entries) > 1]
    if all(len(set(values)) == len(values) for values in several):
        raise InputError(f"no list in {quoted(name)} repeats a label, so they look like sets of labels, not votes.")
    lengths = _lengths(cells[name], None)
    for other in lists:
        if not {"tokens", "words"}.isdisjoint(words_of(other)) and _lengths(cells[other], None) == lengths:
            raise InputError(f"{quoted(name)} has a label for each of {quoted(other)}, and those are not votes.")


def _named_step(cells: pl.DataFrame, lists: dict[str, list[Any]], named: NamedColumns, wanted: str) -> Step | None:
    if matching := [name for name in lists if _is_at(name, wanted)]:
        return _explode(cells, matching[0], named) if len(matching) == 1 else None
    first = wanted.split(".")
    holding = [
        name for name, values in lists.items() if wanted.startswith(f"{name}.") or set(first) <= _keys_inside(values)
    ]
    if len(holding) > 1:
        raise InputError(f"each of {listed(holding)} has a field {quoted(wanted)}.")
    return _explode(cells, holding[0], named) if holding else None


def _guessed_step(cells: pl.DataFrame, lists: dict[str, list[Any]], named: NamedColumns) -> Step | None:
    roles = {name: set(map(role_of, _keys_inside(values))) for name, values in lists.items()}
    found = [name for name in lists if "annotator" in roles[name]]
    found = found or [name for name in lists if "label" in roles[name] or _sounds_like_votes(name)]
    if len(found) > 1:
        raise InputError(f"each of {listed(found)} could hold the votes.")
    if not found:
        return None
    step = _explode(cells, found[0], named)
    if not roles[found[0]] and len(step.columns) == 1:
        _require_votes(cells, found[0], lists)
    return step


def _separated_step(cells: pl.DataFrame, named: NamedColumns) -> Step | None:
    """Lists without brackets, such as 1,1,2. Only a name or a list of annotators beside one says that it is a list."""
    for name in cells.columns:
        is_label = _is_at(name, named.label) or (named.label is None and _sounds_like_votes(name))
        if is_label and not containers_in(cells[name]):
            for separator in _SEPARATORS:
                if cells[name].str.contains(separator, literal=True).sum() > cells[name].count() / 2:
                    step, lists = (
                        _explode(cells, name, named, separator),
                        [elements(cell, separator) for cell in cells[name].head(200)],
                    )
                    repeats = any(len({str(part).strip() for part in values}) < len(values) for values in lists)
                    has_people = len(step.columns) > 1  # one name with a comma in it is no list of people
                    if (has_people and step.columns[1].lower().endswith("s")) or (
                        repeats and (has_people or named.label is not None)
                    ):
                        return step
    return None


def _map_step(cells: pl.DataFrame, named: NamedColumns) -> Step | None:
    prefixes = Counter(
        ".".join(parts[:end]) for parts in (name.split(".") for name in cells.columns) for end in range(1, len(parts))
    )
    found = []
    for prefix in (prefix for prefix, count in prefixes.items() if count > 1):
        members = list(map_members(cells.columns, prefix, ()))
        fields = Counter(leaf(member) for member in members if "." in member)
        is_records = fields.total() == len(members) and any(
            count > 1 and (role_of(field) == "label" or field == named.label) for field, count in fields.items()
        )
        is_wanted = (
            _is_at(prefix, named.label) or _is_at(prefix, named.annotator) or (is_records and named.label in fields)
        )
        is_likely = named.label is None and (_sounds_like_votes(prefix) or sounds_like_people(prefix))
        if is_likely and not is_records:
            spread = Counter(value for member in members for value in vocabulary(cells[f"{prefix}.{member}"]))
            is_likely = max(spread.values(), default=0) > 1 and not any(map(role_of, members))
        if is_wanted or is_likely:
            found.append(Step("melt", (prefix,), fields=tuple(fields) if is_records else ()))
    if len(found) > 1:
        raise InputError(f"each of {listed(step.columns[0] for step in found)} could hold the votes.")
    return next(iter(found), None)


def _has_role_inside(values: list[Any], *roles: str) -> bool:
    return not set(roles).isdisjoint(map(role_of, _keys_inside(values)))


def _next_step(table: Unnested, named: NamedColumns, lists_options: bool) -> Step | None:
    cells = table.cells
    has_any = cells.width and stacked(cells).str.contains(BRACKETED).any()
    containers = {column.name: found for column in cells if has_any and (found := containers_in(column))}
    lists = {name: values for name, values in containers.items() if any(isinstance(value, list) for value in values)}

    def has_plain(role: str, wanted: str | None) -> bool:
        names = (name for name in cells.columns if name not in containers)
        return any(_is_at(name, wanted) if wanted else role_of(leaf(name)) == role for name in names)

    has_label, has_annotator = has_plain("label", named.label), has_plain("annotator", named.annotator)
    step = None if table.inner or lists_options else _separated_step(cells, named)
    if step and (len(step.columns) > 1 or not has_annotator):
        return step
    if (
        has_label
        and has_annotator
        and (
            table.inner
            or not any(_has_role_inside(values, "annotator") for values in lists.values())
            or named.annotator
        )
    ):
        return None
    if records := tuple(name for name in containers if name not in lists):
        return Step("open", records)
    if table.inner:
        lists = {name: values for name, values in lists.items() if name in table.inner}
    if has_annotator or (has_label and table.inner):  # then a list of plain values is one vote's multiple selection
        lists = {name: values for name, values in lists.items() if _has_role_inside(values, "item", "annotator")}
    if lists_options:
        lists = {name: values for name, values in lists.items() if _keys_inside(values)}
    if named.label is not None and (step := _named_step(cells, lists, named, named.label)):
        return step
    if (
        named.annotator is not None
        and (step := _named_step(cells, lists, named, named.annotator))
        and not _is_at(step.columns[0], named.annotator)
    ):
        return step
    if named.label is None and (step := _guessed_step(cells, lists, named)):
        return step
    return None if table.inner or has_annotator else _map_step(cells, named)


def find_steps(
    cells: pl.DataFrame, named: NamedColumns, lists_options: bool = False
) -> tuple[tuple[Step, ...], Unnested]:
    """The steps that bring the votes to a row each, and the table after them. A plain table needs none."""
    steps: list[Step] = []
    table = plain_table = Unnested.of(cells)
    while (step := _next_step(table, named, lists_options)) is not None:
        steps.append(step)
        table = table.after(step, {})
    is_used = table.inner or any(_is_at(name, wanted) for name in table.types for wanted in vars(named).values())
    return (tuple(steps), table) if is_used else ((), plain_table)
