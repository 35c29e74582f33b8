"""The command that says which labels to accept, and which to review."""

from contextlib import ExitStack
from typing import Annotated

from crowdvote._cli.inputs import (
    FamiliesFile,
    GoldFiles,
    LabelConfig,
    Output,
    Paths,
    Reading,
    ReviewedFiles,
    Seed,
    option,
    reads_votes,
)
from crowdvote._cli.labelling import label_studio_project
from crowdvote._cli.outputs import check_tables, emit, file_or_none, say_what_was_read
from crowdvote._cli.terminal import say
from crowdvote._core.errors import OptionError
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
) -> None:
    """Say which labels to accept and which to review, so that a target accuracy is guaranteed."""
    from crowdvote._analysis.certifying.certificate import contents_of, summary_lines
    from crowdvote._api import certifying
    from crowdvote._api.exporting import write_review_tasks
    from crowdvote._read.write import write_draft

    if reviews == "-":
        raise OptionError("--review-list needs a file: standard output is for the labels.")
    check_tables([output, reviews], [*paths, *(gold or ()), *(reviewed or ()), families, label_config], [label_studio])
    project = label_studio_project(label_studio, label_config, paths)
    result = certifying.certify(
        paths, gold=gold, accuracy=accuracy, reviewed=reviewed, families=families, seed=seed, **reading
    )
    with ExitStack() as stack:  # if one output fails, none is left
        if reviews is not None:
            write_draft(result.reviews, stack.enter_context(whole_file(reviews)), reviews)
        if label_studio is not None:
            write_review_tasks(result, stack.enter_context(whole_file(label_studio)), project, reading.get("label"))
        if file_or_none(output) is not None:
            emit(result.items, output)
    if file_or_none(output) is None:
        emit(result.items, None)
    say_what_was_read(contents_of(result)[0])
    say(*summary_lines(result))
