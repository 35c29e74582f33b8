"""The spans and boxes of the Crowd HTML Elements, which MTurk and SageMaker share."""

from typing import Any

from crowdvote._read.platforms.marks import NO_BOX, box, marked, span, unreadable

SIZE = "inputImageProperties"


def marked_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """The marks by their element's name, from a form's fields called NAME.PART."""
    answers = {}
    for field, found in fields.items():
        name, _, part = field.rpartition(".")
        if not isinstance(found, list) or not all(isinstance(one, dict) for one in found):
            continue
        if part == "entities":
            spans = (span(one.get("startOffset"), one.get("endOffset"), one.get("label")) for one in found)
            answers[name or part] = marked(spans, counts_utf16=True)
        elif part == "boundingBoxes":
            boxes = (box(one["left"], one["top"], one["width"], one["height"], one.get("label")) for one in found)
            answers[name or part] = marked(boxes, *(fields.get(f"{name}.{SIZE}.{n}") for n in ("width", "height")))
        elif part in ("polygons", "polylines", "keypoints", "lines"):
            answers[name or part] = marked(unreadable(NO_BOX) for _ in found)
    return answers
