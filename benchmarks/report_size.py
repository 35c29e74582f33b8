"""How large the report is for simulated crowds, and what it leaves out to stay within 5 MB.

Run as `python benchmarks/report_size.py [CASE...]`.
"""

import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import crowdvote as cv

ITEMS, ANNOTATORS, VOTES_PER_ITEM = 20_000, 5_000, 5
CASES = {"one": (1, 0), "text": (1, 30), "long-text": (1, 150), "job": (20, 0)}  # questions, and words of kept text


def crowd(questions, words):
    """Ids are random, as a platform's are, so they compress badly. So do the texts, of equally likely words."""
    rng = np.random.default_rng(0)

    def ids(count):
        return pl.Series([rng.bytes(8).hex() for _ in range(count)])

    item = np.repeat(np.arange(ITEMS), VOTES_PER_ITEM)
    who = np.concatenate([rng.choice(ANNOTATORS, VOTES_PER_ITEM, replace=False) for _ in range(ITEMS)])
    table = {"item": ids(ITEMS)[item], "annotator": ids(ANNOTATORS)[who]}
    skill = rng.uniform(0.3, 0.95, ANNOTATORS)[who]
    for question in range(questions):
        truth, guess = rng.integers(3, size=ITEMS)[item], rng.integers(3, size=len(item))
        table[f"q{question}"] = np.where(rng.random(len(item)) < skill, truth, guess)
    options = {"label": "q0" if questions == 1 else list(table)[2:]}
    if words:
        vocabulary = np.array([rng.bytes(3).hex() for _ in range(2000)])
        table["text"] = pl.Series(list(map(" ".join, rng.choice(vocabulary, (ITEMS, words)).tolist())))[item]
        options["keep"] = "text"
    return cv.aggregate(pl.DataFrame(table), **options)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    with tempfile.TemporaryDirectory() as folder:
        for case in sys.argv[1:] or CASES:
            cv.report(crowd(*CASES[case]), path := Path(folder, "report.html"))
            limits = re.search('<p id="limits">(.*?)</p>', path.read_text("utf-8"), re.S)
            left_out = " ".join(re.sub("<[^>]+>", "", limits[1]).split()) if limits else "Nothing is left out."
            print(f"{case}: {path.stat().st_size / 1e6:.2f} MB. {left_out}", flush=True)
