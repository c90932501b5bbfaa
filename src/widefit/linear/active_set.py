"""An exact active-set solver for the elastic net on a working set of candidate features.

It minimises |target - A b|^2 / 2 + l1 sum(w1 |b|) + l2 sum(w2 b^2) / 2. With the signs of the active features
fixed, that is a linear system. A Newton step solves it, stopping where an effect reaches zero and dropping that
feature; then candidates whose gradient exceeds their penalty join. Every step lowers the objective, and the
solver stops when no optimality condition is violated by more than a relative 1e-9. Unlike coordinate descent,
it is no slower on correlated columns.
"""

from typing import NamedTuple

import numpy as np

from widefit.base import Array
from widefit.jit import kernel, summing_helper
from widefit.linear import cholesky
from widefit.linear.cholesky import add_multiple, dot
from widefit.linear.design import Columns

TOLERANCE = 1e-9
ROUNDING = 1e-14
SOLVED, FULL, STALLED = range(3)
_DEPENDENT = 1e-9


class ActiveSet(NamedTuple):
    """The solver's state, kept from one alpha to the next."""

    w1: Array
    w2: Array
    effects: Array  # of every feature
    signs: Array  # of every feature; zero outside the set
    gradient: Array  # valid for the candidates
    size: Array  # one number
    members: Array
    slots: Array  # where each member's row is in `gram`; the free slots follow
    gram: Array  # the members' inner products; empty for the lasso, whose factor never needs remaking
    factor: Array
    slope: Array  # the objective's downhill slope along each member
    step: Array
    vector: Array  # one number for each row

    @classmethod
    def empty(cls, w1: Array, w2: Array, n: int, room: int, ridged: bool) -> "ActiveSet":
        gram = np.zeros((room, room) if ridged else (0, 0))
        effects, signs, gradient = np.zeros((3, len(w1)))
        size, members, slots = np.zeros(1, np.int64), np.zeros(room, np.int64), np.arange(room)
        factor, slope, step = np.zeros((room, room)), np.zeros(room), np.zeros(room)
        return cls(w1, w2, effects, signs, gradient, size, members, slots, gram, factor, slope, step, np.zeros(n))


@summing_helper
def _weigh_and_project(columns: Columns, vector: Array) -> None:
    for i in range(len(vector)):
        vector[i] *= columns.root[i]
    for q in range(len(columns.basis)):
        add_multiple(vector, -dot(columns.basis[q], vector), columns.basis[q])


@summing_helper
def _correlate(columns: Columns, vector: Array, features: Array, out: Array, by_position: bool) -> None:
    """Products of a projected vector with some columns, four at a time to reuse its loads. Overwrites the vector."""
    Z, last = columns.Z, len(features) - 1
    for i in range(len(vector)):
        vector[i] *= columns.root[i]
    for k in range(0, len(features), 4):
        a, b = Z[features[k]], Z[features[min(k + 1, last)]]
        c, d = Z[features[min(k + 2, last)]], Z[features[min(k + 3, last)]]
        sa = sb = sc = sd = 0.0
        for i in range(len(vector)):
            sa, sb, sc, sd = sa + a[i] * vector[i], sb + b[i] * vector[i], sc + c[i] * vector[i], sd + d[i] * vector[i]
        for offset, total in enumerate((sa, sb, sc, sd)):
            at = min(k + offset, last)
            out[at if by_position else features[at]] = total * columns.inverse[features[at]]


@summing_helper
def _refresh(columns: Columns, state: ActiveSet, candidates: Array, residual: Array) -> None:
    """Recompute the residual from the effects, so that rounding never accumulates, and then the gradient."""
    for i in range(len(residual)):
        residual[i] = 0.0
    for j in state.members[: state.size[0]]:
        add_multiple(residual, -state.effects[j] * columns.inverse[j], columns.Z[j])
    _weigh_and_project(columns, residual)
    for i in range(len(residual)):
        state.vector[i] = residual[i] = residual[i] + columns.target[i]
    _correlate(columns, state.vector, candidates, state.gradient, False)


@summing_helper
def _join(columns: Columns, state: ActiveSet, j: int, l2: float) -> bool:
    """Add a feature. Returns whether its column is independent of the members'.

    A dependent one gets a tiny pivot. The next step then runs along the direction that leaves the fit unchanged,
    until it pushes another member out.
    """
    size, vector, products = state.size[0], state.vector, state.step
    for i in range(len(vector)):
        vector[i] = columns.Z[j, i] * columns.inverse[j]
    _weigh_and_project(columns, vector)
    state.members[size], state.signs[j], state.size[0] = j, np.sign(state.gradient[j]), size + 1
    _correlate(columns, vector, state.members[: size + 1], products, True)
    for k in range(size + 1 if len(state.gram) else 0):
        state.gram[state.slots[size], state.slots[k]] = state.gram[state.slots[k], state.slots[size]] = products[k]
    return cholesky.append(state.factor, size, products, products[size] + l2 * state.w2[j], ROUNDING) > _DEPENDENT


@summing_helper
def _admit(columns: Columns, state: ActiveSet, candidates: Array, l1: float, l2: float, floor: float) -> int:
    """Add the worst violators. Returns how many, or -1 if there is one and no room for it."""
    most = 8 + state.size[0] // 8
    for admitted in range(most):
        worst, excess = -1, floor
        for j in candidates:
            over = abs(state.gradient[j]) - l1 * state.w1[j] * (1 + TOLERANCE)
            if over > excess and state.signs[j] == 0:
                worst, excess = j, over
        if worst < 0:
            return admitted
        if state.size[0] == len(state.members):
            return admitted if admitted else -1
        independent = _join(columns, state, worst, l2)
        state.slope[state.size[0] - 1] = state.gradient[worst] - l1 * state.w1[worst] * state.signs[worst]
        if not independent:
            return admitted + 1
    return most


@summing_helper
def _leave(state: ActiveSet, position: int) -> None:
    size, slot = state.size[0], state.slots[position]
    state.effects[state.members[position]] = state.signs[state.members[position]] = 0.0
    cholesky.delete(state.factor, size, position, state.step)
    for k in range(position, size - 1):
        state.members[k], state.slots[k], state.slope[k] = state.members[k + 1], state.slots[k + 1], state.slope[k + 1]
    state.slots[size - 1], state.size[0] = slot, size - 1


@summing_helper
def _descend(state: ActiveSet) -> None:
    """Go to the minimum for the members' signs, dropping each member that reaches zero on the way."""
    while state.size[0]:
        size, step = state.size[0], state.step
        for k in range(size):
            step[k] = state.slope[k]
        cholesky.solve(state.factor, size, step)
        length, blocking = 1.0, -1
        for k in range(size):
            j = state.members[k]
            if (state.effects[j] + length * step[k]) * state.signs[j] <= 0 and step[k] != 0:
                length, blocking = max(-state.effects[j] / step[k], 0.0), k
        for k in range(size):
            state.effects[state.members[k]] += length * step[k]
            state.slope[k] *= 1 - length
        if blocking < 0:
            return
        _leave(state, blocking)


@kernel
def solve_steps(
    columns: Columns,
    state: ActiveSet,
    candidates: Array,
    l1: Array,
    l2: float,
    stale: bool,
    effects: Array,
    residuals: Array,
) -> int:
    """Solve at each l1 in turn, writing the candidates' effects and the residual. The factor must hold this l2.

    `stale` says that the candidates' gradient is not that of the current effects.
    """
    if stale:
        _refresh(columns, state, candidates, residuals[0])
    outcome = SOLVED
    for t in range(len(l1)):
        for attempt in range(10 * len(state.members) + 100):
            floor, worst = ROUNDING, 0.0
            for k in range(state.size[0]):
                j = state.members[k]
                penalty = l1[t] * state.w1[j]
                state.slope[k] = state.gradient[j] - l2 * state.w2[j] * state.effects[j] - penalty * state.signs[j]
                floor, worst = (
                    floor + ROUNDING * abs(state.effects[j]),
                    max(worst, abs(state.slope[k]) - TOLERANCE * penalty),
                )
            if worst <= floor:
                admitted = _admit(columns, state, candidates, l1[t], l2, floor)
                if admitted < 0:
                    return FULL
                if admitted == 0 and attempt > 0:
                    break
            _descend(state)
            _refresh(columns, state, candidates, residuals[t])
        else:
            outcome = STALLED
        for k in range(len(candidates)):
            effects[t, k] = state.effects[candidates[k]]
    return outcome


@kernel
def unshrink(state: ActiveSet, candidates: Array, out: Array) -> None:
    """Least squares on the members, for the lasso: one more Newton step, with no penalty."""
    size = state.size[0]
    for k in range(size):
        state.step[k] = state.gradient[state.members[k]]
    cholesky.solve(state.factor, size, state.step)
    for k in range(size):
        out[np.searchsorted(candidates, state.members[k])] = state.effects[state.members[k]] + state.step[k]
