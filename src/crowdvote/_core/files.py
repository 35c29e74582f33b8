"""Writing a file whole or not at all, on this machine or at an address."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from crowdvote._core.addresses import PathLike as PathLike
from crowdvote._core.addresses import address_of, on_disk, shown
from crowdvote._core.errors import OutputError
from crowdvote._core.stores import Stored, draft_name


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    sources = [source for source in inputs if source is not None]
    taken: set[str] = set()
    for output in (output for output in outputs if output is not None):
        with explained(output):
            if (kind := kind_of_output(output)) == "folder" or (address_of(output) and str(output).endswith("/")):
                raise OutputError(f"{shown(output)}: this is a folder. Give the name of a file.")
            if kind is not None and any(holds(source, output) for source in sources):
                raise OutputError(f"{shown(output)}: this is also an input. Choose another name for the output.")
            if identity(output) in taken:
                raise OutputError(f"{shown(output)}: two outputs have this name. Give each its own.")
            taken.add(identity(output))
            try_writing(output)


def kind_of_output(output: PathLike) -> str | None:
    if address := address_of(output):
        return Stored(address, is_output=True).kind()
    path = real_path(output)
    return "folder" if path.is_dir() else "file" if on_disk(output).exists() else None


def try_writing(output: PathLike) -> None:
    if address := address_of(output):
        return Stored(address, is_output=True).try_writing()
    if not (path := on_disk(output)).parent.is_dir():
        raise OutputError(f"{path}: there is no folder {path.parent}. Create it or write elsewhere.")
    trial = _draft_of(path)
    trial.touch()
    trial.unlink()


def real_path(path: PathLike) -> Path:
    with suppress(FileNotFoundError, NotADirectoryError):
        on_disk(path).stat()  # for a loop of links, `resolve` has no OSError
    return on_disk(path).resolve()


def identity(path: PathLike) -> str:
    return Stored(address).identity() if (address := address_of(path)) else os.path.realpath(on_disk(path))


def holds(source: PathLike, path: PathLike) -> bool:
    """Whether `path` is `source`, or is in that folder. The source - is whatever standard input comes from."""
    if bool(address_of(source)) != bool(address_of(path)):
        return False
    if address_of(source):
        return f"{identity(path)}/".startswith(f"{identity(source)}/")
    try:
        is_same = os.path.samestat(*(_status(file) for file in (source, path)))
    except (OSError, ValueError, AttributeError):  # one of them is not there
        return False
    return is_same or Path(identity(path)).is_relative_to(identity(source))


def _status(path: PathLike) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if path == "-" else on_disk(path).stat()


def _draft_of(path: Path) -> Path:
    return path.with_name(f"{draft_name()}.part{path.suffix}")


@contextmanager
def explained(output: PathLike) -> Iterator[None]:
    try:
        yield
    except OutputError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(f"{shown(output)}: cannot be written ({cause}). Choose another place.") from None


@contextmanager
def whole_file(target: PathLike) -> Iterator[Path]:
    """Yield a draft path on this machine, which takes the target's place only if the block ends without an error."""
    with explained(target):
        if address := address_of(target):
            stored = Stored(address, is_output=True)
            stored.check_bucket()
            with tempfile.TemporaryDirectory(prefix="crowdvote-") as folder:
                yield (draft := Path(folder, f"draft{PurePosixPath(shown(address)).suffix}"))
                stored.upload(draft)
            return
        path = real_path(target)
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OutputError(f"{target}: this is a device or a pipe. Name a file, or leave out the output.")
        draft = _draft_of(path)
        try:
            yield draft
            if path.is_file():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def local_copy(path: PathLike) -> Iterator[Path]:
    """The file on this machine, fetched if it is at an address."""
    if (address := address_of(path)) is None:
        yield on_disk(path)
        return
    with tempfile.TemporaryDirectory(prefix="crowdvote-") as folder:
        Stored(address).download(copy := Path(folder, "copy"))
        yield copy


def make_folder(folder: PathLike) -> None:
    if address := address_of(folder):
        return Stored(address, is_output=True).make_folder()
    with explained(folder):
        on_disk(folder).mkdir(parents=True, exist_ok=True)
