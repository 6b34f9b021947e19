"""`--redo`, `drop` and `rescore` leave the rows of a fresh run, however they are interrupted."""

import itertools
import random
import re
import shutil
import sys
from contextlib import contextmanager, suppress

import pandas as pd
import pytest
from typer.testing import CliRunner

import raysim
from raysim import RaysimError
from raysim.cli.app import app
from raysim.runner.worker import Worker
from raysim.store.folder import Folder
from raysim.store.location import open_folder
from tests.conftest import snapshot
from tests.services import s3_server

pytestmark = pytest.mark.usefixtures("without_ray")

CODE = """
import os, warnings
from dataclasses import dataclass
import numpy as np
from raysim import Estimate, NotConverged

@dataclass
class Found:
    center: float
    ends: np.ndarray

    def error(self, truth):
        return self.center - truth

def generate(cell, rng):
    return rng.normal(size=cell.n) + float(os.environ.get("SHIFT", 0)), {"mu": 0.0}

def mean(data):
    assert "NO_CALLS" not in os.environ
    if data[0] > 1.2:
        raise NotConverged("too large")
    if data[1] > 1:
        warnings.warn("on the edge")
    return Found(data.mean(), np.sort(data)[[0, -1]])

def median(data, *, scale: float = 1.0):
    assert "NO_CALLS" not in os.environ
    return Found(scale * np.median(data) + BUG, np.sort(data)[[1, -2]])

def score(found, truth):
    SCORE

BUG = 1
"""
OLD = """assert found.ends[0] > -2, "too low"
    return {"error_mu": found.error(truth["mu"]), "old": 1}"""
NEW = """warnings.warn("scored")
    return {"noise": np.random.random(), "ends": Estimate(found.ends, truth=[-1, 1])}"""


@pytest.fixture
def study(write_study):
    def write(score=OLD, bug=1, top="keep = true", median="median", reps=6):
        code = CODE.replace("SCORE", score).replace("BUG = 1", f"BUG = {bug}")
        top = f'score = "m:score"\n{top}'
        tables = "[factors]\nn = [5, 9]"
        return write_study(code, "mean", median, top=top, tables=tables, reps=reps)

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def fresh(tmp_path, rows_of):
    """The rows of a new run."""
    numbers = itertools.count()
    return lambda path, **options: rows_of(run(path, tmp_path / f"new{next(numbers)}", **options))


def run(path, out, **options):
    return raysim.run(path, out=out, quiet=True, **options)


class Killed(BaseException):
    pass


@contextmanager
def killed_at(point):
    """From this write or deletion on, each fails as if the process had ended.

    `point` is its number, or a pattern for its action and path.
    """
    count, dead = itertools.count(), []

    def dying(name, act):
        def step(folder, file, *content):
            text = f"{name} {folder.path(file)}"
            if dead or (next(count) == point if type(point) is int else re.search(point, text)):
                dead.append(text)
                raise Killed
            return act(folder, file, *content)

        return step

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in "write", "create", "delete":
            patch.setattr(Folder, name, dying(name, getattr(Folder, name)))
        yield


def interrupt(mend, points, out, rows_of, after):
    """Kill a command at each point until it gets through. Only the old rows or the new are seen."""
    before, seen = rows_of(out), []
    for point in points:
        with killed_at(point):
            mend()
            break
        seen.append([before, after].index(rows_of(out)))
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}
    assert rows_of(out) == after
    assert raysim.open_run(out).status()["remaining"].eq(0).all()
    assert not raysim.open_run(out).store.folder.names("redo")


@pytest.mark.slow
def test_any_interruption_leaves_the_old_rows_or_the_new(study, out, fresh, rows_of):
    steps = random.Random(1)
    path = study()
    run(path, out)
    for changes, options, mend in [
        ({"bug": 0}, {}, lambda: run(path, out, redo="median")),
        ({"bug": 0, "score": NEW}, {}, lambda: raysim.rescore(out, quiet=True)),
        ({"score": NEW}, {"methods": "mean"}, lambda: raysim.drop(out, "median")),
    ]:
        points = itertools.accumulate(iter(lambda: steps.randint(1, 4), 0), initial=0)
        interrupt(mend, points, out, rows_of, fresh(study(**changes), **options))


@pytest.mark.slow
def test_so_does_one_in_s3(study, out, fresh, rows_of):
    path = study(reps=1)
    run(path, out)
    after = fresh(study(reps=1, bug=0, score=NEW))
    with s3_server() as s3:
        url = f"{s3.url}/run"
        bucket = open_folder(url)
        for file, content in snapshot(out).items():
            bucket.write(file.relative_to(out).as_posix(), content)
        points = ["create .*/study/", "write .*run/replications/median", "never"]
        interrupt(lambda: run(path, url, redo="median"), points, url, rows_of, after)


def test_a_redo_replaces_all_of_a_method_and_then_extends(study, out, fresh, rows_of):
    opened = run(study(), out, reps=8)
    others = snapshot(out / "replications/mean")
    path = study(bug=0, median="median\nscale = 2\noptional = true")
    with pytest.raises(RaysimError, match="--redo median"):
        run(path, out, methods="median")
    work = raysim.prepare(path, out=out, redo="median", set={"n": [9, 20]}).work()
    assert work["remaining"].tolist() == [6, 16 + 6]
    run(path, out, redo="median", set={"n": [9]})
    assert snapshot(out / "replications/mean") == others
    assert rows_of(out) == fresh(path, reps=8, methods="mean,median")
    assert len(pd.read_parquet(out / "replications/median")) == 16
    assert opened.status()["done"].tolist() == [16, 16]
    run(path, out, redo="median", reps=9)
    assert rows_of(out) == fresh(path, reps=9, methods="mean,median")


def test_a_redo_never_mixes_data(study, out, fresh, rows_of, monkeypatch):
    path = study()
    before = rows_of(run(path, out))
    with pytest.raises(RaysimError, match=r"seed: 1 there.*\n.*another --out\.$"):
        run(path, out, redo="mean,median", seed=2)
    with pytest.raises(RaysimError, match="no run at"):
        run(path, out / "other", redo="mean")
    monkeypatch.setenv("SHIFT", "0.1")
    with pytest.raises(RaysimError, match="come out otherwise"):
        run(path, out, redo="median", methods="median")
    assert rows_of(out) == before
    assert rows_of(run(path, out, redo="mean,median")) == fresh(path) != before


def test_a_slip_in_the_new_code_costs_no_row(study, out, rows_of):
    before = rows_of(run(study(), out))
    with pytest.raises(RaysimError, match="failed"):
        run(study(bug="'1'"), out, redo="median")
    study(score="return {'x': found.centre}")
    with pytest.raises(RaysimError, match="centre"):
        raysim.rescore(out, quiet=True)
    assert rows_of(out) == before


def test_rescoring_calls_no_method_and_the_run_goes_on(study, out, fresh, rows_of, monkeypatch):
    run(study(), out, reps=20)
    failures = run(study(), out, reps=20, retry_failed=True).messages()["message"]
    assert failures.str.contains("too low").any()
    path = study(score=NEW)
    with pytest.raises(RaysimError, match="raysim rescore"):
        run(path, out)
    with monkeypatch.context() as patch:
        patch.setenv("NO_CALLS", "1")
        result = CliRunner().invoke(app, ["rescore", str(out), "--no-report"])
    assert result.exit_code == 0, result.exception
    assert rows_of(out) == fresh(path, reps=20)
    assert rows_of(run(path, out, reps=22)) == fresh(path, reps=22)


def test_only_what_was_kept_is_rescored(study, out, fresh, rows_of):
    options = {"top": "", "median": "median\nkeep = true"}
    run(study(**options), out)
    assert [path.name for path in (out / "kept").iterdir()] == ["median"]
    path, before = study(score=NEW, **options), snapshot(out)
    with pytest.raises(RaysimError, match="--redo mean`"):
        raysim.rescore(out, quiet=True)
    assert snapshot(out) == before
    assert rows_of(run(path, out, redo="mean")) == fresh(path)


def test_a_notebook_s_score_needs_none_of_the_other_functions(out):
    study = {"seed": 1, "reps": 4, "generator": lambda cell, rng: (rng.random(3), {"mu": 0.5})}
    run(study | {"methods": {"m": lambda data: {"mu": data.mean()}}}, out, keep=True)
    errors = raysim.open_run(out).sql("SELECT estimate - truth FROM estimates ORDER BY rep")
    sys.modules["raysim.design.imports"].study_modules.by_value.clear()
    rescored = raysim.rescore(out, score=lambda a, b: {"gap": a["mu"] - b["mu"]}, quiet=True)
    assert (rescored.sql("SELECT gap FROM replications ORDER BY rep") == errors.values).all(
        axis=None
    )
    assert rescored.sql("FROM estimates").empty


def test_keep_is_a_setting_of_a_function_that_has_it(write_study, out):
    code = """
    def generate(cell, rng): return rng.random(), {}
    def own(data, keep): return {"x": float(keep)}
    def odd(data): return {"x": len}
    """
    assert run(write_study(code, "own\nkeep = true"), out).summary()["mean_estimate"][0] == 1
    assert not (out / "kept").exists()
    shutil.rmtree(out)
    with pytest.raises(RaysimError, match="is no plain data"):
        run(write_study(code, "odd\nkeep = true"), out)


def test_a_dropped_method_can_come_back_changed(study, out, fresh, rows_of):
    run(study(), out)
    (out / "redo").mkdir()
    (out / "redo/notes.txt").write_text("mine")
    for names, message in ("medain", "Did you mean"), ("mean,median", "No method would be left"):
        with pytest.raises(RaysimError, match=message):
            raysim.drop(out, names)
    result = CliRunner().invoke(app, ["drop", str(out), "--method", "median", "--no-report"])
    assert result.exit_code == 0
    assert not list(out.glob("*/median"))
    assert (out / "redo/notes.txt").exists()
    path = study(bug=0)
    assert rows_of(run(path, out)) == fresh(path)


def test_a_run_that_is_mended_under_its_feet_adds_no_old_rows(
    study, out, fresh, rows_of, monkeypatch
):
    run(study(), out)
    compute = Worker.compute

    def late(worker, task):
        monkeypatch.setattr(Worker, "compute", compute)
        study(score=NEW)
        raysim.rescore(out, quiet=True)
        return compute(worker, task)

    monkeypatch.setattr(Worker, "compute", late)
    with pytest.raises(RaysimError, match="being mended"):
        run(study(), out, reps=7)
    path = study(score=NEW)
    assert rows_of(run(path, out, reps=7)) == fresh(path, reps=7)


def test_a_redo_starts_a_target_s_pilot_anew(study, out, fresh, rows_of):
    target = {"target_mcse": 0.5, "min_reps": 12, "max_reps": 12, "pilot_reps": 10}
    run(study(), out, **target)
    path = study(bug=0)
    assert rows_of(run(path, out, redo="median", **target)) == fresh(path, **target)
