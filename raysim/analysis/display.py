"""Summaries and ANOVA tables laid out for people to read."""

import math
from collections.abc import Iterator

import pandas as pd
from rich.cells import cell_len

from raysim.analysis.measures import CONVERGENCE
from raysim.analysis.results import labelled
from raysim.analysis.summary import Summary
from raysim.tables.writing import render

_GAP = 2
_TITLES = ["outcome", "parameter", "method", "versus"]
_SPELLED = {"η²": "eta sq.", "ω²": "omega sq.", "η²p": "partial eta sq."}
"""pdfLaTeX stops at a Greek letter in text."""


def summary_pages(summary: Summary, width: float = math.inf) -> Iterator[pd.DataFrame]:
    """Tables of `value (MCSE)`, as few as fit in `width` columns."""
    labels, counts, measures = summary.blocks()
    constant = _constant(labels)
    if len(measures) > 1:
        measures.pop(CONVERGENCE.name, None)
    texts = {name: with_mcse(numbers, counts["reps"]) for name, numbers in measures.items()}
    numbers = pd.concat([counts, pd.DataFrame(texts)], axis=1)
    room = (
        width
        + _GAP
        - sum(_width(column) for name, column in labels.items() if name not in constant)
    )
    pages: list[list[int]] = [[]]
    for position, (_, column) in enumerate(numbers.items()):
        used = sum(_width(numbers.iloc[:, other]) for other in pages[-1])
        if position >= counts.shape[1] and used + _width(column) > room:
            pages.append([])
        pages[-1].append(position)
    for page in pages:
        shown = (numbers.iloc[:, page] != "").any(axis=1)
        yield labelled(labels, numbers.iloc[:, page])[shown]


def anova_pages(table: pd.DataFrame, width: float, *, greek: bool = True) -> Iterator[pd.DataFrame]:
    """Each method's table for each outcome. Intervals are left out where they don't fit."""
    titles = [name for name in _TITLES if name in table]
    if "method" in table:
        table = table.iloc[pd.factorize(table["method"])[0].argsort(kind="stable")]
    for _, rows in table.groupby(titles, sort=False, dropna=False):
        page = pd.DataFrame(
            {
                "term": rows["term"],
                "SS": _right(rows["sum_sq"], "{:.4g}"),
                "df": rows["df"],
                "F": _right(rows["F"], "{:.1f}"),
                "p": p_values(rows["p"]),
                **({"p GG": p_values(rows["p_gg"])} if "p_gg" in rows else {}),
                "η²": _right(rows["eta_sq"], "{:.3f}"),
                "ω²": _right(rows["omega_sq"], "{:z.3f}"),
                "η²p": _right(rows["partial_eta_sq"], "{:.3f}"),
            }
        )
        ends = zip(rows["partial_eta_sq_lower"], rows["partial_eta_sq_upper"], strict=True)
        page["95% CI"] = ["" if math.isnan(low) else f"{low:.3f}–{high:.3f}" for low, high in ends]
        if sum(_width(column) for _, column in page.items()) - _GAP > width:
            del page["95% CI"]
        yield rows[titles].dropna(axis=1).join(page if greek else page.rename(columns=_SPELLED))


def diff_page(tests: pd.DataFrame) -> pd.DataFrame:
    """A mean over cells has `all` for its levels."""
    labels = tests.loc[:, :"measure"]
    factors = labels.loc[:, :"method"].columns[:-1]
    labels = labels.astype(dict.fromkeys(factors, "str")).fillna(dict.fromkeys(factors, "all"))
    numbers = tests[["before", "after", "difference", "mcse"]]
    return labels.join(numbers).assign(**{"adjusted p": p_values(tests["p_adjusted"])})


def titled(page: pd.DataFrame) -> str:
    """A page for the terminal, with the labels that never vary moved into a title."""
    constant = _constant(page)
    title = ", ".join(f"{name}: {page[name].iloc[0]}" for name in constant)
    title = "".join(sign if sign.isprintable() else " " for sign in title)
    return (title and f"{title}\n") + render(page.drop(columns=constant))


def _constant(page: pd.DataFrame) -> list[str]:
    return [name for name in _TITLES if name in page and page[name].nunique(dropna=False) == 1]


def with_mcse(
    numbers: pd.DataFrame, reps: "pd.Series[int] | None" = None, *, padded: bool = True
) -> "pd.Series[str]":
    """Enough decimals for two digits of a typical MCSE, and the count where it isn't `reps`."""
    errors = numbers["mcse"][numbers["mcse"] > 1e-12 * numbers["value"].abs()]
    decimals = max(0, 1 - math.floor(math.log10(errors.median()))) if len(errors) else 3
    huge = numbers["value"].abs().max() > 1e9
    style = "{:.3e}" if decimals > 8 or huge else f"{{:z.{decimals}f}}"
    brackets = (" (" + _right(numbers["mcse"], style) + ")").where(numbers["mcse"].notna(), "")
    texts = _right(numbers["value"], style) + brackets
    width = max(map(len, texts), default=0)
    if reps is not None:
        texts = texts.where(numbers["n"] == reps, texts + " n=" + numbers["n"].astype("str"))
    texts = (
        texts.str.ljust(width) if padded else texts.str.replace(r"^ +|(?<=\() +", "", regex=True)
    )
    return texts.where(numbers["value"].notna(), "")


def p_values(values: "pd.Series[float]") -> "pd.Series[str]":
    return _right(values, "{:.3f}").mask(values < 0.001, "<.001")


def _right(values: "pd.Series[float]", style: str) -> "pd.Series[str]":
    texts = ["" if math.isnan(value) else style.format(value) for value in values]
    return pd.Series(texts, values.index, "str").str.rjust(max(map(len, texts), default=0))


def _width(column: "pd.Series[str]") -> int:
    return max(map(cell_len, map(str, [column.name, *column.unique()]))) + _GAP
