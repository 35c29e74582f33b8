"""Methods by name."""

from dataclasses import fields
from typing import Any

from crowdvote._core.errors import InputError, OptionError, require_choice
from crowdvote._core.files import PathLike
from crowdvote._methods.auto.method import Auto
from crowdvote._methods.bwa import BWA
from crowdvote._methods.dawid_skene import DawidSkene, OneCoin
from crowdvote._methods.ebcc import EBCC
from crowdvote._methods.glad import GLAD
from crowdvote._methods.kmeans import KMeansVote
from crowdvote._methods.mace import MACE
from crowdvote._methods.rules import MajorityVote, MaxDistance, MaxRelativeDistance
from crowdvote._methods.weighted import WeightedVote
from crowdvote._model.fitted import read_model
from crowdvote._model.method import Method

METHODS: dict[str, tuple[type[Method], dict[str, Any]]] = {
    "auto": (Auto, {}),
    "mv": (MajorityVote, {}),
    "md": (MaxDistance, {}),
    "mrd": (MaxRelativeDistance, {}),
    "kmeans": (KMeansVote, {}),
    "wmv": (WeightedVote, {}),
    "wmd": (WeightedVote, {"rule": "md"}),
    "wmrd": (WeightedVote, {"rule": "mrd"}),
    "dawid-skene": (DawidSkene, {}),
    "one-coin": (OneCoin, {}),
    "mace": (MACE, {}),
    "glad": (GLAD, {}),
    "bwa": (BWA, {}),
    "ebcc": (EBCC, {}),
}


# How a model was fitted if its file lacks an option.
_BEFORE_THE_OPTION: dict[str, dict[str, Any]] = {"bwa": {"prior_share": 0.0}}


def _options_of(name: str) -> set[str]:
    return {option.name for option in fields(METHODS[name][0])}


def make_method(name: str, **options: Any) -> Method:
    require_choice("method", name, METHODS)
    for option in options.keys() - _options_of(name):
        takers = [other for other in METHODS if option in _options_of(other)]
        remedy = f"It is for {', '.join(takers)}." if takers else f"It has {', '.join(sorted(_options_of(name)))}."
        raise OptionError(f"The method {name} has no option {option!r}. {remedy}")
    cls, preset = METHODS[name]
    method = cls(**(preset | options))
    method._check_options()
    return method


def _from_recipe(recipe: dict[str, Any]) -> Method:
    options = (_BEFORE_THE_OPTION.get(recipe["method"], {}) | recipe["options"]).items()
    return make_method(
        recipe["method"],
        **{name: _from_recipe(value) if isinstance(value, dict) else value for name, value in options},
    )


def load(path: PathLike) -> Method:
    """Open a model written by `save`, ready to `predict`. No code in the file is ever run."""
    recipe, fitted = read_model(path)
    try:
        method = _from_recipe(recipe)
        method._adopt(fitted)
        method._scorer(fitted.aligned(fitted.annotators, fitted.pairs), fitted.pairs)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: the model is damaged ({error}). Save it again.") from None
    return method
