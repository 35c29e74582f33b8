"""A DeepEval test run. A metric is a question, and the model that graded it is the annotator."""

from collections import Counter
from typing import Any

from crowdvote._read.document import Document
from crowdvote._read.platforms.export import Export
from crowdvote._read.platforms.logs.scores import ERRORED, UNSCORED, Log, Score, first_record, responses_of
from crowdvote._read.platforms.response import Response
from crowdvote._votes.verdicts import FAIL, PASS

TITLE = "a DeepEval test run"
_CASES = ("testCases", "conversationalTestCases")


def _run(document: Document) -> Any:
    record = first_record(document)
    return record.get("testRunData", record)


def _cases(run: Any) -> list[Any]:
    return [case for key in _CASES if isinstance(run, dict) and isinstance(run.get(key), list) for case in run[key]]


def recognises(document: Document, export: Export) -> bool:
    return any(isinstance(case, dict) and "metricsData" in case for case in _cases(_run(document)))


def responses(document: Document, export: Export) -> list[Response]:
    run = _run(document)
    settings = {name.lower(): value for name, value in (run.get("hyperparameters") or {}).items()}
    system = str(settings.get("model") or run.get("identifier") or document.source.stem)
    uses = Counter(case["name"] for case in _cases(run))  # cases in one pytest function share its name
    scores = []
    for number, case in enumerate(_cases(run)):
        place = f"test case {number + 1}"
        name = case["name"] if uses[case["name"]] == 1 else f"{case['name']} #{case.get('order', number)}"
        fields = {key: value for key, value in case.items() if key not in ("metricsData", "trace")}
        if not case.get("metricsData"):
            scores.append(Score(place, name, system, reason=UNSCORED, fields=fields))
        for metric in case.get("metricsData") or ():
            verdict = {True: PASS, False: FAIL, None: None}[metric.get("success")]
            value = metric.get("score") if export.options.scale else verdict
            judge, reason = metric.get("evaluationModel") or metric["name"], ERRORED if metric.get("error") else None
            scores.append(Score(place, name, system, judge, value, metric["name"], reason, fields))
    return responses_of(Log(document.source, scores), export)
