"""The shell steps of `cluster/scheduled-run.yml`, on a small study and moto's S3 server.

python -m cluster.checks.scheduled_run
"""

import os
import subprocess
from pathlib import Path

import yaml

from cluster.checks import sealing
from tests.conftest import Toy
from tests.services import s3_server

WORKFLOW = yaml.safe_load((sealing.ROOT / "cluster/scheduled-run.yml").read_text("utf-8"))


def failing_step(workspace: Path, study: Toy, results: str) -> str | None:
    """The unnamed steps check out, install and log in, which needs the outside."""
    workspace.mkdir()
    variables = {
        name: value.replace("${{ vars.RESULTS }}", results).replace(
            "${{ github.run_id }}", workspace.name
        )
        for name, value in WORKFLOW["env"].items()
    }
    variables |= {"STUDY": os.fspath(study), "GITHUB_STEP_SUMMARY": str(workspace / "summary.md")}
    for step in WORKFLOW["jobs"]["run"]["steps"]:
        if "name" in step and "run" in step:
            shell = ["bash", "-eo", "pipefail", "-c", step["run"]]
            if subprocess.run(shell, cwd=workspace, env=os.environ | variables).returncode:
                return str(step["name"])
    return None


def check(folder: Path) -> None:
    os.environ.update(AWS_ACCESS_KEY_ID="key", AWS_SECRET_ACCESS_KEY="secret")
    os.environ.update(AWS_DEFAULT_REGION="us-east-1")
    study = Toy(folder / "study")
    with s3_server() as server:
        assert failing_step(folder / "1", study, server.url) == "Check the baseline"
        subprocess.run(["raysim", "run", study, "--out", f"{server.url}/baseline"], check=True)
        assert failing_step(folder / "2", study, server.url) is None
        study.replace("shrink * data.mean()", "shrink * data.mean() + 5")
        assert failing_step(folder / "3", study, server.url) == "Compare with the baseline"
    for workspace in (folder / "2", folder / "3"):
        assert {path.name for path in workspace.glob("results/*")} == {"report.html", "summary.csv"}
        assert "Differences from the baseline" in (workspace / "summary.md").read_text("utf-8")


if __name__ == "__main__":
    sealing.main(check)
