"""SageMaker Ground Truth: worker responses, consolidation requests, and manifests that keep every answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._read.collector import NO_ROW
from crowdvote._read.document import Document
from crowdvote._read.platforms.crowd_elements import marked_fields
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import Response, TickBox, Ticks, Timing, decoded
from crowdvote._read.records import Records, flattened
from crowdvote._read.source import Source

TITLE = "SageMaker Ground Truth responses"
_ALL_WORKERS = "annotationsFromAllWorkers"  # written by AWS's sample consolidation function


@dataclass
class _Earlier:
    """What the files so far held."""

    job: Path | None = None


def files_with_votes(sources: list[Source]) -> list[Source]:
    """A job's folder holds the same votes twice, beside manifests that hold none."""
    for folder in ("worker-response", "consolidation-request"):
        if found := [source for source in sources if folder in Path(source.name).parts]:
            return found
    return sources


def _is_manifest(record: dict[str, Any]) -> bool:
    return bool(record.keys() & {"source", "source-ref"}) and any(key.endswith("-metadata") for key in record)


def _jobs(record: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The workers' annotations in a consolidated record, by the attribute that each job wrote."""
    consolidated = record.get("consolidatedAnnotation")
    content = consolidated.get("content") if isinstance(consolidated, dict) else record
    attributes = content.items() if isinstance(content, dict) else ()
    return {
        name: value[_ALL_WORKERS] for name, value in attributes if isinstance(value, dict) and _ALL_WORKERS in value
    }


def recognises(document: Document, export: Export) -> bool:
    if not isinstance(document, Records) or not document.first:
        return False
    answers = document.first[0].get("answers")
    is_response = isinstance(answers, list) and all(isinstance(one, dict) and "workerId" in one for one in answers)
    is_consolidated = _is_manifest(document.first[0]) or any(map(_jobs, document.first))
    return is_response or is_consolidated or document.has("datasetObjectId", "annotations")


def _response(
    place: str, item: Any, worker: Any, content: Any, export: Export, prefix: str = "", time: Any = None
) -> Response:
    (form,) = content if isinstance(content, list) else [content]
    if export.wants_marks:
        marks = {prefix + name: one for name, one in marked_fields(flattened(form)).items()}
        return Response(place, item, worker, marks, time=time)
    answers: dict[str, Any] = {}
    boxes: dict[TickBox, bool] = {}
    for name, element in form.items():
        if not isinstance(element, dict):
            answers[prefix + name] = element
        elif element and all(isinstance(state, bool) for state in element.values()):
            boxes |= {(prefix + name, value): state for value, state in element.items()}
        elif "label" not in element and isinstance(element.get("labels"), list):
            answers[prefix + name] = Ticks(element["labels"])
        else:
            answers[prefix + name] = element.get("label", element.get("labels", element))
    return Response(place, item, worker, answers, time=time, boxes=boxes)


def _of_workers(
    place: str, item: Any, annotations: list[dict[str, Any]], data: Any, export: Export, prefix: str = ""
) -> Iterator[Response]:
    for annotation in annotations:
        if (content := annotation["annotationData"].get("content")) is None:
            raise InputError(f"{place} only points to its answer in S3. Give the job's worker-response folder.")
        response = _response(place, item, annotation["workerId"], decoded(content, place), export, prefix)
        response.data = data
        yield response


def _item_of_folder(source: Source, export: Export) -> str:
    folder = Path(source.name).absolute().parent
    if not folder.name.isdecimal():
        raise InputError("only a response's folder says which item it is about. Give the worker-response folder.")
    earlier = export.state(_Earlier)
    earlier.job = earlier.job or folder.parent.parent
    if earlier.job != folder.parent.parent:
        raise InputError(
            "it is from another job, whose line numbers name other items. Give their consolidation-request folders."
        )
    export.note("Items are lines of the input manifest, counted from 0.")
    if folder.parent.name.startswith("iteration-") and folder.parent.name != "iteration-1":
        export.note("Later iterations are kept apart, as their numbers need not be lines of the manifest.")
        return f"{folder.parent.name}/{folder.name}"
    return folder.name


def responses(document: Document, export: Export) -> Iterator[Response]:
    jobs = {name for _, record in document.rows() for name in _jobs(record)}
    for place, record in document.rows():
        if not jobs and _is_manifest(record):
            raise InputError(
                "an output manifest has no single votes. Give the job's annotations/worker-response folder."
            )
        if jobs:
            item = record.get("source-ref") or record.get("source") or record.get("datasetObjectId")
            yield Response(place, item, None, reason=NO_ROW, data=(data := item_data(export, record)))
            for job, annotations in _jobs(record).items():  # chained jobs may use the same form
                yield from _of_workers(place, item, annotations, data, export, f"{job}/" if len(jobs) > 1 else "")
        elif "answers" in record:
            item = _item_of_folder(document.source, export)
            for one in record["answers"]:
                response = _response(
                    place, item, one["workerId"], one["answerContent"], export, time=one.get("submissionTime")
                )
                yield replace(
                    response, timing=Timing(response.time, one.get("acceptanceTime"), one.get("timeSpentInSeconds"))
                )
        else:
            shown = record.get("dataObject") or {}
            item = shown.get("s3Uri") or shown.get("content") or record["datasetObjectId"]
            yield from _of_workers(place, item, record["annotations"], item_data(export, shown, record), export)
