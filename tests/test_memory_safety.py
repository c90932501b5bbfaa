"""The checked build, kernels that fill buffers, and random cases of every estimator."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widefit as wf
from widefit._core import simd
from widefit._core.jit import helper, kernel
from widefit.models.linear.nets.newton.state import Newton
from widefit.models.linear.products import first_to_vanish
from widefit.tables.formats.text.scanning import Strings, scan

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
CASES = runpy.run_path(str(BENCHMARKS / "fuzz_cases.py"))
checked = pytest.mark.skipif(os.environ.get("WIDEFIT_BOUNDSCHECK") != "1", reason="needs the checked build")
READ, WRITE, COLUMN, START, STOP, LOAD, STORE, WORD, RECORDS, SORT = range(10)


@helper
def element(array, at):
    return array[at]


@kernel
def touch(array, table, way, at):
    if way == WRITE:
        array[at] = 0
    elif way == COLUMN:
        return table[0, at]
    elif way in (START, STOP):
        return len(array[at:]) if way == START else len(array[:at])
    elif way == LOAD:
        return simd.highest(simd.load(array, at))
    elif way == STORE:
        simd.store(array, at, simd.zeros_for(array))
    elif way == WORD:
        return np.int64(simd.load_word(array.view(np.uint8), at))
    elif way == RECORDS:
        return simd.highest(simd.load_first(array, at))
    elif way == SORT:
        simd.sort_eight(array, at, at + 4, 1, 99)
    return element(array, at) if way == READ else 0


@checked
@pytest.mark.parametrize(
    ("way", "last"),
    {
        READ: 127,
        WRITE: 127,
        COLUMN: 63,
        START: 128,
        STOP: 128,
        LOAD: 112,
        STORE: 112,
        WORD: 508,
        RECORDS: 64,
        SORT: 0,
    }.items(),
)
def test_the_checked_build_stops_one_step_outside_an_array(way, last):
    space = np.arange(384, 0, -1, dtype=np.int32)
    array = space[128:256]
    for at in (-1, last + 1):
        with pytest.raises(IndexError, match=r"out of bounds in .*\.(touch|element)"):
            touch(array, array.reshape(2, 64), way, at)
    assert_array_equal(space, np.arange(384, 0, -1))
    for at in (0, last):
        touch(array, array.reshape(2, 64), way, at)


def test_the_scanner_checks_its_own_room():
    def scanned(text, numbers, strings):
        data = np.frombuffer(text, np.uint8)
        return scan(data, ord(","), ord("."), np.zeros(2, bool), np.empty(numbers), *[Strings.for_block(strings)] * 2)

    assert scanned(b"1,word\n", 7, 7) == 2
    for arguments, words in (((b"1,2", 7, 7), "newline"), ((b"1,2\n", 1, 7), "room"), ((b"1,word\n", 7, 3), "room")):
        with pytest.raises(IndexError, match=words):
            scanned(*arguments)


def smooth(rng):
    X = rng.standard_normal((30, 700)).cumsum(1).cumsum(1)
    return X, X[:, 350] > np.median(X[:, 350])


def all_shifted(rng):
    y = np.arange(40) % 2
    return rng.standard_normal((40, 20000)) + y[:, None] * rng.standard_normal(20000), y


def assert_optimal(model, X, y, l1_ratio):
    """The optimality conditions of a two-class net on standardised columns."""
    residual, beta = y - model.predict_proba(X)[:, 1], model.coef_.ravel() * X.std(axis=0)
    gradient = residual @ (X - X.mean(axis=0)) / X.std(axis=0) / len(y) / model.alpha_ - (1 - l1_ratio) * beta
    assert beta.any()
    assert abs(residual.mean()) < 1e-8
    assert_allclose(gradient[beta != 0], l1_ratio * np.sign(beta[beta != 0]), atol=1e-5)
    assert np.abs(gradient).max() < l1_ratio + 1e-5


@pytest.mark.parametrize("table", [smooth, all_shifted])
def test_an_active_set_that_outgrows_its_factor_reaches_the_optimum(table, rng):
    X, y = table(rng)
    assert_optimal(wf.LogisticNetCV(l1_ratio=0.5).fit(X, y), X, y, 0.5)


@pytest.mark.filterwarnings("error")
def test_a_factor_grows_from_any_size(rng, monkeypatch):
    X = rng.standard_normal((60, 200)).cumsum(1)
    y = X[:, 50] - X[:, 150] + 3 * rng.standard_normal(60) > 0
    roomy, capacities, grown = wf.LogisticNetCV(l1_ratio=0.5).fit(X, y), [], Newton.grown
    monkeypatch.setattr("widefit.models.linear.nets.newton.generalised.LARGEST_FACTOR", 12)
    monkeypatch.setattr(Newton, "grown", lambda state: capacities.append(state.capacity) or grown(state))
    tight = wf.LogisticNetCV(l1_ratio=0.5).fit(X, y)
    assert len(set(capacities)) > 1
    assert_optimal(tight, X, y, 0.5)
    assert_allclose(tight.cv_mean_, roomy.cv_mean_, rtol=1e-2)


@pytest.mark.filterwarnings("error")
def test_a_lasso_on_hundreds_of_copies_of_a_column_reaches_the_optimum():
    rng = np.random.default_rng(9)  # On these, a diagonal preconditioner stalls.
    columns = rng.binomial(2, 0.3, (35, 3))
    X = columns[:, rng.integers(3, size=1000)] * 10.0 ** rng.integers(-3, 3, 1000)
    y = columns[:, 0] + 0.5 * rng.standard_normal(35) > 0.6
    model = wf.LogisticNetCV(cv=3).fit(X, y)
    assert_optimal(model, X, y, 1)
    assert model.alpha_ == pytest.approx(wf.LogisticNetCV(cv=3).fit(columns, y).alpha_)


@kernel
def longest_step(beta, direction, sign, scratch):
    return first_to_vanish(beta, direction, sign, scratch, 1.0)[0]


def test_a_coefficient_that_rounding_has_taken_past_zero_goes_no_further():
    """It would double at each step, and hundreds of copies of a column would make the fit diverge."""
    assert longest_step(np.array([-1e-17, 0.5]), -np.ones(2), np.ones(2), np.empty(2)) == 0


def test_a_large_elastic_net_on_smooth_columns_reaches_the_optimum(rng):
    """Ten times as many features are active as its factor first has room for."""
    X = rng.standard_normal((13, 600)).cumsum(1).cumsum(1)
    y = rng.poisson(1000 * np.exp(X[:, 300] / X[:, 300].std()))
    model = wf.PoissonNet(0.01, l1_ratio=0.01).fit(X, y)
    beta = model.coef_ * X.std(axis=0)
    gradient = (y - model.predict(X)) @ (X - X.mean(axis=0)) / X.std(axis=0) / len(y) / 0.01 - 0.99 * beta
    assert_allclose(gradient[beta != 0], 0.01 * np.sign(beta[beta != 0]), atol=1e-4)


@checked
def test_the_two_builds_agree():
    """On kernels that are quick to compile. They use indices, slices and vectors."""
    script = """
import numpy as np, scipy.sparse
from widefit.matrix import as_matrix
X = np.random.default_rng(0).poisson(0.5, (21, 9)) / 7
matrix = as_matrix(scipy.sparse.csc_array(X))
found = np.vstack([*matrix.moments(np.full((1, 21), 1 / 21)), matrix.single_products(X.T.astype(np.float32))])
"""
    here, command = {}, [sys.executable, "-c", script + "print(*found.ravel().tolist())"]
    exec(script, here)
    there = subprocess.run(command, env=os.environ | {"WIDEFIT_BOUNDSCHECK": "0"}, capture_output=True, check=True)
    assert_allclose(np.array(there.stdout.split(), float), here["found"].ravel(), rtol=1e-6)


@checked
@pytest.mark.parametrize("first", range(len(CASES["SUBJECTS"])), ids=CASES["SUBJECTS"])
def test_random_cases_stay_inside_their_arrays_and_give_possible_answers(first):
    step = len(CASES["SUBJECTS"])
    assert "passed" in [CASES["check"](seed, {}, scale=0.3) for seed in range(first, 4 * step, step)]
