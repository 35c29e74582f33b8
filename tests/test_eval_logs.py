"""Logs of evaluation tools. Inspect wrote those in tests/logs; the others are written here to each tool's layout."""

import csv
import io
import json
import math
import shutil
import zipfile

import pytest
from conftest import ROOT

import crowdvote as cv
from crowdvote._analysis.estimating.gate import good_class
from crowdvote._votes.verdicts import as_verdicts

LOGS, EXAMPLES = ROOT / "tests/logs", ROOT / "examples"


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def votes(run):
    return lambda *arguments: sorted(tuple(row.values()) for row in rows(run("convert", *arguments).stdout))


def save(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def inspect_log(path, ids=None, scorer=None, **spec):
    log = json.loads((LOGS / "epochs.json").read_text())
    log["eval"] |= {"eval_id": str(path)} | spec
    log["samples"] = [one for one in log["samples"] if ids is None or one["id"] in ids]
    for one in log["samples"] if scorer else ():
        one["scores"] = {scorer: {"value": "C"}}
    return save(path, log)


def systems(run, *arguments):
    return {row["system"] for row in rows(run("aggregate", *arguments).stdout)}


@pytest.mark.parametrize("name", ["epochs.eval", "epochs.json"])
def test_inspect_scorers_are_annotators_and_epochs_are_repeats(votes, name):
    said = {"letters": "C I I", "truths": "C I C", "numbers": "C I"}
    once = [(str(n), "small", who, word) for who, words in said.items() for n, word in enumerate(words.split(), 1)]
    assert votes(LOGS / name) == sorted(2 * once)
    assert votes(LOGS / name, "--duplicates", "last") == sorted(once)
    assert dict(cv.read(LOGS / name).dropped) == {"errored": 2, "unscored": 2}


def test_an_errored_sample_keeps_its_row_and_fields_can_be_kept(run):
    table = rows(run("aggregate", LOGS / "epochs.eval", "--keep", "topic,input").stdout)
    assert [(row["id"], row["votes"], row["topic"]) for row in table[2:]] == [("3", "4", "odd"), ("4", "0", "even")]
    assert table[0]["input"] == "prompt 1"


def test_the_item_can_be_named(run):
    table = rows(run("aggregate", LOGS / "epochs.eval", "--item", "id,epoch").stdout)
    assert [(row["id"], row["epoch"], row["votes"]) for row in table if row["id"] == "1"] == [
        ("1", "1", "3"),
        ("1", "2", "3"),
    ]


def test_a_choice_of_c_and_a_rating_of_1_are_no_verdicts(votes):
    with pytest.raises(cv.InputError) as error:
        cv.read(LOGS / "mixed.eval")
    assert error.value.code == "several-questions"
    assert [vote[-1] for vote in votes(LOGS / "mixed.eval", "--label", "verdict")] == list("CPI")
    assert [vote[-1] for vote in votes(LOGS / "mixed.eval", "--label", "score")] == list("A1B5C3")


def test_verdicts_are_numbers_on_a_scale_and_stay_as_declared(votes):
    assert {float(vote[-1]) for vote in votes(LOGS / "epochs.eval", "--scale", "interval")} == {0, 1}
    assert {vote[-1] for vote in votes(LOGS / "set", "--classes", "I,C")} == {"I", "C"}
    assert {vote[-1] for vote in votes(LOGS / "set", "--classes", "fail,pass")} == {"fail", "pass"}


def test_the_keys_of_a_score_are_questions():
    job = cv.read(LOGS / "rubric.eval", all_questions=True)
    assert {name: one.classes for name, one in job.items()} == {"true": ["C"], "stars": ["1", "2", "3"]}


def test_an_eval_set_is_read_without_its_indexes(votes, run):
    assert len(votes(LOGS / "set")) == 3
    run("convert", LOGS / "set/logs.json", code=2)


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [("a.json", "b.json", {"a", "b"}), ("old/log.json", "new/log.json", {"old", "new"})],
)
def test_two_runs_of_one_model_stay_apart(run, tmp_path, first, second, names):
    paths = [inspect_log(tmp_path / "logs" / name) for name in (first, second)]
    assert systems(run, "logs") == names
    with pytest.warns(cv.CrowdvoteWarning):
        cv.read(paths)


def test_models_of_one_name_keep_their_providers(run, tmp_path):
    paths = [inspect_log(tmp_path / f"{host}.json", ids, model=f"{host}/m") for host, ids in (("a", [1]), ("b", [2]))]
    assert systems(run, *paths) == {"a/m", "b/m"}


def test_shards_and_a_second_scoring_are_one_system(run, tmp_path):
    assert systems(run, inspect_log(tmp_path / "a.json", [1]), inspect_log(tmp_path / "b.json", [2])) == {"small"}
    assert systems(run, *(inspect_log(tmp_path / f"{n}.json", scorer=n, eval_id="same") for n in "ab")) == {"small"}


def test_tasks_do_not_share_their_ids(votes, tmp_path):
    paths = [inspect_log(tmp_path / f"{task}.json", [1], task=task) for task in ("sums", "maps")]
    assert {vote[:2] for vote in votes(*paths)} == {("sums/1", "small"), ("maps/1", "small")}


def test_bad_logs_are_refused(run, tmp_path):
    whole = (LOGS / "epochs.eval").read_bytes()
    (tmp_path / "cut.eval").write_bytes(whole[: len(whole) // 2])
    start = zipfile.ZipFile(LOGS / "epochs.eval").getinfo("samples/1_epoch_1.json").header_offset + 60
    (tmp_path / "flipped.eval").write_bytes(whole[:start] + bytes(20) + whole[start + 20 :])
    (tmp_path / "sheet.csv").write_text("item,annotator,label\n1,ann,pass\n")
    good = LOGS / "epochs.eval"
    for arguments in (["cut.eval"], ["flipped.eval"], [inspect_log(tmp_path / "a.json", [])], [good, good]):
        run("convert", *arguments, code=2)
    run("convert", good, "sheet.csv", code=2)
    run("convert", "sheet.csv", "--format", "inspect", code=2)


def test_logs_in_a_zip(votes, tmp_path):
    assert votes(shutil.make_archive(tmp_path / "logs", "zip", LOGS / "set")) == votes(LOGS / "set")


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("id,system,label", "Correct", "incorrect"),
        ("Sample ID,Model,Human", "yes", "no"),
        ("prompt,system,verdict", "1", "0"),
        ("sample,model,label", "C", "I"),
        ("id,system,label", "PASS", "Fail"),
    ],
)
def test_a_sheet_of_human_labels_needs_no_glue(run, tmp_path, header, good, bad):
    (tmp_path / "gold.csv").write_text(f"{header}\n1,small,{bad}\n2,small,{good}\n")
    for flags in ([], ["--all-questions"]):
        table = rows(run("aggregate", LOGS / "epochs.eval", "--gold", "gold.csv", *flags).stdout)
        assert [row["label"] for row in table[:2]] == ["I", "C"]


def test_gold_of_other_classes_is_not_respelled():
    votes = {"item": [1, 1, 2, 2], "annotator": list("abab"), "label": ["pass", "pass", "yes", "fail"]}
    assert cv.aggregate(votes, gold={1: "yes"}).items["label"][0] == "yes"


def test_verdicts_are_found_beside_other_words_but_not_among_grades():
    assert as_verdicts(["correct", "Fail", "unsure"], ["pass", "fail"]) == {"correct": "pass"}
    assert as_verdicts(["1", "2"], ["pass", "fail"]) == as_verdicts(["B", "C"], ["pass", "fail"]) == {}


def test_a_gate_tests_the_share_of_c_beside_partial_credit():
    assert good_class(["C", "I", "P"], is_declared=False) == 0
    assert good_class(["A", "B", "C"], is_declared=False) is None


def test_the_example_passes_its_gate_one_way(run):
    command = "estimate", EXAMPLES / "logs", "--gold", EXAMPLES / "logs-gold.csv", "--by", "system", "--population"
    run(*command, "--baseline", "production", "--margin", "0.05")
    run(*command, "--baseline", "candidate", code=1)


def test_promptfoo(votes, tmp_path):
    def check(kind, passes, **more):
        return {"pass": passes, "score": 0.25, "assertion": {"type": kind} | more.pop("assertion", {})} | more

    def result(test, column, *checks, **more):
        graded = {"gradingResult": {"componentResults": checks}} if checks else {}
        return {"testIdx": test, "promptIdx": column, "provider": {"id": "echo", "label": ""}} | graded | more

    inner = check("regex", True)
    results = [
        result(0, 0, check("llm-rubric", True), check("llm-rubric", False), failureReason=1, error="no"),
        result(0, 1, check("llm-rubric", True, assertion={"provider": "judge", "metric": "tone"})),
        result(1, 0, {"pass": True, "componentResults": [inner]}, inner),
        result(1, 1, check("python", False, componentResults=[inner]), check("python", True)),
        result(2, 0, failureReason=2, error="timeout"),
        result(2, 1, check("llm-rubric", False, metadata={"graderError": True})),
    ]
    whole = save(tmp_path / "out.json", {"evalId": "e", "results": {"version": 3, "results": results}})
    assert votes(whole) == [
        ("0", "echo #0", "llm-rubric", "pass"),
        ("0", "echo #0", "llm-rubric #2", "fail"),
        ("0", "echo #1", "tone (judge)", "pass"),
        ("1", "echo #0", "regex", "pass"),
        ("1", "echo #1", "python", "fail"),
    ]
    assert votes(save(tmp_path / "out.jsonl", *results)) == votes(whole)
    assert dict(cv.read(whole).dropped) == {"errored": 2}
    assert {vote[-1] for vote in votes(whole, "--scale", "interval")} == {"0.25"}


def test_deepeval(votes, tmp_path):
    def case(order, **metric):
        metric = {"name": "Faithfulness", "evaluationModel": "judge"} | metric
        return {"name": "test_it", "order": order, "metricsData": [metric]}

    cases = [case(0, success=True, score=0.9), case(1, success=False, score=0.2), case(2, success=False, error="x")]
    path = save(tmp_path / "run.json", {"testCases": cases, "hyperparameters": {"model": "m"}})
    assert votes(path) == [("test_it #0", "m", "judge", "pass"), ("test_it #1", "m", "judge", "fail")]
    assert [vote[-1] for vote in votes(path, "--scale", "interval")] == ["0.9", "0.2"]
    assert dict(cv.read(path).dropped) == {"errored": 1}


def test_lm_eval(votes, tmp_path):
    for model, right in (("org__a", 1.0), ("org__b", 0.0)):
        save(tmp_path / "out" / model / "results_2026.json", {"results": {}, "configs": {}, "n-shot": {}, "date": 1})
        samples = [
            {"doc_id": 7, "filtered_resps": [], "filter": name, "metrics": ["exact_match"], "exact_match": right}
            for name in ("strict", "loose")
        ]
        save(tmp_path / "out" / model / "samples_gsm8k_2026-01-21T03-44-18.458309.jsonl", *samples)
    assert votes("out") == [
        ("7", system, name, label) for system, label in (("a", "pass"), ("b", "fail")) for name in ("loose", "strict")
    ]


def test_mlflow(votes, run, tmp_path):
    def said(who, **content):
        source = {"source_type": "LLM_JUDGE", "source_id": who}
        return {"assessment_name": "safe", "trace_id": "tr-1", "source": source} | content

    found = [
        said("a", feedback={"value": "yes"}),
        said("b", feedback={"value": "no"}, valid=False),
        said("c", feedback={"error": {"error_code": "TIMEOUT"}}),
        said("d", feedback={"value": "yes"}),
        said("e", feedback={"value": "no"}),
        said("ann", expectation={"value": "no"}),
    ]
    flat = save(tmp_path / "flat.jsonl", *found)
    traces = save(tmp_path / "traces.json", [{"info": {"trace_id": "tr-1", "assessments": found}, "data": {}}])
    assert votes(flat) == votes(traces)
    assert [vote[:3] for vote in votes(flat)] == [("tr-1", "a", "yes"), ("tr-1", "d", "yes"), ("tr-1", "e", "no")]
    assert dict(cv.read(flat).dropped) == {"overridden": 1, "errored": 1, "expectation": 1}
    assert rows(run("aggregate", flat).stdout)[0]["label"] == "no"


def reply(item, text, model="judge", **choice):
    body = {"model": model, "choices": [{"message": {"content": text, "refusal": None}} | choice]}
    return {"custom_id": item, "response": {"status_code": 200, "body": body}, "error": None}


def test_openai_batches(votes, tmp_path):
    failed = [
        {"custom_id": "2", "response": None, "error": {"code": "batch_expired"}},
        {"custom_id": "3", "response": {"status_code": 429, "body": {"error": {}}}, "error": None},
        reply("4", None, message={"content": None, "refusal": "no"}),
    ]
    first = save(tmp_path / "out/first.jsonl", *failed, reply("1", " yes\n"))
    assert votes(first) == [("1", "judge", "yes")]
    assert dict(cv.read(first).dropped) == {"errored": 2, "refused": 1}
    save(tmp_path / "out/second.jsonl", reply("1", "no"))
    save(tmp_path / "out/in.jsonl", {"custom_id": "1", "method": "POST", "url": "/v1/responses", "body": {}})
    assert votes("out") == [("1", "first", "yes"), ("1", "second", "no")]
    structured = save(tmp_path / "json.jsonl", reply("1", '{"grade": "B", "why": "fine"}'))
    assert votes(structured, "--label", "grade") == [("1", "judge", "B")]


def spelled(item, *tokens, model="judge"):
    """Each token is its text, or the probabilities of the chosen one and then of the others."""
    content = []
    for token in tokens:
        chances = token if isinstance(token, dict) else {token: 1}
        ways = [{"token": text, "logprob": math.log(chance)} for text, chance in chances.items()]
        content.append(ways[0] | {"top_logprobs": ways})
    return reply(item, "".join(one["token"] for one in content), model, logprobs={"content": content})


def test_log_probabilities_are_soft_votes(run, tmp_path):
    def chances(*replies, flags=()):
        table = rows(run("convert", save(tmp_path / "out.jsonl", *replies), *flags).stdout)
        return [
            [round(float(cell), 3) if cell else None for name, cell in sorted(row.items()) if name.startswith("p_")]
            for row in table
        ]

    assert chances(
        spelled("1", "\n", {"Correct": 0.6, " correct": 0.1, "In": 0.3}),
        spelled("2", {"In": 0.8, "Cor": 0.2}, "correct"),
        reply("3", "Correct"),
    ) == [[0.7, 0.3], [0.2, 0.8], [None, None]]
    assert chances(
        spelled("1", '{"', "why", '":"', "no", '","', "ok", '":', {" true": 0.9, " false": 0.1}, "}"),
        spelled("2", '{"ok":', {"false": 0.6, "true": 0.4}, "}"),
        flags=["--label", "ok"],
    ) == [[0.1, 0.9], [0.6, 0.4]]
    # The first token does not tell these apart.
    assert chances(spelled("1", {"very": 0.9}, " good"), spelled("2", {"very": 0.9}, " bad")) == [[], []]


def test_a_sure_judge_outweighs_a_doubtful_one(run, tmp_path):
    replies = [
        spelled(f"{n}", {word: chance, other: 1 - chance}, model=model)
        for n, (first, second) in enumerate([("yes", "no"), ("no", "yes")] * 3)
        for model, word, other, chance in (("a", first, second, 0.99), ("b", second, first, 0.51))
    ]
    table = rows(run("aggregate", save(tmp_path / "out.jsonl", *replies)).stdout)
    assert [row["label"] for row in table] == ["yes", "no"] * 3


def test_a_plain_table_with_a_logs_names_stays_plain(votes, tmp_path):
    row = {"item": "a", "annotator": "ann", "label": "C", "custom_id": 1, "eval": {}, "doc_id": 1, "results": 2}
    assert votes(save(tmp_path / "logs.json", [row | {"task_id": 1}]), "--item", "item") == [("a", "ann", "C")]


@pytest.mark.parametrize(
    ("path", "label", "count"),
    [
        ("inspect/security-guide.json", None, 3),
        ("inspect/simulated-a.eval", None, 36),
        ("promptfoo/workbench.json", None, 3),
        ("deepeval", "Faithfulness", 3),
        ("lm-eval", None, 4),
        ("mlflow", None, 12),
        ("openai-batch", None, 4),
    ],
)
def test_real_logs(data, path, label, count):
    assert len(cv.read(data / "eval-logs" / path, label=label)) == count


@pytest.mark.parametrize("path", ["inspect/popularity.eval", "promptfoo/measure-ai-drift.json"])
def test_real_logs_without_a_score(data, path):
    with pytest.raises(cv.InputError) as error:
        cv.read(data / "eval-logs" / path)
    assert error.value.code == "no-scores"
