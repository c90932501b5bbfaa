"""Tables from Python's frames, series, arrays, sparse matrices and AnnData objects."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit._runtime.memory import require_memory
from widefit.matrix import Matrix
from widefit.tables.cells import NUMBER, Cells, spelled
from widefit.tables.raw_table import Table
from widefit.tables.spellings import with_text

_FEW_COLUMNS = 200
_LARGEST_EXACT = 2**53


def _written(values: Any) -> pa.Array:
    places, distinct = pd.factorize(values)
    # True equals 1 and False 0, but they are written otherwise.
    if len(alike := np.flatnonzero(np.isin(places, np.flatnonzero(pd.Index(distinct, dtype=object).isin([0, 1]))))):
        values = values.copy()
        values[alike] = [spelled(value) for value in values[alike]]
        places, distinct = pd.factorize(values)
    text = pa.array([*(spelled(value).strip() for value in distinct), ""], pa.large_string())
    return text.take(np.where(places < 0, len(distinct), places))


def _labels(index: Any) -> Array:
    labels = index.to_flat_index()
    return np.array([spelled(label).strip() for label in labels.to_numpy(dtype=object)], dtype=object)


def _matrix_cells(matrix: Any, source: str) -> Cells:
    """Sparse matrices and genotypes stay as they are. The caller's array is never written to."""
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, dtype=matrix.dtype if matrix.dtype == np.float32 else np.float64)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        if not np.isfinite(matrix.data).all():
            raise InputError(f"{source} is sparse and has missing or infinite values. Fill them in, or make it dense.")
        return Cells.of_numbers(matrix)
    if matrix.dtype not in (np.int8, np.float64):
        require_memory(8 * matrix.size, f"Reading {source}")
        matrix = matrix.astype(np.float64)
    matrix = matrix.view()
    matrix.flags.writeable = False
    return Cells.of_numbers(matrix)


def _with_truth_values(cells: Cells, columns: Array) -> Cells:
    """These columns' 0 and 1 get spellings of their own, so that the words True and False elsewhere stay words."""
    truth = cells.numbers[:, columns]
    i, j = np.nonzero(~np.isnan(truth))
    codes = sparse.csc_array((len(cells.spellings) + truth[i, j].astype(np.int32), (i, columns[j])), cells.codes.shape)
    spellings = pa.concat_arrays([cells.spellings, pa.array(["False", "True"], cells.spellings.type)])
    return replace(cells, codes=cells.codes + codes, spellings=spellings, kinds=np.append(cells.kinds, [NUMBER] * 2))


def _nested_columns(frame: pd.DataFrame) -> list[int]:
    """Those whose cells are lists or records."""
    columns = np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes])
    cells = frame.iloc[:, columns].to_numpy(dtype=object)
    first = cells[pd.notna(cells).argmax(axis=0), np.arange(len(columns))] if cells.size else []
    return [int(j) for j, cell in zip(columns, first) if isinstance(cell, list | dict | set | np.ndarray)]


def _frame_cells(frame: pd.DataFrame, source: str) -> tuple[Cells, set[int]]:
    """The cells, and which columns are categorical."""
    places, dtypes = pd.factorize(frame.dtypes.to_numpy())
    if len(dtypes) and all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in dtypes):
        return _matrix_cells(frame.sparse.to_coo(), source), set()
    if len(dtypes) == 1 and dtypes[0] in (np.int8, np.float64):
        return _matrix_cells(frame.to_numpy(), source), set()
    kinds = np.array([dtype.kind for dtype in dtypes], dtype="U1")[places]
    numeric = np.flatnonzero(np.isin(kinds, list("biuf")))
    if len(numeric) == len(kinds):
        numbers = np.require(frame.to_numpy(dtype=np.float64, na_value=np.nan), requirements="W")
    else:
        numbers = np.full(frame.shape, np.nan, order="F")
        numbers[:, numeric] = frame.iloc[:, numeric].to_numpy(dtype=np.float64, na_value=np.nan)
    # Truth values and long IDs are numbers whose text is needed too.
    has_text = ~np.isin(kinds, list("biuf"))
    integers = np.flatnonzero(np.isin(kinds, list("iu")))[:_FEW_COLUMNS]
    has_text[integers] = (np.abs(numbers[:, integers]) >= _LARGEST_EXACT).any(axis=0)
    columns = np.flatnonzero(has_text)
    rows, places_of_text = np.tile(np.arange(len(frame)), len(columns)), np.repeat(columns, len(frame))
    cells = with_text(numbers, rows, places_of_text, _written(frame.iloc[:, columns].to_numpy(dtype=object).ravel("F")))
    if 0 < (kinds == "b").sum() <= _FEW_COLUMNS:
        cells = _with_truth_values(cells, np.flatnonzero(kinds == "b"))
    is_categorical = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes], dtype=bool)[places]
    return cells, set(np.flatnonzero(is_categorical).tolist())


def annotated_matrix(matrix: Any, obs: pd.DataFrame, var: pd.DataFrame, source: str) -> Table:
    """A table from the parts of an AnnData object."""
    matrix = matrix if sparse.issparse(matrix) else np.asarray(matrix)
    table = Table(source, _labels(var.index), _matrix_cells(matrix, source), _labels(obs.index), "the index of obs")
    table.is_indexed = True
    table.metadata = table_from_python(obs, source) if obs.shape[1] else None
    table.about_features = var.reset_index(drop=True) if var.shape[1] else None
    return table


def require_layer(layer: str, layers: Collection[str], source: str) -> None:
    if layer not in layers:
        raise InputError(f"{source} has no layer {layer!r}. Name one with --layer. {suggestion(layer, layers)}")


def _from_anndata(data: Any, source: str, layer: str) -> Table:
    """The matrix of an object that is backed by its file is read into memory."""
    layers = [name for name in data.layers if name]
    require_layer(layer, ["X"] * (data.X is not None) + ["raw"] * (data.raw is not None) + layers, source)
    holder = data.raw if layer == "raw" and layer not in layers else data
    matrix = data.layers[layer] if layer in layers else holder.X
    return annotated_matrix(
        matrix.to_memory() if hasattr(matrix, "to_memory") else matrix, data.obs, holder.var, source
    )


def table_from_python(data: Any, source: str, prefix: str = "x", layer: str | None = None) -> Table:
    """A pandas index gives the IDs. The columns of an array are named by the prefix and their position."""
    if hasattr(data, "var_names"):
        return _from_anndata(data, source, layer or "X")
    if isinstance(data, Matrix):
        return Table(source, np.array([f"{prefix}{j}" for j in range(data.shape[1])], object), Cells.of_numbers(data))
    is_indexed = isinstance(data, pd.DataFrame | pd.Series)
    data = data.to_pandas() if hasattr(data, "to_pandas") else data
    if isinstance(data, pd.Series | pd.Categorical | pd.Index):
        data = pd.Series(data).to_frame(prefix if getattr(data, "name", None) is None else data.name)
    elif isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        data = pd.DataFrame(data)
    if not isinstance(data, pd.DataFrame):
        matrix = data if sparse.issparse(data) else np.asarray(data, dtype=object if isinstance(data, list) else None)
        if matrix.ndim not in (1, 2):
            raise InputError(f"{source} must have one or two dimensions, not {matrix.ndim}.")
        names = [prefix] if matrix.ndim == 1 else [f"{prefix}{j}" for j in range(matrix.shape[1])]
        matrix = matrix.reshape(matrix.shape[0], len(names))
        if sparse.issparse(matrix) or (matrix.dtype.kind in "biuf" and len(names) > 1):
            return Table(source, np.array(names, dtype=object), _matrix_cells(matrix, source))
        data = pd.DataFrame(matrix, columns=names, copy=False).infer_objects()
    if nested := _nested_columns(data):
        data = data.copy(deep=False)
        data.isetitem(nested, np.full((len(data), len(nested)), np.nan))
    cells, categorical = _frame_cells(data, source)
    table = Table(source, _labels(data.columns), cells, categorical=categorical, is_indexed=is_indexed)
    table.reserved = dict.fromkeys(nested, "lists or records, not single values")
    if not data.index.equals(pd.RangeIndex(len(data))):
        table.ids, table.id_name = _labels(data.index), "the index"
    return table
