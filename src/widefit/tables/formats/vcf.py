"""VCF and BCF. Each alternative allele is a feature that counts its copies in the GT field."""

import gzip
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._runtime.memory import require_memory
from widefit.tables.cells import MISSING_GENOTYPE, Cells
from widefit.tables.formats.alleles import describe_variants
from widefit.tables.formats.extra import omics_library
from widefit.tables.formats.plink import name_joined_samples
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_NO_CALL, _NO_SUCH_COPY = -1, -2
_BYTES_BETWEEN_CHECKS = 1 << 26


def _counts(variant: Any) -> Iterator[tuple[str, Array]]:
    """A half-missing call is missing, and a haploid one counts twice, as in PLINK."""
    copies = variant.genotype.array()[:, :-1].T  # The last column is the phase.
    missing = (copies == _NO_CALL).any(axis=0)
    factor = 1 + (len(copies) == 1 or copies[1] == _NO_SUCH_COPY)
    for k, allele in enumerate(variant.ALT or ["."], 1):
        counts = ((copies == k).sum(axis=0) * factor).astype(np.int8)
        counts[missing] = MISSING_GENOTYPE
        yield allele, counts


def _refuse_oversized(path: Path) -> None:
    """From the first lines of a text file, compressed or not, so that a huge one is not read to find out."""
    if path.suffix.lower() == ".bcf":
        return
    with path.open("rb") as raw:
        fields = (raw if path.suffix.lower() == ".vcf" else gzip.GzipFile(fileobj=raw)).read(1 << 24).count(b"\t")
        require_memory(2 * fields * path.stat().st_size / max(raw.tell(), 1), f"Reading {path.name}")


def _read_variants(file: Any, source: str) -> tuple[bytearray, list[tuple[Any, ...]]]:
    genotypes, described, checked = bytearray(), [], 0
    for variant in file:
        if "GT" not in variant.FORMAT:
            raise InputError(
                f"{source} has no genotypes (GT) at {variant.CHROM}:{variant.POS}. Export dosages as .raw."
            )
        for allele, counts in _counts(variant):
            genotypes += counts.data
            described.append((variant.ID or ".", allele, variant.REF, variant.CHROM, variant.POS))
        if len(genotypes) > checked + _BYTES_BETWEEN_CHECKS:
            require_memory(checked := len(genotypes), f"Reading {source}")
    return genotypes, described


def read(path: Path, request: Request) -> Table:
    cyvcf2 = omics_library("cyvcf2", path.name)
    _refuse_oversized(path)
    cyvcf2.cyvcf2.set_htslib_log_level(1)  # errors only
    try:
        with closing(cyvcf2.VCF(str(path.resolve()))) as file:
            ids = np.array(file.samples, dtype=object)
            genotypes, described = _read_variants(file, path.name) if len(ids) else (bytearray(), [])
    except InputError, MemoryError:
        raise
    except Exception as error:  # The library raises nothing more specific.
        raise InputError(f"Cannot read {path.name} as VCF: {error}. Is it cut short or damaged?") from error
    if not described:
        raise InputError(f"{path.name} has no {'variants' if len(ids) else 'samples'}.")
    variant, allele, other, chromosome, position = (np.array(part, dtype=object) for part in zip(*described))
    names, about = describe_variants(
        variant, allele, other_allele=other, chromosome=chromosome, position=position.astype(np.int64)
    )
    cells = Cells.of_numbers(np.frombuffer(genotypes, np.int8).reshape(len(names), len(ids)).T)
    table = Table(path.name, names, cells, ids, "the header", about_features=about)
    name_joined_samples(table)
    return table
