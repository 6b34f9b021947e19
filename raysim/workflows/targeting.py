"""How many replications each cell needs for a measure to have a given Monte Carlo error.

A pilot with streams of its own fixes the counts, and is left out of the estimates. Stopping when
the running MCSE looks small would favour the runs whose spread happens to be low.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raysim.analysis.measures import Measure, catalogue, choose, main_outcomes
from raysim.analysis.results import Results
from raysim.analysis.summary import spread
from raysim.design.seeds import stream_key
from raysim.design.study import MOST_REPS, Cell, Study
from raysim.errors import RaysimError, listed
from raysim.workflows.analyse import Run
from raysim.workflows.querying import study_results

PILOT_REPS = 100
MIN_REPS = 50
MAX_REPS = 10_000
ASSURANCE = 0.999
"""The pilot's variance is raised to this upper confidence limit, so that few cells of many miss."""
RARER_OUTCOMES = 40
"""With fewer successes or failures than this, a rate ± 1.96 MCSE covers too seldom."""


@dataclass(frozen=True)
class Target:
    mcse: float
    measures: tuple[str, ...]
    min_reps: int
    max_reps: int
    pilot_reps: int


@dataclass(frozen=True)
class Allocation:
    measures: list[str]
    counts: dict[Cell, int]
    capped: list[Cell]
    """The cells that need more than the maximum."""
    unmeasured: list[Cell]
    """The cells whose pilot has no value of the measures. They get the minimum."""

    def describe(self, study: Study, target: Target) -> str:
        counts = self.counts.values()
        lines = [
            f"For an MCSE of {target.mcse:g} in {listed(self.measures)}, cells get "
            f"{min(counts):,} to {max(counts):,} replications, {sum(counts):,} in all."
        ]
        for cells, remark in [
            (self.capped, f"Held at {target.max_reps:,} by --max-reps, so perhaps less precise"),
            (self.unmeasured, "Given the minimum, since the pilot has no value there"),
        ]:
            if cells:
                lines.append(f"{remark}: {listed((f'({study.describe(c)})' for c in cells), 3)}.")
        return "\n".join(lines)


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


def allocate(study: Study, pilot: Run, target: Target) -> Allocation:
    """Each cell's count: the most that any of its methods, parameters and measures needs."""
    needs: dict[Cell, float] = {}
    with pilot.results() as stored:
        # The pilot may hold more cells and methods than are asked for now.
        results = study_results(study, stored.connection)
        known = catalogue(results)
        outcomes = [name for name in study.anova.outcomes if name in known and name != "seconds"]
        measures = choose(known, target.measures or outcomes or main_outcomes(known))
        for measure in measures:
            for *cell, need in _needs(results, measure, target).itertuples(index=False):
                needs[tuple(cell)] = max(need, needs.get(tuple(cell), 0))
    names = [measure.name for measure in measures]
    if not needs:
        raise RaysimError(f"The pilot has no value of {listed(names)}. Choose another --measure.")
    cells = list(study.cells())
    counts = np.clip([needs.get(cell, 0) for cell in cells], target.min_reps, target.max_reps)
    return Allocation(
        measures=names,
        counts=dict(zip(cells, np.ceil(counts).astype(int).tolist(), strict=True)),
        capped=[cell for cell in cells if needs.get(cell, 0) > target.max_reps],
        unmeasured=[cell for cell in cells if cell not in needs],
    )


def _needs(pilot: Results, measure: Measure, target: Target) -> pd.DataFrame:
    """The factors of each method and parameter, and last the replications that it needs."""
    from scipy.special import chdtri

    rows = spread(pilot, measure.name)
    variance, usable = rows["spread"] ** 2, rows["reps"]
    need = variance * (usable - 1) / chdtri(usable - 1, ASSURANCE) / target.mcse**2
    if _is_rate(pilot, measure):
        need = need.clip(lower=RARER_OUTCOMES / variance)
    # Replications that fail add no precision, and one value alone shows no spread.
    need = (need * target.pilot_reps / usable).fillna(math.inf)
    return pd.concat([rows.iloc[:, : len(pilot.factors)], need], axis=1)


def _is_rate(pilot: Results, measure: Measure) -> bool:
    if measure.rule != "mean" or measure.of_parameter:
        return measure.rule == "rate"
    query = f"SELECT bool_and(({measure.sql})::DOUBLE IN (0, 1)) FROM replications AS r"
    return bool(pilot.connection.execute(query).fetchall()[0][0])
