"""Judging annotators where there are many classes. Nothing here is per pair and class."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from crowdvote._core.arrays import Array, ratio, softmax
from crowdvote._core.coding.ids import MISSING
from crowdvote._engine.blocks import Block
from crowdvote._engine.candidates import CandidateBlock
from crowdvote._engine.crowd import Crowd, Statistics
from crowdvote._engine.families import count_once, joined_families, without_repeats
from crowdvote._engine.fitting.classes import ClassFit, prepared
from crowdvote._engine.fitting.skills import Skills, fit_skills, weighted_vote
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.annotators.confusions import first_of_each
from crowdvote._model.annotators.flags import (
    ENOUGH_VOTES,
    GUESSING_KAPPA,
    LEAST_LEAN,
    Flags,
)
from crowdvote._model.annotators.record import Record, peer_agreement

_LEAST_GUESSES = 4  # of one class, before that is called a lean


@dataclass(frozen=True)
class ManyClassReference:
    fit: ClassFit
    model: Skills
    weights: Array  # per pair: what a vote adds to its class's log odds
    family: Array | None

    @classmethod
    def of(cls, fit: ClassFit, crowd: Crowd) -> "ManyClassReference":
        """`fit` is held to the vote shares, which would make every annotator look worse."""
        family = joined_families(crowd.pairs, fit.family)
        model = fit_skills(prepared(crowd, family, by_candidates=True), anchor=0.0)
        return cls(fit, model, model.vote_weights(crowd.pairs), family)

    @property
    def accuracy(self) -> Array:
        return self.model.skill  # among so many classes, a guess is hardly ever right

    def beliefs(self, block: Block) -> Array:
        """Per cell."""
        block = CandidateBlock.of(count_once(block, self.family))
        return block.at_cells(weighted_vote(block, self.weights))

    def verdicts(self, block: Block) -> Array:
        """Per vote: the class that gold or the other votes clearly give its item, or MISSING."""
        block = CandidateBlock.of(count_once(block, self.family))
        rows, votes = block.vote_rows, np.arange(len(block.vote_pairs))
        logits = block.tally(self.weights).take(rows, axis=0)
        # A family's members each take one whole vote out, which is right if they agree.
        logits[votes, block.vote_columns] -= self.weights.take(block.vote_pairs)
        beliefs = softmax(logits, np.log(block.column_sizes)[None])[0] / block.column_sizes
        labels, best = np.full((len(block), beliefs.shape[1]), MISSING), beliefs.argmax(axis=1)
        labels[block.cells.row, block.cell_columns] = block.cells.label
        verdicts = np.where(beliefs[votes, best] > 0.5, labels[rows, best], MISSING)
        return np.where(block.gold.take(rows) == MISSING, verdicts, block.gold.take(rows))


def _count(block: Block, reference: ManyClassReference) -> Statistics:
    pairs, rows = block.pairs, block.vote_rows
    who, size = pairs.annotator.take(block.vote_pairs), pairs.n_annotators
    judged = ((count_once(block, reference.family).effective_votes > 1) | (block.gold != MISSING)).take(rows)
    judged = judged * without_repeats(block).matrix.data
    surprise = block.cells.at_votes(reference.beliefs(block)) - reference.accuracy.take(who)
    verdicts = reference.verdicts(block)
    clear = np.flatnonzero(verdicts != MISSING)
    return {
        "judged": np.bincount(who, judged, size),
        "information": np.bincount(who, judged * surprise**2, size),
        "clear": sparse.coo_array(
            (np.ones(len(clear)), (block.vote_pairs[clear], verdicts[clear])), (len(pairs), pairs.n_classes)
        ).tocsr(),
    }


@dataclass(frozen=True)
class ManyRecord:
    """What the annotator table shows."""

    crowd: Crowd
    reference: ManyClassReference
    total: Statistics

    @classmethod
    def of(cls, crowd: Crowd, reference: ManyClassReference) -> "ManyRecord":
        count = partial(_count, reference=reference)
        return cls(crowd, reference, crowd.in_whole_blocks().total(count))

    @property
    def worth(self) -> Array:
        """The number of checked votes that each accuracy is worth."""
        accuracy = self.reference.accuracy
        return np.minimum(ratio(self.total["information"], accuracy * (1 - accuracy)), self.total["judged"]) + 1

    def flags(self, accuracy: Array, high: Array) -> Flags:
        """`high` is the top of each accuracy's interval."""
        pairs, votes, model = self.crowd.pairs, self.crowd.pair_votes, self.reference.model
        enough, size = self.total["judged"] >= ENOUGH_VOTES, pairs.n_annotators
        favourite = first_of_each(pairs.annotator, votes, size)
        constant = (votes[favourite] >= 0.95 * self.crowd.annotator_votes) & (accuracy < 0.5)
        usual = float(np.quantile(accuracy[enough], 0.75)) if enough.any() else 0.0
        guesses = (accuracy < min(GUESSING_KAPPA, 0.4 * usual)) & (high < usual)
        crowd_habit = pairs.by_label(model.guesses) / max(model.guesses.sum(), 1)
        extra_guesses = model.guesses - model.all_guesses[pairs.annotator] * crowd_habit[pairs.label]
        leans = extra_guesses / self.crowd.annotator_votes[pairs.annotator] * (model.guesses >= _LEAST_GUESSES)
        leaning = first_of_each(pairs.annotator, leans, size)
        sizes = leans[leaning] * (leans[leaning] > LEAST_LEAN)
        return Flags.of(enough, constant, guesses, sizes, pairs.label[favourite], pairs.label[leaning])


def _of_votes(block: Block, reference: ManyClassReference) -> Array:
    pairs = block.pairs
    verdicts = reference.verdicts(block)
    right = verdicts == pairs.label.take(block.vote_pairs)
    return np.stack([pairs.annotator.take(block.vote_pairs), verdicts != MISSING, right, peer_agreement(block)])


def record_over_time(crowd: LocalCrowd, reference: ManyClassReference) -> Record:
    work = partial(_of_votes, reference=reference)
    who, worth, right, peers = np.hstack(list(crowd.in_whole_blocks().each(work)))
    return Record(who.astype(np.intp), worth, right, peers, 1 / crowd.n_classes)


def candidate_beliefs(crowd: LocalCrowd, reference: ManyClassReference) -> sparse.csr_array:
    """items x classes: gold where there is some, and otherwise the reference's view of the classes with votes."""
    work, parts = reference.beliefs, []
    for block, beliefs in zip(crowd.whole_blocks, crowd.in_whole_blocks().each(work), strict=True):
        cells, gold = block.cells, block.gold_rows
        is_open = (block.gold == MISSING).take(cells.row)
        parts.append(
            (cells.normalised(beliefs + 1e-300)[is_open], block.items[cells.row[is_open]], cells.label[is_open])
        )
        parts.append((np.ones(len(gold)), block.items[gold], block.gold[gold]))
    values, items, labels = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, (items, labels)), (crowd.votes.n_items, crowd.n_classes))
