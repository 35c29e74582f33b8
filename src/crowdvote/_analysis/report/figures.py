"""The report for a program: the page's sentences, and the figures behind them."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.diagnosis import Diagnosis, analysis_of
from crowdvote._analysis.report.exhibits import MOST_EXHIBITS
from crowdvote._analysis.report.sections import Report, Section

_MOST_PLANNED = 20  # classes, each of which has a column


def _of_classes(diagnosis: Diagnosis) -> dict[str, Any]:
    analysis = analysis_of(diagnosis)
    accuracy, rival, votes = analysis.measured, analysis.check.commonest, analysis.votes
    return {
        "accuracy": accuracy and asdict(accuracy),
        "accuracy_of_all": analysis.accuracy_of_all and asdict(analysis.accuracy_of_all),
        "commonest_answer": rival
        and {"label": votes.label.ids.text[rival.code], "accuracy": rival.accuracy, "is_as_good": rival.is_as_good},
        "disputes": asdict(analysis.disputes),
        "overruled": np.count_nonzero(analysis.decisions.overruled),
        "biased_towards": diagnosis.biased_towards,
        "classes": diagnosis.classes.to_dicts(),
        "coverage": diagnosis.coverage.to_dicts(),
        "plan": diagnosis.plan.table.to_dicts() if 1 < votes.n_classes <= _MOST_PLANNED else None,
    }


def _of_display(section: Section) -> dict[str, Any]:
    items, names = section.tables["items"], {"estimate_low": "low", "estimate_high": "high"}
    named = items.frame.with_columns(item=section.votes.item.ids.text.gather(items.codes))
    return {
        "agreement": section.tables["statistics"].frame.rename(names).to_dicts(),
        "most_disputed": named.filter(pl.col("disagreement") > 0).head(MOST_EXHIBITS).to_dicts(),
    }


def _of_question(name: str, section: Section) -> dict[str, Any]:
    votes, people = section.votes, section.tables.get("annotators")
    return {
        "question": name or None,
        "findings": section.findings,
        "items": votes.n_items,
        "votes": len(votes),
        "alpha": asdict(section.alpha) | {"level": section.level},
        **({} if section.diagnosis is None else _of_classes(section.diagnosis)),
        **({} if section.display is None else _of_display(section)),
        **{
            command: check.figures if (check := section.checks.get(command)) else None
            for command in ("certify", "audit")
        },
        "annotators": []
        if people is None or people.ids is None
        else people.frame.with_columns(annotator=people.ids.text.gather(people.codes)).to_dicts(),
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN, and knows nothing of NumPy."""
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(report: Report) -> str:
    questions = [_of_question(name, section) for name, section in report.sections.items()]
    whole = {
        "findings": report.findings,
        "warnings": report.warnings,
        "summary": report.summary,
        "questions": questions,
    }
    return json.dumps(_plain(whole), indent=2, default=str) + "\n"
