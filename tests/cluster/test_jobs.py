"""A job through Ray's Jobs API, and the metrics that it exports.

Ray's API server reports to the outside, so all this happens in namespaces with no route out.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import raysim
from tests.conftest import Toy
from tests.gated_run import GatedRun
from tests.services import wait_until

ROOT = Path(__file__).parents[2]
# Every process in the namespaces ends with the first.
SEALED = [
    *["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"],
    *["sh", "-c", 'ip link set lo up && exec "$@"', "-"],
]
REPS = 20


def test_a_submitted_job_completes_and_exports_what_the_dashboard_shows(
    toy, tmp_path, run_inline, rows_of
):
    if not find_spec("prometheus_client") or not find_spec("aiohttp"):
        pytest.skip("needs ray[default]")
    if not shutil.which("unshare") or subprocess.run([*SEALED, "true"]).returncode:
        pytest.skip("needs network namespaces")
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="ray") as scratch:
        settings = {
            "HOME": str(tmp_path),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "*",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_metrics_report_interval_ms": "1000",
            "RAY_TMPDIR": scratch,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:8000",
            "RAY_worker_niceness": "0",
        }
        inside = [*SEALED, sys.executable, "-m", "tests.cluster.test_jobs", tmp_path]
        subprocess.run(inside, cwd=ROOT, env=os.environ | settings, check=True, timeout=1200)
    assert rows_of(tmp_path / "run") == rows_of(run_inline(toy, out=tmp_path / "inline"))
    assert "Running on the Ray cluster" in (tmp_path / "gated/driver.out").read_text()

    scraped = json.loads((tmp_path / "scraped.json").read_text())
    dashboard = json.loads((ROOT / "dashboards/grafana.json").read_text())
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


class Statistics(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()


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
    assert len(Path("/proc/net/route").read_text().splitlines()) <= 1, "there is a route out"
    stub = HTTPServer(("127.0.0.1", 8000), Statistics)
    threading.Thread(target=stub.serve_forever, daemon=True).start()
    node = ["--num-cpus=1", "--num-gpus=0", '--resources={"TPU": 0}', "--metrics-export-port=8080"]
    subprocess.run(["ray", "start", "--head", "--object-store-memory=104857600", *node], check=True)
    with GatedRun(Toy(folder / "gated"), folder / "run", REPS) as run:
        run.launch(["ray", "job", "submit", "--address=http://127.0.0.1:8265", "--", *run.command])
        run.store_more()
        run.advance_until(lambda: raysim.open_run(run.out).status()["failed"].sum() > 1)
        samples = wait_until(lambda: matching_samples(run))
        run.finish()
        assert "succeeded" in run.output.read_text()
    labels = {sample.name: list(sample.labels) for sample in samples}
    (folder / "scraped.json").write_text(json.dumps(labels))


if __name__ == "__main__":
    submit(Path(sys.argv[1]))
