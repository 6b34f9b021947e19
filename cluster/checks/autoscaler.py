"""A run under Ray's autoscaler, from no workers up and down again.

    python -m cluster.checks.autoscaler

The nodes come from Ray's fake provider, which at first refuses to launch any.
"""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)
from ray.autoscaler.v2.sdk import get_cluster_status

from cluster.checks import sealing
from cluster.checks.toy_run import assert_undisturbed, toy_run
from tests.services import wait_until

ADDRESS = "127.0.0.1:6379"
MOST_NODES = 2
REFUSAL = "no spot capacity in this zone"


class Provider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *arguments: Any, **options: Any) -> None:
        if not Path.home().joinpath("capacity").exists():
            raise RuntimeError(REFUSAL)
        super().create_node_with_resources_and_labels(*arguments, **options)


def start_head(folder: Path) -> None:
    worker = {"CPU": 1, "object_store_memory": 100 * 2**20}
    config = {
        "cluster_name": "check",
        "max_workers": MOST_NODES,
        "idle_timeout_minutes": 0.1,
        "provider": {
            "type": "external",
            "module": "cluster.checks.autoscaler.Provider",
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "spot": {"resources": worker, "node_config": {}, "max_workers": MOST_NODES},
        },
    }
    steps = ["initialization", "setup", "head_setup", "worker_setup"]
    config |= {f"{step}_commands": [] for step in (*steps, "head_start_ray", "worker_start_ray")}
    config |= {"auth": {}, "file_mounts": {}, "cluster_synced_files": []}
    (folder / "cluster.json").write_text(json.dumps(config))
    settings = {
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
    }
    options = ["--num-cpus=0", "--include-dashboard=false", "--autoscaling-config=cluster.json"]
    command = ["ray", "start", "--head", *options, *sealing.NODE]
    subprocess.run(command, env=os.environ | settings, stdout=subprocess.DEVNULL, check=True)


def cores() -> float:
    return get_cluster_status(ADDRESS).total_resources().get("CPU", 0)


def check(folder: Path) -> None:
    start_head(folder)
    assert cores() == 0
    with toy_run(folder) as run:
        run.start(ADDRESS)
        wait_until(lambda: run.is_waiting() and REFUSAL in run.log.read_text())
        print(next(line for line in run.log.read_text().splitlines() if REFUSAL in line))
        (folder / "capacity").touch()
        run.advance_until(lambda: run.n_nodes_used() == MOST_NODES)
        print(f"The cluster has grown to {cores():g} nodes, and each has done some of the work.")
        run.finish()
    wait_until(lambda: cores() == 0)
    print("The cluster has shrunk to its head.")
    assert_undisturbed(run, folder)


if __name__ == "__main__":
    sealing.main(check)
