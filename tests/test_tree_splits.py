"""The split kernel against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import rankdata

from widefit.matrix import as_matrix
from widefit.matrix.ranks import ranks_of
from widefit.models.trees.growing import Grower, Limits
from widefit.models.trees.nodes import Trees

FEATURES = {
    "continuous": lambda rng, shape: rng.standard_normal(shape),
    "genotypes": lambda rng, shape: rng.binomial(2, 0.2, shape) * 1.0,
    "few values": lambda rng, shape: np.minimum(rng.geometric(0.5, shape), rng.integers(1, 10, shape[1])) * -0.1,
    "many zeros": lambda rng, shape: np.maximum(rng.standard_normal(shape), 0),
    "correlated": lambda rng, shape: rng.standard_normal((shape[0], 1)) + 0.05 * rng.standard_normal(shape),
    "close together": lambda rng, shape: rng.integers(3, size=shape) + 1e-12 * rng.standard_normal(shape),
}
WEIGHTS = {
    "bootstrap": lambda rng, n: np.bincount(rng.integers(n, size=n), minlength=n) * 1.0,
    "large": lambda rng, n: rng.choice([0, 1, 2, 500.0], n),
    "fractional": lambda rng, n: rng.uniform(0.1, 3, n),
    "far apart": lambda rng, n: np.exp(rng.uniform(-7, 2, n)),
}


def gains(X, targets, weights, min_leaf):
    """Each feature's largest fall in the weighted sum of squares of rows x outputs, or -1 if it has no cut."""
    order, total = np.argsort(X, axis=0), weights.sum()
    moments = weights[:, None] * (targets - np.average(targets, axis=0, weights=weights))
    s, c = np.cumsum(moments[order], axis=0)[:-1], np.cumsum(weights[order], axis=0)[:-1]
    size = np.arange(1, len(X))[:, None]
    allowed = (np.diff(np.take_along_axis(X, order, 0), axis=0) > 0) & (size >= min_leaf) & (size <= len(X) - min_leaf)
    return np.where(allowed, (s**2).sum(axis=2) * total / (c * (total - c)), -1).max(axis=0, initial=-1)


def splitmix(key, branch):
    z = (key + (branch + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def drawn_features(key, p, count):
    pool = list(range(p))
    for t in range(count):
        other = t + ((splitmix(key, t + 2) >> 32) * (p - t) >> 32)
        pool[t], pool[other] = pool[other], pool[t]
    return pool[:count]


def check_tree(rng, shape, kind, classes, weighting, min_leaf, share, depth):
    (n, p), key = shape, int(rng.integers(2**62))
    X, weights = FEATURES[kind](rng, shape), WEIGHTS[weighting](rng, n)
    weights[0] = 1
    y = (X[:, 0] + rng.standard_t(2, n)).round(key % 4)
    targets = np.eye(classes)[(rankdata(y, "ordinal") - 1).astype(int) * classes // n] if classes else y[:, None]
    limits = Limits(max(1, int(share * p)), depth, 2, min_leaf, 0.0)
    grower = Grower(ranks_of(as_matrix(X)).with_rows(), limits, targets.shape[1])
    grown = grower.grow(
        1.0 * (targets.argmax(axis=1) if classes else y)[None, None], weights[None], np.array([key], np.uint64)
    )
    trees = Trees.from_grown(grown, X)
    pending = [(0, np.flatnonzero(weights), splitmix(key, 0), 0)]
    while pending:
        node, rows, key, level = pending.pop()
        assert trees.size[node] == len(rows)
        assert_allclose(grown.value[node], np.average(targets[rows], axis=0, weights=weights[rows]), atol=1e-9)
        if level == depth or not np.ptp(targets[rows], axis=0).any():
            assert trees.child[node] == node
            continue
        features = drawn_features(key, p, limits.max_features)
        found = gains(X[np.ix_(rows, features)], targets[rows], weights[rows], min_leaf)
        if found.max() < 0:  # The draw goes on to the first feature that has a cut.
            features = drawn_features(key, p, p)
            found = gains(X[np.ix_(rows, features)], targets[rows], weights[rows], min_leaf)
            found = found[: np.argmax(found >= 0) + 1]
        assert (trees.child[node] == node) == (found.max() < 0)
        if found.max() < 0:
            continue
        right = X[rows, trees.feature[node]] > trees.threshold[node]
        best = pytest.approx(found.max(), rel=1e-7, abs=1e-9)
        assert gains(right[:, None] * 1.0, targets[rows], weights[rows], min_leaf)[0] == best
        assert grown.decrease[node] * weights.sum() == best
        assert found[: features.index(trees.feature[node])].max(initial=-1) < found.max() * (1 - 1e-13) + 1e-20
        for side, part in enumerate([rows[~right], rows[right]]):
            pending.append((trees.child[node] + side, part, splitmix(key, side), level + 1))


@settings(max_examples=120)
@given(
    st.integers(0, 10**6),
    st.sampled_from([(12, 3), (40, 200), (150, 40), (700, 19)]),
    st.sampled_from(list(FEATURES)),
    st.sampled_from([0, 2, 3, 9]),
    st.sampled_from(list(WEIGHTS)),
    st.sampled_from([1, 2, 5]),
    st.sampled_from([0.3, 1.0]),
)
def test_every_split_is_the_first_best_of_its_draw(seed, shape, kind, classes, weighting, min_leaf, share):
    check_tree(np.random.default_rng(seed), shape, kind, classes, weighting, min_leaf, share, 7)


@pytest.mark.parametrize(
    ("kind", "classes"), [("continuous", 0), ("continuous", 4), ("genotypes", 2), ("genotypes", 3)]
)
def test_splits_of_a_table_that_is_read_in_memory_order(kind, classes, rng):
    check_tree(rng, (600, 4000), kind, classes, "bootstrap", 1, 0.1, 3)


@pytest.mark.parametrize("classes", [0, 5])
def test_splits_of_a_table_whose_codes_take_four_bytes(classes, rng):
    check_tree(rng, (45_000, 4), "continuous", classes, "bootstrap", 1, 1.0, 2)


@pytest.mark.parametrize("kind", FEATURES)
@pytest.mark.parametrize("n", [1, 2, 9, 65, 129, 1500])
def test_codes_keep_the_order_and_the_ties(kind, n, rng):
    X = FEATURES[kind](rng, (n, 19)) * 10.0 ** rng.integers(-60, 60, 19)
    ranks = ranks_of(as_matrix(X))
    assert_array_equal(rankdata(ranks.table().T, axis=0), rankdata(X, axis=0))
    assert_array_equal(ranks_of(as_matrix(sparse.csr_array(X))).table(), ranks.table())
    assert ranks.by_feature.row_step <= {"genotypes": 2, "few values": 8}.get(kind, 16)


@pytest.mark.parametrize("last_column", [[0, 1, 2], [0, 3, 70, 71, 0.5], np.arange(100) / 7])
@pytest.mark.parametrize("n", [5, 258, 8200])
def test_every_layout_holds_the_same_codes(n, last_column, rng):
    X = np.c_[rng.integers(3, size=(n, 270 if n < 1000 else 20)), rng.choice(last_column, n)]
    order, p = rng.permutation(n), X.shape[1]
    ranks = ranks_of(as_matrix(X)).with_rows().with_shadows(order)
    assert_array_equal(
        rankdata(ranks.table()[[0, p - 1, p, -1]].T, axis=0), rankdata(np.c_[X, X[order]][:, [0, p - 1, p, -1]], axis=0)
    )
    for codes in ranks.by_feature, ranks.by_row:
        bits = np.unpackbits(codes.data, bitorder="little")
        starts = np.arange(2 * p)[:, None] * codes.feature_step + np.arange(n) * codes.row_step
        assert_array_equal(sum(bits[starts + k].astype(int) << k for k in range(ranks.bits)), ranks.table())
