"""Sending the labels back to an annotation platform, or on to training."""

import json
from collections.abc import Sequence
from pathlib import Path

from crowdvote._analysis.certifying.certificate import Certificate, contents_of, outcomes_in
from crowdvote._analysis.exporting.label_studio import Project, tasks_with_predictions
from crowdvote._analysis.exporting.marks import dataset_lines
from crowdvote._core.addresses import shown
from crowdvote._core.errors import InputError, OptionError, OutputError
from crowdvote._core.files import PathLike, check_outputs, whole_file
from crowdvote._model.results.consensus import Consensus, outcomes_of
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._votes.tables.options import as_list


def require_json(path: PathLike) -> None:
    if not str(path).lower().endswith(".json"):
        raise OutputError(f"{shown(path)}: Label Studio imports predictions from JSON. End its name with .json.")


def write_review_tasks(result: Certificate, draft: Path, project: Project, question: str | None) -> None:
    """A task for each item that is to be reviewed on any question."""
    judged = [one.judged.whole() for one in contents_of(result)[1].values()]
    items = [item for one in judged for item in one.items.text.gather(one.to_review)]
    write_tasks(outcomes_in(result), draft, project, question if isinstance(question, str) else None, items)


def write_tasks(
    outcomes: Outcomes, draft: Path, project: Project, question: str | None, items: Sequence[str] | None = None
) -> None:
    every = tasks_with_predictions(outcomes, project, question)
    tasks = every.values() if items is None else map(every.get, dict.fromkeys(items))
    draft.write_text("[\n" + ",\n".join(json.dumps(task, ensure_ascii=False) for task in tasks) + "\n]\n", "utf-8")


def write_label_studio(
    result: Consensus | Certificate,
    path: PathLike,
    *,
    export: PathLike | Sequence[PathLike] | None = None,
    label_config: PathLike | None = None,
    label: str | None = None,
) -> None:
    """Write the labels as a Label Studio import: a task per item, with the labels as its prediction.

    Parameters
    ----------
    result : Consensus or Certificate
        The labels, of one question or of several. Of a certificate, only the items to review are written.
    path : str or path
        The file to write, ending in .json.
    export : str, path or a list of them, optional
        The JSON export that the votes came from, which has the tasks' data and the controls' names. Without it, a
        task's data is the item and its kept columns.
    label_config : str or path, optional
        The project's labelling configuration, as an XML file. With neither, each question is taken for a control of its
        own name, on an object that is named as the first kept column.
    label : str, optional
        For a result of one question: its control's name, if the project has several.

    Examples
    --------
    >>> import json
    >>> from pathlib import Path
    >>> import crowdvote as cv
    >>> votes = {"item": [1, 1], "annotator": ["ann", "bob"], "label": ["cat", "cat"], "text": ["Miaow", "Miaow"]}
    >>> cv.write_label_studio(cv.aggregate(votes, keep="text"), "tasks.json")
    >>> json.loads(Path("tasks.json").read_text())[0]["predictions"][0]["result"]
    [{'from_name': 'label', 'to_name': 'text', 'type': 'choices', 'value': {'choices': ['cat']}}]
    """
    if not isinstance(result, Consensus | Certificate):
        raise OptionError("write_label_studio takes a result. Call aggregate first.")
    exports, project = [] if export is None else as_list(export), Project()
    require_json(path)
    check_outputs([path], [*exports, label_config])
    if exports:
        project.read_export(exports)
        if not project.tasks:
            raise InputError(f"{exports[0]}: this is not Label Studio's full JSON export, which alone has the tasks.")
    if label_config is not None:
        project.read_config(label_config)
    with whole_file(path) as draft:
        if isinstance(result, Certificate):
            write_review_tasks(result, draft, project, label)
        else:
            write_tasks(outcomes_of(result), draft, project, label)


def is_coco(path: PathLike) -> bool:
    """Or else JSON Lines."""
    if not str(path).lower().endswith((".json", ".jsonl")):
        raise OutputError(f"{shown(path)}: end a data set's name with .jsonl, or with .json for COCO.", code="dataset")
    return str(path).lower().endswith(".json")


def write_marks(outcomes: Outcomes, draft: Path, as_coco: bool) -> None:
    if len(outcomes.units) > 1:
        raise OptionError("A data set holds one question. Choose it with --label.", code="dataset")
    with draft.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(dataset_lines(outcomes.first, as_coco))


def write_dataset(result: Consensus, path: PathLike) -> None:
    """Write merged spans or boxes to train on: as JSON Lines for spaCy and Hugging Face, or as COCO.

    Parameters
    ----------
    result : Consensus
        The spans or boxes of one question. Spans need the kept column `text`. Items that nobody saw are left out.
    path : str or path
        The file to write. It ends in .jsonl for a line per item, or in .json for COCO, which holds only boxes.

    Examples
    --------
    >>> import json
    >>> from pathlib import Path
    >>> import crowdvote as cv
    >>> marks = {"item": [1, 1], "annotator": ["ann", "bob"], "start": [3, 3], "end": [7, 7], "label": ["LOC", "LOC"]}
    >>> result = cv.aggregate(marks | {"text": ["To Oslo", "To Oslo"]}, kind="spans")
    >>> cv.write_dataset(result, "train.jsonl")
    >>> line = json.loads(Path("train.jsonl").read_text())
    >>> [line["text"][span["start"] : span["end"]] for span in line["spans"]]
    ['Oslo']
    """
    if not isinstance(result, Consensus):
        raise OptionError("write_dataset takes a result. Call aggregate first.")
    as_coco = is_coco(path)
    check_outputs([path], [])
    with whole_file(path) as draft:
        write_marks(outcomes_of(result), draft, as_coco)
