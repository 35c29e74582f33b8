"""Score `auto` with its constants chosen without the family of sets being scored, and with each part removed.

For each family in turn, the blend is chosen on the other families by accuracy, and then the tempering by calibration
error.
"""

import argparse
import warnings
from collections import Counter
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import polars as pl
from accuracy import show
from default import real_sets, summarise_without_gold, without_gold

import crowdvote as cv
from crowdvote._engine.fitting import classes

BLENDS = [(("ANCHOR", a), ("HALVING_CORRELATION", b)) for a, b in product((0.25, 0.5, 0.75), (0.003, 0.01, 0.03))]
TEMPERINGS = [
    (("TEMPERING_PER_CORRELATION", a), ("MOST_TEMPERING", b)) for a, b in product((3, 6, 12), (0.7, 0.8, 0.9))
]
REMOVALS = {
    "nothing": (),
    "the skills": (("MOST_WEIGHT", 1.0), ("HALVING_CORRELATION", 1e9)),
    "the confusion matrices": (("MOST_WEIGHT", 0.0),),
    "the anchor": (("ANCHOR", 0.0),),
    "tempering": (("MOST_TEMPERING", 0.0),),
    "the overlap": (("_overlap", lambda *_: 0.0),),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = real_sets(parser.parse_args().data)

    @cache
    def scores(settings: tuple) -> pl.DataFrame:
        with ExitStack() as patches:
            for name, value in settings:
                patches.enter_context(patch.object(classes, name, value))
            return without_gold(sets)

    def choose(family: str) -> tuple:
        def figure(settings: tuple, name: str) -> float:
            return summarise_without_gold(scores(settings).filter(pl.col("family") != family))[name]

        blend = max(BLENDS, key=lambda blend: figure(blend, "accuracy"))
        return min((blend + tempering for tempering in TEMPERINGS), key=lambda both: figure(both, "calibration_error"))

    chosen = {family: choose(family) for family in {real.row["family"] for real in sets}}
    for settings, families in Counter(chosen.values()).most_common():
        print(f"Chosen without each of {families} families: {dict(settings)}")
    left_out = pl.concat(scores(settings).filter(family=family) for family, settings in chosen.items())
    show(pl.DataFrame(summarise_without_gold(left_out)), 4)
    show(pl.DataFrame([{"removed": part} | summarise_without_gold(scores(REMOVALS[part])) for part in REMOVALS]), 4)


if __name__ == "__main__":
    main()
