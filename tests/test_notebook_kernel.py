"""The manual's notebook examples, in a real Jupyter kernel that has no ipywidgets."""

import os
import re
from pathlib import Path

import pytest
from jupyter_client import KernelManager

DOCS = Path(__file__).parents[1] / "docs"
ANALYSES = """
levels = {"n_persons": [100, 200], "n_items": [5, 8], "proportion": 1}
run = raysim.run("multi-attempt", out="RUN", reps=3, workers=1, set=levels)
run.status(), run.messages(), run.summary(), run.anova(), run.sql("failures"), run.diff(run)
run.report()
raysim.open_results(run.sql("FROM replications"), factors=list(run.study.factors)).summary()
"""


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.S)


@pytest.fixture
def execute(tmp_path):
    """Runs a cell, and fails on an error or on a warning, such as rich gives without widgets."""
    manager = KernelManager(transport="ipc", connection_file=str(tmp_path / "k.json"))
    manager.start_kernel(cwd=tmp_path, env=os.environ | {"IPYTHONDIR": str(tmp_path)})
    client = manager.blocking_client()
    client.start_channels()

    def run(code):
        shown = []
        reply = client.execute_interactive(code, timeout=300, output_hook=shown.append)["content"]
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        assert "UserWarning" not in str(shown)

    try:
        client.wait_for_ready(60)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


@pytest.mark.slow
def test_the_notebook_examples_run(execute):
    execute("import sys; sys.modules['ipywidgets'] = None; import raysim")
    *definitions, notebook = examples("own-study")
    for code in definitions:
        execute(code)
    execute(notebook.partition('raysim.run("multi-attempt"')[0])
    execute(ANALYSES)
    for code in examples("reports"):
        # The built-in study has no named estimates, and so no zip plot.
        execute(code.replace("zip", "bias"))
