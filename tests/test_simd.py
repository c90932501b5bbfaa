"""The SIMD layer against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from widefit._core import simd
from widefit._core.jit import kernel
from widefit._core.simd import WIDTH, load, store, where
from widefit.matrix.sorting import sort_lanes


@kernel
def arithmetic(a, b, out):
    x, y = load(a, 1), load(b, 1)
    total = simd.zeros_for(a)
    total += x
    results = (
        total + y,
        x - 3,
        x * y,
        simd.larger(x, y),
        simd.smaller(x, y),
        where(x <= y, x, 7),
        where((x > 0) & (y > 0), x, y),
        where(x == y, simd.broadcast(a[0]), 0),
    )
    for k in range(len(results)):
        store(out[k], 0, results[k])
    return simd.highest(x)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_arithmetic_and_comparisons(dtype, rng):
    width = 64 // np.dtype(dtype).itemsize
    a, b = rng.integers(-3, 4, (2, width + 1)).astype(dtype)
    out, x, y = np.zeros((8, width), dtype), a[1:], b[1:]
    assert arithmetic(a, b, out) == x.max()
    choices = np.where(x <= y, x, 7), np.where((x > 0) & (y > 0), x, y), (x == y) * a[0]
    assert_array_equal(out, [x + y, x - 3, x * y, np.maximum(x, y), np.minimum(x, y), *choices])


@kernel
def on_floats(a, out):
    x, y, z, w = load(a[0], 0), load(a[1], 0), load(a[2], 0), load(a[3], 0)
    store(out[0], 0, simd.multiply_add(x, y, z))
    store(out[1], 0, simd.multiply_add(x, 2.5, z))
    store(out[2], 0, simd.absolute(x) / y)
    return simd.totals(x, y, z, w)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_operations_on_floats(dtype, rng):
    a = rng.standard_normal((4, 64 // np.dtype(dtype).itemsize)).astype(dtype)
    out, tolerance = np.zeros_like(a[:3]), 50 * np.finfo(dtype).eps
    assert_allclose(on_floats(a, out), a.sum(axis=1), atol=tolerance)
    assert_allclose(out, [a[0] * a[1] + a[2], a[0] * 2.5 + a[2], abs(a[0]) / a[1]], atol=tolerance)


@kernel
def on_integers(a, out, floats):
    x = load(a, 0)
    results = x >> 3, x << 2, x & 5, x | 5, simd.load_first(a, 0), simd.load_second(a, 0), simd.load_third(a, 0)
    for k in range(len(results)):
        store(out[k], 0, results[k])
    store(out[7], 0, simd.load_fourth(a, 0))
    store(out[8], 0, simd.load_record(a, 3))
    simd.prefetch(a, 2**40)
    store(floats, 0, simd.to_float(x))
    return simd.load_word(a.view(np.uint8), 5)


def test_bits_and_records(rng):
    a = rng.integers(-(2**31), 2**31, 4 * WIDTH, dtype=np.int32)
    out, floats, x = np.zeros((9, WIDTH), np.int32), np.zeros(WIDTH, np.float32), a[:WIDTH]
    assert on_integers(a, out, floats) == int.from_bytes(a.tobytes()[5:9], "little")
    assert_array_equal(out, [x >> 3, x << 2, x & 5, x | 5, *a.reshape(WIDTH, 4).T, np.pad(a[3:7], (0, 12))])
    assert_array_equal(floats, x.astype(np.float32))


@kernel
def sort(keys, m):
    sort_lanes(keys, m)


def test_the_network_sorts_every_length_and_stays_inside_its_array(rng):
    for m in [*range(1, 140), 255, 513, 1025, 9000]:
        keys = rng.integers(-m, m, (m + 9, WIDTH), dtype=np.int32)
        before = keys.copy()
        sort(keys.ravel(), m)
        assert_array_equal(keys[:m], np.sort(before[:m], axis=0))
        assert_array_equal(keys[m + 1 :], before[m + 1 :])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_aligned_arrays_start_on_a_cache_line(dtype):
    for size in range(1, 20):
        array = simd.aligned_zeros(size, dtype)
        assert (array.ctypes.data % 64, len(array)) == (0, size)
