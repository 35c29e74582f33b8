"""The many ways in which tools and people write that an answer passed."""

from collections.abc import Iterable

PASS, PARTIAL, FAIL = "pass", "partial", "fail"
WORTH = {PASS: 1, PARTIAL: 0.5, FAIL: 0}
LETTERS = {PASS: "C", PARTIAL: "P", FAIL: "I"}  # as Inspect writes them
_WORDS = {
    PASS: "pass passed correct c right yes y true 1 1.0",
    PARTIAL: "partial partly",  # P is Inspect's letter for this, but a person's for a pass
    FAIL: "fail failed incorrect i wrong no n false 0 0.0",
}
_VERDICTS = {word: verdict for verdict, words in _WORDS.items() for word in words.split()}


def verdict_of(word: object) -> str | None:
    return _VERDICTS.get(str(word).strip().lower())


def as_verdicts(labels: Iterable[str], classes: Iterable[str]) -> dict[str, str]:
    """New spellings for the labels, if the classes are verdicts and the labels are other words for them."""
    spelled = LETTERS if set(classes) <= set(LETTERS.values()) else {verdict: verdict for verdict in WORTH}
    others = sorted(label for label in set(labels) if label.lower() not in map(str.lower, spelled.values()))
    found = {label: spelled[verdict] for label in others if (verdict := verdict_of(label))}
    are_grades = any(len(label) == 1 or label[:1].isdigit() for label in others if label not in found)  # 1-5, or A-D
    return found if not are_grades and set(classes) <= set(spelled.values()) else {}
