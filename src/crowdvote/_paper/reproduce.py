"""Writing the chosen figures and tables to a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from crowdvote import datasets
from crowdvote._core.drawing import image_of
from crowdvote._core.errors import InputError, quietly, require_choice, require_number, warn, with_flags
from crowdvote._core.files import check_outputs, make_folder, whole_file
from crowdvote._core.progress import report_progress
from crowdvote._paper.experiments import cells_of, run_cell
from crowdvote._paper.figures import FIGURES, draw_figure
from crowdvote._paper.tables import REAL_TABLES, TABLES
from crowdvote._paper.workers import run_all, start_workers
from crowdvote._read.write import write_table

NAMES = (*FIGURES, *TABLES, *REAL_TABLES)


def _real_sets(data: Path | None) -> dict[str, datasets.Dataset]:
    sets: dict[str, datasets.Dataset] = {}
    for name in datasets.NAMES:
        report_progress("Loading data sets", len(sets), len(datasets.NAMES))
        sets[name] = datasets.load(name, duplicates="keep", folder=data)
    return sets


def _render(
    task: tuple[str, pl.DataFrame | None], sets: dict[str, datasets.Dataset], extras: bool
) -> tuple[pl.DataFrame, bytes | None]:
    name, numbers = task
    if numbers is not None:
        return numbers, image_of(draw_figure(FIGURES[name], numbers), "png")
    with quietly():
        return TABLES[name]() if name in TABLES else REAL_TABLES[name](sets, extras), None


def reproduce(
    names: Sequence[str], folder: Path, data: Path | None, replications: int, extras: bool, seed: int
) -> list[str]:
    """Write each name's CSV, and its image if it is a figure. Returns the names written."""
    for name in names:
        require_choice("A name", name, NAMES)
    require_number("seed", seed, 0, whole=True)
    wanted = list(dict.fromkeys(names or NAMES))
    sets: dict[str, datasets.Dataset] = {}
    if real := [name for name in wanted if name in REAL_TABLES]:
        try:
            sets = _real_sets(data)
        except InputError as error:
            if data is not None or real == wanted:
                raise
            warn(f"Left out {', '.join(real)}, for want of the real data sets. {with_flags(error)}")
            wanted = [name for name in wanted if name not in real]
    make_folder(folder)
    check_outputs(folder / f"{name}.csv" for name in wanted)
    experiments = sorted({needed for name in wanted if name in FIGURES and (needed := FIGURES[name].experiment)})
    cells = [cell for experiment in experiments for cell in cells_of(experiment)]
    with start_workers() as pool:
        parts = run_all(
            pool, partial(run_cell, replications=replications, extras=extras, seed=seed), cells, "Simulating"
        )
        runs = pl.concat(parts, rechunk=True) if parts else pl.DataFrame()
        tasks = [(name, FIGURES[name].numbers(runs) if name in FIGURES else None) for name in reversed(wanted)]
        outputs = run_all(pool, partial(_render, sets=sets, extras=extras), tasks, "Drawing")
    for (name, _), (numbers, image) in zip(tasks, outputs, strict=True):
        write_table(numbers, folder / f"{name}.csv")
        if image is not None:
            with whole_file(folder / f"{name}.png") as draft:
                draft.write_bytes(image)
    return wanted
