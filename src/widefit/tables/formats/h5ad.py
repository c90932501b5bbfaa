"""AnnData's .h5ad: a matrix of cells by genes, with `obs` about the cells and `var` about the genes."""

from pathlib import Path
from typing import Any

from widefit._core.errors import InputError
from widefit._runtime.memory import require_memory
from widefit.tables.formats.extra import omics_library
from widefit.tables.frames import annotated_matrix, require_layer
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_BYTES_FOR_A_VALUE = 16  # dense as float64, or sparse as float32 with its index; and one copy


def _matrices(file: Any) -> dict[str, tuple[str, str]]:
    """For each name that --layer takes, where the matrix and its `var` are."""
    places = {"X": ("X", "var"), "raw": ("raw/X", "raw/var")}
    places |= {name: (f"layers/{name}", "var") for name in file.get("layers", ())}
    return {name: place for name, place in places.items() if place[0] in file}


def read(path: Path, request: Request) -> Table:
    """Only the matrix that is asked for is loaded."""
    read_element = omics_library("anndata.io", path.name).read_elem
    layer = request.reading.layer or "X"
    with omics_library("h5py", path.name).File(path, "r") as file:
        if "encoding-type" not in getattr(file.get("obs"), "attrs", ()):
            raise InputError(f"{path.name} is not an AnnData file, or is older than anndata 0.7. Save it again.")
        matrices = _matrices(file)
        require_layer(layer, matrices, path.name)
        matrix, var = (file[place] for place in matrices[layer])
        require_memory(
            _BYTES_FOR_A_VALUE * (matrix if hasattr(matrix, "size") else matrix["data"]).size, f"Reading {path.name}"
        )
        table = annotated_matrix(read_element(matrix), read_element(file["obs"]), read_element(var), path.name)
    if len(matrices) > 1 and request.reading.layer is None:
        table.notes.append(f"Read the matrix X; --layer picks another of {', '.join(matrices)}.")
    return table
