"""An output that is a folder of Parquet parts, which no reader may take for whole while it is not."""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crowdvote._core.addresses import PathLike, address_of, beside, inside, on_disk, shown
from crowdvote._core.errors import OutputError, with_flags
from crowdvote._core.files import check_outputs, explained, holds, kind_of_output, make_folder, real_path, try_writing
from crowdvote._core.stores import Stored, draft_name

# A store cannot rename a folder. While the parts arrive, this file is among them: it is not Parquet, so it stops
# every reader. They would pass over a name that starts with _ or a dot.
INCOMPLETE = "incomplete.parquet"
_PART = re.compile(r"part-([0-9]{5,})\.parquet")


def part_name(number: int) -> str:
    return f"part-{number:05}.parquet"


def names_in(folder: PathLike) -> list[str]:
    if address := address_of(folder):
        return Stored(address, is_output=True).files()
    return [entry.name + ("/" if entry.is_dir() else "") for entry in on_disk(folder).iterdir()]


def next_part(folder: PathLike) -> int:
    return max((int(part[1]) + 1 for part in map(_PART.fullmatch, names_in(folder)) if part), default=0)


def check_folder(folder: str, inputs: Iterable[PathLike | None]) -> None:
    with explained(folder):
        if kind_of_output(folder) != "folder":
            return check_outputs([folder], inputs)
        if any(holds(folder, path) or holds(path, folder) for path in inputs if path):
            raise OutputError(f"{shown(folder)}: this is also an input. Choose another name for the output.")
        if not all(_PART.fullmatch(name) or name == INCOMPLETE for name in names_in(folder)):
            raise OutputError(
                f"{shown(folder)}: this folder holds files that are not an earlier result. Choose another name."
            )
        try_writing(folder)


@contextmanager
def scratch_beside(output: str) -> Iterator[PathLike]:
    """A hidden folder that the workers can reach if they can reach the output."""
    address = address_of(output)
    scratch: PathLike = beside(address, draft_name()) if address else real_path(output).with_name(draft_name())
    try:
        make_folder(scratch)
        yield scratch
    finally:
        if address:
            Stored(str(scratch), is_output=True).discard()
        else:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def whole_folder(target: str, scratch: PathLike) -> Iterator[PathLike]:
    """Yield a draft folder in `scratch`, which takes the target's place only if the block ends without an error."""
    with explained(target):
        make_folder(draft := inside(scratch, "parts"))
        yield draft
        if address := address_of(target):
            return _publish(Stored(str(draft), is_output=True), Stored(address, is_output=True))
        path, earlier = real_path(target), on_disk(scratch) / "earlier"
        try:
            if path.exists():
                path.rename(earlier)
            on_disk(draft).rename(path)
        finally:
            if earlier.exists() and not path.exists():
                earlier.rename(path)


def _publish(draft: Stored, folder: Stored) -> None:
    parts = draft.files()
    if folder.kind() == "file":
        folder.remove()
    folder.make_folder()
    marker = Stored(str(inside(folder.address, INCOMPLETE)), is_output=True)
    marker.write_bytes(b"crowdvote has not finished writing this folder. If it has stopped, run it again.\n")
    try:
        folder.remove([name for name in folder.files() if _PART.fullmatch(name) and name not in parts])
        folder.copy_files(parts, draft)
        marker.remove()
    except OutputError as error:  # the marker stays, as copies may still be under way
        raise OutputError(f"{with_flags(error)} The folder holds {INCOMPLETE} until a run succeeds.") from None
