"""Votes together with their gold, for the functions that need it before any fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._votes.job import Job
from crowdvote._votes.job_gold import job_with_gold
from crowdvote._votes.tables.frames import library_of
from crowdvote._votes.tables.options import ReadOptions, names_in
from crowdvote._votes.votes import Votes, as_votes


def load_with_gold(
    data: Any, options: ReadOptions, evidence: Evidence, *beside: Any, by: Sequence[str] = ()
) -> tuple[Votes | Job, Evidence]:
    """The votes with the gold and the reviews attached, and the evidence with its files read. `by` is kept too."""
    if library_of(data) == "dask":
        as_votes(data)  # which refuses it
    if by and not isinstance(data, Votes | Job):
        options = replace(options, keep=names_in([*options.keep, *by]))
    votes, evidence = load_votes(data, options, evidence, *beside)
    return job_with_gold(job_with_gold(votes, evidence.gold), evidence.reviewed, reviewed=True), evidence
