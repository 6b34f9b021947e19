"""The state of the process that a study's code meets, whatever ran there before.

It is the working folder, the warning filters, standard output and error, and the context variables,
in which NumPy keeps its error state. The first and the last are as the study's imports left them.
"""

import importlib
import os
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    chdir,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)
from contextvars import Context, copy_context
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np

from raysim.design.global_streams import Held, global_streams, restored
from raysim.design.seeds import stream_key

# These speak of the code and not of a replication, and only the first in a process would get them.
IGNORED = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


class Surroundings:
    def __init__(self, code_folder: Path | None = None, working_folder: str | None = None) -> None:
        self._code_folder = code_folder
        self._folder = working_folder
        self._context = copy_context()
        self._context.run(np.seterr, all="warn", under="ignore")
        self._filters: list[object] = []
        self._outlets = warnings.showwarning, sys.stdout, sys.stderr
        self._importing: list[str] = []

    @contextmanager
    def entered(
        self, held: Sequence[Held] = (), caught: list[warnings.WarningMessage] | None = None
    ) -> Iterator[None]:
        """Nothing that code in here does to the surroundings or the generators outlasts it.

        Warnings are added to `caught`, or else shown.
        """
        self._folder = self._folder or os.getcwd()  # noqa: PTH109
        with (
            chdir(self._folder),
            redirect_stdout(sys.stdout),
            redirect_stderr(sys.stderr),
            warnings.catch_warnings(),
            global_streams.borrowed(held),
            self._imports_kept_apart(is_quiet=caught is not None),
        ):
            warnings.resetwarnings()
            warnings.simplefilter("default" if caught is None else "always")
            for category in IGNORED:
                warnings.simplefilter("ignore", category)
            if caught is not None:
                warnings.showwarning = lambda *parts: caught.append(warnings.WarningMessage(*parts))
            self._filters = list(warnings.filters)
            self._outlets = warnings.showwarning, sys.stdout, sys.stderr
            yield

    def fresh(self) -> Context:
        """Undo what the last call did, and give the context in which to run the next."""
        if warnings.filters != self._filters:
            warnings.resetwarnings()
            warnings.filters[:] = self._filters  # type: ignore[index]
        warnings.showwarning, sys.stdout, sys.stderr = self._outlets
        try:
            has_moved = os.getcwd() != self._folder  # noqa: PTH109
        except OSError:
            has_moved = True
        if has_moved and self._folder:
            os.chdir(self._folder)
        return self._context.copy()

    def import_module(self, name: str) -> ModuleType:
        with self.entered():
            module = self._context.run(importlib.import_module, name)
            self._folder = os.getcwd()  # noqa: PTH109
        return module

    def _imports_kept_apart(self, is_quiet: bool) -> AbstractContextManager[object]:
        """Only a process's first import of a module runs its code, so that must leave no trace.

        What a module draws as it is imported follows from its name, in every process.
        """
        bootstrap = sys.modules["importlib._bootstrap"]
        load, thread = bootstrap._find_and_load, threading.get_ident()

        def load_apart(name: str, *rest: object) -> object:
            if threading.get_ident() != thread or name in sys.modules or self._is_part(name):
                return load(name, *rest)
            with ExitStack() as stack:
                self._importing.append(name)
                stack.callback(self._importing.pop)
                stack.enter_context(restored())
                if is_quiet:
                    stack.enter_context(warnings.catch_warnings(action="ignore"))
                global_streams.seed(stream_key(0, {}, name), 0)
                return load(name, *rest)

        return patch.object(bootstrap, "_find_and_load", load_apart)

    def _is_part(self, name: str) -> bool:
        """Whether a module belongs to the import under way, where one may seed and another draw."""
        if not self._importing:
            return False
        top, folder = name.partition(".")[0], self._code_folder
        if len(self._importing) > 1 or top == self._importing[0].partition(".")[0]:
            return True
        return bool(folder and ((folder / f"{top}.py").exists() or (folder / top).is_dir()))
