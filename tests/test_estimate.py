"""`estimate`: its tables, its command, and whether its intervals hold."""

import io
import itertools
import sys

import estimates as benchmark
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT, python
from scipy import stats

import crowdvote as cv
from crowdvote._analysis.estimating.evidence import Predictions
from crowdvote._analysis.estimating.groups import Members
from crowdvote._analysis.estimating.means import powered_means
from crowdvote._cli import estimating

JUDGES, CHECKS = ROOT / "examples/judges.csv", ROOT / "examples/judges-gold.csv"
SCORES = {"item": "prompt,system", "scale": "interval", "by": "system"}
FLAGS = (JUDGES, "--item", "prompt,system", "--scale", "interval", "--by", "system")
ITEMS = 300
TRUTH = dict(enumerate(np.random.default_rng(0).choice(["cat", "dog", "fox"], ITEMS, p=[0.5, 0.3, 0.2]).tolist()))
GOLD = dict(list(TRUTH.items())[:60])
SHARES = [list(TRUTH.values()).count(name) / ITEMS for name in ("cat", "dog", "fox")]


def votes(says=lambda item: TRUTH[item], group=lambda item: item % 2):
    rows = [(item, who, says(item), group(item)) for item in TRUTH for who in "abc"]
    return pl.DataFrame(rows, ["item", "annotator", "label", "source"], orient="row", infer_schema_length=None)


def widths(table, prefix=""):
    return (table[f"{prefix}high"] - table[f"{prefix}low"]).to_numpy()


def holds(table, truth):
    return ((table["low"].to_numpy() <= truth) & (truth <= table["high"].to_numpy())).all()


def test_gold_corrects_votes_that_mistake_a_class():
    table = cv.estimate(votes(lambda item: TRUTH[item].replace("dog", "cat")), gold=GOLD, classes=["cat", "dog", "fox"])
    assert table.columns[:4] == ["label", "estimate", "low", "high"]
    assert holds(table, SHARES)
    assert table["estimate"].sum() == pytest.approx(1)
    assert table["votes_worth"][2] > 40 > table["votes_worth"][1]


def test_votes_that_never_disagree_with_the_gold_still_have_an_interval():
    table = cv.estimate(votes(), gold=GOLD)
    assert table["estimate"].to_list() == pytest.approx(SHARES, abs=0.005)
    assert (widths(table) > 0.06).all()
    assert (widths(table) < 0.6 * widths(table, "gold_")).all()
    same = cv.estimate(votes(lambda item: 5), gold=dict.fromkeys(GOLD, 5), scale="interval")
    assert same["low"][0] < same["estimate"][0] == 5


def test_with_gold_for_every_item_the_interval_is_the_point():
    table = cv.estimate(votes(lambda item: "cat" if item % 3 else TRUTH[item]), gold=TRUTH, width=0.1)
    for name in ("estimate", "low", "high", "gold_low"):
        assert table[name].to_list() == pytest.approx(SHARES)
    assert table["more_gold"].to_list() == [0, 0, 0]


def test_the_gold_alone_gets_wilsons_interval():
    crowd = cv.Votes.from_wide(np.arange(40_000).reshape(-1, 1) % [2, 2])
    row = cv.estimate(crowd, gold={item: int(item < 7) for item in range(30)}).row(1, named=True)
    wilson = stats.binomtest(7, 30).proportion_ci(method="wilson")
    assert (row["gold_low"], row["gold_high"]) == pytest.approx(wilson, abs=2e-4)


def test_the_estimate_is_exactly_unbiased_over_all_samples():
    rng = np.random.default_rng(0)
    guess = rng.normal(size=(9, 1))
    truth, items = guess**2 + guess + rng.normal(size=(9, 1)), Members(np.zeros(9, int), 1)
    predictions = Predictions(guess[:, :, None], guess, False, (0, 1), False)
    samples = (benchmark.given(truth, np.array(gold)) for gold in itertools.combinations(range(9), 5))
    assert np.mean([powered_means(predictions, sample, items).centre for sample in samples]) == pytest.approx(
        truth.mean()
    )


def test_without_gold_it_gives_the_crowds_figure_and_says_why():
    table = cv.estimate(votes(), width=0.1)
    assert table["estimate"].to_list() == pytest.approx(SHARES)
    assert table["low"].count() == table["gold_estimate"].count() == table["more_gold"].count() == 0
    assert "no random gold" in table["note"][0]


def test_reviews_are_known_but_no_sample():
    foxes = {item: label for item, label in TRUTH.items() if label == "fox"}
    table = cv.estimate(votes(lambda item: TRUTH[item].replace("fox", "cat") if item else "fox"), reviewed=foxes)
    assert table["estimate"][2] == pytest.approx(SHARES[2], abs=0.005)
    assert (table["low"].count(), table["gold_items"][0]) == (0, 0)
    both = cv.estimate(votes(), gold=GOLD, reviewed=foxes)
    assert both["gold_items"][0] == len(GOLD.keys() - foxes.keys())
    assert both["low"][2] == pytest.approx(SHARES[2])


def test_reviews_that_passed_over_the_gold_do_not_count_twice():
    crowd = votes(lambda item: TRUTH[item].replace("dog", "cat") if item < ITEMS - 1 else "dog")
    dogs = {item: label for item, label in TRUTH.items() if label == "dog" and item not in GOLD}
    with pytest.warns(cv.CrowdvoteWarning, match="gold_drawn="):
        unsure = cv.estimate(crowd, gold=GOLD, reviewed=dogs)
    told, misled = (cv.estimate(crowd, gold=GOLD, reviewed=dogs, gold_drawn=when) for when in ("before", "after"))
    assert (holds(unsure, SHARES), holds(told, SHARES), holds(misled, SHARES)) == (True, True, False)
    assert (widths(told) <= widths(unsure)).all()


@pytest.mark.filterwarnings("ignore:Read")
def test_no_item_is_lost_to_an_empty_group_or_for_lack_of_votes():
    crowd = votes(lambda item: TRUTH[item] if item % 10 else None, lambda item: "x" if item < 58 else None)
    table = cv.estimate(crowd, gold=GOLD, by="source").filter(label="cat")
    assert table.select("source", "items", "gold_items").rows() == [("x", 58, 58), (None, 242, 2)]
    assert table["low"].is_null().to_list() == [False, True]
    assert "too little gold" in table["note"][1]
    assert 0.4 < table["estimate"][1] < 0.6


def test_the_gold_that_a_width_needs_gives_that_width():
    crowd = votes(lambda item: TRUTH[item] if item % 5 else "cat")
    more = cv.estimate(crowd, gold=GOLD, width=0.06)["more_gold"][0]
    assert 30 < more < ITEMS - len(GOLD)
    then = cv.estimate(crowd, gold=dict(list(TRUTH.items())[: len(GOLD) + more]))
    assert widths(then)[0] == pytest.approx(0.06, rel=0.25)


@pytest.mark.parametrize(("convert", "kind"), [("to_pandas", pd.DataFrame), ("to_arrow", pa.Table)])
def test_the_table_is_of_the_kind_that_came_in_whatever_the_order_of_rows(convert, kind):
    crowd = votes(lambda item: TRUTH[item] if item % 5 else "cat").rename({"source": "low"})
    table = cv.estimate(getattr(crowd.reverse(), convert)(), gold=GOLD, by="low")
    assert isinstance(table, kind)
    assert np.asarray(table["item_low"]).tolist() == [0, 0, 0, 1, 1, 1]
    assert np.asarray(table["low"]) == pytest.approx(cv.estimate(crowd, gold=GOLD, by="low")["low"].to_numpy())


def test_a_system_that_the_judges_flatter_is_put_in_its_place():
    crowds, ours = (cv.estimate(JUDGES, gold=gold, **SCORES).sort("estimate") for gold in (None, CHECKS))
    assert (crowds["system"][-1], ours["system"][-1]) == ("birch", "atlas")
    differences = cv.estimate(JUDGES, gold=CHECKS, differences=True, **SCORES)
    assert differences.columns[:5] == ["system", "versus_system", "difference", "low", "high"]
    assert len(differences) == 10
    assert differences.filter(system="atlas", versus_system="birch")["low"][0] > 0


@pytest.mark.parametrize(("sign", "least", "most"), [(1, 0.3, 0.8), (-1, 1.3, 1.5)])
def test_a_difference_allows_for_gold_on_the_same_prompts(sign, least, most):
    ease = np.random.default_rng(0).normal(size=400)
    rows = [
        (prompt, system, "judge", 0.0, value * factor)
        for prompt, value in enumerate(ease)
        for system, factor in (("a", 1), ("b", sign))
    ]
    table = pl.DataFrame(rows, ["prompt", "system", "annotator", "label", "gold"], orient="row")
    crowd = cv.Votes.from_long(table.drop("gold"), item="prompt,system", scale="interval")
    options = {"gold": table.select("prompt", "system", "gold")[:80], "by": "system"}
    if_independent = np.hypot(*widths(cv.estimate(crowd, **options)))
    assert least < widths(cv.estimate(crowd, differences=True, **options))[0] / if_independent < most


def test_a_job_has_a_block_for_each_question():
    options = {"gold": ROOT / "examples/reviews-gold.csv"}
    table = cv.estimate(ROOT / "examples/reviews.csv", label=["spam", "stars"], scale="ordinal", **options)
    assert table.select("question", "label").rows() == [("spam", "no"), ("spam", "yes"), ("stars", None)]
    assert table["low"].count() == 3
    ticks = cv.estimate(ROOT / "examples/reviews.csv", label="topics", multiple="|", **options)
    assert ticks["question"].n_unique() == 3
    assert ticks["gold_items"].to_list() == [30] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "colour"}, "no column 'colour'"),
        ({"differences": True}, "between groups"),
        ({"width": -1}, "width must be"),
        ({"gold_drawn": "soon"}, "before, after"),
        ({"families": {"zed": "x"}}, "none of its annotators"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(cv.CrowdvoteError, match=message):
        cv.estimate(votes(), gold=GOLD, **options)


def test_the_command_writes_what_python_gives(run, write, tmp_path):
    names = [write(path.name, path.read_text().replace("birch", "$b^$")) for path in (JUDGES, CHECKS)]
    shown = run("estimate", names[0], *FLAGS[1:], "--gold", names[1], "--differences", "d.csv", "--plot", "p.svg")
    expected = cv.estimate(names[0], gold=names[1], **SCORES)
    assert pl.read_csv(io.StringIO(shown.stdout))["low"].to_list() == pytest.approx(expected["low"].to_list())
    assert len(pl.read_csv(tmp_path / "d.csv")) == 10
    assert ">$b^$<" in (tmp_path / "p.svg").read_text()
    assert "names no image format" in run("estimate", *FLAGS, "--plot", "p.txt", "-o", "e.csv", code=2).stderr
    assert not (tmp_path / "e.csv").exists()


def test_the_terminal_shows_the_highest_first(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    reading = {"item": "prompt,system", "scale": "interval"}
    estimating.estimate.__wrapped__([str(JUDGES)], reading, gold=[str(CHECKS)], by="system")
    estimates, differences = capsys.readouterr().out.split("higher")
    assert estimates.index("atlas") < estimates.index("cedar") < estimates.index("birch") < estimates.index("delta")
    assert differences.count("atlas") == 4


def test_the_example_is_what_its_script_makes(tmp_path):
    python(ROOT / "examples/make_judges.py", tmp_path, check=True)
    assert [(tmp_path / path.name).read_text() == path.read_text() for path in (JUDGES, CHECKS)] == [True, True]


@pytest.mark.parametrize("case", ["a class of 2%", "10 gold items", "judges who are wrong on 1%"])
def test_intervals_hold_in_hard_cases(case):
    assert benchmark.hard_case(case, 100)["ours"] >= 0.92


@pytest.mark.benchmark
def test_intervals_hold_on_real_crowds_and_beat_wilsons(data):
    names = ("crowd/rte", "crowd/face", "crowd-more/llm_cebab_aspects")
    table = pl.DataFrame(benchmark.real_set(data / name, 150) for name in names)
    assert table["ours"].mean() >= 0.94
    assert table["ours"].min() >= 0.89
    assert table["ours width"].mean() <= 0.8


@pytest.mark.benchmark
def test_intervals_hold_for_summevals_systems(data):
    table = benchmark.summeval(data / "summeval", 8).drop("criterion", "gold").group_by("of").mean()
    assert table["ours"].min() >= 0.92
    assert (table["ours width"] < table["gold alone width"]).all()
