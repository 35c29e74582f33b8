"""The paper's nine real crowd data sets, listed in `NAMES`. Each is downloaded once, checked, and cached."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from crowdvote._core.addresses import inside
from crowdvote._core.errors import InputError, require_choice
from crowdvote._core.files import PathLike, make_folder
from crowdvote._read import upstream
from crowdvote._read.read import read, read_gold
from crowdvote._read.write import write_table
from crowdvote._votes.tables.options import Duplicates
from crowdvote._votes.votes import Votes

__all__ = ["NAMES", "Dataset", "load"]

_Tables = tuple[pl.DataFrame, pl.DataFrame]
_PAUSES = (0.5, 1.5)  # seconds between the tries of a download
_RESPONSE = ["annotator", "item", "label"]


@dataclass(frozen=True)
class Dataset:
    """A real crowd and its gold, as `load` gives them.

    Attributes
    ----------
    name : str
        One of `NAMES`.
    votes : Votes
        The crowd's votes.
    gold : polars.DataFrame
        item and label.
    credit : str
        Those who collected the votes: cite them.

    Examples
    --------
    >>> import polars as pl
    >>> import crowdvote as cv
    >>> votes = cv.Votes.from_wide({"item": ["a", "b"], "ann": ["pug", "husky"], "bob": ["pug", "husky"]})
    >>> made_up = cv.datasets.Dataset("dogs", votes, pl.DataFrame({"item": ["a"], "label": ["pug"]}), "nobody")
    >>> cv.metrics.accuracy(made_up.gold, cv.aggregate(made_up.votes, method="mv").items)
    1.0
    """

    name: str
    votes: Votes
    gold: pl.DataFrame
    credit: str


def _table(path: Path, names: list[str], *, header: bool = False) -> pl.DataFrame:
    separator = "," if path.suffix == ".csv" else "\t"
    table = pl.read_csv(path.read_bytes(), has_header=header, separator=separator, infer_schema=False)
    table.columns = names
    return table.drop_nulls("item")


def _split(rows: pl.DataFrame) -> _Tables:
    """These originals carry real worker ids, which become w1, w2, ... in order of appearance."""
    number = pl.col("index").first().over("annotator").rank("dense")
    rows = rows.with_row_index().with_columns(annotator=pl.format("w{}", number))
    return rows, rows.select("item", label="gold").unique(maintain_order=True)


def _music(path: Path) -> _Tables:
    return _split(_table(path, [*_RESPONSE, "gold"]))


def _binned(path: Path, low: float, vote_width: float, gold_width: float) -> _Tables:
    def five_bins(column: str, width: float) -> pl.Expr:  # closed on the right
        return (((pl.col(column).cast(pl.Float64) - low) / width).round(9).ceil() - 1).clip(0, 4).cast(pl.Int8)

    rows = _table(path, ["assignment", *_RESPONSE, "gold"], header=True)
    return _split(rows.with_columns(five_bins("label", vote_width), five_bins("gold", gold_width)))


def _weather(path: Path) -> _Tables:
    rows = _table(path, [*_RESPONSE, "gold", "seconds"])
    return _split(rows.filter(pl.col("label") != "4", pl.col("gold") != "4"))


def _ceka(responses: Path, gold: Path) -> _Tables:
    return _table(responses, _RESPONSE), _table(gold, ["item", "label"])


def _with_headers(answers: Path, truth: Path) -> _Tables:
    return _table(answers, ["item", "annotator", "label"], header=True), _table(truth, ["item", "label"], header=True)


def _trec(answers: Path, truth: Path) -> _Tables:
    votes, gold = (table.filter(pl.col("label") != "3") for table in _with_headers(answers, truth))
    votes = votes.filter(pl.col("item").is_in(gold["item"].implode()))
    return votes, gold.filter(pl.col("item").is_in(votes["item"].implode()))


_SNOW = "Snow, O'Connor, Jurafsky and Ng (2008)"
_CROWDSCALE = "CrowdScale 2013 shared task, from the CEKA collection"
_SETS: dict[str, tuple[Callable[..., _Tables], str]] = {
    "music_genre": (_music, "Rodrigues, Pereira and Ribeiro (2013)"),
    "valence5": (partial(_binned, low=-100, vote_width=40, gold_width=40), _SNOW),
    "dogs": (_with_headers, "Zhou, Platt, Basu and Mao (2012)"),
    "saj2013": (_ceka, _CROWDSCALE),
    "wordsim5": (partial(_binned, low=0, vote_width=2, gold_width=0.8), _SNOW),
    "trec2010": (_trec, "Buckley, Lease and Smucker (2010); this attribution is unconfirmed"),
    "weather_sent": (_weather, "Venanzi, Teacy, Rogers and Jennings (2015)"),
    "fej2013": (_ceka, _CROWDSCALE),
    "adult2": (_ceka, "Ipeirotis's Get-Another-Label repository (AdultContent2), from the CEKA collection"),
}
NAMES = tuple(_SETS)


def _status_of(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def _may_pass(error: Exception) -> bool:
    status = _status_of(error)
    return status is None or status >= 500 or status in (408, 429)


def _fetch(originals: Any, file: str) -> Path:
    """Pooch's own retries would also wait for a file that is gone."""
    for pause in _PAUSES:
        try:
            return Path(originals.fetch(file))
        except OSError as error:
            if not _may_pass(error):
                raise
        time.sleep(pause)
    return Path(originals.fetch(file))


def _failure(error: Exception) -> str:
    """What went wrong, and the first thing to try."""
    status, tries = _status_of(error), len(_PAUSES) + 1
    if not isinstance(error, OSError):
        return "does not match its checksum. Try again,"
    if status is None:
        return f"could not be downloaded in {tries} tries ({error.strerror or type(error).__name__}). Try again online,"
    if _may_pass(error):
        return f"is unavailable for now (HTTP {status} after {tries} tries). Try again later,"
    return f"is {'no longer there' if status in (404, 410) else 'refused'} (HTTP {status}). Find a copy and"


def _download(name: str) -> Path:
    import pooch

    folder = Path(os.environ.get("CROWDVOTE_CACHE") or pooch.os_cache("crowdvote")) / name
    if (folder / "labels.csv").is_file() and (folder / "gold.csv").is_file():
        return folder
    make_folder(folder)
    files = {Path(file).name: place for file, place in upstream.FILES.items() if file.startswith(f"{name}/")}
    originals = pooch.create(
        folder / "original",
        base_url="",
        registry={file: f"sha256:{checksum}" for file, (_, checksum) in files.items()},
        urls={file: address for file, (address, _) in files.items()},
    )
    paths = []
    for file, (address, _) in files.items():
        try:
            paths.append(_fetch(originals, file))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{name}: {address} {_failure(error)} put that file in {folder / 'original'}, "
                f"or give --data a folder with {name}/labels.csv and {name}/gold.csv."
            ) from None
    votes, gold = _SETS[name][0](*paths)
    write_table(votes.select("item", "annotator", "label"), folder / "labels.csv")
    write_table(gold, folder / "gold.csv")
    return folder


def load(name: str, *, duplicates: Duplicates = "last", folder: PathLike | None = None) -> Dataset:
    r"""Load one of the paper's data sets.

    It is downloaded on first use, into the user's cache folder or `$CROWDVOTE_CACHE`.

    Parameters
    ----------
    name : str
        One of `NAMES`.
    duplicates : {"last", "first", "keep", "error"}, default "last"
        Which of an annotator's repeated answers counts. The paper's Table 3 needs "keep".
    folder : str or path, optional
        Download nothing, and read `<folder>/<name>/labels.csv` and `gold.csv`.

    Returns
    -------
    Dataset
        The votes, the gold and the credit.

    Examples
    --------
    `cv.datasets.load("dogs")` would download the real set. This reads a made-up stand-in instead.

    >>> from pathlib import Path
    >>> import crowdvote as cv
    >>> Path("data/dogs").mkdir(parents=True)
    >>> _ = Path("data/dogs/labels.csv").write_text("item,annotator,label\na,w1,pug\na,w2,pug\n")
    >>> _ = Path("data/dogs/gold.csv").write_text("item,label\na,pug\n")
    >>> dogs = cv.datasets.load("dogs", folder="data")
    >>> len(dogs.votes), dogs.gold.rows()
    (2, [('a', 'pug')])
    """
    require_choice("name", name, NAMES)
    home = _download(name) if folder is None else inside(folder, name)
    votes, gold = read(inside(home, "labels.csv"), duplicates=duplicates), read_gold(inside(home, "gold.csv"))
    return Dataset(name, votes, pl.DataFrame({"item": gold.items, "label": gold.labels}), _SETS[name][1])
