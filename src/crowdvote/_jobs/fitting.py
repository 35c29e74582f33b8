"""Running a method on each question of a job."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from crowdvote._core.errors import CrowdvoteError, CrowdvoteWarning, OptionError, listed, quoted, warn, with_flags
from crowdvote._core.progress import report_progress
from crowdvote._engine.choice import Evidence
from crowdvote._engine.crowd import Crowd
from crowdvote._methods import make_method
from crowdvote._model.algorithm import crowd_for, unfitted
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import outcome_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.costs import as_costs
from crowdvote._votes.families import as_families
from crowdvote._votes.job import Job
from crowdvote._votes.job_gold import gold_by_question, job_with_gold
from crowdvote._votes.kind import Name
from crowdvote._votes.votes import Votes


@dataclass
class _Remarks:
    """Errors and warnings name their question, and a warning that several questions draw is given once."""

    questions: dict[str, dict[str, None]] = field(default_factory=dict)

    @contextmanager
    def on(self, question: str) -> Iterator[None]:
        try:
            with warnings.catch_warnings(record=True, action="always", category=CrowdvoteWarning) as caught:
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


def _crowds(job: Job, methods: Mapping[str, Method], evidence: Evidence, remarks: _Remarks) -> dict[str, Crowd]:
    if evidence.item_priors is not None:
        raise OptionError("--item-priors is for one question. Choose it with --label, or leave the priors out.")
    if isinstance(next(iter(job.values())), Votes) and not any(hasattr(model, "fitted_") for model in methods.values()):
        job = job_with_gold(job_with_gold(job, evidence.gold), evidence.reviewed, reviewed=True)
        evidence = replace(evidence, gold=None, reviewed=None)
    gold, reviewed = gold_by_question(job, evidence.gold), gold_by_question(job, evidence.reviewed, reviewed=True)
    families = as_families(evidence.families)
    shared, crowds = families and replace(families, is_for_a_job=True), {}
    for name, votes in job.items():
        with remarks.on(name):
            space = methods[name].fitted_.space if hasattr(methods[name], "fitted_") else None
            crowds[name] = crowd_for(methods[name], votes, Evidence(gold.get(name), reviewed.get(name), shared), space)
    if families is not None:
        families.checked_once(crowd.annotators for crowd in crowds.values())
    return crowds


def _suited(method: Method, job: Job) -> dict[str, Method]:
    """The mean or the median leaves the questions that are not on the scale to majority vote."""
    methods = {name: unfitted(method) for name in job}
    unscaled = [name for name, votes in job.items() if method.needs_scale and not method.suits(votes.scale)]
    if 0 < len(unscaled) < len(job):
        warn(f"Used majority vote for {listed(unscaled, 5)}, whose labels are not on the scale.")
        methods |= {name: make_method("mv", ties=method.ties, seed=method.seed) for name in unscaled}
    return methods


def label_job(job: Job, methods: Method | Mapping[str, Method], evidence: Evidence) -> dict[str, Outcome]:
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
    remarks.give()
    return outcomes
