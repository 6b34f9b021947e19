"""Figures and tables as they leave their page."""

import xml.etree.ElementTree as ET

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raysim
from benchmarks.synthetic_run import write_run
from raysim.analysis.results import Caveat
from raysim.errors import RaysimError
from tests.pdflatex import faults, tables_of

FACTORS = {"n_persons": [1000, 200, 500], "tails": ["normal", "heavy"]}
METHODS = ["mean", "θ̂ trimmed"]


def stored(path, sd, seed=0, reps=100):
    """Both methods estimate `mu` and `tau` from the same noise, of which `sd(rows)` is the size."""
    rng = np.random.default_rng(seed)
    keys = {**FACTORS, "rep": range(1, reps + 1), "method": METHODS}
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(False)
    noise = 0.8 * rng.normal(size=len(rows) // 2).repeat(2) + 0.6 * rng.normal(size=len(rows))
    estimates = rows.assign(truth=1.0, estimate=1 + sd(rows) * noise, se=1.0)
    estimates = pd.concat([estimates.assign(parameter=name) for name in ("mu", "tau")])
    replications = rows.assign(status="ok", seconds=0.1, message=None, error_x=noise)
    chunks = [(replications, estimates)]
    return raysim.open_run(write_run(path, chunks, factors=FACTORS, methods=METHODS, reps=reps))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def sd(rows):
        return np.where((rows["tails"] == "heavy") == (rows["method"] == "mean"), 1.5, 1.0)

    return stored(tmp_path_factory.mktemp("run"), sd)


@pytest.fixture(scope="module")
def page(run):
    return run.page()


def test_the_page_says_where_each_method_is_better(page):
    found = page.table("reversals", {"outcome": "RMSE, mu"}).set_index("Finding")["Where"]
    assert found.to_dict() == {
        "mean is better than θ̂ trimmed": "with tails normal",
        "θ̂ trimmed is better than mean": "with tails heavy",
    }
    assert "The better method depends on the condition" in page.html()


@pytest.mark.parametrize("worse", [1.0, 1.5])
def test_it_says_no_such_thing_of_equal_methods_or_of_one_that_is_always_better(tmp_path, worse):
    run = stored(tmp_path, lambda rows: np.where(rows["method"] == "mean", worse, 1.0))
    assert "reversals" not in run.page().exhibits()


def test_a_figure_has_the_methods_together_its_numbers_in_order_and_its_choices(page, tmp_path):
    show = {"measure": "rmse", "parameter": "tau", "tails": "heavy"}
    page.export("rmse", tmp_path / "figure.svg", show)
    texts = list(ET.parse(tmp_path / "figure.svg").getroot().itertext())
    assert "Outcome: RMSE, tau. Tails: heavy." in texts
    assert [text for text in texts if text in ("200", "500", "1000")] == ["200", "500", "1000"]
    assert set(METHODS) < set(texts)
    assert "normal" not in texts
    with pytest.raises(RaysimError, match="shows one outcome"):
        page.chart("rmse", {"measure": "rmse"})


def test_methods_across_columns_hold_the_numbers_of_the_summary(run, page):
    expected = run.summary(measures="rmse", parameters="mu").query("n_persons != 500")
    show, shape = (
        {"parameter": "mu", "n_persons": "200,1000"},
        {"columns": "rmse", "across": "method"},
    )
    exact = page.table("summary-of-estimates", show, numbers=True, **shape)
    bare = page.table("summary-of-estimates", show, mcse=False, **shape)
    wide = run.summary(measures="rmse", parameters="mu", across="method")
    wide = wide[wide["", "n_persons"] != 500]
    assert exact.columns[:2].tolist() == [("", "Number of persons"), ("", "Tails")]
    for method, own in expected.groupby("method"):
        assert (
            exact["RMSE", method].tolist() == wide["rmse", method].tolist() == own["rmse"].tolist()
        )
        assert exact["RMSE (MCSE)", method].tolist() == own["rmse_mcse"].tolist()
        assert bare["RMSE", method].tolist() == own["rmse"].map("{:.3f}".format).tolist()
    assert f"{expected['rmse_mcse'].max():.2g} (RMSE)" in bare.attrs["note"]


def test_a_measure_of_one_estimand_can_be_a_column(run, page):
    table = page.table("summary", columns=["bias_x"], numbers=True)
    assert table["Bias, x"].tolist() == run.summary(measures="bias_x")["bias_x"].tolist()


def test_alpha_sets_tests_and_the_intervals_that_come_from_standard_errors(run):
    rows = run.sql("FROM estimates WHERE parameter = 'mu' AND method = 'mean'")
    critical = stats.norm.isf(0.1)
    found = run.summary([], methods="mean", parameters="mu", alpha=0.2).iloc[-1]
    assert found["rejection"] == pytest.approx((rows["estimate"].abs() > critical).mean())
    assert found["coverage"] == pytest.approx(((rows["estimate"] - 1).abs() < critical).mean())
    assert "α = 0.2" in run.page(alpha=0.2).table("summary").attrs["note"]


def test_alpha_applies_to_p_values_and_leaves_a_methods_own_intervals():
    rows = pd.DataFrame(
        {"rep": range(4), "estimate": 1.0, "lower": 0.5, "upper": 2, "p": [0.005, 0.03, 0.04, 0.5]}
    )
    with pytest.warns(Caveat, match="taken as 99% intervals"):
        found = raysim.open_results(rows, truth=1).summary(alpha=0.01).iloc[0]
    assert found[["rejection", "interval_width"]].tolist() == [0.25, 1.5]


def test_an_export_never_replaces_data_that_was_read(page, tmp_path):
    (data := tmp_path / "data.csv").write_text("estimate\n1\n2\n")
    raysim.open_results(data, truth=0)
    with pytest.raises(RaysimError, match="would replace"):
        page.export("summary", data)
    assert data.read_text() == "estimate\n1\n2\n"


@pytest.mark.slow
def test_every_table_of_every_page_compiles_and_fits(page, run_inline, tmp_path):
    levels = {"n_persons": [100, 200], "proportion": [0.5, 1], "n_items": [5]}
    run = run_inline("multi-attempt", out=tmp_path / "run", reps=2, set=levels)
    pages = [page, run.page(), raysim.skips(iterations=400).report()]
    tables = [table for each in pages for table in tables_of(each, tmp_path)]
    for across in "method", "n_persons", ["method", "tails"]:
        page.export("summary", tmp_path / "t.tex", across=across, caption="50% of θ & more")
        tables.append((tmp_path / "t.tex").read_text())
    assert faults(tables, tmp_path) == []
