"""Growing many trees on samples of one training set, in batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks, thread_map
from widefit.matrix import Matrix
from widefit.matrix.ranks import Ranks, ranks_of
from widefit.models.trees.draws import Bootstrap, draw_bags
from widefit.models.trees.growing import Grower, Grown, Limits

_WORK_IN_A_BATCH = 4e6  # rows x features tried at the roots: some hundredths of a second
_ROWS_IN_A_BATCH = 2**15
_DENSE_DRAW = 1 / 64  # A smaller share of the features seldom has two in one cache line of a row.


class Response(NamedTuple):
    """What trees are fitted to. Nodes hold the means of all the columns."""

    columns: Array  # columns x rows
    outputs: int = 1  # With 1, the first column decides the splits. With more, the columns are indicators of classes.

    def scale(self) -> float:
        """The unit that trees are grown in. For a number it keeps squares in range, and as a power of two is exact."""
        return 1.0 if self.outputs > 1 else float(2.0 ** np.frexp(np.ptp(self.columns[0]))[1])


def ranks_on(matrix: Matrix, max_features: int, n_jobs: int | None = None) -> Ranks:
    ranks = ranks_of(matrix, n_jobs)
    return ranks if max_features < _DENSE_DRAW * len(ranks.mixed) else matrix.cached("ranks by row", ranks.with_rows)


def grow_batches(
    ranks: Ranks, response: Response, plan: Bootstrap, keys: Array, limits: Limits, n_jobs: int | None
) -> Iterator[tuple[Grown, Array]]:
    """Yield the trees of the keys in batches, each with a trees x rows mask of the rows that were left out.

    Values are in the response's units, and decreases in those of its scale.
    """
    scale = response.scale()
    columns = response.columns if response.outputs == 1 else response.columns.argmax(axis=0, keepdims=True)
    scaled = np.ascontiguousarray(columns[None] / scale)
    limits = limits._replace(min_decrease=limits.min_decrease / scale / scale)

    def grow(batch: slice) -> tuple[Grown, Array]:
        bags = np.empty((len(keys[batch]), ranks.n))
        draw_bags(plan, keys[batch], np.empty(len(plan.cumulative), np.int64), bags)
        grown = Grower(ranks, limits, response.outputs).grow(scaled, bags, keys[batch])
        grown.value[:] *= scale
        return grown, bags == 0

    size = min(int(_WORK_IN_A_BATCH / (ranks.n * limits.max_features)), _ROWS_IN_A_BATCH // ranks.n)
    return thread_map(grow, blocks(len(keys), size), n_jobs)
