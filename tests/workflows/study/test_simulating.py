import pandas as pd
import pytest

import raysim
from raysim import RaysimError
from raysim.workflows.study.simulating import write_data_set

SMALL = {"n_persons": 250}


def test_side_tables_are_written_beside_the_data(tmp_path):
    _, beside = write_data_set("subscores", tmp_path / "test.csv", set=SMALL)
    assert beside == [tmp_path / "test_items.csv"]
    responses, items = map(pd.read_csv, [tmp_path / "test.csv", *beside])
    assert set(items["item"]) < set(responses)
    assert list(raysim.simulate("subscores", set=SMALL, table="items")["item"]) == list(
        items["item"]
    )


def test_a_file_that_was_not_named_is_never_changed(tmp_path):
    data, items = tmp_path / "test.csv", tmp_path / "test_items.csv"
    write_data_set("subscores", data, set=SMALL)
    write_data_set("subscores", data, set=SMALL, rep=2)
    items.write_text("mine")
    second = data.read_text()
    with pytest.raises(RaysimError, match=r"also replace .*test_items"):
        write_data_set("subscores", data, set=SMALL)
    assert (data.read_text(), items.read_text()) == (second, "mine")


@pytest.mark.parametrize("name", ["cells.csv", "bank.csv", "link/../link/bank.csv"])
def test_what_a_study_reads_is_never_replaced(tmp_path, name):
    files = {
        "cells.csv": "n\n1\n",
        "bank.csv": "b\n0.5\n",
        "study.toml": 'seed = 1\nreps = 1\ngenerator = "banked:generate"\ncells = "cells.csv"\n'
        '[methods.m]\nfunction = "banked:method"',
        "banked.py": "import pandas\ndef method(data): return {}\ndef generate(cell, rng):\n"
        f"    return pandas.read_csv({str(tmp_path / 'bank.csv')!r}) + 1, {{}}",
    }
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/bank.csv").symlink_to(tmp_path / "bank.csv")
    (tmp_path / "link").symlink_to(tmp_path / "folder")
    for file, text in files.items():
        (tmp_path / file).write_text(text)
    with pytest.raises(RaysimError, match="own files"):
        write_data_set(tmp_path / "study.toml", tmp_path / name)
    assert {file: (tmp_path / file).read_text() for file in files} == files
