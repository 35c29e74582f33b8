"""Measure what item priors add to auto, on digits labelled by a simulated crowd."""

import warnings

import numpy as np
import polars as pl
from accuracy import score, show
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdvote as cv


def item_priors() -> pl.DataFrame:
    """The classifier learns from the crowd's own labels, and is only asked about items that it has not seen."""
    features, truth = load_digits(return_X_y=True)
    classifier, rows = make_pipeline(StandardScaler(), LogisticRegression(C=0.03, max_iter=500)), []
    for each in (1, 3, 5):
        for seed in range(5):
            crowd = cv.simulate(
                truth=truth, annotators=30, votes_per_item=each, relevance=10, bias_degree=0.5, seed=seed
            )
            alone = cv.aggregate(crowd.votes)
            guesses = cross_val_predict(classifier, features, alone.items["label"].to_numpy(), method="predict_proba")
            row = {"votes per item": each, "crowd": score(alone, crowd.gold)["accuracy"]}
            row["classifier"] = (guesses.argmax(axis=1) == truth).mean()
            shuffled = np.random.default_rng(seed).permutation(guesses)
            for name, values in (("both", guesses), ("crowd and useless priors", shuffled)):
                priors = pl.DataFrame(values, schema=list("0123456789")).with_row_index("item")
                row[name] = score(cv.aggregate(crowd.votes, item_priors=priors), crowd.gold)["accuracy"]
            rows.append(row)
    return pl.DataFrame(rows).group_by("votes per item", maintain_order=True).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", cv.CrowdvoteWarning)
    show(item_priors())
