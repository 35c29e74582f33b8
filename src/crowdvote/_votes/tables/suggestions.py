"""Options that read a table sensibly. Each is tried on its first rows before it is suggested."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice, product

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import loose_spelling
from crowdvote._core.errors import InputError, Suggestion, counted
from crowdvote._votes.tables.cells import (
    agreement_within,
    as_counts,
    as_ticks,
    chance_agreement,
    containers_in,
    is_unique,
    is_wordy,
    pick,
)
from crowdvote._votes.tables.columns import (
    FILE_AS_ANNOTATOR,
    ROLES,
    TALLIES,
    TOTALS,
    NamedColumns,
    hints_at,
    plain,
    role_of,
)
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.guess import guess_layout
from crowdvote._votes.tables.long import items_of, labels_of, shared_start
from crowdvote._votes.tables.long_checks import distinguishing
from crowdvote._votes.tables.melting import melt, row_ids
from crowdvote._votes.tables.nested import find_steps, leaf
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Counts, Grid, Layout, Long, Step, Wide
from crowdvote._votes.tables.unnesting import Unnested
from crowdvote._votes.tables.wide import by_question, is_cross_table, sharing_labels, trades_off, vote_columns

Options = dict[str, str]
_TRIED_ROWS, _MOST_TRIES, _MOST_SHOWN, _MOST_COLUMNS, _MOST_KEY_PARTS = 20_000, 150, 4, 60, 16


@dataclass(frozen=True)
class _Trial:
    options: Options
    votes: pl.DataFrame  # item, annotator and label
    fit: tuple[float, ...]  # the names suit their roles; few columns name the item; the labels vary
    agreement: float

    def counts(self) -> str:
        items, people, classes = (self.votes[name].drop_nulls().n_unique() for name in self.votes.columns)
        who = f" by {counted(people, 'annotator')}" if people else ""
        return f"{counted(len(self.votes), 'vote')}{who} on {counted(items, 'item')}, in {counted(classes, 'class')}"


def _votes(cells: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    if isinstance(layout, Long):
        table = Unnested.of(cells, layout.steps)
        who = None if layout.annotator is None else table.cells[layout.annotator]
        columns = items_of(table, layout), who, labels_of(table.cells, layout)
        votes = pl.DataFrame(dict(zip(ROLES, columns, strict=True)), dict.fromkeys(ROLES, pl.String))
    else:
        tallies = (as_counts(cells[name]) for name in layout.vote_columns)
        if isinstance(layout, Counts) and any(counts is None or counts.mean() > 500 for counts in tallies):
            raise InputError("these are not counts.")
        view = Table(cells)
        votes = melt(view, layout, row_ids(view, layout)).text()
        votes = votes.with_columns(annotator=pl.lit(None, pl.String)) if layout.anonymous else votes
    votes = votes.drop_nulls(["item", "label"])
    return votes.with_columns(label=loose_spelling(votes["label"]))


def _is_sensible(votes: pl.DataFrame, cells: pl.DataFrame, layout: Layout) -> bool:
    items, people, labels = votes
    classes = labels.n_unique()
    if items.n_unique() < 2 or not 1 < classes <= min(max(len(votes) / 3, 3), 100) or is_wordy(labels, 8):
        return False
    if isinstance(layout, Counts):
        return trades_off(pick(cells, layout.classes).fill_null("0"))
    if isinstance(layout, Long) and layout.by_file:
        return is_unique(items) and not (layout.label[0] in ("batch", "split") or role_of(layout.label[0]) == "gold")
    agreement, is_named = (
        agreement_within(items, labels),
        isinstance(layout, Long) and hints_at(leaf(layout.label[0]), "label"),
    )
    if len(votes) < (1.3 if len(votes) > 30 else 1.9) * items.n_unique():
        return False
    if isinstance(layout, Long) and agreement == 1 and not is_named:
        return False
    if not isinstance(layout, Long) and (
        trades_off(pick(cells, layout.vote_columns)) or len(sharing_labels(cells, layout.vote_columns)) > 1
    ):
        return False
    if people.count() and (
        people.n_unique() < 2
        or is_wordy(people, 6)
        or votes.n_unique(["item", "annotator"]) < 0.9 * len(votes)
        or agreement_within(people, labels) == 1
    ):
        return False
    return is_named or agreement >= chance_agreement(labels) - (0.1 if len(votes) < 30 else 0.0)


def _try(grid: Grid, stated: ReadOptions, options: Options) -> _Trial | None:
    named = NamedColumns(*(options.get(role) for role in ("item", "annotator", "label")))
    classes = options["classes"].split(",") if "classes" in options else stated.classes
    with suppress(InputError):
        layout = guess_layout(
            grid, ReadOptions.of(options, classes=classes, keep=stated.keep, multiple=stated.multiple)
        )
        if _is_sensible(votes := _votes(grid.cells(), layout), grid.cells(), layout):
            suits = 0.0
            for role, name in vars(named).items():
                first = leaf((name or "").split(",")[0])
                suits += 1 if hints_at(first, role) else -1 if role_of(first) else 0
            if not isinstance(layout, Long | Counts):
                names = [*layout.annotators[:1]] if isinstance(layout, Wide) else [layout.annotator or ""]
                suits = float(hints_at(names[0], "annotator"))
            suits += 0.5 * isinstance(layout, Counts)  # columns that trade off are seldom anything else
            parts = (named.item or "").split(",")
            suits -= any(role_of(leaf(name)) == "annotator" for name in parts[1:])
            agreement = agreement_within(votes["item"], votes["label"])
            return _Trial(options, votes, (suits, -len(parts), agreement != 1), agreement)
    return None


def _one_hot_groups(cells: pl.DataFrame) -> list[str]:
    ticks = {column.name: marks for column in cells if (marks := as_ticks(column)) is not None and marks.any()}
    if len(ticks) < 2 or np.sum(list(ticks.values()), axis=0).max() > 1:
        return []
    start = shared_start(list(ticks))
    return [
        f"{start}*"
        if start and sum(name.startswith(start) for name in cells.columns) == len(ticks)
        else ",".join(ticks)
    ]


def _preferring(names: list[str], role: str, wanted: str | None) -> list[str]:
    """What the user named, and otherwise the likeliest names first."""
    if matching := [name for name in names if wanted is not None and plain(wanted) in (plain(name), plain(leaf(name)))]:
        return matching
    return sorted(names, key=lambda name: (role_of(leaf(name)) != role, not hints_at(leaf(name), role)))


def _long_options(cells: pl.DataFrame, named: NamedColumns) -> Iterator[Options]:
    sizes = {column.name: column.n_unique() for column in cells[:, :_MOST_COLUMNS] if not containers_in(column)}
    recurring = [name for name, size in sizes.items() if 1 < size <= 0.77 * len(cells)]
    if len(recurring) > max(len(cells) / 2, 8) and named == NamedColumns():
        return  # with so many columns for so few rows, some three would fit by luck
    classes = [name for name in recurring if sizes[name] <= 101 and role_of(name) != "gold"]
    groups = _one_hot_groups(cells) if named.label is None else []
    classes = [name for name in classes if not groups or as_ticks(cells[name]) is None]
    labels = [*groups, *_preferring(classes, "label", named.label)][:12]
    people = _preferring([name for name in recurring if not is_wordy(cells[name], 6)], "annotator", named.annotator)[:8]
    few = recurring[:_MOST_KEY_PARTS]
    for annotator, item in product(people, _preferring(recurring, "item", named.item)[:8]):
        keys = [cells[item], cells[annotator]]
        if item == annotator:
            continue
        has_repeats = pl.DataFrame(keys).n_unique() < 0.9 * len(cells)
        others = [name for name in few if name not in (item, annotator)]
        parts = distinguishing(cells, keys, others) if has_repeats else []
        for label in (label for label in labels if label not in (item, annotator)):
            more = distinguishing(cells, keys, [name for name in others if name != label]) if label in parts else parts
            if more or not has_repeats:
                yield {"item": ",".join([item, *more]), "annotator": annotator, "label": label}
    for item, label in product(_preferring(recurring, "item", named.item)[:2], labels):
        if (
            item != label
            and not any(role_of(name) == "annotator" for name in recurring)
            and (named.item or role_of(item))
        ):
            yield {"item": item, "label": label}


def _nested_options(cells: pl.DataFrame, named: NamedColumns) -> Iterator[Options]:
    prefixes = {name.rpartition(".")[0]: 0 for name in cells.columns if "." in name}
    opened = [column.name for column in cells if containers_in(column)]
    records = [name for name in opened if isinstance(containers_in(cells[name])[0], dict)]
    inside = Unnested.of(cells, ([Step("open", tuple(records))] if records else [])).cells
    lists = [column.name for column in inside if containers_in(column)]
    for name in dict.fromkeys([*lists, *records, *prefixes]):
        yield {"label": name} | ({} if named.item is None else {"item": named.item})
        with suppress(InputError):
            if (table := find_steps(cells, NamedColumns(label=name))[1]).inner:
                yield from islice(_long_options(table.cells, replace(named, label=None)), 30)


def _grid_options(grid: Grid) -> Iterator[Options]:
    cells = grid.cells()
    yield from ({"format": layout} for layout in ("wide", "survey", "counts"))
    columns = vote_columns(cells, (grid.index,))
    for group in by_question(columns) or sharing_labels(cells, columns):
        if 1 < len(group) < len(columns) and "," not in "".join(group):
            yield {"format": "wide", "annotator": ",".join(group)}
    counts = [
        name
        for name in columns
        if as_counts(cells[name]) is not None and role_of(name) != "label" and plain(name) not in (*TOTALS, *TALLIES)
    ]
    yield {"format": "counts", "classes": ",".join(counts)}
    yield {"format": "counts", "item": cells.columns[0]}


def _file_options(grid: Grid, named: NamedColumns) -> Iterator[Options]:
    cells = grid.cells()
    ids = [name for name in cells.columns if is_unique(cells[name])]
    ids = [name for name in ids if grid.is_one_annotators or hints_at(name, "item")]
    for item in _preferring(ids, "item", named.item)[:1] if grid.several_files else ():
        yield from (
            {"item": item, "annotator": FILE_AS_ANNOTATOR, "label": name} for name in vote_columns(cells, (item,))
        )


def suggest(grid: Grid, stated: ReadOptions) -> tuple[Suggestion, ...]:
    cells = grid.head(_TRIED_ROWS)
    if not len(cells) or is_cross_table(cells):
        return ()
    sample = replace(Grid.of(cells, grid.index, grid.several_files), is_one_annotators=grid.is_one_annotators)
    trials: list[_Trial] = []
    attempts = [stated]  # what the user said stands, if anything can come of it
    if stated.layout or stated.columns != NamedColumns():
        attempts.append(ReadOptions())
    for said in attempts:
        sources = [_file_options(sample, said.columns)]
        if not grid.is_one_annotators:
            sources += [_grid_options(sample), _nested_options(cells, said.columns), _long_options(cells, said.columns)]
        options = (candidate for source in sources for candidate in islice(source, _MOST_TRIES))
        tried = (
            _try(sample, stated, option) for option in options if said.layout in (None, option.get("format", "long"))
        )
        if trials := [trial for trial in tried if trial is not None]:
            break
    best = max((trial.fit for trial in trials), default=())
    distinct: dict[tuple[object, ...], _Trial] = {}
    for trial in sorted(
        (trial for trial in trials if trial.fit == best), key=lambda trial: -np.nan_to_num(trial.agreement)
    ):
        distinct.setdefault(
            (trial.counts(), *trial.votes["label"].sort().head(5000))
            if trial.options.get("annotator") != FILE_AS_ANNOTATOR
            else tuple(trial.options.values()),
            trial,
        )
    scope = " in its first rows" if len(cells) >= _TRIED_ROWS or grid.several_files else ""
    return tuple(Suggestion(trial.options, trial.counts() + scope) for trial in islice(distinct.values(), _MOST_SHOWN))
