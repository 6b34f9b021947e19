"""Summaries and ANOVA tables laid out for people to read."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd
from rich.cells import cell_len

from raysim.analysis.measures import CONVERGENCE
from raysim.analysis.results import Floats, labelled, plain
from raysim.analysis.summary import Summary
from raysim.tables.formats import Format
from raysim.tables.readable import one_line
from raysim.tables.writing import render, with_distinct

_GAP = 2
_TITLES = ["outcome", "parameter", "method", "versus"]
_OTHER_P = {"p_gg": "p GG", "p_adjusted": "adjusted p"}


def summary_pages(summary: Summary, width: float = math.inf) -> Iterator[pd.DataFrame]:
    """Tables of `value (MCSE)`, as few as fit in `width` columns."""
    labels, counts, measures = summary.blocks()
    labels = with_distinct(plain(labels), labels.columns)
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


def spread_page(summary: Summary, across: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """A table with columns for each level, and a note of the labels and counts that never vary."""
    [page] = summary_pages(summary)
    counts = [name for name in summary.counts if page[name].nunique() == 1]
    constant = [name for name in (*_constant(page), *counts) if name not in across]
    table = summary.spread(page, across)
    is_noted = [(pair[0] or pair[1]) in constant for pair in table.columns]
    return table.loc[:, ~np.array(is_noted)], one_line(_title(page, constant))


def anova_pages(table: pd.DataFrame, width: float) -> Iterator[pd.DataFrame]:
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
                **{title: p_values(rows[name]) for name, title in _OTHER_P.items() if name in rows},
                "η²": _right(rows["eta_sq"], "{:.3f}"),
                "ω²": _right(rows["omega_sq"], "{:z.3f}"),
            }
        )
        if "partial_eta_sq_lower" in rows:
            page["η²p"] = _right(rows["partial_eta_sq"], "{:.3f}")
            ends = zip(rows["partial_eta_sq_lower"], rows["partial_eta_sq_upper"], strict=True)
            page["95% CI"] = ["" if math.isnan(a) else f"{a:.3f}–{b:.3f}" for a, b in ends]
            if sum(_width(column) for _, column in page.items()) - _GAP > width:
                del page["95% CI"]
        yield rows[titles].dropna(axis=1).join(page)


def diff_page(tests: pd.DataFrame) -> pd.DataFrame:
    """A mean over cells has `all` for its levels."""
    labels = tests.loc[:, :"measure"]
    factors = labels.loc[:, :"method"].columns[:-1]
    labels = labels.astype(dict.fromkeys(factors, "str")).fillna(dict.fromkeys(factors, "all"))
    numbers = tests[["before", "after", "difference", "mcse"]]
    verdicts = p_values(tests["p_adjusted"]).mask(tests["missing"], "missing")
    return with_distinct(labels, factors).join(numbers).assign(**{"adjusted p": verdicts})


def titled(page: pd.DataFrame, format: Format = Format.TABLE, legend: str = "") -> str:
    """A page as text. The terminal and LaTeX name the labels that never vary once.

    A LaTeX table has those in its note, after the `legend`.
    """
    constant = _constant(page) if format in (Format.TABLE, Format.LATEX) else []
    title = "".join(sign if sign.isprintable() else " " for sign in _title(page, constant))
    above = f"{title}\n" if title and format == Format.TABLE else ""
    return above + render(page.drop(columns=constant), format, note=f"{legend} {title}".strip())


def _title(page: pd.DataFrame, names: Sequence[Hashable]) -> str:
    """The rows of metrics have no parameter to name."""
    firsts = ((name, page[name].iloc[0]) for name in names)
    return ", ".join(f"{name}: {value}" for name, value in firsts if pd.notna(value))


def _constant(page: pd.DataFrame) -> list[str]:
    return [name for name in _TITLES if name in page and page[name].nunique(dropna=False) == 1]


def with_mcse(
    numbers: pd.DataFrame, reps: "pd.Series[int] | None" = None, *, padded: bool = True
) -> "pd.Series[str]":
    """`value (MCSE)`, and the count where it isn't `reps`."""
    values, errors = numbers["value"].to_numpy(float), numbers["mcse"].to_numpy(float)
    styles = _styles(values, errors)
    lefts, rights = (_formatted(column, styles, padded=padded) for column in (values, errors))
    pairs = zip(lefts, rights, strict=True)
    texts = [f"{left} ({right})" if right.strip() else left for left, right in pairs]
    width = max(map(len, texts), default=0) * padded
    if reps is not None:
        n = numbers["n"].to_numpy()
        for row in np.flatnonzero(n != reps.to_numpy()):
            texts[row] += f" n={n[row]}"
    pairs = zip(lefts, texts, strict=True)
    return pd.Series(
        [text.ljust(width) if left.strip() else "" for left, text in pairs], numbers.index, "str"
    )


def p_values(values: "pd.Series[float]") -> "pd.Series[str]":
    return _right(values, "{:.3f}").mask(values < 0.001, "<.001")


def _styles(values: Floats, errors: Floats) -> list[str]:
    """Enough decimals for two digits of a typical MCSE.

    A row that this would leave with no digit of its MCSE, or with over five, gets two of its own.
    One without an MCSE gets three digits of its value, if it has that many.
    """
    with np.errstate(all="ignore"):
        known = np.isfinite(errors) & (errors > 1e-12 * np.abs(values))
        own = np.where(known, 1 - np.floor(np.log10(errors)), 2 - np.floor(np.log10(abs(values))))
        typical = max(0, np.quantile(own[known], 0.5, method="higher")) if known.any() else 3
        exact = np.abs(np.round(values, int(min(typical, 300))) - values) < 1e-12
    fits = np.where(known, (own - 1 <= typical) & (typical <= own + 3), (own <= typical) | exact)
    decimals = np.where(fits | ~np.isfinite(own), typical, own).clip(0).astype(int)
    extreme = (decimals > 8) | (np.abs(values) > 1e9) | (errors > 1e9)
    return ["{:.3e}" if far else f"{{:z.{n}f}}" for far, n in zip(extreme, decimals, strict=True)]


def _right(values: "pd.Series[float]", style: str) -> "pd.Series[str]":
    return pd.Series(
        _formatted(np.asarray(values, np.float64), [style] * len(values)), values.index, "str"
    )


def _formatted(values: Floats, styles: list[str], *, padded: bool = True) -> list[str]:
    pairs = zip(values.tolist(), styles, strict=True)
    texts = ["" if math.isnan(value) else style.format(value) for value, style in pairs]
    width = max(map(len, texts), default=0) * padded
    return [text.rjust(width) for text in texts]


def _width(column: "pd.Series[str]") -> int:
    return max(map(cell_len, map(str, [column.name, *column.unique()]))) + _GAP
