"""The columns in which voters say how sure they are."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from crowdvote._core.coding.ids import Ids
from crowdvote._core.decimals import with_decimal_points
from crowdvote._core.errors import InputError, listed, quoted, with_flags
from crowdvote._votes.tables.columns import named_column, named_columns, words_of
from crowdvote._votes.tables.options import ReadOptions

# The name of a column that travels beside the labels. Its type tells what it holds: text is a confidence, a struct has
# a field of text for each class, and a list has {"label": text, "probability": number} for some of the classes.
SOFT = "\x1fsoft"
NEEDS_LONG = "--confidence and --distribution need a plain table with a row per vote, and one label in each row."
_WORDS = {"confidence", "conf", "certainty", "probability", "prob", "proba", "logprob"}


def soft_error(message: str) -> InputError:
    return InputError(message, code="soft-votes")


def as_numbers(cells: pl.Series) -> pl.Series:
    """Null where a cell is no number. 85% is 0.85, and so is 0,85."""
    text = cells.cast(pl.String).str.strip_chars()
    digits = with_decimal_points(text.str.strip_suffix("%").str.strip_chars_end(), True)  # none is in the thousands
    numbers = digits.cast(pl.Float64, strict=False).fill_nan(None)
    return (numbers / 100).zip_with(text.str.ends_with("%"), numbers)


def _named(names: Sequence[str], options: ReadOptions) -> dict[str, str]:
    if options.confidence is not None:
        return {named_column(names, options.confidence, "--confidence"): ""}
    if (wanted := options.distribution) is None:
        return {}
    if "*" not in wanted:
        return {name: name for name in named_columns(names, wanted, "--distribution")}
    start, end = wanted.partition("*")[0], wanted.rpartition("*")[2]
    matches = (name for name in names if fnmatchcase(name, wanted.replace("[", "[[]")))
    return {name: label for name in matches if (label := name.removeprefix(start).removesuffix(end))}


def find_soft_columns(names: Sequence[str], options: ReadOptions) -> dict[str, str]:
    """Each column that the user named, with its class. That of a confidence is empty."""
    try:
        found = _named(names, options)
    except InputError as error:  # under this code, no layout that leaves them out is suggested
        raise soft_error(with_flags(error)) from None
    if options.distribution is not None and len(found) < 2:
        raise soft_error(
            f"--distribution needs a column for each class, and {quoted(options.distribution)} matches "
            f"{len(found)} of {listed(names, 40)}."
        )
    roles = [*(options.item or "").split(","), options.annotator, options.label, options.question, *options.labels]
    if clash := [name for name in found if name in roles]:
        raise soft_error(f"column {quoted(clash[0])} has another role, so it cannot also hold probabilities.")
    return found


def soft_cells(rows: pl.DataFrame, columns: dict[str, str]) -> pl.Series:
    """The column SOFT, from the text of the `columns`."""
    if len(columns) == 1:
        return rows[next(iter(columns))].alias(SOFT)
    return pl.DataFrame({label: rows[name] for name, label in columns.items()}).to_struct(SOFT)


def likeliest(distributions: pl.Series) -> pl.Series:
    """Each row's label, where the table has none. Of equals it is the first in natural order."""
    cells, classes = distributions.struct.unnest(), pl.Series(distributions.struct.fields)
    classes = classes.gather(Ids(classes).natural_order())
    values = np.column_stack([as_numbers(cells[name]).fill_null(-np.inf).to_numpy() for name in classes])
    is_blank = cells.select(pl.all_horizontal(pl.all().is_null())).to_series()
    return classes.gather(values.argmax(axis=1)).set(is_blank, None)


def named_like_confidences(names: Sequence[str]) -> list[str]:
    return [name for name in names if _WORDS.intersection(words_of(name))]


def unused_confidences(cells: pl.DataFrame, unused: Sequence[str], options: ReadOptions) -> tuple[str, ...]:
    """A note on the `unused` columns whose names and values are those of a confidence."""
    if options.is_soft or options.multiple is not None or not options.has_classes or options.left is not None:
        return ()
    named = {name: as_numbers(cells[name]) for name in named_like_confidences(unused)}
    found = [
        name
        for name, numbers in named.items()
        if numbers.count() > 0.9 * cells[name].count()
        and numbers.drop_nulls().n_unique() > 1
        and (numbers <= 100).all()
    ]
    if not found:
        return ()
    flag = f"--confidence {quoted(found[0])}" if len(found) == 1 else "--confidence or --distribution"
    return (f"Did not use column {listed(found)}. If it says how sure each voter is, pass {flag}.",)
