"""Taking off the apostrophes that keep a spreadsheet from running a downloaded id or label as a formula."""

import polars as pl

from crowdvote._core.coding.keys import BETWEEN

_GUARD = r"'+([\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])"  # what the report's download.js writes


def seemingly_guarded(text: pl.Series) -> pl.Series:
    return text.filter(text.str.contains(_GUARD))


def unguarded(text: pl.Series, real: pl.Series) -> pl.Series:
    """`real` are the votes' own ids or classes, whose apostrophes stay. Each part of a joined id has a guard."""
    if seemingly_guarded(text).is_empty():
        return text
    own = seemingly_guarded(real).str.split(BETWEEN).explode().drop_nulls().implode()
    part = pl.element()
    bare = pl.when(part.is_in(own)).then(part).otherwise(part.str.replace(f"^{_GUARD}", "${1}"))
    return text.str.split(BETWEEN).list.eval(bare).list.join(BETWEEN)
