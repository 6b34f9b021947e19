"""The paper of docs/irt-study.md, in which mirt is the check on raysim and on the way to R."""

import io
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import raysim
from raysim.cli.app import app

PAGE = (Path(__file__).parents[1] / "docs/irt-study.md").read_text()
FILES = dict(re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))


def test_the_paper_takes_under_30_lines():
    assert sum(content.count("\n") for content in FILES.values()) < 30


@pytest.mark.slow
def test_the_paper_runs(tmp_path, monkeypatch, without_ray, r_installed):
    if subprocess.run([r_installed, "-e", "find.package('mirt')"], capture_output=True).returncode:
        pytest.skip("needs mirt")
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_text(content)
    run, *others = re.search(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)[1].splitlines()
    tables = []
    for line in [f"{run} --reps 2 --set n_items=10 --no-report", *others]:
        words = [*shlex.split(line)[1:], "--format", "csv"]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        tables.append(pd.read_csv(io.StringIO(result.stdout)))
    _, by_kind, by_item = tables
    assert by_kind["parameter"].tolist() == ["intercept", "m2", "slope"] * 4
    assert by_kind["reps"].eq(2).all()
    assert by_item["parameter"].nunique() == 30
    rows = raysim.open_run("runs/skew").sql("FROM estimates")
    both = rows.fillna({"element": ""}).pivot(
        index=["n_persons", "rep", "parameter", "element"], columns="method"
    )
    assert len(both) == 4 * 41
    for field, tolerance in ("estimate", 0.005), ("se", 0.002), ("p", 0.01), ("truth", 0):
        ours, theirs = both[field, "raysim"].tolist(), both[field, "mirt"].tolist()
        assert ours == pytest.approx(theirs, abs=tolerance, nan_ok=True)
