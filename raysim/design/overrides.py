"""Changing a study's levels and settings without editing its file."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from raysim.design.imports import import_function
from raysim.design.program import cell_defaults, method_defaults
from raysim.design.study import Factor, Study
from raysim.design.study_file import validated
from raysim.errors import RaysimError, unknown


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """`KEY=V1,V2` texts as a mapping. Values stay text until their key says what they are."""
    parsed: dict[str, str] = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not key or not text:
            raise RaysimError(f"Expected --set KEY=VALUE or KEY=V1,V2, but got {assignment!r}.")
        if key in parsed:
            raise RaysimError(f"{key} is set twice. Give its levels together: {key}=V1,V2.")
        parsed[key] = text
    return parsed


def override(
    study: Study,
    changes: Mapping[str, Any],
    *,
    reps: int | None = None,
    seed: int | None = None,
    methods: Sequence[str] | None = None,
) -> Study:
    """The study with other levels, settings, replications or seed, or fewer methods."""
    document = study.model_dump()
    document["reps"] = study.reps if reps is None else reps
    document["seed"] = study.seed if seed is None else seed
    for name in methods or ():
        if name not in study.methods:
            raise unknown("method", name, study.methods)
    if methods:
        document["methods"] = {k: v for k, v in document["methods"].items() if k in methods}

    settings = cell_defaults(import_function(study.generator)) | study.settings
    owners = _method_settings(study, document["methods"])
    for key, given in changes.items():
        if key in study.factors:
            document["factors"][key] = _levels(key, study.factors[key], given)
        elif key in settings:
            value = _value(given)
            # Several values for what was a single one make it a factor.
            varies = isinstance(value, list) and isinstance(settings[key], int | float | str)
            document["settings"].pop(key, None)
            document["factors" if varies else "settings"][key] = value
        elif key in owners:
            for method, setting in owners[key]:
                document["methods"][method][setting] = _value(given)
        else:
            raise unknown("factor or setting", key, [*study.factors, *settings, *owners])
    return validated(document, study.name)


def _method_settings(study: Study, methods: Iterable[str]) -> dict[str, list[tuple[str, str]]]:
    """Who is meant by `setting`, which is every method that has it, and by `method.setting`."""
    owners: dict[str, list[tuple[str, str]]] = {}
    for name in methods:
        method = study.methods[name]
        for setting in method_defaults(import_function(method.function)) | method.settings:
            for key in (setting, f"{name}.{setting}"):
                owners.setdefault(key, []).append((name, setting))
    return owners


def _levels(name: str, factor: Factor, given: Any) -> Any:
    if isinstance(given, str) and factor.kind is str and not given.startswith(tuple("\"'[{")):
        given = [given] if given in factor.levels else [part.strip() for part in given.split(",")]
    value = _value(given)
    if isinstance(value, dict):
        return value
    levels = value if isinstance(value, list) else [value]
    for level in levels:
        if factor.named and level not in factor.levels:
            raise unknown(f"level of {name}:", str(level), factor.named)
        if type(level) not in ((int, float) if factor.kind in (int, float) else (factor.kind,)):
            raise RaysimError(
                f"{name} has levels such as {factor.levels[0]!r}, so it can't be {level!r}."
            )
    if factor.named:
        return {level: factor.named[level] for level in levels}
    if factor.kind is int and not all(float(level).is_integer() for level in levels):
        return levels
    return list(map(factor.kind, levels))


def _value(given: Any) -> Any:
    """Text is read as TOML values between commas, where a word needs no quotes."""
    if not isinstance(given, str):
        return _plain(given)
    values = _toml(given) or [(_toml(part) or [part.strip()])[0] for part in given.split(",")]
    return values[0] if len(values) == 1 else values


def _toml(text: str) -> list[Any]:
    # TOML insists on the zero of 0.5.
    text = f"0{text.strip()}" if text.strip().startswith(".") else text
    try:
        return list(tomllib.loads(f"values = [{text}]")["values"])
    except tomllib.TOMLDecodeError:
        return []


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value
