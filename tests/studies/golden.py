"""The numbers of a few replications of each built-in study, which `golden.json` keeps.

python -m tests.studies.golden

writes that file again. It refuses to change a number unless `RESULTS_VERSION` has gone up.
"""

import json
import math
import shlex
import sys
from pathlib import Path

from raysim.design import fingerprints
from raysim.design.loading import load
from raysim.design.overrides import parse_assignments
from raysim.runner.recheck import numbers
from raysim.runner.replication import Replicator
from raysim.store.records import Span

GOLDEN = Path(__file__).with_suffix(".json")

# The engine's tables are in single precision, so another processor moves the optimum a little.
TOLERANCE = 5e-5

# Each is a study, its methods, and one cell as `--set` would give it.
CASES = [
    "multi-attempt sequential,first-attempts,growth,skip-aware "
    "proportion=0.6 growth=strong n_persons=500 n_items=15",
    "multi-attempt sequential proportion=1.0 growth=moderate n_persons=500 n_items=15 "
    "skip_rule=bernoulli until_correct=true loading=growing itemtype=rasch",
    "recovery mml n_persons=500 n_items=20 missing=0.3",
    "recovery mml n_persons=500 n_items=12 missing=0.0 model=correlated itemtype=graded",
    "dif chosen,all-others,known,regression n_persons=250 impact=1.0 dif_share=0.2 dif_size=0.6",
    "subscores choose structure=two-tier correlation=0.8 n_persons=750 folds=2",
]


def replayed(case):
    """Replication 1's status and numbers, for each method."""
    study, methods, *assignments = shlex.split(case)
    program, _ = load(study, parse_assignments(assignments), methods=[methods])
    [cell] = program.study.cells()
    [outcomes] = Replicator(program).outcomes(Span(cell, tuple(program.methods), 1, 2))
    assert {outcome.status for outcome in outcomes} == {"ok"}, outcomes
    return {
        f"{method}: {name}": float(f"{value:.8g}")
        for method, outcome in zip(program.methods, outcomes, strict=True)
        for name, value in numbers(outcome).items()
        if value is not None and math.isfinite(value)
    }


def moved(kept, now):
    """The numbers that differ by more than a processor can explain, as they were and are."""
    pairs = {name: (kept.get(name, math.nan), now.get(name, math.nan)) for name in kept | now}
    return {
        name: pair
        for name, pair in pairs.items()
        if not math.isclose(*pair, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    }


def regenerate(path=GOLDEN):
    version, cases = fingerprints.RESULTS_VERSION, {case: replayed(case) for case in CASES}
    kept = json.loads(path.read_text()) if path.exists() else {"results_version": 0}
    if version <= kept["results_version"]:
        for case in cases.keys() & kept["cases"].keys():
            if changes := moved(kept["cases"][case], cases[case]):
                sys.exit(f"Raise RESULTS_VERSION first, since {case} has changed: {changes}")
            # Otherwise many small steps could add up to a large one.
            cases[case] = kept["cases"][case]
    path.write_text(json.dumps({"results_version": version, "cases": cases}, indent=1) + "\n")


if __name__ == "__main__":
    regenerate()
