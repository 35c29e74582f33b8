"""Kinds of export that a platform's reader could misread without a word."""

import json
import re
import shlex

import polars as pl
import pytest
from test_platforms import gold_of, lines, mturk, refuses, table, task, votes_of

import crowdvote as cv
from crowdvote._core.errors import with_flags


def labels_of(path, **options):
    return [vote.split("/", 2)[2] for vote in votes_of(path, **options)]


def advice(message):
    """The last flag that a message suggests, as a keyword."""
    name, value = re.findall(r"""--(label|item) ('.*?'|".*?")\.$""", with_flags(message))[-1]
    return {name: shlex.split(value)[0]}


def following_advice(path, **options):
    with pytest.raises(cv.InputError) as caught:
        cv.read(path, **options)
    return votes_of(path, **options | advice(caught.value))


def warning_about(words, path, **options):
    with pytest.warns(cv.CrowdvoteWarning) as caught:
        cv.read(path, **options)
    (found,) = (warning.message for warning in caught if words in str(warning.message))
    return found


def packed(*forms):
    return mturk("Answer.taskAnswers", *([json.dumps([form])] for form in forms))


def buttons(chosen, *values, name="b"):
    return {f"{name}{number}": {value: value == chosen} for number, value in enumerate(values)}


def test_radio_buttons_with_different_names_are_one_question(write):
    forms = [buttons(chosen, "0.5 m", "1 m", "2 m") for chosen in ("1 m", "0.5 m", "1 m")]
    assert labels_of(path := write("b.csv", packed(*forms))) == ["1 m", "0.5 m", "1 m"]
    assert labels_of(path, label="b1.1 m") == ["True", "False", "True"]
    columns = mturk("Answer.left.A Answer.right.B", ["true", "false"], ["FALSE", "TRUE"])
    assert labels_of(write("c.csv", columns)) == ["A", "B"]


def test_two_groups_of_buttons_are_never_pooled(write):
    picks = [("yes", "no"), ("no", "no"), ("yes", "yes")]
    forms = [buttons(a, "yes", "no", name="fair") | buttons(b, "yes", "no", name="true") for a, b in picks]
    refuses(path := write("b.csv", packed(*forms)), r": 'fair0\+fair1', 'true0\+true1'\.", code="several-questions")
    assert labels_of(path, label="true0+true1") == ["no", "no", "yes"]


def test_check_boxes_with_values_are_not_taken_for_buttons(write):
    forms = [buttons(chosen, "dark", "blurred") for chosen in ("dark", None, "blurred", None)]
    refuses(path := write("b.csv", packed(*forms)), code="several-questions")
    assert labels_of(path, label="b0=dark") == ["yes", "no", "no", "no"]


def test_many_forms_with_nothing_ticked_draw_a_warning(write):
    path = write("b.csv", packed(*({"flaw": {"dark": n == 0, "blurred": n == 1}} for n in range(4))))
    assert labels_of(path, **advice(warning_about("nothing ticked", path))) == ["yes", "no", "no", "no"]


def test_the_suggested_option_is_whole_and_divides_the_votes(write):
    long = "it isn't " + "very " * 15 + "clear"
    path = write("b.csv", mturk("Answer.a=b", [f"all|{long}"], ["all"]))
    assert following_advice(path) == ["H/W0/yes", "H/W1/no"]
    refuses(write("same.csv", mturk("Answer.q", ["a|b"], ["a|b"])), "nothing to aggregate")


def test_the_suggested_option_works_in_a_hit_of_many_items(write):
    path = write("b.csv", mturk("Input.t1 Input.t2 Answer.q1 Answer.q2", ["x", "y", "a|b", "b"]))
    assert following_advice(path, item="t*", label="q*") == ["x/W0/yes", "y/W0/no"]


def job(write, *items):
    for line, forms in enumerate(items):
        answers = [{"workerId": f"w{number}", "answerContent": form} for number, form in enumerate(forms)]
        path = write(f"job/worker-response/iteration-1/{line}/t.json", json.dumps({"answers": answers}))
    return path.parents[2]


def test_sagemaker_an_unticked_box_is_a_vote(write):
    folder = job(write, [{"spam": {"sure": state}} for state in (True, False)], [{"spam": {"sure": False}}])
    assert labels_of(folder) == labels_of(folder, label="spam") == ["True", "False", "False"]
    assert labels_of(folder, label="spam=sure") == ["yes", "no", "no"]


def test_sagemaker_buttons_are_grouped_across_files(write):
    folder = job(write, [buttons("cat", "cat", "dog")] * 2, [buttons("dog", "cat", "dog")])
    assert votes_of(folder) == ["0/w0/cat", "0/w1/cat", "1/w0/dog"]


def all_workers(*labels):
    contents = (json.dumps({"pet": {"label": label}}) for label in labels)
    workers = [{"workerId": f"w{n}", "annotationData": {"content": text}} for n, text in enumerate(contents)]
    return {"annotationsFromAllWorkers": workers}


def test_sagemaker_manifests_that_keep_every_answer(write):
    failed = {"source-ref": "a.png", "one-metadata": {"failure-reason": "expired"}}
    done = {"source-ref": "b.png", "one": all_workers("cat", "dog"), "one-metadata": {}}
    path = write("output.manifest", lines(failed, done))
    assert (votes_of(path), cv.read(path).n_items) == (["b.png/w0/cat", "b.png/w1/dog"], 2)
    refuses(chained := write("two.manifest", lines(done | {"two": all_workers("fox")})), "'one/pet', 'two/pet'")
    assert labels_of(chained, label="two/pet") == ["fox"]
    reply = [{"datasetObjectId": "4", "consolidatedAnnotation": {"content": {"one": all_workers("cat")}}}]
    assert votes_of(write("reply.json", json.dumps(reply))) == ["4/w0/cat"]


def block(who, choice, start=None, task_hash=8):
    spans = {} if start is None else {"spans": [{"start": start, "end": 9}]}
    return task(who, accept=[choice], _view_id="blocks", _task_hash=task_hash, **spans)


def test_prodigy_an_annotators_own_spans_do_not_split_the_item(write):
    files = [write("a.jsonl", lines(block("a", "x", 0))), write("b.jsonl", lines(block("b", "y")))]
    assert votes_of(files) == ["-5/a/x", "-5/b/y"]
    rehashed = write("r.jsonl", lines(block("a", "x", 0, 1), block("b", "y", 4, 2)))
    assert votes_of(rehashed) == ["-5/a/x", "-5/b/y"]
    assert votes_of(rehashed, **advice(warning_about("different spans", rehashed))) == ["1/a/x", "2/b/y"]


def test_prodigy_spans_that_are_the_question_stay_apart(write):
    files = [
        write("a.jsonl", lines(block("a", "x", 0, 1))),
        write("b.jsonl", lines(block("b", "x", 0, 1), block("b", "y", 4, 2))),
    ]
    assert votes_of(files) == ["1/a/x", "1/b/x", "2/b/y"]
    refuses(write("s.jsonl", lines(task("a", _view_id="blocks", tokens=[], spans=[]))), "spans")


def choice(*choices, name="q", **extra):
    return {"from_name": name, "type": "choices", "value": {"choices": list(choices)}} | extra


def project(*results, data=None, **extra):
    annotations = [{"id": n, "completed_by": n, "result": result} | extra for n, result in enumerate(results)]
    return json.dumps([{"id": 1, "data": data or {}, "annotations": annotations}])


def flat(columns, *rows):
    """Each row starts with the task and the annotator."""
    cells = ([json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in row] for row in rows)
    return table(f"annotation_id lead_time id annotator {columns}", *([n, 1, *row] for n, row in enumerate(cells)))


def test_label_studio_an_answer_left_unchanged_in_a_copy_still_votes(write):
    files = [write(f"{name}.json", project([choice("a")])) for name in ("ana", "bo")]
    assert votes_of(files, annotator="@file") == ["1/ana/a", "1/bo/a"]
    assert cv.read(files).dropped == {"exported twice": 1}
    sheets = [write(f"{name}.csv", flat("pic q", [1, 1, "/data/1.png", "a"])) for name in ("cy", "di")]
    assert votes_of(sheets, annotator="@file") == ["1/cy/a", "1/di/a"]


def test_label_studio_nothing_ticked_is_a_no(write):
    full = write("e.json", project([choice("a", "b")], [], [choice("z", name="other")], [choice("b")]))
    cells = [{"choices": ["a", "b"]}, None, None, "b"]
    sheet = write("e.csv", flat("q", *([1, n, cell] for n, cell in enumerate(cells))))
    assert labels_of(full, label="q=b") == labels_of(sheet, label="q=b") == ["yes", "no", "no", "yes"]
    lone = write("lone.json", project([choice("spam")], []))
    assert labels_of(lone, **advice(warning_about("nothing ticked", lone))) == ["yes", "no"]


def test_label_studio_choices_per_entry_of_a_list(write):
    first = [choice("a", item_index=0), choice("b", item_index=1), choice("fine", name="whole")]
    path = write("e.json", project(first, [choice("a", item_index=1)], data={"pages": ["p", "q", "r"]}))
    assert votes_of(path, label="q") == ["1 | 0/0/a", "1 | 1/0/b", "1 | 1/1/a"]
    assert labels_of(path, label="q=b") == ["no", "no", "yes", "no", "no", "no"]
    assert (votes_of(path, label="whole"), cv.read(path, label="whole").n_items) == (["1/0/fine"], 1)
    sheet = flat("pages q", [1, 1, ["p", "q"], ["a", "b"]], [1, 2, ["p", "q"], "a"])
    refuses(write("e.csv", sheet), "item_index", label="q=a")
    without_list = flat("q", [1, 1, ["a", "b", "a"]], [1, 2, ["b", "a"]])
    refuses(write("e.csv", without_list), "item_index", label="q=a")


def boxes(*places):
    return [{"x": x, "y": 0, "rectanglelabels": ["car"]} for x in places]


def test_label_studio_flat_choices_about_regions(write):
    several = write("a.csv", flat("box q", [1, 1, boxes(1, 2), ["a", "b"]], [1, 2, boxes(1), "a"]))
    for label in (None, "q", "q=a"):
        refuses(several, "one per region", label=label)
    refuses(single := write("b.csv", flat("box q", [1, 1, boxes(1), "a"], [1, 2, boxes(5), "b"])), "Export as JSON")
    assert "about the task" in str(warning_about("one per region", single, label="q"))
    whole = write("c.csv", flat("box q", [1, 1, boxes(1, 2), "a"], [1, 2, None, "a"]))
    assert labels_of(whole) == ["a", "a"]


@pytest.mark.parametrize("comments", [(None, "hm"), ("not sure at all", 'it says {"a": b}'), ('{"a": b}', None)])
def test_comments_do_not_stand_in_for_unanimous_votes(write, comments):
    rows = [
        [n, who, f"the text of {n}", "ab"[n], comments[who] and f"{comments[who]}{n}"] for n in (0, 1) for who in (0, 1)
    ]
    for path in (
        write("e.csv", flat("body q why", *rows)),
        write("f.csv", table("_unit_id _worker_id body q why", *rows)),
    ):
        refuses(path, r": 'q', 'why'\.", code="several-questions")
        assert labels_of(path, label="q") == ["a", "a", "b", "b"]


def test_label_studio_an_id_in_the_data_does_not_merge_tasks(write):
    rows = [[doc, who, line, "ab"[who]] for doc, line in ((7, "s1"), (7, "s2"), (8, "s3")) for who in (0, 1)]
    path = write("e.csv", flat("line q", *rows))
    assert following_advice(path) == [f"s{n}/{who}/{'ab'[who]}" for n in (1, 2, 3) for who in (0, 1)]
    apart = [[7, who, f"https://example.org/{who // 2}", "ab"[who % 2]] for who in range(4)]
    assert len({vote.rsplit("/", 2)[0] for vote in following_advice(write("f.csv", flat("pic q", *apart)))}) == 2


def test_label_studio_a_second_attempt_is_not_another_task(write):
    rows = [[1, 1, "t", "a", "n1"], [1, 1, "t", "b", "n2"], [1, 2, "t", "b", "n3"], [2, 1, "u", "a", "n4"]]
    assert labels_of(write("e.csv", flat("text q note", *rows)), label="q") == ["b", "b", "a"]


def test_label_studio_nested_choices_are_paths(write):
    paths = [["bird", "owl"], ["bird"], ["fish", "cod"]]
    full = write("e.json", project(*([choice(path)] for path in paths)))
    sheet = write("e.csv", flat("q", *([1, n, path] for n, path in enumerate(paths))))
    assert labels_of(full) == labels_of(sheet) == ["bird / owl", "bird", "fish / cod"]
    assert following_advice(write("m.json", project([choice(*paths[:2])], [choice(paths[1])]))) == ["1/0/yes", "1/1/no"]
    refuses(write("ticks.csv", flat("q", [1, 1, ["a", "b"]], [1, 2, ["b"]])), code="several-labels")


def toloka(*cells, gold=""):
    rows = (["x", cell, gold, f"w{n}"] for n, cell in enumerate(cells))
    return table("INPUT:t OUTPUT:q GOLDEN:q ASSIGNMENT:worker_id", *rows, separator="\t")


def test_toloka_arrays_are_multiple_selections(write):
    path = write("a.tsv", toloka('red,"old, worn"', "red", "old\\, worn,blue", gold="blue,red"))
    assert following_advice(path) == ["x/w0/yes", "x/w1/yes", "x/w2/no"]
    assert labels_of(path, label="q=old, worn") == ["yes", "no", "yes"]
    assert gold_of(cv.read(path, label="q=blue")) == {"x": "yes"}
    assert labels_of(write("n.tsv", toloka("1,200", "1", "200")), label="q=200") == ["yes", "no", "yes"]
    ticks = write("t.tsv", toloka('{"a":true\\,"b":false}', '{"a":false,"b":true}'))
    assert labels_of(ticks) == ["a", "b"]


def test_toloka_commas_that_are_not_arrays(write):
    for classes in (["yes, but", "no"], ["over 1,000", "under 1,000"]):
        assert labels_of(write("a.tsv", toloka(*classes))) == classes
    assert labels_of(write("b.tsv", toloka("0,5", "1")), classes=["0,5", "1"]) == ["0,5", "1"]
    refuses(write("c.tsv", toloka('{"x":1\\,"y":2},{"x":3\\,"y":4}', '{"x":1\\,"y":2}')), "drawings")
    refuses(write("d.tsv", toloka("true,false,true", "false,false,true")), "each position")


def test_appen_json_lists_are_multiple_selections(write):
    def report(*cells):
        rows = ([1, f"w{n}", cell, '["b"]'] for n, cell in enumerate(cells))
        return write("f.csv", table("_unit_id _worker_id q q_gold", *rows))

    path = report('["a","b"]', '["b", "c"]', "[]", '["b"]')
    assert following_advice(path) == ["1/w0/yes", "1/w1/yes", "1/w2/no", "1/w3/yes"]
    assert gold_of(cv.read(path, label="q=a")) == {"1": "no"}
    assert labels_of(report('["a"]', '["b"]', "[unsure]")) == ["a", "b", "[unsure]"]


def hub_record(name, **questions):
    record = {"id": name}
    for question, values in questions.items():
        users = [f"u{n}" for n in range(len(values))]
        record |= {f"{question}.responses": values, f"{question}.responses.users": users}
        record[f"{question}.responses.status"] = ["submitted"] * len(values)
    return record


@pytest.fixture(params=["jsonl", "parquet"])
def hub(request, write, tmp_path):
    def save(*records):
        if request.param == "jsonl":
            return write("train.jsonl", lines(*records))
        pl.DataFrame(records, infer_schema_length=None).write_parquet(tmp_path / "train.parquet")
        return tmp_path / "train.parquet"

    return save


def test_argilla_nulls_and_text_like_json(hub):
    path = hub(
        hub_record("r", stars=[None, -1, 2], fix=['["cut', None, None]),
        hub_record("s", stars=[3], fix=['{"a": b}']),
        hub_record("t", stars=[None], fix=[None]),
    )
    assert votes_of(path, label="stars") == ["r/u1/-1", "r/u2/2", "s/u0/3"]


def test_argilla_a_ranking_is_no_selection(hub):
    path = hub(hub_record("r", best=[list("abc"), list("cab")], tags=[list("ab"), list("b")]))
    for label in ("best", "best=a"):
        refuses(path, "'best'", "rankings", "'tags'", code="no-classes", label=label)
    assert following_advice(path) == ["r/u0/yes", "r/u1/no"]


def test_argilla_lists_printed_by_python_are_refused(write):
    rows = ["r", "['a' 'b']", "['u1' 'u2']"]
    refuses(write("p.csv", table("id q.responses q.responses.users", rows)), "JSON or Parquet")


def test_argilla_1_on_the_hub(hub):
    def record(key, *given):
        mood = [{"user_id": user, "value": value, "status": status} for user, value, status in given]
        order = [one | {"value": {"rank": [1, 2], "value": ["p", "q"]}} for one in mood]
        others = {"mood-suggestion": "model", "order-suggestion": None, "external_id": None}
        return {"mood": mood, "order": order, "metadata": json.dumps({"key": key})} | others

    path = hub(
        record("k", ("a", "x", "submitted"), ("b", "y", "draft")), record("l", ("b", "y", "submitted")), record("m")
    )
    assert votes_of(path, item="key") == ["k/a/x", "l/b/y"]
    assert (cv.read(path).n_items, cv.read(path).dropped) == (3, {"draft": 1})
    refuses(path, "rankings", label="order")


def zooniverse(*values):
    rows = ([n, f"u{n}", 7, "4.1", json.dumps([{"task": "T2", "value": value}]), 5] for n, value in enumerate(values))
    return table("classification_id user_name workflow_id workflow_version annotations subject_ids", *rows)


def test_zooniverse_the_exporters_failure_is_no_vote(write):
    path = write("c.csv", zooniverse(["fox"], ["owl", "unknown answer label"], ["owl"]))
    assert votes_of(path, label="T2=fox") == ["5/u0/yes", "5/u2/no"]
    assert "left out 1 answer" in str(warning_about("unknown answer label", path))


def menu(title, label=None):
    return {"select_label": title} | ({"option": True, "value": "f3a", "label": label} if label else {})


def test_zooniverse_dropdowns(write):
    single = write("c.csv", zooniverse([menu("Sky", "clear")], [menu("Sky")], [menu("Sky", "grey")]))
    assert (labels_of(single), labels_of(single, label="T2=grey")) == (["clear", "grey"], ["no", "yes"])
    both = zooniverse([menu("Land", "Peru"), menu("Town")], [menu("Land"), menu("Town", "Lima")])
    refuses(path := write("d.csv", both), ": 'T2.Land', 'T2.Town'", code="several-questions")
    assert votes_of(path, label="T2.Town") == ["5/u1/Lima"]
    assert labels_of(path, label="T2=Peru") == ["yes", "no"]


def test_an_option_has_the_spellings_that_a_class_has(write):
    path = write("b.csv", mturk("Answer.q Answer.q1", ["Café|1", "x"], ["cafe\u0301", "x"], ["tea", "y"]))
    assert labels_of(path, label="q=café") == ["yes", "yes", "no"]
    assert labels_of(path, label="q=Café", keep_case=True) == labels_of(path, label="q=1") == ["yes", "no", "no"]


def test_stray_spaces_and_respelled_headers_change_nothing(write):
    assert labels_of(write("e.csv", flat("text q", [1, 1, "a b", "x"], [1, 2, " a\u00a0b ", "y"]))) == ["x", "y"]
    assert labels_of(write("b.csv", packed({"q": "x"}).replace("taskAnswers", "Task Answers"))) == ["x"]
    menus = [task(who, accept=["x"], options=[{"id": name}]) for who, name in (("a", "x"), ("b", "X "))]
    assert labels_of(write("p.jsonl", lines(*menus))) == ["x", "x"]
    refuses(write("c.csv", mturk("Answer.taskAnswers", ["cat"], ['[{"q": "x"}]'])), "line 2 has taskAnswers")


def test_label_studio_files_under_one_user_id_draw_one_warning(write):
    files = [write(f"{name}.csv", flat("q", [1, 1, "a"], [2, 1, name])) for name in "abc"]
    assert "--annotator @file" in with_flags(warning_about("one user id", files))
    assert cv.read(files, annotator="@file").n_annotators == 3
