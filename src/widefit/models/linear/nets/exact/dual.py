"""The elastic net by Newton's method on its dual, for when far more features are active than there are rows.

The dual variable is the residual r, and the coefficients are b = soft_threshold(A r, l1 w1) / (l2 w2). The dual is
piecewise quadratic with a Hessian of the size of the rows, so a full step that changes no sign is exact.
"""

import numpy as np

from widefit._core.arrays import Array

_MOST_STEPS = 200


def _soft_threshold(values: Array, limit: Array) -> Array:
    return values - np.minimum(np.maximum(values, -limit), limit)


class DualSolver:
    """Solves on one block of columns, keeping the Hessian's sum over the active ones from alpha to alpha."""

    def __init__(self, block: Array, target: Array, w1: Array, w2: Array) -> None:
        self._scale = 1 / np.sqrt(w2)
        self._block, self._target, self._w1 = block * self._scale[:, None], target, w1 * self._scale
        self._active, self._outer = np.zeros(len(block), dtype=bool), np.zeros((len(target), len(target)))

    def _hessian(self, active: Array, l2: float) -> Array:
        changed = np.flatnonzero(active != self._active)
        rows = self._block[changed]
        self._outer += rows.T @ (rows if active[changed].all() else rows * np.where(active[changed], 1, -1)[:, None])
        self._active, hessian = active, self._outer.copy()
        hessian.flat[:: len(hessian) + 1] += max(l2, 1e-14 * np.trace(hessian))
        return hessian

    def solve(self, residual: Array, l1: float, l2: float) -> tuple[Array, Array, bool]:
        """From a starting residual: the coefficients, their residual, and whether the method converged."""
        limit, products = l1 * self._w1, self._block @ residual
        excess, converged = _soft_threshold(products, limit), False
        for _ in range(_MOST_STEPS):
            gap = self._target - residual
            slope = l2 * gap - excess @ self._block
            step = np.linalg.solve(self._hessian(excess != 0, l2), slope)
            change, length = self._block @ step, 1.0
            while True:
                moved = products + length * change
                new = _soft_threshold(moved, limit)
                converged = length == 1 and np.array_equal(np.sign(new), np.sign(excess))
                rise = l2 * length * (length * step @ step / 2 - gap @ step) + (new - excess) @ (new + excess) / 2
                if converged or rise <= -1e-4 * length * (slope @ step) or length < 1e-12:
                    break
                length /= 2
            residual, products, excess = residual + length * step, moved, new
            if converged := converged or bool(np.abs(slope).max() <= 1e-13 * l2):
                break
        return excess / l2 * self._scale, residual, converged
