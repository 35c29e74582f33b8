"""What the page says about one question."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from crowdvote import agreement
from crowdvote._agreement.statistic import Draws
from crowdvote._agreement.study import Study
from crowdvote._analysis.diagnostics.diagnosis import Diagnosis, analysis_of
from crowdvote._analysis.report.checks import Check, checks_of
from crowdvote._analysis.report.exhibits import Exhibit, exhibits_of
from crowdvote._analysis.report.tables import Table
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import Coded, Ids, as_text
from crowdvote._core.drawing import image_of
from crowdvote._core.errors import OptionError, noted_warnings, noting_warnings, quoted
from crowdvote._core.progress import report_progress
from crowdvote._engine.local import LocalCrowd
from crowdvote._kinds.display import Display
from crowdvote._kinds.rating import RATING_COLUMNS
from crowdvote._model.annotators.confusions import Confusions
from crowdvote._model.annotators.flags import ENOUGH_VOTES, TOO_FEW
from crowdvote._model.results.consensus import Consensus, outcome_of, outcomes_of
from crowdvote._model.results.outcome import Outcome
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._votes.kind import kind_of
from crowdvote._votes.subsets import known_items, votes_per_item
from crowdvote._votes.votes import Votes

MOST_RECALLS, MOST_PAIRED = 10, 30
_MOST_IN_FULL = 8  # questions that get charts and checks
_ACCURACY = ("accuracy", "accuracy_low", "accuracy_high")
_LEADING = ("flag", "flag_class", "votes", "rests_on", "correlation", "gold_correlation", *_ACCURACY)
_SCORES = ("correlation", "accuracy", "f1")  # the first that a table has says who is worst
_TIMES = ("changed_at", "accuracy_before", "accuracy_after", "seconds")


@dataclass
class Section:
    votes: Votes
    confusions: Confusions | None  # if there are annotators and classes
    findings: list[str]
    level: str
    alpha: agreement.Agreement
    tables: dict[str, Table]
    fleiss: agreement.Agreement | None = None  # only for classes
    from_gold: bool = False
    charts: dict[str, str] = field(default_factory=dict)
    diagnosis: Diagnosis | None = None
    checks: dict[str, Check] = field(default_factory=dict)
    display: Display | None = None  # if the answers are neither classes nor numbers
    exhibits: list[Exhibit] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    """What the page and the JSON file are both made of."""

    outcomes: Outcomes
    sections: dict[str, Section]
    findings: list[str]
    warnings: list[str]
    summary: list[str]


def annotator_table(table: pl.DataFrame) -> Table:
    """The worst first: the flagged, then the least accurate, and last those with too few votes to judge.

    On a scale the correlation takes the place of accuracy, which favours one who always gives the usual score.
    """
    ids = Ids(as_text(table["annotator"]))
    table = table.with_columns(annotator=pl.int_range(pl.len()))
    if "gold_votes" in table and not table["gold_votes"].sum():
        table = table.drop("gold_votes")
    if "rests_on" in table and (table["rests_on"] == "gold").all():
        table = table.drop("gold_accuracy")
    if "correlation" in table:
        table = table.drop(*_ACCURACY, "gold_accuracy", "gold_correlation", strict=False)
    keys = [-pl.col("noise")] if "noise" in table and table["noise"].count() else [-pl.col("votes")]
    if "flag" in table:
        urgency = pl.when(pl.col("flag") == TOO_FEW).then(2).when(pl.col("flag").is_null()).then(1).otherwise(0)
        keys = [urgency, *[pl.col(name) for name in _SCORES if name in table][:1]]
    elif "error" in table:
        keys = [pl.col("votes") < ENOUGH_VOTES, -pl.col("error")]
    elif "gold_correlation" in table:
        keys = [pl.when(pl.col("gold_votes") >= ENOUGH_VOTES).then(pl.col("gold_correlation").fill_null(0)), *keys]
    leading = ["annotator", *(name for name in (*_LEADING, *_TIMES) if name in table)]
    rest = sorted((name for name in table.columns if name not in leading), key=lambda name: name.startswith("recall_"))
    return Table(table.sort(keys, nulls_last=True, maintain_order=True).select(*leading, *rest), ids)


def overall_annotators(table: pl.DataFrame, sections: list[Section]) -> Table:
    """If every question is on an ordinal scale, each annotator's correlations are averaged over their votes."""
    each = [section.tables["annotators"] for section in sections]
    if all("correlation" in own.frame for own in each):
        rows = pl.concat(
            own.frame.select("votes", "correlation", name=cast(Ids, own.ids).text.gather(own.codes)) for own in each
        )
        mean = pl.col("correlation").dot("votes") / pl.col("votes").sum()
        means = rows.drop_nulls().group_by("name").agg(mean)
        correlation = as_text(table["annotator"]).replace_strict(*means, default=None, return_dtype=pl.Float64)
        table = table.with_columns(correlation=correlation)
    return annotator_table(table)


def _in_text(outcome: Outcome) -> Consensus:
    """The same result with ids and classes as text, in Polars tables."""
    votes = outcome.crowd.votes
    item, annotator, label = (column.as_text() for column in (votes.item, votes.annotator, votes.label))
    votes = replace(votes, item=item, annotator=annotator, label=label, kind="polars")
    return Consensus(Outcomes.of_one(replace(outcome, crowd=cast(LocalCrowd, outcome.crowd).with_votes(votes))))


def _item_table(frame: pl.DataFrame, votes: Votes) -> Table:
    kept = {f"item_{name}" if name in frame else name: cells for name, cells in votes.kept.items()}
    return Table(frame, votes.item.ids, kept)


def _fixed_by(votes: Votes, rows: Array) -> pl.Series:
    codes = np.full(len(rows), -1) if votes.gold is None else np.minimum(votes.gold[rows], 0)
    codes = codes if votes.reviewed is None else codes + votes.reviewed[rows]
    return Coded(Ids.of(["gold", "review"]), codes).to_text().alias("fixed_by")


def _ratings(result: Consensus, rows: Array) -> list[pl.Series]:
    if (ratings := outcome_of(result).decisions.ratings) is None:
        return []
    return [
        pl.Series(name, rating[rows], nan_to_null=True) for name, rating in zip(RATING_COLUMNS, ratings, strict=True)
    ]


def _labelled_items(diagnosis: Diagnosis) -> pl.DataFrame:
    """The doubtful first. The items with gold follow, from the one with the least share of right votes."""
    analysis, votes = analysis_of(diagnosis), diagnosis.result.votes
    labels, sizes, item = analysis.labels, analysis.decisions.votes, votes.item.codes
    agreeing = np.bincount(item[votes.label.codes == labels[item]], minlength=votes.n_items)
    fixed = np.flatnonzero(analysis.is_gold)
    fixed = fixed[np.argsort(agreeing[fixed] / np.maximum(sizes[fixed], 1), kind="stable")]
    rows = np.concatenate([analysis.least_sure_first, fixed])
    majority = np.full(votes.n_items, -1)
    majority[analysis.decisions.overruled] = votes.label.ids.find(diagnosis.disagreements["majority"])
    chance, runner_up = (
        column.clone().extend_constant(None, len(fixed)) for column in diagnosis.doubtful["chance_right", "runner_up"]
    )
    return pl.DataFrame({"item": rows}).with_columns(
        Coded(votes.label.ids, labels[rows]).to_text().alias("label"),
        chance,
        *_ratings(diagnosis.result, rows),
        _fixed_by(votes, rows),
        votes=sizes[rows],
        agreeing=agreeing[rows],
        runner_up=runner_up,
        majority=Coded(votes.label.ids, majority[rows]).to_text(),
    )


def _without_diagnosis(result: Consensus, level: agreement.Level) -> Section:
    outcome, votes = outcome_of(result), result.votes
    _, low, high = np.asarray(outcome.decisions.ratings)
    rows = np.argsort(np.nan_to_num(low - high, nan=-np.inf), kind="stable")
    items = pl.DataFrame({"item": rows}).with_columns(
        *_ratings(result, rows), _fixed_by(votes, rows), votes=outcome.decisions.votes[rows]
    )
    tables = {"items": _item_table(items, votes)}
    if not votes.anonymous:
        tables["annotators"] = annotator_table(result.annotators)
    alpha = agreement.krippendorff_alpha(votes, level=level)
    return Section(votes, None, kind_of(votes).findings(outcome), level, alpha, tables)


def _displayed(result: Consensus, display: Display, has_exhibits: bool) -> Section:
    outcome, votes = outcome_of(result), result.votes
    sizes, kind = votes_per_item(votes), kind_of(votes)
    is_fixed = known_items(votes)
    rows = np.lexsort((votes.item.ids.keys, -sizes, -np.nan_to_num(display.disagreement, nan=-1).round(9), is_fixed))
    figures = pl.DataFrame({"disagreement": display.disagreement, "votes": sizes, **display.columns}, nan_to_null=True)
    items = pl.DataFrame({"item": rows}).with_columns(*figures[rows], _fixed_by(votes, rows))
    statistics = agreement.table(votes, by_class=kind.agreement_by_class(Study(votes, Draws(0, 0))) is not None)
    statistics = statistics.drop("level").rename({"low": "estimate_low", "high": "estimate_high"})
    tables = {"items": _item_table(items, votes), "statistics": Table(statistics)}
    if not votes.anonymous:
        tables["annotators"] = annotator_table(result.annotators)
    exhibits = exhibits_of(votes, display, rows) if has_exhibits else []
    return Section(
        votes, None, kind.findings(outcome), "", agreement.Agreement(None), tables, display=display, exhibits=exhibits
    )


def section_of(outcome: Outcome, level: agreement.Level | None, has_charts: bool = True) -> Section:
    votes = (result := _in_text(outcome)).votes
    if (display := kind_of(votes).display(outcome_of(result))) is not None:
        if level is not None:
            raise OptionError("--level is for classes and ratings. Leave it out.")
        return _displayed(result, display, has_charts)
    level = level or cast(agreement.Level, kind_of(votes).level)
    if not kind_of(votes).can("diagnosis"):
        return _without_diagnosis(result, level)
    diagnosis, alpha = Diagnosis(result), agreement.krippendorff_alpha(votes, level=level)
    analysis, items = analysis_of(diagnosis), _labelled_items(diagnosis)
    overruled = items.drop_nulls("majority").drop("runner_up")
    tables = {
        "classes": Table(diagnosis.classes.sort("vote_share", descending=True, maintain_order=True)),
        "confusions": Table(diagnosis.confusions),
        "disagreements": _item_table(overruled.sort("chance_right", descending=True, maintain_order=True), votes),
        "by_class": Table(agreement.by_class(votes)),
        "items": _item_table(items, votes),
    }
    charts, bias = ["confusion", "classes", "agreement"], analysis.bias
    if not votes.anonymous:
        kappas = agreement.cohen_kappa(votes, min_items=min(10, votes.n_items), annotators=MOST_PAIRED)
        tables["kappas"] = Table(kappas.sort("items", descending=True, maintain_order=True))
        rare = np.setdiff1d(np.arange(votes.n_classes), analysis.most_voted(MOST_RECALLS))
        table = analysis.annotators
        left_out = {f"recall_{name}" for name in votes.label.ids.text.gather(rare)}
        tables["annotators"] = annotator_table(
            pl.DataFrame([column for column in table if column.name not in left_out])
        )
        charts.append("annotators")
    charts += ["coverage"] if analysis.measured and len(diagnosis.coverage) else []
    charts += ["plan"] if votes.n_classes > 1 and analysis.forecast.votes > 1 else []
    images = {name: base64.b64encode(image_of(diagnosis.plot(name), "svg")).decode() for name in charts * has_charts}
    fleiss = agreement.fleiss_kappa(votes)
    confusions = None if votes.anonymous else analysis.outcome.assessment.confusions
    return Section(
        votes, confusions, diagnosis.findings, level, alpha, tables, fleiss, bias.from_gold, images, diagnosis
    )


def report_of(result: Consensus, level: agreement.Level | None, further: Sequence[str], has_charts: bool) -> Report:
    """Its findings end with any `further` ones."""
    outcomes, sections = outcomes_of(result), {}
    is_brief, votes = len(outcomes.units) > _MOST_IN_FULL, sum(one.crowd.n_votes for one in outcomes.units.values())
    with noting_warnings():
        for done, (name, outcome) in enumerate(outcomes.units.items()):
            report_progress("Describing questions", done, len(outcomes.units))
            section = section_of(outcome, level, has_charts and not is_brief)
            checks = {} if section.display else checks_of(outcome, votes, is_brief)
            sections[name or ""] = replace(section, checks=checks)
        warnings = list(dict.fromkeys([*outcomes.warnings, *noted_warnings()]))
    if outcomes.job is None:
        findings = sections[""].findings
    else:
        findings = [f"{quoted(name)}: {first}" for name, section in sections.items() for first in section.findings[:1]]
    return Report(outcomes, sections, [*findings, *further], warnings, outcomes.summary_lines())
