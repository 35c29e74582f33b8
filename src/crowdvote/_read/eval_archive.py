"""Inspect's .eval file: a zip of a header and a JSON file per sample, compressed with deflate or zstd."""

import sys
from collections.abc import Iterator
from typing import Any

from crowdvote._core.errors import InputError
from crowdvote._read.records import Records, parse_json
from crowdvote._read.source import DAMAGED_ARCHIVE, Source, check_expansion, eval_header

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile


def _members(source: Source) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(source.path) as archive:
            check_expansion(source, sum(member.file_size for member in archive.infolist()))
            names = dict.fromkeys(archive.namelist())  # a sample that ran again stands twice, and the last is read
            if header := eval_header(names):
                samples = (name for name in names if name.startswith("samples/") and name.endswith(".json"))
                for name in (header, *samples):
                    yield parse_json(archive.read(name).decode(), name)
    except (*DAMAGED_ARCHIVE, zipfile.BadZipFile, ZstdError, UnicodeError) as error:
        raise InputError(f"the archive is cut short, damaged or locked ({error}). Fetch it again.") from None


def open_eval_archive(source: Source) -> Records | None:
    """The header and then the samples, or None for another kind of zip."""
    if next(_members(source), None) is None:
        return None
    return Records(source, lambda: enumerate(_members(source), 1), "record")
