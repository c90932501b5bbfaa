"""Ridge, the lasso and the elastic net, against their optimality conditions and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widefit as wf
from widefit._core.arrays import ranking
from widefit.models.linear.model import GridEdgeWarning
from widefit.tuning.curves import Curve
from widefit.tuning.splits import shuffled_folds

pytestmark = pytest.mark.filterwarnings(
    "error::sklearn.exceptions.ConvergenceWarning", "ignore::widefit.models.linear.model.GridEdgeWarning"
)


def spectra(rng, n, p, correlation):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X


def violation(X, y, coef, l1, l2, weights, scale):
    """The largest breach of the optimality conditions, with penalties on coef x scale."""
    residual = y - X @ coef
    gradient = X.T @ (weights * (residual - weights @ residual)) / scale - l2 * coef * scale
    return np.where(coef != 0, np.abs(gradient - l1 * np.sign(coef)), np.abs(gradient) - l1).max()


@given(
    st.integers(0, 10**6),
    st.sampled_from([(8, 3), (30, 30), (25, 900), (200, 20), (900, 500)]),
    st.sampled_from([0.0, 0.9, 0.998]),
    st.sampled_from([1.0, 0.9, 0.5, 0.01]),
    st.sampled_from([0.3, 1e-2, 1e-5]),
    st.booleans(),
)
def test_optimality_on_all_features(seed, shape, correlation, l1_ratio, alpha, standardize):
    rng = np.random.default_rng(seed)
    X = spectra(rng, *shape, correlation) * rng.uniform(0.3, 3, shape[1])
    y, weights, factor = (
        X[:, 0] - X[:, -1] + rng.standard_normal(shape[0]),
        rng.uniform(0.5, 2, shape[0]),
        rng.uniform(0.5, 2, shape[1]),
    )
    factor[1], weights = 0, weights / weights.sum()
    model = wf.ElasticNet(alpha, l1_ratio=l1_ratio, standardize=standardize, penalty_factor=factor).fit(X, y, weights)
    scale = np.sqrt(weights @ (X - weights @ X) ** 2) if standardize else 1.0
    assert (
        violation(X, y, model.coef_, alpha * l1_ratio * factor, alpha * (1 - l1_ratio) * factor, weights, scale)
        < 1e-6 * alpha + 1e-9
    )
    assert weights @ (y - model.predict(X)) == pytest.approx(0, abs=1e-9)
    assert model.dual_gap_ < 1e-7


@pytest.mark.parametrize("kind", ["spectra", "genotypes"])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.1])
def test_every_point_of_a_default_path_is_optimal(rng, kind, l1_ratio):
    X = spectra(rng, 40, 3000, 0.998) if kind == "spectra" else rng.binomial(2, 0.08, (14, 3000)) * 1.0
    X = X[:, X.std(axis=0) > 0]
    y = X[:, 100] - X[:, 110] + 0.01 * rng.standard_normal(len(X))
    model = wf.ElasticNetCV(l1_ratio=l1_ratio).fit(X, y)
    for alpha, coef in zip(model.alphas_, model.coef_path_):
        assert (
            violation(X, y, coef, alpha * l1_ratio, alpha * (1 - l1_ratio), np.full(len(y), 1 / len(y)), X.std(axis=0))
            < 1e-6 * alpha + 1e-10
        )
    assert model.coef_path_[-1].any()


@pytest.mark.parametrize(
    ("ours", "theirs", "alphas"),
    [
        (wf.RidgeCV, linear_model.Ridge(), [1e3, 10.0, 0.1]),
        (wf.LassoCV, linear_model.Lasso(tol=1e-12, max_iter=10**5), [1.0, 0.3, 0.05]),
        (
            lambda *a, **k: wf.ElasticNetCV(*a, l1_ratio=0.3, **k),
            linear_model.ElasticNet(l1_ratio=0.3, tol=1e-12, max_iter=10**5),
            [1.0, 0.3, 0.05],
        ),
    ],
)
@pytest.mark.parametrize("p", [8, 120])
def test_cross_validation_equals_a_pipeline_that_scales_inside_each_fold(ours, theirs, alphas, p, wide):
    X, y = wide[0][:, :p] ** 3, wide[1]
    pipeline = make_pipeline(StandardScaler(), theirs)
    search = GridSearchCV(
        pipeline, {f"{pipeline.steps[1][0]}__alpha": alphas}, cv=KFold(4), scoring="neg_mean_squared_error"
    ).fit(X, y)
    model = ours(alphas, cv=KFold(4)).fit(X, y)
    assert_allclose(model.cv_mean_, -search.cv_results_["mean_test_score"], rtol=1e-7)
    assert_allclose(model.predict(X), search.predict(X), atol=1e-6)


@pytest.mark.parametrize("p", [5, 18, 19, 20, 200])
@pytest.mark.parametrize("size", [1, 4])
def test_leave_one_out_equals_refits_at_fixed_scales(rng, p, size):
    X, y, groups = rng.standard_normal((20, p)), rng.standard_normal(20), np.arange(20) // size
    alphas, weights = [100.0, 1.0, 1e-5], rng.uniform(0.5, 2, 20)
    Z = X / np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    errors = np.empty((3, 20))
    for (k, alpha), group in ((pair, group) for pair in enumerate(alphas) for group in set(groups)):
        out = groups == group
        errors[k, out] = (
            linear_model.Ridge(alpha, solver="svd").fit(Z[~out], y[~out], weights[~out]).predict(Z[out]) - y[out]
        )
    model = wf.RidgeCV(alphas).fit(X, y, weights, groups if size > 1 else None)
    assert_allclose(model.cv_mean_, errors**2 @ weights / weights.sum(), rtol=1e-6)


def test_default_grids_reach_the_optimum(rng):
    X = rng.standard_normal((60, 5000))
    for model, y in ((wf.RidgeCV(), X[:, :5].sum(axis=1)), (wf.LassoCV(), X[:, 0] + 1e-4 * rng.standard_normal(60))):
        beyond = type(model)(np.geomspace(1e-7, 1e10, 200)).fit(X, y)
        assert model.fit(X, y).cv_mean_.min() <= beyond.cv_mean_.min() * 1.02


def test_a_users_grid_gets_a_note_at_its_edge(wide):
    with pytest.warns(GridEdgeWarning, match="smallest"):
        wf.LassoCV([1.0, 2.0, 3.0]).fit(*wide)


@pytest.mark.parametrize("tuned", [wf.RidgeCV, wf.LassoCV, wf.ElasticNetCV])
def test_one_se_rule_is_never_more_complex_whatever_the_order_of_the_grid(tuned, wide, rng):
    grid = np.geomspace(1e-3, 1e3, 40)
    chosen = {tuned(order, rule="1se").fit(*wide).alpha_ for order in (grid, grid[::-1], rng.permutation(grid))}
    assert len(chosen) == 1
    assert chosen.pop() > tuned(grid).fit(*wide).alpha_


def test_a_point_that_a_fold_did_not_reach_cannot_win():
    assert Curve.from_errors(np.array([[3.0, 2.0, 0.1], [3.0, 2.0, np.nan]])).choose("min") == 1


def test_folds_are_shuffled_seeded_and_keep_groups_whole(rng):
    groups = rng.integers(9, size=50)
    splits = shuffled_folds(50, 4, groups, 0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(50))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    assert np.ptp(shuffled_folds(50, 5, None, 0)[0][1]) > 20


@pytest.mark.parametrize("tuned", [wf.RidgeCV(), wf.LassoCV(), wf.ElasticNetCV(), wf.PLSCV()])
def test_replicates_give_no_skill_in_inner_folds(tuned, rng):
    groups = np.repeat(np.arange(30), 3)
    X, y = (
        rng.standard_normal((30, 300))[groups] + 0.01 * rng.standard_normal((90, 300)),
        rng.standard_normal(30)[groups],
    )
    assert tuned.fit(X, y, groups=groups).cv_mean_.min() > 0.6 * y.var() > tuned.fit(X, y).cv_mean_.min()


def test_twins_share_their_coefficient(wide):
    X, y = wide
    model, alone = wf.Lasso(0.1).fit(np.c_[X, -2 * X[:, 0]], y), wf.Lasso(0.1).fit(X, y)
    assert_allclose(model.coef_[[0, -1]], alone.coef_[0] * np.array([0.5, -0.25]))


def test_ties_in_a_ranking_do_not_follow_column_order_and_zeros_are_not_ranked():
    firsts = [ranking(np.array([0.5, 0.0, 0.5]), seed).tolist() for seed in range(40)]
    assert {tuple(order) for order in firsts} == {(0, 2), (2, 0)}


def test_relaxed_lasso_is_least_squares_on_the_lassos_features(wide):
    X, y = wide
    support = wf.Lasso(0.2).fit(X, y).support_
    assert_allclose(wf.Lasso(0.2, relax=True).fit(X, y).coef_[support], wf.OLS().fit(X[:, support], y).coef_)
    assert wf.LassoCV(relax=True).fit(X, y).support_.sum() < wf.LassoCV().fit(X, y).support_.sum()


@pytest.mark.parametrize("tuned", [wf.RidgeCV, wf.LassoCV])
def test_refining_finds_a_better_alpha_between_the_grid_points(tuned, rng):
    X = rng.standard_normal((40, 25))
    y, grid = X[:, :5].sum(axis=1) + rng.standard_normal(40), np.geomspace(1e-3, 1e3, 6)
    assert tuned(grid, refine=True).fit(X, y).cv_mean_.min() < tuned(grid).fit(X, y).cv_mean_.min()


def test_threads_change_nothing(wide):
    assert_allclose(wf.LassoCV(n_jobs=2).fit(*wide).coef_path_, wf.LassoCV().fit(*wide).coef_path_)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_single_precision_screening_misses_no_feature(rng, l1_ratio):
    """Near copies differ by less than single precision sees, and the units lie outside its range."""
    X = np.repeat(rng.standard_normal((50, 500)), 4, axis=1) + 1e-8 * rng.standard_normal((50, 2000))
    X[0, ::7] = 1e6
    y, units = X[:, 1] - X[:, 9] + rng.standard_normal(50), 10.0 ** rng.integers(-60, 60, 2000)
    model = wf.ElasticNetCV(30, l1_ratio=l1_ratio).fit(X * units, y)
    for alpha, coef in zip(model.alphas_, model.coef_path_ * units):
        penalties = alpha * l1_ratio, alpha * (1 - l1_ratio)
        assert violation(X, y, coef, *penalties, np.full(50, 1 / 50), X.std(axis=0)) < 3e-9 * alpha + 1e-11


@pytest.mark.parametrize("seed", range(12))
def test_walking_the_folds_one_by_one_to_save_memory_changes_nothing(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = spectra(rng, 30, 60, 0.9 * (seed % 2))
    y = X[:, 0] + 0.3 * rng.standard_cauchy(30)
    together = wf.LassoCV(cv=15).fit(X, y)
    monkeypatch.setattr("widefit.models.linear.nets.cross_validation._FREE_DOUBLES", 0)
    apart = wf.LassoCV(cv=15).fit(X, y)
    assert_allclose(apart.cv_mean_, together.cv_mean_, rtol=1e-8)
    assert_allclose(apart.coef_path_, together.coef_path_, atol=1e-8)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("l1_ratio", [1.0, 0.99])
def test_nearly_identical_features_converge_down_to_no_penalty(seed, l1_ratio):
    rng = np.random.default_rng(seed)
    n, p = [(12, 3), (70, 40), (12, 40), (70, 1500)][seed % 4]
    X = rng.standard_normal((n, p))[:, rng.integers(0, max(2, p // 3), p)]
    X += 10.0 ** -(5 + 2 * (seed // 4)) * rng.standard_normal((n, p))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(n)
    model = wf.ElasticNetCV([*np.geomspace(3, 1e-7, 40), 0], l1_ratio=l1_ratio, cv=3).fit(X, y)
    assert np.isfinite(model.cv_mean_).all()
    for alpha, coef in zip(model.alphas_[:30], model.coef_path_):
        penalties = alpha * l1_ratio, alpha * (1 - l1_ratio)
        assert violation(X, y, coef, *penalties, np.full(n, 1 / n), X.std(axis=0)) < 1e-6 * alpha + 1e-9


@pytest.mark.parametrize("shape", [(300, 3000), (2000, 200), (300, 300)])
@pytest.mark.parametrize("kind", ["independent", "spectra", "repeated rows", "low rank"])
@pytest.mark.parametrize("alpha", [0.0, 1e-3, 100.0])
def test_large_ridge_fits_agree_with_the_singular_value_decomposition(rng, shape, kind, alpha):
    X = spectra(rng, *shape, 0.99 * (kind == "spectra"))
    if kind == "repeated rows":
        X[:20] = X[20:40]
    if kind == "low rank":
        X = X[:, :7] @ rng.standard_normal((7, shape[1]))
    y = X[:, 0] + rng.standard_normal(len(X))
    U, singular, V = np.linalg.svd(StandardScaler().fit_transform(X), full_matrices=False)
    expected = (y @ U * (singular > 1e-9 * singular[0]) * singular / (singular**2 + alpha + 1e-300)) @ V
    found = wf.Ridge(alpha).fit(X, y).coef_ * X.std(axis=0)
    assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())
