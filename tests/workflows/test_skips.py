import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from typer.testing import CliRunner

from raysim.cli.skips import app
from raysim.errors import RaysimError
from raysim.irt.attempts.skipping import Chains
from raysim.workflows.skips import Skips, skips

REFERENCE = Path(__file__).parents[1] / "reference" / "attempts"


@pytest.fixture(scope="module")
def log():
    """A long test, so that the estimates are near the true abilities and difficulties."""
    rng = np.random.default_rng(3)
    person, item = np.indices((600, 60)).reshape(2, -1)
    theta, b = rng.standard_normal(600)[person], rng.standard_normal(60)[item]
    required = rng.random(len(item)) < 0.4
    skipped = ~required & (rng.random(len(item)) < expit(-1 - 0.6 * theta + 0.4 * b))
    correct = np.where(skipped, np.nan, rng.random(len(item)) < expit(1.5 * (theta - b)))
    columns = {"person": person, "item": item, "correct": correct, "required": required}
    return pd.DataFrame(columns | {"theta": theta, "b": b})


@pytest.mark.parametrize("name", ["B1", "B2"])
def test_diagnostics_match_coda(name):
    coda = json.loads((REFERENCE / "coda.json").read_text())[name]
    draws = pd.read_csv(REFERENCE / "chains.csv")[["B1", "B2"]].to_numpy().reshape(4, -1, 2)
    result = Skips(Chains(("B1", "B2"), draws), True, 1000, {})
    summary = result.summary.set_index("parameter").loc[name]
    for figure in ("mean", "sd", "mcse", "lower", "upper", "r_hat", "r_hat_upper", "ess"):
        assert summary[figure] == pytest.approx(coda[figure], rel=1e-8)
    path = result.shrink_factors().query("parameter == @name")
    assert path["iteration"].tolist() == coda["last_iteration"]
    np.testing.assert_allclose(
        path[["r_hat", "r_hat_upper"]], np.array(coda["shrink"], float), 1e-8
    )
    found = result.autocorrelations().query("parameter == @name and lag <= 20")["autocorrelation"]
    np.testing.assert_allclose(found, np.ravel(coda["autocorrelation"]), atol=1e-8)


def test_a_log_gives_the_regression_on_its_free_rows(log):
    result = skips(log, iterations=3000)
    free = log[~log.required]
    oracle = sm.Logit(free.correct.isna(), sm.add_constant(free[["theta", "b"]])).fit(disp=0)
    assert result.converged
    assert (result.n_rows, result.dropped) == (
        len(free),
        {"that were required": log.required.sum()},
    )
    np.testing.assert_allclose(result.summary["mean"], oracle.params, atol=0.07)
    np.testing.assert_allclose(result.summary["sd"], oracle.bse, rtol=0.15)


def test_chains_that_never_move_are_reported():
    stuck = Skips(Chains(("B1", "B2"), np.zeros((4, 200, 2))), True, 1000, {})
    assert not stuck.converged
    assert stuck.summary["ess"].tolist() == [0, 0]
    assert "have not converged" in stuck.report().html()


def test_what_cannot_be_sampled_says_why(log):
    with pytest.raises(RaysimError, match=r"no skips.*--skipped"):
        skips(log.dropna())
    with pytest.raises(RaysimError, match="both skips and answers"):
        skips(log.assign(required=log.correct.notna()))
    with pytest.raises(RaysimError, match="Name its file"):
        skips(gap="1h")
    with pytest.raises(RaysimError, match="--chains must be from 2"):
        skips(chains=1)


def test_the_papers_four_figures_hold_their_diagnostics():
    result = skips(iterations=400)
    charts = result.charts()
    assert list(charts) == [
        f"{kind}-{name}"
        for kind in ("gelman-rubin-brooks", "autocorrelation")
        for name in ("b1", "b2")
    ]
    lines = charts["gelman-rubin-brooks-b2"].layer[1].data
    last = lines.loc[lines["iteration"] == 400].groupby("line", sort=False)["factor"].last()
    assert last.tolist() == result.summary.loc[1, ["r_hat", "r_hat_upper"]].tolist()
    assert set(charts["autocorrelation-b1"].data["parameter"]) == {"B1"}


def test_the_command_reads_flags_and_writes_its_files(log, tmp_path):
    file, page, draws = (tmp_path / name for name in ("log.csv", "skips.html", "draws.csv"))
    words = log.correct.map({0: "miss", 1: "hit"}).fillna("passed")
    log.assign(correct=words).rename(columns={"person": "who"})[:6000].to_csv(file, index=False)
    flags = "--id who --right hit --wrong miss --skipped passed --iterations 400 --format json"
    arguments = [str(file), *flags.split(), "--out", str(page), "--draws", str(draws)]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    means = {row["parameter"]: row["mean"] for row in json.loads(done.stdout)}
    assert means == pytest.approx(pd.read_csv(draws)[["B0", "B1", "B2"]].mean().to_dict())
    assert "rows that were required" in done.stderr
    assert "Gelman-Rubin-Brooks plot of B0" in page.read_text()
