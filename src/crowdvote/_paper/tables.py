"""The paper's tables: a row per cell, with our value beside the printed one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.comparison import labels_of
from crowdvote._core import scores
from crowdvote._core.arrays import Array
from crowdvote._core.errors import quietly
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods import make_method
from crowdvote._paper import printed
from crowdvote._paper.experiments import BASES, EXTRAS, METRICS
from crowdvote._votes.gold import with_gold
from crowdvote._votes.votes import Votes
from crowdvote.datasets import Dataset
from crowdvote.metrics import imbalance_degree

_TIE_SEEDS = 20
Row = tuple[str, str, Any, Any]


def _frame(rows: list[Row]) -> pl.DataFrame:
    def shown(value: Any) -> str | None:
        if isinstance(value, list):
            return " ".join(map(str, value))
        return None if value is None else f"{round(value, 4):g}" if isinstance(value, float) else str(value)

    def gap(ours: Any, theirs: Any) -> float | None:
        return None if theirs is None or isinstance(ours, list) else round(float(ours - theirs), 4) + 0.0

    cells = [(row, column, shown(ours), shown(theirs), gap(ours, theirs)) for row, column, ours, theirs in rows]
    names = dict.fromkeys(["row", "column", "ours", "printed"], pl.String()) | {"difference": pl.Float64()}
    return pl.DataFrame(cells, schema=names, orient="row")


def _degrees(name: str, counts: list[int], theirs: float) -> list[Row]:
    return [
        (name, "ID_HE", imbalance_degree(counts, per_class=True), theirs),
        (name, "imbalance degree", imbalance_degree(counts), None),
    ]


def benchmark_sets() -> pl.DataFrame:
    rows: list[Row] = []
    for name, (counts, degree) in printed.BENCHMARK_SETS.items():
        rows += [(name, "items", sum(counts), printed.BENCHMARK_ITEMS[name]), *_degrees(name, counts, degree)]
    return _frame(rows)


def worked_example() -> pl.DataFrame:
    collector = printed.EXAMPLE_VOTES.split()
    votes = Votes.from_counts({label: [ballot.count(label) for ballot in collector] for label in "123"})
    with_printed_means = Votes.from_counts({"1": [54], "2": [31], "3": [15]})
    rows: list[Row] = []
    for name, labels in printed.EXAMPLE_LABELS.items():
        with quietly():
            result = make_method(name, ties="first").fit(with_printed_means).predict(votes)
        for place, ballot in enumerate(collector):
            rows.append((ballot, name, int(result.items["label"][place]), int(labels[place])))
            scores = zip(result.scores[place], printed.EXAMPLE_SCORES[name][place], strict=True)
            rows += [(ballot, f"{name} score {code}", *pair) for code, pair in enumerate(scores, 1)]
    return _frame(rows)


def crowd_sets(sets: Mapping[str, Dataset], extras: bool) -> pl.DataFrame:
    rows: list[Row] = []
    for name, data in sets.items():
        items, classes, sizes, degree, annotators, per_item, per_annotator = printed.PAPER_SETS[name]
        votes = Votes.from_long(data.votes.to_table())  # this table counts a repeated answer once
        counts = data.gold["label"].value_counts().sort("label")["count"].to_list()
        rows += [
            (name, "items", votes.n_items, items),
            (name, "classes", votes.n_classes, classes),
            (name, "class counts", counts, sizes),
            *_degrees(name, counts, degree),
            (name, "annotators", votes.n_annotators, annotators),
            (name, "votes per item", len(votes) / votes.n_items, per_item),
            (name, "votes per annotator", len(votes) / votes.n_annotators, per_annotator),
        ]
    return _frame(rows)


def _columns(weights: str, extras: bool) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each column's title, method and options. The printed MD and MrD give a tie to the first class."""
    ties = {base: "first" if base in ("md", "mrd") else "random" for base in BASES}
    for base in BASES:
        yield base, base, {"ties": ties[base]}
    for base in BASES:
        yield f"wmv+{base}", "wmv", {"ties": ties[base], "base": base, "weights": weights}
    for name in EXTRAS if extras else ():
        yield name, name, {"ties": "random"} | ({"goal": "balanced"} if name == "auto" else {})


def _scored(
    theirs: Mapping[str, tuple[float, ...]],
    score: Callable[[Array], Array],
    weights: str,
    sets: Mapping[str, Dataset],
    extras: bool,
) -> pl.DataFrame:
    rows: list[Row] = []
    for name, data in sets.items():
        votes = with_gold(data.votes, data.gold)
        truth, crowd = np.asarray(votes.gold), LocalCrowd(replace(votes, gold=None))
        for place, (title, method, options) in enumerate(_columns(weights, extras)):
            counts = np.zeros((votes.n_classes, votes.n_classes + 1))
            for seed in range(_TIE_SEEDS if options["ties"] == "random" and method != "auto" else 1):
                model = make_method(method, seed=seed, **options)
                counts += scores.confusion(truth[truth >= 0], labels_of(model, crowd)[truth >= 0], votes.n_classes)
            rows.append((name, title, float(score(counts)), theirs[name][place] if place < 2 * len(BASES) else None))
    for title, *_ in _columns(weights, extras):
        _, _, ours, others = zip(*(row for row in rows if row[1] == title), strict=True)
        rows.append(("average", title, float(np.mean(ours)), None if None in others else float(np.mean(others))))
    return _frame(rows)


TABLES = {"table1": benchmark_sets, "supplement-table1": worked_example}
REAL_TABLES: dict[str, Callable[[Mapping[str, Dataset], bool], pl.DataFrame]] = {
    "table2": crowd_sets,
    "table3": partial(_scored, printed.A_MEAN, METRICS["a_mean"], "row"),
    "supplement-table2": partial(_scored, printed.MACRO_F1, METRICS["macro_f1"], "precision"),
    "supplement-table3": partial(_scored, printed.MACRO_AUC, METRICS["macro_auc"], "precision"),
}
