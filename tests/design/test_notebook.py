"""A notebook's functions live in `__main__`, and come from no file."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

import raysim
from raysim import RaysimError
from raysim.design.fingerprints import fingerprints
from raysim.design.loading import load

CELLS = """
import dataclasses, enum, functools
import numpy as np, pandas as pd, pydantic
from scipy import stats
from centres import middle

WEIGHTS = pd.Series([1.0, 2.0], index=["a", "b"])
NOISE = stats.norm(0, 1)

class Cell(pydantic.BaseModel):
    n: int
    shift: float = 0.25

class Kind(enum.Enum):
    PLAIN = 1

@dataclasses.dataclass
class Sample:
    values: np.ndarray

    @property
    def size(self):
        return len(self.values)

def depth(k):
    return depth(k - 1) if k else 0

def generate(cell: Cell, rng):
    return Sample(cell.shift + NOISE.rvs(cell.n, random_state=rng)), {"mu": cell.shift}

def mean(data):
    assert Kind.PLAIN.name in {"PLAIN", "x", "y", "z"}
    return {"mu": sum(x for x in data.values) / data.size * WEIGHTS["a"] + depth(2)}

def shrunk(by):
    return lambda data: {"mu": by * middle(data.values)}

study = {
    "seed": 1, "reps": 3, "generator": generate, "factors": {"n": np.array([5, 9])},
    "methods": {"mean": mean, "shrunk": {"function": shrunk(0.75)}},
}
"""


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    """Runs cells in a new `__main__`."""
    (tmp_path / "centres.py").write_text("def middle(x):\n    return x.mean()\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def execute(text):
        main = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", main)
        exec(compile(text, f"<cell {len(text)}>", "exec"), vars(main))
        return main

    yield execute
    sys.modules.pop("centres", None)


def digests(main):
    program, folder = load(main.study)
    return fingerprints(program.study, folder)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("def mean(data):", '\n# Why.\ndef mean(data):\n    """What."""', []),
        ("[1.0, 2.0]", "[1.5, 2.0]", ["method mean"]),
        ("if k else 0", "if k else 1", ["method mean"]),
        ("x for x in", "-x for x in", ["method mean"]),
        ("shrunk(0.75)", "shrunk(0.5)", ["method shrunk"]),
        ("shift: float = 0.25", "shift: float = 0.5", ["generator"]),
        ("norm(0, 1)", "norm(0, 2)", ["generator"]),
        ("len(self.values)", "len(self.values) - 1", ["generator"]),
    ],
)
def test_a_change_is_noticed_in_the_part_that_it_bears_on(kernel, old, new, changed):
    before, after = digests(kernel(CELLS)), digests(kernel(CELLS.replace(old, new)))
    assert [part for part in before if before[part] != after[part]] == changed


def test_a_change_to_a_module_beside_the_notebook_is_noticed(kernel, tmp_path):
    main = kernel(CELLS)
    before = digests(main)
    (tmp_path / "centres.py").write_text("def middle(x):\n    return x.max()\n")
    assert [part for part, now in digests(main).items() if now != before[part]] == ["method shrunk"]


def test_what_cannot_travel_is_named(kernel):
    main = kernel(CELLS.replace("stats.norm(0, 1)", "__import__('threading').Lock()"))
    with pytest.raises(RaysimError, match=r"generate uses something .*lock"):
        raysim.prepare(main.study)


def test_a_function_can_join_a_study_s_methods(kernel, toy, run_inline):
    main = kernel("import raysim\ndef first(data):\n    return {'mu': raysim.Estimate(data[99])}")
    run = run_inline(toy, methods=["mean", main.first], reps=2)
    assert run.status()[["method", "failed"]].values.tolist() == [["mean", 0], ["first", 8]]
    assert list(eval(run.messages()["replay"][0], vars(main)).errors) == ["first"]


def test_a_replay_draws_as_the_run_did_from_generators_that_travel(kernel, run_inline):
    careless = "NOISE.rvs(cell.n) + OWN.normal() + random()"
    cells = "from random import random\n" + CELLS.replace(
        "NOISE =", "OWN = np.random.default_rng(1)\nNOISE ="
    )
    main = kernel(cells.replace("NOISE.rvs(cell.n, random_state=rng)", careless))
    stored = run_inline(main.study).sql("FROM estimates WHERE (n, rep, method) = (9, 3, 'mean')")
    # The worker was in this process, and has left its copies of the functions here.
    load(main.study)
    replay = raysim.replay("runs/study", set={"n": 9}, rep=3, methods=["mean"])
    assert replay.estimates["estimate"].item() == stored["estimate"].item()
    assert replay.changed == []


@pytest.mark.slow
def test_workers_run_them_and_another_kernel_resumes(kernel, tmp_path, run_inline, rows_of):
    script = f"{CELLS}\nimport raysim\nraysim.run(study, workers=1)"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, timeout=240)
    study = kernel(CELLS).study
    assert raysim.prepare(study, reps=5).work()["remaining"].tolist() == [4, 4]
    resumed = run_inline(study, reps=5)
    assert resumed.status()["failed"].sum() == 0
    assert rows_of(resumed) == rows_of(run_inline(study, reps=5, out=tmp_path / "at once"))
