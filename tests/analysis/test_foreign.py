import pandas as pd
import pytest

from raysim.analysis.results import Caveat
from raysim.errors import RaysimError
from raysim.workflows.results.analyse import open_results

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
        ({"factors": "p", "columns": ROLES | {"status": "Truth"}}, "No status is 'ok'"),
    ],
)
def test_a_wrong_layout_is_explained(table, layout, message):
    with pytest.raises(RaysimError, match=message):
        open_results(table, **layout).summary()
