"""What `certify` and `audit` say of a question that has gold, with their default settings."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from crowdvote._analysis.auditing.audit import Audit
from crowdvote._analysis.auditing.question import Audited, Settings
from crowdvote._analysis.certifying.certificate import Certificate, summary_lines
from crowdvote._analysis.certifying.question import STATUSES, certify_question
from crowdvote._analysis.certifying.threshold import RISK
from crowdvote._analysis.estimating.standing import blind_outcome
from crowdvote._core.errors import InputError, quietly, with_flags
from crowdvote._engine.fitting.signs import LEAST_GOLD, warning_about_gold
from crowdvote._engine.local import LocalCrowd
from crowdvote._model.results.outcome import Outcome
from crowdvote._votes.kind import kind_of

_MOST_JUDGES, _MOST_AUDITED_VOTES, _MOST_CERTIFIED_VOTES = 50, 100_000, 1_000_000
_ACCURACY, _PANEL_SIZE = 0.95, 3


@dataclass(frozen=True)
class Check:
    lines: list[str]
    figures: dict[str, Any] | None = None


def _certificate(crowd: LocalCrowd, seed: int) -> Check:
    found = certify_question(crowd, blind_outcome(crowd, seed), _ACCURACY)
    counts = dict(zip(STATUSES, found.counts, strict=True))
    figures = {"accuracy": _ACCURACY, "confidence": 1 - RISK, **counts}
    figures["accepted_share"] = counts["accepted"] / crowd.n_items
    return Check(summary_lines(Certificate(crowd.votes, {None: found})), figures)


def _audit(crowd: LocalCrowd, seed: int) -> Check:
    with quietly():
        found = Audited(crowd, None, None, Settings(_PANEL_SIZE, 0.0, seed))
    return Check(found.advice(), Audit(crowd.votes, {None: found}).to_dict())


def checks_of(outcome: Outcome, job_votes: int, is_brief: bool) -> dict[str, Check]:
    """By their commands' names. They take further fits, so a large job, or a `brief` one, only names the command."""
    crowd = cast(LocalCrowd, outcome.judged_crowd)
    votes, checks = crowd.votes, {}
    gold = np.count_nonzero(votes.sampled_items() & (outcome.decisions.votes > 0))
    if gold < LEAST_GOLD or votes.n_classes < 2 or warning_about_gold(crowd):
        return {}
    is_panel = not votes.anonymous and 1 < votes.n_annotators <= _MOST_JUDGES
    for name, check, applies, most in (
        ("certify", _certificate, kind_of(votes).has_classes, _MOST_CERTIFIED_VOTES),
        ("audit", _audit, is_panel, _MOST_AUDITED_VOTES),
    ):
        if applies and (is_brief or job_votes > most):
            checks[name] = Check([f"This is left out of so large a report. Run crowdvote {name} with the same gold."])
        elif applies:
            try:
                checks[name] = check(crowd, outcome.model.seed)
            except InputError as refusal:  # gold that cannot be weighted
                checks[name] = Check([with_flags(refusal)])
    return checks
