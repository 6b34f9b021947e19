"""The ANOVA against Monte Carlo error, beside dense matrices, SciPy's tests and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import linalg, stats
from statsmodels.stats.multitest import multipletests

from raysim.errors import RaysimError
from raysim.workflows.results.analyse import open_results

pytestmark = pytest.mark.filterwarnings("ignore::raysim.analysis.results.Caveat")


def frame(values):
    """From an array of parameters × a × b × replications × methods."""
    names = ["parameter", "a", "b", "rep", "method"]
    index = pd.MultiIndex.from_product(map(range, values.shape), names=names)
    return pd.DataFrame({"estimate": values.ravel(), "se": 1.0}, index).reset_index()


def noise(shape, common=False, seed=0):
    """Skewed errors, most of which the methods share."""
    rng = np.random.default_rng(seed)
    shared = rng.exponential(size=(shape[0], 1 if common else shape[1], *shape[2:4], 1)) - 1
    return shared + (rng.exponential(size=shape) - 1) / 2


def anova(rows, outcome="bias", common=(), **options):
    truth = dict.fromkeys(map(str, rows["parameter"].unique()), 0)
    results = open_results(rows, factors=["a", "b"], truth=truth, common=common)
    return results.anova(outcome, **options).query("term != 'Residuals'")


def test_two_independent_cells_give_welchs_test():
    values = noise((1, 2, 1, 12, 1)) * np.array([1, 5]).reshape(2, 1, 1, 1)
    rows = frame(values).query("a == 0 or rep < 8")
    expected = stats.ttest_ind(*(x for _, x in rows.groupby("a")["estimate"]), equal_var=False)
    test = anova(rows).iloc[0]
    assert_allclose([test["F"], test["p"]], [expected.statistic**2, expected.pvalue], 1e-3)


def test_two_methods_give_the_paired_t_test():
    values = noise((1, 1, 1, 15, 2)) + np.array([0, 0.8])
    expected = stats.ttest_rel(*values.reshape(-1, 2).T)
    test = anova(frame(values)).iloc[0]
    assert_allclose([test["F"], test["p"]], [expected.statistic**2, expected.pvalue], 1e-3)


@pytest.mark.parametrize("common", [(), ("a",), ("a", "b")])
@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize("outcome", ["bias", "rmse"])
def test_the_error_is_the_trace_of_projection_times_covariance(outcome, gap, common):
    reps, scales = 9, np.array([1, 2, 6]).reshape(3, 1, 1)
    rows = frame(noise((1, 4, 3, reps, 2), bool(common)) * scales)
    rows = rows.query("not (a == 0 and b == 0 and method == 1)") if gap else rows
    wide = rows.pivot_table("estimate", ["a", "b", "method"], "rep")
    cells, errors = wide.index.to_frame(index=False), wide.to_numpy()
    if outcome == "bias":
        y, covariance = errors.mean(axis=1), np.cov(errors) / reps
    else:
        without = [np.delete(errors**2, rep, axis=1).mean(axis=1) ** 0.5 for rep in range(reps)]
        y, covariance = (errors**2).mean(axis=1) ** 0.5, np.cov(without, rowvar=False) * (reps - 1)
    for name in {"a", "b"} - set(common):
        covariance *= np.equal.outer(*[cells[name].to_numpy()] * 2)

    def projection(terms):
        formula = " + ".join(":".join(f"C({name})" for name in term.split(":")) for term in terms)
        basis = linalg.orth(smf.ols(f"y ~ {formula}", cells.assign(y=y)).exog)
        return basis @ basis.T

    table = anova(rows, outcome, common).set_index("term")
    assert len(table) == 6
    for term, test in table.iterrows():
        others = [t for t in table.index if not set(term.split(":")) <= set(t.split(":"))]
        own = projection([*others, term]) - projection(others)
        expected = [y @ own @ y, np.trace(own @ covariance)]
        assert_allclose(test[["sum_sq", "error_sum_sq"]].astype(float), expected, 1e-8)


@pytest.mark.parametrize("gap", [False, True])
def test_the_far_tail_holds_when_one_cell_has_most_of_the_variance(gap):
    rng = np.random.default_rng(1)
    sds = np.array([3.3] + [1.0] * 11)
    values = stats.zscore(rng.normal(size=(1, 12, 2, 2000, 1)), axis=3, ddof=1)
    values = values * sds.reshape(-1, 1, 1, 1) * np.sqrt(2000)
    values[0, 0] += 10
    rows = frame(values).query("b == 0 or a > 0") if gap else frame(values).query("b == 0")
    test = anova(rows, formula="a", error="monte-carlo").iloc[0]
    counts = np.where(np.arange(12) > 0, 1 + gap, 1)
    means = rng.normal(size=(400_000, 12)) * sds / np.sqrt(counts)
    centred = means - np.average(means, axis=1, weights=counts, keepdims=True)
    simulated = np.mean(centred**2 @ counts > test["sum_sq"])
    assert 0.8 * simulated < test["p"] < 1.6 * simulated < 0.01


@pytest.mark.parametrize(
    ("reps", "outcomes", "scales"),
    [(4, ["rmse", "coverage"], 1), (60, ["bias"], np.array([1, 8]).reshape(2, 1, 1))],
    ids=["few replications", "unequal variances"],
)
def test_noise_is_seldom_significant(reps, outcomes, scales):
    table = anova(frame(noise((60, 12, 2, reps, 2), common=True) * scales), outcomes, ["a"])
    assert (table["p"] < 0.05).groupby(table["outcome"]).mean().max() < 0.07
    assert_allclose(table["p_adjusted"], multipletests(table["p"], method="holm")[1])


def test_an_effect_is_found_where_the_residual_has_one_degree_of_freedom():
    values = noise((1, 2, 2, 400, 2))
    values[0, 1, 1, :, 1] += 2
    assert (anova(frame(values))["p_adjusted"] < 1e-4).all()
    residual = anova(frame(values), error="residual")
    assert (residual["p"] > 0.05).all()


def test_rounding_and_rates_of_zero_and_one_are_no_evidence():
    values = noise((1, 2, 1, 50, 1)).repeat(2, axis=-1) * [1, 1 + 1e-15]
    assert anova(frame(values)).set_index("term").loc["method", "p"] == 1
    values = np.array([0.0, 0.1, 9, 9.1]).reshape(1, 2, 1, 2, 1)
    assert anova(frame(values), "coverage")["p"].item() > 0.1


def test_a_cell_that_nearly_always_failed_hides_nothing():
    values = noise((1, 3, 2, 500, 1)) + np.array([0, 0, 0.4]).reshape(3, 1, 1, 1)
    rows = frame(values).query("a + b > 0 or rep < 2")
    assert anova(rows).set_index("term").loc["a", "p"] < 1e-4


def test_one_replication_has_no_monte_carlo_error():
    rows = frame(noise((1, 3, 3, 1, 1)))
    assert "p_adjusted" not in anova(rows)
    with pytest.raises(RaysimError, match="two or more replications"):
        anova(rows, error="monte-carlo")
