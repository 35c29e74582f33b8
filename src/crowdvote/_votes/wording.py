"""What was read, in words."""

from collections.abc import Iterable

from crowdvote._core.errors import counted


def describe_votes(votes: int, annotators: int | None, items: int, classes: int, noun: str = "class") -> str:
    who = "" if annotators is None else f" by {counted(annotators, 'annotator')}"
    return f"{counted(votes, 'vote')}{who} on {counted(items, 'item')}, in {counted(classes, noun)}"


def describe_dropped(dropped: dict[str, int], lead: str = "") -> str:
    if not dropped:
        return ""
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in dropped.items())
    return f"{lead}dropped {counted(sum(dropped.values()), 'row')} ({reasons})"


def describe_reading(what: str, dropped: dict[str, int], notes: Iterable[str]) -> list[str]:
    return [f"Read {what}{describe_dropped(dropped, '; ') or '; dropped nothing'}.", *notes]
