"""Refusing work that cannot fit in memory, before it starts."""

import os
from contextlib import suppress
from pathlib import Path

from crowdvote._core.errors import OptionError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def usable_bytes() -> float:
    """The least of the machine's memory, a container's and this process's limit. Infinite where none is known."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError, ImportError):  # not on Windows
        import resource

        limits += [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(values: float, what: str, remedy: str) -> None:
    """`values` are of 8 bytes each."""
    if values > 2**24 and 8 * values > (usable := usable_bytes()):
        raise OptionError(
            f"{what} would need about {values / 2**27:,.1f} GiB, and there are {usable / 2**30:,.1f}. {remedy}"
        )
