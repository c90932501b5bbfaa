"""Parquet. A pandas index gives the IDs, or with --transpose the features' names."""

from pathlib import Path

import pyarrow.parquet as pq

from widefit._runtime.memory import require_memory
from widefit.tables.formats.stored_frame import table_of
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_BYTES_FOR_A_CELL = 24  # in Arrow, in pandas and in the table
_NO_LIMIT = 2**31 - 1  # Arrow's own limits on metadata allow too few columns.


def read(path: Path, request: Request) -> Table:
    with pq.ParquetFile(path, thrift_string_size_limit=_NO_LIMIT, thrift_container_size_limit=_NO_LIMIT) as file:
        require_memory(_BYTES_FOR_A_CELL * file.metadata.num_rows * file.metadata.num_columns, f"Reading {path.name}")
        frame = file.read().to_pandas()
    return table_of(frame, path.name, request)
