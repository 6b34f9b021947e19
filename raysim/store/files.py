"""The names, columns and encoding of a run's Parquet files."""

import re
from collections.abc import Iterable
from typing import Literal
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from raysim.design.study import ESTIMATE_COLUMNS, Study

View = Literal["replications", "estimates"]

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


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


def estimates_schema(study: Study) -> pa.Schema:
    parameter, *numbers = ESTIMATE_COLUMNS
    return pa.schema(
        [*_keys(study), (parameter, pa.string()), *((name, pa.float64()) for name in numbers)]
    )


def encode(table: pa.Table, schema: pa.Schema) -> bytes:
    """A whole Parquet file with this schema. A column that the table lacks is NULL."""
    present = set(table.column_names)
    columns = [table[name] if name in present else pa.nulls(len(table)) for name in schema.names]
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, names=schema.names).cast(schema),
        sink,
        write_page_checksum=True,
        use_dictionary=[field.name for field in schema if field.type == pa.string()],
    )
    return bytes(sink.getvalue())


def _keys(study: Study) -> list[tuple[str, pa.DataType]]:
    factors = [(name, _TYPES[factor.kind]) for name, factor in study.factors.items()]
    return [*factors, ("rep", pa.int64()), ("method", pa.string())]
