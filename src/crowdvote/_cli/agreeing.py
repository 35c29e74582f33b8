"""The command that measures how well the annotators agree."""

from typing import TYPE_CHECKING, Annotated

from crowdvote._cli.inputs import Output, Paths, Reading, Seed, option, reads_votes
from crowdvote._cli.outputs import check_tables, emit, say_what_was_read
from crowdvote._cli.terminal import say

if TYPE_CHECKING:
    import polars as pl


def _readable(table: "pl.DataFrame") -> "pl.DataFrame":
    """Only the statistics that have a value, in few enough columns for a terminal."""
    import polars as pl

    rows = table.drop_nulls("estimate")
    ends = (["" if end is None else f"{end:.3f}" for end in rows[name]] for name in ("low", "high"))
    intervals = pl.Series("95% interval", [(low or high) and f"{low}..{high}" for low, high in zip(*ends, strict=True)])
    return rows.select(pl.exclude("low", "high", "level", "items", "note"), intervals, "level")


def _notes(table: "pl.DataFrame") -> list[str]:
    groups = table.drop_nulls("note").group_by("note", maintain_order=True)
    return [f"{', '.join(rows['statistic'].unique(maintain_order=True))}: {note}." for (note,), rows in groups]


@reads_votes
def agreement(
    paths: Paths,
    reading: Reading,
    output: Output = None,
    by_class: Annotated[bool, option("--by-class", help="Also each class against all the others.")] = False,
    seed: Seed = 0,
) -> None:
    """Measure how well the annotators agree: alpha, kappa, AC1, the ICC and more, with intervals."""
    from crowdvote._api.loading import likelier_scale, load_with_gold
    from crowdvote._engine.choice import Evidence
    from crowdvote._engine.local import LocalCrowd
    from crowdvote._votes.job import questions_of
    from crowdvote._votes.tables.options import ReadOptions
    from crowdvote.agreement import table

    check_tables([output], paths)
    votes, _ = load_with_gold(paths, ReadOptions.of(reading), Evidence())
    found = table(votes, by_class=by_class, seed=seed)
    emit(found, output, _readable(found))
    say_what_was_read(votes)
    say(*_notes(found))
    if scale := likelier_scale(map(LocalCrowd, questions_of(votes).values())):
        say(f"The labels were taken as unordered. If a near miss counts for something, add --scale {scale}.")
