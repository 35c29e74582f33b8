"""The method for spans and boxes: cases worked by hand, properties, and simulated crowds."""

from itertools import combinations

import marks as benchmark
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdvote as cv
from crowdvote._kinds.marks import arrays, clustering
from crowdvote._kinds.marks.arrays import Marks, iou, overlaps_in_batches
from crowdvote._kinds.marks.clustering import cluster
from crowdvote._kinds.marks.merging import learn, merge

both_kinds = pytest.mark.parametrize("kind", ["spans", "boxes"])


def marks_of(items, axes=1):
    """From a list per item, of a list per annotator, of (*corners, label)."""
    votes = [(item, who, vote) for item, seen in enumerate(items) for who, vote in enumerate(seen)]
    rows = np.array([(at, *mark) for at, vote in enumerate(votes) for mark in vote[2]], int).reshape(-1, 2 * axes + 2)
    item, who = np.array([vote[:2] for vote in votes]).T
    return Marks(rows[:, 0], rows[:, 1:-1].astype(float), rows[:, -1], item, who)


def kept(*votes, axes=1):
    marks = marks_of([votes], axes)
    merged = merge(marks, learn(marks))
    return [(*edges, label) for edges, label in zip(merged.edges[merged.kept], merged.label[merged.kept], strict=True)]


@st.composite
def crowds(draw):
    axes = draw(st.sampled_from([1, 2]))
    sides = st.tuples(*[st.integers(0, 6)] * axes)
    mark = st.builds(lambda low, size, label: (*low, *np.add(low, size), label), sides, sides, st.integers(0, 2))
    votes = st.lists(st.lists(mark, max_size=4, unique=True), min_size=1, max_size=4)
    return marks_of(draw(st.lists(votes, min_size=1, max_size=4)), axes)


def test_each_edge_and_the_label_are_voted_on():
    assert kept([(0, 10, 1)], [(1, 12, 0)], [(2, 11, 1)]) == [(1, 11, 1)]


def test_one_of_two_keeps_a_mark_and_one_of_five_does_not():
    shared, lone = (0, 5, 0), (10, 15, 0)
    assert kept([shared, lone], [shared]) == [shared, lone]
    assert kept([shared, lone], *[[shared]] * 4) == [shared]


def test_two_boxes_meet_halfway_and_a_loose_third_moves_nothing():
    one, other = (0, 0, 100, 100, 0), (4, 2, 104, 102, 0)
    assert kept([one], [other], axes=2) == [(2, 1, 102, 101, 0)]
    assert kept([one], [one], [(20, 20, 110, 110, 0)], axes=2) == [one]


def test_nested_spans_stay_apart_when_their_edges_differ():
    found = kept([(0, 15, 0), (5, 15, 1)], [(0, 15, 0), (4, 15, 1)], [(1, 15, 0), (5, 15, 1)], [(5, 15, 1)])
    assert found == [(0, 15, 0), (5, 15, 1)]


def test_boxes_that_nearly_coincide_are_told_apart_by_their_labels():
    rider, bike = (0, 0, 100, 100), (0, 8, 100, 108)
    found = kept([(*rider, 0), (*bike, 1)], [(0, 6, 100, 106, 0), (0, 2, 100, 102, 1)], axes=2)
    assert found == [(0, 3, 100, 103, 0), (0, 5, 100, 105, 1)]


def test_spans_overlap_only_if_an_annotator_nested_them():
    outer, inner = (0, 20, 0), (16, 20, 1)
    assert kept([outer], [outer], [outer], [inner], [inner]) == [outer]
    assert kept([outer], [outer], [outer, inner], [inner], [inner]) == [outer, inner]


def test_more_than_64_annotators_make_one_cluster():
    assert len(kept(*[[(who % 10, 100 + who // 10, 0)] for who in range(150)])) == 1


@pytest.mark.parametrize(
    ("other", "is_disputed"), [([(0, 9, 0)], False), ([(0, 8, 0)], True), ([(0, 9, 1)], True), ([], True)]
)
def test_any_difference_disputes_a_span(other, is_disputed):
    marks = marks_of([[[(0, 9, 0)], [(0, 9, 0)], other]])
    assert merge(marks, learn(marks)).disputed.tolist() == [is_disputed]


@pytest.mark.parametrize(("right_edge", "is_disputed"), [(90, False), (40, True)])
def test_only_a_large_difference_disputes_a_box(right_edge, is_disputed):
    marks = marks_of([[[(0, 0, 100, 50, 0)], [(0, 0, 100, 50, 0)], [(0, 0, right_edge, 50, 0)]]], axes=2)
    assert merge(marks, learn(marks)).disputed.tolist() == [is_disputed]


@given(crowds())
def test_overlaps_are_those_of_a_search_of_all_pairs(marks):
    item, edges = marks.item[marks.vote], marks.edges
    pairs = combinations(range(len(item)), 2)
    expected = [(i, j) for i, j in pairs if item[i] == item[j] and iou(edges[[i]], edges[[j]])[0] > 0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "_PAIRS_AT_ONCE", 3)
        first, second, _ = map(np.concatenate, zip(*overlaps_in_batches(item, edges), strict=True))
    assert sorted(zip(np.minimum(first, second), np.maximum(first, second), strict=True)) == expected


@given(crowds())
def test_a_cluster_has_one_item_and_one_mark_of_a_vote(marks):
    group = cluster(marks)
    assert len(set(zip(group, marks.vote, strict=True))) == len(group)
    assert len(set(zip(group, marks.item[marks.vote], strict=True))) == len(set(group))


@given(crowds(), st.booleans())
def test_every_mark_is_counted_and_every_result_is_valid(marks, with_gold):
    merged = merge(marks, learn(marks, marks.of_votes(marks.annotator == 0) if with_gold else None))
    low, high = np.split(merged.edges, 2, axis=1)
    assert merged.votes.sum() == len(marks.vote)
    assert (low <= high).all()
    assert ((merged.confidence > 0) & (merged.confidence < 1)).all()
    assert (merged.kept | merged.disputed).all()


@given(crowds(), st.integers(1, 3))
def test_unanimous_marks_come_back_settled(marks, copies):
    one = marks.of_votes(marks.annotator == 0)
    rows = np.column_stack([one.edges, one.label])
    same = marks_of([[list(rows[one.vote == at])] * copies for at in range(len(one.item))], one.edges.shape[1] // 2)
    merged = merge(same, learn(same))
    found = np.column_stack([merged.item, merged.edges, merged.label]).tolist()
    assert found == sorted(np.column_stack([one.vote, rows]).tolist())
    assert not merged.disputed.any()


@given(crowds(), st.integers(0, 99))
def test_order_and_other_items_change_nothing(marks, seed):
    rng, learned = np.random.default_rng(seed), learn(marks)
    mark, vote = rng.permutation(len(marks.vote)), rng.permutation(len(marks.item))
    shuffled = Marks(
        np.argsort(vote)[marks.vote[mark]],
        marks.edges[mark],
        marks.label[mark],
        marks.item[vote],
        marks.annotator[vote],
    )
    last = marks.item.max()
    whole, alone = merge(marks, learn(shuffled)), merge(shuffled.of_votes(shuffled.item == last), learned)
    for name, column in vars(alone).items():
        np.testing.assert_allclose(column, getattr(whole, name)[whole.item == last])


@both_kinds
@pytest.mark.parametrize("each", [2, 3, 5])
def test_it_beats_the_plain_rules(kind, each):
    scores = benchmark.beside_rules(*benchmark.simulated(kind, each=each), seed=0)
    assert scores.pop("crowdvote") > max(scores.values())


@both_kinds
def test_confidence_does_not_boast_and_settled_marks_are_better(kind):
    for row in benchmark.confidence(*benchmark.simulated(kind), seeds=1):
        assert row["claimed"] < row["right"] + 0.1  # it claims too little where, as here, few marks are invented
        assert row["settled"] > row["disputed"] + 0.1


@both_kinds
def test_gold_brings_confidence_nearer_the_share_that_is_right(kind):
    gaps = pl.DataFrame(benchmark.gold(*benchmark.simulated(kind), seeds=1))
    assert gaps["gap with"].mean() < gaps["gap without"].mean()


def with_a_bad_habit(truth, habit):
    """Annotator a is right, while b and c share the habit."""
    tables = {"a": truth, "b": truth.with_columns(habit), "c": truth.with_columns(habit)}
    return pl.concat([table.with_columns(annotator=pl.lit(name)) for name, table in tables.items()])


@pytest.mark.parametrize("habit", [pl.col("label").replace({"a": "b", "b": "c", "c": "a"}), pl.col("end") + 5])
def test_gold_finds_the_one_good_annotator(habit):
    _, truth = benchmark.simulated("spans", items=600)
    votes, is_gold = with_a_bad_habit(truth, habit), pl.col("item") < 30
    assert benchmark.f1(benchmark.merged(votes), truth) < 0.3
    assert benchmark.f1(benchmark.merged(votes, truth.filter(is_gold)), truth.filter(~is_gold)) > 0.95


def test_gold_lowers_the_confidence_of_a_crowd_that_is_wrong_together():
    _, truth = benchmark.simulated("spans")
    votes = with_a_bad_habit(truth, pl.col("end") + 5).filter(pl.col("annotator") != "a")
    is_gold = pl.col("item") < 30
    blind, warned, reassured = (
        benchmark.marks_of(cv.aggregate(votes, kind="spans", gold=gold).items).filter(~is_gold)["confidence"]
        for gold in (None, truth.filter(is_gold), votes.filter(is_gold, annotator="b").drop("annotator"))
    )
    assert warned.max() < 0.3
    assert warned.mean() < blind.mean() < reassured.mean()


def test_a_pile_of_different_marks_is_refused_and_as_many_others_are_not(monkeypatch):
    def merged(items, cells):
        return cv.aggregate({"item": items, "annotator": list(range(60)), "label": cells}, kind="spans").items

    monkeypatch.setattr(clustering, "MOST_COMPARISONS", 2000)  # above the 1,770 pairs of one round
    pile = [f"[[0, {500 + n}]]" for n in range(60)]
    with pytest.raises(cv.InputError, match="60 marks") as error:
        merged([1] * 60, pile)
    assert error.value.code == "limit"
    assert merged([1] * 60, pile[:2] * 30)["votes"].to_list() == [60]
    assert merged([0] * 20 + [1] * 20 + [2] * 20, pile)["votes"].to_list() == [20] * 3
