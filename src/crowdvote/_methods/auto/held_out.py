"""The gold items as the fit would have scored them if it had not seen them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, one_hot, row_sum, sum_by_group
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.families import count_once, group_votes
from crowdvote._fitting.latent import ClassPrior
from crowdvote._fitting.pooled import Pooled, Pooling, estimate_traits, likelihood_of


def _sampled(block: Block) -> dict[str, Array]:
    sample = block.subset(np.flatnonzero(block.sampled))
    parts = {name: getattr(sample, name) for name in ("matrix", "items", "keys", "gold", "priors")}
    return {name: values for name, values in parts.items() if values is not None}


def gold_sample(crowd: Crowd, family: Array | None) -> Block | None:
    """The gold items that have votes, as one block on this machine."""
    parts = list(crowd.each(_sampled)) if crowd.gold_items else []
    if not sum(len(part["gold"]) for part in parts):
        return None
    matrix = sparse.vstack([part.pop("matrix") for part in parts], "csr")
    rest = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return count_once(Block(matrix, crowd.pairs, **rest), family)


def held_out_logits(sample: Block, learned: Pooled, pooling: Pooling) -> Array:
    """Each vote is judged by its annotator's record with its own item taken out. The crowd's confusion has no gold."""
    pairs, pair, weights = sample.pairs, sample.vote_pairs, sample.matrix.data
    who, label, truth = pairs.annotator[pair], pairs.label[pair], sample.gold[sample.vote_rows]
    votes, places = np.arange(len(pair)), group_votes(sample, np.arange(pairs.n_annotators))[1]
    said = sum_by_group(one_hot(label, pairs.n_classes) * weights[:, None], places, places.max() + 1)[places]
    is_true = one_hot(truth, pairs.n_classes)

    rows = np.maximum(learned.annotator_counts[who] - is_true * row_sum(said)[:, None], 0)
    uses = np.maximum(pairs.as_grid(row_sum(learned.pair_counts))[who] - said, 0)
    right = np.maximum(pairs.by_annotator(pairs.own_label(learned.pair_counts))[who] - said[votes, truth], 0)
    per_vote = replace(  # each vote stands in for an annotator of its own
        learned,
        traits=estimate_traits(rows, uses, right, learned.confusion, learned.class_shares, pooling),
        pair_counts=np.maximum(learned.pair_counts[pair] - is_true * said[votes, label][:, None], 0),
        annotator_counts=rows,
        selective=learned.selective[pair],
        presence=None if learned.presence is None else learned.presence[pair],
    )
    table = likelihood_of(per_vote, Pairs(votes, label, len(votes), pairs.n_classes)).table
    evidence = sum_by_group(table * weights[:, None], sample.vote_rows, len(sample)) + learned.absence
    return np.asarray(evidence + ClassPrior.of(learned).logs(sample))
