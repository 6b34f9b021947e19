"""The versions of what a run's numbers rest on."""

import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata

from raysim.version import __version__

_distributions = cache(metadata.packages_distributions)


def own_versions() -> dict[str, str]:
    libraries = versions(["numpy", "scipy", "numba", "pyarrow"])
    return {"raysim": __version__, "python": platform.python_version(), **libraries}


def versions(modules: Iterable[str]) -> dict[str, str]:
    """The versions of the packages that some modules belong to, outside the standard library."""
    found = {}
    for name in dict.fromkeys(module.partition(".")[0] for module in modules):
        if name in sys.stdlib_module_names or name in ("raysim", "__main__"):
            continue
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
            continue
        # Searching every package's files is slow, and is needed only for such as scikit-learn.
        if distributions := _distributions().get(name):
            found |= {each: metadata.version(each) for each in distributions}
        elif version := getattr(sys.modules.get(name), "__version__", None):
            found[name] = str(version)
    return found
