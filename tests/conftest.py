import os
import shutil
import signal
import sys
import textwrap
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

import raysim

TOY = Path(__file__).parent / "toy"


def pytest_runtest_setup(item):
    for system, is_here in {"linux": sys.platform == "linux", "posix": os.name == "posix"}.items():
        if item.get_closest_marker(system) and not is_here:
            pytest.skip(f"needs {system}")


@pytest.fixture(scope="session", autouse=True)
def no_outside_services():
    """No test reaches the developer's own cluster or AWS account, or a metadata server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RAY_", "AWS_"))]:
            patch.delenv(name)
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "test-key-id")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret-key")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        yield


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would every command that a test starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Toy:
    """A copy of the toy study that a test may edit."""

    def __init__(self, folder):
        shutil.copytree(TOY, folder, ignore=shutil.ignore_patterns("__pycache__"))
        self.path = folder / "study.toml"
        self.module = folder / "toy_means.py"

    def __fspath__(self):
        return str(self.path)

    def add(self, text):
        self.path.write_text(f"{self.path.read_text()}\n{text}\n")

    def replace(self, old, new):
        [file] = [file for file in (self.path, self.module) if old in file.read_text()]
        file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path / "toy")


@pytest.fixture(scope="session")
def r_installed():
    from raysim.design.r.session import rscript

    try:
        return rscript()
    except raysim.RaysimError:
        pytest.skip("needs R")


class InlinePool:
    """One worker in this process, behind the interface of the pool of actors."""

    size = 1

    def __class_getitem__(cls, _):
        return cls

    def __init__(self, build, most):
        self.work, self.tasks = build(), []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @property
    def busy(self):
        return len(self.tasks)

    def resize(self, waiting, grow):
        pass

    def openings(self, waiting):
        return min(waiting, 2 - len(self.tasks))

    def submit(self, task):
        self.tasks.append(task)

    def wait(self, seconds):
        from raysim.runner.pool import Done, Lost

        task = self.tasks.pop(0)
        try:
            event = Done(task, self.work(task))
        except MemoryError:
            event = Lost(task, was_running=True, lacked_memory=True)
        yield event


@contextmanager
def inline_pool():
    """All of the runner and the store, but in this process and without starting Ray."""
    from raysim.runner.cluster import Cluster

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raysim.runner.pool.Pool", InlinePool)
        here = nullcontext(Cluster("this process", 1))
        patch.setattr("raysim.workflows.study.running.connect", lambda *_: here)
        yield


@pytest.fixture
def without_ray():
    with inline_pool():
        yield


@pytest.fixture
def run_inline():
    """`raysim.run` without Ray, in a test that may also start one."""

    def run(study, **options):
        with inline_pool():
            return raysim.run(study, **{"quiet": True} | options)

    return run


def stored_rows(location):
    """A run's replications and estimates in a fixed order, without their timings."""
    run = raysim.open_run(getattr(location, "location", location))
    queries = ("SELECT * EXCLUDE seconds FROM replications", "SELECT * FROM estimates")
    return [run.sql(f"{query} ORDER BY ALL").to_csv(index=False) for query in queries]


@pytest.fixture(scope="session")
def rows_of():
    return stored_rows


@pytest.fixture
def write_study(tmp_path):
    """Writes `m.py`, and a study file that has the named functions of it as its methods."""

    def write(code, *methods, top="", tables="[factors]\nn = [20]", reps=20):
        folder = tmp_path / "study"
        folder.mkdir(exist_ok=True)
        (folder / "m.py").write_text(textwrap.dedent(code))
        # Python would take an edit within the same second for the code that it has compiled.
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        lines = ["seed = 1", f"reps = {reps}", 'generator = "m:generate"', top, tables]
        for method in methods:
            name, _, settings = method.partition("\n")
            lines += [f"[methods.{name}]", f'function = "m:{name}"', settings]
        (folder / "study.toml").write_text("\n".join(lines))
        return folder / "study.toml"

    return write


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
