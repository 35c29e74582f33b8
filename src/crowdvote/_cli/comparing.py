"""The commands that judge the labels: scores against gold, and the HTML report."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from crowdvote._cli.inputs import (
    Base,
    CostsFile,
    FamiliesFile,
    Goal,
    GoldFiles,
    MethodName,
    ModelFile,
    Output,
    Paths,
    Reading,
    ReviewedFiles,
    Seed,
    TiesOption,
    Weights,
    comma_list,
    option,
    reads_votes,
)
from crowdvote._cli.outputs import check_tables, emit, file_or_none, say_what_was_read
from crowdvote._cli.terminal import harmless, say, show_table
from crowdvote._core.errors import counted
from crowdvote._core.files import check_outputs
from crowdvote._core.options import given

if TYPE_CHECKING:
    import polars as pl

    from crowdvote._votes.job import Job
    from crowdvote._votes.votes import Votes


_TITLES = {
    "cost": "cost",
    "micro_f1": "micro F1",
    "mae": "MAE",
    "rmse": "RMSE",
    "spearman": "Spearman",
    "word_error_rate": "word error rate",
    "accuracy": "accuracy",
    "class_error": "class error",
    "a_mean": "a-mean",
    "f1": "macro F1",
    "f1_exact": "exact F1",
    "f1_overlap": "overlap F1",
    "precision_overlap": "precision",
    "recall_overlap": "recall",
}
_BASELINES = {"mv": "majority vote", "mean": "the mean"}
_MOST_RANGES = 3  # beside more scores than this, only the leading ones' ranges fit in 80 columns


def _readable(table: "pl.DataFrame") -> "pl.DataFrame":
    """One question's rows, of which the first is the baseline's."""
    import polars as pl

    metrics = [metric for metric in _TITLES if metric in table.columns and table[metric].count()]
    leading = ["cost"] if "cost" in metrics else ["rmse", "f1_exact", "f1_overlap"]
    ranged = metrics if len(metrics) <= _MOST_RANGES else leading

    def cell(row: dict[str, Any], metric: str) -> str:
        if metric not in ranged or row["method"] == table["method"][0]:
            return f"{row[metric]:.3f}"
        interval = f"{row[f'{metric}_gain_low']:+.3f}..{row[f'{metric}_gain_high']:+.3f}"
        return f"{row[metric]:.3f} {interval.replace('+0.', '+.').replace('-0.', '-.')}"

    rows = table.iter_rows(named=True)
    return pl.DataFrame([{"method": row["method"]} | {_TITLES[key]: cell(row, key) for key in metrics} for row in rows])


def _show(table: "pl.DataFrame") -> None:
    """One question's rows. The probabilities have a table of their own, as they do not fit beside the rest."""
    show_table(_readable(table), most=None)
    if len(losses := table.select("method", "brier", "log_loss").drop_nulls()):
        show_table(losses.rename({"brier": "Brier score", "log_loss": "log loss"}), most=None)


def _show_job(table: "pl.DataFrame", job: "Job") -> None:
    """A table per question, which stands for those of its units."""
    from crowdvote._votes.kind import as_asked

    options = {name for question in as_asked(job, job) if question.is_reduced for name in question.units}
    say()  # takes down the progress bar, which would wipe the first title
    for (question,), rows in table.group_by("question", maintain_order=True):
        if question not in options:
            print(harmless(str(question)), flush=True)
            _show(rows)
    if options & set(table["question"]):
        say("Each option has its own scores too. Write them all with -o FILE.")


def _how_scored(questions: "list[Votes]", is_job: bool, columns: list[str]) -> str:
    import polars as pl

    from crowdvote._analysis.diagnostics.comparison import ERRORS
    from crowdvote._votes.gold_design import as_drawn
    from crowdvote._votes.kind import kind_of
    from crowdvote._votes.subsets import known_items

    scored = [votes for votes in questions if known_items(votes).any()]
    items = pl.concat(votes.item.ids.text.filter(known_items(votes)) for votes in scored).n_unique()
    scope = f", in {len(scored):,} of {counted(len(questions), 'question')}" if is_job else ""
    baselines = {kind_of(votes).baseline for votes in scored}
    baseline = " or ".join(sorted(_BASELINES.get(name, name) for name in baselines))
    drawn = as_drawn(draw.design if (draw := scored[0].gold_draw) else None)
    text = f"Scored on {counted(items, 'gold item')}{drawn}{scope}. "
    text += f"Ranges are 95% intervals of the gain over {baseline}."
    return f"{text} A positive gain is better." if set(ERRORS) & set(columns) else text


@reads_votes
def compare(
    paths: Paths,
    reading: Reading,
    gold: GoldFiles = None,
    output: Output = None,
    methods: Annotated[str | None, option("--methods", metavar="A,B", help="Only these, beside mv or mean.")] = None,
    predictions: Annotated[
        list[str] | None,
        option("--predictions", metavar="FILE", help="Labels from elsewhere to score too: item, label. Repeatable."),
    ] = None,
    families: FamiliesFile = None,
    costs: CostsFile = None,
    goal: Goal = None,
    ties: TiesOption = None,
    seed: Seed = 0,
) -> None:
    """Score every method against gold, which no fit sees."""
    from crowdvote._api.comparing import score_methods
    from crowdvote._engine.choice import Evidence
    from crowdvote._votes.job import Job, questions_of
    from crowdvote._votes.tables.options import ReadOptions

    evidence, ready_made = Evidence(gold, families=families, costs=costs), {path: path for path in predictions or ()}
    check_tables([output], [*paths, *evidence.paths, *ready_made])
    names, options = None if methods is None else comma_list(methods), ReadOptions.of(reading)
    votes, table = score_methods(paths, options, evidence, names, ready_made, seed=seed, **given(ties=ties, goal=goal))
    if file_or_none(output) is not None or not sys.stdout.isatty():
        emit(table, output)
    elif isinstance(votes, Job):
        _show_job(table, votes)
    else:
        _show(table)
    say_what_was_read(votes)
    say(_how_scored(list(questions_of(votes).values()), isinstance(votes, Job), table.columns))


@reads_votes
def report(
    paths: Paths,
    reading: Reading,
    output: Annotated[
        str, option("-o", "--output", metavar="FILE", help="The page to write, or a .json file.")
    ] = "report.html",
    gold: GoldFiles = None,
    model: ModelFile = None,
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
    from crowdvote._api import diagnosing
    from crowdvote._model.results.consensus import outcomes_of

    check_outputs([output], [*paths, *(gold or ()), *(reviewed or ()), families, costs, model])
    diagnosing.require_page(output)
    options = given(costs=costs, method=method, goal=goal, base=base, weights=weights, ties=ties, seed=seed)
    options |= given(gold=gold, reviewed=reviewed, families=families, model=model)
    result = diagnosing.as_result(paths, {**options, **reading})
    findings = diagnosing.report(result, output, **given(level=level))
    say(*outcomes_of(result).summary_lines(), "", *findings, "", f"Wrote {output}.")
