"""Methods that users write."""

from dataclasses import dataclass

import numpy as np
import pytest
from crowds import noisy

import crowdvote as cv
from crowdvote._methods import FOR_CLASSES, METHODS

VOTES, TRUTH = noisy(0, items=200)


@dataclass(kw_only=True, eq=False)
class Trusted(cv.extend.Method):
    power: float = 2.0

    class Learned(cv.extend.Parameters):
        trust: cv.extend.PerAnnotator
        usual: float

    def learn(self, crowd):
        total = crowd.total(lambda block: {"agreed": block.agreement(block.with_gold(block.shares()))})
        trust = crowd.pairs.by_annotator(total["agreed"]) / crowd.annotator_votes
        return self.Learned(trust=trust, usual=trust.mean())

    def weights(self, learned, pairs):
        return pairs.from_annotators(learned.trust, learned.usual) ** self.power

    def scorer(self, learned, pairs):
        def score(block):
            totals = block.tally(self.weights(learned, pairs))
            return totals, totals / totals.sum(axis=1, keepdims=True)

        return score


def registered(name, parent=Trusted, **members):
    return cv.extend.register(name)(type("Mine", (parent,), members))


def test_a_registered_method_works_wherever_a_name_does(tmp_path):
    mine = registered("mine", __annotations__={"extra": int}, extra=1)
    cv.extend.check_method(mine)
    result = cv.aggregate(VOTES, method="mine", power=3, extra=2)
    assert result.method == "mine"
    result.model.save(tmp_path / "model")
    loaded = cv.load(tmp_path / "model")
    assert (type(loaded), loaded.power, loaded.extra) == (mine, 3, 2)
    assert len(loaded.confusions()) == 7 * 3 * 3
    assert "mine" in cv.compare(VOTES, gold=dict(enumerate(TRUTH)), methods=["mine"])["method"]
    del METHODS["mine"]
    with pytest.raises(cv.InputError, match="'mine', is not registered"):
        cv.load(tmp_path / "model")


def test_a_subclass_never_loads_as_its_parent(tmp_path):
    class Mine(cv.DawidSkene):
        pass

    model = Mine().fit(VOTES)
    with pytest.raises(cv.OptionError, match=r"extend\.register"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    cv.extend.register("mine")(Mine)
    model.save(tmp_path / "model")
    assert type(cv.load(tmp_path / "model")) is Mine


@pytest.mark.parametrize("name", FOR_CLASSES)
def test_the_built_in_methods_pass_the_check(name):
    cv.extend.check_method(name)


class Undeclared(cv.extend.Parameters):
    trust: np.ndarray
    usual: float


def mean_per_block(self, crowd):
    trust = crowd.total(lambda block: {"mean": block.agreement(block.shares()) / len(block)})["mean"]
    return self.Learned(trust=crowd.pairs.by_annotator(trust) + 1, usual=1.0)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"scorer": lambda self, learned, pairs: lambda block: (block.tally(), block.tally())}, "does not sum to 1"),
        ({"weights": lambda self, learned, pairs: np.random.default_rng().random(len(pairs))}, "any order of rows"),
        ({"weights": lambda self, learned, pairs: learned.trust[pairs.annotator]}, "never seen"),
        ({"learn": mean_per_block}, "cut into blocks"),
        ({"Learned": Undeclared}, "rest of its batch"),
        ({"learn": lambda self, crowd: self.Learned(trust=np.ones(2), usual=1.0)}, "declared axes"),
        ({"learn": lambda self, crowd: {}}, "must return its Learned"),
    ],
)
def test_the_check_names_the_broken_promise(fault, words):
    with pytest.raises(AssertionError, match=words):
        cv.extend.check_method(registered("faulty", **fault))


def test_bad_registrations():
    with pytest.raises(cv.OptionError, match="own methods"):
        cv.extend.register("mv")
    with pytest.raises(cv.OptionError, match="method's name"):
        cv.extend.register(Trusted)
    with pytest.raises(cv.OptionError, match="subclass"):
        cv.extend.register("mine")(dict)
