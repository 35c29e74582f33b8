"""Addresses as inputs and outputs, against a real S3 server on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from itertools import count

import fsspec
import pandas as pd
import polars as pl
import pytest
import s3fs
from conftest import ROOT, skip_or_fail
from polars.testing import assert_frame_equal

import crowdvote as cv
from crowdvote._core import stores
from crowdvote._core.addresses import shown
from crowdvote._read import partitions

pytestmark = pytest.mark.xdist_group("stores")
VOTES, GOLD = ROOT / "examples/votes.csv", ROOT / "examples/gold.csv"
KEY, SECRET = "dummy-key", "dummy-secret"
BUCKETS = count()


def wait_for(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """rclone, which has no telemetry, serves a folder. Nothing here can lead to AWS or to a metadata address."""
    rclone = os.environ.get("CROWDVOTE_TEST_RCLONE") or shutil.which("rclone")
    if not rclone:
        skip_or_fail("these tests need rclone 1.65 or later; put it on the PATH or set CROWDVOTE_TEST_RCLONE")
    root, nowhere = tmp_path_factory.mktemp("s3"), tmp_path_factory.mktemp("settings") / "none"
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        # rclone would answer a read of part of an object with the checksum that came with the whole.
        "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
        "AWS_CONFIG_FILE": nowhere,
        "AWS_SHARED_CREDENTIALS_FILE": nowhere,
        "FSSPEC_CONFIG_DIR": nowhere,
        "no_proxy": "127.0.0.1",
    }
    serve = [rclone, "serve", "s3", root, "--addr", f"127.0.0.1:{port}", "--auth-key", f"{KEY},{SECRET}"]
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_", "RCLONE_"))]:
            patch.delenv(name)
        for name in list(fsspec.config.conf):
            patch.delitem(fsspec.config.conf, name)
        for name, value in settings.items():
            patch.setenv(name, str(value))
        with subprocess.Popen([*serve, "--config", "", "--log-level", "ERROR"], stderr=subprocess.DEVNULL) as process:
            try:
                wait_for(lambda: is_listening(port), process)
                yield s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
            finally:
                process.kill()
                s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def bucket(server):
    server.mkdir(address := f"s3://bucket{next(BUCKETS)}")
    server.put_file(VOTES, f"{address}/votes.csv")
    server.put_file(GOLD, f"{address}/gold.csv")
    return address


@pytest.fixture
def other_settings(server, monkeypatch):
    def change(name, value):
        monkeypatch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()

    yield change
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="module")
def scheduler(server):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        yield ["--engine", "dask", "--scheduler", cluster.scheduler_address, "--method", "mv"]


def keys(server, address):
    return sorted(name.removeprefix(address.removeprefix("s3://") + "/") for name in server.find(address))


def read_parts(server, address):
    return pl.concat(pl.read_parquet(server.cat_file(part)) for part in server.find(address)).sort("item")


def test_every_input_and_output_of_aggregate_equals_the_local_one(server, bucket, run, write, tmp_path):
    gold, votes = pl.read_csv(GOLD), pl.read_csv(VOTES)
    first, second = votes["label"].unique().sort()[:2]
    files = {
        "gold": gold[:40].write_csv(),
        "reviewed": gold[40:50].write_csv(),
        "families": votes.select(pl.col("annotator").unique().sort().head(2), family=pl.lit("f")).write_csv(),
        "costs": f"true,label,cost\n{first},{second},3\n",
    }
    shutil.copy(VOTES, tmp_path)
    for name, text in files.items():
        server.put_file(write(f"{name}.csv", text), f"{bucket}/{name}.csv")
    for home in (tmp_path, bucket):
        inputs = [f"--{name}={home}/{name}.csv" for name in files]
        outputs = ["-o", f"{home}/a b[1].csv.gz", "--annotators", f"{home}/who.parquet", "--save-model", f"{home}/m"]
        run("aggregate", f"{home}/votes.csv", *inputs, *outputs)
        run("aggregate", f"{home}/votes.csv", "--model", f"{home}/m", "-o", f"{home}/again.jsonl")
    for name in ("a b[1].csv.gz", "who.parquet", "again.jsonl"):
        assert server.cat_file(f"{bucket}/{name}") == (tmp_path / name).read_bytes()
    assert keys(server, bucket) == sorted(path.name for path in tmp_path.iterdir())


def test_pages_plots_and_models_go_there_from_python_too(server, bucket, run):
    result = cv.aggregate(f"{bucket}/votes.csv", gold=f"{bucket}/gold.csv", method="mrd")
    assert_frame_equal(result.items, cv.aggregate(VOTES, gold=GOLD, method="mrd").items)
    result.model.save(f"{bucket}/models/m")
    assert type(cv.load(f"{bucket}/models/m")) is type(result.model)
    cv.report(result, f"{bucket}/report.html")
    assert b"</html>" in server.cat_file(f"{bucket}/report.html")
    run("plan", "--reliability", "0.7", "--max-votes", "3", "--plot", f"{bucket}/plan.png")
    assert server.cat_file(f"{bucket}/plan.png").startswith(b"\x89PNG")
    run("simulate", "--items", "10", "-o", f"{bucket}/made.parquet")
    assert len(cv.read(f"{bucket}/made.parquet")) == 60


def test_a_prefix_is_read_as_a_folder(server, bucket):
    for (name,), of_annotator in pl.read_csv(VOTES).group_by("annotator"):
        server.pipe_file(f"{bucket}/by/annotator={name}/0[a].csv", of_annotator.drop("annotator").write_csv().encode())
    server.pipe_file(f"{bucket}/bystander.csv", b"item,annotator,label\nx,y,z\n")
    for prefix in ("by", "by/"):
        assert_frame_equal(cv.read(f"{bucket}/{prefix}").to_table(), cv.read(VOTES).to_table(), check_row_order=False)
    server.pipe_file(f"{bucket}/by/late.csv", b"item,annotator,label\nx,y,neutral\n")
    assert len(cv.read(f"{bucket}/by")) == len(cv.read(VOTES)) + 1


def test_gold_under_the_votes_prefix_does_not_vote(bucket, run):
    here = run("aggregate", VOTES, "--gold", GOLD, "--method", "mv")
    assert run("aggregate", bucket, "--gold", f"{bucket}/gold.csv", "--method", "mv").stdout == here.stdout


def test_an_output_never_replaces_an_input(server, bucket, run):
    output = f"{bucket}/votes.csv"
    for source in (output, output.replace("s3:", "s3a:"), bucket, f"simplecache::{output}"):
        assert "also an input" in run("convert", source, "-o", output, code=2).stderr
    assert "also an input" in run("convert", output, "-o", f"{bucket}//votes.csv", code=2).stderr
    assert server.cat_file(output) == VOTES.read_bytes()


def test_a_failed_write_keeps_the_earlier_object(server, bucket, run, write):
    server.pipe_file(f"{bucket}/out.xlsx", b"earlier")
    long = write("long.csv", f"item,annotator,label\n{'x' * 40_000},a,p\ny,a,q\ny,b,q\n")
    failed = run("aggregate", long, "-o", f"{bucket}/out.xlsx", "--annotators", f"{bucket}/who.csv", code=2)
    assert "a sheet holds" in failed.stderr
    assert server.cat_file(f"{bucket}/out.xlsx") == b"earlier"
    assert keys(server, bucket) == ["gold.csv", "out.xlsx", "votes.csv"]


def test_what_is_missing_is_named(server, bucket, run):
    for arguments, words in (
        ([f"{bucket}/none.csv"], "no such file"),
        ([VOTES, "--model", f"{bucket}/none"], "no such file"),
        (["s3://absent/votes.csv"], "no bucket absent"),
        ([VOTES, "-o", "s3://absent/labels.csv"], "no bucket absent"),
        (["nonesuch://a/votes.csv"], "this kind of address"),
    ):
        (line,) = run("aggregate", *arguments, code=2).stderr.splitlines()
        assert words in line
    with pytest.raises(cv.OutputError, match="no bucket absent"):
        cv.aggregate(VOTES, method="mv").model.save("s3://absent/m")
    assert not server.exists("absent")


def test_bad_credentials_are_named(bucket, run, other_settings):
    other_settings("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    for arguments in ([f"{bucket}/votes.csv"], [bucket], [VOTES, "-o", f"{bucket}/out.csv"]):
        (line,) = run("aggregate", *arguments, code=2).stderr.splitlines()
        assert "credentials" in line
        assert "wrong-secret" not in line


def test_a_refused_connection_is_named(run, other_settings):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        other_settings("AWS_ENDPOINT_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        (line,) = run("aggregate", "s3://bucket/votes.csv", code=2).stderr.splitlines()
    assert "does not answer" in line


def test_fsspec_settings_come_before_the_environment(bucket, other_settings, monkeypatch):
    other_settings("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    monkeypatch.setitem(fsspec.config.conf, "s3", {"key": KEY, "secret": SECRET})
    assert len(cv.read(f"{bucket}/votes.csv")) == len(cv.read(VOTES))


def test_a_signed_address_is_read_and_never_shown(server, bucket, run):
    signer = s3fs.S3FileSystem(config_kwargs={"signature_version": "s3v4"}, skip_instance_cache=True)
    found = run("convert", signer.sign(f"{bucket}/votes.csv"))
    assert found.stdout == run("convert", VOTES).stdout
    missing = run("convert", signer.sign(f"{bucket}/none.csv"), code=2)
    login = run("report", VOTES, "-o", "s3://me:top/secret@bucket/report.html", code=2)
    assert "none.csv" in missing.stderr
    assert "AWS_SECRET_ACCESS_KEY" in login.stderr
    assert not any(
        word in outcome.stderr for outcome in (found, missing, login) for word in ("Signature", KEY, "secret")
    )


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("sftp://me:p@ss@host/a.csv", "sftp://host/a.csv"),
        ("https://token@host/a.csv?sig=x&b=y", "https://host/a.csv"),
        ("s3://bucket/ann@example.org.csv", "s3://bucket/ann@example.org.csv"),
        ("s3://bucket/12:30/ann@example.org.csv", "s3://bucket/12:30/ann@example.org.csv"),
        ("why?a=b.csv", "why?a=b.csv"),
    ],
)
def test_only_secrets_are_left_out_of_an_address(address, expected):
    assert shown(address) == expected


def test_other_file_systems_work(run, tmp_path):
    run("convert", f"file://{VOTES}", "-o", "memory://crowd/votes.csv")
    run("convert", "memory://crowd", "-o", f"file://{tmp_path}/back.csv")
    assert (tmp_path / "back.csv").read_text() == run("convert", VOTES).stdout
    assert fsspec.filesystem("memory").find("crowd") == ["/crowd/votes.csv"]
    assert "also an input" in run("convert", "back.csv", "-o", f"file://{tmp_path}/back.csv", code=2).stderr


def test_the_missing_extra_is_named(server, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    assert '".[s3]"' in run("aggregate", "s3://bucket/votes.csv", code=2).stderr


@pytest.mark.parametrize("source", ["stored parquet", "stored text", "local parquet"])
def test_workers_need_only_the_store(server, bucket, scheduler, run, tmp_path, monkeypatch, source):
    pl.read_csv(VOTES).write_parquet("votes.parquet", row_group_size=700)
    server.put_file("votes.parquet", f"{bucket}/in/votes.parquet")
    server.pipe_file(f"{bucket}/out.parquet/part-00099.parquet", b"of an earlier result")
    slices, fetched, slices_of, download = [], [], partitions._slices_of, stores.Stored.download_files
    monkeypatch.setattr(partitions, "_slices_of", lambda *given: slices.append(given[0]) or slices_of(*given))
    monkeypatch.setattr(stores.Stored, "download_files", lambda *given: fetched.extend(given[1]) or download(*given))
    path = {"stored parquet": f"{bucket}/in", "stored text": f"{bucket}/votes.csv"}.get(source, "votes.parquet")
    run("aggregate", path, *scheduler, "-o", f"{bucket}/out.parquet")
    assert (fetched, {str(place)[: len(bucket)] for place in slices}) == ([], {bucket})
    run("aggregate", path, "--method", "mv", "-o", "here.parquet")
    assert_frame_equal(
        read_parts(server, f"{bucket}/out.parquet").cast(pl.String),
        pl.read_parquet("here.parquet").cast(pl.String),
        check_row_order=False,
    )
    assert not [key for key in keys(server, bucket) if "crowdvote" in key or "incomplete" in key]


def test_a_slice_of_stored_parquet_spans_row_groups(server, bucket, tmp_path):
    (votes := pl.read_csv(VOTES)).write_parquet(tmp_path / "votes.parquet", row_group_size=500)
    server.put_file(tmp_path / "votes.parquet", f"{bucket}/votes.parquet")
    file = partitions.ParquetFile(stores.Stored(f"{bucket}/votes.parquet"))
    for start in (0, 500, 900, 2_000):
        assert_frame_equal(file.rows(["label", "item"], start, 700), votes.select("label", "item").slice(start, 700))


def test_parts_that_stop_half_way_cannot_be_taken_for_whole(server, bucket, scheduler, run, monkeypatch):
    output, copy = f"{bucket}/out.parquet", stores.Stored.copy_files
    command = ["aggregate", f"{bucket}/votes.csv", *scheduler, "-o", output]
    with monkeypatch.context() as patch:
        patch.setattr(stores.Stored, "copy_files", lambda to, names, origin: copy(to, [*names, "lost"], origin))
        assert "incomplete.parquet" in run(*command, code=2).stderr
    with pytest.raises(cv.InputError, match="has not finished"):
        cv.read(output)
    with pytest.raises(ValueError, match="Parquet"):
        pd.read_parquet(output.removeprefix("s3://"), filesystem=server)
    run(*command)
    assert len(pd.read_parquet(output.removeprefix("s3://"), filesystem=server)) == 300


def test_parts_replace_only_an_earlier_result(server, bucket, scheduler, run):
    server.pipe_file(f"{bucket}/out.parquet/notes.txt", b"mine")
    server.pipe_file(f"{bucket}/in.parquet/part-00000.parquet", b"mine")
    assert "not an earlier result" in run("aggregate", VOTES, *scheduler, "-o", f"{bucket}/out.parquet", code=2).stderr
    source = f"{bucket}/in.parquet"
    assert "also an input" in run("aggregate", f"{source}/", *scheduler, "-o", source, code=2).stderr
