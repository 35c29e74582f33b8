"""The commands that simulate, plan and reproduce the paper."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from crowdvote._cli.inputs import (
    FamiliesFile,
    GoldFiles,
    Output,
    Reading,
    ReviewedFiles,
    Seed,
    comma_list,
    option,
    reads_votes,
)
from crowdvote._cli.outputs import check_tables, emit, emit_batches, file_or_none, say_what_was_read
from crowdvote._cli.terminal import say
from crowdvote._core.addresses import address_of, inside, on_disk
from crowdvote._core.errors import OptionError, counted, quoted, require_choice
from crowdvote._core.files import make_folder, try_writing, whole_file
from crowdvote._core.progress import report_progress
from crowdvote._core.stores import Stored

if TYPE_CHECKING:
    from collections.abc import Iterator

    import polars as pl

    from crowdvote._analysis.planning.plan import Plan

Distribution = Annotated[
    str | None, option("--class-distribution", metavar="A,B,C", help="The classes' shares or counts.")
]


def _numbers(flag: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in comma_list(text)]
    except ValueError:
        raise OptionError(f"{flag} takes numbers with commas between them, not {text!r}.") from None


def simulate(
    output: Output = None,
    gold: Annotated[str | None, option("--gold", metavar="FILE", help="Also write the true labels here.")] = None,
    items: Annotated[int | None, option(metavar="N", help="1,000 by default.")] = None,
    classes: Annotated[int | None, option(metavar="N", help="5 by default.")] = None,
    annotators: Annotated[int, option(metavar="N", help="The size of the crowd.")] = 6,
    votes_per_item: Annotated[
        int | None, option(metavar="N", help="By default, every annotator votes on every item.")
    ] = None,
    relevance: Annotated[
        float, option(metavar="NUMBER", help="How many times likelier the truth is than any one mistake.")
    ] = 5.0,
    bias_degree: Annotated[
        float, option(metavar="NUMBER", help="From 0 (none) to 1 (the target is as likely as the truth).")
    ] = 0.0,
    biased_share: Annotated[float, option(metavar="NUMBER", help="The share of annotators who are biased.")] = 1.0,
    target_class: Annotated[
        str | None, option(metavar="CLASS", help="The favoured class; the first by default.")
    ] = None,
    class_distribution: Distribution = None,
    truth: Annotated[str | None, option(metavar="FILE", help="Take items and true labels from this gold file.")] = None,
    seed: Seed = 0,
) -> None:
    """Make a simulated crowd, and its gold, as the paper's appendix does."""
    import polars as pl

    from crowdvote._analysis.planning import simulation
    from crowdvote._core.coding.encoding import encode
    from crowdvote._read.read import read_gold
    from crowdvote._read.write import write_draft

    check_tables([output, gold], [truth])
    given = None if truth is None else read_gold(truth)
    labels = None if given is None else encode(given.labels).sorted()
    if given is not None and classes is not None:
        raise OptionError("--truth already gives the classes. Leave out --classes.")
    names = [str(code) for code in range(10_000)] if labels is None else labels.ids.to_list()
    if target_class is not None and target_class not in names:
        require_choice("--target-class", target_class, ["a class number from 0"] if labels is None else names)
    crowd = simulation.simulate(
        items=items,
        classes=classes,
        annotators=annotators,
        votes_per_item=votes_per_item,
        relevance=relevance,
        bias_degree=bias_degree,
        biased_share=biased_share,
        target_class=0 if target_class is None else names.index(target_class),
        class_distribution=_numbers("--class-distribution", class_distribution),
        truth=None if labels is None else labels.codes,
        seed=seed,
    )

    def named(table: pl.DataFrame) -> pl.DataFrame:
        if given is None or labels is None:
            return table
        return table.with_columns(item=given.items.gather(table["item"]), label=labels.ids.text.gather(table["label"]))

    def batches() -> "Iterator[pl.DataFrame]":
        for batch in crowd.batches():
            report_progress("Simulating items", batch["item"][-1] + 1, len(crowd.truth))
            yield named(batch)

    with ExitStack() as drafts:
        if gold is not None:
            write_draft(named(crowd.gold), drafts.enter_context(whole_file(gold)), gold)
        if file_or_none(output) is None:
            drafts.close()  # a reader who closes the pipe must not undo the gold
        emit_batches(batches(), output)
    votes = counted(len(crowd.truth) * crowd.votes_per_item, "vote")
    biased = f"{crowd.biased.sum():,} of {annotators:,} annotators are biased"
    say(f"Simulated {votes} on {counted(len(crowd.truth), 'item')}; {biased}.")


def _readable_plan(table: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    index = [name for name in ("question", "votes") if name in table]
    worst = table.select(*index, "method", "accuracy", worst=pl.min_horizontal(pl.selectors.starts_with("recall_")))
    wide = worst.pivot("method", index=index, separator=" ").rename(lambda name: name.replace("worst", "min recall"))
    return wide.filter((pl.col("votes") <= 7) | (pl.col("votes") % 5 == 0) | (pl.col("votes") == pl.col("votes").max()))


def _readable_forecast(table: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    return table.filter(method="auto").select(pl.selectors.matches("^(question|votes|accuracy)$")).drop_nulls()


def _table_and_summary(planned: "Plan | dict[str, Plan]") -> "tuple[pl.DataFrame, list[str]]":
    import polars as pl

    if not isinstance(planned, dict):
        return planned.table, planned.summary().splitlines()
    tables = (one_plan.table.select(pl.lit(name).alias("question"), pl.all()) for name, one_plan in planned.items())
    lines = [
        f"{quoted(name)}: {line}" for name, one_plan in planned.items() for line in one_plan.summary().splitlines()
    ]
    return pl.concat(tables, how="diagonal"), lines


@reads_votes
def plan(
    reading: Reading,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PILOT", help="A pilot's votes.", show_default=False)
    ] = None,
    gold: GoldFiles = None,
    reviewed: ReviewedFiles = None,
    families: FamiliesFile = None,
    reliability: Annotated[
        str | None, option(metavar="P", help="Without a pilot: the chance that a vote is right, or one per class.")
    ] = None,
    bias: Annotated[
        float | None, option(metavar="NUMBER", help="The chance that a vote wrongly names the first class.")
    ] = None,
    class_distribution: Distribution = None,
    target: Annotated[float, option(metavar="NUMBER", help="The accuracy to reach.")] = 0.9,
    max_votes: Annotated[int, option(metavar="N", help="The table's last number of votes per item.")] = 25,
    output: Output = None,
    plot: Annotated[str | None, option(metavar="FILE", help="Draw it in a .png, .svg or .pdf file.")] = None,
) -> None:
    """Say what more votes would bring: a forecast from a pilot, or theory for a crowd that you describe.

    Without a pilot, --classes is the number of classes (3 by default), or their names.
    """
    from dataclasses import replace

    from crowdvote._api import planning
    from crowdvote._api.loading import load_with_gold
    from crowdvote._engine.choice import Evidence
    from crowdvote._votes.tables.options import ReadOptions

    votes, evidence = None, Evidence(gold, reviewed, families)
    check_tables([output], [*(paths or ()), *evidence.paths], [plot])
    names = [] if paths else reading.get("classes", [])
    is_count = len(names) == 1 and names[0].isdecimal()
    if paths:
        votes, evidence = load_with_gold(paths, ReadOptions.of(reading), evidence)
    if isinstance(votes, Mapping) and plot is not None:
        raise OptionError("--plot draws one question. Choose it with --label.")
    planned = planning.plan(
        votes,
        gold=None if paths else gold,
        reviewed=None if paths else reviewed,
        families=evidence.families,
        gold_design=None if paths else reading.get("gold_design"),
        reliability=_numbers("--reliability", reliability),
        bias=bias,
        classes=int(names[0]) if is_count else len(set(names)) or None,
        class_distribution=_numbers("--class-distribution", class_distribution),
        target=target,
        max_votes=max_votes,
    )
    if names and not is_count:
        planned = replace(planned, classes=list(dict.fromkeys(names)))
    if plot is not None:
        from crowdvote._core.drawing import save_figure

        save_figure(planned.plot(), plot)
    table, summary = _table_and_summary(planned)
    if votes is None:
        emit(table, output, _readable_plan(table))
        say(*summary, "The theory takes votes to be independent and items equally hard. Real crowds gain less.")
        return
    emit(table, output, _readable_forecast(table))
    say_what_was_read(votes)
    say(*summary)


@contextmanager
def _local_folder(output: str) -> "Iterator[Path]":
    """The folder itself, or one whose files then go to that address."""
    if address_of(output) is None:
        yield on_disk(output)
        return
    make_folder(output)
    try_writing(inside(output, "trial"))
    with tempfile.TemporaryDirectory(prefix="crowdvote-") as folder:
        yield Path(folder)
        for file in Path(folder).iterdir():
            Stored(str(inside(output, file.name)), is_output=True).upload(file)


def reproduce(
    output: Annotated[str, option("-o", "--output", metavar="DIR", help="The folder to write to.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="figure1-4, table1-3, supplement-figure1-10, supplement-table1-3, imbalance. All by default.",
            show_default=False,
        ),
    ] = None,
    data: Annotated[
        str | None, option(metavar="DIR", help="Holds <set>/labels.csv and gold.csv. Otherwise they are downloaded.")
    ] = None,
    quick: Annotated[bool, option("--quick", help="1 replication in place of 20 x 20.")] = False,
    extra: Annotated[bool, option("--extra", help="Add wmd, wmrd and auto to the experiments.")] = False,
    seed: Seed = 0,
) -> None:
    """Regenerate the paper's figures and tables."""
    from crowdvote._paper import reproduce as study

    with _local_folder(output) as folder:
        sets = cast("Path | None", data)  # only `datasets.load` uses it, and takes an address too
        written = study.reproduce(names or [], folder, sets, 1 if quick else 20, extra, seed)
    say(f"Wrote {', '.join(written)} to {output}.")
