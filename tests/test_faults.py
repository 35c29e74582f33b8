"""Inputs that once gave a wrong result, and the innocent inputs that look like them."""

import io
import json
import warnings
from contextlib import contextmanager

import fsspec
import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from label_studio_sdk.label_interface import LabelInterface

import crowdvote as cv

REVIEWS, GOLD = ROOT / "examples/reviews.csv", ROOT / "examples/reviews-gold.csv"


@pytest.fixture
def faults(data):
    return data.parent / "faults"


def table(result):
    return pl.read_csv(io.StringIO(result.stdout))


@contextmanager
def unwarned():
    with warnings.catch_warnings():
        warnings.simplefilter("error", cv.CrowdvoteWarning)
        yield


def warned(pattern):
    return pytest.warns(cv.CrowdvoteWarning, match=pattern)


def test_independent_experts_beat_coins(faults, run):
    scores = table(run("compare", faults / "experts.csv", "--gold", faults / "experts-truth.csv", "--methods", "auto"))
    assert scores.filter(method="auto")["accuracy"].item() > 0.98


def test_comparisons_of_neighbours_give_the_whole_order(faults, run):
    places = table(run("rank", faults / "neighbours.csv"))["item"].str.slice(1).cast(int).to_numpy()
    assert np.abs(places - np.arange(29, -1, -1)).max() <= 4
    assert (np.diff(table(run("rank", faults / "chain.csv")).sort("item")["strength"]) < -0.3).all()


def test_a_pairwise_export_is_ranked(faults, run):
    assert table(run("rank", faults / "label-studio-pairwise.json"))["item"].to_list() == ["elm", "fir", "oak"]


def test_a_batch_that_does_not_fit_its_model_draws_a_warning(faults, run):
    run("aggregate", ROOT / "examples/votes.csv", "--save-model", "classes")
    said = run("aggregate", faults / "batch-annotators-as-floats.csv", "--model", "classes").stderr
    assert "8 of the 8" in said
    assert "'0.0' was '0'" in said
    run("aggregate", REVIEWS, "--label", "stars", "--scale", "interval", "--save-model", "stars")
    assert "20 to 100" in run("aggregate", faults / "batch-0-100.csv", "--label", "stars", "--model", "stars").stderr


@pytest.mark.parametrize("folder", ["p[1]", "p*"])
def test_an_address_is_no_pattern(folder, run):
    store = fsspec.filesystem("memory")
    run("aggregate", ROOT / "examples/votes.csv", "--method", "mv", "-o", f"memory://{folder}/l.csv")
    assert store.find(folder) == [f"/{folder}/l.csv"]
    assert len(pl.read_csv(store.cat_file(f"{folder}/l.csv"))) == 300
    store.rm_file(f"{folder}/l.csv")


def test_a_full_stop_makes_a_namesake(faults, run):
    assert "'larch', 'larch.'" in run("rank", faults / "pairs-full-stop.csv").stderr


@pytest.mark.parametrize(
    ("names", "are_alike"),
    [("gpt-4 gpt_4", True), ("'elm' elm", True), ("C C++ C#", False), ("A A- A+", False), ("1.5 15 -15", False)],
)
def test_only_idle_punctuation_makes_a_namesake(names, are_alike):
    names = names.split()
    with warned("different items") if are_alike else unwarned():
        cv.rank({"winner": names, "loser": names[1:] + names[:1]})


# Gold


def topics(gold):
    return cv.aggregate(REVIEWS, label="topics", multiple="|", gold=gold, method="mv").items


def test_rows_that_nobody_has_labelled_are_no_gold(faults, run):
    command = "estimate", REVIEWS, "--label", "topics", "--multiple", "|", "--gold"
    part, whole = run(*command, faults / "gold-part-filled.csv"), run(*command, GOLD)
    assert part.stdout == whole.stdout
    assert "90 rows" in part.stderr
    assert "Warning" not in whole.stderr
    price = table(part).filter(question="topics=price", label="yes")
    assert price.select("estimate", "low", "high").row(0) == pytest.approx((0.37, 0.30, 0.45), abs=0.03)


def test_a_sheet_of_one_selection_says_none(faults):
    sheet = pl.read_csv(faults / "gold-part-filled.csv")
    with warned("102 empty"):
        topics(sheet.select("item", "topics"))
    spelled_out = pl.when(pl.col("spam").is_not_null()).then(pl.col("topics").fill_null("None"))
    for part in (sheet.select("item", topics=spelled_out), sheet.with_columns(text=pl.lit("a review"))):
        with warned("90 rows"):
            assert topics(part).equals(topics(GOLD))


@pytest.mark.parametrize(
    "beside",
    [pl.lit("a review"), pl.when(pl.col("item") == "r2").then(pl.lit("unsure")), pl.col("topics").str.len_chars()],
)
def test_empty_selections_of_a_filled_sheet_are_nothing_ticked(beside):
    with unwarned():
        assert topics(pl.read_csv(GOLD).select("item", "topics", other=beside)).equals(topics(GOLD))


def test_a_row_may_have_nothing_ticked_in_two_selections():
    votes = {"item": list("aabbcc"), "annotator": list("xy") * 3, "one": ["p|q"] * 6, "two": ["r|s"] * 6}
    gold = pl.DataFrame({"item": list("abc"), "one": ["p", None, None], "two": ["r", "s", None]})
    labels = cv.aggregate(votes, label=["one", "two"], multiple="|", gold=gold, method="mv").items
    assert labels.filter(item="c")["label"].to_list() == ["no"] * 4


@pytest.mark.parametrize("sheet", ["item,weight\nr0,2\n", "item,stars,weight\nr0,,2\n", "item,stars,price\nr0,,2\n"])
def test_another_column_does_not_stand_in_for_the_answers(sheet, write):
    with pytest.raises(cv.InputError, match="'stars'"):
        cv.aggregate(REVIEWS, label="stars", scale="interval", gold=write("gold.csv", sheet))


def test_gold_has_the_column_of_the_votes(run):
    estimates = table(run("estimate", REVIEWS, "--label", "stars", "--scale", "ordinal", "--gold", GOLD))
    assert set(estimates["gold_items"]) == {30}
    gold = pl.read_csv(GOLD).rename({"spam": "answer"})
    labels = cv.aggregate(REVIEWS, label="stars", gold=gold, method="mv").items.join(gold, on="item")
    assert labels["label"].cast(int).to_list() == labels["stars"].to_list()


def test_stray_gold_is_named_and_gold_in_other_units_is_not(faults, run):
    command = "estimate", REVIEWS, "--label", "stars", "--scale", "interval", "--gold", faults / "gold-99.csv"
    assert "--missing=99" in run(*command).stderr
    assert table(run(*command, "--missing=99"))["estimate"].item() < 4
    with unwarned():
        cv.aggregate(
            REVIEWS, label="stars", scale="interval", gold=pl.read_csv(GOLD).select("item", pl.col("stars") * 20)
        )


# Wild votes


@pytest.mark.parametrize("rows", [120, 24])
def test_a_wild_score_is_named_and_left_out(faults, rows):
    votes = pl.read_csv(faults / "ratings-one-wild-score.csv").head(rows)
    with warned("Left out 1 vote.*'2024'"):
        first = cv.aggregate(votes, scale="interval").items.row(0, named=True)
    assert first["rating_low"] < 4.5 < first["rating_high"]
    assert first["rating"] == pytest.approx(4.5, abs=0.5)
    with warned("Counted 1 vote.*'2024'"):
        assert cv.aggregate(votes, scale="interval", method="mean").items["rating"][0] == pytest.approx(2033 / 3)


def test_a_wide_scale_keeps_its_votes():
    random = np.random.default_rng(0)
    prices = np.append(random.lognormal(3, 1.5, 199), 1e6)
    votes = {"item": np.repeat(range(200), 3), "annotator": list("abc") * 200}
    with unwarned():
        result = cv.aggregate(votes | {"label": np.repeat(prices, 3) * random.lognormal(0, 0.2, 600)}, scale="interval")
    assert result.items["rating"][-1] == pytest.approx(1e6, rel=0.3)


# Decimal commas


def test_a_european_spreadsheet_reads_as_any_other(faults, run, write):
    def with_points(name):
        return write(name, (faults / name).read_text().replace(",", ".").replace(";", ","))

    for name, command in {
        "ratings-decimal-comma.csv": ["aggregate", "--scale", "interval"],
        "costs-decimal-comma.csv": ["aggregate", REVIEWS, "--label", "spam", "--costs"],
    }.items():
        assert run(*command, faults / name).stdout == run(*command, with_points(name)).stdout


def scores(write, separator, *cells):
    rows = [("item", "annotator", "score"), *((f"i{row}", "ann", f'"{cell}"') for row, cell in enumerate(cells))]
    return write("scores.csv", "".join(separator.join(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        (";", ["1,234", "2"], [1.234, 2]),
        (";", ["-0,5", "1,5E-2", "2.5"], [-0.5, 0.015, 2.5]),
        (",", ["1,234", "3,5"], [1.234, 3.5]),
        (",", ["1,234", "2"], None),
        (";", ["1,234", "2.5"], None),
        (";", ["1.234", "2,5"], None),
        (";", ["1,234,567", "2"], None),
    ],
)
def test_a_comma_is_decimal_only_where_that_is_clear(separator, cells, numbers, write):
    path = scores(write, separator, *cells)
    if numbers:
        assert cv.aggregate(path, scale="interval", method="mean").items["rating"].to_list() == numbers
    else:
        with pytest.raises(cv.InputError) as refusal:
            cv.read(path, scale="interval")
        assert refusal.value.code == "unknown-label"


def test_classes_keep_their_commas(write):
    assert cv.read(scores(write, ";", "1,2", "2,3")).classes == ["1,2", "2,3"]


@pytest.mark.parametrize("label", ["score", ["score"]])
def test_gold_has_decimal_commas(label, write):
    gold = write("gold.csv", "item;score;weight\ni0;1,125;1,250\ni1;2;2\n")
    result = cv.aggregate(scores(write, ";", "1", "2", "3"), label=label, scale="interval", gold=gold)
    assert result.items["rating"][0] == 1.125


def test_a_wide_table_and_priors_have_decimal_commas(write):
    wide = write("wide.csv", "item;ann;bob\na;1,5;2,5\nb;3,25;3,75\nc;4;5\n")
    assert cv.aggregate(wide, scale="interval", method="mean").items["rating"].to_list() == [2, 3.5, 4.5]
    votes = {"item": list("aabbcc"), "annotator": list("xy") * 3, "label": ["cat", "cat", "dog", "dog", "cat", "dog"]}
    priors = write("priors.csv", "item;cat;dog\na;0,99;0,01\nb;0,01;0,99\nc;0,1;0,9\n")
    assert cv.aggregate(votes, item_priors=priors).items.select("label", "tied").row(2) == ("dog", False)


# Label Studio


def results(annotations):
    keys = "from_name", "to_name", "type", "value"
    return [[result[key] for key in keys] for annotation in annotations for result in annotation["result"]]


@pytest.mark.parametrize("has_config", [False, True])
@pytest.mark.parametrize("name", ["nested", "pair", "taxoslash", "space", "dynmix"])
def test_a_prediction_is_written_as_the_annotations_are(name, has_config, faults, run, tmp_path):
    export, config = (faults / f"label-studio/{name}.{suffix}" for suffix in ("json", "xml"))
    run("aggregate", export, "--label-studio", "tasks.json", *["--label-config", config] * has_config)
    tasks, interface = json.loads((tmp_path / "tasks.json").read_text()), LabelInterface(config.read_text())
    for task, exported in zip(tasks, json.loads(export.read_text()), strict=True):
        [written] = results(task["predictions"])
        assert written in results(exported["annotations"])
        if name in ("taxoslash", "space"):  # of the others, the SDK refuses even Label Studio's own annotations
            assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []


@pytest.mark.parametrize(
    ("name", "mended", "first"),
    [
        ("t_pair", {"A": "left", "B": "Right", "tie": "left"}, {"selected": "left"}),
        ("t_rating", {"7": "5", "0": "1"}, {"rating": 5}),
        ("t_taxo", {"mouldy": "fruit / green"}, {"taxonomy": [["fruit", "ripe"]]}),
    ],
)
def test_what_a_control_cannot_hold_is_refused(name, mended, first, faults, tmp_path):
    votes = pl.read_csv(faults / f"label-studio/{name}.csv", infer_schema=False)
    config, path = faults / f"label-studio/{name}.xml", tmp_path / "tasks.json"
    with pytest.raises(cv.InputError) as refusal:
        cv.write_label_studio(cv.aggregate(votes, keep="text"), path, label_config=config)
    assert refusal.value.code == "label-studio"
    assert not path.exists()
    result = cv.aggregate(votes.with_columns(pl.col("label").replace(mended)), keep="text")
    cv.write_label_studio(result, path, label_config=config)
    [prediction] = json.loads(path.read_text())[0]["predictions"]
    assert prediction["result"][0]["value"] == first
    assert name == "t_pair" or LabelInterface(config.read_text()).validate_prediction(prediction)


def test_a_selection_needs_a_control_that_takes_several(write, tmp_path):
    options = "".join(f'<Choice value="{name}"/>' for name in ("price", "service", "delivery"))
    config = write(
        "c.xml", f'<View><Text name="t" value="$text"/><Choices name="q" toName="t">{options}</Choices></View>'
    )
    result = cv.aggregate(REVIEWS, label="topics", multiple="|", keep="text", method="mv")
    with pytest.raises(cv.InputError) as refusal:
        cv.write_label_studio(result, tmp_path / "tasks.json", label_config=config)
    assert refusal.value.code == "label-studio"
