"""`--engine dask`: reaching a cluster, and the folder of Parquet parts that its workers write."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from crowdvote._cli.signals import shielding_children
from crowdvote._core.addresses import PathLike
from crowdvote._core.errors import CrowdvoteError, OptionError, require_choice
from crowdvote._core.parts import check_folder, scratch_beside, whole_folder
from crowdvote._core.progress import report_progress

if TYPE_CHECKING:
    from crowdvote._engine.choice import Evidence
    from crowdvote._model.results.outcomes import Outcomes
    from crowdvote._votes.dask_votes import DaskVotes
    from crowdvote._votes.job import Job
    from crowdvote._votes.tables.options import ReadOptions


def wants_dask(engine: str, scheduler: str | None) -> bool:
    require_choice("--engine", engine, ("local", "dask"))
    if scheduler is not None and engine != "dask":
        raise OptionError("--scheduler is for --engine dask. Add that, or leave it out.")
    if engine == "dask" and not all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))):
        raise OptionError('--engine dask needs the dask extra. In the clone, run: pip install ".[dask]"')
    return engine == "dask"


def check_output(output: str | None, inputs: list[str | None]) -> str:
    if output is None or not output.lower().endswith(".parquet"):
        raise OptionError("With --engine dask the workers write a folder of Parquet parts. Give -o NAME.parquet.")
    check_folder(output, inputs)
    return output


@contextmanager
def _dask_votes(
    paths: list[str], options: "ReadOptions", scheduler: str | None, scratch: PathLike, beside: list[str]
) -> "Iterator[DaskVotes | Job]":
    from distributed import Client, KilledWorker, LocalCluster

    from crowdvote._core.threads import usable_cores
    from crowdvote._read.partitions import read_partitions

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        finish_reading = read_partitions(paths, options, scratch, beside)
        report_progress("Reaching the cluster", 0)
        local = {"n_workers": usable_cores(), "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with shielding_children():
            target = scheduler or stack.enter_context(LocalCluster(silence_logs=logging.CRITICAL, **local))
        try:
            stack.enter_context(Client(target, timeout=10)).wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise OptionError(f"{scheduler}: no scheduler with a worker answers there ({error}). Check it.") from None
        try:
            yield finish_reading()
        except KilledWorker:
            raise CrowdvoteError(
                "Workers died repeatedly, most likely for want of memory. Add workers or memory."
            ) from None


@contextmanager
def opened(
    paths: list[str],
    options: "ReadOptions",
    evidence: "Evidence",
    on_dask: bool,
    scheduler: str | None,
    output: str | None,
    *beside: str | None,
) -> "Iterator[tuple[Any, Evidence, Any]]":
    """What `load_votes` gives, and on Dask a scratch folder: beside the output, or else in the working folder."""
    from crowdvote._engine.choice import load_votes
    from crowdvote._votes.kind import kind_of

    if not on_dask:
        yield *load_votes(paths, options, evidence, *beside), None
        return
    kind_of(options).require("dask")
    evidence.require_files()
    with (
        scratch_beside(output or "-") as scratch,
        _dask_votes(paths, options, scheduler, scratch, [*evidence.paths, *filter(None, beside)]) as votes,
    ):
        yield votes, evidence.read(options, votes), scratch


def write_parts(outcomes: "Outcomes", folder: str, scratch: PathLike, probabilities: bool) -> None:
    report_progress("Writing", 0)
    with whole_folder(folder, scratch) as draft:
        outcomes.write_items(cast(Path, draft), folder, probabilities)  # the workers take an address too
