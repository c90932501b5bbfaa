"""cBioPortal's clinical files, under four lines that start with #, and its matrices with genes in rows."""

from dataclasses import replace

import numpy as np

from widefit.tables.cells import WORD
from widefit.tables.formats.plain import features_in_rows, with_summary_reserved
from widefit.tables.formats.text.header import read_rectangle
from widefit.tables.formats.text.tokenize import Line, Text
from widefit.tables.identifiers import use_as_ids
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_MISSING = [
    "[Not Available]",
    "[Not Applicable]",
    "[Not Evaluated]",
    "[Not Reported]",
    "[Unknown]",
    "[Pending]",
    "[Discrepancy]",
    "[Completed]",
]
_CLINICAL_IDS = {"PATIENT_ID", "SAMPLE_ID"}
_FEATURE_NAMES = ["Hugo_Symbol", "Entrez_Gene_Id", "Composite.Element.REF", "ENTITY_STABLE_ID"]
_ABOUT = [*_FEATURE_NAMES, "Cytoband", "Locus ID", "NAME", "DESCRIPTION", "URL", "TRANSCRIPT_ID"]


def _header(lines: list[Line]) -> list[str]:
    return next((line.cells(50) for line in lines if not line.text.startswith("#")), [""])


def _is_matrix(names: list[str]) -> bool:
    return names[0] in _FEATURE_NAMES and "Tumor_Sample_Barcode" not in names


def recognises(lines: list[Line]) -> bool:
    """TCGA's own clinical tables have the same missing codes."""
    names = _header(lines)
    return _is_matrix(names) or not _CLINICAL_IDS.isdisjoint(names) or any("[Not A" in line.text for line in lines)


def _matrix(laid_out: Table) -> Table:
    """A generic assay names its own columns about the features. They are text, unless the measurements are too."""
    is_text = laid_out.cells.count(WORD) > np.isfinite(laid_out.cells.numbers).sum(axis=0)
    table = laid_out.transposed(np.flatnonzero(np.isin(laid_out.header, _ABOUT) | (is_text & ~is_text[-1])).tolist())
    if "Entrez_Gene_Id" in laid_out.header:  # Some genes have no symbol.
        entrez = laid_out.column(laid_out.header.tolist().index("Entrez_Gene_Id")).labels()
        table = replace(table, header=np.where(np.isin(table.header, ["", "NA"]), entrez, table.header))
    return table


def read(text: Text, request: Request) -> Table:
    is_matrix = _is_matrix(_header(text.peek(30))) and not request.is_sheet
    while (ahead := text.peek(1)) and ahead[0].text.startswith("#"):
        text.take()
    table = read_rectangle(text, request)
    table.declare_missing(_MISSING)
    if is_matrix:
        return with_summary_reserved(_matrix(table))
    if request.reading.transpose:
        return features_in_rows(table)
    if set(table.header) >= _CLINICAL_IDS and request.reading.id_column is None:
        use_as_ids(table, table.header.tolist().index("SAMPLE_ID"))
        table.reserved[table.header.tolist().index("PATIENT_ID")] = "named as IDs are"
    return table
