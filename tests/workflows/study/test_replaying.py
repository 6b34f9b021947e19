import shlex

import pytest
from typer.testing import CliRunner

from raysim import RaysimError
from raysim.cli import replaying, running
from raysim.workflows.study.replaying import replay

CELL = {"n": 40, "shape": "wide"}


@pytest.fixture
def run(toy, run_inline, tmp_path):
    return run_inline(toy, out=tmp_path / "a run")


def test_a_replay_gives_the_stored_rows(run):
    result = replay(run.location, set=CELL, rep=7)
    stored = run.sql("FROM estimates WHERE (n, shape, rep) = (40, 'wide', 7)")
    assert len(stored) > 1
    assert sorted(result.estimates["estimate"]) == sorted(stored["estimate"])
    assert result.changed == []


@pytest.mark.filterwarnings("ignore:The means leave out")
def test_each_message_s_command_repeats_it_whatever_the_names(toy, run_inline, tmp_path):
    toy.replace("cell: Cell", "cell")
    levels = """["l'été, \\"chaud\\"", "1", "a=b", " é "]"""
    extra = f'"größe \\"x\\"" = {levels}\nflag = [true, false]\npause = [0.0, 1e-9]'
    toy.replace("[factors]", f"[factors]\n{extra}")
    toy.replace("[methods.fussy]", """[methods."l'élève, \\"1\\""]""")
    run = run_inline(toy, out=tmp_path / "l'année 1", reps=3)
    messages = run.messages()
    assert set(messages["status"]) == {"ok", "error", "not_converged"}
    for row in messages.itertuples():
        result = CliRunner().invoke(replaying.app, [*shlex.split(row.replay)[2:], "--format=csv"])
        assert result.exit_code == (row.status != "ok"), result.output
        assert row.message in result.stdout
        assert ("toy_means.py" in result.stderr) == (row.status != "ok")
        assert "raysim/runner" not in result.stderr
    assert messages["replay"][0] in CliRunner().invoke(running.app, ["status", run.location]).stdout

    name = 'größe "x"'
    for level in run.study.factors[name].levels:
        cell = CELL | {name: level, "flag": "false", "pause": "1e-09"}
        assert set(replay(run.location, set=cell, rep=1).replications[name]) == {level}
    assert set(run.summary(by=name)[name]) == set(run.study.factors[name].levels)
    assert name in set(run.anova("bias", methods="mean", level="replication")["term"])


def test_mended_and_moved_code_is_used(run, toy):
    toy.replace("def resampled(data, rng):", "def resampled(data, rng):\n    1 / 0")
    moved = toy.path.parent.rename(toy.path.parent.with_name("moved"))
    with pytest.raises(RaysimError, match="--code"):
        replay(run.location, set=CELL, rep=1)
    result = replay(run.location, set=CELL, rep=1, code=moved)
    assert result.changed == ["method resampled"]
    assert isinstance(result.errors["resampled"], ZeroDivisionError)


@pytest.mark.parametrize(
    ("cell", "rep", "message"),
    [
        ({"n": 40}, 1, "Also --set: shape"),
        (CELL | {"n": "41"}, 1, "Unknown level of n: '41'"),
        (CELL, 21, "replications 1 to 20"),
    ],
)
def test_a_replication_that_the_run_lacks_is_refused(run, cell, rep, message):
    with pytest.raises(RaysimError, match=message):
        replay(run.location, set=cell, rep=rep)
