"""The real command, where the machine is in its way."""

import os
import subprocess
import sys

import pytest

from benchmarks.report_scale import synthetic


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return synthetic(tmp_path_factory.mktemp("run"), (3,), 5)


def shell(line, folder, **streams):
    script = f'raysim() {{ "{sys.executable}" -m raysim "$@"; }}; {line}'
    return subprocess.run(
        ["bash", "-c", script], cwd=folder, stderr=subprocess.PIPE, text=True, **streams
    )


def assert_short_error(result, text):
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ")
    assert text in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("raysim status . >/dev/full", "No space left"),
        ("raysim --help >/dev/full", "No space left"),
        ("raysim status . >&-", "closed"),
        (f"raysim summary {'x' * 300}", "too long"),
        ("raysim summary '~no-such-user/run'", "impossible"),
    ],
    ids=["full", "help", "closed", "long name", "no home"],
)
@pytest.mark.linux
def test_a_bad_output_or_name_gets_a_short_error(run, line, text):
    assert_short_error(shell(line, run), text)


@pytest.mark.posix
def test_a_reader_that_has_gone_is_not_taken_for_a_difference(run):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert_short_error(shell("raysim diff . . --all", run, stdout=pipe), "closed")


@pytest.mark.slow
@pytest.mark.linux
def test_a_limit_on_address_space_costs_only_the_figures(run, tmp_path):
    limit = f"ulimit -v {16 * 2**20}; export OMP_NUM_THREADS=1 XDG_CACHE_HOME={tmp_path}"
    page = shell(f"{limit}; raysim report .", run, stdout=subprocess.PIPE)
    assert (page.returncode, page.stdout) == (0, "./report.html\n")
    html = (run / "report.html").read_text()
    assert "ulimit -v" in page.stderr
    assert "ulimit -v" in html
    assert 'data-name="summary"' in html
    assert_short_error(shell(f"{limit}; raysim export . bias --out bias.svg", run), "ulimit -v")
