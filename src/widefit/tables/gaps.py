"""Gaps that stand for a number, as where a table of counts leaves its zeros blank."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from widefit._core.checks import real_number
from widefit._core.wording import counted
from widefit._runtime.memory import require_memory
from widefit.tables.cells import WORD, as_floats, submatrix
from widefit.tables.raw_table import Table

_SEEN = 500  # rows and columns
_FEWEST_COLUMNS = 5
_MANY_GAPS = 0.2  # Counting seldom fails that often, and among that many counts some would be zero.


def settle_gaps(table: Table, fill: float | None, named: Sequence[str]) -> None:
    """Writes `fill` into the gaps of the numeric features. Without it, warns where they look like zeros."""
    is_measured = table.cells.count(WORD) == 0
    with_roles = [j for j in map(table.position, named) if j is not None]
    is_measured[[*table.reserved, *table.categorical, *with_roles]] = False
    if fill is not None:
        require_memory(8 * len(table) * len(table.header), f"Filling the gaps of {table.source}")
        numbers = np.require(as_floats(table.cells.numbers), requirements="W")
        gaps = np.isnan(numbers) & is_measured
        numbers[gaps] = real_number("--fill", fill, -np.inf)
        table.cells = replace(table.cells, numbers=numbers)
        table.notes.append(f"Read {counted(gaps.sum(), 'missing cell')} among the features as {fill:g}.")
    elif is_measured.sum() >= _FEWEST_COLUMNS and not table.cells.is_compact:
        seen = submatrix(table.cells.numbers, np.arange(len(table))[:_SEEN], np.flatnonzero(is_measured)[:_SEEN])
        given, share = seen[~np.isnan(seen)], np.isnan(seen).mean()
        if _MANY_GAPS <= share < 1 and given.min() > 0 and (share > 0.5 or (given == given.round()).all()):
            table.notes.append(
                f"Warning: about {share:.0%} of the cells of {table.source} are blank and none is 0, so the blanks may "
                "be zeros. They are taken as missing. If they mean that none was found, add --fill 0."
            )
