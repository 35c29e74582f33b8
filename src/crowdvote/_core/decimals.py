"""Decimal commas, as spreadsheets in much of Europe write them."""

import polars as pl


def with_decimal_points(text: pl.Series, has_decimal_commas: bool = False) -> pl.Series:
    """A column of numbers, in which 3,5 becomes 3.5. What stays unclear keeps its comma, and so is no number.

    1,250 may be over a thousand. It is 1.25 only if the file is known to have decimal commas, or other cells show it.
    """
    cells = text.str.strip_chars().str.replace("\u2212", "-")
    has_comma = cells.str.contains(r"^[-+]?\d+,\d+([eE][-+]?\d+)?$").fill_null(False)
    if not has_comma.any():
        return text
    may_be_grouped = cells.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$").fill_null(False)
    if (may_be_grouped & ~has_comma).any():  # beside 3,5 it is 1.250 that is unclear
        return text
    is_clear = has_comma & ~may_be_grouped
    if (has_decimal_commas or is_clear.any()) and not cells.str.contains(r"^[-+]?\d*\.\d+$").any():
        is_clear = has_comma
    return cells.str.replace(",", ".", literal=True).zip_with(is_clear, text)
