"""Dask tasks that share a value, and that add up on the workers."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import dask

from crowdvote._engine.crowd import Statistics, add_up

_FAN_IN = 8


class _Parcel:
    """Hides a value from Dask, which would otherwise search and hash it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value


def shared(value: Any) -> Any:
    """A task that gives `value`: sent once to each worker and, unlike scattered data, not lost with one."""
    return dask.delayed(_Parcel.open)(_Parcel(value))


def compute(*tasks: Any) -> tuple[Any, ...]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the parameters are meant to travel this way
        return tuple(dask.compute(*tasks))


def reduce_tasks(combine: Callable[..., Any], tasks: Sequence[Any]) -> Any:
    """Combine on the workers, in a tree whose shape does not depend on where or when a task runs."""
    while len(tasks) > 1:
        tasks = [dask.delayed(combine)(*tasks[start : start + _FAN_IN]) for start in range(0, len(tasks), _FAN_IN)]
    return compute(tasks[0])[0]


def add_statistics(*parts: Statistics) -> Statistics:
    return add_up(parts)


def on_shards(shards: Sequence[Any], work: Callable[..., Any], argument: Any) -> list[Any]:
    """A task per shard, for work(shard, argument)."""
    argument_task = shared(argument)
    return [dask.delayed(work)(shard, argument_task) for shard in shards]
