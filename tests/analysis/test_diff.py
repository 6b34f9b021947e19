import warnings
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

from raysim.analysis.diff import differences
from raysim.analysis.results import Caveat
from raysim.errors import RaysimError
from raysim.workflows.results.analyse import open_results


def rows(seed, cells=4, reps=100, bias=0.0):
    """Means of 25 skewed draws, with the planted bias in the first cell."""
    draws = np.random.default_rng(seed).gamma(4, 0.5, (reps, cells, 25))
    index = pd.MultiIndex.from_product([range(reps), range(cells)], names=["rep", "cell"])
    estimate = draws.mean(axis=2) + bias * (np.arange(cells) == 0)
    se = stats.sem(draws, axis=2)
    return pd.DataFrame({"estimate": estimate.ravel(), "se": se.ravel()}, index).reset_index()


def diff(before, after, seeds=(1, 2), **options):
    with ExitStack() as stack:
        runs = [
            replace(
                stack.enter_context(open_results(table, factors="cell", truth=2).results()),
                seed=seed,
            )
            for table, seed in zip([before, after], seeds, strict=True)
        ]
        return differences(*runs, **options)


@pytest.mark.parametrize("reps", [(100, 100), (10, 10), (20, 200)])
def test_runs_that_differ_only_in_seed_rarely_raise_an_alarm(reps):
    """One large pair of runs is cut into 400 pairs of four cells, each corrected on its own."""
    tests = diff(rows(1, 1600, reps[0]), rows(2, 1600, reps[1])).dropna(subset="cell")
    alarms = tests.groupby(tests["cell"] // 4)["p"].agg(lambda p: p.min() * len(p) <= 0.05)
    assert alarms.mean() <= 0.05


def test_the_correction_is_holms():
    tests = diff(rows(1), rows(2, bias=0.1))
    assert_allclose(tests["p_adjusted"], multipletests(tests["p"], method="holm")[1])


def test_a_planted_bias_is_caught_in_its_cell():
    tests = diff(rows(1, reps=300), rows(2, reps=300, bias=0.1))
    assert list(tests.query("differs and measure == 'bias' and cells == 1")["cell"]) == [0]


def test_a_small_bias_in_every_cell_is_caught_in_the_mean():
    after = rows(2, cells=200).assign(estimate=lambda rows: rows["estimate"] + 0.02)
    tests = diff(rows(1, cells=200), after, measures=["bias"])
    assert list(tests.query("differs")["cells"]) == [200]


def test_pairing_sees_a_change_that_independent_runs_would_miss():
    before = rows(1)
    change = np.random.default_rng(3).normal(0.002, 0.002, len(before))
    after = before.assign(estimate=before["estimate"] + change)
    paired = diff(before, after, seeds=(1, 1), measures=["bias"]).query("cells == 1")
    assert paired["differs"].all()
    assert_allclose(paired["mcse"], pd.Series(change).groupby(before["cell"]).sem())
    assert not diff(before, after, measures=["bias"])["differs"].any()


def test_more_replications_and_rounding_are_no_difference():
    longer = rows(1, reps=100).assign(estimate=lambda rows: rows["estimate"] + 1e-9)
    tests = diff(rows(1, reps=40), longer, seeds=(1, 1))
    assert (tests["p"] == 1).all()
    assert set(tests.query("cells == 1")["reps"]) == {40}


def test_new_failures_are_a_difference():
    after = rows(1)
    after.loc[after["cell"] == 2, "estimate"] = np.nan
    with pytest.warns(Caveat, match="no counterpart"):
        tests = diff(rows(1), after, seeds=(1, 1), intersection=True)
    found = tests.query("differs and cells == 1")
    assert found[["cell", "measure"]].to_numpy().tolist() == [[2, "convergence"]]


def test_what_only_the_new_run_has_is_no_difference():
    with pytest.warns(Caveat, match="no counterpart"):
        assert not diff(rows(1), rows(2, cells=6))["differs"].any()


@pytest.mark.parametrize("seeds", [(1, 1), (1, 2)])
@pytest.mark.parametrize(
    ("change", "column", "lacking"),
    [
        (lambda rows: rows.query("cell != 2"), "cell", {2}),
        (lambda rows: rows.query("cell != 2 or rep == 0"), "cell", {2}),
        (lambda rows: rows.query("method == 'a'"), "method", {"b"}),
        (lambda rows: rows.drop(columns="extra"), "measure", {"extra"}),
    ],
    ids=["cell", "all but one replication", "method", "measure"],
)
def test_what_the_new_run_lacks_is_a_difference(change, column, lacking, seeds):
    before = rows(1).merge(pd.DataFrame({"method": ["a", "b"]}), how="cross")
    before["extra"] = before["se"]
    options = {"measures": ["bias", "extra"], "seeds": seeds}
    with warnings.catch_warnings(action="ignore", category=Caveat):
        tests = diff(before, change(before), **options)
    assert set(tests.query("differs")[column]) == lacking
    assert tests["differs"].equals(tests["missing"])
    with pytest.warns(Caveat, match="no counterpart"):
        assert not diff(before, change(before), intersection=True, **options)["differs"].any()


@pytest.mark.filterwarnings("ignore::raysim.analysis.results.Caveat")
def test_runs_with_nothing_in_common_never_agree():
    other = rows(2).assign(cell=lambda rows: rows["cell"] + 10)
    assert diff(rows(1), other)["missing"].all()
    with pytest.raises(RaysimError, match="in common"):
        diff(rows(1), other, intersection=True)
