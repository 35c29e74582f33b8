"""The options that every command which reads votes shares."""

import csv
import functools
import inspect
import shlex
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from crowdvote._core.errors import Suggestion


def option(*names: str, help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


def flag_of(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def comma_list(text: str) -> list[str]:
    return next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), [])


_FILES = "Votes: files, folders, archives or addresses such as s3://bucket/key. - is standard input."
Paths = Annotated[list[str], typer.Argument(metavar="INPUT", help=_FILES, show_default=False)]
Output = Annotated[
    str | None, option("-o", "--output", metavar="FILE", help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file.")
]
GoldFiles = Annotated[
    list[str] | None,
    option("--gold", metavar="FILE", help="Right labels of items drawn at random: item, label. Repeatable."),
]
ReviewedFiles = Annotated[
    list[str] | None,
    option("--reviewed", metavar="FILE", help="Right labels of items that someone chose: item, label. Repeatable."),
]
ModelFile = Annotated[
    str | None, option("--model", metavar="FILE", help="A saved model, whose gold serves a batch that has none.")
]
FamiliesFile = Annotated[
    str | None, option("--families", metavar="FILE", help="For auto: who shares mistakes with whom: annotator, family.")
]
CostsFile = Annotated[
    str | None, option("--costs", metavar="FILE", help="What each mistake costs: true, label, cost. Others cost 1.")
]
TiesOption = Annotated[str | None, option("--ties", metavar="RULE", help="random (default), first or abstain.")]
Goal = Annotated[
    str | None, option("--goal", metavar="GOAL", help="For auto: accuracy (default), or balanced for the mean recall.")
]
Base = Annotated[str | None, option("--base", metavar="NAME", help="For wmv, wmd, wmrd: the first-stage method (mrd).")]
Weights = Annotated[
    str | None,
    option("--weights", metavar="RULE", help="For wmv, wmd, wmrd: precision (default), recall, row or accuracy."),
]
Baseline = Annotated[
    str | None,
    option("--baseline", metavar="NAME", help="A gate: exit 1 unless the others are shown no worse than this."),
]
Margin = Annotated[float | None, option("--margin", metavar="X", help="How far below the baseline still passes.")]
AtLeast = Annotated[
    float | None, option("--at-least", metavar="X", help="A gate: exit 1 unless the interval lies at or above this.")
]
LabelConfig = Annotated[
    str | None, option("--label-config", metavar="FILE", help="For --label-studio: the project's XML configuration.")
]
Engine = Annotated[str, option("--engine", metavar="NAME", help="local, or dask for more than one machine.")]
Scheduler = Annotated[
    str | None, option("--scheduler", metavar="ADDRESS", help="For dask. Without it, a local cluster is started.")
]
Seed = Annotated[int, option("--seed", metavar="N", help="Decides whatever is random.")]
MethodName = Annotated[
    str | None,
    option(
        "--method",
        metavar="NAME",
        help="auto (default), mv, md, mrd, kmeans, wmv, wmd, wmrd, wawa, dawid-skene, one-coin, mace, glad, bwa, ebcc; "
        "on a scale also mean, median.",
    ),
]


Reading = dict[str, Any]  # the reading flags that were given, as the keywords of the Python functions

# Each keyword's flag: its type, the name of its value, and its help.
_READING_FLAGS: dict[str, tuple[Any, str | None, str]] = {
    "format": (str | None, "NAME", "long, wide, survey, counts or a platform, if the content does not tell."),
    "item": (str | None, "COLUMN", "The column of items; A,B if several name one; or @row."),
    "annotator": (str | None, "COLUMN", "The column of annotators; several as A,B; @file, @folder or @sheet."),
    "label": (list[str] | None, "COLUMN", "The column of labels, the question, or a pattern. Repeatable."),
    "all_questions": (bool, None, "Every question that has classes."),
    "question": (str | None, "COLUMN", "The column that says which question a row answers."),
    "multiple": (str | None, "SEPARATOR", "A label cell lists the ticked options, with this between."),
    "confidence": (str | None, "COLUMN", "The column of each voter's probability for their label."),
    "distribution": (str | None, "PATTERN", "The columns of their probability for every class, such as 'p_*'."),
    "keep": (str | None, "A,B", "Columns about the item, to carry to the output."),
    "scale": (str | None, "SCALE", "ordinal for ordered classes, or interval for any numbers."),
    "kind": (str | None, "KIND", "spans, boxes or text, where a vote is no class or rating."),
    "duplicates": (str | None, "RULE", "An annotator's repeats: last (default), first, keep or error."),
    "classes": (str | None, "A,B,C", "The only classes, in order."),
    "missing": (list[str] | None, "VALUE", "A marker of no answer, such as NA. Repeatable."),
    "only": (list[str] | None, "A,B", "Use only these annotators."),
    "without": (list[str] | None, "A,B", "Leave out these annotators."),
    "keep_case": (bool, None, "Keep apart labels that differ only in case."),
    "where": (list[str] | None, "COLUMN=VALUE", "Keep only the rows with this value. Repeatable."),
    "no_header": (bool, None, "The first row is votes too. The columns are called 1, 2, 3."),
    "no_quotes": (bool, None, "A quotation mark is plain text."),
    "sheet": (str | None, "NAME", "The votes' sheet in a workbook."),
    "gold_sheet": (str | None, "NAME", "The gold's sheet in a workbook."),
    "gold_design": (str | None, "DESIGN", "How the gold was drawn: random (default), by-label or by-class."),
    "encoding": (str | None, "NAME", "A text encoding, such as cp1251."),
    "workflow": (str | None, "ID:VERSION", "A Zooniverse workflow."),
}


def command_for(command: str, arguments: dict[str, Any], reading: Suggestion) -> str:
    """The command that was run, with a suggested layout in place of its own."""
    carried = [name for name in _READING_FLAGS if name not in ("format", "item", "annotator", "label")]
    carried += ["label"] if len(arguments.get("label") or ()) > 1 else []
    if "label" in reading.options:  # it reads one question
        carried = [name for name in carried if name != "all_questions"]
    words = ["crowdvote", command, *(arguments.get("paths") or ())]
    for name, value in ({name: arguments.get(name) for name in (*carried, "gold")} | reading.options).items():
        flag = flag_of(name)
        for one in value if isinstance(value, list | tuple) else [value] if value else []:
            words += [flag] if one is True else [f"{flag}={one}"] if one.startswith("-") else [flag, one]
    return shlex.join(words)


def as_command(command: str, arguments: dict[str, Any], reading: Suggestion) -> str:
    return f"  {command_for(command, arguments, reading)}  # {reading.counts}"


@functools.cache  # every command has them
def _parameter(keyword: str, hidden: bool) -> inspect.Parameter:
    kind, metavar, help = _READING_FLAGS[keyword]
    panel = "Reading (an ordinary file needs none of these)"
    flag = typer.Option(flag_of(keyword), help=help, metavar=metavar, rich_help_panel=panel, hidden=hidden)
    default = False if kind is bool else None
    return inspect.Parameter(keyword, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag])


def _keywords(flags: dict[str, Any]) -> Reading:
    reading = {name: value for name, value in flags.items() if value not in (None, False, [], ())}
    if len(reading.get("label", ())) == 1:
        [reading["label"]] = reading["label"]
    if "classes" in reading:
        reading["classes"] = comma_list(reading["classes"])
    for keyword in reading.keys() & {"only", "without"}:
        reading[keyword] = [name for names in reading[keyword] for name in comma_list(names)]
    return reading


def reads_votes(command: Callable[..., None], only: Collection[str] | None = None) -> Callable[..., None]:
    """Show Typer the reading flags in place of the command's `reading` parameter. Help may list `only` some."""
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(command).parameters.items()
        if name != "reading"
    ]
    parameters += [_parameter(name, hidden=only is not None and name not in only) for name in _READING_FLAGS]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reading = _keywords({name: arguments.pop(name) for name in _READING_FLAGS})
        command(reading=reading, **arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
