"""The blends, and the stacking behind them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor

import widefit as wf
from widefit.families import Classes, Counts, Numeric, Survival
from widefit.matrix import as_matrix
from widefit.models import records, registry
from widefit.models.auto.members import suitable
from widefit.tuning.stacking import StackingRows, WeightPrior, stack
from widefit.tuning.workspace import Workspace

FAMILIES = pytest.mark.parametrize(
    "family", [Numeric(), Classes(), Classes((0, 1, 2)), Survival(), Counts()], ids=lambda family: family.name
)


def _fit(family, X, y, groups=None):
    return Workspace(as_matrix(X), y, family, np.ones(len(y)), groups).fit(registry.build("auto", family=family.name))


def _null_loss(family, train, test):
    null = family.null(train, np.ones(len(train)))
    return family.mean_loss(test, family.response(np.tile(null, (len(test), 1))))


@FAMILIES
def test_weights_minimise_the_familys_loss_on_many_rows(rng, family):
    etas = 0.7 * rng.standard_normal((2, 4000, family.outputs))
    y = family.sample(0.7 * etas[0] + 0.3 * etas[1], rng)
    best = minimize_scalar(lambda share: family.mean_loss(y, family.response(share * etas[0] + (1 - share) * etas[1])))
    weights = stack(StackingRows.of(family, y, np.ones(4000), None), etas, np.ones(2), WeightPrior(6.0, np.inf))
    assert_allclose(weights, [best.x, 1 - best.x], atol=0.02)


def test_copies_of_a_model_share_its_weight_as_the_prior_does(rng):
    y = rng.standard_normal(50)
    good = y + 0.1 * rng.standard_normal(50)
    etas = np.array([good, good, 100 * rng.standard_normal(50)])[:, :, None]
    weights = stack(
        StackingRows.of(Numeric(), y, np.ones(50), None), etas, np.array([3.0, 1.0, 1.0]), WeightPrior(6.0, np.inf)
    )
    assert_allclose(weights, [0.75, 0.25, 0], atol=1e-6)


def test_the_blend_follows_whichever_member_suits_the_signal(rng):
    X = rng.standard_normal((400, 40))
    for truth, best in (X[:, 0] ** 2 + X[:, 1] * X[:, 2], ["additive"]), (X.sum(axis=1) / 3, ["gp", "ridge"]):
        model = wf.AutoRegressor().fit(X[:90], truth[:90] + 0.5 * rng.standard_normal(90))
        assert model.weights_.sum() == pytest.approx(1)
        assert model.weights_[best].sum() > 0.5
        assert model.score(X[90:], truth[90:]) > 0.85
        assert f"({model.weights_.max():.0%})" in model.account()


def _share_gained(family, rng, rows):
    """Of what the truth gains over the null model."""
    X = rng.standard_normal((rows + 400, 30))
    eta = X[:, : family.outputs] + 0.5 * X[:, 5 : 5 + family.outputs]
    y = family.sample(eta, rng)
    record = _fit(family, X[:rows], y[:rows]).record()
    best, null = family.mean_loss(y[rows:], family.response(eta[rows:])), _null_loss(family, y[:rows], y[rows:])
    return (null - family.mean_loss(y[rows:], record.predict(X[rows:]))) / (null - best), record, X, y


@FAMILIES
def test_a_hundred_rows_give_half_the_possible_gain(rng, family, request):
    if family.has_labels:
        request.applymarker(pytest.mark.xfail(reason="For classes, the blend trails the lasso on a few lines."))
    assert np.mean([_share_gained(family, rng, 100)[0] for _ in range(4)]) > 0.5


@FAMILIES
def test_every_family_learns_a_signal_and_is_saved_whole(rng, family):
    gained, record, X, y = _share_gained(family, rng, 400)
    assert gained > 0.5
    predicted = record.predict(X[200:])
    arrays = {}
    assert_allclose(records.rebuild(records.flatten(record, "m", arrays), arrays).predict(X[200:]), predicted)
    far = record.predict(1e9 * X[200:])
    assert np.abs(far).max() < 3 * max(np.abs(y).max(), 3)
    assert family.name in ("numeric", "survival") or far.min() > 0


@FAMILIES
def test_replicates_of_noise_give_about_the_null_model(rng, family):
    groups, ratios = np.arange(90) // 3, []
    for _ in range(4):  # Thirty groups can be lucky once.
        X = rng.standard_normal((30, 60))[groups] + 0.05 * rng.standard_normal((90, 60))
        y = family.sample(np.zeros((30, family.outputs)), rng)[groups]
        model = _fit(family, X, y, groups)
        new = family.sample(np.zeros((500, family.outputs)), rng)
        loss = family.mean_loss(new, model.record().predict(rng.standard_normal((500, 60))))
        ratios.append([model.cv_loss_.min() / model.cv_loss_["mean"], loss / _null_loss(family, y, new)])
    held_out, on_new_rows = np.mean(ratios, axis=0)
    assert held_out > 0.75
    assert on_new_rows < 1.15


def test_skewed_counts_need_no_preprocessing(rng):
    X = rng.poisson(rng.lognormal(1, 2, (460, 300))).astype(float)
    y = np.log1p(X[:, :3]).sum(axis=1) + 0.5 * rng.standard_normal(460)
    by_hand = wf.LassoCV().fit(np.log1p(X[:60]), y[:60]).score(np.log1p(X[60:]), y[60:])
    assert wf.AutoRegressor().fit(X[:60], y[:60]).score(X[60:], y[60:]) > by_hand - 0.05


@pytest.mark.parametrize("estimator", [wf.AutoRegressor, wf.GaussianProcess])
@pytest.mark.parametrize("share", [0.06, 0.2])
def test_a_target_that_is_mostly_zero_is_predicted_at_its_mean(rng, estimator, share):
    X = rng.standard_normal((600, 10))
    y = (rng.random(300) < share) * rng.gamma(4, size=300)
    assert estimator().fit(X[:300], y).predict(X[300:]).mean() == pytest.approx(y.mean(), rel=0.15)


def test_whole_counts_get_no_negative_prediction_even_as_a_numeric_target(rng):
    X = rng.standard_normal((300, 5))
    y = rng.poisson(np.maximum(4 * X[:, 0] + 5, 0))
    assert wf.LassoCV().fit(X, y).predict(2 * X).min() < -5
    assert wf.AutoRegressor().fit(X, y).predict(2 * X).min() >= 0


@pytest.mark.parametrize(
    ("shape", "trees"),
    [((60, 500), {"forest"}), ((300, 500), {"forest", "boosting"}), ((20_000, 3), {"boosting"})],
)
def test_the_tree_members_follow_the_shape_of_the_table(rng, shape, trees):
    workspace = Workspace(as_matrix(rng.standard_normal(shape)), np.zeros(shape[0]), Numeric(), np.ones(shape[0]))
    assert suitable(wf.AutoRegressor().members(0), workspace).keys() & {"forest", "boosting"} == trees


def test_classes_with_no_row_or_one_stay_possible(rng):
    y = np.r_[np.arange(40) % 2, 2]
    X = rng.standard_normal((41, 20)) + 2 * y[:, None]
    probabilities = _fit(Classes(tuple("abcd")), X, y).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert 1e-4 < probabilities.min() <= probabilities[:, 3].max() < 0.1
    assert (probabilities[:40].argmax(axis=1) == y[:40]).all()


def test_survival_curves_are_calibrated(rng):
    X = rng.standard_normal((500, 10))
    model = wf.AutoSurvival().fit(X[:200], Survival(censored=0.3).sample(X[:200, :1], rng))
    truth = np.exp(-np.outer(np.exp(X[200:, 0]), [0.3, 1.0]))
    assert np.abs(model.predict_survival(X[200:], [0.3, 1.0]) - truth).mean() < 0.08


def test_weights_decide_between_rows_that_disagree(rng):
    X = rng.standard_normal((80, 5))
    heavy = np.arange(80) % 2 == 0
    model = wf.AutoRegressor().fit(X, np.where(heavy, 1, -1) * X[:, 0], sample_weight=np.where(heavy, 100, 1))
    assert model.score(X, X[:, 0]) > 0.9


def test_members_are_named_built_or_foreign_and_take_weights_where_they_can(wide, rng):
    members = ["ridge", "relaxed_lasso", ("pls", wf.PLSCV(3)), ("near", KNeighborsRegressor())]
    model = wf.AutoRegressor(members).fit(*wide, sample_weight=rng.integers(0, 4, 40))
    assert list(model.cv_mse_.index) == ["ridge", "relaxed_lasso", "pls", "near"]
    X = wide[0][:10] / 2
    assert_allclose(
        model.predict(X), sum(model.weights_[name] * fit.predict(X) for name, fit in model.estimators_.items())
    )


def test_a_foreign_classifier_keeps_the_users_labels(wide):
    X, y = wide
    labels = np.where(y > 0, "case", "control")
    model = wf.AutoClassifier({"logistic": LogisticRegression()}).fit(X, labels)
    assert (model.predict(X) == labels).all()


def test_the_users_splits_judge_every_member(wide):
    X, y = wide
    model = wf.AutoRegressor(["ridge", "mean"], cv=TimeSeriesSplit(3)).fit(X, y)
    errors = [y[test] - y[train].mean() for train, test in TimeSeriesSplit(3).split(X)]
    assert model.cv_mse_["mean"] == pytest.approx(np.mean(np.square(errors)))


def test_members_are_the_fits_that_a_comparison_already_has(wide):
    workspace = Workspace(as_matrix(wide[0]), wide[1], Numeric(), np.ones(40))
    blend = workspace.fit(wf.AutoRegressor(["lasso", "gp"]))
    assert blend.estimators_["lasso"] is workspace.fit(wf.LassoCV())


def test_compact_tables_give_the_same_blend(rng):
    X = rng.binomial(2, 0.2, (50, 40)).astype(np.int8)
    y = X[:, 0] + 0.5 * rng.standard_normal(50)
    expected = wf.AutoRegressor().fit(X.astype(float), y).predict(X)
    for compact in X, sparse.csr_array(X.astype(float)):
        assert_allclose(wf.AutoRegressor().fit(compact, y).predict(compact), expected, atol=1e-4)


def test_a_member_with_nothing_to_search_does_not_stop_the_blend(wide):
    X, y = wide
    assert_allclose(wf.AutoRegressor().fit(np.ones((40, 3)), y).predict(np.ones((1, 3))), y.mean(), atol=0.1 * y.std())
    assert np.isfinite(wf.AutoRegressor().fit(X[:4], y[:4]).predict(X)).all()


def test_too_few_groups_and_unknown_members_are_refused(wide):
    with pytest.raises(wf.InputError, match="got 1 group"):
        wf.AutoRegressor().fit(*wide, groups=np.zeros(40))
    with pytest.raises(wf.InputError, match="estimators must be one of"):
        wf.AutoRegressor(["auto"]).fit(*wide)
