"""How kernels are compiled and cached."""

import logging
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from platformdirs import user_cache_path

from raysim import numba_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, which would cost more than short
# loops do. "contract" allows fused multiply-adds and leaves NaN and the order of sums alone.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract"},
    "no_cfunc_wrapper": True,
    "nogil": True,
}

# numba notices a change only in a kernel's own file, so the folder is named for all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_CACHE = Path(
    numba.config.CACHE_DIR or user_cache_path("raysim"), sha256(_SOURCES).hexdigest()[:16]
)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once that a kernel is being compiled, since that takes seconds."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        ours = compiling.data["dispatcher"].py_func.__module__.startswith("raysim.")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("raysim").info("Compiling for this machine, which is needed once.")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
numba_cache.forgive_faults()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, at its first call, and keep the result on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    others, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE)
    compiled.enable_caching()
    numba.config.CACHE_DIR = others
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)
