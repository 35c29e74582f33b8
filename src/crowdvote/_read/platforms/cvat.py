"""CVAT for images, in XML: a file per annotator."""

from collections.abc import Iterator
from typing import Any

from crowdvote._read.document import Document
from crowdvote._read.platforms.coco import owner
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.marks import BOXES, NO_BOX, Mark, box, marked, unreadable
from crowdvote._read.platforms.response import Response, chosen_field
from crowdvote._read.records import ELEMENTS, Records

TITLE = "a CVAT export"


def recognises(document: Document, export: Export) -> bool:
    return isinstance(document, Records) and document.has(ELEMENTS)


def _mark(tag: str, shape: dict[str, Any]) -> Mark:
    if tag != "box":
        return unreadable("tag of a whole image" if tag == "tag" else NO_BOX)
    left, top, right, bottom = (float(shape[corner]) for corner in ("xtl", "ytl", "xbr", "ybr"))
    return box(left, top, right - left, bottom - top, shape["label"], shape.get("rotation"))


def responses(document: Document, export: Export) -> Iterator[Response]:
    who = owner(document, export)
    for place, image in document.rows():
        answer = marked((_mark(*one) for one in image[ELEMENTS]), image.get("width"), image.get("height"), on="name")
        item = chosen_field(image, export.options.item or "name", "--item")
        yield Response(place, item, who, {BOXES: answer}, data=item_data(export, image))
