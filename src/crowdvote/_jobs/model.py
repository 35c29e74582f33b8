"""The fitted methods of a job's questions."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from crowdvote._coding.ids import Coded
from crowdvote._core.errors import InputError, listed
from crowdvote._core.files import PathLike
from crowdvote._engine.choice import Evidence, coded_votes
from crowdvote._jobs.fitting import label_job
from crowdvote._jobs.outcome import JobOutcome
from crowdvote._jobs.result import JobConsensus
from crowdvote._model.method import Method, recipe_of
from crowdvote._model.registry import restored
from crowdvote._model.saving import Saved, read_model, write_job_model
from crowdvote._tables.frames import Table, library_of
from crowdvote._votes.asked import Asked
from crowdvote._votes.job import NO, QUESTION, Job
from crowdvote._votes.options import TableOptions
from crowdvote._votes.scale import Scale
from crowdvote._votes.votes import Votes


def _never_ticked(other_option: Any) -> Any:
    """The votes on an option that a batch never names, from those on another option of the same question."""
    if not isinstance(other_option, Votes):
        return replace(other_option, frame=other_option.frame.assign(label=NO))
    no = other_option.label.ids.text.to_list().index(NO)
    gold = None if other_option.gold is None else np.where(other_option.gold < 0, other_option.gold, no)
    return replace(other_option, label=Coded(other_option.label.ids, np.full(len(other_option), no)), gold=gold)


class JobModel(Mapping[str, Method]):
    """A mapping from each question to its fitted method. It is a job's `result.model`, and what `load` gives for one.

    Attributes
    ----------
    selections : dict
        For each multiple selection, the names of its yes-or-no questions.

    Methods
    -------
    predict, save, set_params
        As for one method.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "annotator": ["ann", "ann"], "pet": ["cat", "dog"], "size": ["big", "big"]}
    >>> cv.aggregate(table, label=["pet", "size"]).model["pet"].classes_
    ['cat', 'dog']
    """

    def __init__(self, models: Mapping[str, Method], selections: Mapping[str, tuple[str, ...]]) -> None:
        self._models, self.selections = dict(models), dict(selections)

    def __getitem__(self, question: str) -> Method:
        return self._models[question]

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<JobModel: {listed(self._models)}>"

    def predict(
        self, votes: Any, *, gold: Any = None, reviewed: Any = None, families: Any = None, costs: Any = None
    ) -> JobConsensus:
        """Label new votes on some or all of the questions. A question or an option never seen is an error.

        Parameters
        ----------
        votes : Job or table
            What `crowdvote.read` gives for several questions, or a table with a column `question` or a column for each.
        gold, reviewed, families, costs : optional
            As for `aggregate`.

        Returns
        -------
        JobConsensus
            One label per question and item.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "annotator": ["ann", "ann"], "pet": ["cat", "dog"], "size": ["big", "big"]}
        >>> model = cv.aggregate(table, label=["pet", "size"], method="mv").model
        >>> model.predict({"item": ["c"], "annotator": ["bob"], "pet": ["dog"], "size": ["big"]}).labels_by_item()
        {'pet': {'c': 'dog'}, 'size': {'c': 'big'}}
        """
        return predict_job(self, votes, Evidence(gold, reviewed, families, costs=costs))

    def save(self, path: PathLike) -> None:
        """Write every question's model to one file, as versioned plain data, for `crowdvote.load`.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "annotator": ["ann", "ann"], "pet": ["cat", "dog"], "size": ["big", "big"]}
        >>> cv.aggregate(table, label=["pet", "size"]).model.save("job.model")
        >>> list(cv.load("job.model"))
        ['pet', 'size']
        """
        write_job_model(path, {name: (recipe_of(own), own.fitted_) for name, own in self.items()}, self.selections)

    def set_params(self, **options: Any) -> Self:
        """Change options, such as `ties`, of every question's method.

        Parameters
        ----------
        **options
            New values, by name.

        Returns
        -------
        JobModel
            This same object.

        Examples
        --------
        >>> import crowdvote as cv
        >>> table = {"item": ["a", "b"], "annotator": ["ann", "ann"], "pet": ["cat", "dog"], "size": ["big", "big"]}
        >>> cv.aggregate(table, label=["pet", "size"]).model.set_params(ties="abstain")["pet"].ties
        'abstain'
        """
        self._models = {name: copy.copy(own).set_params(**options) for name, own in self.items()}
        return self


def _with_known_options(model: JobModel, job: Job) -> Job:
    if single := [name for name in job if name in model.selections]:
        raise InputError(
            f"{listed(single)} is a multiple selection in the model, and was read here as a single choice. "
            "Give --multiple. If no cell lists several options, choose that question alone with --label."
        )
    if unknown := [name for name in job if name not in model]:
        raise InputError(
            f"the model was fitted on the questions {listed(model)}, and does not know {listed(unknown)}. "
            "Read these votes alike, or fit again."
        )
    questions, selections = dict(job.questions), dict(job.selections)
    for title, options in job.selections.items():
        selections[title] = model.selections.get(title, options)
        questions |= {name: _never_ticked(job[options[0]]) for name in selections[title] if name not in job}
    in_order = {name: questions[name] for name in model if name in questions}
    return replace(job, questions=in_order, selections=selections)


def _read(model: JobModel, table: Any) -> Job:
    if isinstance(table, Votes):
        raise InputError(
            f"the model is for the questions {listed(model)}, and these votes were read as one question. "
            "Read them as for the fit, with --all-questions, --label, --question or --multiple."
        )
    names = list(map(str, table.columns)) if library_of(table) == "dask" else Table(table).names
    scale: Scale | None = "interval" if is_for_numbers(model) else None
    if QUESTION in names:
        asked = Asked(question=QUESTION, scale=scale)
    elif selections := [name for name in model.selections if name in names]:
        raise InputError(f"{listed(selections)} lists options. Read the votes first, with --multiple as for the fit.")
    elif labels := tuple(name for name in model if name in names):
        asked = Asked(labels=labels, scale=scale)
    else:
        raise InputError(f"the table needs a column 'question', or a column for each of {listed(model)}.")
    return cast(Job, coded_votes(table, TableOptions(asked=asked)))


def predict_job(model: JobModel, votes: Any, evidence: Evidence) -> JobConsensus:
    job = _with_known_options(model, votes if isinstance(votes, Job) else _read(model, votes))
    outcomes = label_job(job, {name: model[name] for name in job}, evidence)
    return JobConsensus(JobOutcome(job, outcomes, copy.copy(model)))


def fit_job(job: Job, method: Method, evidence: Evidence) -> JobConsensus:
    outcomes = label_job(job, method, evidence)
    model = JobModel({name: own.model for name, own in outcomes.items()}, job.selections)
    return JobConsensus(JobOutcome(job, outcomes, model))


def load_model(path: PathLike) -> Any:
    """A Method, or a JobModel."""
    if isinstance(saved := read_model(path), Saved):
        return restored(saved, path)
    return JobModel({name: restored(own, path) for name, own in saved.questions.items()}, saved.selections)


def is_for_numbers(model: Method | JobModel) -> bool:
    """Whether its votes must be read on an interval scale, which has no limit on the different values."""
    models = model.values() if isinstance(model, JobModel) else [model]
    return any(own.fitted_.space.scale == "interval" for own in models)
