import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import polars as pl
import pytest
from conftest import ROOT, python

import crowdvote as cv

VOTES = "item,annotator,label\n007,a,NA\n007,b,NA\n007,b,None\n007,c,NA\n7,a,None\n7,b,NA\n8,a,\n"
EXAMPLE = ROOT / "examples"


def test_aggregate_writes_csv_to_a_pipe_and_a_summary_beside_it(run):
    result = run("aggregate", "-", "--method", "mv", "--ties", "abstain", "--probabilities", stdin=VOTES)
    assert result.stdout.splitlines() == [
        "item,label,confidence,votes,tied,p_NA,p_None",
        f"007,NA,{2 / 3},3,false,{2 / 3},{1 / 3}",
        "7,,,2,true,0.5,0.5",
        "8,,,0,false,0.5,0.5",
    ]
    assert "5 votes by 3 annotators on 3 items" in result.stderr
    assert "dropped 2 rows (1 no label; 1 repeated answer, last kept)" in result.stderr
    assert "1 tied, 0 different from majority vote" in result.stderr


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "csv.gz"])
def test_convert_writes_each_format(run, write, ending):
    plain = run("convert", write("votes.csv", VOTES)).stdout
    run("convert", "votes.csv", "-o", f"out.{ending}")
    assert run("convert", f"out.{ending}").stdout == plain


def test_a_saved_model_labels_another_batch(run):
    fitted = run("aggregate", EXAMPLE / "votes.csv", "--method", "wmd", "--weights", "row", "--save-model", "m")
    assert run("aggregate", EXAMPLE / "votes.csv", "--model", "m").stdout == fitted.stdout
    assert "its own method" in run("aggregate", EXAMPLE / "votes.csv", "--model", "m", "--method", "mv", code=2).stderr


def test_compare_shows_the_bias_corrected(run):
    table = pl.read_csv(run("compare", EXAMPLE / "votes.csv", "--gold", EXAMPLE / "gold.csv").stdout.encode())
    assert (table.filter(pl.col("method").is_in(["auto", "md", "mrd"]))["accuracy_gain_low"] > 0).all()


def test_adult2_needs_no_flag(run, data):
    assert len(run("aggregate", data / "crowd/adult2/labels.csv").stdout.splitlines()) == 334


FREE_TEXT = "item,annotator,label\n" + "".join(f"{n // 3},w{n % 3},remark {n}\n" for n in range(60))
IDS = "item,annotator,label\n" + "".join(f"{n // 3},w{n % 3},id{n // 3}\n" for n in range(90))


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("", [], ["in.csv", "empty"]),
        ("item,annotator,label\n", [], ["in.csv", "no rows"]),
        ("item,who,label\n1,a,x\n", [], ["in.csv", "header", "no annotator column", "--annotator"]),
        ("item,task,worker,label\n1,1,a,x\n", [], ["in.csv", "ambiguous", "--item"]),
        (VOTES, ["--label", "mood"], ["in.csv", "'mood'", "'label'"]),
        (VOTES + "9,a", [], ["in.csv", "line 9", "cut short"]),
        (VOTES + '9,a,"N', [], ["in.csv", "line 9", "cut short"]),
        (VOTES + "9,a,b,c\n", [], ["in.csv", "line 9", "4 cells"]),
        ('{"item": 1, "annotator": 1, "label": 1}\n{"item": 1, "ann', [], ["in.csv", "line 2", "cut short"]),
        ("PAR1 and no more", [], ["in.csv", "cut short"]),
        (FREE_TEXT, [], ["in.csv", "column 'label'", "free text", "--label"]),
        (IDS, [], ["in.csv", "column 'label'", "an id"]),
        (VOTES, ["--duplicates", "error"], ["in.csv", "'b'", "'007'", "--duplicates"]),
        (VOTES, ["--gold", "gold.csv"], ["gold.csv", "none of its items", "same item ids"]),
        (VOTES, ["--gold", "absent.csv"], ["absent.csv", "No such file"]),
        (VOTES, ["--model", "gold.csv"], ["gold.csv", "not a whole crowdvote model"]),
        (VOTES, ["-o", "nowhere/out.csv"], ["nowhere/out.csv", "no folder"]),
        (VOTES, ["-o", "in.csv"], ["in.csv", "also an input"]),
        (VOTES, ["-o", "out.doc"], ["out.doc", ".parquet"]),
        (VOTES, ["--method", "best"], ["'best'", "mrd"]),
    ],
)
def test_bad_input_gets_one_message_and_no_output(run, write, tmp_path, content, flags, words):
    write("gold.csv", "item,label\n1,NA\n")
    write("in.csv", content)
    result = run("aggregate", "in.csv", "-o", "out.csv", *flags, code=2)
    assert len(result.stderr.splitlines()) == 1
    assert [word for word in words if word not in result.stderr] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gold.csv", "in.csv"]
    assert (tmp_path / "in.csv").read_text() == content


def test_a_terminal_gets_a_table_in_which_text_stays_text(write):
    path = write("votes.csv", "item,annotator,label\n[bold]x,a,\x1b[2Jy\n")
    screen, terminal = pty.openpty()
    environment = os.environ | {"NO_COLOR": "1", "TERM": "dumb"}
    subprocess.run([sys.executable, "-m", "crowdvote", "aggregate", path], stdout=terminal, env=environment, check=True)
    shown = os.read(screen, 10_000).decode()
    assert "[bold]x" in shown
    assert "\\x1b[2Jy" in shown
    assert "\x1b" not in shown


def test_ctrl_c_while_writing_leaves_nothing(tmp_path):
    def is_writing():
        with suppress(FileNotFoundError):  # the check that the folder can be written to makes a draft and removes it
            return any(draft.stat().st_size for draft in tmp_path.iterdir())

    # A shell's background job inherits an ignored Ctrl-C. `preexec_fn` could undo that, but is unsafe beside threads.
    program = "from signal import *; from crowdvote.__main__ import main; signal(SIGINT, default_int_handler); main()"
    arguments = ["simulate", "--items", "5000000", "--annotators", "60", "-o", tmp_path / "votes.csv"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not is_writing():
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        message = process.stderr.read()
    assert (process.returncode, list(tmp_path.iterdir())) == (130, []), message
    assert "Traceback" not in message


def test_starting_up_imports_nothing_heavy():
    program = "import sys, crowdvote._cli.app; print({'numpy', 'polars', 'scipy', 'matplotlib'} & set(sys.modules))"
    assert python("-c", program).stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("command", "output", "unused"),
    [
        ("aggregate", "labels.csv", {"scipy.linalg", "matplotlib", "crowdvote._analysis"}),
        ("report", "page.html", set()),
    ],
)
def test_a_small_job_imports_no_slow_library_that_it_does_not_use(tmp_path, command, output, unused):
    program = "import atexit, sys, crowdvote._cli.app as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    run = python("-c", program, command, ROOT / "examples" / "votes.csv", "-o", tmp_path / output, check=True)
    loaded = set(run.stdout.split())
    assert "polars" in loaded
    assert not loaded & {"scipy.stats", "scipy.optimize", "pandas", "dask", *unused}


def test_every_public_name_exists():
    assert [name for name in cv.__all__ if not hasattr(cv, name)] == []
