"""Importing the functions that a study file names."""

import importlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from raysim import numba_cache
from raysim.design.r.functions import RFunction
from raysim.design.r.session import Session
from raysim.design.surroundings import Surroundings
from raysim.errors import RaysimError, unknown

Function = Callable[..., Any]

MAIN = "__main__"

_PLUMBING = (
    *(str(Path(__file__).parents[1] / name) for name in ("design", "runner", "workflows")),
    "<frozen",
)


class StudyModules:
    """Puts a study's folder on the import path, in place of the previous study's.

    Actors always import afresh. A notebook has to as well, or it would check one version of the
    code while they run another.
    """

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._earlier: set[str] = set()
        self.surroundings = Surroundings()
        self.by_value: dict[str, Function] = {}
        """The functions that this process was handed, and can't import."""
        self.r = Session(Path())
        self.in_r: dict[str, RFunction] = {}

    def use(self, folder: Path | None, working_folder: str | None = None) -> None:
        if self._folder:
            for name in sys.modules.keys() - self._earlier:
                if _is_under(name, self._folder):
                    del sys.modules[name]
            if str(self._folder) in sys.path:
                sys.path.remove(str(self._folder))
        self._folder, self._earlier = folder, set(sys.modules)
        self.surroundings = Surroundings(folder, working_folder)
        self.use_in_r(folder or Path())
        numba_cache.forgive_faults()
        if folder:
            sys.path.insert(0, str(folder))
        importlib.invalidate_caches()

    def use_in_r(self, folder: Path) -> None:
        """R's files are named from this folder, and R works in it."""
        self.r.close()
        self.r, self.in_r = Session(folder), {}

    def holds(self, module: str) -> bool:
        """Whether a module was imported from the study's folder, or from beside a notebook."""
        return module in sys.modules and _is_under(module, self._folder or Path.cwd())


study_modules = StudyModules()


def is_in_r(reference: str) -> bool:
    """`tools.r:fit` may as well name a Python module, so there the file decides."""
    file = reference.rpartition(":")[0]
    is_module = (
        file.replace(".", "_").isidentifier() and not (study_modules.r.folder / file).is_file()
    )
    return file.endswith(".R") or (file.endswith(".r") and not is_module)


def import_function(reference: str) -> Function:
    if reference in study_modules.by_value:
        return study_modules.by_value[reference]
    module_name, _, name = reference.rpartition(":")
    if is_in_r(reference):
        if reference not in study_modules.in_r:
            study_modules.in_r[reference] = RFunction(study_modules.r, module_name, name)
        return study_modules.in_r[reference]
    try:
        module = sys.modules.get(module_name) or study_modules.surroundings.import_module(
            module_name
        )
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            if module_name.endswith(".py"):
                raise RaysimError(f"Write {reference!r} without its .py.") from None
            raise RaysimError(
                f"There is no module {module_name!r} for {reference!r}. Put "
                f"{module_name.replace('.', '/')}.py beside the study file, or install it."
            ) from None
        raise RaysimError(f"Importing {module_name} failed:\n{own_frames(error)}") from None
    function = getattr(module, name, None)
    if module_name == MAIN and not callable(function):
        raise RaysimError(
            f"The function {name} belongs to a notebook or script. Call raysim from there, "
            "once the function is defined."
        )
    if not callable(function):
        names = [key for key, value in vars(module).items() if callable(value)]
        raise unknown(f"function of {getattr(module, '__file__', module_name)}:", name, names)
    return function  # type: ignore[no-any-return]


def python_function(reference: str) -> Function:
    if is_in_r(reference):
        raise RaysimError(f"Only methods can be in R. Write {reference} in Python.")
    return import_function(reference)


def own_frames(error: BaseException) -> str:
    """A traceback of the study's code, without the frames that called it."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_PLUMBING) and frame.filename != importlib.__file__
    ]
    return "".join(traceback.format_list(frames) + traceback.format_exception_only(error)).rstrip()


def _is_under(module_name: str, folder: Path) -> bool:
    """Whether the module came through this path entry, and not from an environment inside it."""
    top = module_name.partition(".")[0]
    file = Path(getattr(sys.modules[module_name], "__file__", None) or "")
    return top != "raysim" and (file == folder / f"{top}.py" or file.is_relative_to(folder / top))
