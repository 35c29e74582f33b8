"""Coverage and width of `rank` with gold, on biased simulated judges and on pairs made from DATA/summeval."""

import argparse
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from ranking import CROWDS

import crowdvote as cv


@dataclass(frozen=True)
class Panel:
    """Simulated judges who all overrate system 0, and simulated people who do not."""

    systems: int = 6
    prompts: int = 200
    judges: int = 3
    noise: float = 0.7  # of a judge's view of an answer. The answers' own spread is 1.
    bias: float = 0.8
    lean: float = 0.0  # towards the left
    spread: float = 0.8
    ties: float = 0.0
    both_orders: bool = False

    def draw(self, seed):
        """The judges' votes, and the people's verdict on every comparison."""
        rng = np.random.default_rng(seed)
        quality = np.linspace(-self.spread, self.spread, self.systems) + rng.normal(size=(self.prompts, self.systems))
        prompt = np.repeat(np.arange(self.prompts), self.systems * (self.systems - 1) // 2)
        sides = rng.permuted(np.tile(np.triu_indices(self.systems, 1), self.prompts), axis=0)

        def verdicts(view, left, right, lean=0.0):
            gap = view[prompt, left] - view[prompt, right] + lean + 0.3 * rng.logistic(size=len(prompt))
            label = np.select([gap > self.ties, gap < -self.ties], ["left", "right"], "tie")
            return pl.DataFrame({"prompt": prompt, "left": left, "right": right, "label": label})

        votes = []
        for judge in range(self.judges):
            view = quality + self.noise * rng.normal(size=quality.shape) + self.bias * (np.arange(self.systems) == 0)
            orders = [sides, sides[::-1]] if self.both_orders else [sides]
            votes += [verdicts(view, *order, self.lean).with_columns(annotator=judge) for order in orders]
        return pl.concat(votes), verdicts(quality, *sides)

    def truth(self):
        many = Panel(self.systems, 600_000 // self.systems**2, 1, spread=self.spread, ties=self.ties)
        return strengths(many.draw(10**6)[1])


def strengths(verdicts):
    return dict(cv.rank(verdicts, method="bradley-terry").items.select("item", "strength").rows())


def covered(table, truth):
    """The share of the intervals that hold the true strength, or the true difference."""
    right = table["item"].replace_strict(truth)
    if "versus_item" in table.columns:
        right -= table["versus_item"].replace_strict(truth)
    return ((table["low"] <= right) & (right <= table["high"])).mean()


def scores(votes, gold, truth, **options):
    ranking = cv.rank(votes, gold=gold, item="prompt", **options)
    items = ranking.items
    alone = items.select("item", low="gold_low", high="gold_high")
    return {
        "covers": covered(items, truth),
        "differences": covered(ranking.differences, truth),
        "worst": [covered(items.filter(item=item), truth) for item in truth],
        "gold alone": covered(alone, truth),
        "width": (items["high"] - items["low"]).mean() / (alone["high"] - alone["low"]).mean(),
    }


def report(name, draws, truth):
    rows = []
    for votes, gold in draws:
        try:
            rows.append(scores(votes, gold, truth))
        except cv.InputError as error:
            if error.code != "too-little-gold":
                raise
            continue
        rows[-1]["no gold"] = covered(cv.rank(votes, item="prompt").items, truth) if len(rows) <= 5 else np.nan
    means = {key: np.min(np.nanmean([row[key] for row in rows], axis=0)) for key in rows[0]}
    print(f"{name} ({len(rows)} draws):", ", ".join(f"{key} {mean:.3f}" for key, mean in means.items()), flush=True)


def summeval_pairs(scored, score, *keys):
    """On each article, the system with the higher score wins."""
    both = scored.join(scored, ["article", *keys]).filter(pl.col("system") < pl.col("system_right"))
    gap = pl.col(score) - pl.col(f"{score}_right")
    label = pl.when(gap > 0).then(pl.lit("left")).when(gap < 0).then(pl.lit("right")).otherwise(pl.lit("tie"))
    return both.select("article", *keys, left="system", right="system_right", label=label).sort(pl.all())


def summeval_draws(votes, people, size, draws):
    """Articles are drawn with replacement, as the intervals are for further prompts."""
    for seed in range(draws):
        articles = people["article"].unique().sort().sample(fraction=1, with_replacement=True, seed=seed)
        prompts = articles.to_frame().with_row_index("prompt")
        judged, known = (prompts.join(rows, "article", maintain_order="left_right") for rows in (votes, people))
        yield judged.drop("article"), known.drop("article").sample(size, seed=seed)


CASES = {
    "30 gold": (Panel(), 30),
    "100 gold": (Panel(), 100),
    "400 gold": (Panel(), 400),
    "2 systems, 50 gold": (Panel(systems=2, prompts=1000, spread=0.2), 50),
    "Sharp judges, 100 gold": (Panel(noise=0.2), 100),
    "Judges who nearly guess, 100 gold": (Panel(noise=10), 100),
    "Ties and leaning judges, 100 gold": (Panel(ties=0.5, lean=1), 100),
    "Far apart, 100 gold": (Panel(spread=2.5, bias=2), 100),
    "20 prompts, 200 gold": (Panel(prompts=20), 200),
}


def differences_without_gold(draws):
    for name in (
        "guessers and leaners",
        "6 judges, own tastes",
        "1 judge who leans",
        "ladder, within 5",
        "two leagues",
    ):
        crowds = map(CROWDS[name].draw, range(draws))
        shares = [covered(cv.rank(votes).differences, dict(enumerate(truth))) for votes, truth in crowds]
        print(f"{name}, no gold: differences {np.mean(shares):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="Measure on SummEval, and not on simulated judges.")
    parser.add_argument("--draws", type=int, default=50)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    if arguments.data is None:
        for name, (panel, size) in CASES.items():
            drawn = map(panel.draw, range(arguments.draws))
            samples = ((votes, people.sample(size, seed=seed)) for seed, (votes, people) in enumerate(drawn))
            report(name, samples, panel.truth())
        differences_without_gold(arguments.draws)
        return
    scored, gold = (pl.read_csv(arguments.data / "summeval" / name) for name in ("votes.csv", "gold.csv"))
    for criterion in gold["criterion"].unique().sort():
        votes = summeval_pairs(scored.filter(criterion=criterion), "score", "judge")
        people = summeval_pairs(gold.filter(criterion=criterion), "gold")
        report(f"{criterion}, 300 gold", summeval_draws(votes, people, 300, arguments.draws), strengths(people))


if __name__ == "__main__":
    main()
