"""Which columns of a questionnaire ask one question about different items, by their wording and their answers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from crowdvote._votes.tables.columns import plain
from crowdvote._votes.tables.free_text import are_numbers, by_anyone, is_free_text

_PARTS = re.compile(r"[?？:：\[\]\n]| [-–—] ")  # noqa: RUF001
_ABOUT_THE_RESPONDENT = re.compile(
    r"\b(you|i) (consent|agree to)\b|\byour (age|gender|sex|name|id|code|(highest|native|first|level)\b)"
    r"|\bhow old are you\b|\battention check\b|^\W*(consent|age|gender|sex|name|education)\W*$"
    r"|^\W*((any|other|additional|further|final) )*(comments?|feedback|notes?)\W*$",
    re.I,
)
Answers = Mapping[str, Counter[str]]  # how often each column holds each answer


@dataclass(frozen=True)
class Block:
    """Columns that are answered on one scale."""

    columns: list[str]
    worded_alike: bool


def _stem(text: str) -> str:
    return plain(re.sub(r"\d+", "0", text))


def _families(wordings: Mapping[str, str]) -> list[list[str]]:
    """Columns worded alike but for a number, or else for a part such as a grid's row or a quoted text."""
    whole = {name: _stem(text) for name, text in wordings.items()}
    parts = {name: [stem for part in _PARTS.split(text) if (stem := _stem(part))] for name, text in wordings.items()}
    whole_uses = Counter(whole.values())
    part_uses = Counter(part for found in parts.values() for part in set(found))
    commonest = {name: max(parts[name], key=part_uses.__getitem__, default=stem) for name, stem in whole.items()}
    lone = Counter(commonest[name] for name, stem in whole.items() if whole_uses[stem] == 1)
    families: dict[str, list[str]] = {}
    for name, stem in whole.items():
        # A few items with the same text stay among the many whose texts differ.
        families.setdefault(stem if whole_uses[stem] > lone[commonest[name]] else commonest[name], []).append(name)
    return [names for names in families.values() if len(names) > 1]


def _pooled(names: Iterable[str], answers: Answers) -> Counter[str]:
    pooled: Counter[str] = Counter()
    for name in names:
        pooled.update(answers[name])
    return pooled


def holds_free_text(family: list[str], answers: Answers) -> bool:
    pooled = _pooled(family, answers)
    return not pooled or (is_free_text(by_anyone(pooled), few=0) and not are_numbers(pooled))


def _overlapping(names: list[str], answers: Answers) -> list[str]:
    """The columns of which half of the answers also stand in another."""
    uses = Counter(value for name in names for value in answers[name])

    def overlaps(answers: Counter[str]) -> bool:
        shared = [count for value, count in answers.items() if uses[value] > 1]
        return bool(shared) and (2 * sum(shared) >= answers.total() or 2 * len(shared) >= len(answers))

    return [name for name in names if overlaps(answers[name])]


def _by_scale(names: list[str], answers: Answers) -> list[list[str]]:
    """Two sets of answers are one scale if they share half of the smaller: a common "unsure" is not enough."""
    scales: list[tuple[set[str], set[str]]] = []
    for name in sorted(_overlapping(names, answers), key=lambda name: -len(answers[name])):
        values, columns = set(answers[name]), {name}
        while near := next((one for one in scales if 2 * len(one[0] & values) >= min(len(one[0]), len(values))), None):
            scales.remove(near)
            values, columns = values | near[0], columns | near[1]
        scales.append((values, columns))
    return [[name for name in names if name in columns] for _, columns in scales if len(columns) > 1]


def _blocks_of_family(family: list[str], answers: Answers) -> list[list[str]]:
    """The wording holds a family together, unless its answers plainly come from different scales."""
    scales = [names for names in _by_scale(family, answers) if len(_pooled(names, answers)) > 1]
    if len(scales) > 1 and not are_numbers(_pooled(family, answers)):
        return scales
    uses = Counter(value for name in family for value in answers[name])
    kept = [name for name in family if len(answers[name]) < 3 or any(uses[value] > 1 for value in answers[name])]
    return [kept] if len(kept) > 1 else []


def _with_those_between(block: list[str], unplaced: set[str], answers: Answers) -> list[str]:
    """An item of a rare class shares few answers with the rest, but it stands among them."""
    names, scale = list(answers), _pooled(block, answers)
    between = names[names.index(block[0]) : names.index(block[-1]) + 1]

    def fits(answers: Counter[str]) -> bool:
        return (len(answers) == 1 and answers.total() > 1) or not scale.keys().isdisjoint(answers)

    return [name for name in between if name in block or (name in unplaced and fits(answers[name]))]


def find_blocks(wordings: Mapping[str, str], answers: Answers) -> list[Block]:
    """Each set of two or more columns that could be the items of one question."""
    families = _families(wordings)
    related = {name for family in families for name in family}
    families = [family for family in families if not holds_free_text(family, answers)]
    in_family = {name for family in families for name in family}
    candidates = [
        name
        for name, text in wordings.items()
        if name in in_family or not (name in related or _ABOUT_THE_RESPONDENT.search(text))
    ]
    scales = _by_scale(candidates, answers)
    # Where the wording is the item's own text, a few columns are alike by chance.
    loose = [names for names in scales if 2 * len(in_family.intersection(names)) < len(names)]
    taken = {name for names in loose for name in names}
    unplaced = set(candidates) - in_family - taken if len(loose) == 1 else set()
    blocks = [Block(_with_those_between(names, unplaced, answers), worded_alike=False) for names in loose]
    blocks += [
        Block(names, worded_alike=True)
        for family in families
        if taken.isdisjoint(family)
        for names in _blocks_of_family(family, answers)
    ]
    order = {name: place for place, name in enumerate(wordings)}
    return sorted(blocks, key=lambda block: order[block.columns[0]])
