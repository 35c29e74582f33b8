"""Votes together with their gold, for the functions that need it before any fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crowdvote._core.errors import OptionError
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._engine.local import LocalCrowd
from crowdvote._jobs.model import JobModel, as_for_model, load_model, scale_to_read
from crowdvote._kinds.kind import Ability
from crowdvote._model.method import Method
from crowdvote._read.read import is_path
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.job_gold import job_with_gold
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import library_of
from crowdvote._votes.tables.options import ReadOptions, names_in
from crowdvote._votes.votes import Votes, as_votes


def fitted_model(model: Any) -> Method | JobModel:
    """From a saved model's path, or a model that is already fitted."""
    model = load_model(model) if is_path(model) else model
    if not (isinstance(model, JobModel) or (isinstance(model, Method) and hasattr(model, "fitted_"))):
        raise OptionError(
            "model must be the path of a saved model, or a fitted one such as result.model.", code="model"
        )
    return model


def reading_for(model: Method | JobModel, data: Any, options: ReadOptions) -> ReadOptions:
    """With the model's scale, where the votes are yet to be read on one."""
    return options if options.scale or isinstance(data, Votes | Job) else replace(options, scale=scale_to_read(model))


def load_with_gold(
    data: Any,
    options: ReadOptions,
    evidence: Evidence,
    *beside: Any,
    by: Sequence[str] = (),
    model: Method | JobModel | None = None,
    purpose: Ability | None = None,
) -> tuple[Votes | Job, Evidence]:
    """The votes with the gold and the reviews attached, and the evidence with its files read. `by` is kept too."""
    if library_of(data) == "dask":
        as_votes(data)  # which refuses it
    if by and not isinstance(data, Votes | Job):
        options = replace(options, keep=names_in([*options.keep, *by]))
    votes, evidence = load_votes(data, reading_for(model, data, options) if model else options, evidence, *beside)
    if purpose is not None:
        for one in questions_of(votes).values():
            kind_of(one).require(purpose)
    votes = as_for_model(model, votes) if model else votes
    return job_with_gold(job_with_gold(votes, evidence.gold), evidence.reviewed, reviewed=True), evidence


def likelier_scale(votes: Votes | Job) -> str | None:
    """A scale that the votes on some question look like, though they were read as classes."""
    return next(filter(None, (kind_of(one).likelier(LocalCrowd(one)) for one in questions_of(votes).values())), None)
