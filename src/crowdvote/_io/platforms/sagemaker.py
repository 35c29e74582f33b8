"""SageMaker Ground Truth: worker responses and consolidation requests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._io.collector import VoteCollector
from crowdvote._io.document import Document
from crowdvote._io.platforms.responses import Response, decoded, is_true
from crowdvote._io.records import Records
from crowdvote._io.source import Source

TITLE = "SageMaker Ground Truth responses"


def votes_of_a_job(sources: list[Source], collector: VoteCollector) -> list[Source]:
    """A job's folder holds the same votes twice, beside manifests that hold none."""
    for folder in ("worker-response", "consolidation-request"):
        if found := [source for source in sources if folder in Path(source.name).parts]:
            if len(found) < len(sources):
                collector.note(f"Read only the {len(found):,} files under {folder}, of {len(sources):,}.")
            return found
    return sources


def _is_manifest(record: dict[str, Any]) -> bool:
    return bool(record.keys() & {"source", "source-ref"}) and any(key.endswith("-metadata") for key in record)


def recognises(document: Document, collector: VoteCollector) -> bool:
    if not isinstance(document, Records) or not document.first:
        return False
    answers = document.first[0].get("answers")
    is_response = isinstance(answers, list) and all(isinstance(one, dict) and "workerId" in one for one in answers)
    return is_response or document.has("datasetObjectId", "annotations") or _is_manifest(document.first[0])


def _selection(element: Any) -> Any:
    if not isinstance(element, dict):
        return element
    if element and all(isinstance(value, bool) for value in element.values()):
        return [option for option, value in element.items() if is_true(value)]
    return element.get("label", element.get("labels", element))


def _answers(content: dict[str, Any]) -> dict[str, Any]:
    return {name: _selection(element) for name, element in content.items()}


def _item_of_folder(source: Source, collector: VoteCollector) -> str:
    folder = Path(source.name).absolute().parent
    if not folder.name.isdecimal():
        raise InputError("only a response's folder says which item it is about. Give the worker-response folder.")
    if collector.memory.setdefault("sagemaker job", folder.parent.parent) != folder.parent.parent:
        raise InputError(
            "it is from another job, whose line numbers name other items. Give their consolidation-request folders."
        )
    collector.note("Items are lines of the input manifest, counted from 0.")
    if folder.parent.name.startswith("iteration-") and folder.parent.name != "iteration-1":
        collector.note("Later iterations are kept apart, as their numbers need not be lines of the manifest.")
        return f"{folder.parent.name}/{folder.name}"
    return folder.name


def responses(document: Document, collector: VoteCollector) -> Iterator[Response]:
    for place, record in document.rows():
        if _is_manifest(record):
            raise InputError(
                "an output manifest has no single votes. Give the job's annotations/worker-response folder."
            )
        if "answers" in record:
            item = _item_of_folder(document.source, collector)
            for one in record["answers"]:
                yield Response(
                    place, item, one["workerId"], _answers(one["answerContent"]), time=one.get("submissionTime")
                )
            continue
        data = record.get("dataObject") or {}
        item = data.get("s3Uri") or data.get("content") or record["datasetObjectId"]
        for annotation in record["annotations"]:
            if (content := annotation["annotationData"].get("content")) is None:
                raise InputError(f"{place} only points to its answer in S3. Give the job's worker-response folder.")
            yield Response(place, item, annotation["workerId"], _answers(decoded(content, place)))
