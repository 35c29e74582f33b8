"""Making one value of the several ways in which people and spreadsheets spell it."""

import numpy as np
import polars as pl

from crowdvote._core.arrays import Array
from crowdvote._core.coding.encoding import encode
from crowdvote._core.coding.ids import MISSING, WHOLE_FLOAT, Coded, Ids, loose_spelling
from crowdvote._core.errors import counted, listed, quoted, warn
from crowdvote._votes.classes import declared_classes, find_classes
from crowdvote._votes.tables.options import ReadOptions

_STRAY = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"


def tidy(text: pl.Series) -> pl.Series:
    """Without stray spaces at the ends, in Unicode's composed form, and null if nothing is left."""
    stripped = text.str.strip_chars(_STRAY)
    if not stripped.str.len_bytes().equals(stripped.str.len_chars()):
        stripped = stripped.str.normalize("NFC")
    return stripped.replace("", None) if (stripped == "").any() else stripped


def is_marker(text: pl.Series, options: ReadOptions) -> pl.Series:
    """Whether each label is one that the user named as missing."""
    markers = pl.Series(options.missing, dtype=pl.String)
    if not options.keep_case:
        markers, text = loose_spelling(markers), loose_spelling(text)
    return text.is_in(markers.implode())


def respell(column: Coded, spellings: pl.Series) -> Coded:
    """Give each distinct value a new spelling. Those that then agree become one."""
    if spellings.equals(column.ids.text):
        return column
    merged = encode(spellings)
    return column.recoded(merged.ids, merged.codes)


def tidied(column: Coded, role: str, notes: list[str]) -> Coded:
    spellings = tidy(column.ids.text)
    if changed := int((spellings != column.ids.text).sum()):
        notes.append(f"Tidied the spaces or Unicode form of {counted(changed, role)}.")
    return respell(column, spellings)


def warn_of_namesakes(annotators: pl.Series) -> None:
    """Ids may differ by case alone, so unlike labels they are not merged."""
    if len(twins := annotators.filter(annotators.str.to_lowercase().is_duplicated())):
        warn(f"{listed(twins, 4)} count as different annotators. If some are one person, spell them alike.")


def merge_whole_floats(label: Coded, notes: list[str]) -> Coded:
    """1.0 becomes 1: a column with gaps is saved as floats."""
    text = label.ids.text
    whole = text.str.replace(WHOLE_FLOAT, "${1}")
    has_fractions = whole.str.contains(r"^-?[0-9]*\.[0-9]+$").any()
    spellings = whole.zip_with(whole.is_in(text.implode()), text) if has_fractions else whole
    if len(changed := text.filter(spellings != text)):
        notes.append(f"Read {listed(changed, 3)} without the trailing .0.")
    return respell(label, spellings)


def merge_cases(label: Coded, notes: list[str], weights: Array | None = None) -> Coded:
    """Labels that differ only in letter case take their commonest spelling. `weights` counts each row's votes."""
    text = label.ids.text
    uses = np.bincount(label.codes + 1, weights, minlength=len(text) + 1)[1:]
    table = pl.DataFrame({"text": text, "uses": uses, "folded": text.str.to_lowercase()})
    commonest = pl.col("text").sort_by("uses", "text").last().over("folded")
    spellings = table.select(commonest).to_series()
    return _merged(label, spellings, notes)


def as_declared(label: Coded, classes: Ids, notes: list[str]) -> Coded:
    found = find_classes(classes, label.ids.text)
    spellings = Coded(classes, found).to_text().zip_with(pl.Series(found != MISSING), label.ids.text)
    return _merged(label, spellings, notes)


def _merged(label: Coded, spellings: pl.Series, notes: list[str]) -> Coded:
    pairs = zip(label.ids.text, spellings, strict=True)
    if merges := [f"{quoted(old)} into {quoted(new)}" for old, new in pairs if old != new]:
        shown = ", ".join(merges[:5]) + (", ..." if len(merges) > 5 else "")
        notes.append(f"Merged {shown}. Pass --keep-case to keep them apart.")
    return respell(label, spellings)


def merge_spellings(
    label: Coded, notes: list[str], weights: Array | None, options: ReadOptions, whole_floats: bool
) -> Coded:
    """Every merge of labels that the options call for."""
    if options.classes is not None:
        return label if options.keep_case else as_declared(label, declared_classes(options.classes), notes)
    label = merge_whole_floats(label, notes) if whole_floats else label
    return label if options.keep_case else merge_cases(label, notes, weights)
