"""Arrays are summarised by kind, against the same sums done by hand."""

import numpy as np
import pytest
from typer.testing import CliRunner

import raysim
from raysim.analysis.results import Caveat
from raysim.cli.app import app

CODE = """
import numpy as np
import pandas as pd
from raysim import Estimate

TRUE = pd.Series([-1.0, -0.5, 0.5, 1.0], list("wxyz"))

def generate(cell, rng):
    return TRUE + rng.normal(0, 0.2) + rng.normal(0, 0.1, 4), {"b": TRUE, "mu": 0}

def plain(data):
    return {"b": Estimate(data.to_numpy(), se=0.2), "mu": data.mean()}

def shrunk(data):
    if data["w"] > -0.7:
        raise ValueError("no")
    return {"b": Estimate(data[::-1] / 2, se=pd.Series(0.1, data.index))}
"""


@pytest.fixture(params=["n", "Element"])
def run(request, write_study, run_inline, tmp_path):
    study = write_study(CODE, "plain", "shrunk", tables=f"[factors]\n{request.param} = [1]")
    run_inline(study, out=tmp_path / "run", reps=30)
    return run_inline(study, out=tmp_path / "run", reps=60, retry_failed=True)


def test_measures_of_a_kind(run):
    rows = run.sql("FROM estimates WHERE method = 'shrunk'")
    rows = rows.assign(error=rows["estimate"] - rows["truth"])
    errors = rows.pivot(index="rep", columns=rows.columns[-2], values="error")
    assert list(errors) == list("wxyz")
    [found] = run.summary(methods="shrunk").to_dict("records")
    aligned = (errors * np.sign(errors.mean())).mean(axis=1)
    expected = {
        "reps": len(errors),
        "bias": errors.mean(axis=None),
        "bias_mcse": errors.mean(axis=1).sem(),
        "absolute_bias": errors.mean().abs().mean(),
        "absolute_bias_mcse": aligned.sem(),
        "rmse": (errors**2).mean(axis=None) ** 0.5,
        "empirical_se": errors.std().mean(),
        "coverage": (errors.abs() < 0.196).mean(axis=None),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    assert abs(found["bias"]) < 0.05 < 0.3 < found["absolute_bias"]

    each = run.summary(methods="shrunk", by_element=True).set_index("parameter")
    assert each["bias"].to_dict() == pytest.approx({f"b[{k}]": v for k, v in errors.mean().items()})
    assert "absolute_bias" not in each
    assert "rejection" not in found
    rejected = rows["estimate"].abs() > 0.196
    assert each["rejection"].mean() == pytest.approx(rejected.mean())


def test_an_array_of_p_values_has_a_rejection_rate(write_study, run_inline, tmp_path):
    code = CODE.replace("se=0.2", "se=0.2, p=np.array([0.01, 0.2, 0.3, 0.4])")
    run = run_inline(write_study(code, "plain"), out=tmp_path / "run", reps=2)
    assert run.summary(parameters="b")["rejection"].tolist() == [0.25]


def test_methods_and_parameters_are_chosen(run):
    assert run.summary()["parameter"].tolist() == ["b", "mu", "b"]
    assert run.summary(methods="plain", drop="all")["reps"].tolist() == [60, 60]
    assert run.summary(methods="shrunk", versus="plain")["method"].tolist() == ["shrunk"]
    flags = ["--method", "plain", "--parameter", "b", "--by-element", "--format", "csv"]
    lines = CliRunner().invoke(app, ["summary", run.location, *flags]).stdout.splitlines()
    assert [line.split(",")[1:3] for line in lines[1:]] == [["plain", f"b[{k}]"] for k in "wxyz"]
    assert "absolute_bias" in run.headline().names
    with pytest.raises(raysim.RaysimError, match="Did you mean 'plain'"):
        run.summary(methods="plane")


@pytest.mark.slow
def test_a_page_can_have_some_of_the_methods(write_study, run_inline, tmp_path):
    run = run_inline(write_study(CODE, "plain", "shrunk"), out=tmp_path / "run")
    page = run.page(methods="shrunk")
    assert set(page.table("summary", numbers=True)["Method"]) == {"shrunk"}
    assert "Mean absolute bias" in page.html()


def test_a_parameter_or_an_element_can_be_chosen_by_the_name_that_is_shown(run):
    every = run.summary(measures="bias", by_element=True).set_index("parameter")["bias"]
    one = run.summary(measures="bias", by_element=True, parameters="b[x]")
    assert one["bias"].tolist() == pytest.approx(every["b[x]"].tolist(), abs=1e-14)
    flags = ["--outcome", "bias", "--by-element", "--parameter", "b[x],b[y]"]
    titles = CliRunner().invoke(app, ["anova", run.location, *flags]).stdout.split("parameter: ")
    assert [title[:4] for title in titles[1:]] == ["b[x]", "b[y]"]


def test_a_table_says_how_much_absolute_bias_is_noise(run):
    assert "0.8 × empirical_se" in CliRunner().invoke(app, ["summary", run.location]).stderr


def test_a_method_without_the_parameter_is_named_in_place_of_its_cells(run):
    with pytest.warns(Caveat) as caught:
        run.anova("bias", formula="method", parameters="mu", level="replication")
    assert str(caught[0].message) == "The ANOVA of bias of mu has no values of shrunk."
    assert {warning.filename for warning in caught} == {__file__}


def test_the_closing_table_names_slips_and_leads_with_what_has_a_truth(
    write_study, run_inline, tmp_path
):
    code = """
from raysim import Estimate
def generate(cell, rng): return rng.normal(), {"z": 0}
def good(x): return {"z": Estimate(x, 1, p=1), **dict.fromkeys("abcdefghijklmnop", x)}
def typo(x): return {"Z": x}
def swapped(x): return {"z": Estimate(x, lower=x + 1, upper=x - 1)}
def pair(x): return {"z": (x, 1.0)}
"""
    study = write_study(code, "good", "typo", "swapped", "pair")
    run = run_inline(study, out=tmp_path / "run", reps=3)
    with pytest.warns(Caveat) as caught:
        assert "bias" in run.headline().names
    assert [str(warning.message) for warning in caught][:2] == [
        "There are intervals whose lower end is above the upper from swapped (z).",
        "Bias is unknown, as the truth has none of the names from typo (Z).",
    ]
    assert "'z' is a tuple" in run.messages()["message"].item()
