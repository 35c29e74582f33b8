"""A multiple selection is a yes-or-no question for each option."""

import numpy as np
import polars as pl
import pytest
import selections
from conftest import ROOT
from polars.testing import assert_frame_equal

import crowdvote as cv
from crowdvote._engine import thinning
from crowdvote._engine.crowd import count_block
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.results import stacking

RARE = selections.Crowd(items=4000, annotators=100, options=2, share=0.02, false_ticks=0.002)


@pytest.mark.parametrize("crowd", ["150 annotators", "a panel of 5"])
def test_rare_options_that_most_annotators_miss_are_found(crowd):
    scores = selections.scores(*selections.MISSED[crowd].draw(5), 0, 0)
    assert scores["auto"] > scores["mv"] + 0.1
    assert scores["auto"] > scores["dawid-skene"] - 0.05


def test_an_option_is_labelled_as_it_would_be_alone():
    result = cv.aggregate(selections.Crowd(items=100, options=3).draw(0)[0], multiple="|")
    assert len(result.questions) == 3
    for question in result.questions:
        np.testing.assert_allclose(result[question].probabilities, cv.aggregate(result[question].votes).probabilities)


def test_an_option_that_everybody_ticked():
    votes = selections.Crowd(items=100, options=3).draw(0)[0]
    votes = votes.with_columns(label=("all|" + pl.col("label")).str.strip_suffix("|"))
    assert set(cv.aggregate(votes, multiple="|")["label=all"].items["label"]) == {"yes"}


def test_a_thinned_crowd_keeps_every_annotators_votes():
    votes = RARE.draw(0)[0]
    visitors = pl.DataFrame({"item": range(40), "annotator": range(100, 140), "label": ""})
    alone = pl.DataFrame({"item": range(4000, 4040), "annotator": 0, "label": ""}, votes.schema)
    job = cv.aggregate(pl.concat([votes, visitors, alone]), multiple="|", method="mv").votes
    crowd = LocalCrowd(job["label=o0"], block_items=1500)
    assert thinning.thinned(crowd) is crowd
    crowd.is_option = True
    thin = thinning.thinned(crowd)
    total = thin.total(count_block)
    assert total["items"] < 1500
    np.testing.assert_allclose(total["pair_votes"], crowd.pair_votes)
    assert sum(thin.each(lambda block: block.weighted(np.ones(len(block))).sum())) == pytest.approx(4040)
    assert sum(thin.each(lambda block: len(block.lone))) == 40


@pytest.mark.parametrize("n_gold", [0, 300])
def test_a_sample_of_the_unticked_items_gives_nearly_the_fit_of_all(monkeypatch, n_gold):
    votes, truth = RARE.draw(1)
    gold = truth[:n_gold] if n_gold else None
    thin = cv.aggregate(votes, multiple="|", gold=gold).items
    shuffled = cv.aggregate(votes.sample(fraction=1, shuffle=True, seed=0), multiple="|", gold=gold).items
    assert_frame_equal(thin, shuffled, check_row_order=False)
    monkeypatch.setattr(thinning, "LEAST_SAMPLE", RARE.items)
    whole = cv.aggregate(votes, multiple="|", gold=gold).items
    assert (thin["label"] != whole["label"]).sum() <= 2
    assert 0 < (thin["confidence"] - whole["confidence"]).abs().mean() < 2e-4


@pytest.mark.parametrize(("ending", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_questions_written_one_by_one_give_the_same_table(run, monkeypatch, tmp_path, ending, read):
    command = ["aggregate", ROOT / "examples/reviews.csv", "--all-questions", "--multiple", "|", "--scale", "ordinal"]
    command += ["--keep", "text", "--probabilities", "--method", "mv"]
    run(*command, "-o", f"whole.{ending}")
    piped = run(*command).stdout
    monkeypatch.setattr(stacking, "BATCH_ROWS", 1)
    run(*command, "-o", f"parts.{ending}")
    assert_frame_equal(read(tmp_path / f"parts.{ending}"), read(tmp_path / f"whole.{ending}"))
    assert run(*command).stdout == piped
