"""A data frame from a binary file, read as the same frame would be from a CSV."""

import pandas as pd

from widefit.tables.formats.plain import features_in_rows
from widefit.tables.frames import table_from_python
from widefit.tables.identifiers import use_as_ids
from widefit.tables.names import id_like_columns
from widefit.tables.options import Request
from widefit.tables.raw_table import Table


def table_of(frame: pd.DataFrame, source: str, request: Request) -> Table:
    """An index of its own becomes the first column. One that has a name gives the IDs."""
    index, transpose = frame.index, request.reading.transpose
    left_by_filter = index.dtype.kind == "i" and transpose and frame.shape[1] and frame.dtypes.iloc[0].kind == "O"
    if not index.name and (left_by_filter or index.equals(pd.RangeIndex(len(frame)))):
        table = table_from_python(frame.reset_index(drop=True), source)
    else:
        labels = index.to_frame(index=False).set_axis([name or "" for name in index.names], axis=1)
        table = table_from_python(pd.concat([labels, frame.reset_index(drop=True)], axis=1), source)
    if transpose:
        return features_in_rows(table)
    if index.name and request.reading.id_column is None:
        table.reserved |= dict.fromkeys(id_like_columns(table.header), "named as IDs are")
        use_as_ids(table, 0)
    return table
