"""Which methods a comparison runs, and what it calls them."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from crowdvote._core.errors import OptionError, quoted
from crowdvote._methods import METHODS, make_method, options_of
from crowdvote._model.algorithm import unfitted
from crowdvote._model.method import Method
from crowdvote._model.results.decision import Ties
from crowdvote._votes.kind import kind_of
from crowdvote._votes.tables.options import as_list
from crowdvote._votes.votes import Votes


def _title(method: Method) -> str:
    """The name, and the options that differ from its defaults."""
    name = vars(type(method)).get("registered_as") or type(method).__name__
    defaults = {option.name: option.default for option in fields(method)}
    changed = [
        f"{option}={_title(value) if isinstance(value, Method) else value}"
        for option, value in method.get_params(deep=False).items()
        if isinstance(value, Method) or not np.array_equal(value, defaults.get(option))  # type: ignore[arg-type]
    ]
    return f"{name}({', '.join(changed)})" if changed else name


def choose_contestants(methods: Any, votes: Votes, goal: str | None, ties: Ties, seed: int) -> dict[str, Method]:
    """The baseline, then `methods` under their titles. A method that comes by name takes the other options."""
    if methods is None:
        methods = [
            name
            for name, (cls, _) in METHODS.items()
            if cls.suits(votes.scale) and not (votes.anonymous and cls.needs_annotators)
        ]
    entries = methods.items() if isinstance(methods, Mapping) else [(None, method) for method in as_list(methods)]
    baseline = kind_of(votes).baseline
    contestants, goal_is_used = {baseline: make_method(baseline, ties=ties, seed=seed)}, goal is None
    for title, method in entries:
        if isinstance(method, Method):
            title, model = title or _title(method), unfitted(method)
        else:
            model = make_method(method, ties=ties, seed=seed)
            if goal is not None and "goal" in options_of(method):
                model, goal_is_used = make_method(method, ties=ties, seed=seed, goal=goal), True
            title = title or method
        if title in contestants and contestants[title].get_params() != model.get_params():
            raise OptionError(f"Two methods are called {quoted(title)}. Name each, in a mapping from name to method.")
        contestants.setdefault(str(title), model)
    if not goal_is_used:
        raise OptionError("None of the methods named here has a goal. Add auto, or leave out the goal.")
    return contestants
