import pytest
from ray.autoscaler.v2 import schema

from raysim.runner.waiting import reason

REFUSED = schema.LaunchRequest("", "spot", 1, schema.LaunchRequest.Status.FAILED, 0)
STARTING = schema.NodeInfo("", "spot", "i-1", "")
FAILED = "INFO node_provider.py:478 -- Failed to launch 1 nodes of type spot: No room\n"
LAUNCHED = "INFO node_provider.py:476 -- Launched 1 nodes of type spot.\n"
FULL = {"cluster_resource_usage": [schema.ResourceUsage("CPU", 2, 2)]}


def status(unplaced, **fields):
    demand = schema.RayTaskActorDemand([schema.ResourceRequestByCount({"CPU": 1}, unplaced)])
    demands = schema.ResourceDemandSummary(ray_task_actor_demand=[demand])
    return schema.ClusterStatus(resource_demands=demands, **fields)


@pytest.mark.parametrize(
    ("fields", "error", "log", "text"),
    [
        ({}, "", "", "has no cores"),
        ({}, "Traceback\nKeyError: 'auth'", "", "autoscaler has failed: KeyError: 'auth'"),
        ({"failed_launches": [REFUSED]}, "", "", "type spot. The autoscaler's log"),
        ({}, "", LAUNCHED + FAILED, "type spot: No room"),
        ({"pending_nodes": [STARTING]}, "", FAILED + LAUNCHED, "starting new nodes"),
        (FULL, "", "", "other jobs hold"),
    ],
)
def test_a_wait_gets_the_reason_that_ray_knows(fields, error, log, text):
    assert text in reason(4, status(4, **fields), error, log)


def test_actors_that_hold_the_cores_themselves_need_no_explanation():
    assert reason(4, status(2, **FULL)) is None
