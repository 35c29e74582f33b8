"""Write pairs.csv: six simulated judges compare the answers of eight simulated systems to 60 prompts.

pairs-gold.csv has simulated "human" verdicts on about half of those comparisons.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

SYSTEMS = {"alder": 1.5, "birch": 1.0, "cedar": 0.6, "elm": 0.2, "fir": -0.1, "hazel": -0.6, "larch": -1.0, "oak": -1.6}
# Each judge's reliability, and the log-odds that it adds to the left answer.
JUDGES = {"j1": (1.1, 0), "j2": (1, 0), "j3": (0.9, 0), "j4": (1, 1.5), "j5": (1, -1), "j6": (0, 0)}
PROMPTS, PAIRS, TIE_WIDTH = 60, 3, 0.2


def main(folder: Path) -> None:
    rng, rows = np.random.default_rng(0), []
    people, gold = np.random.default_rng(1), []
    for prompt in range(1, PROMPTS + 1):
        quality = {name: strength + rng.normal(0, 0.3) for name, strength in SYSTEMS.items()}
        for left, right in rng.permutation(list(SYSTEMS))[: 2 * PAIRS].reshape(-1, 2).tolist():
            if people.random() < 0.5:
                lead = quality[left] - quality[right] + people.logistic()
                gold.append((f"p{prompt}", left, right, left if lead > 0 else right))
            for judge, (reliability, position) in JUDGES.items():
                lead = reliability * (quality[left] - quality[right]) + position + rng.logistic()
                winner = "tie" if abs(lead) < TIE_WIDTH else left if lead > 0 else right
                rows.append((f"p{prompt}", left, right, judge, winner))
    pl.DataFrame(rows, ["prompt", "left", "right", "annotator", "label"], orient="row").write_csv(folder / "pairs.csv")
    pl.DataFrame(gold, ["prompt", "left", "right", "label"], orient="row").write_csv(folder / "pairs-gold.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
