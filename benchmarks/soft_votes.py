"""Score `auto` on soft votes, against the labels alone and the plain mean of the probabilities.

    python benchmarks/soft_votes.py FOLDER [--gold DRAWS] [--settings]

FOLDER has a folder per set, with labels.csv.gz (item, annotator, label, confidence) and gold.csv.gz. `--gold` also
scores the other items after each of so many draws of 100 gold items. `--settings` chooses the model's constants
without each family of sets in turn, and scores the choice on that family.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import crowdvote as cv
from crowdvote._engine import soft
from crowdvote._engine.fitting import classes, pooling
from crowdvote._engine.local import LocalCrowd

GOLD_ITEMS = 100
SETTINGS = list(product((0.02, 0.005, 0.001, 0.0001), (0, 0.5, 1), (0.1, 0.25)))  # FLOOR, EVENING and LABELS_SHARE
ONE_FAMILY = {"ncaa": "science", "cifar10s": "cifar10"}  # by the first word of their names


def load(folder):
    votes = cv.read(folder / "labels.csv.gz", confidence="confidence")
    gold = pl.read_csv(folder / "gold.csv.gz", infer_schema=False)
    known = dict(gold.iter_rows())
    codes = {label: code for code, label in enumerate(votes.classes)}
    return votes, np.array([codes.get(known.get(item), -1) for item in votes.item.ids.to_list()])


def scores(probabilities, truth):
    """Accuracy, in which a tie is shared, and the Brier score."""
    probabilities, is_true = probabilities[truth >= 0], np.eye(probabilities.shape[1])[truth[truth >= 0]]
    leads = probabilities > probabilities.max(axis=1, keepdims=True) - 1e-9
    return ((leads * is_true).sum(axis=1) / leads.sum(axis=1)).mean(), ((probabilities - is_true) ** 2).sum(1).mean()


def plain_mean(votes):
    own, is_label = np.nan_to_num(votes.soft.values, nan=1), np.eye(votes.n_classes)[votes.label.codes]
    sums = np.zeros((votes.n_items, votes.n_classes))
    np.add.at(sums, votes.item.codes, np.where(is_label, own, (1 - own) / (votes.n_classes - 1)))
    return sums / sums.sum(axis=1, keepdims=True)


def both(votes, truth, gold=None):
    fits = {"labels": replace(votes, soft=None), "soft": votes}
    return {name: scores(cv.aggregate(one, gold=gold).probabilities, truth) for name, one in fits.items()}


def without_gold(votes, truth):
    return {"mean": scores(plain_mean(votes), truth)} | both(votes, truth)


def with_gold(votes, truth, draws):
    known, items, results = np.flatnonzero(truth >= 0), votes.item.ids.to_list(), []
    if len(known) < 2 * GOLD_ITEMS:
        return None
    for seed in range(draws):
        drawn, hidden = np.random.default_rng(seed).choice(known, GOLD_ITEMS, replace=False), truth.copy()
        hidden[drawn] = -1
        results.append(both(votes, hidden, {items[row]: votes.classes[truth[row]] for row in drawn}))
    return {name: np.mean([result[name] for result in results], axis=0) for name in results[0]}


def show(title, sets, measure):
    rows = {name: row for name, data in sets.items() if (row := measure(*data))}
    methods = list(next(iter(rows.values())))
    rows[f"Mean of {len(rows)}"] = {one: np.mean([row[one] for row in rows.values()], axis=0) for one in methods}
    print(f"\n{title}: accuracy and Brier score of {', '.join(methods)}")
    for name, row in rows.items():
        print(f"{name:22}", *(f"{accuracy:.4f} {brier:.4f}  " for accuracy, brier in row.values()))


def by_setting(votes, truth):
    fit = classes.fit_classes(LocalCrowd(replace(votes, soft=None)))
    for floor, evening, share in SETTINGS:
        with patch.object(soft, "FLOOR", floor), patch.multiple(pooling, EVENING=evening, LABELS_SHARE=share):
            crowd, probabilities = LocalCrowd(votes), np.zeros((votes.n_items, votes.n_classes))
            of_labels = fit.scorer(crowd.pairs, balanced=False)
            pool = pooling.fit_pool(crowd, lambda block, scorer=of_labels: scorer(block)[1])
            for block in crowd.blocks:
                probabilities[block.items] = pool.blend(block, of_labels(block)[1])
        yield scores(probabilities, truth)


def held_out_settings(sets):
    table = np.array([list(by_setting(*data)) for data in sets.values()])
    families = np.array([ONE_FAMILY.get(word := name.split("_")[0], word) for name in sets])
    chosen = [table[families != family, :, 1].mean(axis=0).argmin() for family in families]
    print("\nFloor, evening and the labels' share: accuracy, Brier score, and the sets whose other families chose it")
    for place, setting in enumerate(SETTINGS):
        print(setting, table[:, place].mean(axis=0).round(4), chosen.count(place))
    print("Held out:", table[np.arange(len(sets)), chosen].mean(axis=0).round(4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gold", type=int, default=0, metavar="DRAWS")
    parser.add_argument("--settings", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = {folder.name: load(folder) for folder in sorted(arguments.folder.iterdir())}
    show("Without gold", sets, without_gold)
    if arguments.gold:
        show(f"With {GOLD_ITEMS} gold items", sets, partial(with_gold, draws=arguments.gold))
    if arguments.settings:
        held_out_settings(sets)
