"""Votes and gold from whatever the user has: paths, tables or `Votes`."""

from dataclasses import dataclass, field
from typing import Any

from crowdvote._core.errors import OptionError, require_choice
from crowdvote._core.options import given
from crowdvote._engine.choice import coded_votes
from crowdvote._io.read import checked_options, is_path, read_gold, read_with
from crowdvote._tables.shapes import LAYOUTS
from crowdvote._votes.gold import item_names, with_gold
from crowdvote._votes.options import TableOptions, as_list
from crowdvote._votes.votes import Votes, as_votes


@dataclass(frozen=True)
class Loader:
    table: TableOptions = field(default_factory=TableOptions)
    keep_case: bool = False  # a table in memory always does
    sheet: str | None = None
    encoding: str | None = None
    workflow: str | None = None

    def votes(self, data: Any, *answers: Any) -> Any:
        """Coded votes for either engine, without gold. A file of `answers` in the votes' folder does not vote."""
        table, for_files = self.table, given(sheet=self.sheet, encoding=self.encoding, workflow=self.workflow)
        if is_path(data) or (isinstance(data, list | tuple) and data and all(map(is_path, data))):
            shared = table.layout, table.columns, table.duplicates, table.classes, table.missing
            options = checked_options(*shared, keep_case=self.keep_case, **for_files)
            return read_with(as_list(data), options, list(filter(is_path, answers)))
        if for_files:
            raise OptionError(f"{next(iter(for_files))}= is for files, and these votes are in memory. Leave it out.")
        if table.layout is not None:
            require_choice("The format of a table in memory", table.layout, LAYOUTS)
        return coded_votes(data, table)

    def gold(self, gold: Any, votes: Any = None) -> Any:
        if not is_path(gold):
            return gold
        return read_gold(
            gold, item=self.table.columns.item or item_names(votes), missing=self.table.missing, encoding=self.encoding
        )

    def votes_with_gold(self, data: Any, gold: Any) -> Votes:
        """On this machine."""
        votes = self.votes(data, gold)
        return with_gold(votes if isinstance(votes, Votes) else as_votes(data), self.gold(gold, votes))
