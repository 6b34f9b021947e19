"""Finding and reading a study file."""

import os
from collections.abc import Container, Mapping
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from raysim.design.cells import as_list
from raysim.design.documents import explain, read_toml
from raysim.design.study import Study, canonical
from raysim.errors import RaysimError, listed, unknown

if TYPE_CHECKING:
    import pandas as pd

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
        files = listed(sorted(path.glob("study.toml")) or ["study.toml"])
        raise RaysimError(f"{name} is a folder. Give a built-in study, or a file such as {files}.")
    if not path.exists():
        nearby = [str(file) for file in path.parent.glob("*.toml") if file.stem != "pyproject"]
        raise unknown("study", name, [*built_in, *nearby])
    return _read(path), path.resolve().parent


def from_document(document: dict[str, Any], origin: str, folder: Path) -> Study:
    """A study as its author wrote it, where excluding a level that it lacks is a typing error."""
    _refuse_misplaced(document, origin)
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
        raise RaysimError(f"{origin}: {explain(error, Study)}") from None


def _read(path: Path) -> Study:
    return from_document({"name": path.stem} | read_toml(path), str(path), path.parent)


def _refuse_misplaced(document: dict[str, Any], origin: str) -> None:
    """TOML gives a key to the table above it, where these would pass as a factor or a setting."""
    tables = {k: v for k in ("factors", "settings") if isinstance(v := document.get(k), dict)}
    for (name, table), key in product(tables.items(), ("common", "exclude", "cells")):
        entries = table[key] if isinstance(table.get(key), list) else []
        words = [str(word) for e in entries for word in (e if isinstance(e, dict) else [e])]
        if not tables.get("factors", {}).keys().isdisjoint(words):
            raise RaysimError(f"{origin}: {key} is under [{name}]. Move it above the first table.")


def _with_table(document: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A table of cells may be a file or a data frame, and gives the factors that only it names."""
    rows, factors = document.get("cells", []), document.get("factors", {})
    if isinstance(rows, str):
        from raysim.tables.reading import read_table

        rows = read_table(folder / rows)
    if hasattr(rows, "to_dict"):
        rows = _records(rows, factors if isinstance(factors, dict) else ())
    if not (isinstance(rows, list) and isinstance(factors, dict)):
        return document
    columns: dict[str, dict[str, Any]] = {}
    for row in rows:
        for name, level in row.items() if isinstance(row, dict) else ():
            columns.setdefault(name, {})[canonical(level)] = level
    found = {name: list(levels.values()) for name, levels in columns.items() if name not in factors}
    return document | {"cells": rows, "factors": found | factors}


def _records(table: "pd.DataFrame", declared: Container[object]) -> list[dict[Any, Any]]:
    if table.empty:
        raise RaysimError("The table of cells is empty. Give it a row for each cell.")
    for name, column in table.items():
        if column.isna().any():
            row = column.isna().to_numpy().argmax() + 1
            raise RaysimError(f"Row {row} of the table of cells has no {name}. Fill that in.")
        # One entry such as 1,000 or #DIV/0! makes text of every number in its column.
        numeric = column.astype("str").str.fullmatch(r"-?[0-9]*\.?[0-9]+")
        if column.dtype.kind == "O" and name not in declared and 0 < numeric.mean() < 1:
            raise RaysimError(
                f"In the table of cells, {name} has numbers and also {column[~numeric].iloc[0]!r}. "
                f"Write that as a plain number, or list {name}'s levels under [factors]."
            )
    return table.to_dict("records")
