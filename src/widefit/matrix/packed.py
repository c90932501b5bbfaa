"""Genotypes at two bits a cell, laid out as in PLINK's .bed file, so that the file itself can be mapped."""

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from widefit._core.arrays import Array, reciprocal
from widefit._core.jit import kernel
from widefit._core.simd import load_record, store
from widefit._runtime.threads import blocks
from widefit.matrix.base import ALL, CELLS_IN_CACHE, Index, Matrix, Stored
from widefit.matrix.genotype import MISSING_GENOTYPE
from widefit.matrix.pool import SHORTEST, padded_block

_COUNTS = np.array([2.0, np.nan, 1.0, 0.0])  # of the first allele, for each code
_GAP = 1
_CODES_IN = (np.arange(256)[:, None] >> np.arange(0, 8, 2)) & 3  # each byte, whose low bits are the first row's
_TALLIES = np.eye(4, dtype=np.int64)[_CODES_IN].sum(axis=1)
_LONG = 1024  # rows, from which a table of every byte's four values repays its making


@kernel
def _unpack(codes: Array, values: Array, n: int, by_byte: Array, out: Array) -> None:
    """Write each variant's n cells, given the value that each of its four codes stands for."""
    for j in range(len(codes)):
        packed, meaning, cells = codes[j], values[j], out[j]
        whole = n // 4 if n >= _LONG else 0
        if whole:
            for byte in range(256):
                for place in range(4):
                    by_byte[4 * byte + place] = meaning[np.uint64(byte >> 2 * place & 3)]
        for k in range(whole):
            store(cells, 4 * k, load_record(by_byte, 4 * np.int64(packed[k])))
        for i in range(4 * whole, n):
            cells[np.uint64(i)] = meaning[np.uint64(packed[np.uint64(i >> 2)] >> 2 * (i & 3) & 3)]


@kernel
def _gather_rows(codes: Array, features: Array, places: Array, shifts: Array, out: Array) -> None:
    """A row's code lies at a shift within the byte at its place. They come in fours."""
    for j in range(len(features)):
        packed, gathered = codes[np.uint64(features[j])], out[j]
        for k in range(len(gathered)):
            byte = 0
            for i in range(4):
                byte |= (np.int64(packed[places[4 * k + i]]) >> shifts[4 * k + i] & 3) << 2 * i
            gathered[k] = byte


@kernel
def _tally(codes: Array, n: int, by_byte: Array, out: Array) -> None:
    """How often each code occurs in each variant."""
    for j in range(len(codes)):
        packed, counts = codes[j], load_record(out, 4 * j)
        for k in range(n // 4):
            counts += load_record(by_byte, 4 * np.int64(packed[k]))
        store(out, 4 * j, counts)
        for i in range(n // 4 * 4, n):
            out[4 * j + (packed[i >> 2] >> 2 * (i & 3) & 3)] += 1


def _read_only(codes: Array) -> Array:
    """As a mapped file is, so that kernels are compiled for one kind of array."""
    view = np.ascontiguousarray(codes).view(np.ndarray)
    view.flags.writeable = False
    return view


class Packed(Matrix):
    """`codes` is variants x bytes. A gap stands for its variant's value in `fill`, which is NaN while it is open."""

    def __init__(self, codes: Array, n: int, fill: Array | None = None) -> None:
        if codes.dtype != np.uint8 or codes.shape[1:] != (-(-n // 4),):
            raise ValueError(f"These are not the codes of {n} rows.")
        self._codes = _read_only(codes)
        self.shape = int(n), len(codes)
        self._values = np.tile(_COUNTS, (len(codes), 1))
        self._values[:, _GAP] = np.nan if fill is None else fill

    def _unpacked(self, features: Index, values: Array, dtype: DTypeLike, out: Array | None = None) -> Array:
        """Variants x rows."""
        out = np.empty((len(values), self.shape[0]), dtype) if out is None else out
        codes, values = _read_only(self._codes[features]), np.ascontiguousarray(values, dtype)
        _unpack(codes, values, self.shape[0], np.empty(1024, dtype), out)
        return out

    def dense(self, features: Index = ALL) -> Array:
        return self.take(features).T

    def take(self, features: Index) -> Array:
        return self._unpacked(features, self._values[features], np.float64)

    def _padded_block(self, part: slice) -> Array:
        return self._unpacked(part, self._values[part], np.float64, padded_block(part.stop - part.start, self.shape[0]))

    def narrow(self, features: slice) -> Array:
        """A filled gap is rounded here. That leaves it on the same side of every cut between two counts."""
        return self._unpacked(features, np.nan_to_num(self._values[features].round(), nan=MISSING_GENOTYPE), np.int8).T

    @cached_property
    def cells(self) -> Array:
        return self.narrow(ALL)

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes

    def stored(self) -> Stored:
        return self._codes, np.array(self.shape[0]), self._values[:, _GAP].copy()

    def subset(self, rows: Index = ALL, features: Index = ALL) -> Matrix:
        """It shares the codes if it has all the rows and a run of the variants."""
        (n, p), fill = self.shape, self._values[features, _GAP]
        rows, features = np.arange(n)[rows], np.arange(p)[features]
        if len(rows) == n and (rows == np.arange(n)).all():
            is_run = len(features) and (np.diff(features) == 1).all()
            part = Packed(self._codes[slice(features[0], features[-1] + 1) if is_run else features], n, fill)
            if "_tallies" in vars(self):
                part._tallies = self._tallies[features]
            return part
        codes, fours = np.empty((len(features), -(-len(rows) // 4)), np.uint8), np.pad(rows, (0, -len(rows) % 4))
        _gather_rows(self._codes, features, (fours >> 2).astype(np.uint32), (fours % 4 * 2).astype(np.uint8), codes)
        return Packed(codes, len(rows), fill)

    def filled(self, fill: Array) -> Matrix:
        gaps = self._values[:, _GAP]
        filled = Packed(self._codes, self.shape[0], np.where(np.isnan(gaps), fill, gaps))
        if "_tallies" in vars(self):
            filled._tallies = self._tallies
        return filled

    @cached_property
    def _tallies(self) -> Array:
        tallies = np.zeros((self.shape[1], 4), np.int64)
        _tally(self._codes, self.shape[0], _TALLIES.ravel(), tallies.ravel())
        return tallies

    def observed(self) -> tuple[Array, Array]:
        return (self._tallies * ~np.isnan(self._values)).sum(axis=1), np.nansum(self._tallies * self._values, axis=1)

    @cached_property
    def _present(self) -> Array:
        """The values, with those that a variant does not have replaced by its commonest."""
        commonest = np.take_along_axis(self._values, self._tallies.argmax(axis=1)[:, None], 1)
        return np.where(self._tallies > 0, self._values, commonest)

    @cached_property
    def range(self) -> Array:
        return np.array([self._present.min(axis=1), self._present.max(axis=1)])

    def _fill_moments(self, weights: Array, mean: Array, deviation: Array) -> None:
        if np.ptp(weights):
            return super()._fill_moments(weights, mean, deviation)
        mean[:] = np.average(self._present, axis=1, weights=self._tallies)
        deviation[:] = np.average((self._present - mean[0, :, None]) ** 2, axis=1, weights=self._tallies) ** 0.5
        return None

    @cached_property
    def lengths(self) -> Array:
        return np.maximum(np.sqrt((self._tallies * self._present**2).sum(axis=1)), SHORTEST)

    def standard_singles(self, features: Index, out: Array) -> Array:
        mean, deviation = (moment[features, None] for moment in self.standard)
        values = (self._present[features] - mean) * reciprocal(deviation)
        return self._unpacked(features, values, np.float32, out[: len(values)])

    def single_products(self, vectors: Array) -> Array:
        n, p = self.shape
        out, space = (
            np.empty((len(vectors), p), np.float32),
            np.empty((max(4 * CELLS_IN_CACHE // n, 16), n), np.float32),
        )
        for part in blocks(p, len(space)):
            values = self._present[part] / self.lengths[part, None]
            out[:, part] = (self._unpacked(part, values, np.float32, space[: len(values)]) @ vectors.T).T
        return out
