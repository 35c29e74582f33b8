"""The command that says which labels to accept, and which to review."""

from contextlib import ExitStack
from typing import Annotated

from crowdvote._cli import cluster
from crowdvote._cli.inputs import (
    Engine,
    FamiliesFile,
    GoldFiles,
    LabelConfig,
    Output,
    Paths,
    Reading,
    ReviewedFiles,
    Scheduler,
    Seed,
    option,
    reads_votes,
)
from crowdvote._cli.labelling import label_studio_project
from crowdvote._cli.outputs import check_tables, emit, file_or_none
from crowdvote._cli.terminal import say
from crowdvote._core.errors import OptionError, require_number
from crowdvote._core.files import whole_file


@reads_votes
def certify(
    paths: Paths,
    reading: Reading,
    gold: GoldFiles = None,
    accuracy: Annotated[float, option("--accuracy", metavar="X", help="The least share of right labels.")] = 0.95,
    output: Output = None,
    reviews: Annotated[
        str | None, option("--review-list", metavar="FILE", help="Also write the items to review, to be filled in.")
    ] = None,
    reviewed: ReviewedFiles = None,
    label_studio: Annotated[
        str | None, option("--label-studio", metavar="FILE", help="Also write the items to review as tasks to import.")
    ] = None,
    label_config: LabelConfig = None,
    families: FamiliesFile = None,
    seed: Seed = 0,
    engine: Engine = "local",
    scheduler: Scheduler = None,
) -> None:
    """Say which labels to accept and which to review, so that a target accuracy is guaranteed."""
    from crowdvote._analysis.certifying.certificate import outcomes_in, review_table, summary_lines
    from crowdvote._api.certifying import certificate_of
    from crowdvote._api.exporting import write_review_tasks
    from crowdvote._api.loading import Loaded
    from crowdvote._engine.choice import Evidence
    from crowdvote._read.write import write_draft
    from crowdvote._votes.tables.options import ReadOptions

    if reviews == "-":
        raise OptionError("--review-list needs a file: standard output is for the labels.")
    require_number("--accuracy", accuracy, 0, 1)
    options, evidence = ReadOptions.of(reading), Evidence(gold, reviewed, families)
    on_dask, sources = cluster.wants_dask(engine, scheduler), [*paths, *evidence.paths, label_config]
    check_tables([None if on_dask else output, reviews], sources, [label_studio])
    project = label_studio_project(label_studio, label_config, paths, on_dask)
    folder = cluster.check_output(output, sources) if on_dask else ""
    with ExitStack() as stack:  # if one output fails, none is left
        opening = cluster.opened(paths, options, evidence, on_dask, scheduler, output)
        votes, evidence, scratch = stack.enter_context(opening)
        result = certificate_of(loaded := Loaded.of(votes, evidence, "certify"), accuracy, seed)
        if reviews is not None:
            write_draft(review_table(result, "polars"), stack.enter_context(whole_file(reviews)), reviews)
        if label_studio is not None:
            write_review_tasks(result, stack.enter_context(whole_file(label_studio)), project, reading.get("label"))
        if on_dask:
            cluster.write_parts(outcomes_in(result), folder, scratch, False)
        elif file_or_none(output) is not None:
            emit(result.items, output)
    if file_or_none(output) is None:
        emit(result.items, None)
    say(*loaded.reading_lines(), *summary_lines(result))
