"""The one place that chooses between this machine and Dask."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from crowdvote._core.errors import InputError, OptionError, located
from crowdvote._engine.crowd import Crowd
from crowdvote._engine.local import LocalCrowd
from crowdvote._tables.frames import library_of
from crowdvote._votes.asked import Asked
from crowdvote._votes.classes import LabelSpace
from crowdvote._votes.dask_job import from_dask_table
from crowdvote._votes.dask_votes import DaskVotes
from crowdvote._votes.families import as_families
from crowdvote._votes.gold import as_gold, as_reviewed, item_names, space_of, with_gold
from crowdvote._votes.job import Job
from crowdvote._votes.job_tables import as_job
from crowdvote._votes.options import TableOptions
from crowdvote._votes.priors import match_priors
from crowdvote._votes.scale import scale_values
from crowdvote._votes.votes import Votes, as_votes


def coded_votes(data: Any, options: TableOptions) -> Votes | DaskVotes | Job:
    if isinstance(data, DaskVotes):
        return data
    if library_of(data) == "dask":
        return from_dask_table(data, options)
    return as_job(data, options) if options.asked.is_job and not isinstance(data, Votes) else as_votes(data, options)


@dataclass(frozen=True)
class Evidence:
    """What the user knows beside the votes, as they gave it."""

    gold: Any = None
    reviewed: Any = None
    families: Any = None
    item_priors: Any = None
    costs: Any = None  # which bear on the labels, and not on the fit


def _in_space(votes: Votes, fitted: LabelSpace) -> Votes:
    with located(votes.source):
        space = fitted.for_batch(space_of(votes), votes.used_classes())
    ratings = votes.gold_ratings
    votes = replace(votes.with_classes(space.classes.text), ordered=space.ordered, scale=space.scale)
    if space.scale and votes.gold is not None and (ratings is None or not space.is_numeric):
        ratings = np.append(scale_values(space.classes), np.nan)[votes.gold]
    return replace(votes, gold_ratings=ratings)


def crowd_of(data: Any, evidence: Evidence, fitted_classes: LabelSpace | None = None) -> Crowd:
    """The crowd of a table or of coded votes. For a model that is already fitted, it has the `fitted_classes`."""
    if isinstance(data, Crowd):
        return data
    if isinstance(data, Job):
        raise InputError(
            "these votes are on several questions, and this is one method. Use aggregate, or choose one question."
        )
    is_interval = fitted_classes is not None and fitted_classes.scale == "interval"
    if not isinstance(data, Votes):
        data = coded_votes(data, TableOptions(asked=Asked(scale="interval" if is_interval else None)))
    answers = [] if evidence.gold is None else [as_gold(evidence.gold, item=item_names(data))]
    answers += [] if (reviewed := as_reviewed(evidence.reviewed, item_names(data))) is None else [reviewed]
    families, item_priors = as_families(evidence.families), evidence.item_priors
    if isinstance(data, DaskVotes):
        from crowdvote._engine.cluster import ClusterCrowd  # Dask is an extra

        if item_priors is not None:
            raise OptionError("Item priors are not supported on Dask. Leave them out, or use one machine.")
        return ClusterCrowd(data, answers, families, fitted_classes)
    if fitted_classes is not None and fitted_classes.scale:  # first, as the scale says what the gold means
        votes = reduce(with_gold, answers, _in_space(data, fitted_classes))
    else:
        votes = reduce(with_gold, answers, data)
        votes = votes if fitted_classes is None else _in_space(votes, fitted_classes)
    if families is not None and votes.anonymous:
        raise InputError("These votes do not say who gave them, so it can have no families.")
    priors = None if item_priors is None else match_priors(item_priors, votes)
    return LocalCrowd(votes, priors, None if families is None else families.numbers(votes.annotator.ids))
