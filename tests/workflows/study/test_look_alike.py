"""A study like a user's log."""

from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import raysim
from raysim.cli import starting
from tests.workflows.fit.logs import Platform

REAL = Path(__file__).parents[4] / "shared" / "data"


def assert_alike(made, real):
    """In rows, and in accuracy at each attempt that has a sampling error below 0.02."""
    assert len(made) == pytest.approx(len(real), rel=0.1)
    ours, theirs = (x.groupby("attempt")["correct"].agg(["mean", "size"]) for x in (made, real))
    attempts = theirs.index[theirs["size"] > 625]
    np.testing.assert_allclose(
        ours["mean"][attempts].astype(float), theirs["mean"][attempts].astype(float), atol=0.05
    )


@pytest.mark.slow
def test_it_runs_from_any_folder_and_keeps_the_log_s_shape_but_not_its_ids(tmp_path, run_inline):
    rows = Platform(0, 400, 12, gain=(1, 0), lasting_sd=0.7).retries(4, learning=0.5)
    rows = rows.assign(who="pupil" + rows.pop("person").astype(str))
    rows.to_csv(tmp_path / "log.csv", index=False)
    flags = ["--like", tmp_path / "log.csv", "--id", "who", "--out", tmp_path / "first"]
    CliRunner().invoke(starting.app, list(map(str, flags)), catch_exceptions=False)
    study = (tmp_path / "first").rename(tmp_path / "moved") / "study.toml"
    assert not any("pupil" in path.read_text() for path in study.parent.glob("*.*"))
    made = raysim.simulate(study)
    assert_alike(made, rows)
    assert made["attempt"].max() == 4
    assert raysim.simulate(study, set={"n_persons": 900})["person"].nunique() == 900
    still = raysim.simulate(study, set={"growth": "none"}).groupby("attempt")["correct"].mean()
    assert still[2] < made.query("attempt == 2")["correct"].mean() - 0.1
    with pytest.raises(raysim.RaysimError, match="set n_persons to"):
        raysim.simulate(study, set={"n_persons": 10**9})

    run = run_inline(study, out=tmp_path / "run", reps=2, methods=["sequential,growth,mine"])
    found = run.sql("FROM replications")
    assert set(found["status"]) == {"ok"}
    assert found["mse_1"].between(0.05, 0.5).all()


@pytest.mark.skipif(not REAL.exists(), reason="needs the public data sets")
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("lkt_practice_log", {"drop_outcome": "STUDY", "gap": "12h"}),
        ("forget_se", {"item": "qid", "time": "log_id", "pass_mark": 1}),
        ("sirtmm_mmdata", {}),
    ],
)
def test_real_logs_have_look_alikes(name, flags, tmp_path):
    file = REAL / f"{name}.csv"
    study, *_ = raysim.init(like=file, out=tmp_path, **flags)
    assert_alike(raysim.simulate(study), raysim.fit(file, model="dynamic", **flags).trajectories())


def test_a_data_frame_gives_the_same_study_as_its_file(tmp_path):
    rows = Platform(0, 60, 6, gain=(1, 0)).retries(3)
    rows.to_csv(tmp_path / "log.csv", index=False)
    sources = {"frame": rows, "file": tmp_path / "log.csv"}
    written = (raysim.init(like=like, out=tmp_path / name) for name, like in sources.items())
    for one, other in zip(*written, strict=True):
        assert one.read_text() == other.read_text()
