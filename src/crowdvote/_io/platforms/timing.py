"""When a response was given and how long it took, as the export writes them."""

from typing import Any, NamedTuple


class Timing(NamedTuple):
    moment: Any = None
    started: Any = None
    length: Any = None  # in seconds
    items: int = 1  # on the page that these times are about
