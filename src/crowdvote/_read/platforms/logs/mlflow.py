"""MLflow 3's assessments, by themselves or inside their traces. A trace is one answer, so there is no system."""

from collections.abc import Iterator
from typing import Any

from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.logs.scores import ERRORED, UNSCORED
from crowdvote._read.platforms.response import Response, chosen_field
from crowdvote._read.records import Records, flattened

TITLE = "MLflow assessments"


def _assessments(record: dict[str, Any]) -> list[Any]:
    trace = record["info"] if isinstance(record.get("info"), dict) else record
    return trace["assessments"] if isinstance(trace.get("assessments"), list) else [record]


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Records) and any(
        isinstance(one, dict) and "assessment_name" in one and isinstance(one.get("source"), dict)
        for record in document.first
        for one in _assessments(record)
    )


def responses(document: Document, export: Export) -> Iterator[Response]:
    wanted = export.options.item
    for place, record in document.rows():
        for one in _assessments(record):
            if "assessment_name" not in one:
                yield Response(place, None, None, reason=UNSCORED)
                continue
            name, feedback, source = one["assessment_name"], one.get("feedback") or {}, one["source"]
            trace = record.get("info") or ({} if one is record else record)
            item = chosen_field(flattened(trace | one), wanted, "--item") if wanted else (trace | one)["trace_id"]
            judge = source.get("source_id") or source["source_type"]
            response = Response(place, item, judge, data=item_data(export, trace or one), only_for=[name])
            if one.get("valid") is False:
                response.reason = "overridden"
            elif expectation := one.get("expectation"):
                response.reason, response.gold = "expectation", {name: expectation.get("value")}
            elif feedback.get("error") or feedback.get("value") is None:
                response.reason = ERRORED if feedback.get("error") else UNSCORED
            else:
                response.answers, response.time = {name: feedback["value"]}, one.get("last_update_time")
            yield response
