"""The output of an OpenAI batch, in which the model is the judge and its reply is the vote."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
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


def _replies(body: dict[str, Any]) -> Iterator[tuple[str | None, Any, Any]]:
    """The text, any refusal and any tokens, from the Chat Completions or the Responses API."""
    for choice in body.get("choices") or ():
        message = choice["message"]
        yield message.get("content"), message.get("refusal"), (choice.get("logprobs") or {}).get("content")
    for output in body.get("output") or ():
        if output["type"] == "message":
            yield from ((part.get("text"), part.get("refusal"), part.get("logprobs")) for part in output["content"])


def _first_tokens(tokens: list[Any], key: str | None) -> dict[str, float]:
    """The probability of each token that could have started the reply, or the value of its `key`."""
    lead = r"^\s*" if key is None else rf'"{re.escape(key)}"\s*:\s*"?\s*'
    if not (before := re.search(lead, "".join(token["token"] for token in tokens))):
        return {}
    ends = accumulate(len(token["token"]) for token in tokens)
    first = next((token for token, end in zip(tokens, ends, strict=True) if end > before.end()), None)
    ways = (
        {} if first is None else {one["token"]: one["logprob"] for one in (first, *(first.get("top_logprobs") or ()))}
    )
    found: dict[str, float] = defaultdict(float)
    for token, logprob in ways.items():
        found[token.strip(' \t\r\n":,}').lower()] += math.exp(min(logprob, 0))
    return found


def responses(document: Document, export: Export) -> list[Response]:
    if _is_the_input(document):
        return beside_logs(document, export, "a batch's input", "Name the batch's output file.")
    scores = []
    for place, row in document.rows():
        item, response = row["custom_id"], row.get("response") or {}
        if row.get("error") or str(response.get("status_code")) != "200":
            scores.append(Score(place, item, None, reason=ERRORED))
            continue
        model = response["body"]["model"]
        for text, refusal, tokens in list(_replies(response["body"])) or [(None, None, None)]:
            reply, reason = decoded_answer(text), "refused" if refusal else None
            for key, value in (reply if isinstance(reply, dict) and reply else {None: reply or None}).items():
                starts = _first_tokens(tokens or [], key)
                scores.append(Score(place, item, model, None, value, key or _REPLY, reason, tokens=starts))
    return responses_of(Log(document.source, scores, is_of_judges=True), export)
