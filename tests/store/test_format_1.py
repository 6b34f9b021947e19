"""Runs that were saved in store format 1. Every later raysim must open them, so never remake them.

Each is `raysim run STUDY --reps 2` with the levels in `STUDIES`, without its `report.html`.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import raysim

SAVED = Path(__file__).parent / "format_1"

STUDIES = {
    "multi-attempt": {"proportion": 0.4, "growth": "none,strong", "n_persons": 500, "n_items": 5},
    "recovery": {"n_persons": 500, "n_items": 20, "missing": "0,0.3"},
    "subscores": {"structure": "correlated", "correlation": 0.8, "n_persons": 250},
}
# The method, a metric, the measure that is its mean, and its values in the order of cell and rep.
PINNED = {
    "multi-attempt": (
        "sequential",
        "error_2",
        "bias_2",
        [-0.01221952498870204, -0.09532519203966335, -0.2698912599960336, -0.20934069278466996],
    ),
    "recovery": (
        "mml",
        "error_slope",
        "bias_slope",
        [-0.04078844330985343, -0.03747366978762144, -0.014970574215556027, 0.11551578083987882],
    ),
    "subscores": (
        "choose",
        "reliability_total",
        "reliability_total",
        [0.9240817135288183, 0.9187328877717994],
    ),
}


@pytest.fixture(params=STUDIES)
def study(request):
    return request.param


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(SAVED / study, tmp_path / study)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_saved_run_opens_whole(study, copy):
    method, metric, measure, values = PINNED[study]
    run, n = raysim.open_run(copy), len(values)
    assert run.status().to_dict("records") == [
        {"method": method, "total": n, "done": n, "failed": 0, "warned": 0, "remaining": 0}
    ]
    assert run.sql("FROM replications ORDER BY ALL")[metric].tolist() == values
    cells = pd.Series(values).groupby(lambda row: row // 2)
    summary = run.summary()
    assert summary[measure].tolist() == pytest.approx(cells.mean().tolist())
    assert summary[f"{measure}_mcse"].tolist() == pytest.approx(cells.sem().tolist())


def test_pandas_reads_the_files_as_they_are(study):
    method, metric, _, values = PINNED[study]
    rows = pd.read_parquet(SAVED / study / "replications" / method)
    assert rows.sort_values([*STUDIES[study], "rep"])[metric].tolist() == values


def test_a_saved_run_is_extended_or_else_left_as_it_is(study, copy, run_inline):
    """Which of the two depends on whether raysim's numbers have changed since."""
    _, metric, _, values = PINNED[study]
    before = contents(copy)
    try:
        run = run_inline(study, out=copy, reps=3, set=STUDIES[study])
    except raysim.RaysimError as error:
        refusal = str(error)
    else:
        rows = run.sql("FROM replications ORDER BY ALL")
        assert rows["rep"].tolist() == [1, 2, 3] * (len(values) // 2)
        assert rows.loc[rows["rep"] < 3, metric].tolist() == values
        return
    assert "holds a different study" in refusal
    assert contents(copy) == before
