"""Matching gold on pairs to the comparisons that the votes are on."""

from dataclasses import replace

import numpy as np

from crowdvote._core.coding.ids import MISSING, Coded
from crowdvote._core.errors import InputError, counted, quoted, warn
from crowdvote._votes.comparisons import Comparisons


def _among(cells: Coded, known: Coded) -> Coded:
    return cells.recoded(known.ids, known.ids.find(cells.ids.text))


def _described(gold: Comparisons, row: int) -> str:
    left, right, *prompt = (quoted(cells.to_text()[row]) for cells in (gold.left, gold.right, gold.prompt) if cells)
    return " on ".join([f"{left} with {right}", *prompt])


def gold_by_question(gold: Comparisons, titles: list[str]) -> list[Comparisons]:
    if gold.question is None:
        return [gold]
    asked = gold.question.to_text()
    if unknown := int((~asked.is_in(titles)).sum()):
        warn(f"Left out {counted(unknown, 'gold row')} on questions that have no votes.")
    if bare := [title for title in titles if title not in gold.question.ids.text]:
        raise InputError(f"the gold has no row for the question {quoted(bare[0])}. Add some.", code="gold-unmatched")
    return [gold.at((asked == title).to_numpy()) for title in titles]


def matched_gold(gold: Comparisons, votes: Comparisons) -> Comparisons:
    """One question's gold, in the ids of its votes. A row must have their pair, in either order, and their prompt."""
    left, right = _among(gold.left, votes.left), _among(gold.right, votes.left)
    prompt = None if gold.prompt is None or votes.prompt is None else _among(gold.prompt, votes.prompt)
    is_known = np.all([cells.codes != MISSING for cells in (left, right, prompt) if cells], axis=0)
    recoded = Comparisons(left, right, gold.outcome, prompt=prompt)
    kept = is_known & np.isin(recoded.comparison_keys(), votes.comparison_keys())
    if not kept.all():
        example = _described(gold, int(np.argmin(kept)))
        if not kept.any():
            raise InputError(
                f"no row of the gold matches a comparison in the votes. The first compares {example}. "
                "Spell the items and prompts as the votes do.",
                code="gold-unmatched",
            )
        warn(f"Left out {counted(int((~kept).sum()), 'gold row')} with no vote to match, such as {example}.")
    prompt = prompt.at(kept) if prompt else None
    return replace(recoded, left=left.at(kept), right=right.at(kept), outcome=gold.outcome[kept], prompt=prompt)
