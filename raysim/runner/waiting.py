"""Why a cluster gives a run no workers, as far as Ray knows."""

import sys
from contextlib import suppress
from time import monotonic
from typing import Any

PATIENCE_SECONDS = 5.0
LONGEST_DETAIL = 400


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
            if (text := reason(*_reports(), actors)) and text not in self._said:
                self._said.add(text)
                print(f"Waiting for workers: {text}", file=sys.stderr)


def reason(status: Any, autoscaler_error: str, actors: int) -> str | None:
    """`status` is Ray's `ClusterStatus`. None means that the actors have cores and are starting."""
    demands = status.resource_demands.ray_task_actor_demand
    if sum(bundle.count for demand in demands for bundle in demand.bundles_by_count) < actors:
        return None
    if autoscaler_error:
        return f"Ray's autoscaler has failed: {_brief(autoscaler_error.splitlines()[-1])}"
    if status.failed_launches and not status.pending_nodes:
        last = max(status.failed_launches, key=lambda launch: launch.failed_ts_s or 0)
        return f"Ray can't launch a node of type {last.ray_node_type_name}: {_brief(last.details)}"
    if status.pending_launches or status.pending_nodes:
        return "Ray is starting new nodes."
    if cores := status.total_resources().get("CPU"):
        return f"other jobs hold all of the cluster's cores ({cores:g})."
    return "the cluster has no cores, and is starting no node. Add one, or see `ray status`."


def _reports() -> tuple[Any, str]:
    import ray
    from ray._private.ray_constants import DEBUG_AUTOSCALING_ERROR
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.experimental.internal_kv import _internal_kv_get

    error = _internal_kv_get(DEBUG_AUTOSCALING_ERROR) or b""
    return get_cluster_status(ray.get_runtime_context().gcs_address), error.decode().strip()


def _brief(detail: str | None) -> str:
    return " ".join((detail or "it gives no cause").split())[:LONGEST_DETAIL]
