"""A job through Ray's Jobs API, and the metrics that it exports.

Ray's API server reports to the outside, so all this happens in namespaces with no route out.
"""

import json
import os
import re
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import raysim
from cluster.checks import sealing
from cluster.checks.toy_run import assert_undisturbed, toy_run
from tests.services import wait_until


@pytest.mark.slow
def test_a_submitted_job_completes_and_exports_what_the_dashboard_shows():
    if not find_spec("prometheus_client") or not find_spec("aiohttp"):
        pytest.skip("needs ray[default]")
    if not sealing.can_seal():
        pytest.skip("needs network namespaces")
    assert sealing.run_sealed("tests.cluster.test_jobs") == 0


def assert_the_dashboard_shows(scraped):
    dashboard = json.loads((sealing.ROOT / "dashboards/grafana.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [item["query"] for item in dashboard["templating"]["list"] if "datasource" in item]
    shown = set()
    for query in queries:
        [name] = re.findall(r"ray_raysim_\w+", query)
        assert {*re.findall(r"(\w+)=~", query), *re.findall(r"by \((\w+)", query)} <= {
            *scraped[name]
        }
        shown.add(name)
    assert shown == scraped.keys()


def scrape():
    from prometheus_client.parser import text_string_to_metric_families as parse

    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    request = Request("http://127.0.0.1:8080/metrics", headers=token)
    with suppress(OSError), build_opener(ProxyHandler({})).open(request) as page:
        families = parse(page.read().decode())
        return [s for family in families for s in family.samples if "raysim" in s.name]
    return []


def matching_samples(run):
    """The metrics, once they say what the store says."""
    samples, status = scrape(), raysim.open_run(run.out).status().sum()
    totals = {}
    for sample in samples:
        name = sample.name.removeprefix("ray_raysim_")
        totals[name] = totals.get(name, 0) + sample.value
    expected = {"replications_total": "done", "failures": "failed", "remaining": "remaining"}
    agrees = all(totals.get(name) == status[column] for name, column in expected.items())
    return agrees and totals.get("seconds_left") and totals.get("workers") == 1 and samples


def submit(folder):
    head = ["--head", "--num-cpus=1", "--metrics-export-port=8080"]
    subprocess.run(["ray", "start", *head, *sealing.NODE], check=True)
    with toy_run(folder) as run:
        run.launch(["ray", "job", "submit", "--address=http://127.0.0.1:8265", "--", *run.command])
        run.store_more()
        run.advance_until(lambda: raysim.open_run(run.out).status()["failed"].sum() > 1)
        samples = wait_until(lambda: matching_samples(run))
        run.finish()
    assert "Running on the Ray cluster" in run.output.read_text()
    assert "succeeded" in run.output.read_text()
    assert_undisturbed(run, folder)
    assert_the_dashboard_shows({sample.name: list(sample.labels) for sample in samples})


if __name__ == "__main__":
    sealing.main(submit)
