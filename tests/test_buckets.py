"""The steps that work bucket by bucket, with buckets so small that a few rows fill many, against plain Python."""

from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdvote._core import arrays as _arrays
from crowdvote._core import threads
from crowdvote._core.coding import hashing
from crowdvote._core.coding.ids import Coded, numbered
from crowdvote._engine import cutting
from crowdvote._engine.blocks import Pairs
from crowdvote._votes import cleaning


@pytest.fixture(autouse=True, scope="module")
def small_buckets_on_threads():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashing, "BUCKET_ROWS", 4)
        patch.setattr(cutting, "_VOTES_PER_BLOCK", 4)
        patch.setattr(_arrays, "_CHUNK", 7)
        patch.setattr(threads, "WORTH_THREADS", 0)
        yield


@pytest.mark.parametrize("kind", [pl.Series, pa.chunked_array], ids=["polars", "arrow"])
@pytest.mark.parametrize("lost_bits", [0, 61], ids=["real hash", "colliding hash"])
@given(numbers=st.lists(st.integers(0, 30), min_size=1, max_size=60))
def test_values_are_numbered_as_they_first_appear(kind, lost_bits, numbers):
    values, real_hash = [f"id {number}" if number else None for number in numbers], pl.Series.hash
    column = pl.Series(values, dtype=pl.String) if kind is pl.Series else kind([values[:3], values[3:]], pa.string())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pl.Series, "hash", lambda part: pl.Series(real_hash(part).to_numpy() >> lost_bits << lost_bits))
        distinct, in_polars, codes = hashing.code_by_hashing(column)
    expected = list(dict.fromkeys(values))
    assert pl.Series(distinct).to_list() == in_polars.to_list() == expected
    assert codes.tolist() == [expected.index(value) for value in values]


@pytest.mark.parametrize("spacing", [1, 2**14], ids=["32-bit keys", "64-bit keys"])
@given(votes=st.lists(st.tuples(st.integers(0, 15), st.integers(0, 4)), min_size=1, max_size=40))
def test_repeated_answers_are_found(spacing, votes):
    item, annotator = (Coded(numbered(16 * spacing), codes * spacing) for codes in np.array(votes, np.int32).T)
    earlier = [row for row, vote in enumerate(votes) if vote in votes[row + 1 :]]
    assert sorted(cleaning.repeated_rows(item, annotator, "last")) == earlier


@pytest.mark.parametrize(
    ("items", "annotators", "length"), [(90, 3, 200), (200_000, 200_000, 100_000)], ids=["many blocks", "64-bit keys"]
)
def test_blocks_hold_every_vote_once_in_the_order_of_the_keys(items, annotators, length, monkeypatch):
    monkeypatch.setattr(_arrays, "_CHUNK", length // 9)
    rng = np.random.default_rng(0)
    item, who, what = (rng.integers(size, size=length, dtype=np.int32) for size in (items, annotators, 2))
    keys, pairs = rng.integers(2**64, size=items, dtype=np.uint64), Pairs.occurring(who, what, annotators, 2)
    held = np.concatenate(
        [
            np.column_stack([block.items[block.vote_rows], block.vote_pairs])
            for block in cutting.cut_blocks(item, who, what, pairs, keys, {})
        ]
    )
    assert Counter(zip(held[:, 0], pairs.annotator[held[:, 1]], pairs.label[held[:, 1]], strict=True)) == Counter(
        zip(item, who, what, strict=True)
    )
    order = list(zip(keys[held[:, 0]].tolist(), held[:, 1].tolist(), strict=True))
    assert order == sorted(order)
