"""From what the user named (files, folders, archives, standard input) to plain files and their text."""

import gzip
import json
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, TextIO, TypeVar
from urllib.parse import unquote

from crowdvote._core.addresses import address_of, inside, on_disk, shown
from crowdvote._core.errors import CrowdvoteError, InputError, OptionError, quoted, warn
from crowdvote._core.files import PathLike, identity
from crowdvote._core.parts import INCOMPLETE
from crowdvote._core.stores import Stored

MAX_EXPANSION = 300  # times an archive's own size, once past EXPANSION_ALLOWANCE
EXPANSION_ALLOWANCE = 2**27
MAX_MEMBERS = 1_000_000
_File = TypeVar("_File")
_DATA_FILE = re.compile(r"\.(csv|tsv|tab|txt|json|jsonl|ndjson|parquet|pq|xlsx|xlsm|manifest|eval|xml)(\.gz)?$", re.I)
_PROSE = re.compile(
    r"(read[ _-]?me|licen[cs]e|copying|citation|changelog|notice|codebook|guidelines|instructions)\b.*\.txt"
    r"|dataset_(info|infos|dict)\.json",
    re.I,
)
_CHUNK = 2**22
_PARQUET = b"PAR1"
_NOT_TEXT = "this is not a text file, nor Parquet or xlsx. Save the votes as CSV or xlsx."
DAMAGED_ARCHIVE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: Path  # where its plain bytes are
    keys: dict[str, str] = field(default_factory=dict, compare=False)  # from folders called COLUMN=VALUE
    origin: PathLike | None = field(default=None, compare=False, repr=False)  # the file or address that it came from
    stored: Stored | None = field(default=None, repr=False)  # Parquet that was left in its store, and has no `path`
    sheet: str | None = None  # of a workbook in which each is an annotator's

    def is_among(self, paths: Sequence[PathLike]) -> bool:
        return bool(paths) and self.origin is not None and identity(self.origin) in set(map(identity, paths))

    @property
    def stem(self) -> str:
        return _DATA_FILE.sub("", Path(self.name).name)

    def annotator(self, part: str | None) -> tuple[str, str]:
        """The name that the file, or its @folder or @sheet, gives its annotator, and the place that has this name."""
        if part == "@folder":
            if self.origin is None and "/" not in self.name:
                raise InputError("it is in no folder. Give --annotator a column.", code="unused-option")
            folder = Path(os.path.abspath(self.name)).parent  # noqa: PTH100  # a link keeps its own name
            return folder.name, str(folder)
        return (self.stem, self.name) if self.sheet is None else (self.sheet, self.sheet)

    def head(self, size: int) -> bytes:
        if self.stored is not None:
            return _PARQUET if size == len(_PARQUET) else self.stored.head(size)
        with self.path.open("rb") as stream:
            return stream.read(size)

    def text(self, encoding: str, newline: str = "") -> TextIO:
        return self.path.open(encoding=encoding, newline=newline)


@contextmanager
def opened(paths: Sequence[PathLike], *, fetch_parquet: bool = True) -> Iterator[list[Source]]:
    """The plain files behind `paths`. Whatever had to be fetched or unpacked is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="crowdvote-") as folder:
        scratch = (Path(folder, str(number)) for number in count())
        sources: list[Source] = []
        for path in paths:
            try:
                sources += _plain_files(path, scratch, fetch_parquet)
            except DAMAGED_ARCHIVE as error:
                raise InputError(
                    f"{shown(path)}: the archive is cut short, damaged or locked ({error}). Fetch it again."
                ) from None
            except (OSError, ValueError) as error:
                if isinstance(error, CrowdvoteError):
                    raise
                cause = getattr(error, "strerror", None) or error
                raise InputError(f"{shown(path)}: cannot be read ({cause}). Check the path.") from None
        yield sources


def _plain_files(name: PathLike, scratch: Iterator[Path], fetch_parquet: bool) -> list[Source]:
    if address := address_of(name):
        stored = Stored(address)
        if stored.kind(required=True) == "folder":
            return [_gunzipped(source, scratch) for source in _stored_folder(stored, scratch, fetch_parquet)]
        source = _stored_file(address, next(scratch), {}, fetch_parquet)
        if source.stored is None:
            stored.download(source.path)
    elif (path := on_disk(name)).is_dir():
        files = [file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()]
        return [
            _gunzipped(Source(str(path / file), path / file, _folder_keys(file), path / file), scratch)
            for file in _data_files(files, str(path))
        ]
    elif name == "-" or not path.is_file():  # a pipe can be read only once
        source = Source("standard input" if name == "-" else str(name), next(scratch))
        with source.path.open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer if name == "-" else path.open("rb"), copy)
    else:
        source = Source(str(name), path, origin=path)
    if source.stored is not None:
        return [source]
    source = _gunzipped(source, scratch)
    if source.head(4) not in (b"PK\x03\x04", b"PK\x05\x06"):
        return [source]
    with zipfile.ZipFile(source.path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        check_expansion(source, sum(member.file_size for member in members))
        if "xl/workbook.xml" in archive.namelist() or eval_header(archive.namelist()):
            return [source]
        if len(members) > MAX_MEMBERS:
            raise InputError(f"{source.name}: the archive has more than {MAX_MEMBERS:,} files. Split it.", code="limit")
        names = set(_data_among(archive.namelist()))
        wanted = sorted((one for one in members if one.filename in names), key=lambda m: _numbers_in_order(m.filename))
        found = [
            Source(
                f"{source.name}/{member.filename}",
                _unpack(archive.open(member), next(scratch), source),
                _folder_keys(member.filename),
            )
            for member in wanted
        ]
    return _some(found, source.name, len(members))


def eval_header(members: Collection[str]) -> str | None:
    """The member that describes the run, if the zip is a log of Inspect. One that is still running has no header."""
    if "_journal/start.json" in members or ("header.json" in members and "summaries.json" in members):
        return "header.json" if "header.json" in members else "_journal/start.json"
    return None


def _data_files(files: list[str], folder: str) -> list[str]:
    if any(PurePosixPath(file).name == INCOMPLETE for file in files) and any("part-" in file for file in files):
        raise InputError(f"{folder}: it holds {INCOMPLETE}, so its writing has not finished. Write it again.")
    return _some(sorted(_data_among(files), key=_numbers_in_order), folder, len(files))


def _stored_file(address: str, copy: Path, keys: dict[str, str], fetch_parquet: bool) -> Source:
    stored = Stored(address)
    stays = not (fetch_parquet or stored.is_on_web) and stored.head(len(_PARQUET)) == _PARQUET
    return Source(shown(address), copy, keys, address, stored if stays else None)


def _stored_folder(folder: Stored, scratch: Iterator[Path], fetch_parquet: bool) -> list[Source]:
    sources = {
        file: _stored_file(str(inside(folder.address, file)), next(scratch), _folder_keys(file), fetch_parquet)
        for file in _data_files(folder.files(), shown(folder.address))
    }
    copies = {file: source.path for file, source in sources.items() if source.stored is None}
    folder.download_files(list(copies), list(copies.values()))
    return list(sources.values())


def _folder_keys(inner_path: str) -> dict[str, str]:
    folders = (part.partition("=") for part in PurePosixPath(inner_path).parts[:-1])
    return {
        unquote(name): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for name, mark, value in folders
        if name and mark
    }


def _numbers_in_order(path: PathLike) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), str(path))


def _is_data(inner_path: str) -> bool:
    """By its ending, or by a bare number, which is how Label Studio's storage targets name files."""
    hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(inner_path).parts)
    hidden = hidden or _PROSE.fullmatch(PurePosixPath(inner_path).name) is not None
    return not hidden and (_DATA_FILE.search(inner_path) is not None or PurePosixPath(inner_path).name.isdecimal())


def _data_among(files: list[str]) -> list[str]:
    """XML beside other data is a project's settings."""
    found = [file for file in files if _is_data(file) and not file.endswith("/")]
    return [file for file in found if not re.search(r"\.xml(\.gz)?$", file, re.I)] or found


def _some(found: list[_File], container: str, files: int) -> list[_File]:
    if not found:
        raise InputError(f"{container}: there is no CSV, TSV, JSON, Parquet or xlsx file in it. Name the votes' file.")
    if len(found) < files:
        warn(f"{container}: read {len(found):,} of its {files:,} files; the rest are hidden or not data files.")
    return found


def _gunzipped(source: Source, scratch: Iterator[Path]) -> Source:
    if source.stored is not None or source.head(2) != b"\x1f\x8b":
        return source
    return replace(source, path=_unpack(gzip.open(source.path), next(scratch), source))


def _unpack(packed: IO[bytes] | gzip.GzipFile, target: Path, archive: Source) -> Path:
    with packed, target.open("wb") as plain:
        while chunk := packed.read(_CHUNK):
            plain.write(chunk)
            check_expansion(archive, plain.tell())
    return target


def check_expansion(archive: Source, size: int) -> None:
    if size > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * archive.path.stat().st_size):
        raise InputError(
            f"{archive.name}: it expands to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself or save it as CSV.",
            code="limit",
        )


def find_encoding(source: Source, stated: str | None) -> str:
    """An encoding in which the whole file decodes."""
    head = source.head(4096)
    marked = json.detect_encoding(head)
    known = marked if marked in ("utf-8-sig", "utf-16", "utf-32") else stated  # a byte order mark outranks the user
    if known is None and head.count(0) > len(head) / 4 and 0 in (head[::2].count(0), head[1::2].count(0)):
        known = "utf-16-le" if head[1::2].count(0) else "utf-16-be"
    encoding = known or "utf-8"
    if known is None and len(re.findall(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]", head)) > len(head) / 50:
        raise InputError(_NOT_TEXT)
    if (fault := _first_undecodable_byte(source, encoding)) is None:
        return encoding
    if known is None and not _has_utf8_letters(source) and _first_undecodable_byte(source, "cp1252") is None:
        warn(f"{source.name}: not UTF-8, so read as Windows-1252. If its letters look wrong, pass --encoding.")
        return "cp1252"
    line = source.head(fault).count(b"\n") + 1
    raise InputError(
        f"line {line} is not {known or 'UTF-8'} text: the file is cut short, damaged, or in "
        "another encoding. Save it as UTF-8, or pass --encoding."
    )


def _first_undecodable_byte(source: Source, encoding: str) -> int | None:
    try:
        stream = source.text(encoding, newline="\n")  # far quicker than looking for every kind of line end
    except (LookupError, ValueError):
        raise OptionError(f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or shift-jis.") from None
    with stream:
        try:
            while text := stream.read(2**16):
                if "\0" in text:
                    raise InputError(_NOT_TEXT)
        except UnicodeDecodeError as error:
            return stream.buffer.tell() - len(error.object) + error.start
        except UnicodeError:  # such as UTF-16 without its mark
            return 0
    return None


def _has_utf8_letters(source: Source) -> bool:
    """Whether part of the file is UTF-8 beyond ASCII, which Windows-1252 would garble."""
    with source.path.open(encoding="utf-8", errors="ignore") as stream:
        return any(not chunk.isascii() for chunk in iter(lambda: stream.read(_CHUNK), ""))
