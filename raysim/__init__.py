"""Monte Carlo studies of item response models on Ray.

Names are imported on first use, so that no job loads the libraries of another.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from raysim import compile_time
from raysim.errors import NotConverged, RaysimError
from raysim.version import __version__

if TYPE_CHECKING:
    from raysim.design.scoring import Estimate
    from raysim.irt.model.constraints import Fix, Free, Prior, Tie
    from raysim.irt.model.structures import Structure
    from raysim.workflows.compare import compare
    from raysim.workflows.compare_folder import open_comparison
    from raysim.workflows.dif import dif
    from raysim.workflows.fit.bank import Bank
    from raysim.workflows.fit.fitting import fit
    from raysim.workflows.fit.result import Fit
    from raysim.workflows.fit.saving import load_fit
    from raysim.workflows.results.analyse import Run, open_results, open_run
    from raysim.workflows.skips import skips
    from raysim.workflows.study.mending import drop, rescore
    from raysim.workflows.study.replaying import replay
    from raysim.workflows.study.running import prepare, run
    from raysim.workflows.study.simulating import simulate
    from raysim.workflows.study.solving import solve
    from raysim.workflows.study.starting import init

__all__ = [
    "Bank",
    "Estimate",
    "Fit",
    "Fix",
    "Free",
    "NotConverged",
    "Prior",
    "RaysimError",
    "Run",
    "Structure",
    "Tie",
    "__version__",
    "compare",
    "dif",
    "drop",
    "fit",
    "init",
    "load_fit",
    "open_comparison",
    "open_results",
    "open_run",
    "prepare",
    "replay",
    "rescore",
    "run",
    "simulate",
    "skips",
    "solve",
]

_HOMES = {
    "Bank": "workflows.fit.bank",
    "Estimate": "design.scoring",
    "Fit": "workflows.fit.result",
    "Fix": "irt.model.constraints",
    "Free": "irt.model.constraints",
    "Prior": "irt.model.constraints",
    "Structure": "irt.model.structures",
    "Tie": "irt.model.constraints",
    "Run": "workflows.results.analyse",
    "compare": "workflows.compare",
    "drop": "workflows.study.mending",
    "dif": "workflows.dif",
    "fit": "workflows.fit.fitting",
    "init": "workflows.study.starting",
    "load_fit": "workflows.fit.saving",
    "open_comparison": "workflows.compare_folder",
    "open_results": "workflows.results.analyse",
    "open_run": "workflows.results.analyse",
    "prepare": "workflows.study.running",
    "replay": "workflows.study.replaying",
    "rescore": "workflows.study.mending",
    "run": "workflows.study.running",
    "simulate": "workflows.study.simulating",
    "skips": "workflows.skips",
    "solve": "workflows.study.solving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raysim' has no attribute {name!r}")
    with compile_time.paused():
        globals()[name] = getattr(import_module(f"raysim.{_HOMES[name]}"), name)
    import_module("raysim.interface").present(globals()[name])
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
