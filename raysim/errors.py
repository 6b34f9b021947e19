"""The errors that raysim raises on purpose."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class RaysimError(Exception):
    """A problem that the user can mend. Its message names the cause and the remedy."""


class CodeChanged(RaysimError):
    """A study's code is no longer what its run began with. No replication is to blame."""


class NotConverged(Exception):
    """Raised by a study's method to record its replication as `not_converged`, with a reason."""


class ProcessDied(Exception):
    """The process in which a method ran has ended, so that its replication is `crashed`."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> RaysimError:
    """The error for a mistyped name, with the nearest valid ones."""
    names = {candidate.casefold(): candidate for candidate in valid}
    if not names:
        return RaysimError(f"Unknown {kind} {name!r}. There are none here.")
    if nearest := get_close_matches(name.casefold(), names):
        choices = " or ".join(repr(names[match]) for match in nearest)
        return RaysimError(f"Unknown {kind} {name!r}. Did you mean {choices}?")
    return RaysimError(f"Unknown {kind} {name!r}. Choose from: {listed(names.values(), 20)}.")


def naming_keywords(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have a function of many keywords answer a mistyped one with the nearest."""
    valid = signature(function).parameters

    @wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if strangers := keywords.keys() - valid.keys():
            raise unknown("keyword", min(strangers), valid)
        return function(*arguments, **keywords)

    return checked


def listed(values: Iterable[object], most: int = 5) -> str:
    """Values for a message: `a, b, c and 7 more`."""
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "none") + rest
