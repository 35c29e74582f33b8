"""The command that says where the next effort should go."""

from typing import Annotated

from crowdvote._cli import cluster
from crowdvote._cli.inputs import (
    CostsFile,
    Engine,
    FamiliesFile,
    GoldFiles,
    MethodName,
    Output,
    Paths,
    Reading,
    ReviewedFiles,
    Scheduler,
    Seed,
    option,
    reads_votes,
)
from crowdvote._cli.outputs import check_tables, emit
from crowdvote._cli.terminal import say
from crowdvote._core.errors import OptionError, require_number, warn
from crowdvote._core.options import given


@reads_votes
def next_command(
    paths: Paths,
    reading: Reading,
    votes: Annotated[
        int | None, option("--votes", metavar="N", help="The N items where one more vote is worth most.")
    ] = None,
    reviews: Annotated[
        int | None, option("--reviews", metavar="N", help="The N items where an expert's answer is worth most.")
    ] = None,
    gold_sample: Annotated[
        int | None, option("--gold-sample", metavar="N", help="N items drawn at random, to be labelled as gold.")
    ] = None,
    by: Annotated[
        str | None, option("--by", metavar="A,B", help="For --gold-sample: N from each group of these columns.")
    ] = None,
    focused: Annotated[
        bool, option("--focused", help="For --gold-sample: more of the doubtful items, with a weight for each.")
    ] = False,
    output: Output = None,
    gold: GoldFiles = None,
    reviewed: ReviewedFiles = None,
    families: FamiliesFile = None,
    costs: CostsFile = None,
    method: MethodName = None,
    seed: Seed = 0,
    engine: Engine = "local",
    scheduler: Scheduler = None,
) -> None:
    """Choose the items to send out for more votes, for review or for gold."""
    from crowdvote._analysis.choosing import advice, choice
    from crowdvote._api.choosing import loaded_for_gold, sample_gold
    from crowdvote._api.loading import options_for
    from crowdvote._engine.choice import Evidence
    from crowdvote._jobs.model import label_votes
    from crowdvote._methods import make_method
    from crowdvote._model.results.consensus import outcomes_of
    from crowdvote._model.results.outcomes import reading_lines
    from crowdvote._votes.tables.frames import build_table
    from crowdvote._votes.tables.options import ReadOptions, names_in

    wanted = given(**{"--votes": votes, "--reviews": reviews, "--gold-sample": gold_sample})
    if len(wanted) != 1:
        raise OptionError("Give exactly one of --votes N, --reviews N and --gold-sample N.")
    [(flag, n)] = wanted.items()
    require_number(flag, n, 1, whole=True)
    if gold_sample is None and (by is not None or focused):
        raise OptionError("--by and --focused are for --gold-sample.")
    options, evidence = (
        options_for(paths, ReadOptions.of(reading), names_in(by)),
        Evidence(gold, reviewed, families, costs=costs),
    )
    on_dask = cluster.wants_dask(engine, scheduler)
    check_tables([output], [*paths, *evidence.paths])
    model = make_method(method or "auto", seed=seed)
    unused = given(**{"--method": method, "--costs": costs, "--families": None if focused else families})
    if gold_sample is not None and unused:
        warn(f"A gold sample does not depend on {' or '.join(unused)}.")
    with cluster.opened(paths, options, evidence, on_dask, scheduler, output) as (loaded, evidence, _):
        if gold_sample is not None:
            crowds = loaded_for_gold(loaded, evidence, focused).crowds
            columns = sample_gold(crowds, n, names_in(by), focused, seed)
            is_plain = by is None and not focused
            lines = advice.advice_on_gold(crowds, n) if is_plain else advice.advice_on_designed_gold(columns)
        else:
            result = label_votes(model, loaded, evidence)
            crowds = {name: outcome.crowd for name, outcome in outcomes_of(result).units.items()}
            chosen = (choice.choose_votes if votes else choice.choose_reviews)(result, n)
            columns, lines = chosen.columns, (advice.advice_on_votes if votes else advice.advice_on_reviews)(chosen, n)
    emit(build_table("polars", columns), output)
    say(*reading_lines(loaded, crowds), *lines)
