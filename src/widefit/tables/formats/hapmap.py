"""HapMap: markers in rows, eleven columns about them, and then each sample's two bases or their IUPAC letter.

As in a VCF, a feature counts the copies of one allele. Every allele of a marker has one but the first in the alphabet.
"""

import re
from dataclasses import replace

import numpy as np

from widefit._core.arrays import Array
from widefit.tables.cells import MISSING_GENOTYPE, WORD, Cells
from widefit.tables.formats.alleles import describe_variants
from widefit.tables.formats.text.header import read_rectangle
from widefit.tables.formats.text.tokenize import Line, Text
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_LEADING = 11
_LISTED, _CHROMOSOME, _POSITION = 1, 2, 3
_NO_CALL = r"[?.X]*|./?N|N/?.?|00|\./\."  # also a call of which half is missing
_ALLELES = "ACDGIT"
_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "DI"}
_INDELS = str.maketrans("+-", "ID", "/")  # TASSEL writes an insertion as +, a deletion as -, and one of each as 0.


def recognises(lines: list[Line]) -> bool:
    names = [name.casefold() for name in lines[0].cells(_LEADING + 1)]
    return len(names) > _LEADING and names[0].startswith("rs") and names[1].endswith("alleles") and names[4] == "strand"


def _bases(call: str) -> str:
    """The two of a call, or none for a no-call."""
    if re.fullmatch(_NO_CALL, call.upper()):
        return ""
    bases = call.upper().translate(_INDELS)
    return _IUPAC.get(bases, bases * 2 if len(bases) == 1 else bases)


def _calls(laid_out: Table, table: Table) -> tuple[Array, Array]:
    """Each cell's place among the distinct calls, and the copies of each allele in those. The last is a no-call."""
    places, written = table.cells.written(table.cells.codes.toarray(), table.cells.numbers)
    calls = [*map(_bases, written), ""]
    unknown = np.array([re.fullmatch(f"([{_ALLELES}]{{2}})?", call) is None for call in calls])[places]
    for j in np.flatnonzero(unknown.any(axis=0)).tolist():
        table.column(j).refuse(unknown[:, j], "which is not a HapMap call. Write two bases, or NN for a no-call.")
    # Some programs write -- for a no-call, so it is a deletion only where the marker's alleles list one.
    has_deletion = np.array(["D" in listed.translate(_INDELS) for listed in laid_out.column(_LISTED).labels()])
    places[np.array(["D" in call for call in calls])[places] & ~has_deletion] = -1
    copies = [[call.count(allele) if call else MISSING_GENOTYPE for allele in _ALLELES] for call in calls]
    return places, np.array(copies, np.int8)


def _counted(seen: Array) -> tuple[Array, Array, Array]:
    """From which alleles each marker shows: each feature's marker and allele, and the other allele or 0 for none."""
    first = seen.argmax(axis=1)
    varies = seen.sum(axis=1) > 1
    counted = seen.copy()
    counted[np.arange(len(seen)), first] = ~varies
    markers, alleles = np.nonzero(counted)
    return markers, alleles, np.where(varies, np.array(list(_ALLELES))[first], "0")[markers]


def read(text: Text, request: Request) -> Table:
    laid_out = read_rectangle(text, request._replace(named=()), header_is_next=True)
    table = laid_out.transposed(range(_LEADING))
    if not table.cells.count(WORD).any():  # The calls have been turned into numbers already.
        return table
    places, copies = _calls(laid_out, table)
    seen = np.column_stack([(of_allele > 0)[places].any(axis=0) for of_allele in copies.T])
    markers, alleles, others = _counted(seen)
    names, about = describe_variants(
        table.header[markers],
        np.array(list(_ALLELES))[alleles],
        other_allele=others,
        chromosome=laid_out.column(_CHROMOSOME).labels()[markers],
        position=laid_out.column(_POSITION).values()[markers],
        biallelic=seen.sum(axis=1)[markers] <= 2,
    )
    genotypes = copies[places[:, markers], alleles]
    return replace(table, header=names, cells=Cells.of_numbers(genotypes), about_features=about)
