"""raysim installed outside the checkout. Its dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BESIDE = ("dashboards", "queries")


def call(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), capture_output=True, cwd=cwd, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a git repository of its own, so that building leaves nothing here."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("raysim", *BESIDE):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=ignored)
    for name in ("pyproject.toml", "README.md", ".gitattributes", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "All"]):
        call("git", *arguments, cwd=folder)
    return folder


def requirement(origin, source, folder):
    if origin == "wheel":
        call(sys.executable, "-m", "build", "--outdir", folder, source)
        return next(folder.glob("*.whl"))
    if origin == "zip":
        call("git", "archive", "--prefix=raysim-main/", "-o", folder / "a.zip", "HEAD", cwd=source)
        return folder / "a.zip"
    return f"git+{source.as_uri()}"


def install(folder, *arguments):
    """A new environment's scripts and packages."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    paths = sysconfig.get_paths("venv", vars={"base": folder})
    pip = [sys.executable, "-m", "pip", "--python", folder]
    call(*pip, "install", "--no-deps", "--no-compile", *arguments)
    # The .pth files of a folder added this way are not read, so an editable raysim stays unseen.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return Path(paths["scripts"]), Path(paths["purelib"])


def test_there_are_no_symbolic_links():
    """Zip files and Windows checkouts turn them into text files."""
    folders = [ROOT / name for name in ("raysim", "cluster", "docs", "tests", *BESIDE)]
    assert not [path for folder in folders for path in folder.rglob("*") if path.is_symlink()]


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git", "zip"])
def test_the_study_and_its_report_run_from_any_folder(
    source, origin, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    # All use one path in turn, and the files keep one date, so that kernels compile only once.
    home = tmp_path_factory.getbasetemp() / "installed"
    shutil.rmtree(home, ignore_errors=True)
    scripts, packages = install(home, requirement(origin, source, tmp_path))
    package = packages / "raysim"
    beside = {name / path for name in BESIDE for path in files(source / name)}
    assert files(package) == files(source / "raysim") | beside
    for path in package.rglob("*.py"):
        os.utime(path, (10**9, 10**9))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(home.with_name("kernels")))

    where = call(scripts / "python", "-c", "import raysim; print(raysim.__file__)", cwd=tmp_path)
    assert Path(where.strip()).parent == package
    cell = ["proportion=0.4", "growth=none", "n_persons=500", "n_items=5"]
    options = ["--reps", "3", "--workers", "1", *(f"--set={level}" for level in cell)]
    command = [scripts / "raysim", "run", "multi-attempt", "--method", "sequential", *options]
    assert "bias" in call(*command, cwd=tmp_path).lower()
    page = (tmp_path / "runs/multi-attempt/report.html").read_text("utf-8")
    assert (source / "dashboards/page.js").read_text("utf-8") in page


@pytest.mark.slow
def test_an_editable_install_reads_the_checkout(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    scripts, _ = install(tmp_path / "environment", "--editable", source)
    code = "from raysim.shipped import shipped; print(shipped('queries'))"
    assert Path(call(scripts / "python", "-c", code, cwd=tmp_path).strip()) == source / "queries"
