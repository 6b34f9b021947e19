"""The machine's faults are no method's failures."""

import errno
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import raysim
from raysim import RaysimError
from raysim.cli.running import app
from raysim.design.loading import load
from raysim.runner.replication import Replicator
from raysim.store import prints
from raysim.store.records import Span

GENERATOR = "import os, signal\ndef generate(cell, rng): return rng.normal(size=1), {'mu': 0.0}\n"
CHATTY = """
def chatty(x):
    print(f"start at {x[0]}")
    print("iteration log " * 30_000)
    os.write(2, b"from compiled code" * 10_000)
    return {"mu": x[0]}
"""
SMALL_TMP = ["unshare", "--map-root-user", "--mount", "sh", "-c"]


def test_prints_are_kept_within_a_bound_and_can_be_read(write_study, run_inline, tmp_path, capfd):
    study, out = write_study(GENERATOR + CHATTY, "chatty", reps=300), tmp_path / "run"
    first = run_inline(study, out=out).sql("FROM estimates WHERE rep = 1")["estimate"].item()
    assert capfd.readouterr() == ("", "")
    text = CliRunner().invoke(app, ["status", str(out), "--prints"]).stdout
    assert f"== Replication 1 of n=20\nstart at {first}\niteration log" in text
    assert text == (out / "prints.txt").read_text()
    assert len(text) <= prints.MOST_BYTES


def test_prints_stop_at_the_runs_bound(write_study, run_inline, tmp_path, monkeypatch):
    monkeypatch.setattr(prints, "MOST_BYTES", 10_000)
    study, out = write_study(GENERATOR + CHATTY, "chatty"), tmp_path / "run"
    for reps in (2, 20):
        run_inline(study, out=out, reps=reps)
    assert (out / "prints.txt").stat().st_size == 10_000
    assert "Replication 1 of" in (out / "prints.txt").read_text()


@pytest.mark.slow
def test_prints_do_not_fill_a_small_temporary_folder(write_study, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*SMALL_TMP, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    study = write_study(GENERATOR + CHATTY, "chatty", reps=300)
    # The embedded Ray makes its folder in /tmp, where the tests' own files may be too.
    script = f"""
import raysim, tempfile
make = tempfile.TemporaryDirectory
tempfile.TemporaryDirectory = lambda **options: make(**options | {{"dir": "/mnt"}})
raysim.run({str(study)!r}, out={str(tmp_path / "run")!r}, workers=1)
"""
    mounted = 'mount -t tmpfs -o size=50m - /mnt && TMPDIR=/mnt exec "$@"'
    subprocess.run([*SMALL_TMP, mounted, "-", sys.executable, "-c", script], check=True)
    assert raysim.open_run(tmp_path / "run").status()[["done", "failed"]].values.tolist() == [
        [300, 0]
    ]


@pytest.mark.parametrize(
    "fault",
    [
        "open('/dev/full', 'wb', buffering=0).write(b'x')",
        "import numpy; numpy.zeros(10**5).tofile('/dev/full')",
        f"raise RuntimeError('not saved') from OSError({errno.EDQUOT}, 'Disk quota exceeded')",
    ],
)
@pytest.mark.linux
def test_a_full_disk_stops_the_run_and_blames_no_row(write_study, run_inline, tmp_path, fault):
    full, out = tmp_path / "full", tmp_path / "run"
    full.touch()
    code = f"""
def saving(x):
    if x > 1 and os.path.exists({str(full)!r}):
        {fault}
    return {{"mu": x[0]}}
"""
    study = write_study(GENERATOR + code, "saving", reps=50)
    with pytest.raises(RaysimError, match="a fault of the machine"):
        run_inline(study, out=out)
    full.unlink()
    assert run_inline(study, out=out).status()[["done", "failed"]].values.tolist() == [[50, 0]]


def test_a_raised_interrupt_is_a_row_and_a_real_one_stops(write_study, run_inline, tmp_path):
    code = """
def raising(x):
    if x > 1: raise KeyboardInterrupt
    return {"mu": x[0]}
def interrupted(x):
    signal.raise_signal(signal.SIGINT)
"""
    run = run_inline(write_study(GENERATOR + code, "raising"), out=tmp_path / "run")
    assert run.messages()["message"].tolist() == ["KeyboardInterrupt: "]
    with pytest.raises(KeyboardInterrupt):
        run_inline(write_study(GENERATOR + code, "interrupted"), out=tmp_path / "other")


def test_a_memory_error_is_a_crash_only_if_it_recurs_alone(write_study, run_inline, tmp_path):
    once = tmp_path / "once"
    code = f"""
def hungry(x):
    if x > 1.2:
        bytearray(2**60)
    if x < -0.5 and not os.path.exists({str(once)!r}):
        open({str(once)!r}, "w").close()
        raise MemoryError
    return {{"mu": x[0]}}
"""
    study = write_study(GENERATOR + code, "hungry", reps=10)
    data = [raysim.simulate(study, rep=rep).iloc[0, 0] for rep in range(1, 11)]
    rows = run_inline(study, out=tmp_path / "run").sql("FROM replications ORDER BY rep")
    assert once.exists()
    assert rows["status"].tolist() == ["crashed" if x > 1.2 else "ok" for x in data]
    assert set(rows["message"].dropna()) == {"It ran out of memory, also when it ran alone"}


def test_an_array_that_no_machine_could_hold_needs_no_second_try(write_study):
    code = "def absurd(x):\n    import numpy; numpy.ones(2**50)"
    program, _ = load(write_study(GENERATOR + code, "absurd"))
    [[outcome]] = Replicator(program).outcomes(Span((20,), ("absurd",), 1, 2))
    assert outcome.status == "crashed"
    assert "8.00 PiB" in outcome.message
