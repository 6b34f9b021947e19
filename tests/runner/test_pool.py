"""Runs on a cluster of several nodes on loopback, whose head has no cores."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import raysim
from raysim import RaysimError
from raysim.runner.cluster import connect
from tests.gated_run import GatedRun
from tests.services import ray_nodes, raylet, s3_server, wait_until

HIDDEN = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs - "$0" && exec "$@"']


@pytest.fixture(scope="module")
def head():
    with ray_nodes() as nodes:
        yield nodes


@pytest.fixture
def nodes(head):
    yield head
    head.clear()


def wait_for_files(out, more, running):
    def count():
        return len(list(out.glob("replications/mean/*.parquet")))

    wanted, deadline = count() + more, time.monotonic() + 120
    while count() < wanted:
        assert not running.done(), running.result()
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.slow
def test_a_run_to_s3_that_meets_every_mishap_gives_the_rows_of_an_embedded_run(
    nodes, toy, tmp_path, rows_of
):
    command = [sys.executable, "-m", "raysim", "run", toy, "--reps=40", "--workers=1"]
    table = subprocess.check_output([*command, "--format=csv", "--out", tmp_path / "embedded"])

    with s3_server() as s3, GatedRun(toy, f"{s3.url}/run", reps=40) as run:
        run.start(nodes.address)
        wait_until(lambda: "Running on the Ray cluster" in run.log.read_text())
        three = [nodes.add() for _ in range(3)]
        wait_until(lambda: all(map(run.has_used, three)))
        run.store_more()

        nodes.kill(three[0])
        run.store_more()

        with s3.away():
            end = time.monotonic() + 20
            newcomer = nodes.add()
            run.advance_until(lambda: time.monotonic() > end)
        run.store_more()
        wait_until(lambda: run.has_used(newcomer))

        run.kill_driver()
        assert raysim.open_run(run.out).status()["remaining"].sum() > 0
        run.start(nodes.address)
        run.finish()
        assert rows_of(run.out) == rows_of(tmp_path / "embedded")
        # Ray's notices of the lost node must not be among the results.
        assert run.output.read_text().splitlines()[0] == table.decode().splitlines()[0]

        folder = raysim.open_run(run.out).store.folder
        logs = [run.log, *Path(nodes.logs).glob("ray/session_latest/logs/**/*.*")]
        assert len(logs) > 10
        for content in [*folder.each(folder.read, folder.names()), *map(Path.read_bytes, logs)]:
            for name in ("AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "RAY_AUTH_TOKEN"):
                assert os.environ[name].encode() not in content


@pytest.mark.slow
def test_cores_are_given_back_as_the_work_runs_out(nodes, tmp_path):
    import ray

    from raysim.runner.pool import Pool

    def hold_until(path):
        while not path.exists():
            time.sleep(0.05)

    def has_free(cores):
        return ray.available_resources().get("CPU", 0) == cores

    nodes.add(cores=2)
    with connect(nodes.address, None):
        with Pool(lambda: hold_until, None) as pool:
            wait_until(lambda: pool.resize(100, grow=True) or list(pool.wait(0)) or pool.size == 2)
            wait_until(lambda: has_free(0))
            pool.submit(tmp_path / "never")
            pool.resize(0, grow=False)
            # An actor that was left waiting for a core would take this one.
            wait_until(lambda: has_free(1))
        wait_until(lambda: has_free(2))
        actors = ray._private.state.actors(job_id=ray.get_runtime_context().worker.current_job_id)
    assert len(actors) > 2
    assert {actor["State"] for actor in actors.values()} == {"DEAD"}


@pytest.mark.slow
def test_a_node_that_cannot_see_the_folder_stops_the_run(nodes, toy, tmp_path, monkeypatch):
    from ray._private import services

    shared = tmp_path / "shared"
    shared.mkdir()
    if not shutil.which("unshare") or subprocess.run([*HIDDEN, shared, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    start = services.start_ray_process
    with monkeypatch.context() as patch:
        patch.setattr(
            services,
            "start_ray_process",
            lambda command, *rest, **more: start([*HIDDEN, str(shared), *command], *rest, **more),
        )
        blind = nodes.add()
    with pytest.raises(RaysimError, match="A worker can't see"):
        raysim.run(toy, out=shared / "run", address=nodes.address)
    assert list(Path(f"/proc/{raylet(blind)}/root{shared}").iterdir()) == []
    assert raysim.open_run(shared / "run").status()["done"].sum() == 0


@pytest.mark.slow
def test_a_fatal_replication_is_isolated_and_can_be_retried(nodes, toy, tmp_path, monkeypatch):
    nodes.add(cores=2)
    monkeypatch.setenv("RAY_ADDRESS", nodes.address)
    cell, cure = {"n": 10, "shape": "wide"}, tmp_path / "cure"
    crash_on, hang_on = (raysim.simulate(toy, set=cell, rep=rep).iloc[0, 0] for rep in (9, 12))
    toy.add(
        f'[methods.fatal]\nfunction = "toy_means:fatal"\n'
        f'crash_on = {crash_on}\nhang_on = {hang_on}\ncure = "{cure}"'
    )
    options = {"out": tmp_path / "run", "set": cell, "methods": ["mean", "fatal"], "time_limit": 1}
    failures = "SELECT rep, method, status FROM replications WHERE status != 'ok' ORDER BY rep"

    run = raysim.run(toy, **options)
    assert run.sql(failures).values.tolist() == [
        [9, "fatal", "crashed"],
        [12, "fatal", "timed_out"],
    ]
    assert run.status()["done"].tolist() == [20, 20]

    cure.touch()
    run = raysim.run(toy, retry_failed=True, **options)
    assert run.sql(failures).empty
    assert run.sql("SELECT count(*) FROM estimates").iloc[0, 0] == 40


def test_unfit_workers_are_refused(nodes, toy, tmp_path, monkeypatch):
    nodes.add()
    with monkeypatch.context() as patch:
        patch.setattr("raysim.runner.pool.__version__", "0.0.1")
        with pytest.raises(RaysimError, match=rf"is raysim 0\.0\.1.* has {raysim.__version__}"):
            raysim.run(toy, out=tmp_path / "run", address=nodes.address)

    request = raysim.prepare(toy, out=tmp_path / "run")
    toy.replace("ddof=1", "ddof=0 ")
    with pytest.raises(RaysimError, match=r"other code .*method mean"):
        request.compute(address=nodes.address)


@pytest.mark.slow
def test_two_drivers_at_once_duplicate_nothing(nodes, toy, tmp_path, run_inline, rows_of):
    nodes.add(cores=2)
    out = tmp_path / "run"
    options = ["--out", out, "--set", "pause=0.1", "--workers", "1", "--address", nodes.address]
    command = [sys.executable, "-m", "raysim", "run", toy, *options]
    with ThreadPoolExecutor() as threads:
        first = threads.submit(subprocess.run, command, capture_output=True, text=True)
        wait_for_files(out, 1, first)
        second = subprocess.run(command, capture_output=True, text=True)
        winner, loser = sorted([first.result(), second], key=lambda result: result.returncode)
    assert (winner.returncode, loser.returncode) in [(0, 2), (0, 0)], winner.stderr
    assert rows_of(out) == rows_of(run_inline(toy, out=tmp_path / "at once"))


@pytest.mark.slow
def test_what_a_task_raises_comes_back_as_a_loss_or_a_short_error(nodes):
    from raysim.runner.pool import Lost, Pool, leave_note

    def work(error):
        leave_note("replication 7")
        raise error

    def events(pool, error):
        wait_until(lambda: pool.resize(1, grow=False) or list(pool.wait(0)) or pool.size)
        pool.submit(error)
        return wait_until(lambda: list(pool.wait(1)))

    nodes.add()
    with connect(nodes.address, None), Pool(lambda: work, 1) as pool:
        assert events(pool, MemoryError) == [Lost(MemoryError, True, True, "replication 7")]
        with pytest.raises(RaysimError, match="A worker failed with KeyboardInterrupt"):
            events(pool, KeyboardInterrupt)
