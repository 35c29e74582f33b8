"""Very many annotators with a few votes each are fitted as one, since a confusion matrix for each would cost most."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.confusions import Confusions, fit_confusions

_FEW_VOTES, _MANY_ANNOTATORS = 10, 20_000


def _regrouped(block: Block, pairs: Pairs, columns: Array) -> Block:
    plain = block.matrix
    matrix = sparse.csr_array((plain.data, columns.take(plain.indices), plain.indptr), (len(block), len(pairs)))
    return replace(block, matrix=matrix, pairs=pairs)


def fit_with_light_annotators(crowd: Crowd, max_iter: int, tol: float) -> Confusions:
    """The light annotators get the crowd's confusion matrix and their joint skill."""
    pairs, is_light = crowd.pairs, crowd.annotator_votes < _FEW_VOTES
    if np.count_nonzero(is_light) < _MANY_ANNOTATORS:
        return fit_confusions(crowd, max_iter, tol)
    places = np.cumsum(~is_light) * ~is_light
    who = places.take(pairs.annotator)
    merged = Pairs.occurring(who, pairs.label, int(places.max()) + 1, pairs.n_classes)
    columns = merged.find(who, pairs.label)
    crowd = crowd.with_blocks(partial(_regrouped, pairs=merged, columns=columns)).over(merged)
    model, is_own = fit_confusions(crowd, max_iter, tol), np.arange(merged.n_annotators)[:, None] > 0
    model = replace(model, counts=model.counts * is_own[merged.annotator], totals=model.totals * is_own)
    return model.aligned({"annotator": places, "pair": columns})
