"""Reading exports with rows of real size, on this checkout and at an earlier commit."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from accuracy import show
from exports import EXPORTS

ROOT = Path(__file__).parent.parent
MEASURE = """
import hashlib, json, re, sys, time, pathlib, crowdvote
read = crowdvote.read
wall, cpu = time.perf_counter(), time.process_time()
votes = read(sys.argv[1], label=sys.argv[2])
figures = {"s": time.perf_counter() - wall, "CPU s": time.process_time() - cpu}
figures["MiB"] = int(re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) // 1024
table = votes.to_table().select("item", "annotator", "label")
print(json.dumps([figures, len(votes), hashlib.sha256(table.write_csv().encode()).hexdigest()]))
"""


def measure(source: Path, path: Path) -> tuple[dict[str, float], int, str]:
    """The figures, the number of votes, and a digest of them in their order."""
    command = [sys.executable, "-c", MEASURE, path, EXPORTS[path.name][1]]
    found = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(source)}))
    print(source, path.name, found[0], file=sys.stderr)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="09b850a")
    parser.add_argument("--votes", type=int, default=1_000_000)
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "archive", arguments.commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        paths = [Path(folder, name) for name in EXPORTS]
        for path in paths:
            EXPORTS[path.name][0](path, arguments.votes)
        earlier = [measure(Path(folder, "src"), path) for path in paths]
        for path, (then, _, expected) in zip(paths, earlier, strict=True):
            now, count, digest = measure(ROOT / "src", path)
            if (count, digest) != (arguments.votes, expected):
                sys.exit(f"{path.name} gave {count} votes, or other votes than at {arguments.commit}")
            ratios = {f"ratio, {name}": then[name] / now[name] for name in ("s", "CPU s")}
            before = {f"{name} then": value for name, value in then.items()}
            rows.append({"file": path.name, "size, MiB": path.stat().st_size // 2**20} | now | before | ratios)
    show(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
