"""Why a cluster gives a run no workers, as far as Ray knows."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

PATIENCE_SECONDS = 5.0
LONGEST_CAUSE = 400
LOG_BYTES = 2**18

_LAUNCH = re.compile(r"-- (Launched|Failed to launch) \d+ nodes of type ([^:\n]*):?(.*)")
_SAME_START = 120
"""A cloud's message may end in something new each time."""


class Wait:
    """Says on standard error why no actor has started, each time the reason is a new one."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._since = monotonic()

    def end(self) -> None:
        self._said.clear()
        self._since = monotonic()

    def explain(self, actors: int) -> None:
        """`actors` have been asked for."""
        if monotonic() - self._since < PATIENCE_SECONDS:
            return
        self._since = monotonic()
        # An explanation is never worth the run.
        with suppress(Exception):
            if (text := reason(actors, *_reports())) and text[:_SAME_START] not in self._said:
                self._said.add(text[:_SAME_START])
                print(f"Waiting for workers: {text}", file=sys.stderr)


def reason(actors: int, status: Any, error: str = "", log: str = "") -> str | None:
    """From the autoscaler's `ClusterStatus`, error and log. None if the actors have their cores."""
    demands = status.resource_demands.ray_task_actor_demand
    if sum(bundle.count for demand in demands for bundle in demand.bundles_by_count) < actors:
        return None
    if error:
        return f"Ray's autoscaler has failed: {error.splitlines()[-1][:LONGEST_CAUSE]}"
    if refusal := _refusal(status, log):
        return refusal
    if status.pending_launches or status.pending_nodes:
        return "Ray is starting new nodes."
    if cores := status.total_resources().get("CPU"):
        return f"other jobs hold all of the cluster's cores ({cores:g})."
    return "the cluster has no cores, and is starting no node. Add one, or see `ray status`."


def _refusal(status: Any, log: str) -> str | None:
    """The status has a refused launch only for a moment, and only the log has its cause."""
    for outcome, node_type, cause in _LAUNCH.findall(log)[-1:]:
        if outcome == "Launched":
            return None
        return f"Ray can't launch a node of type {node_type}: {cause.strip()[:LONGEST_CAUSE]}"
    for launch in status.failed_launches:
        return (
            f"Ray can't launch a node of type {launch.ray_node_type_name}. "
            "The autoscaler's log on the head says why."
        )
    return None


def _reports() -> tuple[Any, str, str]:
    import ray
    from ray._private.ray_constants import DEBUG_AUTOSCALING_ERROR, MONITOR_LOG_FILE_NAME
    from ray._private.worker import global_worker
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.experimental.internal_kv import _internal_kv_get

    status = get_cluster_status(ray.get_runtime_context().gcs_address)
    error, log = _internal_kv_get(DEBUG_AUTOSCALING_ERROR) or b"", b""
    # Only a driver on the head has this file.
    path = Path(global_worker.node.get_logs_dir_path(), MONITOR_LOG_FILE_NAME)
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - LOG_BYTES))
        log = file.read()
    return status, error.decode().strip(), log.decode(errors="replace")
