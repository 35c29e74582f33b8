"""Files at an address, through fsspec. Whatever goes wrong there becomes one plain error."""

import os
import posixpath
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, Literal

from crowdvote._core.addresses import beside, has_login, links_of, shown, without_secrets
from crowdvote._core.errors import CrowdvoteError, InputError, OptionError, OutputError

_S3, _WEB = ("s3", "s3a"), ("http", "https")
_BUCKETS = (*_S3, "gs", "gcs", "az", "abfs", "abfss")  # an object appears there only when its upload is complete


def draft_name() -> str:
    return f".crowdvote-{secrets.token_hex(6)}"


def _impatience(protocol: str) -> dict[str, Any]:
    """By default botocore would try a dead endpoint for a long time. The user's own settings come first."""
    from fsspec.config import conf

    if protocol not in _S3 or os.environ.keys() & {"AWS_MAX_ATTEMPTS", "AWS_RETRY_MODE"}:
        return {}
    settings = {name: value for alias in _S3 for name, value in conf.get(alias, {}).get("config_kwargs", {}).items()}
    return {"config_kwargs": {"retries": {"mode": "standard", "total_max_attempts": 3}} | settings}


@dataclass(frozen=True)
class Stored:
    """A file or a folder. Only the address travels to a Dask worker, which has its own credentials."""

    address: str
    is_output: bool = False

    @property
    def protocol(self) -> str:
        return links_of(self.address)[-1].partition("://")[0]

    @property
    def is_on_web(self) -> bool:
        """A web server has no folders, and may not serve part of a file."""
        return self.protocol in _WEB and len(links_of(self.address)) == 1

    def _refusal(self, cause: str, advice: str) -> CrowdvoteError:
        error, done = (OutputError, "written") if self.is_output else (InputError, "read")
        return error(f"{shown(self.address)}: cannot be {done} ({cause}). {advice}")

    def connect(self) -> tuple[Any, str]:
        is_chain = len(links_of(self.address)) > 1
        if not find_spec("fsspec") or (self.protocol in (*_S3, *_WEB) and not find_spec("s3fs")):
            raise OptionError(
                f'{shown(self.address)}: an address needs the s3 extra. In the clone, run: pip install ".[s3]"'
            )
        if self.protocol in _S3 and has_login(self.address):
            raise self._refusal("the address holds credentials", "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
        if self.is_output and (is_chain or self.is_on_web):
            raise self._refusal("such an address is only for reading", "Choose another place.")
        import fsspec

        try:
            for link in links_of(self.address):
                fsspec.get_filesystem_class(link.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise OptionError(f"{shown(self.address)}: fsspec cannot open this kind of address ({error}).") from None
        options = _impatience(self.protocol)
        store, key = fsspec.url_to_fs(self.address, **({self.protocol: options} if is_chain else options))
        store.invalidate_cache()  # others write there too
        return store, key

    @contextmanager
    def reached(self) -> Iterator[tuple[Any, str]]:
        store, key = None, ""
        try:
            store, key = self.connect()
            yield store, key
        except (CrowdvoteError, MemoryError):
            raise
        except Exception as error:  # each store has errors of its own
            raise self._explanation(error, store, key) from None

    def _explanation(self, error: Exception, store: Any, key: str) -> CrowdvoteError:
        kind, bucket = type(error).__name__, key.partition("/")[0]
        if self.is_on_web and isinstance(error.__cause__, Exception):  # fsspec calls any failure there "not found"
            return self._explanation(error.__cause__, store, key)
        if isinstance(error, FileNotFoundError):
            with suppress(Exception):
                if self.protocol in _BUCKETS and len(links_of(self.address)) == 1 and not store.exists(bucket):
                    return self._refusal(f"there is no bucket {bucket}", "Check the address and the endpoint.")
            return self._refusal("there is no such file or folder", "Check the address.")
        cause = without_secrets(str(getattr(error, "strerror", None) or error), self.address)
        cause = cause.partition("\n")[0].rstrip(".") or kind
        if isinstance(error, PermissionError) or "Credential" in kind:
            return self._refusal(f"access is refused: {cause}", "Check the credentials, and what they allow.")
        if isinstance(error, ConnectionError | TimeoutError) or "Connect" in kind or "Timeout" in kind:
            return self._refusal(f"the store does not answer: {cause}", "Check the endpoint and the network.")
        return self._refusal(cause, "Check the address and the store's settings.")

    def identity(self) -> str:
        """The same for every spelling of the address, such as s3a:// for s3://."""
        with Stored(links_of(self.address)[-1]).reached() as (store, key):
            return f"{type(store).__name__}:{posixpath.normpath(key).strip('/')}"  # some servers read a//b as a/b

    def kind(self, *, required: bool = False) -> Literal["file", "folder"] | None:
        with self.reached() as (store, key):
            try:
                return "file" if self.is_on_web or store.info(key)["type"] != "directory" else "folder"
            except FileNotFoundError:
                if required:
                    raise
                return None

    def files(self) -> list[str]:
        """The paths within this folder, at any depth."""
        with self.reached() as (store, key):
            found = (name.lstrip("/").removeprefix(key.strip("/")) for name in store.find(key))
            return [name.lstrip("/") for name in found if name and not name.endswith("/")]

    def head(self, size: int) -> bytes:
        with self.reached() as (store, key):
            return bytes(store.cat_file(key, start=0, end=size)) if store.size(key) else b""

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """For reading parts of the file. Nothing is read ahead."""
        with self.reached() as (store, key), store.open(key, "rb", cache_type="none") as stream:
            yield stream

    def download(self, target: Path) -> None:
        with self.reached() as (store, key):
            store.get_file(key, str(target))

    def download_files(self, names: Sequence[str], targets: Sequence[Path]) -> None:
        """Several at a time, as an export may have a small file per answer."""
        if names:
            with self.reached() as (store, key):
                store.get([f"{key.rstrip('/')}/{name}" for name in names], list(map(str, targets)))

    def upload(self, file: Path) -> None:
        """Whole or not at all."""
        if self.protocol in _BUCKETS:
            with self.reached() as (store, key):
                store.put_file(str(file), key)
            return
        draft = Stored(beside(self.address, draft_name()), is_output=True)
        try:
            with self.reached() as (store, key):
                from fsspec import AbstractFileSystem

                store.put_file(str(file), draft_key := draft.connect()[1])
                # fsspec's fallback for a move is a copy that takes brackets and stars in a name for a pattern.
                (store.cp_file if type(store).mv is AbstractFileSystem.mv else store.mv)(draft_key, key)
        finally:
            draft.discard()

    def write_bytes(self, content: bytes) -> None:
        with self.reached() as (store, key):
            store.pipe_file(key, content)

    def check_bucket(self) -> None:
        """Some servers make a missing bucket when it is written to, which would hide a slip in its name."""
        with self.reached() as (store, key), suppress(PermissionError):  # the user's rights may be for a prefix
            if self.protocol in _BUCKETS:
                store.info(key.partition("/")[0])

    def try_writing(self) -> None:
        self.check_bucket()
        with self.reached() as (store, key):
            store.pipe_file(trial := f"{key.rstrip('/').rpartition('/')[0]}/{draft_name()}", b"")
            store.rm_file(trial)

    def make_folder(self) -> None:
        if self.protocol not in _BUCKETS:  # which have no folders, and would make the bucket
            with self.reached() as (store, key):
                store.makedirs(key, exist_ok=True)

    def copy_files(self, names: Sequence[str], origin: "Stored") -> None:
        """Into this folder, from another in the same store. The bytes stay there."""
        with self.reached() as (store, key):
            origins, targets = ([f"{top}/{name}" for name in names] for top in (origin.connect()[1], key))
            store.copy(origins, targets, on_error="raise")

    def remove(self, names: Sequence[str] | None = None) -> None:
        """This file, or these files of this folder. One by one, as `rm` would take a name for a pattern."""
        with self.reached() as (store, key):
            for object_key in [key] if names is None else (f"{key.rstrip('/')}/{name}" for name in names):
                store.rm_file(object_key)

    def discard(self) -> None:
        """Remove a draft if the store allows. A failure here must not hide the one that led to it."""
        with suppress(CrowdvoteError):
            if (kind := self.kind()) is not None:
                self.remove(self.files() if kind == "folder" else None)
            if kind == "folder" and self.protocol not in _BUCKETS:
                with self.reached() as (store, key):
                    store.rm(key, recursive=True)
