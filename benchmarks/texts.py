"""Word error rates and times on typed answers: `auto` beside plain baselines, and crowd-kit's ROVER if installed.

python benchmarks/texts.py FOLDER [--each 3]

FOLDER has a folder per set, with labels.csv.gz and gold.csv.gz. No method sees the gold. `--each` keeps so many votes
per item. The scorer is its own: it lowers the case, deletes punctuation but for apostrophes, and splits at spaces.
"""

import argparse
import re
import time
from importlib.util import find_spec
from pathlib import Path

import polars as pl
from rapidfuzz.distance import Levenshtein

import crowdvote as cv


def words(text):
    return re.sub(r"[^\w\s']", "", text.lower()).split()


def word_error_rate(answers, gold):
    pairs = [(words(text), words(gold[item])) for item, text in answers if item in gold]
    return sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(right) for _, right in pairs)


def read_set(folder):
    votes, gold = (pl.read_csv(folder / f"{name}.csv.gz", infer_schema=False) for name in ("labels", "gold"))
    return votes.drop_nulls().sample(fraction=1, shuffle=True, seed=0), dict(gold.rows())


def best_typed(votes, cost):
    """Each item's text with the least total cost against the others."""
    for item, texts in votes.group_by("item").agg("label").rows():
        split = list(map(words, texts))
        costs = [sum(cost(one, other) for other in split) for one in split]
        yield item, texts[costs.index(min(costs))]


def rover(votes):
    from crowdkit.aggregation import ROVER

    frame = votes.rename({"item": "task", "annotator": "worker", "label": "text"}).to_pandas()
    return ROVER(words, " ".join, silent=True).fit_predict(frame).items()


METHODS = {
    "one annotator": lambda votes: votes.select("item", "label").rows(),
    "commonest": lambda votes: best_typed(votes, list.__ne__),
    "medoid": lambda votes: best_typed(votes, Levenshtein.distance),
    "auto": lambda votes: cv.aggregate(votes, kind="text").labels_by_item().items(),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--each", type=int)
    options = parser.parse_args()
    methods = METHODS | ({"ROVER": rover} if find_spec("crowdkit") else {})
    for number, folder in enumerate(sorted(options.folder.iterdir())):
        votes, gold = read_set(folder)
        if options.each:
            votes = votes.filter(pl.int_range(pl.len()).over("item") < options.each)
        scores = []
        for name, method in methods.items():
            if not number:
                list(method(votes.sort("item").head(20)))  # imports are not timed
            start = time.process_time()
            answers = list(method(votes))
            seconds = time.process_time() - start
            scores.append(f"{name} {word_error_rate(answers, gold):.4f} ({seconds:.2f} s)")
        print(f"{folder.name}: {', '.join(scores)}", flush=True)


if __name__ == "__main__":
    main()
