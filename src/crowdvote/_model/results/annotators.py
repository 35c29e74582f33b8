"""A job's annotator table: each annotator over all questions, then on each."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import Coded, Ids
from crowdvote._model.annotators.flags import CHANGED, TOO_FEW
from crowdvote._model.results.stacking import stacked_tables
from crowdvote._votes.job import QUESTION
from crowdvote._votes.kind import Name, Question
from crowdvote._votes.tables.frames import Columns

_AVERAGED = ("accuracy", "accuracy_low", "accuracy_high", "severity", "seconds")


def _weighted_mean(name: str, weight: pl.Expr) -> pl.Expr:
    return ((pl.col(name) * weight).sum() / (pl.col(name).is_not_null() * weight).sum()).alias(name)


def _overall(each: Columns, weights: Mapping[Name, float]) -> Columns:
    """Averaging the intervals' ends is right even if an annotator errs on all of an item's questions at once."""
    table = pl.DataFrame(
        {
            name: column.to_text() if isinstance(column, Coded) else column
            for name, column in each.items()
            if name[:7] != "recall_"
        },
        nan_to_null=True,
    ).with_row_index("row")
    share = pl.col(QUESTION).replace_strict(dict(weights), return_dtype=pl.Float64)
    figures = [pl.col("row").first(), pl.col("votes").sum()]
    figures += [_weighted_mean(name, pl.col("votes") * share) for name in _AVERAGED if name in table]
    if "gold_accuracy" in table:
        figures += [pl.col("gold_votes").sum(), _weighted_mean("gold_accuracy", pl.col("gold_votes") * share)]
    if "flag" in table:
        is_judged = pl.col("flag").ne_missing(TOO_FEW)
        flagged = (share * (pl.col("flag").is_not_null() & is_judged)).sum() / (share * is_judged).sum()
        commonest = pl.col("flag").filter(is_judged).drop_nulls().mode().sort().first()
        figures.append(
            pl.when(~is_judged.any()).then(pl.lit(TOO_FEW)).when(flagged > 0.499).then(commonest).alias("flag")
        )
    if "changed_at" in table:
        has_changed = pl.col("changed_at").is_not_null()
        is_shown = (figures[-1] == CHANGED) | ((share * has_changed).sum() > 0.499 * (share * is_judged).sum())
        moments = pl.col("changed_at").drop_nulls().sort()
        change = [moments.slice(moments.len() // 2, 1).first()]
        change += [_weighted_mean(name, pl.col("votes") * share) for name in ("accuracy_before", "accuracy_after")]
        figures += [pl.when(is_shown).then(figure) for figure in change]
    table = table.group_by("annotator", maintain_order=True).agg(figures)
    table = table[Ids(table["annotator"]).natural_order()]
    everyone = each["annotator"]
    assert isinstance(everyone, Coded)
    columns: dict[str, Coded | Array] = {"annotator": everyone.at(table["row"].to_numpy())}
    for column in table.drop("annotator", "row"):
        columns[column.name] = encode(column) if column.dtype == pl.String else np.asarray(column.to_numpy())
    return columns


def job_annotator_columns(tables: dict[Name, Columns], asked: list[Question]) -> Columns:
    """The rows for all questions come first, and name none. A question's units together count as one."""
    weights = {name: 1 / len(question.units) for question in asked for name in question.units}
    each = stacked_tables(tables)
    both = stacked_tables({None: _overall(each, weights)} | tables)
    return {name: both[name] for name in each}
