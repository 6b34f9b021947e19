"""One method's outcomes in a chunk, as Arrow tables."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from raysim.design.scoring import Estimate
from raysim.design.study import Study
from raysim.runner.replication import Outcome
from raysim.store.records import Span


def tables(
    study: Study, method: str, spans: Sequence[Span], outcomes: Sequence[Outcome]
) -> tuple[pa.Table, pa.Table]:
    """The rows of `replications` and of `estimates`. `outcomes` follow the order of `spans`."""
    span_of_row = np.repeat(np.arange(len(spans)), [len(span.reps) for span in spans])
    keys = {
        name: pa.array([factor.kind(span.cell[index]) for span in spans]).take(span_of_row)
        for index, (name, factor) in enumerate(study.factors.items())
    }
    keys["rep"] = pa.array(np.concatenate([np.arange(span.start, span.stop) for span in spans]))
    keys["method"] = pa.repeat(method, len(outcomes))

    status, seconds, message, metrics, named, _ = zip(*outcomes, strict=True)
    replications = keys | {
        "status": pa.array(status, pa.string()),
        "seconds": _floats(seconds),
        "message": pa.array(message, pa.string()),
    }
    for name in dict.fromkeys(name for row in metrics for name in row):
        replications[name] = _floats([row.get(name) for row in metrics])

    row_of_estimate = np.repeat(np.arange(len(outcomes)), [len(row) for row in named])
    estimates = {name: column.take(row_of_estimate) for name, column in keys.items()}
    estimates["parameter"] = pa.array([name for row in named for name in row], pa.string())
    values = [estimate for row in named for estimate in row.values()]
    for index, name in enumerate(Estimate._fields):
        estimates[name] = _floats([estimate[index] for estimate in values])
    return pa.table(replications), pa.table(estimates)


def _floats(values: Sequence[float | None]) -> pa.Array:
    """NaN is stored as NULL, because readers disagree on how NaN compares."""
    return pa.array(values, pa.float64(), from_pandas=True)
