"""Write the simulated fixtures of format 6 that do not exist yet. To add one, add a case and run this."""

import json
from functools import partial
from pathlib import Path

import numpy as np

import crowdvote as cv

FOLDER = Path(__file__).parent / "v6"


def scores(seed, items):
    rng = np.random.default_rng(seed)
    truth = rng.integers(1, 4, items)
    labels = np.where(rng.random((items, 3)) < 0.8, truth[:, None], rng.integers(1, 4, (items, 3)))
    votes = {"item": np.repeat(range(items), 3).tolist(), "annotator": ["ann", "bob", "eve"] * items}
    return votes | {"label": labels.ravel().tolist()}, dict(enumerate(truth.tolist()))


def soft_scores(seed, items):
    votes, truth = scores(seed, items)
    is_right = np.array(votes["label"]) == np.repeat(list(truth.values()), 3)
    sure = np.random.default_rng(seed).uniform(0.4, 0.8, len(is_right)) + 0.2 * is_right
    return votes | {"sure": sure.round(2).tolist()}, truth


def texts(seed, items):
    votes, truth = scores(seed, items)
    return votes | {"label": [f"It is {label}." for label in votes["label"]]}, {
        item: f"It is {label}." for item, label in truth.items()
    }


def marks(seed, items, places):
    votes, truth = scores(seed, items)
    cells = {label: json.dumps([[*place, f"class {label}"] for place in places[:label]]) for label in (1, 2, 3)}
    cells[2] = json.dumps([[*places[0], "class 1"], [*places[1][:-1], places[1][-1] + 1, "class 3"]])
    return votes | {"label": [cells[label] for label in votes["label"]]}, {
        item: cells[label] for item, label in truth.items()
    }


spans = partial(marks, places=[(0, 4), (10, 18), (30, 35)])
boxes = partial(marks, places=[(0, 0, 20, 10), (30, 5, 10, 10), (50, 50, 8, 16)])

CASES = {  # what makes the votes and their truth, the method, and the reading options
    "auto-gold": (scores, "auto", {}),
    "auto-ordinal-gold": (scores, "auto", {"scale": "ordinal"}),
    "auto-interval-gold": (scores, "auto", {"scale": "interval"}),
    "auto-soft-gold": (soft_scores, "auto", {"confidence": "sure"}),
    "auto-text-gold": (texts, "auto", {"kind": "text"}),
    "auto-spans-gold": (spans, "auto", {"kind": "spans"}),
    "auto-boxes-gold": (boxes, "auto", {"kind": "boxes"}),
    "mv-gold": (scores, "mv", {}),
    "mv-text-gold": (texts, "mv", {"kind": "text"}),
}


def write(path, make, method, options):
    (votes, truth), (later, _) = make(0, 120), make(1, 30)
    model = cv.aggregate(votes, gold=dict(list(truth.items())[:60]), method=method, **options).model
    model.save(path)
    batch = cv.Votes.from_long(later, **options)
    expected = {"votes": later, "options": options, "items": model.predict(batch).items.to_dict(as_series=False)}
    if "kind" not in options:  # those have no estimates
        expected["estimate"] = cv.estimate(batch, model=model)["estimate"].to_list()
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    for name, case in CASES.items():
        if not (path := FOLDER / f"{name}.model").exists():
            write(path, *case)
