"""The command that estimates class shares or mean ratings."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated, Any, cast

from crowdvote._cli import cluster
from crowdvote._cli.inputs import (
    AtLeast,
    Baseline,
    Engine,
    FamiliesFile,
    GoldFiles,
    Margin,
    ModelFile,
    Output,
    Paths,
    Reading,
    ReviewedFiles,
    Scheduler,
    Seed,
    option,
    reads_votes,
)
from crowdvote._cli.outputs import GateNotPassed, check_tables, emit, file_or_none
from crowdvote._cli.terminal import harmless, say, show_table
from crowdvote._core.errors import OptionError, counted, quoted
from crowdvote._core.files import whole_file

if TYPE_CHECKING:
    import polars as pl

    from crowdvote._analysis.estimating.gate import Gate
    from crowdvote._analysis.estimating.question import Estimates
    from crowdvote._analysis.estimating.study import Study
    from crowdvote._api.loading import Loaded

_MOST_ROWS, _MOST_FOR_ALL_PAIRS, _MOST_CLASSES = 40, 6, 25


def _range(low: float | None, high: float | None, sign: str = "") -> str:
    return "" if low is None or low != low else f"{low:{sign}.3f}..{high:{sign}.3f}"


def _readable(rows: "pl.DataFrame", keys: dict[str, list[str]]) -> "pl.DataFrame":
    import polars as pl

    counts = {"gold_items": "gold", "votes_worth": "worth", "more_gold": "more"}
    return pl.DataFrame(
        {
            **keys,
            "estimate": rows["estimate"],
            "95% interval": list(map(_range, rows["low"], rows["high"])),
            "gold alone": list(map(_range, rows["gold_low"], rows["gold_high"])),
            **{title: rows[name] for name, title in counts.items() if name in rows.columns},
        }
    )


def _show_differences(estimates: "Estimates", target: int, order: list[int], names: list[str]) -> None:
    """Every two of a few groups, or each of many against the next."""
    import numpy as np
    import polars as pl

    places = np.arange(len(order))
    pairs = np.triu_indices(len(order), 1) if len(order) <= _MOST_FOR_ALL_PAIRS else (places[:-1], places[1:])
    first, second = (np.array(order)[side] for side in pairs)
    compared = estimates.compared(first, second)
    low, high = compared.ends[:, :, target]
    view = {
        "higher": [names[group] for group in first],
        "lower": [names[group] for group in second],
        "difference": compared.estimate[:, target],
        "95% interval": [_range(*ends, "+") for ends in zip(low, high, strict=True)],
        "clear": low > 0,
    }
    show_table(pl.DataFrame(view), most=_MOST_ROWS)


def _show(question: str | None, estimates: "Estimates", rows: "pl.DataFrame") -> None:
    from crowdvote._analysis.estimating.question import MOST_COMPARED
    from crowdvote._analysis.estimating.study import highest_first

    estimate, names = estimates.ours.estimate, estimates.titles
    labels = [] if estimates.classes is None else estimates.classes.text.to_list()
    targets = estimates.shown_targets if names else [0]
    if len(targets) > _MOST_CLASSES:  # each has two tables
        say(f"These are the {_MOST_CLASSES} commonest of {len(targets):,} classes. Write them all with -o FILE.")
        targets = highest_first(estimates.groups.items.sizes @ estimate)[:_MOST_CLASSES]
    for target in targets:
        what = f"share of {labels[target] if names else 'each class'}" if labels else "mean rating"
        print(harmless(f"The {what}" if question is None else f"{question}: the {what}"), flush=True)
        if not names:
            order = highest_first(estimate[0])
            show_table(_readable(rows[order], {"label": [labels[k] for k in order]} if labels else {}), _MOST_ROWS)
            continue
        order = highest_first(estimate[:, target])
        keys = {", ".join(estimates.names): [names[group] for group in order]}
        show_table(_readable(rows[target :: estimate.shape[1]][order], keys), _MOST_ROWS)
        if 1 < len(order) <= MOST_COMPARED:
            _show_differences(estimates, target, order, names)


def _summary(study: "Study", table: "pl.DataFrame", loaded: "Loaded") -> list[str]:
    from crowdvote._analysis.estimating.study import assumption
    from crowdvote._api.loading import likelier_scale
    from crowdvote._votes.gold_design import as_drawn

    lines, questions = [], study.questions.values()
    if table["low"].count():
        gold = sum(int(estimates.answers.is_gold.sum()) + estimates.earlier_gold for estimates in questions)
        first = next(iter(questions))
        target = (
            "further items like these" if first.population else "the items at hand (for further ones, add --population)"
        )
        basis = counted(gold, "gold label") + as_drawn(first.answers.design)
        lines.append(f"The intervals are 95%, for {target}, and rest on {basis}.")
    if any(estimates.earlier_gold for estimates in questions):
        lines.append(assumption(study.questions))
    for note, count in table["note"].drop_nulls().value_counts(sort=True).iter_rows():
        lines.append(f"No interval for {counted(count, 'estimate')}: {note}. Add random items to --gold.")
    if scale := likelier_scale(loaded.crowds.values()):
        lines.append(f"The labels were taken as classes. For their mean, add --scale {scale}.")
    return lines


def _verdict_lines(study: "Study", gate: "Gate") -> list[str]:
    import numpy as np

    from crowdvote._analysis.estimating.gate import UNDECIDED, VERDICTS

    lines = []
    for question, found in study.verdicts.items():
        estimates = study.questions[question]
        what = (
            "mean rating" if estimates.classes is None else f"share of {quoted(estimates.classes.text[found.target])}"
        )
        for group, verdict, needed in zip(found.groups, found.verdicts, found.gold_to_settle, strict=True):
            names = [quoted(name) for name in (question, *estimates.titles[group : group + 1]) if name is not None]
            line = gate.sentence(verdict, f"the {what}" + "".join(f" for {name}" for name in names))
            if VERDICTS[verdict] == UNDECIDED and np.isnan(estimates.ours.ends[0, group, found.target]):
                line += " It has too little gold for an interval."
            elif VERDICTS[verdict] == UNDECIDED and estimates.earlier_gold:
                line += " Random gold of this batch's own may settle it."
            elif VERDICTS[verdict] == UNDECIDED and np.isnan(needed):
                line += " If the estimates stay as they are, it takes more items to settle, and not only more gold."
            elif VERDICTS[verdict] == UNDECIDED:
                more = counted(int(needed), "more gold item") + (" in each group" if estimates.titles else "")
                line += f" If the estimates stay as they are, about {more} would settle it."
            lines.append(line)
    return lines


@reads_votes
def estimate(
    paths: Paths,
    reading: Reading,
    gold: GoldFiles = None,
    model: ModelFile = None,
    by: Annotated[
        str | None, option("--by", metavar="A,B", help="Columns about the item, such as its system, to group by.")
    ] = None,
    output: Output = None,
    differences: Annotated[
        str | None, option("--differences", metavar="FILE", help="Also write the difference of every two groups.")
    ] = None,
    plot: Annotated[
        str | None, option("--plot", metavar="FILE", help="Draw the estimates and intervals: .png, .svg or .pdf.")
    ] = None,
    width: Annotated[
        float | None, option("--width", metavar="X", help="Say how much more gold an interval of this width needs.")
    ] = None,
    population: Annotated[
        bool, option("--population", help="Intervals for further items like these, not only for those at hand.")
    ] = False,
    baseline: Baseline = None,
    margin: Margin = None,
    at_least: AtLeast = None,
    positive: Annotated[
        str | None, option("--positive", metavar="CLASS", help="The class of which more is better, if unclear.")
    ] = None,
    reviewed: ReviewedFiles = None,
    gold_drawn: Annotated[
        str | None, option("--gold-drawn", metavar="WHEN", help="before or after the reviews were chosen.")
    ] = None,
    families: FamiliesFile = None,
    seed: Seed = 0,
    engine: Engine = "local",
    scheduler: Scheduler = None,
) -> None:
    """Estimate class shares or mean ratings, with intervals that hold under biased votes."""
    from crowdvote._analysis.estimating.gate import Gate
    from crowdvote._analysis.estimating.study import Request
    from crowdvote._api.estimating import checked_groups, model_to_serve, study_of
    from crowdvote._api.loading import Loaded, options_for
    from crowdvote._engine.choice import Evidence
    from crowdvote._read.write import write_draft
    from crowdvote._votes.tables.options import ReadOptions

    if differences == "-":
        raise OptionError("--differences needs a file: standard output is for the estimates.")
    options, evidence = ReadOptions.of(reading), Evidence(gold, reviewed, families)
    names = checked_groups(by, options.question, width, gold_drawn, differences is not None)
    gate, on_dask = Gate(baseline, margin, at_least, positive), cluster.wants_dask(engine, scheduler)
    check_tables([output, differences], [*paths, *evidence.paths, model], [plot])
    if plot is not None:
        from crowdvote._analysis.estimating.chart import draw_estimates
        from crowdvote._core.drawing import image_format, image_of

        image_format(plot)
    on_screen, fitted = file_or_none(output) is None and sys.stdout.isatty(), model_to_serve(model, on_dask)
    request = Request(names, cast(Any, gold_drawn), population, gate, seed, on_screen or differences is not None)
    options = options_for(paths, options, names, fitted)
    with cluster.opened(paths, options, evidence, on_dask, scheduler, output, model) as (votes, evidence, _):
        loaded = Loaded.of(votes, evidence, "estimate", fitted)
        study = study_of(loaded, request, fitted)
        table = study.table(width, "polars")  # the last to need the votes
        summary = _summary(study, table, loaded)
    with ExitStack() as stack:  # if one output fails, none is left
        if differences is not None:
            write_draft(study.differences("polars"), stack.enter_context(whole_file(differences)), differences)
        if plot is not None:
            image = image_of(draw_estimates(study.questions), image_format(plot))
            stack.enter_context(whole_file(plot)).write_bytes(image)
        if file_or_none(output) is not None:
            emit(table, output)
    if on_screen:
        say()  # takes down the progress bar, which would wipe the first title
        for question, estimates in study.questions.items():
            _show(question, estimates, table if question is None else table.filter(question=question))
    elif file_or_none(output) is None:
        emit(table, None)
    say(*loaded.reading_lines(), *summary, *_verdict_lines(study, gate))
    if any(found.verdicts.any() for found in study.verdicts.values()):
        raise GateNotPassed
