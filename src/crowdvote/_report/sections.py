"""What the page says about one question."""

import base64
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from crowdvote import agreement
from crowdvote._annotators.flags import TOO_FEW
from crowdvote._coding.ids import Coded
from crowdvote._core.drawing import image_of
from crowdvote._diagnostics.diagnosis import Diagnosis, analysis_of
from crowdvote._diagnostics.findings import MOST_PLANNED_CLASSES
from crowdvote._diagnostics.rating_findings import write_rating_findings
from crowdvote._engine.local import LocalCrowd
from crowdvote._report.tables import Shown, shown
from crowdvote._results.consensus import Consensus, outcome_of

MOST_RECALLS, MOST_PAIRED = 10, 30


@dataclass
class Section:
    findings: list[str]
    level: str
    alpha: agreement.Agreement
    tables: dict[str, Shown]
    fleiss: agreement.Agreement | None = None  # only for classes
    from_gold: bool = False
    charts: dict[str, str] = field(default_factory=dict)
    many_annotators: bool = False
    many_classes: bool = False


def _annotator_table(diagnosis: Diagnosis) -> pl.DataFrame:
    table: pl.DataFrame = diagnosis.annotators
    votes = diagnosis.result.votes
    recalls = votes.label.ids.text.gather(analysis_of(diagnosis).most_voted(MOST_RECALLS))
    leading = ["annotator", "flag", "flag_class", "votes", "accuracy", "accuracy_low", "accuracy_high"]
    on_gold = ["gold_votes", "gold_accuracy"] if votes.gold is not None else []
    on_scale = ["severity"] if votes.scale else []
    names = [
        *leading,
        *on_scale,
        *on_gold,
        "echoes",
        "often_says",
        "when_it_is",
        "times",
        *(f"recall_{name}" for name in recalls),
    ]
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


def _with_kept(table: pl.DataFrame, result: Consensus) -> pl.DataFrame:
    """A table of items, with their ratings and kept columns."""
    votes, ratings = result.votes, outcome_of(result).decisions.rating
    rows = votes.item.ids.find(table["item"])
    if ratings is not None and "rating" not in table:
        table = table.insert_column(2, pl.Series("rating", ratings[rows], nan_to_null=True))
    kept = {name: cells.at(rows).to_text() for name, cells in votes.kept.items()}
    return table.with_columns(text.alias(f"item_{name}" if name in table else name) for name, text in kept.items())


def _of_ratings(result: Consensus, level: agreement.Level) -> Section:
    outcome, votes = outcome_of(result), result.votes
    rating, low, high = np.asarray(outcome.decisions.ratings)
    rows = np.argsort(low - high, kind="stable")
    rows = rows if votes.gold is None else rows[votes.gold[rows] < 0]
    figures = {"rating": rating, "rating_low": low, "rating_high": high, "votes": outcome.decisions.votes}
    items = {"item": Coded(votes.item.ids, rows).to_text()} | {name: own[rows] for name, own in figures.items()}
    tables = {"doubtful": shown(_with_kept(pl.DataFrame(items, nan_to_null=True), result))}
    if not votes.anonymous:
        tables["annotators"] = shown(
            outcome.annotator_table("polars").sort("votes", descending=True, maintain_order=True)
        )
    return Section(write_rating_findings(outcome), level, agreement.krippendorff_alpha(votes, level=level), tables)


def section_of(result: Consensus, level: agreement.Level | None, has_charts: bool = True) -> Section:
    votes = (result := _in_text(result)).votes
    level = level or votes.scale or "nominal"
    if votes.scale == "interval":
        return _of_ratings(result, level)
    diagnosis, alpha = Diagnosis(result), agreement.krippendorff_alpha(votes, level=level)
    overruled = diagnosis.disagreements.sort("chance_right", descending=True, maintain_order=True)
    tables = {
        "classes": shown(diagnosis.classes.sort("vote_share", descending=True, maintain_order=True)),
        "confusions": shown(diagnosis.confusions, 15),
        "disagreements": shown(_with_kept(overruled, result)),
        "by_class": shown(agreement.by_class(votes)),
        "doubtful": shown(_with_kept(diagnosis.doubtful, result)),
    }
    charts, bias = ["confusion", "classes", "agreement"], analysis_of(diagnosis).bias
    if not votes.anonymous:
        kappas = agreement.cohen_kappa(votes, min_items=min(10, votes.n_items), annotators=MOST_PAIRED)
        tables["kappas"] = shown(kappas.sort("items", descending=True, maintain_order=True))
        tables["annotators"] = shown(_annotator_table(diagnosis))
        charts.append("annotators")
    charts += ["coverage"] * bool(len(diagnosis.coverage))
    charts += ["plan"] * bool(1 < votes.n_classes <= MOST_PLANNED_CLASSES and bias.items.any())
    images = {name: base64.b64encode(image_of(diagnosis.plot(name), "svg")).decode() for name in charts * has_charts}
    sizes = votes.n_annotators > MOST_PAIRED, votes.n_classes > MOST_RECALLS
    return Section(
        diagnosis.findings, level, alpha, tables, agreement.fleiss_kappa(votes), bias.from_gold, images, *sizes
    )
