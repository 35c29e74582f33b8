"""How accurate the crowd was, where gold gives every item's right label."""

import numpy as np

from crowdvote._core.arrays import leaders, normalised
from crowdvote._diagnostics.analysis import Analysis


def is_all_gold(analysis: Analysis) -> bool:
    return bool(analysis.is_gold[analysis.decisions.votes > 0].all())


def crowd_accuracy(analysis: Analysis) -> str:
    voted = analysis.decisions.votes > 0
    counts, truth = analysis.votes.counts()[voted], np.asarray(analysis.votes.gold)[voted]
    rows = np.arange(len(truth))
    single = counts[rows, truth].sum() / counts.sum()
    majority = normalised(leaders(counts).astype(float))[rows, truth].mean()  # a tie among t classes earns 1/t
    sentence = f"A single vote is right {single:.0%} of the time, and majority vote on {majority:.0%} of the items."
    if analysis.outcome.method == "mv":
        return sentence
    alone = np.mean(analysis.without_gold.decisions.label[voted] == truth)
    return f"{sentence} Given no gold, {analysis.outcome.method} is right on {alone:.0%}."
