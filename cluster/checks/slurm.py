"""`cluster/slurm.sh` under a Slurm of two nodes, with a job that is cancelled and resumed.

    python -m cluster.checks.slurm

This needs root, and Debian's `slurm-wlm`. It uses none of the machine's own Slurm or MUNGE
settings. Each node has its own address, host name and /tmp.
"""

import os
import secrets
import subprocess
import sys
from pathlib import Path

import psutil

import raysim
from cluster.checks import sealing
from cluster.checks.toy_run import assert_undisturbed, toy_run
from tests.services import wait_until

NODES = {"n1": "10.0.0.1", "n2": "10.0.0.2"}

CONFIG = """
ClusterName=check
SlurmctldHost=n1
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n/slurmd.pid
SlurmdSpoolDir={folder}/%n/spool
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
MpiDefault=none
MailProg=/bin/true
KillWait=10
NodeName=n[1-2] CPUs=1 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
"""

NETWORK = """
mount --bind hosts /etc/hosts
hostname n1
mount -t tmpfs tmpfs /run
ip netns add n2
ip link add n1 type veth peer name n2 netns n2
ip address add {n1}/24 dev n1
ip link set n1 up
ip -n n2 address add {n2}/24 dev n2
ip -n n2 link set n2 up
ip -n n2 link set lo up
"""

# What a node writes to /tmp lands in its folder `tmp`.
NODE = """
hostname {name}
mount -t overlay overlay -o lowerdir=/tmp,upperdir={name}/tmp,workdir={name}/work /tmp
exec slurmd -D -N {name}
"""


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def start_slurm(folder: Path) -> None:
    hosts = {"localhost": "127.0.0.1"} | NODES
    (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in hosts.items()))
    subprocess.run(["sh", "-ec", NETWORK.format(**NODES)], check=True)
    (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "log", "pid", "seed")]
    munge = ["munged", "--force", f"--socket={folder}/munge.socket", *files]
    subprocess.run(munge, stderr=subprocess.DEVNULL, check=True)
    (folder / "state").mkdir()
    with (folder / "slurm.log").open("a") as log:
        subprocess.Popen(["slurmctld", "-D"], stdout=log, stderr=log)
        for name in NODES:
            for part in ("spool", "tmp", "work"):
                (folder / name / part).mkdir(parents=True)
            network = ["nsenter", "--net=/run/netns/n2"] if name == "n2" else []
            node = ["unshare", "--mount", "--uts", "sh", "-ec", NODE.format(name=name)]
            subprocess.Popen([*network, *node], stdout=log, stderr=log)
    wait_until(lambda: output("sinfo", "--noheader", "--format=%D %T") == "2 idle")


def assert_nothing_is_left(folder: Path) -> None:
    def ray_processes() -> list[str]:
        commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
        return [command for command in commands if "/ray/" in command or "ray::" in command]

    wait_until(lambda: not output("squeue", "--noheader"))
    wait_until(lambda: not ray_processes())
    assert not list(folder.glob("n?/tmp/ray*")), list(folder.glob("n?/tmp/ray*/**/*"))


def timed_rows(location: str) -> set[str]:
    """A row that was computed again would have other seconds."""
    rows = raysim.open_run(location).sql("SELECT n, shape, method, rep, seconds FROM replications")
    return set(rows.to_csv(index=False).splitlines())


def check(folder: Path) -> None:
    # These nodes are a real cluster, and the job makes its own token.
    for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_AUTH_TOKEN", "RAY_TMPDIR"):
        del os.environ[name]
    start_slurm(folder)
    with toy_run(folder) as run:
        options = ["--wait", "--nodes=2", "--cpus-per-task=1", f"--output={run.log}"]
        submit = ["sbatch", *options, str(sealing.ROOT / "cluster/slurm.sh"), *run.command[2:]]
        run.launch(submit)
        run.advance_until(lambda: run.n_nodes_used() == len(NODES))
        run.store_more()
        subprocess.run(["scancel", "--name=raysim"], check=True)
        assert_nothing_is_left(folder)
        status = raysim.open_run(run.out).status().sum()
        assert status["done"] > 0 < status["remaining"]
        print(f"Both nodes worked. Cancelled with {status['done']} replications stored.")
        run.kill_driver()
        kept = timed_rows(run.out)
        run.launch(submit)
        run.finish()
    assert_nothing_is_left(folder)
    assert kept < timed_rows(run.out)
    assert_undisturbed(run, folder)
    print("The second job finished the run. Neither left a process or a folder on a node.")


if __name__ == "__main__":
    if os.geteuid():
        sys.exit("Slurm's daemons need root. Run this check with sudo.")
    sealing.main(check, "munged", "slurmctld", "slurmd", "sbatch")
