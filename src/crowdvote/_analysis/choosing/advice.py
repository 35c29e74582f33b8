"""What to expect of the chosen items, in words."""

from collections.abc import Mapping

import numpy as np

from crowdvote._analysis.choosing.choice import Choice, Share, usual_cost
from crowdvote._core.arrays import wilson_interval
from crowdvote._core.errors import counted
from crowdvote._engine.crowd import Crowd
from crowdvote._model.results.stacking import height
from crowdvote._votes.gold_design import WEIGHT
from crowdvote._votes.job import QUESTION
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.frames import Columns

_FILL_IN = "Have the label column filled in from the top, skipping none, and pass the file as --gold."
LEAST_GAIN = 0.01  # of an average mistake. An answer that gains less is called not worth buying.


def _about(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.2g}"


def _chosen(choice: Choice, n: int, noun: str) -> list[str]:
    votes = np.concatenate([share.votes for share in choice.shares])
    if not len(votes):
        return ["Every item is settled, or fixed by gold or a review, so there is nothing to choose."]
    short = (
        f", not {n:,}: an item is listed once, and never once it is settled, or fixed by gold or a review"
        if len(votes) < n
        else ""
    )
    unvoted = np.count_nonzero(votes == 0)
    first = f" The list starts with {counted(int(unvoted), 'item')} that had no votes." if unvoted else ""
    return [f"Chose {counted(len(votes), noun)}{short}.{first}"]


def _expected(shares: list[Share], noun: str) -> str:
    gain = np.concatenate([share.gain for share in shares])
    if any(share.outcome.costs is not None for share in shares):
        return f"Expect them to lower the total cost by about {_about(gain.sum())}."
    price = f", or one per {_about(len(gain) / gain.sum())} {noun}s" if gain.sum() >= 0.1 else ""
    return f"Expect about {_about(gain.sum())} more right labels from them{price}."


def _verdict(shares: list[Share], noun: str) -> str:
    gain = np.concatenate([share.gain / usual_cost(share.outcome) for share in shares])
    poor, limit = np.count_nonzero(gain < LEAST_GAIN), f"over {1 / LEAST_GAIN:.0f} {noun}s to undo one mistake"
    if gain.mean() < LEAST_GAIN:
        fewer = "Stop, or ask for fewer." if poor < len(gain) else "Stop here."
        return f"They are hardly worth buying: it would take {limit}. {fewer}"
    if poor:
        return f"Ask for fewer: for {poor:,} of them it would take {limit}."
    return f"They are worth buying, unless a {noun} costs more than it saves. Stop once it takes {limit}."


def _by_unit(choice: Choice) -> tuple[list[Share], list[Share]]:
    """The shares whose gain is in right labels, and those whose gain is in variance."""
    shares = [share for share in choice.shares if len(share.votes)]
    labelled = [share for share in shares if kind_of(share.outcome.crowd).has_classes]
    return labelled, [share for share in shares if not kind_of(share.outcome.crowd).has_classes]


def advice_on_votes(choice: Choice, n: int) -> list[str]:
    lines, (labelled, rated) = _chosen(choice, n, "vote"), _by_unit(choice)
    if labelled:
        lines += [_expected(labelled, "vote"), _verdict(labelled, "vote")]
        lines += [] if choice.forecast is None else [choice.forecast.advice()]
    votes = np.concatenate([np.empty(0), *(share.votes for share in rated)])
    if len(votes := votes[votes > 0]):
        narrowing = 1 - np.sqrt(votes / (votes + 1)).mean()
        lines.append(
            f"Expect the chosen ratings' intervals to narrow by about {narrowing:.0%}, and stop when they are narrow "
            "enough. A bias that the annotators share will remain."
        )
    return lines


def advice_on_reviews(choice: Choice, n: int) -> list[str]:
    lines, (labelled, rated) = _chosen(choice, n, "review"), _by_unit(choice)
    if labelled:
        unseen = "Mistakes that the crowd agrees on are not counted."
        lines += [f"{_expected(labelled, 'review')} {unseen}", _verdict(labelled, "review")]
    lines += filter(None, dict.fromkeys(kind_of(share.outcome.crowd).review_advice for share in rated))
    return lines + (["Have the label column filled in, and pass the file as --reviewed."] if labelled or rated else [])


def advice_on_gold(questions: Mapping[str | None, Crowd], n: int) -> list[str]:
    """For the question that will have the least gold."""
    sizes = []
    for crowd in questions.values():
        items = sum(crowd.per_part(lambda part: part.items).each(len))
        if unknown := items - crowd.gold_items - crowd.reviewed_items:
            sizes.append((crowd.gold_items + min(n, unknown), min(n, unknown), unknown))
    if not sizes:
        return ["Gold and reviews fix every item, so there is nothing to draw."]
    total, drawn, unknown = min(sizes)
    low, high = wilson_interval(np.array(0.5), np.array(total))
    each = " for each question" if len(questions) > 1 else ""
    lines = [f"Drew {drawn:,} at random of {counted(unknown, 'item')} without gold or a review{each}."]
    if drawn < unknown and all(kind_of(one).can("estimate") for one in questions.values()):
        lines.append(
            f"{counted(total, 'gold item')} will measure accuracy or a class's share to about {50 * (high - low):.0f} "
            "points either way, or better. Halving that takes four times as many."
        )
    lines.append(_FILL_IN)
    if total > drawn:
        lines.append("The earlier gold is not in it. Name both files, each with --gold.")
    if any(crowd.reviewed_items for crowd in questions.values()):
        order = "If all the gold is drawn after the reviews" if total > drawn else "As reviewed items were passed over"
        lines.append(f"{order}, give estimate --gold-drawn after.")
    return lines


def advice_on_designed_gold(sheet: Columns) -> list[str]:
    weights = [f"Keep the column {WEIGHT!r}, which allows for their unequal chances."] if WEIGHT in sheet else []
    drawn = counted(height(sheet), "answer" if QUESTION in sheet else "item")
    return [f"Drew {drawn} without gold or a review.", _FILL_IN, *weights]
