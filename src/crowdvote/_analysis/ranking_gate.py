"""A gate on a ranking. Its bar is a win rate, against the baseline or else against an item of average strength."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crowdvote._analysis.estimating.gate import UNDECIDED, VERDICTS, Gate, verdicts_of
from crowdvote._core.arrays import Array
from crowdvote._core.coding.ids import MISSING, Coded, Ids
from crowdvote._core.errors import OptionError, counted, quoted
from crowdvote._kinds.pair.differences import margins_between
from crowdvote._kinds.pair.result import Gated
from crowdvote._kinds.pair.standings import Standings

_MOST_LINES = 20


@dataclass(frozen=True)
class RankingGate:
    gate: Gate
    method: str

    def __post_init__(self) -> None:
        if self.method == "win-rate":
            raise OptionError("A gate must allow for the opponents' strength. Leave out --method.", code="gate")
        if (margin := self.gate.margin) is not None and margin >= 0.5:
            raise OptionError(
                f"--margin is how far a win rate may be below 0.5, such as 0.05, and not {margin:g}.", code="gate"
            )
        if (least := self.gate.at_least) is not None and not 0 < least < 1:
            raise OptionError(f"--at-least is a win rate here, between 0 and 1, and not {least:g}.", code="gate")

    @property
    def bar(self) -> float:
        margin, least = self.gate.margin, self.gate.at_least
        return least if margin is None and least is not None else max(0.5 - (margin or 0), least or 0)

    def __call__(self, ranked: Standings, items: Ids) -> Gated:
        names, order = items.text.to_list(), ranked.order
        baseline = self.gate.baseline_among(names)
        lead, margin = ranked.strength[order], (ranked.high - ranked.low)[order] / 2
        if baseline is not None:
            lead, margin = lead - ranked.strength[baseline], margins_between(ranked.covariance(), order, baseline)
            lead[ranked.group[order] != ranked.group[baseline]] = np.nan
        ends = expit(np.array([lead - margin, lead + margin]))
        verdicts = np.where(order == baseline, MISSING, verdicts_of(ends, self.bar))
        is_open = verdicts == VERDICTS.index(UNDECIDED)
        needed = np.where(is_open, self._gold_to_settle(ranked, baseline, lead, margin), 0)
        needed[verdicts == MISSING] = np.nan

        rival = "an average item" if baseline is None else quoted(names[baseline])
        lines, judged = [], np.flatnonzero(verdicts != MISSING)
        for row in judged[np.argsort(verdicts[judged] == 0, kind="stable")][:_MOST_LINES]:  # the passes come last
            subject = f"the win rate of {quoted(names[order[row]])} against {rival}"
            line = Gate(at_least=self.bar).sentence(verdicts[row], subject)
            if np.isnan(lead[row]):
                lines.append(f"{line} No chain of comparisons joins the two.")
                continue
            line += f" It is {expit(lead[row]):.3f} ({ends[0, row]:.3f} to {ends[1, row]:.3f})."
            if is_open[row] and ranked.gold is not None:
                line += " If the estimates stay as they are, " + (
                    "it takes more prompts to settle, and not only more gold."
                    if np.isnan(needed[row])
                    else f"about {counted(int(needed[row]), 'more gold comparison')} would settle it."
                )
            lines.append(line)
        if len(judged) > _MOST_LINES:
            lines.append(f"The column 'verdict' has the other {len(judged) - _MOST_LINES:,}.")
        if ranked.gold is None:
            lines.append("The verdicts have any bias that the annotators share. To correct for it, add --gold.")
        return Gated({"verdict": Coded(Ids.of(VERDICTS), verdicts), "gold_to_settle": needed}, lines)

    def _gold_to_settle(self, ranked: Standings, baseline: int | None, lead: Array, margin: Array) -> Array:
        """Further random comparisons, among all items, at which an interval clears the bar. NaN if none would do."""
        if (gold := ranked.gold) is None:
            return np.full(len(lead), np.nan)
        order, distance = ranked.order, lead - np.log(self.bar / (1 - self.bar))
        falling = gold.variance[order] if baseline is None else margins_between(gold.covariance(), order, baseline) ** 2
        room = distance**2 - np.maximum(margin**2 - falling, 0)
        total = gold.size * np.divide(falling, room, out=np.full(len(lead), np.inf), where=room > 1e-12)
        return np.where(np.isfinite(total) & (total <= gold.most), np.maximum(np.ceil(total - gold.size), 1), np.nan)
