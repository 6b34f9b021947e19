"""Starting a private Ray on this machine, or attaching to a cluster."""

import logging
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from raysim.errors import RaysimError
from raysim.runner import idle_agent
from raysim.runner.watchdog import watchdog

OBJECT_STORE_BYTES = 100 * 2**20
SCRATCH_BYTES = 4 * 2**20
MOST_WORKERS_PER_CORE = 8

PRIVATE_NODE: dict[str, Any] = {
    "include_dashboard": False,
    # Counts that are given are not probed for, which for TPUs asks a cloud's metadata server.
    "num_gpus": 0,
    "resources": {"TPU": 0},
    "object_store_memory": OBJECT_STORE_BYTES,
}
"""The arguments of every node that is started under `private_settings`."""

_IDLE = subprocess.list2cmdline([sys.executable, "-I", "-S", idle_agent.__file__])
_NO_AGENTS = [
    f"--dashboard_agent_command={_IDLE}",
    f"--runtime_env_agent_command={_IDLE}",
    # The raylet would wait for the agents to choose any port that is 0.
    "--dashboard_agent_listen_port=-1",
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
    "--runtime_env_agent_port=-1",
]
_BARE_SETTINGS = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}


@dataclass(frozen=True)
class Cluster:
    description: str
    most_workers: int | None
    """None for as many as the cluster has or will start."""


def connect(address: str | None, workers: int | None) -> AbstractContextManager[Cluster]:
    """The cluster at `address`, else the one at RAY_ADDRESS, else a private Ray.

    A process that is already connected to Ray keeps its connection, during and after.
    """
    if _is_connected():
        return _borrowed(address, workers)
    if not (address := _named(address)):
        cores = usable_cores()
        if workers and workers > MOST_WORKERS_PER_CORE * cores:
            raise RaysimError(
                f"{workers} workers are too many for this machine's {cores} cores. "
                "Ask for fewer, or give a cluster's --address."
            )
        return _embedded(workers or cores)
    return _attached(address, workers)


def has_cluster(address: str | None) -> bool:
    """Whether `connect` would use a Ray that is there already."""
    return _is_connected() or bool(_named(address))


def _is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def _named(address: str | None) -> str | None:
    """To Ray, "local" means a new instance with its public defaults."""
    address = address or os.environ.get("RAY_ADDRESS")
    return None if address == "local" else address


def usable_cores() -> int:
    """Ray's own count heeds a container's quota, and misses the affinity that Slurm sets."""
    with private_settings():
        from ray._private.utils import get_num_cpus

        quota = max(1, int(get_num_cpus(override_docker_cpu_warning=True)))
    return min(quota, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else quota


@contextmanager
def private_settings() -> Iterator[str]:
    """Any Ray started in here binds to loopback, needs a fresh token, and reports to nobody.

    Yields the folder that holds its sockets and logs.
    """
    variables = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    try:
        with (
            tempfile.TemporaryDirectory(
                prefix="ray", dir=_scratch_parent(), ignore_cleanup_errors=True
            ) as tmp,
            patch.dict(os.environ, variables, RAY_TMPDIR=tmp),
        ):
            _reload_settings()
            # The API server asks cloud metadata addresses where it runs, whatever the settings.
            with patch("ray._private.node.Node.start_api_server", lambda *_, **__: None):
                yield tmp
    finally:
        _reload_settings()


def _scratch_parent() -> str:
    """Socket paths are short, and the usual temporary folder may not be, so /tmp comes first."""
    for folder in ("/tmp", *(os.environ.get(name, "") for name in ("TMPDIR", "TEMP"))):
        if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free >= SCRATCH_BYTES:
            return os.path.abspath(folder)  # noqa: PTH100
    raise RaysimError(
        f"Ray needs {SCRATCH_BYTES // 2**20} MB in /tmp, which is full or can't be written. "
        "Free some, or set TMPDIR to another folder with a short path."
    )


def _reload_settings() -> None:
    """Ray reads its environment once, at import, which may have been long ago."""
    from ray._private import ray_constants as constants
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    constants.ENABLE_RAY_CLUSTER = constants.env_bool(
        constants.ENABLE_RAY_CLUSTERS_ENV_VAR, not constants.IS_WINDOWS_OR_OSX
    )
    constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = constants.env_bool(
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV", True
    )
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _embedded(workers: int) -> Iterator[Cluster]:
    with (
        private_settings() as scratch,
        watchdog(scratch) as take_note,
        _bare_node(),
        _connection(address="local", num_cpus=workers, **PRIVATE_NODE),
    ):
        take_note()
        try:
            yield Cluster(f"a private Ray with {workers} worker{'s' * (workers > 1)}", workers)
        finally:
            take_note()


@contextmanager
def _bare_node() -> Iterator[None]:
    """A node of only the GCS, the raylet and workers, which ends without a period of grace.

    Ray's monitors and agents serve autoscaling, logs, metrics and runtime environments. One private
    node has no use for them, and starting them takes longer than a small study does.
    """
    from ray._private import node, services

    start, kill = services.start_ray_process, node.Node.kill_all_processes

    def start_without_agents(command: list[str], *arguments: Any, **options: Any) -> Any:
        is_raylet = command[0] == services.RAYLET_EXECUTABLE
        return start(command + _NO_AGENTS * is_raylet, *arguments, **options)

    def kill_at_once(self: Any, **options: Any) -> None:
        kill(self, **options | {"allow_graceful": False})

    def nothing(*_: object) -> None:
        pass

    with (
        patch.dict(os.environ, _BARE_SETTINGS),
        patch.multiple(
            node.Node,
            start_monitor=nothing,
            start_log_monitor=nothing,
            kill_all_processes=kill_at_once,
        ),
        patch.object(services, "start_ray_process", start_without_agents),
        # Finding out whether the agent's libraries are installed would import them all.
        patch("ray._private.utils.get_dashboard_dependency_error", ImportError),
    ):
        _reload_settings()
        yield


@contextmanager
def _attached(address: str, workers: int | None) -> Iterator[Cluster]:
    if "://" in address:
        raise RaysimError(
            "--address takes the head node's HOST:PORT, usually port 6379, or `auto` on a node. "
            "From outside the cluster, start raysim with `ray job submit`."
        )
    if address != "auto":
        _knock(address)
    with _connection(address=address):
        yield Cluster(f"the Ray cluster at {address}", workers)


def _knock(address: str) -> None:
    """Ray would try a mistyped address for many minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise RaysimError(
            f"No Ray cluster answers at {address}. Give its head node as HOST:PORT, or run "
            "on this machine with neither --address nor RAY_ADDRESS."
        ) from error


@contextmanager
def _borrowed(address: str | None, workers: int | None) -> Iterator[Cluster]:
    import ray

    current = ray.get_runtime_context().gcs_address
    if address not in (None, "auto", current):
        raise RaysimError(f"This process is connected to Ray at {current}. Call ray.shutdown().")
    yield Cluster(f"the Ray cluster at {current}", workers)


@contextmanager
def _connection(**options: Any) -> Iterator[None]:
    import ray
    from ray._private import ray_constants

    with ExitStack() as stack:
        stack.enter_context(patch("ray._private.worker.print_to_stdstream", _print_notice))
        # Ray's handlers would answer SIGTERM with a C stack, in place of this program's own.
        stack.enter_context(patch("ray._private.utils.set_sigterm_handler", lambda _: None))
        stack.enter_context(patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
        stack.callback(ray.shutdown)
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
        except Exception as error:  # Ray raises this very class when a node fails to start.
            raise RaysimError(f"Can't use Ray at {options['address']}: {error}") from error
        yield


def _print_notice(data: dict[str, Any], ignore_prefix: bool) -> None:
    """Ray would report a lost node on standard output, among the results, with pages of its log."""
    for notice in data["lines"]:
        print("Ray:", re.split(r"\n|(?<=\.) ", notice)[0], file=sys.stderr)
