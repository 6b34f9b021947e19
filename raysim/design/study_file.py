"""Finding and reading a study file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from raysim.design.cells import as_list
from raysim.design.study import Anova, Study, canonical
from raysim.errors import RaysimError, listed, unknown

_BUILT_IN = Path(__file__).parents[1] / "studies"


def built_in_studies() -> dict[str, Path]:
    paths = sorted(_BUILT_IN.glob("*/study.toml"))
    return {path.parent.name.replace("_", "-"): path for path in paths}


def read_study(source: str | os.PathLike[str]) -> tuple[Study, Path | None]:
    """A built-in study by name, or a TOML file with the folder that its modules are in."""
    name, built_in = os.fspath(source), built_in_studies()
    if name in built_in:
        return _read(built_in[name]), None
    path = Path(name).expanduser()
    if path.is_dir():
        raise RaysimError(f"{name} is a folder. Give a study file, such as {path / 'study.toml'}.")
    if not path.exists():
        nearby = [str(file) for file in path.parent.glob("*.toml") if file.stem != "pyproject"]
        raise unknown("study", name, [*built_in, *nearby])
    return _read(path), path.resolve().parent


def from_document(document: dict[str, Any], origin: str, folder: Path) -> Study:
    """A study as its author wrote it, where excluding a level that it lacks is a typing error."""
    study = validated(_with_table(document, folder), origin)
    for name, levels in (pair for rule in study.exclude for pair in rule.items()):
        for level in as_list(levels):
            if level not in (known := study.factors[name].levels):
                mistake = unknown(f"level of {name}:", str(level), map(str, known))
                raise RaysimError(f"{origin}: exclude: {mistake}")
    return study


def validated(document: Mapping[str, Any], origin: str) -> Study:
    try:
        return Study.model_validate(document)
    except ValidationError as error:
        raise RaysimError(f"{origin}: {explain(error)}") from None


def explain(error: ValidationError) -> str:
    """Each key at fault, and what was expected of it."""
    problems = list(dict.fromkeys(map(_problem, error.errors())))
    return problems[0] if len(problems) == 1 else "\n  ".join(["", *problems[:8]])


def _read(path: Path) -> Study:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise RaysimError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise RaysimError(f"{path} is not valid TOML: {error}.") from None
    except OSError as error:
        raise RaysimError(f"Can't read {path}: {error.strerror}.") from None
    return from_document({"name": path.stem} | document, str(path), path.parent)


def _with_table(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A table of cells may be a file or a data frame, and gives the factors that only it names."""
    rows, factors = document.get("cells", []), document.get("factors", {})
    if isinstance(rows, str):
        from raysim.tables.reading import read_table

        rows = read_table(folder / rows)
    if hasattr(rows, "to_dict"):
        if rows.empty or rows.isna().any(axis=None):
            raise RaysimError("The table of cells needs at least one row, and no empty entry.")
        rows = rows.to_dict("records")
    if not (isinstance(rows, list) and isinstance(factors, dict)):
        return document
    columns: dict[str, dict[str, Any]] = {}
    for row in rows:
        for name, level in row.items() if isinstance(row, dict) else ():
            columns.setdefault(name, {})[canonical(level)] = level
    found = {name: list(levels.values()) for name, levels in columns.items() if name not in factors}
    return document | {"cells": rows, "factors": found | factors}


def _problem(details: ErrorDetails) -> str:
    key = ".".join(map(str, details["loc"]))
    if details["type"] == "extra_forbidden":
        fields = (Anova if details["loc"][0] == "anova" else Study).model_fields
        valid = [field.alias or name for name, field in fields.items()]
        return str(unknown("key", str(details["loc"][-1]), valid))
    if details["type"] == "missing":
        return f"{key} is missing."
    if details["type"] == "string_pattern_mismatch":
        return f"{key} is {details['input']!r}; expected module:function, such as 'study:generate'."
    reason = details["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    reason = reason.replace("Input should", "it should").rstrip(".")
    if not key:
        return f"{reason}."
    given = details["input"]
    return f"{key} is {f'[{listed(given)}]' if isinstance(given, list) else repr(given)}; {reason}."
