"""Telling the options that were given from those that were not."""

from typing import Any


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
