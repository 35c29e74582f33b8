"""How often the flags "changed" and "rushes" are right, on simulated crowds and on real ones with a planted annotator.

python benchmarks/time_flags.py [--runs 100] [--data FOLDER ...]

A FOLDER holds sets as NAME/labels.csv. Their votes get simulated times, in a random order of the items.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import crowdvote as cv

VOTES, TURN, START = 200, 140, 1_700_000_000
CROWDS = {
    "2 classes, 3 votes": {"shares": [1, 1], "per_item": 3},
    "2 classes, 5 votes": {"shares": [1, 1], "per_item": 5},
    "5 classes, 3 votes": {"shares": [1] * 5, "per_item": 3},
    "5 classes, 5 votes": {"shares": [1] * 5, "per_item": 5},
    "2 classes at 85 to 15, 3 votes": {"shares": [85, 15], "per_item": 3},
    "5 unequal classes, 3 votes": {"shares": [16, 8, 4, 2, 1], "per_item": 3},
    "3 classes, 2 votes": {"shares": [1] * 3, "per_item": 2},
    "3 classes, 3 annotators in all": {"shares": [1] * 3, "per_item": 3, "annotators": 3},
    "2 classes, 5 votes, slowly harder": {"shares": [1, 1], "per_item": 5, "harder": "slowly"},
    "5 classes, 3 votes, slowly harder": {"shares": [1] * 5, "per_item": 3, "harder": "slowly"},
    "5 classes, 5 votes, suddenly harder": {"shares": [1] * 5, "per_item": 5, "harder": "suddenly"},
    "3 classes, 2 votes, suddenly harder": {"shares": [1] * 3, "per_item": 2, "harder": "suddenly"},
    "2 classes, 3 votes, 75% right": {"shares": [1, 1], "per_item": 3, "accuracy": (0.7, 0.8)},
}


def simulated(rng, shares, per_item, annotators=15, accuracy=(0.75, 0.95), harder=None):
    """Each annotator gives about 200 votes. On the hardest items, 30% of all votes are guesses."""
    classes, items = len(shares), VOTES * annotators // per_item
    truth = rng.choice(classes, items, p=np.divide(shares, sum(shares)))
    item = np.repeat(np.arange(items), per_item)
    who = rng.random((items, annotators)).argsort(axis=1)[:, :per_item].ravel()
    is_right = rng.random(len(who)) < rng.uniform(*accuracy, annotators)[who]
    label = np.where(is_right, truth[item], (truth[item] + rng.integers(1, classes, len(who))) % classes)
    guessing = 0.3 * {None: 0, "slowly": item / items, "suddenly": item > 0.6 * items}[harder]
    label = np.where(rng.random(len(who)) < guessing, rng.integers(classes, size=len(who)), label)
    return pl.DataFrame({"item": item, "annotator": who, "label": label, "timestamp": START + 60 * item})


def annotators_of(votes):
    return cv.aggregate(votes, method="mv").annotators


def trial(rng, votes, who):
    """Whether the planted annotator is flagged, and by how many of their votes the time is off."""
    is_planted = votes["annotator"] == who
    times = votes["timestamp"].filter(is_planted).sort().to_numpy()
    turn = round(len(times) * TURN / VOTES)
    guesses = votes["label"].unique().sort().sample(len(votes), with_replacement=True, seed=int(rng.integers(2**31)))
    planted = votes.with_columns(
        label=guesses.zip_with(is_planted & (votes["timestamp"] >= times[turn]), votes["label"])
    )
    table = annotators_of(planted)
    row = table.filter(annotator=who)
    others = table.filter(pl.col("annotator") != who, pl.col("votes") >= 30)["flag"].eq_missing("changed").mean()
    if row["flag"][0] != "changed":
        return 0, np.nan, others
    return 1, abs(np.searchsorted(times, row["changed_at"].str.to_datetime().dt.epoch("s")[0]) - turn), others


def real(rng, votes):
    """The votes with simulated times, and an annotator who is cut down to 200 of them."""
    who = rng.choice(votes.group_by("annotator").len().filter(pl.col("len") >= VOTES)["annotator"].sort().to_numpy())
    item = votes["item"].rank("dense").to_numpy() - 1
    votes = votes.with_columns(timestamp=START + 60 * rng.permutation(item.max() + 1)[item])
    extra = rng.permutation((votes["annotator"] == who).arg_true().to_numpy())[VOTES:]
    return votes.filter(~pl.int_range(pl.len()).is_in(extra.tolist())), who


def rushing(rng):
    """The flags of one who is four times as fast and guesses half of the time, and of one who is only fast."""
    votes = simulated(rng, [1] * 3, 3)
    who, size = votes["annotator"].to_numpy(), len(votes)
    seconds = rng.lognormal(np.log(20), 0.3, 15)[who] * rng.lognormal(0, 0.6, size) / np.where(who < 2, 4, 1)
    label = np.where((who == 0) & (rng.random(size) < 0.5), rng.integers(3, size=size), votes["label"])
    flags = annotators_of(votes.with_columns(seconds=seconds, label=label))["flag"].eq_missing("rushes")
    return flags[0], flags[1], flags[2:].mean()


def show(name, trials):
    found, off, others = np.array(trials, float).T
    late = np.nanquantile(off, [0.5, 0.9]) if found.any() else [np.nan] * 2
    print(f"| {name} | {found.mean():.0%} | {np.nanmean(others):.1%} | {late[0]:.0f} | {late[1]:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--data", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rng, runs, everything = np.random.default_rng(options.seed), range(options.runs), []
    print("| Crowd | Planted, flagged | Steady, flagged | Votes off: median | 90th percentile |")
    for path in (path for folder in options.data for path in sorted(folder.glob("*/labels.csv"))):
        votes = pl.read_csv(path, infer_schema=False).unique(["item", "annotator"], keep="last", maintain_order=True)
        if votes["annotator"].value_counts()["count"].max() >= VOTES and len(votes) < 30_000:
            show(path.parent.name, trials := [trial(rng, *real(rng, votes)) for _ in runs])
            everything += trials
    if options.data:
        return show("all", everything)
    for name, crowd in CROWDS.items():
        show(name, [trial(rng, simulated(rng, **crowd), 0) for _ in runs])
    careless, fast, others = np.mean([rushing(rng) for _ in runs], axis=0)
    return print(f"rushes: fast and careless {careless:.0%}, only fast {fast:.0%}, the others {others:.1%}")


if __name__ == "__main__":
    main()
