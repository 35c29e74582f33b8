"""COCO's JSON for object detection: a file per annotator."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crowdvote._core.errors import InputError, quoted
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.marks import BOXES, Mark, box, marked, unreadable
from crowdvote._read.platforms.response import Response, chosen_field, is_true
from crowdvote._read.records import Records, is_coco

TITLE = "COCO annotations"
_TOOLS_OWN_NAME = re.compile(r"_?annotations(\.coco)?|instances_(default|train|val|test)\w*|result", re.I)


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Records) and any(map(is_coco, document.first[:1]))


def owner(document: Document, export: Export) -> str:
    """Tools give every export's file one name, and then the folder or archive around it names the annotator."""
    if export.options.by_source or not _TOOLS_OWN_NAME.fullmatch(document.source.stem):
        return export.file_as_annotator()
    folders = (folder.name for folder in Path(document.source.name).absolute().parents)
    return next(name for name in folders if not _TOOLS_OWN_NAME.fullmatch(name)).removesuffix(".zip")


def _mark(annotation: dict[str, Any], label: Any) -> Mark:
    if is_true(annotation.get("iscrowd")):
        return unreadable("crowd region")
    x, y, width, height = annotation.get("bbox") or [None] * 4
    return box(x, y, width, height, label, (annotation.get("attributes") or {}).get("rotation"))


def responses(document: Document, export: Export) -> Iterator[Response]:
    who = owner(document, export)
    for _, record in document.rows():
        names = {category["id"]: category["name"] for category in record["categories"]}
        marks: dict[Any, list[Mark]] = {image["id"]: [] for image in record["images"]}
        if len(marks) < len(record["images"]):
            raise InputError("two of its images have the same id. Export it again.")
        for one in record["annotations"]:
            if one["image_id"] not in marks or one["category_id"] not in names:
                raise InputError(f"annotation {quoted(one.get('id'))} has an image or category that is not listed.")
            marks[one["image_id"]].append(_mark(one, names[one["category_id"]]))
        for image in record["images"]:  # whose ids differ from file to file
            item = chosen_field(image, export.options.item or "file_name", "--item")
            answer = marked(marks[image["id"]], image.get("width"), image.get("height"), on="file_name")
            yield Response(f"image {image['id']}", item, who, {BOXES: answer}, data=item_data(export, image))
