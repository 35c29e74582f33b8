"""Several questions of an export at once: which of them can be read, and the votes on each."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from crowdvote._core.errors import InputError, listed, located, quoted
from crowdvote._io.collector import VoteCollector
from crowdvote._io.platforms import ballots, selections
from crowdvote._io.platforms.common import Chosen, Response, named_questions
from crowdvote._io.platforms.free_text import is_free_text
from crowdvote._io.platforms.item_data import field_values
from crowdvote._io.platforms.question_choice import FREE_TEXT, NotAClass, Questions, obstacle_in, selected
from crowdvote._votes.job import NO, QUESTION, YES, option_question

_Wanted = dict[str, list[str | None]]  # for each question, the options that are asked for; None is the whole of it
_NO_ANSWERS = "no answers"


def _named(responses: list[Response], collector: VoteCollector) -> _Wanted:
    questions = Questions(part.answers for one in responses for part in (one, *one.parts))
    wanted: _Wanted = {}
    for name in named_questions(collector) or [None]:
        question, option = questions.choose(name)
        wanted.setdefault(question, []).append(option)
    return wanted


def _every_question(responses: list[Response], collector: VoteCollector) -> _Wanted:
    is_data: dict[str, bool] = {}
    for one in (part for whole in responses for part in (whole, *whole.parts)):
        for name in one.answers:
            is_data[name] = is_data.get(name, True) and name in one.like_data
    if data := [name for name in is_data if is_data[name] and name not in collector.options.asked.keep]:
        collector.note(f"Took {listed(data, 40)} for the task's data. If one is a question, name it with --label.")
    return {name: [None] for name in is_data if name and not is_data[name]}


def _why_not(responses: list[Response], question: str, collector: VoteCollector) -> str | None:
    """Why a question's answers cannot be votes."""
    given = [one for one in responses if one.reason is None]
    answered = [one for one in given if selected(one.answers.get(question)) or one.answers.get(question) == []]
    answers = [ballots.labels_of(one.answers[question]) for one in answered]
    if not any(answers):
        return _NO_ANSWERS
    if obstacle := obstacle_in(answers):
        return obstacle.kind
    is_alone = len({ballots.id_text(one.annotator) for one in given}) == 1
    texts = [
        (number if is_alone else ballots.id_text(one.annotator), label)
        for number, (one, labels) in enumerate(zip(answered, answers, strict=True))
        for label in labels
        if isinstance(label, str)
    ]
    is_declared = not {label for _, label in texts}.isdisjoint(collector.options.classes or ())
    is_chosen = any(isinstance(one.answers[question], Chosen) for one in answered)
    if not (is_declared or is_chosen) and is_free_text(question, texts, len(given)):
        return FREE_TEXT.kind
    other = next((label for labels in answers for label in labels if isinstance(label, NotAClass)), None)
    return None if other is None else f"in part {other.kind}"


def _by_task(responses: list[Response], field: str) -> dict[str, list[Response]]:
    """The responses under each value of the field that --question names."""
    groups: dict[str, list[Response]] = {}
    unplaced = []
    for one, value in zip(responses, field_values(responses, [field], "--question")[field], strict=True):
        if value and value.strip():
            groups.setdefault(value.strip(), []).append(one)
        else:
            unplaced.append(replace(one, reason="no question") if one.reason is None else one)
    if not groups:
        raise InputError(f"no task has a value in {quoted(field)}. Give --question another field.")
    return {value: group + [replace(one, item=None) for one in unplaced] for value, group in groups.items()}


def _add_classes(responses: list[Response], question: str, name: str, collector: VoteCollector) -> None:
    rows, stamps = ballots.votes_on(responses, question, None)
    collector.add(rows.with_columns(pl.lit(name).alias(QUESTION)), "", stamps=stamps)
    collector.add_gold(*ballots.gold_on(responses, question, None), name)
    collector.note(*ballots.tell_of_blanks(responses, question, False, f" for {quoted(name)}"))


def _add_options(
    responses: list[Response], question: str, name: str, wanted: list[str] | None, collector: VoteCollector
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
    ordered, with_gold = ballots.in_time_order(responses), [one for one in responses if one.gold]
    ticked = pl.Series(selections.ticked_by(ordered, question, options), dtype=pl.List(pl.String))
    rows, stamps = ballots.vote_rows(ordered, [None] * len(ordered)), ballots.stamps_of(ordered)
    collector.add_selection(name, [option_question(name, option) for option in chosen])
    for option in chosen:
        own = option_question(name, option)
        labels = ticked.list.contains(option).replace_strict({True: YES, False: NO}, return_dtype=pl.String)
        collector.add(rows.with_columns(labels.alias("label"), pl.lit(own).alias(QUESTION)), "", stamps=stamps)
        collector.add_gold(*ballots.gold_on(with_gold, question, options[option]), own)
    collector.note(*ballots.tell_of_blanks(responses, question, True, f" for {quoted(name)}"))


def _add(
    responses: list[Response], question: str, name: str, wanted: list[str | None], collector: VoteCollector
) -> None:
    asked, options = collector.options.asked, [option for option in wanted if option is not None]
    is_said_to_be = asked.multiple is not None and not asked.all_questions and len(asked.labels) < 2
    if None in wanted and (is_said_to_be or selections.is_selection(responses, question)):
        _add_options(responses, question, name, None, collector)
        return
    if None in wanted:
        _add_classes(responses, question, name, collector)
    if options:
        _add_options(responses, question, name, options, collector)


def _readable(
    responses: list[Response], wanted: _Wanted, collector: VoteCollector
) -> Iterator[tuple[str, list[Response]]]:
    """The questions whose answers are votes, each with its responses."""
    asked, refusals = collector.options.asked, []
    for question in wanted:
        own = ballots.about([one for one in responses if one.only_for is None or question in one.only_for], question)
        own = own if asked.multiple is None else selections.split_at(own, question, asked.multiple)
        if (why := _why_not(own, question, collector)) is None:
            yield question, own
        elif asked.all_questions:
            collector.leave_out(question, why)
            refusals.append(f"{quoted(question)} ({why})")
        else:
            remedy = ", or declare its classes with --classes" if why == FREE_TEXT.kind else ""
            raise InputError(f"{quoted(question)} cannot be aggregated: {why}. Choose others with --label{remedy}.")
    if len(refusals) == len(wanted):
        found = f" It has {', '.join(refusals[:12])}." if refusals else ""
        raise InputError(f"it has no answer that is a class.{found} {NotAClass.remedy}")


def submit_job(responses: list[Response], collector: VoteCollector, source: str) -> None:
    asked = collector.options.asked
    with located(source):
        wanted = (_every_question if asked.all_questions else _named)(responses, collector)
        readable = dict(_readable(responses, wanted, collector))
        for question, own in readable.items():
            if asked.question is None:
                _add(own, question, question, wanted[question], collector)
                continue
            for value, group in _by_task(own, asked.question).items():
                name = value if len(readable) == 1 else f"{value}/{question}"
                if any(selected(one.answers.get(question)) for one in group if one.reason is None):
                    _add(group, question, name, wanted[question], collector)
                else:
                    collector.leave_out(name, _NO_ANSWERS)
