"""Small invented exports with each platform's traps."""

import csv
import io
import json
import re
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdvote as cv
from crowdvote._core.errors import with_flags


def table(header, *rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([header.split(), *rows])
    return text.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def votes_of(path, **options):
    return ["/".join(map(str, row)) for row in cv.read(path, **options).to_table().rows()]


def gold_of(votes):
    return {
        item: votes.classes[code] for item, code in zip(votes.item.ids.to_list(), votes.gold, strict=True) if code >= 0
    }


def refuses(path, *named, code=None, **options):
    """Require an error with the code, whose message holds each of the `named` patterns."""
    with pytest.raises(cv.InputError) as caught:
        cv.read(path, **options)
    assert code in (None, caught.value.code)
    assert [pattern for pattern in named if not re.search(pattern, with_flags(caught.value))] == []


def mturk(columns, *cells, hit="H"):
    rows = [[hit, f"W{n}", "Approved", "", *row] for n, row in enumerate(cells)]
    return table(f"HITId WorkerId AssignmentStatus SubmitTime {columns} Approve Reject", *rows)


MTURK = table(
    "HITId WorkerId AssignmentStatus SubmitTime Input.id Answer.mood.label Answer.feedback Approve Reject",
    ["H1", "W1", "Approved", "Fri Oct 09 12:38:00 PDT 2015", "007", "late", "nice\njob"],
    ["H1", "W1", "Submitted", "Wed Oct 07 12:38:00 PDT 2015", "007", "early", ""],
    ["H1", "W2", "Submitted", "Wed Oct 07 12:38:00 PDT 2015", "007", "None", "", "", "x"],
    ["H2", "W2", "Rejected", "Wed Oct 07 12:38:00 PDT 2015", "7", "late", ""],
).rstrip()


def test_mturk_status_times_and_short_rows(write):
    path = write("batch.csv", "\ufeff" + MTURK)
    refuses(path, ": 'mood', 'feedback'", code="several-questions")
    assert sorted(votes_of(path, label="Answer.mood.label", item="id")) == ["007/W1/late", "007/W2/None"]
    votes = cv.read(path, label="mood")
    assert (votes.dropped, votes.item.ids.to_list()) == ({"rejected": 1, "repeated answer, last kept": 1}, ["H1", "H2"])


@pytest.mark.parametrize(
    ("columns", "first", "second"),
    [
        ("Answer.pet", ["cat"], ["dog"]),
        ("Answer.taskAnswers", ['[{"pet":{"label":"cat"}}]'], ['[{"pet":{"label":"dog"}}]']),
        ("Answer.taskAnswers", ['[{"pet":{"labels":["cat"]}}]'], ['[{"pet":{"labels":["dog"]}}]']),
        ("Answer.taskAnswers", ['[{"pet":{"cat":true,"dog":false}}]'], ['[{"pet":{"cat":false,"dog":true}}]']),
        ("Answer.cat.on Answer.dog.on", ["true", "false"], ["FALSE", "TRUE"]),
        ("Answer.pet.cat Answer.pet.dog", ["true", "false"], ["false", "true"]),
    ],
)
def test_mturk_answer_shapes(write, columns, first, second):
    assert votes_of(write("b.csv", mturk(columns, first, second))) == ["H/W0/cat", "H/W1/dog"]


@pytest.mark.parametrize(
    ("column", "cell"), [("Answer.pet", "cat|dog"), ("Answer.taskAnswers", '[{"pet":{"labels":["cat","dog"]}}]')]
)
def test_a_multiple_selection_is_never_cut_to_its_first(write, column, cell):
    path = write("b.csv", mturk(column, [cell], [cell.replace("dog", "fox")]))
    refuses(path, "line 2", code="several-labels")
    assert votes_of(path, label="pet=dog") == ["H/W0/yes", "H/W1/no"]


def test_mturk_hits_with_many_items_and_batches(write):
    path = write(
        "b.csv", mturk("Input.t0 Input.t1 Input.t9 Answer.q1 Answer.q10 Answer.q2", ["x", "y", "z", "a", "c", "b"])
    )
    assert votes_of(path, item="Input.t*", label="Answer.q*") == ["x/W0/a", "y/W0/b", "z/W0/c"]
    assert votes_of(path, item="t0,t9", label="q1,q10") == ["x/W0/a", "z/W0/c"]
    refuses(path, "one answer per item", item="t*", label="q1")
    batches = [write(f"{hit}.csv", mturk("Input.t Answer.q", ["x", hit], hit=hit)) for hit in "AB"]
    assert votes_of(batches, duplicates="keep") == ["x/W0/A", "x/W0/B"]


def test_votes_returned_under_a_hit_id_reach_its_item(write):
    batch = write("batch.csv", mturk("Input.t Answer.q", ["x", "cat"], hit="H1"))
    table = write("more.csv", "item,annotator,label\nH1,ann,dog\nother,ann,cat\n")
    assert sorted(votes_of([table, batch])) == ["other/ann/cat", "x/W0/cat", "x/ann/dog"]
    again = write("again.csv", mturk("Input.item Answer.q", ["H1", "dog"], hit="H2"))
    assert votes_of([batch, again], duplicates="keep") == ["x/W0/cat", "x/W0/dog"]
    wider = write("wider.csv", mturk("Input.item Input.t Answer.q", ["H1", "x", "dog"], hit="H2"))
    with pytest.warns(cv.CrowdvoteWarning, match="the same item would count as two"):
        cv.read([batch, wider])


def annotation(number, who, choice, **extra):
    result = [{"id": "r", "from_name": "mood", "type": "choices", "value": {"choices": [choice]}}]
    return {"id": number, "completed_by": who, "result": result, "updated_at": f"2024-01-{number:02}"} | extra


LABEL_STUDIO = [
    {
        "id": 1,
        "data": {"key": "k1"},
        "predictions": [5],
        "drafts": [annotation(20, 9, "draft")],
        "annotations": [
            annotation(2, 3, "new"),
            annotation(1, 3, "old"),
            annotation(3, {"id": 4, "email": "a@example.org"}, "new"),
            annotation(4, 5, "x", was_cancelled=True),
            annotation(5, 6, "x", reviews=[{"accepted": False}]),
            annotation(6, 7, "new", ground_truth=True),
            annotation(7, 8, "x", result=[]),
            annotation(8, None, "x"),
        ],
    },
    {"id": 2, "data": {"key": "k2"}, "completions": [annotation(9, 3, "x", skipped=True)]},
    {"id": 3, "data": {"key": "k3"}, "annotations": []},
]


def test_label_studio_json(write):
    path = write("export.json", json.dumps(LABEL_STUDIO))
    assert votes_of(path, item="key") == ["k1/3/new", "k1/a@example.org/new"]
    votes = cv.read(path)
    assert (votes.n_items, gold_of(votes)) == (3, {"1": "new"})
    assert list(votes.dropped.items()) == [
        ("skipped", 2),
        ("rejected in review", 1),
        ("ground truth, used as gold", 1),
        ("no label", 1),
        ("no annotator", 1),
        ("repeated answer, last kept", 1),
    ]


def test_label_studio_controls_and_regions(write):
    result = [
        {"id": "a", "from_name": "stars", "type": "rating", "value": {"rating": 4}},
        {"id": "b", "from_name": "topic", "type": "taxonomy", "value": {"taxonomy": [["news", "world"]]}},
        {"id": "c", "from_name": "span", "type": "labels", "value": {"start": 0, "labels": ["PER"]}},
        {"id": "c", "from_name": "of_span", "type": "choices", "value": {"choices": ["sure"]}},
    ]
    path = write("e.json", json.dumps([{"id": 1, "data": {}, "annotations": [annotation(1, 1, "", result=result)]}]))
    refuses(path, ": 'stars', 'topic'\\.", code="several-questions")
    assert votes_of(path, label="stars") + votes_of(path, label="topic") == ["1/1/4", "1/1/news / world"]


def test_label_studio_storage_targets_and_a_project_per_annotator(write):
    for name, number in (("1", 1), ("2", 2), ("copy.json", 2)):
        path = write(f"bucket/{name}", json.dumps(annotation(number, number, "a", task={"id": 9, "data": {}})))
    assert (len(votes := cv.read(path.parent)), votes.dropped) == (2, {"exported twice": 1})
    projects = [
        write(f"{name}.json", json.dumps([{"id": n, "data": {"key": "k"}, "annotations": [annotation(n, 1, "a")]}]))
        for n, name in enumerate(["ana", "bo"])
    ]
    assert votes_of(projects, item="key", annotator="@file") == ["k/ana/a", "k/bo/a"]


def test_label_studio_min_and_csv(write):
    common = {"id": 1, "text": "t", "_data_mood": "m", "lead_time": 1}
    rows = [
        common | {"annotator": 1, "annotation_id": 1, "mood": "a", "history": "h1"},
        common | {"annotator": "b@example.org", "annotation_id": 2, "mood": "b", "history": "h2"},
        common | {"annotator": 3, "annotation_id": 3},
        common | {"id": 2, "annotator": None, "annotation_id": None},
    ]

    def both(rows):
        names = sorted({name for row in rows for name in row})
        cells = [
            [json.dumps(value) if isinstance(value := row.get(name), dict) else value for name in names] for row in rows
        ]
        return write("min.json", json.dumps(rows)), write("min.tsv", table(" ".join(names), *cells, separator="\t"))

    for path in both(rows):
        assert votes_of(path) == ["1/1/a", "1/b@example.org/b"]
        assert (cv.read(path).n_items, cv.read(path).dropped) == (2, {"no label": 1})
    for path in both([*rows, common | {"annotator": 4, "annotation_id": 4, "mood": {"choices": ["a", "b"]}}]):
        refuses(path, code="several-labels")


TOLOKA = table(
    "INPUT:a INPUT:b OUTPUT:q GOLDEN:q ASSIGNMENT:assignment_id ASSIGNMENT:worker_id ASSIGNMENT:status",
    ["x", "1", "yes", "no", "page", "w1", "APPROVED"],
    ["x", "2", "no", "", "page", "w1", "SUBMITTED"],
    [""] * 7,
    *(["x", "2", "no", "", "page", "w2", status] for status in ("REJECTED", "SKIPPED", "EXPIRED", "ACTIVE")),
    ["x", "2", "yes", "", "", "", ""],
    ["", "", "", "", "page", "w3", "APPROVED"],
    separator="\t",
)


def test_toloka(write):
    votes = cv.read(path := write("assignments.tsv", TOLOKA))
    assert votes_of(path) == ['["x", "1"]/w1/yes', '["x", "2"]/w1/no', '["x", "2"]/w3/yes']
    assert votes.dropped == dict.fromkeys(["rejected", "skipped", "expired", "active", "closing row of a page"], 1)
    assert gold_of(votes) == {'["x", "1"]': "no"}
    refuses(write("agg.tsv", "INPUT:a\tOUTPUT:q\tCONFIDENCE:q\nx\tyes\t99%\n"), "aggregated results")


APPEN = table(
    "_unit_id _created_at _id _tainted _worker_id _ip mood text mood_gold mood_gold_reason",
    ["1", "10/3/2018 15:14:10", "11", "false", "w1", "192.0.2.1", "late", "t", "late", "why"],
    ["1", "9/3/2018 15:14:10", "12", "false", "w1", "192.0.2.1", "early", "t", "late", "why"],
    ["1", "9/3/2018 15:14:10", "13", "TRUE", "w2", "192.0.2.2", "a\nb", "t", "late", "why"],
    ["2", "9/3/2018 15:14:10", "14", "false", "w3", "192.0.2.3", "soon", "u", "late\nsoon", ""],
)


def test_appen(write):
    votes = cv.read(path := write("f1.csv", APPEN))
    assert (votes_of(path), gold_of(votes), votes.dropped["tainted"]) == (["1/w1/late", "2/w3/soon"], {"1": "late"}, 1)
    assert any("more than one gold answer" in note for note in votes.notes)
    refuses(write("f2.csv", APPEN.replace("TRUE", "false")), code="several-labels")
    refuses(
        write("a1.csv", "_unit_id,_unit_state,_trusted_judgments,q,q:confidence\n1,finalized,3,a,1\n"), "full report"
    )


def task(who, answer="accept", **extra):
    return {"_input_hash": -5, "_task_hash": 8, "answer": answer, "_session_id": who} | extra


PRODIGY = lines(
    task("d-ana", accept=[1], _timestamp=9),
    task("d-ana", accept=[2], _timestamp=3),
    task("other", accept=["x"], _annotator_id="d-bo", _timestamp=4),
    task("d-cy", "reject", accept=[1]),
    task("d-di", "ignore", accept=[1]),
    task("d-ed", accept=[], _timestamp=5),
)


def test_prodigy_choices(write):
    assert votes_of(path := write("db.jsonl", PRODIGY)) == ["-5/d-bo/x", "-5/d-ana/1"]
    assert cv.read(path).dropped == {"rejected": 1, "skipped": 1, "no label": 1, "repeated answer, last kept": 1}
    refuses(write("m.jsonl", lines(task("a", accept=[1, 2]))), code="several-labels")
    refuses(
        write("mixed.jsonl", PRODIGY + lines(task("a", label="CAT"))), ": 'accept', 'answer'", code="several-questions"
    )


def test_prodigy_binary_sessions_and_reviews(write):
    path = write(
        "b.jsonl", lines(task("a", label="CAT"), task("b", "reject", label="CAT"), task("a", "reject", label="DOG"))
    )
    assert votes_of(path) == ["-5 | CAT/a/accept", "-5 | CAT/b/reject", "-5 | DOG/a/reject"]
    assert votes_of(path, label="CAT") == ["-5/a/accept", "-5/b/reject"]
    files = [write(f"{name}.jsonl", lines(task("set-default", accept=["x"]))) for name in ("ana", "bo")]
    refuses(files[0], "no named session")
    assert votes_of(files) == ["-5/ana/x", "-5/bo/x"]
    versions = [task(None, accept=["x"], sessions=["a", "b"]), task(None, accept=["y"], sessions=["c"])]
    path = write("r.jsonl", lines(task(None, accept=["y"], versions=versions, _view_id="review")))
    assert (votes_of(path), gold_of(cv.read(path))) == (["-5/a/x", "-5/b/x", "-5/c/y"], {"-5": "y"})


ARGILLA_FLAT = [
    {
        "id": "r1",
        "q.responses": ["a", "b", "c", "d"],
        "q.responses.users": ["u1", "u2", "u3", "u4"],
        "q.responses.status": ["submitted", "draft", "discarded", None],
        "q.suggestion": "model",
    },
    {"id": "r2", "q.responses": None, "q.responses.users": None, "q.responses.status": None, "q.suggestion": None},
    {
        "id": "r3",
        "q.responses": ["b"],
        "q.responses.users": ["u1"],
        "q.responses.status": ["submitted"],
        "q.suggestion": None,
    },
]
ARGILLA_NESTED = [
    {
        "id": "r1",
        "fields": {"text": "t"},
        "suggestions": {"q": {"value": 1}},
        "responses": {"q": [{"value": 3, "user_id": "u1"}, {"value": 2, "user_id": "None"}]},
    }
]


def test_argilla(write, tmp_path):
    pl.DataFrame(ARGILLA_FLAT).write_parquet(tmp_path / "hub.parquet")
    for path in (write("flat.json", json.dumps(ARGILLA_FLAT)), tmp_path / "hub.parquet"):
        assert votes_of(path) == ["r1/u1/a", "r3/u1/b"]
        assert (cv.read(path).n_items, cv.read(path).dropped) == (3, {"draft": 1, "discarded": 1, "no status": 1})
    overwritten = [record | {"id": "same", "_server_id": f"s{n}"} for n, record in enumerate(ARGILLA_FLAT)]
    assert votes_of(write("o.jsonl", lines(*overwritten))) == ["s0/u1/a", "s2/u1/b"]
    refuses(write("multi.jsonl", lines(ARGILLA_FLAT[2] | {"q.responses": [["a", "b"]]})), code="several-labels")
    nested = cv.read(write("nested.json", json.dumps(ARGILLA_NESTED)))
    assert (nested.to_table().rows(), nested.dropped) == ([("r1", "u1", "3")], {"no annotator": 1})
    assert any("does not mark drafts" in note for note in nested.notes)
    responses = [
        {"user_id": "u1", "status": "submitted", "values": {"q": {"value": "a"}}},
        {"user_id": "u2", "status": "discarded", "values": None},
    ]
    assert votes_of(write("api.json", json.dumps({"items": [{"external_id": "e", "responses": responses}]}))) == [
        "e/u1/a"
    ]


def example(number, label, **extra):
    return {"id": number, "text": "t", "label": label, "Comments": []} | extra


def test_doccano(write, tmp_path):
    members = {
        "ana": lines(example(1, ["a"]), example(2, [])),
        "bo": lines(example(1, ["b"])),
        "admin": lines(example(1, [])),
        "new": "",
    }
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.jsonl", content)
            write(f"folder/{name}.jsonl", content)
    for path in (tmp_path / "export.zip", tmp_path / "folder", sorted((tmp_path / "folder").iterdir())):
        assert (votes_of(path), cv.read(path).dropped) == (["1/ana/a", "1/bo/b"], {"no label": 2})
    assert votes_of(write("cy.jsonl", lines({"id": 1, "filename": "x.png", "cats": ["a"], "entities": []}))) == [
        "1/cy/a"
    ]
    old = {"id": 1, "data": "t", "annotations": [{"label": 7, "user": 1}, {"label": 8, "user": 2}]}
    assert votes_of(write("old.jsonl", lines(old))) == ["1/1/7", "1/2/8"]
    refuses(write("all.jsonl", lines(example(1, ["a"]))), "shared annotation")
    refuses(write("ed.jsonl", lines(example(1, ["a"]), example(1, ["b"]))), "overwritten")


def test_doccano_csv_joins_labels_with_a_hash(write):
    files = [write("ana.csv", "id,text,label\n1,t,C#\n"), write("bo.csv", "id,text,label\n1,t,Go#Rust\n")]
    refuses(files, code="several-labels")
    assert votes_of(files, classes=["C#", "Go#Rust"]) == ["1/ana/C#", "1/bo/Go#Rust"]


REQUEST = [
    {
        "datasetObjectId": "0",
        "dataObject": {"s3Uri": "s3://bucket/0.png"},
        "annotations": [{"workerId": "w1", "annotationData": {"content": '{"crowd-classifier": {"label": "cat"}}'}}],
    }
]


def test_sagemaker(write, tmp_path):
    for index in (10, 2):
        answers = {"answers": [{"workerId": "w1", "answerContent": {"crowd-image-classifier": {"label": f"c{index}"}}}]}
        write(f"job/annotations/worker-response/iteration-1/{index}/2024-05-01_09:00:00.json", json.dumps(answers))
    request = write(
        "job/annotations/consolidated-annotation/consolidation-request/iteration-1/r.json", json.dumps(REQUEST)
    )
    manifest = write("job/manifests/output/output.manifest", lines({"source-ref": "s", "pet": 0, "pet-metadata": {}}))
    assert votes_of(tmp_path / "job") == ["2/w1/c2", "10/w1/c10"]
    assert votes_of(request) == ["s3://bucket/0.png/w1/cat"]
    refuses(manifest, "worker-response folder")
    refuses(write("alone.json", json.dumps(answers)), "which item")
    refuses(write("s3.json", json.dumps(REQUEST).replace('"content"', '"s3Uri"')), "points to its answer")


def classification(user, value, version="4.1", question="Which?", gold="", time="2025-01-21 16:08:41 UTC"):
    annotations = [
        {"task": "T9", "value": [{"task": "T0", "task_label": question, "value": value}]},
        {"task": "T1", "value": [{"x": 1}]},
    ]
    return [1, user, "", "7", version, time, gold, '{"live_project": false}', json.dumps(annotations), "5;6"]


ZOONIVERSE = table(
    "classification_id user_name user_id workflow_id workflow_version "
    "created_at gold_standard metadata annotations subject_ids",
    classification("not-logged-in-a1", "Fox", time="2025-02-01 00:00:00 UTC"),
    classification("not-logged-in-a1", "Owl"),
    classification("ana", [{"choice": "Owl", "answers": {}}]),
    classification("bo", None),
    classification("cy", "Fox", gold="true"),
    classification("di", "3", version="4.10", question="How many?"),
)


def test_zooniverse(write):
    refuses(path := write("c.csv", ZOONIVERSE), "'T0' asks different questions.*7:4.1 \\(5 rows\\), 7:4.10")
    assert votes_of(path, workflow="7:4.1") == ["5;6/ana/Owl", "5;6/not-logged-in-a1/Fox"]
    votes = cv.read(path, workflow="7:4.1")
    assert (gold_of(votes), votes.n_items, votes.dropped["other workflow"]) == ({"5;6": "Fox"}, 1, 1)
    assert any("before the project's launch" in note for note in votes.notes)
    refuses(path, "no workflow '8'", workflow="8")


def test_ceka_and_mace(write, run):
    responses = write("set/x.response.txt", "5\t0\t1\n6\t0\t1\n5\t1\t0\n")
    assert votes_of(responses) == ["0/5/1", "0/6/1", "1/5/0"]
    assert (
        "Gold fixed 2 labels" in run("aggregate", responses, "--gold", write("set/x.gold.txt", "0\t0\n1\t1\n")).stderr
    )
    assert gold_of(cv.read(responses.parent)) == {"0": "0", "1": "1"}
    assert votes_of(write("mace.csv", ",a,\n,,\nb,a,b\n")) == ["1/2/a", "3/1/b", "3/2/a", "3/3/b"]
    refuses(write("triples.csv", "1,1,0\n1,2,1\n2,1,0\n"), "no header")
    refuses(unclear := write("unclear.csv", "1,2,3,4\n1,1,2,2\n3,3,4,3\n"), "--format mace")
    assert (len(cv.read(unclear, format="mace")), len(cv.read(unclear, format="wide"))) == (12, 8)


SAMPLES = [
    MTURK,
    TOLOKA,
    APPEN,
    PRODIGY,
    ZOONIVERSE,
    *map(json.dumps, (LABEL_STUDIO, ARGILLA_FLAT, ARGILLA_NESTED, REQUEST)),
]


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
@given(data=st.data())
def test_damaged_exports_raise_only_our_errors(tmp_path_factory, sample, data):
    damaged = sample
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(damaged)))
        patch = data.draw(st.sampled_from(["", "null", "[]", "{}", '"', ",", "\n", "7", "x"]))
        damaged = damaged[:start] + patch + damaged[start + data.draw(st.integers(0, 12)) :]
    path = tmp_path_factory.mktemp("damaged") / "export"
    path.write_text(damaged)
    try:
        assert len(cv.read(path, label=data.draw(st.sampled_from([None, "mood"])))) > 0
    except cv.InputError as error:
        assert str(error).startswith(str(path))  # noqa: PT017
