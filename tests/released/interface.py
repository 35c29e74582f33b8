"""Records a release's public names, keywords, flags and output columns in interface.json.

Run it in a checkout of the release, with its `src` on the import path: `python PATH/TO/interface.py COMMIT`.
It writes scratch files there. Never record a release with later code.
"""

import inspect
import json
import re
import shlex
import sys
from functools import cache
from pathlib import Path

import polars as pl
import typer
from typer.testing import CliRunner

import crowdvote as cv
from crowdvote._cli.app import app

RECORD = Path(__file__).with_name("interface.json")
FIRST = "09b850a"

# The first release named its members in its pages and in the prose of docstrings. Later ones list them in sections.
FIRST_MEMBERS = {
    "Votes": "from_long from_wide from_counts n_items n_annotators n_classes classes dropped notes known counts "
    "to_table",
    "Consensus": "items to_table annotators classes scores probabilities votes method summary",
    "Diagnosis": "findings confusion confusions classes biased_towards disagreements doubtful coverage plan plot",
    "Plan": "confusion class_shares table summary plot votes_needed limit",
    "Simulation": "votes gold truth confusions biased batches",
    "Agreement": "value low high note",
    "Dataset": "votes gold credit",
    "MaxDistance": "mean_shares_",
    "MaxRelativeDistance": "mean_shares_",
}
FIRST_METHOD = "fit predict fit_predict save get_params set_params classes_ n_iter_ converged_ history_ prior_weight_"
# Users get these from a function, so their constructors are not public.
NEVER_BUILT = "Block Crowd Pairs Consensus Simulation Votes Agreement Dataset Job JobConsensus JobModel Ranking"

VOTES, GOLD = "examples/votes.csv", "examples/gold.csv"
JOB = "examples/reviews.csv --all-questions --multiple '|'"
STARS = "examples/reviews.csv --label stars --scale"
JUDGES = "examples/judges.csv --item prompt,system --scale ordinal --gold examples/judges-gold.csv"
TICKETS = "examples/tickets.csv --gold examples/tickets-gold.csv"
FIRST_TABLES = [
    f"crowdvote aggregate {VOTES} --gold {GOLD} --probabilities -o items.csv --annotators annotators.csv",
    f"crowdvote aggregate {VOTES} --method mv -o items.csv",
    f"crowdvote compare {VOTES} --gold {GOLD} --methods md -o scores.csv",
    f"crowdvote convert {VOTES} -o votes.csv",
    "crowdvote plan --reliability 0.8,0.4,0.4 --bias 0.45 --max-votes 3 -o plan.csv",
    "crowdvote simulate --items 10 -o votes.csv --gold gold.csv",
    *(f"Consensus.{table}" for table in ("items", "annotators", "to_table(probabilities=True)")),
    *(f"Diagnosis.{table}" for table in ("confusions", "classes", "disagreements", "doubtful", "coverage")),
    *("Votes.to_table()", "Plan.table", "Simulation.gold"),
    *("cv.agreement.by_class(Votes)", "cv.agreement.cohen_kappa(Votes)"),
    "cv.compare(Simulation.votes, gold=Simulation.gold, methods=['md'])",
]
LATER_TABLES = [
    f"crowdvote aggregate {TICKETS} --keep text -o items.csv --annotators annotators.csv",
    f"crowdvote aggregate {JOB} --keep text --probabilities -o items.csv --annotators annotators.csv",
    f"crowdvote aggregate {STARS} ordinal -o items.csv --annotators annotators.csv",
    f"crowdvote aggregate {STARS} interval -o items.csv --annotators annotators.csv",
    f"crowdvote compare {JOB} --gold examples/reviews-gold.csv --methods md -o scores.csv",
    f"crowdvote compare {JUDGES} --methods mv -o scores.csv",
    f"crowdvote convert {JOB} -o votes.csv",
    f"crowdvote convert {TICKETS.split()[0]} -o votes.csv",
    f"crowdvote estimate {TICKETS} -o shares.csv",
    f"crowdvote estimate {JUDGES} --by system -o means.csv --differences differences.csv",
    f"crowdvote next {VOTES} --votes 5 -o next.csv",
    f"crowdvote next {VOTES} --reviews 5 -o next.csv",
    f"crowdvote next {VOTES} --gold-sample 5 -o next.csv",
    "crowdvote rank examples/pairs.csv --item prompt -o items.csv --annotators annotators.csv",
    *("JobConsensus.items", "JobConsensus.annotators", "Job.to_table()", "Ranking.items", "Ranking.annotators"),
    *(f"cv.{choose}(Consensus, n=5)" for choose in ("next_votes", "next_reviews", "gold_sample")),
    f"cv.estimate(Votes, gold='{GOLD}')",
    "cv.aggregate(Votes, costs={('positive', 'negative'): 5}).items",
    "cv.aggregate(Votes, families={'0': 'a', '1': 'a'}).annotators",
]


class Samples(dict):
    """An instance of each public class, by the class's name, since some members exist only on instances."""

    def __missing__(self, name):
        makers = {
            "Votes": lambda: cv.read(VOTES),
            "Consensus": lambda: cv.aggregate(self["Votes"]),
            "Diagnosis": lambda: cv.diagnose(self["Consensus"]),
            "Plan": lambda: cv.plan(reliability=0.8, max_votes=3),
            "Simulation": lambda: cv.simulate(items=40, classes=3),
            "Agreement": lambda: cv.agreement.fleiss_kappa(self["Votes"]),
            "Job": lambda: cv.read("examples/reviews.csv", label=["spam", "stars"]),
            "JobConsensus": lambda: cv.aggregate(self["Job"], method="mv"),
            "JobModel": lambda: self["JobConsensus"].model,
            "Ranking": lambda: cv.rank("examples/pairs.csv", item="prompt"),
            "Method": lambda: self["DawidSkene"],
        }
        if name in makers:
            self[name] = makers[name]()
        elif hasattr(getattr(cv, name, None), "fit"):
            self[name] = getattr(cv, name)().fit(self["Simulation"].votes)
        else:
            raise KeyError(name)
        return self[name]


SAMPLES = Samples()


def parameters(function):
    """Each parameter as "name" or "name=default". Those after "*" are only keywords."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in found:
            found.append("*")
        if parameter.name != "self":
            found.append(str(parameter.replace(annotation=parameter.empty)))
    return found


@cache
def flags():
    """The default of each flag, as "command --flag". An argument goes by its position."""
    group, found = typer.main.get_command(app), {}
    for name, command in {"crowdvote": group, **group.commands}.items():
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        for parameter in command.params:
            spellings = [arguments.index(parameter)] if parameter in arguments else parameter.opts
            default = "required" if parameter.required else repr(parameter.default)
            found |= {f"{name} {flag}": default for flag in (*spellings, *parameter.secondary_opts)}
    return found


def columns(source):
    """The columns of each file that a command writes, or of the table that an expression gives."""
    if not source.startswith("crowdvote "):
        return {"table": eval(source, {"cv": cv}, SAMPLES).columns}
    arguments = shlex.split(source)[1:]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return {
        name: pl.read_csv(name, infer_schema=False).columns for name in arguments if re.fullmatch(r"\w+\.csv", name)
    }


def _members(cls, release):
    if release == FIRST:
        return f"{FIRST_MEMBERS.get(cls.__name__, '')} {FIRST_METHOD if hasattr(cls, 'fit') else ''}".split()
    sections = re.findall(r"^(?:Attributes|Methods)\n-+\n(.*?)(?=^\w+\n-{3}|\Z)", inspect.getdoc(cls), re.M | re.S)
    return [name.strip() for head in re.findall(r"^\S[^:\n]*", "".join(sections), re.M) for name in head.split(",")]


def _names(module, release, prefix=""):
    for name in module.__all__:
        value = getattr(module, name)
        is_class = inspect.isclass(value) and value.__module__ != "typing" and not issubclass(value, Exception)
        is_built = is_class and name not in NEVER_BUILT.split() and (release, name) != (FIRST, "Diagnosis")
        yield prefix + name, parameters(value) if is_built or inspect.isfunction(value) else None
        if inspect.ismodule(value):
            yield from _names(value, release, f"{name}.")
        elif is_class:
            for member in _members(value, release):
                code = getattr(value, member, None)
                yield (
                    f"{prefix}{name}.{member}",
                    parameters(code) if inspect.isroutine(code) and callable(code) else None,
                )


if __name__ == "__main__":
    release = sys.argv[1]
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    tables = FIRST_TABLES if release == FIRST else FIRST_TABLES + LATER_TABLES
    found = {"names": _names(cv, release), "flags": flags().items(), "columns": ((t, columns(t)) for t in tables)}
    record |= {f"{release} {part} {key}": value for part, entries in found.items() for key, value in entries}
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
