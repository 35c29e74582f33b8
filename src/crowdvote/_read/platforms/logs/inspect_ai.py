"""Inspect's logs: one JSON object, or an archive's header followed by its samples."""

from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import quoted, warn
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.logs.scores import (
    ERRORED,
    SCORE,
    UNSCORED,
    Log,
    Score,
    beside_logs,
    first_record,
    responses_of,
)
from crowdvote._read.platforms.response import Response

TITLE = "an Inspect log"


def _is_a_log(record: Any) -> bool:
    return (
        isinstance(record, dict) and isinstance(spec := record.get("eval"), dict) and {"task", "model"} <= spec.keys()
    )


def _is_an_index(document: Document) -> bool:
    """What an eval set or the viewer writes into a folder of logs."""
    first = first_record(document)
    about_logs = any(isinstance(one, dict) and (_is_a_log(one) or "task_id" in one) for one in (first, *first.values()))
    is_listing = document.source.stem in ("logs", "listing") and any(
        str(name).endswith((".eval", ".json")) for name in (*first, next(iter(first.values()), ""))
    )
    return {"eval_set_id", "tasks"} <= first.keys() or (is_listing and about_logs)


def recognises(document: Document, export: Export) -> bool:
    return _is_a_log(first_record(document)) or _is_an_index(document)


def _scores(sample: dict[str, Any], model: str) -> Iterator[Score]:
    place = f"sample {sample['id']}, epoch {sample['epoch']}"
    fields = {name: sample.get(name) for name in ("epoch", "input", "target", "metadata")}
    fields["output"] = (sample.get("output") or {}).get("completion")
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
    reason = ERRORED if sample.get("error") else "invalidated" if sample.get("invalidation") else None
    if reason or not scores:
        yield Score(place, sample["id"], model, reason=reason or UNSCORED, fields=fields)
        return
    for scorer, score in scores.items():
        value = score.get("value")
        for question, part in (value if isinstance(value, dict) else {SCORE: value}).items():
            yield Score(place, sample["id"], model, scorer, part, question, fields=fields)


def responses(document: Document, export: Export) -> list[Response]:
    if _is_an_index(document):
        return beside_logs(document, export, "a list of logs", "Name its folder.")
    records = (record for _, record in document.rows())
    header = next(records)
    spec, status = header["eval"], header.get("status", "started")
    if status != "success":
        warn(f"{document.source.name}: the run did not finish (its status is {quoted(status)}), and may lack samples.")
    scores = [score for sample in header.get("samples") or records for score in _scores(sample, spec["model"])]
    return responses_of(Log(document.source, scores, spec["task"], spec.get("eval_id")), export)
