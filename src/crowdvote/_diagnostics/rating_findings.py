"""What ratings on an interval scale say about their crowd, in plain sentences."""

import numpy as np

from crowdvote._core.errors import counted, quoted
from crowdvote._results.outcome import Outcome
from crowdvote._votes.scale import scale_values
from crowdvote._votes.votes import Votes

_ENOUGH_VOTES = 10


def _against_gold(votes: Votes) -> str:
    item, truth = votes.item.codes, np.asarray(votes.gold_ratings)
    errors = scale_values(votes.label.ids)[votes.label.codes] - truth[item]
    item, errors = item[~np.isnan(errors)], errors[~np.isnan(errors)]
    if not len(errors):
        return "Gold fixes every rating."
    sizes = np.bincount(item)
    of_means = np.bincount(item, errors)[sizes > 0] / sizes[sizes > 0]
    return (
        f"Gold fixes every rating. On average a single vote is {np.abs(errors).mean():.3g} from it, and the mean of an "
        f"item's votes {np.abs(of_means).mean():.3g}."
    )


def _margin(outcome: Outcome) -> str:
    _, low, high = np.asarray(outcome.decisions.ratings)
    votes = outcome.crowd.votes
    margins = ((high - low) / 2)[np.isfinite(high) & (True if votes.gold is None else votes.gold < 0)]
    if not len(margins):
        return _against_gold(votes) if votes.gold is not None else "No item has two votes to show their spread."
    sentence = f"A typical rating is known to within {np.median(margins):.3g} either way."
    if outcome.crowd.gold_items:
        return f"{sentence} There is gold for {counted(outcome.crowd.gold_items, 'item')}."
    return f"{sentence} That leaves out any error that the whole crowd shares, which only gold can show."


def _severity(outcome: Outcome) -> list[str]:
    table = outcome.annotator_table("polars")
    table = table.filter(table["votes"] >= _ENOUGH_VOTES).drop_nulls("severity").sort("severity")
    if len(table) < 2:
        return []
    (mild, mildest), (severe, severest) = (table.select("annotator", "severity").row(place) for place in (0, -1))
    echoes = table["echoes"].count()
    return [
        f"The severest annotator, {quoted(severe)}, rates {severest - mildest:.3g} lower than the mildest, "
        f"{quoted(mild)}.",
        *([f"{echoes:,} annotators echo others; the annotator table says whom."] if echoes else []),
    ]


def write_rating_findings(outcome: Outcome) -> list[str]:
    return [_margin(outcome), *([] if outcome.crowd.anonymous else _severity(outcome))]
