"""The result of `certify`."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from crowdvote._analysis.certifying.question import STATUSES, Certified, Judged
from crowdvote._analysis.certifying.threshold import RISK
from crowdvote._analysis.choosing.choice import blank_sheet
from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import stacked
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import counted, quoted, with_keywords
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._model.results.stacking import height, stacked_tables
from crowdvote._votes.gold_design import WEIGHTED
from crowdvote._votes.job import Job
from crowdvote._votes.kind import Name, kind_of
from crowdvote._votes.tables.frames import Columns, TableType, build_table
from crowdvote._votes.votes import Votes


class Certificate:
    """Which labels to accept and which to review, as `certify` gives it.

    Attributes
    ----------
    items : table
        The columns of `aggregate`, and `status`: "accepted", "review", or "known" if gold or a review fixes the label.
        On Dask it is a Dask DataFrame.
    reviews : table
        The items still to review, the least confident first, with an empty `label` and the `crowd_label`. With `label`
        filled in, it is ready for `reviewed`. The promise holds once it has no rows. On Dask it is a pandas table.

    Methods
    -------
    summary
        The promise in words.

    Examples
    --------
    >>> import crowdvote as cv
    >>> crowd = cv.simulate(items=600)
    >>> certificate = cv.certify(crowd.votes, gold=crowd.gold.head(150), accuracy=0.9)
    >>> certificate.reviews.columns
    ['item', 'label', 'crowd_label']
    """

    def __init__(self, votes: Votes | Job, questions: Mapping[Name, Certified]) -> None:
        self._votes, self._questions = votes, questions

    @cached_property
    def items(self) -> Any:
        """The columns of `aggregate`, and then `status`."""
        return outcomes_in(self).item_table(False)

    @cached_property
    def reviews(self) -> Any:
        """item, an empty label, crowd_label and any kept columns."""
        return review_table(self)

    def summary(self) -> str:
        """Say what is promised, how many reviews that takes, and whether more gold would save work.

        Returns
        -------
        str
            A few lines for people to read. Their wording may change.

        Examples
        --------
        >>> import crowdvote as cv
        >>> crowd = cv.simulate(items=600)
        >>> "at least 90%" in cv.certify(crowd.votes, gold=crowd.gold.head(150), accuracy=0.9).summary()
        True
        """
        return "\n".join(map(with_keywords, summary_lines(self)))

    def __repr__(self) -> str:
        return self.summary()


def contents_of(certificate: Certificate) -> tuple[Votes | Job, Mapping[Name, Certified]]:
    return certificate._votes, certificate._questions  # noqa: SLF001  # this module's own class


def outcomes_in(certificate: Certificate) -> Outcomes:
    votes, questions = contents_of(certificate)
    units = {name: one.outcome for name, one in questions.items()}
    return Outcomes(units, None, votes if isinstance(votes, Job) else None)


def _sheet_of_part(judged: Judged, in_job: bool) -> tuple[Columns, Array] | None:
    if not len(judged.items):  # its ids have no type
        return None
    votes, items = judged.part.votes, judged.to_review
    labels = cast(Coded, kind_of(votes).answers(judged, votes.label.ids)).at(items)
    sheet = blank_sheet(votes, items, in_job, {"crowd_label": labels})
    # Of the part's ids and texts, only those on the sheet travel.
    small = {
        name: cast(Coded, cells).only_used() for name, cells in sheet.items() if name not in ("label", "crowd_label")
    }
    return {**sheet, **small}, judged.ranks[:, items]


def _sheet(question: Certified, in_job: bool) -> Columns:
    sheets, ranks = zip(*filter(None, question.judged.each(partial(_sheet_of_part, in_job=in_job))), strict=True)
    sheets, order = tuple(filter(height, sheets)) or sheets[:1], np.lexsort(np.hstack(ranks))[::-1]
    return {name: stacked([sheet[name] for sheet in sheets]).at(order) for name in sheets[0]}


def review_table(certificate: Certificate, table_type: TableType | None = None) -> Any:
    sheets = {name: _sheet(one, name is not None) for name, one in contents_of(certificate)[1].items()}
    return build_table(table_type or outcomes_in(certificate).first.crowd.table_type, stacked_tables(sheets))


def _promise(question: Certified) -> str:
    target, (accepted, reviews, _) = question.target, question.counts
    if not reviews and not accepted:
        return f"Gold and reviews fix all {counted(target.items, 'label')}."
    if question.allowed < 0:
        worth = (
            f"{question.gold:,}"
            if question.gold == question.outcome.crowd.gold_items
            else f"worth {question.gold:,} of them"
        )
        return (
            f"The gold is too small to promise {100 * target.accuracy:g}%, so all other items are marked for review. "
            f"That takes at least {counted(target.least_gold(), 'random gold item')}, and this is {worth}."
        )
    promise = f"With {1 - RISK:.0%} confidence, at least {100 * target.accuracy:g}% of the {target.items:,} labels"
    if not reviews:
        return f"{promise} are right, and nothing is left to review."
    return f"{promise} will be right once you have reviewed {counted(reviews, 'item')}."


def _advice(question: Certified) -> list[str]:
    draw = question.outcome.crowd.gold_draw  # no later sample can be joined to one with weights
    reviews = question.counts[STATUSES.index("review")]
    if question.allowed < 0 or not reviews or (draw is not None and draw.design == WEIGHTED):
        return []
    more, saved = question.further_gold()
    more = round(more * max(question.outcome.crowd.gold_items / max(question.gold, 1), 1))  # in items like these
    if (saved := min(saved, reviews)) <= more:
        return ["More gold would cost more labels than it saves in reviews."]
    return [f"About {counted(more, 'more gold item')}, drawn as these were, would save {counted(saved, 'review')}."]


def summary_lines(certificate: Certificate) -> list[str]:
    lines, (_, questions) = [], contents_of(certificate)
    for name, question in questions.items():
        accepted, review, known = question.counts
        sentences = [
            _promise(question),
            f"Accepted {accepted:,}, to review {review:,}, known {known:,}.",
            *_advice(question),
        ]
        lines += sentences if name is None else [f"{quoted(name)}: {' '.join(sentences)}"]
    return lines + (["Each question's promise stands on its own."] if len(questions) > 1 else [])
