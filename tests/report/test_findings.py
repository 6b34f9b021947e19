"""What a report says is so."""

import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import raysim
from benchmarks.null_effects import named_effects, null_study, stored
from benchmarks.report_scale import synthetic, with_estimates
from raysim import Estimate, NotConverged
from raysim.analysis.results import Caveat

DOCS = Path(__file__).parents[2] / "docs"


def location(cell, rng):
    return rng.standard_t(cell.tails, cell.n), {"mu": 0.0}


def mean(data):
    return {"mu": data.mean()}


def trimmed(data):
    return {"mu": stats.trim_mean(data, 0.2)}


def fragile(data, rng):
    """The mean with extra noise, so always worse. It never converges in the hardest cells."""
    if len(data) == 20 or rng.random() < 0.1:
        raise NotConverged("The Hessian is singular")
    return {"mu": Estimate(data.mean() + rng.normal() * 0.5 / len(data) ** 0.5)}


def drawing(page, name, folder, show=None):
    page.export(name, folder / "figure.svg", show)
    return ET.parse(folder / "figure.svg").getroot()


def marks(svg, kind):
    groups = (node for node in svg.iter() if f"mark-{kind} role-mark" in node.get("class", ""))
    return [mark for group in groups for mark in group]


@pytest.mark.slow
def test_a_factor_without_an_effect_is_not_named(run_inline, tmp_path):
    factors = {"n": [20, 50, 100], "tails": [30, 8, 4], "unused": ["a", "b", "c"]}
    study = {"seed": 1, "reps": 100, "generator": location, "factors": factors}
    run = run_inline(study | {"methods": {"mean": mean, "trimmed": trimmed}}, out=tmp_path)
    named = named_effects(run)
    assert not named["Bias, mu"]
    assert "n" in named["RMSE, mu"]
    assert "Unused" not in str(named)


@pytest.mark.slow
def test_null_studies_seldom_name_an_effect_even_with_an_anova_of_their_own(tmp_path):
    own = {"anova": {"formula": "a * b + c"}}
    runs = (null_study(tmp_path / str(k), k, reps=20, **own if k % 2 else {}) for k in range(8))
    assert sum(any(named_effects(run).values()) for run in runs) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("source", ["manual", "init"])
def test_the_example_names_n_tails_and_the_method(run_inline, tmp_path, source):
    if source == "init":
        raysim.init(out=tmp_path)
    else:
        page = (DOCS / "study-files.md").read_text()
        for name, text in re.findall(r"`([\w.]+)`:\n\n```\w*\n(.*?)```", page, re.S):
            (tmp_path / name).write_text(text)
    named = named_effects(run_inline(tmp_path / "study.toml", out=tmp_path / "run"))
    assert named["RMSE, mu"] >= {"n", "Tails", "Method"}
    assert not named["Bias, mu"]


@pytest.mark.slow
def test_a_method_that_fails_in_hard_cells_gains_nothing_by_it(run_inline, tmp_path):
    long = [f"skewed with 10% outliers and a {end} effect" for end in ("ceiling", "floor")]
    factors = {"n": [200, 10, 20], "tails": {long[0]: 30, long[1]: 20}}
    study = {"seed": 7, "reps": 150, "generator": location, "factors": factors}
    run = run_inline(study | {"methods": {"mean": mean, "fragile": fragile}}, out=tmp_path / "run")
    page = run.page()
    rmse = page.table("methods", numbers=True).query("Outcome == 'RMSE, mu'").set_index("Method")
    assert list(rmse["Cells"]) == [4, 4]
    assert rmse.loc["fragile", "Mean over cells"] > rmse.loc["mean", "Mean over cells"]

    # One line for the mean, two for `fragile`, and one for each factor's steps.
    assert len(marks(drawing(page, "nested-loop", tmp_path), "line")) == 1 + 2 + 2
    panels = drawing(page, "rmse", tmp_path, {"method": "fragile"})
    assert not [line for line in marks(panels, "line") if "L" in line.get("d")]
    assert all(label in " ".join(panels.itertext()) for label in long)


def test_a_wild_method_or_interval_leaves_the_zip_plots_readable(tmp_path):
    values = np.random.default_rng(0).normal(size=(50, 2)) * [1, 1e9]
    values[0, 0] = 1e9
    run = stored(tmp_path / "run", {}, ["tame", "wild"], values, se=np.tile([1, 1e9], 50))
    rules = marks(drawing(run.page(), "zip", tmp_path), "rule")
    widths = [abs(float(rule.get("x2"))) for rule in rules if rule.get("y2") == "0"]
    assert sum(width > 20 for width in widths) >= 99


def test_the_figure_rmse_opens_on_an_rmse(tmp_path):
    run = raysim.open_run(synthetic(tmp_path, (2,), 3))
    assert set(run.page().chart("rmse").data["outcome"]) == {"RMSE, a"}


def test_a_page_of_many_parameters_says_what_it_leaves_out(tmp_path):
    run = raysim.open_run(with_estimates(tmp_path, (2,), 60, 3))
    html = Path(run.report()).read_text()
    assert "20 of the 60 named parameters" in html
    assert "slope[19]" in html
    assert "slope[20]" not in html
    with pytest.warns(Caveat, match="24 of 60 parameters"):
        assert len(run.headline().wide()) == 48


def test_a_page_of_many_cells_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr("raysim.report.extent.MOST_VALUES", 1000)
    monkeypatch.setattr("raysim.report.extent.MOST_ANALYSED", 1000)
    run = raysim.open_run(with_estimates(tmp_path, (40, 5), 1, 30))
    html = Path(run.report()).read_text()
    assert "effects and means are of 105 of the 200 cells" in html
    assert "by cell are of 30 of the 200 cells, those with factor 1 1, 9, 17, 25, 33 and 40" in html
    assert re.search(r"Bias, slope\[0\]</td><td>Factor 1 \(", html)
    assert len(run.page().table("summary")) == 400
