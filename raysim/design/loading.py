"""From a study's name and the user's changes to a program that has passed every check."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from raysim.design import notebook
from raysim.design.imports import Function, study_modules
from raysim.design.overrides import override, plain
from raysim.design.program import Program
from raysim.design.study import Study
from raysim.design.study_file import from_document, read_study, validated
from raysim.errors import RaysimError

Source = str | os.PathLike[str] | Mapping[str, Any]
"""A built-in study's name, a study file, or a mapping of a file's keys that may hold functions."""

Methods = Sequence[str | Function] | None
"""Names of a study's methods, and functions to add to them under their own names."""


def load(
    source: Source,
    changes: Mapping[str, Any] | None = None,
    *,
    reps: int | None = None,
    seed: int | None = None,
    methods: Methods = None,
    also: Sequence[str] = (),
    keep: bool = False,
) -> tuple[Program, Path | None]:
    """The program, and the folder of its modules unless all of it is built in. See `override`."""
    folder: Path | None
    if isinstance(source, Mapping):
        # The caller has imported its modules already, and they must stay as they are.
        study_modules.use(None)
        study, folder = _from_mapping(source), notebook.home()
        study_modules.use_in_r(folder)
    else:
        study, folder = read_study(source)
        study_modules.use(folder)
    chosen = each_method(methods)
    if added := [method for method in chosen if not isinstance(method, str)]:
        study, folder = _with_methods(study, added), folder or notebook.home()
    names = list(map(method_name, chosen))
    program = Program(
        override(study, changes or {}, reps=reps, seed=seed, methods=names, also=also, keep=keep)
    )
    program.check_cells()
    # The workers have their own.
    study_modules.r.close()
    return program, folder


def each_method(methods: Methods) -> list[str | Function]:
    return [methods] if isinstance(methods, str) or callable(methods) else list(methods or ())


def method_name(method: str | Function) -> str:
    return method if isinstance(method, str) else method.__name__


def _from_mapping(source: Mapping[str, Any]) -> Study:
    document = plain({"name": "study", **source})
    name = str(document["name"])
    for key in document.keys() & {"generator", "score"}:
        document[key] = notebook.reference(document[key], name, key)
    if isinstance(document.get("methods"), dict):
        tables = document["methods"].items()
        document["methods"] = {key: _table(name, key, table) for key, table in tables}
    return from_document(document, "The study", Path.cwd())


def _with_methods(study: Study, functions: Sequence[Function]) -> Study:
    document = study.model_dump()
    for function in functions:
        name = getattr(function, "__name__", "")
        if not name.isidentifier() or name in document["methods"]:
            raise RaysimError(f"The method {function!r} needs a name of its own. Use `def`.")
        document["methods"][name] = _table(study.name, name, function)
    return validated(document, study.name)


def _table(study: str, method: str, given: Any) -> dict[str, Any]:
    table = given if isinstance(given, dict) else {"function": given}
    return {
        key: notebook.reference(value, study, "methods", method) if key == "function" else value
        for key, value in table.items()
    }
