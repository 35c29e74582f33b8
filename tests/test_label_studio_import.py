"""Labels written back as a Label Studio import, which its own SDK must accept."""

import json

import polars as pl
import pytest
from conftest import ROOT
from label_studio_sdk.label_interface import LabelInterface

import crowdvote as cv

REVIEWS = ROOT / "examples/reviews.csv"
WHOLE_JOB = ["--all-questions", "--multiple", "|", "--keep", "text"]


def choices(name, to_name, values, extra=""):
    listed = "".join(f'<Choice value="{value}"/>' for value in values)
    return f'<Choices name="{name}" toName="{to_name}" {extra}>{listed}</Choices>'


def reviews_config(to_name, stars):
    topics = choices("topics", to_name, ["price", "service", "delivery"], 'choice="multiple"')
    return (
        f'<View><Text name="{to_name}" value="$text"/>{choices("spam", to_name, ["yes", "no"])}{stars}{topics}</View>'
    )


def accepted(path, config):
    tasks, interface = json.loads(path.read_text()), LabelInterface(config)
    for task in tasks:
        assert interface.validate_task({"data": task["data"]})
        assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []
    return tasks


def values(task):
    return {result["from_name"]: result["value"] for result in task["predictions"][0]["result"]}


def test_an_export_goes_back_with_its_own_tasks_and_controls(run, data, tmp_path):
    export = data / "exports/label_studio.json"
    run("aggregate", export, "--all-questions", "-o", "labels.csv", "--label-studio", "tasks.json")
    labels = pl.read_csv(tmp_path / "labels.csv")
    controls = "".join(choices(name, "review_text", ["Ja", "Nein"]) for name in labels["question"].unique())
    config = f'<View><Text name="review_text" value="$review"/>{controls}</View>'
    tasks = accepted(tmp_path / "tasks.json", config)
    assert [(task["id"], task["data"]) for task in tasks] == [
        (task["id"], task["data"]) for task in json.loads(export.read_text())
    ]
    written = {(name, task["id"], *value["choices"]) for task in tasks for name, value in values(task).items()}
    assert written == set(labels.select("question", "item", "label").rows())
    assert not LabelInterface(config.replace("Ja", "Yes").replace("Nein", "No")).validate_prediction(
        tasks[0]["predictions"][0]
    )
    cv.write_label_studio(
        cv.aggregate(export, label="is-game-related"), tmp_path / "one.json", export=export, label="is-game-related"
    )
    assert values(accepted(tmp_path / "one.json", config)[0]).keys() == {"is-game-related"}


def test_a_plain_table_needs_no_configuration(run, tmp_path):
    run("aggregate", REVIEWS, *WHOLE_JOB, "--scale", "interval", "--label-studio", "tasks.json")
    tasks = accepted(tmp_path / "tasks.json", reviews_config("text", '<Number name="stars" toName="text"/>'))
    assert tasks[1]["data"] == {"item": "r1", "text": "I liked the price and the delivery."}
    assert values(tasks[1])["stars"]["number"] == pytest.approx(4, abs=1)
    assert any(len(values(task).get("topics", {}).get("choices", ())) > 1 for task in tasks)


def test_a_configuration_gives_the_controls(run, write, tmp_path):
    config = reviews_config("body", '<Rating name="stars" toName="body"/>').replace('"price"', '"Price"')
    flags = ["--scale", "ordinal", "--label-studio", "tasks.json", "--label-config"]
    run("aggregate", REVIEWS, *WHOLE_JOB, *flags, write("config.xml", config))
    assert {values(task)["stars"]["rating"] for task in accepted(tmp_path / "tasks.json", config)} == {1, 2, 3, 4, 5}
    for wrong, message in [
        (config.replace("service", "staff"), "'service' is not among the choices of 'topics'"),
        (config.replace('"spam"', '"junk"'), "no control for 'spam'"),
        (config.replace("$text", "$image"), "shows 'image', which the items lack"),
        (config[:-3], "not a labelling configuration"),
    ]:
        assert message in run("aggregate", REVIEWS, *WHOLE_JOB, *flags, write("config.xml", wrong), code=2).stderr


def test_without_anything_to_show_nothing_is_written(run, tmp_path):
    said = run(
        "aggregate", ROOT / "examples/votes.csv", "-o", "labels.csv", "--label-studio", "tasks.json", code=2
    ).stderr
    assert "--keep" in said
    assert list(tmp_path.iterdir()) == []
