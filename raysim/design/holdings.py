"""What a study's functions keep from one call to the next: in modules, defaults and closures."""

import inspect
import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from raysim.design.global_streams import COMPILED_GENERATORS, GLOBAL_GENERATORS, Held
from raysim.design.imports import Function, study_modules

_PLAIN = (bool, int, float, complex, str, bytes, type(None), np.ndarray, np.generic)


class Variable(NamedTuple):
    namespace: Mapping[str, Any]
    name: str


class Holdings:
    """All that some functions can reach through the study's own code, in a fixed order."""

    def __init__(self, *functions: Function) -> None:
        self.generators: list[Held] = []
        self.variables: list[Variable] = []
        modules = (getattr(function, "__module__", None) or "" for function in functions)
        self._packages = {name.partition(".")[0] for name in modules} - {"raysim", "functools"}
        self._names: dict[str, None] = {}
        seen: dict[int, object] = {id(generator): None for generator in GLOBAL_GENERATORS}
        n_names_at_visit: dict[ModuleType, int] = {}
        pending: list[Any] = list(functions)
        while pending:
            item = pending.pop()
            if isinstance(item, _PLAIN) or id(item) in seen:
                continue
            if isinstance(item, ModuleType):
                # A later function may use other names of the same module.
                if n_names_at_visit.get(item) == len(self._names):
                    continue
                n_names_at_visit[item] = len(self._names)
            else:
                seen[id(item)] = item
            if not isinstance(item, Held):
                pending.extend(self._parts(item))
            elif not isinstance(item, random.SystemRandom):
                self.generators.append(item)

    def _parts(self, item: Any) -> Iterator[Any]:
        if isinstance(item, np.random.Generator):
            yield item.bit_generator
        elif isinstance(item, dict):
            yield from item.values()
        elif isinstance(item, list | tuple):
            yield from item
        elif isinstance(item, partial):
            yield from (item.func, item.args, item.keywords)
        elif isinstance(item, ModuleType):
            if self._is_own(item.__name__):
                yield from self._values(vars(item), self._names)
        elif isinstance(item, type):
            if self._is_own(item.__module__):
                yield from item.__bases__
                yield from self._values(vars(item), dict.fromkeys(vars(item)))
        elif isinstance(item, FunctionType):
            yield from self._of_function(item)
        elif type(item).__module__.startswith("numba."):
            function = getattr(item, "__wrapped__", None)
            if self._is_own(getattr(function, "__module__", None) or ""):
                yield from (function, *COMPILED_GENERATORS)
        elif inspect.ismethod(item) or inspect.isbuiltin(item):
            yield from (item.__self__, getattr(item, "__func__", None))
        else:
            yield from (type(item), getattr(item, "__dict__", None))
            yield item.__func__ if isinstance(item, staticmethod | classmethod) else None

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        yield vars(function)
        if not self._is_own(function.__module__ or ""):
            return
        names = dict.fromkeys(_names(function.__code__))
        self._names |= names
        yield from self._values(function.__globals__, names)
        defaults = {f"a default argument of {function.__name__}": function.__defaults__}
        yield from self._values(defaults, defaults)
        yield function.__kwdefaults__
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                yield cell.cell_contents

    def _values(self, namespace: Mapping[str, Any], names: Mapping[str, Any]) -> Iterator[Any]:
        for name in names:
            if name in namespace and not name.startswith("__"):
                self.variables.append(Variable(namespace, name))
                yield namespace[name]

    def _is_own(self, module: str) -> bool:
        return module.partition(".")[0] in self._packages or study_modules.holds(module)


def _names(code: CodeType) -> Iterator[str]:
    """The global names and the attributes that some code mentions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
