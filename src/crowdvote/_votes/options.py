"""The names that `_jobs/model.py` and `_diagnostics/contestants.py` import from here."""

from crowdvote._tables.options import ReadOptions, as_list

__all__ = ["TableOptions", "as_list"]


def TableOptions(asked: ReadOptions) -> ReadOptions:
    return asked
