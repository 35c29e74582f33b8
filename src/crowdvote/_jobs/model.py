"""Running a method on each question of a job, and the fitted methods that this gives."""

import copy
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

from crowdvote._core.errors import (
    CrowdvoteError,
    CrowdvoteWarning,
    InputError,
    OptionError,
    listed,
    noting_warnings,
    quoted,
    warn,
    with_flags,
)
from crowdvote._core.files import PathLike
from crowdvote._core.progress import report_progress
from crowdvote._engine.choice import Evidence, coded_votes, in_space
from crowdvote._engine.crowd import Crowd
from crowdvote._jobs.result import JobConsensus
from crowdvote._kinds.selection import with_known_options
from crowdvote._methods import make_method
from crowdvote._model.algorithm import crowd_for, unfitted
from crowdvote._model.method import Method, recipe_of
from crowdvote._model.registry import restored
from crowdvote._model.results.consensus import Consensus, outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._model.saving import Saved, read_model, write_job_model
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.costs import as_costs
from crowdvote._votes.families import as_families
from crowdvote._votes.gold import Gold
from crowdvote._votes.job import QUESTION, Job
from crowdvote._votes.job_gold import gold_by_question, job_with_gold, warn_of_idle_gold
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.frames import Table, library_of
from crowdvote._votes.tables.options import ReadOptions, Scale
from crowdvote._votes.votes import Votes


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
        return cast(JobConsensus, predict_votes(self, votes, Evidence(gold, reviewed, families, costs=costs)))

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
        write_job_model(
            path, {name: (recipe_of(model), model.fitted_) for name, model in self.items()}, self.selections
        )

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
        self._models = {name: copy.copy(model).set_params(**options) for name, model in self.items()}
        return self


def _as_fitted(model: JobModel, votes: Any) -> Job:
    job = with_known_options(votes if isinstance(votes, Job) else _read(model, votes), model.selections)
    if unknown := [name for name in job if name not in model]:
        raise InputError(
            f"the model was fitted on the questions {listed(model)}, and does not know {listed(unknown)}. "
            "Read these votes alike, or fit again."
        )
    return replace(job, questions={name: job[name] for name in model if name in job})


def _read(model: JobModel, table: Any) -> Job:
    if isinstance(table, Votes):
        raise InputError(
            f"the model is for the questions {listed(model)}, and these votes were read as one question. "
            "Read them as for the fit, with --all-questions, --label, --question or --multiple."
        )
    names = list(map(str, table.columns)) if library_of(table) == "dask" else Table(table).names
    scale = scale_to_read(model)
    if QUESTION in names:
        options = ReadOptions(question=QUESTION, scale=scale)
    elif selections := [name for name in model.selections if name in names]:
        raise InputError(f"{listed(selections)} lists options. Read the votes first, with --multiple as for the fit.")
    elif labels := tuple(name for name in model if name in names):
        options = ReadOptions(labels=labels, scale=scale)
    else:
        raise InputError(f"the table needs a column 'question', or a column for each of {listed(model)}.")
    return cast(Job, coded_votes(table, options))


def _one_question(votes: Any) -> Any:
    if isinstance(votes, Job):
        raise InputError(
            "The model is for one question, and these votes were read as several. Choose one with --label."
        )
    return votes


def as_for_model(model: Method | JobModel, votes: Votes | Job) -> Votes | Job:
    """The votes with the model's questions, classes and scale."""
    if isinstance(model, Method):
        return in_space(_one_question(votes), model.fitted_.space)
    job, questions = _as_fitted(model, votes), {}
    for name in job:
        with _Remarks().on(name):
            questions[name] = in_space(job[name], model[name].fitted_.space)
    return replace(job, questions=questions)


def methods_of(model: Method | JobModel) -> dict[Name, Method]:
    return {None: model} if isinstance(model, Method) else dict(model.items())


@noting_warnings()
def predict_votes(model: Method | JobModel, votes: Any, evidence: Evidence) -> Consensus:
    if isinstance(model, Method):
        return model.predict(_one_question(votes), **vars(evidence))
    job = _as_fitted(model, votes)
    outcomes = _label_job(job, {name: model[name] for name in job}, evidence)
    return JobConsensus(Outcomes(dict(outcomes.items()), copy.copy(model), job))


def label_votes(method: Method, votes: Any, evidence: Evidence) -> Consensus:
    """Fit `method` to one question, or a copy of it to each of several."""
    if not isinstance(votes, Job):
        return method.fit_predict(votes, **vars(evidence))
    outcomes = _label_job(votes, method, evidence)
    model = JobModel({name: outcome.model for name, outcome in outcomes.items()}, votes.selections)
    return JobConsensus(Outcomes(dict(outcomes.items()), model, votes))


def load_model(path: PathLike) -> Any:
    """A Method, or a JobModel."""
    if isinstance(saved := read_model(path), Saved):
        return restored(saved, path)
    return JobModel({name: restored(part, path) for name, part in saved.questions.items()}, saved.selections)


def scale_to_read(model: Method | JobModel) -> Scale | None:
    models = methods_of(model).values()
    return next(filter(None, (method.fitted_.space.scale_to_read for method in models)), None)


@dataclass
class _Remarks:
    """Errors and warnings name their question, and a warning that several questions draw is given once."""

    questions: dict[str, dict[str, None]] = field(default_factory=dict)

    @contextmanager
    def on(self, question: str) -> Iterator[None]:
        try:
            with (
                warnings.catch_warnings(record=True, action="always", category=CrowdvoteWarning) as caught,
                noting_warnings(apart=True),
            ):
                yield
        except CrowdvoteError as error:
            error.args = (f"Question {quoted(question)}: {with_flags(error)}",)
            raise
        for one in caught:
            if one.category is CrowdvoteWarning:
                self.questions.setdefault(with_flags(one.message), {})[question] = None
            else:
                warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)

    def give(self) -> None:
        for message, questions in self.questions.items():
            warn(f"Question{'s' * (len(questions) > 1)} {listed(questions, 5)}: {message}")


def _with_what_matches(
    method: Method, votes: Any, known: Mapping[str, Gold], families: Any, space: LabelSpace | None
) -> tuple[Crowd, dict[str, InputError]]:
    """With the error for gold or reviews that match no item. Votes on Dask show that only as they become a crowd."""

    def attempt(*roles: str) -> Crowd | InputError:
        try:
            return crowd_for(method, votes, Evidence(families=families, **{role: known[role] for role in roles}), space)
        except InputError as error:
            if error.code != "no-gold-match":
                raise
            return error

    if isinstance(found := attempt(*known), Crowd):
        return found, {}
    alone = {role: attempt(role) if len(known) > 1 else found for role in known}
    unmatched = {role: error for role, error in alone.items() if isinstance(error, InputError)}
    return cast(Crowd, next((one for one in alone.values() if isinstance(one, Crowd)), None) or attempt()), unmatched


def _crowds(job: Job, methods: Mapping[str, Method], evidence: Evidence, remarks: _Remarks) -> dict[str, Crowd]:
    if evidence.item_priors is not None:
        raise OptionError("--item-priors is for one question. Choose it with --label, or leave the priors out.")
    if isinstance(next(iter(job.values())), Votes) and not any(hasattr(model, "fitted_") for model in methods.values()):
        job = job_with_gold(job_with_gold(job, evidence.gold), evidence.reviewed, reviewed=True)
        evidence = replace(evidence, gold=None, reviewed=None)
    known = {"gold": gold_by_question(job, evidence.gold)}
    known["reviewed"] = gold_by_question(job, evidence.reviewed, reviewed=True)
    idle: dict[str, dict[str, InputError]] = {role: {} for role in known}
    families = as_families(evidence.families)
    shared, crowds = families and replace(families, is_for_a_job=True), {}
    options = {name for names in job.selections.values() for name in names}
    for name, votes in job.items():
        with remarks.on(name):
            space = methods[name].fitted_.space if hasattr(methods[name], "fitted_") else None
            own = {role: answers[name] for role, answers in known.items() if name in answers}
            crowds[name], unmatched = _with_what_matches(methods[name], votes, own, shared, space)
            crowds[name].is_option = name in options
        for role, error in unmatched.items():
            idle[role][name] = error
            if len(idle[role]) == len(known[role]):
                with remarks.on(name):
                    raise error
    for role, names in idle.items():
        if names:
            warn_of_idle_gold(known[role][next(iter(names))].source, list(names))
    if families is not None:
        families.checked_once(crowd.annotators for crowd in crowds.values())
    return crowds


def crowds_for(method: Method, votes: Any, evidence: Evidence) -> dict[Name, Crowd]:
    """Each question's crowd, with its gold, reviews and families."""
    if not isinstance(votes, Job):
        return {None: crowd_for(method, votes, evidence)}
    crowds = _crowds(votes, dict.fromkeys(votes, method), evidence, remarks := _Remarks())
    remarks.give()
    return dict(crowds.items())


def _suited(method: Method, job: Job) -> dict[str, Method]:
    """The mean or the median leaves the questions that are not on the scale to majority vote."""
    methods = {name: unfitted(method) for name in job}
    unscaled = [name for name, votes in job.items() if method.needs_scale and not method.suits(votes.scale)]
    if 0 < len(unscaled) < len(job):
        warn(f"Used majority vote for {listed(unscaled, 5)}, whose labels are not on the scale.")
        methods |= {name: make_method("mv", ties=method.ties, seed=method.seed) for name in unscaled}
    return methods


def _label_job(job: Job, methods: Method | Mapping[str, Method], evidence: Evidence) -> dict[str, Outcome]:
    """Fit one method to each question, or use those that are already fitted to them."""
    remarks, outcomes = _Remarks(), {}
    models = _suited(methods, job) if isinstance(methods, Method) else dict(methods)
    crowds = _crowds(job, models, evidence, remarks)
    spaces: dict[Name, LabelSpace] = {name: crowd.space for name, crowd in crowds.items()}
    costs = {} if (given := as_costs(evidence.costs)) is None else given.by_question(job, spaces)
    for done, (name, model) in enumerate(models.items()):
        report_progress("Labelling questions", done, len(models))
        with remarks.on(name):
            label = model.predict if hasattr(model, "fitted_") else model.fit_predict
            outcomes[name] = outcome_of(label(crowds[name], costs=costs.get(name)))
        crowds[name].release()  # or hundreds of options would each hold a copy of the votes
    remarks.give()
    return outcomes
