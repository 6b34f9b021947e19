"""A run's Parquet files as one DuckDB view, from which no damaged file gives a row."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import duckdb
import pyarrow as pa
from pyarrow import fs

from raysim.store.files import View, conform, decode, is_sound
from raysim.store.folder import Folder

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
    if not names or not isinstance(folder.filesystem, fs.LocalFileSystem):
        connection.register(view, _Stream(folder, names, schema))
        return

    # DuckDB reads no checksum. It calls this as it plans the first query that uses the view.
    damaged = cache(lambda: unsound(folder, names))

    def check() -> bool:
        if damaged():
            raise OSError(f"{damaged()[0]} is damaged.")
        return True

    connection.create_function(f"{view}_are_sound", check, [], "BOOLEAN")
    paths = [glob.escape(folder.path(name)) for name in names]
    connection.execute(f"SET VARIABLE {view}_files = ?", [paths])
    # Without stated types, the first file's would be forced on the others.
    columns = ", ".join(
        f"{name}: {{name: {name}, type: '{_SQL_TYPES[field.type]}', default_value: NULL}}"
        for field in schema
        for name in [duckdb.ConstantExpression(field.name)]
    )
    connection.execute(
        f"SET enable_external_file_cache = false; CREATE TEMP VIEW {view} AS "
        f"FROM read_parquet(getvariable('{view}_files'), schema = MAP {{{columns}}}, "
        f"hive_partitioning = false) WHERE {view}_are_sound()"
    )


def unsound(folder: Folder, names: list[str]) -> list[str]:
    """The files that are damaged anywhere."""
    verdicts = folder.each(lambda name: is_sound(folder.read(name)), names)
    return [name for name, sound in zip(names, verdicts, strict=True) if not sound]


@dataclass(frozen=True)
class _Stream:
    """Files that are fetched as a query takes their rows. Arrow's scanner would run far ahead."""

    folder: Folder
    names: list[str]
    schema: pa.Schema

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader = pa.RecordBatchReader.from_batches(self.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        contents = self.folder.each(self.folder.read, self.names)
        for name, content in zip(self.names, contents, strict=True):
            if not is_sound(content):
                raise OSError(f"{name} is damaged.")
            yield from conform(decode(content), self.schema).to_batches()
