import io
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from raysim.analysis.results import Caveat
from raysim.cli.app import app
from raysim.errors import RaysimError
from raysim.workflows.results.analyse import open_results

CASES = Path(__file__).parent / "cases"
ROLES = {"rep": "Data set", "estimate": "b", "parameter": "term"}


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "p": [10] * 4 + [2] * 4,
            "Data set": ["s1", "s1", "s2", "s2"] * 2,
            "term": ["x10", "x2"] * 4,
            "b": [1, 2, 3, 4, 5, 6, 7, "NA"],
            "Truth": [0, 1] * 4,
        }
    )


def test_columns_take_their_roles(table, tmp_path):
    table.to_csv(tmp_path / "results.csv", index=False)
    summary = open_results(tmp_path / "results.csv", factors="p", columns=ROLES).summary()
    assert summary[["p_", "parameter", "bias", "bias_n"]].to_numpy().tolist() == [
        [2, "x2", 5, 1],
        [2, "x10", 6, 2],
        [10, "x2", 2, 2],
        [10, "x10", 2, 2],
    ]


def test_a_table_can_be_queried_before_its_columns_are_named(table):
    assert open_results(table).sql("SELECT sum(p) AS total FROM results")["total"].item() == 48


def test_methods_are_not_paired_without_a_column_of_replications():
    table = pd.DataFrame({"n": 1, "method": list("aabb"), "y": [0, 2, 1, 3]})
    found = open_results(table, factors="n").summary(versus="a")
    assert found["y_mcse"].item() == pytest.approx(2**0.5)


def test_a_column_that_is_not_used_is_named():
    table = pd.DataFrame({"rep": [1, 2], "y": [0, 2], "z": ["1", "about 2"]})
    with pytest.warns(Caveat, match="neither factors nor metrics: z"):
        open_results(table).summary()


@pytest.mark.filterwarnings("ignore::raysim.analysis.results.Caveat")
@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({}, "Say what the columns mean"),
        ({"columns": ROLES}, "Several rows are the replication"),
        ({"factors": "terms"}, "Did you mean 'term'"),
        ({"columns": {"estimat": "b"}}, "Did you mean 'estimate'"),
        ({"factors": "p", "columns": {"estimate": "term"}}, "must hold numbers, and has 'x10'"),
        ({"factors": "p", "truth": 1}, "Name the column of estimates"),
        ({"factors": "p", "columns": ROLES | {"status": "Truth"}, "ok": 2}, "No status is 2"),
        ({"factors": "p", "columns": ROLES, "truth": 1}, "--truth x10=X,x2=X"),
        ({"factors": "p", "columns": ROLES, "truth": {"x1": 1}}, "Did you mean 'x10'"),
    ],
)
def test_a_wrong_layout_is_explained(table, layout, message):
    with pytest.raises(RaysimError, match=message):
        open_results(table, **layout).summary()


def summary(name, *flags):
    arguments = ["summary", str(CASES / name), "--format", "csv", *flags]
    return pd.read_csv(
        io.StringIO(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    )


def test_each_parameter_has_its_own_truth():
    found = summary("two_truths.csv", "--truth", "effect=-0.3,Spread=0.9")
    assert found["bias"].round(3).tolist() == [0.002, -0.019]


@pytest.mark.parametrize("name", ["effect", "truth"])
def test_the_truth_may_be_a_factor(name):
    table = pd.read_csv(CASES / "roles.csv").rename(columns={"effect": name})
    columns = {"truth": name} if name == "effect" else {}
    found = open_results(table, factors=name, columns=columns).summary()
    assert found["bias"].dropna().round(3).tolist() == [-0.035, 0.070]


def test_a_status_of_ones_and_zeros():
    table = pd.read_csv(CASES / "roles.csv")
    good = table.query("converged == 1").eval("estimate - effect").groupby(table["effect"]).mean()
    flags = "--factors", "effect", "--columns", "truth=effect,status=converged"
    assert summary("roles.csv", *flags)["bias"].tolist() == pytest.approx(good.tolist())
    codes = table.assign(status=1 - table.pop("converged"))
    layout = {"factors": "effect", "columns": {"truth": "effect"}}
    with pytest.raises(RaysimError, match="--ok 0"):
        open_results(codes, **layout).summary()
    found = open_results(codes, ok=0, **layout).summary()
    assert found["bias"].tolist() == pytest.approx(good.tolist())


@pytest.mark.filterwarnings("ignore::raysim.analysis.results.Caveat")
def test_row_names_are_no_measure():
    expected = list(open_results(pd.read_csv(CASES / "row_names.csv", index_col=0)).summary())
    assert list(open_results(CASES / "row_names.csv").summary()) == expected
    resaved = pd.read_csv(CASES / "row_names.csv").rename(columns={"Unnamed: 0": "X"})
    assert list(open_results(resaved).summary()) == expected


def test_a_row_of_labels_is_named_and_dropped(tmp_path):
    lines = (CASES / "roles.csv").read_text().splitlines()
    (path := tmp_path / "a.txt").write_text(
        "\n".join([lines[0], "No.,Size,Value,Done", *lines[1:]])
    )
    layout = {"factors": "effect", "columns": {"truth": "effect"}}
    with pytest.raises(RaysimError, match="--drop-rows 1"):
        open_results(path, **layout).summary()
    clean = open_results(CASES / "roles.csv", **layout).summary()
    pd.testing.assert_frame_equal(open_results(path, drop_rows=1, **layout).summary(), clean)


def test_labels_that_differ_in_case_are_one_unless_a_replication_has_both():
    table = pd.DataFrame(
        {"rep": [1, 1, 2, 2], "method": ["b", "ML", "B", "ml."], "y": [3, 1, 4, 1]}
    )
    assert open_results(table).summary()["y_n"].tolist() == [2, 2]
    assert len(open_results(table.assign(method=list("bBbB"))).summary()) == 2
