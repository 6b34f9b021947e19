"""A part of a huge design that stands for all of it."""

from dataclasses import replace

from raysim.analysis.results import Results


def thinned(results: Results, most: int) -> Results:
    """At most this many rows of the design, if one cell's methods are no more than that.

    The factor with the most levels loses every other one, again and again. So a factorial design
    stays factorial, and the choice never depends on the results.
    """
    design = results.design
    while len(design) > most and results.factors:
        sizes = design[results.factors[::-1]].nunique()
        if sizes.max() == 1:
            break
        name = str(sizes.idxmax())
        levels = design[name].cat.remove_unused_categories().cat.categories
        # Both ends stay for as long as they can.
        kept = [*levels[:-1:2], levels[-1]] if len(levels) > 2 else levels[:1]
        design = design[design[name].isin(kept)]
    if len(design) == len(results.design):
        return results
    trimmed = {name: design[name].cat.remove_unused_categories() for name in results.factors}
    return replace(results, design=design.assign(**trimmed).reset_index(drop=True))
