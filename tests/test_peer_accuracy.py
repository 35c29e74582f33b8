"""The standard models score as other libraries' do on the real sets."""

import accuracy
import polars as pl
import pytest

PEERS = {
    "dawid-skene": "crowd-kit DawidSkene",
    "one-coin": "crowd-kit OneCoinDawidSkene",
    "mace": "crowd-kit MACE",
    "glad": "crowd-kit GLAD",
    "bwa": "BWA",
    "ebcc": "EBCC",
}


@pytest.mark.benchmark
@pytest.mark.parametrize("name", PEERS)
def test_standard_models_match_their_peers(name, data):
    peers = pl.read_csv(data / "peers.csv").filter(method=PEERS[name]).drop_nulls()
    both = accuracy.score_folder(data / "crowd", [name]).join(peers, on="dataset", suffix="_peer")
    assert len(both) > 10
    for metric in ("accuracy", "a_mean"):
        assert both[metric].mean() >= both[f"{metric}_peer"].mean() - 0.01
