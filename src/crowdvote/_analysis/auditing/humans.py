"""Judges beside people: the alternative annotator test of Calderon, Reichart and Dror (2025)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import stdtr

from crowdvote._analysis.auditing.panels import fitted
from crowdvote._analysis.auditing.search import shares_of
from crowdvote._core.arrays import TOLERANCE, Array, positions_in, ratio, take_or
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.local import LocalCrowd
from crowdvote._votes.kind import kind_of
from crowdvote._votes.scale import nearest, scale_values
from crowdvote._votes.subsets import of_annotators
from crowdvote._votes.votes import Votes

LEAST_ITEMS = 30  # that a human shares with the judge and with another human
_FALSE_DISCOVERIES = 0.05


@dataclass(frozen=True)
class Meeting:
    """The votes on the items that humans voted on."""

    judges: Votes
    humans: Votes

    @classmethod
    def of(cls, crowd: Crowd, is_human: Array) -> "Meeting":
        votes = crowd.gathered(partial(_voted_on, is_human=is_human))
        return cls(*(of_annotators(votes, np.flatnonzero(side)) for side in (~is_human, is_human)))


def _voted_on(votes: Votes, is_human: Array) -> Array:
    return np.bincount(votes.item.codes[is_human[votes.annotator.codes]], minlength=votes.n_items) > 0


def _with_answers(votes: Votes, keys: Array, labels: Array, ratings: Array | None) -> Votes:
    places = positions_in(keys, votes.item.ids.keys)
    ratings = None if ratings is None else take_or(ratings, places, np.nan)
    return replace(votes, gold=take_or(labels, places, MISSING), gold_ratings=ratings)


def with_humans_as_gold(judges: Crowd, humans: Votes, seed: int) -> Crowd:
    """Their majority or their mean. Ties go by lot, since leaving out the hard items would flatter the judges."""
    decisions = fitted(LocalCrowd(humans), kind_of(humans).baseline, seed).decisions
    ratings = decisions.rating
    labels = decisions.label if ratings is None else nearest(scale_values(humans.label.ids), ratings)
    return judges.changed(partial(_with_answers, keys=humans.item.ids.keys, labels=labels, ratings=ratings))


def _answers(votes: Votes, who: str) -> pl.DataFrame:
    labels = scale_values(votes.label.ids)[votes.label.codes] if votes.scale else votes.label.codes
    columns = {who: votes.annotator.codes, f"{who}_label": labels, f"{who}_share": shares_of(votes)}
    return pl.DataFrame({"item": votes.item.codes} | columns)


def _contests(judges: Votes, humans: Votes) -> pl.DataFrame:
    """Per judge, human and item: whether each is at least as close to the other humans. Repeats are averaged."""
    left_out, share = _answers(humans, "human"), pl.col("other_share")
    others = left_out.select("item", "human").unique().join(_answers(humans, "other"), on="item")
    others = others.filter(pl.col("human") != pl.col("other"))
    rows = left_out.join(others.select("item", "human").unique(), on=["item", "human"])
    rows = rows.join(_answers(judges, "judge"), on="item")
    if humans.scale:  # whoever is nearer to the others' mean has the smaller squared error
        means = others.group_by("item", "human").agg(mean=(share * pl.col("other_label")).sum() / share.sum())
        rows = rows.join(means, on=["item", "human"])
        lead = (pl.col("human_label") - pl.col("mean")).abs() - (pl.col("judge_label") - pl.col("mean")).abs()
    else:
        for side in ("human", "judge"):
            support = others.group_by("item", "human", label="other_label").agg(share.sum().alias(f"for_{side}"))
            rows = rows.join(
                support, left_on=["item", "human", f"{side}_label"], right_on=support.columns[:3], how="left"
            )
        lead = pl.col("for_judge").fill_null(0) - pl.col("for_human").fill_null(0)
    weight = pl.col("human_share") * pl.col("judge_share")
    wins, losses = weight * (lead > -TOLERANCE), weight * (lead < TOLERANCE)
    return rows.group_by("judge", "human", "item").agg(
        wins=wins.sum(), behind=(losses - wins).sum(), squares=(weight * (lead.abs() >= TOLERANCE)).sum()
    )


def alternative_annotator_test(meeting: Meeting, margin: float) -> dict[str, Array]:
    """Per judge: the humans compared, the share of them whom it beats, and how often it does as well as one."""
    from scipy.stats import false_discovery_control

    judges = meeting.judges
    pairs = _contests(judges, meeting.humans).group_by("judge", "human").agg(pl.len(), pl.exclude("item").mean())
    pairs = pairs.filter(pl.col("len") >= LEAST_ITEMS).sort("judge", "human")
    judge, items, wins, behind, squares = (
        pairs[name].to_numpy() for name in ("judge", "len", "wins", "behind", "squares")
    )
    errors = np.sqrt((squares - behind**2).clip(0) / (items - 1))
    chances = stdtr(items - 1, ratio(behind - margin, errors, np.where(behind < margin, -np.inf, np.inf)))
    compared, beaten = np.bincount(judge, minlength=judges.n_annotators), np.zeros(judges.n_annotators)
    for one in np.flatnonzero(compared):
        beaten[one] = np.sum(false_discovery_control(chances[judge == one], method="by") <= _FALSE_DISCOVERIES)
    return {
        "humans": compared,
        "winning_rate": ratio(beaten, compared, np.nan),
        "advantage": ratio(np.bincount(judge, wins, len(compared)), compared, np.nan),
        "passes": (2 * beaten >= compared) & (compared > 0),
    }
