"""Write a method of your own, give it a name, and check that it keeps the promises of every method.

Subclass `Method`, and hold what it learns in a subclass of `Parameters`. There, `PerAnnotator`, `PerPair` and
`PerClass` annotate a NumPy array whose first axis runs over the annotators, the `Pairs` or the classes.
"""

from collections.abc import Callable
from typing import TypeVar

from crowdvote._analysis.diagnostics.promises import broken_promises
from crowdvote._core.errors import OptionError, quoted
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.fitting.parameters import Parameters, PerAnnotator, PerClass, PerPair
from crowdvote._methods import BUILT_IN, make_method
from crowdvote._model.algorithm import unfitted
from crowdvote._model.method import Method
from crowdvote._model.registry import add_method

__all__ = [
    "Block",
    "Crowd",
    "Method",
    "Pairs",
    "Parameters",
    "PerAnnotator",
    "PerClass",
    "PerPair",
    "check_method",
    "register",
]

_Subclass = TypeVar("_Subclass", bound=type[Method])


def register(name: str) -> Callable[[_Subclass], _Subclass]:
    """Make a class decorator that lets `aggregate`, `compare`, `save` and `load` know a method by name.

    An installed package can also offer the class as an entry point in the group `crowdvote.methods`. The command line
    then knows it too.

    Parameters
    ----------
    name : str
        Any name that is not one of crowdvote's own methods. Saved models record it.

    Returns
    -------
    callable
        The decorator, for a subclass of `Method`. It turns the class's annotated attributes into keyword options,
        unless the class is already a dataclass or has its own `__init__`.

    Examples
    --------
    >>> import crowdvote as cv
    >>> @cv.extend.register("smooth")
    ... class Smooth(cv.DawidSkene):
    ...     prior_votes: float = 5.0
    >>> cv.aggregate(cv.simulate(class_distribution=[1, 1]).votes, method="smooth").model.prior_votes
    5.0
    """
    if not isinstance(name, str) or not name.strip():
        raise OptionError('register takes the method\'s name, as in @register("mine").')
    if name in BUILT_IN:
        raise OptionError(f"{quoted(name)} is the name of one of crowdvote's own methods. Choose another.")

    def decorate(cls: _Subclass) -> _Subclass:
        add_method(name, cls)
        return cls

    return decorate


def check_method(method: Method | type[Method] | str) -> None:
    """Try a method on small simulated crowds, to see that it keeps the promises of every method.

    Parameters
    ----------
    method : Method, a subclass of it, or str
        The method, its class or its name. It must be registered, since saving is among the trials.

    Raises
    ------
    AssertionError
        With every promise that it breaks.

    Examples
    --------
    >>> import crowdvote as cv
    >>> class Shares(cv.extend.Method):
    ...     def learn(self, crowd):
    ...         return self.Learned()
    ...
    ...     def scorer(self, learned, pairs):
    ...         return lambda block: (block.shares(), block.shares())
    >>> cv.extend.check_method(cv.extend.register("shares")(Shares))
    """
    model = make_method(method) if isinstance(method, str) else method() if isinstance(method, type) else method
    if not isinstance(model, Method):
        raise OptionError(f"check_method takes a method, its class or its name, not {method!r}.")
    if broken := broken_promises(unfitted(model)):
        raise AssertionError("\n- ".join([f"{type(model).__name__} breaks these promises:", *broken]))
