"""Score `rank` on simulated crowds and on the sets under DATA/pairs*, and time it beside evalica's plain model.

`--settings` scores other priors, on simulated crowds with other seeds.
"""

import argparse
import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from scipy.special import expit
from scipy.stats import kendalltau, spearmanr

import crowdvote as cv
from crowdvote._kinds.pair.auto import Priors
from crowdvote._kinds.pair.kind import Pair
from crowdvote._kinds.pair.standings import METHODS, standings
from crowdvote._read.comparisons import comparisons_in
from crowdvote._votes.tables.options import ReadOptions


@dataclass(frozen=True)
class Crowd:
    items: int = 30
    annotators: int = 40
    votes: int = 3000
    guessers: float = 0.25  # shares of the annotators
    leaners: float = 0.25  # add 2 to the log-odds of the left item
    clickers: float = 0.0  # take the left item 9 times in 10 without looking
    taste: float = 0.0  # the spread of an annotator's own view of an item
    prompts: int = 0  # on each of which an item's strength varies with a spread of 1
    spread: float = 1.0  # of the strengths
    reach: int = 0  # on a ladder, opponents are within this many places of each other
    links: int = 0  # the only votes between two leagues, the stronger half of the items and the weaker
    ties: float = 0.0  # the share of ties between equal items

    def opponents(self, rng, left, truth):
        order = np.argsort(truth)
        place = np.argsort(order)[left]
        low, high = 0, self.items
        if self.reach:
            low, high = np.maximum(place - self.reach, 0), np.minimum(place + self.reach + 1, self.items)
        elif self.links:
            half = self.items // 2
            low = np.where((place >= half) != (np.arange(self.votes) < self.links), half, 0)
            high = low + half
        else:
            return (left + rng.integers(1, self.items, self.votes)) % self.items
        other = rng.integers(low, high - 1)
        return order[other + ((low <= place) & (place <= other))]

    def draw(self, seed):
        """The votes, and the strengths in the log-odds of an annotator who looks."""
        rng = np.random.default_rng(seed)
        truth = rng.normal(0, self.spread, self.items)
        who, left = rng.integers(self.annotators, size=self.votes), rng.integers(self.items, size=self.votes)
        right = self.opponents(rng, left, truth)
        shares = np.cumsum([self.guessers, self.leaners, self.clickers])
        kind = np.searchsorted(shares, (who + 0.5) / self.annotators)
        gap, columns = truth[left] - truth[right], {}
        if self.taste:
            views = rng.normal(0, self.taste, (self.annotators, self.items))
            gap += views[who, left] - views[who, right]
        if self.prompts:
            on, form = rng.integers(self.prompts, size=self.votes), rng.normal(size=(self.prompts, self.items))
            gap, columns = gap + form[on, left] - form[on, right], {"prompt": on}
        luck, chance = rng.random(self.votes), np.choose(kind, [0.5, expit(gap + 2), 0.9, expit(gap)])
        label = pl.Series(np.where(luck < chance, left, right))
        if self.ties:  # taken equally from both sides, so that the expected share of the win stays
            tied = np.abs(luck - chance) < 2 * self.ties * chance * (1 - chance)
            label = label.cast(pl.String).scatter(np.flatnonzero(tied), "tie")
        table = {"left": left, "right": right, "annotator": who, "label": label}
        return pl.DataFrame(table | columns), truth - truth.mean()


CAREFUL = Crowd(items=100, votes=5000, guessers=0, leaners=0)
LADDER = replace(CAREFUL, spread=1.6, reach=5)
CROWDS = {
    "guessers and leaners": Crowd(),
    "guessers and clickers": Crowd(leaners=0, clickers=0.25),
    "careful": Crowd(guessers=0, leaners=0),
    "10 votes per annotator": Crowd(annotators=300),
    "300 items": Crowd(items=300, votes=6000),
    "own tastes": Crowd(items=10, taste=0.5, votes=6000),
    "6 judges": Crowd(items=10, annotators=6, votes=1500),
    "6 judges, own tastes": Crowd(items=10, annotators=6, votes=3000, taste=0.3),
    "2 judges, own tastes": Crowd(items=10, annotators=2, votes=1000, guessers=0, leaners=0.5, taste=0.3),
    "1 judge who leans": Crowd(items=10, annotators=1, votes=500, guessers=0, leaners=1),
    "200 votes": Crowd(items=10, annotators=12, votes=200, leaners=0),
    "4 votes per item": replace(CAREFUL, items=300, votes=600),
    "1 vote each": replace(CAREFUL, items=30, annotators=50_000),
    "1 vote each, careless": Crowd(votes=5000, annotators=50_000),
    "3 votes each": replace(CAREFUL, items=30, annotators=1800),
    "3 votes each, careless": Crowd(votes=5000, annotators=1800),
    "ladder, within 5": LADDER,
    "ladder, within 10": replace(LADDER, reach=10),
    "ladder, close strengths": replace(LADDER, spread=1),
    "ladder, 1 vote each": replace(LADDER, annotators=50_000),
    "ladder, ties": replace(LADDER, ties=0.4),
    "ladder, careless": replace(LADDER, reach=10, guessers=0.25, leaners=0.25),
    "ladder, 600 votes": replace(LADDER, reach=10, spread=3, votes=600),
    "ladder, 400 items": replace(LADDER, items=400, reach=10, spread=3, votes=20_000),
    "chain": replace(LADDER, items=30, reach=1, spread=3, votes=3000),
    "two leagues": replace(CAREFUL, items=40, links=20),
    "two leagues, careless": Crowd(items=40, votes=5000, links=40),
}


def score(items, truth):
    true = truth[np.asarray(items["item"])]
    strength, low, high = (np.asarray(items[name]) for name in ("strength", "low", "high"))
    return {"tau": kendalltau(strength, true).statistic, "covered": np.mean((low <= true) & (true <= high))}


def simulated(draws):
    rows = []
    for name, crowd in CROWDS.items():
        for table, truth in map(crowd.draw, range(draws)):
            scores = {method: score(cv.rank(table, method=method).items, truth) for method in METHODS}
            taus = {method: scores[method]["tau"] for method in METHODS}
            covered = {f"{method} covers": scores[method]["covered"] for method in METHODS[:2]}
            rows.append({"crowd": name, **taus, **covered})
    show(pl.DataFrame(rows).group_by("crowd", maintain_order=True).mean())


def settings(draws):
    changes = [{}, *({name: value} for name in ("reliability", "position") for value in (0.25, 1.0))]
    changes += [{"strength": 1.0}, {"strength": 4.0}, {"weight": 0.5}, {"weight": 8.0}]
    rows = []
    for crowd in CROWDS.values():
        for table, truth in map(crowd.draw, range(1000, 1000 + draws)):
            votes = comparisons_in(table, ReadOptions())
            for change in changes:
                items = Pair().table(standings(votes, "auto", replace(Priors(), **change)), votes.items)
                rows.append({"change": str(change), **score(items | {"item": items["item"].to_series()}, truth)})
    show(pl.DataFrame(rows).group_by("change", maintain_order=True).mean(), 4)


def real(folder):
    rows = []
    for gold in sorted(folder.glob("pairs*/*/gold.csv*")):
        labels = gold.with_name(gold.name.replace("gold", "labels"))
        for method in METHODS:
            both = cv.rank(labels, method=method).items.join(pl.read_csv(gold), "item")
            ranks = -both["rank"], both["score"]
            rows.append((gold.parent.name, method, kendalltau(*ranks).statistic, spearmanr(*ranks).statistic))
    scores = pl.DataFrame(rows, ["set", "method", "Kendall", "Spearman"], orient="row")
    for measure in ("Kendall", "Spearman"):
        table = scores.pivot("method", index="set", values=measure)
        show(pl.concat([table, table.mean().with_columns(set=pl.lit("mean"))]).rename({"set": measure}))


def _million(**careless):
    table, _ = Crowd(items=200, annotators=1000, votes=1_000_000, **careless).draw(0)
    return table.select(pl.format("model-{}", name).alias(name) for name in table.columns)


def speed():
    import evalica

    table, careless = _million(guessers=0, leaners=0), _million().to_pandas()
    frame = table.to_pandas()
    sides = (frame["label"] == frame["left"]).map({True: evalica.Winner.X, False: evalica.Winner.Y})
    lists, pairs = [frame["left"].tolist(), frame["right"].tolist(), sides.tolist()], frame.drop(columns="annotator")
    runs = {
        "evalica, pandas": lambda: evalica.bradley_terry(frame["left"], frame["right"], sides),
        "evalica, lists": lambda: evalica.bradley_terry(*lists),
        "bradley-terry, pandas": lambda: cv.rank(pairs, method="bradley-terry").items,
        "bradley-terry, Polars": lambda: cv.rank(table.drop("annotator"), method="bradley-terry").items,
        "bradley-terry, pandas, 1,000 annotators": lambda: cv.rank(frame, method="bradley-terry").items,
        "auto, pandas, 1,000 annotators": lambda: cv.rank(frame).items,
        "auto, pandas, 1,000 annotators, half of them careless": lambda: cv.rank(careless).items,
    }
    best, results = dict.fromkeys(runs, np.inf), {}
    for name in list(runs) * 5:
        start = np.array([time.perf_counter(), time.process_time()])
        results[name] = runs[name]()
        best[name] = np.minimum(best[name], [time.perf_counter(), time.process_time()] - start)
    peer = np.minimum(best["evalica, pandas"], best["evalica, lists"])
    rows = [(name, *took, *peer / took) for name, took in best.items()]
    show(pl.DataFrame(rows, ["run", "seconds", "CPU seconds", "times as fast", "by CPU time"], orient="row"))
    ours = results["bradley-terry, pandas"].set_index("item")["strength"]
    theirs = np.log(results["evalica, pandas"].scores)
    print(f"Largest difference from evalica's strengths: {(ours - theirs + theirs.mean()).abs().max():.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", metavar="DATA")
    parser.add_argument("--draws", type=int, default=50, help="of each simulated crowd")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--settings", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    if arguments.speed:
        return speed()
    if arguments.settings:
        return settings(arguments.draws)
    simulated(arguments.draws)
    return arguments.folder and real(arguments.folder)


if __name__ == "__main__":
    main()
