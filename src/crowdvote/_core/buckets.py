"""Dealing a long column into buckets that fit the processor's cache.

Sorting or hashing a whole column costs more per row the longer it is. Bucket by bucket, the cost stays the same.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from crowdvote._core.arrays import Array, chunks
from crowdvote._core.threads import in_threads

BUCKET_ROWS = 2**17


class Buckets:
    """`deal` gives the values of some rows and the bucket of each. A bucket keeps its values in the rows' order.

    A value never leaves its chunk of `values`: each chunk is ordered by bucket, and a bucket is a piece of each.
    """

    def __init__(self, deal: Callable[[slice], tuple[Array, Array]], length: int, count: int, dtype: DTypeLike) -> None:
        self.values = np.empty(length, dtype)

        def fill(rows: slice) -> Array:
            values, bucket = deal(rows)
            if count == 1:
                self.values[rows] = values
                return np.array([rows.start, rows.stop])
            # Transposing a one-row matrix is a counting sort, and several times as quick as NumPy's.
            ends = np.array([0, len(values)], np.int32)
            by_bucket = sparse.csr_array((values, bucket.astype(np.int32, copy=False), ends), (1, count)).tocsc()
            self.values[rows] = by_bucket.data
            return np.asarray(by_bucket.indptr.astype(np.int64) + rows.start)

        self._edges = np.array(list(in_threads(fill, chunks(length), length)), np.int64).reshape(-1, count + 1)
        self.sizes: Array = np.diff(self._edges.sum(axis=0))

    def _pieces(self, bucket: int) -> list[Array]:
        return [self.values[start:stop] for start, stop in self._edges[:, bucket : bucket + 2].tolist() if stop > start]

    def __getitem__(self, bucket: int) -> Array:
        """A copy of the bucket's values."""
        return np.concatenate(self._pieces(bucket) or [self.values[:0]])

    def __setitem__(self, bucket: int, values: Array) -> None:
        pieces = self._pieces(bucket)
        for piece, (start, stop) in zip(pieces, pairwise(np.cumsum([0, *map(len, pieces)]).tolist()), strict=True):
            piece[:] = values[start:stop]
