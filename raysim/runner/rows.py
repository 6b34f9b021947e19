"""One method's outcomes in a chunk, as Arrow tables and back."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysim.design.scoring import Estimate
from raysim.design.study import Cell, Study
from raysim.runner.replication import Outcome
from raysim.store.files import file_name, metric_names, sound_table
from raysim.store.folder import Folder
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


def stored_outcomes(
    folder: Folder, study: Study, method: str, chunk: str, reps: Sequence[int] | None = None
) -> dict[Cell, dict[int, Outcome]]:
    """The good rows of a chunk by cell and replication, or none if its files are not whole."""
    names = (file_name(view, method, chunk) for view in ("replications", "estimates"))
    replications, estimates = (
        sound_table(folder.read(n)) if folder.exists(n) else None for n in names
    )
    if replications is None or not replications.schema.metadata:
        return {}
    n_estimates = int(replications.schema.metadata[b"estimates"])
    if n_estimates > (0 if estimates is None else len(estimates)):
        return {}

    def rows(table: pa.Table) -> list[dict[str, Any]]:
        wanted = table if reps is None else table.filter(pc.field("rep").isin(reps))
        return list(wanted.to_pylist())

    metrics = metric_names(study, replications.schema)
    found: dict[Cell, dict[int, Outcome]] = defaultdict(dict)
    named: dict[tuple[Cell, int], dict[str, Estimate]] = defaultdict(dict)
    for row in rows(estimates) if n_estimates else ():
        key = tuple(row[name] for name in study.factors), row["rep"]
        named[key][row["parameter"]] = Estimate(*(row[name] for name in Estimate._fields))
    for row in rows(replications):
        if row["status"] == "ok":
            cell, rep = tuple(row[name] for name in study.factors), row["rep"]
            values = {name: row[name] for name in metrics}
            found[cell][rep] = Outcome(
                "ok", row["seconds"], row["message"], values, named[cell, rep]
            )
    return found


def _floats(values: Sequence[float | None]) -> pa.Array:
    """NaN is stored as NULL, because readers disagree on how NaN compares."""
    return pa.array(values, pa.float64(), from_pandas=True)
