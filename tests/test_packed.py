"""Two-bit genotypes against the same table as floats, and PLINK filesets on disk."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import widefit as wf
from widefit.matrix import Packed, as_matrix
from widefit.tables import Reading, Roles, datasets_from_files


def packed(X, rng):
    """The spare bits of each variant's last byte are random."""
    codes = rng.integers(0, 4, (X.shape[1], -(-len(X) // 4) * 4), dtype=np.uint8)
    codes[:, : len(X)] = np.array([3, 2, 0, 1])[np.nan_to_num(X.T, nan=3).astype(int)]
    return Packed(codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6, len(X))


@given(st.integers(2, 40) | st.integers(1020, 1035), st.integers(1, 40), st.integers(0, 99))
def test_every_operation_agrees_with_floats(n, p, seed):
    rng = np.random.default_rng(seed)
    X = rng.binomial(2, rng.random(p) ** 2, (n, p)) * 1.0
    X[1:][rng.random((n - 1, p)) < 0.1] = np.nan
    rows, features, with_gaps = rng.integers(n, size=rng.integers(1, 2 * n)), rng.integers(p, size=5), packed(X, rng)
    assert_array_equal(with_gaps.dense(), X)
    assert_array_equal(with_gaps.subset(rows, features).dense(), X[np.ix_(rows, features)])
    assert_array_equal(with_gaps.observed(), as_matrix(X).observed())
    fill = np.nanmean(X, axis=0)
    matrix, X = as_matrix(with_gaps.filled(fill).stored()), np.where(np.isnan(X), fill, X)
    vectors, weights = rng.standard_normal((3, n)), rng.dirichlet(np.ones(n), 2)
    assert_array_equal(matrix.cells, X.round())
    assert_array_equal(matrix.range, [X.min(axis=0), X.max(axis=0)])
    assert_allclose(matrix.standard, [X.mean(axis=0), X.std(axis=0)], atol=1e-12)
    assert_allclose(matrix.moments(weights)[0], weights @ X, atol=1e-12)
    assert_allclose(matrix.products(vectors), vectors @ X, atol=1e-10)
    assert_allclose(matrix.single_products(vectors.astype(np.float32)) * matrix.lengths, vectors @ X, atol=1e-3)
    singles = matrix.standard_singles(features, np.empty((9, n), np.float32))
    assert_allclose(singles, as_matrix(X).standardised(features), atol=1e-5)
    both, plain = matrix.beside(vectors.T), np.c_[X, vectors.T]
    assert_array_equal(both.subset(rows).dense(), plain[rows])
    assert_allclose(both.products(vectors), vectors @ plain, atol=1e-10)
    assert_allclose(both.standard[1], plain.std(axis=0), atol=1e-12)


def test_codes_of_another_size_are_refused():
    with pytest.raises(ValueError, match="9 rows"):
        as_matrix((np.zeros((5, 2), np.uint8), np.array(9), np.zeros(5)))


@pytest.mark.parametrize("by_variant", [True, False])
def test_a_fileset_is_read_in_either_layout_and_stays_packed(by_variant, rng, tmp_path):
    X, path = rng.integers(0, 3, (31, 50)) * 1.0, tmp_path / "set.bed"
    X[rng.random(X.shape) < 0.05] = np.nan
    to_bed(path, X, {"pheno": rng.standard_normal(31)}, major="SNP" if by_variant else "individual")
    values = datasets_from_files(path, Reading(), Roles("PHENOTYPE"))[0].values
    assert_array_equal(values.dense(), X)
    assert values.nbytes == (8 * 50 if by_variant else 31 * 50)


@pytest.mark.parametrize("method", ["gblup", "auto", "forest"])
def test_a_fileset_gives_what_its_array_does(method, rng, tmp_path):
    X, path = rng.integers(0, 3, (60, 120), dtype=np.int8), tmp_path / "set.bed"
    y = (X[:, 0] + rng.standard_normal(60)).round(3)
    X[rng.random(X.shape) < 0.02] = -127
    to_bed(path, X, {"pheno": y})
    options = {"methods": method, "final": method, "folds": 3, "repeats": 1, "jobs": 1}
    mapped, plain = wf.compare_file(path, "PHENOTYPE", out=tmp_path / "run", **options), wf.compare(X, y, **options)
    assert_allclose(mapped.scores.mse, plain.scores.mse, rtol=1e-4)
    assert_allclose(mapped.associations.p_value, plain.associations.p_value, rtol=1e-3)
    assert_allclose(wf.load_model(tmp_path / "run" / "model.npz").predict(X), plain.model.predict(X), atol=1e-4)
    assert pd.read_csv(tmp_path / "run" / "heritability.csv").target[0] == "PHENOTYPE"
