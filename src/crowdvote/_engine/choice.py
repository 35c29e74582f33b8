"""From whatever the user has, paths or tables, to a crowd on this machine or on Dask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from crowdvote._core.addresses import address_of, on_disk, shown
from crowdvote._core.arrays import take_or
from crowdvote._core.errors import InputError, OptionError, located, require_choice
from crowdvote._core.files import PathLike
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.local import LocalCrowd
from crowdvote._read.export_table import with_dropped, without_marked_rows
from crowdvote._read.parts import gold_in_parts
from crowdvote._read.read import are_paths, is_path, read_gold, read_table, read_with
from crowdvote._read.selection import selected_frame, selected_table
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.dask_job import from_dask_table
from crowdvote._votes.dask_votes import DaskVotes
from crowdvote._votes.families import as_families
from crowdvote._votes.gold import Gold, as_gold, item_names, space_of, with_gold
from crowdvote._votes.gold_design import DrawnGold
from crowdvote._votes.job import Job, of_panel
from crowdvote._votes.job_gold import GoldFiles, gold_by_question
from crowdvote._votes.job_tables import as_job
from crowdvote._votes.kind import kind_of
from crowdvote._votes.priors import match_priors
from crowdvote._votes.tables.frames import Table, library_of
from crowdvote._votes.tables.options import LAYOUTS, ReadOptions, as_list
from crowdvote._votes.tables.parts import as_kind_reads
from crowdvote._votes.votes import Votes, as_votes


def coded_votes(data: Any, options: ReadOptions, beside: Sequence[PathLike] = ()) -> Votes | DaskVotes | Job:
    """The files `beside` the votes do not vote, even if they are in the votes' folder."""
    if are_paths(data):
        return read_with(as_list(data), options, beside)
    options.require_none_for_files()
    if options.format is not None:
        require_choice("The format of a table in memory", options.format, LAYOUTS)
    if isinstance(data, DaskVotes):
        return data
    if isinstance(data, Votes | Job):
        if replace(options, keep_case=False, gold_sheet=None, gold_design=None, only=(), without=()) != ReadOptions():
            raise OptionError("These Votes are already read. Give the reading options where they are made.")
        return of_panel(data, options.panel)
    if library_of(data) == "dask":
        kind_of(options).require("dask")
        frame, outside = selected_frame(data, options)
        frame, dropped = without_marked_rows(frame, options)
        votes: Votes | DaskVotes | Job = from_dask_table(frame, options)
    else:
        table, outside = selected_table(Table(data), options)
        table, dropped = without_marked_rows(table, options)
        table, options = as_kind_reads(table, options)
        votes = as_job(table, options) if options.is_job else as_votes(table, options)
    return with_dropped(votes, outside + dropped)


@dataclass(frozen=True)
class Evidence:
    """What the user knows beside the votes, as they gave it."""

    gold: Any = None
    reviewed: Any = None
    families: Any = None
    item_priors: Any = None
    costs: Any = None  # which bear on the labels, and not on the fit

    @property
    def paths(self) -> list[Any]:
        return [path for source in vars(self).values() if are_paths(source) for path in as_list(source)]

    def require_files(self) -> None:
        """They are read after the votes, which may take long, so a mistyped path is refused first."""
        for path in self.paths:
            if path != "-" and not address_of(path) and not on_disk(path).exists():
                raise InputError(f"{shown(path)}: cannot be read (No such file or directory). Check the path.")

    def read(self, options: ReadOptions, votes: Any) -> "Evidence":
        """The same, with each file's contents in place of its path."""
        if not (are_paths(self.gold) or are_paths(self.reviewed)):
            options.refuse("a run with no file of gold", "gold_sheet")
        gold, reviewed = (gold_from(source, options, votes) for source in (self.gold, self.reviewed))
        if options.gold_design is not None:
            if gold is None:
                raise OptionError("--gold-design says how the gold was drawn. Give the gold with --gold.")
            gold = DrawnGold(gold, options.gold_design)
        tables = (self.families, self.item_priors, self.costs)
        return Evidence(gold, reviewed, *(read_table(table) if is_path(table) else table for table in tables))


def gold_from(source: Any, options: ReadOptions, votes: Any) -> Any:
    """Known labels: read and joined if they are paths, and otherwise as they are."""
    if not are_paths(source):
        source = gold_in_parts(source, votes, options.label)
        has_question = options.label is not None and options.label in getattr(source, "columns", ())
        is_lone = has_question and not isinstance(votes, Job)
        return as_gold(source, item=item_names(votes), label=options.label) if is_lone else source
    files = [read_gold(path, options, votes) for path in as_list(source)]
    return GoldFiles(files) if isinstance(votes, Job) else Gold.joined(files)


def load_votes(data: Any, options: ReadOptions, evidence: Evidence, *beside: Any) -> tuple[Any, Evidence]:
    """The coded votes, and the evidence with its files read."""
    evidence.require_files()
    votes = coded_votes(data, options, [*evidence.paths, *filter(is_path, beside)])
    return votes, evidence.read(options, votes)


def in_space(votes: Votes, fitted: LabelSpace) -> Votes:
    with located(votes.source):
        space = fitted.for_batch(space_of(votes), votes.used_classes())
    ratings = votes.gold_ratings
    votes = replace(votes.with_classes(space.classes.text), ordered=space.ordered, scale=space.scale)
    if (numbers := space.numbers) is not None and votes.gold is not None and (ratings is None or not space.is_numeric):
        ratings = take_or(numbers, votes.gold, np.nan)
    return replace(votes, gold_ratings=ratings)


def crowd_of(data: Any, evidence: Evidence, fitted_classes: LabelSpace | None = None) -> Crowd:
    """The crowd of paths, a table or coded votes. For a model that is already fitted, it has the `fitted_classes`."""
    if isinstance(data, Crowd):
        return data
    if isinstance(data, Job):
        raise InputError(
            "these votes are on several questions, and this is one method. Use aggregate, or choose one question."
        )
    scale = None if fitted_classes is None or isinstance(data, Votes) else fitted_classes.scale_to_read
    data, evidence = load_votes(data, ReadOptions(scale=scale), evidence)
    known = gold_by_question(data, evidence.gold), gold_by_question(data, evidence.reviewed, reviewed=True)
    answers = [gold[None] for gold in known if gold]
    families, item_priors = as_families(evidence.families), evidence.item_priors
    if isinstance(data, DaskVotes):
        from crowdvote._engine.cluster import ClusterCrowd  # Dask is an extra

        if item_priors is not None:
            raise OptionError("Item priors are not supported on Dask. Leave them out, or use one machine.")
        return ClusterCrowd(data, answers, families, fitted_classes)
    if fitted_classes is not None and kind_of(fitted_classes).has_order:  # first, as the scale says what the gold means
        votes = reduce(with_gold, answers, in_space(data, fitted_classes))
    else:
        votes = reduce(with_gold, answers, data)
        votes = votes if fitted_classes is None else in_space(votes, fitted_classes)
    if families is not None and votes.anonymous:
        raise InputError("These votes do not say who gave them, so it can have no families.")
    if item_priors is not None:
        kind_of(votes).require("priors")
    priors = None if item_priors is None else match_priors(item_priors, votes)
    return LocalCrowd(votes, priors, None if families is None else families.numbers(votes.annotator.ids))
