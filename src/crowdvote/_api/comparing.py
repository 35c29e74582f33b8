"""Scoring methods, and labels from elsewhere, against gold."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from crowdvote._analysis.diagnostics.comparison import CONSTANTS, Bootstrap, Comparison, Predictions, choose_contestants
from crowdvote._api.loading import load_with_gold
from crowdvote._core.errors import OptionError, require_number
from crowdvote._engine.choice import Evidence, gold_from
from crowdvote._kinds.rating import RATING_COLUMNS
from crowdvote._methods.auto.method import Goal
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import Consensus
from crowdvote._model.results.decision import Ties
from crowdvote._read.read import is_path, read_table
from crowdvote._votes.costs import Costs, as_costs
from crowdvote._votes.families import Families, as_families
from crowdvote._votes.gold import space_of
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.job_gold import gold_by_question
from crowdvote._votes.kind import Name, kind_of
from crowdvote._votes.tables.frames import Table, build_table, library_of
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where, as_list
from crowdvote._votes.votes import Votes


def _is_table(source: Any) -> bool:
    return library_of(source) in ("pandas", "polars", "pyarrow") and len(source.shape) == 2


def _with_ratings(source: Any) -> pl.DataFrame | None:
    """The table, if it has both labels and ratings, as a result on a scale does."""
    table = read_table(source).table if is_path(source) else source
    if _is_table(table) and {"label", "rating"} <= set((view := Table(table)).names):
        return view.text()
    return None


def _predictions(name: str, source: Any, loaded: Votes | Job, options: ReadOptions) -> dict[Name, Predictions]:
    if source is None or isinstance(source, int | float):
        raise OptionError("predictions maps a name to labels, as in {'my model': {item: label}}.")
    source = source.items if isinstance(source, Consensus) else source
    are_rated = any("rating" in kind_of(votes).columns for votes in questions_of(loaded).values())
    ratings = {}
    if are_rated and (table := _with_ratings(source)) is not None:
        source = table.drop(RATING_COLUMNS, strict=False)
        if table["rating"].count():
            ratings = gold_by_question(loaded, source.with_columns(label=table["rating"]), name=name)
    by_question = gold_by_question(loaded, gold_from(source, options, loaded), name=name)
    return {question: Predictions(labels, ratings.get(question)) for question, labels in by_question.items()}


def _families(families: Any, loaded: Votes | Job) -> Families | None:
    """They are checked once, against the annotators of all the questions."""
    if (kin := as_families(families)) is None:
        return None
    return kin.checked_once(votes.annotator.ids for votes in questions_of(loaded).values())


def _costs(costs: Any, loaded: Votes | Job) -> dict[Name, Costs]:
    if (given := as_costs(costs)) is None:
        return {}
    return given.by_question(loaded, {name: space_of(votes) for name, votes in questions_of(loaded).items()})


def score_methods(
    data: Any,
    options: ReadOptions,
    evidence: Evidence,
    methods: Any,
    predictions: Mapping[str, Any],
    *,
    goal: str | None = None,
    ties: Ties = "random",
    seed: int = 0,
    resamples: int = 2000,
) -> tuple[Votes | Job, pl.DataFrame]:
    """The votes with their gold, and the table of scores."""
    require_number("resamples", resamples, 1, whole=True)
    votes, evidence = load_with_gold(data, options, evidence, *predictions.values())
    has_constant = methods is None
    if methods is not None and not isinstance(methods, Mapping):
        named = as_list(methods)
        methods = [method for method in named if method not in CONSTANTS]
        has_constant = len(methods) < len(named)
    contestants = partial(choose_contestants, methods, goal=goal, ties=ties, seed=seed)
    ready_made = {str(name): _predictions(str(name), source, votes, options) for name, source in predictions.items()}
    families, costs = _families(evidence.families, votes), _costs(evidence.costs, votes)
    comparison = Comparison(contestants, families, Bootstrap(seed, resamples), costs, has_constant)
    return votes, comparison.table(votes, ready_made)


def compare(
    votes: Any,
    *,
    gold: Any = None,
    methods: Sequence[str | Method] | Mapping[str, str | Method] | None = None,
    predictions: Mapping[str, Any] | None = None,
    families: Any = None,
    costs: Any = None,
    goal: Goal | None = None,
    ties: Ties = "random",
    seed: int = 0,
    resamples: int = 2000,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Sequence[str] | None = None,
    question: str | None = None,
    all_questions: bool = False,
    multiple: str | None = None,
    scale: Scale | None = None,
    kind: VoteKind | None = None,
    classes: Iterable[Any] | None = None,
    duplicates: Duplicates | None = None,
    missing: Iterable[Any] = (),
    confidence: str | None = None,
    distribution: str | None = None,
    only: str | Iterable[Any] | None = None,
    without: str | Iterable[Any] | None = None,
    keep_case: bool = False,
    sheet: str | None = None,
    gold_sheet: str | None = None,
    gold_design: GoldDesign | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    where: Where | None = None,
) -> Any:
    """Score methods, and labels from elsewhere, against gold that no fit sees.

    Parameters
    ----------
    votes : table, path, list of paths, Votes or Job
        The votes.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels. It can be left out if the votes are an export that holds gold.
    methods : sequence or mapping, optional
        Names or configured methods, or a mapping from a title to either. The baseline is always included: majority
        vote, or the mean on a scale. By default, every method that suits the votes, and "commonest". That is a last
        row for giving every item the gold's commonest class, or on a scale its "overall mean".
    predictions : mapping, optional
        From a title to ready-made labels: a `Consensus`, or anything that `gold` can be. A missing label is wrong.
        On a scale it is rated as the average vote, and a `rating` column beside the labels gives the ratings.
    families : mapping, pandas Series, table or path, optional
        As for `aggregate`. Only "auto" uses them.
    costs : mapping, table or path, optional
        As for `aggregate`. They add the score `cost`, the mean per item, and methods that can weigh them do.
    goal : {"accuracy", "balanced"}, optional
        For the methods given by name that have a goal.
    ties : {"random", "first", "abstain"}, default "random"
        For the methods given by name. A configured method keeps its own.
    seed : int, default 0
        Seeds the bootstrap, and the methods given by name.
    resamples : int, default 2000
        The number of bootstrap draws.
    format, item, annotator, label, question, all_questions, multiple, scale, kind, classes : optional
        What the votes are, as for `aggregate`.
    duplicates, missing, keep_case, sheet, gold_sheet, gold_design, encoding, workflow : optional
        How to read them, as for `aggregate`.
    no_header, no_quotes, where : optional
        Likewise.
    confidence, distribution : str, optional
        Soft votes: the column of each voter's probability for their label, or the columns of their probability for
        every class, as "p_*". Percentages and log probabilities are read too.
    only, without : list or str, optional
        Use only these annotators, or leave these out. A list of ids, or "ann,bob".

    Returns
    -------
    table
        A row per `method`, with `accuracy`, `a_mean` and `f1` (macro F1). On a scale the scores are the ratings' `mae`,
        `rmse` and `spearman`, and if it is ordinal also the labels' `accuracy` and `class_error` (in classes).
        Each score also has `_gain`, `_gain_low` and `_gain_high`: its gain over the baseline, with a 95% interval from
        a paired bootstrap over the gold items. A positive gain is always better.
        Spans and boxes have `f1_`, `precision_` and `recall_`, each `exact` and by `overlap`. Their baseline is "auto",
        and by default "majority" and "one annotator" follow it.
        Texts have `word_error_rate`, and as `accuracy` the share of them with no wrong word.
        The last columns, `brier` and `log_loss`, score a method's probabilities, and are empty if it has none.
        A job has a first column, `question`, and these rows for each question with gold. A multiple selection also has
        rows under its own name, with `micro_f1`. A score is empty on the questions that it does not apply to.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> gold, guesses = {"a": "cat", "b": "dog"}, {"a": "dog", "b": "dog"}
    >>> scores = cv.compare(votes, gold=gold, methods=["md"], predictions={"my model": guesses})
    >>> scores.select("method", "accuracy").rows()
    [('mv', 1.0), ('md', 1.0), ('my model', 0.5)]
    """
    if not isinstance(predictions := {} if predictions is None else predictions, Mapping):
        raise OptionError("predictions maps a name to labels, as in {'my model': labels}.")
    options, evidence = ReadOptions.of(locals()), Evidence(gold, families=families, costs=costs)
    loaded, scores = score_methods(
        votes, options, evidence, methods, predictions, goal=goal, ties=ties, seed=seed, resamples=resamples
    )
    return build_table(next(iter(questions_of(loaded).values())).kind, scores.to_dict())
