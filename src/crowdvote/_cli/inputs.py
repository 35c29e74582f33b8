"""The options that every command which reads votes shares."""

import copy
import csv
import functools
import inspect
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args

import typer

from crowdvote._core.errors import Suggestion

if TYPE_CHECKING:
    from crowdvote._io.options import ReadOptions
    from crowdvote._votes.asked import Asked
    from crowdvote._votes.gold import Gold
    from crowdvote._votes.job import Job
    from crowdvote._votes.job_gold import GoldTable
    from crowdvote._votes.scale import Scale
    from crowdvote._votes.votes import Votes


def option(*names: str, help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


def _reading(name: str, metavar: str | None, help: str) -> Any:
    return option(name, help=help, metavar=metavar, panel="Reading (an ordinary file needs none of these)")


def comma_list(text: str) -> list[str]:
    return next(csv.reader([text.replace("\n", " ").replace("\r", " ")], skipinitialspace=True), [])


_FILES = "Votes: files, folders, archives or addresses such as s3://bucket/key. - is standard input."
Paths = Annotated[list[str], typer.Argument(metavar="INPUT", help=_FILES, show_default=False)]
Output = Annotated[
    str | None, option("-o", "--output", metavar="FILE", help="A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file.")
]
GoldFile = Annotated[
    str | None, option("--gold", metavar="FILE", help="Right labels of items drawn at random: item, label.")
]
ReviewedFile = Annotated[
    str | None, option("--reviewed", metavar="FILE", help="Right labels of items that someone chose: item, label.")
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


@dataclass(frozen=True)
class Inputs:
    format: Annotated[
        str | None,
        _reading("--format", "NAME", "long, wide, survey, counts or a platform, if the content does not tell."),
    ] = None
    item: Annotated[str | None, _reading("--item", "COLUMN", "The column of items, or A,B if several name one.")] = None
    annotator: Annotated[
        str | None, _reading("--annotator", "COLUMN", "The column of annotators; in a wide table A,B,C; or @file.")
    ] = None
    label: Annotated[
        list[str] | None, _reading("--label", "COLUMN", "The column of labels, or the question. Repeat it for several.")
    ] = None
    all_questions: Annotated[bool, _reading("--all-questions", None, "Every question that has classes.")] = False
    question: Annotated[
        str | None, _reading("--question", "COLUMN", "The column that says which question a row answers.")
    ] = None
    multiple: Annotated[
        str | None, _reading("--multiple", "SEPARATOR", "A label cell lists the ticked options, with this between.")
    ] = None
    keep: Annotated[str | None, _reading("--keep", "A,B", "Columns about the item, to carry to the output.")] = None
    scale: Annotated[
        str | None, _reading("--scale", "SCALE", "ordinal for ordered classes, or interval for any numbers.")
    ] = None
    duplicates: Annotated[
        str | None, _reading("--duplicates", "RULE", "An annotator's repeats: last (default), first, keep or error.")
    ] = None
    classes: Annotated[str | None, _reading("--classes", "A,B,C", "The only classes, in order.")] = None
    missing: Annotated[
        list[str] | None, _reading("--missing", "VALUE", "A marker of no answer, such as NA. Repeatable.")
    ] = None
    keep_case: Annotated[bool, _reading("--keep-case", None, "Keep apart labels that differ only in case.")] = False
    sheet: Annotated[str | None, _reading("--sheet", "NAME", "The votes' sheet in a workbook.")] = None
    gold_sheet: Annotated[str | None, _reading("--gold-sheet", "NAME", "The gold's sheet in a workbook.")] = None
    encoding: Annotated[str | None, _reading("--encoding", "NAME", "A text encoding, such as cp1251.")] = None
    workflow: Annotated[str | None, _reading("--workflow", "ID:VERSION", "A Zooniverse workflow.")] = None

    def asked(self) -> "Asked":
        from crowdvote._votes.asked import Asked, names_in

        several = tuple(dict.fromkeys(self.label)) if self.label and len(self.label) > 1 else ()
        scale = cast("Scale | None", self.scale)  # which Asked checks
        return Asked(self.all_questions, several, self.question, self.multiple, names_in(self.keep), scale)

    def options(self) -> "ReadOptions":
        from crowdvote._io.read import checked_options
        from crowdvote._tables.columns import NamedColumns

        chosen, classes = (
            NamedColumns(self.item, self.annotator, self.label[0] if self.label and len(self.label) == 1 else None),
            None if self.classes is None else comma_list(self.classes),
        )
        others = {
            "keep_case": self.keep_case,
            "sheet": self.sheet,
            "encoding": self.encoding,
            "workflow": self.workflow,
            "asked": self.asked(),
        }
        return checked_options(self.format, chosen, self.duplicates, classes, self.missing or (), **others)

    def read_gold(self, path: str | None) -> "Gold | GoldTable | None":
        from crowdvote._io.read import read_gold, read_job_gold

        if path is None:
            return None
        if self.asked().is_job:
            return read_job_gold(path, missing=self.missing or (), sheet=self.gold_sheet, encoding=self.encoding)
        return read_gold(
            path, item=self.item, missing=self.missing or (), sheet=self.gold_sheet, encoding=self.encoding
        )

    def read(self, paths: list[str], gold: str | None = None, *beside: str | None) -> "Votes | Job":
        """The votes with their gold. The files `beside` them do not vote, even if they are in the votes' folder."""
        from crowdvote._api.loading import Loader
        from crowdvote._io.read import read_with

        answers = self.read_gold(gold)
        loaded = read_with(paths, self.options(), [path for path in (gold, *beside) if path])
        return Loader().with_answers(loaded, answers)


def as_command(command: str, arguments: dict[str, Any], reading: Suggestion) -> str:
    """The command that was run, with a suggested layout in place of its own."""
    carried = [field.name for field in fields(Inputs) if field.name not in ("format", "item", "annotator", "label")]
    carried += ["label"] * (len(arguments.get("label") or ()) > 1)
    if "label" in reading.options:  # it reads one question
        carried = [name for name in carried if name != "all_questions"]
    words = ["crowdvote", command, *(arguments.get("paths") or ())]
    for name, value in ({name: arguments.get(name) for name in (*carried, "gold")} | reading.options).items():
        flag = f"--{name.replace('_', '-')}"
        for one in value if isinstance(value, list | tuple) else [value] if value else []:
            words += [flag] if one is True else [f"{flag}={one}"] if one.startswith("-") else [flag, one]
    return f"  {shlex.join(words)}  # {reading.counts}"


def _hidden(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, settings = get_args(parameter.annotation)
    settings = copy.copy(settings)
    settings.hidden = True
    return parameter.replace(annotation=Annotated[kind, settings])


def reads_votes(command: Callable[..., None], only: Collection[str] | None = None) -> Callable[..., None]:
    """Show Typer the fields of `Inputs` in place of the command's `inputs` parameter. Help may list `only` some."""
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "inputs"]
    shared = [
        parameter if only is None or name in only else _hidden(parameter)
        for name, parameter in inspect.signature(Inputs).parameters.items()
    ]
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own + shared]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        inputs = Inputs(**{field.name: arguments.pop(field.name) for field in fields(Inputs)})
        command(inputs=inputs, **arguments)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
