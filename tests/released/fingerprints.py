"""A few numbers that stand for a result on a real set, whose votes cannot be part of the project.

results.json holds those of commit 09b850a. It was written, with that commit on the import path, by
`python tests/released/fingerprints.py DATA`. Never write it with a later one.
"""

import hashlib
import json
import sys
import warnings
from pathlib import Path

import numpy as np

import crowdvote as cv

RECORD = Path(__file__).with_name("results.json")
NAMED_METHODS = "mv md mrd kmeans wmv wmd wmrd dawid-skene one-coin mace glad bwa ebcc".split()  # noqa: SIM905


def real_sets(data):
    return [path.parent for folder in ("crowd", "crowd-more") for path in sorted(data.glob(f"{folder}/*/labels.csv"))]


def fingerprint(votes, method):
    """A hash of the labels, and three weighted sums of the confidences, which any one changed confidence moves."""
    items = cv.aggregate(votes, method=method).items
    weights = 2 + np.sin(np.outer([1, 2**0.5, 3**0.5], np.arange(len(items))))
    sums = weights @ items["confidence"].fill_null(0).to_numpy()
    return [hashlib.sha256(items["item", "label", "tied"].write_csv().encode()).hexdigest()[:12], *sums.round(7)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    sets = {folder.name: cv.read(folder / "labels.csv") for folder in real_sets(Path(sys.argv[1]))}
    lines = [
        f'"{method} {name}": {json.dumps(fingerprint(votes, method))}'
        for method in NAMED_METHODS
        for name, votes in sets.items()
    ]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
