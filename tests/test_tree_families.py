"""Trees, forests and boosting for classes, censored times and counts, and on compact matrices."""

import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from widefit.families import Classes, Counts, Numeric, Survival
from widefit.matrix import as_matrix
from widefit.models import records
from widefit.models.trees.boosting import BoostedClassifier, BoostedPoisson, BoostedRegressor, BoostedSurvival
from widefit.models.trees.classifiers import ClassificationTree, RandomForestClassifier
from widefit.models.trees.forest import RandomForest, RegressionTree
from widefit.models.trees.survival import SurvivalForest
from widefit.models.trees.tuned_forest import RandomForestCV
from widefit.report.tree_figure import plot_tree
from widefit.tuning.workspace import Workspace

TWO, FOUR = Classes(), Classes((0, 1, 2, 3))
BOOSTED = [
    (BoostedRegressor(), Numeric()),
    (BoostedClassifier(), TWO),
    (BoostedClassifier(), FOUR),
    (BoostedSurvival(), Survival()),
    (BoostedPoisson(), Counts()),
]
HELD_OUT = [
    (RandomForest(60, importance="permutation"), Counts()),
    (RandomForestCV({"min_samples_leaf": [1, 4]}, n_estimators=40, cv=2), Numeric()),
    (RandomForestClassifier(60, calibrate=True, importance="corrected"), FOUR),
    (RandomForestClassifier(60, calibrate=True), TWO),
    (SurvivalForest(60), Survival()),
    *BOOSTED,
]


def each(cases):
    return pytest.mark.parametrize(("model", "family"), cases, ids=[f"{type(m).__name__}-{f.name}" for m, f in cases])


def sample(family, rng, n=200, p=8, strength=1.0):
    X = rng.standard_normal((n, p))
    eta = strength * (np.sign(X[:, : family.outputs]) + 0.5 * X[:, 4:5] * (family.outputs == 1))
    return X, family.sample(eta, rng), eta


def null_loss(family, y):
    return family.mean_loss(y, family.response(np.tile(family.null(y, np.ones(len(y))), (len(y), 1))))


@pytest.mark.parametrize("family", [TWO, FOUR])
@pytest.mark.parametrize("limits", [{"max_depth": 3}, {"min_samples_leaf": 30}, {"min_impurity_decrease": 0.008}])
def test_a_classification_tree_is_scikit_learns(family, limits, rng):
    X, y, _ = sample(family, rng, 600)
    X, weights = X.astype(np.float32), rng.uniform(0.5, 2, 600)
    ours = ClassificationTree(**limits).fit(X, y, weights)
    theirs = DecisionTreeClassifier(**limits, random_state=0).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


@pytest.mark.parametrize("family", [TWO, FOUR])
def test_a_classification_forest_is_as_accurate_as_scikit_learns(family, rng):
    X, y, _ = sample(family, rng, 1300)
    ours = RandomForestClassifier(200, oob_score=True).fit(X[:300], y[:300])
    theirs = ensemble.RandomForestClassifier(200, oob_score=True, random_state=0).fit(X[:300], y[:300])
    assert np.abs(ours.predict_proba(X[300:]) - theirs.predict_proba(X[300:])).mean() < 0.04
    assert np.abs(ours.oob_decision_function_ - theirs.oob_decision_function_).mean() < 0.07
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.04)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


def test_calibration_mends_timid_votes(rng):
    X, y, _ = sample(TWO, rng, 1150, 300, strength=4)
    plain, calibrated = (RandomForestClassifier(calibrate=flag).fit(X[:150], y[:150]) for flag in (False, True))
    losses = [TWO.mean_loss(y[150:], model.predict_proba(X[150:])) for model in (plain, calibrated)]
    assert losses[1] < 0.6 * losses[0]


@pytest.mark.parametrize("importance", ["permutation", "corrected"])
@each([(RandomForestClassifier(300), TWO), (RandomForestClassifier(300), FOUR), (SurvivalForest(300), Survival())])
def test_unbiased_importances_find_a_binary_signal(model, family, importance, rng):
    X = np.c_[rng.integers(2, size=300), rng.standard_normal((300, 10))]
    y = family.sample(np.outer(X[:, 0] - 0.5, [1.5, -1.5, 0, 0][: family.outputs]), rng)
    scores = clone(model).set_params(importance=importance).fit(X, y).importance_scores_
    assert scores[0] > 2 * np.abs(scores[1:]).max()


@pytest.mark.parametrize(
    "model", [ClassificationTree(), RandomForestClassifier(30, calibrate=True), BoostedClassifier()]
)
@pytest.mark.parametrize("present", [[1], [0, 3], [0, 1, 3]])
def test_a_class_without_rows_keeps_its_column(model, present, rng):
    y = rng.choice(present, 40)
    X = y[:, None] + 0.1 * rng.standard_normal((40, 5))
    probabilities = Workspace(as_matrix(X), y, FOUR, np.ones(40)).fit(model).predict_proba(X)
    assert_array_equal(probabilities.argmax(axis=1), y)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities[:, 2].max() < 1e-3


def test_a_survival_forests_risk_is_a_log_relative_hazard(rng):
    X, y, eta = sample(Survival(), rng, 2500)
    model = SurvivalForest(200, oob_score=True).fit(X[:500], y[:500])
    risk = model.predict(X[500:])
    assert abs(risk.mean()) < 0.1
    assert np.polyfit(risk, eta[500:, 0], 1)[0] == pytest.approx(1, abs=0.2)
    assert model.oob_score_ == pytest.approx(model.score(X[500:], y[500:]), abs=0.04)
    times = np.array([0, 0.2, 0.7])
    assert np.abs(model.predict_survival(X[500:], times) - np.exp(-np.exp(eta[500:]) * times)).mean() < 0.06


def test_a_survival_leaf_compares_its_events_with_nelson_aalen():
    y = np.array([[1, 1], [2, 1], [3, 0], [4, 1.0]])
    trees = SurvivalForest(1, bootstrap=False, min_samples_leaf=2).fit([[0], [0], [1], [1]], y).trees_
    early, late = (1 / 4 + 7 / 12) / 2, (7 / 12 + 19 / 12) / 2
    assert_allclose(trees.value[1:], [[1 - early, early], [0.5 - late, late]])


def test_exposures_weigh_the_rates_of_a_forest(rng):
    X, exposure = rng.standard_normal((400, 3)), rng.choice([0.1, 20], 400)
    rate = np.where(X[:, 0] > 0, 2.0, 0.0)
    model = Workspace(as_matrix(X), rng.poisson(rate * exposure) / exposure, Counts(), exposure).fit(RandomForest(100))
    assert model.predict(X).min() >= 0
    assert np.abs(model.predict(X) - rate).mean() < 0.2


@each(BOOSTED)
def test_boosting_gains_most_of_what_there_is_to_gain(model, family, rng):
    X, y, eta = sample(family, rng, 2500)
    model = clone(model).fit(X[:500], y[:500])
    null, best = null_loss(family, y[500:]), family.mean_loss(y[500:], family.response(eta[500:]))
    assert null - family.mean_loss(y[500:], model.record().predict(X[500:])) > 0.75 * (null - best)
    assert family.mean_loss(y[:500], model.held_out_) == pytest.approx(model.cv_mean_.min())
    assert model.feature_importances_.argmax() < family.outputs


def test_one_round_of_boosting_is_a_damped_tree_for_each_fold(rng):
    X, y, _ = sample(Numeric(), rng, strength=3)
    limits = {"max_depth": 2, "min_samples_leaf": 3, "max_features": None}
    model = BoostedRegressor(1, learning_rate=0.5, subsample=1.0, cv=KFold(2), **limits).fit(X, y)
    expected = []
    for train, test in KFold(2).split(X):
        trees = RegressionTree(**limits).fit(X[train], y[train] - y.mean()).trees_
        expected.append(y.mean() + trees._replace(value=0.5 * trees.value * trees.size / (trees.size + 1)).predict(X))
        assert_allclose(model.held_out_[test], expected[-1][test])
    assert_allclose(model.predict(X), np.mean(expected, axis=0))


@each(HELD_OUT)
def test_held_out_predictions_have_no_skill_on_replicated_noise(model, family, rng):
    X, y, _ = sample(family, rng, 50, 30, strength=0)
    groups = np.repeat(np.arange(50), 3)
    model = clone(model).fit(X[groups], y[groups], groups=groups)
    assert family.mean_loss(y[groups], model.held_out_) > 0.92 * null_loss(family, y[groups])


@each(HELD_OUT)
def test_compact_matrices_and_saved_records_predict_alike(model, family, rng):
    X = rng.binomial(2, 0.2, (80, 20)).astype(np.int8)
    y = family.sample(2.0 * X[:, : family.outputs], rng)
    plain = clone(model).fit(X * 1.0, y)
    expected, arrays = plain.record().predict(X * 1.0), {}
    assert np.ptp(expected, axis=0).min() > 0
    rebuilt = records.rebuild(records.flatten(plain.record(), "model", arrays), arrays)
    assert_array_equal(rebuilt.predict(X * 1.0), expected)
    assert rebuilt.used(20)[0]
    for compact in (X, sparse.csr_array(X * 1.0)):
        other = clone(model).fit(compact, y)
        assert_array_equal(other._prediction(compact), expected)
        assert_array_equal(other.held_out_, plain.held_out_)
        assert_array_equal(other.feature_importances_, plain.feature_importances_)


@pytest.mark.parametrize(
    "model",
    [ClassificationTree(), RandomForestClassifier(10), BoostedClassifier(10), BoostedRegressor(20), BoostedPoisson(20)],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_passes_scikit_learns_checks(model):
    reason = "a weight is not a count of rows in the draws and the leaf sizes"
    expected = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    results = check_estimator(model, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("compact", [np.asarray, sparse.csc_array], ids=["int8", "sparse"])
def test_a_compact_matrix_is_not_copied_as_doubles(compact, rng):
    X = compact((rng.random((400, 10_000)) < 0.02).astype(np.int8))
    model = RandomForestClassifier(5, importance="permutation").fit(X[:, :9], np.arange(400) % 2)
    model.predict(X[:, :9])  # Compiles.
    tracemalloc.start()
    model.fit(X, np.arange(400) % 2).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 400 * 10_000


def test_the_drawing_of_a_classifier_names_the_classes():
    model = ClassificationTree().fit([[0], [1], [2], [3]], ["ill", "well", "well", "well"])
    figure = Figure()
    ax = figure.subplots(1, 2)[1]
    assert plot_tree(model, ax=ax) is figure
    assert ax.texts[-1].get_text() == "x0 ≤ 0.5\nwell 75%\nill 25%\nrows 4"
