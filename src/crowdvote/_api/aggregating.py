"""From votes to labels, and from a file to a model."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from crowdvote._core.errors import OptionError, noting_warnings, warn
from crowdvote._core.files import PathLike
from crowdvote._core.options import given
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._jobs.model import label_votes, load_model
from crowdvote._methods import METHODS, make_method, options_of
from crowdvote._methods.auto.method import Goal
from crowdvote._methods.weighted import Weights
from crowdvote._model.algorithm import unfitted
from crowdvote._model.method import Method
from crowdvote._model.results.consensus import Consensus
from crowdvote._model.results.decision import Ties
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where


def _require_keywords(method: str | Method, options: dict[str, Any]) -> None:
    """A keyword that neither `aggregate` nor any method takes is mistyped."""
    of_method = set(method.get_params(deep=False)) if isinstance(method, Method) else options_of(method)
    known = of_method.union(*map(options_of, METHODS))
    for name in options:
        if (keyword := name.partition("__")[0]) not in known:
            nearest = get_close_matches(keyword, of_method.union(aggregate.__kwdefaults__ or ()), n=1)
            remedy = f"Did you mean {nearest[0]!r}?" if nearest else "See help(crowdvote.aggregate)."
            raise OptionError(f"There is no keyword {keyword!r}. {remedy}", code="unknown-keyword")


def _choose_method(method: str | Method, options: dict[str, Any]) -> Method:
    _require_keywords(method, options)
    if not isinstance(method, Method):
        return make_method(method, **options)
    if hasattr(method, "fitted_"):
        warn("aggregate fits a new copy of this method. To use what it has already learned, call its predict.")
    return unfitted(method).set_params(**options)


def aggregate(
    votes: Any,
    *,
    method: str | Method = "auto",
    gold: Any = None,
    gold_design: GoldDesign | None = None,
    reviewed: Any = None,
    families: Any = None,
    item_priors: Any = None,
    costs: Any = None,
    goal: Goal | None = None,
    ties: Ties | None = None,
    seed: int | None = None,
    base: str | Method | None = None,
    weights: Weights | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    format: str | None = None,
    item: str | None = None,
    annotator: str | None = None,
    label: str | Iterable[str] | None = None,
    all_questions: bool = False,
    question: str | None = None,
    multiple: str | None = None,
    scale: Scale | None = None,
    kind: VoteKind | None = None,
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
    **options: Any,
) -> Consensus:
    """Give each item one label.

    Parameters
    ----------
    votes : table, path, list of paths or Votes
        A pandas, Polars, Arrow or Dask table, a dict of columns, or anything that `read` takes.
    method : str or Method, default "auto"
        A name such as "mv", "mrd" or "dawid-skene", or a configured method, of which a new copy is fitted.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items drawn at random. They fix those items' labels and inform the fit, and "auto" learns
        from them what the crowd gets wrong together. Several files are joined. If the items had unequal chances of
        being drawn, a table gives 1 over each chance in a column `weight`.
    gold_design : {"random", "by-label", "by-class"}, optional
        How the gold was drawn: from all items, so many of each of the crowd's labels, or so many of each right class.
        "random" also ignores a column `weight`.
    reviewed : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items that someone chose, such as the doubtful ones. They fix those items' labels and inform
        the fit, but are never taken for a random sample.
    families : mapping, pandas Series, table or path, optional
        For "auto": each annotator's family, for those who share their mistakes, such as samples of one model. A table
        has the columns `annotator` and `family`.
    item_priors : table or path, optional
        A classifier's probabilities, with an item column and a column per class.
    costs : mapping, table or path, optional
        What mistakes cost, as {(true, label): cost} or with the columns `true`, `label` and `cost`. An unlisted mistake
        costs 1, and a right label 0. Each label is then the one with the least expected cost.
    goal : {"accuracy", "balanced"}, optional
        For "auto": the most right labels (the default), or the best mean recall of the classes.
    ties : {"random", "first", "abstain"}, optional
        How a tie ends. By default it is at random, as a stable function of `seed` and the item's id.
    seed : int, optional
        Decides random ties and random starts. 0 by default.
    base, weights : optional
        For weighted voting; see `WeightedVote`.
    max_iter, tol : optional
        For methods that iterate: the most iterations, and the change in the objective at which to stop.
    format : str, optional
        A layout ("long", "wide", "counts"), a platform such as "mturk", or a kind of file. By default the content
        tells.
    item, annotator, label : str, optional
        Columns that have no usual name. In a platform's export, `label` chooses the question. A list of labels takes
        several questions.
    all_questions : bool, default False
        Take every question of the input, but for free text.
    question : str, optional
        The column that says which question each row answers.
    multiple : str, optional
        What separates the chosen options in a label cell. Each option becomes a question, with "yes" or "no".
    scale : {"ordinal", "interval"}, optional
        The labels are ordered classes, or any numbers. The result gains `rating`, `rating_low` and `rating_high`.
    kind : {"spans", "boxes", "text"}, optional
        What a vote is, where it is no class or rating.
    keep : str or list of str, optional
        Columns that describe the item, such as its text, to carry to the result.
    duplicates : {"last", "first", "keep", "error"}, optional
        Which of an annotator's repeated answers to an item counts. By default it is the last, but a table
        in which another column tells most of the repeats apart is refused.
    classes : iterable, optional
        Declares the classes and their order. Any other label is an error.
    missing : iterable, optional
        Markers of no answer, such as -1 or "NA".
    confidence, distribution : str, optional
        Soft votes: the column of each voter's probability for their label, or the columns of their probability for
        every class, as "p_*". Percentages and log probabilities are read too.
    only, without : list or str, optional
        Use only these annotators, or leave these out. A list of ids, or "ann,bob".
    keep_case : bool, default False
        Keep apart a file's labels that differ only in letter case. By default they are merged.
    sheet, gold_sheet : str, optional
        The sheet of a workbook that holds the votes, and the one that holds the gold.
    encoding : str, optional
        The text encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    workflow : str, optional
        A Zooniverse workflow, as "ID" or "ID:VERSION".
    no_header : bool, default False
        A file's first row is votes too. Its columns are called "1", "2", "3".
    no_quotes : bool, default False
        A quotation mark in a file is plain text.
    where : mapping, str or list of str, optional
        Keep only the rows with these values, as {"split": "test"}, {"split": ["dev", "test"]} or "split=test".
    **options
        Further options of the method, such as `prior_votes` or `base__max_iter`.

    Returns
    -------
    Consensus
        The labels, the annotator table and the fitted model. Its tables are of the kind that came in. For several
        questions it is a `JobConsensus`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> votes = {
    ...     "item": ["a", "a", "a", "b", "b", "b"],
    ...     "annotator": ["ann", "bob", "eve", "ann", "bob", "eve"],
    ...     "label": ["cat", "cat", "cat", "dog", "dog", "cat"],
    ... }
    >>> cv.aggregate(votes, method="mv").labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    >>> cv.aggregate(votes).items.columns
    ['item', 'label', 'confidence', 'votes', 'tied']
    """
    reading = ReadOptions.of(locals())
    common = given(goal=goal, ties=ties, seed=seed, base=base, weights=weights, max_iter=max_iter, tol=tol)
    with noting_warnings():
        model = _choose_method(method, common | options)
        return label_votes(model, *load_votes(votes, reading, Evidence(gold, reviewed, families, item_priors, costs)))


def load(path: PathLike) -> Any:
    """Open a saved model. No code in the file is ever run.

    Parameters
    ----------
    path : str or path
        A file written by a method's `save` or by `--save-model`, in this release or an earlier one.

    Returns
    -------
    Method or JobModel
        The fitted method, or one for each question, ready to `predict`.
        A method of your own must be registered first, or installed with an entry point in `crowdvote.methods`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> table = {"item": ["a", "b"], "ann": ["cat", "dog"], "bob": ["cat", "dog"], "eve": ["dog", "dog"]}
    >>> votes = cv.Votes.from_wide(table)
    >>> cv.DawidSkene().fit(votes).save("crowd.model")
    >>> cv.load("crowd.model").predict(votes).labels_by_item()
    {'a': 'cat', 'b': 'dog'}
    """
    return load_model(path)
