import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from raysim.analysis import pairing
from raysim.analysis.measures import catalogue
from raysim.analysis.results import Caveat
from raysim.analysis.sample_size import spreads
from raysim.workflows.results.analyse import open_results

MISIM = Path(__file__).parents[3] / "shared" / "data" / "rsimsum_MIsim.csv"


def by_hand(estimate, se, truth):
    """Each measure and its MCSE, with a jackknife that really leaves each replication out."""
    n, error, z = len(estimate), estimate - truth, stats.norm.ppf(0.975)

    def mean(x):
        return x.mean(), stats.sem(x)

    def rate(x):
        return x.mean(), np.sqrt(x.mean() * (1 - x.mean()) / n)

    def jackknife(statistic):
        without = [statistic(np.arange(n) != i) for i in range(n)]
        return statistic(np.ones(n, bool)), np.sqrt((n - 1) * np.var(without))

    rmse, model_se = np.sqrt(np.mean(error**2)), np.sqrt(np.mean(se**2))
    return {
        "mean_estimate": mean(estimate),
        "bias": mean(error),
        "relative_bias": mean(error / truth),
        "mse": mean(error**2),
        "rmse": (rmse, stats.sem(error**2) / (2 * rmse)),
        "empirical_se": jackknife(lambda kept: error[kept].std(ddof=1)),
        "model_se": (model_se, np.sqrt(np.var(se**2, ddof=1) / (4 * n * model_se**2))),
        "model_se_error": jackknife(
            lambda kept: np.sqrt(np.mean(se[kept] ** 2)) / error[kept].std(ddof=1) - 1
        ),
        "coverage": rate(abs(error) <= z * se),
        "interval_width": mean(2 * z * se),
        "rejection": rate(abs(estimate) > z * se),
        "convergence": (1, 0),
    }


def assert_as_by_hand(rows, truth):
    summary = open_results(rows, truth=truth).summary().set_index("method")
    for method, own in rows.groupby("method"):
        for name, expected in by_hand(
            own["estimate"].to_numpy(), own["se"].to_numpy(), truth
        ).items():
            found = summary.loc[method, [name, f"{name}_mcse", f"{name}_n"]].to_numpy(float)
            assert_allclose(found, [*expected, len(own)], 1e-8, err_msg=name)


def simulated(cells, reps, seed=0, common=False):
    """Two methods on the same heavy-tailed data, at two levels of `scale`."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_t(10, (cells, 1 if common else 2, reps, 1))
    shape = (cells, 2, reps, 2)
    error = np.array([1, 1.5])[:, None, None] * (noise + rng.normal([0, 0.2], 0.4, shape))
    index = pd.MultiIndex.from_product(
        [range(cells), [1, 1.5], range(reps), ["a", "b"]], names=["cell", "scale", "rep", "method"]
    )
    se = np.sqrt(rng.chisquare(20, shape) / 20) + 0.1 * abs(error)
    return pd.DataFrame({"estimate": 2 + error.ravel(), "se": se.ravel()}, index).reset_index()


@pytest.mark.skipif(not MISIM.exists(), reason="needs rsimsum's MIsim data")
def test_measures_on_misim():
    assert_as_by_hand(pd.read_csv(MISIM).rename(columns={"dataset": "rep", "b": "estimate"}), 0.5)


def test_measures_of_estimates():
    assert_as_by_hand(simulated(1, 40).query("scale == 1").drop(columns=["cell", "scale"]), 2)


@pytest.mark.parametrize(
    ("options", "common"),
    [({}, []), ({"versus": "a"}, []), ({"by": "cell"}, ["scale"])],
    ids=["cells", "paired", "pooled over common random numbers"],
)
def test_each_mcse_is_within_a_tenth_of_the_real_spread(options, common):
    rows = simulated(1000, 150, common=bool(common))
    rows = rows if common else rows.query("scale == 1")
    rows = rows.assign(
        error_x=rows["estimate"] - 2, mse_x=rows["se"] ** 2, cover_x=rows["se"].clip(upper=1)
    )
    results = open_results(rows, factors=["cell", "scale"], truth=2, common=common)
    summary = results.summary(long=True, **options).query(
        "method == 'b' and measure != 'convergence'"
    )
    measures = summary.groupby("measure")
    ratios = measures["mcse"].agg(lambda mcse: np.sqrt(np.mean(mcse**2))) / measures["value"].std()
    assert len(ratios) == 15
    assert ratios.between(0.9, 1.1).all(), ratios


def test_metric_names_carry_their_meaning():
    rng = np.random.default_rng(1)
    error, mse, cover, time = rng.uniform(size=(4, 30))
    rows = pd.DataFrame(
        {"rep": range(30), "error_1": error, "mse_1": mse, "cover_1": cover, "time": 1e9 + time}
    )
    found = open_results(rows).summary(long=True).set_index("measure")[["value", "mcse"]]
    of_mean, rmse = np.sqrt(np.sum(error**2) / 29), np.sqrt(mse.mean())
    assert_allclose(found.loc["bias_1"], [error.mean(), stats.sem(error)])
    assert_allclose(found.loc["rmse_1"], [rmse, stats.sem(mse) / (2 * rmse)])
    assert_allclose(
        found.loc["rmse_of_mean_1"], [of_mean, stats.sem(error**2) * 30 / 29 / (2 * of_mean)]
    )
    assert_allclose(found.loc["coverage_1"], [cover.mean(), stats.sem(cover)])
    assert_allclose(found.loc["time"], [1e9 + time.mean(), stats.sem(time)], 1e-5)


def test_pooling_weighs_cells_equally_whatever_their_counts():
    rows = simulated(3, 40).query("cell > 0 or rep < 10")
    results = open_results(rows, factors=["cell", "scale"], truth=2)
    cells = results.summary().groupby(["scale", "method"])
    pooled = results.summary("scale")
    assert list(pooled["reps"]) == [90] * 4
    for name in ["bias", "rmse", "empirical_se", "coverage"]:
        assert_allclose(pooled[name], cells[name].mean())
        assert_allclose(pooled[f"{name}_mcse"], cells[f"{name}_mcse"].agg(np.linalg.norm) / 3)


@pytest.mark.parametrize("at_once", [10**6, 50])
def test_methods_are_compared_by_paired_differences(monkeypatch, at_once):
    monkeypatch.setattr(pairing, "MOST_SUMS_AT_ONCE", at_once)
    rows = simulated(2, 30)
    third = rows.query("method == 'b'").assign(method="c", estimate=lambda rows: rows["se"])
    rows = pd.concat([rows, third])
    found = open_results(rows, factors=["cell", "scale"], truth=2).summary(
        versus="a", measures=["bias", "mse"]
    )
    errors = rows.pivot_table("estimate", ["cell", "scale", "rep"], "method") - 2
    for method, (name, power) in itertools.product("bc", [("bias", 1), ("mse", 2)]):
        differences = (errors[method] ** power - errors["a"] ** power).groupby(["cell", "scale"])
        own = found[found["method"] == method]
        assert_allclose(own[name], differences.mean())
        assert_allclose(own[f"{name}_mcse"], differences.sem())


def test_a_failure_is_dropped_for_its_method_or_for_all():
    rows = pd.DataFrame(
        {"rep": [1, 2, 3] * 2, "method": list("aaabbb"), "estimate": [1, 2, 9, 3, 4, np.nan]}
    )
    results = open_results(rows, truth=0)
    own, every = results.summary(), results.summary(drop="all")
    assert own[["bias", "reps", "failed"]].to_numpy().tolist() == [[4, 3, 0], [3.5, 2, 1]]
    assert every[["bias", "reps", "failed", "dropped"]].to_numpy().tolist() == [
        [1.5, 2, 0, 1],
        [3.5, 2, 1, 0],
    ]
    assert_allclose(every["convergence"], [1, 2 / 3])


def test_a_cell_of_failures_keeps_its_row_and_is_named_when_pooling():
    rows = pd.DataFrame({"n": [1, 1, 2, 2], "rep": [1, 2] * 2, "y": [1, 3, np.nan, np.nan]})
    results = open_results(rows, factors="n")
    assert results.summary()[["n", "reps", "failed", "y_n"]].to_numpy().tolist() == [
        [1, 2, 0, 2],
        [2, 0, 2, 0],
    ]
    with pytest.warns(Caveat, match="n=2"):
        assert results.summary(by=[])["y"].item() == 2


def test_infinite_values_and_single_replications_have_no_mcse():
    rows = pd.DataFrame({"n": [1, 1, 1, 2], "rep": [1, 2, 3, 1], "estimate": [1, np.inf, 2, 5]})
    summary = open_results(rows, factors="n", truth=0).summary()
    assert list(summary["bias"]) == [np.inf, 5]
    assert summary["bias_mcse"].isna().all()


def test_a_pilot_of_a_rate_never_promises_no_error():
    rows = pd.DataFrame({"rep": range(16), "estimate": np.linspace(-1, 1, 16), "se": 5.0, "hit": 1})
    with open_results(rows, truth=0).results() as results:
        known = catalogue(results)
        for rate in ["coverage", "hit"]:
            assert spreads(results, known[rate])["variance"].item() == pytest.approx(0.9 * 0.1)
        found, errors = spreads(results, known["rmse"]).iloc[0], rows["estimate"]
        assert spreads(results, known["bias"])["variance"].item() == pytest.approx(errors.var())
        assert found["skewness"] == pytest.approx(stats.skew(errors**2))
        assert found["kurtosis"] == pytest.approx(stats.kurtosis(errors**2, fisher=False))


def test_methods_are_averaged_over_the_cells_that_all_have():
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product([[1, 2, 3], [1, 2], range(5), list("abc")])
    rows = index.to_frame(index=False, name=["n", "k", "rep", "method"])
    rows["y"] = rng.normal(rows["n"] * 10)
    rows.loc[(rows["method"] == "c") & (rows["n"] == 3), "y"] = np.nan
    results, common = open_results(rows, factors=["n", "k"]), rows.query("n < 3")
    means = common.groupby("method")["y"].mean()
    with pytest.warns(Caveat) as caught:
        pooled, paired, by_n = (
            results.summary(by, measures="y", versus=versus)
            for by, versus in [([], None), ([], "a"), ("n", None)]
        )
    assert "cells that all of them have" in " ".join(str(w.message) for w in caught)
    np.testing.assert_allclose(pooled["y"], means)
    assert list(pooled["reps"]) == [20] * 3
    np.testing.assert_allclose(paired["y"], (means - means["a"])[1:])
    np.testing.assert_allclose(by_n["y"], rows.groupby(["n", "method"])["y"].mean())


@pytest.mark.filterwarnings("ignore::raysim.analysis.results.Caveat")
def test_methods_without_a_common_cell_have_no_means_but_are_paired_with_a_third():
    cells = [(1, "a"), (1, "b"), (2, "a"), (2, "c")]
    rows = pd.DataFrame(
        [(*c, r, c[0] + r) for c in cells for r in (1, 2)], columns=["n", "method", "rep", "y"]
    )
    results = open_results(rows, factors="n")
    assert "y" not in results.summary([], measures="y")
    assert list(results.summary([], measures="y", versus="a")["y"]) == [0, 0]


def test_methods_that_agree_but_for_rounding_differ_by_zero():
    rows = simulated(2, 30).query("method == 'a'")
    rows = pd.concat([rows, rows.assign(method="b", estimate=rows["estimate"] * 3.3 / 3.3 + 4e-16)])
    results = open_results(rows, factors=["cell", "scale"], truth=2)
    found = results.summary([], versus="a", measures=["bias", "rmse"])
    assert not found[["bias", "bias_mcse", "rmse", "rmse_mcse"]].to_numpy().any()


def test_the_cell_that_costs_a_mean_its_mcse_is_named():
    rows = simulated(2, 30).query("method == 'a' and (cell == 0 or scale == 1 or rep == 0)")
    with pytest.warns(Caveat, match=r"no MCSE.*\(cell=1, scale=1.5, method=a\)\.$"):
        found = open_results(rows, factors=["cell", "scale"], truth=2).summary([], measures="bias")
    assert found["bias_mcse"].isna().all()
