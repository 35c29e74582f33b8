"""Filling the report's template."""

import base64
import hashlib
from importlib import resources

import jinja2
import polars as pl

from crowdvote import agreement
from crowdvote._core.errors import quoted
from crowdvote._core.progress import report_progress
from crowdvote._jobs.result import JobConsensus
from crowdvote._report.sections import MOST_PAIRED, MOST_RECALLS, Section, section_of
from crowdvote._report.tables import Shown, shown
from crowdvote._results.consensus import Consensus, outcome_of

_MOST_CHARTED = 8  # questions


def _overview(result: JobConsensus, sections: dict[str, Section]) -> dict[str, Shown]:
    rows = [
        {"question": name, "items": votes.n_items, "votes": len(votes), "alpha": sections[name].alpha.value}
        for name, votes in result.votes.items()
    ]
    tables = {"questions": shown(pl.DataFrame(rows, schema_overrides={"alpha": pl.Float64}))}
    if not any(votes.anonymous for votes in result.votes.values()):
        everyone = outcome_of(result).annotator_table("polars").filter(pl.col("question").is_null())
        tables["everyone"] = shown(everyone.cast({"annotator": pl.String}).sort("votes", descending=True))
    return tables


def render(result: Consensus, level: agreement.Level | None) -> tuple[str, list[str]]:
    """The page, and its findings."""
    if isinstance(result, JobConsensus):
        sections = {}
        for done, name in enumerate(result.questions):
            report_progress("Describing questions", done, len(result.questions))
            sections[name] = section_of(result[name], level, len(result.questions) <= _MOST_CHARTED)
        overview = _overview(result, sections)
        findings = [f"{quoted(name)}: {section.findings[0]}" for name, section in sections.items()]
    else:
        sections, overview = {"": section_of(result, level)}, {}
        findings = sections[""].findings
    files = resources.files("crowdvote._report")
    template, style, script = ((files / name).read_text("utf-8") for name in ("report.html", "report.css", "sort.js"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(template).render(
        title=result.votes.source.replace("\\", "/").rpartition("/")[2],
        summary=outcome_of(result).summary_lines(),
        findings=findings,
        overview=overview,
        sections=sections,
        most_paired=MOST_PAIRED,
        most_recalls=MOST_RECALLS,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page, findings
