"""A run that was saved in store format 2, with an array and kept results. Never remake it.

It is `raysim run study.toml --no-report`, with `code_folder` and `working_folder` emptied.
"""

import shutil
from pathlib import Path

import pytest

import raysim

ESTIMATES = [-0.9676512289257619, 0.9100017087601622, -1.4242830320793338, 0.2584609117916761]


@pytest.fixture
def saved(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(__file__).with_name("format_2"), tmp_path / "own", ignore=skipped)


def test_it_opens_whole(saved):
    rows = raysim.open_run(saved / "run").sql("FROM estimates ORDER BY rep, element")
    assert rows["element"].tolist() == ["1", "2"] * 2
    assert rows["estimate"].tolist() == ESTIMATES


def test_it_extends(saved, run_inline):
    run = run_inline(saved / "study.toml", out=saved / "run", reps=3)
    rows = run.sql("FROM estimates ORDER BY rep, element")
    assert rows["rep"].tolist() == [1, 1, 2, 2, 3, 3]
    assert rows["estimate"].tolist()[:4] == ESTIMATES


def test_its_kept_results_are_scored_anew(saved, without_ray):
    (saved / "scoring.py").write_text(
        "def score(found, truth):\n    return {'gap': found['mu'].estimate[1] - truth['mu'][1]}\n"
    )
    run = raysim.rescore(saved / "run", score="scoring:score", code=saved)
    gaps = run.sql("FROM replications ORDER BY rep")["gap"]
    assert gaps.tolist() == [estimate - 0.5 for estimate in ESTIMATES[1::2]]
