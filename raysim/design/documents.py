"""Reading TOML, and saying in a user's words what is wrong with its keys and values."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from raysim.errors import RaysimError, listed, unknown


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_bytes(), str(path))
    except OSError as error:
        raise RaysimError(f"Can't read {path}: {error.strerror}.") from None


def parse_toml(content: bytes, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise RaysimError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise RaysimError(f"{origin} is not valid TOML: {error}.") from None


def explain(error: ValidationError, model: type[BaseModel] | None = None) -> str:
    """Each key at fault, and what was expected of it. `model` has the keys that are valid."""
    problems = list(dict.fromkeys(_problem(details, model) for details in error.errors()))
    return problems[0] if len(problems) == 1 else "\n  ".join(["", *problems[:8]])


def _keys(model: type[BaseModel] | None, path: Sequence[str | int]) -> list[str]:
    """The keys of the table at `path`, if each step leads to a model."""
    fields = model.model_fields if model else {}
    if not path:
        return [field.alias or name for name, field in fields.items()]
    hint: Any = fields[str(path[0])].annotation if path[0] in fields else None
    inner = (k for k in (hint, *get_args(hint)) if hasattr(k, "model_fields"))
    return _keys(next(inner, None), path[1:])


def _problem(details: ErrorDetails, model: type[BaseModel] | None) -> str:
    key = ".".join(map(str, details["loc"]))
    if details["type"] == "extra_forbidden":
        valid = _keys(model, details["loc"][:-1])
        return str(unknown("key", str(details["loc"][-1]), valid) if valid else f"Remove {key}.")
    if details["type"] == "missing":
        return f"{key} is missing."
    if details["type"] == "string_pattern_mismatch":
        return f"{key} is {details['input']!r}; expected module:function, such as 'study:generate'."
    reason = details["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    reason = re.sub(r"^(Input|String|List|Dictionary) should", "it should", reason).rstrip(".")
    if not key:
        return f"{reason}."
    given = details["input"]
    return f"{key} is {f'[{listed(given)}]' if isinstance(given, list) else repr(given)}; {reason}."
