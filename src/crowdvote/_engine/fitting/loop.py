"""The one fitting loop."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from crowdvote._core.progress import report_progress
from crowdvote._engine.fitting.parameters import Parameters

Learned = TypeVar("Learned", bound=Parameters)


def iterate(step: Callable[[Learned], tuple[Learned, float]], start: Learned, max_iter: int, tol: float) -> Learned:
    """Repeat `step`, which gives new parameters and the objective of the old ones, until that converges.

    The result also has the objective's `history`, and `converged`, which reaching `max_iter` does not set.
    """
    learned, converged = start, False
    history: list[float] = []
    while len(history) < max_iter and not converged:
        report_progress("Fitting", len(history))
        learned, objective = step(learned)
        converged = bool(history) and abs(objective - history[-1]) < tol
        history.append(objective)
    return replace(learned, history=np.array(history), converged=converged)
