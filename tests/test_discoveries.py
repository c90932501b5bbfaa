"""Sets of features: the sampler against enumeration, planted signals, and tables that tempt a false finding."""

from itertools import combinations
from math import factorial

import numpy as np
import pytest
from scipy import sparse
from scipy.signal import lfilter
from scipy.stats import nbinom

from widefit._core.errors import InputError
from widefit.discovery import chains as sampling
from widefit.discovery.nuisance import Nuisance
from widefit.discovery.posterior import Candidates
from widefit.discovery.samples import AnalysisRows
from widefit.discovery.selection import CredibleSet, select
from widefit.discovery.sets import find_sets
from widefit.discovery.targets import latent_regressions
from widefit.discovery.terms import PLAIN, keys_of
from widefit.families import Classes, Counts, Numeric, Survival


def sets_of(result):
    return sorted(map(sorted, result.table.features))


def test_the_sampler_visits_models_as_often_as_enumeration_with_full_covariances_says(rng):
    rows, columns = 40, 5
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    groups, weights, age = np.arange(rows) // 4, rng.uniform(0.5, 2, rows), rng.standard_normal((rows, 1))
    y = 0.5 * X[:, 0] + age[:, 0] + 0.7 * rng.standard_normal(10)[groups] + rng.standard_normal(rows)
    samples = AnalysisRows.of(X, y, age, groups, weights, None)
    (regression,) = latent_regressions(samples, Numeric())
    candidates = Candidates.spread_over(samples)
    factors = candidates.factors()
    nuisance = Nuisance(samples, regression, factors)
    chains = sampling.Chains(nuisance, regression.scales[0], sampling.Prior(samples.sources, rows, 1), rng)
    keys = keys_of(PLAIN, np.arange(columns))
    slots = chains.run(candidates.shortlist, keys, 6000).slots

    lines = candidates.shortlist.terms(keys).astype(float)
    free = np.linalg.svd(np.column_stack([np.ones(rows), age]))[0][:, 2:]
    target = free.T @ regression.scales[0].lower
    models = [list(model) for size in range(columns + 1) for model in combinations(range(columns), size)]
    posterior = np.zeros(len(models))
    for place, model in enumerate(models):
        of_size = 0.3 / 0.45**3 * nbinom.pmf(len(model) - 1, 3, 0.45) if model else 1
        prior = of_size * factorial(len(model)) * 0.1 ** len(model)
        for size in range(len(model)):
            prior *= (2 + size) / (3 + size)
        for setting in nuisance.settings:
            noise = np.diag(weights.mean() / weights) + setting.group_variance * (groups == groups[:, None])
            noise += setting.background * factors @ factors.T
            covariances = free.T @ (noise + chains.slabs[:, None, None] * (lines[model].T @ lines[model])) @ free
            squares = np.linalg.solve(covariances, target) @ target
            logs = chains.slab_priors - np.linalg.slogdet(covariances)[1] / 2 - (rows - 1) / 2 * np.log(squares)
            chance = {0: 0.5, 0.15: 0.26, 0.5: 0.21, 1.5: 0.012}[setting.background]
            posterior[place] += prior * chance * np.exp(logs).sum()
    expected = [posterior[[j in model for model in models]].sum() / posterior.sum() for j in range(columns)]
    assert 0.15 < max(expected) < 0.95
    np.testing.assert_allclose([(slots == j).any(axis=1).mean() for j in range(columns)], expected, atol=0.015)


def test_shapes_and_effects_are_in_the_users_units(rng):
    X = rng.standard_normal((250, 300))
    y = X[:, 0] - 2 * (X[:, 1] > 0) + X[:, 2] * X[:, 3] + 2 * np.abs(X[:, 4]) + 0.5 * rng.standard_normal(250)
    result = find_sets(X * 1e-4 + 7, 100 * y + 1e6, Numeric())
    table = result.table.join(result.details).set_index("lead").sort_index()
    assert list(table["shape"]) == ["line", "step", "interaction", "interaction", "curve"]
    np.testing.assert_allclose(table.effect[:4], [1e6, -200, 1e10, 1e10], rtol=0.12)
    assert (table.low < table.effect).all() and (table.effect < table.high).all() and table.effect[4] > 0
    assert list(table.partner) == [-1, -1, 3, 2, -1]
    assert table.cut[1] == pytest.approx(7, abs=3e-5)
    assert result.inclusion[:5].min() > 0.99 and result.inclusion[5:].max() < 0.6


@pytest.mark.parametrize("family", [Numeric(), Classes(), Counts(), Survival()], ids=lambda family: family.name)
def test_twins_share_a_set_and_effects_are_on_the_scale_of_the_link(family, rng):
    X = rng.standard_normal((400, 100))
    X[:, 9] = X[:, 0]
    X[:, 8] = X[:, 1] + 0.8 * rng.standard_normal(400)
    y = family.sample(X[:, :1] - X[:, 1:2], rng)
    result = find_sets(X, y, family)
    assert sets_of(result) == [[0, 9], [1]]
    np.testing.assert_allclose(result.table.effect.sort_values(), [-1, 1], atol=0.3)


def test_a_rate_ratio_has_the_error_that_the_negative_binomial_gives(rng):
    X, exposure = rng.standard_normal((400, 30)), rng.lognormal(0, 0.5, 400)
    means = 5 * exposure * np.exp(1.5 * X[:, 0])
    counts = rng.poisson(means * rng.gamma(2, 0.5, 400))
    (row,) = find_sets(X, counts / exposure, Counts(), weights=exposure).table.itertuples()
    design = np.column_stack([np.ones(400), X[:, 0]])
    error = np.sqrt(np.linalg.inv(design.T * (means / (1 + means / 2)) @ design)[1, 1])
    assert row.high - row.effect == pytest.approx(1.96 * error, rel=0.2)
    assert row.effect == pytest.approx(1.5, abs=3 * error)


def test_each_of_several_classes_may_have_its_own_feature(rng):
    y = np.arange(120) % 3
    X = rng.standard_normal((120, 60))
    X[:, 0] += 2.5 * (y == 0)
    X[:, 1] -= 2.5 * (y == 2)
    result = find_sets(X, y, Classes(("a", "b", "c", "absent")))
    table = result.table.join(result.details).sort_values("lead")
    assert list(zip(table.lead, table.label, np.sign(table.effect))) == [(0, 0, 1), (1, 2, -1)]


def test_a_category_counts_once_and_many_categories_hide_no_number(rng):
    marker, codes = rng.lognormal(size=200), rng.integers(8, size=(200, 12))
    X = np.column_stack([marker, np.eye(8)[codes].reshape(200, -1)])
    y = 3 * marker + 4 * (codes[:, 2] == 1) - 3 * (codes[:, 2] == 5) + rng.standard_normal(200)
    result = find_sets(X, y, Numeric(), sources=np.r_[0, np.arange(1, 13).repeat(8)])
    assert sets_of(result) == [[0], [3]] and len(result.inclusion) == 13


def test_genotypes_past_the_shortlist_are_found_in_every_storage_and_left_as_they_were(rng):
    X = rng.binomial(2, 0.25, (120, 9000)).astype(np.int8)
    y = 2.0 * X[:, 5] - 2.0 * X[:, 8999] + rng.standard_normal(120)
    X[rng.random(X.shape) < 0.01] = -127
    X.flags.writeable = False
    result = find_sets(X, y, Numeric())
    assert sets_of(result) == [[5], [8999]]
    assert find_sets(sparse.csr_array(np.where(X == -127, np.nan, X)), y, Numeric()).table.equals(result.table)


def test_a_skewed_target_with_a_gross_error_loses_nothing(rng):
    X = rng.standard_normal((120, 300))
    y = np.exp(X[:, 0] + X[:, 1] + 0.6 * rng.standard_normal(120))
    y[3] = 1e7
    assert sets_of(find_sets(X, y, Numeric())) == [[0], [1]]


def test_a_row_in_other_units_and_a_wild_cell_change_no_effect(rng):
    X = rng.standard_normal((70, 40))
    y = 2 * X[:, 0] - 2 * X[:, 1] + 0.5 * rng.standard_normal(70)
    X[5] *= 25
    X[9, 1] = 999
    table = find_sets(X, y, Numeric()).table.sort_values("lead")
    assert list(table.features) == [[0], [1]] and list(table["shape"]) == ["line", "line"]
    np.testing.assert_allclose(table.effect, [2, -2], atol=0.2)


def test_a_shifted_batch_of_failed_calls_hides_nothing_and_is_no_finding(rng):
    X = rng.integers(3, size=(48, 12)).astype(float)
    y = 2 * X[:, 0] + rng.choice([-15, 15]) * (np.arange(48) < 12) + 0.5 * rng.standard_normal(48)
    X[:12, 5] = np.nan
    result = find_sets(X, y, Numeric())
    assert sets_of(result) == [[0]] and result.table.effect[0] == pytest.approx(2, abs=0.3)


def test_a_pure_interaction_is_found_past_the_shortlist(rng):
    X = rng.standard_normal((300, 12_000), dtype=np.float32)
    y = X[:, 1] * X[:, 11_001] + 0.5 * rng.standard_normal(300)
    result = find_sets(X, y, Numeric())
    assert sets_of(result) == [[1], [11_001]] and set(result.table["shape"]) == {"interaction"}


@pytest.mark.parametrize("precisions", [False, True])
def test_uneven_weights_find_a_signal_and_nothing_in_noise(precisions, rng):
    found = []
    for effect in [0] * 8 + [2]:
        X, weights = rng.standard_normal((80, 300)), rng.lognormal(0, 1.5, 80)
        y = effect * X[:, 0] + rng.standard_normal(80) / (np.sqrt(weights) if precisions else 1)
        found.append(sets_of(find_sets(X, y, Numeric(), weights=weights)))
    assert found == [[]] * 8 + [[[0]]]


def test_rows_without_weight_are_left_out(rng):
    X = rng.standard_normal((90, 50))
    y = np.r_[2 * X[:60, 0], 50 * X[60:, 1]] + rng.standard_normal(90)
    result = find_sets(X, y, Numeric(), weights=1.0 * (np.arange(90) < 60))
    assert sets_of(result) == [[0]] and result.table.equals(find_sets(X[:60], y[:60], Numeric()).table)


def tempting(case, rng):
    """A table in which no feature matters, and what must be passed with it."""
    X, y, groups = rng.standard_normal((120, 200)), rng.standard_normal(120), np.arange(120) // 10
    if case == "covariate":
        age = rng.standard_normal((120, 1))
        X[:, :3] += 3 * age
        y += 2 * age[:, 0]
        X[y > 0.5, 1] = np.nan
        return X, y, {"covariates": age}
    if case in ("groups", "group only"):
        X = 0.2 * X + rng.standard_normal((12, 200))[groups]
        return X, 0.2 * y * (case == "groups") + rng.standard_normal(12)[groups], {"groups": groups}
    if case == "gaps":
        X[np.abs(y) < 0.8, :100] = np.nan
    if case == "extreme sample":
        X[0] *= 8
        y[0] = 15
    return X, rng.standard_t(1.5, 120) if case == "heavy tails" else y, {}


@pytest.mark.parametrize(
    "case", ["noise", "covariate", "groups", "group only", "gaps", "extreme sample", "heavy tails"]
)
def test_nothing_is_found_where_nothing_matters(case, rng):
    for _ in range(3):
        X, y, extras = tempting(case, rng)
        result = find_sets(X, y, Numeric(), **extras)
        assert result.table.empty


def test_the_false_discovery_rate_holds_beside_unequal_effects(rng):
    """Among skewed features in correlated runs, with fewer and with more effects than the prior expects."""
    false, found = [], 0
    for effects in (1, 5, 20) * 6:
        X = np.exp(0.5 * lfilter([1], [1, -0.8], 0.6 * rng.standard_normal((120, 300))))
        planted = rng.choice(300, effects, replace=False)
        signal = X[:, planted] @ (rng.exponential(size=effects) * rng.choice([-1, 1], effects))
        sets = find_sets(X, signal + 0.6 * signal.std() * rng.standard_normal(120), Numeric()).table.features
        false.append(np.mean([set(members).isdisjoint(planted) for members in sets]) if len(sets) else 0)
        found += len(sets)
    assert found > 30
    assert np.mean(false) <= 0.1


@pytest.mark.parametrize("family", [Numeric(), Classes(), Counts(), Survival()], ids=lambda family: family.name)
def test_tables_with_nothing_to_learn_give_an_empty_answer(family, rng):
    X = rng.standard_normal((30, 3))
    y = family.sample(np.zeros((30, 1)), rng)
    blank = np.column_stack([np.full(30, 0.1), np.full(30, np.nan)])
    for features, target in ((X[:4], y[:4]), (X, y[[0] * 30]), (blank, y), (X[:, :1], y), (X[:, :0], y)):
        result = find_sets(features, target, family)
        assert result.table.empty and len(result.inclusion) == features.shape[1]
        assert list(result.table) == ["lead", "features", "size", "probability", "shape", "effect", "low", "high"]


def test_sets_are_narrowed_as_far_as_the_error_rate_allows():
    candidates = [
        CredibleSet(np.array(features), chance, -1) for features, chance in [([0], 0.85), ([0, 1], 1), ([2], 0.99)]
    ]
    chosen = {fdr: [list(found.features) for found in select(candidates, fdr)] for fdr in (0.001, 0.05, 0.1)}
    assert chosen == {0.001: [[0, 1]], 0.05: [[0, 1], [2]], 0.1: [[2], [0]]}


def test_a_rate_that_is_no_share_is_refused(wide):
    with pytest.raises(InputError, match="--fdr"):
        find_sets(*wide, Numeric(), fdr=10)
