"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crowdvote._core.errors import OutputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    sources = [Path(source) for source in inputs if source is not None and os.path.exists(source)]  # noqa: PTH110
    taken: set[Path] = set()
    for path in (Path(output) for output in outputs if output is not None):
        with _explained(path):
            if not path.parent.is_dir():
                raise OutputError(f"{path}: there is no folder {path.parent}. Create it or write elsewhere.")
            if path.is_dir():
                raise OutputError(f"{path}: this is a folder. Give the name of a file.")
            if path.exists() and any(holds(source, path) for source in sources):
                raise OutputError(f"{path}: this is also an input. Choose another name for the output.")
            if path.resolve() in taken:
                raise OutputError(f"{path}: two outputs have this name. Give each its own.")
            taken.add(path.resolve())
            trial = _draft_of(path)
            trial.touch()
            trial.unlink()


def holds(source: Path, path: Path) -> bool:
    return path.samefile(source) or path.resolve().is_relative_to(source.resolve())


def _draft_of(path: Path) -> Path:
    return path.with_name(f".crowdvote-{secrets.token_hex(6)}.part{path.suffix}")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OutputError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise OutputError(f"{path}: cannot be written ({cause}). Choose another place.") from None


@contextmanager
def whole_file(target: PathLike) -> Iterator[Path]:
    """Yield a draft path, which takes the target's place only if the block ends without an error."""
    path = Path(target).resolve()
    with _explained(Path(target)):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise OutputError(f"{target}: this is a device or a pipe. Name a file, or leave out the output.")
        draft = _draft_of(path)
        try:
            yield draft
            if path.is_file():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            if draft.is_dir():
                shutil.rmtree(draft, ignore_errors=True)
            else:
                draft.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
