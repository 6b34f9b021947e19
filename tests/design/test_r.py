"""Methods in R: what crosses over, and how R's faults become rows."""

import os
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import psutil
import pytest

import raysim
from raysim import RaysimError
from raysim.design.r.functions import RFunction
from raysim.design.r.session import RError, Session
from raysim.errors import NotConverged, ProcessDied
from raysim.store.records import Span
from tests.services import wait_until

SCRIPT = """
same <- function(x) x
evaluate <- function(x, code) eval(parse(text = code, encoding = "UTF-8"))
count <- 0
inner <- function() stop("θ is odd")
"""


@pytest.fixture(scope="module")
def r(r_installed, tmp_path_factory):
    """Evaluates R code, in which `x` is the data."""
    folder = tmp_path_factory.mktemp("it's é")
    (folder / "a b.R").write_text(SCRIPT, "utf-8-sig", newline="\r\n")
    session = Session(folder)
    function = RFunction(session, "a b.R", "evaluate")
    yield lambda code, x=None, seed=1: function(x, code=code, rng=np.random.default_rng(seed))
    session.close()


@pytest.mark.parametrize(
    ("value", "in_r"),
    [
        (3, "3"),
        ('q"); stop("é', "'q\"); stop(\"é'"),
        ((1, None, 2.5), "c(1, NA, 2.5)"),
        ([True, None], "c(TRUE, NA)"),
        (np.array([np.nan, np.inf]), "c(NA, Inf)"),
        (np.array([2**40]), "2^40"),
        (np.arange(6).reshape(2, 3), "matrix(0:5, 2, byrow = TRUE)"),
        ({"a": [1, "b"], "c": {"d": None}}, "list(a = list(1, 'b'), c = list(d = NULL))"),
        (pd.Series({"a": 1.0}), "c(a = 1)"),
        (pd.DataFrame({"a b": [1, 2]}), "data.frame(`a b` = 1:2, check.names = FALSE)"),
        (
            pd.DataFrame(
                {
                    "f": pd.Categorical(["hi", None], ["lo", "hi"], ordered=True),
                    "n": pd.array([None, 2], "Int8"),
                    "s": ["x", None],
                    "t": pd.to_datetime(["2020-01-02", None]),
                },
                ["p", "q"],
            ),
            "data.frame(f = ordered(c('hi', NA), c('lo', 'hi')), n = c(NA, 2), s = c('x', NA), "
            "t = as.POSIXct(c('2020-01-02', NA), 'UTC'), row.names = c('p', 'q'))",
        ),
    ],
)
def test_r_gets_what_it_would_have_made(r, value, in_r):
    assert r(f"identical(x, {in_r})", value) is True, r("deparse(x)", value)


@pytest.mark.parametrize(
    ("in_r", "value"),
    [
        ("list(a = c(x = 0.1), b = NULL, 'é', d = 2L)", {"a": 0.1, "b": None, "3": "é", "d": 2}),
        ("c(mu = 1)", pd.Series({"mu": 1.0})),
        ("list(c(1L, NA), c(TRUE, FALSE))", [np.array([1, np.nan]), np.array([True, False])]),
        ("array(1:12, c(2, 3, 2))", np.arange(1, 13).reshape(2, 3, 2, order="F")),
        ("cbind(a = c(p = 1, q = 2), b = 3)", pd.DataFrame({"a": [1.0, 2], "b": 3.0}, ["p", "q"])),
        ("table(c('u', 'v', 'v'))", pd.Series({"u": 1, "v": 2})),
        (
            "data.frame(f = factor('b', c('b', 'a')), s = NA_character_, x = 1)",
            pd.DataFrame({"f": pd.Categorical(["b"], ["b", "a"]), "s": [None], "x": [1.0]}),
        ),
        ("list()", []),
    ],
)
def test_results_come_back(r, in_r, value):
    found = r(in_r)
    assert type(found) is type(value)
    assert repr(found) == repr(value)


def test_conditions_and_prints(r, capsys):
    with pytest.warns(UserWarning, match="NaNs produced"):
        r("cat('no end of line'); message(strrep('é', 1e5)); sink(tempfile()); sqrt(-1)")
    assert capsys.readouterr().out == f"no end of line{'é' * 100_000}\n"
    with pytest.raises(RError, match="θ is odd") as error:
        r("inner()")
    assert "evaluate(data, code = code)\n" in error.value.__notes__[0]
    assert "inner()" in error.value.__notes__[0]
    with pytest.raises(NotConverged, match="flat"):
        r("not_converged('flat')")
    with pytest.raises(RError, match=r"result\$fit\$f is of class function"):
        r("list(fit = list(f = sum))")


def test_no_call_depends_on_another(r):
    code = "c(count <<- count + 1, getOption('digits'), rnorm(1), sample(99, 1), nchar(getwd()))"
    first, pid = r(code), r("Sys.getpid()")
    r("options(digits = 3); RNGkind('Wichmann', 'Box'); setwd(tempdir()); closeAllConnections()")
    assert r(code).tolist() == first.tolist()
    assert r(code, seed=2)[2] != first[2]
    assert r("Sys.getpid()") == pid


def test_a_crash_costs_one_call(r):
    with pytest.raises(ProcessDied, match="exit status 3"):
        r("quit(status = 3)")
    assert r("x + 1", 1) == 2


@pytest.mark.slow
def test_a_busy_r_ends_with_its_killed_parent(r_installed, tmp_path):
    (tmp_path / "f.R").write_text("writeLines(c(Sys.getpid(), tempdir()), 'a')\nrepeat {}")
    code = "from raysim.design.imports import import_function as f; f('f.R:f')"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as parent:
        wait_until(lambda: (tmp_path / "a").exists() and (tmp_path / "a").read_text())
        pid, scratch = (tmp_path / "a").read_text().splitlines()
        parent.kill()
    wait_until(lambda: not os.path.exists(scratch))  # noqa: PTH110
    wait_until(
        lambda: not psutil.pid_exists(int(pid)) or psutil.Process(int(pid)).status() == "zombie"
    )


@pytest.fixture
def study(write_study, r_installed):
    code = """
    def generate(cell, rng): return rng.normal(size=cell.n), {"mu": 0}
    def mean(data): return {"mu": data.mean()}
    """
    tables = """
    [factors]
    n = [20]
    [methods.r]
    function = "R/fit.R:my.mean"
    [methods.noisy]
    function = "R/fit.R:noisy"
    """
    path = write_study(code, "mean", tables=textwrap.dedent(tables), reps=4)
    (path.parent / "R").mkdir()
    (path.parent / "R/tools.R").write_text("center <- function(x, trim) mean(x, trim)")
    (path.parent / "R/fit.R").write_text(
        """source(file.path("R", "tools.R"))
        my.mean <- function(x, trim.by = 0) list(mu = list(estimate = center(x, trim.by), se = 1))
        noisy <- function(x) c(mu = rnorm(1))
        """
    )
    return path


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_a_study_with_r_is_checked_extended_and_mended(study, run_inline, rows_of, tmp_path):
    out, script, tools = tmp_path / "run", study.parent / "R/fit.R", study.parent / "R/tools.R"
    with pytest.raises(RaysimError, match=r"Did you mean 'trim\.by'"):
        raysim.prepare(study, set={"trim_by": 0.1})
    run = run_inline(study, out=out, reps=2)
    assert "R" in run.store.revision.versions
    edit(script, "noisy <- ", "library(stats)\nunused <- 1 # A remark\nnoisy =\n")
    rows = run_inline(study, out=out).sql(
        "PIVOT estimates ON method USING first(estimate) GROUP BY rep"
    )
    assert rows["r"].tolist() == pytest.approx(rows["mean"].tolist())
    assert rows["noisy"].nunique() == 4
    edit(tools, "mean(x, trim)", "median(x)")
    with pytest.raises(RaysimError, match=r"is:\n  method r: its code has changed\nOnly"):
        run_inline(study, out=out)
    redone = rows_of(run_inline(study, out=out, redo="r"))
    assert redone == rows_of(run_inline(study, out=tmp_path / "fresh"))


def test_a_node_without_the_folder_gets_the_scripts_and_loads_their_packages(study, tmp_path):
    edit(
        study.parent / "R/fit.R",
        "rnorm(1)",
        'if (FALSE) splines::bs else 0 + isNamespaceLoaded("splines")',
    )
    request = raysim.prepare(study, out=tmp_path / "run")
    request.planner.begin()
    job = request.job()
    shutil.rmtree(study.parent)
    [outcomes] = job.replicator().outcomes(Span((20,), ("r", "noisy"), 1, 2))
    assert [outcome.status for outcome in outcomes] == ["ok", "ok"]
    assert outcomes[1].estimates["mu"].estimate == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x <- (", "Sourcing R/fit.R failed"),
        ("my.means <- function(x) 1", "Did you mean"),
        ("# é", "not UTF-8"),
    ],
)
def test_a_faulty_script_is_refused(study, text, message):
    (study.parent / "R/fit.R").write_text(text, "latin-1")
    with pytest.raises(RaysimError, match=message):
        raysim.prepare(study)


def test_without_r_the_error_says_how_to_get_it(study, monkeypatch):
    monkeypatch.delenv("RAYSIM_RSCRIPT", raising=False)
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    with pytest.raises(RaysimError, match="conda install -c conda-forge r-base"):
        raysim.prepare(study)
