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


def study_of(generate):
    return {"seed": 1, "reps": 1, "generator": generate, "methods": {"m": lambda data: {}}}


def test_parts_replications_and_the_truth_are_written(tmp_path):
    def generate(cell, rng):
        bank = raysim.Bank(slope=2, difficulty=[0, 1])
        data = {"old": bank.simulate(3, rng), "new": bank.simulate(4, rng), "bank": bank, "k": 2}
        return data, {"items": bank, "theta": rng.normal(size=2), "model": "2pl"}

    study = study_of(generate)
    write_data_set(study, tmp_path / "d.csv", rep=2, reps=2, truth=tmp_path / "true.parquet")
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("*.csv")}
    assert {name: len(table) for name, table in tables.items()} == {
        "d": 6, "d_new": 8, "d_bank": 4, "d_values": 2
    }  # fmt: skip
    third = raysim.simulate(study, rep=3, table="new")
    assert tables["d_new"].query("rep == 3").iloc[:, 1:].values.tolist() == third.values.tolist()
    truth = pd.read_parquet(tmp_path / "true.parquet").set_index(["rep", "parameter", "element"])
    assert float(truth["truth"][3, "items.intercept", "item_2"]) == -2


def test_vectors_of_one_length_are_one_table():
    study = study_of(lambda cell, rng: ((rng.random(3), rng.random(3)), 0.5))
    assert raysim.simulate(study).shape == (3, 2)
    assert raysim.simulate(study, table="truth")["truth"].tolist() == [0.5]
    with pytest.raises(RaysimError, match="fewer replications"):
        raysim.simulate(study, reps=10**8)


@pytest.mark.parametrize("study", ["recovery", "multi-attempt", "subscores"])
def test_a_built_in_study_has_a_truth(study):
    assert raysim.simulate(study, table="truth")["truth"].notna().all()
