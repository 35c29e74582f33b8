"""Methods' scores against gold that no fit sees, on one question or on each of a job's."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from crowdvote._analysis.estimating.standing import blind_outcome, gold_weights
from crowdvote._core.arrays import TOLERANCE, Array, normalised, take_or
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import InputError, OptionError, counted, listed, quietly, quoted, warn, with_flags
from crowdvote._core.progress import report_progress
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._kinds.kind import Answers, Measure
from crowdvote._kinds.rating import mean_per_draw
from crowdvote._methods import METHODS, make_method, options_of
from crowdvote._model.algorithm import unfitted
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import Consensus, outcome_of
from crowdvote._model.results.decision import Ties
from crowdvote._votes.cost_matrix import CostMatrix
from crowdvote._votes.costs import Costs
from crowdvote._votes.families import Families
from crowdvote._votes.gold import Gold, space_of, without_answers
from crowdvote._votes.job import QUESTION, Job, questions_of
from crowdvote._votes.kind import Name, as_asked, kind_of
from crowdvote._votes.scale import numbers_in
from crowdvote._votes.subsets import known_items
from crowdvote._votes.tables.options import as_list
from crowdvote._votes.votes import Votes

Row = dict[str, object]

ERRORS = ("mae", "rmse", "class_error", "cost", "word_error_rate")  # less is better
LOSSES = ("brier", "log_loss")
CONSTANTS = _COMMONEST, _MEAN = "commonest", "overall mean"
_SMOOTH = ("mae", "rmse", "spearman")  # in which two methods differ on nearly every item
_MOST_WEIGHTS = 2**20  # at a time


class Entry(NamedTuple):
    answers: Answers
    losses: Array | None = None  # of the probabilities, if there are any: gold items x `LOSSES`
    cells: pl.Series | None = None  # the answers as text, where they are free in form


ByQuestion = dict[Name, dict[str, Entry]]  # and then by method


def _with_cost(truth: Array, answers: Array, weights: Array, measure: Measure, costs: CostMatrix) -> dict[str, Array]:
    """The last column is the class. No label at all costs as much as the worst one."""
    true, label = truth[:, -1].astype(int), answers[:, -1].astype(int)
    cost = mean_per_draw(np.where(label < 0, costs.most[true], costs.at(true, label)), weights)
    return measure(truth[:, :-1], answers[:, :-1], weights) | {"cost": cost}


@dataclass(frozen=True)
class Bootstrap:
    seed: int
    resamples: int

    def _weights(self, counts: Array) -> Iterator[Array]:
        """The cases as they are, and then the draws."""
        rng, size = np.random.default_rng(self.seed), max(_MOST_WEIGHTS // len(counts), 1)
        yield counts[None].astype(float)
        for done in range(0, self.resamples, size):
            yield rng.multinomial(counts.sum(), counts / counts.sum(), min(size, self.resamples - done)).astype(float)

    def rows(self, truth: Array, answers: Mapping[str, Array], measure: Measure, weights: Array) -> list[Row]:
        """A row for each of `answers`, of which the first is the baseline. All are items x columns."""
        # Items on which the truth and every method agree alike are one case, so the draws stay small.
        cases, counts = np.unique(np.column_stack([truth, *answers.values(), weights]), axis=0, return_counts=True)
        truth, *given = np.hsplit(cases[:, :-1].astype(np.result_type(truth, *answers.values())), len(answers) + 1)
        draws = (
            normalised(drawn * cases[:, -1]) * counts.sum() if np.ptp(weights) else drawn
            for drawn in self._weights(counts)
        )
        parts = [[measure(truth, answer, drawn) for answer in given] for drawn in draws]
        scores = [
            {metric: np.concatenate([part[metric] for part in draws]) for metric in draws[0]}
            for draws in zip(*parts, strict=True)
        ]
        share = weights @ weights / weights.sum() ** 2
        return [
            {"method": name} | _with_gains(score, scores[0], share) for name, score in zip(answers, scores, strict=True)
        ]


def _worth_of_an_item(metric: str, values: Array, share: float) -> float:
    """About how far one more mistake moves a score. `share` is an item's part in a plain mean."""
    loss = values[0] if metric in ERRORS else 1 - values[0]
    return max(values[1:].var() / loss if loss > TOLERANCE else 0, 0 if metric in ERRORS else share)


def _with_gains(scores: dict[str, Array], baseline: dict[str, Array], share: float) -> Row:
    """No draw shows a difference that the gold lacks, so an interval also allows for one item won and one lost."""
    row: Row = {metric: values[0] for metric, values in scores.items()}
    for metric, values in scores.items():
        gain = baseline[metric] - values if metric in ERRORS else values - baseline[metric]
        low, high = np.quantile(gain[1:], [0.025, 0.975])
        if scores is not baseline and metric not in _SMOOTH:
            unseen = (
                1.96 * np.sqrt(2) * max(_worth_of_an_item(metric, one[metric], share) for one in (scores, baseline))
            )
            low, high = gain[0] - np.hypot(gain[0] - low, unseen), gain[0] + np.hypot(high - gain[0], unseen)
        row |= {f"{metric}_gain": gain[0], f"{metric}_gain_low": low, f"{metric}_gain_high": high}
    return row


@dataclass(frozen=True)
class Predictions:
    labels: Gold
    ratings: Gold | None = None  # if they come beside the labels, as they do in a result on a scale


def _at_gold(votes: Votes, labels: Array | None, ratings: Array | None) -> Answers:
    scored = known_items(votes)
    return Answers(np.asarray(labels)[scored], None if ratings is None else ratings[scored])


def _true_answers(votes: Votes) -> Answers:
    return _at_gold(votes, votes.gold, votes.gold_ratings)


def _losses(of_truth: Array, squares: Array | float) -> Array:
    """From each item's probability of the right class, and the sum of its squared probabilities."""
    return np.column_stack([1 - 2 * of_truth + squares, 0 - np.log(np.maximum(of_truth, np.finfo(float).eps))])


def _entry_of(result: Consensus, votes: Votes) -> Entry:
    decisions = outcome_of(result).decisions
    answers = _at_gold(votes, decisions.label, decisions.rating)
    if kind_of(votes).is_free_form:
        cells = cast(Coded, outcome_of(result).labels).to_text()
        return Entry(answers, cells=cells.filter(known_items(votes)))
    try:
        chances = result.probabilities[known_items(votes)]
    except OptionError:  # this kind has none, or they do not fit in memory
        return Entry(answers)
    of_truth = chances[np.arange(len(chances)), _true_answers(votes).labels]
    return Entry(answers, _losses(of_truth, (chances**2).sum(axis=1)))


def _constant(votes: Votes, weights: Array) -> dict[str, Entry]:
    """The same answer to every item: the gold's commonest class, its mean, and its shares as the probabilities."""
    if kind_of(votes).is_free_form:
        return {}
    truth, count = _true_answers(votes), len(weights)
    shares = np.bincount(truth.labels, weights) / weights.sum()
    losses = _losses(shares[truth.labels], shares @ shares) if kind_of(votes).can("probabilities") else None
    answers = Answers(np.full(count, shares.argmax()))
    if truth.ratings is None:
        return {_COMMONEST: Entry(answers, losses)}
    mean = np.full(count, np.average(truth.ratings, weights=weights))
    return {_MEAN: Entry(answers._replace(ratings=mean), losses)}


def _rows(given: Gold, votes: Votes) -> Array:
    return Ids(given.items).find(votes.item.ids.text.filter(known_items(votes)))


def _predicted(name: str, given: Predictions, votes: Votes) -> Entry:
    labels, rows = given.labels.labels, _rows(given.labels, votes)
    if (rows == MISSING).all():
        raise InputError(
            f"{name}: none of its items ({listed(given.labels.items, 3)}) has gold. Use the same item ids."
        )
    codes, numbers = kind_of(votes).place(space_of(votes), labels)
    codes, fate = take_or(codes, rows, MISSING), kind_of(votes).if_unanswered
    if absent := int(np.count_nonzero(rows == MISSING)):
        warn(f"{name}: no label for {counted(absent, 'gold item')}, which are {fate}.")
    if kind_of(votes).is_free_form:
        if len(wrong := labels.filter(kind_of(votes).is_unreadable(Ids(labels)))):
            raise InputError(f"{name}: it has {kind_of(votes).why_unreadable(wrong[0])}", code="unknown-label")
        return Entry(Answers(codes), cells=Coded(Ids(labels), rows).to_text())
    if len(strange := labels.gather(rows[(rows != MISSING) & (codes == MISSING)]).unique(maintain_order=True)):
        where = "among the classes" if numbers is None else "on the scale"
        warn(f"{name}: {listed(strange, 5)} is not {where} ({listed(votes.label.ids.text, 5)}), so is {fate}.")
    if numbers is None:
        return Entry(Answers(codes))
    numbers = take_or(numbers, rows, np.nan)
    if given.ratings is not None:
        ratings = take_or(numbers_in(given.ratings.labels), _rows(given.ratings, votes), np.nan)
        numbers = np.where(np.isnan(ratings), numbers, ratings)
    return Entry(Answers(codes, numbers))


def labels_of(method: Method, crowd: LocalCrowd) -> Array:
    with quietly():
        return outcome_of(method.fit_predict(crowd)).decisions.label


@dataclass(frozen=True)
class Comparison:
    contestants: Callable[[Votes], dict[str, Method]]  # the first is the baseline
    families: Families | None
    bootstrap: Bootstrap
    costs: Mapping[Name, Costs]  # by question
    has_constant: bool  # a row for giving every item the same answer

    def table(self, loaded: Votes | Job, predictions: Mapping[str, Mapping[Name, Predictions]]) -> pl.DataFrame:
        """For each question that has gold, a row per method and per set of predictions. Its units' rows follow."""
        units = questions_of(loaded)
        if not any(known_items(votes).any() for votes in units.values()):
            raise InputError(f"{loaded.source or 'votes'}: there is no gold to compare against. Give it with --gold.")
        if any(votes.soft is not None for votes in units.values()):
            warn("Only auto uses the soft votes. The other methods count the labels alone.")
        blocks: dict[Name, list[Row]] = {}
        for title, kind, names in as_asked(loaded, units):
            if scored := {name: units[name] for name in names if known_items(units[name]).any()}:
                weights = {name: self._weights(name, votes) for name, votes in scored.items()}
                entries = self._entries(scored, predictions)
                for name, votes in scored.items() if self.has_constant else ():
                    for constant, entry in _constant(votes, weights[name]).items():
                        entries[name].setdefault(constant, entry)
                answers = {name: {key: one.answers for key, one in entries[name].items()} for name in scored}
                if contest := kind.contest_over_units(scored, answers):
                    blocks[title] = self.bootstrap.rows(*contest, _over_units(scored, weights))
                blocks |= {
                    name: self._rows(name, votes, entries[name], weights[name]) for name, votes in scored.items()
                }
        rows = [row if name is None else {QUESTION: name} | row for name, block in blocks.items() for row in block]
        table = pl.DataFrame(rows, infer_schema_length=None)
        losses = table.select(pl.col(LOSSES).cast(pl.Float64))
        return table.select(*sorted(table.drop(LOSSES).columns, key=lambda column: "_gain" in column), *losses)

    def _crowd(self, votes: Votes) -> LocalCrowd:
        families = None if self.families is None else self.families.numbers(votes.annotator.ids)
        return LocalCrowd(votes, None, families)

    def _weights(self, question: Name, votes: Votes) -> Array:
        """Of the gold items, by their design."""
        crowd, where = self._crowd(votes), "" if question is None else f"Question {quoted(question)}: "
        if warning := warning_about_gold(crowd):
            warn(where + warning)
        if votes.gold_draw is None:
            return np.ones(np.count_nonzero(known_items(votes)))
        if kind_of(votes).is_free_form:  # it has no classes, so the only design is a column of weights
            return votes.gold_draw.weights_of(votes.item.ids.keys[known_items(votes)])
        weights, is_represented = gold_weights(votes, blind_outcome(crowd), f"{where}The gold cannot be weighted")
        if left_out := int(np.count_nonzero(~is_represented)):
            warn(f"{where}The scores leave out {counted(left_out, 'item')} whose label has no gold.")
        return np.asarray(weights[known_items(votes)].round(9))

    def _entries(self, scored: dict[Name, Votes], predictions: Mapping[str, Mapping[Name, Predictions]]) -> ByQuestion:
        """On one question's units. A method that one of them refuses is left out of all."""
        models = self.contestants(next(iter(scored.values())))
        if clashes := models.keys() & predictions.keys():
            raise OptionError(f"{listed(clashes)} names both a method and predictions. Rename the predictions.")
        ready_made = {question: _ready_made(question, votes, predictions) for question, votes in scored.items()}
        crowds = {question: self._crowd(without_answers(votes)) for question, votes in scored.items()}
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
                answers[question][name] = _entry_of(result, scored[question])
        return {question: fitted | ready_made[question] for question, fitted in answers.items()}

    def _rows(self, question: Name, votes: Votes, entries: dict[str, Entry], weights: Array) -> list[Row]:
        if kind_of(votes).is_free_form:
            cells = {name: cast(pl.Series, entry.cells) for name, entry in entries.items()}
            rows = self.bootstrap.rows(*kind_of(votes).contest(votes, cells, self.has_constant), weights)
            return [row | dict.fromkeys(LOSSES) for row in rows]
        measure: Measure = partial(kind_of(votes).scores, votes=votes)
        if (costs := self.costs.get(question)) is not None:
            measure = partial(_with_cost, measure=measure, costs=costs.matrix(votes.label.ids))

        def columns(answer: Answers) -> Array:
            plain = kind_of(votes).scored(answer, votes)
            return plain if costs is None else np.column_stack([plain, answer.labels])

        scored = {name: columns(entry.answers) for name, entry in entries.items()}
        rows = self.bootstrap.rows(columns(_true_answers(votes)), scored, measure, weights)
        for row, entry in zip(rows, entries.values(), strict=True):
            means = [None] * 2 if entry.losses is None else np.average(entry.losses, 0, weights).tolist()
            row.update(zip(LOSSES, means, strict=True))
        return rows


def _over_units(units: Mapping[Name, Votes], weights: Mapping[Name, Array]) -> Array:
    """Each gold item's mean weight, in the order of their ids."""
    items = pl.concat(votes.item.ids.text.filter(known_items(votes)) for votes in units.values())
    table = pl.DataFrame({"item": items, "weight": np.concatenate(list(weights.values()))})
    return table.group_by("item").mean().sort("item")["weight"].to_numpy()


def _ready_made(
    question: Name, votes: Votes, predictions: Mapping[str, Mapping[Name, Predictions]]
) -> dict[str, Entry]:
    """Predictions that say nothing of a question have no row on it."""
    return {
        name: _predicted(f"{name}, on {question}" if question else name, given[question], votes)
        for name, given in predictions.items()
        if question in given
    }


def _title(method: Method) -> str:
    """The name, and the options that differ from its defaults."""
    name = vars(type(method)).get("registered_as") or type(method).__name__
    defaults = {option.name: option.default for option in fields(method)}
    changed = [
        f"{option}={_title(value) if isinstance(value, Method) else value}"
        for option, value in method.get_params(deep=False).items()
        if isinstance(value, Method) or not np.array_equal(value, defaults.get(option))  # type: ignore[arg-type]
    ]
    return f"{name}({', '.join(changed)})" if changed else name


def choose_contestants(methods: Any, votes: Votes, goal: str | None, ties: Ties, seed: int) -> dict[str, Method]:
    """The baseline, then `methods` under their titles. A method that comes by name takes the other options."""
    if methods is None:
        methods = [
            name
            for name, (cls, _) in METHODS.items()
            if cls.suits(votes.scale) and not (votes.anonymous and cls.needs_annotators)
        ]
    entries = methods.items() if isinstance(methods, Mapping) else [(None, method) for method in as_list(methods)]
    baseline = kind_of(votes).baseline
    contestants, goal_is_used = {baseline: make_method(baseline, ties=ties, seed=seed)}, goal is None
    for title, method in entries:
        if isinstance(method, Method):
            title, model = title or _title(method), unfitted(method)
        else:
            model = make_method(method, ties=ties, seed=seed)
            if goal is not None and "goal" in options_of(method):
                model, goal_is_used = make_method(method, ties=ties, seed=seed, goal=goal), True
            title = title or method
        if title in contestants and contestants[title].get_params() != model.get_params():
            raise OptionError(f"Two methods are called {quoted(title)}. Name each, in a mapping from name to method.")
        contestants.setdefault(str(title), model)
    if not goal_is_used:
        raise OptionError("None of the methods named here has a goal. Add auto, or leave out the goal.")
    return contestants
