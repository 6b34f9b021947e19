"""How much of a large run its page takes in, so that it stays quick to build and to open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import pandas as pd

from raysim.analysis.anova import enough_replications
from raysim.analysis.measures import Measure
from raysim.analysis.results import Results
from raysim.analysis.thinning import thinned
from raysim.report.wording import Wording, in_sentence, joined

MOST_VALUES = 50_000
"""Of a measure in a cell. One takes about 100 bytes of the page."""
MOST_ANALYSED = 80_000
"""The values of the outcomes from which effects and the methods' means are found."""
MOST_PARAMETERS, FEW_PARAMETERS, MOST_METRICS, MOST_OUTCOMES = 20, 4, 60, 24
MOST_SWEEPS, MOST_PRODUCTS = 3e6, 5e9
"""The work of all ANOVAs: cells × terms if balanced, and otherwise cells × coefficients²."""


@dataclass(frozen=True)
class Extent:
    analysed: Results
    """The cells of the effects and of the comparison of methods."""
    shown: Results
    """The cells of the figures and tables by cell."""
    outcomes: list[str]
    measures: list[str]
    order: int = 2
    """That of the ANOVA's highest terms. With 0 there is no ANOVA."""
    omissions: list[str] = field(default_factory=list)


def abridged(
    whole: Extent, known: dict[str, Measure], counts: pd.DataFrame, words: Wording
) -> Extent:
    """What fits, and a sentence for each thing that doesn't. `counts` are `Results.counts`."""
    results, omissions = whole.analysed, []
    n_cells, parameters = len(results.design), results.parameter_names()
    named = [name for name in whole.measures if known[name].of_parameter]
    metrics = [name for name in whole.measures if name not in named]
    if len(metrics) > MOST_METRICS:
        omissions.append(f"It has {MOST_METRICS} of the {len(metrics):,} measures of metrics.")
        metrics = metrics[:MOST_METRICS]
    most = min(MOST_PARAMETERS, max(FEW_PARAMETERS, MOST_VALUES // (n_cells * len(named) or 1)))
    if len(parameters) > most:
        names = joined(map(words.estimand, parameters[:most]), 5)
        omissions.append(f"It has {most} of the {len(parameters):,} named parameters: {names}.")
        parameters = parameters[:most]
        results = replace(results, parameters=tuple(parameters))
    measures = [name for name in whole.measures if name in named or name in metrics]
    outcomes = [name for name in whole.outcomes if name in measures][:MOST_OUTCOMES]
    if outcomes != whole.outcomes:
        omissions.append(f"It judges {len(outcomes)} of the {len(whole.outcomes):,} outcomes.")

    def width(names: Sequence[str]) -> int:
        """The values that these measures have in a cell."""
        return sum(len(parameters) if name in named else 1 for name in names)

    analysed = thinned(results, MOST_ANALYSED // (width(outcomes) + 2))
    shown = thinned(analysed, MOST_VALUES // (width(measures) + 2))
    for part, subject in [(analysed, "effects and means"), (shown, "figures and tables by cell")]:
        if len(part.design) < n_cells:
            omissions.append(f"Its {subject} are of {_cells_kept(part.design, results, words)}.")
    complete = (
        len(counts) == n_cells and enough_replications(counts["ok"], counts["ok"].median()).all()
    )
    order = _affordable_order(analysed.design, bool(complete), width(outcomes))
    if order < 2:
        omissions.append("Its ANOVA has main effects alone." if order else "It has no ANOVA.")
    return Extent(analysed, shown, outcomes, measures, order, omissions)


def _affordable_order(design: pd.DataFrame, complete: bool, tables: int) -> int:
    df = [size - 1 for size in design.nunique() if size > 1]
    balanced = complete and len(design) == math.prod(size + 1 for size in df)
    for order in (2, 1):
        terms = [math.prod(term) for size in range(order) for term in combinations(df, size + 1)]
        work = len(terms) / MOST_SWEEPS if balanced else sum(terms) ** 2 / MOST_PRODUCTS
        if work * len(design) * tables <= 1 or (balanced and order == 1):
            return order
    return 0


def _cells_kept(design: pd.DataFrame, results: Results, words: Wording) -> str:
    n_methods = design["method"].nunique()
    levels = "; ".join(
        f"{in_sentence(words.factors[name])} {joined(kept.tolist(), 8)}"
        for name in results.factors
        if len(kept := design[name].cat.categories) < results.design[name].nunique()
    )
    kept_cells, all_cells = len(design) // n_methods, len(results.design) // n_methods
    return f"{kept_cells:,} of the {all_cells:,} cells, those with {levels}"
