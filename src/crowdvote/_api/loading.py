"""Votes together with their gold, for the functions that need it before any fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crowdvote._core.errors import OptionError
from crowdvote._core.memory import require_memory
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._engine.crowd import Crowd
from crowdvote._jobs.model import JobModel, as_for_model, crowds_for, load_model, scale_to_read
from crowdvote._kinds.kind import Ability
from crowdvote._methods.auto.method import Auto
from crowdvote._model.method import Method
from crowdvote._model.results.outcomes import reading_lines
from crowdvote._read.read import is_path
from crowdvote._votes.job import Job, is_on_dask, questions_of
from crowdvote._votes.job_gold import job_with_gold
from crowdvote._votes.kind import Name, kind_of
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


def options_for(
    data: Any, options: ReadOptions, by: Sequence[str] = (), model: Method | JobModel | None = None
) -> ReadOptions:
    """Those that keep the columns `by` too, and read on the model's scale."""
    if by and not isinstance(data, Votes | Job):
        options = replace(options, keep=names_in([*options.keep, *by]))
    return reading_for(model, data, options) if model else options


def _with_gold(
    votes: Votes | Job, evidence: Evidence, purpose: Ability | None, model: Method | JobModel | None = None
) -> tuple[Votes | Job, Evidence]:
    """With the evidence that is not attached. Votes on Dask meet their gold only as they become a crowd."""
    if purpose is not None:
        for one in questions_of(votes).values():
            kind_of(one).require(purpose)
    if is_on_dask(votes):
        return votes, evidence
    votes = as_for_model(model, votes) if model else votes
    votes = job_with_gold(job_with_gold(votes, evidence.gold), evidence.reviewed, reviewed=True)
    return votes, replace(evidence, gold=None, reviewed=None)


def load_with_gold(data: Any, options: ReadOptions, evidence: Evidence, *beside: Any) -> tuple[Votes | Job, Evidence]:
    """The votes with the gold and the reviews attached, and the evidence with its files read."""
    if library_of(data) == "dask":
        as_votes(data)  # which refuses it
    votes, evidence = load_votes(data, options, evidence, *beside)
    return _with_gold(votes, evidence, None)[0], evidence


@dataclass(frozen=True)
class Loaded:
    """Each question's crowd with its gold, reviews and families, on this machine or on Dask."""

    votes: Votes | Job
    evidence: Evidence
    crowds: dict[Name, Crowd]

    @classmethod
    def of(
        cls, votes: Votes | Job, evidence: Evidence, purpose: Ability | None, model: Method | JobModel | None = None
    ) -> "Loaded":
        """From what `load_votes` gives."""
        votes, unattached = _with_gold(votes, evidence, purpose, model)
        crowds = crowds_for(method := Auto(), votes, unattached)
        for crowd in crowds.values():  # the fit's own refusal would offer other methods
            what = f"A fit of {len(crowd.classes):,} classes"
            require_memory(
                method.dense_values(crowd), what, "Read the votes as plain labels, with no scale or soft votes."
            )
        return cls(votes, evidence, crowds)

    def reading_lines(self) -> list[str]:
        return reading_lines(self.votes, self.crowds)


def likelier_scale(crowds: Iterable[Crowd]) -> str | None:
    """A scale that the votes on some question look like, though they were read as classes."""
    return next(filter(None, (kind_of(crowd).likelier(crowd) for crowd in crowds)), None)
