"""Writes given rows as a stored run, so that the analysis can be tried without Ray."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from raysim.design.study import Study
from raysim.store.files import chunk_name
from raysim.store.location import open_folder
from raysim.store.records import MANIFEST, Chunk, Journal, Manifest, Plan, Revision, Span
from raysim.store.writing import ChunkWriter


def write_run(
    path: Path, chunks: Iterable[tuple[pd.DataFrame, pd.DataFrame | None]], **study: object
) -> Path:
    """Each chunk is some replications and, optionally, their estimates."""
    fields = {"name": "synthetic", "seed": 1, "reps": 1, "generator": "none:none"} | study
    fields["methods"] = {name: {"function": "none:none"} for name in study["methods"]}
    resolved = Study.model_validate(fields)
    folder = open_folder(path)
    folder.write(MANIFEST, Manifest(created="", versions={}).model_dump_json().encode())
    writer = ChunkWriter(folder, resolved)
    planned = []
    for number, (replications, estimates) in enumerate(chunks):
        planned.append(Chunk(chunk_name(1, number), _spans(replications, list(resolved.factors))))
        for method, rows in replications.groupby("method"):
            own = pd.DataFrame() if estimates is None else estimates[estimates["method"] == method]
            tables = (pa.Table.from_pandas(part, preserve_index=False) for part in (rows, own))
            writer.write(chunk_name(1, number), method, *tables)
    # A plan that reaches beyond the study would pass for the sign of a lost record.
    spans = sorted((span for chunk in planned for span in chunk.spans), key=lambda span: span.stop)
    counts = {span.cell: span.stop - 1 for span in spans if span.stop - 1 > resolved.reps}
    revision = Revision(study=resolved, fingerprints={}, versions={}, counts=[*counts.items()])
    Journal(folder, "study", Revision).create(1, revision)
    Journal(folder, "plans", Plan).create(1, Plan.model_construct(chunks=planned))
    return path


def _spans(rows: pd.DataFrame, factors: list[str]) -> tuple[Span, ...]:
    """Each stretch of consecutive replications of a cell, with the methods that have it."""
    keys = [*factors, "method"]
    rows = rows.sort_values("rep")
    gaps = rows["rep"] - rows.groupby(keys).cumcount()
    ends = rows["rep"].groupby([gaps, *(rows[key] for key in keys)]).agg(["min", "max"])
    methods = defaultdict(list)
    for (_, *cell, method), first, last in ends.itertuples(name=None):
        methods[tuple(cell), first, last + 1].append(method)
    return tuple(Span(cell, tuple(names), *reps) for (cell, *reps), names in methods.items())
