"""The output of an OpenAI batch, in which the model is the judge and its reply is the vote."""

from collections.abc import Iterator
from typing import Any

from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.logs.scores import ERRORED, Log, Score, beside_logs, first_record, responses_of
from crowdvote._read.platforms.response import Response, decoded_answer

TITLE = "an OpenAI batch"
_REPLY = "reply"


def _is_the_input(document: Document) -> bool:
    return {"custom_id", "method", "url", "body"} <= first_record(document).keys()


def recognises(document: Document, export: Export) -> bool:
    first = first_record(document)
    response = first.get("response")
    is_output = "status_code" in response if isinstance(response, dict) else response is None and first.get("error")
    return bool({"custom_id", "response"} <= first.keys() and is_output) or _is_the_input(document)


def _replies(body: dict[str, Any]) -> Iterator[tuple[str | None, Any]]:
    """The text and any refusal, from the Chat Completions or the Responses API."""
    for choice in body.get("choices") or ():
        yield choice["message"].get("content"), choice["message"].get("refusal")
    for output in body.get("output") or ():
        if output["type"] == "message":
            yield from ((part.get("text"), part.get("refusal")) for part in output["content"])


def responses(document: Document, export: Export) -> list[Response]:
    if _is_the_input(document):
        return beside_logs(document, export, "a batch's input", "Name the batch's output file.")
    scores = []
    for place, row in document.rows():
        item, response = row["custom_id"], row.get("response") or {}
        if row.get("error") or response.get("status_code") != 200:
            scores.append(Score(place, item, None, reason=ERRORED))
            continue
        model = response["body"]["model"]
        for text, refusal in list(_replies(response["body"])) or [(None, None)]:
            reply = decoded_answer(text)
            for question, value in (reply if isinstance(reply, dict) else {_REPLY: reply}).items():
                scores.append(Score(place, item, model, None, value, question, "refused" if refusal else None))
    return responses_of(Log(document.source, scores, is_of_judges=True), export)
