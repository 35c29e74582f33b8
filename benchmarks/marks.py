"""F1, confidence and time on spans and boxes, beside plain rules and the peers that are installed.

python benchmarks/marks.py accuracy|teams|confidence|gold [--data FOLDER ...] [--seeds 3]
python benchmarks/marks.py time

Each FOLDER is a set, with labels.csv and gold.csv: a row per mark, or one without coordinates if nothing is marked.
Without any, the crowds are simulated. A span is right if it is exactly a gold span, and a box if it pairs with a gold
box of its label at IoU 0.5 or more. The peers are crowd-kit, for which offsets must count tokens, and ensemble-boxes.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import calibration_error, table_of
from scipy.optimize import linear_sum_assignment

import crowdvote as cv
from crowdvote._kinds.marks.arrays import Marks
from crowdvote._kinds.marks.clustering import cluster, runs

EDGES = {"spans": ["start", "end"], "boxes": ["x", "y", "width", "height"]}
Rows = Iterator[dict[str, object]]


def simulated(
    kind: str, items: int = 300, annotators: int = 12, each: int = 5, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Votes and gold. An item has six places, of which about half hold a mark. Annotators differ in every skill."""
    rng, places, axes = np.random.default_rng(seed), 6, len(EDGES[kind]) // 2
    there, label = rng.random((items, places)) < 0.5, rng.integers(4, size=(items, places))
    low = 50 * np.arange(places)[:, None] + rng.integers(5, 15, (items, places, axes))
    edges = np.concatenate([low, low + rng.integers(10, 30, low.shape)], axis=2)
    item = np.repeat(np.arange(items), each)
    who = np.argsort(rng.random((items, annotators)))[:, :each].ravel()
    finds, invents, names, slips = rng.uniform([0.4, 0, 0.5, 0], [0.95, 0.15, 1, 0.3], (annotators, 4))[who].T[
        ..., None
    ]
    shape = len(item), places
    made = rng.random(shape) < np.where(there[item], finds, invents)
    said = np.where(rng.random(shape) < names, label[item], rng.integers(4, size=shape))
    drawn = edges[item] + rng.integers(-4, 5, (*shape, 2 * axes)) * (rng.random((*shape, 2 * axes)) < slips[..., None])

    def table(owners: pl.DataFrame, chosen: np.ndarray, edges: np.ndarray, label: np.ndarray) -> pl.DataFrame:
        edges = edges[chosen]
        if kind == "boxes":
            edges[:, 2:] -= edges[:, :2]
        marks = pl.DataFrame(edges, EDGES[kind], orient="row").with_columns(
            index=np.nonzero(chosen)[0].astype(np.uint32), label=np.array(list("abcd"))[label[chosen]]
        )
        return owners.with_row_index().join(marks, "index", "left", maintain_order="left_right").drop("index")

    votes = table(pl.DataFrame({"item": item, "annotator": who}), made, drawn, said)
    return votes, table(pl.DataFrame({"item": np.arange(items)}), there, edges, label)


def kind_of(table: pl.DataFrame) -> str:
    return "spans" if "start" in table.columns else "boxes"


def marks_of(table: pl.DataFrame) -> pl.DataFrame:
    return table.drop_nulls(EDGES[kind_of(table)])


def corners(marks: pl.DataFrame) -> np.ndarray:
    edges = marks.select(EDGES[kind_of(marks)]).to_numpy().astype(float)
    return edges if edges.shape[1] == 2 else np.hstack([edges[:, :2], edges[:, :2] + edges[:, 2:]])


def are_right(marks: pl.DataFrame, truth: pl.DataFrame) -> np.ndarray:
    """Per mark. A mark of the gold makes one right at most."""
    marks, truth, right = marks.with_row_index(), marks_of(truth), np.zeros(len(marks), bool)
    if kind_of(marks) == "spans":
        keys = ["item", "start", "end", "label"]
        right[marks.unique(keys).join(truth, keys, "semi")["index"].to_numpy()] = True
        return right
    boxes, known = corners(marks), corners(truth)
    groups = [table.group_by("item", "label").agg("index") for table in (marks, truth.with_row_index())]
    for _, _, ours, theirs in groups[0].join(groups[1], ["item", "label"]).rows():
        one, other = boxes[ours, None], known[None, theirs]
        shared = (np.minimum(one, other)[..., 2:] - np.maximum(one, other)[..., :2]).clip(0).prod(axis=2)
        areas = sum((box[..., 2:] - box[..., :2]).prod(axis=2) for box in (one, other))
        close = shared >= 0.5 * (areas - shared)
        rows, columns = linear_sum_assignment(close, maximize=True)
        right[np.array(ours)[rows]] = close[rows, columns]
    return right


def f1(found: pl.DataFrame, truth: pl.DataFrame) -> float:
    """On the items of `truth`."""
    marks = marks_of(found).join(truth, "item", "semi")
    return 2 * are_right(marks, truth).sum() / (len(marks) + len(marks_of(truth)))


def team(votes: pl.DataFrame, size: int, seed: int) -> pl.DataFrame:
    """So many annotators of each item, at random."""
    pairs = votes.select("item", "annotator").unique(maintain_order=True).sample(fraction=1, shuffle=True, seed=seed)
    return votes.join(pairs.group_by("item").head(size), ["item", "annotator"], "semi", maintain_order="left")


def merged(votes: pl.DataFrame, gold: pl.DataFrame | None = None) -> pl.DataFrame:
    return cv.aggregate(votes, kind=kind_of(votes), gold=gold).items


def counted(votes: pl.DataFrame) -> pl.DataFrame:
    """Our clusters without weights: median edges, the most common label, and the share who marked it."""
    votes = votes.with_columns(seen=pl.col("annotator").n_unique().over("item"))
    marks = marks_of(votes).sample(fraction=1, shuffle=True, seed=0)
    item, who, label = (marks[name].rank("dense").to_numpy().astype(int) for name in ("item", "annotator", "label"))
    vote, example = runs(item, who)
    group = cluster(Marks(vote, corners(marks), label, item[example], who[example]))
    marks = marks.with_columns(group=group).with_columns(backers=pl.len().over("group", "label"))
    edges = pl.col(EDGES[kind_of(votes)])
    return marks.group_by("group", maintain_order=True).agg(
        pl.first("item"),
        edges.median() if kind_of(votes) == "boxes" else edges.sort().get(pl.len() // 2),
        pl.col("label").get(pl.col("backers").arg_max()),
        share=pl.len() / pl.first("seen"),
    )


def token_dawid_skene(votes: pl.DataFrame) -> pl.DataFrame:
    """crowd-kit's, on BIO tags, up to the last token that anyone marked in each item."""
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    lengths, tags = dict(marks_of(votes).group_by("item").agg(pl.max("end")).rows()), {}
    for item, who, start, end, label in votes.select("item", "annotator", "start", "end", "label").rows():
        row = tags.setdefault((item, who), ["O"] * lengths.get(item, 0))
        if start is not None:
            row[start:end] = [f"B{label}", *[f"I{label}"] * (end - start - 1)]
    tokens = {token: code for code, token in enumerate((item, at) for item in lengths for at in range(lengths[item]))}
    rows = [(tokens[item, at], who, tag) for (item, who), row in tags.items() for at, tag in enumerate(row)]
    tag = DawidSkene(n_iter=100).fit_predict(pd.DataFrame(rows, columns=["task", "worker", "label"])).to_dict()
    spans = []
    for item, row in groupby(tokens, lambda token: token[0]):
        last = "O"
        for _, at in row:
            now = tag[tokens[item, at]]
            if now == f"I{last[1:]}":
                spans[-1][2] = at + 1
            elif now != "O":
                spans.append([item, at, at + 1, now[1:]])
            last = now
    return pl.DataFrame(spans, votes.select("item", "start", "end", "label").schema, orient="row")


def boxes_fusion(votes: pl.DataFrame) -> pl.DataFrame:
    """ensemble-boxes', at its best setting on the real sets: IoU 0.3, keeping what a third or more marked."""
    from ensemble_boxes import weighted_boxes_fusion

    names, edges, rows = marks_of(votes)["label"].unique().sort().to_list(), corners(marks_of(votes)), []
    low, scale = edges.min(), np.ptp(edges)
    for (item,), seen in votes.partition_by("item", as_dict=True).items():
        each = [marks_of(vote) for vote in seen.partition_by("annotator")]
        boxes, scores = [(corners(one) - low) / scale for one in each], [np.ones(len(one)) for one in each]
        labels = [[names.index(name) for name in one["label"]] for one in each]
        for box, share, label in zip(*weighted_boxes_fusion(boxes, scores, labels, iou_thr=0.3), strict=True):
            if share > 0.333:
                rows.append([item, *(box[:2] * scale + low), *(box[2:] - box[:2]) * scale, names[int(label)]])
    return pl.DataFrame(rows, ["item", *EDGES["boxes"], "label"], orient="row")


PEERS = {"spans": ("crowdkit", token_dawid_skene), "boxes": ("ensemble_boxes", boxes_fusion)}


def beside_rules(votes: pl.DataFrame, truth: pl.DataFrame, seed: int) -> dict[str, object]:
    plain = counted(votes)
    found = {"one": team(votes, 1, seed), "union": plain, "majority": plain.filter(pl.col("share") > 0.5)}
    return {name: f1(marks, truth) for name, marks in (found | {"crowdvote": merged(votes)}).items()}


def accuracy(votes: pl.DataFrame, truth: pl.DataFrame, seeds: int) -> Rows:
    package, peer = PEERS[kind_of(votes)]
    yield {"team": "all"} | beside_rules(votes, truth, 0) | {"peer": find_spec(package) and f1(peer(votes), truth)}


def teams(votes: pl.DataFrame, truth: pl.DataFrame, seeds: int) -> Rows:
    for size in (2, 3):
        for seed in range(seeds):
            yield {"team": str(size)} | beside_rules(team(votes, size, seed), truth, seed + seeds)


def calibration(found: pl.DataFrame, truth: pl.DataFrame) -> dict[str, object]:
    marks = marks_of(found).join(truth, "item", "semi")
    right, claimed = are_right(marks, truth), marks["confidence"].to_numpy()
    return {"claimed": claimed.mean(), "right": right.mean(), "gap": calibration_error(claimed, right)}


def confidence(votes: pl.DataFrame, truth: pl.DataFrame, seeds: int) -> Rows:
    """Settled and disputed marks are those that `next_reviews` shows a reviewer, and all marks of the other items."""
    for size, some in {"all": votes, "2": team(votes, 2, 0), "3": team(votes, 3, 0)}.items():
        result, edges = cv.aggregate(some, kind=kind_of(votes)), EDGES[kind_of(votes)]
        listed = cv.next_reviews(result, n=len(truth))
        marks = marks_of(result.items).join(truth, "item", "semi")
        open_ = {(item, *mark) for item, cell in listed["item", "disputed"].rows() for mark in json.loads(cell)}
        is_open = np.array([row in open_ for row in marks.select("item", *edges, pl.col("label").cast(str)).rows()])
        right = pl.Series(are_right(marks, truth))
        parts = {"over 0.9": marks["confidence"] > 0.9, "settled": ~is_open, "disputed": is_open}
        yield {"team": size} | calibration(marks, truth) | {name: right.filter(on).mean() for name, on in parts.items()}


def gold(votes: pl.DataFrame, truth: pl.DataFrame, seeds: int) -> Rows:
    """A fifth of the items are given as gold, and the others are scored."""
    for seed in range(seeds):
        items = truth["item"].unique().sort().sample(fraction=0.2, seed=seed).to_frame()
        given, hidden = truth.join(items, "item", "semi"), truth.join(items, "item", "anti")
        for size, some in {"all": votes, "2": team(votes, 2, seed), "3": team(votes, 3, seed)}.items():
            found = {"without": merged(some), "with": merged(some, given)}
            scores = {f"F1 {name}": f1(marks, hidden) for name, marks in found.items()}
            gaps = {f"gap {name}": calibration(marks, hidden)["gap"] for name, marks in found.items()}
            yield {"team": size} | scores | gaps


def times() -> Rows:
    for kind in EDGES:
        for items in (1_000, 25_000, 50_000, 100_000):
            votes, _ = simulated(kind, items, annotators=200)
            wall, cpu = time.perf_counter(), time.process_time()
            merged(votes)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            yield {"kind": kind, "items": items, "marks": len(marks_of(votes)), "seconds": wall, "CPU seconds": cpu}


def real(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    votes, truth = (
        pl.read_csv(table_of(folder, name), infer_schema_length=None, schema_overrides={"label": pl.String})
        for name in ("labels", "gold")
    )
    return votes, truth


def main() -> None:
    studies = {study.__name__: study for study in (accuracy, teams, confidence, gold)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=[*studies, "time"])
    parser.add_argument("--data", type=Path, nargs="+", default=[])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, float_precision=3, tbl_hide_dataframe_shape=True)
    if arguments.study == "time":
        print(pl.DataFrame(times()))
        return
    sets = {path.name: real(path) for path in arguments.data} or {f"simulated {one}": simulated(one) for one in EDGES}
    rows = [
        {"kind": kind_of(votes), "set": name} | row
        for name, (votes, truth) in sets.items()
        for row in studies[arguments.study](votes, truth, arguments.seeds)
    ]
    table = pl.DataFrame(rows).group_by("kind", "team", "set", maintain_order=True).mean()
    means = table.drop("set").group_by("kind", "team", maintain_order=True).mean().with_columns(set=pl.lit("mean"))
    print(pl.concat([table, means], how="diagonal").sort("kind", "team", descending=True, maintain_order=True))


if __name__ == "__main__":
    main()
