"""Gaussian processes: the closed forms against direct solves, and the choice of view."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import rankdata
from sklearn.gaussian_process.kernels import Matern

from widefit import InputError
from widefit.matrix import as_matrix
from widefit.models import records
from widefit.models.kernels.estimators import GaussianProcess, GaussianProcessClassifier, GaussianProcessSurvival
from widefit.models.kernels.posterior import Regression, group_blocks
from widefit.models.kernels.process import KERNELS, covariance, distances
from widefit.models.kernels.views import WORDS, ViewChoice, view_choices


def _kriging(kernel, y, weights, noise, train, test):
    """The bordered system of a process with a flat prior on its constant."""
    ones = np.ones((len(train), 1))
    system = np.block([[kernel[np.ix_(train, train)] + np.diag(noise / weights[train]), ones], [ones.T, 0]])
    solved = np.linalg.solve(system, np.r_[y[train], 0])
    return kernel[np.ix_(test, train)] @ solved[:-1] + solved[-1]


@pytest.mark.parametrize("groups", [np.arange(24), np.r_[np.arange(12) // 3, 4, 5, 6 + np.arange(10) % 5]])
def test_held_out_predictions_equal_refits(rng, groups):
    X, y, weights = rng.standard_normal((24, 40)) + 3, rng.standard_normal(24), rng.uniform(0.2, 3, 24)
    regression = Regression(kernel := X @ X.T, weights)
    posterior = regression.posterior(y[:, None], group_blocks(groups), 0.3)
    noise, rows = 0.3 * regression.signal * weights.sum(), np.arange(24)
    assert_allclose(
        kernel @ posterior.dual[:, 0] + posterior.intercept, _kriging(kernel, y, weights, noise, rows, rows)
    )
    for group in np.unique(groups):
        test = groups == group
        assert_allclose(posterior.held_out[test, 0], _kriging(kernel, y, weights, noise, rows[~test], rows[test]))


def test_the_noise_is_the_posterior_mean_under_the_restricted_likelihood(rng):
    X = rng.standard_normal((60, 30))
    y = X @ rng.standard_normal(30) + 3 * rng.standard_normal(60)
    contrasts = np.linalg.svd(np.ones((1, 60)))[2][1:]
    kernel = contrasts @ X @ X.T @ contrasts.T
    kernel *= 60 / np.trace(kernel)

    def deviance(noise):
        total = kernel + noise * np.eye(59)
        return np.linalg.slogdet(total)[1] + 59 * np.log(y @ contrasts.T @ np.linalg.solve(total, contrasts @ y))

    noises = 1 / np.linspace(0.001, 0.999, 300) - 1
    deviances = np.array([deviance(noise) for noise in noises])
    expected = np.exp(np.average(np.log(noises), weights=np.exp((deviances.min() - deviances) / 2)))
    assert Regression(X @ X.T, np.ones(60)).expected_noise(y[:, None]) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("name", "peer"), [("local", Matern(1, nu=2.5)), ("rough", Matern(2, nu=0.5))])
def test_kernels_agree_with_scikit_learn(rng, name, peer):
    X = rng.standard_normal((70, 3))
    gram = X @ X.T
    assert_allclose(covariance(KERNELS[name], gram, distances(gram, gram.diagonal(), gram.diagonal())), peer(X))


def test_a_linear_process_on_markers_estimates_heritability(rng):
    markers = rng.binomial(2, rng.uniform(0.1, 0.5, 150), (380, 150)).astype(np.int8)
    merit = markers @ rng.standard_normal(150)
    y = merit + merit.std() * rng.standard_normal(380)
    model = GaussianProcess("linear", "values_unscaled", robust=False).fit(markers, y)
    assert model.components_.signal_share.item() == pytest.approx(0.5, abs=0.15)
    assert np.corrcoef(model.held_out_, merit)[0, 1] > 0.7


@pytest.mark.parametrize("transform", WORDS)
def test_a_view_treats_new_rows_as_it_did_the_training_rows(rng, transform):
    X = rng.gamma(1, size=(30, 25))
    view, gram = ViewChoice(transform, True).learn(as_matrix(X))
    one_by_one = np.vstack([view.of(as_matrix(row[None])) for row in X])
    assert_allclose(one_by_one @ one_by_one.T, gram, atol=1e-9)
    assert_allclose(one_by_one.std(axis=0), 1)


def test_ranks_follow_exact_ranks_and_keep_ties(rng):
    X = np.round(rng.standard_normal((96, 4)), 1)
    viewed = ViewChoice("ranks", True).learn(as_matrix(X))[0].of(as_matrix(X))
    for exact, found in zip(rankdata(X, axis=0).T, viewed.T):
        assert np.corrcoef(exact, found)[0, 1] > 0.995
        assert all(np.ptp(found[exact == rank]) == 0 for rank in exact)


def _spectra(rng, n):
    """Three peaks, under a random gain and baseline. The target is the share of the first."""
    peaks = np.exp(-(((np.arange(80) - np.array([[20], [35], [60]])) / 8) ** 2))
    amounts = rng.dirichlet([4, 4, 4], n)
    clean = amounts @ peaks + 0.001 * rng.standard_normal((n, 80))
    return clean * rng.lognormal(0, 0.5, (n, 1)) + rng.standard_normal((n, 1)), amounts[:, 0]


def test_views_are_offered_by_the_kind_of_table(rng):
    def offered(X):
        return {choice.transform for choice in view_choices(as_matrix(X), np.arange(len(X)), True, None)}

    spectra = _spectra(rng, 40)[0]
    assert "snv_slope" in offered(spectra)
    assert offered(rng.standard_normal((40, 80))) == {"values", "ranks"}
    assert offered(rng.integers(0, 3, (40, 80))) == {"values"}
    assert {"logs", "log_ratios"} <= offered(rng.poisson(rng.lognormal(0, 2, (40, 80))))


def test_scatter_is_corrected_without_being_asked(rng):
    X, y = _spectra(rng, 240)
    model = GaussianProcess().fit(X[:40], y[:40])
    plain = GaussianProcess(view="values").fit(X[:40], y[:40])
    assert "normalised spectra" in model.account()
    assert 1 - model.score(X[40:], y[40:]) < 0.1 * (1 - plain.score(X[40:], y[40:]))


def test_gross_errors_in_the_target_are_discounted(rng):
    X = rng.standard_normal((260, 8))
    y = X.sum(axis=1) + 0.1 * rng.standard_normal(260)
    y[:3] += [30, -25, 20]
    robust, plain = (GaussianProcess(robust=on).fit(X[:60], y[:60]).score(X[60:], y[60:]) for on in (True, False))
    assert 1 - robust < 0.2 * (1 - plain)


def test_importances_are_the_slopes_of_the_fit(rng):
    X = rng.standard_normal((30, 4))
    model = GaussianProcess(["linear", "local"], "values").fit(X, np.exp(X[:, 0] / 2) + 0.3 * X[:, 1])
    slopes = [(model.predict(X + 1e-5 * step) - model.predict(X - 1e-5 * step)) for step in np.eye(4)]
    expected = np.linalg.norm(slopes, axis=1) * X.std(axis=0)
    assert_allclose(model.feature_importances_, expected / expected.sum(), atol=1e-4)


def test_rows_of_zero_weight_change_nothing(rng):
    X, y = rng.standard_normal((40, 30)), rng.standard_normal(40)
    y += X[:, 0]
    X[30:] *= 1e3
    weighted = GaussianProcess().fit(X, y, sample_weight=np.arange(40) < 30)
    assert_allclose(weighted.predict(X), GaussianProcess().fit(X[:30], y[:30]).predict(X), atol=1e-9)
    assert np.isnan(weighted.held_out_[30:]).all()


def test_a_long_table_is_sampled_in_whole_groups(rng):
    groups = np.arange(2000) // 4
    X = rng.standard_normal((500, 5))[groups]
    y = X[:, 0] + rng.standard_normal(500)[groups]
    model = GaussianProcess(max_rows=202).fit(X, y, groups=groups)
    assert "200 of the 2,000 rows" in model.account()
    assert 0.8 < np.nanmean((model.held_out_ - y) ** 2) < 1.4


@pytest.mark.parametrize("estimator", [GaussianProcess, GaussianProcessClassifier, GaussianProcessSurvival])
def test_sparse_rows_are_saved_and_predict_as_dense_ones(rng, estimator):
    X = rng.poisson(0.5 * rng.lognormal(0, 1, (50, 30))).astype(float)
    level = np.log1p(X[:, :5]).sum(axis=1)
    y = {GaussianProcess: level, GaussianProcessClassifier: level > 2}.get(estimator, np.c_[9 - level, X[:, 9] < 2])
    arrays = {}
    record = records.rebuild(records.flatten(estimator().fit(sparse.csr_array(X), y).record(), "m", arrays), arrays)
    assert_allclose(record.predict(X), estimator().fit(X, y).record().predict(X), atol=1e-8)
    assert any(getattr(part, "holds_rows", False) for part in records.parts_of(record))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"kernel": "rbf"}, "kernel must be one of"), ({"view": []}, "view is empty"), ({"max_rows": 2}, "max_rows")],
)
def test_bad_parameters_are_named(wide, options, words):
    with pytest.raises(InputError, match=words):
        GaussianProcess(**options).fit(*wide)
