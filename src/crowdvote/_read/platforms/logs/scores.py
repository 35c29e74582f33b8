"""What the logs share: naming the items and the systems, and spelling verdicts alike, once all files are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdvote._core.coding.ids import text_of
from crowdvote._core.errors import InputError, listed, quoted, warn
from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export, id_text
from crowdvote._read.platforms.item_data import item_data
from crowdvote._read.platforms.response import NOT_A_CLASS, Response
from crowdvote._read.records import Records, flattened
from crowdvote._read.source import Source
from crowdvote._votes.tables.columns import ID_AND_SYSTEM, named_columns
from crowdvote._votes.verdicts import LETTERS, PARTIAL, PASS, WORTH, verdict_of

ERRORED, UNSCORED = "errored", "unscored"
SCORE, VERDICT = "score", "verdict"  # the questions of scorers that name none
_MOST_LABELS = 1000  # past which replies are free text, and matching tokens to them is slow


@dataclass(slots=True)
class Score:
    place: str
    id: Any
    model: str | None  # that the log is of. None if it does not say.
    scorer: str | None = None  # None if the model is the judge
    value: Any = None
    question: str = SCORE
    reason: str | None = None  # why it is not a vote
    fields: Mapping[str, Any] = field(default_factory=dict)  # for --item and --keep
    tokens: Mapping[str, float] = field(default_factory=dict)  # the probability of each way to start the value


@dataclass
class Log:
    source: Source
    scores: list[Score]
    task: str | None = None
    run: str | None = None  # the same in a log that was scored again
    is_of_judges: bool = False  # so there is no system, and the values are the judges' own words
    responses: list[Response] = field(default_factory=list)

    @property
    def folder(self) -> str:
        return Path(self.source.name).absolute().parent.name


class _Logs(list[Log]):
    """Those read so far."""


def first_record(document: Document) -> dict[str, Any]:
    return document.first[0] if isinstance(document, Records) and document.first else {}


def responses_of(log: Log, export: Export) -> list[Response]:
    """They are blank until `settle_logs`."""
    if not log.scores:
        raise InputError("the log has no samples. Run the evaluation with its samples logged.")
    for score in log.scores:
        if score.reason is None and (score.value is None or score.value != score.value):
            score.reason = UNSCORED
    log.responses = [Response(score.place, None, score.scorer, reason=score.reason) for score in log.scores]
    export.state(_Logs).append(log)
    return log.responses


def beside_logs(document: Document, export: Export, what: str, remedy: str) -> list[Response]:
    """For a file that a tool writes next to its logs."""
    if not export.several_files:
        raise InputError(f"this is {what}, which has no scores of single samples. {remedy}")
    export.note(f"Left out {document.source.name}, which is {what}.")
    return []


_Namer = Callable[[Log, str], str]
_NAMERS: dict[str, _Namer] = {
    "model": lambda log, model: model.rpartition("/")[2],
    "provider and model": lambda log, model: model,
    "folder": lambda log, model: log.folder,
    "folder and model": lambda log, model: f"{log.folder}/{model.rpartition('/')[2]}",
    "file": lambda log, model: log.source.stem,
    "file and model": lambda log, model: f"{log.source.stem}/{model.rpartition('/')[2]}",
    "path and model": lambda log, model: f"{log.source.name}/{model}",
}


def _keeps_apart(logs: list[Log], namer: _Namer) -> bool:
    """Whether no name stands for two models, or for two runs on one sample."""
    models: dict[str, str] = {}
    runs: dict[tuple[Any, ...], Any] = {}
    for number, log in enumerate(logs):
        names = {model: namer(log, model) for model in {score.model for score in log.scores} if model}
        if any(models.setdefault(name, model) != model for model, name in names.items()):
            return False
        for score in log.scores:
            if score.model and score.reason is None:
                sample, run = (names[score.model], log.task, id_text(score.id)), log.run or number
                if runs.setdefault(sample, run) != run or runs.setdefault((*sample, score.scorer), number) != number:
                    return False
    return True


def _namer(logs: list[Log], export: Export) -> _Namer:
    way = next((way for way, namer in _NAMERS.items() if _keeps_apart(logs, namer)), None)
    if way is None:
        raise InputError("A log is given twice. Name each once.")
    files: dict[str, list[str]] = defaultdict(list)
    for log in logs:
        for model in dict.fromkeys(score.model for score in log.scores if score.model):
            files[_NAMERS[way](log, model)].append(log.source.name)
    role = "judge" if logs[0].is_of_judges else "system"
    if way not in ("model", "provider and model"):
        warn(f"Several logs are of the same model and samples, so each {role} is named by its {way}: {listed(files)}.")
    elif files:
        export.note(f"The {role}s are {listed(files)}." if len(files) > 1 else f"The {role} is {listed(files)}.")
    for name, found in files.items():
        if len(found) > 1:
            export.note(f"Joined {listed(found, 3)} as the {role} {quoted(name)}.")
    return _NAMERS[way]


def _verdict(value: Any) -> str | None:
    return PARTIAL if value == "P" else verdict_of(value)


def _respell(scores: Iterable[Score], export: Export) -> None:
    """The scores of one question. A scorer's C is a pass only if it gives nothing but verdicts, and so is its 1."""
    options, by_scorer = export.options, defaultdict(list)
    for score in scores:
        by_scorer[score.scorer].append(score)
    others = [one.value for given in by_scorer.values() for one in given if _verdict(one.value) is None]
    has_ratings = any(type(value) in (int, float) or str(value).isdecimal() for value in others)
    has_letters = any({text_of(one.value) for one in given} <= set("CIPN") for given in by_scorer.values())
    spelled: Mapping[Any, Any] = {} if options.classes else WORTH if options.scale else LETTERS if has_letters else {}
    changes = {}
    for given in by_scorer.values():
        values = {text_of(one.value) for one in given}
        if not all(map(_verdict, values)) or (has_ratings and values <= {"0", "1"}):
            continue
        for one in given:
            new = spelled.get(verdict := _verdict(one.value), verdict)
            if others and one.question == SCORE and spelled is not WORTH:
                one.question = VERDICT
            changes[text_of(one.value)], one.value = text_of(new), new
    if said := [f"{quoted(old)} as {quoted(new)}" for old, new in sorted(changes.items()) if old != new]:
        export.note(f"Read {', '.join(said)}.")


def _soft(score: Score, labels: Mapping[str, str]) -> dict[str, float] | None:
    """A token counts for the label that it spells, or else for the only one that starts with it."""
    soft: dict[str, float] = defaultdict(float)
    for token, probability in score.tokens.items():
        fits = [token] if token in labels else [label for label in labels if token and label.startswith(token)]
        if len(fits) > 1 and _folded(score.value) in fits:
            return None
        if len(fits) < 2:  # one that fits none may be a class that nobody chose
            soft[labels[fits[0]] if fits else token] += probability
    return dict(soft) if labels[_folded(score.value)] in soft else None


def _folded(value: Any) -> str:
    return text_of(value).strip().lower()


def _name_items(logs: list[Log], export: Export) -> None:
    namer, has_tasks = _namer(logs, export), len({log.task for log in logs}) > 1
    rows, wanted = [], export.options.item
    for log in logs:
        shared = {"task": log.task, "file": log.source.stem, "folder": log.folder}
        for score, response in zip(log.scores, log.responses, strict=True):
            name = namer(log, score.model) if score.model else None
            own = {"id": f"{log.task}/{id_text(score.id)}" if has_tasks and log.task else score.id}
            if log.is_of_judges:
                response.annotator = name
            else:
                own["system"] = name
            response.data = item_data(export, own, score.fields, shared)
            rows.append(shared | flattened(dict(score.fields)) | own if wanted else own)
    present = list(dict.fromkeys(name for row in rows for name in row))
    names = named_columns(present, wanted, "--item") if wanted else [name for name in ID_AND_SYSTEM if name in present]
    cells = pl.DataFrame({name: pl.Series([id_text(row.get(name)) for row in rows], dtype=pl.String) for name in names})
    keys = export.collector.item_keys(cells, names, {})
    for response, key in zip((one for log in logs for one in log.responses), keys, strict=True):
        response.item = key


def settle_logs(export: Export) -> None:
    if not (logs := export.state(_Logs)):
        return
    if export.collector.is_plain or export.count > sum(len(log.scores) for log in logs):
        raise InputError(
            "Some of the files are logs of an evaluation, and others are not. "
            "Name only the logs, and give a sheet of human labels as --gold."
        )
    if None not in (reasons := Counter(score.reason for log in logs for score in log.scores)):
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())
        raise InputError(
            f"{logs[0].source.name}: no sample has a score ({dropped}). Run or score the evaluation again.",
            code="no-scores",
        )
    _name_items(logs, export)
    classes, by_question = export.options.classes, defaultdict(list)
    for log in logs:
        for score in log.scores:
            if score.reason is None and not log.is_of_judges and (classes is None or PASS in classes):
                by_question[score.question].append(score)
    for scores in by_question.values():
        _respell(scores, export)
    labels: dict[str, dict[str, str]] = defaultdict(dict)
    for score in (score for log in logs for score in log.scores if score.tokens and score.reason is None):
        labels[score.question][_folded(score.value)] = text_of(score.value).strip()
    for log in logs:
        for score, response in zip(log.scores, log.responses, strict=True):
            if score.reason is None:
                if score.tokens and export.options.scale is None and len(labels[score.question]) <= _MOST_LABELS:
                    response.soft = _soft(score, labels[score.question])
                response.answers = {score.question: NOT_A_CLASS if isinstance(score.value, list) else score.value}
                response.only_for = [score.question]
    if any(response.soft for log in logs for response in log.responses):
        export.note("Took the log probabilities as soft votes.")
    # An epoch is a further sample, and no correction of the one before.
    export.collector.options = replace(export.options, duplicates=export.options.duplicates or "keep")
