"""The search for a small panel. A least-squares weighted vote stands in for a fit, so thousands of panels are cheap."""

from operator import attrgetter

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, one_hot
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._votes.scale import scale_values
from crowdvote._votes.votes import Votes

Panel = tuple[int, ...]

LEAST_COVERAGE = 0.8  # of the items, for a member of a panel
MOST_CANDIDATES = 40
_EXTENDED = 800  # the best panels of each size. That is every pair of candidates, so every triple is tried.
_AS_GOOD = 1.02  # times the best panel's squared error


def shares_of(votes: Votes) -> Array:
    """Per vote: 1 over the number of its annotator's answers to the item."""
    if not votes.repeats:
        return np.ones(len(votes))
    cells = votes.item.codes.astype(np.int64) * votes.n_annotators + votes.annotator.codes
    _, places, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray(1 / counts[places])


def _count_answers(votes: Votes) -> Statistics:
    shares, who = shares_of(votes), votes.annotator.codes
    numbers = scale_values(votes.label.ids)[votes.label.codes] if votes.scale else 0
    return {
        "answered": np.bincount(who, shares, votes.n_annotators),
        "numbers": np.bincount(who, shares * numbers, votes.n_annotators),
    }


class Search:
    def __init__(self, crowd: Crowd, votes: Votes, largest: int, prices: Array) -> None:
        """`votes` are those on the crowd's gold."""
        totals = crowd.per_part(attrgetter("votes")).total(_count_answers)
        shares, item, who = shares_of(votes), votes.item.codes, votes.annotator.codes
        self.candidates = np.flatnonzero(totals["answered"].round(6) >= LEAST_COVERAGE * crowd.n_items)
        self.largest, self._prices = min(largest, len(self.candidates), MOST_CANDIDATES), prices
        if votes.gold_ratings is None:
            values, columns = shares, votes.label.codes
            self._truth = one_hot(np.asarray(votes.gold), votes.n_classes)
        else:  # no answer is then as good as the annotator's usual one
            numbers, self._truth = scale_values(votes.label.ids)[votes.label.codes], votes.gold_ratings[:, None]
            values, columns = shares * (numbers - (totals["numbers"] / totals["answered"])[who]), 0 * item
        cells, shape = item.astype(np.int64) * self._truth.shape[1] + columns, (votes.n_annotators, self._truth.size)
        self._answers = sparse.csr_array((values, (who, cells)), shape)[self.candidates]

    def _moments(self, weights: Array) -> tuple[Array, Array]:
        """The candidates' covariances with each other and with the truth, over the truth's variance."""
        (items, width), centred = self._truth.shape, self._truth - weights @ self._truth
        weighted = self._answers @ sparse.diags_array(weights.repeat(width))
        means = (weighted @ sparse.kron(np.ones((items, 1)), sparse.eye_array(width), "csr")).toarray()
        variance = float(weights @ (centred**2).sum(axis=1)) or 1.0
        among = (weighted @ self._answers.T).toarray() - means @ means.T
        return among / variance, weighted @ centred.ravel() / variance

    def run(self, weights: Array) -> tuple[list[Panel], int]:
        """A panel of each size, and the place of the cheapest one that is as good as the best, or -1 if there is none.

        `weights` has a value per gold item, which is 0 but for those to choose by.
        """
        if not self.largest:
            return [], -1
        among, with_truth = self._moments(weights / weights.sum())
        among += 1e-6 * max(among.diagonal().max(), 1e-6) * np.eye(len(among))  # two judges may be copies
        pool = np.argsort(-(with_truth / np.sqrt(among.diagonal())).round(9), kind="stable")[:MOST_CANDIDATES]
        panels, tried = np.empty((1, 0), int), []
        for _ in range(self.largest):
            panels = panels[:_EXTENDED]
            panels = np.sort(np.column_stack([panels.repeat(len(pool), axis=0), np.tile(pool, len(panels))]), axis=1)
            panels = np.unique(panels[np.diff(panels, axis=1).all(axis=1)], axis=0)
            within, gains = among[panels[:, :, None], panels[:, None]], with_truth[panels]
            trust = np.linalg.solve(within, gains[..., None])[..., 0].clip(0)  # a fit will not reverse a judge
            losses = 1 - 2 * (trust * gains).sum(axis=1) + np.einsum("pi,pij,pj->p", trust, within, trust)
            order = np.argsort(losses := losses.round(9), kind="stable")
            panels = panels[order]
            tried.append((self.candidates[panels], losses[order]))
        bar, best = max(min(losses[0] for _, losses in tried), 1e-3) * _AS_GOOD, []
        for panels, losses in tried:
            prices = np.where(losses <= bar, self._prices[panels].sum(axis=1).round(12), np.inf)
            best.append((prices.min(), tuple(panels[prices.argmin()].tolist())))
        return [panel for _, panel in best], int(np.argmin([price for price, _ in best]))
