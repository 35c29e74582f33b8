"""Several questions of an export at once: which of them can be read, and the votes on each."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import polars as pl

from crowdvote._core.errors import InputError, listed, located, quoted
from crowdvote._io.collector import VoteCollector
from crowdvote._io.platforms import ballots, selections
from crowdvote._io.platforms.common import Chosen, named_questions
from crowdvote._io.platforms.free_text import is_free_text
from crowdvote._io.platforms.item_data import field_values
from crowdvote._io.platforms.question_choice import FREE_TEXT, NotAClass, Questions, obstacle_in, selected
from crowdvote._io.platforms.table import IS_GIVEN, NOTHING, Responses
from crowdvote._votes.job import NO, QUESTION, YES, option_question

_Wanted = dict[str, list[str | None]]  # for each question, the options that are asked for; None is the whole of it
_NO_ANSWERS = "no answers"


def _named(responses: Responses, collector: VoteCollector) -> _Wanted:
    questions = Questions(form.answers for form in responses.used)
    wanted: _Wanted = {}
    for name in named_questions(collector) or [None]:
        question, option = questions.choose(name)
        wanted.setdefault(question, []).append(option)
    return wanted


def _every_question(responses: Responses, collector: VoteCollector) -> _Wanted:
    is_data: dict[str, bool] = {}
    for one in responses.used:
        for name in one.answers:
            is_data[name] = is_data.get(name, True) and name in one.like_data
    if data := [name for name in is_data if is_data[name] and name not in collector.options.keep]:
        collector.note(f"Took {listed(data, 40)} for the task's data. If one is a question, name it with --label.")
    return {name: [None] for name in is_data if name and not is_data[name]}


def _writers(responses: Responses) -> dict[int, list[Hashable]]:
    """Up to two of those who sent each form, by its first row. If there is one annotator, each row counts as one."""
    rows = responses.rows.select("form", "annotator", "reason").with_row_index("row").filter(IS_GIVEN)
    who = pl.col("row" if rows["annotator"].n_unique() == 1 else "annotator")
    return dict(rows.group_by("form").agg(pl.col("row").min().alias("first"), who.unique().head(2)).drop("form").rows())


def _why_not(responses: Responses, question: str, collector: VoteCollector) -> str | None:
    """Why a question's answers cannot be votes."""
    given = responses.given
    answered = [use for use in given if selected(answer := use.form.answers.get(question)) or answer == []]
    answers = [ballots.labels_of(use.form.answers[question]) for use in answered]
    if not any(answers):
        return _NO_ANSWERS
    if obstacle := obstacle_in(answers):
        return obstacle.kind
    writers = _writers(responses)
    texts = [
        (writers[use.first], label, use.times)
        for use, labels in zip(answered, answers, strict=True)
        for label in labels
        if isinstance(label, str)
    ]
    is_declared = not {label for _, label, _ in texts}.isdisjoint(collector.options.classes or ())
    is_chosen = any(isinstance(use.form.answers[question], Chosen) for use in answered)
    if not (is_declared or is_chosen) and is_free_text(question, texts, ballots.total(given)):
        return FREE_TEXT.kind
    other = next((label for labels in answers for label in labels if isinstance(label, NotAClass)), None)
    return None if other is None else f"in part {other.kind}"


def _by_task(responses: Responses, field: str) -> dict[str, Responses]:
    """The responses under each value of the field that --question names."""
    cells = field_values(responses, [field], "--question")[field]
    values = cells.replace_strict({cell: cell.strip() or None for cell in cells.drop_nulls().unique()}, default=None)
    if not values.count():
        raise InputError(f"no task has a value in {quoted(field)}. Give --question another field.")
    unplaced = responses.rows.filter(values.is_null())
    unplaced = unplaced.with_columns(item=NOTHING, reason=pl.col("reason").fill_null("no question"))
    groups = responses.rows.with_columns(value=values).drop_nulls("value").group_by("value", maintain_order=True)
    return {str(value): replace(responses, rows=pl.concat([rows.drop("value"), unplaced])) for (value,), rows in groups}


def _add_classes(responses: Responses, question: str, name: str, collector: VoteCollector) -> None:
    rows, stamps = ballots.votes_on(responses, question, None)
    collector.add(rows.with_columns(pl.lit(name).alias(QUESTION)), "", stamps=stamps)
    collector.add_gold(*ballots.gold_on(responses, question, None), name)
    collector.note(*ballots.tell_of_blanks(responses, question, False, f" for {quoted(name)}"))


def _add_options(
    responses: Responses, question: str, name: str, wanted: list[str] | None, collector: VoteCollector
) -> None:
    options = selections.options_of(responses, question, collector)
    chosen = list(options)
    if wanted is not None:
        chosen = list(
            {selections.find_option(options, one, question, collector.options.keep_case): 0 for one in wanted}
        )
    if not chosen:
        collector.leave_out(name, _NO_ANSWERS)
        return
    ordered, with_gold = ballots.in_time_order(responses), ballots.with_gold(responses)
    ticked = selections.ticked_by(ordered, question, options)
    rows, stamps = ballots.vote_rows(ordered), ballots.stamps_of(ordered)
    collector.add_selection(name, [option_question(name, option) for option in chosen])
    for option in chosen:
        own = option_question(name, option)
        labels = ticked.list.contains(option).replace_strict({True: YES, False: NO}, return_dtype=pl.String)
        collector.add(rows.with_columns(labels.alias("label"), pl.lit(own).alias(QUESTION)), "", stamps=stamps)
        collector.add_gold(*ballots.gold_on(with_gold, question, options[option]), own)
    collector.note(*ballots.tell_of_blanks(responses, question, True, f" for {quoted(name)}"))


def _add(responses: Responses, question: str, name: str, wanted: list[str | None], collector: VoteCollector) -> None:
    asked, options = collector.options, [option for option in wanted if option is not None]
    is_said_to_be = asked.multiple is not None and not asked.all_questions and len(asked.labels) < 2
    if None in wanted and (is_said_to_be or selections.is_selection(responses, question)):
        _add_options(responses, question, name, None, collector)
        return
    if None in wanted:
        _add_classes(responses, question, name, collector)
    if options:
        _add_options(responses, question, name, options, collector)


def _asked(responses: Responses, question: str) -> Responses:
    return responses.where(responses.each(lambda form: form.only_for is None or question in form.only_for, pl.Boolean))


def _readable(responses: Responses, wanted: _Wanted, collector: VoteCollector) -> Iterator[tuple[str, Responses]]:
    """The questions whose answers are votes, each with its responses."""
    options, refusals = collector.options, []
    for question in wanted:
        own = ballots.about(_asked(responses, question), question)
        own = own if options.multiple is None else selections.split_at(own, question, options.multiple)
        if (why := _why_not(own, question, collector)) is None:
            yield question, own
        elif options.all_questions:
            collector.leave_out(question, why)
            refusals.append(f"{quoted(question)} ({why})")
        else:
            remedy = ", or declare its classes with --classes" if why == FREE_TEXT.kind else ""
            raise InputError(f"{quoted(question)} cannot be aggregated: {why}. Choose others with --label{remedy}.")
    if len(refusals) == len(wanted):
        found = f" It has {', '.join(refusals[:12])}." if refusals else ""
        raise InputError(f"it has no answer that is a class.{found} {NotAClass.remedy}")


def submit_job(responses: Responses, collector: VoteCollector, source: str) -> None:
    options = collector.options
    with located(source):
        wanted = (_every_question if options.all_questions else _named)(responses, collector)
        readable = dict(_readable(responses, wanted, collector))
        for question, own in readable.items():
            if options.question is None:
                _add(own, question, question, wanted[question], collector)
                continue
            for value, group in _by_task(own, options.question).items():
                name = value if len(readable) == 1 else f"{value}/{question}"
                if any(selected(use.form.answers.get(question)) for use in group.given):
                    _add(group, question, name, wanted[question], collector)
                else:
                    collector.leave_out(name, _NO_ANSWERS)
