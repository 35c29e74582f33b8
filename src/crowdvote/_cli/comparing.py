"""The command that scores methods against gold."""

from typing import TYPE_CHECKING, Annotated, Any

from crowdvote._cli.inputs import (
    FamiliesFile,
    Goal,
    GoldFile,
    Inputs,
    Output,
    Paths,
    Seed,
    TiesOption,
    comma_list,
    option,
    reads_votes,
)
from crowdvote._cli.labelling import say_what_was_read
from crowdvote._cli.outputs import check_tables, emit
from crowdvote._cli.terminal import say
from crowdvote._core.errors import counted
from crowdvote._core.options import given

if TYPE_CHECKING:
    import polars as pl


def _readable_comparison(table: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    def cell(row: dict[str, Any], metric: str) -> str:
        interval = f" {row[f'{metric}_gain_low']:+.3f}..{row[f'{metric}_gain_high']:+.3f}"
        return f"{row[metric]:.3f}" + (
            "" if row["method"] == "mv" else interval.replace("+0.", "+.").replace("-0.", "-.")
        )

    titles = {"accuracy": "accuracy", "a_mean": "a-mean", "f1": "macro F1"}
    rows = table.iter_rows(named=True)
    return pl.DataFrame([{"method": row["method"]} | {titles[key]: cell(row, key) for key in titles} for row in rows])


@reads_votes
def compare(
    paths: Paths,
    inputs: Inputs,
    gold: GoldFile = None,
    output: Output = None,
    methods: Annotated[str | None, option("--methods", metavar="A,B", help="Only these, beside mv.")] = None,
    predictions: Annotated[
        list[str] | None,
        option("--predictions", metavar="FILE", help="Labels from elsewhere to score too: item, label. Repeatable."),
    ] = None,
    families: FamiliesFile = None,
    goal: Goal = None,
    ties: TiesOption = None,
    seed: Seed = 0,
) -> None:
    """Score every method against gold, which no fit sees."""
    from crowdvote._api import comparing

    check_tables([output], [*paths, gold, families, *(predictions or ())])
    votes = inputs.read(paths, gold, families, *(predictions or ()))
    ready_made = {path: inputs.read_gold(path) for path in predictions or ()}
    names = None if methods is None else comma_list(methods)
    table = comparing.compare(
        votes, methods=names, predictions=ready_made, seed=seed, **given(ties=ties, goal=goal, families=families)
    )
    emit(table, output, _readable_comparison(table))
    say_what_was_read(votes)
    scored = 0 if votes.gold is None else int((votes.gold >= 0).sum())
    say(f"Scored on {counted(scored, 'gold item')}. Ranges are 95% intervals of the gain over majority vote.")
