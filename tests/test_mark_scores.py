"""Agreement, the table of annotators, compare and the report, for spans and boxes."""

import json
from itertools import combinations, permutations
from math import prod

import numpy as np
import polars as pl
import pytest

import crowdvote as cv
from crowdvote._kinds.marks import matching

LEAST = {"exact": 1, "overlap": 0.5}
EDGES = {"spans": ["start", "end"], "boxes": ["x", "y", "width", "height"]}


def table(answers, kind="spans", keys=("item", "annotator")):
    """A row per mark, from a mapping of the keys to lists of marks."""
    names = [*EDGES[kind], "label"]
    rows = [(*key, *mark) for key, marks in answers.items() for mark in marks or [[None] * len(names)]]
    return pl.DataFrame(rows, [*keys, *names], orient="row", infer_schema_length=None)


def gold_table(answers, kind="spans"):
    return table({(item,): marks for item, marks in answers.items()}, kind, ["item"])


def random_marks(rng, kind):
    """Crowded, so that a mark often could match several."""
    marks = set()
    for _ in range(rng.integers(5)):
        x, y, width, height = rng.integers([0, 0, 2, 2], [3, 2, 5, 4]).tolist()
        marks.add((*((x, x + width) if kind == "spans" else (x, y, width, height)), "aab"[rng.integers(3)]))
    return sorted(marks)


def random_votes(kind, items=40):
    rng = np.random.default_rng(0)
    return {(item, who): random_marks(rng, kind) for item in range(items) for who in "pqrs"[: rng.integers(1, 5)]}


def sides(mark):
    return [mark[:2]] if len(mark) == 3 else [(mark[0], mark[0] + mark[2]), (mark[1], mark[1] + mark[3])]


def iou(one, other):
    shared = prod(max(min(b, d) - max(a, c), 0) for (a, b), (c, d) in zip(sides(one), sides(other), strict=True))
    return shared / (sum(prod(high - low for low, high in sides(mark)) for mark in (one, other)) - shared)


def most_matches(first, second, least):
    def match(one, other):
        return one[-1] == other[-1] and iou(one, other) >= least - 1e-9

    few, many = sorted([first, second], key=len)
    return max(sum(map(match, few, order)) for order in permutations(many))


def pairs_of(votes):
    return [(one[0], votes[one], votes[other]) for one, other in combinations(votes, 2) if one[0] == other[0]]


@pytest.mark.parametrize("kind", EDGES)
def test_agreement_equals_a_count_over_all_pairs_and_matchings(kind):
    votes = random_votes(kind)
    found = cv.agreement.table(table(votes, kind), kind=kind, by_class=True)
    assert found["class"].to_list() == [None, None, "a", "a", "b", "b"]
    for label, name, estimate, low, high in found["class", "statistic", "estimate", "low", "high"].rows():
        own = {key: [mark for mark in marks if label in (None, mark[-1])] for key, marks in votes.items()}
        matched = sum(most_matches(one, other, LEAST[name[3:]]) for _, one, other in pairs_of(own))
        assert estimate == pytest.approx(2 * matched / sum(len(one) + len(other) for _, one, other in pairs_of(own)))
        assert 0 <= low <= estimate < high <= 1
    shuffled = table(votes, kind).sample(fraction=1, shuffle=True, seed=0)
    assert cv.agreement.table(shuffled, kind=kind, by_class=True).equals(found)


def test_a_few_items_in_full_agreement_leave_room_for_doubt():
    votes = table({(item, who): [(0, 3, "a")] for item in range(5) for who in "pq"})
    found = cv.agreement.table(votes, kind="spans")
    assert found["estimate"].to_list() == [1, 1]
    assert found["low"].max() < 0.75


@pytest.mark.parametrize("second", [(2, "q"), (1, "q")])
def test_with_nothing_to_match_every_view_says_so(second, tmp_path):
    votes = table({(0, "p"): [(0, 3, "a")], (1, "p"): [], second: []})
    found = cv.agreement.table(votes, kind="spans", by_class=True)
    assert found["estimate"].count() == 0
    assert found["note"].null_count() == 0
    assert "cannot be measured" in cv.report(votes, tmp_path / "report.html", kind="spans")[0]
    assert cv.aggregate(votes, kind="spans").annotators["f1"].count() == 0


@pytest.mark.parametrize("kind", EDGES)
def test_compare_equals_a_count_against_the_gold(kind):
    votes, rng = random_votes(kind), np.random.default_rng(1)
    gold, mine = ({item: random_marks(rng, kind) for item in range(n)} for n in (30, 25))
    with pytest.warns(UserWarning, match="5 gold items"):
        found = cv.compare(
            table(votes, kind), kind=kind, gold=gold_table(gold, kind), predictions={"mine": gold_table(mine, kind)}
        )
    assert found["method"].to_list() == ["auto", "mine", "majority", "one annotator"]
    merged = cv.aggregate(table(votes, kind), kind=kind).items.drop_nulls("label")
    answers = {
        "auto": {item: [merged.filter(item=item)[*EDGES[kind], "label"].rows()] for item in gold},
        "mine": {item: [mine.get(item, [])] for item in gold},
        "one annotator": {item: [marks for key, marks in votes.items() if key[0] == item] for item in gold},
    }
    for name, given in answers.items():
        row, wanted = found.filter(method=name).row(0, named=True), sum(map(len, gold.values()))
        size = sum(np.mean(list(map(len, each))) for each in given.values())
        for way, least in LEAST.items():
            matched = sum(np.mean([most_matches(one, gold[item], least) for one in given[item]]) for item in gold)
            expected = [matched / size, matched / wanted, 2 * matched / (size + wanted)]
            assert [row[f"{score}_{way}"] for score in ("precision", "recall", "f1")] == pytest.approx(expected)


def test_the_majority_keeps_what_more_than_half_marked():
    right, half = (0, 10, "a"), (20, 25, "a")
    votes = {(0, "p"): [right, half], (0, "q"): [(0, 9, "a"), half], (0, "r"): [(0, 11, "b")], (0, "s"): []}
    found = cv.compare(table(votes), kind="spans", gold=gold_table({0: [right]}))
    assert found.filter(method="majority")["f1_exact"].item() == 1


def test_a_prediction_that_is_no_list_of_marks_is_refused():
    with pytest.raises(cv.InputError) as error:
        cv.compare(table({(0, "p"): []}), kind="spans", gold={0: "[]"}, predictions={"mine": {0: "cat"}})
    assert error.value.code == "unknown-label"


def simulated(habits, items=60):
    """Each annotator has a habit or none, and everyone misses a tenth."""
    rng, votes = np.random.default_rng(0), {}
    gold = {item: [(40 * place, 40 * place + 10, "a") for place in range(3)] for item in range(items)}
    for item, marks in gold.items():
        for who in habits:
            own = [mark for mark in marks if rng.random() > (0.5 if who == "misses" else 0.1)]
            own = [(start, end + rng.integers(12) * (who == "loose edges"), label) for start, end, label in own]
            own = [(start, end, "b" if who == "mislabels" and rng.random() < 0.5 else "a") for start, end, _ in own]
            votes[item, who] = own + [(200, 210, "a"), (220, 230, "a")] * (who == "invents")
    return table(votes), gold_table(gold)


def flags_of(votes, **options):
    return dict(cv.aggregate(votes, kind="spans", **options).annotators["annotator", "flag"].drop_nulls().rows())


def test_each_habit_is_flagged_by_its_name_and_careful_annotators_are_not():
    habits = ["misses", "invents", "mislabels", "loose edges"]
    assert flags_of(simulated([*habits, *"pqr"])[0]) == dict(zip(habits, habits, strict=True))
    assert flags_of(simulated("pqrst")[0]) == {}
    assert set(flags_of(simulated("pqr", items=3)[0]).values()) == {"too few votes"}


def test_of_two_annotators_only_gold_can_tell_who_is_wrong():
    votes, gold = simulated(["p", "invents"])
    assert flags_of(votes) == {}
    assert flags_of(votes, gold=gold) == {"invents": "invents"}


def test_an_annotators_figures_are_counted_against_the_gold():
    gold = [(0, 10, "a"), (20, 30, "a"), (40, 50, "a"), (60, 70, "a"), (80, 90, "a")]
    votes = table({(0, "p"): [gold[0], (20, 24, "a"), (40, 50, "b"), (100, 110, "a")], (1, "p"): [gold[0]]})
    [row] = cv.aggregate(votes, kind="spans", gold=gold_table({0: gold})).annotators.to_dicts()
    expected = {"marks": 5, "missed": 2 / 5, "invented": 1 / 4, "mislabelled": 1 / 3, "iou": 0.8, "gold_f1": 2 / 9}
    assert {name: row[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "way"), [("spans", "exact"), ("boxes", "overlap")])
def test_the_report_lists_the_most_disputed_items_and_no_figure_of_classes(kind, way, tmp_path):
    votes, each = random_votes(kind), {}
    for item, one, other in pairs_of(votes):
        f1 = 2 * most_matches(one, other, LEAST[way]) / len(one + other) if one + other else 1
        each.setdefault(str(item), []).append(1 - f1)
    for name in ("report.json", "report.html"):
        cv.report(table(votes, kind), tmp_path / name, kind=kind)
    [question] = json.loads((tmp_path / "report.json").read_text())["questions"]
    listed = {row["item"]: row["disagreement"] for row in question["most_disputed"]}
    assert listed == pytest.approx({item: np.mean(each[item]) for item in listed})
    assert list(listed.values()) == pytest.approx(sorted(map(np.mean, each.values()), reverse=True)[:20])
    page = (tmp_path / "report.html").read_text("utf-8").split("<main>")[1].split("</main>")[0]
    assert page.count("<article") == 20
    assert not [word for word in ("alpha", "kappa", "accuracy", "confusion", "<img", "<image") if word in page.lower()]


@pytest.mark.parametrize(("start", "end", "shown"), [(3, 3, "\u2038</mark>"), (0.25, 1.5, "a 0.25 to 1.5")])
def test_the_report_draws_empty_spans_and_offsets_in_seconds(start, end, shown, tmp_path):
    votes = table({(0, "p"): [(start, end, "a")], (0, "q"): []}).with_columns(text=pl.lit("one"))
    cv.report(votes, tmp_path / "report.html", kind="spans")
    assert shown in (tmp_path / "report.html").read_text("utf-8")


def test_too_many_pairs_are_refused_on_one_item_but_not_over_many(monkeypatch):
    monkeypatch.setattr(matching, "MOST_PAIRS", 6)
    votes = {(item, who): [(0, 3, "a")] for item in range(5) for who in "pqrs"}
    assert cv.agreement.table(table(votes), kind="spans")["estimate"].to_list() == [1, 1]
    with pytest.raises(cv.InputError) as error:
        cv.agreement.table(table(votes | {(2, "t"): [(0, 3, "a")]}), kind="spans")
    assert error.value.code == "limit"


def test_compare_weighs_gold_by_its_column_of_weights():
    votes = table({(item, who): [(0, 3, "a")] for item in range(2) for who in "pq"})
    gold = gold_table({0: [(0, 3, "a")], 1: [(5, 8, "a")]}).with_columns(weight=pl.Series([3, 1]))
    assert cv.compare(votes, kind="spans", gold=gold)["f1_exact"].to_list() == pytest.approx([0.75] * 3)


def test_a_jobs_overall_rows_carry_the_figures_of_marks():
    votes = simulated(["misses", *"pq"])[0]
    job = pl.concat(votes.with_columns(question=pl.lit(name)) for name in "ab")
    with pytest.warns(UserWarning, match="column of questions"):
        found = cv.aggregate(job, kind="spans", all_questions=True).annotators
    overall, first = found.filter(pl.col("question").is_null()), found.filter(question="a")
    assert overall["missed"].to_list() == pytest.approx(first["missed"].to_list())
    assert overall["marks"].equals(2 * first["marks"], check_dtypes=False)


def test_a_report_with_a_saved_model_says_nothing_of_estimates(tmp_path):
    votes = simulated("pqr")[0]
    model = cv.aggregate(votes, kind="spans").model
    assert cv.report(votes, tmp_path / "a.json", model=model) == cv.report(votes, tmp_path / "b.json", kind="spans")


@pytest.mark.parametrize("name", ["krippendorff_alpha", "fleiss_kappa", "cohen_kappa", "by_class"])
def test_coefficients_of_classes_are_refused(name):
    with pytest.raises(cv.OptionError) as error:
        getattr(cv.agreement, name)(cv.aggregate(simulated("pq", items=2)[0], kind="spans").votes)
    assert error.value.code == "kind"
