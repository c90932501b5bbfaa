"""VCF and BCF. Each alternative allele is a feature that counts its copies, from DS or else from GT."""

import gzip
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted
from widefit._runtime.memory import require_memory
from widefit.tables.cells import MISSING_GENOTYPE, Cells, as_floats
from widefit.tables.formats.alleles import describe_variants
from widefit.tables.formats.extra import omics_library
from widefit.tables.formats.plink import name_joined_samples
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

FAILED = "sites that failed a filter"
_NO_CALL, _NO_SUCH_COPY = -1, -2
_ANY_OTHER = ("<NON_REF>", "<*>")  # a gVCF's stand-ins for alleles that were not seen
_BYTES_BETWEEN_CHECKS = 1 << 26


class _Allele(NamedTuple):
    variant: str
    allele: str
    other_allele: str
    chromosome: str
    position: int
    ploidy: int
    biallelic: bool
    unfit: str  # why it is not a feature, if it is not


def _calls(variant: Any, alleles: list[int]) -> tuple[Array, Array, Array]:
    """Alleles x samples of counts, the ploidies of the calls, and what each sample's copies are multiplied by.

    A half-missing call is missing, and a haploid one counts twice, as in PLINK.
    """
    copies = np.ascontiguousarray(variant.genotype.array()[:, :-1].T)  # The last column is the phase.
    missing = (copies == _NO_CALL).any(axis=0)
    ploidy = (copies != _NO_SUCH_COPY).sum(axis=0, dtype=np.int8)
    factor = (ploidy == 1) + np.int8(1)
    counts = np.array([(copies == k).sum(axis=0, dtype=np.int8) * factor for k in alleles])
    counts[:, missing] = MISSING_GENOTYPE
    return counts, (ploidy * factor)[~missing], factor


def _record(variant: Any, size: int, source: str) -> tuple[Array, list[_Allele]]:
    """Alleles x samples of int8 calls or float dosages, and what each row is."""
    listed, fields = variant.ALT, variant.FORMAT
    real = {k: allele for k, allele in enumerate(listed, 1) if allele not in _ANY_OTHER}
    alleles = real or {len(listed) + 1: "."}
    dosages = variant.format("DS") if "DS" in fields and real else None
    has_dosages = dosages is not None and dosages.dtype.kind == "f" and dosages.shape[1] == len(listed)
    if "GT" in fields:
        counts, ploidies, factor = _calls(variant, list(alleles))
    elif has_dosages or not real:
        counts, ploidies, factor = np.full((len(alleles), size), MISSING_GENOTYPE, np.int8), np.empty(0), np.ones(size)
    else:
        raise InputError(f"{source} has no genotypes (GT) or dosages (DS) at {variant.CHROM}:{variant.POS}.")
    if dosages is not None and has_dosages:
        stated = dosages.T[[k - 1 for k in real]].astype(np.float64).round(6) * factor  # float32 has no more digits
        counts = np.where(np.isnan(stated), as_floats(counts), stated)
    ploidy = int(ploidies.max(initial=0))
    biallelic = len(alleles) == 1 and bool(ploidies.min(initial=ploidy) == ploidy)
    unfit = FAILED if variant.FILTER else "blocks of a gVCF, with no variant" if listed and not real else ""
    site = variant.REF, variant.CHROM, variant.POS, ploidy, biallelic, unfit
    return counts, [_Allele(variant.ID or ".", allele, *site) for allele in alleles.values()]


def _refuse_oversized(path: Path) -> None:
    """From the first lines of a text file, compressed or not, so that a huge one is not read to find out."""
    if path.suffix.lower() == ".bcf":
        return
    with path.open("rb") as raw:
        fields = (raw if path.suffix.lower() == ".vcf" else gzip.GzipFile(fileobj=raw)).read(1 << 24).count(b"\t")
        require_memory(2 * fields * path.stat().st_size / max(raw.tell(), 1), f"Reading {path.name}")


def _read_variants(file: Any, source: str) -> tuple[Array, list[_Allele], int]:
    """Alleles x samples, which take one byte each until a dosage is met; and how many rows are dosages."""
    stored, described, checked, dosages, size = bytearray(), [], 0, 0, len(file.samples)
    for variant in file:
        counts, alleles = _record(variant, size, source)
        if counts.dtype != np.int8:
            stored = stored if dosages else bytearray(as_floats(np.frombuffer(stored, np.int8).reshape(-1, size)).data)
            dosages += len(alleles)
        stored += (as_floats(counts) if dosages else counts).tobytes()
        described += alleles
        if len(stored) > checked + _BYTES_BETWEEN_CHECKS:
            require_memory(checked := len(stored), f"Reading {source}")
    return np.frombuffer(stored, np.float64 if dosages else np.int8).reshape(len(described), size), described, dosages


def read(path: Path, request: Request) -> Table:
    cyvcf2 = omics_library("cyvcf2", path.name)
    _refuse_oversized(path)
    cyvcf2.cyvcf2.set_htslib_log_level(1)  # errors only
    try:
        with closing(cyvcf2.VCF(str(path.resolve()))) as file:
            ids = np.array(file.samples, dtype=object)
            counts, described, dosages = _read_variants(file, path.name) if len(ids) else (np.empty(0), [], 0)
    except InputError, MemoryError:
        raise
    except Exception as error:  # The library raises nothing more specific.
        raise InputError(f"Cannot read {path.name} as VCF: {error}. Is it cut short or damaged?") from error
    if not described:
        raise InputError(f"{path.name} has no {'variants' if len(ids) else 'samples'}.")
    fields = {str(name): column.to_numpy() for name, column in pd.DataFrame(described).items()}
    unfit = fields.pop("unfit")
    names, about = describe_variants(fields.pop("variant"), fields.pop("allele"), **fields)
    table = Table(path.name, names, Cells.of_numbers(counts.T), ids, "the header", about_features=about)
    table.reserved = {j: reason for j, reason in enumerate(unfit) if reason}
    if dosages:
        table.notes.append(f"Read the dosages (DS) of {counted(dosages, 'variant')} in {path.name}, not the calls.")
    name_joined_samples(table)
    return table
