"""Fitting the options of a multiple selection, each a yes-or-no question."""

from collections.abc import Mapping

from crowdvote._engine.crowd import Crowd
from crowdvote._model.method import Method, unfitted


def fit_options(method: Method, crowds: Mapping[str, Crowd]) -> dict[str, Method]:
    """A fitted copy of `method` for each option."""
    return {option: unfitted(method).fit(crowd) for option, crowd in crowds.items()}
