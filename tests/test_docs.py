"""The manual's examples run as they are printed, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import raysim
from raysim.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RUNNABLE = [
    "fitting",
    "assessment",
    "attempt-logs",
    "dynamic",
    "multi-attempt",
    "recovery",
    "study-files",
    "sample-size",
]
ABOUT_A_RUN = ["analysis", "reports"]
# These examples stand for the reader's own files, or for a study with named estimates.
ILLUSTRATIVE = re.compile(r"mine\.sql|results\.csv|open_results|zip\.pdf|class Cell")


def follow(page):
    """Save the page's files, then run its commands and its Python, from top to bottom."""
    names = {"raysim": raysim}
    blocks = re.findall(r"(?:`([\w.]+)`:\n\n)?```(\w*)\n(.*?)```", PAGES[page].read_text(), re.S)
    for file, language, text in blocks:
        if file:
            Path(file).write_text(text)
        elif language == "python" and not ILLUSTRATIVE.search(text.partition("page.export")[0]):
            exec("\n".join(x for x in text.splitlines() if not ILLUSTRATIVE.search(x)), names)
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if not ILLUSTRATIVE.search(line):
                    command(line)
    return len(blocks)


def command(line):
    result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE + ABOUT_A_RUN)
def test_a_page_s_examples_run(page, tmp_path, monkeypatch, without_ray):
    monkeypatch.chdir(tmp_path)
    if page in ABOUT_A_RUN:
        levels = "--set n_persons=100,200 --set proportion=0.5,1 --set n_items=5,8"
        command(f"raysim run multi-attempt --out RUN --reps 3 {levels} --method sequential,growth")
    assert follow(page)
    if page == "study-files":
        command("raysim run study.toml --reps 10")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_every_command_name_and_page_is_listed():
    commands, python, readme = (
        PAGES[name].read_text() for name in ("commands", "python", "README")
    )
    assert all(f"`raysim {name}" in commands for name in get_command(app).commands)
    assert all(re.search(rf"\b{name}\b", python) for name in raysim.__all__ if name[0] != "_")
    assert all(f"docs/{name}.md" in readme for name in PAGES if name != "README")
