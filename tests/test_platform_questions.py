"""Every question of a platform's export, its multiple selections, and the item's own fields."""

import json
import warnings

import pytest
import test_survey_and_review_platforms as surveys
from test_platforms import APPEN, REQUEST, TOLOKA, annotation, example, gold_of, lines, mturk, refuses, table, task

import crowdvote as cv

pytestmark = pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")
TEXT = ' A "quoted"\ntext '


def rows(votes):
    return ["/".join(map(str, row[:3])) for row in votes.to_table().rows()]


def labels(job):
    return {name: " ".join(row.rpartition("/")[2] for row in rows(votes)) for name, votes in job.items()}


def kept(votes):
    return list(zip(*(cells.to_text() for cells in votes.kept.values()), strict=True))


def whole(path, **options):
    """The job, each question of which must be what a lone --label gives, and what a list of them gives."""
    job = cv.read(path, all_questions=True, **options)
    listed = cv.read(path, label=list(job), **options)
    assert list(listed) == list(job)
    for name, votes in job.items():
        for other in (cv.read(path, label=name, **options), listed[name]):
            assert rows(votes) == rows(other), name
            assert (votes.gold is None) == (other.gold is None)
            assert votes.gold is None or gold_of(votes) == gold_of(other)
    return job


def results(number, who, extra=(), **values):
    found = [{"from_name": name, "type": "choices", "value": value} for name, value in values.items()]
    return annotation(number, who, "", result=found, **dict(extra))


def choices(*chosen):
    return {"choices": list(chosen)}


@pytest.fixture
def studio(write):
    span = {"start": 0, "end": 1, "labels": ["X"]}
    annotations = [
        results(1, 1, mood=choices("glad"), tags=choices("t10", "t2"), why={"text": ["hm"]}, spans=span),
        results(2, 2, mood=choices("sad"), tags=choices("t2")),
        results(3, 3, tags=choices("T2 ")),
        results(4, 4, mood=choices("glad")),
        results(5, 5, {"ground_truth": True}, mood=choices("glad"), tags=choices("t10")),
    ]
    tasks = [
        {
            "id": 1,
            "data": {"text": TEXT, "more": {"n": [1, "é"]}},
            "meta": {"source": "web"},
            "annotations": annotations,
        },
        {"id": 2, "data": {"text": "007"}, "annotations": []},
    ]
    return write("studio.json", json.dumps(tasks))


def test_label_studio_gives_choices_and_options_and_lists_the_rest(studio):
    job = cv.read(studio, all_questions=True)
    assert labels(job) == {"mood": "glad sad glad", "tags=t2": "yes yes yes no", "tags=t10": "yes no no no"}
    assert job.selections == {"tags": ("tags=t2", "tags=t10")}
    assert (job.left_out["why"], list(job.left_out)) == ("free text", ["why", "spans"])
    assert [gold_of(votes) for votes in job.values()] == [{"1": "glad"}, {"1": "no"}, {"1": "yes"}]
    assert any("1 response with nothing ticked for 'tags' as no" in note for note in job.notes)
    assert any("for 'mood', so 1 blank counted as passed over" in note for note in job.notes)
    whole(studio)


def test_questions_by_name(studio):
    assert list(cv.read(studio, label=["tags=T10", "Mood"])) == ["tags=t10", "mood"]
    assert labels(cv.read(studio, label="mood", multiple="|")) == {
        "mood=glad": "yes no no yes",
        "mood=sad": "no yes no no",
    }
    refuses(studio, "'why'", "free text", code="no-classes", label=["mood", "why"])
    refuses(studio, "nobody selected 't3'", label=["tags=t3"])
    refuses(studio, "--all-questions", "--multiple", "--label 'tags=", code="several-labels", label="tags")
    refuses(studio, "--all-questions", code="several-questions")


def test_declared_options_and_a_separator_leave_a_single_choice_alone(studio):
    job = cv.read(studio, label=["tags"], classes=["t10", "t2", "t3"])
    assert (list(job), labels(job)["tags=t3"]) == (["tags=t10", "tags=t2", "tags=t3"], "no no no no")
    assert labels(cv.read(studio, all_questions=True, multiple="|"))["mood"] == "glad sad glad"
    refuses(studio, "'t10'", "'t2'", code="unknown-label", label=["tags"], classes=["t2"])


def test_kept_fields_stay_as_written(studio):
    votes = cv.read(studio, label="mood", keep=["text", "more", "n", "meta.source"])
    assert kept(votes) == [(TEXT, '{"n": [1, "é"]}', '[1, "é"]', "web"), ("007", None, None, None)]
    refuses(studio, "'body'", "'text', 'more'", label="mood", keep="body")


def test_a_question_about_each_entry_keeps_that_entry(write):
    found = [{"from_name": "pet", "item_index": n, "value": choices(pet)} for n, pet in enumerate(["cat", "dog"])]
    both = annotation(1, 1, "", result=[*found, {"from_name": "mood", "value": choices("glad")}])
    path = write("list.json", json.dumps([{"id": 1, "data": {"images": ["a.png", "b.png"]}, "annotations": [both]}]))
    job = whole(path, keep="images")
    assert (rows(job["pet"]), kept(job["pet"])) == (["1 | 0/1/cat", "1 | 1/1/dog"], [("a.png",), ("b.png",)])
    assert kept(job["mood"]) == [('["a.png", "b.png"]',)]


def test_a_field_of_the_task_names_the_question(write):
    tasks = [
        {"id": n, "data": {"doc": "d", "asks": asks}, "annotations": [annotation(n, 1, choice)]}
        for n, (asks, choice) in enumerate([("tone", "calm"), ("topic", "tax"), (None, "x")], 1)
    ]
    job = cv.read(write("t.json", json.dumps(tasks)), question="asks", item="doc")
    assert {name: rows(votes) for name, votes in job.items()} == {"tone": ["d/1/calm"], "topic": ["d/1/tax"]}
    assert job["tone"].dropped["no question"] == 1


def test_a_column_is_a_question_if_it_varies_in_any_file(write, tmp_path):
    header = "id annotator annotation_id lead_time genre mood safe"
    write("p/a.csv", table(header, [1, 1, 1, 1, "pop", "glad", "y"], [1, 2, 2, 1, "pop", "sad", "y"]))
    write("p/b.csv", table(header, [2, 1, 3, 1, "rap", "sad", "y"], [2, 2, 4, 1, "rap", "sad", "n"]))
    job = whole(tmp_path / "p")
    assert labels(job) == {"mood": "glad sad sad sad", "safe": "y y y n"}
    assert any("Took 'genre' for the task's data" in note for note in job.notes)


BATCH = table(
    "HITId WorkerId Title Input.title Answer.mood Answer.tags Answer.pets Answer.extra Answer.empty",
    ["H", "W1", "job", TEXT, "glad", "a|b", "cat;dog", "It was hard, to be honest", ""],
    ["H", "W2", "job", TEXT, "sad", "b", "cat", "more of these; thank you", ""],
    ["H", "W3", "job", TEXT, "sad", "NA", "", "", ""],
)


def test_mturk_separators_markers_and_comments(write):
    job = cv.read(path := write("b.csv", BATCH), all_questions=True, multiple=";", missing=["NA"], keep="title")
    assert labels(job) == {
        "mood": "glad sad sad",
        "tags=a": "yes no",
        "tags=b": "yes yes",
        "pets=cat": "yes yes",
        "pets=dog": "yes no",
    }
    assert (job.left_out, kept(job["mood"])) == ({"extra": "free text", "empty": "no answers"}, [(TEXT,)])
    refuses(path, "'extra'", "free text", code="no-classes", label=["mood", "extra"])


def test_mturk_with_several_items_in_a_hit(write):
    header = "HITId WorkerId Input.id1 Input.id2 Input.t1 Input.t2 Answer.q1 Answer.q2 Answer.r1 Answer.r2"
    path = write("b.csv", table(header, ["H", "W", "i", "j", "one", "two", "a", "b", "c", "d"]))
    job = cv.read(path, item="id*", label=["q*", "r*"], keep="t*")
    assert (labels(job), kept(job["q*"])) == ({"q*": "a b", "r*": "c d"}, [("one",), ("two",)])
    refuses(path, "--label once for each question", item="id*", all_questions=True)


def test_toloka_and_appen_have_gold_and_text(write):
    job = whole(write("t.tsv", TOLOKA), keep="b")
    assert (gold_of(job["q"]), kept(job["q"])) == ({'["x", "1"]': "no"}, [("1",), ("2",)])
    job = whole(write("f.csv", APPEN.replace("TRUE", "false")), keep="text")
    assert list(job) == ["mood=a", "mood=b", "mood=early", "mood=late", "mood=soon"]
    assert (gold_of(job["mood=soon"]), kept(job["mood=a"])) == ({"1": "no", "2": "yes"}, [("t",), ("u",)])


def test_prodigy_proposals_and_multiple_choice(write):
    task_data = {"text": TEXT, "meta": {"source": "web"}}
    several = task_data | {"config": {"choice_style": "multiple"}}
    tasks = [task("a", label="CAT", **task_data), task("a", "reject", label="DOG", **task_data)]
    job = whole(write("p.jsonl", lines(*tasks)), keep=["text", "source"])
    assert (labels(job), kept(job["CAT"])) == ({"CAT": "accept", "DOG": "reject"}, [(TEXT, "web")])
    tasks = [task("a", accept=["x"], **several), task("b", accept=["y"], **several), task("c", accept=[], **several)]
    assert labels(whole(write("m.jsonl", lines(*tasks)))) == {"accept=x": "yes no no", "accept=y": "no yes no"}


def test_doccano_argilla_and_sagemaker(write, tmp_path):
    write("d/ana.jsonl", lines(example(1, ["x", "y"])))
    write("d/bo.jsonl", lines(example(1, ["y"])))
    job = whole(tmp_path / "d", keep="text")
    assert (labels(job), kept(job["label=x"])) == ({"label=x": "yes no", "label=y": "yes yes"}, [("t",)])
    answers = {"stars": 3, "tags": ["x"], "order": [{"value": "a", "rank": 1}]}
    given = {name: [{"value": value, "user_id": "u"}] for name, value in answers.items()}
    record = {"id": "r", "fields": {"text": TEXT}, "metadata": {"year": 2020}, "responses": given}
    job = whole(write("a.json", json.dumps([record])), keep=["text", "year"])
    assert (labels(job), job.left_out) == ({"stars": "3", "tags=x": "yes"}, {"order": "rankings"})
    assert kept(job["stars"]) == [(TEXT, "2020")]
    job = whole(write("s.json", json.dumps(REQUEST)), keep="s3Uri")
    assert kept(job["crowd-classifier"]) == [("s3://bucket/0.png",)]


def test_zooniverse_tasks_and_subject_data(write):
    def row(user, *values):
        tasks = [{"task": f"T{n}", "task_label": f"q{n}", "value": value} for n, value in enumerate(values)]
        return [1, user, 7, 1, json.dumps(tasks), json.dumps({"5": {"Filename": "a.png"}}), 5]

    header = "classification_id user_name workflow_id workflow_version annotations subject_data subject_ids"
    job = whole(write("z.csv", table(header, row("a", "Fox", ["x", "y"]), row("b", "Owl", []))), keep="filename")
    assert (labels(job), kept(job["T0"])) == ({"T0": "Fox Owl", "T1=x": "yes no", "T1=y": "yes no"}, [("a.png",)])


def test_labelbox_projects_keep_their_own_items(write):
    ticks = {"name": "faults", "checklist_answers": [{"name": "blur"}]}
    first = surveys.data_row(
        "r1", trees=[surveys.label("a", surveys.radio("Oak"), ticks), surveys.label("b", surveys.radio("Elm"))]
    )
    second = surveys.data_row("r2", birds=[surveys.label("a", surveys.radio("Tit"))])
    job = whole(path := write("l.ndjson", lines(first, second)), keep="global_key")
    assert labels(job) == {"trees/faults=blur": "yes no", "trees/kind": "Oak Elm", "birds/kind": "Tit"}
    assert kept(job["trees/kind"])[0] == ("r1.png",)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert labels(cv.read(path, label=["kind"])) == {"kind": "Oak Elm Tit"}
    assert any("joined the projects" in str(one.message) for one in caught)


def test_langfuse_and_potato(write):
    job = whole(write("s.json", json.dumps(surveys.SCORES)))
    assert (list(job), job.left_out, job["stars"].n_items) == (["fit", "stars", "safe"], {"remark": "free text"}, 1)
    trace = {"id": "t1", "input": {"ask": "Why?"}, "scores": surveys.SCORES[:2]}
    assert kept(cv.read(write("t.json", json.dumps([trace])), keep="input")) == [('{"ask": "Why?"}',)]
    records = ({"instance_id": "i", "user_id": who, "labels": one, "text": TEXT} for who, one in surveys.POTATO.items())
    job = whole(write("p.jsonl", lines(*records)), keep="text")
    assert (list(job), kept(job["mood"])) == (["mood", "stars", "tags=x", "tags=y", "rate.style"], [(TEXT,)])
    assert job.left_out == {"mood.free_response": "free text", "why": "free text"}


def test_surveys_give_each_set_of_columns(write):
    header = [f"{what} of post {n}?" for what in ("Mood", "Topics") for n in (1, 2)] + ["Any comments?"]
    text = surveys.form(header, ["glad", "sad", "a;b", "b", "Too long"], ["sad", "sad", "a", "a", "Fine by me"])
    job = whole(write("f.csv", text))
    assert list(labels(job).values()) == ["glad sad sad sad", "yes yes no yes", "yes no yes no"]
    assert ([votes.n_items for votes in job.values()], job.left_out) == ([2, 2, 2], {"Any comments?": "free text"})
    job = whole(write("q.csv", surveys.table(*surveys.SONGS)), keep="text")
    assert kept(job["answer"])[1] == ("Which bird sings in clip 2?",)


@pytest.mark.parametrize(
    ("name", "text", "questions"),
    [
        ("label_studio.json", "review", 6),
        ("label_studio.csv", "review", 6),
        ("mturk.csv", "text", 1),
        ("toloka.tsv", "input", 1),
        ("crowdflower.csv", "sentence", 1),
        ("prodigy.jsonl", "text", 1),
        ("doccano", "text", 1),
    ],
)
def test_real_exports(data, name, text, questions):
    job = whole(data / "exports" / name, keep=text)
    assert (len(job), job.left_out) == (questions, {})
    assert all(cell.startswith("Text ") for votes in job.values() for (cell,) in kept(votes))


def test_a_declared_option_that_holds_the_separator_stays_whole(write):
    path = write("b.csv", mturk("Answer.q", ["and/or"], ["if/but"], ["if"]))
    job = cv.read(path, multiple="/", classes=["and/or", "if", "but"])
    assert [job[name].counts().tolist() for name in ("q=and/or", "q=if", "q=but")] == [[[2, 1]], [[1, 2]], [[2, 1]]]
