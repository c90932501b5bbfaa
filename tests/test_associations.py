"""Each feature by itself: against R, and where the textbook test would mislead."""

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression

from widefit.discovery.associations import associations
from widefit.families import Classes, Counts, Numeric, Survival


def table():
    """Three numbers, the last with gaps, a feature of three categories, two covariates, and a target of each family."""
    rng = np.random.default_rng(7)
    covariates = rng.standard_normal((60, 2))
    numbers = rng.standard_normal((60, 3)) * [1, 1e-3, 50] + [0, 5, 0] + covariates[:, :1] * [0.5, 0, 20]
    category = rng.choice(3, 60, p=[0.5, 0.25, 0.25])
    eta = 0.7 * numbers[:, 0] + 0.5 * covariates[:, 1] + 0.8 * (category == 2)
    numbers[::7, 2] = np.nan
    weights = rng.integers(1, 4, 60) * 1.0
    targets = {
        "numeric": eta + rng.standard_normal(60),
        "classes": (eta + rng.logistic(size=60) > 0).astype(int),
        "counts": rng.poisson(weights * np.exp(eta / 2) * rng.uniform(0.3, 1.7, 60)) / weights,
        "survival": np.column_stack([np.ceil(4 * rng.exponential(np.exp(-eta))), rng.random(60) < 0.7]),
    }
    return np.column_stack([numbers, np.eye(3)[category]]), covariates, weights, targets


# For each x, the estimate and its error in coef(summary(fit)). The categories are a factor, and their effect is that of
# the clearest level against the commonest.
#   lm(y ~ x + a + b, weights = w)                      glm(y ~ x + a + b, binomial, weights = w)
#   glm(count ~ x + a + b + offset(log(w)), quasipoisson)     coxph(Surv(time, event) ~ x + a + b, weights = w)
FROM_R = {
    "numeric": [
        [0.620292, 0.129604],
        [-212.485, 154.55],
        [0.00454942, 0.00405149],
        [0.806975, 0.376737],
    ],
    "classes": [
        [0.475856, 0.203814],
        [-154.549, 185.966],
        [0.00274013, 0.00460556],
        [-0.619972, 0.462819],
    ],
    "counts": [
        [0.266515, 0.099799],
        [-109.35, 107.856],
        [0.00210735, 0.0023188],
        [0.729316, 0.217363],
    ],
    "survival": [
        [0.763242, 0.12005],
        [-272.128, 104.981],
        [0.00650189, 0.0026031],
        [1.66184, 0.291997],
    ],
}


@pytest.mark.parametrize("family", [Numeric(), Classes(), Counts(), Survival()], ids=lambda family: family.name)
def test_effects_agree_with_r(family):
    X, covariates, weights, targets = table()
    sources = np.array([0, 1, 2, 3, 3, 3])
    result = associations(X, targets[family.name], family, covariates=covariates, weights=weights, sources=sources)
    assert list(result) == ["feature", "effect", "se", "p_value", "q_value"]
    np.testing.assert_allclose(result[["effect", "se"]], FROM_R[family.name], rtol=2e-3)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_units_of_the_target_and_weights_change_no_p_value(unit):
    X, _, _, targets = table()
    y = (targets["numeric"] + 1e4) * unit
    result = associations(X[:, :1], y, Numeric(), weights=np.full(60, unit))
    line = stats.linregress(X[:, 0], y)
    np.testing.assert_allclose(result.iloc[0, 1:3], [line.slope, line.stderr], rtol=1e-5)
    assert result.p_value[0] == pytest.approx(associations(X[:, :1], targets["numeric"], Numeric()).p_value[0], 1e-5)


def test_genotypes_and_sparse_matrices_equal_their_dense_form():
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.2, (80, 30)).astype(np.int8)
    y = (X[:, 0] + rng.standard_normal(80) > 0.5).astype(int)
    X[rng.random(X.shape) < 0.05] = -127
    dense = np.where(X == -127, np.nan, X)
    expected = associations(dense, y, Classes())
    assert expected.p_value.idxmin() == 0
    for compact in (X, sparse.csr_matrix(dense), sparse.csc_array(dense)):
        np.testing.assert_allclose(associations(compact, y, Classes()), expected)


@pytest.mark.parametrize("family", [Numeric(), Classes(), Counts(), Survival()], ids=lambda family: family.name)
def test_features_that_cannot_be_tested_have_no_numbers(family):
    X, covariates, _, targets = table()
    X = np.column_stack([X[:, 0], np.full(60, 1e6 + 0.1), np.full(60, np.nan), 3 * covariates[:, 0] + 1])
    result = associations(X, targets[family.name], family, covariates=covariates)
    assert result.iloc[1:, 1:].isna().all(axis=None)
    assert result.q_value[0] == result.p_value[0]


@pytest.mark.parametrize("family", [Classes(), Classes((0, 1, 2)), Survival()], ids=str)
def test_a_feature_that_separates_comes_first_with_a_finite_effect(family):
    X = np.random.default_rng(1).standard_normal((45, 20))
    order = X[:, 0].argsort().argsort()
    y = np.column_stack([45.0 - order, np.ones(45)]) if family.name == "survival" else order * len(family.labels) // 45
    best = associations(X, y, family).sort_values("p_value").iloc[0]
    assert best.feature == 0
    assert best.q_value < 1e-6
    assert 2 < abs(best.effect) < 30


@pytest.mark.parametrize("count", [4, 30])
@pytest.mark.parametrize("family", [Numeric(), Classes(), Classes((0, 1, 2)), Counts(), Survival()], ids=str)
def test_groups_that_differ_in_target_and_features_give_uniform_p_values(family, count):
    rng = np.random.default_rng(2)
    groups = rng.integers(count, size=180)
    X = rng.standard_normal((count, 600))[groups] + 0.6 * rng.standard_normal((180, 600))
    y = family.sample(1.5 * rng.standard_normal((count, family.outputs))[groups], rng)
    assert np.mean(associations(X, y, family).p_value < 0.05) > 0.15
    assert 0.01 < np.mean(associations(X, y, family, groups=groups).p_value < 0.05) < 0.085


def test_a_target_that_belongs_to_the_group_is_tested_on_the_groups_means():
    rng = np.random.default_rng(3)
    X, y = rng.standard_normal((8, 20, 1)), rng.standard_normal(8)
    result = associations(X.reshape(160, 1), y.repeat(20), Numeric(), groups=np.arange(8).repeat(20))
    np.testing.assert_allclose(result, associations(X.mean(axis=1), y, Numeric()))


def test_overdispersed_counts_with_unequal_exposures_give_uniform_p_values():
    rng = np.random.default_rng(4)
    exposure = 1e6 * rng.lognormal(0, 1, 300)
    X = rng.standard_normal((300, 200))
    rates = rng.poisson(5e-6 * exposure * rng.gamma(2, 0.5, (20, 300))) / exposure
    assert 0.03 < np.mean([associations(X, y, Counts(), weights=exposure).p_value < 0.05 for y in rates]) < 0.07


def test_a_feature_that_nearly_separates_has_the_error_that_its_likelihood_ratio_implies():
    y = np.arange(60) % 2
    x = 3 * y + np.random.default_rng(0).standard_normal(60)
    x[0] = np.sort(x[y == 1])[2]
    scaled = (x[:, None] - x.mean()) / x.std()
    chances = LogisticRegression(alpha=1e-12, tol=1e-10, max_iter=1000).fit(scaled, y).predict_proba(scaled)
    ratio = 2 * (np.log(chances[np.arange(60), y]).sum() + 60 * np.log(2))
    found = associations(x[:, None], y, Classes()).iloc[0]
    assert (found.effect / found.se) ** 2 == pytest.approx(ratio, rel=1e-3)


def test_finds_more_than_a_t_test_and_keeps_its_rate():
    y, shifted = np.arange(60) % 2, np.arange(5000) < 200
    X = np.random.default_rng(0).standard_normal((60, 5000)) + np.outer(y, shifted)
    found = associations(X, y, Classes()).q_value < 0.1
    by_t = stats.false_discovery_control(stats.ttest_ind(X[y == 0], X[y == 1]).pvalue) < 0.1
    assert found[shifted].sum() > by_t[shifted].sum()
    assert np.mean(~shifted[found]) < 0.13


def test_three_against_three_borrow_the_variance_of_features_with_a_like_mean():
    rng = np.random.default_rng(0)
    y, means, shifted = np.arange(6) % 2, rng.uniform(0, 10, 4000), np.arange(4000) < 200
    X = means + np.exp(-0.3 * means) * (rng.standard_normal((6, 4000)) + 4 * np.outer(y, shifted))
    result = associations(X, y, Classes())
    assert np.mean(result.q_value[shifted] < 0.1) > 0.85
    for part in (means < 3, means > 7):
        assert 0.03 < np.mean(result.p_value[part & ~shifted] < 0.05) < 0.07


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_feature_in_other_units_borrows_no_variance(unit):
    X, y = np.random.default_rng(0).standard_normal((20, 3000)), np.arange(20) % 2
    X[:, 0] = unit * (np.linspace(-1, 1, 20) + y / 2)
    expected = stats.ttest_ind(X[y == 0, 0], X[y == 1, 0]).pvalue
    assert associations(X, y, Classes()).p_value[0] == pytest.approx(expected, rel=0.05)


def skewed_and_sparse(rng):
    return rng.lognormal(0, 1.5, (80, 2000)) * (rng.random((80, 2000)) < 0.15), rng.lognormal(0, 1.5, 80), Numeric()


def noisy_small_class(rng):
    y = 1 * (np.arange(80) < 16)
    return (1 + y[:, None]) * rng.standard_normal((80, 2000)), y, Classes()


def rare_alleles_and_few_events(rng):
    return rng.binomial(2, 0.04, (80, 2000)), np.c_[rng.exponential(size=80), np.arange(80) < 8], Survival()


def overdispersed_counts(rng):
    return rng.lognormal(0, 1, (80, 2000)), 1.0 * rng.negative_binomial(0.5, 0.05, 80), Counts()


@pytest.mark.parametrize(
    "draw",
    [
        skewed_and_sparse,
        noisy_small_class,
        rare_alleles_and_few_events,
        overdispersed_counts,
    ],
)
def test_the_far_tail_is_right_when_nothing_matters(draw):
    rng = np.random.default_rng(0)
    p_values = np.concatenate([associations(*draw(rng)).p_value for _ in range(15)])
    assert np.mean(p_values < 0.05) > 0.01
    assert np.mean(p_values < 5e-4) < 8e-4


def test_noise_that_follows_the_features_seldom_gives_an_association():
    """The features are correlated, so a table's p-values stand or fall together, and it is tables that are counted."""
    rng, claims = np.random.default_rng(0), []
    for level in rng.standard_normal((100, 80)):
        X, y = level[:, None] + rng.standard_normal((80, 100)), np.exp(0.8 * level) * rng.standard_normal(80)
        claims.append(associations(X, y, Numeric()).q_value.min() < 0.1)
    assert np.mean(claims) <= 0.12


@pytest.mark.parametrize("rows", [48, 120])
def test_a_class_that_is_one_group_gives_no_association(rows):
    rng = np.random.default_rng(0)
    site = np.arange(rows) % 8
    y = np.where(site == 0, 2, rng.integers(2, size=rows))
    X = rng.standard_normal((rows, 200)) + rng.standard_normal((8, 200))[site]
    assert associations(X, y, Classes((0, 1, 2)), groups=site).q_value.to_numpy().min() > 0.1


def test_with_three_classes_an_effect_names_its_class():
    y = np.arange(90) % 3
    X = np.random.default_rng(0).standard_normal((90, 3)) + 2 * np.eye(3)[y][:, [2, 0, 1]]
    assert associations(X, y, Classes(("a", "b", "c")))["class"].tolist() == ["c", "a", "b"]


def test_one_huge_weight_leaves_the_slope_through_its_row():
    rng = np.random.default_rng(0)
    x, noise, weights = rng.standard_normal(50), rng.standard_normal(50), np.r_[1e9, np.ones(49)]
    found = associations(x[:, None], x + noise, Numeric(), weights=weights)
    assert found.effect[0] == pytest.approx(np.polyfit(x, x + noise, 1, w=np.sqrt(weights))[0], rel=1e-4)
    assert found.notna().all(axis=None)
