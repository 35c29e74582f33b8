"""How `auto` scored in models of formats 1 to 4. Nothing is fitted these ways, and no prediction may change."""

from collections.abc import Mapping

from crowdvote._core.arrays import Array
from crowdvote._engine.fitting.parameters import Parameters
from crowdvote._methods.auto.legacy.blend import Blend
from crowdvote._methods.auto.legacy.candidates import CandidatesFit
from crowdvote._methods.auto.legacy.pooled import PooledFit
from crowdvote._methods.auto.legacy.ratings import BentIntervalFit, PooledOrdinalFit

__all__ = ["VARIANTS", "Blend", "CandidatesFit", "restore_unnamed"]

VARIANTS = Blend, CandidatesFit, PooledFit, BentIntervalFit, PooledOrdinalFit


def restore_unnamed(arrays: Mapping[str, Array]) -> Parameters:
    """These formats do not name their variant, so it is told by an array that only it has."""
    if "values" in arrays:  # its model of classes was not a group of its own
        inner = {f"classes.{name}": values for name, values in arrays.items()}
        return PooledOrdinalFit.from_arrays({**arrays, **inner})
    marks: dict[str, type[Parameters]] = {"blend": Blend, "raters.offset": BentIntervalFit, "model.echo": CandidatesFit}
    return next((variant for mark, variant in marks.items() if mark in arrays), PooledFit).from_arrays(arrays)
