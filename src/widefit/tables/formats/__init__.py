"""One module for each format, which holds that format's own facts.

A text format has `recognises(lines)` for a file's first lines and `read(text, request)`. A binary one has
`read(path, request)` and is known by its suffix.
"""

from collections.abc import Callable
from pathlib import Path

from widefit.tables.formats import (
    bed,
    cbioportal,
    featurecounts,
    gct,
    geo,
    h5ad,
    hapmap,
    htseq,
    maxquant,
    parquet,
    plain,
    plink,
    r_data,
    unsupported,
    vcf,
)
from widefit.tables.formats.text.tokenize import Text
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

BY_SUFFIX: dict[str, Callable[[Path, Request], Table]] = {
    ".bed": bed.read,
    ".bcf": vcf.read,
    ".fam": plink.read_fam,
    ".h5ad": h5ad.read,
    ".parquet": parquet.read,
    ".pq": parquet.read,
    ".vcf": vcf.read,
    **dict.fromkeys(r_data.SUFFIXES, r_data.read),
}
_MEASUREMENTS = (gct, hapmap, featurecounts, maxquant)  # An annotation file may begin as these do.
_TEXT_FORMATS = (geo, plink, cbioportal)


def read_lines(text: Text, request: Request) -> Table:
    lines = text.peek(30)
    if lines:
        unsupported.refuse_by_content(text.source, lines)
        for module in _TEXT_FORMATS + (() if request.is_sheet else _MEASUREMENTS):
            if module.recognises(lines):
                return module.read(text, request)
    return htseq.without_summaries(plain.read(text, request))
