"""Rayyan: a row per article, with its reviewers' decisions inside the notes."""

import re
from collections.abc import Iterator
from itertools import islice

from crowdvote._core.errors import InputError
from crowdvote._read.collector import NO_ROW
from crowdvote._read.document import Document, as_sheet
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import Response, chosen_field
from crowdvote._read.sheet import Sheet

TITLE = "a Rayyan export"
_MARK = "RAYYAN-INCLUSION:"
_DECISION = re.compile(r'"+((?:[^"\\]|\\.)+)"+\s*=>\s*"+(\w+)"+')


def recognises(document: Document, export: Export) -> bool:
    if not isinstance(document, Sheet) or not (document.has("notes") or document.has("note")):
        return False
    if export.options.annotator is not None and not export.options.by_source:
        return False  # the user has split the notes into columns
    cells = (cell or "" for _, row in islice(document.rows(), 200) for cell in row.values())
    return any(_MARK in cell or re.fullmatch(r"rayyan-\d+", cell) for cell in cells)


def responses(document: Document, export: Export) -> Iterator[Response]:
    for place, row in as_sheet(document).rows():
        item, data = chosen_field(row, export.options.item or "key", "--item"), item_data(export, row)
        yield Response(place, item, None, reason=NO_ROW, data=data)
        # A stray separator can push the notes into another column. An article imported again keeps its old notes.
        screenings = "\n".join(filter(None, row.values())).split(_MARK)[1:]
        for number, text in enumerate(screenings, 1):
            inside, end, _ = text.partition("}")
            if not end or len(decisions := _DECISION.findall(inside)) != inside.count("=>"):
                raise InputError(f"{place} has decisions that are cut short or edited. Export it again.")
            reason = "earlier screening" if number < len(screenings) else None
            yield from (Response(place, item, who, {"decision": said}, reason, data=data) for who, said in decisions)
