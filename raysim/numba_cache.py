"""Makes every fault of numba's cache a miss, for raysim's kernels and for a study's own.

numba raises from inside a kernel's call when its cache is full, damaged or can't be written, and
it runs whatever machine code a damaged file holds. Its time in compiling is left out of
`compile_time.clock`.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from raysim import compile_time

_CACHING = "numba.core.caching"


def forgive_faults() -> None:
    """Importing numba is slow, so where that has not happened yet this waits for it."""
    if _CACHING in sys.modules:
        _mend(sys.modules[_CACHING])
    elif _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == _CACHING else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _mend(module)


def _mend(caching: Any) -> None:
    if caching.IndexDataCacheFile.__module__ == __name__:
        return

    class SealedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
        """Each file ends in a digest, which pickle, and so numba on its own, passes over."""

        def __init__(self, cache_path: str, filename_base: str, source_stamp: object) -> None:
            super().__init__(cache_path, f"{filename_base}.{_processor()}", source_stamp)

        def _dump(self, value: object) -> bytes:
            content: bytes = super()._dump(value)
            return content + self._seal(content)

        def _load_data(self, name: str) -> Any:
            whole = Path(self._data_path(name)).read_bytes()
            content, seal = whole[:-32], whole[-32:]
            return pickle.loads(content) if seal == self._seal(content) else None

        def _load_index(self) -> Any:
            # The next save then replaces a damaged index.
            with suppress(Exception):
                return dict(super()._load_index())
            return {}

        def _seal(self, content: bytes) -> bytes:
            """A save that failed halfway leaves the code of an older source under the new name."""
            return hashlib.sha256(content + repr(self._source_stamp).encode()).digest()

    _pause_the_clock()
    caching.IndexDataCacheFile = SealedFiles
    # A cache that finds no writable folder stays like this, and its kernel is compiled each time.
    caching.Cache._enabled, caching.Cache._cache_path = False, None
    for name in ("__init__", "load_overload", "save_overload"):
        setattr(caching.Cache, name, _forgiving(getattr(caching.Cache, name)))


@cache
def _processor() -> str:
    """A name for the kind of processor that numba compiles for.

    Nodes of several kinds may share a cache. numba numbers its files without a lock, so under one
    name a node could be handed instructions that it lacks.
    """
    from llvmlite import binding
    from numba.core import codegen, config

    name = config.CPU_NAME or binding.get_host_cpu_name()
    features = config.CPU_FEATURES
    kind = binding.get_process_triple(), name, features or codegen.get_host_cpu_features()
    return hashlib.sha256(repr(kind).encode()).hexdigest()[:8]


def _pause_the_clock() -> None:
    """numba holds one lock both to compile a kernel and to load one from its cache."""
    from numba.core import event

    class Pausing(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            compile_time.pause()

        def on_end(self, _: object) -> None:
            compile_time.resume()

    event.register("numba:compiler_lock", Pausing())


def _forgiving(method: Callable[..., Any]) -> Callable[..., Any]:
    def forgiving(*arguments: Any, **options: Any) -> Any:
        with suppress(Exception):
            return method(*arguments, **options)
        return None

    return forgiving
