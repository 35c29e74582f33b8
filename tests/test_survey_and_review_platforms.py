"""Small invented exports of Qualtrics, Google Forms, Labelbox, Langfuse and Potato, with their traps."""

import ast
import csv
import io
import json
import re
import warnings
from datetime import datetime

import pytest
import xlsxwriter
from test_platforms import refuses

import crowdvote as cv
from crowdvote._core.errors import with_flags

pytestmark = pytest.mark.filterwarnings("error::crowdvote.CrowdvoteWarning")


def table(*rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(*rows):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "m/d/yyyy h:mm:ss"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return stream.getvalue()


def votes_of(path, **options):
    return sorted("/".join(map(str, row)) for row in cv.read(path, **options).to_table().rows())


def items_of(path, **options):
    return cv.read(path, **options).item.ids.to_list()


def refusal(path, **options):
    with pytest.raises(cv.InputError) as caught:
        cv.read(path, **options)
    return with_flags(caught.value)


def offered_labels(message):
    return [ast.literal_eval(text) for text in re.findall(r"--label ('[^']*')", message)]


OWN_COLUMNS = [
    ("StartDate", "Start Date", "startDate"),
    ("Status", "Response Type", "status"),
    ("Progress", "Progress", "progress"),
    ("Finished", "Finished", "finished"),
    ("ResponseId", "Response ID", "_recordId"),
]
BIRDS = [(f"Q{n}", f"Which bird sings in clip {n}?", f"QID{n}") for n in (1, 2, 3)]


def qualtrics(columns, *rows):
    names, wordings, ids = zip(*OWN_COLUMNS, *columns, strict=True)
    imports = [json.dumps(one if isinstance(one, dict) else {"ImportId": one}) for one in ids]
    return [names, wordings, imports, *rows]


def sent(name, *cells, status="0", progress="100", finished="1"):
    return ["2025-02-03 10:00:00", status, progress, finished, f"R_{name}", *cells]


SONGS = qualtrics(
    [
        ("Q9", "Do you consent to take part?", "QID9"),
        *BIRDS,
        ("Q3_4_TEXT", "Which bird sings in clip 3? - Other - Text", "QID3_4_TEXT"),
        ("Q8_First Click", "Timing - First Click", "QID8_FIRST_CLICK"),
        ("Q8_Click Count", "Timing - Click Count", "QID8_CLICK_COUNT"),
        ("Q1_DO", "Which bird sings in clip 1? - Display Order", "QID1_DO"),
        ("PID", "PID", "PID"),
    ],
    sent("a", "yes", "wren", "tit", "wren", "", "1.5", "1", "1|2", "ana"),
    sent("b", "yes", "wren", "tit", "tit", "wren", "2.5", "1", "2|1", "bo"),
    sent("c", "yes", "tit", "tit", "tit", "", "1", "1", "1|2", "me", status="Survey Preview"),
    sent("d", "yes", "tit", "tit", "tit", "", "1", "1", "1|2", "bot", status="8"),
    sent("e", "yes", "tit", "", "", "", "1", "1", "1|2", "cy", progress="40", finished="False"),
)
SONG_VOTES = ["Q1/R_a/wren", "Q1/R_b/wren", "Q2/R_a/tit", "Q2/R_b/tit", "Q3/R_a/wren", "Q3/R_b/tit"]


@pytest.mark.parametrize(
    "content",
    [
        table(*SONGS),
        table(*SONGS, separator="\t").encode("utf-16"),
        "Bird study\r\n\r\n" + table(*SONGS, separator=";"),
        workbook(*SONGS[:2], *SONGS[3:]),
    ],
    ids=["csv", "utf-16 tsv", "title", "xlsx"],
)
def test_qualtrics_keeps_only_the_choices_of_finished_responses(write, content):
    path = write("survey", content)
    assert votes_of(path) == SONG_VOTES
    assert cv.read(path).dropped == {"preview": 1, "spam": 1, "unfinished": 1}


def test_qualtrics_columns_can_be_named(write):
    path = write("s.csv", table(*SONGS))
    assert votes_of(path, annotator="pid", label="Q1,Q2") == ["Q1/ana/wren", "Q1/bo/wren", "Q2/ana/tit", "Q2/bo/tit"]
    assert votes_of(path, label="which bird*") == votes_of(path, item="Q1,Q2,Q3") == SONG_VOTES
    assert "no column fits 'Q77'" in refusal(path, label="Q77")


def test_qualtrics_legacy_header(write):
    text = table(
        ["V1", "V2", "V7", "V8", "V10", "Q1_1", "Q1_2", "LocationLatitude", ""],
        ["ResponseID", "ResponseSet", "Status", "StartDate", "Finished", "Rate-clip 1", "Rate-clip 2", "Latitude", ""],
        ["R_a", "Default", "0", "2015-01-01 10:00:00", "1", "1", "2", "1", ""],
        ["R_b", "Default", "0", "2015-01-01 10:00:00", "1", "1", "1", "1", ""],
        ["R_c", "Default", "1", "2015-01-01 10:00:00", "1", "2", "2", "1", ""],
    )
    assert votes_of(write("s.csv", text)) == ["Q1_1/R_a/1", "Q1_1/R_b/1", "Q1_2/R_a/2", "Q1_2/R_b/1"]


def test_qualtrics_questions_on_one_numeric_scale_are_not_pooled(write):
    columns = [(f"{n}_Q{q}", f"Is text {n} {what}?", f"{n}_QID{q}") for n in (1, 2) for q, what in enumerate("xy")]
    path = write("s.csv", table(*qualtrics(columns, sent("a", *"1221"), sent("b", *"1212"))))
    labels = offered_labels(refusal(path))
    assert [items_of(path, label=label) for label in labels] == [["1_Q0", "2_Q0"], ["1_Q1", "2_Q1"]]


def test_qualtrics_warns_of_a_column_that_only_shares_the_codes(write):
    rows = qualtrics([*BIRDS, ("Q4", "Do you keep birds?", "QID4")], sent("a", *"1231"), sent("b", *"1222"))
    with pytest.warns(cv.CrowdvoteWarning, match="left out 'Q4'"):
        assert items_of(write("s.csv", table(*rows))) == ["Q1", "Q2", "Q3"]


def test_qualtrics_ticked_boxes_joined_or_split(write):
    joined = qualtrics(BIRDS[:2], sent("a", "wren,tit", "tit"), sent("b", "wren", "tit"))
    boxes = [
        (f"Q{n}_{k}", f"Which bird sings in clip {n}? - {bird}", {"ImportId": f"QID{n}", "choiceId": str(k)})
        for n in (1, 2)
        for k, bird in enumerate(("wren", "tit"), 1)
    ]
    for rows in (joined, qualtrics(boxes, sent("a", "1", "1", "", "1"), sent("b", "1", "", "0", "1"))):
        path = write("s.csv", table(*rows))
        (label,) = offered_labels(refusal(path))
        assert votes_of(path, label=label) == ["Q1/R_a/yes", "Q1/R_b/no", "Q2/R_a/yes", "Q2/R_b/yes"]


def test_qualtrics_with_one_item_per_response(write):
    rows = qualtrics([BIRDS[0], ("clip", "clip", "clip")], sent("a", "wren", "c1"), sent("b", "tit", "c1"))
    path = write("s.csv", table(*rows))
    assert "--item" in refusal(path)
    assert votes_of(path, item="clip") == ["c1/R_a/wren", "c1/R_b/tit"]


def test_qualtrics_with_nothing_finished(write):
    rows = qualtrics(BIRDS, sent("a", *"121", status="1"))
    assert "no finished responses; preview: 1" in refusal(write("s.csv", table(*rows)))


def form(header, *rows, time="Timestamp", stamp="2025/03/04 9:15:0{} PM GMT+1"):
    return table([time, *header], *([stamp.format(number), *row] for number, row in enumerate(rows)))


@pytest.mark.parametrize(
    ("time", "stamp"),
    [
        ("Timestamp", "3/4/2025 21:15:0{}"),
        ("Zeitstempel", "04.03.2025 21:15:0{}"),
        ("タイムスタンプ", "2025/03/04 21:15:0{}"),
        ("Muhuri wa muda", "2025/03/04 9:15:0{} alasiri GMT+3"),
    ],
)
def test_forms_in_any_language_with_a_grid_an_address_and_a_comment(write, time, stamp):
    header = ["E-Mail", "Reif? [Feige]", "Reif? [Birne]", "Sonst noch etwas?"]
    rows = [
        ["Ana@x.org", "ja", "ja", ""],
        ["bo@x.org", "ja", "nein", "Danke"],
        ["ana@x.org", "nein", "ja", "korrigiert"],
    ]
    assert votes_of(write("f.csv", form(header, *rows, time=time, stamp=stamp))) == [
        "Reif? [Birne]/ana@x.org/ja",
        "Reif? [Birne]/bo@x.org/nein",
        "Reif? [Feige]/ana@x.org/nein",
        "Reif? [Feige]/bo@x.org/ja",
    ]


def test_forms_sheet_as_a_workbook_with_a_closing_row(write):
    rows = [[datetime(2025, 3, 4, 9, n), *cells] for n, cells in enumerate([(1, 2), (1, 3)])]
    votes = cv.read(write("f.xlsx", workbook(["Timestamp", "Image 1", "Image 2"], *rows, ["Mean", 1, 2.5])))
    assert (len(votes), votes.n_annotators, votes.dropped) == (4, 2, {"no timestamp": 1})


def test_forms_quiz_scores_are_not_items(write):
    header = ["Total score", *(f"Leaf {n}?{end}" for n in (1, 2) for end in ("", " [Score]", " [Feedback]"))]
    rows = [
        ["2.00 / 2", "oak", "1.00 / 1", "", "elm", "1.00 / 1", ""],
        ["1.00 / 2", "oak", "1.00 / 1", "", "oak", "0.00 / 1", "no"],
    ]
    votes = cv.read(write("f.csv", form(header, *rows)))
    assert (votes.item.ids.to_list(), votes.classes) == (["Leaf 1?", "Leaf 2?"], ["elm", "oak"])


def test_forms_whose_titles_are_the_items(write):
    texts = ["The soup was cold", "I waited 2 hours", "I waited 3 hours", "Lovely staff", "Never again", "Fine"]
    rows = [["Ana", "31", *"nnpppn"], ["Bo", "45", *"nnnpnp"]]
    assert items_of(write("f.csv", form(["Name", "Your age", *texts], *rows))) == texts


def test_forms_keep_an_item_of_a_class_that_no_other_has(write):
    texts = ["The soup was cold", "Buy cheap pills here", "We will come back", "It was all right"]
    assert items_of(write("f.csv", form(texts, "nspp", "nspn"))) == texts
    with pytest.warns(cv.CrowdvoteWarning, match="left out 'It was all right'"):
        assert items_of(write("f.csv", form(texts, "npps", "npns"))) == texts[:3]


def test_forms_with_a_comment_on_each_item(write):
    header = [f"Post {n}: {what}?" for n in (1, 2, 3) for what in ("tone", "why")]
    rows = [["calm", "polite", "rude", "", "spam", "an ad"], ["calm", "", "calm", "a joke", "spam", "sells"]]
    assert items_of(write("f.csv", form(header, *rows))) == header[::2]


@pytest.mark.parametrize(
    "header",
    [
        [f"Post {n} [{what}]" for n in (1, 2) for what in ("fluent", "true")],
        [f"Is it {what}? {text}" for text in ("Cats bark", "Rain is wet") for what in ("fluent", "true")],
    ],
)
def test_forms_with_two_questions_offer_each(write, header):
    path = write("f.csv", form(header, ["yes", "no", "yes", "yes"], ["no", "no", "yes", "yes"]))
    assert [items_of(path, label=label) for label in offered_labels(refusal(path))] == [header[::2], header[1::2]]


@pytest.mark.parametrize("separator", [";", ", "])
def test_forms_check_boxes(write, separator):
    path = write("f.csv", form(["Post 1", "Post 2"], [f"rude{separator}spam", "spam"], ["rude", "spam"]))
    refuses(path, "'rude', 'spam'", code="several-labels")
    assert [vote.rpartition("/")[2] for vote in votes_of(path, label="Post*=rude")] == ["yes", "yes", "no", "no"]


def test_forms_option_with_a_comma_is_one_class(write):
    path = write("f.csv", form(["Post 1", "Post 2"], ["Yes, surely", "No, never"], ["Yes, surely", "Yes, surely"]))
    assert cv.read(path).classes == ["No, never", "Yes, surely"]


def test_a_form_sent_once_per_item_is_not_read_sideways(write):
    header = ["Username", "What did you hear?", "Is it loud?", "Is it clear?", "Is it long?"]
    rows = [[f"{who}@x.org", clip, "yes", "no", "no" if who == "a" else "yes"] for who in "ab" for clip in "pq"]
    path = write("f.csv", form(header, *rows))
    assert "--item 'What did you hear?'" in refusal(path)
    assert votes_of(path, item=header[1], label="Is it long?")[:2] == ["p/a@x.org/no", "p/b@x.org/yes"]


def test_forms_without_addresses_keep_files_apart(write):
    paths = [write(f"{name}.csv", form(["Post 1", "Post 2"], ["x", "y"], ["x", "x"])) for name in "ab"]
    assert cv.read(paths).n_annotators == 4


@pytest.mark.parametrize(
    "text",
    [
        form(["item", "annotator", "label"], ["1", "a", "x"], ["1", "b", "y"]),
        form(["rater 1", "rater 2", "rater 3"], "xyx", "yyx"),
        form(["ana", "bo", "cy"], "xyx", "yyx", time="timestamp", stamp="2025-03-04 09:15:0{}"),
        table(["instance_id", "user_id", "label", "meta.source"], *(["1", who, who, "source"] for who in "ab")),
        table(["item", "annotator", "label", "name", "source"], *(["1", who, who, "tone", "API"] for who in "ab")),
        table(
            ["ResponseId", "StartDate", "Finished", "item", "rater", "label"],
            *([f"R_{who}", "2025-01-01", "1", "1", who, who] for who in "ab"),
        ),
    ],
)
def test_plain_tables_are_not_taken_for_exports(write, text):
    try:
        with warnings.catch_warnings(action="ignore"):
            told = " ".join(cv.read(write("t.csv", text)).notes)
    except cv.InputError as error:
        told = str(error)
    assert not re.search("Qualtrics|Google|Potato|Langfuse|Each row is an annotator|share their choices", told)


def test_a_doubtful_form_can_be_stated(write):
    path = write("f.csv", form(["fig", "pear", "plum"], "xyx", "yyx", stamp="3/4/2025 21:15:0{}"))
    with pytest.warns(cv.CrowdvoteWarning, match="Google Form"):
        cv.read(path)
    assert items_of(path, format="google-forms") == ["fig", "pear", "plum"]


def score(trace, author, text, value=0, **others):
    kind = "NUMERIC" if text is None else "BOOLEAN" if text in ("True", "False") else "CATEGORICAL"
    fixed = {"traceId": trace, "observationId": None, "name": "fit", "source": "ANNOTATION", "authorUserId": author}
    fixed |= {"dataType": kind, "value": value, "stringValue": text, "userId": "customer"} | others
    return {"id": "-".join(map(str, fixed.values()))} | fixed


def as_csv(records, cell=lambda value: value):
    return table(list(records[0]), *(map(cell, record.values()) for record in records))


SCORES = [
    score("t1", "a", "good"),
    score("t1", "b", "poor"),
    score("t1", "a", "poor", observationId="o1"),
    score("t1", None, "good", source="EVAL"),
    score("t2", "a", None, 0, name="stars"),
    score("t2", "b", None, 4.0, name="stars"),
    score("t2", "a", "False", 0, name="safe"),
    score("t2", "b", "True", 1, name="safe"),
    score("t2", "b", "Too long", name="remark", dataType="TEXT"),
]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"data": SCORES, "meta": {"page": 1, "totalItems": 9}}),
        lines(*SCORES),
        lines(*({re.sub("[A-Z]", lambda x: "_" + x[0].lower(), key): one[key] for key in one} for one in SCORES)),
        json.dumps([{"id": "t", "name": "chat", "scores": SCORES}]),
        as_csv(SCORES),
        as_csv(SCORES, json.dumps),
    ],
    ids=["api", "jsonl", "sdk", "trace", "csv", "csv of json"],
)
def test_langfuse_scores_of_each_type(write, text):
    path = write("scores", text)
    refuses(path, r": 'fit', 'stars', 'safe'\.", code="several-questions")
    assert votes_of(path, label="fit") == ["t1/a/good", "t1/b/poor", "t1/o1/a/poor"]
    assert votes_of(path, label="stars") == ["t2/a/0", "t2/b/4"]
    assert votes_of(path, label="safe") == ["t2/a/False", "t2/b/True"]
    assert cv.read(path, label="fit").dropped == {"evaluator's score": 1, "other score": 4, "text score": 1}


def test_langfuse_version_3(write):
    fixed = {"name": "fit", "source": "ANNOTATION", "dataType": "CATEGORICAL"}
    subject = {"kind": "observation", "id": "o", "traceId": "t"}
    scores = [fixed | {"id": who, "authorUserId": who, "value": text} for who, text in (("a", "2"), ("b", "good"))]
    assert votes_of(write("s.json", lines(*(one | {"subject": subject} for one in scores)))) == [
        "t/o/a/2",
        "t/o/b/good",
    ]
    assert "'subject'" in refusal(write("s.json", json.dumps({"data": scores[1:]})))


def test_langfuse_pages(write):
    first = write("1.json", json.dumps({"data": SCORES[:2], "meta": {"totalItems": 3}}))
    with pytest.warns(cv.CrowdvoteWarning, match="2 of 3 scores"):
        cv.read(first)
    votes = cv.read([first, write("2.json", json.dumps({"data": SCORES[1:3]}))])
    assert (len(votes), votes.dropped) == (3, {"exported twice": 1})


def test_langfuse_judges_named_in_metadata(write):
    scores = [score("t", None, text, source="API", metadata={"judge": text[0]}) for text in ("good", "poor")]
    path = write("s.jsonl", lines(*scores))
    assert "--annotator" in refusal(path)
    assert votes_of(path, annotator="judge") == ["t/g/good", "t/p/poor"]


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([score("t", None, "good"), score("t", None, "poor")], "do not name their authors"),
        ([score("t", "a", "good"), score("t", "b", None, 1)], "different types"),
        ([score("t", who, None, dataType="CATEGORICAL") for who in "ab"], "without its stringValue"),
    ],
)
def test_langfuse_refusals(write, scores, cause):
    assert cause in refusal(write("s.jsonl", lines(*scores)))


def radio(answer, name="kind", inner=()):
    return {"name": name, "radio_answer": {"name": answer, "value": answer.lower(), "classifications": list(inner)}}


def label(who, *classifications, reviews=(), **performance):
    return {
        "id": who,
        "label_details": {"created_by": who, "reviews": list(reviews)},
        "performance_details": {"skipped": False} | performance,
        "annotations": {"objects": [{"name": "box"}], "classifications": list(classifications)},
    }


def data_row(name, **projects):
    by_id = {f"id-{key}": {"name": key, "labels": labels} for key, labels in projects.items()}
    return {"data_row": {"id": name, "global_key": f"{name}.png"}, "projects": by_id}


def test_labelbox_skips_reviews_and_benchmarks(write):
    note = {"name": "note", "text_answer": {"content": "blurred"}}
    first = [
        label("a", radio("Oak"), note),
        label("b", skipped=True),
        label("c", radio("Elm"), reviews=[{"action": "Reject"}]),
    ]
    second = [label("a", radio("Oak"), benchmark_reference_label="boss"), label("boss", radio("Oak"))]
    path = write("e.ndjson", lines(data_row("d1", p=first), data_row("d2", p=second), data_row("d3", p=[])))
    assert votes_of(path, item="global_key") == ["d1.png/a/Oak", "d2.png/a/Oak"]
    votes = cv.read(path)
    assert votes.dropped == {"skipped": 1, "rejected": 1, "benchmark, used as gold": 1}
    assert (votes.n_items, votes.classes[votes.gold[1]]) == (3, "Oak")


def test_labelbox_checklists_and_nested_questions(write):
    flaws = {"name": "flaws", "checklist_answers": [{"name": "rot"}, {"name": "moss"}]}
    labels = [label("a", flaws, radio("Oak", inner=[radio("old", "age")])), label("b", radio("Elm"))]
    path = write("e.ndjson", lines(data_row("d", p=labels)))
    assert "'flaws', 'kind', 'kind / Oak / age'" in refusal(path)
    refuses(path, "'flaws'", code="several-labels", label="flaws")
    assert votes_of(path, label="flaws=moss") == ["d/a/yes", "d/b/no"]
    assert votes_of(path, label="kind / Oak / age") == ["d/a/old"]


def test_labelbox_projects_are_joined_only_on_request(write):
    path = write("e.ndjson", lines(data_row("d", pilot=[label("a", radio("Oak"))], main=[label("b", radio("Elm"))])))
    assert "'pilot/kind', 'main/kind'" in refusal(path)
    assert votes_of(path, label="main/kind") == ["d/b/Elm"]
    assert cv.read(path, label="main/kind").dropped == {"other project": 1}
    with pytest.warns(cv.CrowdvoteWarning, match="joined the projects"):
        assert votes_of(path, label="kind") == ["d/a/Oak", "d/b/Elm"]


def test_labelbox_older_export(write):
    answers = {"classifications": [{"title": "kind", "answer": {"title": "Oak"}}]}
    records = [{"DataRow ID": "d", "Created By": who, "Label": given} for who, given in (("a", answers), ("b", "Skip"))]
    votes = cv.read(write("e.json", json.dumps(records)))
    assert (votes.classes, votes.dropped) == (["Oak"], {"skipped": 1})


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (data_row("d", p=[{"annotations": {"classifications": [radio("Oak")]}}]), "with label details"),
        (data_row("d"), "no labels"),
        (data_row("d", p=["Oak"]), "not laid out as a Labelbox export"),
        (data_row("d", p=[label("a", radio("Oak") | {"message_id": "1"})]), "no answer that is a class"),
        (data_row("d", p=[label("a", radio("Oak"), radio("Elm"))]), "twice"),
        (data_row("d", p=json.loads("[" * 70 + "]" * 70)), "levels deep"),
    ],
)
def test_labelbox_refusals(write, record, cause):
    assert cause in refusal(write("e.ndjson", lines(record)))


POTATO = {
    "a": {"mood": {"glad": "glad"}, "stars": {"2.5": "2.5"}, "tags": {"x": "x", "y": "y"}, "rate": {"style": "good"}},
    "b": {"mood": {"sad": "sad", "free_response": "hm"}, "stars": {"4": "4"}, "why": {"text_box": "long"}},
}


def potato_table(user, join, users, separator):
    rows = [
        {"instance_id": "i", user: who}
        | {scheme + join + key: one[key] for scheme, one in given.items() for key in one}
        for who, given in users.items()
    ]
    names = list({name: 0 for row in rows for name in row})
    return table(names, *([row.get(name) for name in names] for row in rows), separator=separator)


@pytest.mark.parametrize(
    "text",
    [
        potato_table("user_id", ".", POTATO, ","),
        potato_table("user", ":::", POTATO, "\t"),
        lines(*({"instance_id": "i", "user_id": who, "labels": one, "spans": {}} for who, one in POTATO.items())),
    ],
    ids=["csv", "old tsv", "jsonl"],
)
def test_potato_schemes(write, text):
    path = write("annotations", text)
    refuses(path, r": 'mood', 'stars', 'tags', 'rate.style'\.", code="several-questions")
    assert votes_of(path, label="mood") == ["i/a/glad", "i/b/sad"]
    assert votes_of(path, label="stars") == ["i/a/2.5", "i/b/4"]
    assert votes_of(path, label="tags=y") == ["i/a/yes", "i/b/no"]
    assert votes_of(path, label="rate.style") == ["i/a/good"]


def test_potato_version_1_stores_shortcuts_and_names_users_by_folder(write):
    users = {
        "a": {"mood": {"glad": "1"}, "scale": {"scale_10": "0"}, "pick": {"select-one": "7"}},
        "b": {"mood": {"sad": "2"}, "scale": {"scale_2": "2"}, "pick": {"select-one": "8"}},
    }
    entries = [
        write(f"{who}/annotated_instances.jsonl", lines({"id": "i", "label_annotations": one, "span_annotations": []}))
        for who, one in users.items()
    ]
    for path in (entries, write("all.tsv", potato_table("user", ":::", users, "\t"))):
        assert votes_of(path, label="mood") == ["i/a/glad", "i/b/sad"]
        assert votes_of(path, label="scale") == ["i/a/10", "i/b/2"]
        assert votes_of(path, label="pick") == ["i/a/7", "i/b/8"]


def test_potato_names_a_stray_cell(write):
    rows = [["i", who, "glad", ""] for who in "abc"] + [["i", "d", "", "maybe"]]
    path = write("a.csv", table(["instance_id", "user_id", "mood.glad", "mood.sad"], *rows))
    assert "line 5 has 'maybe' for the option 'sad'" in refusal(path)


def test_potato_state_files(write):
    def state(who, mood):
        labels = {"i": [[{"schema": "mood", "name": mood}, mood]]}
        return write(f"{who}/user_state.json", json.dumps({"user_id": who, "instance_id_to_label_to_value": labels}))

    assert votes_of([state("a", "glad"), state("b", "sad")]) == ["i/a/glad", "i/b/sad"]


def test_potato_final_answer_and_machines(write):
    header = ["instance_id", "user_id", "annotator_origin", "mood.glad", "mood.sad", "mood"]
    path = write("a.csv", table(header, ["i", "a", "human", "glad", "sad", "sad"], ["i", "m", "llm", "glad", "", ""]))
    assert votes_of(path) == ["i/a/sad", "i/m/glad"]
    assert any("'m', which Potato marks as machines" in note for note in cv.read(path).notes)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("qualtrics", "ResponseId"),
        ("google-forms", "what the items are"),
        ("labelbox", "exports JSON"),
        ("langfuse", "lacks 'name'"),
        ("potato", "instance_id"),
    ],
)
def test_a_stated_platform_that_does_not_fit(write, name, cause):
    assert cause in refusal(write("t.csv", "item,annotator,label\n1,a,x\n1,b,y\n"), format=name)


def test_rayyan_decisions_are_inside_the_notes(write):
    rows = [
        ["key", "title", "notes"],
        [
            "rayyan-1",
            "Newts",
            'Cited by 2 | RAYYAN-INCLUSION: {"Lê, A."=>"Included", "bo" => "Maybe"} | RAYYAN-LABELS: x',
        ],
        ["rayyan-2", "Toads", 'RAYYAN-INCLUSION: {"bo"=>"Included"} | RAYYAN-INCLUSION: {"bo"=>"Excluded"}'],
        ["rayyan-3", "Frogs", ""],
    ]
    path = write("articles.csv", table(*rows))
    assert votes_of(path) == ["rayyan-1/Lê, A./Included", "rayyan-1/bo/Maybe", "rayyan-2/bo/Excluded"]
    assert (cv.read(path).n_items, cv.read(path).dropped) == (3, {"earlier screening": 1})
    refuses(write("cut.csv", table(*rows, ["rayyan-4", "Eels", 'RAYYAN-INCLUSION: {"bo"=>"Inc'])), "line 5")


def test_potato_shortcut_keys_are_choices_and_a_full_grid_is_not(write):
    head = ["instance_id", "user_id", "pet.cat", "pet.dog"]
    path = write("a.csv", table(head, [1, "ann", 1, ""], [1, "bob", "", 2], [2, "ann", "", "dog"]))
    assert votes_of(path) == ["1/ann/cat", "1/bob/dog", "2/ann/dog"]
    grid = [[{"schema": "q", "name": row}, value] for row, value in (("fluent", "3"), ("true", "4"))]
    state = {"user_id": "ann", "instance_id_to_label_to_value": {"1": grid, "2": grid}}
    assert votes_of(write("user_state.json", lines(state)), label="q.fluent") == ["1/ann/3", "2/ann/3"]


def test_potato_folder_is_read_without_its_other_files(tmp_path):
    for user in ("ann", "bob"):
        (folder := tmp_path / "out" / user).mkdir(parents=True)
        record = {"id": "a", "label_annotations": {"pet": {"cat": "1"}}, "span_annotations": {}}
        (folder / "annotated_instances.jsonl").write_text(lines(record))
        (folder / "annotation_order.txt").write_text("a\n")
    (tmp_path / "out/annotated_instances.tsv").write_text("user\tinstance_id\tpet:::cat\nann\ta\t1\nbob\ta\t1\n")
    (tmp_path / "out/task_assignment.json").write_text('{"assigned": {}}')
    assert (votes_of(tmp_path / "out"), cv.read(tmp_path / "out").dropped) == (["a/ann/cat", "a/bob/cat"], {})


@pytest.mark.parametrize(
    ("history", "changed", "counts"),
    [("Reject Move", 0, False), ("Approve Reject", 0, False), ("Reject Approve", 0, True), ("Reject", 5, True)],
)
def test_labelbox_rejection_in_the_workflow(write, history, changed, counts):
    def row(name, steps):
        details = {"created_by": "ann", "content_last_updated_at": f"202{changed}"}
        answer = {"classifications": [{"name": "pet", "radio_answer": {"name": "cat"}}]}
        steps = [{"action": action, "created_at": f"202{n}"} for n, action in enumerate(steps, 1)][::-1]
        project = {"labels": [{"label_details": details, "annotations": answer}]}
        return {"data_row": {"id": name}, "projects": {"p": project | {"project_details": {"workflow_history": steps}}}}

    assert len(cv.read(write("e.ndjson", lines(row("a", []), row("b", history.split()))))) == 1 + counts


def test_langfuse_warns_until_a_page_has_no_cursor(write):
    def page(name, **meta):
        score = {"name": "pet", "source": "ANNOTATION", "dataType": "CATEGORICAL", "value": "cat", "authorUserId": "a"}
        return write(
            f"{name}.json", lines({"meta": meta, "data": [score | {"subject": {"kind": "trace", "id": name}}]})
        )

    pages = [page("a", cursor="x" * 300), page("b", cursor="y"), page("c", cursor=None)]
    for some in (pages[:1], pages[:2]):
        with pytest.warns(cv.CrowdvoteWarning, match="cursor"):
            cv.read(some)
    assert len(cv.read(pages)) == 3


def test_qualtrics_old_check_boxes_are_told_from_a_grid(write):
    birds = list(enumerate(("wren", "blue-tit"), 1))
    boxes = [(f"Q{n}_{k}", f"Who sings in clip {n}?-{bird}", f"QID{n}-{k}") for n in (1, 2) for k, bird in birds]
    path = write("s.csv", table(*qualtrics(boxes, sent("a", "1", "1", "", "1"), sent("b", "1", "", "", "1"))))
    assert votes_of(path, label="answer=blue-tit") == ["Q1/R_a/yes", "Q1/R_b/no", "Q2/R_a/yes", "Q2/R_b/yes"]
    grid = write("g.csv", table(*qualtrics(boxes[:2], sent("a", "1", "2"), sent("b", "1", ""))))
    assert items_of(grid, label="Q1*") == ["Q1_1", "Q1_2"]


def test_qualtrics_coder_and_item_in_embedded_data(write):
    columns = [*BIRDS, ("coder", "coder", "coder"), ("park", "park", "park")]
    answers = ["wren"] * len(BIRDS)
    rows = [sent(who + park, *answers, who, park) for who in "ab" for park in "xyz"]
    assert "'park'" in refusal(write("s.csv", table(*qualtrics(columns, *rows))))
