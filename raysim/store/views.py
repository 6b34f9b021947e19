"""A run's Parquet files as one DuckDB view, from which no damaged file gives a row."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import duckdb
import pyarrow as pa

from raysim.store.files import View, conform, decode, fits
from raysim.store.folder import Folder

KEPT_BYTES = 256 * 2**20
"""How much of a view in S3 a connection keeps. Most commands scan a view several times."""

_SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int64(): "BIGINT",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
}


def define_view(
    connection: duckdb.DuckDBPyConnection,
    view: View,
    folder: Folder,
    names: list[str],
    schema: pa.Schema,
) -> None:
    """On disk DuckDB reads the files itself, which is fastest. It has no S3 reader built in."""
    if not names or not folder.is_on_disk:
        connection.register(view, _Stream(folder, names, schema))
        return

    # DuckDB reads no checksum. It calls this as it plans the first query that uses the view.
    damaged = cache(lambda: unfit(folder, names, schema))

    def check() -> bool:
        if damaged():
            raise OSError(f"{damaged()[0]} is damaged.")
        return True

    connection.create_function(f"{view}_are_sound", check, [], "BOOLEAN")
    paths = [glob.escape(folder.path(name)) for name in names]
    connection.execute(f"SET VARIABLE {view}_files = ?", [paths])
    # Without stated types, the first file's would be forced on the others.
    columns = ", ".join(
        f"{name}: {{name: {name}, type: '{_SQL_TYPES[column.type]}', default_value: NULL}}"
        for column in schema
        for name in [duckdb.ConstantExpression(column.name)]
    )
    connection.execute(
        f"SET enable_external_file_cache = false; CREATE TEMP VIEW {view} AS "
        f"FROM read_parquet(getvariable('{view}_files'), schema = MAP {{{columns}}}, "
        f"hive_partitioning = false) WHERE {view}_are_sound()"
    )


def unfit(folder: Folder, names: list[str], schema: pa.Schema) -> list[str]:
    """The files that are damaged anywhere, or that have columns which the view lacks."""
    verdicts = folder.each(lambda name: fits(folder.read(name), schema), names)
    return [name for name, is_fit in zip(names, verdicts, strict=True) if not is_fit]


@dataclass
class _Stream:
    """Files that are fetched as a query takes their rows. Arrow's scanner would run far ahead."""

    folder: Folder
    names: list[str]
    schema: pa.Schema
    _kept: dict[str, bytes] = field(default_factory=dict)
    _kept_bytes: int = 0

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader = pa.RecordBatchReader.from_batches(self.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        contents = self.folder.each(self._fetch, self.names)
        for name, content in zip(self.names, contents, strict=True):
            if not fits(content, self.schema):
                raise OSError(f"{name} is damaged.")
            if name not in self._kept and self._kept_bytes + len(content) <= KEPT_BYTES:
                self._kept[name] = content
                self._kept_bytes += len(content)
            yield from conform(decode(content), self.schema).to_batches()

    def _fetch(self, name: str) -> bytes:
        return self._kept.get(name) or self.folder.read(name)
