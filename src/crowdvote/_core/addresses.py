"""Addresses such as s3://bucket/key, as text. `Path` would mangle them."""

import os
import re
from pathlib import Path

PathLike = str | os.PathLike[str]

_ADDRESS = re.compile(r"(?:[a-z]\w+::)*[a-z][a-z0-9+]+://", re.I)
_LINK = re.compile(r"::(?=\w+(?:://|::))")  # of a chain, such as zip://votes.csv::s3://bucket/all.zip
_ON_DISK = re.compile(r"^(?:file|local)://")
_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:]*:(?![0-9]+/)\S*?)@")  # a secret key may have a slash in it
_QUERY = re.compile(r"\?[^\s'\"]*=[^\s'\"]*")


def address_of(path: PathLike) -> str | None:
    """The address, unless this is a path on this machine."""
    return path if isinstance(path, str) and _ADDRESS.match(path) and not _ON_DISK.match(path) else None


def on_disk(path: PathLike) -> Path:
    return Path(_ON_DISK.sub("", path) if isinstance(path, str) else path)


def links_of(address: str) -> list[str]:
    return _LINK.split(address)


def inside(folder: PathLike, name: str) -> PathLike:
    if (address := address_of(folder)) is None:
        return on_disk(folder) / name
    links = links_of(address)
    at = next(place for place, link in enumerate(links) if "://" in link)
    links[at] = f"{links[at].removesuffix('/')}/{name}"
    return "::".join(links)


def beside(address: str, name: str) -> str:
    return f"{address.rstrip('/').rpartition('/')[0]}/{name}"


def has_login(address: str) -> bool:
    return _LOGIN.search(address) is not None


def shown(path: PathLike) -> str:
    """Without an address's login and query, where passwords and signatures go."""
    return str(path) if (address := address_of(path)) is None else _QUERY.sub("", _LOGIN.sub("", address))


def without_secrets(text: str, address: str) -> str:
    """A library's message, which may quote parts of the address, or a signed address of its own."""
    text = _QUERY.sub("", _LOGIN.sub("", text))
    for login in _LOGIN.findall(address):
        for secret in filter(None, re.split("[:/@]", login)):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text
