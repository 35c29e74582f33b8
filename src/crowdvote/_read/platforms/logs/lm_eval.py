"""The samples that lm-evaluation-harness logs: a folder per model, and in it a file per task."""

import re

from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.logs.scores import Log, Score, beside_logs, first_record, responses_of
from crowdvote._read.platforms.response import Response

TITLE = "lm-evaluation-harness samples"
_TASK = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT[\d.-]+")


def _is_the_summary(document: Document) -> bool:
    return {"results", "configs", "n-shot"} <= first_record(document).keys()


def recognises(document: Document, export: Export) -> bool:
    return {"doc_id", "filtered_resps"} <= first_record(document).keys() or _is_the_summary(document)


def responses(document: Document, export: Export) -> list[Response]:
    if _is_the_summary(document):
        return beside_logs(document, export, "a run's summary", "Run with --log_samples, and name the folder.")
    task = _TASK.fullmatch(document.source.stem)
    log = Log(document.source, [], task[1] if task else None)
    system = log.folder.replace("__", "/")  # as the harness writes the slash in a model's name
    for place, row in document.rows():
        # Older versions do not list the metrics.
        numbers = (key for key, value in row.items() if isinstance(value, int | float))
        metrics = row.get("metrics") or [key for key in numbers if key not in ("doc_id", "target")]
        fields, scorer = {"doc": row.get("doc"), "target": row.get("target")}, row.get("filter", "none")
        log.scores += [Score(place, row["doc_id"], system, scorer, row[name], name, None, fields) for name in metrics]
    return responses_of(log, export)
