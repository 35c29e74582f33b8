"""Votes and gold from whatever the user has: paths, tables or `Votes`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from crowdvote._core.errors import OptionError, require_choice
from crowdvote._core.options import given
from crowdvote._engine.choice import coded_votes
from crowdvote._io.read import are_paths, checked_options, is_path, read_gold, read_job_gold, read_table, read_with
from crowdvote._tables.columns import NamedColumns
from crowdvote._tables.shapes import LAYOUTS
from crowdvote._votes.asked import Asked, names_in, one_or_several
from crowdvote._votes.cleaning import Duplicates
from crowdvote._votes.gold import as_reviewed, item_names, with_gold
from crowdvote._votes.job import Job
from crowdvote._votes.job_gold import job_with_gold
from crowdvote._votes.options import TableOptions, as_list
from crowdvote._votes.scale import Scale
from crowdvote._votes.votes import Votes, require_no_options


def table_from(source: Any) -> Any:
    """Families, costs or item priors: read if they are a path, and otherwise as they are."""
    return read_table(source) if is_path(source) else source


Loaded = TypeVar("Loaded", bound=Votes | Job)


@dataclass(frozen=True)
class Loader:
    table: TableOptions = field(default_factory=TableOptions)
    keep_case: bool = False  # a table in memory always does
    sheet: str | None = None
    encoding: str | None = None
    workflow: str | None = None

    @classmethod
    def of(
        cls,
        *,
        format: str | None,
        item: str | None,
        annotator: str | None,
        label: str | Iterable[str] | None,
        all_questions: bool,
        question: str | None,
        multiple: str | None,
        scale: Scale | None,
        duplicates: Duplicates | None,
        classes: Iterable[Any] | None,
        missing: Iterable[Any],
        keep_case: bool,
        sheet: str | None,
        encoding: str | None,
        workflow: str | None,
        keep: str | Iterable[str] = (),
    ) -> "Loader":
        """From the reading keywords that the one-call functions share."""
        one, several = one_or_several(label)
        asked = Asked(all_questions, several, question, multiple, names_in(keep), scale)
        table = TableOptions.of(format, NamedColumns(item, annotator, one), duplicates, classes, missing, asked)
        return cls(table, keep_case, sheet, encoding, workflow)

    def votes(self, data: Any, *answers: Any) -> Any:
        """Coded votes for either engine, without gold. A file of `answers` in the votes' folder does not vote."""
        table, for_files = self.table, given(sheet=self.sheet, encoding=self.encoding, workflow=self.workflow)
        if are_paths(data):
            shared = table.layout, table.columns, table.duplicates, table.classes, table.missing
            options = checked_options(*shared, keep_case=self.keep_case, asked=table.asked, **for_files)
            return read_with(as_list(data), options, list(filter(is_path, answers)))
        if for_files:
            raise OptionError(f"{next(iter(for_files))}= is for files, and these votes are in memory. Leave it out.")
        if table.layout is not None:
            require_choice("The format of a table in memory", table.layout, LAYOUTS)
        if isinstance(data, Job):
            require_no_options(table)
            return data
        return coded_votes(data, table)

    def gold(self, gold: Any, votes: Any = None) -> Any:
        if not is_path(gold):
            return gold
        if isinstance(votes, Job):
            return read_job_gold(gold, missing=self.table.missing, encoding=self.encoding)
        return read_gold(
            gold, item=self.table.columns.item or item_names(votes), missing=self.table.missing, encoding=self.encoding
        )

    def with_answers(self, loaded: Loaded, gold: Any, reviewed: Any = None) -> Loaded:
        """The same votes, with the gold and the reviews, each of which may be a path."""
        gold, reviewed = self.gold(gold, loaded), self.gold(reviewed, loaded)
        if isinstance(loaded, Job):
            return cast(Loaded, job_with_gold(job_with_gold(loaded, gold), reviewed, reviewed=True))
        return cast(Loaded, with_gold(with_gold(loaded, gold), as_reviewed(reviewed, item_names(loaded))))
