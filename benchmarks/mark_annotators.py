"""On real spans and boxes: how often the intervals of agreement hold, and how well annotators are judged without gold.

python benchmarks/mark_annotators.py DATA [--runs 200]
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr

import crowdvote as cv

FIGURES = {"misses": "missed", "invents": "invented", "mislabels": "mislabelled", "loose edges": "iou"}
SIZES = (20, 100)


def coverage(votes: pl.DataFrame, kind: str, size: int, runs: int) -> list[float]:
    """For exact and overlap F1: the share of samples of items whose interval holds the whole set's value."""
    truth, items = cv.agreement.table(votes, kind=kind, resamples=0)["estimate"], votes["item"].unique().sort()
    held = []
    for seed in range(runs):
        drawn = items.sample(size, with_replacement=True, seed=seed).to_frame().with_row_index("draw")
        sample = drawn.join(votes, "item").drop("item").rename({"draw": "item"})
        found = cv.agreement.table(sample, kind=kind, seed=seed)
        held.append(((found["low"] <= truth) & (truth <= found["high"])).fill_null(False).to_list())
    return np.mean(held, axis=0).tolist()


def judged(votes: pl.DataFrame, gold: pl.DataFrame, kind: str) -> dict[str, float]:
    """Rank correlations between the figures without gold and with it, and how many flags the gold bears out."""
    votes = votes.join(gold, "item", "semi")
    blind, right = (cv.aggregate(votes, kind=kind, gold=known).annotators for known in (None, gold))
    is_judged = blind["flag"].ne_missing("too few votes")
    blind, right = blind.filter(is_judged), right.filter(is_judged)
    row = {"annotators": len(blind), "flagged": blind["flag"].count(), "borne_out": 0}
    for flag, name in FIGURES.items():
        own = right[name] * (-1 if name == "iou" else 1)
        row["borne_out"] += (own > own.median()).filter(blind["flag"] == flag).sum()
    for name in ("f1", *FIGURES.values()):
        both = pl.DataFrame({"blind": blind[name], "right": right[name]}).drop_nulls()
        row[name] = spearmanr(*both)[0] if min(column.n_unique() for column in both) > 1 else None
    return row | {"f1_excess": (blind["f1"] - right["f1"]).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with spans/ and boxes/")
    parser.add_argument("--runs", type=int, default=200, help="samples of each size")
    options, rows = parser.parse_args(), []
    for kind in ("spans", "boxes"):
        for folder in sorted((options.data / kind).iterdir()):
            votes, gold = (
                pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None) for name in ("labels", "gold")
            )
            row = {"set": folder.name} | judged(votes, gold, kind)
            # A set of few items has little variety, which would make the test too easy.
            for size in SIZES if options.runs and votes["item"].n_unique() >= max(SIZES) else ():
                row[f"exact_{size}"], row[f"overlap_{size}"] = coverage(votes, kind, size, options.runs)
            rows.append(row)
    with pl.Config(tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
