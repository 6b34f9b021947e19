import io
import warnings

import pandas as pd
import pytest
from statsmodels.stats.power import NormalIndPower
from typer.testing import CliRunner

import raysim
from raysim.analysis.results import Caveat
from raysim.cli.app import app
from raysim.errors import RaysimError
from raysim.runner.worker import Worker

CODE = """
    import raysim

    def generate(cell, rng):
        return (rng.normal(cell.effect, cell.n**-0.5), cell.n), {"mu": cell.effect}

    def z(data):
        return {"mu": raysim.Estimate(data[0], se=data[1] ** -0.5)}

    def noisy(data, rng):
        if data[1] < 8:
            raise raysim.NotConverged("too few")
        return {"mu": raysim.Estimate(data[0] + rng.normal(0, data[1] ** -0.5))}
"""
POWER = {"between": (5, 4e2), "measure": "rejection", "target": 0.8, "max_reps": 1200}

pytestmark = pytest.mark.usefixtures("without_ray")


@pytest.fixture
def solve(write_study, tmp_path):
    tables = "[factors]\nn = [20]\n[settings]\neffect = 0.4"
    study = write_study(CODE, "z", "noisy", top='common = ["n"]', tables=tables)

    def solve(factor="n", out="run", **options):
        options = {"methods": ["z"], "quiet": True} | POWER | options
        return raysim.solve(study, factor, out=tmp_path / out, **options)

    solve.study = study
    return solve


def exact(**given):
    return NormalIndPower().solve_power(**{"alpha": 0.05, "power": 0.8, "ratio": 0} | given)


def test_the_command_gives_a_row_for_each_cell_and_says_what_lies_outside(solve, tmp_path):
    flags = "--for n --between 400,5 --measure power --target 0.8 --alpha 0.01 --max-reps 1200"
    flags += " --method z --set effect=0.05,0.4 --format csv --out"
    result = CliRunner().invoke(
        app, ["solve", str(solve.study), *flags.split(), str(tmp_path / "r")]
    )
    outside, found = pd.read_csv(io.StringIO(result.stdout)).itertuples()
    assert (
        found.n_lower <= exact(effect_size=0.4, alpha=0.01) <= found.n_upper < 1.3 * found.n_lower
    )
    assert 0 <= found.n - found.n_unrounded < 1
    assert (outside.status, pd.isna(outside.n)) == ("outside", True)
    assert "(effect=0.05) The target 0.8 lies outside the range" in result.stderr


def test_a_setting_is_solved_for_in_real_numbers(solve):
    [row] = solve("effect", between=(0, 2)).itertuples()
    assert row.effect_lower < exact(nobs1=20) < row.effect_upper < 1.15 * row.effect_lower


@pytest.mark.slow
def test_each_method_computes_its_own_levels_and_gets_the_answer_that_it_would_alone(solve):
    with pytest.warns(Caveat, match="30 replications failed"):
        both = solve(measure="rmse", target=0.1, methods=None)
    assert (both["n_lower"] <= [100, 200]).all()
    assert (both["n_upper"] >= [100, 200]).all()
    status = raysim.open_run(both.attrs["run"]).status()
    assert status["remaining"].tolist() == [0, 0]
    assert (status["done"] < both["reps"] + 10).all()
    pd.testing.assert_frame_equal(solve(measure="rmse", target=0.1, out="alone"), both.iloc[:1])


@pytest.mark.slow
def test_neither_an_interruption_nor_other_rows_change_the_answer(solve, monkeypatch):
    fresh, compute, calls = solve(out="fresh"), Worker.compute, []

    def interrupted(self, task):
        calls.append(task)
        if len(calls) % 9 == 0:
            raise KeyboardInterrupt
        return compute(self, task)

    solve(target=0.75)
    monkeypatch.setattr(Worker, "compute", interrupted)
    calls += [None] * 7
    for _ in range(20):
        try:
            resumed = solve()
            break
        except KeyboardInterrupt:
            continue
    assert len(calls) > 9
    pd.testing.assert_frame_equal(resumed, fresh)
    calls.clear()
    pd.testing.assert_frame_equal(solve(), fresh)
    assert not calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factor": "efect"}, "Did you mean 'effect'"),
        ({"between": (5, 5)}, "two different numbers"),
        ({"between": "5-400"}, "two different numbers"),
        ({"target": 80}, "between 0 and 1"),
        ({"set": {"n": 30}}, "Leave it out of --set"),
        ({"max_reps": 10}, "--max-reps must be"),
        ({"alpha": 5}, "--alpha must"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(solve, tmp_path, options, message):
    with pytest.raises(RaysimError, match=message):
        solve(**options)
    assert not (tmp_path / "run").exists()


def test_a_wrong_measure_or_parameter_and_an_ordinary_run_are_refused(solve, tmp_path):
    with pytest.raises(RaysimError, match="Did you mean 'rmse'"):
        solve(measure="rsme")
    with pytest.raises(RaysimError, match="between 0 and 1"):
        solve(measure="power", target=80)
    with pytest.raises(RaysimError, match="Choose from: mu"):
        solve(parameters="sigma")
    with pytest.raises(RaysimError, match="whether n is a whole number"):
        solve(fractional=True)
    solve.study.write_text(solve.study.read_text().replace('common = ["n"]', ""))
    raysim.run(solve.study, out=tmp_path / "usual", reps=2, quiet=True)
    with warnings.catch_warnings(action="error"), pytest.raises(RaysimError, match="ordinary run"):
        solve(out="usual")


def test_one_element_of_an_array_is_solved_for(write_study, tmp_path):
    code = CODE.replace("Estimate(data[0], se", "Estimate([0, data[0]], se")
    study = write_study(code, "z", tables="[factors]\nn = [20]\n[settings]\neffect = 0.4")
    options = POWER | {"out": tmp_path / "run", "quiet": True}
    with pytest.raises(RaysimError, match="one element of an array"):
        raysim.solve(study, "n", **options)
    [row] = raysim.solve(study, "n", parameters="mu[2]", **options).itertuples()
    assert row.n_lower <= exact(effect_size=0.4) <= row.n_upper
