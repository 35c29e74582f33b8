"""The command that writes the HTML report."""

from typing import Annotated

from crowdvote._cli.inputs import (
    Base,
    Goal,
    GoldFile,
    Inputs,
    MethodName,
    Paths,
    Seed,
    TiesOption,
    Weights,
    option,
    reads_votes,
)
from crowdvote._cli.labelling import given
from crowdvote._cli.terminal import say
from crowdvote._core.files import check_outputs


@reads_votes
def report(
    paths: Paths,
    inputs: Inputs,
    output: Annotated[str, option("-o", "--output", metavar="FILE", help="The page to write.")] = "report.html",
    gold: GoldFile = None,
    method: MethodName = None,
    goal: Goal = None,
    base: Base = None,
    weights: Weights = None,
    level: Annotated[
        str, option("--level", metavar="LEVEL", help="Of Krippendorff's alpha: nominal, ordinal or interval.")
    ] = "nominal",
    ties: TiesOption = None,
    seed: Seed = 0,
) -> None:
    """Write one offline page on bias, annotators, agreement and doubtful items."""
    from crowdvote import _api

    check_outputs([output], [*paths, gold])
    _api.require_page(output)
    options = given(method=method, goal=goal, base=base, weights=weights, ties=ties, seed=seed)
    result = _api.aggregate(inputs.read(paths, gold), **options)
    findings = _api.report(result, output, **given(level=level))
    say(*result._summary_lines(), "", *findings, "", f"Wrote {output}.")
