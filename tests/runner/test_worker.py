import shutil
import tempfile

import pytest

import raysim
from raysim import RaysimError
from raysim.design.loading import load
from raysim.runner.worker import Job, Task, Worker


@pytest.mark.parametrize("manifest", [None, b"another run's"])
def test_a_worker_that_sees_another_folder_refuses_to_write(toy, tmp_path, manifest):
    program, folder = load(toy)
    if manifest:
        (tmp_path / "manifest.json").write_bytes(manifest)
    with pytest.raises(RaysimError, match="A worker can't see"):
        Worker(Job(program.study, folder, {}, {}, str(tmp_path), b"this run's"))


def test_the_modules_that_a_study_imports_travel_with_it(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    home = toy.path.parent
    (home / "sizes").mkdir()
    (home / "sizes/__init__.py").write_text("")
    (home / "sizes/small.py").write_text("SIZE = 3")
    (home / "unrelated.py").write_text("")
    toy.replace("def resampled(data, rng):", "def resampled(data, rng):\n    import sizes.small")
    request = raysim.prepare(toy, out=tmp_path / "run", methods=["resampled"])
    request.planner.begin()
    job = request.job()
    assert {path.as_posix() for path in job.modules} == {
        "toy_means.py",
        "sizes/__init__.py",
        "sizes/small.py",
    }

    shutil.rmtree(home)
    [chunk] = request.planner.plan([tuple(request.planner.backlog.spans)])
    assert Worker(job)(Task(chunk)).statuses == {"ok": 80}
