"""The methods' mathematics, a file each. Importing this gives them their names."""

from crowdvote._methods.auto.method import Auto
from crowdvote._methods.averages import Mean, Median
from crowdvote._methods.bwa import BWA
from crowdvote._methods.dawid_skene import DawidSkene, OneCoin
from crowdvote._methods.ebcc import EBCC
from crowdvote._methods.glad import GLAD
from crowdvote._methods.kmeans import KMeansVote
from crowdvote._methods.mace import MACE
from crowdvote._methods.rules import MajorityVote, MaxDistance, MaxRelativeDistance
from crowdvote._methods.weighted import Wawa, WeightedVote
from crowdvote._model.registry import METHODS, add_method, make_method, options_of

__all__ = ["BUILT_IN", "FOR_CLASSES", "METHODS", "make_method", "options_of"]

add_method("auto", Auto)
add_method("mv", MajorityVote)
add_method("md", MaxDistance)
add_method("mrd", MaxRelativeDistance)
add_method("kmeans", KMeansVote)
add_method("wmv", WeightedVote)
add_method("wmd", WeightedVote, rule="md")
add_method("wmrd", WeightedVote, rule="mrd")
add_method("dawid-skene", DawidSkene)
add_method("one-coin", OneCoin)
add_method("mace", MACE)
add_method("glad", GLAD)
add_method("bwa", BWA)
add_method("ebcc", EBCC)
add_method("wawa", Wawa)
add_method("mean", Mean)
add_method("median", Median)

BUILT_IN = tuple(METHODS)
FOR_CLASSES = tuple(name for name, (cls, _) in METHODS.items() if not cls.needs_scale)
