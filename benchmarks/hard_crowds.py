"""Simulated crowds on which a confusion model can collapse. Each maker takes a seed, and gives votes and gold."""

from functools import partial

import numpy as np
import polars as pl

import crowdvote as cv


def _tables(item: np.ndarray, annotator: np.ndarray, label: np.ndarray, truth: np.ndarray) -> tuple:
    gold = pl.DataFrame({"label": truth}).with_row_index("item").cast(pl.Int64)
    votes = pl.DataFrame({"item": item, "annotator": annotator, "label": label}).cast(pl.Int64)
    return votes, gold.filter(pl.col("item").is_in(np.unique(item)))


def _noisy(rng: np.random.Generator, truth: np.ndarray, accuracy: float | np.ndarray, classes: int) -> np.ndarray:
    return np.where(rng.random(len(truth)) < accuracy, truth, (truth + rng.integers(1, classes, len(truth))) % classes)


def one_coin(seed: int, shares: list[float], items: int, each: int, accuracy: float, annotators: int = 50) -> tuple:
    rng = np.random.default_rng(seed)
    truth, item = rng.choice(len(shares), items, p=np.divide(shares, sum(shares))), np.repeat(np.arange(items), each)
    who = rng.random((items, annotators)).argsort(axis=1)[:, :each].ravel()
    return _tables(item, who, _noisy(rng, truth[item], accuracy, len(shares)), truth)


def one_class_voters(seed: int, shares: list[float], per_class: list[int], items: int = 3000) -> tuple:
    """As labelling functions do, each names its one class or abstains. It fires more often on that class's items."""
    rng = np.random.default_rng(seed)
    truth, named = (
        rng.choice(len(shares), items, p=np.divide(shares, sum(shares))),
        np.repeat(range(len(shares)), per_class),
    )
    hits, false_alarms = rng.uniform(0.2, 0.6, len(named)), rng.uniform(0.02, 0.12, len(named))
    item, who = np.nonzero(rng.random((items, len(named))) < np.where(truth[:, None] == named, hits, false_alarms))
    return _tables(item, who, named[who], truth)


def mixed_voters(seed: int, accuracy: float) -> tuple:
    """Voters who name one class or abstain, and two ordinary annotators."""
    votes, gold = one_class_voters(seed, [3, 2, 1], [2, 4, 3])
    item, rng = np.repeat(gold["item"], 2), np.random.default_rng([seed, 1])
    labels = _noisy(rng, np.repeat(gold["label"], 2), accuracy, 3)
    return pl.concat(
        [votes, pl.DataFrame({"item": item, "annotator": 100 + np.arange(len(item)) % 2, "label": labels})]
    ), gold


def constant_voters(seed: int) -> tuple:
    """Two annotators in five always give the first class, whatever the item."""
    votes, gold = one_coin(seed, [1, 1, 1], 2000, 5, 0.8)
    return votes.with_columns(label=pl.when(pl.col("annotator") < 20).then(0).otherwise("label")), gold


def two_camps(seed: int, sound: int, misled: int, accuracy: float = 0.9, items: int = 2000) -> tuple:
    """The first annotators follow the truth, and the others one wrong answer that they share on 60% of the items."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=items)
    lure, (item, who) = _noisy(rng, truth, 0.4, 3), np.divmod(np.arange(items * (sound + misled)), sound + misled)
    return _tables(item, who, _noisy(rng, np.where(who < sound, truth[item], lure[item]), accuracy, 3), truth)


def control_item(seed: int, control_votes: int = 10_000) -> tuple:
    """Item 0 is a control question, which 10,000 annotators answer. The 4,000 others have 5 votes each."""
    votes, gold = one_coin(seed, [1, 1, 1], 4001, 5, 0.75, annotators=200)
    labels = _noisy(np.random.default_rng([seed, 1]), np.full(control_votes, gold["label"][0]), 0.45, 3)
    control = pl.DataFrame({"item": 0, "annotator": np.arange(control_votes), "label": labels}).cast(pl.Int64)
    return pl.concat([control, votes.filter(pl.col("item") > 0)]), gold


def experts_and_guessers(seed: int) -> tuple:
    """1 to 7 independent annotators who are 80% to 98% right, beside 1 to 12 who guess, in 2 to 5 classes."""
    rng = np.random.default_rng([seed, 22])
    classes, experts, guessers = rng.integers([2, 1, 1], [6, 8, 13])
    shares = rng.dirichlet(np.full(classes, rng.choice([2.0, 20.0])))
    truth = rng.choice(classes, rng.choice([100, 300, 1000]), p=shares)
    accuracy = np.append(rng.uniform(0.8, 0.98, experts), np.full(guessers, 1 / classes))
    item, who = np.divmod(np.arange(len(truth) * len(accuracy)), len(accuracy))
    return _tables(item, who, _noisy(rng, truth[item], accuracy[who], classes), truth)


HARD_CROWDS = {
    "two classes at 500:1": partial(one_coin, shares=[500, 1], items=10_000, each=5, accuracy=0.75),
    "three classes at 200:10:1": partial(one_coin, shares=[200, 10, 1], items=5000, each=3, accuracy=0.85),
    "one-class voters, 2 classes": partial(one_class_voters, shares=[1, 1], per_class=[5, 5]),
    "one-class voters, 4 uneven classes": partial(one_class_voters, shares=[6, 3, 2, 1], per_class=[2, 5, 3, 4]),
    "one-class voters, a rare class": partial(one_class_voters, shares=[9, 1], per_class=[3, 6]),
    "one-class voters, one for each class": partial(one_class_voters, shares=[2, 1, 1], per_class=[1, 1, 1]),
    "one-class voters and two good annotators": partial(mixed_voters, accuracy=0.8),
    "one-class voters and two poor annotators": partial(mixed_voters, accuracy=0.45),
    "constant voters": constant_voters,
    "a sound majority, and two who err together": partial(two_camps, sound=4, misled=2, accuracy=0.95),
    "one huge control item": control_item,
    "one vote per item": partial(one_coin, shares=[5, 3, 1], items=2000, each=1, accuracy=0.8),
}


def with_copies(votes: cv.Votes, gold: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Four more copies, each with 3% of its votes redrawn, of the worst annotator with half the busiest one's votes."""
    rng, table = np.random.default_rng(seed), votes.to_table()
    right = (pl.col("label") == pl.col("label_right")).mean()
    people = table.join(gold, on="item", how="left").group_by("annotator").agg(right=right, votes=pl.len())
    busy = people.filter(pl.col("votes") >= pl.col("votes").max() / 2).sort("right", "annotator", nulls_last=True)
    original = table.filter(annotator=busy["annotator"][0]).sort("item")
    copies = [
        original.with_columns(
            annotator=pl.lit(f"copy {number}"),
            label=pl.Series(
                np.where(
                    rng.random(len(original)) < 0.03, rng.choice(votes.classes, len(original)), original["label"]
                ).tolist()
            ),
        )
        for number in range(4)
    ]
    return pl.concat([table, *copies])
