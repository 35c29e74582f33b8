"""Opening a file as a table or as JSON records, by what it holds and not by its name."""

import re

from crowdvote._core.errors import InputError, located
from crowdvote._read.delimited import open_delimited
from crowdvote._read.eval_archive import open_eval_archive
from crowdvote._read.parquet import open_parquet
from crowdvote._read.records import Records, open_cvat, open_records
from crowdvote._read.sheet import Sheet
from crowdvote._read.source import Source, find_encoding
from crowdvote._read.workbook import open_workbook, sheets_of
from crowdvote._votes.tables.options import ReadOptions

Document = Sheet | Records
CONTAINERS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")
_ZIP = b"PK\x03\x04"
_JSON_FENCE = re.compile(r"^```\w*[ \t]*\r?\n\s*[\[{]", re.M)  # as a language model's answer often has
_XML_START = re.compile(r"\s*(<\?xml\s|<annotations[\s>])")
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*([\[\]{]|$))')


def voting_sources(sources: list[Source], options: ReadOptions) -> list[Source]:
    """The files, or with --annotator @sheet their sheets."""
    if options.sheet is not None and not any(source.head(4) == _ZIP for source in sources):
        options.refuse("a file that is no workbook", "sheet")
    if options.annotator != "@sheet":
        return sources
    sheets = []
    for source in sources:
        with located(source.name):
            if source.head(4) != _ZIP:
                raise InputError("it is no workbook, so it has no sheets. Try --annotator @file.", code="unused-option")
            sheets += sheets_of(source, options.sheet)
    return sheets


def open_document(source: Source, options: ReadOptions) -> Document:
    document = _open(source, options)
    if not isinstance(document, Sheet) or document.without_header is None:
        options.refuse("a file that is not CSV or its like", "no_quotes")
    if isinstance(document, Records) or source.head(4) == b"PAR1":
        options.refuse("JSON or Parquet, which names its own fields", "no_header")
    return document


def _open(source: Source, options: ReadOptions) -> Document:
    magic = source.head(4)
    if not magic:
        raise InputError("the file is empty. Export it again.")
    if magic == b"PAR1":
        return open_parquet(source)
    if magic == _ZIP:
        return open_eval_archive(source) or open_workbook(source, options)
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError("this is an old .xls workbook, or one with a password. Save it as xlsx or CSV.")
    if options.format in ("parquet", "xlsx"):
        raise InputError(f"this is not a {options.format} file. Leave out --format.")
    encoding = find_encoding(source, options.encoding)
    with source.text(encoding) as stream:
        head = stream.read(4096)
    if _XML_START.match(head):
        return open_cvat(source, encoding)
    if fence := _JSON_FENCE.search(head):
        return open_records(source, encoding, head.count("\n", 0, fence.start()) + 1)
    looks_like_json = _JSON_START.match(head) or (
        re.search(r"\.(nd)?jsonl?$", source.name) and '{"' in "".join(head.split())
    )
    if (looks_like_json and options.format not in ("csv", "tsv")) or options.format in ("json", "jsonl"):
        return open_records(source, encoding)
    return open_delimited(source, encoding, options)


def as_sheet(document: Document) -> Sheet:
    return document.sheet if isinstance(document, Records) else document
