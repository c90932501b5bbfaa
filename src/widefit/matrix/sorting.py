"""Sorting WIDTH sequences at once, one in each SIMD lane, by a bitonic network that has no branches on the data."""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import summing_helper
from widefit._core.simd import WIDTH, broadcast, merge_fours, sort_bitonic, sort_eight, store

HIGHEST_KEY = 2**31 - 1


@summing_helper
def sort_lanes(keys: Array, m: int) -> None:
    """Sort the first m vectors of int32 keys. One more vector stands for the padding up to a power of two.

    Each pass does three stages of the network in registers. Merging the sorted halves of a run leaves its eighths in
    order among themselves and each bitonic, and every further pass divides those parts by eight again.
    """
    store(keys, m * WIDTH, broadcast(np.int32(HIGHEST_KEY)))
    for start in range(0, m, 8):
        sort_eight(keys, start, start + 4, 1, m)
    run = 16
    while run < 2 * m:
        part = run >> 3
        end = 0  # of the runs that have a second half; any other is sorted already
        while end + (run >> 1) < m:
            for k in range(part):
                merge_fours(keys, end + k, end + 5 * part - 1 - k, part, m)
            end += run
        end = min(end, m)
        while part > 8:
            step = part >> 3
            for start in range(0, end, part):
                for k in range(start, start + step):
                    sort_bitonic(keys, k, k + 4 * step, step, m)
            part = step
        for start in range(0, end, 8):
            sort_bitonic(keys, start, start + 4, 1, m)
        run *= 2
