"""What actors write: a chunk's Parquet files, and the metric columns of each method."""

from collections.abc import Mapping
from itertools import chain

import pyarrow as pa

from raysim.design.study import Study
from raysim.errors import RaysimError
from raysim.store.files import (
    View,
    encode,
    estimates_schema,
    file_name,
    metric_names,
    replications_schema,
)
from raysim.store.folder import Folder
from raysim.store.records import Journal, Metrics

_COMPANIONS: tuple[View, ...] = ("kept", "estimates")


def recorded_metrics(folder: Folder) -> dict[str, list[str]]:
    return _latest(Journal(folder, "metrics", Metrics))[1]


def replace_metrics(folder: Folder, columns: Mapping[str, list[str]]) -> None:
    """Give these methods these columns, and no others."""
    journal = Journal(folder, "metrics", Metrics)
    while True:
        number, recorded = _latest(journal)
        merged = {method: names for method, names in {**recorded, **columns}.items() if names}
        if merged == recorded or journal.create(number + 1, Metrics(columns=merged)):
            return


class ChunkWriter:
    """Writes chunks whole. Writing one again replaces its files, so a retry adds no rows."""

    def __init__(self, folder: Folder, study: Study) -> None:
        self._folder = folder
        self._study = study
        self._journal = Journal(folder, "metrics", Metrics)
        self._metrics: dict[str, list[str]] = {}

    def write(
        self,
        chunk: str,
        method: str,
        replications: pa.Table,
        estimates: pa.Table,
        kept: pa.Table | None = None,
        *,
        is_repeat: bool = False,
    ) -> None:
        """If it `is_repeat`, an earlier attempt may have left files that this one has not."""
        metrics = self.record(method, metric_names(self._study, replications.schema))
        of_results, of_estimates = (file_name(view, method, chunk) for view in _COMPANIONS)
        if kept is not None:
            self._folder.write(of_results, encode(kept, kept.schema))
        elif is_repeat and self._folder.exists(of_results):
            self._folder.delete(of_results)
        if len(estimates):
            self._folder.write(of_estimates, encode(estimates, estimates_schema(self._study)))
        # This file comes last because it marks the chunk as done. It says how many estimates
        # belong to it, so that the loss of their file is noticed.
        schema = replications_schema(self._study, metrics)
        schema = schema.with_metadata({"estimates": str(len(estimates))})
        self._folder.write(file_name("replications", method, chunk), encode(replications, schema))
        if is_repeat and not len(estimates) and self._folder.exists(of_estimates):
            self._folder.delete(of_estimates)

    def record(self, method: str, metrics: list[str]) -> list[str]:
        """Add these metrics to the method's columns, beside whatever other actors are adding."""
        while not (self._metrics.get(method) and set(metrics) <= set(self._metrics[method])):
            number, recorded = _latest(self._journal)
            known = recorded.get(method, [])
            merged = recorded | {method: list(dict.fromkeys([*known, *metrics]))}
            refuse_twins(merged)
            if merged[method] == known or self._journal.create(number + 1, Metrics(columns=merged)):
                self._metrics = merged
                break
        return self._metrics[method]


def _latest(journal: Journal[Metrics]) -> tuple[int, dict[str, list[str]]]:
    number = len(journal)
    return number, journal.read(number).columns if number else {}


def refuse_twins(columns: Mapping[str, list[str]]) -> None:
    spellings: dict[str, str] = {}
    for name in chain.from_iterable(columns.values()):
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise RaysimError(
                f"The metrics {first!r} and {name!r} differ only in letter case, "
                "which SQL ignores. Rename one."
            )
