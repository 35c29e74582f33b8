"""The simulated crowds that the speed benchmarks share."""

from pathlib import Path

import polars as pl

import crowdvote as cv
from crowdvote._read.write import write_batches


def write_crowd(folder: Path, votes: int, ids: str = "string", annotators: int = 2000) -> tuple[Path, Path]:
    """5 votes per item in 5 classes, shuffled within each batch of half a million. Returns the votes and the gold."""
    paths = tuple(folder / f"{name}-{votes}-{ids}.parquet" for name in ("votes", "gold"))
    if paths[1].exists():
        return paths
    crowd = cv.simulate(
        items=votes // 5, annotators=annotators, votes_per_item=5, relevance=8, class_distribution=[3, 2, 2, 2, 1]
    )

    def named(table: pl.DataFrame) -> pl.DataFrame:
        as_text = [pl.format(name + "_{}", name).alias(name) for name in table.columns if ids == "string"]
        return table.with_columns(as_text).sample(fraction=1, shuffle=True, seed=0)

    write_batches(map(named, crowd.batches()), paths[0])
    named(crowd.gold).write_parquet(paths[1])
    return paths
