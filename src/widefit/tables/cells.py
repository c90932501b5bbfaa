"""A rectangle of cells: a matrix of numbers, and the text of those few cells for which a number does not suffice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from widefit._core.arrays import Array
from widefit._runtime.memory import require_memory
from widefit.matrix import MISSING_GENOTYPE, Matrix, with_gaps

# A nil, such as None or a dash, is missing among numbers and a label among words.
MISSING, NUMBER, WORD, NIL = range(4)
_FEW_RUNS = 32


def spelled(value: object) -> str:
    """A typed value as a person would write it; whole numbers have no decimals, so that IDs match."""
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if float(value).is_integer() else str(value)
    return "" if value is None else str(value)


def _runs(positions: Array) -> list[slice]:
    """The positions as slices, or nothing if that would take many."""
    breaks = np.flatnonzero(np.diff(positions) != 1) + 1
    if not len(positions) or len(breaks) >= _FEW_RUNS:
        return []
    return [slice(run[0], run[-1] + 1) for run in np.split(positions, breaks)]


def submatrix(matrix: Any, rows: Array, columns: Array) -> Any:
    """A view where that is possible, and otherwise one copy."""
    if isinstance(matrix, Matrix):
        return matrix.subset(rows, columns)
    if sparse.issparse(matrix):
        matrix = matrix if np.array_equal(columns, np.arange(matrix.shape[1])) else matrix[:, columns]
        return matrix if np.array_equal(rows, np.arange(matrix.shape[0])) else matrix[rows]
    row_runs, column_runs = _runs(rows), _runs(columns)
    if len(column_runs) == 1:
        return matrix[row_runs[0] if len(row_runs) == 1 else rows, column_runs[0]]
    if len(row_runs) == 1 and column_runs:
        return np.concatenate([matrix[row_runs[0], run] for run in column_runs], axis=1)
    return matrix.T[np.ix_(columns, rows)].T if matrix.strides[0] < matrix.strides[1] else matrix[np.ix_(rows, columns)]


def as_floats(matrix: Any) -> Array:
    """Dense float64 with NaN where missing."""
    return with_gaps(matrix).dense()


def _replaced(numbers: Any, old: float, new: float) -> Any:
    """Float64 is written to. A compact matrix is copied, and stays compact if it can hold the result."""
    numbers = np.array(numbers.dense()) if isinstance(numbers, Matrix) else numbers
    if sparse.issparse(numbers) and old != 0:
        numbers = numbers.copy()
        numbers.data[numbers.data == old] = new
        return numbers
    if numbers.dtype == np.int8 and (np.isnan(new) or new in range(MISSING_GENOTYPE + 1, 128)):
        return np.where(numbers == old, np.int8(MISSING_GENOTYPE if np.isnan(new) else new), numbers)
    if sparse.issparse(numbers) or numbers.dtype == np.int8:
        require_memory(8 * numbers.shape[0] * numbers.shape[1], f"Replacing every {old:g}")
        numbers = as_floats(numbers)
    numbers[numbers == old] = new
    return numbers


@dataclass(frozen=True)
class Cells:
    numbers: Any  # float64 with NaN where there is no number, int8 genotypes, sparse, or a user's Matrix
    codes: Any  # sparse, by column: a cell's place in `spellings`, or 0 if it is empty or a plain number
    spellings: pa.Array
    kinds: Array  # of each spelling

    @classmethod
    def of_numbers(cls, numbers: Any) -> Cells:
        codes = sparse.csc_array(numbers.shape, dtype=np.int32)
        return cls(numbers, codes, pa.array([""], pa.large_string()), np.array([MISSING], np.int8))

    @property
    def is_compact(self) -> bool:
        return with_gaps(self.numbers).is_compact

    def take(self, rows: Array, columns: Array) -> Cells:
        return replace(self, numbers=submatrix(self.numbers, rows, columns), codes=submatrix(self.codes, rows, columns))

    def transposed(self) -> Cells:
        return replace(self, numbers=self.numbers.T, codes=self.codes.T.tocsc())

    def count(self, *kinds: int, rows: Array | None = None) -> Array:
        """The cells of each column whose text is of one of these kinds, in all rows or in some."""
        counts = np.isin(np.arange(NIL + 1), kinds)[self.kinds][self.codes.data]
        if rows is not None:
            counts &= np.bincount(rows, minlength=self.codes.shape[0]).astype(bool)[self.codes.indices]
        return np.diff(np.r_[0, counts.cumsum()][self.codes.indptr])

    def column_codes(self, j: int) -> Array:
        codes, stored = np.zeros(self.codes.shape[0], np.int32), slice(*self.codes.indptr[j : j + 2])
        codes[self.codes.indices[stored]] = self.codes.data[stored]
        return codes

    def column_numbers(self, j: int) -> Array:
        return with_gaps(self.numbers).subset(features=slice(j, j + 1)).dense()[:, 0]

    def written(self, codes: Array, numbers: Array) -> tuple[Array, Array]:
        """Some cells' places among their distinct spellings, and those."""
        places, used = pd.factorize(codes.ravel())
        spellings = self.spellings.take(used).to_numpy(zero_copy_only=False)
        plain = (codes == 0).ravel() & ~np.isnan(numbers).ravel()
        if plain.any():
            among, distinct = pd.factorize(numbers.ravel()[plain])
            places[plain] = len(spellings) + among
            spellings = np.r_[spellings, np.array(list(map(spelled, distinct.tolist())), dtype=object)]
        return places.reshape(codes.shape), spellings

    def recoded(self, values: Mapping[str, float]) -> Cells:
        """With each of these words or numbers replaced by its value, which is NaN for a missing code."""
        numbers = self.numbers if self.is_compact or self.numbers.flags.writeable else self.numbers.copy()
        kinds, lowered = self.kinds.copy(), pc.utf8_lower(self.spellings)
        for code, value in values.items():
            is_code = pc.equal(lowered, code.lower()).to_numpy(zero_copy_only=False)
            if is_code.any() and not self.is_compact:
                kinds[is_code] = MISSING if np.isnan(value) else NUMBER
                found = np.flatnonzero(is_code[self.codes.data])
                numbers[self.codes.indices[found], np.searchsorted(self.codes.indptr, found, "right") - 1] = value
            number = pd.to_numeric(code, errors="coerce")
            if not np.isnan(number):
                numbers = _replaced(numbers, number, value)
        return replace(self, numbers=numbers, kinds=kinds)
