import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import raysim
from raysim.cli.app import app

REFERENCE = Path(__file__).parents[2] / "reference"
REAL = Path(__file__).parents[4] / "shared" / "data"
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


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item_type": "rasch"}, "keyword 'item_type'. Did you mean 'itemtype'"),
        ({"model": "growth", "gaps": "1h"}, "keyword 'gaps'. Did you mean 'gap'"),
        ({"gap": "1h"}, "unidimensional model takes no --gap"),
        ({"model": "growth", "items": MAP}, "growth model takes no --items"),
        ({"model": "correlated", "items": {"a": []}}, "item map as a data frame or a file"),
    ],
)
def test_a_wrong_keyword_is_named(options, message, battery):
    with pytest.raises(raysim.RaysimError, match=message):
        raysim.fit(battery, **options)


def test_other_forms_of_a_table_give_the_same_fit(battery):
    fit = raysim.fit(battery, id="pupil", missing=None)
    assert raysim.fit(battery.to_dict("list")).loglik == fit.loglik
    assert raysim.fit(pd.DataFrame(battery.assign(x=5).to_numpy()), ignore=24).loglik == fit.loglik
    pd.testing.assert_frame_equal(
        fit.score(battery.iloc[3]), fit.scores().iloc[[3]].rename_axis(None), atol=1e-4
    )


def test_a_group_that_is_coded_like_an_item_is_not_fitted(battery):
    with pytest.raises(raysim.RaysimError, match="--ignore Gender"):
        raysim.fit(battery.assign(Gender=np.arange(600) % 2))


def test_a_saved_fit_remembers_its_codes_and_the_columns_that_a_new_file_has(battery, tmp_path):
    coded = battery.mask(np.random.default_rng(0).random(battery.shape) < 0.1, 9)
    coded.assign(**{"Name, first": "x"}).to_csv(data := tmp_path / "data.csv")
    saved, flags = tmp_path / "fit.json", ["--id", "pupil", "--ignore", '"Name, first"']
    assert invoke("fit", data, *flags, "--missing", 9, "--save", saved).exit_code == 0
    scores = pd.DataFrame(json.loads(invoke("score", saved, data, "--format", "json").stdout))
    expected = raysim.fit(coded, missing=9).scores()
    pd.testing.assert_frame_equal(scores.set_index("pupil"), expected, atol=1e-4)
    coded.reindex(["absent", "000"]).to_csv(data, index=False)
    bare = raysim.load_fit(saved).score(data)["theta"]
    assert bare.tolist() == pytest.approx([np.nan, scores["theta"][0]], nan_ok=True, abs=1e-4)


def test_a_result_that_cannot_be_had_costs_none_of_the_others(battery, tmp_path):
    battery.iloc[:, :3].to_csv(data := tmp_path / "data.csv", index=False)
    finished = invoke("fit", data, "--m2", "--scores", tmp_path / "s.csv", "--format", "json")
    assert "no degrees of freedom" in str(finished.exception)
    record = json.loads(finished.stdout)
    assert "m2" not in record
    assert 0 < record["reliability"]["theta"] < 1
    assert list(pd.read_csv(tmp_path / "s.csv")) == ["row", "theta", "se", "zh", "lz_star"]


@pytest.mark.parametrize(("path", "message"), [(".", "is a folder"), ("file/a", "not a writable")])
def test_a_path_that_cannot_be_written_is_refused_before_the_data_are_read(path, message, tmp_path):
    (tmp_path / "file").touch()
    assert message in str(invoke("fit", "absent.csv", "--save", tmp_path / path).exception)


def test_help_lists_the_flags_under_headings():
    before, after = invoke("fit", "--help").stdout.split("A log of attempts:")
    assert "--missing" in before
    assert "--gap" in after
