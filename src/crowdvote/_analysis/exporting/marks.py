"""Merged spans and boxes item by item, and as COCO or JSON Lines to train on."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from crowdvote._core.errors import InputError, OptionError, quoted
from crowdvote._model.results.outcome import Outcome
from crowdvote._read.platforms.marks import UNNAMED
from crowdvote._votes.kind import kind_of
from crowdvote._votes.subsets import known_items, votes_per_item
from crowdvote._votes.tables.frames import build_table

SPAN, BOX = ("start", "end"), ("x", "y", "width", "height")


@dataclass
class MarkedItem:
    id: str
    kept: dict[str, Any]
    marks: list[dict[str, Any]]  # each one's coordinates, label and confidence

    @property
    def size(self) -> tuple[int, int]:
        try:
            return round(float(self.kept["image_width"])), round(float(self.kept["image_height"]))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(
                f"the size of image {quoted(self.id)} is not known. Convert the votes to a table, and add the "
                "columns image_width and image_height.",
                code="no-image-size",
            ) from None

    @property
    def is_sized(self) -> bool:
        return bool(self.kept.get("image_width"))

    @property
    def image(self) -> str:
        return str(self.kept.get("image") or self.id)


def marked_items(outcome: Outcome, coordinates: tuple[str, ...]) -> list[MarkedItem]:
    """Without the items that nobody saw, which would pass for items with nothing to mark."""
    decisions, votes = outcome.decisions, outcome.crowd.votes
    columns = kind_of(outcome.crowd).table(decisions, outcome.crowd.classes)
    kept = {name: cells.to_text().to_list() for name, cells in decisions.kept.items()}
    items = [
        MarkedItem(name, {column: cells[row] for column, cells in kept.items()}, [])
        for row, name in enumerate(decisions.items.text)
    ]
    table = build_table("polars", {name: columns[name] for name in (*coordinates, "label", "confidence")})
    table = table.cast({"label": str})
    for row, mark in zip(columns["item"].codes, table.iter_rows(named=True), strict=True):
        if mark[coordinates[0]] is not None:
            items[row].marks.append(mark | {"confidence": round(mark["confidence"], 6)})
    is_seen = (votes_per_item(votes) > 0) | known_items(votes)
    return [item for item, seen in zip(items, is_seen, strict=True) if seen]


def _coco(items: list[MarkedItem]) -> dict[str, Any]:
    labels = sorted({mark["label"] or UNNAMED for item in items for mark in item.marks})
    category = {label: number for number, label in enumerate(labels, 1)}
    images, annotations = [], list[dict[str, Any]]()
    for number, item in enumerate(items, 1):
        size = dict(zip(("width", "height"), item.size, strict=True)) if item.is_sized else {}
        images.append({"id": number, "file_name": item.image, **size, "item": item.id})
        for mark in item.marks:
            annotations.append({
                "id": len(annotations) + 1, "image_id": number, "category_id": category[mark["label"] or UNNAMED],
                "bbox": [mark[name] for name in BOX], "area": mark["width"] * mark["height"], "iscrowd": 0,
                "segmentation": [], "score": mark["confidence"],
            })  # fmt: skip
    categories = [{"id": number, "name": label} for label, number in category.items()]
    return {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}


def _line(item: MarkedItem, coordinates: tuple[str, ...]) -> dict[str, Any]:
    if coordinates == SPAN:
        text = item.kept.get("text")
        if text is None:
            raise InputError(
                f"item {quoted(item.id)} has no text. Convert the votes to a table, and add a column 'text'.",
                code="no-text",
            )
        return {"item": item.id, **item.kept, "spans": item.marks}
    objects = {
        "bbox": [[mark[name] for name in BOX] for mark in item.marks],
        "category": [mark["label"] for mark in item.marks],
        "confidence": [mark["confidence"] for mark in item.marks],
    }
    kept = {name: cell for name, cell in item.kept.items() if name != "image"}  # where Hugging Face puts the picture
    size = dict(zip(("image_width", "image_height"), item.size, strict=True)) if item.is_sized else {}
    return {"item": item.id, "file_name": item.image, **kept, **size, "objects": objects}


def dataset_lines(outcome: Outcome, as_coco: bool) -> Iterator[str]:
    if not (coordinates := kind_of(outcome.crowd).edges):
        raise OptionError("A data set is written of spans or boxes. For other labels, write the table.", code="dataset")
    if as_coco and coordinates != BOX:
        raise OptionError("COCO holds boxes. For spans, end the data set's name with .jsonl.", code="dataset")
    items = marked_items(outcome, coordinates)
    # In ASCII, since readers of COCO open it in their system's encoding.
    for record in [_coco(items)] if as_coco else (_line(item, coordinates) for item in items):
        yield json.dumps(record) + "\n"
