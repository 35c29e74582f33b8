"""What a model's gold says of a later batch, in sentences for the report."""

from typing import Any

from crowdvote._analysis.estimating.earlier import has_gold
from crowdvote._analysis.estimating.question import Estimates
from crowdvote._analysis.estimating.study import Request, Study, assumption, highest_first, needs_earlier_gold
from crowdvote._core.errors import quietly, quoted
from crowdvote._model.results.outcomes import Outcomes
from crowdvote._votes.kind import Name, kind_of

_MOST_CLASSES = 5


def _sentence(name: Name, estimates: Estimates) -> str:
    estimate, (low, high) = estimates.ours.estimate[0], estimates.ours.ends[:, 0]
    start = "By the model's gold" if name is None else f"{quoted(name)}: by the model's gold"
    if not (low <= high).all():
        return f"{start}, nothing can be estimated: the votes do not tell its right answers apart."
    if estimates.classes is None:
        return f"{start}, the mean rating is {estimate[0]:.3g} (95% interval {low[0]:.3g} to {high[0]:.3g})."
    shares = (
        f"{quoted(estimates.classes.text[k])} {estimate[k]:.0%} ({low[k]:.0%} to {high[k]:.0%})"
        for k in highest_first(estimate)[:_MOST_CLASSES]
    )
    return f"{start}, the true shares with their 95% intervals are {', '.join(shares)}."


def batch_findings(outcomes: Outcomes, families: Any) -> list[str]:
    """Of the questions that an earlier fit labelled, and that have too little gold of their own."""
    units = {name: outcome for name, outcome in outcomes.units.items() if not outcome.fitted_here}
    units = {
        name: one
        for name, one in units.items()
        if kind_of(one.crowd).can("estimate") and needs_earlier_gold(one.crowd.votes)
    }
    models = {name: outcome.model for name, outcome in units.items() if has_gold(outcome.model.fitted_)}
    if not models:
        return ["The model holds no gold, so nothing shows whether its judges have changed."] if units else []
    with quietly():
        study = Study.of({name: units[name].judged_crowd for name in models}, {}, families, Request(), models)
    found = [_sentence(name, estimates) for name, estimates in study.questions.items()]
    return [*study.mismatches, *found, assumption(study.questions)]
