import numpy as np
import polars as pl
import pytest
from crowds import noisy
from scipy import stats
from sklearn.metrics import brier_score_loss, log_loss

import crowdvote as cv
from crowdvote._kinds import KINDS
from crowdvote._votes.job import Job

VOTES, TRUTH = noisy(0, items=300)
GOLD = dict(enumerate(TRUTH))


def test_compare_scores_without_showing_the_gold_to_the_fit():
    votes, truth = noisy(0, items=400)
    table = cv.compare(votes, gold=dict(enumerate(truth)), methods=["wmv"])
    right = {name: cv.aggregate(votes, method=name).items["label"].to_numpy() == truth for name in ("mv", "wmv")}
    assert table["accuracy"].to_list() == [right["mv"].mean(), right["wmv"].mean()]
    gains = right["wmv"].astype(float) - right["mv"]
    margin, row = 1.96 * gains.std() / 20, table.row(1, named=True)
    assert row["accuracy_gain_low"] == pytest.approx(gains.mean() - margin, abs=0.005)
    assert row["accuracy_gain_high"] == pytest.approx(gains.mean() + margin, abs=0.005)


def accuracy_of(**options):
    return cv.metrics.accuracy(GOLD, cv.aggregate(VOTES, **options).labels_by_item())


def test_configured_methods_are_named_by_their_options_and_left_unfitted():
    methods = [cv.DawidSkene(prior_votes=50), cv.WeightedVote(base=cv.MACE()), "wawa"]
    table = cv.compare(VOTES, gold=GOLD, methods=methods)
    assert table["method"].to_list() == ["mv", "dawid-skene(prior_votes=50)", "wmv(base=mace)", "wawa"]
    assert table["accuracy"][1:].to_list() == [accuracy_of(method=method) for method in methods]
    assert not hasattr(methods[0], "classes_")
    assert cv.compare(VOTES, gold=GOLD, methods={"mine": methods[0]})["method"][1] == "mine"
    with pytest.raises(cv.OptionError, match="Two methods are called 'mv'"):
        cv.compare(VOTES, gold=GOLD, methods={"mv": methods[0]})


def test_the_probabilities_are_scored_in_the_last_columns():
    table = cv.compare(VOTES, gold=GOLD, methods=["auto", "commonest"], predictions={"labels": GOLD})
    shares = np.tile(np.bincount(TRUTH) / 300, (300, 1))
    chances = [*(cv.aggregate(VOTES, method=name).probabilities for name in ("mv", "auto")), shares]
    assert table.columns[-2:] == ["brier", "log_loss"]
    assert table["brier", "log_loss"].row(2) == (None, None)
    expected = [(brier_score_loss(TRUTH, one), log_loss(TRUTH, one)) for one in chances]
    assert table["brier", "log_loss"].drop_nulls().to_numpy() == pytest.approx(np.array(expected))


def test_methods_that_agree_on_all_the_gold_are_not_called_equal():
    gold = {item: GOLD[item] for item in range(100)}
    table = cv.compare(VOTES, gold=gold, methods=[], predictions={"same": cv.aggregate(VOTES, method="mv")})
    assert table["accuracy_gain_low", "accuracy_gain_high"].row(0) == (0, 0)
    unseen = 1 - 0.05 ** (1 / 100)  # the largest share of differing items that 100 would often miss
    assert table["accuracy_gain_low", "accuracy_gain_high"].row(1) == pytest.approx((-unseen, unseen), rel=0.1)


def test_the_constant_answer_comes_by_default_or_by_name():
    row = cv.compare(VOTES, gold=GOLD, methods=["commonest", "md"])["method", "accuracy"].row(2)
    assert row == ("commonest", np.bincount(TRUTH).max() / 300)
    table = cv.compare(RATED, gold=SCORED, scale="interval", resamples=9)
    assert table["method", "rmse", "brier"].row(-1) == ("overall mean", pytest.approx(SCORES.std()), None)


def test_the_balanced_goal():
    crowd = cv.simulate(class_distribution=[20, 2, 1], relevance=3, seed=1)
    plain, balanced = (
        cv.compare(crowd.votes, gold=crowd.gold, methods=["auto"], goal=goal) for goal in (None, "balanced")
    )
    expected = cv.metrics.a_mean(crowd.gold, cv.aggregate(crowd.votes, goal="balanced").items)
    assert plain["a_mean"][1] != balanced["a_mean"][1] == pytest.approx(expected)
    with pytest.raises(cv.OptionError, match="has a goal"):
        cv.compare(VOTES, gold=GOLD, methods=["md"], goal="balanced")


def test_ready_made_predictions(run):
    half = {item: label for item, label in reversed(GOLD.items()) if item % 2}
    with pytest.warns(cv.CrowdvoteWarning, match="no label for 150 gold items"):
        table = cv.compare(
            VOTES, gold=GOLD, methods=[], predictions={"half": half, "md": cv.aggregate(VOTES, method="md")}
        )
    assert table["method", "accuracy"].rows()[1:] == [("half", 0.5), ("md", accuracy_of(method="md"))]
    VOTES.write_csv("votes.csv")
    pl.DataFrame({"item": np.arange(300), "label": TRUTH}).write_csv("gold.csv")
    run(
        "compare",
        "votes.csv",
        "--gold",
        "gold.csv",
        "--methods",
        "auto",
        "--goal",
        "balanced",
        "--predictions",
        "gold.csv",
        "-o",
        "out.csv",
    )
    assert pl.read_csv("out.csv").row(-1)[:2] == ("gold.csv", 1)


def rated(seed, items=80):
    rng = np.random.default_rng(seed)
    truth, item, who = rng.uniform(1, 5, items).round(1), np.repeat(np.arange(items), 3), np.tile(np.arange(3), items)
    who = (who + item) % 6
    scores = np.clip(np.rint(truth[item] + (who - 2.5) / 3 + rng.normal(0, 0.6, len(item))), 1, 5).astype(int)
    return pl.DataFrame({"item": item, "annotator": who, "label": scores}), truth


RATED, SCORES = rated(0)
SCORED = dict(enumerate(SCORES))


@pytest.mark.parametrize("scale", ["ordinal", "interval"])
def test_ratings_are_scored_against_the_mean(scale):
    table = cv.compare(RATED, gold=SCORED, scale=scale, methods=["median", "auto"])
    assert table["method"].to_list() == ["mean", "median", "auto"]
    assert ("class_error" in table.columns) == (scale == "ordinal")
    errors = {}
    for row in table.iter_rows(named=True):
        items = cv.aggregate(RATED, scale=scale, method=row["method"]).items
        errors[row["method"]] = error = np.abs(items["rating"].to_numpy() - SCORES)
        assert (row["mae"], row["rmse"]) == pytest.approx((error.mean(), np.sqrt((error**2).mean())))
        assert row["spearman"] == pytest.approx(stats.spearmanr(items["rating"].round(9), SCORES).statistic)
        gains = errors["mean"] - error
        margin = 1.96 * gains.std() / np.sqrt(len(gains))
        assert row["mae_gain"] == pytest.approx(gains.mean())
        assert row["mae_gain_low"] == pytest.approx(gains.mean() - margin, abs=0.01)
        if scale == "ordinal":
            steps = np.abs(items["label"].to_numpy() - np.floor(SCORES + 0.5))
            assert (row["accuracy"], row["class_error"]) == pytest.approx(((steps == 0).mean(), steps.mean()))


def test_the_rank_correlation_of_a_draw_counts_repeats():
    rng = np.random.default_rng(0)
    truth, ratings = rng.integers(0, 6, (2, 30, 1)).astype(float)
    draws = rng.multinomial(30, np.full(30, 1 / 30), 3)
    expected = [stats.spearmanr(np.repeat(truth, draw), np.repeat(ratings, draw)).statistic for draw in draws]
    assert KINDS["interval"].scores(truth, ratings, draws.astype(float), None)["spearman"] == pytest.approx(expected)


def test_the_default_methods_suit_the_scale():
    assert cv.compare(RATED, gold=SCORED, scale="interval", resamples=9)["method"].to_list() == [
        "mean",
        "auto",
        "median",
        "overall mean",
    ]
    with pytest.warns(cv.CrowdvoteWarning, match="Left out mv"):
        cv.compare(RATED, gold=SCORED, scale="interval", methods=["mv"], resamples=9)


def test_predictions_on_a_scale(run):
    RATED.write_csv("votes.csv")
    pl.DataFrame({"item": range(80), "label": SCORES}).write_csv("gold.csv")
    run("aggregate", "votes.csv", "--scale", "ordinal", "--method", "mean", "-o", "mine.csv")
    flags = ["--scale", "ordinal", "--methods", "mean", "--predictions", "mine.csv", "--predictions", "gold.csv"]
    result = run("compare", "votes.csv", "--gold", "gold.csv", *flags)
    mean, mine, gold = pl.read_csv(result.stdout.encode())["mae", "spearman", "class_error"].rows()
    assert mine == pytest.approx(mean, abs=1e-3)
    assert gold == pytest.approx((0, 1, 0))
    assert "gain over the mean" in result.stderr
    with pytest.warns(cv.CrowdvoteWarning, match="'great' is not on the scale"):
        table = cv.compare(RATED, gold=SCORED, scale="interval", methods=[], predictions={"p": SCORED | {0: "great"}})
    assert table["mae"][1] == pytest.approx(abs(SCORES[0] - RATED["label"].mean()) / 80)


def test_words_on_a_scale_are_a_class_apart():
    votes = {"item": [1, 2], "annotator": ["a", "a"], "label": ["low", "high"]}
    table = cv.compare(votes, gold={1: "high", 2: "high"}, scale="ordinal", classes=["low", "mid", "high"], methods=[])
    assert table["mae", "accuracy", "class_error"].row(0) == (1, 0.5, 1)


JOB = """item,annotator,question,label
1,a,pet,cat
1,b,pet,cat
2,a,pet,cat
2,b,pet,cat
1,a,size,1
1,b,size,2
2,a,size,3
2,b,size,3
1,a,mood,calm
2,a,mood,wild
"""
JOB_GOLD = "item,question,label\n1,pet,cat\n2,pet,cat\n1,size,2\n2,size,3\n"


def test_a_job_has_a_block_for_each_question_with_gold(run, write):
    votes, gold = write("job.csv", JOB), write("gold.csv", JOB_GOLD)
    job = cv.read(votes, question="question")
    table = cv.compare(job, gold=gold, methods=["md"], predictions={"mine": {"size": {1: 1, 2: 3}}})
    assert table["question", "method"].rows() == [
        *(("pet", name) for name in ("mv", "md")),
        *(("size", name) for name in ("mv", "md", "mine")),
    ]
    alone = cv.compare(job["size"], gold={1: 2, 2: 3}, methods=["md"], predictions={"mine": {1: 1, 2: 3}})
    assert table.filter(question="size").drop("question").equals(alone)
    result = run("compare", votes, "--question", "question", "--gold", gold, "--methods", "md")
    assert pl.read_csv(result.stdout.encode()).equals(table.head(4))
    assert "2 gold items, in 2 of 3 questions" in result.stderr
    with pytest.raises(cv.InputError, match="no gold"):
        cv.compare(job)


def test_a_mixed_job_has_the_union_of_the_columns(write):
    votes = write("job.csv", JOB)
    job = Job(
        {
            "pet": cv.read(votes, question="question")["pet"],
            "size": cv.read(write("size.csv", "item,annotator,label\n1,a,1\n1,b,2\n2,a,3\n"), scale="interval"),
        }
    )
    table = cv.compare(job, gold=write("gold.csv", JOB_GOLD), methods=[])
    assert table["question", "method", "accuracy", "mae"].rows() == [
        ("pet", "mv", 1, None),
        ("size", "mean", None, 0.25),
    ]


def test_a_selection_is_scored_by_micro_f1():
    rng = np.random.default_rng(0)
    truth = rng.random((100, 3)) < 0.3
    ticks = np.repeat(truth, 3, axis=0) ^ (rng.random((300, 3)) < 0.2)
    cells, gold = (["|".join(np.array(list("xyz"))[row]) for row in rows] for rows in (ticks, truth))
    votes = pl.DataFrame({"item": np.arange(300) // 3, "annotator": np.arange(300) % 7, "label": cells})
    result = cv.aggregate(votes, multiple="|")
    table = cv.compare(
        votes, gold=dict(enumerate(gold)), multiple="|", methods=["auto", "commonest"], predictions={"saved": result}
    )
    assert table["question"].unique(maintain_order=True).to_list() == ["label", "label=x", "label=y", "label=z"]
    by_auto = np.column_stack([result[f"label={option}"].items.sort("item")["label"] == "yes" for option in "xyz"])
    chosen = [ticks.reshape(100, 3, 3).sum(axis=1) > 1, by_auto, by_auto, np.zeros_like(truth)]
    expected = [2 * (ticks & truth).sum() / (ticks.sum() + truth.sum()) for ticks in chosen]
    assert table.filter(question="label")["micro_f1"].to_list() == pytest.approx(expected)
