"""The command that says which judges to keep, and whether they can replace people."""

import json
import sys
from typing import TYPE_CHECKING, Annotated

from crowdvote._cli import cluster
from crowdvote._cli.inputs import (
    Engine,
    FamiliesFile,
    GoldFiles,
    Paths,
    Reading,
    Scheduler,
    Seed,
    comma_list,
    option,
    reads_votes,
)
from crowdvote._cli.outputs import check_tables, emit, file_or_none
from crowdvote._cli.terminal import harmless, say, show_table
from crowdvote._core.addresses import shown
from crowdvote._core.files import whole_file

if TYPE_CHECKING:
    from crowdvote._analysis.auditing.question import Audited

_ON_SCREEN = r"^(annotators?|size|accuracy|correlation|error|low|high|kappa|near_best|price|recommended|winning_rate)$"


def _show(name: str | None, question: "Audited") -> None:
    import polars as pl

    from crowdvote._votes.tables.frames import build_table

    if name is not None:
        print(harmless(name), flush=True)
    annotators, panels = (build_table("polars", columns) for columns in (question.annotators(), question.panels()))
    panels[-1, "annotators"] = "everyone"
    for table in (annotators, panels):
        show_table(table.select(pl.col(_ON_SCREEN)))


@reads_votes
def audit(
    paths: Paths,
    reading: Reading,
    gold: GoldFiles = None,
    humans: Annotated[
        str | None,
        option("--humans", metavar="A,B,C", help="The annotators who are people, to test the others against."),
    ] = None,
    panel_size: Annotated[int, option("--panel-size", metavar="N", help="The largest panel to try.")] = 3,
    prices: Annotated[
        str | None, option("--prices", metavar="FILE", help="To find the cheapest good panel: annotator, price.")
    ] = None,
    margin: Annotated[
        float, option("--margin", metavar="X", help="How far behind a human still passes. Use 0.1 for crowd workers.")
    ] = 0.2,
    output: Annotated[
        str | None,
        option(
            "-o", "--output", metavar="FILE", help="A .json file for the whole audit, or a table of the annotators."
        ),
    ] = None,
    families: FamiliesFile = None,
    seed: Seed = 0,
    engine: Engine = "local",
    scheduler: Scheduler = None,
) -> None:
    """Say which judges to keep, and whether they can replace people."""
    from crowdvote._analysis.auditing.audit import annotator_table, contents_of, verdict_lines
    from crowdvote._api.auditing import audit_of, checked_settings, price_list
    from crowdvote._api.loading import Loaded
    from crowdvote._engine.choice import Evidence
    from crowdvote._votes.tables.options import ReadOptions

    check_tables([output], [*paths, *(gold or ()), prices, families])
    options, evidence = ReadOptions.of(reading), Evidence(gold, families=families)
    settings, on_dask = checked_settings(panel_size, margin, seed), cluster.wants_dask(engine, scheduler)
    price_table = price_list(prices)
    with cluster.opened(paths, options, evidence, on_dask, scheduler, output, prices) as (votes, evidence, _):
        loaded = Loaded.of(votes, evidence, "audit")
        result = audit_of(loaded, comma_list(humans or ""), price_table, settings)
    questions, path = contents_of(result)[1], file_or_none(output)
    if path is not None and shown(path).lower().endswith(".json"):
        with whole_file(path) as draft:
            draft.write_text(json.dumps(result.to_dict(), indent=2, default=str) + "\n")
    elif path is not None or not sys.stdout.isatty():
        emit(annotator_table(result), output)
    say(*loaded.reading_lines())
    if sys.stdout.isatty():
        for name, question in questions.items():
            _show(name, question)
    say(*verdict_lines(result))
