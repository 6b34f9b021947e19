"""A fault of numba's cache is a miss, for a study's own kernels as for raysim's."""

import errno
import os
import re
import subprocess
import sys

import numba
import pytest
from numba.core import caching

from raysim import numba_cache
from raysim.irt.kernels import compiling


def doubled(x):
    return 2 * x


@pytest.fixture(params=["raysim's", "a study's"])
def compile_anew(request, tmp_path, monkeypatch):
    """Gives a kernel as a new process would, with its cache in `tmp_path`."""
    numba_cache.forgive_faults()
    monkeypatch.setattr(compiling, "_CACHE", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiler = compiling.kernel if request.param == "raysim's" else numba.njit(cache=True)
    return lambda: compiler(doubled)


def flip_machine_code(content):
    # The start of an object file on Linux, macOS or Windows.
    place = re.search(rb"\x7fELF|\xcf\xfa\xed\xfe|\.text\0", content).start() + 80
    return content[:place] + bytes([content[place] ^ 255]) + content[place + 1 :]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: b""),
        ("nbi", lambda content: content[:60]),
        ("nbc", lambda content: content[:60]),
        ("nbc", flip_machine_code),
    ],
)
def test_a_damaged_file_is_a_miss_and_is_replaced(compile_anew, tmp_path, suffix, damage):
    assert compile_anew()(1.0) == 2
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    for hits in (0, 1):
        kernel = compile_anew()
        assert kernel(2.0) == 4
        assert sum(kernel.stats.cache_hits.values()) == hits


@pytest.mark.parametrize(
    ("owner", "name"),
    [(caching._CacheLocator, "ensure_cache_path"), (caching.IndexDataCacheFile, "_open_for_write")],
)
def test_a_full_cache_is_a_miss(compile_anew, monkeypatch, owner, name):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(owner, name, full)
    assert compile_anew()(3.0) == 6


def test_each_kind_of_processor_has_its_own_files(compile_anew, tmp_path, monkeypatch):
    monkeypatch.setattr(numba_cache, "_processor", numba_cache._processor.__wrapped__)
    compile_anew()(1.0)
    first = set(tmp_path.rglob("*.nb?"))
    monkeypatch.setattr(numba.config, "CPU_NAME", "generic")
    compile_anew()(1.0)
    assert sorted(file.suffix for file in set(tmp_path.rglob("*.nb?")) - first) == [".nbc", ".nbi"]


def test_that_holds_for_a_kernel_that_a_study_compiles_as_it_is_imported(write_study, tmp_path):
    code = """
        import numba
        @numba.njit("float64(float64)", cache=True)
        def doubled(x): return 2 * x
        def generate(cell, rng): return [doubled(1.0)], {}
        def mean(data): return {}
    """
    script = f"import raysim; print(raysim.simulate({str(write_study(code, 'mean'))!r}).iloc[0, 0])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"2.0\n"
        [index] = tmp_path.rglob("*.nbi")
        index.write_bytes(b"")
