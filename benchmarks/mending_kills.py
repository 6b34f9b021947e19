"""Kill `run --redo` and `rescore` at random moments, and check what the run then holds.

    python -m benchmarks.mending_kills [--kills 10] [--seed 1]

Each command gets SIGKILL, on disk and in moto's S3 server. After every kill the rows must be the
old or the new, and at the end those of a fresh run. While it is rescored, the methods refuse calls.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import raysim
from benchmarks.random_kills import rows, use_no_outside_service
from raysim.store.location import open_folder
from tests.services import s3_server

STUDY = """
seed = 1
reps = 150
keep = true
generator = "mended:generate"
score = "mended:score"
factors.n = [5, 50]
methods.a.function = "mended:a"
methods.b.function = "mended:b"
"""
CODE = """
import os, time
from raysim import Estimate

def generate(cell, rng):
    return rng.normal(size=cell.n), 0.0

def a(data):
    assert "NO_CALLS" not in os.environ
    return data[:3]

def b(data):
    time.sleep(0.005)
    return a(data) + {shift}

def score(found, truth):
    time.sleep(0.002)
    return {{"x": Estimate(found, truth=truth), "{metric}": found.max()}}
"""


def same(first, second):
    return all(one.equals(other) for one, other in zip(first, second, strict=True))


def attempt(words, out, rng, **variables):
    """Kill the command soon after it has staged a chunk or, every other time, after its commit."""
    folder = open_folder(out)
    part = rng and rng.choice(["redo", "study"])
    before = set(folder.names(part or "study"))
    command = [sys.executable, "-m", "raysim", *words, "--no-report", "--workers", "1"]
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | variables, **silent) as process:
        while part and process.poll() is None:
            if set(folder.names(part)) - before:
                time.sleep(rng.uniform(0, 0.02 if part == "study" and folder.is_on_disk else 0.5))
                process.kill()
                break
            time.sleep(0.005 if folder.is_on_disk else 0.1)
    if process.returncode > 0:
        sys.exit(f"{words} failed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=10, help="for each command and place")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    use_no_outside_service()
    with tempfile.TemporaryDirectory() as scratch, s3_server() as s3:
        study, places = Path(scratch, "study.toml"), [f"{scratch}/run", f"{s3.url}/run"]
        study.write_text(STUDY)

        def edit(**changes):
            study.with_name("mended.py").write_text(CODE.format(**changes))
            return rows(raysim.run(study, out=tempfile.mkdtemp(dir=scratch), quiet=True))

        old = edit(shift=1, metric="old")
        for out in places:
            raysim.run(study, out=out, quiet=True)
        for name, changes in ("--redo", {"metric": "old"}), ("rescore", {"metric": "newer"}):
            new = edit(shift=0.5, **changes)
            for out in places:
                words, variables = ["run", study, "--out", out, "--redo", "b"], {}
                if name == "rescore":
                    words, variables = ["rescore", out], {"NO_CALLS": "1"}
                seen = []
                for _ in range(options.kills):
                    attempt(words, out, rng, **variables)
                    found = rows(out)
                    seen.append("old" if same(found, old) else "new" if same(found, new) else "MIX")
                attempt(words, out, None, **variables)
                print(f"{name} in {out}: {', '.join(seen)}", flush=True)
                if "MIX" in seen or not same(rows(out), new):
                    sys.exit("The rows are not those of a fresh run.")
            old = new
    print("In the end, each run had the rows of a fresh one.")


if __name__ == "__main__":
    main()
