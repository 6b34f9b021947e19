"""The names, columns and encoding of a run's Parquet files."""

import re
import zlib
from collections.abc import Iterable
from typing import Literal
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from raysim.design.study import ESTIMATE_COLUMNS, REPLICATION_COLUMNS, Study, element_column

View = Literal["replications", "estimates", "kept"]

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}

UNREADABLE = (OSError, UnicodeDecodeError, pa.ArrowException)
"""What pyarrow raises for a damaged file."""

_SEAL = b"raysim-crc32:"
_BLANK = b"00000000"


def folder_name(view: View, method: str) -> str:
    return f"{view}/{quote(method, safe='').replace('.', '%2E')}"


def file_name(view: View, method: str, chunk: str) -> str:
    return f"{folder_name(view, method)}/{chunk}.parquet"


def chunk_name(plan: int, place: int) -> str:
    return f"{plan:08d}-{place:05d}"


def plan_number(file: str) -> int:
    """The plan that a file is named after, or 0 for a stray, such as a sync tool's copy."""
    match = re.search(r"/(\d{8,})-\d{5,}\.parquet$", file)
    return int(match[1]) if match else 0


def replications_schema(study: Study, metrics: Iterable[str]) -> pa.Schema:
    outcome = [("status", pa.string()), ("seconds", pa.float64()), ("message", pa.string())]
    return pa.schema([*_keys(study), *outcome, *((name, pa.float64()) for name in metrics)])


def metric_names(study: Study, schema: pa.Schema) -> list[str]:
    """The metrics among the columns of some replications."""
    return [name for name in schema.names if name not in {*study.factors, *REPLICATION_COLUMNS}]


def metrics_among(study: Study, schemas: Iterable[pa.Schema]) -> list[str]:
    widest_first = sorted(schemas, key=len, reverse=True)
    return list(dict.fromkeys(m for schema in widest_first for m in metric_names(study, schema)))


def estimates_schema(study: Study) -> pa.Schema:
    parameter, *numbers = ESTIMATE_COLUMNS
    own = [(parameter, pa.string()), *((name, pa.float64()) for name in numbers)]
    return pa.schema([*_keys(study), *own, (element_column(study.factors), pa.string())])


def encode(table: pa.Table, schema: pa.Schema) -> bytes:
    """A whole Parquet file with this schema.

    Its footer holds a seal: the CRC-32 of the whole file with the seal's own digits as zeros.
    """
    sink = pa.BufferOutputStream()
    words = [field.name for field in schema if field.type == pa.string()]
    with pq.ParquetWriter(sink, schema, write_page_checksum=True, use_dictionary=words) as writer:
        writer.write_table(conform(table, schema))
        writer.add_key_value_metadata({"seal": _SEAL + _BLANK})
    content = bytes(sink.getvalue())
    before, _, after = content.rpartition(_SEAL + _BLANK)
    return b"%b%b%08x%b" % (before, _SEAL, zlib.crc32(content), after)


def is_sound(content: bytes) -> bool:
    """Whether a file is as it was written. Unlike page checksums, the seal covers the footer."""
    found = content.rfind(_SEAL)
    if found < 0:
        # Another program has rewritten the file, or the damage is in the seal's own label.
        try:
            decode(content)
        except UNREADABLE:
            return False
        return True
    start, view = found + len(_SEAL), memoryview(content)
    stop = start + len(_BLANK)
    crc = zlib.crc32(view[stop:], zlib.crc32(_BLANK, zlib.crc32(view[:start])))
    return content[start:stop] == b"%08x" % crc


def decode(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.py_buffer(content), page_checksum_verification=True).read()


def sound_table(content: bytes) -> pa.Table | None:
    return decode(content) if is_sound(content) else None


def fits(content: bytes, schema: pa.Schema) -> bool:
    """Whether a file is sound, and has no column that a view with this schema would hide."""
    return is_sound(content) and set(pq.read_schema(pa.py_buffer(content)).names) <= set(
        schema.names
    )


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with this schema. A column that it lacks is NULL."""
    present = set(table.column_names)
    columns = [table[name] if name in present else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, names=schema.names).cast(schema)


def _keys(study: Study) -> list[tuple[str, pa.DataType]]:
    factors = [(name, _TYPES[factor.kind]) for name, factor in study.factors.items()]
    return [*factors, ("rep", pa.int64()), ("method", pa.string())]
