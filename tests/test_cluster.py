"""The Dask engine, on a real scheduler with two worker processes on loopback."""

import os
import re
import signal

import dask
import dask.dataframe as dd
import many_classes
import pandas as pd
import polars as pl
import pytest
import selections
from conftest import ROOT
from crowds import frame
from distributed import Client, LocalCluster
from hard_crowds import two_camps
from polars.testing import assert_frame_equal

import crowdvote as cv
from crowdvote._core import progress
from crowdvote._methods import FOR_CLASSES, make_method

pytestmark = pytest.mark.xdist_group("cluster")
GOLD = {"item 3": "c1", "item 4": "c0", "unanswered": "c2"}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "8s"})  # with a dead peer; the default is 30
    with impatient, LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="module")
def votes():
    """Shuffled, with ties, empty cells, and repeated answers that fall in different partitions."""
    crowds = [cv.simulate(items=items, classes=3, annotators=12, votes_per_item=4, seed=items) for items in (600, 100)]
    table = pl.concat(crowd.votes.to_table() for crowd in crowds).sample(fraction=1, shuffle=True, seed=0)
    named = table.select(
        item=pl.format("item {}", "item"), annotator=pl.format("w{}", "annotator"), label=pl.format("c{}", "label")
    )
    return pl.concat(
        [named, frame([("unanswered", "w1", None), ("blank", "w1", None), (None, "w1", "c0")])]
    ).to_pandas()


def assert_same(spread, local, tolerance=1e-9):
    assert_frame_equal(pl.DataFrame(spread).sort("item"), pl.DataFrame(local).sort("item"), abs_tol=tolerance)


@pytest.mark.parametrize("name", FOR_CLASSES)
def test_labels_equal_one_machines(client, votes, name):
    options = {"max_iter": 3} if "max_iter" in make_method(name).get_params() else {}
    local = cv.aggregate(votes, method=name, gold=GOLD, seed=5, **options)
    spread = cv.aggregate(dd.from_pandas(votes, npartitions=3), method=name, gold=GOLD, seed=5, **options)
    assert isinstance(spread.items, dd.DataFrame)
    assert_same(spread.to_table(probabilities=True).compute(), local.to_table(probabilities=True))
    assert spread.summary() == local.summary()
    assert name != "mv" or local.items["tied"].sum() > 20


def assert_same_job(spread, local):
    first, second = (pl.DataFrame(table).sort("question", "item") for table in (spread, local))
    assert_frame_equal(first, second, abs_tol=1e-7)


def test_a_whole_job_equals_one_machines(client, run, tmp_path):
    table = pl.read_csv(ROOT / "examples/reviews.csv").head(120).drop("spam")
    table = table.with_columns(
        pl.col("topics").str.replace("service", "price"), why=pl.format("I felt so, {}", pl.int_range(120))
    )
    table.write_csv(tmp_path / "job.csv")
    flags = ["--all-questions", "--multiple", "|", "--scale", "ordinal", "--keep", "text", "--method", "mv"]
    flags += ["--gold", ROOT / "examples/reviews-gold.csv", "--probabilities"]
    on_dask = ["--engine", "dask", "--scheduler", client.scheduler.address]
    assert "'why' (free text)" in run("aggregate", "job.csv", *flags, *on_dask, "-o", "parts.parquet").stderr
    run("aggregate", "job.csv", *flags, "-o", "whole.parquet")
    assert_same_job(pl.read_parquet(tmp_path / "parts.parquet"), pl.read_parquet(tmp_path / "whole.parquet"))


def test_a_rare_option_is_thinned_as_on_one_machine(client):
    table = selections.Crowd(items=2500, options=1, share=0.02, false_ticks=0.002).draw(0)[0].to_pandas()
    method = cv.Auto(max_iter=3, tol=0)
    spread, local = (
        cv.aggregate(votes, multiple="|", method=method).items
        for votes in (dd.from_pandas(table, npartitions=2), table)
    )
    assert_same_job(spread.compute(), local)


def test_ratings_are_summarised_as_on_one_machine(client):
    table = pd.DataFrame({"item": list("aabb"), "annotator": ["ann", "bob"] * 2, "label": [1.5, 2, 4, 4.5]})
    sources = dd.from_pandas(table, npartitions=2), table
    spread, local = (cv.aggregate(source, scale="interval", method="mean") for source in sources)
    assert spread.summary() == local.summary()


def test_a_column_of_questions_on_an_interval_scale(client, data):
    table = pd.read_csv(data / "summeval/votes.csv").query("system == 'M0' and criterion < 'd'")
    options = {"item": "article", "question": "criterion", "scale": "interval", "keep": "system", "max_iter": 2}
    spread, local = (cv.aggregate(rows, **options) for rows in (dd.from_pandas(table, npartitions=2), table))
    assert_same_job(spread.items.compute(), local.items)


@pytest.mark.parametrize("name", ["auto", "mv"])
def test_many_classes_equal_one_machines(client, name, monkeypatch):
    monkeypatch.setattr("crowdvote._engine.candidates.MOST_DENSE_VALUES", 0)
    table = many_classes.Crowd(40, 400, 10).draw(0)[0].to_pandas()
    options = {"method": name, "gold": {0: 3}} | ({"max_iter": 2, "tol": 0} if name == "auto" else {})
    spread, local = (cv.aggregate(rows, **options) for rows in (dd.from_pandas(table, npartitions=2), table))
    assert_same(spread.items.compute(), local.items)


def test_a_worker_killed_in_mid_fit_changes_nothing(client, votes):
    killed = []

    def kill_one(stage, done, total):
        if stage == "Fitting" and done == 2 and not killed:
            holdings = client.has_what()
            victim = max(holdings, key=lambda worker: len(holdings[worker]))
            assert holdings[victim]
            killed.append(client.run(os.getpid)[victim])
            os.kill(killed[0], signal.SIGKILL)

    token = progress.listener.set(kill_one)
    try:
        spread = cv.aggregate(dd.from_pandas(votes, npartitions=6))
    finally:
        progress.listener.reset(token)
    assert_same(spread.items.compute(), cv.aggregate(votes).items)
    assert killed
    assert killed[0] not in client.run(os.getpid).values()


def test_a_fitted_model_predicts_on_partitions_that_may_be_empty(client):
    table = cv.simulate(items=50, classes=3).votes.to_table().to_pandas().rename(columns={"item": "task"})
    model = cv.DawidSkene(ties="abstain").fit(dd.from_pandas(table, npartitions=2))
    batch = table[:12]
    result = model.predict(dd.from_pandas(batch, npartitions=9))
    assert list(result.items.dtypes[:2]) == [table["task"].dtype, table["label"].dtype]
    assert_same(result.items.compute(), cv.DawidSkene().fit(table).predict(batch).items)
    pd.testing.assert_frame_equal(result.annotators, model.predict(batch).annotators, check_dtype=False)
    with pytest.raises(cv.OptionError, match="stays on the Dask workers"):
        _ = result.probabilities
    assert not any(hasattr(result, name) for name in ("votes", "scores", "probabilities", "absent"))
    assert type(result) is cv.Consensus
    assert "Labelled 2 items" in result._repr_html_()
    with pytest.raises(cv.InputError, match="more than once"):
        cv.aggregate(dd.from_pandas(pd.concat([table, table]), npartitions=2), duplicates="error")


@pytest.mark.parametrize("name", ["mv", "mace"])
def test_the_open_model_and_the_reading_options(client, votes, name):
    options = {"method": name, "classes": ["c2", "c0"], "missing": ["c1"]}
    spread, local = (cv.aggregate(table, **options) for table in (dd.from_pandas(votes, npartitions=3), votes))
    assert spread.classes == ["c2", "c0"]
    assert_same(spread.items.compute(), local.items)
    pd.testing.assert_frame_equal(spread.model.confusions(), local.model.confusions(), check_dtype=False)
    assert spread.model.class_shares_ == pytest.approx(local.model.class_shares_)


def test_reviews_lose_only_the_apostrophes_that_a_download_added(client):
    items = ["-a", "'-a", "@b", "'@b"]
    table = pl.DataFrame({"item": items * 2, "annotator": [0] * 4 + [1] * 4, "label": ["no"] * 7 + ["+"]}).to_pandas()
    result = cv.aggregate(dd.from_pandas(table, npartitions=3), method="mv", reviewed={"''-a": "'+", "'@b": "'+"})
    labels = result.items.compute().set_index("item")["label"]
    assert labels.to_dict() == dict(zip(items, ["+", "no", "no", "+"], strict=True))


def test_the_correction_reviews_and_families_equal_one_machines(client):
    table, gold = two_camps(0, sound=4, misled=4, items=400)
    table = pl.concat(
        [table, table.filter(annotator=0).with_columns(annotator=8).cast(pl.Int64), table[:50]]
    ).to_pandas()
    options = {
        "gold": gold[:60],
        "reviewed": gold[55:70],
        "families": {4: "a", 5: "a"},
        "duplicates": "keep",
        "max_iter": 3,
    }
    spread, local = (cv.aggregate(source, **options) for source in (dd.from_pandas(table, npartitions=3), table))
    assert "60 gold items" in local.summary()
    assert spread.summary() == local.summary()
    assert_same(spread.items.compute(), local.items, 1e-5)
    assert spread.annotators["echoes"].tolist()[0] == local.annotators["echoes"].tolist()[0] == "8"


def test_the_command_reads_and_cleans_files_alike(client, votes, run, tmp_path):
    table, address = pl.DataFrame(votes), client.scheduler.address
    table[:2000].write_parquet("a.parquet")
    messy = table[2000:].with_columns(pl.col("item") + " ", pl.col("label").replace({"c1": "C1", "c2": "?"}))
    messy.write_csv("b.csv", separator=";")
    flags = ["a.parquet", "b.csv", "--method", "wmd", "--missing", "?"]
    alone = run("aggregate", *flags, "-o", "local.parquet")
    for _ in range(2):  # the second run replaces the first one's folder
        spread = run("aggregate", *flags, "--engine", "dask", "--scheduler", address, "-o", "spread.parquet")
    dropped = f"{(messy['label'] == '?').sum():,} marked as missing"
    assert dropped in alone.stderr
    assert dropped in spread.stderr
    assert_same(pl.read_parquet("spread.parquet"), pl.read_parquet("local.parquet"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "b.csv", "local.parquet", "spread.parquet"]


def test_two_columns_name_an_item(client, votes, run):
    table = pl.DataFrame(votes).drop_nulls()
    table.with_columns(first=pl.col("item").str.head(6), item=pl.col("item").str.slice(5)).write_csv("v.csv")
    flags = ["v.csv", "--item", "first,item", "--method", "md"]
    run("aggregate", *flags, "-o", "local.parquet")
    run("aggregate", *flags, "--engine", "dask", "--scheduler", client.scheduler.address, "-o", "spread.parquet")
    assert pl.read_parquet("spread.parquet").columns[:2] == ["first", "item"]
    assert_same(pl.read_parquet("spread.parquet"), pl.read_parquet("local.parquet"))


@pytest.mark.parametrize("flags", [["--votes", 30, "--method", "mv"], ["--gold-sample", 9, "--by", "first"]])
def test_next_writes_what_one_machine_does(client, votes, run, flags):
    table = pl.DataFrame(votes).drop_nulls()
    table.with_columns(first=pl.col("item").str.head(6), item=pl.col("item").str.slice(6)).write_csv("v.csv")
    assert pl.read_csv("v.csv", infer_schema=False)["item"].eq_missing("").any()  # as for "item 5"
    command = ["next", "v.csv", "--item", "first,item", *flags]
    alone = run(*command, "-o", "local.csv")
    spread = run(*command, "--engine", "dask", "--scheduler", client.scheduler.address, "-o", "spread.csv")
    assert_frame_equal(pl.read_csv("spread.csv"), pl.read_csv("local.csv"))
    assert spread.stderr.splitlines()[-2:] == alone.stderr.splitlines()[-2:]


def test_free_text_is_noticed(client, votes, run):
    comments = votes[:200].assign(label=[f"comment {row}" for row in range(200)])
    comments.to_parquet("votes.parquet")
    flags = ["--engine", "dask", "--scheduler", client.scheduler.address, "-o", "spread.parquet"]
    assert "looks like free text" in run("aggregate", "votes.parquet", *flags, code=2).stderr
    with pytest.warns(cv.CrowdvoteWarning, match="looks like free text"):  # a Dask frame cannot declare its classes
        cv.aggregate(dd.from_pandas(comments, npartitions=3), method="mv")


@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms", "UTC")], ids=str)
def test_times_come_back_as_times(client, run, dtype):
    cv.simulate(items=60).votes.to_table().cast({"item": dtype}).write_parquet("votes.parquet")
    command = ["aggregate", "votes.parquet", "--method", "mv"]
    run(*command, "-o", "local.parquet")
    run(*command, "--engine", "dask", "--scheduler", client.scheduler.address, "-o", "spread.parquet")
    spread, local = (pl.read_parquet(name).sort("item") for name in ("spread.parquet", "local.parquet"))
    assert spread["item"].dtype == dtype
    assert spread.equals(local)
    run(
        "next",
        *command[1:],
        "--reviews",
        5,
        "--engine",
        "dask",
        "--scheduler",
        client.scheduler.address,
        "-o",
        "next.parquet",
    )
    assert pl.read_parquet("next.parquet")["item"].dtype == dtype


def test_the_command_starts_its_own_cluster(run):
    run("simulate", "-o", "votes.parquet")
    run("aggregate", "votes.parquet", "--method", "md", "--engine", "dask", "-o", "spread.parquet")
    assert_same(pl.read_parquet("spread.parquet"), cv.aggregate("votes.parquet", method="md").items)


def test_refusals(run, write):
    wide = write("wide.csv", "item,ana,bo\n1,a,a\n")
    assert "-o NAME.parquet" in run("aggregate", wide, "--engine", "dask", code=2).stderr
    assert "crowdvote convert" in run("aggregate", wide, "--engine", "dask", "-o", "out.parquet", code=2).stderr
    write("mine.parquet/notes.txt", "keep")
    assert "not an earlier result" in run("aggregate", wide, "--engine", "dask", "-o", "mine.parquet", code=2).stderr


def test_gold_that_came_a_prompt_at_a_time_gets_its_allowance(client, run, tmp_path):
    """The 12 gold prompts are a little harder than the rest, which would be damning of 120 items drawn one by one."""
    rows = [
        (prompt, system, judge, "fail" if prompt % (2 if prompt < 12 else 4) == 0 else "pass")
        for prompt in range(100)
        for system in range(10)
        for judge in "abc"
    ]
    table = pl.DataFrame(rows, ["prompt", "system", "annotator", "label"], orient="row")
    table.write_csv(tmp_path / "votes.csv")
    gold = table.filter(pl.col("prompt") < 12, annotator="a").drop("annotator")
    gold.write_csv(tmp_path / "gold.csv")
    flags = "votes.csv", "--item", "prompt,system", "--gold", "gold.csv"
    spread = run("aggregate", *flags, "--engine", "dask", "--scheduler", client.scheduler.address, "-o", "a.parquet")
    assert "corrected by what 120 gold items showed" in spread.stderr
    assert spread.stderr == run("aggregate", *flags, "-o", "b.parquet").stderr
    alone = {"item": pl.col("prompt") * 10 + pl.col("system")}
    with pytest.warns(cv.CrowdvoteWarning, match="not a random sample"):
        cv.aggregate(table.select("annotator", "label", **alone), gold=gold.select("label", **alone))


@pytest.mark.parametrize(
    "command",
    [
        "estimate --scale interval --by system --baseline atlas --differences @.csv -o @.json",
        "certify --scale ordinal --accuracy 0.7 --review-list @.csv -o @.parquet",
        "audit --scale interval --only judge-a -o @.csv",
    ],
)
def test_the_guarantees_equal_one_machines(client, run, tmp_path, command):
    for number, rows in enumerate(pl.read_csv(ROOT / "examples/judges.csv").iter_slices(500)):
        rows.write_csv(tmp_path / f"{number}.csv")  # a partition each
    flags = "0.csv", "1.csv", "--item", "prompt,system", "--gold", ROOT / "examples/judges-gold.csv"
    on_dask = "--engine", "dask", "--scheduler", client.scheduler.address
    spread = run(*command.replace("@", "spread").split(), *flags, *on_dask, code=None)
    local = run(*command.replace("@", "local").split(), *flags, code=None)
    assert spread.exit_code == local.exit_code < 2
    assert spread.stderr == local.stderr
    readers = {".csv": pl.read_csv, ".json": pl.read_json, ".parquet": pl.read_parquet}
    for ending in re.findall(r"@(\.\w+)", command):
        tables = (readers[ending](tmp_path / (name + ending)) for name in ("spread", "local"))
        in_order = (table.sort("prompt", "system") if ending == ".parquet" else table for table in tables)
        assert_frame_equal(*in_order, abs_tol=1e-7)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("way", ["one machine", "a fitted model", "dask"])
def test_gold_that_misses_one_question_is_passed_over_unless_it_misses_all(client, way):
    rows = [(asked, f"{asked}{n}", who, "xy"[n % 2]) for asked in "pq" for n in range(4) for who in "abc"]
    table = pd.DataFrame(rows, columns=["question", "item", "annotator", "label"])

    def labels(**known):
        if way == "a fitted model":
            items = cv.aggregate(table, question="question").model.predict(table, **known).items
        else:
            items = cv.aggregate(
                dd.from_pandas(table, 2) if way == "dask" else table, question="question", **known
            ).items
        return dask.compute(items)[0].set_index("item")["label"]

    with pytest.warns(cv.CrowdvoteWarning, match="left out the gold for 'q'"):
        found = labels(gold={"p": {"p0": "y"}, "q": {"p0": "y"}}, reviewed={"q": {"q0": "y"}})
    assert found[["p0", "q0"]].to_list() == ["y", "y"]
    with pytest.raises(cv.InputError) as error:
        labels(gold={"p": {"q0": "y"}, "q": {"p0": "y"}})
    assert error.value.code == "no-gold-match"
