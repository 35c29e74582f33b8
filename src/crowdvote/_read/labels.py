"""One question's labels as they arrive from files, and where each first stood."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import BatchEncoder
from crowdvote._core.coding.ids import Coded, Ids, from_text, loose_spelling
from crowdvote._read import spelling
from crowdvote._read.sheet import ROW
from crowdvote._votes.cleaning import without_markers
from crowdvote._votes.tables.options import ReadOptions
from crowdvote._votes.tables.soft_columns import SOFT

REASON = "reason"
NO_ROW = ""  # the reason of an entry that only says that an item exists, and so is not counted


def typed(column: Coded, types: set[pl.DataType]) -> Coded:
    """Text gets back the type that it had in every file."""
    dtype = next(iter(types)) if len(types) == 1 else pl.String()
    return column if dtype == pl.String else Coded(Ids(from_text(column.ids.text, dtype)), column.codes)


def counted_reasons(rows: pl.DataFrame) -> Counter[str]:
    reasons = rows[REASON].drop_nulls() if REASON in rows.columns else ()
    return Counter(reason for reason in reasons if reason != NO_ROW)


class Labels:
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self.types: set[pl.DataType] = set()
        self.most_in_a_batch = 0  # different labels
        self._encoder = BatchEncoder()
        self._candidates: list[Array] = []
        self._soft: list[pl.DataFrame] = []
        self._firsts: list[tuple[str, pl.Series, pl.Series]] = []

    def add(self, rows: pl.DataFrame, place: str, dtype: pl.DataType | None) -> None:
        """Take "label", ROW and perhaps REASON and SOFT."""
        label, is_vote = rows["label"], np.ones(len(rows), bool)
        if REASON in rows.columns:
            is_vote = rows[REASON].is_null().to_numpy()
            self.dropped += counted_reasons(rows)
            label = rows.select(pl.when(pl.col(REASON).is_null()).then("label")).to_series()
        self._encoder.add(label)
        self.types.add(dtype or pl.String())
        firsts = label.arg_unique()
        self._firsts.append((place, label.gather(firsts).cast(pl.String), rows[ROW].gather(firsts)))
        self.most_in_a_batch = max(self.most_in_a_batch, len(firsts))
        self._candidates.append(is_vote)
        self._soft.append(rows.select(SOFT) if SOFT in rows.columns else pl.DataFrame(height=len(rows)))

    def soft(self) -> pl.Series | None:
        """The column SOFT, if any rows had it."""
        if not any(part.width for part in self._soft):
            return None
        parts = (part if part.width else pl.repeat(None, len(part), eager=True).to_frame(SOFT) for part in self._soft)
        return pl.concat(parts, how="vertical_relaxed").to_series()

    def place(self, label: str) -> str:
        """Where a label first stands, as it is spelled or else in a spelling that was merged into it."""
        spellings: list[Callable[[pl.Series], pl.Series]] = [lambda text: text, loose_spelling]
        for spelled in spellings:
            for place, labels, rows in self._firsts:
                if len(found := (spelled(spelling.tidy(labels)) == spelled(pl.Series([label]))[0]).arg_true()):
                    return f"{place} {rows[found[0]]}".lstrip()
        return "a row"

    def finish(self, options: ReadOptions, notes: list[str]) -> tuple[Coded, Array]:
        """The tidied labels without markers of no answer, and which rows may still be votes."""
        candidates = np.concatenate(self._candidates)
        self._candidates.clear()
        label = spelling.tidied(self._encoder.finish(), "label", notes)
        if options.missing:
            is_marker = spelling.is_marker(label.ids.text, options).to_numpy()
            label = without_markers(label, is_marker, candidates, self.dropped)
        return label, candidates
