"""What a fit learns: read-only arrays that declare their axes, and so can be aligned, checked and saved."""

from collections.abc import Mapping
from dataclasses import MISSING as NO_DEFAULT
from dataclasses import dataclass, field, fields, replace
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Self, Union, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np

from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING


@dataclass(frozen=True)
class Axes:
    """What an array's first axes run over. It may have further ones."""

    names: tuple[str, ...]


PerAnnotator = Annotated[Array, Axes(("annotator",))]
PerPair = Annotated[Array, Axes(("pair",))]
PerClass = Annotated[Array, Axes(("class",))]
PerAnnotatorAndClass = Annotated[Array, Axes(("annotator", "class"))]
PerPairAndClass = Annotated[Array, Axes(("pair", "class"))]
PerClassAndClass = Annotated[Array, Axes(("class", "class"))]

_DECLARED: dict[type, dict[str, tuple[Any, tuple[str, ...]]]] = {}


def _declarations(group: type) -> dict[str, tuple[Any, tuple[str, ...]]]:
    """Each field's type and axes."""
    if group in _DECLARED:
        return _DECLARED[group]
    hints, found = get_type_hints(group, include_extras=True), {}
    for name in (entry.name for entry in fields(group)):
        hint = hints[name]
        if get_origin(hint) in (Union, UnionType):
            hint = next(option for option in get_args(hint) if option is not NoneType)
        notes = getattr(hint, "__metadata__", ())
        found[name] = hint, next((note.names for note in notes if isinstance(note, Axes)), ())
    return _DECLARED.setdefault(group, found)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class _Frozen:
    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False)(cls)


class ArrayGroup(_Frozen):
    """Fields are arrays, numbers, None or further groups."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                vars(self)[name] = view = value.view()
                view.flags.writeable = False

    def aligned(self, positions: Mapping[str, Array]) -> Self:
        """With the entries at these positions along each axis so named, and zeros where a position is MISSING."""
        changes = {}
        for name, (_, axes) in _declarations(type(self)).items():
            value = getattr(self, name)
            if isinstance(value, ArrayGroup):
                changes[name] = value.aligned(positions)
            elif value is not None and axes and axes[0] in positions:
                changes[name] = rows = value[positions[axes[0]]]
                rows[positions[axes[0]] == MISSING] = 0
        return replace(self, **changes)

    def to_arrays(self) -> dict[str, tuple[Array, tuple[str, ...]]]:
        """Each value and its axes. An inner group's go by outer.inner."""
        arrays: dict[str, tuple[Array, tuple[str, ...]]] = {}
        for name, (_, axes) in _declarations(type(self)).items():
            if isinstance(value := getattr(self, name), ArrayGroup):
                arrays |= {f"{name}.{inner}": entry for inner, entry in value.to_arrays().items()}
            elif value is not None:
                arrays[name] = np.asarray(value), axes
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        values: dict[str, Any] = {}
        for entry in fields(cls):
            name, (kind, _) = entry.name, _declarations(cls)[entry.name]
            inner = {key.partition(".")[2]: value for key, value in arrays.items() if key.startswith(f"{name}.")}
            if inner:
                values[name] = kind.from_arrays(inner)
            elif name in arrays:
                values[name] = kind(arrays[name]) if kind in (float, int, bool) else arrays[name]
            elif entry.default is NO_DEFAULT and entry.default_factory is NO_DEFAULT:
                raise ValueError(f"{name} is missing")
        return cls(**values)

    def misshapen(self, sizes: Mapping[str, int]) -> list[str]:
        """The arrays whose shapes belie their axes."""
        arrays = self.to_arrays().items()
        return [name for name, (value, axes) in arrays if value.shape[: len(axes)] != tuple(map(sizes.get, axes))]


class Parameters(ArrayGroup):
    """What a method learns. Subclass it, and annotate a field for each array or number.

    Annotate an array as `PerAnnotator`, `PerPair` or `PerClass` to say what its first axis runs over. Its shape is then
    checked, and its rows are realigned for a new batch. Fields are given by keyword, and are read-only.

    Parameters
    ----------
    history : ndarray, optional
        The objective at each iteration, if the method iterates.
    converged : bool, default True
        Whether the objective converged. False draws a warning.
    prior_weight : float, optional
        The weight of the item priors, if there were any.

    Attributes
    ----------
    history, converged, prior_weight
        As above. The fitted method shows them as `history_`, `converged_` and `prior_weight_`.

    Examples
    --------
    >>> import numpy as np
    >>> import crowdvote as cv
    >>> class Trust(cv.extend.Parameters):
    ...     trust: cv.extend.PerAnnotator
    ...     usual: float
    >>> Trust(trust=np.array([0.9, 0.5]), usual=0.7).trust.flags.writeable
    False
    """

    variant: ClassVar[str | None] = None  # its name in a saved model, if its method has several models

    history: Array = field(default_factory=lambda: np.empty(0))  # the objective at each iteration
    converged: bool = True
    prior_weight: float | None = None  # of the item priors, if there were any
