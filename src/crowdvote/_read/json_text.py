"""Parsing JSON strictly. msgspec does the work, and Python's parser decides whatever msgspec cannot vouch for."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.errors import InputError
from crowdvote._votes.tables.cells import MAX_NESTING

_CHUNK = 2**15  # small enough for its objects to stay in the processor's cache
_CHUNKS_AT_ONCE = 16  # when looking for their ends, so that NumPy has enough to do in each call
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_SPACE = b" \t\r\n"
_UNSURE = object()
_ANY_JSON = msgspec.json.Decoder()


def _brackets(raw: bytes) -> tuple[Array, Array]:
    """Where the brackets outside strings are, and the depth after each."""
    codes = np.frombuffer(raw, np.uint8)
    is_quote = codes == ord('"')
    if len(slashes := np.flatnonzero(codes[:-1] == ord("\\"))):
        starts = np.maximum.accumulate(np.where(np.diff(slashes, prepend=-2) > 1, slashes, 0))
        is_quote[slashes[(slashes - starts) % 2 == 0] + 1] = False
    folded = codes | 0x20  # square brackets become curly
    places = np.flatnonzero((folded == ord("{")) | (folded == ord("}")))
    if len(places):
        flips = np.bitwise_xor.reduceat(is_quote.view(np.uint8), np.concatenate([[0], places]))[:-1]
        places = places[np.bitwise_xor.accumulate(flips) == 0]
    return places, np.cumsum(np.where(folded[places] == ord("{"), 1, -1))


def _too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    return bool(_brackets(text.encode())[1].max(initial=0) > MAX_NESTING)


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs) and (clashes := [key for key, value in pairs if record[key] is not value]):
        raise ValueError(f"the key {clashes[0]!r} stands twice in one object")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_distinct_keys)


def _colons(raw: bytes) -> int:
    return raw.count(b":") if len(raw) < 2**12 else int(np.count_nonzero(np.frombuffer(raw, np.uint8) == ord(":")))


def _quickly(raw: bytes, decoder: msgspec.json.Decoder[Any] = _ANY_JSON) -> Any:
    """msgspec lets a repeated key overwrite the first. The value, written again, then has fewer colons."""
    with suppress(msgspec.MsgspecError, ValueError):
        value = decoder.decode(raw)
        if _colons(msgspec.json.encode(value)) == _colons(raw) and not _ESCAPED_COLON.search(raw):
            return value
    return _UNSURE


def parse_json(text: str, place: str | None = None) -> Any:
    if _too_deep(text):
        raise InputError(
            f"{place or 'the JSON'} is nested more than {MAX_NESTING} levels deep, which is the limit. Flatten it.",
            code="limit",
        )
    if (value := _quickly(text.encode(errors="surrogatepass"))) is not _UNSURE:
        return value
    try:
        value = _DECODER.decode(text)
        if _SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # half of a pair cannot be written anywhere
    except ValueError as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else str(error)
        place = place or (f"line {error.lineno}" if isinstance(error, json.JSONDecodeError) else "the file")
        rest = text[getattr(error, "pos", 0) :].rstrip()
        is_cut = "Unterminated" in cause or (len(rest) <= 5 and not rest.endswith(("]", "}")))
        advice = ": it may be cut short. Export it again" if is_cut else ". Correct it there, or export it again"
        raise InputError(f"{place} is not valid JSON ({cause}){advice}.") from None
    return value


def is_long_list(path: Path, encoding: str) -> bool:
    """Whether `elements` can stream the file, and that is worth it."""
    is_long = path.stat().st_size > 2 * _CHUNKS_AT_ONCE * _CHUNK
    if not is_long or codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        return False
    with path.open("rb") as stream:
        return stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip(_SPACE).startswith(b"[")


def _cut_up(path: Path) -> Iterator[bytes]:
    """The file's list as shorter lists. All but the first open with a stand-in for those before."""
    with path.open("rb") as stream:
        opening, rest = b"", stream.read(3).removeprefix(codecs.BOM_UTF8)
        while more := stream.read(max(_CHUNKS_AT_ONCE * _CHUNK, len(rest))):
            rest += more
            places, depths = _brackets(rest)
            depths += bool(opening)
            if depths.max(initial=0) > MAX_NESTING:
                raise InputError("it is nested too deeply")
            ends, start = places[depths == 1][0 if opening else 1 :] + 1, 0  # without the list's bracket
            for end in ends[np.diff(ends // _CHUNK, append=-1) != 0].tolist():
                yield b"".join([opening, rest[start:end], b"]"])
                opening, start = b'[""', end  # so that the comma is checked too
            rest = rest[start:]
        yield opening + rest


def _pieces(path: Path, usual: Any) -> Iterator[list[Any]]:
    """A piece that parses was cut in the right place."""
    decoders = [_ANY_JSON] if usual is None else [msgspec.json.Decoder(list[usual | str]), _ANY_JSON]
    for number, piece in enumerate(_cut_up(path)):
        while (found := _quickly(piece, decoders[0])) is _UNSURE and len(decoders) > 1:
            del decoders[0]  # in a file of mixed layouts, trying both each time would be slower than either
        yield (parse_json(piece.decode(errors="replace")) if found is _UNSURE else found)[bool(number) :]


def elements(path: Path, encoding: str, usual: Any = None) -> Iterator[Any]:
    """The values in a file that is one list, of which only a few are in memory at a time.

    Some may come as the `usual` type, if that holds all of their content.
    """
    done = 0
    with suppress(InputError):
        for piece in _pieces(path, usual):
            yield from piece
            done += len(piece)
        return
    yield from islice(parse_json(path.read_text(encoding)), done, None)  # only the whole text shows a fault's line
