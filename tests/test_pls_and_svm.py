import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from widefit.families import Classes
from widefit.matrix import as_matrix
from widefit.models.calibration import calibrate
from widefit.models.kernels.svm import SVCCV, SVRCV
from widefit.models.pls import PLSCV, PLSClassifierCV
from widefit.models.records import flatten, rebuild
from widefit.tuning.workspace import Workspace

CLASSIFIERS = [PLSClassifierCV(4), SVCCV(3.0, (0.1, 1.0))]


def clusters(rng, n, p, classes):
    y = np.arange(n) % classes
    return rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((classes, p))[y], y


@pytest.mark.parametrize("p", [12, 90])
def test_pls_scores_are_scikit_learns(p, rng):
    X, y = clusters(rng, 45, p, 3)
    model, scaled = PLSClassifierCV(4).fit(X, y), StandardScaler().fit_transform(X)
    peer = PLSRegression(model.n_components_, scale=False, tol=1e-14).fit(scaled, np.eye(3)[y])
    assert_allclose(X @ model.coef_.T + model.intercept_, peer.predict(scaled), atol=1e-4)
    explained = np.sum(peer.x_scores_**2, axis=0) * np.sum(peer.y_loadings_**2, axis=0)
    assert_allclose(model.vip_**2, p * peer.x_weights_**2 @ explained / explained.sum(), atol=1e-3)


def test_svm_scores_are_scikit_learns(rng):
    X, y = clusters(rng, 40, 30, 2)
    scaled = StandardScaler().fit_transform(X)
    expected = SVC(C=0.5, tol=1e-8).fit(scaled, y).decision_function(scaled)
    assert_allclose(SVCCV(0.5, 1.0).fit(X, y).record().parts[0].predict(X), expected, atol=1e-5)


def test_calibration_is_logistic_regression_on_smoothed_labels(rng):
    y = rng.integers(2, size=50)
    scores = (y + rng.standard_normal(50))[:, None]
    case = (50 * y + 0.5) / 51
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(
        np.r_[scores, scores], np.repeat([0, 1], 50), np.r_[1 - case, case]
    )
    assert_allclose(calibrate(Classes(), y, scores, np.ones(50)).of(scores), peer.predict_proba(scores), atol=1e-4)
    assert calibrate(Classes(), y, -scores, np.ones(50)).slope == 0


def test_calibration_of_many_classes_minimises_the_smoothed_log_loss(rng):
    family, y = Classes(tuple(range(5))), np.arange(60) % 4
    scores = np.eye(5)[y] + 0.25 * rng.standard_normal((60, 5))
    wanted = (60 * np.eye(5)[y] + 0.2) / 61
    best = minimize(lambda at: -(wanted * log_softmax(at[0] * scores + at[1:], axis=1)).sum(), np.zeros(6)).x
    expected = softmax(best[0] * scores + best[1:], axis=1)
    assert_allclose(calibrate(family, y, scores, np.ones(60)).of(scores), expected, atol=1e-3)


def test_a_support_vector_machine_says_that_it_holds_training_rows_and_pls_does_not(wide):
    assert SVRCV(3.0, 1.0).fit(*wide).record().holds_rows
    assert not hasattr(PLSCV(3).fit(*wide).record(), "holds_rows")


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_classes_with_no_row_or_one_have_a_column_and_the_record_is_saved(estimator, rng):
    X, y = clusters(rng, 260, 60, 2)
    y[0] = 3
    model = Workspace(as_matrix(X[:60]), y[:60], Classes((0, 1, 2, 3)), np.ones(60)).fit(estimator)
    arrays = {}
    chances = rebuild(flatten(model.record(), "m", arrays), arrays).predict(X[60:])
    assert np.mean(chances.argmax(axis=1) == y[60:]) > 0.9
    assert 0 < chances[:, 2:].mean() < 0.05
    assert_allclose(model.held_out_.sum(axis=1), 1)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, PLSCV(4), SVRCV(3.0, 1.0)])
def test_held_out_predictions_of_replicated_noise_have_no_skill(estimator, rng):
    groups = np.repeat(np.arange(40), 3)
    X, y = rng.standard_normal((40, 200))[groups], groups % 2
    held_out = estimator.fit(X, y, groups=groups).held_out_.reshape(120, -1)[:, -1]
    assert np.mean((held_out - y) ** 2) > 0.2


@pytest.mark.parametrize("estimator", [PLSClassifierCV(4), SVCCV(3.0, 1.0), PLSCV(4), SVRCV(3.0, 1.0)])
def test_weights_equal_dropping_and_repeating_rows(estimator, rng):
    X, y = clusters(rng, 48, 70, 3)
    weights, fold = rng.choice([0, 1, 3], 48), np.arange(48) % 4
    rows = np.repeat(np.arange(48), weights)

    def predictions(rows, weights):
        splits = [(np.flatnonzero(fold[rows] != k), np.flatnonzero(fold[rows] == k)) for k in range(4)]
        return (
            type(estimator)(**estimator.get_params() | {"cv": splits})
            .fit(X[rows], y[rows], weights)
            .record()
            .predict(X)
        )

    assert_allclose(predictions(np.arange(48), 10.0 * weights), predictions(rows, None), atol=1e-5)
