"""The search for options that read a table. Each is run on its first rows, and must pass the check of a reading."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice, product

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import Ids, loose_spelling
from crowdvote._core.errors import InputError, Suggestion, counted, in_words
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.cells import (
    above_chance,
    agreement_within,
    as_counts,
    as_ticks,
    coarse,
    containers_in,
    distinguishing,
    is_unique,
    is_wordy,
    pick,
    repeats_in,
)
from crowdvote._votes.tables.checks import problems_with
from crowdvote._votes.tables.columns import ROLES, SOURCE_AS_ANNOTATOR, NamedColumns, hints_at, name_fit, plain, role_of
from crowdvote._votes.tables.counts import find_counts
from crowdvote._votes.tables.frames import Table
from crowdvote._votes.tables.guess import FIRST_ROWS, guess_layout
from crowdvote._votes.tables.long import items_of, labels_of, shared_start
from crowdvote._votes.tables.melting import melt, row_ids
from crowdvote._votes.tables.nested import find_steps, leaf
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.shapes import Counts, Grid, Layout, Long, Step
from crowdvote._votes.tables.unnesting import Unnested
from crowdvote._votes.tables.wide import by_question, is_cross_table, sharing_labels, trades_off, vote_columns

Options = dict[str, str]
Candidate = tuple[float, Options]  # with how well the names suit their roles

# These bound the work, whatever the table's size.
_ROWS, _CELLS, _NESTED_BYTES, _COLUMNS, _PER_ROLE, _TRIES, _SHOWN = 20_000, 100_000, 50_000, 60, 8, 8, 4
_FRACTION = r"^-?\d*\.\d+$"
_BEYOND_LUCK = 3.5  # standard errors, as hundreds of combinations are looked at


def _votes(table: Unnested, layout: Layout) -> pl.DataFrame:
    cells = table.cells
    if isinstance(layout, Long):
        who = None if layout.annotator is None else cells[layout.annotator]
        columns = items_of(table, layout), who, labels_of(cells, layout)
        votes = pl.DataFrame(dict(zip(ROLES, columns, strict=True)), dict.fromkeys(ROLES, pl.String))
    else:
        tallies = (as_counts(cells[name]) for name in layout.vote_columns)
        if isinstance(layout, Counts) and (
            any(counts is None or counts.mean() > 500 for counts in tallies)
            or not trades_off(pick(cells, layout.classes).fill_null("0"))
        ):
            raise InputError("these are not counts.")
        view = Table(cells)
        votes = melt(view, layout, row_ids(view, layout)).text()
        votes = votes.with_columns(annotator=pl.lit(None, pl.String)) if layout.anonymous else votes
    return votes.drop_nulls(["item", "label"])


def _are_people(names: list[str]) -> bool:
    return 2 * sum(hints_at(name, "annotator") for name in names) > len(names)


def _are_votes(votes: pl.DataFrame, cells: pl.DataFrame, layout: Layout, options: ReadOptions) -> bool:
    """Whether the names say so, or the labels of an item agree more than luck would have them."""
    items, people, labels = votes.with_columns(label=loose_spelling(votes["label"]))
    most = min(max(len(votes) / 3, 3), 101) if options.has_classes else len(votes)
    if items.n_unique() < 2 or not 1 < labels.n_unique() <= most:
        return False
    if options.is_typed:  # people seldom type just the same, and a column about the item always is
        is_named = isinstance(layout, Long) and hints_at(layout.annotator or "", "annotator")
        return is_named and not is_unique(items) and agreement_within(items, labels) < 1
    if is_wordy(labels.head(500), 8):
        return False
    if isinstance(layout, Counts):
        return True
    if isinstance(layout, Long) and layout.by_file:
        return is_unique(items)
    if len(votes) == items.n_unique() or (people.count() and (people.n_unique() < 2 or is_wordy(people.head(500), 6))):
        return False
    labels = coarse(labels)
    if people.count() and agreement_within(people, labels) == 1:
        return False
    if isinstance(layout, Long):
        if name_fit(layout.label[0], "label") > 0 and (
            layout.steps or name_fit(layout.annotator or "", "annotator") > 0
        ):
            return True
        if agreement_within(items, labels) == 1 and name_fit(layout.label[0], "label") <= 0:
            return False
        is_forced = layout.steps or cells.width == len(layout.columns) or name_fit(layout.label[0], "label") > 0
        return above_chance(items, labels) >= (-0.5 if is_forced and len(votes) < 100 else _BEYOND_LUCK)
    columns = layout.vote_columns
    if trades_off(pick(cells, columns)) or (options.has_classes and len(sharing_labels(cells, columns)) > 1):
        return False
    is_named = _are_people(columns)
    return is_named or above_chance(items, labels) >= (-0.5 if len(votes) < 100 else _BEYOND_LUCK)


def _run(grid: Grid, stated: ReadOptions, options: Options) -> pl.DataFrame | None:
    """The votes that the options give, if that reading passes the check."""
    if stated.kind and options.get("format") == "counts":
        return None
    classes = options["classes"].split(",") if "classes" in options else stated.classes
    tried = ReadOptions.of(
        options, classes=classes, keep=stated.keep, multiple=stated.multiple, scale=stated.scale, kind=stated.kind
    )
    with suppress(InputError):
        layout = guess_layout(grid, tried)
        table = Unnested.of(grid.cells(), layout.steps if isinstance(layout, Long) else ())
        if not any(problems_with(table, layout, tried, is_trial=True)):
            votes = _votes(table, layout)
            if stated.kind and kind_of(stated).is_unreadable(Ids(votes["label"].unique())).any():
                return None
            return votes if _are_votes(votes, table.cells, layout, tried) else None
    return None


def _one_hot_groups(cells: pl.DataFrame) -> list[str]:
    ticks = {column.name: marks for column in cells if (marks := as_ticks(column)) is not None and marks.any()}
    if len(ticks) < 2 or np.sum(list(ticks.values()), axis=0).max() > 1:
        return []
    start = shared_start(list(ticks))
    is_pattern = start and sum(name.startswith(start) for name in cells.columns) == len(ticks)
    return [f"{start}*" if is_pattern else ",".join(ticks)]


def _likeliest(names: list[str], role: str, named: NamedColumns) -> dict[str, float]:
    """What the user named, or else the columns whose names suit the role best, each with its fit."""
    wanted = plain(getattr(named, role) or "")
    if matching := [name for name in names if wanted and wanted in (plain(name), plain(leaf(name)))]:
        return dict.fromkeys(matching, 1.0)
    fits = {name: fit for name in names if (fit := name_fit(name, role)) >= 0}
    return dict(sorted(fits.items(), key=lambda pair: -pair[1])[:_PER_ROLE])


def _long_candidates(cells: pl.DataFrame, named: NamedColumns) -> list[Candidate]:
    sizes = {column.name: column.n_unique() for column in cells if not containers_in(column, 5)}
    recurring = [name for name, size in sizes.items() if 1 < size < len(cells) and role_of(name) != "gold"]
    measures = [
        name for name in recurring if sizes[name] > 12 and cells[name].str.contains(_FRACTION).sum() > len(cells) / 2
    ]
    recurring = [name for name in recurring if name not in measures or name_fit(name, "label") > 0]
    groups = _one_hot_groups(pick(cells, [name for name in recurring if sizes[name] <= 3])) if not named.label else []
    classes = [name for name in recurring if sizes[name] <= 101 and not (groups and as_ticks(cells[name]) is not None)]
    labels = dict.fromkeys(groups, 0.75) | _likeliest(classes, "label", named)
    people = _likeliest([name for name in recurring if not is_wordy(cells[name].head(200), 6)], "annotator", named)
    labels = {name: fit for name, fit in labels.items() if fit or sizes[name] <= 20}
    people = {name: fit for name, fit in people.items() if fit or sizes[name] <= max(len(cells) / 5, 10)}
    items = _likeliest(recurring, "item", named)
    coded = cache(lambda name: cells[name].rank("dense"))
    rough = cache(lambda name: coarse(cells[name]).rank("dense"))
    joint = cache(lambda item: pl.DataFrame(list(map(coded, item))).hash_rows())
    evidence = cache(lambda item, label: 0.0 if label in groups else above_chance(joint(item), rough(label)))
    is_fixed = cache(lambda item, label: label not in groups and agreement_within(joint(item), coded(label)) == 1)
    keys: list[tuple[float, tuple[str, ...], str | None]] = []
    for item, who in product(items, people):
        if item == who:
            continue
        is_named, pair = people[who] > 0, [coded(item), coded(who)]
        if repeats_in(pair) <= (0.2 if is_named else 0.02) * len(cells):
            keys.append((items[item] + people[who], (item,), who))
        elif people[who] >= max(*people.values(), 0.1) or cells.width <= 5:
            parts = [name for name in recurring[:16] if name not in (item, who) and name_fit(name, "label") <= 0]
            parts = [name for name in parts if sizes[name] <= 50 or name in items]
            more = distinguishing(cells, pair, parts)
            is_needed = more and repeats_in([coded(name) for name in (*more, who)]) > 0.2 * len(cells)
            if is_needed and all(items.get(name, 0) <= items[item] for name in more):
                cost = sum(1 if role_of(name) == "annotator" else 0.125 for name in more)
                keys.append((items[item] + people[who] - cost, tuple(sorted([item, *more], key=recurring.index)), who))
    if not any(role_of(name) == "annotator" for name in recurring):
        keys += [(fit - 0.5, (item,), None) for item, fit in items.items() if fit == 1]
    found = [
        (fit + labels[label] - is_fixed(item, label) / 2, evidence(item, label), (",".join(item), who, label))
        for (fit, item, who), label in product(dict.fromkeys(keys), labels)
        if label not in (*item, who)
        and (labels[label] > 0 or len(cells) < 100 or evidence(item, label) >= _BEYOND_LUCK)
    ]
    found.sort(key=lambda entry: (-entry[0], -entry[1]))
    return [
        (fit, {role: name for role, name in zip(ROLES, names, strict=True) if name}) for fit, _, names in found[:_TRIES]
    ]


def _nested_candidates(cells: pl.DataFrame, named: NamedColumns) -> Iterator[Candidate]:
    prefixes = {name.rpartition(".")[0]: 0 for name in cells.columns if "." in name}
    records = [column.name for column in cells if any(isinstance(value, dict) for value in containers_in(column, 1))]
    inside = Unnested.of(cells, ([Step("open", tuple(records))] if records else [])).cells
    lists = [column.name for column in inside if containers_in(column, 5)]
    for name in _likeliest(list(dict.fromkeys([*lists, *records, *prefixes])), "label", NamedColumns()):
        yield max(name_fit(name, "label"), 0), {"label": name} | ({} if named.item is None else {"item": named.item})
        with suppress(InputError):
            if (table := find_steps(cells, NamedColumns(label=name))[1]).inner:
                yield from _long_candidates(table.cells, replace(named, label=None))[:_SHOWN]


def _grid_candidates(grid: Grid, is_whole: bool) -> Iterator[Candidate]:
    """Columns are listed only if the grid has them all."""
    cells = grid.cells().head(FIRST_ROWS)
    columns = vote_columns(cells, (grid.index,))
    people = [name for name in columns if role_of(name) != "label"]
    if people == columns:
        yield float(_are_people(people)), {"format": "wide"}
    yield float(name_fit(cells.columns[0], "annotator") > 0), {"format": "survey"}
    for group in (by_question(people) or sharing_labels(cells, people))[:_TRIES] if is_whole else ():
        if 1 < len(group) < len(columns) and "," not in "".join(group):
            yield float(_are_people(group)), {"format": "wide", "annotator": ",".join(group)}
    with suppress(InputError):  # columns that trade off are seldom anything else
        if is_whole and (layout := find_counts(Grid.of(cells, grid.index), ReadOptions())).notes:
            yield 0.5, {"format": "counts", "classes": ",".join(layout.classes)}
    yield 0.5, {"format": "counts"}
    yield 0.5, {"format": "counts", "item": cells.columns[0]}
    if is_whole and (counts := [name for name in people if as_counts(cells[name]) is not None]):
        yield 0.4, {"format": "counts", "classes": ",".join(counts)}


def _file_candidates(grid: Grid, named: NamedColumns) -> Iterator[Candidate]:
    cells = grid.cells()
    ids = [
        name
        for name in cells.columns
        if is_unique(cells[name]) and (grid.is_one_annotators or name == named.item or hints_at(name, "item"))
    ]
    source = str(named.annotator) if named.annotator in SOURCE_AS_ANNOTATOR else "@file"
    for item in islice(_likeliest(ids, "item", named), 1):
        for label, fit in _likeliest(vote_columns(cells, (item,)), "label", named).items():
            yield fit + name_fit(item, "item"), {"item": item, "annotator": source, "label": label}


def _sample(grid: Grid) -> Grid:
    """Its first rows. Of many columns, the first, and those with a role's name."""
    names = [name for place, name in enumerate(grid.names) if place < _COLUMNS or role_of(name)][: 2 * _COLUMNS]
    cells = pick(grid.head(min(_ROWS, _CELLS // max(len(names), 1))), names)
    if nested := sum(column.estimated_size() for column in cells if containers_in(column, 5)):
        cells = cells.head(max(int(len(cells) * _NESTED_BYTES / nested), 5))
    has_more = len(grid.head(len(cells) + 1)) > len(cells) or cells.estimated_size() > 2**22  # a batch's size
    is_part = grid.is_part or grid.several_files or has_more
    return replace(grid, names=names, head=cells.head, cells=lambda: cells, index_is_unclear=False, is_part=is_part)


def _suggestion(options: Options, votes: pl.DataFrame, stated: ReadOptions, scope: str) -> Suggestion:
    if votes["annotator"].count():
        votes = votes.unique(["item", "annotator"], keep="last", maintain_order=True)
    votes, words = votes.with_columns(label=loose_spelling(votes["label"])), in_words(votes.head(3).rows())
    items, people, classes = (column.drop_nulls().n_unique() for column in votes)
    who = f" by {counted(people, 'annotator')}" if people else ""
    among = "" if stated.kind else f", in {counted(classes, 'class')}"
    counts = f"{counted(len(votes), 'vote')}{who} on {counted(items, 'item')}{among}"
    return Suggestion(options, counts + scope, words)


def suggest(grid: Grid, stated: ReadOptions, *, only_best: bool = True) -> tuple[Suggestion, ...]:
    """The readings whose names suit best, or all that are plausible. What the user said stands, if it can."""
    sample = _sample(grid)
    cells, is_whole = sample.cells(), len(sample.names) == len(grid.names)
    if not len(cells) or is_cross_table(cells):
        return ()
    scope = " in its first rows" * sample.is_part if is_whole else " in its first rows and columns"
    found: dict[object, Suggestion] = {}
    for named, layout in dict.fromkeys([(stated.columns, stated.layout), (NamedColumns(), None)]):
        candidates = list(_file_candidates(sample, named)) if grid.several_files else []
        if not grid.is_one_annotators:
            candidates += [*_grid_candidates(sample, is_whole), *_nested_candidates(cells, named)]
            candidates += _long_candidates(cells, named)
        candidates = [candidate for candidate in candidates if layout in (None, candidate[1].get("format", "long"))]
        if only_best and stated.label:  # whoever names a label does not want the reading that needs no flags
            candidates = [(fit, options) for fit, options in candidates if tuple(options.values()) != ROLES]
        least = -1.0
        for fit, options in sorted(candidates, key=lambda candidate: -candidate[0])[: 3 * _TRIES]:
            if fit >= least and len(found) < _SHOWN and (votes := _run(sample, stated, options)) is not None:
                same = votes.hash_rows().sum() if options.get("annotator") not in SOURCE_AS_ANNOTATOR else str(options)
                found.setdefault(same, _suggestion(options, votes, stated, scope))
                least = fit if only_best else min(fit, 0)
        if found:
            break
    return tuple(found.values())
