"""Write judges.csv and judges-gold.csv: simulated model judges score five systems, and simulated people check a few."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

QUALITY = {"atlas": 3.8, "birch": 3.0, "cedar": 3.4, "delta": 2.4, "ember": 3.1}
FLATTERY = {"birch": 1.1}  # every judge overrates this system's long answers
LENIENCY = {"judge-a": 0.4, "judge-b": 0.1, "judge-c": -0.2}
PROMPTS, CHECKED = 60, 10


def main(folder: Path) -> None:
    rng, votes, gold = np.random.default_rng(0), [], []
    checked = rng.choice(PROMPTS, CHECKED, replace=False)
    for prompt in range(PROMPTS):
        ease = rng.normal(0, 0.5)
        for system, quality in QUALITY.items():
            truth = int(np.clip(round(quality + ease + rng.normal(0, 0.7)), 1, 5))
            if prompt in checked:
                gold.append((f"p{prompt}", system, truth))
            for judge, leniency in LENIENCY.items():
                score = truth + leniency + FLATTERY.get(system, 0) + rng.normal(0, 0.4)
                votes.append((f"p{prompt}", system, judge, int(np.clip(round(score), 1, 5))))
    pl.DataFrame(votes, ["prompt", "system", "judge", "score"], orient="row").write_csv(folder / "judges.csv")
    pl.DataFrame(gold, ["prompt", "system", "label"], orient="row").write_csv(folder / "judges-gold.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
