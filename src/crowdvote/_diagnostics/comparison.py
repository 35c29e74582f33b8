"""Methods' scores against gold that no fit sees, on one question or on each of a job's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from crowdvote._coding.ids import MISSING, Ids
from crowdvote._core.arrays import Array, sum_by_group
from crowdvote._core.errors import InputError, OptionError, listed, quietly, warn, with_flags
from crowdvote._core.progress import report_progress
from crowdvote._diagnostics.answers import Predictions, answers_of, has_gold, predicted_answers, true_answers
from crowdvote._diagnostics.bootstrap import (
    Bootstrap,
    Measure,
    Row,
    selection_scores,
    with_cost,
)
from crowdvote._engine.local import LocalCrowd
from crowdvote._kinds.kind import Answers
from crowdvote._model.method import Method, unfitted
from crowdvote._results.consensus import outcome_of
from crowdvote._votes.classes import find_classes
from crowdvote._votes.costs import Costs
from crowdvote._votes.families import Families
from crowdvote._votes.gold import without_answers
from crowdvote._votes.job import QUESTION, YES, Job, by_title
from crowdvote._votes.kind import kind_of
from crowdvote._votes.votes import Votes

ByQuestion = dict[str, dict[str, Answers]]  # and then by method


def labels_of(method: Method, crowd: LocalCrowd) -> Array:
    with quietly():
        return outcome_of(method.fit_predict(crowd)).decisions.label


@dataclass(frozen=True)
class Comparison:
    contestants: Callable[[Votes], dict[str, Method]]  # the first is the baseline
    families: Families | None
    bootstrap: Bootstrap
    costs: Mapping[str, Costs]  # by question

    def of_votes(self, votes: Votes, predictions: Mapping[str, Predictions]) -> pl.DataFrame:
        """A row per method and per set of predictions."""
        _require_gold(has_gold(votes).any(), votes.source)
        answers = self._answers({"": votes}, {name: {"": given} for name, given in predictions.items()})
        return pl.DataFrame(self._rows("", votes, answers[""]))

    def of_job(self, job: Job, predictions: Mapping[str, Mapping[str, Predictions]]) -> pl.DataFrame:
        """Those rows for each question that has gold. A multiple selection's own come before its options'."""
        _require_gold(any(has_gold(votes).any() for votes in job.values()), job.source)
        rows: list[Row] = []
        for name, own_names in by_title(job).items():
            questions = {question: job[question] for question in own_names}
            if not any(has_gold(votes).any() for votes in questions.values()):
                continue
            answers = self._answers(questions, predictions)
            blocks = {name: self._selection_rows(job, answers)} if name in job.selections else {}
            blocks |= {question: self._rows(question, job[question], own) for question, own in answers.items()}
            rows += [{QUESTION: question} | row for question, block in blocks.items() for row in block]
        table = pl.DataFrame(rows, infer_schema_length=None)
        return table.select(sorted(table.columns, key=lambda column: "_gain" in column))

    def _crowd(self, votes: Votes) -> LocalCrowd:
        families = None if self.families is None else self.families.numbers(votes.annotator.ids)
        return LocalCrowd(without_answers(votes), None, families)

    def _answers(self, questions: dict[str, Votes], predictions: Mapping[str, Mapping[str, Predictions]]) -> ByQuestion:
        """On one question, or on the options of one selection, which are fitted together."""
        models = self.contestants(next(iter(questions.values())))
        if clashes := models.keys() & predictions.keys():
            raise OptionError(f"{listed(clashes)} names both a method and predictions. Rename the predictions.")
        scored = {question: votes for question, votes in questions.items() if has_gold(votes).any()}
        ready_made = {question: _ready_made(question, votes, predictions) for question, votes in scored.items()}
        crowds = {question: self._crowd(votes) for question, votes in scored.items()}
        answers: ByQuestion = {question: {} for question in scored}
        for done, (name, model) in enumerate(models.items()):
            report_progress("Comparing", done, len(models))
            model.check_options()
            try:
                with quietly():
                    costs = self.costs if model.weighs_costs else {}
                    results = {
                        question: unfitted(model).fit_predict(crowd, costs=costs.get(question))
                        for question, crowd in crowds.items()
                    }
            except OptionError as refusal:
                warn(f"Left out {name}. {with_flags(refusal)}")
                continue
            for question, result in results.items():
                answers[question][name] = answers_of(result, scored[question])
        return {question: own | ready_made[question] for question, own in answers.items()}

    def _rows(self, question: str, votes: Votes, answers: dict[str, Answers]) -> list[Row]:
        measure: Measure = partial(kind_of(votes).scores, votes=votes)
        if (costs := self.costs.get(question)) is not None:
            measure = partial(with_cost, measure=measure, costs=costs.matrix(votes.label.ids))

        def columns(own: Answers) -> Array:
            plain = kind_of(votes).scored(own, votes)
            return plain if costs is None else np.column_stack([plain, own.labels])

        scored = {name: columns(own) for name, own in answers.items()}
        return self.bootstrap.rows(columns(true_answers(votes)), scored, measure)

    def _selection_rows(self, job: Job, answers: ByQuestion) -> list[Row]:
        """An item is drawn with all of its options. An option without an answer counts as wrong."""
        items = pl.concat([job[option].item.ids.text.filter(has_gold(job[option])) for option in answers])
        distinct = Ids(items.unique().sort())
        places, sizes = distinct.find(items), [has_gold(job[option]).sum() for option in answers]
        yes = np.repeat([find_classes(job[option].label.ids, pl.Series([YES]))[0] for option in answers], sizes)
        truth = np.concatenate([true_answers(job[option]).labels for option in answers])

        def per_item(labels: Array) -> Array:
            is_ticked = np.where(labels == MISSING, truth != yes, labels == yes)
            return sum_by_group(np.column_stack([is_ticked, is_ticked & (truth == yes)]) * 1.0, places, len(distinct))

        options = list(answers.values())
        names = [name for name in options[0] if all(name in own for own in options)]
        columns = {name: per_item(np.concatenate([own[name].labels for own in options])) for name in names}
        return self.bootstrap.rows(per_item(truth), columns, selection_scores)


def _require_gold(is_there: bool | np.bool_, source: str) -> None:
    if not is_there:
        raise InputError(f"{source or 'votes'}: there is no gold to compare against. Give it with --gold.")


def _ready_made(
    question: str, votes: Votes, predictions: Mapping[str, Mapping[str, Predictions]]
) -> dict[str, Answers]:
    """Predictions that say nothing of a question have no row on it."""
    return {
        name: predicted_answers(f"{name}, on {question}" if question else name, given[question], votes)
        for name, given in predictions.items()
        if question in given
    }
