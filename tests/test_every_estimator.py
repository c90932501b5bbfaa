"""Properties that hold for every estimator."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import widefit as wf

pytestmark = pytest.mark.filterwarnings("ignore::widefit.models.linear.ols.RankWarning")
LINEAR = [
    wf.OLS(),
    wf.Ridge(),
    wf.RidgeCV(),
    wf.Lasso(0.05),
    wf.LassoCV(),
    wf.LassoCV(relax=True),
    wf.ElasticNet(0.05),
    wf.ElasticNetCV(),
    wf.BestSubset(),
    wf.Stepwise(direction="both"),
]
RANDOMISED = [
    wf.RandomForest(20),
    wf.RandomForestCV({"max_features": [0.5, 1.0]}, n_estimators=20),
    wf.SparseAdditive(effort=0.2),
    wf.BoostedRegressor(30),
    wf.GaussianProcess(),
    wf.AutoRegressor(["ridge", "lasso", ("forest", wf.RandomForest(20))], cv=3),
]
ALL = [*LINEAR, wf.RegressionTree(), wf.PLSCV(5), wf.SVRCV(3.0), *RANDOMISED]
EXACT_FOR_OTHERS = [wf.LogisticNet(), wf.LogisticNetCV(), wf.PoissonNet(), wf.PoissonNetCV(), wf.ClassificationTree()]
OTHERS = [
    wf.RandomForestClassifier(20),
    wf.BoostedClassifier(30),
    wf.BoostedPoisson(30),
    wf.PLSClassifierCV(5),
    wf.SVCCV(3.0),
    wf.GaussianProcessClassifier(),
    wf.AutoClassifier(["ridge", "lasso"]),
]
FOR_SURVIVAL = [wf.CoxNet(0.1), wf.CoxNetCV(), wf.SurvivalForest(20), wf.BoostedSurvival(30)]
FOR_SURVIVAL += [wf.GaussianProcessSurvival(), wf.AutoSurvival(["ridge", "lasso"])]
FIXED_ALPHA = wf.Lasso | wf.ElasticNet
every = pytest.mark.parametrize("estimator", ALL, ids=lambda estimator: type(estimator).__name__)


@pytest.mark.parametrize("estimator", ALL + EXACT_FOR_OTHERS + OTHERS, ids=lambda estimator: type(estimator).__name__)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_scikit_learns_checks(estimator):
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    expected = dict.fromkeys(checks, "A weight is no repeated row here.") if estimator in RANDOMISED + OTHERS else {}
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 40


@every
def test_units_and_offsets_of_features_change_nothing(estimator, wide, rng):
    X, y = wide
    scale = 10.0 ** rng.integers(-12, 12, X.shape[1])
    moved = (X + 1e4 * rng.standard_normal(X.shape[1])) * scale
    plain, other = clone(estimator).fit(X[:30], y[:30]), clone(estimator).fit(moved[:30], y[:30])
    assert_allclose(other.predict(moved), plain.predict(X), atol=1e-6)
    assert_allclose(other.feature_importances_, plain.feature_importances_, atol=1e-6)
    assert plain.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("estimator", EXACT_FOR_OTHERS + OTHERS + FOR_SURVIVAL, ids=lambda e: type(e).__name__)
def test_units_offsets_and_constants_change_nothing_for_other_families(estimator, wide, rng):
    X, y = wide
    X[:, 2:4] = 0.1, 1e6 + 0.1
    targets = {"classes": y > 0, "survival": np.c_[np.exp(-y / 3), rng.random(40) < 0.8]}
    y = targets.get(estimator.families[0], rng.poisson(np.exp(y / 4)))
    moved = (X + 1e3 * rng.standard_normal(120)) * 10.0 ** rng.integers(-12, 12, 120)
    plain, other = clone(estimator).fit(X[:30], y[:30]), clone(estimator).fit(moved[:30], y[:30])
    assert np.ptp(plain.record().predict(X), axis=0).max() > 0.05
    assert_allclose(other.record().predict(moved), plain.record().predict(X), atol=1e-4)
    assert_allclose(other.feature_importances_, plain.feature_importances_, atol=1e-4)
    assert not plain.feature_importances_[2:4].any()


@every
@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1e12, 0), (1, 1e7)])
def test_units_and_offset_of_the_target_change_nothing(estimator, wide, scale, offset):
    X, y = wide
    other = clone(estimator)
    if isinstance(estimator, FIXED_ALPHA):  # Their alpha is in the target's units.
        estimator = clone(estimator).set_params(**({"l1_ratio": 1.0} if isinstance(estimator, wf.ElasticNet) else {}))
        other = clone(estimator).set_params(alpha=estimator.alpha * scale)
    predicted = other.fit(X[:30], y[:30] * scale + offset).predict(X)
    assert_allclose((predicted - offset) / scale, clone(estimator).fit(X[:30], y[:30]).predict(X), atol=1e-4)


@every
def test_constant_columns_get_exactly_nothing(estimator, wide):
    X, y = wide
    X[:, 2:5] = 0.1, 1e6 + 0.1, 0.0
    model = clone(estimator).fit(X, y)
    assert not model.feature_importances_[2:5].any()
    assert not getattr(model, "coef_", np.zeros(5))[2:5].any()


@every
def test_constant_in_one_fold_or_everywhere_stays_finite(estimator, wide):
    X, y = wide
    X[1:, 5] = 0
    assert np.isfinite(clone(estimator).fit(X, np.r_[3.0, np.zeros(39)]).predict(X)).all()
    flat = clone(estimator).fit(X, np.full(40, 0.1))
    assert_allclose(flat.predict(X), 0.1)
    assert flat.feature_importances_.sum() == 0
    assert_allclose(clone(estimator).fit(np.ones((40, 3)), y).predict(np.ones((1, 3))), y.mean(), atol=0.3 * y.std())


@every
def test_the_type_of_the_input_changes_nothing_and_it_is_left_alone(estimator, rng, tmp_path):
    genotypes = rng.integers(0, 3, (30, 20), dtype=np.int8)
    y = genotypes[:, 0] + 0.3 * rng.standard_normal(30)
    np.save(tmp_path / "X.npy", genotypes.astype(float))
    expected, state = (
        clone(estimator).fit(genotypes.astype(float), y).predict(genotypes),
        pickle.dumps(np.random.get_state()),  # noqa: NPY002
    )
    for X in (
        genotypes,
        np.asfortranarray(genotypes, float),
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        pd.DataFrame(genotypes),
        pl.DataFrame(genotypes),
    ):
        assert_allclose(clone(estimator).fit(X, y).predict(X), expected, atol=1e-9)
        assert_array_equal(np.asarray(X), genotypes)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


@every
def test_reordered_columns_are_refused(estimator, frame):
    X = frame.drop(columns="y")
    with pytest.raises(ValueError, match="same order"):
        clone(estimator).fit(X, frame.y).predict(X.iloc[:, ::-1])


@pytest.mark.parametrize("estimator", [e for e in ALL if hasattr(e, "cv")], ids=lambda e: type(e).__name__)
def test_a_tuned_model_hardly_fits_pure_noise(estimator, rng):
    X, y = rng.standard_normal((1040, 100)), rng.standard_normal(1040)
    assert clone(estimator).fit(X[:40], y[:40]).score(X[40:], y[40:]) > -0.5


@every
def test_fitting_from_two_threads(estimator, wide):
    X, y = wide

    def predicted(target):
        return clone(estimator).fit(X, target).predict(X)

    with ThreadPoolExecutor(2) as pool:
        assert_allclose(list(pool.map(predicted, (y, y[::-1]))), [predicted(y), predicted(y[::-1])])


def _forest_score(seed):
    X = np.random.default_rng(seed).standard_normal((40, 10))
    return wf.RandomForest(600, n_jobs=2).fit(X, X[:, 0]).score(X, X[:, 0]) + wf.LassoCV().fit(X, X[:, 0]).score(
        X, X[:, 0]
    )


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fitting_in_a_forked_pool():
    expected = _forest_score(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_forest_score, [0]).get(60) == expected


@pytest.mark.parametrize(
    "estimator", [*LINEAR, wf.BestSubset(criterion="cv"), wf.RegressionTree()], ids=lambda e: type(e).__name__
)
def test_weights_equal_dropping_and_repeating_rows(estimator, wide, rng):
    X, y = wide
    weights, fold = rng.choice([0, 1, 3], 40), np.arange(40) % 4
    rows = np.repeat(np.arange(40), weights)

    def on(labels):
        splits = [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(4)]
        return clone(estimator).set_params(**({"cv": splits} if hasattr(estimator, "cv") else {}))

    weighted, repeated = on(fold).fit(X, y, sample_weight=weights), on(fold[rows]).fit(X[rows], y[rows])
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)
    assert_allclose(getattr(weighted, "alphas_", 0), getattr(repeated, "alphas_", 0), rtol=1e-6)


@pytest.mark.parametrize("estimator", LINEAR, ids=lambda estimator: type(estimator).__name__)
def test_zero_penalty_factors(estimator, wide):
    X, y = wide
    assert clone(estimator).set_params(penalty_factor=np.arange(120) != 7).fit(X, y).coef_[7] != 0
    free = clone(estimator).set_params(penalty_factor=np.zeros(6)).fit(X[:, :6], y)
    assert_allclose(np.r_[free.coef_, free.intercept_], np.linalg.lstsq(np.c_[X[:, :6], np.ones(40)], y)[0], atol=1e-9)


@pytest.mark.parametrize("estimator", LINEAR, ids=lambda estimator: type(estimator).__name__)
def test_ranking_is_by_absolute_standardised_effect(estimator, wide):
    X, y = wide
    ranked = wf.ranked_features(clone(estimator).fit(X[:, :10] * [1e6, 1e-6, *[1] * 8], -y))
    assert list(ranked.feature[:2]) == ["x0", "x1"]


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (wf.Ridge(-1), "alpha must be"),
        (wf.LassoCV(rule="2se"), "rule must be one of 'min', '1se'"),
        (wf.LassoCV([0.1, np.nan]), "alphas must"),
        (wf.LassoCV(cv="five"), "cv must be"),
        (wf.Lasso(penalty_factor=[1, 2]), "each of the 120 features"),
        (wf.RandomForest(max_features="half"), "max_features must"),
        (wf.RandomForestCV({"max_dept": [1]}), "Did you mean 'max_depth'"),
        (wf.BestSubset(size=50), "more than 40 samples"),
        (wf.SparseAdditive(covariates=["age"]), "'age'"),
    ],
)
def test_bad_parameters_are_named(estimator, words, wide):
    with pytest.raises(wf.InputError, match=words):
        estimator.fit(*wide)
