"""The commands as a user runs them, each in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

from raysim.cli.running import app
from raysim.errors import RaysimError

RAYSIM = [sys.executable, "-m", "raysim"]


def command(*arguments, cwd=None):
    return subprocess.run([*RAYSIM, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def living(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


def test_help_loads_nothing_heavy():
    traced = [sys.executable, "-X", "importtime", *RAYSIM[1:], "--help"]
    result = subprocess.run(traced, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "simulate" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"ray", "numba", "pandas", "numpy"}


@pytest.mark.slow
@pytest.mark.posix
def test_an_interrupted_and_killed_run_resumes_to_the_same_rows(
    toy, tmp_path, run_inline, rows_of, request
):
    out, gate = tmp_path / "run", tmp_path / "gate"
    # Once the gate exists, replications hang, so each driver is stopped with its actors at work.
    toy.replace(
        "time.sleep(cell.pause)",
        f"time.sleep(600 if os.path.exists({str(gate)!r}) else cell.pause)",
    )
    toy.replace("[factors]", "[settings]\npause = 0.03\n[factors]")

    def n_files():
        return len(list(out.glob("replications/mean/*.parquet")))

    def start(workers, new_files):
        wanted = n_files() + new_files
        arguments = [*RAYSIM, "run", toy, "--out", out, "--workers", str(workers)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        driver = subprocess.Popen(arguments, start_new_session=True, **pipes)
        request.addfinalizer(driver.kill)
        assert wait_until(lambda: n_files() >= wanted or driver.poll() is not None, 120)
        family = psutil.Process(driver.pid).children(recursive=True)
        assert any("raylet" in process.name() for process in living(family))
        return driver, family

    for number, send in ((signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)):
        driver, family = start(workers=2, new_files=2)
        gate.touch()
        send(driver.pid, number)
        _, said = driver.communicate(timeout=60)
        assert driver.returncode == 128 + number
        assert said.endswith("the same command resumes the run.\n")
        assert "Traceback" not in said
        assert "SIGTERM" not in said
        assert living(family) == []
        gate.unlink()

    driver, family = start(workers=1, new_files=2)
    gate.touch()
    time.sleep(0.3)
    driver.kill()
    assert wait_until(lambda: not living(family), 20), living(family)
    driver.communicate()
    assert json.loads(command("status", out, "--format", "json").stdout)[0]["remaining"] > 0

    gate.unlink()
    driver, family = start(workers=2, new_files=1)
    printed, said = driver.communicate(timeout=120)
    assert driver.returncode == 0, said
    assert "bias" in printed
    assert f"raysim anova {out}" in said
    assert living(family) == []
    assert rows_of(out) == rows_of(run_inline(toy, out=tmp_path / "at once", set={"pause": 0}))


def test_ctrl_c_during_an_import_shows_no_traceback():
    script = "def app(**_): raise ImportError from KeyboardInterrupt\n"
    script += "from raysim.cli import app as cli; cli.app = app; cli.main()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "")


def test_a_dry_run_writes_nothing(toy, tmp_path):
    options = ["--set", "n=5,6,7", "--method", "mean", "--reps", "10", "--format", "csv"]
    result = command("run", toy.path, "--dry-run", *options, cwd=tmp_path)
    assert result.stdout.splitlines() == ["method,total,remaining", "mean,60,60"]
    assert not (tmp_path / "runs").exists()


def test_a_dry_run_checks_what_the_run_would(toy):
    result = CliRunner().invoke(app, ["run", str(toy.path), "--dry-run", "--workers", "0"])
    assert isinstance(result.exception, RaysimError)


def test_a_program_gets_numbers_and_the_report_gets_the_studys_words(toy, tmp_path, without_ray):
    toy.path.with_name("report.toml").write_text('[labels]\nn = "Class size"')
    flags = ["--out", str(tmp_path / "run"), "--reps", "3", "--format", "json"]
    result = CliRunner().invoke(app, ["run", str(toy.path), *flags], catch_exceptions=False)
    row = json.loads(result.stdout)[0]
    assert {type(row["bias_mean"]), type(row["bias_mean_mcse"])} == {float}
    assert "Class size" in (tmp_path / "run/report.html").read_text()


def test_simulate_writes_one_data_set(toy, tmp_path):
    command("simulate", toy.path, "--set", "n=25", "--out", tmp_path / "data.csv")
    assert len(pd.read_csv(tmp_path / "data.csv")) == 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "multi-atempt"], "Did you mean 'multi-attempt'?"),
        (["run", "multi-attempt", "--set", "proportion=1.5"], "proportion is 1.5"),
        (["status", "nowhere"], "There is no run at nowhere"),
    ],
)
def test_bad_input_gets_a_short_error(tmp_path, arguments, message):
    result = command(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []
