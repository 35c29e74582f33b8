"""The simulated experiments: a row of scores per crowd and method."""

import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import product

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.comparison import labels_of
from crowdvote._analysis.planning.simulation import simulate
from crowdvote._core import scores
from crowdvote._core.arrays import Array
from crowdvote._core.errors import quietly
from crowdvote._engine.local import LocalCrowd
from crowdvote._methods import make_method
from crowdvote._methods.weighted import WeightedVote
from crowdvote._paper.printed import BENCHMARK_SETS

BASES = ("mv", "md", "mrd", "kmeans")
EXTRAS = ("wmd", "wmrd", "auto")
METRICS = {"a_mean": scores.a_mean, "macro_f1": scores.macro_f1_harmonic, "macro_auc": scores.macro_auc}
SYNTHETIC = "synthetic"
_STEPS = (0.0, 0.25, 0.5, 0.75, 1.0)
_ITEMS, _CLASSES = 1000, 5
BIAS_SCENARIOS = {"no bias": (0.0, 0), "bias to the largest class": (0.75, 0), "bias to the smallest class": (0.75, 4)}


@dataclass(frozen=True)
class Cell:
    """One setting. Its crowds share `replications` ground truths, or a benchmark set's one."""

    experiment: str
    domain: str
    annotators: int
    relevance: int
    bias_degree: float
    biased_share: float
    scenario: str = ""
    imbalance: float = 1.0  # the largest class over the smallest


def cells_of(experiment: str) -> list[Cell]:
    if experiment == "imbalance":
        settings = product(BIAS_SCENARIOS.items(), (1, 2, 5, 10, 20, 50))
        return [Cell(experiment, SYNTHETIC, 6, 5, degree, 1.0, name, ratio) for (name, (degree, _)), ratio in settings]
    biases = [(step, 1.0) if experiment == "bias" else (0.75, step) for step in _STEPS]
    grid = product((SYNTHETIC, *BENCHMARK_SETS), (6, 12, 18), (5, 7), biases)
    return [Cell(experiment, domain, annotators, relevance, *bias) for domain, annotators, relevance, bias in grid]


def _truths(cell: Cell, replications: int, seed: int) -> Iterator[tuple[Array, int]]:
    if cell.domain != SYNTHETIC:
        counts = BENCHMARK_SETS[cell.domain][0]
        yield np.repeat(np.arange(len(counts)), counts), len(counts)
        return
    for replication in range(replications):
        rng = np.random.default_rng([seed, replication])
        shares = np.geomspace(cell.imbalance, 1, _CLASSES) if cell.scenario else rng.dirichlet(np.ones(_CLASSES))
        yield rng.choice(_CLASSES, _ITEMS, p=shares / shares.sum()), _CLASSES


def _labels(crowd: LocalCrowd, weighted: bool, extras: bool, seed: int) -> Iterator[tuple[str, Array]]:
    for name in BASES + (EXTRAS if extras else ()):
        method = make_method(name, seed=seed, **({"goal": "balanced"} if name == "auto" else {}))
        yield name, labels_of(method, crowd)
        if weighted and name in BASES:
            yield f"wmv+{name}", labels_of(WeightedVote(base=method, seed=seed), crowd)


def run_cell(cell: Cell, replications: int, extras: bool, seed: int) -> pl.DataFrame:
    rows = []
    # Every setting of a domain draws the same seeds, so that its curves are not blurred by chance.
    rng = np.random.default_rng([seed, zlib.crc32(cell.domain.encode())])
    for number, (truth, classes) in enumerate(_truths(cell, replications, seed)):
        for repeat in range(replications):
            crowd_seed, target = int(rng.integers(2**32)), int(rng.integers(classes))
            simulated = simulate(
                truth=truth,
                classes=classes,
                annotators=cell.annotators,
                relevance=cell.relevance,
                bias_degree=cell.bias_degree,
                biased_share=cell.biased_share,
                target_class=BIAS_SCENARIOS[cell.scenario][1] if cell.scenario else target,
                seed=crowd_seed,
            )
            with quietly():
                labels = dict(_labels(LocalCrowd(simulated.votes), cell.experiment == "weights", extras, crowd_seed))
            counts = np.array([scores.confusion(truth, guess, classes) for guess in labels.values()])
            row = {name: score(counts) for name, score in (METRICS | {"accuracy": scores.accuracy}).items()}
            rows.append(pl.DataFrame({"crowd": number * replications + repeat, "method": list(labels), **row}))
    return pl.concat(rows).with_columns(
        pl.lit(float(value) if name == "imbalance" else value).alias(name) for name, value in asdict(cell).items()
    )
