"""The command that ranks items from votes on pairs."""

from contextlib import ExitStack
from functools import partial
from typing import Annotated

from crowdvote._cli.inputs import AtLeast, Baseline, Margin, Output, Paths, Reading, option, reads_votes
from crowdvote._cli.outputs import GateNotPassed, check_tables, emit, file_or_none
from crowdvote._cli.terminal import say
from crowdvote._core.errors import OptionError
from crowdvote._core.files import whole_file
from crowdvote._core.options import given

_LISTED = (
    "format item annotator label all_questions question duplicates missing only without "
    "keep_case sheet gold_sheet encoding workflow no_header no_quotes where"
)


@partial(reads_votes, only=_LISTED.split())
def rank(
    paths: Paths,
    reading: Reading,
    output: Output = None,
    gold: Annotated[
        list[str] | None,
        option("--gold", metavar="FILE", help="People's verdicts on comparisons drawn at random. Repeatable."),
    ] = None,
    differences: Annotated[
        str | None, option("--differences", metavar="FILE", help="Also write the difference of every two items.")
    ] = None,
    baseline: Baseline = None,
    margin: Margin = None,
    at_least: AtLeast = None,
    left: Annotated[
        str | None, option("--left", metavar="COLUMN", help="The column or field of the first item.")
    ] = None,
    right: Annotated[
        str | None, option("--right", metavar="COLUMN", help="The column or field of the second item.")
    ] = None,
    method: Annotated[
        str | None, option("--method", metavar="NAME", help="auto (default), bradley-terry or win-rate.")
    ] = None,
    winners: Annotated[
        str | None, option("--winners", metavar="KIND", help="ids or sides, if the labels could be either.")
    ] = None,
    annotators: Annotated[
        str | None,
        option("--annotators", metavar="FILE", help="Also write each annotator's reliability and position bias."),
    ] = None,
    plot: Annotated[
        str | None, option("--plot", metavar="FILE", help="Draw the strengths: a .png, .svg or .pdf file.")
    ] = None,
) -> None:
    """Rank items from votes on pairs: item, strength, low, high, rank.

    --margin and --at-least are win rates against the baseline: --margin 0.05 asks for at least 0.45.
    """
    from crowdvote._analysis.estimating.gate import PASSED
    from crowdvote._api import ranking
    from crowdvote._read.write import write_draft

    tables = given(annotators=annotators, differences=differences)
    for name, path in tables.items():
        if path == "-":
            raise OptionError(f"--{name} needs a file: standard output is for the ranking.")
    check_tables([output, *tables.values()], [*paths, *(gold or ())], [plot])
    if plot is not None:
        from crowdvote._core.drawing import image_format, image_of

        image_format(plot)
    gate = given(baseline=baseline, margin=margin, at_least=at_least)
    options = given(gold=gold or None, left=left, right=right, method=method, winners=winners)
    result = ranking.rank(paths, **options, **gate, **reading)
    with ExitStack() as stack:  # if one output fails, none is left
        for name, path in tables.items():
            write_draft(getattr(result, name), stack.enter_context(whole_file(path)), path)
        if plot is not None:
            stack.enter_context(whole_file(plot)).write_bytes(image_of(result.plot(), image_format(plot)))
        if file_or_none(output) is not None:
            emit(result.items, output)
    if file_or_none(output) is None:
        emit(result.items, None)
    say(*result.summary().splitlines())
    if gate and (result.items["verdict"] != PASSED).any():
        raise GateNotPassed
