"""Write logs/*.eval and logs-gold.csv: Inspect runs two mock systems, and simulated scorers and people grade them.

It needs `pip install inspect-ai`, and calls no real model.
"""

import contextlib
import csv
import random
import shutil
import sys
import tempfile
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer

PROMPTS, CHECKED = 200, 60
PASS_RATE = {"production": 0.65, "candidate": 0.75}
# The chance that a scorer passes a good answer, and a bad one.
SCORERS = {
    "careful": (0.95, 0.07),
    "strict": (0.90, 0.04),
    "lenient": (0.98, 0.60),
    "noisy": (0.72, 0.33),
    "partisan": (0.78, 0.12),
}
FAVOURED = {("partisan", "production"): (0.98, 0.70)}


def is_good(prompt, system):
    """A prompt that is hard for one system tends to be hard for the other."""
    own = random.Random(f"{prompt} {system}")
    difficulty = random.Random(prompt).random() if own.random() < 0.8 else own.random()
    return difficulty < PASS_RATE[system]


def simulated(name, system):
    @scorer(metrics=[accuracy()], name=name)
    def grader():
        async def score(state, target):
            if_good, if_bad = FAVOURED.get((name, system), SCORERS[name])
            chance = if_good if is_good(state.sample_id, system) else if_bad
            passes = random.Random(f"{name} {state.sample_id} {system}").random() < chance
            return Score(value=CORRECT if passes else INCORRECT)

        return score

    return grader()


def answer(*_):
    output = ModelOutput.from_content("mockllm", "A simulated answer.")
    output.usage = ModelUsage()  # or else the mock model fetches a tokenizer to count with
    return output


def write_log(system, prompts, target):
    samples = [Sample(f"Simulated prompt {prompt}", id=prompt) for prompt in prompts]
    task = Task(samples, scorer=[simulated(name, system) for name in SCORERS], name="support")
    # Outside any repository, whose address Inspect would record.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        (log,) = eval(task, get_model(f"mockllm/{system}", custom_outputs=answer), display="none", log_realtime=False)
        for sample in log.samples:
            sample.events, sample.attachments = [], {}  # the transcript is most of a log's size
        write_eval_log(log, "short.eval")
        shutil.copy("short.eval", target)


def main(folder):
    prompts = [f"p{number}" for number in range(1, PROMPTS + 1)]
    (folder / "logs").mkdir(exist_ok=True)
    for system in PASS_RATE:
        write_log(system, prompts, folder / "logs" / f"{system}.eval")
    checked = sorted(random.Random(0).sample(prompts, CHECKED), key=prompts.index)
    rows = [(one, system, "pass" if is_good(one, system) else "fail") for one in checked for system in PASS_RATE]
    with (folder / "logs-gold.csv").open("w", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([("id", "system", "label"), *rows])


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent).resolve())
