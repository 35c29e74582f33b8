import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import crowdvote as cv
from crowdvote._paper import experiments
from crowdvote._paper.figures import FIGURES, draw_figure
from crowdvote._read import upstream

_METRICS = ("a_mean", "macro_f1", "macro_auc")
SWEEPS = {"figure3": ("bias", "a_mean"), "figure4": ("weights", "a_mean")} | {
    f"supplement-figure{number}": sweep
    for number, sweep in enumerate(
        [*product(("bias", "weights"), _METRICS[1:]), *product(("bias", "weights"), _METRICS)], 1
    )
}


def point_at(port, checksums, monkeypatch, tmp_path):
    files = {file: (f"http://127.0.0.1:{port}/{file}", checksum) for file, checksum in checksums.items()}
    monkeypatch.setattr(upstream, "FILES", files)
    monkeypatch.setenv("CROWDVOTE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(data, monkeypatch, tmp_path):
    """Serves the upstream copies. Those whose worker ids were replaced cannot have the pinned checksum."""
    manifest = pl.read_csv(data / "upstream/manifest.csv")
    assert {row[1]: row[2:4] for row in manifest.rows()} == upstream.FILES
    checksums = {
        file: hashlib.sha256((data / "upstream" / file).read_bytes()).hexdigest() if replaced else pinned
        for _, file, _, pinned, replaced in manifest.rows()
    }
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=data / "upstream")) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        point_at(http.server_port, checksums, monkeypatch, tmp_path)
        yield http
        http.shutdown()


def test_downloads_equal_the_derived_sets_and_are_cached(server, data, tmp_path):
    for name in cv.datasets.NAMES:
        loaded, local = (cv.datasets.load(name, duplicates="keep", folder=home) for home in (None, data / "crowd"))
        assert_frame_equal(loaded.votes.to_table(), local.votes.to_table())
        assert_frame_equal(loaded.gold, local.gold, check_row_order=False)
    upstream.FILES.clear()
    assert "Snow" in cv.datasets.load("wordsim5").credit


def test_a_changed_file_is_refused(server):
    upstream.FILES["dogs/answer.csv"] = (upstream.FILES["dogs/truth.csv"][0], upstream.FILES["dogs/answer.csv"][1])
    with pytest.raises(cv.InputError, match="does not match its checksum"):
        cv.datasets.load("dogs")


def test_offline_the_simulated_parts_still_run(run, monkeypatch, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        point_at(deaf.getsockname()[1], {file: pin for file, (_, pin) in upstream.FILES.items()}, monkeypatch, tmp_path)
        message = run("reproduce", "imbalance", "table1", "table3", "--quick", "--extra", "-o", "out").stderr
    assert "Left out table3" in message
    assert "--data" in message
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "imbalance.csv",
        "imbalance.png",
        "table1.csv",
    ]
    assert set(pl.read_csv("out/imbalance.csv")["method"]) == {*experiments.BASES, *experiments.EXTRAS}
    assert pl.read_csv("out/table1.csv")["difference"].abs().max() <= 0.0005


def test_tables_stand_beside_the_printed_values(run, data):
    run("reproduce", "table2", "supplement-table1", "supplement-table2", "--data", data / "crowd", "-o", ".")
    f1 = pl.read_csv("supplement-table2.csv").filter(pl.col("column").is_in(["md", "mrd"]))
    assert len(f1) == 20
    assert f1["difference"].abs().max() < 0.005
    example = pl.read_csv("supplement-table1.csv").filter(pl.col("difference").abs() > 0.005)
    assert example.select("row", "column").rows() == [(112212, "md score 1")]  # a minus sign lost in print
    assert pl.read_csv("table2.csv").filter(column="annotators")["difference"].to_list() == [0] * 9


def mean_scores(runs, experiment, metric, method, **setting):
    """A plotted point, worked out crowd by crowd. In the weights experiment it is a ratio, named "a / b"."""
    selected = runs.filter(experiment=experiment, **setting)
    top, *bottom = (selected.filter(method=name)[metric].to_numpy() for name in method.split(" / "))
    return (top / bottom[0] if bottom else top).mean()


def assert_numbers_follow_from_the_runs(name, numbers, runs):
    assert len(numbers) >= 24
    if name == "figure1":
        for row in numbers.filter(annotators=8, classes=3).rows(named=True):
            chances = [row["reliability"], row["bias"], max(1 - row["reliability"] - row["bias"], 0)]
            assert row["mean"] == pytest.approx(success_by_enumeration(chances, 8))
    elif name == "figure2":
        for row in numbers.filter(annotators=8, classes=3).rows(named=True):
            right = (1 + row["diff"]) / (2 + row["bias_factor"])
            chances = [right, row["bias_factor"] * right, right - row["diff"]]
            assert row["mean"] == pytest.approx(success_by_enumeration(chances, 8))
    elif name == "imbalance":
        for row in numbers.rows(named=True):
            setting = {key: row[key] for key in ("scenario", "imbalance")}
            assert row["mean"] == pytest.approx(mean_scores(runs, name, row["metric"], row["method"], **setting))
    else:
        experiment, metric = SWEEPS[name]
        for row in numbers.rows(named=True):
            setting = {
                key: row[key] for key in ("annotators", "relevance", "bias_degree", "biased_share") if key in row
            }
            domain = "synthetic" if row.get("data") == "synthetic classes" else "glass"
            expected = mean_scores(runs, experiment, metric, row["method"], domain=domain, **setting)
            assert row["mean"] == pytest.approx(expected)


def success_by_enumeration(chances, votes):
    outcomes = [(a, b, votes - a - b) for a in range(votes + 1) for b in range(votes + 1 - a)]
    chances = np.maximum(chances, 0)
    return sum(
        stats.multinomial.pmf(counts, votes, chances) / counts.count(counts[0])
        for counts in outcomes
        if counts[0] == max(counts)
    )


def test_every_figure_has_its_panels_and_numbers():
    cells = [cell for name in ("bias", "weights", "imbalance") for cell in experiments.cells_of(name)]
    small = [
        cell
        for cell in cells
        if cell.domain in ("synthetic", "glass") and cell.bias_degree * cell.biased_share in (0, 0.75)
    ]
    runs = pl.concat(experiments.run_cell(cell, 1, False, 0) for cell in small)
    panels = {"figure1": 6, "figure2": 6, "figure3": 12, "figure4": 12, "supplement-figure8": 12, "imbalance": 6}
    for name, spec in FIGURES.items():
        assert_numbers_follow_from_the_runs(name, spec.numbers(runs), runs)
        if name in panels:
            assert len(draw_figure(spec, spec.numbers(runs)).axes) == panels[name]
    biased = FIGURES["figure3"].numbers(runs).filter(bias_degree=0.75).group_by("method").agg(pl.col("mean").mean())
    assert biased.sort("mean")["method"][0] == "mv"
