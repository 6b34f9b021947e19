"""One method's outcomes in a chunk, as Arrow tables and back."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysim.design.elements import Elements
from raysim.design.scoring import Estimate
from raysim.design.study import Cell, Study, element_column
from raysim.runner.outcomes import Kept, Outcome
from raysim.store.files import View, file_name, metric_names, sound_table
from raysim.store.folder import Folder
from raysim.store.records import Span

Stored = dict[Cell, dict[int, Outcome]]


def tables(
    study: Study, method: str, spans: Sequence[Span], outcomes: Sequence[Outcome]
) -> tuple[pa.Table, pa.Table, pa.Table | None]:
    """The rows of `replications`, `estimates` and any of `kept`. `outcomes` follow `spans`."""
    span_of_row = np.repeat(np.arange(len(spans)), [len(span.reps) for span in spans])
    keys = {
        name: pa.array([factor.kind(span.cell[index]) for span in spans]).take(span_of_row)
        for index, (name, factor) in enumerate(study.factors.items())
    }
    keys["rep"] = pa.array(np.concatenate([np.arange(span.start, span.stop) for span in spans]))
    keys["method"] = pa.repeat(method, len(outcomes))

    status, seconds, message, metrics, named, kept, _ = zip(*outcomes, strict=True)
    replications = keys | {
        "status": pa.array(status, pa.string()),
        "seconds": _floats(seconds),
        "message": pa.array(message, pa.string()),
    }
    for name in dict.fromkeys(name for row in metrics for name in row):
        replications[name] = _floats([row.get(name) for row in metrics])

    rows = np.repeat(np.arange(len(outcomes)), [len(row) for row in named])
    names = pa.array([name for row in named for name in row], pa.string())
    owner, numbers, labels = _flattened([estimate for row in named for estimate in row.values()])
    estimates = {name: column.take(rows[owner]) for name, column in keys.items()}
    estimates |= {"parameter": names.take(owner), **numbers, element_column(study.factors): labels}

    results = None
    if study.keeps(method) or any(kept):
        texts = ([each and each[k] for each in kept] for k in range(len(Kept._fields)))
        columns = (pa.array(column, pa.string()) for column in texts)
        results = pa.table(keys | dict(zip(Kept._fields, columns, strict=True)))
    return pa.table(replications), pa.table(estimates), results


def _flattened(estimates: list[Any]) -> tuple[Any, dict[str, pa.Array], pa.Array]:
    """For each row: its place among the estimates, its numbers, and its element's label."""
    owner, columns = np.arange(len(estimates)), list[Any]()
    if Elements in set(map(type, estimates)):
        parts = [
            each if type(each) is Elements else ([None], np.array(each, float)[:, None])
            for each in estimates
        ]
        owner = owner.repeat([len(own) for own, _ in parts])
        columns += list(np.hstack([values for _, values in parts]))
        labels = pa.array(list(chain.from_iterable(own for own, _ in parts)), pa.string())
    else:
        columns += ([each[k] for each in estimates] for k in range(len(Estimate._fields)))
        labels = pa.nulls(len(owner), pa.string())
    return owner, dict(zip(Estimate._fields, map(_floats, columns), strict=True)), labels


def stored_outcomes(
    folder: Folder, study: Study, method: str, chunk: str, reps: Sequence[int] | None = None
) -> Stored:
    """The good rows of a chunk by cell and replication, or none if its files are not whole.

    A choice of `reps` comes without its kept results.
    """
    replications = stored_table(folder, "replications", method, chunk)
    estimates = stored_table(folder, "estimates", method, chunk)
    kept = stored_table(folder, "kept", method, chunk) if reps is None else None
    if replications is None or not replications.schema.metadata:
        return {}
    n_estimates = int(replications.schema.metadata[b"estimates"])
    if n_estimates > (0 if estimates is None else len(estimates)):
        return {}

    def rows(table: pa.Table) -> list[dict[str, Any]]:
        wanted = table if reps is None else table.filter(pc.field("rep").isin(reps))
        return list(wanted.to_pylist())

    def place(row: dict[str, Any]) -> tuple[Cell, int]:
        return tuple(row[name] for name in study.factors), row["rep"]

    metrics, element = metric_names(study, replications.schema), element_column(study.factors)
    found: Stored = defaultdict(dict)
    named: dict[tuple[Cell, int], dict[str, Estimate | Elements]] = defaultdict(dict)
    stored = rows(estimates) if n_estimates else []
    for (key, name), group in groupby(stored, lambda row: (place(row), row["parameter"])):
        own = list(group)
        labels = [row[element] for row in own if row.get(element) is not None]
        values = [[row[field] for field in Estimate._fields] for row in own]
        named[key][name] = (
            Elements(labels, np.array(values, float).T) if labels else Estimate(*values[0])
        )
    results = kept_results(kept) if kept else []
    for number, row in enumerate(rows(replications)):
        if row["status"] == "ok":
            cell, rep = place(row)
            found[cell][rep] = Outcome(
                "ok",
                row["seconds"],
                row["message"],
                {name: row[name] for name in metrics},
                named[cell, rep],
                results[number] if results else None,
            )
    return found


def stored_table(folder: Folder, view: View, method: str, chunk: str) -> pa.Table | None:
    """None if it is absent or damaged."""
    name = file_name(view, method, chunk)
    return sound_table(folder.read(name)) if folder.exists(name) else None


def kept_results(table: pa.Table) -> list[Kept | None]:
    """One for each row of the chunk's replications. A method that failed has left none."""
    rows = zip(*(table[name].to_pylist() for name in Kept._fields), strict=True)
    return [None if row[0] is None else Kept(*row) for row in rows]


def _floats(values: Any) -> pa.Array:
    """NaN is stored as NULL, because readers disagree on how NaN compares."""
    return pa.array(values, pa.float64(), from_pandas=True)
