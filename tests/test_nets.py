"""The nets for classes, counts and survival: optimality, hard data, and every kind of storage."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.estimator_checks import check_estimator

import widefit as wf

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha", "error::sklearn.exceptions.ConvergenceWarning")
NETS = {
    "two classes": (wf.LogisticNet, wf.LogisticNetCV),
    "four classes": (wf.LogisticNet, wf.LogisticNetCV),
    "counts": (wf.PoissonNet, wf.PoissonNetCV),
    "survival": (wf.CoxNet, wf.CoxNetCV),
}
every_target = pytest.mark.parametrize("kind", NETS)


def target(kind, X, rng):
    signal = X[:, 0] - X[:, 1]
    eta = (signal - signal.mean()) / signal.std()
    if kind == "counts":
        return rng.poisson(np.exp(1 + eta / 2))
    if kind == "survival":
        return np.c_[rng.exponential(np.exp(-eta)), rng.random(len(X)) < 0.7]
    noisy = eta + rng.normal(0, 0.7, len(X))
    return noisy.argsort().argsort() * {"two classes": 2, "four classes": 4}[kind] // len(X)


def residuals(kind, y, eta):
    """The derivative of the log-likelihood by eta, at the best intercepts, from its definition."""
    if kind == "survival":
        at_risk = y[:, 0] >= y[:, :1]
        return (y[:, 1] - y[:, 1] @ softmax(np.where(at_risk, eta[:, 0], -np.inf), axis=1))[:, None]
    if kind == "counts":
        return y[:, None] - y.sum() * softmax(eta, axis=0)
    indicators, outputs = np.eye(y.max() + 1)[y], eta.shape[1]
    eta = np.c_[np.zeros(len(y)), eta] if outputs == 1 else eta.copy()
    for _ in range(100):
        probability = softmax(eta, axis=1)
        hessian = np.diag(probability.sum(axis=0)) - probability.T @ probability
        step = np.linalg.lstsq(hessian, (indicators - probability).sum(axis=0), 1e-10)[0]
        eta += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-11:
            break
    return (indicators - softmax(eta, axis=1))[:, -outputs:]


def violation(kind, X, y, coef, alpha, l1_ratio):
    """Of the optimality conditions on all features, over the size of the penalty's derivative."""
    centred, coef = X - X.mean(axis=0), np.atleast_2d(coef)
    beta = coef * X.std(axis=0)
    slope = residuals(kind, y, centred @ coef.T).T @ centred / X.std(axis=0) / len(X) - alpha * (1 - l1_ratio) * beta
    excess = np.where(beta == 0, np.abs(slope) - alpha * l1_ratio, np.abs(slope - alpha * l1_ratio * np.sign(beta)))
    return excess.max() / (alpha * (l1_ratio + (1 - l1_ratio) * np.abs(beta).max()))


@every_target
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3, 0.0])
@pytest.mark.parametrize("shape", ["wide", "spectra", "tall"])
def test_a_default_path_is_optimal_on_all_features(kind, l1_ratio, shape, rng):
    X = rng.standard_normal({"wide": (50, 1500), "spectra": (40, 150), "tall": (200, 12)}[shape])
    X = X.cumsum(axis=1) + 30 * X[:, :1] if shape == "spectra" else X
    y = target(kind, X, rng)
    model = NETS[kind][1](l1_ratio=l1_ratio, cv=3).fit(X, y)
    assert model.coef_path_[-1].any()
    assert violation(kind, X, y, model.coef_, model.alpha_, l1_ratio) < 1e-6
    for coef, alpha in zip(model.coef_path_[::-7], model.alphas_[::-7]):
        assert violation(kind, X, y, coef, alpha, l1_ratio) < 1e-3


@every_target
@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
def test_held_out_predictions_are_those_of_refits(kind, l1_ratio, rng):
    X = rng.standard_normal((48, 1400))
    y, fold = target(kind, X, rng), np.arange(48) % 3
    fixed, tuned = NETS[kind]
    model = tuned([0.15], l1_ratio=l1_ratio, cv=PredefinedSplit(fold)).fit(X, y)
    refit = fixed(0.15, l1_ratio=l1_ratio).fit(X[fold != 0], y[fold != 0])
    assert_allclose(model.held_out_[fold == 0], refit.record().predict(X[fold == 0]), rtol=0.01, atol=0.01)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("kind", ["two classes", "four classes"])
def test_separable_classes_converge(kind, l1_ratio, rng):
    y = np.arange(40) % (2 if kind == "two classes" else 4)
    X = rng.standard_normal((40, 60))
    X[np.arange(40), y] += 12
    model = wf.LogisticNet(1e-6, l1_ratio=l1_ratio).fit(X, y)
    assert violation(kind, X, y, model.coef_, 1e-6, l1_ratio) < 1e-4
    for other in (wf.LogisticNetCV(l1_ratio=l1_ratio), wf.LogisticNet(penalty_factor=np.arange(60) > 3)):
        assert_array_equal(other.fit(X, y).predict(X), y)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
@pytest.mark.parametrize("members", [1, 3])
def test_a_class_with_fewer_members_than_folds(members, l1_ratio, rng):
    y = np.repeat([0, 1, 2], [20, 20, members])
    X = rng.standard_normal((len(y), 100))
    X[np.arange(len(y)), y] += 6
    model = wf.LogisticNetCV(l1_ratio=l1_ratio).fit(X, y)
    assert model.cv_mean_.min() < 0.9 * model.cv_mean_[0]
    assert np.mean(model.held_out_.argmax(axis=1) == y) > 0.7
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("events", [2, 4])
def test_folds_with_few_events_or_none_give_the_cross_validated_partial_likelihood(events, rng):
    X, time, fold = rng.standard_normal((40, 30)), rng.permutation(40) + 1.0, np.arange(40) % 5
    y = np.c_[time, np.arange(40) < events]

    def deviance(rows, coef):
        risk, (time, event) = X[rows] @ coef, y[rows].T
        return -2 * sum(risk[i] - np.log(np.exp(risk[time >= time[i]]).sum()) for i in np.flatnonzero(event))

    added = 0.0
    for train in (fold != k for k in range(5)):
        coef = wf.CoxNet(0.04).fit(X[train], y[train]).coef_
        added += deviance(fold >= 0, coef) - deviance(train, coef)
    assert wf.CoxNetCV([0.04], cv=PredefinedSplit(fold)).fit(X, y).cv_mean_[0] == pytest.approx(added / 40, rel=3e-3)
    assert np.isfinite(wf.CoxNetCV().fit(X, y).predict_survival(X, [10])).all()


@every_target
@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
def test_weights_equal_dropping_and_repeating_rows(kind, l1_ratio, rng):
    X, weights, fold = rng.standard_normal((48, 150)), rng.choice([0, 1, 3], 48), np.arange(48) % 3
    y, rows = target(kind, X, rng), np.repeat(np.arange(48), weights)
    X[weights == 0] *= 1e4
    model = NETS[kind][1](np.geomspace(0.5, 0.1, 5), l1_ratio=l1_ratio)
    model.set_params(**{"ties": "breslow"} if kind == "survival" else {})  # To Efron's method, repeats are ties.
    weighted = clone(model).set_params(cv=PredefinedSplit(fold)).fit(X, y, weights)
    repeated = model.set_params(cv=PredefinedSplit(fold[rows])).fit(X[rows], y[rows])
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-7)
    assert_allclose(weighted.cv_mean_, repeated.cv_mean_, rtol=2e-3)


@every_target
@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
def test_penalty_factors_free_exclude_and_must_match_the_features(kind, l1_ratio, rng):
    X = rng.standard_normal((60, 80))
    y, (fixed, tuned) = target(kind, X, rng), NETS[kind]
    factors = np.r_[np.inf, 0, np.ones(78)]
    model = fixed(1e9, l1_ratio=l1_ratio, penalty_factor=factors).fit(X, y)
    assert_allclose(model.record().predict(X), fixed(0).fit(X[:, 1:2], y).record().predict(X[:, 1:2]), atol=1e-6)
    assert not tuned(l1_ratio=l1_ratio, penalty_factor=factors).fit(X, y).coef_path_[..., 0].any()
    with pytest.raises(wf.InputError, match="each of the 80 features"):
        tuned(l1_ratio=l1_ratio, penalty_factor=factors[1:]).fit(X, y)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("kind", [*NETS, "numeric"])
def test_sparse_and_int8_give_the_dense_fit(kind, l1_ratio, rng):
    X = rng.binomial(2, 0.15, (60, 1200)).astype(np.int8)
    X[:, 5:7] = 0, 2
    y = target("counts" if kind == "numeric" else kind, X, rng)
    tuned = NETS[kind][1] if kind in NETS else wf.ElasticNetCV
    model = tuned(np.geomspace(0.4, 0.1, 4), l1_ratio=l1_ratio, cv=3)
    model = wf.RidgeCV() if (kind, l1_ratio) == ("numeric", 0) else model
    dense = clone(model).fit(X * 1.0, y)
    for compact in (X, sparse.csr_array(X)):
        model.fit(compact, y)
        assert_allclose(model.cv_mean_, dense.cv_mean_, rtol=2e-3)
        assert_allclose(model.coef_path_, dense.coef_path_, atol=1e-4)
        assert_allclose(model.record().predict(compact), dense.record().predict(X * 1.0), atol=1e-6)


@every_target
def test_units_offsets_constant_columns_and_threads_change_nothing(kind, rng):
    X = rng.standard_normal((50, 1400))
    X[:, 9] = 0.1
    y, moved = target(kind, X, rng), (X + 1e4 * rng.standard_normal(1400)) * 10.0 ** rng.integers(-12, 12, 1400)
    model = NETS[kind][1](np.geomspace(0.3, 0.1, 4))
    plain, other = clone(model).fit(X, y), clone(model).fit(moved, y)
    assert_allclose(other.record().predict(moved), plain.record().predict(X), atol=1e-6)
    assert not other.coef_[..., 9].any()
    assert_array_equal(model.set_params(n_jobs=2).fit(X, y).cv_mean_, plain.cv_mean_)


def test_an_exposure_in_other_units_changes_only_the_rate(rng):
    X, exposure = rng.standard_normal((50, 20)), rng.uniform(1, 9, 50)
    y = rng.poisson(exposure * np.exp(X[:, 0] / 2))
    days, years = (wf.PoissonNetCV().fit(X, y, exposure=exposure * unit) for unit in (365, 1))
    assert_allclose(days.predict(X, 365 * exposure), years.predict(X, exposure), rtol=1e-6)
    assert years.predict(X, exposure).sum() == pytest.approx(y.sum())
    with pytest.raises(wf.InputError, match="above 0"):
        years.fit(X, y, exposure=exposure - 2)


def _as_survival(y):
    times = np.asarray(y)
    return y if y is None or times.shape[1:] == (2,) else np.c_[np.abs(times.astype(float)), np.ones(len(times))]


class _OneColumn:
    """scikit-learn's checks know no survival target, so their y is taken for uncensored times."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, _as_survival(y), sample_weight)

    def score(self, X, y):
        return super().score(X, _as_survival(y))


class Cox(_OneColumn, wf.CoxNet):
    pass


class CoxCV(_OneColumn, wf.CoxNetCV):
    pass


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:Casting complex")
@pytest.mark.parametrize("model", [Cox(ties="breslow"), CoxCV(ties="breslow")], ids=["fixed", "tuned"])
def test_cox_passes_scikit_learns_checks(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model)) > 40


@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
@pytest.mark.parametrize("tuned", [wf.ElasticNetCV, wf.LogisticNetCV])
def test_a_large_sparse_matrix_gets_the_dense_fit_from_the_looser_solver(tuned, l1_ratio, rng, monkeypatch):
    monkeypatch.setattr("widefit.models.linear.nets.newton.generalised._LARGEST_SMALL_SPARSE", 0)
    X = rng.exponential(size=(120, 700)) * (rng.random((120, 700)) < 0.2)
    y = target("two classes", X, rng) if tuned is wf.LogisticNetCV else 50 + X[:, 0] - X[:, 1] + rng.normal(0, 0.5, 120)
    weights, factors = rng.uniform(0.5, 2, 120), np.r_[1, 0, np.inf, np.ones(697)]
    model = tuned(np.geomspace(0.2, 0.02, 12), l1_ratio=l1_ratio, penalty_factor=factors, cv=3)
    dense, compact = (clone(model).fit(form, y, weights) for form in (X, sparse.csc_array(X)))
    assert_allclose(compact.cv_mean_, dense.cv_mean_, rtol=1e-2)
    assert_allclose(compact.coef_path_, dense.coef_path_, atol=5e-3)
    assert_allclose(compact.record().predict(X), dense.record().predict(X), atol=1e-7)
    assert_allclose(compact.held_out_, dense.held_out_, atol=0.02)


@pytest.mark.parametrize("model", [wf.RidgeCV(), wf.LassoCV(), wf.LogisticNetCV()], ids=lambda m: type(m).__name__)
def test_compact_input_is_never_made_dense(model, rng, monkeypatch):
    X = (rng.random((400, 25_000), np.float32) < 0.05).astype(np.int8)
    y = X[:, :3].any(axis=1) ^ (rng.random(400) < 0.2)
    monkeypatch.setattr("widefit.models.linear.model._MOST_CELLS_KEPT", 0)
    for compact in (X, sparse.csc_array(X)):
        clone(model).fit(compact[:, :1000], y)
        tracemalloc.start()
        clone(model).fit(compact, y).predict(compact)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 7 * X.size  # A dense copy alone would take 8 bytes a cell.
