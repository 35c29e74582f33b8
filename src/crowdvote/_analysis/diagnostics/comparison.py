"""Methods' scores against gold that no fit sees, on one question or on each of a job's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.answers import Predictions, answers_of, has_gold, predicted_answers, true_answers
from crowdvote._analysis.diagnostics.bootstrap import Bootstrap, Row, with_cost
from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError, OptionError, listed, quietly, warn, with_flags
from crowdvote._core.progress import report_progress
from crowdvote._engine.local import LocalCrowd
from crowdvote._kinds.kind import Answers, Measure
from crowdvote._model.algorithm import unfitted
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import outcome_of
from crowdvote._votes.costs import Costs
from crowdvote._votes.families import Families
from crowdvote._votes.gold import without_answers
from crowdvote._votes.job import QUESTION, Job, questions_of
from crowdvote._votes.kind import Name, as_asked, kind_of
from crowdvote._votes.votes import Votes

ByQuestion = dict[Name, dict[str, Answers]]  # and then by method


def labels_of(method: Method, crowd: LocalCrowd) -> Array:
    with quietly():
        return outcome_of(method.fit_predict(crowd)).decisions.label


@dataclass(frozen=True)
class Comparison:
    contestants: Callable[[Votes], dict[str, Method]]  # the first is the baseline
    families: Families | None
    bootstrap: Bootstrap
    costs: Mapping[Name, Costs]  # by question

    def table(self, loaded: Votes | Job, predictions: Mapping[str, Mapping[Name, Predictions]]) -> pl.DataFrame:
        """For each question that has gold, a row per method and per set of predictions. Its units' rows follow."""
        units = questions_of(loaded)
        if not any(has_gold(votes).any() for votes in units.values()):
            raise InputError(f"{loaded.source or 'votes'}: there is no gold to compare against. Give it with --gold.")
        blocks: dict[Name, list[Row]] = {}
        for title, kind, names in as_asked(loaded, units):
            if scored := {name: units[name] for name in names if has_gold(units[name]).any()}:
                answers = self._answers(scored, predictions)
                if contest := kind.contest_over_units(scored, answers):
                    blocks[title] = self.bootstrap.rows(*contest)
                blocks |= {name: self._rows(name, votes, answers[name]) for name, votes in scored.items()}
        rows = [row if name is None else {QUESTION: name} | row for name, block in blocks.items() for row in block]
        table = pl.DataFrame(rows, infer_schema_length=None)
        return table.select(sorted(table.columns, key=lambda column: "_gain" in column))

    def _crowd(self, votes: Votes) -> LocalCrowd:
        families = None if self.families is None else self.families.numbers(votes.annotator.ids)
        return LocalCrowd(without_answers(votes), None, families)

    def _answers(self, scored: dict[Name, Votes], predictions: Mapping[str, Mapping[Name, Predictions]]) -> ByQuestion:
        """On one question's units. A method that one of them refuses is left out of all."""
        models = self.contestants(next(iter(scored.values())))
        if clashes := models.keys() & predictions.keys():
            raise OptionError(f"{listed(clashes)} names both a method and predictions. Rename the predictions.")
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
        return {question: fitted | ready_made[question] for question, fitted in answers.items()}

    def _rows(self, question: Name, votes: Votes, answers: dict[str, Answers]) -> list[Row]:
        measure: Measure = partial(kind_of(votes).scores, votes=votes)
        if (costs := self.costs.get(question)) is not None:
            measure = partial(with_cost, measure=measure, costs=costs.matrix(votes.label.ids))

        def columns(answer: Answers) -> Array:
            plain = kind_of(votes).scored(answer, votes)
            return plain if costs is None else np.column_stack([plain, answer.labels])

        scored = {name: columns(answer) for name, answer in answers.items()}
        return self.bootstrap.rows(columns(true_answers(votes)), scored, measure)


def _ready_made(
    question: Name, votes: Votes, predictions: Mapping[str, Mapping[Name, Predictions]]
) -> dict[str, Answers]:
    """Predictions that say nothing of a question have no row on it."""
    return {
        name: predicted_answers(f"{name}, on {question}" if question else name, given[question], votes)
        for name, given in predictions.items()
        if question in given
    }
