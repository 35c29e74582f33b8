"""Typed answers, merged word by word."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import texts as benchmark
from label_studio_sdk.label_interface import LabelInterface

import crowdvote as cv

SAID = {
    "ann": ["The cat sat on a mat.", "Hello, world!", "one two three four"],
    "bob": ["The bat sat on the mat.", "hello world", "five"],
    "eve": ["The cat sat in the mat.", "Hello, world!", "one two six seven"],
}
VOTES = pl.DataFrame(
    [(item, who, text) for who, texts in SAID.items() for item, text in zip("abc", texts, strict=True)],
    ["item", "annotator", "label"],
    orient="row",
)
RIGHT = {"a": "the cat sat on the mat", "b": "hello big world"}


def merged(*texts):
    votes = {"item": ["a"] * len(texts), "annotator": list(range(len(texts))), "label": list(texts)}
    return cv.aggregate(votes, kind="text").labels_by_item()["a"]


@pytest.mark.parametrize(
    ("texts", "label"),
    [
        ([texts[0] for texts in SAID.values()], "The cat sat on the mat."),
        (["x b c d", "a c d", "a b c y"], "a b c d"),
        (["a b c", "x b c d e", "a y c d e"], "a b c d e"),
        (["今日は雨です。", "明日は晴です。", "今日も晴です。"], "今日は晴です。"),
        (["यह मेरा घर", "वह मेरा दर", "वह तेरा घर"], "वह मेरा घर"),
        (["it\u2019s", "it's", "it's", "its", "its"], "it's"),
        (["-1.5", "-1.5", "1.5", "15", "1 5"], "-1.5"),
        (["C++", "C", "C++"], "C++"),
        (["?", "?", "word"], "?"),
        (["...", "..."], "..."),
        (["N/A", "N/A", "none"], "N/A"),
        (["ฉันกินข้าว", "ฉันกินขาว", "ฉนกินข้าว"], "ฉันกินข้าว"),
        (["🇫🇷 x b", "🇫🇷 a y", "🇫🇮 a b"], "🇫🇷 a b"),
        (["👩\u200d🔬 x b", "👩\u200d🔬 a y", "👨\u200d🔬 a b"], "👩\u200d🔬 a b"),
        (["=SUM(A1:B2)", "=SUM(A1:B2)", "=SUM(A1:B3)"], "=SUM(A1:B2)"),
        (["<b>x two three</b>", "<b>one y three</b>", "<b>one two z</b>"], "<b>one two three</b>"),
        (["Alone, as typed"], "Alone, as typed"),
    ],
)
def test_the_words_with_most_support_come_back_as_typed(texts, label):
    assert merged(*texts) == label


def test_a_file_and_a_table_agree_and_keep_their_spelling(run, tmp_path):
    votes = pl.concat([VOTES, pl.DataFrame({"item": list("def"), "annotator": "ann", "label": ["NA", "HELLO", None]})])
    votes.write_csv(tmp_path / "votes.csv")
    assert "class" not in run("aggregate", "votes.csv", "--kind", "text", "-o", "out.csv").stderr
    out = pl.read_csv(tmp_path / "out.csv")
    assert out.columns == ["item", "label", "confidence", "votes"]
    assert out["label"].to_list()[3:] == ["NA", "HELLO", None]
    assert out["votes"].to_list() == [3, 3, 3, 1, 1, 0]
    assert 1 > out["confidence"][1] > out["confidence"][0] > out["confidence"][2]
    items = cv.aggregate(pd.DataFrame(votes.to_dict(as_series=False)), kind="text").items
    assert items["label"].tolist()[:5] == out["label"].to_list()[:5]


def test_row_order_changes_nothing():
    rng = np.random.default_rng(0)
    labels = [" ".join(rng.choice(["a", "A", "b,", "c"], rng.integers(1, 5))) for _ in range(240)]
    votes = pl.DataFrame({"item": np.repeat(range(60), 4), "annotator": list("wxyz") * 60, "label": labels})
    shuffled = votes.sample(fraction=1, shuffle=True, seed=1)
    one, other = (cv.aggregate(table, kind="text").items.sort("item") for table in (votes, shuffled))
    assert one["label"].equals(other["label"])
    np.testing.assert_allclose(one["confidence"], other["confidence"])
    assert cv.agreement.table(votes, kind="text").equals(cv.agreement.table(shuffled, kind="text"))


@pytest.mark.parametrize("who", ["ann", "bob"])
def test_gold_fixes_its_items_and_says_whom_to_follow(who, tmp_path):
    votes = {
        "item": [0, 1, 2] * 2,
        "annotator": ["ann"] * 3 + ["bob"] * 3,
        "label": ["ann said"] * 3 + ["bob said"] * 3,
    }
    result = cv.aggregate(votes, kind="text", gold={0: f"{who.title()} said!"}, reviewed={1: "Nobody did"})
    assert result.labels_by_item() == {0: f"{who.title()} said!", 1: "Nobody did", 2: f"{who} said"}
    assert result.annotators.filter(annotator=who).select("disagreement", "gold_votes", "gold_error").row(0) == (
        0.5,
        1,
        0,
    )
    result.model.save(tmp_path / "model")
    later = {"item": [7] * 3, "annotator": ["ann", "bob", "new"], "label": ["ann", "bob", "new"]}
    assert cv.load(tmp_path / "model").predict(later).labels_by_item() == {7: who}


def test_other_layouts_give_the_same_texts():
    labels = cv.aggregate(VOTES, kind="text").labels_by_item()
    renamed = VOTES.rename({"item": "task", "annotator": "worker", "label": "text"})
    assert cv.aggregate(renamed, kind="text").labels_by_item() == labels
    wide = {"item": list("abc"), "audio": ["a.wav", "b.wav", "c.wav"], **SAID}
    assert cv.aggregate(wide, kind="text", annotator=list(SAID)).labels_by_item() == labels
    with pytest.raises(cv.InputError):
        cv.aggregate(wide, kind="text")


def test_the_column_of_typed_answers_is_suggested(run, tmp_path):
    VOTES.rename({"label": "said"}).with_columns(audio=pl.col("item") + ".wav").write_csv(tmp_path / "votes.csv")
    advice = run("aggregate", "votes.csv", "--kind", "text", code=2).stderr
    assert "--label said" in advice
    assert "--label audio" not in advice


def test_gold_is_taken_as_typed():
    votes = {"item": list("aab"), "annotator": list("xyx"), "label": ["pass", "fail", "pass"]}
    assert cv.aggregate(votes, kind="text", gold={"a": "yes"}).labels_by_item()["a"] == "yes"


def test_a_lone_text_is_as_sure_as_its_annotator():
    lone = pl.DataFrame({"item": ["d", "e"], "annotator": ["ann", "bob"], "label": "alone"})
    of_ann, of_bob = cv.aggregate(pl.concat([VOTES, lone]), kind="text").items["confidence"][3:]
    assert of_bob < of_ann < 1


def test_agreement_by_hand():
    votes = {"item": list("aabb"), "annotator": list("xyxy"), "label": ["A b", "a b.", "c d", "c e"]}
    table = cv.agreement.table(votes, kind="text")
    assert table["estimate"].to_list() == pytest.approx([0.5, 0.75, 1 - 0.25 / (4.5 / 6)])
    assert (table["low"] < table["estimate"]).all()


def test_compare_counts_word_errors():
    mine = {"a": "A dog sat on the mat, too"}
    table = cv.compare(VOTES, kind="text", gold=RIGHT, predictions={"mine": mine})
    scores = dict(table.select("method", "word_error_rate").rows())
    assert scores == pytest.approx({"mv": 2 / 9, "auto": 1 / 9, "mine": 6 / 9})
    assert table.filter(method="auto")["word_error_rate_gain"][0] == pytest.approx(1 / 9)


def test_the_most_disputed_item_is_reviewed_first(run, tmp_path):
    VOTES.write_csv(tmp_path / "votes.csv")
    run("next", "votes.csv", "--kind", "text", "--reviews", 2, "-o", "next.csv")
    assert pl.read_csv(tmp_path / "next.csv")["item"].to_list() == ["c", "a"]


def test_the_report_highlights_differences_and_keeps_text_as_text(run, tmp_path):
    VOTES.with_columns(pl.col("label").str.replace("five", "<i>five")).write_csv(tmp_path / "votes.csv")
    run("report", "votes.csv", "--kind", "text", "-o", "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ">bat </mark>" in page
    assert "&lt;i&gt;five" in page
    assert "<i>five" not in page


@pytest.mark.parametrize(
    "flags",
    [
        "aggregate --method dawid-skene",
        "aggregate --probabilities",
        "aggregate --classes a,b",
        "aggregate --multiple |",
        "aggregate --ties abstain",
        "aggregate --goal balanced",
        "estimate --gold gold.csv",
        "certify --gold gold.csv --accuracy 0.9",
        "audit --gold gold.csv",
        "plan",
    ],
)
def test_what_needs_classes_is_refused(run, tmp_path, flags):
    VOTES.write_csv(tmp_path / "votes.csv")
    (tmp_path / "gold.csv").write_text("item,label\na,the cat\n")
    command, *rest = flags.split()
    run(command, "votes.csv", "--kind", "text", *rest, code=2)


def test_a_text_has_a_limit():
    assert len(merged("ab " * 20_000, "ab " * 20_000).split()) == 20_000
    with pytest.raises(cv.InputError) as caught:
        merged("ab " * 20_001, "ab")
    assert caught.value.code == "limit"
    with pytest.raises(cv.InputError) as caught:
        merged(*["ab"] * 2001)
    assert caught.value.code == "limit"


def test_free_text_as_classes_names_the_kind(run, tmp_path):
    VOTES.with_columns(pl.format("{} says {} on {}", "annotator", "label", "item").alias("label")).write_csv(
        tmp_path / "votes.csv"
    )
    assert "--kind text" in run("aggregate", "votes.csv", code=2).stderr


@pytest.fixture
def export(tmp_path):
    def annotation(who, text):
        lines = text.replace("sat ", "sat\n").split("\n") if who == "bob" else [text]
        typed = {"from_name": "said", "to_name": "audio", "type": "textarea", "value": {"text": lines}}
        chosen = {"from_name": "noise", "to_name": "audio", "type": "choices", "value": {"choices": ["low"]}}
        return {"completed_by": who, "result": [typed, chosen]}

    tasks = [
        {"id": n + 1, "data": {"audio": f"{n}.wav"}, "annotations": [annotation(who, SAID[who][n]) for who in SAID]}
        for n in range(2)
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    return tmp_path / "export.json"


def test_a_label_studio_text_area_is_read_only_on_request(export):
    labels = cv.aggregate(export, kind="text").labels_by_item()
    assert (labels["1"].replace("\n", " "), labels["2"]) == ("The cat sat on the mat.", "Hello, world!")
    assert cv.aggregate(export, kind="text", all_questions=True).items["question"].unique().to_list() == ["said"]
    assert cv.read(export).classes == ["low"]


def test_texts_go_back_to_their_text_area(run, export, tmp_path):
    run("aggregate", export, "--kind", "text", "--label-studio", "back.json")
    predictions = [task["predictions"][0] for task in json.loads((tmp_path / "back.json").read_text())]
    written = [one["result"][0]["value"]["text"] for one in predictions]
    assert written == [[label] for label in cv.aggregate(export, kind="text").items["label"]]
    config = '<View><Audio name="audio" value="$audio"/><TextArea name="said" toName="audio"/></View>'
    assert all(map(LabelInterface(config).validate_prediction, predictions))


def test_a_flat_label_studio_export_gives_the_same_texts(tmp_path):
    said = ["a b", json.dumps({"text": ["a", "b"]}), "a c", '["x", "y"]', '["x", "y"]', "z"]
    rows = {"id": [1, 1, 1, 2, 2, 2], "annotator": [1, 2, 3] * 2, "annotation_id": range(6), "lead_time": 1.5}
    pl.DataFrame({**rows, "audio": ["1.wav"] * 3 + ["2.wav"] * 3, "said": said}).write_csv(tmp_path / "export.csv")
    labels = cv.aggregate(tmp_path / "export.csv", kind="text").labels_by_item()
    assert (labels["1"].split(), labels["2"]) == (["a", "b"], '["x", "y"]')


@pytest.mark.parametrize(("name", "most"), [("crowdspeech-test-clean", 0.055), ("crowdspeech-test-other", 0.108)])
def test_real_transcripts(data, name, most):
    votes, gold = benchmark.read_set(data / "texts" / name)
    assert benchmark.word_error_rate(benchmark.METHODS["auto"](votes), gold) <= most
