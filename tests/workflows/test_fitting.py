import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysim

REFERENCE = Path(__file__).parents[1] / "reference"
REAL = Path(__file__).parents[3] / "shared" / "data"
MAP = REFERENCE / "battery_items.csv"


@pytest.fixture
def battery():
    frame = pd.read_csv(REFERENCE / "battery.csv").head(600)
    return frame.set_axis(pd.Index([f"{k:03}" for k in range(600)], name="pupil"))


def command(*arguments):
    call = [sys.executable, "-m", "raysim", *map(str, arguments)]
    return subprocess.run(call, capture_output=True, text=True)


def test_wide_long_and_array_input_give_the_same_fit(battery):
    battery = battery.mask(np.random.default_rng(0).random(battery.shape) < 0.2)
    long = battery.melt(ignore_index=False, var_name="item", value_name="correct").reset_index()
    expected = raysim.fit(battery)
    assert raysim.fit(battery.to_numpy() + 1).loglik == expected.loglik
    pd.testing.assert_frame_equal(raysim.fit(long).scores(), expected.scores(), atol=1e-4)


def test_constant_items_and_empty_persons_change_nothing_else(battery):
    expected = raysim.fit(battery)
    fit = raysim.fit(battery.assign(easy=1).reindex([*battery.index, "absent"]))
    assert fit.left_out == ("easy",)
    assert (fit.loglik, fit.bic) == pytest.approx((expected.loglik, expected.bic), abs=1e-3)
    for method in ("eap", "map", "ml", "wle"):
        assert fit.scores(method).loc["absent"].isna().all()


@pytest.mark.parametrize(
    ("model", "itemtype"), [("two-tier", "rasch"), ("unidimensional", "3pl"), ("within", "gpcm")]
)
def test_a_saved_fit_scores_new_persons_as_the_fit_does(model, itemtype, battery, tmp_path):
    if itemtype == "gpcm":
        battery = battery + battery.to_numpy()[:, np.r_[1:24, 0]] * (np.arange(24) % 2) + 1
    fit = raysim.fit(battery, model=model, itemtype=itemtype, items=MAP)
    fit.save(tmp_path / "fit.json")
    loaded, newcomers = raysim.load_fit(tmp_path / "fit.json"), battery.iloc[:1, ::-1]
    for method in ("eap", "map"):
        expected = fit.scores(method).head(1)
        pd.testing.assert_frame_equal(loaded.score(newcomers, method), expected, atol=2e-4)
    pd.testing.assert_frame_equal(loaded.items, fit.items)


def test_a_file_that_is_no_fit_is_refused(tmp_path):
    (tmp_path / "other.json").write_text('{"items": []}')
    with pytest.raises(raysim.RaysimError, match="is not a saved fit"):
        raysim.load_fit(tmp_path / "other.json")


def test_a_structure_and_constraints_of_ones_own_equal_the_named_model(battery):
    halves = {"reading": list(battery)[:12], "listening": list(battery)[12:]}
    own = raysim.fit(
        battery,
        model=raysim.Structure(halves, correlated=list(halves)),
        constraints=[raysim.Fix("slope", 1.0), raysim.Free("sd")],
    )
    named = raysim.fit(battery, model="correlated", itemtype="rasch", items=MAP)
    pd.testing.assert_frame_equal(own.covariance, named.covariance)


def test_the_command_prints_json_writes_scores_and_scores_a_new_file(battery, tmp_path):
    data, scores, saved = (tmp_path / name for name in ("data.csv", "scores.csv", "fit.json"))
    battery.to_csv(data)
    flags = ["--model", "correlated", "--items", MAP, "--se", "--scores", scores, "--save", saved]
    record = json.loads(command("fit", data, "--id", "pupil", *flags, "--format", "json").stdout)
    expected = raysim.fit(battery, model="correlated", items=MAP)
    assert (record["status"], record["n_parameters"]) == ("converged", 49)
    assert record["aicc"] == pytest.approx(98 - 2 * expected.loglik + 2 * 49 * 50 / 550)
    assert record["covariance"][0][1] == pytest.approx(expected.covariance.iloc[0, 1])
    assert record["items"][0]["intercept_se"] == pytest.approx(expected.se.items.intercept.iloc[0])
    written = pd.read_csv(scores, dtype={"pupil": str}, index_col="pupil")
    pd.testing.assert_frame_equal(written, expected.scores())
    command("score", saved, data, "--id", "pupil", "--out", tmp_path / "again.parquet")
    again = pd.read_parquet(tmp_path / "again.parquet").set_index("pupil")
    pd.testing.assert_frame_equal(again, written, atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--id"),
        (["--id", "pupil", "--model", "bifactor"], "--items"),
        (["--id", "pupil", "--scores", "DATA"], "Choose another name"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(flags, message, battery, tmp_path):
    data = tmp_path / "data.csv"
    battery.to_csv(data)
    before = data.read_bytes()
    finished = command("fit", data, *(data if flag == "DATA" else flag for flag in flags))
    assert (finished.returncode, finished.stdout, finished.stderr.count("\n")) == (2, "", 1)
    assert message in finished.stderr
    assert data.read_bytes() == before


@pytest.mark.skipif(not REAL.exists(), reason="needs the public data sets")
def test_real_files_fit_with_flags_only():
    flags = {"id": "idstud", "ignore": ["country", "studwgt"], "missing": [9]}
    pirls = raysim.fit(REAL / "sirt_pirlsmissing.csv", **flags)
    assert (pirls.status, len(pirls.items)) == ("converged", 35)
    items = pd.DataFrame({"item": pd.read_csv(REAL / "sirt_read.csv").columns})
    items["domain"] = items["item"].str[0]
    small = raysim.fit(REAL / "sirt_read.csv", model="bifactor", items=items)
    assert (small.problems[-1].status, small.problems[-1].names) == ("boundary", ("A1", "C1"))
