"""The constants of `auto` that the benchmarks vary."""

from dataclasses import dataclass, field

from crowdvote._fitting.copies import MOST_DISAGREEMENT
from crowdvote._fitting.pooled import Pooling
from crowdvote._fitting.raters import Shrinkage
from crowdvote._methods.auto.line import Freedom


@dataclass(frozen=True)
class Settings:
    """benchmarks/auto_settings.py tries others, and each part's removal, on families of sets that did not choose."""

    pooling: Pooling = field(default_factory=Pooling)
    copies: float = MOST_DISAGREEMENT  # 0 finds none
    anchors: bool = True
    tempering: float = 2.0  # times the correlation, which a fit understates by fitting part of it
    doubt_on_dissent: float = 1.0
    widths: tuple[float, ...] = (0.1, 0.4, 1.6)  # of the correction's prior; none leaves it out
    shrinkage: Shrinkage = field(default_factory=Shrinkage)  # this and the rest are tried by benchmarks/ratings.py
    freedom: Freedom = field(default_factory=Freedom)
    borrowed: float = 1 / 3
