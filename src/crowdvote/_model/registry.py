"""Methods by name, which is also how a saved model finds its class."""

from dataclasses import dataclass, fields, replace
from functools import partial
from importlib.metadata import entry_points
from typing import Any

from crowdvote._core.addresses import shown
from crowdvote._core.errors import InputError, OptionError, listed, quoted, require_choice
from crowdvote._core.files import PathLike
from crowdvote._engine.blocks import Pairs
from crowdvote._model.fitted import FittedModel, Tally
from crowdvote._model.gold_record import GoldRecord
from crowdvote._model.method import Method
from crowdvote._model.saving import Saved
from crowdvote._votes.kind import kind_of

ENTRY_POINTS = "crowdvote.methods"
METHODS: dict[str, tuple[type[Method], dict[str, Any]]] = {}


def add_method(name: str, cls: type[Method], **preset: Any) -> None:
    """A name for `cls` with some options preset. Its first name is the one that it is saved under."""
    if not (isinstance(cls, type) and issubclass(cls, Method)):
        raise OptionError(f"Only a subclass of crowdvote.extend.Method can be registered, not {cls!r}.")
    if "__dataclass_fields__" not in vars(cls) and "__init__" not in vars(cls):
        dataclass(kw_only=True, eq=False)(cls)  # so that its annotated attributes are options
    METHODS[name] = cls, preset
    if vars(cls).get("registered_as") is None:
        cls.registered_as = name


def _is_known(name: str) -> bool:
    """Whether the method is registered, or an installed package offers it. Only that one is imported."""
    if name not in METHODS:
        for entry in entry_points(group=ENTRY_POINTS, name=name):
            try:
                offered = entry.load()
            except (ImportError, AttributeError) as error:
                raise OptionError(f"The method {name} cannot be imported ({error}). Install it again.") from None
            if name not in METHODS:  # importing may have registered it
                add_method(name, offered)
    return name in METHODS


def _registered(name: str) -> tuple[type[Method], dict[str, Any]]:
    if not (isinstance(name, str) and _is_known(name)):
        require_choice("method", name, [*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names - METHODS.keys())])
    return METHODS[name]


def options_of(name: str) -> set[str]:
    return {option.name for option in fields(_registered(name)[0])}


def make_method(name: str, **options: Any) -> Method:
    cls, preset = _registered(name)
    for option in {option.partition("__")[0] for option in options} - options_of(name):
        takers = [other for other in METHODS if option in options_of(other)]
        remedy = f"It is for {', '.join(takers)}." if takers else f"It has {', '.join(sorted(options_of(name)))}."
        raise OptionError(f"The method {name} has no option {option!r}. {remedy}")
    plain = {option: value for option, value in options.items() if "__" not in option}
    method = cls(**(preset | plain)).set_params(**{option: options[option] for option in options.keys() - plain})
    method.check_options()
    return method


def _from_recipe(recipe: dict[str, Any], path: PathLike) -> Method:
    if not _is_known(recipe["method"]):
        raise InputError(
            f"{shown(path)}: its method, {quoted(recipe['method'])}, is not registered here. "
            "Import the module that registers it, then load the model."
        )
    inner = {name: _from_recipe(value, path) for name, value in recipe["inner_methods"].items()}
    return make_method(recipe["method"], **recipe["options"], **inner)


def _fitted(method: Method, saved: Saved) -> FittedModel:
    learned, space = kind_of(saved.space).restore(method, saved.variant, saved.group("learned")), saved.space
    pairs = Pairs.of_cells(saved.cells, len(saved.annotators), len(space.classes))
    pairs = replace(pairs, values=space.numbers)
    tally = partial(Tally.from_arrays, saved.group("tally")) if saved.group("tally") else None
    gold = GoldRecord.from_arrays(saved.group("gold")) if saved.group("gold") else None
    if gold is not None and not gold.is_whole(len(saved.annotators), len(space.classes) or None):
        raise ValueError("its gold does not fit its annotators and classes")
    fitted = FittedModel(learned, pairs, saved.annotators, space, saved.anonymous, tally=tally, gold=gold)
    if wrong := learned.misshapen(fitted.sizes) + ([] if tally is None else tally().misshapen(fitted.sizes)):
        raise ValueError(f"{listed(wrong)} has the wrong shape")
    return fitted


def restored(saved: Saved, path: PathLike) -> Method:
    try:
        method = _from_recipe(saved.recipe, path)
        method.fitted_ = _fitted(method, saved)
        kind_of(saved.space).check_fitted(method)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{shown(path)}: the model is damaged ({error}). Save it again.") from None
    return method
