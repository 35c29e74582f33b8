"""Score `auto` with its settings chosen without the family of sets being scored, and with each part removed.

For each family in turn, three searches run on the other families, each from the choice before it: the annotator model
by accuracy with and without copies, the doubt by calibration error, and the correction by accuracy less calibration
error with 30 and 100 gold items.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import polars as pl
from accuracy import show
from default import real_sets, summarise_with_gold, summarise_without_gold, with_gold, without_gold

import crowdvote as cv
from crowdvote._fitting.pooled import Pooling
from crowdvote._methods.auto.settings import Settings

MODELS = [
    {"pooling": Pooling(skill, habit, confusion), "copies": copies}
    for skill, habit, confusion, copies in product((2, 5), (15, 30), (30, 50), (0.3, 0.45))
]
DOUBTS = [{"tempering": times, "doubt_on_dissent": share} for times, share in product((1, 2, 3), (0.5, 0.75, 1.0))]
CORRECTIONS = [{"widths": widths} for widths in ((0.05, 0.2, 0.8), (0.1, 0.3, 1.0), (0.1, 0.4, 1.6))]
REMOVALS = {
    "nothing": {},
    "finding copies": {"copies": 0},
    "skill": {"pooling": replace(Pooling(), skill=1e9)},
    "habits": {"pooling": replace(Pooling(), habit=1e9)},
    "pooling of confusions": {"pooling": replace(Pooling(), confusion=0.5)},
    "the anchor and the doubt": {"anchors": False},
    "tempering": {"tempering": 1e-9},
    "doubt on dissent": {"doubt_on_dissent": 0},
    "the correction": {"widths": ()},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--only", choices=["search", "removals"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = real_sets(arguments.data)

    def scores(settings: Settings, given: int, name: str) -> pl.DataFrame | None:
        unused = {"doubt_on_dissent": 0} if given and settings.widths else {} if given else {"widths": ()}
        return measured(replace(settings, **unused), given, name)

    @cache
    def measured(settings: Settings, given: int, name: str) -> pl.DataFrame | None:
        cv.Auto._settings, own = settings, [one for one in sets if one.name == name]
        if given and len(own[0].gold) < 200:
            return None
        return with_gold(own, given, arguments.draws) if given else without_gold(own)

    def table(settings: Settings, given: int, names: list[str]) -> pl.DataFrame:
        return pl.concat([rows for name in names if (rows := scores(settings, given, name)) is not None])

    def choose(names: list[str]) -> Settings:
        def mean(settings: Settings, merit: pl.Expr, sizes: tuple[int, ...]) -> float:
            return sum(table(settings, given, names).select(merit.mean()).item() for given in sizes)

        best, error = Settings(), pl.col("calibration_error")
        searches = [
            (MODELS, pl.col("accuracy") + pl.col("with copies"), (0,)),
            (DOUBTS, -error, (0,)),
            (CORRECTIONS, pl.col("accuracy") - error, (30, 100)),
        ]
        for changes, merit, sizes in searches:
            merits = {settings: mean(settings, merit, sizes) for settings in (replace(best, **own) for own in changes)}
            best = max(merits, key=merits.__getitem__)
        return best

    def summary(settings_of: dict[str, Settings], sizes: tuple[int, ...]) -> dict[str, float]:
        row = {}
        for given in sizes:
            parts = [scores(own, given, name) for name, own in settings_of.items()]
            rows = pl.concat([part for part in parts if part is not None])
            figures = summarise_with_gold(rows) if given else summarise_without_gold(rows)
            row |= {f"{given} gold: {name}": value for name, value in figures.items() if name != "mv"}
        return row

    def show_rows(rows: dict[str, dict[str, float]]) -> None:
        show(pl.DataFrame(list(rows.values())).transpose(include_header=True, column_names=list(rows)), 4)

    family_of = {own.name: own.row["family"] for own in sets}
    if arguments.only != "removals":
        chosen = {
            family: choose([name for name, own in family_of.items() if own != family])
            for family in set(family_of.values())
        }
        for settings, families in Counter(chosen.values()).most_common():
            print(f"Chosen without each of {families} families: {settings}")
        left_out = {name: chosen[family] for name, family in family_of.items()}
        show_rows({"family left out": summary(left_out, (0, 30, 100))})
    if arguments.only != "search":
        removed = {part: dict.fromkeys(family_of, replace(Settings(), **change)) for part, change in REMOVALS.items()}
        show_rows({part: summary(settings_of, (0, 100)) for part, settings_of in removed.items()})


if __name__ == "__main__":
    main()
