"""A diagnosis in plain sentences."""

import numpy as np
import polars as pl

from crowdvote._analysis.diagnostics.analysis import Analysis
from crowdvote._analysis.diagnostics.gold_check import Accuracy
from crowdvote._core.errors import counted, listed, quoted
from crowdvote._engine.fitting.signs import LIKE_CHANCE, is_like_chance, warning_about_gold
from crowdvote._model.annotators.flags import BIASED, CHANGED, CONSTANT, ENOUGH_GOLD, GUESSES, RUSHES, TOO_FEW
from crowdvote._votes.gold_design import as_drawn

_LARGE_SHARE, _FEWEST_TO_ALARM, _MOST_NAMED = 0.2, 20, 3
_FLAGS = {
    GUESSES: "guessing",
    CONSTANT: "always giving one answer",
    BIASED: "biased towards a class",
    CHANGED: "whose accuracy changed",
    RUSHES: "rushing",
}
_FIRST_GOLD = 100  # items, which measure an accuracy to within 10 points


def _overruling(analysis: Analysis) -> list[str]:
    is_open = ~analysis.is_gold & (analysis.labels >= 0)
    if (
        np.count_nonzero(is_open) < _FEWEST_TO_ALARM
        or (share := analysis.decisions.overruled[is_open].mean()) < _LARGE_SHARE
    ):
        return []
    caveat = "That is right if the crowd is biased, and wrong if the model is: only gold can tell."
    return [f"The labels overrule the majority on {share:.0%} of the items.", *([] if analysis.measured else [caveat])]


def _mostly_flagged(analysis: Analysis) -> list[str]:
    if analysis.votes.anonymous:
        return []
    flags = analysis.annotators["flag"]
    flagged, judged = int(flags.is_in(list(_FLAGS)).sum()), int(flags.ne_missing(TOO_FEW).sum())
    if (leaning := int(analysis.outcome.assessment.leans.sum())) > max(judged / 2, 1):
        trait = f"lean to one class or another ({leaning:,} of the {judged:,} with enough votes)"
    elif flagged > max(judged / 2, 1):
        trait = f"are flagged ({flagged:,} of the {judged:,} with enough votes)"
    else:
        return []
    caveat = "" if analysis.bias.from_gold else ", so the consensus that judges them is itself in doubt"
    return [f"Most annotators {trait}{caveat}."]


def _gold_items(analysis: Analysis, count: int) -> str:
    draw = analysis.votes.gold_draw
    return counted(count, "gold item") + as_drawn(draw.design if draw else None)


def _unmeasured(analysis: Analysis) -> str:
    found, size = analysis.disputes, len(analysis.open_items)
    has_gold = analysis.votes.sampled_items().any()
    lack = "This gold cannot show" if has_gold else "Without gold on these items, nothing shows"
    sentences = [f"{lack} how many of the labels are right, since a crowd can agree and be wrong."]
    if found.items:
        split = f", and on {found.without_majority:,} no class has more than half" if found.without_majority else ""
        sentences.append(
            f"Two votes on an item agree {found.agreement:.0%} of the time. "
            f"The votes differ on {found.disputed:,} of {counted(found.items, 'item')}{split}."
        )
    command = f"crowdvote next VOTES --gold-sample {min(size, _FIRST_GOLD)} -o sample.csv"
    return " ".join(
        [*sentences, f"Next, draw gold, fill in its labels and give it as --gold. To draw it, run: {command}"]
    )


def _with_interval(accuracy: Accuracy, which: str) -> str:
    return f"{accuracy.value:.0%} of {which} (95% interval {accuracy.low:.0%} to {accuracy.high:.0%})"


def _accuracy(analysis: Analysis) -> str:
    size, fixed, accuracy = len(analysis.open_items), int(analysis.is_gold.sum()), analysis.measured
    if not size:
        if not fixed:
            return "No item has a label."
        sentences = [f"Gold fixes all {counted(fixed, 'label')}."]
        if _is_all_gold(analysis):
            sentences.append(_crowd_accuracy(analysis))
        if accuracy is not None:
            sentences.append(f"With the other items' gold but not their own, {accuracy.value:.0%} would be right.")
        return " ".join(sentences)
    if accuracy is None:
        return _unmeasured(analysis)
    has_reviews = analysis.votes.reviewed is not None
    which = f"the {counted(size, 'label')} without gold{' or a review' * has_reviews} are expected to be right"
    sentence = f"About {_with_interval(accuracy, which)}, as measured on {_gold_items(analysis, accuracy.gold_items)}."
    if has_reviews and (of_all := analysis.accuracy_of_all):
        sentence += f" With the labels that those fix, that is {_with_interval(of_all, f'all {size + fixed:,}')}."
    kept = analysis.coverage
    trimmed = int(np.argmin(np.abs(kept["share_kept"] - 0.9)))
    gain = round(100 * np.nan_to_num(kept["expected_accuracy"][trimmed] - accuracy.value))
    if gain > 0 and (sent_back := size - int(kept["items"][trimmed])):
        sentence += f" Leaving out the {sent_back:,} most doubtful would add about {counted(gain, 'point')}."
    return sentence


def _no_better(analysis: Analysis) -> list[str]:
    if (rival := analysis.check.commonest) is None or not rival.is_as_good:
        return []
    answer = quoted(analysis.votes.label.ids.text[rival.code])
    return [
        f"The gold does not show that the crowd's labels are any better than always answering {answer}, "
        f"which is right {rival.accuracy:.0%} of the time."
    ]


def _trust(analysis: Analysis) -> str:
    """What is most alarming comes first."""
    alarms = [LIKE_CHANCE] if is_like_chance(analysis.crowd) else [*_overruling(analysis), *_mostly_flagged(analysis)]
    warning = warning_about_gold(analysis.crowd)
    return " ".join([*_no_better(analysis), *alarms, *([] if warning is None else [warning]), _accuracy(analysis)])


def _bias(analysis: Analysis) -> str:
    bias, names = analysis.bias, analysis.votes.label.ids.text
    if bias.favoured:
        code = bias.favoured[0]
        also = f" It also leans to {listed(names.gather(bias.favoured[1:]), 3)}." if bias.favoured[1:] else ""
        rate, usual = bias.false_rates[code], bias.false_rates[code] - bias.pull[code]
        sentence = (
            f"The crowd is biased towards class {quoted(names[code])}, which gets {rate:.0%} of the votes on items "
            f"that belong elsewhere. For the other classes that figure averages {usual:.0%}.{also}"
        )
    else:
        sentence = "" if bias.shunned else "The votes show no clear pull towards any one class."
    if bias.shunned is not None:
        code, of_gold, of_votes = bias.shunned
        against = f"biased against class {quoted(names[code])}, "
        gold = "gold" if analysis.votes.gold_draw is None else "weighted gold"
        against += f"which is {of_gold:.0%} of the {gold} but {of_votes:.0%} of the votes."
        sentence = f"{sentence} It is {against}" if sentence else f"The crowd is {against}"
    if bias.from_gold:
        return f"{sentence} This is measured on {_gold_items(analysis, round(bias.items.sum()))}."
    return (
        f"{sentence} This is an estimate: without gold, a bias that everyone shares can look like unequal classes. "
        f"Gold for {ENOUGH_GOLD} or more items picked at random would settle whether the commonest label is that "
        "common or only overused."
    )


def _majority(analysis: Analysis) -> str:
    names, overruled = analysis.votes.label.ids.text, int(analysis.decisions.overruled.sum())
    effects = [
        f" It would {verb} {'classes' if len(classes) > 1 else 'class'} {listed(classes, 4)}."
        for verb in ("lose", "shrink")
        if len(classes := names.filter(analysis.majority_effects == f"{verb}s"))
    ]
    verdict = (
        f"would label {counted(overruled, 'item')} differently" if overruled else "gives the same labels, ties aside"
    )
    return f"Majority vote {verdict}.{''.join(effects)}"


def _changes(table: pl.DataFrame) -> str:
    if "changed_at" not in table:
        return ""
    changed = table.filter(pl.col("flag") == CHANGED).sort(
        pl.col("accuracy_after") - pl.col("accuracy_before"), maintain_order=True
    )
    named = changed.head(_MOST_NAMED).select("annotator", "accuracy_before", "accuracy_after", "changed_at")
    sentences = [
        f" Annotator {quoted(str(who))} went from {before:.0%} to {after:.0%} right at about {when}."
        for who, before, after, when in named.rows()
    ]
    return "".join(sentences) + (
        " The annotator table says when the others changed." if len(changed) > len(named) else ""
    )


def _annotators(analysis: Analysis) -> str:
    table = analysis.annotators
    flags, echoes = table["flag", "echoes"]
    found = {words: count for flag, words in _FLAGS.items() if (count := int((flags == flag).sum()))}
    details = ", ".join(f"{count:,} {words}" for words, count in found.items())
    sentence = f"Flagged {sum(found.values()):,} of {counted(len(flags), 'annotator')}: {details}.{_changes(table)}"
    few = int((flags == TOO_FEW).sum())
    sentence = (sentence if found else "No annotator is flagged.") + (
        f" There are too few votes to judge {counted(few, 'annotator')}." if few else ""
    )
    return sentence + (f" The annotator table names {echoes.count():,} who echo others." if echoes.count() else "")


def write_findings(analysis: Analysis) -> list[str]:
    votes = analysis.votes
    if votes.n_classes == 1:
        return ["Every vote names the same class, so nothing can be said about bias, annotators or accuracy."]
    if not analysis.bias.items.any():
        return ["No item has two votes or gold, so nothing shows how often votes are wrong. The figures are guesses."]
    parts = [_trust, _bias, _majority, *([] if votes.anonymous else [_annotators]), _more_votes]
    return [part(analysis) for part in parts]


def _is_all_gold(analysis: Analysis) -> bool:
    return bool(analysis.is_gold[analysis.decisions.votes > 0].all())


def _crowd_accuracy(analysis: Analysis) -> str:
    voted = analysis.decisions.votes > 0
    cells, truth = analysis.cells, np.asarray(analysis.votes.gold)[voted]
    is_right = cells.label == truth[cells.row]
    single = cells.votes @ is_right / cells.votes.sum()
    majority = cells.normalised(cells.leaders(cells.votes).astype(float)) @ is_right / len(truth)  # a tie is shared
    sentence = f"A single vote is right {single:.0%} of the time, and majority vote on {majority:.0%} of the items."
    if analysis.outcome.method == "mv":
        return sentence
    alone = np.mean(analysis.without_gold.decisions.label[voted] == truth)
    return f"{sentence} Given no gold, {analysis.outcome.method} is right on {alone:.0%}."


def _more_votes(analysis: Analysis) -> str:
    return analysis.forecast.in_words()
