"""Filling the report's template."""

import base64
import hashlib
import re
from importlib import resources

import jinja2
import polars as pl

from crowdvote._analysis.report.contents import Contents, Packed
from crowdvote._analysis.report.exhibits import tones_of
from crowdvote._analysis.report.sections import MOST_PAIRED, MOST_RECALLS, Report, Section, overall_annotators
from crowdvote._analysis.report.tables import Table
from crowdvote._model.results.outcomes import Outcomes

_MANY = 30  # questions
_MOST_BYTES, _LEAST_ROOM, _NOTICES = 5_000_000, 1_000_000, 2_000
_SCRIPTS = ("elements", "unpack", "crowd", "download", "table", "print", "item", "annotator", "search", "start")
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def _overview(outcomes: Outcomes, sections: dict[str, Section]) -> dict[str, Table]:
    rows = [
        {"question": name, "items": section.votes.n_items, "votes": len(section.votes), "alpha": section.alpha.value}
        for name, section in sections.items()
    ]
    tables = {"questions": Table(pl.DataFrame(rows, schema_overrides={"alpha": pl.Float64}))}
    if not any(section.votes.anonymous for section in sections.values()):
        everyone = outcomes.annotator_table("polars").filter(pl.col("question").is_null())
        tables["everyone"] = overall_annotators(everyone.drop("question"), list(sections.values()))
    return tables


def _split_at_quotes(sentence: str) -> list[str]:
    """Every second piece is a quoted name, which is spelled as in the tables: without Python's added backslashes."""
    return [re.sub(r"\\([\\'])", r"\1", piece) if at % 2 else piece for at, piece in enumerate(_QUOTED.split(sentence))]


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def render(report: Report, source: str) -> str:
    outcomes, sections = report.outcomes, report.sections
    items = [outcome.crowd.votes.item.ids for outcome in outcomes.units.values()]
    overview = {} if outcomes.job is None else _overview(outcomes, sections)
    tables = dict(overview)
    for number, section in enumerate(sections.values(), 1):
        tables |= {f"{name}-{number}" if overview else name: table for name, table in section.tables.items()}
    files = resources.files("crowdvote._analysis.report")
    style = (files / "report.css").read_text("utf-8")
    script = "\n".join((files / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["split_at_quotes"] = _split_at_quotes
    environment.filters["tones"] = tones_of
    template = environment.from_string((files / "report.html").read_text("utf-8"))
    values = {
        "title": source.replace("\\", "/").rpartition("/")[2],
        "summary": report.summary,
        "warnings": report.warnings,
        "findings": report.findings,
        "overview": overview,
        "sections": sections,
        "has_annotators": any("annotators" in section.tables for section in sections.values()),
        "page_rows": 15 if len(sections) <= _MANY else 3,
        "most_paired": MOST_PAIRED,
        "most_recalls": MOST_RECALLS,
        "style": style,
        "script": script,
        "style_hash": _hash(style),
        "script_hash": _hash(script),
    }
    room = _MOST_BYTES - _NOTICES - len(template.render(values, data=Packed({})).encode(errors="replace"))
    data = Contents(sections, tables, items).within(max(room, _LEAST_ROOM))
    return template.render(values, data=data)
