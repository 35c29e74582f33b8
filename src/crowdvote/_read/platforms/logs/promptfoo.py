"""promptfoo's results, as JSON or JSON Lines."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.logs.scores import ERRORED, UNSCORED, Log, Score, first_record, responses_of
from crowdvote._read.platforms.response import Response
from crowdvote._votes.verdicts import FAIL, PASS

TITLE = "promptfoo results"
_ERROR = 2  # as a failureReason. 1 is a failed assertion, which fills in `error` too.


def _rows(record: Any) -> list[Any]:
    while isinstance(record, dict) and "results" in record:
        record = record["results"]
    return record if isinstance(record, list) else [record]


def recognises(document: Document, export: Export) -> bool:
    rows = _rows(first_record(document))[:1]
    return any(isinstance(row, dict) and {"testIdx", "promptIdx", "provider"} <= row.keys() for row in rows)


def _name(provider: Any) -> str:
    return str(provider.get("label") or provider.get("id") if isinstance(provider, dict) else provider)


def _assertions(row: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's name and result. The parts of a result follow it: those of a set count, and otherwise the whole."""
    results = iter((row.get("gradingResult") or {}).get("componentResults") or ())
    uses: Counter[str] = Counter()
    for result in results:
        assertion = result.get("assertion")
        if not assertion or assertion["type"] == "assert-set":
            continue
        list(islice(results, len(result.get("componentResults") or ())))
        name = assertion.get("metric") or assertion["type"]
        name += f" ({_name(assertion['provider'])})" if assertion.get("provider") else ""
        uses[name] += 1
        yield name if uses[name] == 1 else f"{name} #{uses[name]}", result


def responses(document: Document, export: Export) -> list[Response]:
    rows = [row for _, record in document.rows() for row in _rows(record)]
    prompts = Counter(name for name, _ in {(_name(row["provider"]), row["promptIdx"]) for row in rows})
    scores = []
    for number, row in enumerate(rows, 1):
        place, test, system = f"result {number}", row["testIdx"], _name(row["provider"])
        system += f" #{row['promptIdx']}" if prompts[system] > 1 else ""
        case = row.get("testCase") or {}
        fields = {name: row.get(name) or case.get(name) for name in ("description", "vars", "metadata")}
        fields["output"] = (row.get("response") or {}).get("output")
        is_error = row.get("failureReason") == _ERROR or (row.get("error") and not row.get("gradingResult"))
        if is_error or not (results := list(_assertions(row))):
            scores.append(Score(place, test, system, reason=ERRORED if is_error else UNSCORED, fields=fields))
            continue
        for name, result in results:
            value = result["score"] if export.options.scale else PASS if result["pass"] else FAIL
            reason = ERRORED if (result.get("metadata") or {}).get("graderError") else None
            scores.append(Score(place, test, system, name, value, reason=reason, fields=fields))
    return responses_of(Log(document.source, scores), export)
