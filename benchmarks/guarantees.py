"""Measure how often `certify`'s promise and `estimate`'s intervals hold, under each design of the gold.

The real sets are those with 500 gold items, cut down to those items. No fit sees gold, so each set is fitted once,
but for `batches`, which fits every draw.
ppi-python and judgy are measured too, if they can be imported.
"""

import argparse
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from default import real_sets
from estimates import blind_outcomes
from scipy.stats import hypergeom

import crowdvote as cv
from crowdvote._analysis.certifying.question import certify_question
from crowdvote._analysis.choosing.sampling import deviations_and_places, focused_draw
from crowdvote._analysis.estimating.drift import warning_about_drift
from crowdvote._analysis.estimating.earlier import Joined
from crowdvote._analysis.estimating.evidence import Answers, Predictions
from crowdvote._analysis.estimating.groups import Groups, Members, groups_of
from crowdvote._analysis.estimating.means import powered_means
from crowdvote._analysis.estimating.predicting import predict
from crowdvote._analysis.estimating.question import Estimates
from crowdvote._core.coding.ids import Coded
from crowdvote._engine.local import LocalCrowd
from crowdvote._votes.gold import with_gold, without_answers
from crowdvote._votes.gold_design import GoldDraw
from crowdvote._votes.job_gold import job_with_gold

LEAST_GOLD, MOST_STRATA = 500, 25
DESIGNS = {
    "random": None,
    "focused": "weighted",
    "by-label": "by-label",
    "by majority": "by-label",
    "by-class": "by-class",
}


@dataclass
class Known:
    """Votes with gold for every item."""

    name: str
    votes: cv.Votes

    @cached_property
    def blind(self):
        return blind_outcomes(self.votes)[None]

    @cached_property
    def focus(self):
        return deviations_and_places(self.blind.decisions)

    @cached_property
    def majority(self):
        return blind_labels(self.votes, "mv")

    def given(self, design: str, n: int, rng: np.random.Generator) -> cv.Votes:
        """With only about `n` of the gold items."""
        truth, draw = self.votes.gold, DESIGNS[design] and GoldDraw(DESIGNS[design])
        if design == "random":
            rows = rng.choice(len(truth), n, replace=False)
        elif design == "focused":
            rows, weights = focused_draw(*self.focus, rng.random(len(truth)), n, rng.random())
            order = np.argsort(keys := self.votes.item.ids.keys[rows])
            draw = GoldDraw("weighted", keys[order], weights[order])
        else:
            strata = {"by-label": self.blind.decisions.label, "by-class": truth}.get(design, self.majority)
            members = [np.flatnonzero(strata == one) for one in np.unique(strata)]
            rows = np.concatenate([rng.permutation(some)[: n // len(members)] for some in members])
        gold = np.full(len(truth), -1)
        gold[rows] = truth[rows]
        return replace(self.votes, gold=gold, gold_draw=draw)


def blind_labels(votes: cv.Votes, method: str) -> np.ndarray:
    labels = cv.aggregate(without_answers(votes), method=method).items["label"]
    return labels.replace_strict({name: code for code, name in enumerate(votes.classes)}).to_numpy()


def known_sets(data: Path) -> list[Known]:
    sets = []
    for real in real_sets(data):
        rows = real.votes.to_table().join(real.gold.select("item"), on="item", how="semi")
        if rows["item"].n_unique() >= LEAST_GOLD:
            sets.append(Known(real.name, with_gold(cv.Votes.from_long(rows), real.gold)))
    return sets


def plain_trial(known: Known, is_gold: np.ndarray, accuracy: float, rng: np.random.Generator) -> np.ndarray:
    """Which items are accepted, by the confidence of a fit that saw no gold, and with wrong gold counted as wrong."""
    decisions, items = known.blind.decisions, len(is_gold)
    chances = hypergeom.cdf(np.arange(is_gold.sum()), items, int((1 - accuracy) * items + 1e-9) + 1, is_gold.sum())
    order, accepted = np.lexsort((rng.random(items), -decisions.confidence)), np.zeros(items, bool)
    accepted[order] = np.cumsum((is_gold & (decisions.label != known.votes.gold))[order]) < np.sum(chances <= 0.05)
    return accepted & ~is_gold


def certified(known: Known, design: str, draws: int, gold: int = 200, accuracy: float = 0.95) -> dict:
    rng, truth, rows = np.random.default_rng(list(known.name.encode())), known.votes.gold, []
    for _ in range(draws):
        votes = known.given(design, gold, rng)
        is_gold = votes.gold >= 0
        try:
            result = certify_question(LocalCrowd(votes), known.blind, accuracy)
            found = {"": (result.judged.whole().statuses == 0, result.outcome.decisions.label)}
        except cv.InputError:  # a refusal promises nothing
            found = {"": (np.zeros(len(truth), bool), truth)}
        if design == "random":
            found["plain trial: "] = plain_trial(known, is_gold, accuracy, rng), known.blind.decisions.label
        rows.append({})
        for name, (accepted, labels) in found.items():
            rows[-1][f"{name}held"] = 1 - np.mean(accepted & (labels != truth)) >= accuracy - 1e-12
            rows[-1][f"{name}accepted"] = accepted.sum() / (~is_gold).sum()
    return {"set": known.name, **pl.DataFrame(rows).mean().row(0, named=True)}


def peer_interval(design: str, votes: cv.Votes, predictions: Predictions, target: int) -> tuple | None:
    rows, shares = np.flatnonzero(votes.gold >= 0), predictions.predictors[:, target, 1]
    truth = 1.0 * (votes.gold[rows] == target)
    if design == "by-class":
        if votes.n_classes > 2 or not find_spec("judgy"):
            return None
        labels = predictions.crowd[:, target].astype(int)
        try:
            return import_module("judgy").estimate_success_rate(
                truth.astype(int), labels[rows], np.delete(labels, rows), bootstrap_iterations=200
            )[1:]
        except (ValueError, RuntimeError):  # it refuses judges who do no better than chance
            return 0, 1
    if not find_spec("ppi_py"):
        return None
    weights = None
    if design == "focused":
        weights = votes.gold_draw.weights_of(votes.item.ids.keys[rows])
    elif design == "by-label":
        weights = predictions.crowd[rows] @ (predictions.crowd.sum(0) / np.maximum(predictions.crowd[rows].sum(0), 1))
    elif design != "random":
        return None
    interval = import_module("ppi_py").ppi_mean_ci(truth, shares[rows], np.delete(shares, rows), alpha=0.05, w=weights)
    return tuple(np.ravel(interval))


def estimated(known: Known, design: str, draws: int, gold: int = 100) -> dict:
    """Of the commonest class's share."""
    rng, shares = np.random.default_rng(list(known.name.encode())), np.bincount(known.votes.gold) / known.votes.n_items
    items, target, rows = Members(np.zeros(known.votes.n_items, int), 1), shares.argmax(), []
    predictions = predict(known.blind, known.given(design, gold, rng).gold_draw)[0]
    for _ in range(draws):
        means = powered_means(predictions, Answers.of(votes := known.given(design, gold, rng)), items)
        rows.append({"squared error": (means.centre[0, target] - shares[target]) ** 2})
        ours = np.nan_to_num(means.ends()[:, 0, target], nan=np.inf)  # no interval counts as a miss
        for name, ends in (("", ours), ("peer: ", peer_interval(design, votes, predictions, target))):
            if ends is not None:
                rows[-1][f"{name}covered"] = bool(ends[0] - 1e-9 <= shares[target] <= ends[1] + 1e-9)
                rows[-1][f"{name}width"] = float(np.clip(ends[1], 0, 1) - np.clip(ends[0], 0, 1))
    return {"set": known.name, **pl.DataFrame(rows).fill_nan(None).mean().row(0, named=True)}


def equal_systems(folder: Path, draws: int) -> pl.DataFrame:
    """How often two SummEval systems differ clearly, once their answers to each article are swapped at random."""
    job = cv.read(folder / "votes.csv", item="article,system", question="criterion", scale="interval")
    job, rng, rows = job_with_gold(job, pl.read_csv(folder / "gold.csv")), np.random.default_rng(0), []
    for criterion, blind in blind_outcomes(job).items():
        groups, truth = groups_of(job[criterion], ["system"]), Answers.of(job[criterion]).values
        every = predict(blind)[0]
        grid = np.lexsort((groups.units, groups.items.group)).reshape(groups.items.n_groups, -1)
        articles = grid.shape[1]
        two = Groups(Members(np.repeat([0, 1], articles), 2), {}, np.tile(np.arange(articles), 2))
        for gold in (10, 20, 50, articles):
            for _ in range(draws):
                items = rng.permuted(grid[rng.choice(len(grid), 2, replace=False)], axis=0).ravel()
                predictions = replace(every, predictors=every.predictors[items], crowd=every.crowd[items])
                shown = np.flatnonzero(np.tile(rng.permutation(articles) < gold, 2))
                answers = Answers(shown, truth[items][shown], np.ones(len(shown), bool), np.zeros(len(shown), bool))
                rows.append({"gold articles": gold})
                for name, population in (("items at hand", False), ("population", True)):
                    estimates = Estimates(predictions, answers, two, population=population)
                    low, high = estimates.compared(np.array([0]), np.array([1])).ends.ravel()
                    rows[-1][name] = bool(low > 0 or high < 0)
    return pl.DataFrame(rows).group_by("gold articles", maintain_order=True).mean()


def skewed_scores(draws: int, gold: int = 20, items: int = 1000) -> pl.DataFrame:
    """Simulated: nine scores in ten are 5, and three judges notice a lower one with some chance."""
    rng, rows = np.random.default_rng(0), []
    for others in ([1], [1, 2], [1, 2, 3, 4], [4]):
        for noticed in (0, 0.5, 0.9):
            truth = np.where(np.arange(items) < 0.9 * items, 5, rng.choice(others, items))
            scores = np.where(rng.random((items, 1)) < noticed, truth[:, None], 5) - (rng.random((items, 3)) < 0.2)
            votes = cv.Votes.from_wide(scores.clip(1), classes=range(1, 6), scale="ordinal")
            predictions, covered = predict(blind_outcomes(votes)[None])[0], []
            for _ in range(draws):
                shown = rng.choice(items, gold, replace=False)
                answers = Answers(shown, 1.0 * truth[shown, None], np.ones(gold, bool), np.zeros(gold, bool))
                low, high = powered_means(predictions, answers, Members(np.zeros(items, int), 1)).ends().ravel()
                covered.append(low <= truth.mean() <= high)
            rows.append({"other scores": str(others), "noticed": noticed, "covered": np.mean(covered)})
    return pl.DataFrame(rows, strict=False)


def part_of(votes: cv.Votes, items: np.ndarray) -> cv.Votes:
    """Some items, in rising order, with their gold."""
    rows = np.isin(votes.item.codes, items)
    return replace(
        votes,
        item=Coded(votes.item.ids.take(items), np.searchsorted(items, votes.item.codes[rows])),
        annotator=votes.annotator.at(rows).keeping(np.unique(votes.annotator.codes[rows])),
        label=votes.label.at(rows),
        gold=votes.gold[items],
        gold_ratings=None if votes.gold_ratings is None else votes.gold_ratings[items],
        kept={},
    )


def with_changed_judge(votes: cv.Votes, rng: np.random.Generator) -> cv.Votes:
    """Simulated: the busiest judge gives their rarest label in place of three votes in ten."""
    is_theirs, labels = votes.annotator.codes == np.bincount(votes.annotator.codes).argmax(), votes.label.codes.copy()
    used, counts = np.unique(labels[is_theirs], return_counts=True)
    labels[is_theirs & (rng.random(len(labels)) < 0.3)] = used[counts.argmin()]
    return replace(votes, label=Coded(votes.label.ids, labels))


def later_batches(known: Known, draws: int, gold: int = 200, size: int = 1000) -> dict:
    """The gold is a random part of the set. The batch is from the rest, less two thirds of the commonest class, or of
    the ratings above the median. The target is that class's share, or the mean rating."""
    rng, votes, rows = np.random.default_rng(list(known.name.encode())), known.votes, []
    values = Answers.of(votes).values
    target = values.mean(axis=0).argmax()
    truth = values[:, target]
    is_thinned = truth > (np.median(truth) - 1e-9 if votes.scale else 0)
    for _ in range(draws):
        earlier, rest = np.split(rng.permutation(votes.n_items), [gold])
        later = np.sort(rest[~is_thinned[rest] | (rng.random(len(rest)) < 1 / 3)][:size])
        model = cv.aggregate(part_of(votes, np.sort(earlier)), method="mean" if votes.scale else "mv").model
        batch, row = without_answers(part_of(votes, later)), {}
        for name, given in (("power", with_changed_judge(batch, rng)), ("false alarms", batch)):
            joined = Joined.of(given, model.fitted_)
            predictions = joined.predictions(blind_outcomes(joined.votes)[None])
            row[name] = warning_about_drift(joined, predictions) is not None
        ours = Estimates(predictions, Answers.of(batch), groups_of(batch, ())).ours
        (low, high), wanted = ours.ends[:, 0, target], truth[later].mean()
        errors = {"error": ours.estimate[0, target], "crowd's error": predictions.crowd[:, target].mean()}
        row |= {name: abs(found - wanted) for name, found in errors.items()}
        rows.append(row | {"covered": bool(low - 1e-9 <= wanted <= high + 1e-9), "width": high - low})
    busiest = np.bincount(votes.annotator.codes).max() / votes.n_items
    kind = "ratings" if votes.scale else "classes, a panel" if busiest > 0.5 else "classes, a crowd"
    return {"set": known.name, "kind": kind, **pl.DataFrame(rows).fill_nan(None).mean().row(0, named=True)}


def daily_batches(data: Path, draws: int) -> None:
    folder = data / "summeval"
    job = cv.read(folder / "votes.csv", item="article,system", question="criterion", scale="interval")
    sets = [known for known in known_sets(data) if known.votes.n_classes <= MOST_STRATA]
    sets += [Known(name, votes) for name, votes in job_with_gold(job, pl.read_csv(folder / "gold.csv")).items()]
    show(table := pl.DataFrame([later_batches(known, draws) for known in sets]))
    for (kind,), part in table.group_by("kind", maintain_order=True):
        show(summarised(kind, part.drop("kind")))


def summarised(design: str, table: pl.DataFrame) -> pl.DataFrame:
    rates = pl.col("^.*(held|covered)$")
    return table.select(
        pl.lit(design).alias("design"),
        pl.len().alias("sets"),
        pl.exclude("set").mean(),
        rates.min().name.suffix(", least"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["certify", "designs", "population", "skewed", "batches"])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--designs", default=",".join(DESIGNS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.part == "population":
        return show(equal_systems(arguments.data / "summeval", arguments.draws))
    if arguments.part == "batches":
        return daily_batches(arguments.data, arguments.draws)
    if arguments.part == "skewed":
        return show(skewed_scores(arguments.draws))
    sets, measure, errors = known_sets(arguments.data), certified if arguments.part == "certify" else estimated, {}
    for design in arguments.designs.split(","):
        suited = [known for known in sets if not design.startswith("by") or known.votes.n_classes <= MOST_STRATA]
        table = pl.DataFrame([measure(known, design, arguments.draws) for known in suited], infer_schema_length=None)
        show(summarised(design, table), 4)
        if "peer: covered" in table and table["peer: covered"].has_nulls():
            show(summarised(f"{design}, where the peer runs", table.drop_nulls()), 4)
        errors[design] = table.get_column("squared error", default=None)
    if errors.get("focused") is not None and "random" in errors:
        print(f"Focused gold has {(errors['focused'] / errors['random']).mean():.3f} of random gold's squared error.")
    return None


if __name__ == "__main__":
    main()
