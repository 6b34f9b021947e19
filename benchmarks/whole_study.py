"""Whole studies on two cores: `multi-attempt`, and a trivial one beside R SimDesign."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import psutil

import raysim
from benchmarks.measuring import Row, command, isolated
from raysim.runner.cluster import connect
from raysim.runner.driver import drive

TRIVIAL = Path(__file__).with_name("trivial")
CORES, REPS, PEER_REPS = 2, 400_000, 20_000
RECHECK_SECONDS = 3.0
R_SECONDS = 0.002


def rows(wanted: Callable[[str], bool], with_peers: bool) -> Iterator[Row]:
    if wanted(work := "`raysim run multi-attempt`, two cores"):
        with tempfile.TemporaryDirectory() as folder:
            run = "run", "multi-attempt", "--workers", CORES, "--address", "local", "--out"
            command(*run, Path(folder, "compiles"), "--reps", 1)
            yield Row(work, *command(*run, Path(folder, "timed")))
        (seconds, busy, _, actor), _ = isolated(_drive, "multi-attempt", None)
        work = "The same after start-up, and its largest actor"
        yield Row(work, seconds, actor, "time inside replications", busy / CORES, 1 / 0.9, True)
    if wanted(work := "Resuming `multi-attempt`: computing stored replications again"):
        seconds, _ = isolated(_recheck, "multi-attempt")
        yield Row(work, seconds, None, "its allowance", RECHECK_SECONDS, 1, True)
    if wanted(work := "A trivial study, a million replications on two cores"):
        (seconds, _, done, actor), _ = isolated(_drive, TRIVIAL / "study.toml", REPS)
        beside = ("SimDesign", 1e6 / _simdesign_rate(), 4) if with_peers else ()
        yield Row(work, 1e6 * seconds / done, actor, *beside)
    if wanted(work := "A trivial method in R, one replication on one core") and with_peers:
        (_, busy, done, _), _ = isolated(_drive, TRIVIAL / "study.toml", 4_000, "in-r")
        yield Row(work, busy / done, None, "its allowance", R_SECONDS, 1, True)
    if wanted(work := "A whole `raysim run` of 160 trivial replications"):
        trees = [Path(raysim.__file__).parents[1]]
        trees += [Path(os.environ["RAYSIM_RELEASED"])] if with_peers else []
        # In turns, so that both meet the same load.
        own, *released = map(min, zip(*([*map(_wait, trees)] for _ in range(5)), strict=True))
        yield Row(work, own, None, *(("raysim 0.1.0", *released, 2) if released else ()))


def _wait(tree):
    """The seconds of the whole command, report included, with the raysim in this folder."""
    with tempfile.TemporaryDirectory() as folder:
        run = "run", TRIVIAL / "study.toml", "--reps", 32, "--workers", CORES, "--address", "local"
        return command(*run, cwd=folder, env=os.environ | {"PYTHONPATH": str(tree)})[0]


def _drive(study, reps, methods=None):
    """Seconds after start-up, the cores' seconds in replications, their number, and actor MB."""
    marks, sizes, stop = [], [0], threading.Event()

    def note(progress):
        if progress.workers:
            marks.append(perf_counter())

    def watch():
        while not stop.wait(1):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    if child.name().startswith("ray::Actor"):
                        sizes.append(child.memory_info().rss / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    with tempfile.TemporaryDirectory() as out, connect("local", CORES):
        request = raysim.prepare(study, out=out, reps=reps, methods=methods)
        request.planner.begin()
        progress = drive(request.job(), request.planner, CORES, note)
    stop.set()
    return marks[-1] - marks[0], progress.core_seconds, progress.statuses["ok"], max(sizes)


def _recheck(study):
    """From the first worker's start to the end of the check, which includes loading the kernels."""
    marks = []

    def note(progress):
        if progress.workers and progress.is_checking:
            marks.append(perf_counter())

    with tempfile.TemporaryDirectory() as out, connect("local", CORES):
        raysim.run(study, out=out, reps=10, workers=CORES, quiet=True)
        request = raysim.prepare(study, out=out, reps=11)
        drive(request.job(), request.planner, CORES, note)
    return marks[-1] - marks[0]


def _simdesign_rate():
    call = [os.environ["RAYSIM_RSCRIPT"], TRIVIAL / "simdesign.R", str(PEER_REPS), str(CORES)]
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.run(call, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    done, seconds = map(float, printed.stdout.split()[-2:])
    return done / seconds
