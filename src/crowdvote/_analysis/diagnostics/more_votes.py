"""The finding on whether more votes would make the labels better."""

from crowdvote._analysis.diagnostics.analysis import Analysis
from crowdvote._analysis.planning.plan import RULE_NAMES, expected_recalls
from crowdvote._core.errors import counted
from crowdvote._methods.rules import RULES, Rule

_WORTHWHILE = 3  # points of accuracy, for twice the votes
_MOST_CLASSES, _MOST_VOTES = 20, 100  # for which a rule's exact figures are quick


def _for_a_rule(analysis: Analysis, rule: Rule) -> str:
    plan, name = analysis.plan, "majority vote" if rule == "mv" else RULE_NAMES[rule]
    now, limit = plan.forecast.votes, plan.limit(rule)
    if len(plan.classes) > _MOST_CLASSES or now > _MOST_VOTES:
        return f"With ever more votes per item, {name} would tend to at best {limit:.0%} right."
    today, doubled = (float(expected_recalls(plan, rule, votes) @ plan.class_shares) for votes in (now, 2 * now))
    gain = round(100 * (doubled - today))
    change = f"going from {now} to {2 * now} per item would add " + (
        f"at most {counted(gain, 'point')}" if gain > 0 else "nothing"
    )
    cure = " It would keep some classes wrong with any number of votes." if limit < 0.95 else ""
    helps = gain >= _WORTHWHILE + 2 * bool(analysis.bias.favoured)
    return f"More votes would {'help' if helps else 'do little for'} {name}: {change} to its accuracy.{cure}"


def _for_auto(analysis: Analysis) -> str:
    forecast, is_own = analysis.plan.forecast, analysis.outcome.method == "auto"
    now = forecast.votes
    today, doubled, limit = (round(100 * forecast.accuracy_with(votes)) for votes in (now, 2 * now, float("inf")))
    verdict = "help" if doubled - today >= _WORTHWHILE else "do little"
    whose = "the labels" if is_own else "its labels"
    change = f"take {whose} from {today}% to about {doubled}%" if doubled > today else f"leave {whose} at {today}%"
    ceiling = f" Gains level off near {limit}%." if doubled < limit < 100 else ""
    caveat = "" if forecast.gold_items else " Without gold, these figures are a best case."
    return (
        f"{'More' if is_own else 'With auto, more'} votes would {verdict}: going from {now} to {2 * now} per item "
        f"would {change} right.{ceiling}{caveat}"
    )


def more_votes(analysis: Analysis) -> str:
    """Only the voting rules and `auto` have a forecast, so `auto` stands in for the other methods."""
    of_method = [_for_a_rule(analysis, rule) for rule in RULES if rule == analysis.outcome.method]
    return " ".join([*of_method, _for_auto(analysis)])
