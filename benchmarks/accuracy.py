"""Score methods on a folder of data sets, each a subfolder with labels.csv and gold.csv.

Rows are shuffled, no fit sees the gold, and a tie among t classes earns 1/t.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import crowdvote as cv
from crowdvote._core.arrays import leaders
from crowdvote._methods import FOR_CLASSES

CONTESTANTS = {"auto, balanced": {"goal": "balanced"}} | {name: {"method": name} for name in FOR_CLASSES}


def calibration_error(confidence, right, bins=10):
    """The gap between confidence and accuracy in equal-width bins, weighted by their sizes."""
    gaps = np.bincount(np.minimum((confidence * bins).astype(int), bins - 1), confidence - right)
    return float(np.abs(gaps).sum() / len(right))


def table_of(folder: Path, name: str) -> Path:
    """NAME.csv, which may be gzipped."""
    return next(folder.glob(f"{name}.csv*"))


def load(folder: Path) -> tuple[cv.Votes, pl.DataFrame]:
    rows = cv.read(table_of(folder, "labels"), label="label").to_table().sample(fraction=1, shuffle=True, seed=0)
    return cv.Votes.from_long(rows), pl.read_csv(table_of(folder, "gold"), infer_schema=False)


def score(result: cv.Consensus, gold: pl.DataFrame) -> dict[str, float]:
    both = result.items.with_row_index().join(gold, on="item", suffix="_true")
    leading = leaders(result.scores[both["index"]])
    is_true = both["label_true"].to_numpy()[:, None] == np.array(result.classes, dtype=object)
    both = both.with_columns(credit=(leading & is_true).sum(axis=1) / leading.sum(axis=1))
    return {
        "accuracy": both["credit"].mean(),
        "a_mean": both.group_by("label_true").agg(pl.col("credit").mean())["credit"].mean(),
        "confidence": both["confidence"].mean(),
        "calibration_error": calibration_error(both["confidence"].to_numpy(), both["credit"].to_numpy()),
    }


def score_folder(folder: Path, names: list[str]) -> pl.DataFrame:
    rows = []
    for labels in sorted(folder.glob("*/labels.csv")):
        votes, gold = load(labels.parent)
        for name in names:
            scores = score(cv.aggregate(votes, **CONTESTANTS[name]), gold)
            rows.append({"dataset": labels.parent.name, "method": name} | scores)
    return pl.DataFrame(rows)


def summarise(scores: pl.DataFrame) -> pl.DataFrame:
    majority = scores.filter(method="mv").select("dataset", mv="accuracy")
    return (
        scores.join(majority, on="dataset", maintain_order="left")
        .group_by("method", maintain_order=True)
        .agg(
            pl.col("accuracy", "a_mean").mean(),
            a_mean_paper_sets=pl.col("a_mean").filter(pl.col("dataset").is_in(cv.datasets.NAMES)).mean(),
            calibration_error=pl.col("calibration_error").mean(),
            worst_against_mv=(pl.col("accuracy") - pl.col("mv")).min(),
        )
    )


def show(table: pl.DataFrame, digits: int = 3) -> None:
    style = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, float_precision=digits, **style):
        print(table, end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=CONTESTANTS, default=list(CONTESTANTS))
    parser.add_argument("-o", "--output", type=Path, help="a CSV file for every set's scores")
    arguments = parser.parse_args()
    if not any(arguments.folder.glob("*/labels.csv")):
        parser.error(f"{arguments.folder} has no <set>/labels.csv")
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    scores = score_folder(arguments.folder, list(dict.fromkeys([*arguments.methods, "mv"])))
    if arguments.output:
        scores.write_csv(arguments.output)
    show(summarise(scores))


if __name__ == "__main__":
    main()
