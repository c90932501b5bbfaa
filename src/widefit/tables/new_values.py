"""The columns of a training set, found again in new samples."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import listing
from widefit.matrix import Matrix, with_gaps
from widefit.tables.cells import MISSING_GENOTYPE, WORD, as_floats
from widefit.tables.features import has_infinities, read_labels, read_numbers, writable
from widefit.tables.formats.vcf import FAILED
from widefit.tables.matching import find_features
from widefit.tables.names import canonical
from widefit.tables.raw_table import Column, Table
from widefit.tables.samples import Samples
from widefit.tables.schema import Schema

_SHOWN = 5
_TRUTH = {"true": 1.0, "false": 0.0}


class NewValues(NamedTuple):
    values: Matrix
    covariates: Array
    unseen: Array  # the rows that have a category which the training set lacked


def covariate_rows(column: Column, ids: Array) -> Array:
    if (column.rows < 0).any():
        lacking = listing(ids[column.rows < 0])
        raise InputError(f"{column.table.source} has no row for {lacking}, whose {column.name!r} is needed.")
    return column.rows


def _category_codes(
    table: Table, rows: Array, columns: Array, schema: Schema, wanted: Array, notes: list[str]
) -> tuple[Array, Array]:
    """The codes of the schema's wanted columns, and which rows have a category that it lacks."""
    labels = read_labels(table.cells.take(rows, columns))
    places = {canonical(word): code for code, word in enumerate(schema.vocabulary)}
    known = np.array([*(places.get(word, -1) for word in labels.vocabulary), -1])[labels.codes]
    is_known = (known >= 0) & np.isin(known + wanted * len(schema.vocabulary), schema.levels)
    unseen = (labels.codes >= 0) & ~is_known & ~labels.is_nil
    if unseen.any():
        i, j = np.nonzero(unseen)
        first = np.unique(j * len(labels.vocabulary) + labels.codes[i, j], return_index=True)[1]
        shown = [Column(table, columns[j[k]], rows[i[k : k + 1]]) for k in first[:_SHOWN]]
        found = [f"{column.name} = {column.labels()[0]}" for column in shown] + [""] * (len(first) - len(shown))
        notes.append(
            f"Treated as missing, because the training data did not have these categories: {listing(found, _SHOWN)}."
        )
    return np.where(is_known, known, np.nan), unseen.sum(axis=1) > 0


def _read(
    table: Table, rows: Array, columns: Array, schema: Schema, wanted: Array, notes: list[str]
) -> tuple[Any, Array]:
    is_text = schema.is_text[wanted]
    worded = columns[~is_text & (table.cells.count(WORD, rows=rows)[columns] > 0)]
    if len(worded) and np.isnan(table.cells.numbers[:, worded]).all():  # A text file spells out truth values.
        table = replace(table, cells=replace(table.cells, numbers=table.cells.numbers.copy()).recoded(_TRUTH))
    doubtful = ((table.cells.count(WORD, rows=rows) > 0) | has_infinities(table.cells, rows))[columns]
    values = read_numbers(table, rows, columns, doubtful & ~is_text, notes)
    if not is_text.any():
        return values, np.zeros(len(rows), dtype=bool)
    values = writable(values, table)
    values[:, is_text], unseen = _category_codes(table, rows, columns[is_text], schema, wanted[is_text], notes)
    return values, unseen


def _spread(values: Any, places: Array, width: int) -> Any:
    """The columns at their places in a wider matrix, whose others are missing; in a sparse matrix, zero."""
    if len(places) == width:
        return values
    if sparse.issparse(values):
        return sparse.csr_array((values.data, places[values.indices], values.indptr), shape=(values.shape[0], width))
    wider = np.full((len(values), width), MISSING_GENOTYPE if values.dtype == np.int8 else np.nan, values.dtype)
    wider[:, places] = values
    return wider


def _features(table: Table, rows: Array, schema: Schema, needed: Array, notes: list[str]) -> tuple[Any, Array]:
    columns, totals, _ = find_features(schema, table, needed, notes)
    found = np.flatnonzero(columns >= 0)
    if len(failed := np.intersect1d(columns[needed], [j for j, why in table.reserved.items() if why == FAILED])):
        notes.append(f"Used {listing(table.names[failed])} of {table.source}, though they are {FAILED}.")
    values, unseen = _read(table, rows, columns[found], schema, found, notes)
    flipped = totals[found] > 0
    if isinstance(values, Matrix) and (flipped.any() or len(found) < len(columns)):
        values = values.cells
    if flipped.any():
        values, counts = values.copy(), values[:, flipped]
        values[:, flipped] = np.where(counts == MISSING_GENOTYPE, counts, totals[found][flipped] - counts)
    return _spread(values, found, len(columns)), unseen


def values_like(
    samples: Samples, schema: Schema, kept: Array, notes: list[str], needed: Array | None = None, lenient: bool = False
) -> NewValues:
    """These samples' values in the schema's columns. Features outside the mask `needed` may be absent.

    If `lenient`, a sample that the table of a covariate lacks has a gap there.
    """
    needed = np.ones(schema.width, dtype=bool) if needed is None else needed[: schema.width]
    values, unseen = _features(samples.main, samples.rows[kept], schema, needed, notes)
    covariates = np.full((len(kept), len(schema.names) - schema.width), np.nan)
    for k, name in enumerate(schema.names[schema.width :]):
        column = samples.require(name, "The model").take(kept)
        has_row = column.rows >= 0
        rows = column.rows[has_row] if lenient else covariate_rows(column, samples.ids[kept])
        part, strange = _read(
            column.table, rows, np.array([column.position]), schema, np.array([schema.width + k]), notes
        )
        covariates[has_row, k] = as_floats(part)[:, 0]
        unseen[has_row] |= strange
    return NewValues(with_gaps(values), covariates, unseen)
