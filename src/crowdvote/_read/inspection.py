"""What a file holds, and the ways to read it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdvote._core.errors import CrowdvoteError, InputError, Suggestion, in_words, located, with_flags
from crowdvote._core.files import PathLike
from crowdvote._read.collector import VoteCollector
from crowdvote._read.document import as_sheet, open_document, voting_sources
from crowdvote._read.plain import grid_of
from crowdvote._read.platforms.registry import find_platform
from crowdvote._read.read import for_files, read_sources
from crowdvote._read.source import Source, opened
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.guess import FIRST_ROWS
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.parts import kinds_like
from crowdvote._votes.tables.shapes import Grid
from crowdvote._votes.tables.suggestions import suggest
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Inspection:
    name: str  # of the first file
    files: int
    cells: pl.DataFrame  # of that file, as text
    readings: list[Suggestion]  # the first is the one with the user's own options, unless that is refused
    refusal: str | None


def _as_read(read: Votes | Job, options: ReadOptions) -> Suggestion:
    votes = next(iter(questions_of(read).values()))
    item, who, label = (
        column.at(np.arange(min(len(votes), 3))).to_text() for column in (votes.item, votes.annotator, votes.label)
    )
    stated = {name: value for name in ("format", "item", "annotator", "label") if (value := getattr(options, name))}
    first = zip(item, [None] * len(item) if votes.anonymous else who, label, strict=True)
    return Suggestion(stated, read.describe(), in_words(first))


def _as_other_kinds(
    sources: list[Source], paths: Sequence[PathLike], grid: Grid, options: ReadOptions
) -> Iterator[Suggestion]:
    for kind in () if options.scale else kinds_like(grid.head(FIRST_ROWS)):
        with suppress(CrowdvoteError):
            reading = _as_read(read_sources(sources, paths, replace(options, kind=kind)), options)
            yield replace(reading, options=reading.options | {"kind": kind})


def inspect_files(paths: Sequence[PathLike], options: ReadOptions) -> Inspection:
    options, refusal, code = for_files(options), None, None
    with opened(paths) as sources:
        try:
            readings = [_as_read(read_sources(sources, paths, options), options)]
        except InputError as error:
            readings, refusal, code = list(error.readings), with_flags(error), error.code
        sources = voting_sources(sources, options)
        first, several = next((source for source in sources if source.head(1)), sources[0]), len(sources) > 1
        with located(first.name):
            document = open_document(first, options)
            collector, sheet = VoteCollector(options, several), as_sheet(document)
            is_plain = not several and (options.no_header or not find_platform(document, collector))
            if is_plain:
                with suppress(InputError):  # the refusal already says why
                    sheet = collector.selection.of(sheet) or sheet
            grid = grid_of(sheet, sheet.whole, several)
            readings += _as_other_kinds(sources, paths, grid, options)
            if is_plain and code != "no-header" and not kind_of(options).edges:
                others = suggest(grid, options, only_best=False)
                same = None if refusal else readings[0].first_votes
                readings += [one for one in others if one not in readings and one.first_votes != same]
            return Inspection(first.name, len(sources), grid.cells(), readings, refusal)
