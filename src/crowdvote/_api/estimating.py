"""From votes and a little gold to class shares or mean ratings."""

from collections.abc import Iterable
from typing import Any

from crowdvote._analysis.estimating.gate import Gate
from crowdvote._analysis.estimating.question import GoldDrawn
from crowdvote._analysis.estimating.study import Request, Study
from crowdvote._api.loading import Loaded, fitted_model, options_for
from crowdvote._core.coding.ids import Ids, text_of
from crowdvote._core.errors import OptionError, quietly, require_choice, require_number
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._jobs.model import JobModel, methods_of
from crowdvote._model.method import Method
from crowdvote._votes.job_gold import gold_by_question
from crowdvote._votes.tables.frames import library_of
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where, names_in


def checked_groups(
    by: str | Iterable[str] | None, question: str | None, width: float | None, gold_drawn: Any, differences: bool
) -> tuple[str, ...]:
    """The columns to group by, once the options are known to make sense. Questions are apart already."""
    names = tuple(name for name in names_in(by) if name != question)
    if "" in names:
        raise OptionError("--by has an empty name. Give it columns that describe the items, such as 'system'.")
    if differences and not names:
        raise OptionError("Differences are between groups. Name their column with --by.")
    if gold_drawn is not None:
        require_choice("--gold-drawn", gold_drawn, ("before", "after"))
    if width is not None:
        require_number("width", width, 0)
    return names


def model_to_serve(model: Any, on_dask: bool) -> Method | JobModel | None:
    if model is not None and on_dask:
        raise OptionError(
            "--model fits its gold and the batch together, on one machine. On Dask, give the batch its own --gold.",
            code="model",
        )
    return None if model is None else fitted_model(model)


def study_of(loaded: Loaded, request: Request, model: Method | JobModel | None = None) -> Study:
    with quietly():  # attaching them has warned already
        reviews = gold_by_question(loaded.votes, loaded.evidence.reviewed, reviewed=True)
    reviewed = {name: Ids(review.items).keys for name, review in reviews.items()}
    return Study.of(loaded.crowds, reviewed, loaded.evidence.families, request, methods_of(model) if model else None)


def estimate(
    votes: Any,
    *,
    gold: Any = None,
    reviewed: Any = None,
    model: Any = None,
    by: str | Iterable[str] | None = None,
    scale: Scale | None = None,
    kind: VoteKind | None = None,
    differences: bool = False,
    width: float | None = None,
    population: bool = False,
    baseline: str | None = None,
    margin: float | None = None,
    at_least: float | None = None,
    positive: Any = None,
    gold_design: GoldDesign | None = None,
    gold_drawn: GoldDrawn | None = None,
    families: Any = None,
    seed: int = 0,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Iterable[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    keep: str | Iterable[str] = (),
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
    encoding: str | None = None,
    workflow: str | None = None,
    no_header: bool = False,
    no_quotes: bool = False,
    where: Where | None = None,
) -> Any:
    """Estimate each class's share of the items, or their mean rating, with a 95% interval.

    The gold corrects the votes, so the interval holds however biased they are. Better votes make it narrower.

    Parameters
    ----------
    votes : table, path, list of paths, Votes or Job
        A pandas, Polars, Arrow or Dask table, a dict of columns, or anything that `read` takes.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items drawn at random. Without it, the result is the crowd's own figure, with no interval.
    reviewed : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items that someone chose. They count as known, and never as a random sample.
    model : path or fitted method, optional
        A model that was fitted with gold, which serves if these votes have too little. This assumes that the judges
        are unchanged, and err alike in every group. It warns if the votes suggest a change. Not on Dask.
    by : str or list of str, optional
        Columns that describe the item, such as its system. Each combination of their values gets its own estimates.
    scale : {"ordinal", "interval"}, optional
        The labels are ordered classes, or any numbers. The mean rating is estimated in place of shares.
    kind : {"spans", "boxes", "text"}, optional
        What a vote is, where it is no class or rating.
    differences : bool, default False
        Return the difference between every two groups instead.
    width : float, optional
        Adds `more_gold`: about how many more gold items an interval of this full width needs.
    population : bool, default False
        Give intervals for further items like these, and not only for the items at hand. Where `by` is a part of
        `item`, the other parts, such as the prompt, are what is taken to be drawn.
    baseline : str, optional
        A gate: each other group passes if its interval shows it to be no worse than this group.
    margin : float, optional
        How far below the baseline a group may be, and still pass. 0 by default.
    at_least : float, optional
        A gate: each group but the baseline passes if its interval lies at or above this.
    positive : optional
        The class whose share a gate tests. By default it is one called "pass", "yes", "correct" or the like.
    gold_design : {"random", "by-label", "by-class"}, optional
        How the gold was drawn, as for `aggregate`.
    gold_drawn : {"before", "after"}, optional
        Whether the gold was drawn before the reviews were chosen, from all items, or after, from the others. By default
        the intervals allow for both.
    families : mapping, pandas Series, table or path, optional
        Each annotator's family, for those who share their mistakes, such as samples of one model.
    seed : int, default 0
        Decides tied labels, which count only where there is too little gold.
    format, item, annotator, label, all_questions, question, multiple, keep : optional
        What to read, as for `aggregate`.
    duplicates, classes, missing, keep_case, sheet, gold_sheet, encoding, workflow : optional
        How to read it, as for `aggregate`.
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
        Of the kind that came in, or pandas for Dask: `question` for several questions, the `by` columns, `label` unless
        there is a scale, `estimate`, `low` and `high`. Then come the same from the gold alone, `items`, `gold_items`,
        `votes_worth` (in further gold items), and a `note` where there is too little gold.
        A table of differences names the second group in columns that begin with `versus_`, and has `difference` for
        `estimate`. A gate adds `verdict`, which is "passed", "worse" or "undecided", and `gold_to_settle`: about how
        many more gold items each group needs.

    Examples
    --------
    >>> import crowdvote as cv
    >>> truth = {item: "pass" if item % 4 else "fail" for item in range(200)}
    >>> judges = {"item": list(truth), "ann": list(truth.values()), "bob": list(truth.values())}
    >>> table = cv.estimate(cv.Votes.from_wide(judges), gold={item: truth[item] for item in range(0, 200, 5)})
    >>> table.columns[:4]
    ['label', 'estimate', 'low', 'high']
    >>> table["estimate"].round(2).to_list()
    [0.25, 0.75]
    """
    options = ReadOptions.of(locals())
    names = checked_groups(by, question, width, gold_drawn, differences)
    gate = Gate(baseline, margin, at_least, None if positive is None else text_of(positive))
    if differences and (width is not None or gate.is_set):
        raise OptionError("--width and a gate are for the groups' own table. Leave them out with differences=True.")
    fitted, evidence = model_to_serve(model, library_of(votes) == "dask"), Evidence(gold, reviewed, families)
    read = load_votes(votes, options_for(votes, options, names, fitted), evidence, model)
    request = Request(names, gold_drawn, population, gate, seed, differences)
    study = study_of(Loaded.of(*read, "estimate", fitted), request, fitted)
    return study.differences() if differences else study.table(width)
