"""Turn several annotators' votes into one label per item, even when the crowd is biased."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crowdvote._core.errors import CrowdvoteError, CrowdvoteWarning, InputError, OptionError, OutputError

if TYPE_CHECKING:
    from crowdvote import agreement, datasets, metrics, theory
    from crowdvote._api import aggregate, compare, diagnose, plan, report
    from crowdvote._diagnostics.diagnosis import Diagnosis
    from crowdvote._io.read import read
    from crowdvote._methods.auto.method import Auto
    from crowdvote._methods.bwa import BWA
    from crowdvote._methods.dawid_skene import DawidSkene, OneCoin
    from crowdvote._methods.ebcc import EBCC
    from crowdvote._methods.glad import GLAD
    from crowdvote._methods.kmeans import KMeansVote
    from crowdvote._methods.mace import MACE
    from crowdvote._methods.rules import MajorityVote, MaxDistance, MaxRelativeDistance
    from crowdvote._methods.weighted import WeightedVote
    from crowdvote._model.registry import load
    from crowdvote._planning.plan import Plan
    from crowdvote._planning.simulation import Simulation, simulate
    from crowdvote._results.consensus import Consensus
    from crowdvote._votes.votes import Votes

__all__ = [
    "BWA",
    "EBCC",
    "GLAD",
    "MACE",
    "Auto",
    "Consensus",
    "CrowdvoteError",
    "CrowdvoteWarning",
    "DawidSkene",
    "Diagnosis",
    "InputError",
    "KMeansVote",
    "MajorityVote",
    "MaxDistance",
    "MaxRelativeDistance",
    "OneCoin",
    "OptionError",
    "OutputError",
    "Plan",
    "Simulation",
    "Votes",
    "WeightedVote",
    "aggregate",
    "agreement",
    "compare",
    "datasets",
    "diagnose",
    "load",
    "metrics",
    "plan",
    "read",
    "report",
    "simulate",
    "theory",
]

# Names are imported on first use, so that `import crowdvote` and `crowdvote --help` stay quick.
_MODULES = {"agreement", "datasets", "metrics", "theory"}
_HOMES = {
    "_diagnostics.diagnosis": "Diagnosis",
    "_planning.plan": "Plan",
    "_planning.simulation": "Simulation simulate",
    "_api": "aggregate compare diagnose plan report",
    "_io.read": "read",
    "_methods.auto.method": "Auto",
    "_results.consensus": "Consensus",
    "_methods.dawid_skene": "DawidSkene OneCoin",
    "_methods.mace": "MACE",
    "_methods.glad": "GLAD",
    "_methods.bwa": "BWA",
    "_methods.ebcc": "EBCC",
    "_methods.kmeans": "KMeansVote",
    "_model.registry": "load",
    "_methods.rules": "MajorityVote MaxDistance MaxRelativeDistance",
    "_methods.weighted": "WeightedVote",
    "_votes.votes": "Votes",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
