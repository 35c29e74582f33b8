import json

import polars as pl


def test_convert_gives_the_expected_votes(run, data):
    entries = json.loads((data / "exports/expected.json").read_text())
    assert len(entries) > 5
    for entry in entries:
        converted = run("convert", data / "exports" / entry["path"], *entry["args"], "--duplicates", "error").stdout
        votes = pl.read_csv(converted.encode(), infer_schema=False)
        found = {"items": votes["item"].n_unique(), "annotators": votes["annotator"].n_unique(), "votes": len(votes)}
        found["labels"] = dict(votes["label"].value_counts().rows())
        assert found == {key: entry[key] for key in found}, entry["path"]


def test_an_export_with_several_questions_lists_them(run, data):
    for name in ("label_studio.json", "label_studio.csv"):
        message = run("convert", data / "exports" / name, code=2).stderr
        assert "'is-game-related'" in message
        assert "--label" in message
        assert "'game'" not in message


def test_zooniverse_offers_the_choice_of_version(run, data):
    path = data / "exports/zooniverse.csv"
    assert "--workflow ID:VERSION from 2030:158.74 (124 rows)" in run("convert", path, code=2).stderr
    assert "asks different questions" in run("convert", path, "--workflow", 2030, code=2).stderr
    assert "Read 23 votes" in run("convert", path, "--workflow", "2030:306.76", "--label", "T5").stderr


def test_gold_inside_an_export_is_used_and_said_to_be(run, data):
    assert "Used the export's own gold" in run("aggregate", data / "exports/toloka.tsv").stderr
    assert "Gold fixed 333 labels" in run("aggregate", data / "exports/ceka").stderr
    ceka = data / "exports/ceka"
    assert (
        "333 gold"
        in run("compare", ceka / "adult2.response.txt", "--gold", ceka / "adult2.gold.txt", "--methods", "md").stderr
    )
