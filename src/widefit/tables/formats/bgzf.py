"""Block gzip, as bgzip and BCF have it. Cut at the end of a block, it is still valid gzip, but lacks its end marker."""

import os
from pathlib import Path

from widefit._core.errors import InputError

# The empty block that ends every file (SAM specification, 4.1.2).
_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def refuse_cut_short(path: Path) -> None:
    if not path.is_file():  # A pipe can be read only once.
        return
    with path.open("rb") as file:
        start = file.read(len(_END))
        if start[:4] == _END[:4] and start[12:14] == b"BC":
            file.seek(-len(start), os.SEEK_END)
            if file.read() != _END:
                raise InputError(f"{path.name} is cut short: bgzip's end marker is missing. Copy or fetch it again.")
