"""One step of the Newton solver, from a direction and its image."""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper, summing_helper
from widefit.families.likelihood import GAUSSIAN, RESIDUAL, evaluate, hessian_times
from widefit.models.linear.nets.newton.active_set import drop
from widefit.models.linear.nets.newton.columns import add_column
from widefit.models.linear.nets.newton.state import (
    ACTIVE,
    CURVED,
    DIRECTION_IMAGE,
    ETA,
    STEP_IMAGE,
    TRAVEL_IMAGE,
    TRIAL,
    Newton,
    clear,
    inner,
    mix,
)
from widefit.models.linear.nets.newton.table import (
    BETA,
    DIRECTION,
    SIGN,
    SLOPE,
    STEP,
    STEP_LIMIT,
    TRAVEL,
    W1,
    W2,
    WorkingColumns,
)
from widefit.models.linear.products import add_multiple, dot, first_to_vanish, weighted_dot

_LONGEST_MOVE = 20.0  # of an eta in one step. Curvature at the start says nothing about what lies further on.
_MOST_MOMENTUM = 30.0  # More would magnify the rounding in the last step's image.


@helper
def _curvature(state: Newton, image: Array) -> float:
    """The likelihood's along an image. It leaves the Hessian times the image in CURVED."""
    hessian_times(state.likelihood, state.point, image, state.images[CURVED])
    return max(inner(image, state.images[CURVED]), 0.0)


@summing_helper
def add_momentum(work: WorkingColumns, state: Newton, l2: float) -> float:
    """Turn the direction towards the best in its plane with the last step. Returns the curvature along it."""
    table, size = work.table, state.counts[ACTIVE]
    direction, step, w2 = table[DIRECTION, :size], table[STEP, :size], table[W2]
    image, step_image = state.images[DIRECTION_IMAGE], state.images[STEP_IMAGE]
    own = _curvature(state, image) + l2 * weighted_dot(direction, direction, w2)
    cross = inner(step_image, state.images[CURVED]) + l2 * weighted_dot(direction, step, w2)
    last = _curvature(state, step_image) + l2 * weighted_dot(step, step, w2)
    own_descent, last_descent = dot(direction, table[SLOPE]), dot(step, table[SLOPE])
    determinant = own * last - cross * cross
    length = (own_descent * last - last_descent * cross) / determinant
    momentum = (last_descent * own - own_descent * cross) / determinant
    if not (determinant > 1e-6 * own * last and length > 0 and abs(momentum) < _MOST_MOMENTUM):
        return own
    for k in range(size):
        direction[k] = length * direction[k] + momentum * step[k]
    mix(image, image, length, step_image, momentum)
    return length * own_descent + momentum * last_descent


@summing_helper
def _largest_move(state: Newton) -> float:
    """Of any training row's eta along the direction; zero if the likelihood is quadratic."""
    image, weights = state.images[DIRECTION_IMAGE], state.likelihood.weights
    largest = np.int64(0)
    for output in range(len(image) if state.likelihood.kind != GAUSSIAN else 0):
        for i in range(len(weights)):
            # Sizes order as the integers with their bits do, whose maximum is a vector operation.
            largest = max(largest, np.float64(abs(image[output, i]) if weights[i] > 0 else 0.0).view(np.int64))
    return np.int64(largest).view(np.float64)


@summing_helper
def search_line(work: WorkingColumns, state: Newton, l1: float, l2: float, curvature: float) -> None:
    """Go along the direction while the objective falls. A coefficient that reaches zero stays, and the rest go on.

    The objective is convex, so its derivative alone shows whether a step went too far.
    """
    table, images, residual = work.table, state.images, state.point[RESIDUAL]
    image = images[DIRECTION_IMAGE]
    for k in range(state.counts[ACTIVE]):
        table[STEP, k] = 0.0
    clear(images[STEP_IMAGE])
    while True:
        size = state.counts[ACTIVE]
        beta, direction = table[BETA, :size], table[DIRECTION, :size]
        penalty_slope = l2 * weighted_dot(beta, direction, table[W2])
        penalty_slope += l1 * weighted_dot(direction, table[SIGN], table[W1])
        penalty_curvature = l2 * weighted_dot(direction, direction, table[W2])
        descent = inner(residual, image) - penalty_slope
        if not descent > 0:
            return
        move = _largest_move(state)
        wanted = min(descent / (curvature + 1e-300), _LONGEST_MOVE / move, 1e100)
        length, blocking = first_to_vanish(beta, direction, table[SIGN], table[STEP_LIMIT], wanted)
        while length > 0:
            mix(images[TRIAL], images[ETA], 1.0, image, length)
            evaluate(state.likelihood, images[TRIAL], state.point)
            ascent = penalty_slope + length * penalty_curvature - inner(residual, image)
            # Within a move of 1 the curvature changes little, so a small ascent still means a lower objective.
            if ascent <= (descent / 2 if length * move <= 1 else 0.0) or length * move < 1e-3:
                break
            length *= min(max(descent / (descent + ascent), 0.1), 0.9)
            blocking = -1
        for row, at in ((BETA, ETA), (TRAVEL, TRAVEL_IMAGE), (STEP, STEP_IMAGE)):
            add_multiple(table[row, :size], length, direction)
            mix(images[at], images[at], 1.0, image, length)
        if blocking < 0:
            return
        add_column(work, blocking, -direction[blocking], image)
        drop(work, state, blocking)
        direction, before = direction[: len(direction) - 1], curvature
        curvature = _curvature(state, image) + l2 * weighted_dot(direction, direction, table[W2])
        if not curvature > 1e-12 * before:  # What is left of the direction is rounding.
            return
