"""An annotator's figures agree with each other, and a flag marks the few to act on."""

import diagnostics
import numpy as np
import polars as pl
import pytest
from crowds import frame, noisy

import crowdvote as cv
from crowdvote._analysis.report.sections import overall_annotators, section_of
from crowdvote._model.results.consensus import outcomes_of


@pytest.mark.parametrize("is_weighted", [False, True])
def test_with_enough_gold_the_table_is_the_audits(is_weighted):
    votes, truth = noisy(0, items=600)
    gold = pl.DataFrame({"item": range(200), "label": truth[:200]})
    gold = gold.with_columns(weight=1.0 + pl.col("item") % 3) if is_weighted else gold
    table, audit = cv.aggregate(votes, gold=gold).annotators, cv.audit(votes, gold=gold)
    assert table["accuracy"].to_list() == pytest.approx(audit.annotators.sort("annotator")["accuracy"].to_list())
    for who, name, recall in audit.classes["annotator", "class", "recall"].rows():
        assert table[f"recall_{name}"][who] == pytest.approx(recall)


def test_one_with_little_gold_rests_on_the_consensus():
    votes, truth = noisy(0, items=600)
    votes = votes.filter((pl.col("annotator") != 0) | (pl.col("item") >= 195))
    result = cv.aggregate(votes, gold=dict(enumerate(truth[:200])))
    table = section_of(outcomes_of(result).first, None, False).tables["annotators"].frame.sort("annotator")
    assert table["rests_on"][:2].to_list() == ["consensus", "gold"]
    assert table["accuracy"][0] != table["gold_accuracy"][0]


def test_being_right_on_items_of_nearly_one_class_is_not_guessing():
    rng = np.random.default_rng(0)
    truth = np.append(np.zeros(400, int), rng.integers(10, size=3000))
    rows = [(item, who, label) for item, label in enumerate(truth.tolist()) for who in "abc"]
    for who, right in (("narrow", 0.77), ("guesser", 0.0)):
        items = np.arange(350, 410) if who == "guesser" else np.arange(403)
        labels = np.where(rng.random(len(items)) < right, truth[items], rng.integers(10, size=len(items)))
        rows += [(item, who, label) for item, label in zip(items.tolist(), labels.tolist(), strict=True)]
    table = cv.aggregate(frame(rows), gold=dict(enumerate(truth))).annotators
    assert table.filter(flag="guesses")["annotator"].to_list() == ["guesser"]


@pytest.mark.parametrize("given", [0, 100])
def test_only_those_near_chance_guess_in_music_genre(real_set, given):
    table = diagnostics.against_full_gold(real_set("music_genre"), given)
    assert (table["flag"] == "guesses").to_list() == table["near_chance"].to_list()
    assert table["near_chance"].sum() == 3  # w29, who is right on 77%, is not among them


@pytest.mark.parametrize("has_gold", [False, True])
def test_summeval_has_few_flags_and_its_worst_judge_comes_first(data, has_gold):
    columns = {"item": ["article", "system"], "question": "criterion", "annotator": "judge", "label": "score"}
    gold = data / "summeval/gold.csv" if has_gold else None
    result = cv.aggregate(data / "summeval/votes.csv", gold=gold, scale="ordinal", **columns)
    assert 1 <= result.annotators.drop_nulls("question")["flag"].count() <= 6
    sections = [section_of(outcome, None, False) for outcome in outcomes_of(result).units.values()]
    everyone = overall_annotators(result.annotators.filter(pl.col("question").is_null()).drop("question"), sections)
    for table in (everyone, *(section.tables["annotators"] for section in sections)):
        assert "accuracy" not in table.frame
        assert table.ids.text[int(table.codes[table.frame["correlation"].arg_min()])] == "mistral-v03"
    assert everyone.ids.text[int(everyone.codes[0])] == "mistral-v03"
    assert any("Most annotators lean" in " ".join(section.findings) for section in sections)
