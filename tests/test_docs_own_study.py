import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import raysim
from tests.services import ray_nodes

PAGE = (Path(__file__).parents[1] / "docs/own-study.md").read_text()


@pytest.mark.slow
def test_the_page_s_study_runs_on_two_nodes(tmp_path, run_inline, rows_of):
    files = dict(re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
    assert sum(content.count("\n") for content in files.values()) < 40
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    first, *others = re.search(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)[1].splitlines()

    def command(line):
        words = [sys.executable, "-m", *shlex.split(line)]
        result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=240)
        assert result.returncode == 0, result.stderr
        return result

    with ray_nodes() as nodes:
        nodes.add()
        nodes.add()
        said = command(f"{first} --address {nodes.address}").stderr
    assert "Report: runs/reliability/report.html" in said
    assert all("split-half" in command(line).stdout or "anova" in line for line in others)

    run = raysim.open_run(tmp_path / "runs/reliability")
    assert rows_of(run) == rows_of(run_inline(tmp_path / "study.toml", out=tmp_path / "here"))
    # Alpha is the reliability if loadings are equal, and otherwise a lower bound.
    alpha = run.summary().query("method == 'alpha' and n_persons == 500").set_index("loadings")
    assert abs(alpha["bias"]["equal"]) < 0.002
    assert alpha["bias"]["mixed"] < -5 * alpha["bias_mcse"]["mixed"]
