"""From votes and a little gold to labels with a guarantee."""

from collections.abc import Iterable
from typing import Any

from crowdvote._analysis.certifying.certificate import Certificate
from crowdvote._analysis.certifying.question import certify_question
from crowdvote._analysis.estimating.standing import blind_outcome
from crowdvote._analysis.estimating.study import about_question, each_question
from crowdvote._api.loading import Loaded
from crowdvote._core.errors import OptionError, located, require_number
from crowdvote._engine.choice import Evidence, load_votes
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.options import Duplicates, GoldDesign, ReadOptions, Scale, VoteKind, Where


def certificate_of(loaded: Loaded, accuracy: float, seed: int) -> Certificate:
    if not all(kind_of(crowd).has_classes for crowd in loaded.crowds.values()):
        raise OptionError(
            "certify counts right and wrong labels, and these votes are not classes. "
            "For ratings in steps, use --scale ordinal.",
            code="kind",
        )
    certified = {}
    for name, crowd in each_question(loaded.crowds):
        with located(about_question(name)):
            certified[name] = certify_question(crowd, blind_outcome(crowd, seed), accuracy)
    return Certificate(loaded.votes, certified)


def certify(
    votes: Any,
    *,
    gold: Any = None,
    accuracy: float = 0.95,
    reviewed: Any = None,
    gold_design: GoldDesign | None = None,
    families: Any = None,
    seed: int = 0,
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
) -> Certificate:
    """Say which labels to accept and which to review, so that a target accuracy holds with 95% confidence.

    The promise is about all of the labels, once the items marked for review are put right. It holds however biased the
    votes are. Better votes and more gold leave fewer to review.

    Parameters
    ----------
    votes : table, path, list of paths, Votes or Job
        A pandas, Polars, Arrow or Dask table, a dict of columns, or anything that `read` takes.
    gold : mapping, pandas Series, table, path or list of paths, optional
        The right labels of items drawn at random. With too few, nothing is accepted, and the summary says how many are
        needed. Gold that is plainly not random is refused, unless it has a `gold_design` or a column `weight`.
    accuracy : float, default 0.95
        The least share of right labels.
    reviewed : mapping, pandas Series, table, path or list of paths, optional
        The reviews so far. Their items become known.
    gold_design : {"random", "by-label", "by-class"}, optional
        How the gold was drawn, as for `aggregate`.
    families : mapping, pandas Series, table or path, optional
        Each annotator's family, for those who share their mistakes, such as samples of one model.
    seed : int, default 0
        Orders equally confident items. Trying several seeds for a shorter list voids the promise.
    format, item, annotator, label, all_questions, question, multiple, scale, kind, keep : optional
        What to read, as for `aggregate`. Each of several questions gets a promise of its own.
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
    Certificate
        The labels with their status, the list to review, and a summary.

    Examples
    --------
    >>> import crowdvote as cv
    >>> crowd = cv.simulate(items=600)
    >>> items = cv.certify(crowd.votes, gold=crowd.gold.head(150), accuracy=0.9).items
    >>> items.columns
    ['item', 'label', 'confidence', 'votes', 'tied', 'status']
    >>> len(items.filter(status="known"))
    150
    """
    options = ReadOptions.of(locals())
    require_number("--accuracy", accuracy, 0, 1)
    loaded = Loaded.of(*load_votes(votes, options, Evidence(gold, reviewed, families)), "certify")
    return certificate_of(loaded, accuracy, seed)
