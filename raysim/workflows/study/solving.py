"""`raysim.solve`: searches whose stages are computed and stored as those of any run.

A stage follows from the replications that its search has asked for, and from no others that are
stored. So a resumed search takes the same steps, whatever else its run holds.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console

from raysim.analysis.measures import CONVERGENCE, Measure, catalogue, choose
from raysim.analysis.results import ALPHA, Results, check_alpha, plain
from raysim.analysis.solving import Goal, Range, Search
from raysim.analysis.terms import NO_PARAMETER, Terms
from raysim.design.loading import Methods, Source, each_method, load, method_name
from raysim.design.overrides import variants
from raysim.design.program import Program
from raysim.design.study import MOST_REPS, Cell, Study
from raysim.design.varying import ends, varying
from raysim.errors import RaysimError, listed, naming_keywords, unknown
from raysim.store.mending import finish
from raysim.store.reading import Store
from raysim.workflows.results.analyse import Location
from raysim.workflows.results.querying import stored_results
from raysim.workflows.study.running import check_resources, planning, request_for, workplace
from raysim.workflows.study.solutions import Subject, solutions

MAX_REPS, FEWEST_REPS, PRECISION = 10_000, 200, 0.01
MOST_SEARCHES, MOST_PARAMETERS = 5_000, 10

Searches = dict[Subject, Search]


@naming_keywords
def solve(
    study: Source,
    factor: str,
    *,
    between: Sequence[float] | str,
    measure: str,
    target: float,
    parameters: str | Sequence[str] | None = None,
    alpha: float = ALPHA,
    fractional: bool = False,
    precision: float = PRECISION,
    max_reps: int = MAX_REPS,
    out: Location | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    methods: Methods = None,
    workers: int | None = None,
    address: str | None = None,
    time_limit: float | None = None,
    retry_failed: bool = False,
    accept_changes: bool = False,
    redo: Methods = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """The level of a numeric `factor`, `between` two ends, at which a measure reaches a target.

    There is a row for each other cell, method and named parameter, with a 95% interval. A search
    stops when the interval's half-width is within `precision` of the level, or after `max_reps`
    replications. `status` says whether the level was found, and a `Caveat` warning says why not.
    Levels are whole if the study's and both ends are, unless `fractional` is set.

    The other keywords are those of `raysim.run`, and `alpha` is that of a summary. The replications
    are a run in `out`, by default runs/NAME-solve-FACTOR, and the same call resumes it.
    """
    check_resources(workers, time_limit)
    check_alpha(alpha)
    low, high = ends(between)
    _check(measure, target, precision, max_reps)
    if factor in (set or {}):
        raise RaysimError(f"--between gives the levels of {factor}. Leave it out of --set.")
    again = [method_name(method) for method in each_method(redo)]
    program, folder = load(study, set, seed=seed, methods=methods, also=again)
    design, names = varying(program, factor), list(program.study.methods)
    is_whole = design.is_whole and low.is_integer() and high.is_integer() and not fractional
    span = Range(int(low), int(high), True) if is_whole else Range(low, high, False)
    goal = Goal(span, float(target), int(max_reps), precision)
    _check_size(len(design.others) * len(names))
    searches = {Subject(other, name): Search(goal) for other in design.others for name in names}
    wanted = [parameters] if isinstance(parameters, str) else list(parameters or ())
    by_element = any(name.endswith("]") for name in wanted)
    title = f"{program.study.name}-solve-{factor}" + "-fractional" * (design.is_whole != is_whole)
    out = out or Path("runs", re.sub(r"[^\w-]+", "-", title))
    plan = planning(study, program.study, folder, retry_failed, accept_changes)

    with workplace(address, workers, quiet) as (cluster, console):
        for stage in count(1):
            counts = _counts(searches)
            asked = design.with_cells(cell for own in counts.values() for cell in own)
            Program(asked).check_cells()
            redone = variants(asked, again) if stage == 1 else []
            request = request_for(asked, folder, out, partial(plan, own_counts=counts), redone)
            if request.planner.store:
                _check_run(request.planner.store, asked, factor)
            if stage == 1:
                console.print(
                    f"{asked.name}: the {factor} from {span.low} to {span.high} at which "
                    f"{measure} is {target:g}, for {listed(names)}, "
                    f"seed {asked.seed}, in {request.location}"
                )
            going = sum(not search.is_done for search in searches.values())
            if has_work := bool(request.planner.backlog or request.redo):
                console.print(f"Stage {stage}: {going:,} of {len(searches):,} searches go on.")
            request.advance(cluster, time_limit, console if has_work else Console(quiet=True))
            with stored_results(Store(request.location), asked) as stored:
                results = stored.at_level(alpha) if stage == 1 else replace(stored, alpha=alpha)
                results = replace(results, by_element=by_element)
                if stage == 1:
                    chosen = _measure(results, measure)
                    _check(chosen.name, target, precision, max_reps)
                    searches = _by_parameter(results, chosen, searches, wanted)
                _update(results, chosen, searches)
            if all(search.is_done for search in searches.values()):
                break
    finish(Store(request.location))
    table = solutions(design, chosen.name, searches)
    table.attrs["run"] = request.location
    return table


def _check(measure: str, target: float, precision: float, max_reps: int) -> None:
    if measure == "seconds":
        raise RaysimError("A search can't depend on timing. Choose another measure than seconds.")
    if not math.isfinite(target):
        raise RaysimError(f"--target must be a number, and is {target}.")
    if measure in ("rejection", "coverage", CONVERGENCE.name) and not 0 < target < 1:
        raise RaysimError(
            f"{measure} is a rate, so --target must lie between 0 and 1, as 0.8 does."
        )
    if not 0 <= precision < 1:
        raise RaysimError(f"--precision is a share, such as 0.01 for ±1%, and is {precision}.")
    if not FEWEST_REPS <= max_reps <= MOST_REPS:
        raise RaysimError(f"--max-reps must be {FEWEST_REPS} to {MOST_REPS:,}, and is {max_reps}.")


def _check_run(store: Store, asked: Study, factor: str) -> None:
    if not store.revision.own_counts:
        reason = "an ordinary run, whose design a search would clutter"
    elif store.study.factors[factor].kind is not asked.factors[factor].kind:
        # A generator may treat 20 and 20.0 differently, and the store takes them for one level.
        reason = f"a search that differs in whether {factor} is a whole number"
    else:
        return
    raise RaysimError(f"{store.location} holds {reason}. Choose another --out.")


def _check_size(n_searches: int) -> None:
    if n_searches > MOST_SEARCHES:
        raise RaysimError(
            f"That would be {n_searches:,} searches, and the limit is {MOST_SEARCHES:,}. Choose "
            "fewer levels with --set, or fewer methods or parameters."
        )


def _counts(searches: Searches) -> dict[str, dict[Cell, int]]:
    """Each method's replications in each cell. The searches of its parameters share them."""
    counts = defaultdict[str, dict[Cell, int]](dict)
    for subject, search in searches.items():
        own = counts[subject.method]
        for level, reps in search.counts.items():
            own[*subject.other, level] = max(reps, own.get((*subject.other, level), 0))
    return dict(counts)


def _measure(results: Results, name: str) -> Measure:
    known = catalogue(results)
    if name == "power" and name not in known and "rejection" in known:
        return known["rejection"]
    return choose(known, [name])[0]


def _measured(results: Results, measure: Measure, searches: Searches) -> pd.DataFrame:
    """Rows of `Terms.cells` from just the replications that these searches have asked for.

    The rows have their `level`, and as `owner` the position of their search.
    """
    design = plain(results.design).itertuples(index=False, name=None)
    places = {row: place for place, row in enumerate(design)}
    last_rep, cells = np.zeros(len(places), np.int64), []
    for owner, (subject, search) in enumerate(searches.items()):
        for level, reps in search.counts.items():
            last_rep[cell := places[*subject.other, level, subject.method]] = reps
            cells.append((cell, owner, level))
    rows = Terms(results, list(dict.fromkeys([measure, CONVERGENCE])), last_rep=last_rep).cells()
    return rows.merge(pd.DataFrame(cells, columns=["cell", "owner", "level"]))


def _by_parameter(
    results: Results, measure: Measure, scans: Searches, wanted: Sequence[str]
) -> Searches:
    """A search for each parameter of which the scan has the measure."""
    rows = _measured(results, measure, scans).dropna(subset="value")
    rows = rows[rows["measure"] == measure.name]
    if rows.empty:
        raise RaysimError(
            f"No replication has a value of {measure.name}. Choose another --measure, or see "
            "whether `raysim status` shows failures."
            + " For one element of an array, pass --parameter 'NAME[LABEL]'."
            * results.pools_elements
        )
    present = rows["parameter"].drop_duplicates().sort_values().tolist()
    for name in wanted:
        if name not in present:
            raise unknown(f"parameter with {measure.name}:", name, filter(None, present))
    if not wanted and len(present) > MOST_PARAMETERS:
        raise RaysimError(
            f"{len(present):,} parameters have {measure.name}: {listed(present)}. Choose some "
            "with --parameter. The replications so far are kept."
        )
    _check_size(len(scans) * len(wanted or present))
    rows = rows[rows["parameter"].isin(wanted or present)].sort_values("parameter")
    own = {owner: part.unique().tolist() for owner, part in rows.groupby("owner")["parameter"]}
    return {
        subject._replace(parameter=name): Search(scan.goal)
        for owner, (subject, scan) in enumerate(scans.items())
        for name in own.get(owner, [NO_PARAMETER])
    }


def _update(results: Results, measure: Measure, searches: Searches) -> None:
    """The searches of two parameters may want other counts of one cell, so each has its query."""
    groups = defaultdict[str, Searches](dict)
    for subject, search in searches.items():
        if not search.is_done:
            groups[subject.parameter][subject] = search
    for parameter, going in groups.items():
        rows = _measured(replace(results, parameters=(parameter,)), measure, going)
        for search, (_, own) in zip(going.values(), rows.groupby("owner"), strict=True):
            tried = own[own["measure"] == CONVERGENCE.name]
            failed = round(float((tried["n"] * (1 - tried["value"])).sum()))
            search.update(own[own["measure"] == measure.name].set_index("level"), failed)
