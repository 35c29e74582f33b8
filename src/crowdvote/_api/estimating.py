"""From votes and a little gold to class shares or mean ratings."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from crowdvote._analysis.estimating.question import GoldDrawn
from crowdvote._analysis.estimating.study import Study
from crowdvote._api.loading import load_with_gold
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Ids
from crowdvote._core.errors import InputError, OptionError, quietly, require_choice, require_number, with_flags
from crowdvote._engine.choice import Evidence
from crowdvote._votes.job import Job, questions_of
from crowdvote._votes.job_gold import gold_by_question
from crowdvote._votes.tables.frames import library_of
from crowdvote._votes.tables.options import Duplicates, ReadOptions, Scale, names_in
from crowdvote._votes.votes import Votes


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


def _reviewed_items(votes: Votes | Job, reviewed: Any) -> dict[str | None, Array | None]:
    """Each question's reviewed items. `Votes` does not mark those that are gold too."""
    with quietly():  # attaching them has warned already
        reviews, units = gold_by_question(votes, reviewed, reviewed=True), questions_of(votes)
    return {name: Ids(review.items).find(units[name].item.ids.text) != MISSING for name, review in reviews.items()}


def study_of(
    data: Any, options: ReadOptions, evidence: Evidence, by: Sequence[str], gold_drawn: Any, seed: int
) -> tuple[Votes | Job, Study]:
    """The votes as they were read, and their estimates."""
    to_read = () if isinstance(data, Votes | Job) else by
    try:
        votes, evidence = load_with_gold(data, replace(options, keep=names_in([*options.keep, *to_read])), evidence)
    except InputError as error:
        if to_read and not options.keep:  # name the option that the user gave
            error.args = (with_flags(error).replace("--keep ", "--by ").replace("--keep.", "--by."),)
        raise
    return votes, Study.of(votes, _reviewed_items(votes, evidence.reviewed), by, evidence.families, gold_drawn, seed)


def estimate(
    votes: Any,
    *,
    gold: Any = None,
    reviewed: Any = None,
    by: str | Iterable[str] | None = None,
    scale: Scale | None = None,
    differences: bool = False,
    width: float | None = None,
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
    keep_case: bool = False,
    sheet: str | None = None,
    gold_sheet: str | None = None,
    encoding: str | None = None,
    workflow: str | None = None,
) -> Any:
    """Estimate each class's share of the items, or their mean rating, with a 95% interval.

    The gold corrects the votes, so the interval holds however biased they are. Better votes make it narrower.

    Parameters
    ----------
    votes : table, path, list of paths, Votes or Job
        A pandas, Polars or Arrow table, a dict of columns, or anything that `read` takes.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items drawn at random. Without it, the result is the crowd's own figure, with no interval.
    reviewed : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items that someone chose. They count as known, and never as a random sample.
    by : str or list of str, optional
        Columns that describe the item, such as its system. Each combination of their values gets its own estimates.
    scale : {"ordinal", "interval"}, optional
        The labels are ordered classes, or any numbers. The mean rating is estimated in place of shares.
    differences : bool, default False
        Return the difference between every two groups instead.
    width : float, optional
        Adds `more_gold`: about how many more gold items an interval of this full width needs.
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

    Returns
    -------
    table
        Of the kind that came in: `question` for several questions, the `by` columns, `label` unless there is a scale,
        `estimate`, `low` and `high`. Then come the same from the gold alone, `items`, `gold_items`, `votes_worth` (in
        further gold items), and a `note` where there is too little gold. A table of differences names the second group
        in columns that begin with `versus_`, and has `difference` for `estimate`.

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
    if differences and width is not None:
        raise OptionError("--width is for the groups' own intervals. Leave it out with differences=True.")
    if library_of(votes) == "dask":
        raise InputError("estimate works on one machine. Call .compute() on the Dask table first.")
    _, study = study_of(votes, options, Evidence(gold, reviewed, families), names, gold_drawn, seed)
    return study.differences() if differences else study.table(width)
