"""Cutting coded votes into blocks."""

from collections.abc import Mapping
from math import ceil

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._core.buckets import Buckets
from crowdvote._core.coding.ids import MISSING
from crowdvote._core.threads import for_each_chunk, in_background, in_threads
from crowdvote._engine.blocks import Block, Pairs

_VOTES_PER_BLOCK = 2**17  # small enough for a block's beliefs to stay in the processor's cache


def _voted(item: Array, n_items: int) -> Array:
    voted = np.zeros(n_items, bool)
    for_each_chunk(lambda rows: voted.put(item[rows], True), len(item))
    return voted


def cut_blocks(
    item: Array,
    annotator: Array,
    label: Array,
    pairs: Pairs,
    keys: Array,
    per_item: Mapping[str, Array | None],
    most_items: int | None = None,
) -> list[Block]:
    """Items go in the order of their keys, and votes in the order of their pairs.

    Every sum is then taken in an order that the rows' own order cannot change, and each block is a random sample
    of the items. `per_item` has the gold, and whatever else a `Block` may hold for each item.
    """
    if not len(item):
        return []
    finding_voted = in_background(lambda: _voted(item, len(keys)), len(item))
    order, voted = np.argsort(keys).astype(np.int32), finding_voted()
    order = order if voted.all() else order[voted[order]]
    rank = np.empty(len(keys), np.int32)
    for_each_chunk(lambda rows: rank.put(order[rows], np.arange(rows.start, rows.stop, dtype=np.int32)), len(order))

    # A block returns a row of statistics per pair, so it must hold many more votes than there are pairs. With many
    # classes nearly every vote is a pair of its own, and the statistics are per annotator and per class.
    statistics = pairs.n_annotators + pairs.n_classes if pairs.has_many_classes else len(pairs)
    wanted = len(item) / max(_VOTES_PER_BLOCK, 4 * statistics)
    block_items = most_items or ceil(len(order) / ceil(wanted))
    count, pair_bits = ceil(len(order) / block_items), len(pairs).bit_length()
    dtype = np.uint32 if block_items << pair_bits < 2**32 else np.uint64

    def deal(rows: slice) -> tuple[Array, Array]:
        ranks = rank.take(item[rows])
        block = ranks // block_items
        entries = np.left_shift((ranks - block * block_items).astype(dtype), pair_bits)
        return entries | pairs.find(annotator[rows], label[rows]).astype(dtype), block

    buckets = Buckets(deal, len(item), count, dtype)
    ones = np.ones(buckets.sizes.max())  # shared: it would be most of the memory

    def cut(block: int) -> Block:
        entries, items = buckets[block], order[block * block_items : (block + 1) * block_items]
        entries.sort()
        columns = (entries & (2**pair_bits - 1)).astype(np.int32)
        offsets = np.zeros(len(items) + 1, np.int32)
        np.cumsum(np.bincount((entries >> pair_bits).astype(np.intp)), out=offsets[1:])
        matrix = sparse.csr_array((ones[: len(columns)], columns, offsets), (len(items), len(pairs)))
        known = {name: values[items] for name, values in per_item.items() if values is not None}
        known.setdefault("gold", np.full(len(items), MISSING, np.int8))
        return Block(matrix, pairs, items, keys.take(items), is_weighted=False, **known)

    return list(in_threads(cut, range(count), len(item)))
