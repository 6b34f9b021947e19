import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

from raysim.analysis.results import Caveat
from raysim.errors import RaysimError
from raysim.workflows.results.analyse import open_results

AOV = Path(__file__).parent / "aov"
FACTORS = ["a", "b", "c"]

pytestmark = pytest.mark.filterwarnings("error::raysim.analysis.results.Caveat")


def factorial(reps=3, share=1.0):
    rng = np.random.default_rng(0)
    levels = itertools.product([0.2, 0.4, 1.0], ["low", "high"], [5, 15, 30, 60], range(reps))
    rows = pd.DataFrame(levels, columns=[*FACTORS, "rep"])
    rows["x"] = rng.normal(3, 0.5, len(rows)) + rows["a"]
    rows["y"] = rng.normal(rows["a"] * (rows["b"] == "low") + rows["x"] / 2 + rows["c"] / 50)
    return rows.sample(frac=share, random_state=1)


def assert_as_statsmodels(table, rows, formula, type):
    coded = formula
    for name in FACTORS:
        coded = coded.replace(name, f"C({name}, Sum)")
    expected = sm.stats.anova_lm(smf.ols(f"y ~ {coded}", rows).fit(), typ=type)
    expected.index = expected.index.str.replace(r"C\((\w), Sum\)", r"\1", regex=True)
    expected = expected.rename(index={"Residual": "Residuals"}).loc[table["term"]]
    assert_allclose(
        table[["sum_sq", "df", "F", "p"]], expected[["sum_sq", "df", "F", "PR(>F)"]], 1e-8
    )
    squares, df = expected["sum_sq"].to_numpy(), expected["df"].to_numpy()
    total, error = rows["y"].var(ddof=0) * len(rows), squares[-1] / df[-1]
    assert_allclose(table["eta_sq"][:-1], (squares / total)[:-1], 1e-8)
    assert_allclose(table["partial_eta_sq"][:-1], (squares / (squares + squares[-1]))[:-1], 1e-8)
    assert_allclose(table["omega_sq"][:-1], ((squares - df * error) / (total + error))[:-1], 1e-8)


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize("share", [1.0, 0.8])
@pytest.mark.parametrize("formula", ["a*b*c", "a + b + a:b + x + a:x", "b + c + x + I(x ** 2)"])
def test_replications_match_statsmodels(formula, share, type):
    rows = factorial(reps=5, share=share)
    table = open_results(rows, factors=FACTORS).anova(
        "y", formula=formula, type=type, level="replication"
    )
    assert_as_statsmodels(table, rows, formula, type)


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize("formula", ["(a + b + c)**2", "c + a + b + a:b + x"])
@pytest.mark.parametrize("balanced", [True, False])
def test_cells_match_statsmodels(balanced, formula, type):
    rows = factorial()
    rows = rows if balanced else rows.query("not (a == 0.2 and b == 'low' and c == 5)")
    table = open_results(rows, factors=FACTORS).anova(formula=f"y ~ {formula}", type=type)
    assert_as_statsmodels(table, rows.groupby(FACTORS, as_index=False).mean(), formula, type)


def test_terms_stay_in_the_written_order():
    rows = factorial(share=0.8)
    table = open_results(rows, factors=FACTORS).anova(
        "y", formula="b + x + a + a:b + c", type=1, level="replication"
    )
    assert list(table["term"]) == ["b", "x", "a", "a:b", "c", "Residuals"]
    models = ["1", "b", "b + x", "b + x + C(a)", "b * C(a) + x", "b * C(a) + x + C(c)"]
    residuals = [smf.ols(f"y ~ {model}", rows).fit().ssr for model in models]
    assert_allclose(table["sum_sq"][:-1], -np.diff(residuals), 1e-8)


def test_a_nested_term_takes_the_degrees_of_freedom_of_its_missing_margin():
    rows = factorial(share=0.8)
    table = open_results(rows, factors=FACTORS).anova(
        "y", formula="a + a:c", type=1, level="replication"
    )
    assert_as_statsmodels(table, rows, "a + a:c", 1)


@pytest.mark.parametrize(
    ("case", "formula", "type"),
    [
        ("balanced", "size * shape * method", 1),
        ("unbalanced", "size * shape * method", 1),
        ("covariate", "size + x + method + size:method", 1),
        ("common", "size * shape * method", 1),
        ("type 2", "size * shape * method", 2),
        ("type 3", "size * shape * method", 3),
    ],
)
def test_methods_are_within_replications_as_in_r(case, formula, type):
    rows = pd.read_csv(AOV / "replications.csv")
    if case not in ("balanced", "common"):
        rows = rows.query("not (size == 10 and rep > 4) and not (shape == 'flat' and rep == 1)")
    results = open_results(rows, factors=["size", "shape"], common=["size"] * (case == "common"))
    table = results.anova("y", formula=formula, type=type, level="replication")
    expected = pd.read_csv(AOV / "tables.csv").query("case == @case")
    tests = expected.merge(table, on="term", suffixes=("_r", ""))
    assert len(tests) == table["F"].notna().sum() == expected["F"].notna().sum()
    for name in ["sum_sq", "df", "F", "p"]:
        assert_allclose(tests[name], tests[f"{name}_r"], 1e-8)
    corrected = tests.dropna(subset="p_gg_r")
    assert_allclose(corrected["p_gg"], corrected["p_gg_r"], 1e-8)


def test_a_replication_that_one_method_failed_is_left_out_and_counted():
    rows = pd.read_csv(AOV / "replications.csv")
    options = {"formula": "y ~ size * method", "level": "replication"}
    without = rows.query("not (size == 10 and shape == 'flat' and rep == 1)")
    expected = open_results(without, factors=["size", "shape"]).anova(**options)
    rows.loc[rows.index.difference(without.index)[0], "y"] = np.nan
    with pytest.warns(Caveat, match="1 of 42 replications"):
        table = open_results(rows, factors=["size", "shape"]).anova(**options)
    pd.testing.assert_frame_equal(table, expected)


def test_cells_that_share_data_are_not_silently_taken_as_independent():
    results = open_results(AOV / "replications.csv", factors=["size", "shape"], common="size")
    with pytest.warns(Caveat, match="share random numbers across size, method"):
        results.anova(formula="y ~ size + method")


def test_each_method_has_its_own_table_unless_the_formula_names_method():
    rows = pd.read_csv(AOV / "replications.csv")
    table = open_results(rows, factors=["size", "shape"]).anova(formula="y ~ size + shape")
    alone = open_results(rows.query("method == 'b'"), factors=["size", "shape"])
    assert list(table["method"].unique()) == ["a", "b", "c"]
    assert_allclose(table.query("method == 'b'")["F"], alone.anova(formula="y ~ size + shape")["F"])


def test_the_interval_inverts_the_noncentral_f():
    table = open_results(factorial(10), factors=FACTORS).anova(
        formula="y ~ a + c", level="replication"
    )
    test, residual_df = table.iloc[0], table["df"].iloc[-1]
    ends = test[["partial_eta_sq_lower", "partial_eta_sq_upper"]].to_numpy(float)
    noncentrality = ends / (1 - ends) * (test["df"] + residual_df + 1)
    assert_allclose(
        stats.ncf.cdf(test["F"], test["df"], residual_df, noncentrality), [0.975, 0.025]
    )


@pytest.mark.parametrize("effect", [1e2, 1e4, 1e7])
def test_a_huge_effect_has_an_interval_around_it(effect):
    rows = factorial().assign(y=lambda rows: rows["y"] + effect * rows["a"])
    test = open_results(rows, factors=FACTORS).anova(formula="y ~ a", level="replication").iloc[0]
    assert test["partial_eta_sq_lower"] <= test["partial_eta_sq"] <= test["partial_eta_sq_upper"]


def test_empty_cells_and_lost_terms_are_named():
    rows = factorial().assign(twice=lambda rows: 2 * rows["a"])
    rows.loc[(rows["a"] == 1) & (rows["b"] == "low"), "y"] = np.nan
    with pytest.warns(Caveat) as caught:
        table = open_results(rows, factors=FACTORS).anova(formula="y ~ a * b + twice", type=1)
    notes = " ".join(str(warning.message) for warning in caught)
    assert "(a=1.0, b=low, c=5, method=all)" in notes
    assert "can't be estimated from these cells: twice" in notes
    assert "only partly be estimated: a:b" in notes
    assert list(table["df"]) == [2, 1, 0, 1, 15]


def test_rounding_in_a_constant_is_no_effect():
    rows = factorial(reps=9, share=0.6).assign(y=0.1)
    table = open_results(rows, factors=FACTORS).anova(formula="y ~ a + b")
    assert table[["F", "eta_sq"]].isna().all(axis=None)


def test_a_saturated_model_has_no_tests():
    with pytest.warns(Caveat, match="no residual"):
        table = open_results(factorial(), factors=FACTORS).anova(formula="y ~ a * b * c")
    assert table["F"].isna().all()
    assert table["eta_sq"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("yy ~ a", "Did you mean 'y'"),
        ("y ~ a + methd", "Did you mean 'method'"),
        ("y ~ a +", "Can't read the formula"),
        ("y ~ a + (b", "Can't read the formula"),
        ("y ~ a | b", "Can't read the formula"),
        ("y ~ a - 1", "needs its intercept"),
        ("y ~ log(b)", "aren't numbers"),
        ("y ~ a + print('hello')", "Can't use"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(RaysimError, match=message):
        open_results(factorial(), factors=FACTORS).anova(formula=formula)
