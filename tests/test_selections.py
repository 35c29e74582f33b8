import warnings

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import crowdvote as cv
from crowdvote._engine.choice import Evidence, crowd_of
from crowdvote._methods.selections import fit_options


def ticking(seed, items=300, annotators=60, each=5, options=8):
    """Rare options that most annotators miss. Gives each option's votes, and items x options of the truth."""
    rng = np.random.default_rng(seed)
    truth, freeness = rng.random((items, options)) < 0.08, rng.normal(0, 1.2, annotators)
    item, who = np.repeat(np.arange(items), each), rng.random((items, annotators)).argsort(axis=1)[:, :each].ravel()
    ticks = rng.random((len(item), options)) < expit(np.where(truth[item], -0.2, -4) + freeness[who, None])
    return {
        f"o{option}": pl.DataFrame({"item": item, "annotator": who, "label": np.where(column, "yes", "no")})
        for option, column in enumerate(ticks.T)
    }, truth


TABLES, TRUTH = ticking(0)
FEW = {option: TABLES[option] for option in ("o0", "o1", "o2")}


def as_votes(table):
    return cv.Votes.from_long(table, classes=["no", "yes"])


def results(tables, method=None, code=as_votes, **evidence):
    crowds = {option: crowd_of(code(table), Evidence(**evidence)) for option, table in tables.items()}
    return {option: fit.predict(crowds[option]) for option, fit in fit_options(method or cv.Auto(), crowds).items()}


def ticked(by_option):
    return np.column_stack([result.items.sort("item")["label"] == "yes" for result in by_option.values()])


def micro_f1(by_option):
    return 2 * (ticked(by_option) & TRUTH).sum() / (ticked(by_option).sum() + TRUTH.sum())


def confidence(result):
    return result.items.sort("item")["confidence"].to_numpy()


def test_options_together_beat_each_alone():
    together = micro_f1(results(TABLES))
    for name in ("mv", "dawid-skene", "auto"):
        assert together > micro_f1({key: cv.aggregate(as_votes(table), method=name) for key, table in TABLES.items()})


def test_other_methods_fit_each_option_alone():
    method = cv.DawidSkene()
    assert results(FEW, method)["o1"].items.equals(method.fit_predict(as_votes(FEW["o1"])).items)


def test_the_order_of_rows_and_options_changes_nothing():
    shuffled = {option: FEW[option].sample(fraction=1, shuffle=True, seed=1) for option in reversed(FEW)}
    assert confidence(results(shuffled)["o0"]) == pytest.approx(confidence(results(FEW)["o0"]))


def test_annotators_are_matched_by_name():
    def freeness_shown(names):
        """Some annotators met only one item of the last option, so its rates for them come from the others."""
        rare = TABLES["o7"].filter((pl.col("annotator") >= 30) | (pl.col("item") < 10)).filter(pl.col("annotator") > 4)
        rare = rare.with_columns(annotator=names)
        rates = results(TABLES | {"o7": rare})["o7"].model.confusions().filter(true="no", label="yes")
        shares = pl.concat(TABLES.values()).group_by("annotator").agg(share=(pl.col("label") == "yes").mean())
        both = (
            rates.with_columns(pl.col("annotator") % 100).join(shares, on="annotator").filter(pl.col("annotator") < 30)
        )
        return np.corrcoef(both["rate"], both["share"])[0, 1]

    assert freeness_shown(pl.col("annotator")) > 0.8 > freeness_shown(pl.col("annotator") + 100)


def test_options_that_nobody_or_everybody_ticked():
    constant = {label: FEW["o0"].with_columns(label=pl.lit(label)) for label in ("no", "yes")}
    for tables in (constant, constant | FEW):
        found = results(tables)
        assert [set(found[label].items["label"]) for label in constant] == [{"no"}, {"yes"}]


def test_lone_votes_stand():
    lone = {option: table.unique("item", keep="first").sort("item") for option, table in FEW.items()}
    for option, result in results(lone).items():
        assert result.items.sort("item")["label"].to_list() == lone[option]["label"].to_list()


def test_copies_found_on_one_option_count_once_on_all():
    tables, _ = ticking(1, items=600, annotators=6, each=6, options=2)
    tables["none"] = tables["o0"].with_columns(label=pl.lit("no"))
    rng = np.random.default_rng(0)
    common = np.repeat(rng.random(600) < 0.5, 6) ^ (rng.random(3600) < 0.2)
    tables["common"] = tables["o0"].with_columns(label=pl.Series(np.where(common, "yes", "no")))
    echoed = {
        option: pl.concat([table, table.filter(annotator=0).with_columns(pl.col("annotator") + 9)])
        for option, table in tables.items()
    }
    assert "2 annotators echo others" in results(echoed)["none"].summary()
    assert "echo others" not in cv.aggregate(as_votes(echoed["none"])).summary()


def test_gold_families_and_the_goal_are_used():
    gold = {item: "yes" if TRUTH[item, 0] else "no" for item in range(60)}
    twice = {"o0": FEW["o0"], "again": FEW["o0"].filter(pl.col("annotator") != 1)}
    result = results(twice, gold=gold, families={2: "a", 3: "a"})["o0"]
    assert gold.items() <= result.labels_by_item().items()
    assert "60 gold items" in result.summary()
    assert "2 annotators echo others" in result.summary()
    assert "corrected" not in results(twice, reviewed=gold)["o0"].summary()
    assert ticked(results(FEW, cv.Auto(goal="balanced"))).sum() > ticked(results(FEW)).sum()


def test_a_saved_option_labels_the_same_and_takes_new_annotators(tmp_path):
    result = results(FEW)["o0"]
    result.model.save(tmp_path / "o0.model")
    model = cv.load(tmp_path / "o0.model")
    assert type(model) is cv.Auto
    assert model.predict(as_votes(FEW["o0"])).items.equals(result.items)
    new = {"item": [0] * 3 + [1] * 3, "annotator": list("abcdef"), "label": ["yes"] * 3 + ["no"] * 3}
    assert model.predict(new).labels_by_item() == {0: "yes", 1: "no"}


def test_a_fit_cut_short_warns_once():
    with warnings.catch_warnings(record=True, action="always") as caught:
        results(FEW, cv.Auto(max_iter=2))
    assert [str(one.message)[:22] for one in caught] == ["auto had not converged"]


def test_dask_gives_the_same():
    dask = pytest.importorskip("dask.dataframe")
    two, method = {option: FEW[option] for option in ("o0", "o1")}, cv.Auto(max_iter=2, tol=0)
    spread = results(two, method, lambda table: dask.from_pandas(table.to_pandas(), npartitions=2))["o0"]
    items = spread.items.compute().sort_values("item")
    assert items["confidence"].to_numpy() == pytest.approx(confidence(results(two, method)["o0"]))
