"""JSON whose long arrays are stored apart, as compressed bytes. scripts/unpack.js reads it."""

import base64
import json
import zlib
from typing import Any

import numpy as np
import polars as pl

from crowdvote._core.coding.encoding import encode

_LARGEST = 2.0**47  # six bytes, which a JavaScript number holds exactly


def numbers(column: pl.Series, decimals: int) -> dict[str, Any]:
    """Each value as a whole number of steps above the lowest, counted from 1. An empty cell is 0."""
    values = column.cast(pl.Float64).to_numpy()
    known = values[~np.isnan(values)]
    if len(known) and (largest := np.abs(known).max()):
        decimals = min(decimals, int(np.floor(np.log10(_LARGEST) - np.log10(largest))))
    lowest = np.rint(known.min() * 10.0**decimals) if len(known) else 0.0
    steps = np.nan_to_num(np.rint(values * 10.0**decimals) - lowest + 1)
    return {"steps": steps.astype(np.int64), "lowest": float(lowest), "exponent": decimals}


def texts(column: pl.Series) -> dict[str, Any]:
    """Each cell as a place among the distinct texts, counted from 1. An empty cell is 0."""
    coded = encode(column)
    return {"codes": coded.codes + 1, "texts": coded.ids.text.to_list()}


def packed(value: Any) -> str:
    """`value` may hold arrays of natural numbers. Equal ones are stored once, as a job's questions share many."""
    starts: dict[bytes, int] = {}
    size = 0

    def store(array: Any) -> dict[str, list[int]]:
        nonlocal size
        width = (int(array.max(initial=0)).bit_length() + 7) // 8
        # All the low bytes, then all the next ones: like bytes side by side compress better.
        planes = array.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()
        if planes not in starts:
            starts[planes], size = size, size + len(planes)
        return {"array": [starts[planes], len(array), width]}

    head = json.dumps(value, default=store, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    compressor = zlib.compressobj(4)
    pieces = [compressor.compress(piece) + compressor.flush(zlib.Z_BLOCK) for piece in (head, b"\n", *starts)]
    return base64.b64encode(b"".join([*pieces, compressor.flush()])).decode()
