"""Data on which estimators and the parser have crashed. Many were found by benchmarks/fuzz.py."""

import io

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

import widefit as wf
from widefit.tables.formats.text.tokenize import read_text


@pytest.mark.parametrize("unit", [1e-175, 1e-310])
def test_a_comparison_takes_a_minute_feature_for_a_constant(wide, unit):
    X, y = wide[0][:, :8], wide[1]
    options = {"methods": ["ridge"], "repeats": 1, "jobs": 1, "discoveries": False}
    minute, constant = (wf.compare(X * [*[1] * 7, last], y, **options) for last in (unit, 0))
    assert_allclose(minute.model.predict(X * [*[1] * 7, unit]), constant.model.predict(X * [*[1] * 7, 0]))


def test_a_feature_whose_variance_is_subnormal_is_a_constant(wide):
    X, counts = wide[0], np.exp(wide[1] / 4).round()
    minute, constant = (wf.PoissonNet(1, l1_ratio=0).fit(X * [*[1] * 119, last], counts) for last in (1e-158, 0))
    assert_allclose(minute.coef_, constant.coef_)


def test_a_blend_of_an_empty_sparse_matrix_predicts_as_of_a_dense_one(wide):
    X, y = sparse.csr_array((40, 8)), wide[1]
    predicted = wf.AutoRegressor().fit(X, y).predict(X)
    assert_allclose(predicted, wf.AutoRegressor().fit(X.toarray(), y).predict(X))
    assert_allclose(predicted, y.mean(), atol=0.2 * y.std())


@pytest.mark.parametrize("groups", [2, 3])
def test_a_blend_learns_from_as_few_groups_as_an_outer_fold_leaves(wide, groups):
    X, y, labels = wide[0][:, :8], wide[1], np.arange(30) % groups
    assert wf.AutoRegressor().fit(X[:30], y[:30], groups=labels).score(X[30:], y[30:]) > 0.9
    assert wf.AutoClassifier().fit(X[:30], y[:30] > 0, groups=labels).score(X[30:], y[30:] > 0) >= 0.8


@pytest.mark.parametrize("model", [wf.PoissonNet(), wf.PoissonNetCV()], ids=lambda model: type(model).__name__)
def test_the_exposure_reaches_a_poisson_score(model, rng):
    X, years = rng.standard_normal((200, 3)), rng.uniform(1, 100, 200)
    y = rng.poisson(years * np.exp(X[:, 0] / 2))
    model.fit(X, y, exposure=years)
    assert model.score(X, y, exposure=years) == r2_score(y, model.predict(X, years)) > 0.95
    with pytest.raises(wf.InputError, match="fitted with an exposure"):
        model.score(X, y)
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(model, X, y, cv=KFold(3), params={"exposure": years}).min() > 0.95
        assert GridSearchCV(model, {"l1_ratio": [0.5, 1]}, cv=3).fit(X, y, exposure=years).best_score_ > 0.95
    assert model.fit(X, y / years).score(X, y / years) > 0.8


@pytest.mark.filterwarnings("ignore:The elastic-net solver")
def test_unscaled_features_whose_variances_have_no_ratio_get_a_ridge_path(wide):
    X, y = wide[0][:, :3] * [1e15, 1e15, 1e-149], wide[1] > 0
    assert wf.LogisticNetCV(l1_ratio=0, standardize=False).fit(X, y).score(X, y) > 0.9


def test_line_breaks_in_quoted_cells_do_not_hide_the_separator():
    rows = "".join(f's{i},{"1," * i}"a\nb",{"1," * (8 - i)}"c\td\te"\n' for i in range(9))
    text = read_text("t.csv", io.StringIO("id" + ",f" * 10 + "\n" + rows), lambda: 1.0)
    assert [line.width for line in text.peek()] == [11] * 10
