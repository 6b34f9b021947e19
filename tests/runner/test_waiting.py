import pytest
from ray.autoscaler.v2 import schema

from raysim.runner.waiting import reason

REFUSED = schema.LaunchRequest("", "spot", 1, schema.LaunchRequest.Status.FAILED, 0, 1, "No\nroom")
STARTING = schema.NodeInfo("", "spot", "i-1", "")


def status(unplaced, **fields):
    demand = schema.RayTaskActorDemand([schema.ResourceRequestByCount({"CPU": 1}, unplaced)])
    demands = schema.ResourceDemandSummary(ray_task_actor_demand=[demand])
    return schema.ClusterStatus(resource_demands=demands, **fields)


@pytest.mark.parametrize(
    ("fields", "error", "text"),
    [
        ({}, "", "has no cores"),
        ({}, "Traceback\nKeyError: 'auth'", "autoscaler has failed: KeyError: 'auth'"),
        ({"failed_launches": [REFUSED]}, "", "type spot: No room"),
        ({"failed_launches": [REFUSED], "pending_nodes": [STARTING]}, "", "starting new nodes"),
        ({"cluster_resource_usage": [schema.ResourceUsage("CPU", 8, 8)]}, "", "other jobs hold"),
    ],
)
def test_a_wait_gets_the_reason_that_ray_knows(fields, error, text):
    assert text in reason(status(4, **fields), error, 4)


def test_actors_that_hold_the_cores_themselves_need_no_explanation():
    assert (
        reason(status(2, cluster_resource_usage=[schema.ResourceUsage("CPU", 2, 2)]), "", 4) is None
    )
