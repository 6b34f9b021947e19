"""raysim installed outside the checkout. Its dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHIPPED = ("raysim", "queries")


def call(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own, so that building leaves nothing here."""
    folder = tmp_path_factory.mktemp("source")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "All"]):
        call("git", *arguments, cwd=folder)
    return folder


def install(requirement, folder):
    """A new environment's scripts and its raysim package."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    paths = sysconfig.get_paths("venv", vars={"base": folder})
    pip = [sys.executable, "-m", "pip", "--python", Path(paths["scripts"], "python")]
    call(*pip, "install", "--no-deps", "--no-compile", requirement)
    # The .pth files of a folder added this way are not read, so an editable raysim stays unseen.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return Path(paths["scripts"]), Path(paths["purelib"], "raysim")


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in paths if "__pycache__" not in path.parts}


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_study_runs_from_any_folder(source, origin, tmp_path, tmp_path_factory, monkeypatch):
    requirement = f"git+{source.as_uri()}"
    if origin == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    # Both use one path in turn, and the files keep one date, so that kernels compile only once.
    home = tmp_path_factory.getbasetemp() / "installed"
    shutil.rmtree(home, ignore_errors=True)
    scripts, package = install(requirement, home)
    queries = {"queries" / path for path in files(source / "queries")}
    assert files(package) == files(source / "raysim") | queries
    for path in package.rglob("*.py"):
        os.utime(path, (10**9, 10**9))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(home.with_name("kernels")))
    monkeypatch.delenv("PYTHONPATH", raising=False)

    where = call(scripts / "python", "-c", "import raysim; print(raysim.__file__)", cwd=tmp_path)
    assert Path(where.strip()).parent == package
    cell = ["proportion=0.4", "growth=none", "n_persons=500", "n_items=5"]
    options = ["--reps", "3", "--workers", "1", *(f"--set={level}" for level in cell)]
    call(
        scripts / "raysim", "run", "multi-attempt", "--method", "sequential", *options, cwd=tmp_path
    )
    query = "SELECT count(error_1) AS n FROM replications"
    counted = call(
        scripts / "raysim", "sql", "runs/multi-attempt", query, "--format=csv", cwd=tmp_path
    )
    assert counted.split() == ["n", "3"]
