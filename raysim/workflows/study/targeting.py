"""How many replications each cell needs for a measure to have a given Monte Carlo error.

A pilot with streams of its own fixes the counts, and is left out of the estimates. Stopping when
the running MCSE looks small would favour the runs whose spread happens to be low. No pilot can
foresee every outlier, so the few cells that still miss the target get more afterwards.
"""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from raysim.analysis.measures import catalogue, choose, main_outcomes
from raysim.analysis.results import Floats, Integers, Results, plain
from raysim.analysis.terms import Terms
from raysim.design.seeds import stream_key
from raysim.design.study import MOST_REPS, Cell, Study
from raysim.errors import RaysimError, listed
from raysim.store.reading import Store
from raysim.workflows.results.querying import stored_results

PILOT_REPS = 100
MIN_REPS = 50
MAX_REPS = 10_000
WIDEST_MARGIN = 2
"""A pilot grows while it leaves a variance's upper limit above this multiple of its estimate."""
SPARE = 1.1
"""A cell that missed the target gets this multiple of the count that would just have met it."""


@dataclass(frozen=True)
class Target:
    mcse: float
    measures: tuple[str, ...]
    min_reps: int
    max_reps: int
    pilot_reps: int


@dataclass(frozen=True)
class Stage:
    """The replications that each cell of the pilot, or of the run, must have before the next."""

    counts: dict[Cell, int]
    of_pilot: bool
    description: str


def target(
    mcse: float | None,
    measures: str | Sequence[str] | None = None,
    min_reps: int | None = None,
    max_reps: int | None = None,
    pilot_reps: int | None = None,
) -> Target | None:
    """The user's options, checked and completed."""
    if mcse is None:
        if measures or (min_reps, max_reps, pilot_reps) != (None, None, None):
            raise RaysimError(
                "--measure, --min-reps, --max-reps and --pilot-reps need --target-mcse."
            )
        return None
    if not 0 < mcse < math.inf:
        raise RaysimError(f"The target MCSE must be a positive number, not {mcse}.")
    most = max(MAX_REPS, min_reps or 0) if max_reps is None else max_reps
    least = min(MIN_REPS, most) if min_reps is None else min_reps
    pilot = PILOT_REPS if pilot_reps is None else pilot_reps
    if not 2 <= least <= most <= MOST_REPS:
        raise RaysimError(
            f"Expected 2 ≤ --min-reps ≤ --max-reps ≤ {MOST_REPS:,}, but got {least} and {most}."
        )
    if not 10 <= pilot <= MOST_REPS:
        raise RaysimError(f"A pilot has 10 to {MOST_REPS:,} replications, not {pilot}.")
    names = (measures,) if isinstance(measures, str) else tuple(measures or ())
    if "seconds" in names:
        raise RaysimError("Counts can't depend on timing. Choose another measure than seconds.")
    return Target(mcse, names, least, most, pilot)


def pilot_study(study: Study, target: Target) -> Study:
    """The same design, and the same draws from `fixed_rng`, on other streams."""
    seed = stream_key(study.seed, {}, "pilot")[0] >> 1
    return study.model_copy(
        update={"seed": seed, "fixed_seed": study.seed_of_fixed, "reps": target.pilot_reps}
    )


def stages(study: Study, target: Target, pilot: str, run: str) -> Iterator[Stage]:
    """The caller computes each stage, in the store `pilot` or `run`, before it takes the next.

    A stage follows from the replications of those before it, and from no others that are stored.
    So a resumed run goes through the same stages.
    """
    cells = list(study.cells())
    needed, measures = yield from _pilot_stages(study, target, pilot)
    counts = np.ceil(np.nan_to_num(needed).clip(target.min_reps, target.max_reps)).astype(int)
    text = (
        f"For an MCSE of {target.mcse:g} in {listed(measures)}, cells get "
        f"{counts.min():,} to {counts.max():,} replications, {counts.sum():,} in all."
        + _naming(study, np.isnan(needed), "Given the minimum, since the pilot has no value there")
    )
    held = f"Held at {target.max_reps:,} by --max-reps, so perhaps less precise"
    while True:
        text += _naming(study, needed > target.max_reps, held)
        yield Stage(dict(zip(cells, counts.tolist(), strict=True)), False, text)
        excess = _excess(study, target, run, measures, counts)
        if not (missed := (excess > 1) & (counts < target.max_reps)).any():
            return
        needed = np.where(missed, SPARE * excess * counts, counts)
        counts = np.ceil(needed.clip(max=target.max_reps)).astype(int)
        text = _naming(study, missed, "Above the target, and given more").lstrip()


def _pilot_stages(
    study: Study, target: Target, location: str
) -> Generator[Stage, None, tuple[Floats, list[str]]]:
    """Ends with each cell's need, the most of any method, parameter and measure, and the measures.

    Heavy tails leave a variance badly known. Doubling the pilot then costs less than the margin
    that it saves, for as long as the pilot is under half of the need.
    """
    # Importing SciPy takes longer than a small run does.
    from raysim.analysis.sample_size import needs, spreads

    cells = list(study.cells())
    counts = np.full(len(cells), target.pilot_reps)
    text = f"First a pilot of {target.pilot_reps:,} replications a cell."
    while True:
        yield Stage(dict(zip(cells, counts.tolist(), strict=True)), True, text)
        with stored_results(Store(location), study) as results:
            known, owner = catalogue(results), _owners(study, results)
            own = [name for name in study.anova.outcomes if name in known and name != "seconds"]
            measures = choose(known, target.measures or own or main_outcomes(known))
            found = [spreads(results, measure, counts[owner]) for measure in measures]
        names, spread = [measure.name for measure in measures], pd.concat(found, ignore_index=True)
        if spread.empty:
            raise RaysimError(
                f"The pilot has no value of {listed(names)}. Choose another --measure."
            )
        rows, cell = needs(spread, target.mcse), owner[spread["cell"]]
        # Replications that fail add no precision.
        likely, enough = (rows[name] * counts[cell] / spread["n"] for name in ("likely", "enough"))
        unsure = (rows["margin"] > WIDEST_MARGIN) & (likely < target.max_reps)
        unsure &= 2 * counts[cell] <= enough.clip(upper=target.max_reps)
        if not (growing := _most(unsure, cell, len(cells)) > 0).any():
            return _most(enough, cell, len(cells)), names
        counts = np.where(growing, 2 * counts, counts)
        text = _naming(study, growing, "The pilot doubles where the spread is unsure").lstrip()


def _excess(
    study: Study, target: Target, location: str, measures: list[str], counts: Integers
) -> Floats:
    """Each cell's largest (MCSE / target)², in its first `counts` replications."""
    with stored_results(Store(location), study) as results:
        known, owner = catalogue(results), _owners(study, results)
        if not (chosen := [known[name] for name in measures if name in known]):
            return np.zeros(len(counts))
        rows = Terms(results, chosen, last_rep=counts[owner]).cells()
    return _most((rows["mcse"] / target.mcse) ** 2, owner[rows["cell"]], len(counts))


def _owners(study: Study, results: Results) -> Integers:
    """For each row of the design, the place of its cell in `study.cells()`."""
    places = {cell: place for place, cell in enumerate(study.cells())}
    return np.array([places[row[:-1]] for row in plain(results.design).itertuples(False, None)])


def _most(values: "pd.Series[Any]", cell: Integers, n_cells: int) -> Floats:
    """Each cell's largest value, or NaN if it has none."""
    return np.asarray(values.astype(float).groupby(cell).max().reindex(range(n_cells)), np.float64)


def _naming(study: Study, chosen: Iterable[bool], remark: str) -> str:
    """A further line that names the chosen cells, if there are any."""
    cells = [f"({study.describe(cell)})" for cell in compress(study.cells(), chosen)]
    return f"\n{remark}: {listed(cells, 3)}." if cells else ""
