import pytest

from raysim import RaysimError
from raysim.design.loading import load
from raysim.design.study_file import built_in_studies
from raysim.workflows.study.starting import init


def test_the_files_run_as_they_are_and_without_their_comment_signs(tmp_path, run_inline):
    study, _ = init(out=tmp_path / "new")
    status = run_inline(study, out=tmp_path / "run", reps=5).status()
    assert status[["done", "failed"]].values.tolist() == [[20, 0], [20, 0]]
    study.write_text(
        study.read_text().replace("# exclude", "exclude").replace("# common", "common")
    )
    assert load(study)[0].study.n_cells == 3


@pytest.mark.parametrize("name", ["study.toml", "my_study.py"])
def test_nothing_is_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(RaysimError, match=name):
        init(out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("name", built_in_studies())
def test_a_built_in_study_keeps_its_comments_and_gains_a_method(tmp_path, name):
    study, _ = init(name, out=tmp_path)
    original = built_in_studies()[name].read_text().splitlines()
    assert set(original) - set(study.read_text().splitlines()) == {f'name = "{name}"'}
    assert list(load(study, methods=["mine"])[0].methods) == ["mine"]


def test_the_own_method_starts_as_the_built_in_one(tmp_path, run_inline):
    study, _ = init("multi-attempt", out=tmp_path)
    cell = {"proportion": 0.2, "growth": "none", "n_persons": 100, "n_items": 5}
    run = run_inline(study, out=tmp_path / "run", set=cell, reps=1, methods=["sequential,mine"])
    first, second = run.sql("SELECT mse_1 FROM replications")["mse_1"]
    assert first == second > 0
