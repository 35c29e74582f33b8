"""Write a simulated Label Studio CSV export, and gold for a few of its tasks, into the current folder."""

import numpy as np
import polars as pl

import crowdvote as cv

TOPICS = dict(enumerate(["other", "billing", "delivery"]))
ITEMS, CHECKED = 200, 40

crowd = cv.simulate(
    items=ITEMS, class_distribution=[1, 1, 1], annotators=8, votes_per_item=5, relevance=8, bias_degree=0.7, seed=1
)
rng = np.random.default_rng(1)
topic, task = pl.col("label").replace_strict(TOPICS), pl.col("item") + 1
votes = crowd.votes.to_table().select(
    id=task,
    text=pl.format("Simulated ticket {}", task),
    annotator=pl.col("annotator") + 1,
    topic=pl.when(pl.col("annotator") == 7).then(pl.lit("other")).otherwise(topic),  # one never reads the ticket
)
second_tries = votes.head(15).gather_every(5)
rows = pl.concat([votes, second_tries]).with_row_index("annotation_id", 1)
rows = rows.with_columns(
    topic=pl.when(pl.col("annotation_id") % 100 > 0).then("topic"),  # every hundredth is left unanswered
    lead_time=rng.integers(3, 40, len(rows)),
)
rows.select("id", "text", "annotation_id", "annotator", "topic", "lead_time").write_csv("tickets.csv")
checked = np.sort(rng.choice(ITEMS, CHECKED, replace=False))
crowd.gold[checked].select(item=task, label=topic).write_csv("tickets-gold.csv")
