"""Filling the report's template."""

import base64
import hashlib
import re
from importlib import resources

import jinja2
import polars as pl

from crowdvote import agreement
from crowdvote._core.errors import quoted
from crowdvote._core.progress import report_progress
from crowdvote._jobs.result import JobConsensus
from crowdvote._report.contents import Contents, Packed
from crowdvote._report.sections import MOST_PAIRED, MOST_RECALLS, Section, annotator_table, section_of
from crowdvote._report.tables import Table
from crowdvote._results.consensus import Consensus, outcome_of

_MOST_CHARTED, _MANY = 8, 30  # questions
_MOST_BYTES, _LEAST_ROOM, _NOTICES = 5_000_000, 1_000_000, 2_000
_SCRIPTS = ("elements", "unpack", "crowd", "download", "table", "print", "item", "annotator", "search", "start")
_QUOTED = re.compile(r"(?<!\w)('(?:[^'\\]|\\.)*')")


def _overview(result: JobConsensus, sections: dict[str, Section]) -> dict[str, Table]:
    rows = [
        {"question": name, "items": votes.n_items, "votes": len(votes), "alpha": sections[name].alpha.value}
        for name, votes in result.votes.items()
    ]
    tables = {"questions": Table(pl.DataFrame(rows, schema_overrides={"alpha": pl.Float64}))}
    if not any(votes.anonymous for votes in result.votes.values()):
        everyone = outcome_of(result).annotator_table("polars").filter(pl.col("question").is_null())
        tables["everyone"] = annotator_table(everyone.drop("question"))
    return tables


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def render(result: Consensus, level: agreement.Level | None) -> tuple[str, list[str]]:
    """The page, and its findings."""
    if isinstance(result, JobConsensus):
        sections = {}
        for done, name in enumerate(result.questions):
            report_progress("Describing questions", done, len(result.questions))
            sections[name] = section_of(result[name], level, len(result.questions) <= _MOST_CHARTED)
        overview, items = _overview(result, sections), [votes.item.ids for votes in result.votes.values()]
        findings = [f"{quoted(name)}: {section.findings[0]}" for name, section in sections.items()]
    else:
        sections, overview, items = {"": section_of(result, level)}, {}, [result.votes.item.ids]
        findings = sections[""].findings
    tables = dict(overview)
    for number, section in enumerate(sections.values(), 1):
        tables |= {f"{name}-{number}" if overview else name: table for name, table in section.tables.items()}
    files = resources.files("crowdvote._report")
    style = (files / "report.css").read_text("utf-8")
    script = "\n".join((files / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["split_at_quotes"] = _QUOTED.split
    template = environment.from_string((files / "report.html").read_text("utf-8"))
    values = {
        "title": result.votes.source.replace("\\", "/").rpartition("/")[2],
        "summary": outcome_of(result).summary_lines(),
        "findings": findings,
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
    return template.render(values, data=data), findings
