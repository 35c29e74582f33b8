"""Write a method of your own, give it a name, and check that it keeps the promises of every method."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from crowdvote._core.errors import OptionError, quoted
from crowdvote._diagnostics.promises import broken_promises
from crowdvote._engine.blocks import Block, Pairs
from crowdvote._engine.crowd import Crowd
from crowdvote._fitting.parameters import Parameters, PerAnnotator, PerClass, PerPair
from crowdvote._methods import BUILT_IN, make_method
from crowdvote._model.method import Method, unfitted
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

_Own = TypeVar("_Own", bound=type[Method])


def register(name: str) -> Callable[[_Own], _Own]:
    """A class decorator that lets `aggregate`, `compare`, `save` and `load` know a method by `name`."""
    if not isinstance(name, str) or not name.strip():
        raise OptionError('register takes the method\'s name, as in @register("mine").')
    if name in BUILT_IN:
        raise OptionError(f"{quoted(name)} is the name of one of crowdvote's own methods. Choose another.")

    def decorate(cls: _Own) -> _Own:
        if not (isinstance(cls, type) and issubclass(cls, Method)):
            raise OptionError(f"Only a subclass of crowdvote.extend.Method can be registered, not {cls!r}.")
        if "__dataclass_fields__" not in vars(cls) and "__init__" not in vars(cls):
            dataclass(kw_only=True, eq=False)(cls)  # so that its annotated attributes are options
        add_method(name, cls)
        return cls

    return decorate


def check_method(method: Method | type[Method] | str) -> None:
    """Try a method on small simulated crowds, and raise `AssertionError` with every promise that it breaks."""
    model = make_method(method) if isinstance(method, str) else method() if isinstance(method, type) else method
    if not isinstance(model, Method):
        raise OptionError(f"check_method takes a method, its class or its name, not {method!r}.")
    if broken := broken_promises(unfitted(model)):
        raise AssertionError("\n- ".join([f"{type(model).__name__} breaks these promises:", *broken]))
