"""Write reviews.csv and reviews-gold.csv: a simulated job that asks three questions about each of 120 reviews."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

TOPICS = {"price": "the price", "service": "the service", "delivery": "the delivery"}
VERDICTS = ["hated", "disliked", "did not mind", "liked", "loved"]
REVIEWS, ANNOTATORS, VOTES = 120, 8, 4


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    severity, keenness = rng.normal(0, 0.6, ANNOTATORS), rng.uniform(0.5, 0.95, ANNOTATORS)
    votes, gold = [], []
    for number in range(REVIEWS):
        stars, is_spam = int(rng.integers(1, 6)), rng.random() < 0.2
        topics = [topic for topic in TOPICS if rng.random() < 0.3]
        about = " and ".join(TOPICS[topic] for topic in topics) or "it"
        text = f"I {VERDICTS[stars - 1]} {about}." + " Visit my shop!" * is_spam
        gold.append((f"r{number}", "yes" if is_spam else "no", stars, "|".join(topics)))
        for who in rng.choice(ANNOTATORS, VOTES, replace=False):
            says_spam = is_spam == (rng.random() < 0.85)
            score = int(np.clip(round(stars - severity[who] + rng.normal(0, 0.6)), 1, 5))
            ticked = [topic for topic in TOPICS if rng.random() < (keenness[who] if topic in topics else 0.03)]
            votes.append((f"r{number}", text, f"w{who + 1}", "yes" if says_spam else "no", score, "|".join(ticked)))
    questions = ["spam", "stars", "topics"]
    pl.DataFrame(votes, ["item", "text", "annotator", *questions], orient="row").write_csv(folder / "reviews.csv")
    pl.DataFrame(gold[:30], ["item", *questions], orient="row").write_csv(folder / "reviews-gold.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
