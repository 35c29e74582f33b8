"""Accidents: a fork, a full disk, a signal, a server that is down, and values that a format cannot hold."""

import hashlib
import os
import re
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openpyxl
import pandas as pd
import polars as pl
import psutil
import pytest
from conftest import ROOT, python

import crowdvote as cv
from crowdvote._cli.app import app
from crowdvote._read import upstream
from crowdvote._read.write import write_batches

VOTES = ROOT / "examples/votes.csv"
CROWD = {"item": [1, 1, 2, 2, 3, 3], "annotator": list("ababab"), "label": list("xxyyxy")}

FORKING = """
import multiprocessing, sys
import crowdvote as cv
from crowdvote import aggregate

def outcome(call):
    def child():
        try:
            eval(call, globals())
        except cv.CrowdvoteError as error:
            sys.exit(3 if "spawn" in str(error) else 1)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(10)
    process.kill()
    return process.exitcode

path = sys.argv[1]
print(outcome("aggregate(path, method='mv')"))
votes = cv.read(path)
table, result = votes.to_table(), aggregate(votes, method="mv")
for call in sys.argv[2:]:
    print(outcome(call))
"""


def test_a_forked_child_works_or_names_spawn():
    calls = ["aggregate(path)", "aggregate(table)", "aggregate(votes)", "result.annotators", "votes.to_table()"]
    assert python("-c", FORKING, VOTES, *calls).stdout.split() == ["0", *"3" * len(calls)]


def test_redirected_votes_are_not_overwritten(write):
    path = write("votes.csv", VOTES.read_bytes())
    with path.open() as votes:
        assert "also an input" in python("-m", "crowdvote", "aggregate", "-", "-o", path, stdin=votes).stderr
    assert path.read_bytes() == VOTES.read_bytes()


FILLING = """
import resource, numpy, polars
from crowdvote import OutputError
from crowdvote._read.write import write_batches, write_table

table = polars.DataFrame({"a": numpy.random.default_rng(0).random(2_000)})
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for name in ("a.xlsx", "a.parquet", "a.csv.gz"):
    tables = [table + number / 7 for number in range(4)]
    for write, content in ((write_table, polars.concat(tables)), (write_batches, iter(tables))):
        try:
            write(content, name)
        except OutputError as error:
            print(error)
"""


def test_a_write_that_runs_out_of_room_says_so_and_leaves_nothing(tmp_path):
    done = python("-c", FILLING, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert (done.stdout.count("cannot be written (File too large)"), done.stderr) == (6, "")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "jsonl", "parquet"])
def test_batches_are_written_in_order(tmp_path, ending):
    votes = pl.read_csv(VOTES)
    write_batches(votes.iter_slices(200), path := tmp_path / f"votes.{ending}")
    assert cv.read(path).to_table().cast(pl.String).equals(votes.cast(pl.String))
    assert list(tmp_path.iterdir()) == [path]


def test_an_infinite_label_is_text_in_a_workbook(run):
    pl.DataFrame(CROWD | {"label": [1.5, 1.5, float("inf"), float("inf"), 1.5, 1.5]}).write_parquet("votes.parquet")
    run("aggregate", "votes.parquet", "--method", "mv", "-o", "labels.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook("labels.xlsx").active["B"]] == ["label", 1.5, "inf", 1.5]


def test_a_loop_of_links_as_output_is_named(run, tmp_path):
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    assert "symbolic links" in run("convert", VOTES, "-o", "loop.csv", code=2).stderr
    with pytest.raises(cv.OutputError, match="symbolic links"):
        cv.aggregate(CROWD, method="mv").model.save("loop.csv")


def test_a_lone_surrogate_is_named(run):
    for column in CROWD:
        with pytest.raises(cv.InputError, match="surrogate"):
            cv.aggregate(pd.DataFrame(CROWD | {column: ["a\ud800", *"bbccc"]}, dtype=object))
    with pytest.raises(cv.InputError, match="surrogate"):
        cv.aggregate(CROWD, gold={"a\ud800": "x"})
    assert re.search("surrogate|not UTF-8", run("aggregate", VOTES, "--missing", "\udcff", code=2).stderr)


@pytest.mark.parametrize(
    "labels",
    [
        pd.arrays.SparseArray([0, 0, 1, 1, 0, 1]),
        pd.arrays.IntervalArray.from_breaks([0, 1, 2]).take([0, 0, 1, 1, 0, 1]),
    ],
)
def test_interval_and_sparse_labels_may_have_gaps(labels):
    result = cv.aggregate(pd.DataFrame(CROWD | {"label": labels}), method="mv", ties="abstain")
    assert result.items["label"][:2].tolist() == [labels[0], labels[2]]
    assert result.items["label"].isna().tolist() == [False, False, True]
    assert result.annotators["annotator"].tolist() == ["a", "b"]


def stopped(arguments, is_under_way, stop):
    """Signal the command and its children, as a terminal does."""
    command = [sys.executable, "-m", "crowdvote", *map(str, arguments)]
    listen = lambda: signal.signal(stop, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen, process_group=0) as process:
        while process.poll() is None and not is_under_way(process):
            time.sleep(0.02)
        os.killpg(process.pid, stop)
        message = process.stderr.read()
    return process.returncode, message


def test_a_closed_terminal_leaves_no_draft(tmp_path):
    arguments = ["simulate", "--items", "5000000", "-o", tmp_path / "votes.parquet"]
    code, _ = stopped(arguments, lambda _: any(tmp_path.glob(".*/0.parquet")), signal.SIGHUP)
    assert (code, list(tmp_path.iterdir())) == (130, [])


def test_ctrl_c_while_workers_start_is_one_line(tmp_path):
    def has_workers(process):
        return len(psutil.Process(process.pid).children()) > 1

    arguments = ["aggregate", VOTES, "--engine", "dask", "-o", tmp_path / "labels.parquet"]
    assert stopped(arguments, has_workers, signal.SIGINT) == (130, "Stopped. No file was left half written.\n")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def answers(monkeypatch, tmp_path):
    """The statuses that a server of a made-up dogs set gives, before it serves the files."""
    statuses, files = [], {"answer.csv": b"i,a,l\n1,a,pug\n1,b,pug\n", "truth.csv": b"i,l\n1,pug\n"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0) if statuses else 200)
            self.end_headers()
            self.wfile.write(files[self.path[1:]])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        home = f"http://127.0.0.1:{http.server_port}"
        pins = {
            f"dogs/{name}": (f"{home}/{name}", hashlib.sha256(content).hexdigest()) for name, content in files.items()
        }
        monkeypatch.setattr(upstream, "FILES", pins)
        monkeypatch.setattr(cv.datasets, "_PAUSES", (0, 0))
        monkeypatch.setenv("CROWDVOTE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield statuses
        http.shutdown()


def test_a_download_is_tried_again_only_if_that_may_help(answers):
    answers += [503, 503, 503, 404, 429, 503]
    with pytest.raises(cv.InputError, match=r"unavailable for now \(HTTP 503 after 3 tries\)"):
        cv.datasets.load("dogs")
    with pytest.raises(cv.InputError, match=r"no longer there \(HTTP 404\)"):
        cv.datasets.load("dogs")
    assert answers == [429, 503]
    assert len(cv.datasets.load("dogs").votes) == 2


def test_help_shows_no_python_types_and_no_refused_flags(run):
    for command in [[], *([command.name] for command in app.registered_commands)]:
        assert not re.findall(r"<(?:bool|int|float|str|path|list\S*)>", run(*command, "--help").stdout), command
    assert "--item" in (text := run("rank", "--help").stdout)
    assert "--scale" not in text
    assert "--scale" in run("aggregate", "--help").stdout
    assert "does not apply" in run("rank", VOTES, "--scale", "ordinal", code=2).stderr


def test_a_repeated_flag_that_takes_one_value_draws_a_warning(run, write):
    votes = write("votes.csv", "item,annotator,label\n1,ann,cat\n")
    said = run("aggregate", votes, "--method", "md", "--method=mv", "--missing", "?", "--missing", "-").stderr
    assert "--method takes one value" in said
    assert "--missing takes" not in said
