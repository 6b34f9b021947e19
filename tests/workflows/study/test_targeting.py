import pandas as pd
import pytest

import raysim
from raysim import RaysimError

BIAS = {"target_mcse": 0.03, "measures": "bias", "methods": ["mean"], "min_reps": 40}


def counts(run):
    rows = run.sql("SELECT n, shape, count(DISTINCT rep), max(rep) FROM replications GROUP BY ALL")
    assert rows.iloc[:, 2].equals(rows.iloc[:, 3])
    return {(n, shape): count for n, shape, count, _ in rows.itertuples(index=False)}


def test_each_cell_gets_about_what_it_needs(toy, run_inline, tmp_path):
    run = run_inline(toy, out=tmp_path / "run", **BIAS)
    for (n, shape), count in counts(run).items():
        needed = {"standard": 1, "wide": 4}[shape] / n / 0.03**2
        assert 0.9 * needed < count < 2.5 * needed
    summary = run.summary(measures="bias")
    assert summary["bias_mcse"].max() < 0.033
    total = sum(counts(run).values())
    assert run.status()[["total", "done", "remaining"]].values.tolist() == [[total, total, 0]]
    assert summary["reps"].sum() == len(pd.read_parquet(tmp_path / "run/replications")) == total

    pilot = raysim.open_run(tmp_path / "run/pilot-100").sql("FROM estimates")
    assert len(pilot) == 400
    assert not pilot["estimate"].isin(run.sql("FROM estimates")["estimate"]).any()


@pytest.mark.slow
def test_a_run_made_in_steps_is_the_run_made_at_once(toy, run_inline, rows_of, tmp_path):
    whole, out = rows_of(run_inline(toy, out=tmp_path / "whole", **BIAS)), tmp_path / "run"
    assert raysim.prepare(toy, out=out, **BIAS).work()["pilot"].tolist() == [400]
    run_inline(toy, out=out, reps=10, methods=["mean"])
    run_inline(toy, out=out, set={"n": 40}, **BIAS)
    toy.replace("n = [10, 40]\n", "")
    toy.replace("[methods.mean]", "n = [10, 40]\n[methods.mean]")
    run = run_inline(toy, out=out, **BIAS | {"target_mcse": 0.05})
    max((out / "replications/mean").iterdir(), key=lambda path: path.stat().st_size).unlink()
    assert run.status()["remaining"].sum() > 0
    assert rows_of(run_inline(toy, out=out, **BIAS)) == whole
    work = raysim.prepare(toy, out=out, **BIAS).work()
    assert work[["remaining", "pilot"]].values.tolist() == [[0, 0]]


def test_the_limits_hold_and_the_maximum_is_reported(toy, run_inline, tmp_path, capsys):
    options = BIAS | {"min_reps": 80, "max_reps": 250, "quiet": False}
    found = counts(run_inline(toy, out=tmp_path / "run", **options))
    assert (found[40, "standard"], found[10, "wide"]) == (80, 250)
    assert "Held at 250 by --max-reps, so perhaps less precise: (n=10" in capsys.readouterr().err


def test_a_rate_that_never_varied_in_the_pilot_is_not_taken_as_exact(toy, run_inline, tmp_path):
    options = BIAS | {"measures": "convergence", "set": {"n": 10, "shape": "wide"}}
    assert counts(run_inline(toy, out=tmp_path / "run", **options))[10, "wide"] > 500


def test_the_pilot_has_the_run_s_fixed_draws_and_can_be_mended(toy, run_inline, tmp_path):
    toy.replace("(cell: Cell, rng)", "(cell: Cell, rng, fixed_rng)")
    toy.replace('{"mu": cell.shape[0]}', '{"mu": fixed_rng.randm()}')
    with pytest.raises(RaysimError, match=r"(?s)all failed.*raysim replay \S+pilot-100"):
        run_inline(toy, out=tmp_path / "run", max_reps=40, **BIAS)
    toy.replace("randm", "random")
    run = run_inline(toy, out=tmp_path / "run", max_reps=40, **BIAS)
    query = "SELECT DISTINCT truth FROM estimates"
    assert run.sql(query).equals(raysim.open_run(tmp_path / "run/pilot-100").sql(query))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target_mcse": 0}, "positive"),
        ({"target_mcse": None}, "need --target-mcse"),
        ({"reps": 10}, "in place of --reps"),
        ({"max_reps": 10}, "40 and 10"),
        ({"measures": "seconds"}, "timing"),
        ({"measures": "bais"}, "Did you mean 'bias'"),
        ({"measures": "coverage", "methods": ["resampled"]}, "no value of coverage"),
    ],
)
def test_bad_targets_are_refused(toy, run_inline, tmp_path, options, message):
    with pytest.raises(RaysimError, match=message):
        run_inline(toy, out=tmp_path / "run", **BIAS | options)


def skewed(cell, rng):
    return rng.exponential() - 1, {"mu": 0.0}


def observe(data):
    return {"mu": data}


@pytest.mark.slow
def test_skewed_cells_reach_the_target_and_resume_through_every_stage(
    run_inline, rows_of, tmp_path
):
    study = {"seed": 1, "reps": 1, "generator": skewed, "factors": {"copy": range(6)}}
    study["methods"] = {"observe": observe}
    options = {"target_mcse": 0.1, "measures": "rmse", "out": tmp_path}
    run = run_inline(study, **options)
    summary = run.summary(measures="rmse")
    assert summary["rmse_mcse"].max() <= 0.1
    assert ((summary["rmse"] - 1).abs() < 1.96 * summary["rmse_mcse"]).mean() > 0.8
    assert raysim.open_run(tmp_path / "pilot-100").summary()["reps"].max() > 100

    whole = rows_of(run)
    for folder in tmp_path, tmp_path / "pilot-100":
        max((folder / "replications/observe").iterdir()).unlink()
    assert raysim.prepare(study, **options).work()["pilot"].item() > 0
    assert rows_of(run_inline(study, **options)) == whole


def rare_outlier(cell, rng):
    return rng.normal() + 100 * (rng.random() < 0.003), {"mu": 0.0}


def test_a_cell_whose_pilot_saw_no_outlier_gets_more_afterwards(run_inline, tmp_path, capsys):
    study = {"seed": 1, "reps": 1, "generator": rare_outlier, "factors": {"copy": range(12)}}
    options = {
        "target_mcse": 0.2,
        "measures": "bias",
        "min_reps": 300,
        "max_reps": 2000,
        "quiet": False,
    }
    run = run_inline(study | {"methods": {"observe": observe}}, out=tmp_path, **options)
    assert "Above the target, and given more" in capsys.readouterr().err
    assert run.summary()["bias_mcse"].max() <= 0.2
    assert run.status()["remaining"].item() == 0
