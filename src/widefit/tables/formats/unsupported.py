"""Files that users have and widefit does not read. Each is named, with the way to a table that it does."""

import re

from widefit._core.errors import InputError
from widefit.tables.formats.text.tokenize import Line

_EXPORT = "Export a table with a row or a column for each sample."
_TO_BED = "Convert it with plink2 --make-bed, and give the .bed file."
_TO_H5AD = "Read it with scanpy, and save it as .h5ad."
_BY_SUFFIX = [
    (".sav .dta .sas7bdat .xpt", "an SPSS, Stata or SAS file", "Export it as CSV."),
    (".mat .npy .npz .pkl .pickle", "a file of arrays or objects", "Load it in Python and call widefit.compare."),
    (".ped .tped .pgen .bgen", "a genotype file of a kind that is not read", _TO_BED),
    (".mtx .loom .h5", "a Matrix Market or HDF5 file", _TO_H5AD),
    (".cel .idat .rcc", "one sample's raw array data", f"Normalise the arrays first. {_EXPORT}"),
    (".mzml .mzxml .spc .spa .jdx .dx", "an instrument's file of spectra", _EXPORT),
    (".bam .sam .fastq .fq", "a file of reads", "Count them first, as with featureCounts."),
    (".zip .tar .tgz .7z .rar", "an archive", "Unpack it, and give the table inside."),
    (".json .biom", "a JSON or BIOM file", _EXPORT),
]
_BY_LINE = [
    (
        r"\^(DATABASE|DATASET|SERIES|PLATFORM|SAMPLE) ?=",
        "a GEO SOFT file",
        "Use the series matrix file of the same series.",
    ),
    (
        r"#METABOLOMICS.WORKBENCH",
        "an mwTab file",
        "Save the lines between MS_METABOLITE_DATA_START and _END as a file, and read that with --transpose.",
    ),
    (r"##fileformat=VCF", "a VCF file", "Give it a name that ends in .vcf or .vcf.gz."),
    (r"%%MatrixMarket", "a Matrix Market file", _TO_H5AD),
    (r"##TITLE ?=", "a JCAMP-DX spectrum", _EXPORT),
    (r"\[Header\]", "an Illumina report or sample sheet", _EXPORT),
    (
        r"\^(HEADER|COL_DATA|TABLE_BEGIN)\b",
        "a SomaScan ADAT file",
        "Read it with SomaDataIO in R or somadata in Python, keep the study's samples, and save them as CSV.",
    ),
    (r"<Header>", "a NanoString RCC file", _EXPORT),
    (r"FEPARAMS\b", "one array's Agilent Feature Extraction file", _EXPORT),
    (r"MTD.mzTab", "an mzTab file", _EXPORT),
    (r"(?i:@relation)\s", "an ARFF file", "Export it as CSV."),
    (r"(?i:<!DOCTYPE|<html|<\?xml)", "a web page or XML", "If a download failed, fetch the file again."),
    (r"version.https://git-lfs", "a Git LFS pointer", "Fetch the data with git lfs pull."),
]


def _refusal(source: str, kind: str, cure: str) -> InputError:
    return InputError(f"{source} is {kind}, which widefit cannot use as it is. {cure}")


def refuse_by_suffix(source: str, suffix: str) -> None:
    for suffixes, kind, cure in _BY_SUFFIX:
        if suffix in suffixes.split():
            raise _refusal(source, kind, cure)


def refuse_by_content(source: str, lines: list[Line]) -> None:
    starts = "\n".join(line.text[:40] for line in lines)
    for pattern, kind, cure in _BY_LINE:
        if re.search(f"^{pattern}", starts, re.MULTILINE):
            raise _refusal(source, kind, cure)
