import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import default
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from crowdvote._cli.app import app
from crowdvote._methods import BUILT_IN, METHODS

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=400)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_configure(config):
    config.addinivalue_line("markers", "benchmark: runs a whole benchmark, and only with `pytest -m benchmark`")
    config.option.markexpr = config.option.markexpr or "not benchmark"


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("CROWDVOTE_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def forget_registered_methods():
    yield
    for name in METHODS.keys() - set(BUILT_IN):
        del METHODS[name]


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("CROWDVOTE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        skip_or_fail("the real data sets are not part of the project; set CROWDVOTE_TEST_DATA to their folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def real_set(data):
    """Gives a real set by its name."""
    return cache(partial(default.RealSet.named, data))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command line in a scratch folder, and require an exit code."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert code in (None, result.exit_code), result.stderr
        return result

    return invoke


@pytest.fixture
def run_examples(run, tmp_path):
    """Run a page's Python blocks and crowdvote commands, as in a clone, and count them."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")

    def run_page(text):
        namespace, count = {"__name__": __name__}, 0
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.M | re.S):
            if language == "python":
                exec(code, namespace)
                count += 1
                continue
            for line in code.splitlines():
                if line.startswith("crowdvote "):
                    run(*shlex.split(line, comments=True)[1:])
                    count += 1
        return count

    return run_page


@pytest.fixture
def write(tmp_path):
    def to_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
