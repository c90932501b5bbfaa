"""The rows' genomic relationship: the mean product of their standardised markers."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks, one_blas_thread, thread_map
from widefit.matrix import Matrix

# A variant with a minor allele frequency under 1% has less variance. Standardised, it would only mark its carriers.
_RARE = 0.0198
_CELLS_IN_A_BLOCK = 2**19  # singles, which stay in the cache between the two products with them
_FEWEST_IN_A_BLOCK = 32
_SPANS = 16  # Threads share out the same spans however many they are, so the sums do not depend on their number.
LARGEST_EXACT = 2500  # rows, up to which decomposing K is as quick as iterating

type Blocks = Iterator[tuple[Array, Array]]


class Kinship:
    """`fixed` is an orthonormal basis of C, as columns. `passed` is called after each pass over the markers.

    With `root`, the roots of the rows' weights, K's rows and columns are multiplied by it, as y and C must have been.
    """

    def __init__(
        self,
        matrix: Matrix,
        fixed: Array,
        n_jobs: int | None = None,
        passed: Callable[[], None] = lambda: None,
        root: Array | float = 1.0,
    ) -> None:
        self.matrix, self.fixed, self.root = matrix, fixed, root
        self.n, self.freedom = len(fixed), len(fixed) - fixed.shape[1]
        self._n_jobs, self._passed = n_jobs, passed
        variances = matrix.standard[1] ** 2
        is_common = variances >= _RARE
        self.counted = is_common if 10 * is_common.sum() >= np.count_nonzero(variances) else variances > 0

    @property
    def is_small(self) -> bool:
        return self.n <= LARGEST_EXACT

    def projected(self, vectors: Array) -> Array:
        return vectors - vectors @ self.fixed @ self.fixed.T

    def over_markers[T](
        self, work: Callable[[Blocks], T], markers: Array | None = None, width: int | None = None
    ) -> Iterator[T]:
        """`work` gets a span of all or some markers, as positions and standardised blocks. A block is soon reused."""
        markers = np.arange(self.matrix.shape[1]) if markers is None else markers
        width = width or max(_CELLS_IN_A_BLOCK // self.n, _FEWEST_IN_A_BLOCK)

        def in_blocks(span: Array) -> Blocks:
            space = np.empty((width, self.n), np.float32)
            return ((span[part], self.matrix.standard_singles(span[part], space)) for part in blocks(len(span), width))

        spans = [markers[part] for part in blocks(len(markers), max(width, -(-len(markers) // _SPANS)))]
        with one_blas_thread:
            yield from thread_map(lambda span: work(in_blocks(span)), spans, self._n_jobs)
        self._passed()

    def _singles(self, vectors: Array) -> Array:
        return np.ascontiguousarray((vectors * self.root).T, np.float32)

    def products(self, vectors: Array) -> Array:
        """Markers x vectors, with the standardised markers."""
        singles = self._singles(vectors)
        return np.concatenate(list(self.over_markers(lambda span: np.concatenate([Z @ singles for _, Z in span]))))

    def times(self, vectors: Array, shares: Array | None = None) -> Array:
        """K times vectors. `shares`, markers x vectors, gives each vector a K of its own markers."""
        if shares is None and self.is_small:
            return vectors @ self.whole
        vectors = self.projected(vectors)
        shares = (self.counted / self.counted.sum())[:, None].astype(np.float32) if shares is None else shares
        singles = self._singles(vectors)

        def work(span: Blocks) -> Array:
            total = np.zeros(vectors.shape, np.float32)
            for markers, Z in span:
                total += ((Z @ singles) * shares[markers]).T @ Z
            return total

        total = sum(self.over_markers(work, np.flatnonzero(self.counted)), np.zeros(vectors.shape))
        return self.projected(total * self.root)

    def gram(self, markers: Array) -> Array:
        """The sum of some markers' products, rows x rows and projected on both sides."""
        parts = self.over_markers(lambda span: reduce(iadd, (Z.T @ Z for _, Z in span)), markers, width=1024)
        return self.projected(self.projected(sum(parts, np.zeros((self.n, self.n))) * self.root).T * self.root)

    @cached_property
    def whole(self) -> Array:
        """K itself, for few rows."""
        return self.gram(np.flatnonzero(self.counted)) / self.counted.sum()
