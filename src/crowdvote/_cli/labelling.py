"""The commands that turn votes into labels or a plain table."""

from contextlib import ExitStack
from typing import Annotated, Any

from crowdvote._cli import cluster
from crowdvote._cli.inputs import (
    Base,
    CostsFile,
    Engine,
    FamiliesFile,
    Goal,
    GoldFiles,
    LabelConfig,
    MethodName,
    Output,
    Paths,
    Reading,
    ReviewedFiles,
    Scheduler,
    TiesOption,
    Weights,
    option,
    reads_votes,
)
from crowdvote._cli.outputs import check_tables, emit, emit_batches, file_or_none, say_what_was_read
from crowdvote._cli.terminal import say
from crowdvote._core.addresses import address_of, on_disk
from crowdvote._core.errors import OptionError
from crowdvote._core.files import whole_file
from crowdvote._core.options import given


def _model(saved: str | None, method: str | None, options: dict[str, Any]) -> Any:
    from crowdvote._jobs.model import load_model
    from crowdvote._methods import make_method

    if saved is None:
        return make_method(method or "auto", **options)
    if method is not None or options.keys() - {"ties", "seed", "goal"}:
        raise OptionError("A saved model has its own method. Leave out --method, --base and --weights with --model.")
    return load_model(saved).set_params(**options)


def label_studio_project(output: str | None, config: str | None, paths: list[str], on_dask: bool = False) -> Any:
    """What the votes' files and the configuration say of the Label Studio project."""
    if output is None:
        if config is not None:
            raise OptionError("--label-config is for --label-studio. Add that, or leave it out.")
        return None
    from crowdvote._analysis.exporting.label_studio import Project
    from crowdvote._api.exporting import require_json

    if on_dask:
        raise OptionError("--label-studio writes one file, on one machine. Leave out --engine dask.")
    require_json(output)
    project = Project()
    # A pipe can be read only once.
    if files := [path for path in paths if address_of(path) or on_disk(path).is_file() or on_disk(path).is_dir()]:
        project.read_export(files)
    if config is not None:
        project.read_config(config)
    return project


@reads_votes
def aggregate(
    paths: Paths,
    reading: Reading,
    output: Output = None,
    method: MethodName = None,
    goal: Goal = None,
    gold: GoldFiles = None,
    reviewed: ReviewedFiles = None,
    families: FamiliesFile = None,
    item_priors: Annotated[
        str | None,
        option("--item-priors", metavar="FILE", help="A classifier's probabilities: item, and a column per class."),
    ] = None,
    costs: CostsFile = None,
    ties: TiesOption = None,
    seed: Annotated[int | None, option("--seed", metavar="N", help="Decides random ties. 0 by default.")] = None,
    probabilities: Annotated[bool, option("--probabilities", help="Add a p_<class> column per class.")] = False,
    base: Base = None,
    weights: Weights = None,
    annotators: Annotated[
        str | None, option("--annotators", metavar="FILE", help="Also write a row per annotator: accuracy and flags.")
    ] = None,
    label_studio: Annotated[
        str | None, option("--label-studio", metavar="FILE", help="Also write tasks with predictions, to import there.")
    ] = None,
    label_config: LabelConfig = None,
    dataset: Annotated[
        str | None,
        option("--dataset", metavar="FILE", help="Also write spans or boxes to train on: .jsonl, or COCO .json."),
    ] = None,
    save_model: Annotated[str | None, option("--save-model", metavar="FILE", help="Save the fitted model.")] = None,
    model: Annotated[str | None, option("--model", metavar="FILE", help="Label with a saved model.")] = None,
    engine: Engine = "local",
    scheduler: Scheduler = None,
) -> None:
    """Give each item one label: item, label, confidence, votes, tied."""
    from crowdvote._api.loading import reading_for
    from crowdvote._engine.choice import Evidence
    from crowdvote._jobs.model import label_votes, predict_votes
    from crowdvote._model.results.consensus import outcomes_of
    from crowdvote._read.write import write_draft
    from crowdvote._votes.tables.options import ReadOptions

    if annotators == "-":
        raise OptionError("--annotators needs a file: standard output is for the labels.")
    evidence = Evidence(gold, reviewed, families, item_priors, costs)
    on_dask, sources = cluster.wants_dask(engine, scheduler), [*paths, *evidence.paths, model, label_config]
    check_tables([None if on_dask else output, annotators], sources, [save_model, label_studio, dataset])
    if dataset is not None or label_studio is not None:
        from crowdvote._api.exporting import is_coco, write_marks, write_tasks
    as_coco = dataset is not None and is_coco(dataset)
    project = label_studio_project(label_studio, label_config, paths, on_dask)
    chosen = _model(model, method, given(ties=ties, seed=seed, goal=goal, base=base, weights=weights))
    options = ReadOptions.of(reading) if model is None else reading_for(chosen, paths, ReadOptions.of(reading))
    with ExitStack() as stack:  # if one output fails, none is left
        folder = cluster.check_output(output, sources) if on_dask else ""
        opening = cluster.opened(paths, options, evidence, on_dask, scheduler, output, model)
        votes, evidence, scratch = stack.enter_context(opening)
        result = (label_votes if model is None else predict_votes)(chosen, votes, evidence)
        batches = outcomes_of(result).item_batches(probabilities)
        if annotators is not None:
            write_draft(
                outcomes_of(result).annotator_table("polars"), stack.enter_context(whole_file(annotators)), annotators
            )
        if label_studio is not None:
            write_tasks(outcomes_of(result), stack.enter_context(whole_file(label_studio)), project, options.label)
        if dataset is not None:
            write_marks(outcomes_of(result), stack.enter_context(whole_file(dataset)), as_coco)
        if save_model is not None:
            result.model.save(stack.enter_context(whole_file(save_model)))
        if on_dask:
            cluster.write_parts(outcomes_of(result), folder, scratch, probabilities)
        elif file_or_none(output) is not None:
            emit_batches(batches, output)
    if file_or_none(output) is None:  # last, so that a reader who closes the pipe does not undo the files
        emit_batches(batches, None)
    say(*outcomes_of(result).summary_lines())


@reads_votes
def convert(paths: Paths, reading: Reading, output: Output = None) -> None:
    """Write any supported input as item, annotator, label."""
    from crowdvote._read.read import read_with
    from crowdvote._votes.job import questions_of
    from crowdvote._votes.tables.options import ReadOptions

    check_tables([output], paths)
    votes = read_with(paths, ReadOptions.of(reading))
    table = votes.to_table()
    anonymous = any(question.anonymous for question in questions_of(votes).values())
    emit(table.with_columns(annotator=None).cast({"annotator": str}) if anonymous else table, output)
    say_what_was_read(votes)
