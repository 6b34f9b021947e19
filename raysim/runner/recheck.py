"""Computing stored replications again, to see that today's code, data and packages give them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from raysim.design.elements import Elements
from raysim.design.scoring import Estimate
from raysim.design.study import Study
from raysim.runner.outcomes import Outcome
from raysim.runner.replication import Replicator
from raysim.store.records import Span
from raysim.store.samples import Sample

ROUNDING = 1e-5
"""Of a number's usual size. Single precision on another processor stays within this."""
NOUGHT = 1e-12
EXTRA_SECONDS = 0.5
"""The time for further replications, in which a rate or a rare draw may show a change."""
PATIENCE_SECONDS = 60.0
"""A method may take this long, as when it compiles, and ten times its stored time as well."""

Numbers = Mapping[str, float | None]


class Check(NamedTuple):
    """Samples from one stored file."""

    method: str
    chunk: str
    samples: tuple[Sample, ...]
    seconds: float
    """Each sample's share of the extra time."""
    is_repeat: bool = False


def checks(samples: list[Sample]) -> list[Check]:
    by_file = defaultdict(list)
    for sample in samples:
        by_file[sample.span.methods[0], sample.chunk].append(sample)
    return [Check(*file, tuple(own), EXTRA_SECONDS / len(samples)) for file, own in by_file.items()]


def first_difference(
    replicator: Replicator, sample: Sample, good: Mapping[int, Outcome], seconds: float
) -> str | None:
    """Compare the sample's quickest good replication, and more of them for some `seconds`.

    Failed rows are left out, since a retry is meant to change them.
    """
    reps = sorted(good, key=lambda rep: good[rep].seconds or 0)
    sizes, limit = usual_sizes(numbers(good[rep]) for rep in reps), replicator.time_limit
    end = perf_counter() + seconds
    try:
        for rep in reps:
            took = good[rep].seconds or 0
            if rep != reps[0] and perf_counter() + took > end:
                break
            span = sample.span._replace(start=rep, stop=rep + 1)
            replicator.time_limit = (limit or PATIENCE_SECONDS) + 10 * took
            [[now]] = replicator.outcomes(span)
            if now.status != "ok":
                return f"{_named(replicator.program.study, span)}: ok there; here {now.message}"
            if text := difference(numbers(good[rep]), numbers(now), sizes):
                return f"{_named(replicator.program.study, span)}: {text}"
    finally:
        replicator.time_limit = limit
    return None


def describe_loss(study: Study, check: Check) -> str:
    cell = study.describe(check.samples[0].span.cell)
    return f"{check.method}, in {cell}: ok there; here it ends its process or takes far longer"


def numbers(outcome: Outcome) -> Numbers:
    """An outcome's metrics and estimates, each under a name of its own."""
    named: dict[str, Iterable[float | None]] = {}
    for name, estimate in outcome.estimates.items():
        if isinstance(estimate, Elements):
            labels = (f"{name}[{label}]" for label in estimate.labels)
            named.update(zip(labels, estimate.values.T.tolist(), strict=True))
        else:
            named[name] = estimate
    return dict(outcome.metrics) | {
        f"the {field} of {name}": value
        for name, estimate in named.items()
        for field, value in zip(Estimate._fields, estimate, strict=True)
    }


def usual_sizes(rows: Iterable[Numbers]) -> dict[str, float]:
    """An error that happens to be near 0 is rounded like the others of its column."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            if value is not None and math.isfinite(value):
                columns[name].append(abs(value))
    return {name: median(column) for name, column in columns.items()}


def difference(there: Numbers, here: Numbers, sizes: Mapping[str, float]) -> str | None:
    """The first number that differs by more than rounding."""
    # A mean error near 0 still has the rounding of the numbers near 1 that it came from.
    least = min(1, max((abs(_present(value) or 0) for value in there.values()), default=0))
    for name in {**there, **here}:
        old, new = (_present(side.get(name)) for side in (there, here))
        if old is None or new is None:
            is_same = old is new
        else:
            margin = max(ROUNDING * max(sizes.get(name, 0), least), NOUGHT)
            is_same = math.isclose(old, new, rel_tol=ROUNDING, abs_tol=margin)
        if not is_same:
            was, now = ("missing" if value is None else f"{value:.8g}" for value in (old, new))
            return f"{name} is {was} there, {now} here"
    return None


def _present(value: Any) -> float | None:
    """NaN is stored as NULL."""
    return None if value is None or math.isnan(value) else float(value)


def _named(study: Study, span: Span) -> str:
    return f"{span.methods[0]}, replication {span.start} of {study.describe(span.cell)}"
