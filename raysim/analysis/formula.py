"""ANOVA formulas. They are parsed, never evaluated, so a stored study can't run code."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
from formulaic import Formula
from formulaic.errors import FormulaicError

from raysim.analysis.results import Floats
from raysim.errors import RaysimError, unknown

_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "I": np.positive,
    "log": np.log,
    "sqrt": np.sqrt,
    "exp": np.exp,
}
_CALL = re.compile(
    r"(?P<function>\w+)\(\s*(?:`(?P<quoted>[^`]+)`|(?P<name>\w+))\s*"
    r"(?:(?:\*\*|\^)\s*(?P<power>\d+(?:\.\d+)?)\s*|,\s*(?P<contrasts>Sum|contr\.sum))?\)"
)


@dataclass(frozen=True, order=True)
class Covariate:
    """A number in the model: `function(name ** power)`."""

    name: str
    function: str = "I"
    power: float = 1


Product = tuple[Covariate, ...]


@dataclass(frozen=True)
class Term:
    """An interaction of categorical factors, times a product of covariates."""

    name: str
    factors: frozenset[str] = frozenset()
    product: Product = ()

    @property
    def variables(self) -> frozenset[str | Covariate]:
        return self.factors | set(self.product)


INTERCEPT = Term("intercept")


def sides(formula: str) -> tuple[str | None, str]:
    """The outcome before `~`, if there is one, and the model after it."""
    match = re.fullmatch(r"\s*(`[^`]+`|[^`~]*?)\s*~(.*)", formula, re.DOTALL)
    return (match[1].strip("`") or None, match[2]) if match else (None, formula)


def parse(model: str, factors: Collection[str], covariates: Collection[str]) -> list[Term]:
    """The terms as written. Where `*` or `^` expands into several, lower orders come first."""
    try:
        parsed = [list(term.factors) for term in Formula(f"1 + {model}", _ordering="none")]
    except (FormulaicError, SyntaxError, AttributeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise RaysimError(
            f"Can't read the formula {model.strip()!r}: {reason} Write it like `a + b + a:b`, "
            "with backticks around a name that has spaces or signs in it."
        ) from error
    if not parsed or [part.expr for part in parsed[0]] != ["1"]:
        raise RaysimError("An ANOVA needs its intercept. Remove `0` or `- 1` from the formula.")
    if re.search(r"[*^]", re.sub(r"`[^`]*`", "", _CALL.sub("", model))):
        parsed.sort(key=len)
    terms: dict[frozenset[str | Covariate], Term] = {}
    for parts in parsed[1:]:
        variables = [_variable(part.expr, factors, covariates) for part in parts]
        term = Term(
            ":".join(part.expr for part in parts),
            frozenset(variable for variable in variables if isinstance(variable, str)),
            tuple(sorted(variable for variable in variables if isinstance(variable, Covariate))),
        )
        terms.setdefault(term.variables, term)
    return list(terms.values())


def evaluate(product: Product, columns: Mapping[str, Floats]) -> Floats:
    """A product of covariates. It is NaN only where one of its columns is."""
    result = np.ones(())
    for covariate in product:
        column = columns[covariate.name]
        with np.errstate(all="ignore"):
            values = _FUNCTIONS[covariate.function](column**covariate.power)
        if (~np.isfinite(values) & ~np.isnan(column)).any():
            raise RaysimError(
                f"{covariate.function}({covariate.name}) is not finite everywhere. "
                "Change that term of the formula."
            )
        result = result * values
    return result


def _variable(text: str, factors: Collection[str], covariates: Collection[str]) -> str | Covariate:
    known = [*factors, *covariates]
    if text in known:
        return text if text in factors else Covariate(text)
    if "(" not in text:
        raise unknown("factor or covariate", text, known)
    if call := _CALL.fullmatch(text):
        name = call["quoted"] or call["name"]
        if name not in known:
            raise unknown("factor or covariate", name, known)
        if call["function"] == "C" and name in factors and not call["power"]:
            return name
        if call["function"] in _FUNCTIONS and not call["contrasts"]:
            return Covariate(name, call["function"], float(call["power"] or 1))
    raise RaysimError(
        f"Can't use {text} in a formula. It takes names, C(factor), I(x), I(x**2), log(x), "
        "sqrt(x) and exp(x)."
    )
