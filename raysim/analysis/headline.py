"""The few lines of a summary with which a run ends."""

from collections.abc import Sequence
from dataclasses import replace

from raysim.analysis.measures import catalogue, choose, main_outcomes, with_absolute_bias
from raysim.analysis.results import Results, caveat
from raysim.analysis.slips import slips
from raysim.analysis.summary import Summary, summarise
from raysim.analysis.thinning import thinned

USUAL_ROWS, MOST_ROWS = 12, 48
MOST_MEASURES = 4
MOST_VALUES = 200_000
"""Of a measure in a cell. More would keep the user waiting."""
_REJECTION = "rejection"


def headline(results: Results, outcomes: Sequence[str]) -> Summary:
    """The main measures, by as many leading factors as keep the table short.

    `outcomes` are those that the study names. If it names none, the table is filled up with plain
    metrics. A study of tests is about its rejection rate, whatever else it measures.
    """
    known, levels = catalogue(results), results.design.nunique()
    names = with_absolute_bias(main_outcomes(known, outcomes), known)
    if not outcomes:
        names += [m.name for m in choose(known, None) if m.name == m.term and not m.of_parameter]
    names = names[: 3 * MOST_MEASURES]
    if results.pools_elements and not outcomes:
        names.append("coverage")
    is_implied = not (outcomes or results.pools_elements)
    if _REJECTION in known and (is_implied or results.has_estimates("p IS NOT NULL")):
        names.append(_REJECTION)

    for sentence in slips(results):
        caveat(sentence)
    parameters = results.parameter_names()
    if len(parameters) > (most := max(1, MOST_ROWS // levels["method"])):
        caveat(f"The table has {most} of {len(parameters):,} parameters. `raysim summary` has all.")
        parameters = parameters[:most]
        results = replace(results, parameters=tuple(parameters))
    n_cells = len(results.design) // levels["method"]
    results = thinned(results, MOST_VALUES // ((len(names) + 1) * max(1, len(parameters))))
    if (kept := len(results.design) // levels["method"]) < n_cells:
        caveat(f"The table is of {kept:,} of the {n_cells:,} cells. `raysim summary` has all.")
    by, rows = [], levels["method"] * max(1, len(parameters))
    for name in results.factors:
        rows *= levels[name]
        if rows <= USUAL_ROWS and levels[name] > 1:
            by.append(name)
    summary = summarise(results, by=by, measures=names, required=False)
    shown = sorted(summary.names, key=lambda name: name != _REJECTION)[:MOST_MEASURES]
    return summary.only([name for name in summary.names if name in shown])
