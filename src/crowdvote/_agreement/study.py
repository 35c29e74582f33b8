"""The groups of statistics that a kind of vote chooses from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from crowdvote._agreement import cohen
from crowdvote._agreement.icc import intraclass
from crowdvote._agreement.patterns import (
    Distance,
    Patterns,
    alpha,
    class_alphas,
    fleiss,
    gwet,
    mismatches,
    raw_agreement,
    specific_agreement,
    squared_distances,
)
from crowdvote._agreement.statistic import NO_OVERLAP, Draws, Formula, Statistic
from crowdvote._core.arrays import Array
from crowdvote._votes.votes import Votes

NOMINAL = "nominal"
NO_VOTES = "undefined, because no item with two votes has this class"


@dataclass(frozen=True)
class Study:
    """One question's votes. `values` are the classes' numbers on a scale."""

    votes: Votes
    draws: Draws

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.of(self.votes)

    @cached_property
    def _cells(self) -> cohen.Cells | None:
        return cohen.cells_by_pair(self.votes)[1] if self.votes.n_annotators == 2 and not self.votes.anonymous else None

    def _cohen(self, cells: cohen.Cells | None, formulas: Mapping[str, Formula], level: str) -> list[Statistic]:
        if cells is None:
            return [Statistic(name, level=level, note="needs exactly two annotators") for name in formulas]
        return self.draws.statistics(cells, formulas, level)

    def _gwet(self, patterns: Patterns, name: str, distance: Distance, level: str) -> list[Statistic]:
        """As Gwet defines it, an item with one vote counts towards the classes' shares."""
        if not len(patterns.shared.items):
            return [Statistic(name, level=level, note=NO_OVERLAP)]
        formula = partial(gwet, n_classes=len(patterns.classes), distance=distance)
        return self.draws.statistics(patterns, {name: formula}, level)

    def _of_shared(self, name: str, formula: Formula, level: str) -> list[Statistic]:
        return self.draws.statistics(self.patterns.shared, {name: formula}, level)

    def raw(self) -> list[Statistic]:
        return self._of_shared("agreement", raw_agreement, NOMINAL)

    def alpha(self, distance: Distance, level: str) -> list[Statistic]:
        return self._of_shared("krippendorff_alpha", partial(alpha, distance=distance), level)

    def fleiss(self) -> list[Statistic]:
        return self._of_shared("fleiss_kappa", fleiss, NOMINAL)

    def unweighted(self) -> list[Statistic]:
        kappa = self._cohen(self._cells, {"cohen_kappa": cohen.kappa}, NOMINAL)
        return self.fleiss() + kappa + self._gwet(self.patterns, "gwet_ac1", mismatches, NOMINAL)

    def weighted_kappas(self, values: Array, level: str) -> list[Statistic]:
        rows = self._of_shared("fleiss_kappa_quadratic", partial(fleiss, distance=squared_distances(values)), level)
        formulas = {"cohen_kappa_linear": cohen.linear_kappa, "cohen_kappa_quadratic": cohen.quadratic_kappa}
        return rows + self._cohen(
            self._cells, {name: partial(formula, values=values) for name, formula in formulas.items()}, level
        )

    def ac2(self, values: Array, level: str) -> list[Statistic]:
        return self._gwet(self.patterns, "gwet_ac2", squared_distances(values), level)

    def intraclass(self, values: Array, level: str) -> list[Statistic]:
        return intraclass(self.votes, values, level)

    def by_class(self) -> Iterator[list[Statistic]]:
        """Each class against all the others."""
        formulas: dict[str, Formula] = {
            "specific_agreement": lambda patterns, items: specific_agreement(patterns, items)[:, 0],
            "krippendorff_alpha": lambda patterns, items: class_alphas(patterns, items)[:, 0],
            "fleiss_kappa": fleiss,
        }
        for code, patterns in enumerate(self.patterns.against_the_rest()):
            rows = self.draws.statistics(patterns.shared, formulas, NOMINAL)
            if (cells := self._cells) is not None:
                cells = cohen.Cells(1 * (cells.first == code), 1 * (cells.second == code), cells.items).merged()[0]
                rows += self._cohen(cells, {"cohen_kappa": cohen.kappa}, NOMINAL)
            rows += self._gwet(patterns, "gwet_ac1", mismatches, NOMINAL)
            has_votes = patterns.shared.counts[:, [0]].nnz
            yield rows if has_votes else [Statistic(row.statistic, level=NOMINAL, note=NO_VOTES) for row in rows]
