"""Turning the responses of all files into votes, on the one question that is chosen or on a whole job."""

from unicodedata import normalize

from crowdvote._core.errors import InputError, located, quoted
from crowdvote._io.collector import VoteCollector
from crowdvote._io.platforms.ballots import Option, about, gold_on, labels_of, tell_of_blanks, votes_on
from crowdvote._io.platforms.common import named_questions
from crowdvote._io.platforms.gathering import Gathering
from crowdvote._io.platforms.item_data import add_kept
from crowdvote._io.platforms.question_choice import Questions
from crowdvote._io.platforms.table import Responses, forms_with_boxes_read
from crowdvote._io.platforms.whole_job import submit_job


def _spellings(option: str, responses: Responses, question: str, keep_case: bool) -> Option:
    """How the answers write an option. Spellings that would be merged into one class are one option."""

    def key(text: str) -> str:
        return normalize("NFC", text if keep_case else text.lower()).strip()

    answers = [one.answers.get(question) for one in responses.used]
    labels = {label for answer in answers for label in labels_of(answer) if isinstance(label, str)}
    if key(option) not in map(key, labels):
        raise InputError(f"nobody selected {quoted(option)} for {quoted(question)}. Check its spelling.")
    labels |= {label for one in responses.used for label in labels_of(one.gold.get(question)) if isinstance(label, str)}
    return {label for label in labels if key(label) == key(option)}


def _submit_one(responses: Responses, collector: VoteCollector, source: str) -> None:
    wanted = collector.options.label
    with located(source):
        question, named = Questions(form.answers for form in responses.used).choose(wanted)
        responses = about(responses, question)
        option = None if named is None else _spellings(named, responses, question, collector.options.keep_case)
    collector.where = f"the answer to {quoted(question)}"
    collector.note(f"The question is {quoted(question)}.")
    rows, stamps = votes_on(responses, question, option)
    collector.note(*tell_of_blanks(responses, question, option is not None))
    collector.add(rows, "", stamps=stamps)
    collector.add_gold(*gold_on(responses, question, option))


def submit(collector: VoteCollector, source: str) -> None:
    """Choose the questions, across all files at once, and add their votes, gold and kept columns."""
    if not (gathering := Gathering.of(collector)).count:
        return
    collector.seen.clear()
    responses = gathering.finish()
    if any(form.boxes for form in responses.forms):
        times = [use.times for use in responses.uses()]
        responses = responses.with_forms(forms_with_boxes_read(responses.used, times, named_questions(collector)))
    (submit_job if collector.options.is_job else _submit_one)(responses, collector, source)
    if collector.options.keep:
        with located(source):
            add_kept(responses, collector)
