"""The paths of several folds at once.

Each fold solves a few alphas on a working set of likely coordinates. One matrix product then screens all features
for all those alphas and folds, and a fold goes on from the first alpha at which a coordinate outside should have
joined.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import thread_map
from widefit.models.linear.design import Fold
from widefit.models.linear.nets.fold_path import FoldPath
from widefit.models.linear.nets.problem import DEPTH, Solutions, Solver
from widefit.models.linear.nets.screening import Screen

_LARGEST_STEP = 0.7  # From further away, many features join only to leave again.
# A rough solver's solutions are checked on all features only once alpha has fallen to this share. To be missed, a
# feature would have to come from outside the working set, join and leave again within that stretch.
_BETWEEN_CHECKS = 0.8


def _with_small_steps(alphas: Array, top: float) -> tuple[Array, Array]:
    """The alphas with others between them, so that each solution starts near the last; and which are wanted."""
    steps, last = [], top
    for alpha in alphas.tolist():
        while last * _LARGEST_STEP > max(alpha, top * DEPTH):
            last *= _LARGEST_STEP
            steps.append((last, False))
        steps.append((alpha, True))
        last = min(last, alpha)
    return np.array([alpha for alpha, _ in steps]), np.array([wanted for _, wanted in steps])


def _check_spacing(alphas: Array) -> int:
    """In steps of the grid."""
    widest = (alphas[1:] / alphas[:-1]).min(initial=0.99)
    return max(1, int(np.log(_BETWEEN_CHECKS) / np.log(max(widest, _BETWEEN_CHECKS))))


class FoldPaths:
    """The alphas must fall. `top` is about where the first feature joins, and `solver` is a problem's."""

    def __init__(
        self,
        solver: Callable[[Fold, Array | None, Array], Solver],
        folds: list[Fold],
        tests: Sequence[Array | None],
        alphas: Array,
        top: float,
    ) -> None:
        steps, wanted = _with_small_steps(alphas, top)
        rows = np.where(wanted, wanted.cumsum() - 1, -1)
        spacing = _check_spacing(steps)
        self._matrix = folds[0].design.matrix
        self.folds = [FoldPath(fold, solver(fold, test, steps), rows, spacing) for fold, test in zip(folds, tests)]
        if self.folds[0].screens:
            residuals = [path.solver.first_residuals()[None] for path in self.folds]
            for path, fold, products in zip(self.folds, folds, self._products(residuals)):
                path.screen = Screen(fold, products[0])

    def _products(self, residuals: list[Array]) -> Iterator[Array]:
        """For each array of alphas x outputs x rows, its products with all the features, from one matrix product."""
        n, p = self._matrix.shape
        vectors = np.concatenate([some.reshape(-1, n) for some in residuals], dtype=np.float32)
        products, start = self._matrix.single_products(vectors), 0
        for some in residuals:
            stop = start + some.size // n
            yield products[start:stop].reshape(*some.shape[:2], p)
            start = stop

    def advance(self, n_jobs: int | None = None, *, abreast: bool = False) -> bool:
        """Take the folds a few alphas further. Returns False if none had any left.

        If `abreast`, those that are a batch ahead wait, for the path may end before the others get there.
        """
        slowest = min(path.done for path in self.folds)
        going = (path for path in self.folds if not (path.is_finished or (abreast and path.is_ahead_of(slowest))))
        working_sets = {path: path.working_set() for path in going}
        for pool in {path.solver.pool for path in working_sets}:
            pool.load(coordinates for path, coordinates in working_sets.items() if path.solver.pool is pool)
        residuals = list(thread_map(lambda path: path.attempt(working_sets[path]), working_sets, n_jobs))
        products = self._products([some for some in residuals if some is not None])
        for path, some in zip(working_sets, residuals):
            path.accept(None if some is None else next(products))
        return bool(working_sets)

    def finish(self) -> list[Solutions]:
        while self.advance():
            pass
        return [path.kept.solutions() for path in self.folds]
