import pytest

from raysim import RaysimError
from raysim.design.loading import load
from raysim.runner.worker import Job, Worker


@pytest.mark.parametrize("manifest", [None, b"another run's"])
def test_a_worker_that_sees_another_folder_refuses_to_write(toy, tmp_path, manifest):
    program, folder = load(toy)
    if manifest:
        (tmp_path / "manifest.json").write_bytes(manifest)
    with pytest.raises(RaysimError, match="A worker can't see"):
        Worker(Job(program.study, folder, {}, str(tmp_path), b"this run's"))
