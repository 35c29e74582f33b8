"""Filling the report's template."""

import base64
import hashlib
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any, cast

import jinja2
import polars as pl

from crowdvote import agreement
from crowdvote._annotators.flags import TOO_FEW
from crowdvote._core.drawing import image_of
from crowdvote._diagnostics.diagnosis import Diagnosis, analysis_of
from crowdvote._diagnostics.findings import MOST_PLANNED_CLASSES
from crowdvote._engine.local import LocalCrowd
from crowdvote._results.consensus import Consensus, outcome_of

_MOST_ROWS, _MOST_RECALLS, _MOST_PAIRED, _LONGEST_TEXT = 200, 10, 30, 120
_PLAIN_NUMBERS = {"alpha", "kappa"}


@dataclass(frozen=True)
class _Table:
    headers: list[tuple[str, bool]]  # each one's title, and whether it is numeric
    rows: list[list[tuple[str, float | None]]]  # each cell's text, and its value if it is a number
    total: int


def _cell(name: str, value: Any, is_numeric: bool) -> tuple[str, float | None]:
    if value is None or not is_numeric:
        text = "" if value is None else str(value)
        return text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT), None
    style = "," if isinstance(value, int) else ".2f" if name in _PLAIN_NUMBERS else ".1%"
    return format(value, style), round(value, 5)


def _table(table: pl.DataFrame, most: int = _MOST_ROWS) -> _Table:
    """Ids and classes are text here, so every numeric column is a figure. Empty columns are left out."""
    shown = pl.DataFrame([column.head(most) for column in table if column.count()])
    titles = (
        f"recall of {name[7:][:_LONGEST_TEXT]}" if name.startswith("recall_") else name.replace("_", " ")
        for name in shown.columns
    )
    numeric = [dtype.is_numeric() for dtype in shown.dtypes]
    rows = [list(map(_cell, shown.columns, row, numeric)) for row in shown.iter_rows()]
    return _Table(list(zip(titles, numeric, strict=True)), rows, len(table))


def _annotator_table(diagnosis: Diagnosis) -> pl.DataFrame:
    table: pl.DataFrame = diagnosis.annotators
    votes = diagnosis.result.votes
    recalls = votes.label.ids.text.gather(analysis_of(diagnosis).most_voted(_MOST_RECALLS))
    leading = ["annotator", "flag", "flag_class", "votes", "accuracy", "accuracy_low", "accuracy_high"]
    on_gold = ["gold_votes", "gold_accuracy"] if votes.gold is not None else []
    names = [*leading, *on_gold, "echoes", "often_says", "when_it_is", "times", *(f"recall_{name}" for name in recalls)]
    urgency = pl.when(pl.col("flag") == TOO_FEW).then(2).when(pl.col("flag").is_null()).then(1).otherwise(0)
    table = table.select(names).sort(urgency, "votes", descending=[False, True], maintain_order=True)
    return table.rename({"accuracy_low": "low", "accuracy_high": "high"})


def _in_text(result: Consensus) -> Consensus:
    """The same result with ids and classes as text, in Polars tables."""
    votes = result.votes
    item, annotator, label = (column.as_text() for column in (votes.item, votes.annotator, votes.label))
    votes = replace(votes, item=item, annotator=annotator, label=label, kind="polars")
    outcome = outcome_of(result)
    return Consensus(replace(outcome, crowd=cast(LocalCrowd, outcome.crowd).with_votes(votes)))


def render(result: Consensus, level: agreement.Level) -> tuple[str, list[str]]:
    """The page, and its findings."""
    diagnosis = Diagnosis(result := _in_text(result))
    votes = result.votes
    alpha = agreement.krippendorff_alpha(votes, level=level)
    tables = {
        "classes": _table(diagnosis.classes.sort("vote_share", descending=True, maintain_order=True)),
        "confusions": _table(diagnosis.confusions, 15),
        "disagreements": _table(diagnosis.disagreements.sort("chance_right", descending=True, maintain_order=True)),
        "by_class": _table(agreement.by_class(votes)),
        "doubtful": _table(diagnosis.doubtful),
    }
    charts = ["confusion", "classes", "agreement"]
    if not votes.anonymous:
        kappas = agreement.cohen_kappa(votes, min_items=min(10, votes.n_items), annotators=_MOST_PAIRED)
        tables["kappas"] = _table(kappas.sort("items", descending=True, maintain_order=True))
        tables["annotators"] = _table(_annotator_table(diagnosis))
        charts.append("annotators")
    charts += ["coverage"] * bool(len(diagnosis.coverage))
    charts += ["plan"] * bool(1 < votes.n_classes <= MOST_PLANNED_CLASSES and analysis_of(diagnosis).bias.items.any())
    files = resources.files("crowdvote._report")
    template, style, script = ((files / name).read_text("utf-8") for name in ("report.html", "report.css", "sort.js"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(template).render(
        title=votes.source.replace("\\", "/").rpartition("/")[2],
        summary=outcome_of(result).summary_lines(),
        findings=diagnosis.findings,
        from_gold=analysis_of(diagnosis).bias.from_gold,
        level=level,
        alpha=alpha,
        fleiss=agreement.fleiss_kappa(votes),
        tables=tables,
        charts={name: base64.b64encode(image_of(diagnosis.plot(name), "svg")).decode() for name in charts},
        most_paired=_MOST_PAIRED if votes.n_annotators > _MOST_PAIRED else None,
        most_recalls=_MOST_RECALLS if votes.n_classes > _MOST_RECALLS else None,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page, diagnosis.findings
