"""Replay real crowds under DATA, with the votes bought where `next` says or spread evenly.

Every item starts with 2 of its real votes, in a random order. Each round buys one more for a quarter of the items,
among those that have any left, and fits again. No fit sees the gold, and a tie among t classes earns 1/t.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from default import RealSet, real_sets

import crowdvote as cv
from crowdvote._analysis.choosing.advice import LEAST_GAIN
from crowdvote._core.arrays import leaders

ROUNDS = 8
# Rivals, from the two highest probabilities and the number of votes
RULES = {
    "(1 - margin) / sqrt(votes)": lambda first, second, votes: (1 - first + second) / np.sqrt(votes),
    "1 - margin": lambda first, second, votes: 1 - first + second,
    "(1 - confidence) / votes": lambda first, second, votes: (1 - first) / votes,
    "runner-up / votes^2": lambda first, second, votes: second / votes**2,
}


def is_main(real: RealSet) -> bool:
    return len(real.gold) >= 200 and len(real.votes) >= 9 * real.votes.n_items


def is_further(real: RealSet) -> bool:
    """Smaller or thinner sets, which had no part in the choice of the rule."""
    return not is_main(real) and len(real.gold) >= 100 and len(real.votes) >= 6.5 * real.votes.n_items


def as_set(crowd: cv.Simulation) -> RealSet:
    return RealSet("simulated", cv.Votes.from_long(crowd.votes.to_table().cast(pl.String)), crowd.gold.cast(pl.String))


class Replay:
    """With `miss`, missing the rarer of two classes costs that much, and the score is minus the cost."""

    def __init__(self, real: RealSet, draw: int, method: str = "auto", miss: float | None = None):
        self.votes, self.rng, self.options = real.votes, np.random.default_rng(draw), {"method": method}
        self.ids = pl.DataFrame({"item": real.votes.item.ids.text}).with_row_index("row")
        self.gold = self.ids.join(real.gold, on="item", how="left", maintain_order="left")
        self.is_true = self.gold["label"].to_numpy()[:, None] == np.array(real.votes.classes, dtype=object)
        self.has_gold = self.gold["label"].is_not_null().to_numpy()
        self.rewards = self.is_true.astype(float)
        if miss:
            rare, usual = (real.votes.classes[code] for code in self.is_true.sum(axis=0).argsort())
            self.options["costs"] = {(rare, usual): miss}
            self.rewards = (self.rewards - 1) * np.where(self.gold["label"].to_numpy() == rare, miss, 1)[:, None]
        shuffled = pl.DataFrame({"item": real.votes.item.codes, "lot": self.rng.random(len(real.votes))})
        self.turn = shuffled.select(pl.col("lot").rank("ordinal").over("item"))["lot"].to_numpy()
        self.most = np.bincount(real.votes.item.codes)

    def fit(self, bought: np.ndarray | int, **options) -> cv.Consensus:
        votes = self.votes
        rows = self.turn <= np.minimum(bought, self.most)[votes.item.codes]
        annotator = votes.annotator.at(rows).sorted_and_used()
        some = replace(votes, item=votes.item.at(rows), annotator=annotator, label=votes.label.at(rows))
        return cv.aggregate(some, **self.options, **options)

    def score(self, result: cv.Consensus) -> float:
        leading = leaders(result.scores)
        return ((leading * self.rewards).sum(axis=1) / leading.sum(axis=1))[self.has_gold].mean()

    def _ranked(self, result: cv.Consensus, bought: np.ndarray, rule: str) -> tuple[np.ndarray, np.ndarray]:
        if rule == "next":
            table = cv.next_votes(result, n=len(bought)).join(self.ids, on="item", maintain_order="left")
            return table["row"].to_numpy(), table.select("gain", "gain_unshared").to_numpy()
        second, first = np.sort(result.probabilities)[:, -2:].T
        order = np.lexsort((self.rng.random(len(bought)), -RULES[rule](first, second, bought)))
        return order, np.zeros((len(bought), 2))

    def rounds(self, rule: str = "next", rounds: int = ROUNDS, start: int = 2) -> list[dict]:
        """Votes and gains are per item of the set."""
        bought, rows = np.minimum(start, self.most), []
        result = self.fit(bought)
        for number in range(1, rounds + 1):
            before, (ranked, gain) = self.score(result), self._ranked(result, bought, rule)
            places = np.flatnonzero((bought < self.most)[ranked])[: len(bought) // 4]
            bought[ranked[places]] += 1
            result = self.fit(bought)
            stated, unshared = gain[places].sum(axis=0) / len(bought)
            spent = {"votes": len(places) / len(bought), "stated": stated, "unshared": unshared}
            rows.append({"round": number, "score": self.score(result), "real": self.score(result) - before} | spent)
        return rows

    def reviews(self, votes: int = 3, share: float = 0.1) -> dict:
        """The gain in accuracy when the gold answers some items, which `next` or chance chooses."""
        result, known = self.fit(votes), self.gold.drop_nulls().drop("row")
        count = int(share * len(known))
        listed = cv.next_reviews(result, n=len(self.ids)).select("item", "gain")
        chosen = listed.join(known, on="item", maintain_order="left").head(count)
        answers = {"next": chosen, "random": known[self.rng.permutation(len(known))[:count]]}
        gains = {
            name: self.score(self.fit(votes, reviewed=known)) - self.score(result) for name, known in answers.items()
        }
        return gains | {"stated": chosen["gain"].sum() / len(known)}


def against_even(replays: list[tuple[dict, Replay]], rules: list[str]) -> pl.DataFrame:
    rows = [
        row
        | {f"{votes} evenly": replay.score(replay.fit(votes)) for votes in (2, 4, 6, 8)}
        | {rule: replay.rounds(rule)[-1]["score"] for rule in rules}
        for row, replay in replays
    ]
    return pl.DataFrame(rows).group_by("dataset", "family", maintain_order=True).mean()


def chosen_elsewhere(scores: pl.DataFrame, rules: list[str]) -> pl.DataFrame:
    """Each set's score under the rule that is best on the other families."""
    rows = []
    for row in scores.iter_rows(named=True):
        best = max(rules, key=lambda rule: scores.filter(pl.col("family") != row["family"])[rule].mean())
        rows.append({"rule chosen on the other families": best, "score": row[best]})
    return pl.DataFrame(rows)


def show_gains(replays: list[tuple[dict, Replay]], rounds: int, start: int) -> None:
    rows = pl.DataFrame([row | step for row, replay in replays for step in replay.rounds("next", rounds, start)])
    gains, first = pl.col("stated", "unshared", "real"), rows.filter(pl.col("round") <= ROUNDS)
    show(rows.group_by("round", maintain_order=True).agg(gains.mean()), 4)
    by_set = first.group_by("dataset", maintain_order=True).agg(gains.mean() * min(rounds, ROUNDS))
    show(by_set.with_columns(ratio=pl.col("real") / pl.col("stated")).sort("ratio"))
    show(by_set.select(gains.mean(), error=(pl.col("real") - pl.col("stated")).abs().mean()))
    verdicts = rows.group_by(pl.col("stated", "unshared") >= LEAST_GAIN * pl.col("votes"))  # worth buying, by each
    show(verdicts.agg(rounds=pl.len(), votes_per_label=pl.col("votes").sum() / pl.col("real").sum()), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["votes", "rules", "gains", "reviews"])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--start", type=int, default=2, help="for gains: the votes that each item starts with")
    parser.add_argument("--rounds", type=int, default=12, help="for gains")
    parser.add_argument("--miss", type=float, help="for votes: the cost of missing the rarer class, in binary sets")
    parser.add_argument("--further", action="store_true", help=is_further.__doc__)
    parser.add_argument("--simulated", action="store_true", help="annotators who share no mistakes")
    given = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = filter(is_further if given.further else is_main, [] if given.simulated else real_sets(given.data))
    replays = [
        ({"dataset": real.name, "family": real.row["family"]}, Replay(real, draw, given.method, given.miss))
        for real in sets
        for draw in range(given.draws if not given.miss or real.votes.n_classes == 2 else 0)
    ]
    if given.simulated:
        crowds = (cv.simulate(items=1000, annotators=20, seed=draw) for draw in range(given.draws))
        replays = [({"dataset": "simulated", "family": ""}, Replay(as_set(crowd), 0, given.method)) for crowd in crowds]
    if given.part == "gains":
        return show_gains(replays, given.rounds, given.start)
    rules = ["next", *RULES] if given.part == "rules" else ["next"]
    if given.part == "reviews":
        scores = pl.DataFrame([row | replay.reviews() for row, replay in replays])
        scores = scores.group_by("dataset", "family", maintain_order=True).mean()
    else:
        scores = against_even(replays, rules)
    show(scores.drop("family"))
    show(scores.drop("dataset", "family").mean(), 4)
    if given.part == "rules":
        held_out = chosen_elsewhere(scores, rules)
        show(held_out.to_series().value_counts())
        show(held_out.select("score").mean(), 4)


if __name__ == "__main__":
    main()
