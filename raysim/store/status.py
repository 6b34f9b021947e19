"""How far a run has come, from its plans and its files. No sound file's metrics are read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysim.store.reading import Store
from raysim.store.records import Chunk
from raysim.store.replay_command import replay_command


@dataclass(frozen=True)
class Part:
    """One method's share of a planned chunk, as it was found."""

    chunk: Chunk
    method: str
    state: Literal["written", "missing", "damaged"]
    file: str
    outcomes: Counter[tuple[str, str | None]]
    """The number of replications with each status and message."""
    examples: dict[tuple[str, str | None], int] = field(default_factory=dict)
    """The first row with each of them."""
    seconds: NDArray[np.float64] | None = None
    """The time of each good row, and NaN for each that failed."""

    @property
    def failed(self) -> int:
        return sum(count for (status, _), count in self.outcomes.items() if status != "ok")


def survey(store: Store, chunks: Iterable[Chunk]) -> Iterator[Part]:
    """Compare planned chunks with the files."""
    present = {*store.files("replications"), *store.files("estimates")}
    spoilt = {name for name in store.suspects() & present if store.read(name) is None}
    parts = ((chunk, method, rows) for chunk in chunks for method, rows in chunk.rows().items())
    yield from store.folder.each(lambda part: _inspect(store, *part, present, spoilt), parts)


def status(store: Store) -> pd.DataFrame:
    """For each method, the replications that are done, and the failed and warned among them."""
    counts = {method: Counter[str]() for method in store.study.methods}
    for (method, state, message), count in _outcomes(_sound_parts(store)).items():
        counts[method].update(
            done=count,
            failed=count * (state != "ok"),
            warned=count * (state == "ok" and message is not None),
        )
    total = store.revision.total
    rows = [
        (method, total(method), n["done"], n["failed"], n["warned"], total(method) - n["done"])
        for method, n in counts.items()
    ]
    return pd.DataFrame(rows, columns=["method", "total", "done", "failed", "warned", "remaining"])


def messages(store: Store) -> pd.DataFrame:
    """Each error and warning, commonest first, with its count and the command that repeats one."""
    commands: dict[tuple[str, str, str | None], str] = {}
    outcomes = Counter[tuple[str, str, str | None]]()
    for part in _sound_parts(store):
        outcomes.update(_outcomes([part]))
        for (state, message), row in part.examples.items():
            if message is not None and (key := (part.method, state, message)) not in commands:
                cell, rep = part.chunk.locate(part.method, row)
                commands[key] = replay_command(store.location, store.study, cell, rep, part.method)
    rows = [
        (*key, count, commands[key]) for key, count in outcomes.most_common() if key in commands
    ]
    return pd.DataFrame(rows, columns=["method", "status", "message", "replications", "replay"])


def _outcomes(parts: Iterable[Part]) -> Counter[tuple[str, str, str | None]]:
    outcomes = Counter[tuple[str, str, str | None]]()
    for part in parts:
        outcomes.update({(part.method, *key): count for key, count in part.outcomes.items()})
    return outcomes


def _sound_parts(store: Store) -> Iterator[Part]:
    damaged = []
    for part in survey(store, store.chunks()):
        yield part
        if part.state == "damaged":
            damaged.append(part.file)
    if damaged:
        raise store.damage(damaged)


def _inspect(
    store: Store, chunk: Chunk, method: str, rows: int, present: set[str], spoilt: set[str]
) -> Part:
    name = store.file("replications", method, chunk.name)
    if name not in present:
        return Part(chunk, method, "missing", name, Counter())
    table = store.read(name, ["status", "seconds", "message"])
    if name in spoilt or table is None or len(table) != rows or not table.schema.metadata:
        return Part(chunk, method, "damaged", name, Counter())
    companion = store.file("estimates", method, chunk.name)
    n_found, n_estimates = 0, int(table.schema.metadata[b"estimates"])
    if companion in present:
        estimates = store.read(companion, ["rep"])
        if companion in spoilt or estimates is None or len(estimates) < n_estimates:
            return Part(chunk, method, "damaged", companion, Counter())
        n_found = len(estimates)
    # A retry that was stopped between its two files has left estimates too many.
    if n_found != n_estimates:
        return Part(chunk, method, "missing", companion, Counter())
    numbered = table.append_column("row", [np.arange(rows)]).group_by(["status", "message"])
    groups = numbered.aggregate([("row", "count"), ("row", "min")]).to_pylist()
    outcomes = Counter({(row["status"], row["message"]): row["row_count"] for row in groups})
    examples = {(row["status"], row["message"]): row["row_min"] for row in groups}
    is_good = pc.equal(table["status"], "ok").to_numpy()
    seconds = np.where(is_good, table["seconds"].to_numpy(), np.nan)
    return Part(chunk, method, "written", name, outcomes, examples, seconds)
