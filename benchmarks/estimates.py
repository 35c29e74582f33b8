"""Measure how often `estimate`'s intervals hold the truth, and how wide they are.

Real sets: the commonest class's share among the items that have gold, from 50 of them. SummEval: each system's mean
and every difference, from 20 gold items a system. Then simulated cases that are hard for it. The fit never sees gold,
so each set is fitted once. ppi-python is measured too, on the vote shares, if it can be imported.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from scipy import stats

import crowdvote as cv
from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Groups, Members, groups_of
from crowdvote._analysis.estimating.predicting import predict
from crowdvote._analysis.estimating.question import Estimates
from crowdvote._analysis.estimating.standing import blind_outcome
from crowdvote._engine.choice import Evidence
from crowdvote._jobs.model import crowds_for
from crowdvote._votes.gold import with_gold
from crowdvote._votes.job_gold import job_with_gold

LEAST_GOLD, GIVEN, PER_SYSTEM = 500, 50, 20


def blind_outcomes(loaded: cv.Votes | cv.Job) -> dict:
    return {name: blind_outcome(crowd) for name, crowd in crowds_for(cv.Auto(), loaded, Evidence()).items()}


def predictions_of(loaded: cv.Votes | cv.Job) -> dict:
    return {name: predict(blind)[0] for name, blind in blind_outcomes(loaded).items()}


def one_group(items: int) -> Groups:
    return Groups(Members(np.zeros(items, int), 1), {})


def given(truth: np.ndarray, gold: np.ndarray, reviewed: np.ndarray | tuple = ()) -> Answers:
    items = np.union1d(gold, reviewed).astype(int)
    return Answers(items, truth[items], np.isin(items, gold), np.isin(items, reviewed))


def scored(name: str, ends: list, truth: np.ndarray | float) -> dict[str, float]:
    low, high = np.moveaxis(np.array(ends, float), 1, 0)
    return {name: np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9)), f"{name} width": np.mean(high - low)}


def wilson(values: np.ndarray, z: float = 1.959964) -> np.ndarray:
    n, share = len(values), values.mean()
    return (share + z**2 / (2 * n) + np.array([-z, z]) * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))) / (
        1 + z**2 / n
    )


def with_truth(votes: cv.Votes) -> tuple[Predictions, np.ndarray]:
    """The predictions and the right answers of the items that have gold."""
    predictions, answers = predictions_of(votes)[None], Answers.of(votes)
    rows = answers.items
    return replace(predictions, predictors=predictions.predictors[rows], crowd=predictions.crowd[rows]), answers.values


def real_set(folder: Path, draws: int, peer=None) -> dict:
    predictions, truth = with_truth(
        with_gold(cv.read(folder / "labels.csv"), pl.read_csv(folder / "gold.csv", infer_schema=False))
    )
    rng, groups, k = np.random.default_rng(0), one_group(len(truth)), truth.sum(axis=0).argmax()
    shares, ends = predictions.predictors[:, k, 1], {}
    for _ in range(draws):
        gold = rng.choice(len(truth), GIVEN, replace=False)
        found = {
            "ours": Estimates(predictions, given(truth, gold), groups).ours.ends[:, 0, k],
            "Wilson": wilson(truth[gold, k]),
        }
        if peer is not None:
            found["ppi"] = np.ravel(peer(truth[gold, k], shares[gold], np.delete(shares, gold), alpha=0.05))
        for name, interval in found.items():
            ends.setdefault(name, []).append(interval)
    row = {
        key: value for name, values in ends.items() for key, value in scored(name, values, truth[:, k].mean()).items()
    }
    row = {key: value / row["Wilson width"] if key.endswith("width") else value for key, value in row.items()}
    return {"set": folder.name, **row, "counting is off by": abs(predictions.crowd[:, k].mean() - truth[:, k].mean())}


def student(values: np.ndarray, population: int) -> np.ndarray:
    """Student's interval for each row's mean, with the finite-population correction."""
    n = values.shape[1]
    margin = stats.t.ppf(0.975, n - 1) * values.std(axis=1, ddof=1) * np.sqrt(1 / n - 1 / population)
    return values.mean(axis=1) + np.array([[-1], [1]]) * margin


def summeval(folder: Path, draws: int) -> pl.DataFrame:
    job = cv.read(folder / "votes.csv", item="article,system", question="criterion", scale="interval")
    job, rows = job_with_gold(job, pl.read_csv(folder / "gold.csv")), []
    for criterion, predictions in predictions_of(job).items():
        groups, truth = groups_of(job[criterion], ["system"]), Answers.of(job[criterion]).values
        grid = np.lexsort((groups.units, groups.items.group)).reshape(groups.items.n_groups, -1)
        (systems, articles), means = grid.shape, truth[grid, 0].mean(axis=1)
        first, second = np.triu_indices(systems, 1)
        for is_paired in (False, True):
            rng, of_means, of_differences = np.random.default_rng(0), [], []
            for _ in range(draws):
                places = rng.random((1 if is_paired else systems, articles)).argsort(axis=1)[:, :PER_SYSTEM]
                gold = grid[np.arange(systems)[:, None], places]
                estimates, values = Estimates(predictions, given(truth, gold.ravel()), groups), truth[gold, 0]
                of_means.append(
                    [estimates.ours.ends[..., 0], estimates.gold_alone.ends[..., 0], student(values, articles)]
                )
                compared = [estimates.compared(first, second, gold_alone=alone).ends[..., 0] for alone in (False, True)]
                of_differences.append(
                    [*compared, student(values[first] - values[second], articles)]
                    if is_paired
                    else [*compared, welch(values, first, second, articles)]
                )
            for what, ends, right in (
                ("means", of_means, means),
                ("differences", of_differences, means[first] - means[second]),
            ):
                row = {"criterion": criterion, "gold": "paired" if is_paired else "unpaired", "of": what}
                for place, name in enumerate(("ours", "gold alone", "Student")):
                    row |= scored(name, [end[place] for end in ends], right)
                rows.append(row)
    return pl.DataFrame(rows)


def welch(values: np.ndarray, first: np.ndarray, second: np.ndarray, population: int) -> np.ndarray:
    n, means = values.shape[1], values.mean(axis=1)
    variances = values.var(axis=1, ddof=1) * (1 / n - 1 / population) + 1e-12
    total = variances[first] + variances[second]
    freedom = (n - 1) * total**2 / (variances[first] ** 2 + variances[second] ** 2)
    return means[first] - means[second] + np.array([[-1], [1]]) * stats.t.ppf(0.975, freedom) * np.sqrt(total)


def rated_sets(data: Path, draws: int, gold: int) -> pl.DataFrame:
    rows = []
    for folder in sorted(path.parent for path in data.glob("ratings/*/gold.csv")):
        votes = with_gold(
            cv.read(folder / "labels.csv", scale="interval"), pl.read_csv(folder / "gold.csv", infer_schema=False)
        )
        predictions, truth = with_truth(votes)
        if len(truth) >= 2 * gold:
            rng, groups = np.random.default_rng(0), one_group(len(truth))
            drawn = np.array([rng.choice(len(truth), gold, replace=False) for _ in range(draws)])
            ends = [Estimates(predictions, given(truth, sample), groups).ours.ends[:, 0, 0] for sample in drawn]
            row = scored("ours", ends, truth.mean()) | scored(
                "Student", student(truth[drawn, 0], len(truth)).T, truth.mean()
            )
            rows.append({"set": folder.name, **row, "ours width": row["ours width"] / row.pop("Student width")})
    return pl.DataFrame(rows).drop("Student width")


def simulated(share: float, missed: float, slips: float, items: int = 2000) -> tuple[Predictions, np.ndarray]:
    """Five judges who all miss a part of the class together, and slip on their own."""
    rng = np.random.default_rng(0)
    is_in = np.arange(items) < share * items
    seen = is_in & (rng.random(items) >= missed)
    votes = cv.Votes.from_wide((seen[:, None] ^ (rng.random((items, 5)) < slips)).astype(int), classes=[0, 1])
    return with_truth(with_gold(votes, dict(enumerate(is_in.astype(int).tolist()))))


HARD_CASES = {  # the crowd, the gold items, and when they were drawn if there are reviews
    "a class of 2%": ((0.02, 0.3, 0.05), 50, None),
    "a class of 5% that the judges never see": ((0.05, 1, 0.02), 50, None),
    "10 gold items": ((0.4, 0.3, 0.1), 10, None),
    "5 gold items": ((0.4, 0.3, 0.1), 5, None),
    "judges who are wrong on 1%": ((0.5, 0.02, 0), 50, None),
    "judges who are never wrong": ((0.5, 0, 0), 50, None),
    "judges who guess": ((0.3, 0, 0.5), 50, None),
    "reviews of most errors, then gold": ((0.5, 0.4, 0.1), 50, "after"),
    "gold, then reviews of most other errors": ((0.5, 0.4, 0.1), 50, "before"),
    "reviews of most errors, gold or not": ((0.5, 0.4, 0.1), 50, "apart"),
}


def hard_case(name: str, draws: int, is_order_told: bool = False) -> dict:
    crowd, size, when = HARD_CASES[name]
    (predictions, truth), rng, ends = simulated(*crowd), np.random.default_rng(1), []
    items, errors = np.arange(len(truth)), np.flatnonzero(predictions.crowd[:, 1] != truth[:, 1])
    chosen = errors[: len(errors) * 3 // 4 if when else 0]
    for _ in range(draws):
        gold = rng.choice(np.setdiff1d(items, chosen) if when == "after" else items, size, replace=False)
        answers = given(truth, gold, np.setdiff1d(chosen, gold) if when == "before" else chosen)
        estimates = Estimates(predictions, answers, one_group(len(truth)), gold_drawn=when if is_order_told else None)
        ends.append(estimates.ours.ends[:, 0, 1])
    return {"case": name + ", order given" * is_order_told, **scored("ours", ends, truth[:, 1].mean())}


def few_ratings(size: int, draws: int, items: int = 1000) -> dict:
    """Three judges, whose scores are in other units than the gold's."""
    rng = np.random.default_rng(0)
    right = rng.normal(size=items)
    scores = 50 + 10 * (right[:, None] + rng.normal(0, 0.5, (items, 1)) + rng.normal(0, 0.5, (items, 3)))
    votes = with_gold(cv.Votes.from_wide(scores, scale="interval"), dict(enumerate(right.tolist())))
    predictions, truth = with_truth(votes)
    drawn = (given(truth, rng.choice(items, size, replace=False)) for _ in range(draws))
    ends = [Estimates(predictions, answers, one_group(items)).ours.ends[:, 0, 0] for answers in drawn]
    return {"case": f"normal ratings, {size} gold items", **scored("ours", ends, truth.mean())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=1000, help="of the gold; SummEval and ratings get a fifth")
    parser.add_argument("--only", choices=["shares", "summeval", "ratings", "hard"])
    arguments = parser.parse_args()
    data, draws = arguments.data, arguments.draws
    warnings.simplefilter("ignore")
    if arguments.only in (None, "shares"):
        try:
            from ppi_py import ppi_mean_ci as peer
        except ImportError:
            peer = None
        golds = [path for name in ("crowd", "crowd-more") for path in sorted(data.glob(f"{name}/*/gold.csv"))]
        table = pl.DataFrame(
            real_set(path.parent, draws, peer)
            for path in golds
            if len(pl.read_csv(path, infer_schema=False)) >= LEAST_GOLD
        )
        show(
            pl.concat(
                [table, table.mean().with_columns(set=pl.lit("mean")), table.min().with_columns(set=pl.lit("least"))]
            )
        )
    if arguments.only in (None, "summeval"):
        show(table := summeval(data / "summeval", draws // 5))
        show(table.drop("criterion").group_by("gold", "of", maintain_order=True).mean())
    if arguments.only in (None, "ratings"):
        for gold in (20, 50):
            table = rated_sets(data, draws // 5, gold)
            show(pl.concat([table, table.mean().with_columns(set=pl.lit(f"mean, {gold} gold"))]))
    if arguments.only in (None, "hard"):
        ordered = [name for name, case in HARD_CASES.items() if case[2] in ("before", "after")]
        rows = [hard_case(name, draws) for name in HARD_CASES] + [hard_case(name, draws, True) for name in ordered]
        show(pl.DataFrame(rows + [few_ratings(size, draws) for size in (5, 10, 20)]))


if __name__ == "__main__":
    main()
