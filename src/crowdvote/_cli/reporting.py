"""The command that writes the HTML report."""

from typing import Annotated

from crowdvote._cli.inputs import (
    Base,
    CostsFile,
    FamiliesFile,
    Goal,
    GoldFiles,
    MethodName,
    Paths,
    Reading,
    ReviewedFiles,
    Seed,
    TiesOption,
    Weights,
    option,
    reads_votes,
)
from crowdvote._cli.terminal import say
from crowdvote._core.files import check_outputs
from crowdvote._core.options import given


@reads_votes
def report(
    paths: Paths,
    reading: Reading,
    output: Annotated[str, option("-o", "--output", metavar="FILE", help="The page to write.")] = "report.html",
    gold: GoldFiles = None,
    reviewed: ReviewedFiles = None,
    families: FamiliesFile = None,
    costs: CostsFile = None,
    method: MethodName = None,
    goal: Goal = None,
    base: Base = None,
    weights: Weights = None,
    level: Annotated[
        str | None, option("--level", metavar="LEVEL", help="Of Krippendorff's alpha: nominal, ordinal or interval.")
    ] = None,
    ties: TiesOption = None,
    seed: Seed = 0,
) -> None:
    """Write one offline page on bias, annotators, agreement and doubtful items."""
    from crowdvote._api import aggregating, diagnosing
    from crowdvote._model.results.consensus import outcomes_of

    check_outputs([output], [*paths, *(gold or ()), *(reviewed or ()), families, costs])
    diagnosing.require_page(output)
    options = given(costs=costs, method=method, goal=goal, base=base, weights=weights, ties=ties, seed=seed)
    result = aggregating.aggregate(paths, gold=gold, reviewed=reviewed, families=families, **options, **reading)
    findings = diagnosing.report(result, output, **given(level=level))
    say(*outcomes_of(result).summary_lines(), "", *findings, "", f"Wrote {output}.")
