"""Choosing a cluster, and the embedded Ray as strace sees it."""

import ipaddress
import os
import re
import shutil
import socket
import subprocess
import sys

import pytest

from raysim import RaysimError
from raysim.runner.cluster import connect

# If Ray ever did reach out, a network namespace with no route keeps that from leaving the machine.
SEALED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


def can_seal():
    return shutil.which("unshare") and subprocess.run([*SEALED, "true"]).returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("first_import", ["raysim", "ray"])
def test_the_embedded_ray_uses_loopback_only(toy, tmp_path, first_import):
    trace, home = tmp_path / "trace", tmp_path / "home"
    home.mkdir()
    script = f"""
import {first_import}, os, raysim
before = dict(os.environ)
for reps in (2, 3)[: 1 + ({first_import!r} == "ray")]:
    run = raysim.run({str(toy.path)!r}, reps=reps, workers=1)
    assert run.status()["remaining"].sum() == 0
assert not [name for name in os.environ.keys() - before if "AUTH" in name or "CLUSTER" in name]
"""
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", trace]
    calls = ["-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    command = [*(SEALED if can_seal() else []), *strace, *calls, sys.executable, "-c", script]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"HOME": str(home)}, check=True, timeout=300
    )

    found = re.findall(
        r'(\w+)\(.*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace.read_text()
    )
    assert {"bind", "connect"} <= {call for call, _ in found}
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for _, text in found}
    assert [address for address in addresses if not address.is_loopback] == []
    assert not (home / ".ray").exists()


def test_an_address_where_nothing_listens_is_refused_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*unused.getsockname())
        with pytest.raises(RaysimError, match="No Ray cluster answers"), connect(address, None):
            pass


def test_more_workers_than_the_machine_could_hold_are_refused():
    with pytest.raises(RaysimError, match="too many"):
        connect(None, 100_000)


def test_a_full_temporary_folder_is_named_before_ray_starts(monkeypatch):
    monkeypatch.setattr("raysim.runner.cluster.SCRATCH_BYTES", 2**70)
    with pytest.raises(RaysimError, match="/tmp, which is full"):
        connect(None, 1)
