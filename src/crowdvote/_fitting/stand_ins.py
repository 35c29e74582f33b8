"""Fitting a crowd of very many annotators with a few votes each, at the cost of an ordinary one.

A few votes say little of an annotator, so such annotators are dealt into groups that stand in for them during the fit.
Afterwards each gets their group's model, tilted by their own record.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import count_once, joined_families
from crowdvote._fitting.latent import ClassPrior, TableLikelihood, posterior
from crowdvote._fitting.pooled import Pooled, Pooling, Traits, likelihood_of

_FEW_VOTES, _MANY_ANNOTATORS = 10, 20_000
_GROUPS = 1024  # enough that two of an item's voters are seldom in one


def _regrouped(block: Block, pairs: Pairs, columns: Array) -> Block:
    plain = block.matrix
    matrix = sparse.csr_array((plain.data, columns.take(plain.indices), plain.indptr), (len(block), len(pairs)))
    return replace(block, matrix=matrix, pairs=pairs)


def _count_records(
    block: Block, stand_ins: "StandIns", family: Array | None, likelihood: TableLikelihood, prior: ClassPrior
) -> Statistics:
    grouped = count_once(_regrouped(block, stand_ins.pairs, stand_ins.columns), family)
    beliefs, rows = posterior(grouped, likelihood, prior)[0], block.vote_rows
    beliefs[grouped.lone] = np.nan
    right = beliefs[rows, block.pairs.label.take(block.vote_pairs)]
    who, size = block.pairs.annotator.take(block.vote_pairs)[is_checked := ~np.isnan(right)], block.pairs.n_annotators
    return {"votes": np.bincount(who, minlength=size), "right": np.bincount(who, right[is_checked], size)}


@dataclass(frozen=True)
class StandIns:
    is_light: Array  # per annotator
    places: Array  # and their stand-in, which for the others is theirs alone
    pairs: Pairs  # the stand-ins'
    columns: Array  # per pair of the crowd: its stand-in's

    @classmethod
    def of(cls, crowd: Crowd) -> "StandIns | None":
        """None for a crowd that has no need of them."""
        own = crowd.pairs
        if own.n_annotators < _MANY_ANNOTATORS:
            return None
        is_light = (crowd.annotator_votes < _FEW_VOTES) & (True if own.families is None else own.families == 0)
        if np.count_nonzero(is_light) < _MANY_ANNOTATORS:
            return None
        places = np.where(is_light, (np.cumsum(is_light) - 1) % _GROUPS, np.cumsum(~is_light) - 1 + _GROUPS)
        who, size = places.take(own.annotator), int(places.max()) + 1
        families = None if own.families is None else np.append(np.zeros(_GROUPS, int), own.families[~is_light])
        pairs = Pairs.occurring(who, own.label, size, own.n_classes)
        pairs = replace(pairs, families=families, has_repeats=own.has_repeats, values=own.values)
        return cls(is_light, places, pairs, pairs.find(who, own.label))

    def crowd(self, crowd: Crowd) -> Crowd:
        return crowd.with_blocks(partial(_regrouped, pairs=self.pairs, columns=self.columns)).over(self.pairs)

    def families(self, found: Array) -> Array:
        """Each annotator's, from the stand-ins'. A group is nobody's copy."""
        return np.asarray(found[self.places] * ~self.is_light)

    def _spread(self, learned: Pooled, tilt: Array, pairs: Pairs) -> Pooled:
        """`tilt` multiplies each annotator's odds of a right vote."""
        places, columns = self.places, self.columns
        right = self.pairs.as_grid(self.pairs.own_label(learned.pair_counts))
        counts, rows = learned.pair_counts.take(columns, axis=0), learned.annotator_counts.take(places, axis=0)
        counts[np.arange(len(pairs)), pairs.label] *= tilt.take(pairs.annotator)
        rows += right.take(places, axis=0) * (tilt[:, None] - 1)
        traits = Traits(
            skill=learned.traits.skill.take(places) + np.log(tilt), habit=learned.traits.habit.take(places, axis=0)
        )
        presence = None if learned.presence is None else learned.presence.take(columns, axis=0)
        return replace(
            learned, traits=traits, pair_counts=counts, annotator_counts=rows,
            selective=learned.selective.take(columns), presence=presence,
        )  # fmt: skip

    def for_everyone(self, crowd: Crowd, copies: Array, pooling: Pooling, *fits: Pooled) -> list[Pooled]:
        """The stand-ins' fits, over the crowd's own annotators. The first judges their records."""
        model = {"likelihood": likelihood_of(fits[0], self.pairs), "prior": ClassPrior.of(fits[0])}
        family = joined_families(self.pairs, copies)
        total = crowd.total(partial(_count_records, stand_ins=self, family=family, **model))  # type: ignore[arg-type]
        right, wrong = total["right"] * self.is_light, (total["votes"] - total["right"]) * self.is_light
        usual = (right.sum() + 1) / (right.sum() + wrong.sum() + 2)
        tilt = ratio(1 + right / (pooling.skill * usual), 1 + wrong / (pooling.skill * (1 - usual)))
        return [self._spread(fit, tilt, crowd.pairs) for fit in fits]
