import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, rankdata

import widefit as wf
from widefit.matrix import as_matrix
from widefit.models.additive.features import ScreenedFeatures
from widefit.models.additive.likelihood import Background, DensePart, TermsFit, dense_log_likelihoods
from widefit.models.additive.shapes import BROAD_SURFACE, CURVE, LINE, PARABOLA, SHAPES
from widefit.models.additive.space import Space
from widefit.models.additive.terms import Terms


def error(model, X, truth):
    return np.mean((model.predict(X) - truth) ** 2)


class Small:
    """Fifteen rows, with the likelihood worked out on their full covariance."""

    def __init__(self, rng, p):
        X = rng.standard_normal((15, p))
        self.y = X[:, 0] + rng.standard_normal(15)
        self.features = ScreenedFeatures(as_matrix(X), np.zeros(0, int))
        self.target = self.features.target(self.y, np.ones(15), np.ones((1, 15)))
        self.kernel = ((X - X.mean(axis=0)) / X.var(axis=0)) @ (X - X.mean(axis=0)).T / p
        self.bases = rng.standard_normal((4, 15))
        self.inflation = rng.uniform(1, 4, 15)
        self.background = Background(self.target, self.inflation, DensePart(0, 2.0))

    def fit(self, background):
        return TermsFit(background, self.bases, background.solve(self.bases))

    def covariance(self, inflation, strength, *more):
        return np.diag(inflation) + strength * self.kernel + sum(B.T @ B for B in (self.bases, *more))

    def log_likelihood(self, *parts):
        contrasts = np.diff(np.eye(15), axis=0)
        covariance, y = contrasts @ self.covariance(*parts) @ contrasts.T, contrasts @ self.y
        return multivariate_normal(cov=y @ np.linalg.solve(covariance, y) / 14 * covariance).logpdf(y)


@pytest.mark.parametrize("p", [6, 30])
def test_likelihoods_equal_those_of_the_full_covariance(p, rng):
    small, ones = Small(rng, p), np.ones(15)
    plain = small.fit(Background(small.target, ones, DensePart(0, 5.0))).log_likelihood
    expected = small.log_likelihood(small.inflation, 2) - small.log_likelihood(ones, 5)
    assert small.fit(small.background).log_likelihood - plain == pytest.approx(expected)
    both = dense_log_likelihoods(small.target, small.y, small.bases, np.outer([0, 5], small.target.spectra[0]))
    assert both[1] - both[0] == pytest.approx(small.log_likelihood(ones, 5) - small.log_likelihood(ones, 0))


@pytest.mark.parametrize("shape", [LINE, PARABOLA, CURVE, BROAD_SURFACE])
def test_a_term_is_drawn_as_often_as_its_exact_posterior_odds_say(shape, rng):
    small = Small(rng, 30)
    space, fit = Space(small.features, small.target), small.fit(small.background)
    site = (shape, 0, int(shape == BROAD_SURFACE))
    term = space.draw(fit, [site], [50.0], None, rng)
    unit = term.basis / np.sqrt(space.sizes[0, term.size])
    assert unit.var(axis=1).sum() == pytest.approx(1)
    gains = [small.log_likelihood(small.inflation, 2, np.sqrt(size) * unit) for size in space.sizes[0]]
    odds = np.array(gains) - small.log_likelihood(small.inflation, 2) + space.sizes[1]
    assert term.odds == pytest.approx(odds[term.size])
    even = -np.log(np.exp(odds).sum())
    assert np.mean([space.draw(fit, [site], [even], None, rng) is None for _ in range(1000)]) == pytest.approx(
        0.5, abs=0.05
    )


def test_a_blind_fit_predicts_like_a_fit_to_the_other_rows(rng):
    small = Small(rng, 30)
    blind = small.background.without(np.arange(4))
    covariance = small.covariance(small.inflation, 2) + 1e7
    expected = covariance[:4, 4:] @ np.linalg.solve(covariance[4:, 4:], small.y[4:])
    assert_allclose((small.y - small.fit(blind).gradient / blind.weights)[:4], expected, atol=1e-5)


def test_the_screen_sees_midranks(rng):
    X = np.c_[rng.standard_cauchy(48), rng.integers(3, size=48), np.ones(48), -rng.lognormal(size=48)]
    features = ScreenedFeatures(as_matrix(X), np.zeros(0, int))
    assert features.columns.tolist() == [0, 1, 3]
    assert np.array_equal(features.bins, (rankdata(X[:, [0, 1, 3]], axis=0).T - 0.5) // 2)
    assert_allclose(features.scores.std(axis=1), 1, atol=1e-5)


def test_saved_shapes_keep_the_meaning_that_they_had_in_format_1():
    """The expected values come from release 0.1.1."""
    expected = [
        *(
            44.3333333333,
            110.4468246550,
            13.6745749557,
            -0.7359741258,
            -1.9436590147,
            7.7168549706,
            32.1651127218,
            18.0,
        ),
        *(63.4766489822, 16.2761871548, 14.4862022777, 0.0267769569, -31.9760673251, 30.2605688488, 2.5837235925),
        *(78.4575673239, -4.1040794960),
    ]
    X = np.c_[np.linspace(-4, 5, 7), 3 * np.cos(np.arange(7))]
    for code, value in enumerate(expected):
        width = SHAPES[code].width
        model = Terms.linear(as_matrix(X).range, np.zeros(2))._replace(
            columns=np.arange(2),
            scales=np.array([[0.1, 1.2, -2, 2.5, -2, 0.8, 1.1, 0.6], [0, 1, -2, 2, 0, 1e-4, 0, 1e-4]]),
            layout=np.array([[code, 0, 1, 0, width]]),
            settings=np.array([{8: [0.0, 0.0], 9: [2.0, 1.0]}.get(code, [0.7, 0.4])]),
            centres=np.zeros(width),
            coefficients=np.cos(np.arange(width))[None],
            limits=np.array([-1e9, 1e9]),
        )
        assert model.predict(X) @ np.arange(1, 8) == pytest.approx(value, abs=1e-8)


def test_it_finds_and_names_a_line_a_curve_a_step_and_a_pure_interaction(rng):
    X = pd.DataFrame(rng.standard_normal((650, 400))).add_prefix("g")
    truth = X.g0 + 1.5 * np.sin(3 * X.g1) + 2 * (X.g2 > 0.3) + X.g3 * X.g4
    y = truth + 0.3 * rng.standard_normal(650)
    model = wf.SparseAdditive().fit(X[:150], y[:150])
    likely = model.terms_.query("effect > 0.2 and probability > 0.5")
    assert dict(zip(likely.term, likely.kind)) == {"g0": "line", "g1": "curve", "g2": "step", "g3 x g4": "interaction"}
    assert model.support_.nonzero()[0].tolist() == [0, 1, 2, 3, 4]
    assert error(model, X[150:], truth[150:]) < 0.1
    low, high = model.predict_interval(X[150:]).T
    assert 0.82 < np.mean((low < y[150:]) & (y[150:] < high)) < 0.96
    axes = {ax.get_title().split(" (")[0]: ax for ax in wf.plots.plot_terms(model).axes}
    x, drawn = axes["g1"].lines[0].get_data()
    assert np.std(drawn - 1.5 * np.sin(3 * x)) < 0.2
    ax = Figure().add_subplot()
    assert wf.plots.plot_terms(model, term="g1", ax=ax) is ax.figure
    assert_allclose(ax.lines[0].get_ydata(), drawn)


@pytest.mark.parametrize("kind", ["skewed", "genotypes", "correlated"])
def test_other_features(kind, rng):
    X = rng.standard_normal((400, 200))
    X = {"skewed": np.exp(X), "genotypes": (X > 0) + 1.0 * (X > 1), "correlated": X + 1.5 * X[:, -1:]}[kind]
    truth = np.log1p(np.abs(X[:, 0])) + np.abs(np.tanh(X[:, 1] - 1))
    model = wf.SparseAdditive().fit(X[:100], truth[:100] + 0.1 * rng.standard_normal(100))
    assert model.support_[:2].all()
    assert error(model, X[100:], truth[100:]) < 0.05 * truth.var()


def test_outliers_in_the_target_do_little_harm(rng):
    X = rng.standard_normal((300, 200))
    truth = X[:, 0] + np.abs(X[:, 1])
    y = truth[:100] + 0.2 * rng.standard_normal(100) + np.r_[1e4, -50, 30, 20, np.zeros(96)]
    assert error(wf.SparseAdditive().fit(X[:100], y), X[100:], truth[100:]) < 0.05


def test_it_does_not_explode_outside_the_training_range(rng):
    X = rng.standard_normal((80, 10))
    y = np.exp(X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * rng.standard_normal(80)
    assert np.abs(wf.SparseAdditive().fit(X, y).predict(X * 1e6)).max() < 3 * np.ptp(y)


def test_dense_signals_are_left_to_the_ridge_part(rng):
    X = rng.standard_normal((500, 20)) @ rng.standard_normal((20, 300)) + 3 * rng.standard_normal((500, 300))
    truth = X @ rng.standard_normal(300)
    y = truth[:100] + 0.3 * truth.std() * rng.standard_normal(100)
    model = wf.SparseAdditive().fit(X[:100], y)
    assert model.terms_.kind[0] == "dense"
    assert error(model, X[100:], truth[100:]) < 1.15 * error(wf.RidgeCV().fit(X[:100], y), X[100:], truth[100:])


def test_covariates_are_always_in(frame):
    model = wf.SparseAdditive(covariates=["g5", "g0"]).fit(frame.drop(columns="y"), frame.y)
    assert set(model.terms_.term[model.terms_.kind == "covariate"]) == {"g0", "g5"}
    assert model.model_.slopes[0] == pytest.approx(2, abs=0.2)
    assert model.support_[[0, 1, 5]].all()


@pytest.mark.parametrize("case", ["normal", "heavy", "replicates"])
def test_noise_rarely_selects_anything(case, rng):
    groups, selections = np.repeat(np.arange(40), 3 if case == "replicates" else 1), 0
    for _ in range(10):
        X = rng.standard_normal((40, 100))[groups] + 0.05 * rng.standard_normal((len(groups), 100))
        y = rng.standard_t(2 if case == "heavy" else 100, 40)[groups]
        selections += wf.SparseAdditive().fit(X, y, groups=groups).support_.any()
    assert selections <= 1


@pytest.mark.parametrize("copies", [1, 3])
def test_held_out_predictions_of_noise_have_no_skill(copies, rng):
    groups, ratios = np.repeat(np.arange(50), copies), []
    for _ in range(10):
        X, y = rng.standard_normal((50, 300))[groups], rng.standard_normal(50)[groups]
        ratios.append(np.mean((wf.SparseAdditive().fit(X, y, groups=groups).held_out_ - y) ** 2) / y.var())
    assert 0.98 < np.mean(ratios) < 1.3


def test_held_out_error_is_near_the_error_on_new_rows(rng):
    ratios = []
    for _ in range(6):
        X = rng.standard_normal((500, 100))
        y = X[:, 0] + 2 * (X[:, 1] > 0) + np.sin(2 * X[:, 2]) + 0.6 * rng.standard_normal(500)
        model = wf.SparseAdditive().fit(X[:100], y[:100])
        ratios.append(np.mean((model.held_out_ - y[:100]) ** 2) / error(model, X[100:], y[100:]))
    assert 0.85 < np.mean(ratios) < 1.35


def test_rows_of_zero_weight_are_left_out(wide):
    X, y = wide
    model = wf.SparseAdditive().fit(X, y, sample_weight=np.arange(40) < 30)
    assert_allclose(model.predict(X), wf.SparseAdditive().fit(X[:30], y[:30]).predict(X))
    assert np.array_equal(np.isnan(model.held_out_), np.arange(40) >= 30)
