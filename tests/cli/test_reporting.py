from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.report_scale import synthetic
from raysim.cli.reporting import app
from raysim.errors import RaysimError


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return synthetic(tmp_path_factory.mktemp("run"), (3,), 5)


def raysim(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.slow
def test_report_says_where_the_page_is(run, tmp_path):
    assert Path(raysim("report", run).strip()) == run / "report.html"
    raysim("report", run, "--out", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text() == (run / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_a_figure_is_saved_in_the_format_of_its_suffix(run, tmp_path, suffix, start):
    raysim("export", run, "rmse", "--out", tmp_path / f"figure.{suffix}")
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)


def test_a_table_is_printed_for_one_option(run):
    assert "nested-loop" in raysim("export", run)
    text = raysim("export", run, "summary", "--show", "method=second", "--format", "markdown")
    assert text.startswith("| Factor 1 | Estimand | Converged |")
    assert len(text.splitlines()) == 2 + 3 * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "--out", "manifest.json"], "ends in .html"),
        (["export", "bais"], "Did you mean 'bias'"),
        (["export", "bias"], "--out bias.pdf"),
        (["export", "bias", "--out", "bias.jpg"], ".svg, .png, .pdf"),
        (["export", "summary", "--show", "method=frist"], "Did you mean 'first'"),
    ],
)
def test_a_mistake_gets_its_remedy(run, arguments, message):
    with pytest.raises(RaysimError, match=message):
        raysim(arguments[0], run, *arguments[1:])
