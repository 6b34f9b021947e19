import os

import numpy as np
import pandas as pd
import pytest

import raysim
from benchmarks.report_scale import synthetic
from raysim import RaysimError
from raysim.report.page import Page
from raysim.tables.destinations import check_outputs, not_as_written, receipt
from raysim.tables.writing import write

TABLE = pd.DataFrame({"x": [1]})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def run(tmp_path):
    return synthetic(tmp_path / "run", (2,), 3)


@pytest.mark.parametrize("name", ["data.csv", "./sub/../data.csv", "soft.csv", "hard.csv"])
def test_an_input_is_known_under_any_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (data := tmp_path / "data.csv").write_text("x")
    (tmp_path / "sub").mkdir()
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    with pytest.raises(RaysimError, match="own files"):
        check_outputs([tmp_path / name], ["data.csv"])


def test_nothing_is_written_among_a_runs_files(run, tmp_path):
    chunk = next(run.glob("replications/first/*.parquet"))
    (tmp_path / "link.parquet").symlink_to(chunk)
    (tmp_path / "records").symlink_to(run / "study")
    before = contents(run)
    others = [run / "manifest.json", run / "replications/first/new.parquet"]
    for path in [chunk, *others, tmp_path / "link.parquet", tmp_path / "records/00000001.json"]:
        with pytest.raises(RaysimError, match="belongs to the run"):
            write(TABLE, path)
        with pytest.raises(RaysimError, match="belongs to the run"):
            raysim.open_run(run).sql(f"COPY (FROM replications) TO '{path}'")
    assert contents(run) == before
    write(TABLE, run / "figures/mine.csv")


def test_a_query_does_not_replace_the_table_that_it_reads(tmp_path):
    (theirs := tmp_path / "theirs.csv").write_text("x\n1\n2\n")
    results = raysim.open_results(theirs)
    with pytest.raises(RaysimError, match="own files"):
        results.sql(f"SELECT 1; copy (FROM results LIMIT 1) to '{theirs}' (HEADER)")
    results.sql(f"COPY results TO '{tmp_path / 'copy.csv'}'")
    assert theirs.read_text() == (tmp_path / "copy.csv").read_text() == "x\n1\n2\n"


def test_a_fit_or_a_page_replaces_only_one_of_its_kind(tmp_path):
    rng = np.random.default_rng(0)
    answers = (rng.normal(size=(200, 1)) + rng.logistic(size=(200, 5)) > 0).astype(int)
    write(pd.DataFrame(answers, columns=list("abcde")), data := tmp_path / "data.csv")
    (tmp_path / "fit.json").symlink_to(data)
    before = contents(tmp_path)
    for number, result in enumerate([raysim.fit(data), Page("A title", "", [])]):
        for path in data, tmp_path / "fit.json":
            with pytest.raises(RaysimError, match="another kind of file"):
                result.save(path)
        for _ in range(2):
            result.save(tmp_path / f"saved-{number}")
    assert contents(tmp_path).items() > before.items()


@pytest.mark.parametrize("name", ["x" * 300, "a\0b", "~no-such-user/a", "loop", "pipe"])
@pytest.mark.posix
def test_an_impossible_name_gets_a_short_error(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    os.mkfifo("pipe.csv")
    with pytest.raises(RaysimError, match=r"Can't write|can't be a file's name"):
        write(TABLE, f"{name}.csv")


def test_a_file_is_known_again_only_while_it_is_as_it_was_written(tmp_path):
    same, edited, foreign, absent = paths = [tmp_path / name for name in "abcd"]
    for path in same, edited:
        path.write_text("result")
    assert not_as_written(paths, tmp_path / "receipt") == ["a", "b"]
    (tmp_path / "receipt").write_text(receipt([same, edited, absent]))
    edited.write_text("mine")
    foreign.write_text("result")
    assert not_as_written(paths, tmp_path / "receipt") == ["b", "c"]
