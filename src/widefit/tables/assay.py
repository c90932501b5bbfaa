"""What kind of measurement the features are. It is judged once, without the target."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import suggestion
from widefit.matrix import Matrix
from widefit.matrix.survey import SMOOTH, evenly, neighbours, smoothness
from widefit.tables.schema import Schema
from widefit.tables.wavelengths import spectral_order, wavelengths

ASSAYS = ("genotypes", "counts", "proportions", "spectra", "other")
_ROWS_SURVEYED, _CELLS_SURVEYED = (20, 200), 2**21
_FEWEST_FEATURES = 20  # Fewer are a set of separate variables.
_FAIRLY_SMOOTH = 0.6  # It is enough beside wavelengths for names. Probes named 1000_at, 1001_at, ... stay under it.
_FEWEST_LEVELS = 10  # among all the cells of a spectrum. Fingerprints and markers can be as smooth, but have fewer.
# Fingerprints that count substructures, ratings and tallies have smaller totals, or no large cell.
_LEAST_DEPTH, _LARGE_COUNT = 500, 100
_WHOLE = 0.98  # of the cells, which leaves room for a stray column
_SAME_TOTAL = 0.01  # the usual relative difference between rows' totals that rounding or dropping rare features leaves


class Assay(NamedTuple):
    name: str
    reason: str

    def __str__(self) -> str:
        return f"The assay is {self.name}, because {self.reason}."


def _is_spectrum(X: Matrix, names: Array) -> bool:
    pairs = neighbours(X.subset(features=spectral_order(names, ())), np.arange(X.shape[0]))
    if len(np.unique(pairs)) < _FEWEST_LEVELS:
        return False
    if not np.isnan(wavelengths(names)).all():
        return smoothness(pairs) > _FAIRLY_SMOOTH
    # Where whole samples differ in brightness, all features go together. But then no single row is smooth.
    return smoothness(pairs) > SMOOTH and smoothness(pairs.swapaxes(0, 1)) > _FAIRLY_SMOOTH


def _judged(X: Matrix, names: Array) -> Assay:
    cells = np.nan_to_num(X.dense())
    totals, whole = cells.sum(axis=1), np.mean(cells == cells.round())
    depth = np.median(totals)
    if whole == 1 and cells.min() == 0 and cells.max() == 2:
        return Assay("genotypes", "every cell is 0, 1 or 2")
    if _is_spectrum(X, names):
        return Assay("spectra", "each row changes smoothly along the features")
    if cells.min() >= 0 and depth > 0:
        is_even = np.median(np.abs(totals / depth - 1)) < _SAME_TOTAL
        is_round = abs(np.log10(depth) - round(np.log10(depth))) < _SAME_TOTAL
        if is_even and cells.max() != cells[cells > 0].min() and (is_round or np.mean(cells == 0) > 0.1):
            return Assay("proportions", f"the rows add up to {depth:.3g}")
        if not is_even and whole >= _WHOLE and depth >= _LEAST_DEPTH and cells.max() >= _LARGE_COUNT:
            return Assay("counts", f"the cells are whole numbers, and the rows' totals vary round {depth:,.0f}")
    return Assay("other", "the features are not like genotypes, counts, proportions or spectra")


def judge_assay(values: Matrix, schema: Schema, given: str | None) -> Assay:
    if given is not None:
        if given.casefold() not in ASSAYS:
            raise InputError(f"--assay has no kind {given!r}. {suggestion(given, ASSAYS)}")
        return Assay(given.casefold(), "of --assay")
    if schema.has_variants:
        return Assay("genotypes", "the file holds variants")
    numeric = np.flatnonzero(~schema.is_text[: schema.width])
    if len(numeric) < _FEWEST_FEATURES:
        return Assay("other", "the numeric features are few")
    rows = evenly(values.shape[0], int(np.clip(_CELLS_SURVEYED // len(numeric), *_ROWS_SURVEYED)))
    return _judged(values.subset(rows, numeric), schema.names[numeric])
