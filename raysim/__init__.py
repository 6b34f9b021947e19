"""Monte Carlo studies of item response models on Ray.

Names are imported on first use, so that no job loads the libraries of another.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raysim.errors import NotConverged, RaysimError
from raysim.version import __version__

if TYPE_CHECKING:
    from raysim.design.scoring import Estimate
    from raysim.irt.constraints import Fix, Free, Prior, Tie
    from raysim.irt.presets import Structure
    from raysim.workflows.analyse import Run, open_results, open_run
    from raysim.workflows.compare import compare
    from raysim.workflows.fit_result import Fit
    from raysim.workflows.fitting import fit
    from raysim.workflows.log_fit import LogFit
    from raysim.workflows.replaying import replay
    from raysim.workflows.running import prepare, run
    from raysim.workflows.saved_fit import load_fit
    from raysim.workflows.simulating import simulate
    from raysim.workflows.skips import skips
    from raysim.workflows.starting import init

__all__ = [
    "Estimate",
    "Fit",
    "Fix",
    "Free",
    "LogFit",
    "NotConverged",
    "Prior",
    "RaysimError",
    "Run",
    "Structure",
    "Tie",
    "__version__",
    "compare",
    "fit",
    "init",
    "load_fit",
    "open_results",
    "open_run",
    "prepare",
    "replay",
    "run",
    "simulate",
    "skips",
]

_HOMES = {
    "Estimate": "design.scoring",
    "Fit": "workflows.fit_result",
    "Fix": "irt.constraints",
    "Free": "irt.constraints",
    "LogFit": "workflows.log_fit",
    "Prior": "irt.constraints",
    "Structure": "irt.presets",
    "Tie": "irt.constraints",
    "Run": "workflows.analyse",
    "compare": "workflows.compare",
    "fit": "workflows.fitting",
    "init": "workflows.starting",
    "load_fit": "workflows.saved_fit",
    "open_results": "workflows.analyse",
    "open_run": "workflows.analyse",
    "prepare": "workflows.running",
    "replay": "workflows.replaying",
    "run": "workflows.running",
    "simulate": "workflows.simulating",
    "skips": "workflows.skips",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raysim' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"raysim.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
