"""From an export's responses to the answer rows of its questions. One question is a job of one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from crowdvote._core.errors import InputError, counted, listed, located, quoted, warn
from crowdvote._read.collector import ONLY_QUESTION, REASON, SOFT, VoteCollector
from crowdvote._read.platforms.export import IS_VOTE, Export, Responses, distinct_rows
from crowdvote._read.platforms.item_data import add_kept, field_values, selected
from crowdvote._read.platforms.langfuse import warn_of_missing_pages
from crowdvote._read.platforms.logs.scores import settle_logs
from crowdvote._read.platforms.marked_answers import as_cells, choose_marked
from crowdvote._read.platforms.question import FEW_BLANKS, NO_ANSWERS, USUAL_REMEDY, Question, choose, total
from crowdvote._read.platforms.response import FREE_TEXT, NotAClass
from crowdvote._read.platforms.tick_boxes import with_boxes_read
from crowdvote._read.sheet import ROW
from crowdvote._votes.job import NO, YES, option_question
from crowdvote._votes.times import Stamps

Wanted = list[str | None]  # the options of a question that are asked for; None is the whole of it


def _wanted(responses: Responses, export: Export) -> dict[str, Wanted]:
    if not export.options.all_questions:
        wanted: dict[str, Wanted] = {}
        for question, option in choose(responses.used, export.labels, export.options.is_job):
            wanted.setdefault(question, []).append(option)
        return wanted
    is_data: dict[str, bool] = {}
    for form in responses.used:
        for name in form.answers:
            is_data[name] = is_data.get(name, True) and name in form.like_data
    if data := [name for name in is_data if is_data[name] and name not in export.options.keep]:
        export.note(f"Took {listed(data, 40)} for the task's data. If one is a question, name it with --label.")
    return {name: [None] for name in is_data if name and not is_data[name]}


def _usable(questions: list[Question], collector: VoteCollector) -> list[Question]:
    options, usable, refusals, advice = collector.options, [], [], USUAL_REMEDY
    for question in questions:
        why = question.why_not()
        if why is None or (why is FREE_TEXT and collector.is_pairs and not options.all_questions):
            usable.append(question)
        elif options.all_questions:
            collector.leave_out(question.name, why.kind)
            refusals.append(f"{quoted(question.name)} ({why.kind})")
            advice = why.remedy or advice
        else:
            remedy = ", or declare its classes with --classes" if why is FREE_TEXT else ""
            raise InputError(
                f"{quoted(question.name)} cannot be aggregated: {why.kind}. Choose others with --label{remedy}.",
                code="no-classes",
            )
    if not usable:
        found = f" It has {', '.join(refusals[:12])}." if refusals else ""
        raise InputError(f"it has no answer that is a class.{found} {advice}", code="no-classes")
    return usable


def _by_task(question: Question, field: str) -> Iterator[tuple[str, Question]]:
    """The question under each value of the field that --question names."""
    responses = question.responses
    with located(responses.source):
        cells = field_values(responses, [field], "--question")[field]
    values = cells.replace_strict({cell: cell.strip() or None for cell in cells.drop_nulls().unique()}, default=None)
    if not values.count():
        raise InputError(f"{responses.source}: no task has a value in {quoted(field)}. Give --question another field.")
    unplaced = responses.rows.filter(values.is_null())
    unplaced = unplaced.with_columns(item=pl.lit(None, pl.String), reason=pl.col("reason").fill_null("no question"))
    groups = responses.rows.with_columns(value=values).drop_nulls("value").group_by("value", maintain_order=True)
    for (value,), rows in groups:
        yield (
            str(value),
            replace(question, responses=replace(responses, rows=pl.concat([rows.drop("value"), unplaced]))),
        )


def _probabilities(question: Question) -> pl.Series | None:
    """The column SOFT for the question's distinct answers, if any has probabilities."""
    stated = [question.responses.forms[answer.form].soft for answer in question.answers]
    if not any(stated):
        return None
    lists = [[{"label": label, "probability": p} for label, p in one.items()] if one else None for one in stated]
    return pl.Series(SOFT, lists, pl.List(pl.Struct({"label": pl.String, "probability": pl.Float64})))


def _add_rows(
    question: Question, labels: dict[str, pl.Series], collector: VoteCollector, soft: pl.Series | None = None
) -> None:
    """`labels` has, under each name, a label for each of the question's distinct answers.

    The rows go item by item, the earliest first. Those without a time come first, in the file's order.
    """
    rows = question.responses.rows
    times = [pl.when(IS_VOTE).then(name) for name in ("time_text", "time_number") if rows[name].count()]
    order = rows.select(pl.arg_sort_by(pl.lit(distinct_rows(rows.select("item"))[1]), *times, maintain_order=True))
    rows = rows.drop("time_text", "time_number", "data", "part")[order.to_series()]
    forms = pl.Series([answer.form for answer in question.answers], dtype=pl.UInt32)
    which = rows["form"].replace_strict(forms, pl.int_range(len(forms), eager=True), default=None)
    timings = rows.select(pl.when(IS_VOTE).then(name) for name in ("moment", "started", "length", "items"))
    cells = {column.name: column for column in timings.drop("items") if column.count()}
    stamps = Stamps(0, cells, items=timings["items"].fill_null(1).to_numpy())
    places = replace(question.responses, rows=rows).places()
    rows = rows.select("item", "annotator", pl.col("reason").alias(REASON), places.alias(ROW))
    rows = rows if soft is None else rows.with_columns(soft.gather(which))
    collector.add_columns(rows, {name: column.gather(which) for name, column in labels.items()}, "", None, {}, stamps)


def _one_option(question: Question) -> str | None:
    """The flag that reads, as yes or no, the commonest option that some left unticked."""
    answered = [answer for answer in question.answers if answer.is_given]
    ticks: Counter[str | NotAClass] = Counter()
    for answer in answered:
        ticks.update(dict.fromkeys(answer.labels, answer.times))
    most = total(answered)
    options = (label for label, count in ticks.most_common() if isinstance(label, str) and count < most)
    return next((f"--label {f'{question.name}={option}'!r}" for option in options), None)


def _require_votes(question: Question, *, may_be_several: bool) -> None:
    for answer in question.answers:
        if other := next((label for label in answer.labels if isinstance(label, NotAClass)), None):
            raise InputError(
                f"{question.responses.place(answer.first)} answers {quoted(question.name)} with something other "
                f"than a class: {other.kind}. Remove it."
            )
        if len(answer.labels) > 1 and not may_be_several:
            remedy = "Every answer holds the same ones, as in a ranking, so there is nothing to aggregate."
            if flag := _one_option(question):
                remedy = (
                    "Aggregate every check box as yes or no with --all-questions or --multiple, "
                    f"or one of them with {flag}."
                )
            raise InputError(
                f"{question.responses.place(answer.first)} selects several labels for {quoted(question.name)}: "
                f"{listed(answer.labels)}. A vote is one label. {remedy}",
                code="several-labels",
            )


def _add_classes(question: Question, name: str, collector: VoteCollector) -> None:
    _require_votes(question, may_be_several=False)
    answers, is_job = question.answers, collector.options.is_job
    labels = pl.Series([answer.labels[0] if answer.labels else None for answer in answers], dtype=pl.String)
    _add_rows(question, {name if is_job else ONLY_QUESTION: labels}, collector, _probabilities(question))
    gold = question.gold.filter(pl.col("labels").list.len() > 0).explode("labels")
    collector.add_gold(gold["item"], gold["labels"], name)
    if unticked := total(answer for answer in answers if answer.is_given and not answer.labels):
        are_many = total(answer for answer in answers if answer.value == []) > FEW_BLANKS * total(answers)
        if (len(question.labels) == 1 or are_many) and (flag := _one_option(question)):
            warn(
                f"Left out {counted(unticked, 'response')} with nothing ticked for {quoted(question.name)}. "
                f"If that means no, read each option as yes or no, with {flag}."
            )
        elif is_job:
            blanks = counted(unticked, "blank")
            collector.note(f"Nobody chose two answers for {quoted(name)}, so {blanks} counted as passed over.")


def _add_options(question: Question, name: str, wanted: list[str], collector: VoteCollector) -> None:
    """A yes-or-no question for each option that is `wanted`, or else for all."""
    is_job, answers = collector.options.is_job, question.answers
    with located(question.responses.source):
        chosen, option_of = question.find_options(wanted, collector)
    if not chosen:
        collector.leave_out(name, NO_ANSWERS.kind)
        return
    _require_votes(question, may_be_several=True)
    found = ((answer, [option_of[label] for label in answer.labels if label in option_of]) for answer in answers)
    # A label that is no option is a marker of no answer.
    lists = [options if options or (answer.is_given and not answer.labels) else None for answer, options in found]
    ticks = pl.Series(lists, dtype=pl.List(pl.String))
    right = question.gold["labels"].list.eval(pl.element().replace(option_of))

    def as_yes_or_no(cells: pl.Series, option: str) -> pl.Series:
        return cells.list.contains(option).replace_strict({True: YES, False: NO}, return_dtype=pl.String)

    options = {option_question(name, option) if is_job else ONLY_QUESTION: option for option in chosen}
    collector.add_selection(name, options)
    _add_rows(question, {title: as_yes_or_no(ticks, option) for title, option in options.items()}, collector)
    for title, option in options.items():
        collector.add_gold(question.gold["item"], as_yes_or_no(right, option), title)
    where = f" for {quoted(name)}" if is_job else ""
    if unticked := total(answer for answer in answers if answer.is_given and not answer.labels):
        collector.note(f"Counted {counted(unticked, 'response')} with nothing ticked{where} as no.")
    if unanswered := total(answer for answer in answers if not answer.is_given):
        collector.note(f"Left out {counted(unanswered, 'response')} with no answer{where}, which is not a no.")


def _add_marks(responses: Responses, export: Export) -> None:
    collector, options = export.collector, export.options
    with located(responses.source):
        names, kind = choose_marked(responses, export.labels, options.kind, options.is_job)
        if options.keep:
            add_kept(responses, collector)
    if not options.is_job:
        collector.note(f"The question is {quoted(names[0])}.")
    for whole in names:
        question = as_cells(Question.among(responses, whole, options), kind, collector)
        for name, group in _named_groups(question, len(names) > 1, collector):
            collector.state_kind(kind, name)
            _add_classes(group, name, collector)


def _named_groups(
    question: Question, is_one_of_several: bool, collector: VoteCollector
) -> Iterator[tuple[str, Question]]:
    """The question itself, or with --question one for each value of that field."""
    if collector.options.question is None:
        yield question.name, question
        return
    for value, group in _by_task(question, collector.options.question):
        name = f"{value}/{question.name}" if is_one_of_several else value
        if group.labels:
            yield name, group
        else:
            collector.leave_out(name, NO_ANSWERS.kind)


def _add(question: Question, name: str, wanted: Wanted, collector: VoteCollector) -> None:
    if None in wanted and collector.options.is_job and question.is_selection():
        _add_options(question, name, [], collector)
        return
    if None in wanted:
        _add_classes(question, name, collector)
    if options := [option for option in wanted if option is not None]:
        _add_options(question, name, options, collector)


def add_answers(export: Export, source: str) -> None:
    """Choose the questions, across all files at once, and give the collector their rows, gold and kept columns."""
    if not export.count:
        return
    settle_logs(export)
    warn_of_missing_pages(export, source)
    collector, options, responses = export.collector, export.options, export.finish(source)
    if options.where:
        with located(source):
            responses = selected(responses, collector)
    if export.wants_marks:
        _add_marks(responses, export)
        return
    if any(form.boxes for form in responses.forms):
        times = [use.times for use in responses.uses()]
        responses = responses.with_forms(with_boxes_read(responses.used, times, export.labels))
    with located(source):
        wanted = _wanted(responses, export)
        questions = [Question.among(responses, name, options) for name in wanted]
        if options.is_job:
            questions = _usable(questions, collector)
        else:
            collector.where = f"the answer to {quoted(questions[0].name)}"
            collector.note(f"The question is {quoted(questions[0].name)}.")
        if options.keep:
            add_kept(responses, collector)
    for question in questions:
        for name, group in _named_groups(question, len(questions) > 1, collector):
            _add(group, name, wanted[question.name], collector)
