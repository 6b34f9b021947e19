"""Runs on a cluster of several nodes on loopback, whose head has no cores."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import raysim
from raysim import RaysimError
from raysim.runner.cluster import PRIVATE_NODE, private_settings


class Nodes:
    def __init__(self):
        from ray.cluster_utils import Cluster

        self.cluster = Cluster(shutdown_at_exit=False)
        self.cluster.add_node(num_cpus=0, **PRIVATE_NODE)
        self.address = self.cluster.address

    def add(self, cores=1):
        return self.cluster.add_node(num_cpus=cores, **PRIVATE_NODE)

    def kill(self, node):
        self.cluster.remove_node(node, allow_graceful=False)


@pytest.fixture(scope="module")
def head():
    with private_settings():
        nodes = Nodes()
        try:
            yield nodes
        finally:
            nodes.cluster.shutdown()


@pytest.fixture
def nodes(head):
    yield head
    for node in list(head.cluster.worker_nodes):
        head.cluster.remove_node(node)


def wait_for_files(out, more, running):
    def count():
        return len(list(out.glob("replications/mean/*.parquet")))

    wanted, deadline = count() + more, time.monotonic() + 120
    while count() < wanted:
        assert not running.done(), running.result()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_starts_with_no_workers_and_outlives_its_nodes(
    nodes, toy, tmp_path, run_inline, rows_of
):
    out = tmp_path / "run"
    with ThreadPoolExecutor() as threads:
        running = threads.submit(
            raysim.run, toy, out=out, set={"pause": 0.05}, address=nodes.address
        )
        time.sleep(2)
        first = nodes.add()
        wait_for_files(out, 4, running)
        nodes.kill(first)
        assert raysim.open_run(out).status()["remaining"].sum() > 0
        nodes.add(cores=2)
        run = running.result(timeout=180)
    assert rows_of(run) == rows_of(run_inline(toy, out=tmp_path / "at once"))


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
