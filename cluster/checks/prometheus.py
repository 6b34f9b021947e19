"""Every query of the Grafana dashboard, against a Prometheus that scrapes a run.

    python -m cluster.checks.prometheus

This needs Prometheus, such as Debian's `prometheus`.
"""

import json
import os
import re
import subprocess
from functools import partial
from pathlib import Path
from string import Template
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import urlopen

import raysim
from cluster.checks import sealing
from cluster.checks.toy_run import toy_run
from tests.services import wait_until

SERVER = "127.0.0.1:9090"
DASHBOARD = json.loads((sealing.ROOT / "dashboards/grafana.json").read_text("utf-8"))


def start_prometheus(folder: Path) -> None:
    job = {
        "job_name": "ray",
        "authorization": {"credentials": os.environ["RAY_AUTH_TOKEN"]},
        "static_configs": [{"targets": ["127.0.0.1:8080"]}],
    }
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (folder / "prometheus.yml").write_text(json.dumps(config))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", "--log.level=warn"]
    subprocess.Popen(["prometheus", f"--web.listen-address={SERVER}", *options])


def ask(path: str, parameters: dict[str, str]) -> Any:
    """None while the server is starting."""
    try:
        with urlopen(f"http://{SERVER}/api/v1/{path}?{urlencode(parameters)}") as answer:
            return json.load(answer)["data"]
    except URLError as error:
        if isinstance(error, HTTPError) and error.code != 503:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None
    return None


def variables() -> dict[str, str]:
    """The dashboard's variables with every value chosen, as Grafana fills them in."""
    values = {"__rate_interval": "1m"}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            query = Template(variable["query"]).substitute(values)
            [(series, label)] = re.findall(r"label_values\((.+), (\w+)\)", query)
            found = wait_until(partial(ask, f"label/{label}/values", {"match[]": series}))
            values[variable["name"]] = "|".join(found)
    return values


def total(query: str) -> float:
    return sum(float(series["value"][1]) for series in ask("query", {"query": query})["result"])


def check(folder: Path) -> None:
    head = ["--head", "--num-cpus=1", "--include-dashboard=false", "--metrics-export-port=8080"]
    subprocess.run(["ray", "start", *head, *sealing.NODE], stdout=subprocess.DEVNULL, check=True)
    start_prometheus(folder)
    with toy_run(folder) as run:
        run.start("127.0.0.1:6379")
        run.store_more()
        values = variables()
        wait_until(lambda: total("ray_raysim_replications_total"))
        # A rate needs a counter that has risen between two scrapes.
        run.store_more()
        run.advance_until(lambda: raysim.open_run(run.out).status()["failed"].sum() > 1)

        def is_right(query: str) -> bool:
            status = raysim.open_run(run.out).status().sum()
            known = {
                "replications_total": status["done"],
                "remaining": status["remaining"],
                "failures": status["failed"],
                "workers": 1,
            }
            [metric] = re.findall(r"ray_raysim_(\w+)", query)
            is_known = metric in known and "rate(" not in query
            return bool(total(query) == known[metric] if is_known else total(query) > 0)

        for panel in DASHBOARD["panels"]:
            for target in panel["targets"]:
                query = Template(target["expr"]).substitute(values)
                wait_until(partial(is_right, query))
                print(f"{panel['title']}: {total(query):g}")
        run.finish()


if __name__ == "__main__":
    sealing.main(check, "prometheus")
