"""How far a run has come, from its plans and its files. No sound file's metrics are read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from raysim.store.files import file_name
from raysim.store.reading import Store
from raysim.store.records import Chunk


@dataclass(frozen=True)
class Part:
    """One method's share of a planned chunk, as it was found."""

    chunk: Chunk
    method: str
    state: Literal["written", "missing", "damaged"]
    file: str
    outcomes: Counter[tuple[str, str | None]]
    """The number of replications with each status and message."""

    @property
    def failed(self) -> int:
        return sum(count for (status, _), count in self.outcomes.items() if status != "ok")


def survey(store: Store, chunks: Iterable[Chunk]) -> Iterator[Part]:
    """Compare planned chunks with the files."""
    present = {*store.files("replications"), *store.files("estimates")}
    spoilt = {name for name in store.suspects() & present if store.read(name) is None}
    for chunk in chunks:
        for method, rows in chunk.rows().items():
            yield _inspect(store, chunk, method, rows, present, spoilt)


def status(store: Store) -> pd.DataFrame:
    """For each method, the replications that are done, and the failed and warned among them."""
    counts = {method: Counter[str]() for method in store.study.methods}
    for (method, state, message), count in _outcomes(store).items():
        counts[method].update(
            done=count,
            failed=count * (state != "ok"),
            warned=count * (state == "ok" and message is not None),
        )
    total = store.study.n_cells * store.study.reps
    rows = [
        (method, total, n["done"], n["failed"], n["warned"], total - n["done"])
        for method, n in counts.items()
    ]
    return pd.DataFrame(rows, columns=["method", "total", "done", "failed", "warned", "remaining"])


def messages(store: Store) -> pd.DataFrame:
    """Each error and warning with the number of replications that gave it, commonest first."""
    rows = [(*key, count) for key, count in _outcomes(store).most_common() if key[2] is not None]
    return pd.DataFrame(rows, columns=["method", "status", "message", "replications"])


def _outcomes(store: Store) -> Counter[tuple[str, str, str | None]]:
    outcomes = Counter[tuple[str, str, str | None]]()
    damaged = []
    for part in survey(store, store.chunks()):
        outcomes.update({(part.method, *key): count for key, count in part.outcomes.items()})
        if part.state == "damaged":
            damaged.append(part.file)
    if damaged:
        raise store.damage(damaged)
    return outcomes


def _inspect(
    store: Store, chunk: Chunk, method: str, rows: int, present: set[str], spoilt: set[str]
) -> Part:
    name = file_name("replications", method, chunk.name)
    if name not in present:
        return Part(chunk, method, "missing", name, Counter())
    table = store.read(name, ["status", "message"])
    if name in spoilt or table is None or len(table) != rows or not table.schema.metadata:
        return Part(chunk, method, "damaged", name, Counter())
    if n_estimates := int(table.schema.metadata[b"estimates"]):
        companion = file_name("estimates", method, chunk.name)
        if companion not in present:
            return Part(chunk, method, "missing", companion, Counter())
        estimates = store.read(companion, ["rep"])
        if companion in spoilt or estimates is None or len(estimates) != n_estimates:
            return Part(chunk, method, "damaged", companion, Counter())
    groups = table.group_by(["status", "message"]).aggregate([([], "count_all")]).to_pylist()
    outcomes = Counter({(row["status"], row["message"]): row["count_all"] for row in groups})
    return Part(chunk, method, "written", name, outcomes)
