import itertools
import re
import xml.etree.ElementTree as ET
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysim
from benchmarks.synthetic_run import write_run
from raysim.errors import RaysimError
from raysim.workflows.results.reporting import write_report
from tests.browser import browser
from tests.services import s3_server

HTML = '</script><img src="http://127.0.0.1:9/x" onerror="window.broken=1">'
LATEX = r"50% \input{x} $a_b$ \"'\ "[:-1]
FORMULA = "=SUM(1,2)"


def stored(path, factors, reps=12, methods=("a", "b"), fail=lambda rows: rows["rep"] < 0, why="no"):
    """Method `a` is biased by 0.1 for each step of the first factor. Both estimate `mu` ± 1."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        itertools.product(*factors.values(), range(1, reps + 1), methods),
        columns=[*factors, "rep", "method"],
    )
    steps = pd.factorize(rows.iloc[:, 0])[0] if factors else 0
    error = rng.normal(0.1 * steps * (rows["method"] == methods[0]), 0.02, len(rows))
    failed = fail(rows)
    estimates = rows.assign(parameter="mu", truth=1.0, estimate=1 + rng.normal(size=len(rows)))
    replications = rows.assign(
        status=np.where(failed, "error", "ok"),
        seconds=rng.uniform(size=len(rows)),
        message=pd.Series(why, rows.index).where(failed),
        error_x=np.where(failed, np.nan, error),
        mse_x=np.where(failed, np.nan, error**2),
    )
    chunks = [(replications, estimates.assign(se=1.0)[~failed])]
    return raysim.open_run(write_run(path, chunks, factors=factors, methods=methods, reps=reps))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    factors = {"n_persons": [500, 1000, 5000], "size": ["small", "medium", "large"]}
    return stored(tmp_path_factory.mktemp("run"), factors, fail=lambda rows: rows.index == 0)


@pytest.fixture(scope="module")
def page(run):
    return run.page()


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    labels = [HTML, LATEX, FORMULA]
    factors = {HTML: labels, LATEX: labels[:2], "image": labels[:2], "Outcome": labels[:2]}
    path = tmp_path_factory.mktemp("hostile")
    return stored(path, factors, 3, [FORMULA, LATEX], lambda rows: rows.index == 0, HTML + LATEX)


@pytest.fixture(scope="module")
def browse():
    with browser() as opened:
        yield opened


@pytest.mark.slow
def test_a_reader_can_select_hover_and_sort_without_a_network(run, browse):
    with browse(run.report()) as tab:
        figure = tab.locator("[data-name=bias]")
        figure.locator("select[name=Method]").select_option("b")
        figure.locator("select[name=Outcome]").select_option("Bias, mu")
        figure.locator("svg text", has_text="Bias, mu").wait_for()
        figure.locator(".mark-symbol.role-mark path").last.hover()
        cell = run.summary(measures="bias").query("method == 'b'").iloc[-1]
        shown = tab.locator("#vg-tooltip-element td.value").all_inner_texts()
        assert shown[:3] == ["5000", "b", "large"]
        assert float(shown[3].replace("−", "-")) == pytest.approx(cell["bias"], rel=1e-3)

        table = tab.locator("[data-name=summary]")
        for heading, top in [("Number of persons", "5000"), ("Size", "large")]:
            table.get_by_role("button", name=heading).dblclick()
            assert top in table.locator("tbody tr").first.locator("td").all_inner_texts()[:2]


@pytest.mark.slow
def test_hostile_labels_stay_text_on_a_phone(hostile, browse):
    with browse(hostile.report(), width=375) as tab:
        assert HTML + LATEX in tab.locator("[data-name=messages]").inner_text()
        tab.locator("[data-name=bias] .mark-symbol.role-mark path").first.hover()
        assert LATEX in tab.locator("#vg-tooltip-element").inner_text()
        assert tab.locator("img").count() == 0
        assert tab.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, 375]


def test_hostile_labels_stay_text_in_exports(hostile, tmp_path):
    page = hostile.page()
    for name in "bias.svg", "summary.tex", "summary.md", "summary.csv":
        page.export(name.partition(".")[0], tmp_path / name)
    drawing = ET.parse(tmp_path / "bias.svg").getroot()
    assert FORMULA in drawing.itertext()
    assert not [node for node in drawing.iter() if re.search("script|im", node.tag.split("}")[1])]
    assert r"\input" not in (tmp_path / "summary.tex").read_text()
    assert not re.search(r"(?<!\\)<", (tmp_path / "summary.md").read_text())
    assert f"'{FORMULA}" in (tmp_path / "summary.csv").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factors", "options", "present", "absent"),
    [
        ({}, {"reps": 1, "methods": ["a"]}, "bias", "anova"),
        ({"n": [1, 2, 3]}, {}, "nested-loop", "messages"),
        ({name: [1, 2] for name in "tuvwxyz"}, {"reps": 2}, "effect-sizes", "messages"),
        ({"n": [1, 2]}, {"fail": lambda rows: rows["rep"] > 0}, "messages", "bias"),
        ({"n": [1, 2]}, {"fail": lambda rows: rows["method"] == "a"}, "bias", "methods"),
        (
            {"n": [1, 2]},
            {"methods": ["a"], "fail": lambda rows: rows["n"] == 1},
            "summary",
            "anova",
        ),
    ],
    ids=["one cell", "one factor", "seven", "only failures", "a failed method", "a failed cell"],
)
def test_odd_runs_give_a_sensible_page(tmp_path, browse, factors, options, present, absent):
    with browse(stored(tmp_path, factors, **options).report()) as tab:
        assert tab.locator(f"[data-name={present}]").count() == 1
        assert tab.locator(f"[data-name={absent}]").count() == 0
        assert not re.search(
            r"\b(nan|NaN|None|undefined|null)\b(?! stands)",
            tab.inner_text("main").split("Provenance")[0],
        )


def test_a_run_without_rows_says_that_it_is_unfinished(tmp_path):
    run = raysim.open_run(write_run(tmp_path, [], methods=["a"], reps=5))
    assert "This run is unfinished" in Path(run.report()).read_text()


def test_the_headline_names_the_factor_that_matters(page):
    effects = page.table("largest-effects").set_index("Outcome")["Largest effects"]
    assert "Number of persons" in effects["Bias, x"]
    assert "Size" not in effects["Bias, x"]


def test_tables_agree_with_the_analysis_to_the_digits_of_the_mcse(run, page):
    expected = run.summary([], measures="bias_x", versus="a").iloc[0]
    row = page.table("methods").query("Outcome == 'Bias, x' and Method == 'b'").iloc[0]
    assert row["Difference from a"] == f"{expected['bias_x']:.4f} ({expected['bias_x_mcse']:.4f})"


def test_the_summary_has_a_row_for_each_cell_and_estimand(run, page):
    expected = run.summary(measures="rmse_x").query("method == 'b'")
    shown = page.table("summary", {"method": "b", "estimand": "x"})["RMSE"].str.split().str[0]
    assert shown.tolist() == expected["rmse_x"].map("{:.4f}".format).tolist()


def test_a_zip_plot_thins_its_intervals_and_keeps_their_coverage(tmp_path):
    run = stored(tmp_path, {}, reps=1000, methods=["a"])
    rows = run.page().exhibit("zip").rows
    misses = (rows["lower"] > 0) | (rows["upper"] < 0)
    assert len(rows) == 100
    assert misses.is_monotonic_increasing
    assert misses.equals(rows["verdict"] == "Misses")
    assert 1 - misses.mean() == pytest.approx(run.summary()["coverage"].max(), abs=0.0051)


@pytest.mark.slow
def test_size_does_not_follow_replications(tmp_path):
    few, many = (stored(tmp_path / str(n), {"n": [1, 2]}, reps=n).report() for n in (100, 3000))
    assert Path(many).stat().st_size == pytest.approx(Path(few).stat().st_size, rel=0.01)


def test_every_chart_is_valid_and_keeps_levels_in_order(page, tmp_path):
    charts = page.charts()
    assert {"bias", "rmse", "nested-loop", "effect-sizes", "zip", "time"} <= set(charts)
    for chart in charts.values():
        chart.to_dict(validate=True)
    page.export("bias", tmp_path / "bias.svg", {"outcome": "bias, MU"})
    texts = list(ET.parse(tmp_path / "bias.svg").getroot().itertext())
    assert "Bias, mu" in texts
    for levels in ["500", "1000", "5000"] * 3, ["small", "medium", "large"]:
        assert [text for text in texts if text in levels] == levels


def test_notes_give_labels_and_a_wrong_key_is_named(run, tmp_path):
    notes = tmp_path / "report.toml"
    notes.write_text('[labels]\nsize = "Class size"\n[text]\naims = "To see."')
    page = run.page(notes=notes)
    assert "Class size" in page.table("summary")
    assert page.sections[-2].blocks[0].startswith("To see. ")
    notes.write_text("[lables]")
    with pytest.raises(RaysimError, match="Did you mean 'labels'"):
        run.page(notes=notes)


@pytest.mark.parametrize("name", ["summary", "anova", "methods", "convergence"])
def test_a_table_for_a_program_has_numbers(page, tmp_path, name):
    page.export(name, tmp_path / "table.csv")
    saved, shown = pd.read_csv(tmp_path / "table.csv"), page.table(name)
    heading = {"summary": "Bias", "anova": "F", "methods": "Mean over cells"}.get(name, "Converged")
    rounded = shown[heading].astype("str").str.split().str[0].astype(float)
    assert saved[heading].to_numpy(float) == pytest.approx(rounded, abs=0.05, nan_ok=True)
    assert saved.dtypes.iloc[-1].kind == "f"


def test_a_run_can_be_extended_after_its_report(run_inline, toy, tmp_path):
    out = tmp_path / "run"
    run = run_inline(toy, out=out)
    assert write_report(out) == f"{out}/report.html"
    failed = run.status()["failed"].sum()
    assert f"240 ran and {failed} failed" in (out / "report.html").read_text()
    assert run_inline(toy, out=out, reps=21).status()["done"].sum() == 252


def test_a_run_of_only_failures_says_so_and_why(run_inline, toy, tmp_path):
    toy.add('[methods.broken]\nfunction = "toy_means:broken"')
    with suppress(RaysimError):
        run_inline(toy, out=tmp_path / "run", methods=["broken"], reps=2)
    html = Path(write_report(tmp_path / "run")).read_text()
    assert "Every replication failed" in html
    assert "undefined_name" in html


def test_a_report_that_fails_does_not_fail_the_run(tmp_path):
    stored(tmp_path, {}, reps=2)
    (tmp_path / "report.html").mkdir()
    assert write_report(tmp_path).startswith("not written (Can't write")


@pytest.mark.slow
def test_a_run_in_s3_gets_its_report_there(run_inline, toy):
    with s3_server() as s3:
        run = run_inline(toy, out=f"{s3.url}/run", reps=3, set={"n": 10}, methods=["mean"])
        assert write_report(run.location) == f"{s3.url}/run/report.html"
        assert b"6 ran and none failed" in run.store.folder.read("report.html")
