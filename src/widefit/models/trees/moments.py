"""What the split search needs to know of a node's rows. Each function writes the arrays of a `cuts.Node`.

Both return the total weight, the weighted sum of squares, and the number of outputs that vary in the node.
"""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import helper


class Moments(NamedTuple):
    weight: Array
    moment: Array
    label: Array
    shares: Array
    output: Array  # scratch: each class's position among those in the node

    @classmethod
    def allocate(cls, n: int, outputs: int) -> Moments:
        label, output = np.zeros(n, np.uint32), np.zeros(outputs, np.uint32)
        return cls(np.empty(n), np.empty((outputs, n)), label, np.zeros(outputs + 2), output)


@helper
def describe_numbers(rows: Array, bag: Array, response: Array, out: Moments, means: Array) -> tuple[float, float, int]:
    """Values are taken from the first row's, so that the sum of squares is exactly 0 if all are equal."""
    total = squares = 0.0
    for k in range(len(rows)):
        out.weight[k] = bag[rows[k]]
        total += out.weight[k]
    offset = 0.0
    for column in range(len(response) - 1, -1, -1):  # The first comes last, and leaves its differences.
        origin, offset = response[column, rows[0]], 0.0
        for k in range(len(rows)):
            out.moment[0, k] = response[np.uint64(column), rows[k]] - origin
            offset += out.weight[k] * out.moment[0, k]
        offset /= total
        means[column] = origin + offset
    for k in range(len(rows)):
        residual = out.moment[0, k] - offset
        out.moment[0, k] = out.weight[k] * residual
        squares += out.moment[0, k] * residual
    return total, squares, int(squares > 0)


@helper
def describe_classes(rows: Array, bag: Array, classes: Array, out: Moments, shares: Array) -> tuple[float, float, int]:
    """Each class in the node is an output: its indicator. Of two, only the first gets its moments."""
    for own in range(len(shares)):
        shares[own] = 0.0
    for k in range(len(rows)):
        out.weight[k] = bag[rows[k]]
        out.label[k] = np.int32(classes[rows[k]])
        shares[out.label[k]] += out.weight[k]
    total = impurity = 0.0
    for own in range(len(shares)):
        total += shares[own]
    present = np.uint64(0)
    for own in range(len(shares)):
        out.output[own] = present
        out.shares[present] = shares[own] = shares[own] / total
        impurity += shares[own] * (1 - shares[own])
        present += np.uint64(shares[own] > 0)
    outputs = np.int64(present)
    if outputs == 1 or impurity == 0:
        return total, 0.0, 0
    out.shares[outputs] = out.shares[outputs + 1] = 0.0
    for k in range(len(rows)):
        out.label[k] = out.output[out.label[k]]
    for output in range(outputs if outputs > 2 else 1):
        share = out.shares[output]
        for k in range(len(rows)):
            out.moment[output, k] = out.weight[k] * ((out.label[k] == output) - share)
    return total, total * impurity, outputs  # type: ignore[return-value]
