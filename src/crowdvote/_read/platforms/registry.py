"""Finding the platform that wrote a file, and running its reader."""

import re
from collections.abc import Iterable
from typing import Protocol

from crowdvote._core.errors import CrowdvoteError, InputError
from crowdvote._read.collector import VoteCollector
from crowdvote._read.document import Document
from crowdvote._read.platforms import (
    appen,
    argilla,
    coco,
    cvat,
    doccano,
    google_forms,
    label_studio,
    labelbox,
    langfuse,
    mturk,
    potato,
    prodigy,
    qualtrics,
    rayyan,
    sagemaker,
    toloka,
    zooniverse,
)
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.logs import deepeval, inspect_ai, lm_eval, mlflow, openai_batch, promptfoo
from crowdvote._read.platforms.response import Response
from crowdvote._read.source import Source


class Platform(Protocol):
    TITLE: str

    def recognises(self, document: Document, export: Export) -> bool: ...

    def responses(self, document: Document, export: Export) -> Iterable[Response]:
        """Those that it does not add to the export itself, as columns."""


PLATFORMS: dict[str, Platform] = {
    "qualtrics": qualtrics,  # first, as a survey may carry the columns of the platform that recruited for it
    "coco": coco,
    "cvat": cvat,
    "inspect": inspect_ai,
    "promptfoo": promptfoo,
    "deepeval": deepeval,
    "lm-eval": lm_eval,
    "mlflow": mlflow,
    "openai-batch": openai_batch,
    "mturk": mturk,
    "toloka": toloka,
    "appen": appen,
    "zooniverse": zooniverse,
    "prodigy": prodigy,
    "sagemaker": sagemaker,
    "labelbox": labelbox,
    "langfuse": langfuse,
    "potato": potato,
    "rayyan": rayyan,
    "argilla": argilla,
    "label-studio": label_studio,
    "doccano": doccano,
    "google-forms": google_forms,
}
_TAKE_AN_ANNOTATOR: tuple[Platform, ...] = (qualtrics, google_forms, langfuse)
# Naming the field that the reader takes anyway is harmless.
_OWN_ANNOTATOR = re.compile(
    r"(.*[.:])?_?((worker|annotator|user|session)[ _]?(id|name)?|(completed|created)_by)$", re.I
)


def files_with_votes(sources: list[Source], collector: VoteCollector) -> list[Source]:
    found = potato.files_with_votes(sagemaker.files_with_votes(sources))
    if len(found) < len(sources):
        collector.note(
            f"Read only {len(found):,} of the {len(sources):,} files. The rest repeat their votes or hold none."
        )
    return found


def find_platform(document: Document, collector: VoteCollector) -> Platform | None:
    export = Export(collector)
    return next((platform for platform in PLATFORMS.values() if platform.recognises(document, export)), None)


def read_platform(platform: Platform, document: Document, export: Export) -> None:
    options = export.options
    options.refuse(
        platform.TITLE, "no_header", *["item"] * options.by_row, *["workflow"] * (platform is not zooniverse)
    )
    is_honoured = options.by_source or platform in _TAKE_AN_ANNOTATOR or _OWN_ANNOTATOR.match(options.annotator or "")
    if not is_honoured:
        remedy = "Leave it out, or pass --annotator @file or, for a plain table, --format long."
        options.refuse(f"{platform.TITLE}, which names its own annotators", "annotator", remedy=remedy)
    export.note(f"Read as {platform.TITLE}.")
    export.start(document.source)
    before = export.count
    try:
        export.add(platform.responses(document, export))
    except CrowdvoteError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:  # any field may be absent or of any type
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "a field has another type or length"
        raise InputError(
            f"at or before {document.unit} {document.position}, it is not laid out as {platform.TITLE}: {cause}. "
            "Export it again, or pass --format long if it is a plain table."
        ) from None
    if options.by_source and export.count > before:
        export.file_as_annotator()
