"""Which columns --drop and --features leave, in training and in new samples alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.tables.names import fit_pattern
from widefit.tables.raw_table import Table
from widefit.tables.roles import Roles
from widefit.tables.samples import Samples


def _chosen(table: Table, entry: str) -> list[int]:
    """A name, a range or a pattern, or several. Names may hold colons and commas, so the whole is tried first."""
    if (j := table.position(entry)) is not None:
        return [j]
    pairs = [(entry[:k], entry[k + 1 :]) for k, character in enumerate(entry) if character == ":"]
    for first, last in pairs:
        start = table.position(first) if first else 0
        stop = table.position(last) if last else len(table.names) - 1
        if start is not None and stop is not None:
            return list(range(min(start, stop), max(start, stop) + 1))
    if "," in entry:
        return [j for part in entry.split(",") if part.strip() for j in _chosen(table, part.strip())]
    names = filter(None, pairs[0] if pairs else [entry])
    return table.matching(entry) or [table.require(name, "--features") for name in names]


def left_out(table: Table, roles: Roles) -> dict[str, list[int]]:
    """The columns that the user does not want as features, by the reason."""
    reasons = {"named by --drop": sorted({j for name in roles.drop for j in table.matching(name)})}
    if entries := [roles.span] if isinstance(roles.span, str) else roles.span:
        chosen = [j for entry in entries for j in _chosen(table, entry)]
        reasons["outside --features"] = np.setdiff1d(np.arange(len(table.names)), chosen).tolist()
    return reasons


def drop_samples(samples: Samples, drop: Sequence[str], *, is_new: bool = False) -> None:
    """Where the file has samples in columns, --drop may name those. New samples need not have what it names."""
    unwanted = np.zeros(len(samples.ids), dtype=bool)
    for name in drop:
        if samples.matching(name):
            continue
        fits = samples.ids == name if name in samples.ids else fit_pattern(samples.ids, name)
        if fits.any() and samples.main.id_name == "the header":
            unwanted |= fits
        elif is_new:
            samples.notes.append(f"{samples.main.source} has no column {name!r}, which --drop names.")
        else:
            samples.require(name, "--drop")
    if unwanted.all():
        raise InputError(f"--drop names every sample of {samples.main.source}.")
    if unwanted.any():
        samples.notes.append(f"Left out {listing(samples.ids[unwanted])}: named by --drop.")
        samples.keep(np.flatnonzero(~unwanted))


def hide_left_out(samples: Samples, roles: Roles, needed: Sequence[str]) -> None:
    """A model finds its features by name, so the columns that are left out lose theirs."""
    main = samples.main
    header: Array = main.header.copy()
    named, wanted = set(map(main.position, roles.named)), set(needed)
    for reason, positions in left_out(main, roles).items():
        hidden = [j for j in positions if j not in named and j != main.id_position]
        if lost := [name for name in main.names[hidden] if name in wanted]:
            raise InputError(f"The model needs {counted(len(lost), 'column')} {reason}: {listing(lost)}.")
        if hidden:
            header[hidden] = ""
            samples.notes.append(f"Left out {listing(main.names[hidden], 6)}: {reason}.")
    samples.main = replace(main, header=header)
