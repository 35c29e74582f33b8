"""The table of agreement. The expected values are from irrCAC 0.4.4 and pingouin 0.7.0."""

import warnings

import numpy as np
import polars as pl
import pytest
from crowds import from_strings, noisy
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app

N = np.nan
KRIPPENDORFF = [
    [1, 2, 3, 3, 2, 1, 4, 1, 2, N, N, N],
    [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, N, 3],
    [N, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, N],
    [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, N],
]
SHROUT_AND_FLEISS = [[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]]
TWO = [[1, 1, 2, 2, 2, 4, 4, 7, 7, 7, 1, 2, 4, 4], [1, 2, 2, 2, 4, 4, 7, 7, 7, 4, 1, 1, 4, 1]]


def wide(annotators, scale=None):
    return cv.Votes.from_wide(np.array(annotators).T, scale=scale)


def figures(table):
    return {name: tuple(row) for name, *row in table["statistic", "estimate", "low", "high"].rows()}


@pytest.mark.parametrize(
    ("annotators", "scale", "expected"),
    [
        (KRIPPENDORFF, None, {"agreement": 0.81818, "krippendorff_alpha": 0.74342, "gwet_ac1": 0.77544}),
        (KRIPPENDORFF, "ordinal", {"krippendorff_alpha": 0.81539, "gwet_ac2": 0.914}),
        (TWO, None, {"fleiss_kappa": 0.42662, "cohen_kappa": 0.42857, "gwet_ac1": 0.42922}),
        (TWO, "ordinal", {"cohen_kappa_linear": 0.61111, "cohen_kappa_quadratic": 0.75504, "gwet_ac2": 0.77735}),
        (TWO, "interval", {"krippendorff_alpha": 0.76372, "fleiss_kappa_quadratic": 0.75497}),
    ],
)
def test_coefficients(annotators, scale, expected):
    table = cv.agreement.table(wide(annotators, scale))
    assert {name: figures(table)[name][0] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert table.filter(statistic="krippendorff_alpha")["level"].item() == (scale or "nominal")
    assert table.select(pl.col("estimate").is_between("low", "high").all()).item()


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_intraclass_correlations_and_their_intervals(unit):
    found = figures(cv.agreement.table(wide(np.array(SHROUT_AND_FLEISS) * unit, "interval")))
    for name, expected in {
        "icc_1_1": (0.165742, -0.132932, 0.722560),
        "icc_2_1": (0.289764, 0.018787, 0.761084),
        "icc_3_1": (0.714841, 0.342465, 0.945858),
        "icc_1_k": (0.442797, -0.884442, 0.912415),
        "icc_2_k": (0.620051, 0.071137, 0.927232),
        "icc_3_k": (0.909316, 0.675675, 0.985892),
    }.items():
        assert found[name] == pytest.approx(expected, abs=1e-6)


def test_a_class_is_measured_as_if_the_others_were_one():
    table = cv.agreement.table(wide(TWO), by_class=True)
    alone = figures(cv.agreement.table(wide(np.array(TWO) == 4)))
    found = figures(table.filter(pl.col("class") == 4))
    assert found.pop("specific_agreement")[0] == pytest.approx(0.5)
    assert {name: row[0] for name, row in found.items()} == pytest.approx({name: alone[name][0] for name in found})
    alphas = table.drop_nulls("class").filter(statistic="krippendorff_alpha")["estimate"]
    assert alphas.to_list() == pytest.approx(cv.agreement.by_class(wide(TWO))["alpha"].to_list())


def test_the_single_functions_give_the_tables_figures_in_any_row_order():
    rows = noisy(0)[0]
    found = figures(cv.agreement.table(rows.reverse()))
    for name in ("krippendorff_alpha", "fleiss_kappa"):
        alone = getattr(cv.agreement, name)(rows)
        assert found[name] == (alone.value, alone.low, alone.high)


def test_a_few_items_without_a_disagreement_do_not_prove_perfect_agreement():
    for estimate, low, high in figures(cv.agreement.table(wide([[0, 1] * 15] * 2))).values():
        assert (estimate, high) == (1, 1)
        assert 0.7 < low < 0.95


@pytest.mark.parametrize("scale", [None, "ordinal", "interval"])
@pytest.mark.parametrize("items", [["1.", ".2"], ["11", "11"], ["12"], ["12", "21"], ["11", "22", "3."], ["1", "2"]])
def test_every_missing_value_says_why(items, scale):
    table = cv.agreement.table(from_strings(*items), scale=scale, by_class=scale != "interval", resamples=50)
    assert table["estimate"].is_null().equals(table["note"].is_not_null())
    assert table.select(pl.col("estimate", "low", "high").is_finite().all()).row(0) == (True,) * 3


def test_counts_have_no_statistic_that_needs_annotators():
    found = figures(cv.agreement.table(cv.Votes.from_counts({"1": [2, 0, 1], "2": [0, 2, 1]}, scale="ordinal")))
    assert found["cohen_kappa"][0] is found["icc_2_1"][0] is None
    assert found["icc_1_1"][0] == pytest.approx(0.5)


def test_alpha_warns_only_of_a_level_that_was_left_out():
    with pytest.warns(cv.CrowdvoteWarning):
        unstated = cv.agreement.krippendorff_alpha(wide(TWO, "ordinal"))
    with warnings.catch_warnings(action="error"):
        assert cv.agreement.krippendorff_alpha(wide(TWO, "ordinal"), level="nominal") == unstated
        assert cv.agreement.krippendorff_alpha(wide(TWO)) == unstated


def test_the_command_gives_rows_per_question_and_class(tmp_path):
    rows = from_strings("aa", "bb", "ab").with_columns(size=pl.Series([1, 1, 2, 2, 2, 2]))
    rows.write_csv(path := tmp_path / "job.csv")
    result = CliRunner().invoke(app, ["agreement", str(path), "--label", "label", "--label", "size", "--by-class"])
    found = pl.read_csv(result.stdout.encode()).filter(statistic="cohen_kappa")
    assert found["question", "class"].rows() == [
        *(("label", name) for name in (None, "a", "b")),
        *(("size", name) for name in (None, "1", "2")),
    ]
    assert found["estimate"].to_list() == pytest.approx([0.4] * 3 + [1] * 3)
