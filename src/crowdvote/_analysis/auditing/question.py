"""The audit of one question: its tables, and its verdict."""

import shlex
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from crowdvote import agreement
from crowdvote._analysis.auditing.figures import Figure, Scores, Z
from crowdvote._analysis.auditing.humans import LEAST_ITEMS, Meeting, alternative_annotator_test
from crowdvote._analysis.auditing.panels import CONSTANT, EVERYONE, PLAIN, RECOMMENDED, Trial, prompt_keys
from crowdvote._analysis.auditing.search import Panel, Search
from crowdvote._analysis.estimating.standing import blind_outcome, weigh_gold
from crowdvote._core.arrays import Array, positions_in
from crowdvote._core.coding.encoding import encode_values
from crowdvote._core.coding.ids import Coded
from crowdvote._core.errors import counted, listed, quoted, warn
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.classes import fit_classes
from crowdvote._engine.fitting.signs import sign_of_chosen_gold
from crowdvote._model.annotators.flags import ENOUGH_VOTES
from crowdvote._model.annotators.on_gold import GoldVotes
from crowdvote._votes.kind import kind_of
from crowdvote._votes.subsets import votes_per_item
from crowdvote._votes.tables.frames import Columns
from crowdvote._votes.votes import Votes


@dataclass(frozen=True)
class Settings:
    panel_size: int
    margin: float
    seed: int


def _with_interval(figure: Figure, row: int) -> str:
    return f"{figure.value[row]:.3f} ({figure.low[row]:.3f} to {figure.high[row]:.3f})"


def _as_list(names: list[str]) -> str:
    """As --only reads it."""
    return ",".join('"' + name.replace('"', '""') + '"' if {",", '"'} & set(name) else name for name in names)


def _scores(crowd: Crowd, gold: Votes) -> Scores:
    """With the annotator table's weights."""
    if (draw := crowd.gold_draw) is not None and draw.weights is None:
        draw = fit_classes(crowd).weighted_draw(crowd)
    on_gold = GoldVotes.of(crowd, draw)
    items = positions_in(gold.item.ids.keys, on_gold.key)
    return Scores(on_gold, np.unique(prompt_keys(gold, crowd)[items], return_inverse=True)[1])


class Audited:
    def __init__(
        self, crowd: Crowd, humans: Meeting | None, prices: Array | None, settings: Settings, where: str = ""
    ) -> None:
        """`crowd` has the judges' votes and the gold. Only those on the gold are kept. `where` leads any warning."""
        self.votes = votes = crowd.gathered(Votes.sampled_items)
        self.humans, self.prices, self.settings = humans, prices, settings
        if warning := sign_of_chosen_gold(crowd):
            warn(where + warning)
        weights = np.ones(votes.n_items)
        if votes.gold_draw is not None:
            weights, coverage = weigh_gold(votes, blind := blind_outcome(crowd), "The gold cannot be weighted")
            if left_out := coverage.left_out(blind):
                warn(f"{where}The scores leave out {counted(left_out, 'item')} whose label has no gold.")
        weights = weights * (votes_per_item(votes) > 0)
        self.gold_items, self.scores = int(np.count_nonzero(weights)), _scores(crowd, votes)
        self.measure, self.panel_measure = ("correlation", "error") if votes.scale else ("accuracy", "accuracy")
        self.figure = self.scores.correlation if votes.scale else self.scores.accuracy
        is_telling = self.scores.worth.round(6) >= min(ENOUGH_VOTES, self.scores.worth.max() / 2)
        self.order = np.lexsort((-self.figure.value.round(9), ~is_telling, np.isnan(self.figure.value)))

        search = Search(crowd, votes, settings.panel_size, np.ones(votes.n_annotators) if prices is None else prices)
        self.held_out = Trial(crowd, votes, weights, search, settings.seed).held_out()
        panels, place = search.run(weights)
        everyone = tuple(range(votes.n_annotators))
        self.panel: Panel = [*panels, everyone][place]
        # The recommended panel's figure allows for the choice of its size too.
        self.rows = {panel: RECOMMENDED if panel == self.panel else row for row, panel in enumerate(panels)}
        self.rows[everyone] = EVERYONE

    @property
    def panel_ids(self) -> list[object]:
        return self.votes.annotator.ids.take(np.array(self.panel)).to_list()

    def _names(self, who: Panel | Array) -> list[str]:
        return self.votes.annotator.ids.text.gather(list(who)).to_list()

    @cached_property
    def _is_near_best(self) -> Array:
        """The test allows for the number of rivals, since the leader was picked for leading."""
        gap, error = self.figure.less(int(self.order[0]))
        return np.asarray(gap + error * max(Z, -ndtri(0.05 / max(len(gap) - 1, 1))) >= -1e-9)

    @cached_property
    def _test(self) -> dict[str, Array]:
        return {} if self.humans is None else alternative_annotator_test(self.humans, self.settings.margin)

    @cached_property
    def human_agreement(self) -> agreement.Agreement | None:
        if self.humans is None:
            return None
        humans = self.humans.humans
        return agreement.krippendorff_alpha(humans, level=kind_of(humans).level, seed=self.settings.seed)  # type: ignore[arg-type]

    def annotators(self) -> Columns:
        votes, scores = self.votes, self.scores
        columns = self.figure.columns(self.measure, is_main=True)
        columns |= scores.error.columns("error") if votes.scale else scores.kappa(votes.n_classes).columns("kappa")
        columns["gold_items"] = scores.votes.total(scores.votes.share).round().astype(np.int64)
        columns |= {"near_best": self._is_near_best} | ({} if self.prices is None else {"price": self.prices})
        columns = {name: values[self.order] for name, values in (columns | self._test).items()}
        return {"annotator": Coded(votes.annotator.ids, self.order), **columns}

    def classes(self) -> Columns:
        who, label, recall, precision = self.scores.by_class(self.votes.n_classes)
        rows = np.argsort(self.order.argsort()[who], kind="stable")[: len(who) * kind_of(self.votes).has_classes]
        figures = recall.columns("recall") | precision.columns("precision")
        names = {
            "annotator": Coded(self.votes.annotator.ids, who[rows]),
            "class": Coded(self.votes.label.ids, label[rows]),
        }
        return {**names, **{name: values[rows] for name, values in figures.items()}}

    def _gain(self, other: int) -> dict[str, Array]:
        """Of every row over another. More is better."""
        gap, error = self.held_out.less(other % len(self.held_out.value))
        gain = 0 - gap if self.votes.scale else gap
        return {"": gain, "_low": gain - Z * error, "_high": gain + Z * error}

    def _held_out_columns(self, rows: list[int]) -> dict[str, Array]:
        return {name: values[rows] for name, values in self.held_out.columns(self.panel_measure, True).items()}

    def panels(self) -> Columns:
        panels, rows = list(self.rows), list(self.rows.values())
        columns: dict[str, Coded | Array] = {
            "size": np.array(list(map(len, panels))),
            "annotators": encode_values([_as_list(self._names(panel)) for panel in panels]),
            **self._held_out_columns(rows),
            "recommended": np.array([panel == self.panel for panel in panels]),
        }
        if self.prices is not None:
            columns["price"] = np.array([self.prices[list(panel)].sum() for panel in panels])
        for name, other in (("over_everyone", EVERYONE), ("over_plain", PLAIN)):
            columns |= {name + end: values[rows] for end, values in self._gain(other).items()}
        return columns

    @property
    def _baselines(self) -> list[str]:
        return ["plain mean", "median answer"] if self.votes.scale else ["plain vote", "commonest answer"]

    def baselines(self) -> Columns:
        return {"baseline": encode_values(self._baselines), **self._held_out_columns([PLAIN, CONSTANT])}

    def _on_annotators(self) -> str:
        best, *others = self.order.tolist()
        if np.isnan(self.figure.value[best]):
            return "No correlation can be measured, since the gold or the votes on it never vary."
        lead = f"{quoted(self._names((best,))[0])} has the best {self.measure}: {_with_interval(self.figure, best)}."
        if close := [one for one in others if self._is_near_best[one]]:
            rivals = listed(self._names(tuple(close)), 3) if len(close) <= 3 else f"{len(close):,} others"
            return f"{lead} The gold cannot tell it apart from {rivals}."
        return f"{lead} The others are clearly behind." if others else lead

    def _on_humans(self) -> list[str]:
        if self.humans is None:
            return []
        if not self._test["humans"].any():
            return [
                "Whether a judge can replace the humans was not tested. That takes a human who shares "
                f"{LEAST_ITEMS} items with the judge and with other humans."
            ]
        passing = self._names(self.order[self._test["passes"][self.order]])
        result = f"{listed(passing, 6)} can replace a human" if passing else "No judge is shown fit to replace a human"
        untested = int(np.count_nonzero(self._test["humans"] == 0))
        return [
            f"The humans agree with each other at a Krippendorff's alpha of {self.human_agreement}.",
            f"{result}, by the alternative annotator test with a margin of {self.settings.margin:g}."
            + (f" {counted(untested, 'judge')} shared too few items to be tested." if untested else ""),
        ]

    def _on_panel(self, in_python: bool) -> list[str]:
        row, figure, names = self.rows[self.panel], self.held_out, self._names(self.panel)
        (plain, constant), over_all = self._baselines, self._gain(EVERYONE)
        who = f"A panel of {listed(names, 6)}" if row != EVERYONE else "Everyone together"
        price = "" if self.prices is None else f", at a price of {self.prices[list(self.panel)].sum():g}"
        lines = [
            f"{who} has an {self.panel_measure} of {_with_interval(figure, row)} on gold that it did not see{price}.",
            ("" if row == EVERYONE else f"All {self.votes.n_annotators:,} together have {figure.value[EVERYONE]:.3f}. ")
            + f"A {plain} of all has {figure.value[PLAIN]:.3f}, "
            + f"and always giving the {constant} {figure.value[CONSTANT]:.3f}.",
        ]
        if self._gain(CONSTANT)["_low"][row] <= 0:
            lines.append(f"Take care: the gold does not show that this beats always giving the {constant}.")
        if row == EVERYONE:
            reason = "No smaller panel is as good" if len(self.rows) > 1 else "No smaller panel covers the items"
            return [*lines, f"{reason}, so keep everyone."]
        flag = f"only={names!r}" if in_python else f"--only {shlex.quote(_as_list(names))}"
        use = f"run aggregate with {flag} and the same gold"
        if over_all["_high"][row] < 0:
            return [*lines, f"Everyone together is clearly better. If the saving is worth that, {use}."]
        loss = -over_all["_low"][row]
        risk = f"may be up to {loss:.3f} worse than" if loss >= 0 else "is better than"
        return [*lines, f"The panel {risk} everyone together. To keep it, {use}."]

    def advice(self) -> list[str]:
        """The verdict for the report, which has its own figure for everyone together."""
        score, _, *rest = self._on_panel(in_python=False)
        return [self._on_annotators(), *([] if self.rows[self.panel] == EVERYONE else [score]), *rest]

    def verdict(self, in_python: bool) -> list[str]:
        scored = f"Scored on {counted(self.gold_items, 'gold item')}, with 95% intervals."
        return [scored, self._on_annotators(), *self._on_humans(), *self._on_panel(in_python)]
