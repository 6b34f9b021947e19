"""Runs that were saved in store format 1. Every later raysim must open them, so never remake them.

Each is `raysim run STUDY --reps 2` with the levels in `STUDIES`, without its `report.html`.
`own-study` holds a study of a user's own, and its run by raysim 0.1.0 with `code_folder` emptied.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import raysim
from tests.conftest import snapshot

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


def test_a_built_in_study_whose_numbers_have_changed_is_left_as_it_is(study, copy, run_inline):
    before = snapshot(copy)
    with pytest.raises(raysim.RaysimError, match="holds a different study"):
        run_inline(study, out=copy, reps=3, set=STUDIES[study])
    assert snapshot(copy) == before


@pytest.fixture
def own(tmp_path):
    skipped = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(SAVED / "own-study", tmp_path / "own", ignore=skipped)


def test_an_unchanged_study_of_ones_own_extends_under_any_results_version(
    own, run_inline, rows_of, monkeypatch
):
    stored = {file: file.read_bytes() for file in own.glob("run/replications/*/*.parquet")}
    for reps, results_version in [(3, 7), (4, 8)]:
        monkeypatch.setattr("raysim.design.fingerprints.RESULTS_VERSION", results_version)
        run = run_inline(own / "study.toml", out=own / "run", reps=reps)
        assert run.status()["done"].tolist() == [2 * reps] * 2
    assert {file: file.read_bytes() for file in stored} == stored
    assert rows_of(run) == rows_of(run_inline(own / "study.toml", out=own / "anew", reps=4))


def test_a_changed_one_is_refused_although_its_digests_are_of_another_scheme(own, run_inline):
    (own / "own.py").write_text((own / "own.py").read_text().replace("2.0", "2.01"))
    # With nothing to add, no digest of today's is recorded for rows that were never checked.
    run_inline(own / "study.toml", out=own / "run")
    before = snapshot(own / "run")
    with pytest.raises(raysim.RaysimError, match="come out otherwise"):
        run_inline(own / "study.toml", out=own / "run", reps=3)
    assert snapshot(own / "run") == before
