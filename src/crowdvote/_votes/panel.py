"""Which annotators' votes are used."""

from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from crowdvote._core.arrays import Array, take_or
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._core.errors import InputError, listed, quoted

LEFT_OUT = "by annotators left out"
UNANSWERED = "answered only by annotators left out"


@dataclass(frozen=True)
class Panel:
    """It is false if it has everyone."""

    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.only or self.without)

    def require_among(self, annotators: Ids | None) -> None:
        """`annotators` is None if the votes do not say who gave them."""
        for flag, names in (("--only", self.only), ("--without", self.without)):
            if not names:
                continue
            if annotators is None:
                raise InputError(f"{flag} names annotators, and these votes do not say who gave them.", code="panel")
            known = annotators.text.to_list()
            if unknown := sorted(set(names).difference(known)):
                spellings = {name.casefold(): name for name in known}
                nearest = [spellings[name] for name in get_close_matches(unknown[0].casefold(), spellings)]
                remedy = f"The nearest: {listed(nearest)}." if nearest else f"They are {listed(sorted(known))}."
                raise InputError(f"{flag} names {quoted(unknown[0])}, who is no annotator here. {remedy}", code="panel")

    def leaves_out(self, annotators: Ids) -> Array:
        is_out = annotators.text.is_in(list(self.without))
        return (is_out | ~annotators.text.is_in(list(self.only)) if self.only else is_out).to_numpy()

    def rows(self, annotator: Coded, candidates: Array, dropped: Counter[str]) -> Array:
        """The `candidates` less the rows of annotators who are left out, which are added to `dropped`."""
        if not self:
            return candidates
        is_out = take_or(self.leaves_out(annotator.ids), annotator.codes, False) & candidates
        dropped += Counter({LEFT_OUT: int(np.count_nonzero(is_out))})
        return np.asarray(candidates & ~is_out)
