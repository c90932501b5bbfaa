"""PLINK's binary fileset: genotypes in .bed, variants in .bim and samples in .fam. A feature counts allele 1."""

from pathlib import Path

import numpy as np
import pandas as pd

from widefit._core.errors import InputError
from widefit.matrix import Packed
from widefit.tables.cells import Cells
from widefit.tables.formats.alleles import describe_variants
from widefit.tables.formats.plink import read_fam, with_samples
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_MAGIC = b"\x6c\x1b"
_HEADER_BYTES = 3
_GENOTYPES_IN_A_BYTE = 4


def _variants(path: Path) -> pd.DataFrame:
    names = ["chromosome", "variant", "centimorgans", "position", "allele", "other_allele"]
    try:
        variants = pd.read_csv(path, sep=r"\s+", header=None, dtype=object, na_filter=False).set_axis(names, axis=1)
        return variants.astype({"position": np.int64})
    except ValueError as error:
        raise InputError(f"{path.name} is not a PLINK .bim file, which has six fields on every line.") from error


def read(path: Path, request: Request) -> Table:
    with path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise InputError(f"{path.name} is not PLINK's binary genotypes. A BED file of regions is not data to fit.")
        by_variant = file.read(1) != b"\0"
    for suffix in (".bim", ".fam"):
        if not path.with_suffix(suffix).is_file():
            raise InputError(f"{path.name} needs {path.with_suffix(suffix).name} in the same folder.")
    samples, variants = read_fam(path.with_suffix(".fam"), request), _variants(path.with_suffix(".bim"))
    lines, length = (len(variants), len(samples)) if by_variant else (len(samples), len(variants))
    shape = lines, -(-length // _GENOTYPES_IN_A_BYTE)
    if path.stat().st_size != _HEADER_BYTES + shape[0] * shape[1]:
        listed = f"the {len(samples):,} samples and {len(variants):,} variants of its .fam and .bim"
        raise InputError(f"{path.name} does not have the size for {listed}. Is it cut short, or from another fileset?")
    packed = Packed(np.memmap(path, np.uint8, "r", _HEADER_BYTES, shape), length)
    genotypes = packed if by_variant else packed.cells.T
    more = {name: variants[name].to_numpy() for name in ("other_allele", "chromosome", "position")}
    names, about = describe_variants(variants["variant"].to_numpy(), variants["allele"].to_numpy(), **more)
    return with_samples(Table(path.name, names, Cells.of_numbers(genotypes), about_features=about), samples)
