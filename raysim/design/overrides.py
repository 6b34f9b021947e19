"""Changing a study's levels and settings without editing its file."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from raysim.design.cells import Cell, Level, Row
from raysim.design.imports import import_function, python_function
from raysim.design.program import cell_defaults, method_defaults
from raysim.design.study import Factor, Study, spelled
from raysim.design.study_file import validated
from raysim.errors import RaysimError, listed, unknown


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
    also: Sequence[str] = (),
    keep: bool = False,
) -> Study:
    """The study with other levels, settings, replications or seed, or other methods.

    The methods in `also` join those that are chosen. With `keep`, all results are kept.
    """
    document = study.model_dump()
    document["reps"] = study.reps if reps is None else plain(reps)
    document["seed"] = study.seed if seed is None else plain(seed)
    chosen = _chosen(study, methods, variants(study, also))
    tables = {name: {name: document["methods"][name]} for name in chosen}
    kept = [name for name in chosen if _pop_keep(study, name, document["methods"][name]) or keep]

    settings = cell_defaults(python_function(study.generator)) | study.settings
    owners = _method_settings(study, chosen)
    for key, given in changes.items():
        if key in study.factors:
            document["factors"][key] = _levels(key, study.factors[key], given)
            document["cells"] = _rows(document["cells"], key, document["factors"][key])
        elif key in settings:
            value, varies = _setting(given, settings[key])
            document["settings"].pop(key, None)
            document["factors" if varies else "settings"][key] = value
        elif key in owners:
            for method, setting, current in owners[key]:
                tables[method] = _varied(tables[method], setting, *_setting(given, current))
        elif others := _method_settings(study, study.methods).get(key):
            raise RaysimError(f"{key} is a setting of {others[0][0]}. Name that with --method.")
        else:
            raise unknown("factor or setting", key, [*study.factors, *settings, *owners])
    document["methods"] = {k: v for own in tables.values() for k, v in own.items()}
    document["keep"] = [variant for name in kept for variant in tables[name]] or False
    return validated(document, study.name)


def variants(study: Study, given: Iterable[str]) -> list[str]:
    """As `method_names`, where `m` and `m[setting=value]` stand for each other if one is absent."""
    found: list[str] = []
    for text in given:
        for name in [text] if text in study.methods else map(str.strip, text.split(",")):
            own = (m for m in study.methods if m.startswith(f"{name}[") or name.startswith(f"{m}["))
            found += [name] if name in study.methods else list(own) or [name]
    return method_names(study, found)


def _pop_keep(study: Study, name: str, table: dict[str, Any]) -> bool:
    """Whether a method's results are kept. Its own `keep` decides, unless that is a setting."""
    if isinstance(study.keep, list):
        method_names(study, study.keep)
    is_flag = isinstance(table.get("keep"), bool)
    if is_flag and "keep" not in method_defaults(import_function(table["function"])):
        return bool(table.pop("keep"))
    return study.keeps(name)


def method_names(study: Study, given: Iterable[str]) -> list[str]:
    """Some methods in the study's order. A text that is no method's name may list several."""
    lists = ([text] if text in study.methods else map(str.strip, text.split(",")) for text in given)
    names = [name for each in lists for name in each]
    for name in names:
        if name not in study.methods:
            raise unknown("method", name, study.methods)
    return [name for name in study.methods if name in names]


def chosen_cell(study: Study, given: Mapping[str, Any]) -> Cell:
    """The one cell that has these levels."""
    wanted = {}
    for name, text in given.items():
        if name not in study.factors:
            raise unknown("factor", name, study.factors)
        factor = study.factors[name]
        level = text if factor.kind is str and text in factor.levels else _value(text)
        if level not in factor.levels:
            raise unknown(f"level of {name}:", str(text), map(spelled, factor.levels))
        wanted[list(study.factors).index(name)] = level
    cells = [cell for cell in study.cells() if all(cell[i] == wanted[i] for i in wanted)]
    if not cells:
        raise RaysimError("The design has no cell with these levels together.")
    columns = zip(study.factors, zip(*cells, strict=True), strict=True)
    if open_ := [name for name, column in columns if len(set(column)) > 1]:
        raise RaysimError(f"Name one cell. Also --set: {listed(open_, 20)}.")
    return cells[0]


def _rows(table: list[Row], name: str, levels: Iterable[Level]) -> list[Row]:
    """The rows of a table of cells that have these levels of a factor."""
    if not table or name not in table[0]:
        return table
    wanted = set(levels)
    if absent := wanted - {row[name] for row in table}:
        raise RaysimError(f"No row of `cells` has {name}={listed(absent)}. Add one to the table.")
    return [row for row in table if row[name] in wanted]


def _chosen(study: Study, methods: Sequence[str] | None, also: Sequence[str]) -> list[str]:
    if methods:
        return method_names(study, [*methods, *also])
    if usual := [k for k, method in study.methods.items() if k in also or not method.optional]:
        return usual
    raise RaysimError(f"Every method is optional. Choose with --method: {listed(study.methods)}.")


def _method_settings(study: Study, methods: Iterable[str]) -> dict[str, list[tuple[str, str, Any]]]:
    """Who is meant by `setting`, which is every method that has it, and by `method.setting`."""
    owners: dict[str, list[tuple[str, str, Any]]] = {}
    for name in methods:
        method = study.methods[name]
        settings = method_defaults(import_function(method.function)) | method.settings
        for setting, current in settings.items():
            for key in (setting, f"{name}.{setting}"):
                owners.setdefault(key, []).append((name, setting, current))
    return owners


def _setting(given: Any, current: Any) -> tuple[Any, bool]:
    """A setting's new value and False, or its several values and True."""
    value = _value(_words(given) if isinstance(current, str) else given)
    if isinstance(current, list | tuple):
        return (value if isinstance(value, list | dict) else [value]), isinstance(value, dict)
    if isinstance(current, int | float | str):
        if isinstance(value, list) and len(value) == 1:
            return value[0], False
        return value, isinstance(value, list | dict)
    return value, False


def _varied(tables: dict[str, Any], setting: str, value: Any, varies: bool) -> dict[str, Any]:
    """Several values of a method's setting give a method each, so that they share their data."""
    if not varies:
        return {name: table | {setting: value} for name, table in tables.items()}
    named = value if isinstance(value, dict) else {spelled(item): item for item in value}
    return {
        f"{name}[{setting}={label}]": table | {setting: item}
        for name, table in tables.items()
        for label, item in named.items()
    }


def _words(given: Any) -> Any:
    """Unquoted text between commas stays text, even where it looks like a number."""
    if isinstance(given, str) and not given.startswith(tuple("\"'[{")):
        return [part.strip() for part in given.split(",")]
    return given


def _levels(name: str, factor: Factor, given: Any) -> Any:
    if isinstance(given, str) and factor.kind is str:
        given = [given] if given in factor.levels else _words(given)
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
    if factor.kind is int and any(
        isinstance(level, float) and not _is_whole(level) for level in levels
    ):
        return levels
    return list(map(factor.kind, levels))


def _is_whole(level: float) -> bool:
    return level.is_integer() and abs(level) < 2**63


def _value(given: Any) -> Any:
    """Text is read as TOML values between commas, where a word needs no quotes."""
    if not isinstance(given, str):
        return plain(given)
    values = _toml(given) or [(_toml(part) or [part.strip()])[0] for part in given.split(",")]
    return values[0] if len(values) == 1 else values


def _toml(text: str) -> list[Any]:
    # TOML insists on the zero of 0.5, and on lower case where tables, Python and R have True.
    text = f"0{text.strip()}" if text.strip().startswith(".") else text
    text = text.lower() if text.strip().lower() in ("true", "false") else text
    try:
        return list(tomllib.loads(f"values = [{text}]")["values"])
    except tomllib.TOMLDecodeError:
        return []


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value
