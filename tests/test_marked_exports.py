"""Small invented exports of spans and boxes, and the files that are written of them."""

import json
import warnings
import zipfile

import pytest
from label_studio_sdk.label_interface import LabelInterface
from test_platforms import lines, table

import crowdvote as cv

TEXT = "👩‍🚒🎉 Ada flew to Oslo 😀"
ADA, OSLO = [5, 8, "PER"], [17, 21, "LOC"]
CAT = [20, 10, 100, 50, "cat"]  # in an image of 200 by 100


def cells(path, **options):
    rows = cv.read(path, **options).to_table().select("item", "annotator", "label").rows()
    return {f"{item}/{who}": json.loads(cell) for item, who, cell in rows}


def code_of(call, *arguments, **options):
    with pytest.raises(cv.CrowdvoteError) as error:
        call(*arguments, **options)
    return error.value.code


def utf16(offset, text=TEXT):
    return len(text[:offset].encode("utf-16-le")) // 2


def span(start, end, label, count=int, **value):
    value = {"start": count(start), "end": count(end), "text": TEXT[start:end], "labels": [label]} | value
    return {"id": f"s{start}", "from_name": "ner", "to_name": "shown", "type": "labels", "value": value}


def rectangle(**value):
    value = {"x": 10, "y": 10, "width": 50, "height": 50, "rotation": 0, "rectanglelabels": ["cat"]} | value
    result = {"id": "r", "from_name": "box", "to_name": "shown", "type": "rectanglelabels", "value": value}
    return result | {"original_width": 200, "original_height": 100}


def studio(*answers, data=None, **last):
    annotations = [{"id": n, "completed_by": n, "result": result} for n, result in enumerate(answers, 1)]
    annotations[-1] |= last
    return json.dumps([{"id": 1, "data": data or {"text": "A title", "body": TEXT}, "annotations": annotations}])


def test_label_studio_offsets_are_checked_against_the_marked_text(write):
    path = write("e.json", studio([span(*OSLO), span(*ADA)], [span(*OSLO, utf16)], [], [], was_cancelled=True))
    assert cells(path) == {"1/1": [ADA, OSLO], "1/2": [OSLO], "1/3": []}
    assert cv.read(path).dropped == {"skipped": 1}
    assert set(cv.aggregate(path).to_table()["text"]) == {TEXT}


@pytest.mark.parametrize("fault", [{"text": "Rome"}, {"end": 99}, {"end": 2}, {"start": "/p[1]"}, {"labels": []}])
def test_a_span_that_cannot_be_placed_is_counted_and_is_no_silence(write, fault):
    faulty = span(*OSLO)
    faulty["value"] |= fault
    path = write("e.json", studio([span(*ADA), faulty], [faulty], [span(*ADA)]))
    with pytest.warns(cv.CrowdvoteWarning, match="2 marks"):
        assert cells(path) == {"1/1": [ADA], "1/3": [ADA]}


def test_classes_come_first_and_marks_are_asked_for(write):
    choice = {"from_name": "mood", "type": "choices", "value": {"choices": ["glad"]}}
    path = write("e.json", studio([choice, span(*ADA)], [choice, rectangle()]))
    assert cv.read(path).classes == ["glad"]
    assert list(cv.read(path, all_questions=True)) == ["mood"]
    assert cells(path, label="ner") == cells(path, kind="spans") == {"1/1": [ADA], "1/2": []}
    assert cells(path, label="box") == cells(path, kind="boxes") == {"1/1": [], "1/2": [CAT]}
    assert code_of(cv.read, path, label="mood", kind="spans") == "no-marks"
    assert code_of(cv.read, path, label="other") == "no-classes"
    assert code_of(cv.read, write("f.json", studio([span(*ADA)], [rectangle()]))) == "several-questions"


def test_label_studio_ground_truth_and_gold_from_an_export(write):
    votes = write("e.json", studio([span(*ADA)], [span(*ADA)]))
    marked = write("f.json", studio([span(*ADA)], [span(*ADA)], [span(*OSLO)], ground_truth=True))
    empty = write("g.json", studio([span(*ADA)], [span(*ADA)], [], ground_truth=True))
    assert cv.aggregate(marked).to_table()["label"].to_list() == ["LOC"]
    assert cv.aggregate(empty).to_table()["label"].to_list() == [None]
    gold = write("gold.json", studio([span(*OSLO)]))
    assert cv.aggregate(votes, gold=gold).to_table()["label"].to_list() == ["LOC"]


def test_label_studio_boxes_are_percent_and_upright(write):
    polygon = rectangle() | {"from_name": "outline", "type": "polygonlabels", "value": {"points": [[1, 2]]}}
    path = write("e.json", studio([rectangle(), rectangle(rotation=30)], [rectangle(), polygon], data={"u": "a.png"}))
    with pytest.warns(cv.CrowdvoteWarning, match="rotated box: 1"):
        table = cv.aggregate(path).to_table()
    assert table.select("x", "y", "width", "height", "label", "image").rows() == [(*CAT, "a.png")]
    assert code_of(cv.read, path, label="outline") == "unreadable-marks"


def test_label_studio_csv(write):
    rows = [[1, 1, 1, 2, TEXT, json.dumps([span(*OSLO)["value"]])], [1, 2, 2, 2, TEXT, ""]]
    path = write("e.csv", table("id annotator annotation_id lead_time body ner", *rows))
    assert cells(path) == {"1/1": [OSLO], "1/2": []}


@pytest.mark.parametrize(("values", "warns"), [(("news", "news"), True), (("good", "bad"), False)])
def test_a_constant_column_beside_label_studios_spans_draws_a_warning(write, values, warns):
    found = json.dumps([span(*OSLO)["value"]])
    rows = [[task, who, 2 * task + who, 2, value, found] for task, value in enumerate(values) for who in (1, 2)]
    path = write("e.csv", table("id annotator annotation_id lead_time source ner", *rows))
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert cv.read(path).classes == sorted(set(values))
    assert any("the same 'source'" in str(one.message) for one in caught) == warns
    assert cv.aggregate(path, label="ner").items["label"].to_list() == [OSLO[2]] * 2


@pytest.mark.parametrize("count", [utf16, int])
def test_doccano_counts_utf16_unless_the_words_say_otherwise(write, count):
    write("d/ann.jsonl", lines({"id": 1, "text": TEXT, "label": [[count(5), count(8), "PER"]]}))
    entity = {"start_offset": count(17), "end_offset": count(21), "label": "LOC"}
    write("d/bob.jsonl", lines({"id": 1, "text": TEXT, "label": [entity]}, {"id": 2, "text": "No.", "label": []}))
    folder = write("d/admin.jsonl", lines({"id": 1, "text": TEXT, "label": []})).parent
    assert cells(folder) == {"1/ann": [ADA], "1/bob": [OSLO], "2/bob": []}


@pytest.mark.parametrize(
    ("text", "given", "meant"), [("😀我在北京住", [4, 6], [3, 5]), ("a\r\nb\r\nOslo", [4, 8], [6, 10])]
)
def test_doccano_without_spaces_and_with_windows_line_ends(write, text, given, meant):
    entity = {"start_offset": given[0], "end_offset": given[1], "label": "LOC"}
    files = [
        write(f"{who}.jsonl", lines({"id": 1, "text": text, "entities": [entity], "relations": []})) for who in "ab"
    ]
    assert cells(files)["1/a"] == [[*meant, "LOC"]]


def test_doccano_boxes(write):
    drawn = dict(zip(("x", "y", "width", "height", "label"), CAT, strict=True))
    files = [write(f"{who}.jsonl", lines({"id": 1, "filename": "a.png", "bbox": [drawn]})) for who in "ab"]
    assert cells(files) == {"1/a": [CAT], "1/b": [CAT]}


def prodigy(who, view, spans, answer="accept", **task):
    return (
        {"_input_hash": 7, "_task_hash": ord(who), "_session_id": who, "_view_id": view, "answer": answer}
        | task
        | spans
    )


def test_prodigy(write):
    oslo = {"spans": [{"start": 17, "end": 21, "label": "LOC"}]}
    answers = [("a", oslo, "accept"), ("b", {}, "accept"), ("c", {}, "ignore"), ("d", oslo, "reject")]
    path = write("a.jsonl", lines(*(prodigy(who, "ner_manual", *rest, text=TEXT) for who, *rest in answers)))
    assert cells(path) == {"7/a": [OSLO], "7/b": []}
    corners = {"label": "cat", "points": [[20, 10], [20, 60], [120, 60], [120, 10]]}
    rect = corners | {"type": "rect", "x": 20, "y": 10, "width": 100, "height": 50}
    drawn = {"a": [rect], "b": [corners, corners | {"type": "polygon"}]}
    path = write("b.jsonl", lines(*(prodigy(who, "image_manual", {"spans": one}) for who, one in drawn.items())))
    with pytest.warns(cv.CrowdvoteWarning, match="1 mark"):
        assert cells(path) == {"7/a": [CAT], "7/b": [CAT]}


def coco(number=1, **annotation):
    images = [{"id": number + n, "file_name": name, "width": 200, "height": 100} for n, name in enumerate("ab")]
    annotations = [{"id": 1, "image_id": number, "category_id": number, "bbox": CAT[:4]} | annotation]
    return json.dumps({"images": images, "annotations": annotations, "categories": [{"id": number, "name": "cat"}]})


def cvat(shape='<box label="cat" xtl="20" ytl="10" xbr="120.00" ybr="60"/>'):
    images = f'<image name="a" width="200" height="100">{shape}</image><image name="b" width="200" height="100"/>'
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>{images}</annotations>'


def test_coco_and_cvat_match_images_by_name(write, tmp_path):
    expected = {"a/ann": [CAT], "a/bob": [CAT], "b/ann": [], "b/bob": []}
    assert cells([write("ann.json", coco()), write("bob.json", coco(5))]) == expected
    write("x/ann.xml", cvat())
    assert cells(write("x/bob.xml", cvat()).parent) == expected
    for who, name, text in (("ann", "annotations.xml", cvat()), ("bob", "annotations/instances_default.json", coco())):
        with zipfile.ZipFile(tmp_path / f"{who}.zip", "w") as archive:
            archive.writestr(name, text)
    assert cells([tmp_path / "ann.zip", tmp_path / "bob.zip"]) == expected


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (coco(bbox=[1, 1, -5, 5]), "unreadable-marks"),
        (coco(attributes={"rotation": 12.5}), "unreadable-marks"),
        (cvat('<polygon label="cat" points="1,2;3,4;5,1"/>'), "unreadable-marks"),
        (cvat('<box label="cat" xtl="2" ytl="1" xbr="9" ybr="6" rotation="45"/>'), "unreadable-marks"),
        (coco(image_id=9), cv.InputError("").code),
        (cvat()[:-9], cv.InputError("").code),
    ],
)
def test_files_with_no_box_to_read(write, text, code):
    assert code_of(cv.read, write("ann", text)) == code


def test_zooniverse_corners_and_centres(write):
    classic = {"x": 20, "y": 10, "width": 100, "height": 50, "tool": 0, "frame": 0, "tool_label": "cat"}
    newer = {"x_center": 70, "y_center": 35, "width": 100, "height": 50, "toolIndex": 0, "tool_label": "cat"}
    values = {"a": [classic], "b": [newer], "c": [], "d": [classic | {"x": 21}], "e": None}
    rows = [[1, who, 1, 1.1, json.dumps([{"task": "T0", "value": value}]), 9] for who, value in values.items()]
    path = write(
        "z.csv", table("classification_id user_name workflow_id workflow_version annotations subject_ids", *rows)
    )
    assert cells(path) == {"9/a": [CAT], "9/b": [CAT], "9/c": [], "9/d": [[21, *CAT[1:]]]}


def test_mturk_and_sagemaker(write):
    forms = [{"ner": {"entities": found}} for found in ([{"startOffset": 20, "endOffset": 24, "label": "LOC"}], [])]
    rows = [["h", who, TEXT, json.dumps([form])] for who, form in zip("ab", forms, strict=True)]
    path = write("a.csv", table("HITId WorkerId Input.tweet Answer.taskAnswers", *rows))
    assert cells(path) == {"h/a": [OSLO], "h/b": []}
    drawn = [{"left": 20, "top": 10, "width": 100, "height": 50, "label": "cat"}]
    header = "HITId WorkerId Input.u Answer.r.boundingBoxes Answer.r.inputImageProperties.width"
    path = write("b.csv", table(header, ["h", "a", "a.png", json.dumps(drawn), 200], ["h", "b", "a.png", "[]", 200]))
    assert cells(path) == {"h/a": [CAT], "h/b": []}
    annotations = [
        {"workerId": who, "annotationData": {"content": json.dumps(form)}}
        for who, form in zip("ab", forms, strict=True)
    ]
    request = [{"datasetObjectId": "0", "dataObject": {"content": TEXT}, "annotations": annotations}]
    assert list(cells(write("c.json", json.dumps(request))).values()) == [[OSLO], []]


@pytest.mark.parametrize(
    ("result", "tags"),
    [
        (
            span(*OSLO),
            '<Text name="shown" value="$body"/><Labels name="ner" toName="shown"><Label value="LOC"/></Labels>',
        ),
        (
            rectangle(),
            '<Image name="shown" value="$body"/>'
            '<RectangleLabels name="box" toName="shown"><Label value="cat"/></RectangleLabels>',
        ),
    ],
)
def test_predictions_are_what_label_studio_exported(write, tmp_path, result, tags):
    export, config = write("e.json", studio([result], [result])), write("c.xml", f"<View>{tags}</View>")
    for options in ({}, {"label_config": config}):
        cv.write_label_studio(cv.aggregate(export), tmp_path / "tasks.json", export=export, **options)
        [prediction] = json.loads((tmp_path / "tasks.json").read_text("utf-8"))[0]["predictions"]
        assert LabelInterface(config.read_text()).validate_prediction(prediction)
        [region] = prediction["result"]
        assert {key: region[key] for key in result} == result | {"id": region["id"]}


def test_a_rectangle_and_its_labels_from_two_controls(write, tmp_path):
    place = {"x": 10, "y": 10, "width": 50, "height": 50, "rotation": 0}
    both = [
        rectangle() | {"type": "rectangle", "value": place},
        rectangle() | {"type": "labels", "from_name": "what", "value": place | {"labels": ["cat"]}},
    ]
    export = write("e.json", studio(both, both))
    assert cells(export) == {"1/1": [CAT], "1/2": [CAT]}
    cv.write_label_studio(cv.aggregate(export), tmp_path / "tasks.json", export=export)
    regions = json.loads((tmp_path / "tasks.json").read_text("utf-8"))[0]["predictions"][0]["result"]
    assert [one["value"] for one in regions] == [one["value"] for one in both]
    assert regions[0]["id"] == regions[1]["id"]


def test_coco_reads_back(write, tmp_path):
    result = cv.aggregate([write("ann.json", coco()), write("bob.json", coco(5))])
    cv.write_dataset(result, tmp_path / "cy.json")
    assert cells([tmp_path / "cy.json", tmp_path / "ann.json"]).items() >= {"a/cy": [CAT], "b/cy": []}.items()
    assert cv.aggregate([tmp_path / "ann.json", tmp_path / "bob.json"], gold=tmp_path / "cy.json").to_table()[
        "x"
    ].to_list() == [20, None]
    cv.write_dataset(result, tmp_path / "metadata.jsonl")
    found = [json.loads(line) for line in (tmp_path / "metadata.jsonl").read_text().splitlines()]
    assert [(one["file_name"], one["objects"]["bbox"]) for one in found] == [("a", [CAT[:4]]), ("b", [])]


def test_a_data_set_of_spans_leaves_out_what_nobody_saw(write, tmp_path):
    [task] = json.loads(studio([span(*OSLO, utf16)], [span(*OSLO)]))
    blank = task | {"id": 2, "annotations": [{"completed_by": 1, "result": []}]}
    result = cv.aggregate(write("e.json", json.dumps([task, blank, task | {"id": 3, "annotations": []}])))
    cv.write_dataset(result, tmp_path / "train.jsonl")
    found = [json.loads(line) for line in (tmp_path / "train.jsonl").read_text().splitlines()]
    assert [[one["text"][mark["start"] : mark["end"]] for mark in one["spans"]] for one in found] == [["Oslo"], []]
    classes = cv.aggregate({"item": [1, 1], "annotator": ["a", "b"], "label": ["x", "x"]})
    for labels, name in ((result, "a.json"), (result, "a.csv"), (classes, "a.jsonl")):
        assert code_of(cv.write_dataset, labels, tmp_path / name) == "dataset"
        assert not (tmp_path / name).exists()


@pytest.mark.parametrize("given_as", ["gold", "reviewed"])
def test_known_marks_from_another_platform_are_converted_too(write, given_as):
    votes = write("e.json", studio([span(*ADA)], [span(*ADA)]))
    offsets = [utf16(17), utf16(21), "LOC"]
    unnamed = {"_input_hash": 1, "answer": "accept", "text": TEXT, "spans": [span(*OSLO)["value"] | {"label": "LOC"}]}
    for record in ({"id": 1, "text": TEXT, "label": [offsets]}, unnamed):
        table = cv.aggregate(votes, **{given_as: write("known.jsonl", lines(record))}).to_table()
        assert table.select("start", "end", "label").rows() == [tuple(OSLO)]
    drawn = [write(f"{who}.json", coco(bbox=[1, 1, 5, 5])) for who in ("ann", "bob")]
    table = cv.aggregate(drawn, **{given_as: write("known.xml", cvat())}).to_table()
    assert table.select("item", "x", "label").rows() == [("a", 20, "cat"), ("b", None, None)]


def test_mturk_finds_the_text_among_its_inputs(write):
    form = json.dumps([{"ner": {"entities": [{"startOffset": 20, "endOffset": 24, "label": "LOC"}]}}])
    header = "HITId WorkerId Input.key Input.tweet Answer.taskAnswers"
    path = write("a.csv", table(header, *(["h", who, "x" * 40, TEXT, form] for who in "ab")))
    assert cells(path) == {"h/a": [OSLO], "h/b": [OSLO]}


def test_a_text_at_an_address_leaves_offsets_unchecked(write):
    data = {"text": "https://example.org/1.txt", "source": "news"}
    path = write("e.json", studio([span(*OSLO)], [span(*OSLO)], data=data))
    assert cells(path) == {"1/1": [OSLO], "1/2": [OSLO]}
    assert "text" not in cv.aggregate(path).to_table().columns


def test_tables_that_only_look_like_exports_of_marks_stay_tables(write):
    votes = [{"item": 1, "annotator": who, "label": "cat"} for who in "ab"]
    borrowed = {"images": [{"id": 1}], "categories": [], "annotations": votes}
    assert cv.read(write("a.json", json.dumps(borrowed))).classes == ["cat"]
    write("d/votes.csv", table("item annotator label", [1, "a", "cat"], [1, "b", "cat"]))
    assert cv.read(write("d/config.xml", "<View/>").parent).classes == ["cat"]


def test_tasks_that_were_imported_for_review_come_back_under_new_ids(write, tmp_path, run):
    files = [write(f"{who}.jsonl", lines({"id": 7, "text": TEXT, "label": [[0, 5, "PER"]]})) for who in "ab"]
    run("aggregate", *files, "--label-studio", tmp_path / "tasks.json", "--dataset", tmp_path / "train.jsonl")
    assert json.loads((tmp_path / "train.jsonl").read_text())["spans"][0]["end"] == 3
    [task] = json.loads((tmp_path / "tasks.json").read_text("utf-8"))
    reviews = write("back.json", studio([span(*OSLO)], data=task["data"]))
    assert cv.aggregate(files, reviewed=reviews).to_table().select("item", "start", "end").rows() == [("7", 17, 21)]


@pytest.mark.parametrize("width", ['"n/a"', "NaN", "Infinity", "null"])
def test_a_size_that_is_no_number_is_unknown(write, width):
    text = coco(iscrowd="0").replace('"width": 200', f'"width": {width}')
    files = [write(f"{who}.json", text) for who in ("ann", "bob")]
    assert cells(files)["a/ann"] == [CAT]
    assert "image_width" not in cv.aggregate(files).to_table().columns


def test_offsets_that_were_saved_as_floats(write):
    assert cells(write("e.json", studio([span(*OSLO, float)], [span(*OSLO)]))) == {"1/1": [OSLO], "1/2": [OSLO]}
