import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_example_study_runs_as_it_is_printed(run_inline, tmp_path):
    page = (DOCS / "study-files.md").read_text()
    for name, content in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(content)
    run = run_inline(tmp_path / "study.toml", out=tmp_path / "run", reps=200)
    heavy = run.summary().query("n == 20 and tails == 'heavy'").set_index("method")
    assert heavy["rmse"]["trimmed"] < heavy["rmse"]["mean"]
