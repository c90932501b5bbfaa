"""MaxQuant's proteinGroups.txt: proteins in rows, and several columns for each sample among those about the protein."""

import re
from dataclasses import replace

import numpy as np

from widefit.tables.formats.text.header import read_rectangle
from widefit.tables.formats.text.tokenize import Line, Text
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_QUANTITIES = ["LFQ intensity ", "Reporter intensity corrected ", "Intensity "]  # the most processed first
_FLAGS = ["Reverse", "Potential contaminant", "Contaminant", "Only identified by site"]
_CHANNEL = r"(?:[LMH]|\d+)"  # Beside `Intensity L liver`, `Intensity L` is that label's total over all experiments.
_ABOUT = ["Gene names", "Protein names"]


def recognises(lines: list[Line]) -> bool:
    return lines[0].cells(1) == ["Protein IDs"] and any(prefix in lines[0].text for prefix in _QUANTITIES)


def read(text: Text, request: Request) -> Table:
    laid_out = read_rectangle(text, request._replace(named=()), header_is_next=True)
    header = laid_out.header.tolist()
    prefix = next((prefix for prefix in _QUANTITIES if any(name.startswith(prefix) for name in header)), "")
    about = [0, *(header.index(name) for name in _ABOUT if name in header)]
    samples = [j for j, name in enumerate(header) if j not in about and name.startswith(prefix)]
    totals = {found[1] for j in samples if (found := re.match(f"({prefix}{_CHANNEL}) ", header[j]))}
    samples = [j for j in samples if header[j] not in totals]
    table = laid_out.take(columns=np.array(about + samples)).transposed(range(len(about)))
    table = replace(table, ids=np.array([header[j].removeprefix(prefix) for j in samples], dtype=object))
    table.notes.append(f"Read MaxQuant's {prefix.strip()!r} columns. Its 0 for no signal stays 0, unless --missing 0.")
    unwanted = np.array([name.startswith(("REV__", "CON__")) for name in table.header])
    for flag in set(_FLAGS).intersection(header):
        unwanted |= laid_out.column(header.index(flag)).labels() == "+"
    return table.without_features(unwanted, "decoys, contaminants and proteins identified only by a site")
