"""What twenty questions cost in one run, as a ratio to one reading and twenty fits. The votes are simulated."""

import tempfile
import time
import warnings
from pathlib import Path

import polars as pl

import crowdvote as cv

QUESTIONS, ITEMS, RUNS = 20, 20_000, 3


def best_seconds(work) -> float:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main() -> None:
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    crowd = cv.simulate(items=ITEMS, classes=4, annotators=200, votes_per_item=5).votes.to_table()
    table = crowd.select(
        item=pl.format("item {}", "item"),
        annotator=pl.format("w{}", "annotator"),
        **{f"q{number}": pl.format("c{}", (pl.col("label") + number) % 4) for number in range(QUESTIONS)},
    )
    long = table.unpivot(index=["item", "annotator"], variable_name="question", value_name="label")
    shapes = {
        "a column per question": (table, {"all_questions": True}),
        "a column of questions": (long, {"question": "question"}),
    }
    with tempfile.TemporaryDirectory() as folder:
        as_one_question = long.select("annotator", "label", item=pl.concat_str("item", "question"))
        as_one_question.write_csv(plain := Path(folder, "plain.csv"))
        reading = best_seconds(lambda: cv.read(plain))
        table.select("item", "annotator", label="q0").write_csv(one := Path(folder, "one.csv"))
        votes = cv.read(one)
        fit = best_seconds(lambda: cv.aggregate(votes).items)
        print(f"One reading of all {len(long):,} votes takes {reading:.2f} s, and one fit {fit:.3f} s.")
        for name, (rows, options) in shapes.items():
            rows.write_csv(path := Path(folder, "job.csv"))
            whole = best_seconds(lambda path=path, options=options: cv.aggregate(path, **options).items)
            apart = (
                QUESTIONS * best_seconds(lambda path=path: cv.aggregate(path, label="q0").items) if rows is table else 0
            )
            print(
                f"{name}: {whole:.2f} s, {whole / (reading + QUESTIONS * fit):.2f} of a reading and {QUESTIONS} fits"
                + (f", {whole / apart:.2f} of {QUESTIONS} runs" if apart else "")
            )


if __name__ == "__main__":
    main()
