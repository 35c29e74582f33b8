"""One question's votes and gold, from the responses."""

from collections import Counter
from dataclasses import replace
from typing import Any

import polars as pl

from crowdvote._coding.ids import text_of
from crowdvote._core.errors import InputError, counted, listed, quoted, warn
from crowdvote._io.collector import NO_ROW, REASON
from crowdvote._io.platforms.question_choice import NotAClass, selected
from crowdvote._io.platforms.table import HAS_PARTS, IS_GIVEN, NOTHING, PART, Form, Responses, Use, distinct_rows
from crowdvote._io.sheet import ROW
from crowdvote._votes.job import NO, YES
from crowdvote._votes.times import Stamps

Option = set[str]  # its spellings
FEW_BLANKS = 0.1  # of responses


def about(responses: Responses, question: str) -> Responses:
    """The responses themselves, or their parts if the question is asked of each part."""
    kind = pl.col("kind")
    if not any(question in use.form.answers for use in responses.uses(kind == PART)):
        return responses.where(kind != PART)
    rows = responses.rows.filter(pl.col("reason").ne_missing(NO_ROW), kind != HAS_PARTS)
    return replace(responses, rows=rows.with_columns(item=pl.when(kind == PART).then("item")))


def answer_to(form: Form, question: str) -> Any:
    answer = form.answers.get(question)
    return [] if answer is None and form.blank_is_unticked else answer


def total(uses: list[Use]) -> int:
    return sum(use.times for use in uses)


def labels_of(answer: Any, option: Option | None = None) -> list[Any]:
    values = [value if isinstance(value, NotAClass) else text_of(value) for value in selected(answer)]
    if option is None or answer is None or any(isinstance(value, NotAClass) for value in values):
        return values
    return [NO if option.isdisjoint(values) else YES]


def _one_option(responses: Responses, question: str) -> str | None:
    """The flag that reads, as yes or no, the commonest option that some left unticked."""
    answered = [use for use in responses.given if answer_to(use.form, question) is not None]
    ticks: Counter[Any] = Counter()
    for use in answered:
        ticks.update(dict.fromkeys(labels_of(answer_to(use.form, question)), use.times))
    most = total(answered)
    options = (label for label, count in ticks.most_common() if isinstance(label, str) and count < most)
    return next((f"--label {f'{question}={option}'!r}" for option in options), None)


def require_classes_only(labels: list[Any], responses: Responses, row: int, question: str) -> None:
    if other := next((label for label in labels if isinstance(label, NotAClass)), None):
        raise InputError(
            f"{responses.place(row)} answers {quoted(question)} with something other than a class: {other.kind}. "
            "Remove it."
        )


def _vote(use: Use, ordered: Responses, question: str, option: Option | None, responses: Responses) -> str | None:
    labels = labels_of(answer_to(use.form, question), option)
    require_classes_only(labels, ordered, use.first, question)
    if len(labels) > 1:
        flag = _one_option(responses, question)
        raise InputError(
            f"{ordered.place(use.first)} selects several labels for {quoted(question)}: {listed(labels)}. "
            "A vote is one label. "
            + (
                f"Aggregate every option as yes or no with --all-questions or --multiple, or one of them with {flag}."
                if flag
                else "Every answer holds the same ones, as in a ranking, so there is nothing to aggregate."
            )
        )
    return labels[0] if labels else None


def tell_of_blanks(responses: Responses, question: str, as_options: bool, where: str = "") -> list[str]:
    """A blank can be a "no" or a question that was passed over, so give notes that say which it was taken for."""
    given = responses.given
    blanks = [use for use in given if not selected(use.form.answers.get(question))]
    unticked = sum(use.times for use in blanks if answer_to(use.form, question) is not None)
    notes = []
    if as_options:
        if unticked:
            notes.append(f"Counted {counted(unticked, 'response')} with nothing ticked{where} as no.")
        if unanswered := total(blanks) - unticked:
            notes.append(f"Left out {counted(unanswered, 'response')} with no answer{where}, which is not a no.")
    elif unticked:
        classes = {label for use in given for label in labels_of(use.form.answers.get(question))}
        are_many = total([use for use in blanks if use.form.answers.get(question) == []]) > FEW_BLANKS * total(given)
        if (len(classes) == 1 or are_many) and (flag := _one_option(responses, question)):
            warn(
                f"Left out {counted(unticked, 'response')} with nothing ticked for {quoted(question)}. "
                f"If that means no, read each option as yes or no, with {flag}."
            )
        elif where:
            notes.append(f"Nobody chose two answers{where}, so {counted(unticked, 'blank')} counted as passed over.")
    return notes


def in_time_order(responses: Responses) -> Responses:
    """Item by item, the earliest first. Responses without a time come before those with one, in the file's order."""
    rows, times = responses.rows, ("time_text", "time_number")
    keys = [pl.when(IS_GIVEN).then(name) for name in times if rows[name].count()]
    order = rows.select(pl.arg_sort_by(pl.lit(distinct_rows(rows.select("item"))[1]), *keys, maintain_order=True))
    return replace(responses, rows=rows.drop(*times, "data", "kind")[order.to_series()])


def of_votes(responses: Responses, values: list[Any], dtype: Any) -> pl.Series:
    """For each row that is a vote, its form's value. `values` has one for each form that is `given`."""
    found = {id(use.form): value for use, value in zip(responses.given, values, strict=True)}
    cells = responses.each(lambda form: found.get(id(form)), dtype)
    return responses.rows.select(pl.when(IS_GIVEN).then(cells)).to_series()


def vote_rows(responses: Responses, labels: pl.Series | pl.Expr = NOTHING) -> pl.DataFrame:
    """As the collector takes them."""
    return responses.rows.select(
        "item", "annotator", labels.alias("label"), pl.col("reason").alias(REASON), responses.places().alias(ROW)
    )


def stamps_of(responses: Responses) -> Stamps:
    timings = responses.rows.select(pl.when(IS_GIVEN).then(name) for name in ("moment", "started", "length", "items"))
    cells = {column.name: column for column in timings.drop("items") if column.count()}
    return Stamps(0, cells, items=timings["items"].fill_null(1).to_numpy())


def votes_on(responses: Responses, question: str, option: Option | None) -> tuple[pl.DataFrame, Stamps]:
    ordered = in_time_order(responses)
    labels = [_vote(use, ordered, question, option, responses) for use in ordered.given]
    return vote_rows(ordered, of_votes(ordered, labels, pl.String)), stamps_of(ordered)


def with_gold(responses: Responses) -> Responses:
    return responses.where(responses.each(lambda form: bool(form.gold), pl.Boolean))


def gold_on(responses: Responses, question: str, option: Option | None) -> tuple[pl.Series, pl.Series]:
    """The items and their labels."""

    def classes(form: Form) -> list[str]:
        return [label for label in labels_of(form.gold.get(question), option) if not isinstance(label, NotAClass)]

    golden = with_gold(responses)
    table = golden.rows.select("item", label=golden.each(classes, pl.List(pl.String)))
    table = table.filter(pl.col("label").list.len() > 0).explode("label")
    return table["item"], table["label"]
