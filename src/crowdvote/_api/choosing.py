"""Where the next votes, reviews and gold should go."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from crowdvote._analysis.choosing.choice import choose_reviews, choose_votes
from crowdvote._analysis.choosing.sampling import draw_gold
from crowdvote._api.aggregating import aggregate
from crowdvote._api.loading import Loaded, options_for
from crowdvote._core.errors import OptionError, quoted, require_number, warn
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.signs import warning_about_gold
from crowdvote._model.results.consensus import Consensus, outcomes_of
from crowdvote._votes.job import Job
from crowdvote._votes.kind import Name, kind_of
from crowdvote._votes.tables.frames import Columns, build_table
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where, names_in
from crowdvote._votes.votes import Votes


def _check(result: Any, n: int, has_options: bool) -> None:
    require_number("n", n, 1, whole=True)
    if isinstance(result, Consensus) and has_options:
        raise OptionError("This result is already made. Give those options to aggregate, or pass the votes here.")


def _result(result: Any, n: int, options: dict[str, Any]) -> Consensus:
    _check(result, n, bool(options))
    return result if isinstance(result, Consensus) else aggregate(result, **options)


def next_votes(result: Any, *, n: int = 100, **options: Any) -> Any:
    """Choose the items where one more vote is worth most.

    Items with no votes come first. Items that gold or a review fixes are never chosen.

    Parameters
    ----------
    result : Consensus, or anything that `aggregate` takes
        The labels so far, or the votes. If the labels were chosen by costs, so are the items.
    n : int, default 100
        The most rows. Each asks for one vote, and an item is listed once per question.
    **options
        With votes: any keywords of `aggregate`, such as `gold`, `reviewed`, `costs` or `keep`.

    Returns
    -------
    table
        Of the kind that came in, the most useful first: `question` for several questions, `item`, `gain`,
        `gain_unshared`, `votes`, `voted_by` (with | between annotators) and any kept columns. The sum of `gain` is a
        rough forecast of the further right labels, or of the cost saved, and follows `plan`'s. `gain_unshared` is
        theory, for annotators who share no mistakes. A vote that gains under 0.01 labels is seldom worth buying.

    Notes
    -----
    Votes on Dask give a pandas table.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b", "c"], "ann": ["cat", "dog", "dog"], "bob": ["cat", "cat", "dog"]}
    >>> result = cv.aggregate(cv.Votes.from_wide(table))
    >>> cv.next_votes(result, n=1).select("item", "votes", "voted_by").rows()
    [('b', 2, 'ann|bob')]
    """
    choice = choose_votes(_result(result, n, options), n)
    return build_table(choice.table_type, choice.columns)


def next_reviews(result: Any, *, n: int = 100, **options: Any) -> Any:
    """Choose the items where an expert's answer is worth most.

    Items with no votes come first. Items that gold or a review fixes are never chosen.

    Parameters
    ----------
    result : Consensus, or anything that `aggregate` takes
        The labels so far, or the votes. If the labels were chosen by costs, so are the items.
    n : int, default 100
        The most rows. Each asks for one answer.
    **options
        With votes: any keywords of `aggregate`, such as `gold`, `reviewed`, `costs` or `keep`.

    Returns
    -------
    table
        Of the kind that came in, the most useful first: `question` for several questions, `item`, an empty `label`,
        `crowd_label`, `gain` (the chance that it is wrong, or its expected cost), `votes` and any kept columns. With
        some of `label` filled in, it is ready for `reviewed`.

    Notes
    -----
    Votes on Dask give a pandas table.

    Examples
    --------
    >>> import polars as pl
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b", "c"], "ann": ["cat", "dog", "dog"], "bob": ["cat", "cat", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> asked = cv.next_reviews(votes, n=1)
    >>> asked.select("item", "label").rows()
    [('b', None)]
    >>> cv.aggregate(votes, reviewed=asked.with_columns(label=pl.lit("dog"))).labels_by_item()["b"]
    'dog'
    """
    choice = choose_reviews(_result(result, n, options), n)
    return build_table(choice.table_type, choice.columns)


def loaded_for_gold(votes: Votes | Job, evidence: Evidence, focused: bool) -> Loaded:
    """Only a focused sample needs a fit, and so the families."""
    return Loaded.of(votes, evidence if focused else replace(evidence, families=None), None)


def sample_gold(crowds: Mapping[Name, Crowd], n: int, by: Sequence[str], focused: bool, seed: int) -> Columns:
    """The sheet to fill in."""
    for name, crowd in crowds.items():
        if focused:
            kind_of(crowd).require("focus")
        if not by and (warning := warning_about_gold(crowd)):  # the sample is to be joined with this gold
            warn(warning if name is None else f"Question {quoted(name)}: {warning}")
    return draw_gold(crowds, n, seed, by, focused)


def gold_sample(
    result: Any,
    *,
    n: int = 100,
    by: str | Iterable[str] | None = None,
    focused: bool = False,
    seed: int = 0,
    gold: Any = None,
    reviewed: Any = None,
    keep: str | Iterable[str] = (),
    scale: Scale | None = None,
    kind: VoteKind | None = None,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Iterable[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    duplicates: Duplicates | None = None,
    classes: Iterable[Any] | None = None,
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
    """Draw items at random, for an expert to label as gold.

    The order depends only on the seed and the items' ids, so a larger sample extends a smaller, unless it is focused.

    Parameters
    ----------
    result : Consensus, or anything that `aggregate` takes
        The labels so far, or the votes.
    n : int, default 100
        The most items for each question and group.
    by : str or list of str, optional
        Columns that describe the item, such as its system, to draw the same number from each group. Where they are a
        part of `item`, the groups get the same prompts. Groups of unequal sizes add a column `weight`.
    focused : bool, default False
        Draw more of the doubtful items, and add a column `weight` that allows for it. Estimates are then closer.
    seed : int, default 0
        Decides the order.
    gold, reviewed : mapping, pandas Series, table, path or list of paths, optional
        With votes: the answers already known, whose items are passed over. A result brings its own.
    keep, scale, kind, format, item, annotator, label, all_questions, question, multiple : optional
        With votes: what to read, as for `aggregate`.
    duplicates, classes, missing, keep_case, sheet, gold_sheet, gold_design, encoding, workflow : optional
        With votes: how to read it, as for `aggregate`.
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
        Of the kind that came in: `question` for several questions, `item`, an empty `label` and any kept columns. It
        shows nothing of the votes. With `label` filled in from the top, it is ready for `gold`.

    Notes
    -----
    Votes on Dask give a pandas table.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = cv.simulate(items=50).votes
    >>> few, more = cv.gold_sample(votes, n=5), cv.gold_sample(votes, n=20)
    >>> few.columns, few.equals(more.head(5))
    (['item', 'label'], True)
    """
    if isinstance(seed, bool) or not hasattr(seed, "__index__"):
        raise OptionError(f"seed must be a whole number, not {seed!r}.")
    options = ReadOptions.of(locals())
    _check(result, n, options != ReadOptions() or gold is not None or reviewed is not None)
    if isinstance(result, Consensus):  # the sample is the one that its votes and answers alone would give
        judged = {name: outcome.judged_crowd for name, outcome in outcomes_of(result).units.items()}
        crowds = {name: crowd.over(replace(crowd.pairs, families=None)) for name, crowd in judged.items()}
    else:
        read = load_votes(result, options_for(result, options, names_in(by)), Evidence(gold, reviewed))
        crowds = loaded_for_gold(*read, focused).crowds
    drawn = sample_gold(crowds, n, names_in(by), focused, int(seed))
    return build_table(next(iter(crowds.values())).table_type, drawn)
