"""How accurate the crowd was, where gold gives every item's right label."""

import numpy as np

from crowdvote._analysis.diagnostics.analysis import Analysis


def is_all_gold(analysis: Analysis) -> bool:
    return bool(analysis.is_gold[analysis.decisions.votes > 0].all())


def crowd_accuracy(analysis: Analysis) -> str:
    voted = analysis.decisions.votes > 0
    cells, truth = analysis.cells, np.asarray(analysis.votes.gold)[voted]
    is_right = cells.label == truth[cells.row]
    single = cells.votes @ is_right / cells.votes.sum()
    majority = cells.normalised(cells.leaders(cells.votes).astype(float)) @ is_right / len(truth)  # a tie is shared
    sentence = f"A single vote is right {single:.0%} of the time, and majority vote on {majority:.0%} of the items."
    if analysis.outcome.method == "mv":
        return sentence
    alone = np.mean(analysis.without_gold.decisions.label[voted] == truth)
    return f"{sentence} Given no gold, {analysis.outcome.method} is right on {alone:.0%}."
