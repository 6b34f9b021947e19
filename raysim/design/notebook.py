"""Functions that no file holds: those of a notebook, or of the script that calls raysim.

They reach workers by value. Their digest is of what they do and of every value that they refer to,
and leaves out file names, line numbers and addresses, so that a new kernel gives the same one.
"""

import dis
import hashlib
import inspect
import io
import pickle
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle
from pydantic import BaseModel

from raysim.design.global_streams import GLOBAL_GENERATORS, Held
from raysim.design.imports import MAIN, Function, import_function, study_modules
from raysim.design.study import Study, canonical
from raysim.errors import RaysimError

Name = tuple[str, str | None]
"""A module, and one of its names or None for all of them."""

_LAYOUT = ("NOP", "EXTENDED_ARG")


def home() -> Path:
    """The folder of the calling script, or else the working folder, as in a notebook."""
    main = sys.modules[MAIN]
    script = getattr(main, "__file__", None) if getattr(main, "__spec__", None) is None else None
    return Path(script).resolve().parent if script else Path.cwd()


def reference(function: Any, *role: str) -> Any:
    """A function as a study file would name it. One that has no name is known by its role."""
    if not callable(function):
        return function
    if _is_global(function):
        named = f"{function.__module__}:{function.__qualname__}"
        study_modules.by_value.pop(named, None)
        return named
    named = f"{MAIN}:unnamed_{hashlib.sha256(canonical(role).encode()).hexdigest()[:12]}"
    study_modules.by_value[named] = function
    return named


def references(study: Study) -> list[str]:
    return [name for name in study.references if name.startswith(f"{MAIN}:")]


def packed(study: Study) -> bytes | None:
    """The study's notebook functions as they are now, for `unpack` in another process."""
    functions = {name: import_function(name) for name in references(study)}
    if not functions:
        return None
    content = io.BytesIO()
    _Packer(content).dump(functions)
    return content.getvalue()


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """A SciPy distribution holds a global generator, and in a worker must hold the worker's."""

    def reducer_override(self, item: Any) -> Any:
        for place, generator in enumerate(GLOBAL_GENERATORS):
            if item is generator:
                return _global_generator, (place,)
        return super().reducer_override(item)


def _global_generator(place: int) -> Held:
    return GLOBAL_GENERATORS[place]


def unpack(content: bytes) -> None:
    study_modules.by_value |= pickle.loads(content)


def traced(function: Function) -> tuple[str, set[Name]]:
    """A digest of a function, and the names in importable modules that it depends on."""
    digest = hashlib.sha256()
    tracer = _Tracer(SimpleNamespace(write=digest.update), protocol=4)
    # The memo would tell equal values apart by whether they are one object.
    tracer.fast = True
    try:
        tracer.dump(function)
    except Exception as error:
        raise RaysimError(
            f"{getattr(function, '__name__', function)} uses something that can't be sent to a "
            f"worker ({error}). Create that inside the function."
        ) from None
    return digest.hexdigest(), tracer.imported


class _Tracer(pickle.Pickler):
    """Pickles data as it is, and stands a description in for code."""

    def __init__(self, file: Any, protocol: int) -> None:
        super().__init__(file, protocol)
        self.imported: set[Name] = set()
        self._seen: dict[int, tuple[int, object]] = {}

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, set | frozenset):
            return "set", sorted(item, key=repr)
        if isinstance(item, MappingProxyType):
            return "mapping", dict(item)
        if isinstance(item, CodeType):
            return _code(item)
        if isinstance(item, ModuleType):
            self.imported.add((item.__name__, None))
            return "module", item.__name__
        if isinstance(item, staticmethod | classmethod):
            return type(item).__name__, item.__func__
        if isinstance(item, property):
            return "property", item.fget, item.fset
        # SciPy's distributions hold a global generator, which each kernel seeds anew.
        if any(item is generator for generator in GLOBAL_GENERATORS):
            return "global stream"
        return (
            self._described(item) if isinstance(item, type) or hasattr(item, "__dict__") else None
        )

    def _described(self, item: Any) -> Any:
        module = getattr(item, "__module__", None)
        if module != MAIN and callable(item) and _is_global(item):
            self.imported.add((item.__module__, item.__qualname__))
            return "imported", module, item.__qualname__
        if isinstance(item, type) and module != MAIN and "<" not in item.__qualname__:
            return "imported", module, item.__qualname__
        if id(item) in self._seen:
            return "again", self._seen[id(item)][0]
        self._seen[id(item)] = len(self._seen), item
        if isinstance(item, FunctionType):
            return self._function(item)
        if isinstance(item, type):
            return _class(item)
        # Such as a numba kernel, which has a random id.
        return ("wrapper", type(item), item.__wrapped__) if "__wrapped__" in vars(item) else None

    def _function(self, function: FunctionType) -> Any:
        steps = list(_steps(function.__code__))
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        # Of the annotations only the cell's can change a number, by its defaults and validators.
        hint = function.__annotations__.get(next(iter(function.__code__.co_varnames), ""))
        if isinstance(hint, str):
            names += re.findall(r"\w+", hint)
        self.imported |= {(step.argval, None) for step in steps if step.opname == "IMPORT_NAME"}
        return (
            function.__code__,
            function.__defaults__,
            function.__kwdefaults__,
            hint if isinstance(hint, type) else None,
            [cell.cell_contents for cell in function.__closure__ or ()],
            {name: function.__globals__[name] for name in names if name in function.__globals__},
        )


def _code(code: CodeType) -> Any:
    steps = [(s.opname, s.argval) for s in dis.get_instructions(code) if s.opname not in _LAYOUT]
    return steps, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)


def _class(kind: type) -> Any:
    members: Mapping[str, Any] = {
        name: member
        for name, member in vars(kind).items()
        if inspect.isfunction(member)
        or not (name.startswith(("__", "_abc_")) or inspect.ismemberdescriptor(member))
    }
    fields = kind.model_fields.items() if issubclass(kind, BaseModel) else ()
    return kind.__bases__, members, [(k, f.default, f.default_factory) for k, f in fields]


def _is_global(item: Any) -> bool:
    module = sys.modules.get(getattr(item, "__module__", None) or "")
    return getattr(module, getattr(item, "__qualname__", ""), None) is item
