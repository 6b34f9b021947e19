"""A run never mixes old numbers with new, and nothing good in it is destroyed."""

import shutil
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

import raysim
from raysim import RaysimError
from raysim.cli.running import app
from raysim.runner.pool import Lost
from raysim.store.folder import Folder
from tests.conftest import InlinePool, snapshot

BANKED = """
from pathlib import Path
import pandas as pd
import raysim

HERE = Path(__file__).parent
AT_IMPORT = float((HERE / "bank.txt").read_text())

def generate(cell, rng):
    return (cell, rng.normal() + float((HERE / "shift.txt").read_text())), {"b": 1.0}
def in_function(data):
    return {"b": data[1] * float((HERE / "bank.txt").read_text())}
def at_import(data):
    return {"b": data[1] * AT_IMPORT}
def at_one_level(data):
    return {"b": AT_IMPORT if data[0].form == "c" else data[1]}
def as_a_rate(data):
    return {"b": data[1] > AT_IMPORT - 1}
def plain(data):
    return {"b": data[1]}
"""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def banked(write_study):
    def write(*methods, top=""):
        tables = '[factors]\nn = [1, 2]\nform = ["a", "b", "c"]'
        study = write_study(BANKED, *methods, top=top, tables=tables, reps=3)
        study.with_name("bank.txt").write_text("1")
        study.with_name("shift.txt").write_text("0")
        return study

    return write


def assert_refused(run_inline, study, out, message, **options):
    before = snapshot(out)
    with pytest.raises(RaysimError, match=message):
        run_inline(study, out=out, **options)
    assert snapshot(out) == before


def test_a_changed_module_level_call_is_refused(write_study, run_inline, out):
    code = """
        CONFIG = {}
        def setup():
            CONFIG["sd"] = 1.0
        setup()
        def generate(cell, rng): return rng.normal(0, CONFIG["sd"], size=cell.n), {"sd": 1.0}
        def sd(data): return {"sd": data.std()}
    """
    run_inline(write_study(code, "sd"), out=out)
    study = write_study(code.replace("= 1.0", "= 100.0"), "sd")
    assert_refused(run_inline, study, out, "generator: its code has changed", reps=40)


@pytest.mark.parametrize("method", ["in_function", "at_import", "at_one_level", "as_a_rate"])
def test_an_edited_data_file_is_refused(banked, run_inline, out, method):
    study = banked("plain", method)
    run_inline(study, out=out)
    study.with_name("bank.txt").write_text("9")
    assert_refused(run_inline, study, out, f"{method}, replication . of n=.*estimate of b", reps=6)


@pytest.mark.parametrize(
    "options",
    [{"methods": ["at_import"]}, {"set": {"n": 3}}, {"target_mcse": 0.5, "pilot_reps": 10}],
)
def test_whatever_is_added_the_stored_rows_are_checked(banked, run_inline, out, options):
    study = banked("plain", "at_import")
    run_inline(study, out=out, methods=["plain"])
    study.with_name("shift.txt").write_text("0.01")
    assert_refused(run_inline, study, out, "plain, replication", **options)


def test_rounding_is_no_difference(banked, run_inline, out):
    study = banked("in_function")
    run_inline(study, out=out)
    study.with_name("bank.txt").write_text("1.0000001")
    assert run_inline(study, out=out, reps=6).status()["done"].tolist() == [36]


def test_a_good_replication_that_now_kills_its_worker_is_refused(
    banked, run_inline, out, monkeypatch
):
    study = banked("plain")
    run_inline(study, out=out)
    monkeypatch.setattr(InlinePool, "wait", lambda pool, _: [Lost(pool.tasks.pop(0), True)])
    assert_refused(run_inline, study, out, "ends its process or takes far longer", reps=6)


@pytest.mark.parametrize("entry", ["bank.txt", "*.txt", "../study/bank.txt"])
def test_an_input_is_digested_even_if_no_sample_shows_its_change(banked, run_inline, out, entry):
    study = banked("plain", top=f'inputs = ["{entry}"]')
    run_inline(study, out=out)
    run_inline(study, out=out, reps=4)
    study.with_name("bank.txt").write_text("2")
    assert_refused(run_inline, study, out, "input .*txt: its content has changed", reps=6)
    assert raysim.replay(out, set={"n": 1, "form": "a"}, rep=1).changed == [f"input {entry}"]


def test_a_missing_input_is_named(banked):
    with pytest.raises(RaysimError, match=r"'bnak\.txt' matches no file"):
        raysim.prepare(banked("plain", top='inputs = ["bnak.txt"]'))


def test_the_packages_that_a_study_imports_are_recorded(banked, run_inline, out):
    versions = run_inline(banked("plain"), out=out).store.revision.versions
    assert versions["pandas"] == version("pandas")
    assert not versions.keys() & {"m", "pathlib"}


@pytest.mark.parametrize("top", ["", 'inputs = ["bank.txt"]'])
def test_an_accepted_change_is_recorded_and_holds_for_that_change_only(
    banked, run_inline, out, top
):
    study = banked("at_import", top=top)
    run_inline(study, out=out)
    study.with_name("bank.txt").write_text("2")
    assert_refused(run_inline, study, out, "seed: 1 there", seed=2, accept_changes=True)
    run_inline(study, out=out, reps=4, accept_changes=True)
    [override] = run_inline(study, out=out, reps=5).store.revision.overrides
    assert "at_import, replication" in override.changes[-1]
    assert override.changes[-1] in CliRunner().invoke(app, ["status", str(out)]).stderr

    study.with_name("bank.txt").write_text("1")
    assert_refused(run_inline, study, out, "--accept-changes", reps=6)


RETRIED = """
import os, numpy as np, raysim
def generate(cell, rng):
    return rng.choice(np.loadtxt("bank.csv"), cell.n), {"mu": 0.0}
def mean(data):
    if data[0] > 1 and not os.path.exists("cure"):
        raise raysim.NotConverged("no")
    return {"mu": data.mean()}
"""
GOOD = "FROM replications JOIN estimates USING (n, rep, method) ORDER BY rep"


@pytest.fixture
def retried(write_study, run_inline, out, monkeypatch):
    study = write_study(RETRIED, "mean", reps=100)
    study.with_name("bank.csv").write_text("\n".join(str(k / 10) for k in range(-14, 15)))
    monkeypatch.chdir(study.parent)
    assert 5 < run_inline(study, out=out).status()["failed"].item() < 50
    return study


def test_from_another_folder_a_retry_is_refused_and_a_replay_works(
    retried, run_inline, out, monkeypatch
):
    monkeypatch.chdir(out.parent)
    assert_refused(run_inline, retried, out, r"(?s)bank.csv.*working folder", retry_failed=True)
    first = raysim.open_run(out).sql(GOOD).iloc[0]
    assert raysim.replay(out, rep=first["rep"]).estimates["estimate"].item() == first["estimate"]


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_retry_computes_only_the_failed_rows(retried, run_inline, out, rows_of, is_interrupted):
    good = raysim.open_run(out).sql(GOOD)
    retried.with_name("cure").touch()
    work = raysim.prepare(retried, out=out, retry_failed=True).work()
    assert work["remaining"].item() == 100 - len(good)
    write = Folder.write

    def write_only_estimates(folder, name, content):
        if name.startswith("replications"):
            raise RaysimError("Stopped")
        write(folder, name, content)

    if is_interrupted:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Folder, "write", write_only_estimates)
            with pytest.raises(RaysimError, match="Stopped"):
                run_inline(retried, out=out, retry_failed=True)
    run = run_inline(retried, out=out, retry_failed=True)
    # The times are among these columns, and would differ if a row had been computed again.
    assert len(run.sql(GOOD).merge(good)) == len(good)
    assert rows_of(run) == rows_of(run_inline(retried, out=out.with_name("whole")))


def test_a_row_that_fails_in_place_of_a_lost_one_has_no_estimates(retried, run_inline, out):
    shutil.rmtree(out / "replications")
    retried.with_name("bank.csv").write_text("2\n3")
    run = run_inline(retried, out=out)
    assert run.status()["failed"].item() == 100
    assert run.sql("FROM estimates").empty


SCORED = """
import numpy as np
def generate(cell, rng): return rng.normal(size=round(cell.n)), 0.0
def mean(data): return {"error_mu": data.mean()}
def median(data): return {"error_mu": np.median(data), "spread": data.std()}
def largest(data): return {"error_mu": data.max()}
def score(estimates, truth): return estimates
"""


@pytest.mark.parametrize("place", [0, 1, -1, "all"])
@pytest.mark.parametrize("journal", ["metrics", "study", "plans"])
def test_a_lost_record_is_an_error_or_is_rebuilt(
    write_study, run_inline, rows_of, out, journal, place
):
    study = write_study(SCORED, "mean", "largest", "median", top='score = "m:score"', reps=4)
    run_inline(study, out=out, methods=["mean"], reps=2)
    run_inline(study, out=out, methods=["mean", "largest"])
    options = {"out": out, "set": {"n": "20,20.5"}}
    expected = rows_of(run_inline(study, **options))
    files = snapshot(out / "replications")
    records = sorted((out / journal).iterdir())
    for record in records if place == "all" else [records[place]]:
        record.unlink()

    def outcome(attempt):
        try:
            return "whole" if rows_of(attempt()) == expected else "wrong"
        except RaysimError as error:
            return "named" if "has lost" in str(error) else str(error)

    assert outcome(lambda: out) in ("whole", "named")
    is_mendable = journal == "metrics" or (journal == "study" and place in (0, 1))
    assert outcome(lambda: run_inline(study, **options)) == ("whole" if is_mendable else "named")
    assert snapshot(out / "replications") == files
