"""Finding annotators who echo each other.

Good annotators agree too. But if two are independent, their agreement follows from how well each agrees with the others
and the others with each other. Copies agree far more than that.

Two numbers in standard units agree by 1 less half their squared difference, which is 0 by chance.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array
from crowdvote._engine.blocks import Block
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import count_once, joined_families

MOST_DISAGREEMENT = 0.3
_IMAGINED_DISAGREEMENTS = 3.0  # so that a few shared items are never clear evidence
_LEAST_SHARED = 5
_NEAR_COPIES = 0.08  # the share of items on which they may disagree
_LEAST_OVERLAP = 0.5  # of the less busy one's items
_MOST_SUSPECTS = 1000
_MOST_VOTES = 300  # on an item. A control item would cost the square of its votes.
_DENSE = 0.05


def _by_voice(block: Block, voice: Array) -> tuple[Block, sparse.csr_array]:
    """The items that are compared, and their votes as items x voices. A declared family is one voice."""
    if (block.sizes > _MOST_VOTES).any():
        block = block.subset(np.flatnonzero(block.sizes <= _MOST_VOTES))
    who = voice.astype(np.int32)[block.pairs.annotator].take(block.vote_pairs)
    return block, sparse.csr_array(
        (block.matrix.data, who, block.matrix.indptr), (len(block), block.pairs.n_annotators)
    )


def _gram(matrix: sparse.csr_array) -> sparse.csr_array:
    if matrix.nnz > _DENSE * matrix.shape[0] * matrix.shape[1] and matrix.shape[1] <= _MOST_SUSPECTS:
        dense = matrix.toarray()
        return sparse.csr_array(dense.T @ dense)
    return matrix.T.tocsr() @ matrix


def _find_companions(block: Block, voice: Array) -> Statistics:
    """Who shares many of this block's items with someone. Only they are worth an exact count."""
    shared = _gram(_by_voice(block, voice)[1])
    votes, entries = shared.diagonal(), np.flatnonzero(shared.data > 2.5)
    first, second = np.searchsorted(shared.indptr, entries, "right") - 1, shared.indices[entries]
    close = (first != second) & (shared.data[entries] >= _LEAST_OVERLAP / 2 * np.minimum(votes[first], votes[second]))
    return {"companions": np.bincount(first[close], minlength=len(votes))}


def _count_meetings(block: Block, voice: Array, suspects: Array) -> Statistics:
    """Shared items and agreements: of the suspects with each other, and of every annotator with all the others."""
    block, items = _by_voice(block, voice)
    cells, shape = np.asarray(block.cells.of_vote), (len(block.cells), block.pairs.n_annotators)
    total = {}
    for name, matrix in (
        ("shared", items.copy()),
        ("agreed", sparse.csr_array((items.data, (cells, items.indices)), shape)),
    ):
        matrix.sum_duplicates()
        total[name] = _gram(matrix[:, suspects]).toarray()
        total[f"all_{name}"] = matrix.T @ matrix.sum(axis=1) - matrix.power(2).sum(axis=0)
    return total


def _measure_meetings(block: Block, voice: Array, suspects: Array, numbers: Array) -> Statistics:
    """The same for votes that are numbers, given per pair."""
    block, items = _by_voice(block, voice)
    own = numbers.take(block.vote_pairs)
    ones, values, squares = powers = [
        sparse.csr_array((items.data * own**power, items.indices, items.indptr), items.shape, copy=True)
        for power in range(3)
    ]
    for matrix in powers:
        matrix.sum_duplicates()

    def with_all(first: sparse.csr_array, second: sparse.csr_array) -> Array:
        return np.asarray(first.T @ second.sum(axis=1) - first.multiply(second).sum(axis=0))

    shared, all_shared = _gram(ones[:, suspects]).toarray(), with_all(ones, ones)
    sizes = (squares[:, suspects].T @ ones[:, suspects]).toarray()
    return {
        "shared": shared,
        "agreed": shared + _gram(values[:, suspects]).toarray() - (sizes + sizes.T) / 2,
        "all_shared": all_shared,
        "all_agreed": all_shared + with_all(values, values) - (with_all(squares, ones) + with_all(ones, squares)) / 2,
    }


@dataclass
class _Meetings:
    """Axis 0 of the arrays is (shared items, agreements). A family that is found leaves only one member in them."""

    within: Array  # suspects x suspects, with an empty diagonal
    with_all: Array  # per suspect
    overall: Array  # over ordered pairs of annotators
    chance: float

    def _kappa(self, meetings: Array, trials: float, errors: int) -> float:
        agreement = meetings[1] / meetings[0]
        margin = errors * np.sqrt(max(agreement * (1 - agreement), 0) / trials)
        return float(
            ((max(agreement, self.chance) if errors > 0 else agreement) + margin - self.chance) / (1 - self.chance)
        )

    def _sums(self, members: list[int]) -> tuple[Array, Array]:
        inside = self.within[:, members][:, :, members].sum(axis=(1, 2))
        return inside, self.with_all[:, members].sum(axis=1) - inside

    def is_majority(self, members: list[int]) -> bool:
        """Whether they outnumber the other voters on their items."""
        inside, across = self._sums(members)
        return bool(inside[0] * len(members) / (len(members) - 1) > across[0])

    def disagreement(self, first: list[int], second: list[int]) -> float:
        """Between two groups, over what independent annotators would show. Doubt goes in their favour."""
        members = first + second
        shared, agreed = self.within[:, first][:, :, second].mean(axis=(1, 2))
        inside, across = self._sums(members)
        outside = self.overall - inside - 2 * across
        if shared < _LEAST_SHARED or min(across[0], outside[0]) < 1:
            return np.inf
        # A majority that agrees well, beside a few who err together, looks like copies beside a few good ones.
        if self.is_majority(members) and shared - agreed > _NEAR_COPIES * shared + np.sqrt(_NEAR_COPIES * shared):
            return np.inf
        theirs, others = self._kappa(across, across[0] / len(members), 1), self._kappa(outside, outside[0] / 2, -1)
        expected = shared * (1 - self.chance) * (1 - min(theirs**2 / others, 1)) if others > 0 else 0.0
        return float((shared - agreed + _IMAGINED_DISAGREEMENTS) / (expected + _IMAGINED_DISAGREEMENTS))

    def remove(self, member: int) -> None:
        self.overall = self.overall - 2 * self.with_all[:, member]
        self.with_all = self.with_all - self.within[:, :, member]


def _candidates(within: Array, items: Array) -> list[tuple[list[int], list[int]]]:
    """The merges of an average-linkage clustering, while the two sides mostly agree."""
    from scipy.cluster.hierarchy import linkage

    shared, agreed = within
    distances = (shared - agreed + _IMAGINED_DISAGREEMENTS) / (shared + _IMAGINED_DISAGREEMENTS)
    distances[shared < _LEAST_OVERLAP * np.minimum.outer(items, items)] = 1
    groups, merges = [[member] for member in range(len(items))], []
    for first, second, distance, _ in linkage(distances[np.triu_indices(len(items), 1)].round(9), "average"):
        if distance >= 0.5:
            break
        merges.append((groups[int(first)], groups[int(second)]))
        groups.append(merges[-1][0] + merges[-1][1])
    return merges


def find_copies(crowd: Crowd, most_disagreement: float = MOST_DISAGREEMENT, numbers: Array | None = None) -> Array:
    """Each annotator's family, counting from 1, or 0 for none.

    Members disagree at most `most_disagreement` times as often as independent annotators like them would. With
    `numbers`, each pair's in standard units, votes disagree by degrees.
    """
    pairs, family = crowd.pairs, np.zeros(crowd.pairs.n_annotators, np.int64)
    chance = float(((pairs.by_label(crowd.pair_votes) / crowd.n_votes) ** 2).sum())
    if pairs.n_annotators < 4 or chance > 1 - 1e-9 or not most_disagreement:
        return family
    once, voice = counting_families_once(crowd, family).in_whole_blocks(), joined_families(pairs)
    voice = np.arange(len(family)) if voice is None else voice
    varies = np.bincount(pairs.annotator) > 1  # two who only ever name one class always agree, copies or not
    votes = np.bincount(voice, crowd.annotator_votes * varies, len(family))
    suspects = np.flatnonzero(
        (once.total(partial(_find_companions, voice=voice))["companions"] > 0) & (votes >= _LEAST_SHARED)
    )
    suspects = np.sort(suspects[np.argsort(-votes[suspects], kind="stable")[:_MOST_SUSPECTS]])
    if len(suspects) < 2:
        return family
    meet = _count_meetings if numbers is None else partial(_measure_meetings, numbers=numbers)
    total = once.total(partial(meet, voice=voice, suspects=suspects))
    within, with_all = (np.stack([total[f"{scope}shared"], total[f"{scope}agreed"]]) for scope in ("", "all_"))
    items, within = np.diagonal(total["shared"]), within * (1 - np.eye(len(suspects)))
    meetings = _Meetings(within, with_all[:, suspects], with_all.sum(axis=1), chance if numbers is None else 0.0)
    merges, head = _candidates(within, items), np.arange(len(suspects))
    scored = [(meetings.is_majority(a + b), round(meetings.disagreement(a, b), 9), (a, b)) for a, b in merges]
    # Minorities first, and then the clearest. A family counts once among the others as soon as it is found.
    for _, score, merge in sorted(scored):
        first, second = ([member for member in side if head[member] == member] for side in merge)
        if score < most_disagreement and first and second and meetings.disagreement(first, second) < most_disagreement:
            for member in first[1:] + second:
                meetings.remove(member)
                head[head == member] = first[0]
    family[suspects] = np.where(np.bincount(head)[head] > 1, head + 1, 0)
    return np.asarray(family[voice])


def counting_families_once(crowd: Crowd, found: Array) -> Crowd:
    family = joined_families(crowd.pairs, found)
    return crowd if family is None else crowd.with_blocks(partial(count_once, family=family))
