"""The kinds of vote, a file each. No other file asks which kind it has: it calls the kind."""

from crowdvote._kinds.classes import Classes
from crowdvote._kinds.interval import Interval
from crowdvote._kinds.kind import Kind
from crowdvote._kinds.marks.kind import Boxes, Spans
from crowdvote._kinds.ordinal import Ordinal
from crowdvote._kinds.pair.kind import Pair
from crowdvote._kinds.selection import Selection
from crowdvote._kinds.text.kind import Text

__all__ = ["KINDS", "Kind"]

KINDS: dict[str | None, Kind] = {
    None: Classes(),
    "ordinal": Ordinal(),
    "interval": Interval(),
    "selection": Selection(),
    "pair": Pair(),
    "spans": Spans(),
    "boxes": Boxes(),
    "text": Text(),
}
