"""Reading timestamps and working times, as seconds. A cell that cannot be read becomes null."""

import polars as pl

HOURS_BEHIND_UTC = {"pst": 8, "pdt": 7, "mst": 7, "mdt": 6, "cst": 6, "cdt": 5, "est": 5, "edt": 4}
EARLIEST, LATEST = 5e8, 4.2e9  # seconds since 1970. A number outside these, in any unit, only gives an order.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "Z", "%#z", " UTC")]
_MTURK = r"^[A-Za-z]{3} [A-Za-z]{3} \d\d \d\d:\d\d:\d\d [A-Z]{3} \d{4}$"
_SECONDS_BEHIND = {f" {zone.upper()} ": 3600 * hours for zone, hours in HOURS_BEHIND_UTC.items()}
_REWRITES = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"^([a-z]+) +(\d+) ([\d:]+(?: [a-z]+)?) (\d{4})$": "${2} ${1} ${4} ${3}",
    r"^([a-z]+) +(\d+),? ": "${2} ${1} ",
}
_PARTS = (
    r"^(?P<first>[0-9]{1,4})(?P<mark>[-/. ]) ?(?P<second>[0-9]{1,2}|[a-z]{3,9})[-/. ] ?(?P<third>[0-9]{1,4})"
    r"(?:[t, ]+(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])(?::(?P<seconds>[0-6][0-9](?:\.[0-9]+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?P<zone>[a-z]{1,5})? ?(?:(?P<sign>[-+])(?P<ahead>[0-9]{1,2}):?(?P<more>[0-9]{2})?)?)?$"
)
_LENGTH = r"^(?:(?P<days>\d+) days?,? )?(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>\d\d(?:\.\d+)?)$"


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64, strict=False)


def as_numbers(cells: pl.Series) -> pl.Series:
    numbers = (cells.str.strip_chars() if cells.dtype == pl.String else cells).cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _since_1970(moments: pl.Series) -> pl.Series:
    return moments.dt.epoch("us") / 1e6


def _in_seconds(numbers: pl.Series) -> pl.Series:
    for unit in (1e3, 1e6, 1e9):
        numbers = (numbers / unit).zip_with(numbers.is_between(EARLIEST * unit, LATEST * unit), numbers)
    return numbers


def _as_mturk_writes(cells: pl.Series) -> pl.Series:
    """As in "Sat May 04 14:44:39 PDT 2019"."""
    text = cells.set(~cells.str.contains(_MTURK).fill_null(False), None)
    local = (text.str.slice(4, 15) + text.str.slice(23)).str.to_datetime("%b %d %H:%M:%S %Y", strict=False, cache=False)
    return _since_1970(local) + text.str.slice(19, 5).replace_strict(_SECONDS_BEHIND, default=None)


def _written_out(cells: pl.Series) -> tuple[pl.Series, bool]:
    text = cells.str.strip_chars().str.to_lowercase()
    for pattern, rewritten in _REWRITES.items():
        text = text.str.replace(pattern, rewritten)
    parts = text.str.extract_groups(_PARTS).struct.unnest()
    first, second, third = _number("first"), _number("second"), _number("third")
    is_year_first = pl.col("first").str.len_bytes() == 4
    is_open = ~is_year_first & second.is_not_null()
    has_whole_year = pl.col("third").str.len_bytes() == 4  # or 24/05/01 would pass for the 24th
    day_first, month_first, matters = parts.select(
        day=(is_open & (((first > 12) & has_whole_year) | (pl.col("mark") == "."))).any(),
        month=(is_open & (second > 12)).any(),
        matters=(is_open & ((first != second) | ~has_whole_year)).any(),
    ).row(0)
    is_unclear = matters and day_first == month_first
    by_name = pl.col("second").str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)
    is_swapped = is_open & pl.lit(month_first)
    year = pl.when(is_year_first).then(first).when(has_whole_year).then(third).otherwise(third + 2000)
    month = pl.when(is_swapped).then(first).otherwise(second.fill_null(by_name))
    day = pl.when(is_year_first).then(third).when(is_swapped).then(second).otherwise(first)
    date = pl.concat_str([part.cast(pl.Int32) for part in (year, month, day)], separator="-")
    hour = _number("hour")
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    ahead = (_number("ahead") + _number("more").fill_null(0) / 60) * (1 - 2 * (pl.col("sign") == "-").cast(pl.Int8))
    behind = (-ahead).fill_null(pl.col("zone").replace_strict(HOURS_BEHIND_UTC, default=0)).fill_null(0)
    clock = 3600 * (hour.fill_null(0) + behind) + 60 * _number("minute").fill_null(0) + _number("seconds").fill_null(0)
    moment = date.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s") + clock
    return parts.select(pl.when(~(is_open & pl.lit(is_unclear))).then(moment)).to_series(), is_unclear


def moments_in(cells: pl.Series) -> tuple[pl.Series, bool]:
    """Seconds since 1970, and whether dates were left out because their day cannot be told from their month."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return _since_1970(cells), False
    if cells.dtype.is_numeric():
        return _in_seconds(as_numbers(cells)), False
    cells = cells.cast(pl.String)
    some = cells.drop_nulls().head(20)
    usual = (form for form in _ISO if some.str.to_datetime(form, strict=False).dt.year().ge(1000).any())
    if some.str.contains(_MTURK).any():  # this and the next are many times quicker than taking each cell apart
        moments = _as_mturk_writes(cells)
    elif form := next(usual, None):
        moments = _since_1970(cells.str.to_datetime(form, strict=False, cache=False))
    else:
        moments = _in_seconds(as_numbers(cells))
    if not len(rest := (moments.is_null() & cells.is_not_null()).arg_true()):
        return moments, False
    found, is_unclear = _written_out(cells.gather(rest))
    return moments.scatter(rest, found.fill_null(_in_seconds(as_numbers(cells.gather(rest))))), is_unclear


def lengths_in(cells: pl.Series) -> pl.Series:
    """From a number, "12.5s" or "0:01:30"."""
    if cells.dtype == pl.Duration:
        lengths = cells.dt.total_microseconds() / 1e6
    else:
        cells = cells if cells.dtype.is_numeric() else cells.cast(pl.String)
        lengths = as_numbers(cells)
        if cells.dtype == pl.String and len(rest := (lengths.is_null() & cells.is_not_null()).arg_true()):
            text = cells.gather(rest).str.strip_chars()
            units = {"days": 86400, "hours": 3600, "minutes": 60}
            clock = sum((_number(name).fill_null(0) * unit for name, unit in units.items()), _number("seconds"))
            bare = as_numbers(text.str.replace(r" ?s(ec(ond)?s?)?$", "").str.replace(r",(\d\d?)$", ".${1}"))
            found = text.str.extract_groups(_LENGTH).struct.unnest().select(clock).to_series()
            lengths = lengths.scatter(rest, found.fill_null(bare))
    return lengths.set((lengths < 0).fill_null(False), None)
