"""Write the logs beside this file with Inspect's mock model. It needs `pip install inspect-ai`.

Inspect is no test dependency, as it brings some 80 packages and 300 MB.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

from inspect_ai import Task, eval, eval_set
from inspect_ai.dataset import Sample
from inspect_ai.log import write_eval_log
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, solver

HERE = Path(__file__).parent.resolve()


def scripted(name, values):
    @scorer(metrics=[accuracy()], name=name)
    def grader():
        async def score(state, target):
            return Score(value=values[state.sample_id - 1])

        return score

    return grader()


@solver
def fails_on_the_fourth():
    async def solve(state, generate):
        if state.sample_id == 4:
            raise RuntimeError("simulated")
        return state

    return solve


def answer(*_):
    output = ModelOutput.from_content("mockllm", "an answer")
    output.usage = ModelUsage()
    return output


def task(scorers, **settings):
    samples = [Sample(f"prompt {n}", id=n, metadata={"topic": "odd" if n % 2 else "even"}) for n in range(1, 5)]
    graders = [scripted(name, values) for name, values in scorers.items()]
    return Task(samples, solver=[generate(), fails_on_the_fourth()], scorer=graders, name="quiz", **settings)


def write(names, scorers, **settings):
    (log,) = eval(task(scorers, fail_on_error=False, **settings), MODEL, display="none")
    for sample in log.samples:
        sample.events = []
        if sample.error:  # a traceback has this machine's paths
            sample.error.traceback = sample.error.traceback_ansi = ""
    for name in names:
        write_eval_log(log, name)
        shutil.copy(name, HERE / name)


MODEL = get_model("mockllm/small", custom_outputs=answer)
with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
    verdicts = {"letters": "CINC", "truths": [True, False, True, True], "numbers": [1.0, 0, float("nan"), 1]}
    write(["epochs.eval", "epochs.json"], verdicts, epochs=2)
    write(["mixed.eval"], {"letters": "CPIC", "stars": [1, 5, 3, 1], "choice": "ABCC"})
    write(["rubric.eval"], {name: [{"true": "C", "stars": n} for n in (1, 2, 3, 4)] for name in ("a", "b")})
    eval_set(task({"letters": "CCIC"}), "set", model=MODEL, limit=3, display="none")
    (HERE / "set").mkdir(exist_ok=True)
    for path in Path("set").glob("[!.]*"):
        shutil.copy(path, HERE / "set" / ("quiz.eval" if path.suffix == ".eval" else path.name))
