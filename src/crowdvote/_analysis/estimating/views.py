"""How estimates are named and ordered for people."""

import numpy as np

from crowdvote._analysis.estimating.question import Estimates
from crowdvote._core.arrays import Array


def group_titles(estimates: Estimates) -> list[str]:
    columns = (cells.to_text().fill_null("(empty)") for cells in estimates.names.values())
    return [", ".join(cells) for cells in zip(*columns, strict=True)]


def highest_first(values: Array) -> list[int]:
    return [int(place) for place in np.argsort(-values, kind="stable")]


def shown_targets(estimates: Estimates) -> list[int]:
    """Groups are compared on one of two classes. The later is taken, as in fail and pass, no and yes, or 0 and 1."""
    targets = estimates.ours.estimate.shape[1]
    return [1] if targets == 2 and estimates.names else list(range(targets))
