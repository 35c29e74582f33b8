"""The result of `certify`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from crowdvote._analysis.certifying.question import STATUSES, Certified
from crowdvote._analysis.certifying.threshold import RISK
from crowdvote._analysis.choosing.choice import review_sheet
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import counted, quoted, with_keywords
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.gold_design import WEIGHTED
from crowdvote._votes.job import Job
from crowdvote._votes.kind import Name
from crowdvote._votes.tables.frames import Columns, build_table
from crowdvote._votes.votes import Votes


class Certificate:
    """Which labels to accept and which to review, as `certify` gives it.

    Attributes
    ----------
    items : table
        The columns of `aggregate`, and `status`: "accepted", "review", or "known" if gold or a review fixes the label.
    reviews : table
        The items still to review, the least confident first, with an empty `label` and the `crowd_label`. With `label`
        filled in, it is ready for `reviewed`. The promise holds once it has no rows.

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

    def _table(self, tables: Mapping[Name, Columns]) -> Any:
        return build_table(next(iter(self._questions.values())).outcome.crowd.table_type, stacked_tables(tables))

    @cached_property
    def items(self) -> Any:
        """The columns of `aggregate`, and then `status`."""
        return self._table({name: _item_columns(question) for name, question in self._questions.items()})

    @cached_property
    def reviews(self) -> Any:
        """item, an empty label, crowd_label and any kept columns."""
        questions = self._questions.items()
        return self._table(
            {name: review_sheet(one.outcome, one.to_review, name is not None) for name, one in questions}
        )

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


def _item_columns(question: Certified) -> Columns:
    columns = question.outcome.columns(False)(question.outcome.decisions)
    renamed = {"item_status" if name == "status" else name: column for name, column in columns.items()}
    return renamed | {"status": Coded(Ids.of(STATUSES), question.statuses)}


def _promise(question: Certified) -> str:
    target, reviews = question.target, len(question.to_review)
    if not reviews and question.is_known.all():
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
    if question.allowed < 0 or not len(question.to_review) or (draw is not None and draw.design == WEIGHTED):
        return []
    more, saved = question.further_gold()
    more = round(more * max(question.outcome.crowd.gold_items / max(question.gold, 1), 1))  # in items like these
    if (saved := min(saved, len(question.to_review))) <= more:
        return ["More gold would cost more labels than it saves in reviews."]
    return [f"About {counted(more, 'more gold item')}, drawn as these were, would save {counted(saved, 'review')}."]


def summary_lines(certificate: Certificate) -> list[str]:
    lines, (_, questions) = [], contents_of(certificate)
    for name, question in questions.items():
        accepted, review, known = np.bincount(question.statuses, minlength=len(STATUSES))
        sentences = [
            _promise(question),
            f"Accepted {accepted:,}, to review {review:,}, known {known:,}.",
            *_advice(question),
        ]
        lines += sentences if name is None else [f"{quoted(name)}: {' '.join(sentences)}"]
    return lines + (["Each question's promise stands on its own."] if len(questions) > 1 else [])
