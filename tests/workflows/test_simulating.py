import pandas as pd
import pytest

import raysim
from raysim import RaysimError
from raysim.workflows.simulating import data_set

SMALL = {"n_persons": 250}


def test_side_tables_are_written_beside_the_data(tmp_path):
    paths = data_set("subscores", set=SMALL).write(tmp_path / "test.csv")
    assert [path.name for path in paths] == ["test.csv", "test_items.csv"]
    responses, items = map(pd.read_csv, paths)
    assert set(items["item"]) < set(responses)
    assert list(raysim.simulate("subscores", set=SMALL, table="items")["item"]) == list(
        items["item"]
    )


def test_a_file_that_was_not_named_is_not_replaced(tmp_path):
    (tmp_path / "test_items.csv").write_text("mine")
    with pytest.raises(RaysimError, match=r"also replace .*test_items"):
        data_set("subscores", set=SMALL).write(tmp_path / "test.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
