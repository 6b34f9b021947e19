"""Monte Carlo studies of item response models on Ray.

Names are imported on first use, so that no job loads the libraries of another.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raysim.errors import NotConverged, RaysimError

if TYPE_CHECKING:
    from raysim.design.scoring import Estimate
    from raysim.workflows.analyse import Run, open_results, open_run
    from raysim.workflows.running import prepare, run
    from raysim.workflows.simulating import simulate

__version__ = "0.1.0"

__all__ = [
    "Estimate",
    "NotConverged",
    "RaysimError",
    "Run",
    "open_results",
    "open_run",
    "prepare",
    "run",
    "simulate",
]

_HOMES = {
    "Estimate": "design.scoring",
    "Run": "workflows.analyse",
    "open_results": "workflows.analyse",
    "open_run": "workflows.analyse",
    "prepare": "workflows.running",
    "run": "workflows.running",
    "simulate": "workflows.simulating",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raysim' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"raysim.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
