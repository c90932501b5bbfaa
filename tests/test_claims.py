"""What a comparison claims where there is nothing to find, and how it words what it does find."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import brier_score_loss

import widefit as wf
from widefit.families.survival import brier_losses, brier_times

NULLS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "null_tables.py"))
QUICK = {"methods": "ridge", "repeats": 1, "jobs": 1, "discoveries": False}


def expression(rng, n, p):
    """Skewed features with a few shared factors."""
    return np.exp(0.3 * (rng.standard_normal((n, 3)) @ rng.standard_normal((3, p)) + rng.standard_normal((n, p))))


def claims_skill(result):
    return "It beats" in result.verdict or "signal is real" in result.verdict


@pytest.mark.filterwarnings("ignore")
def test_odd_tables_with_nothing_to_find_seldom_get_a_claim():
    claims = []
    for seed, way in enumerate([*NULLS["WAYS"]] * 2):
        X, y, options = NULLS["draw"](way, expression(np.random.default_rng(seed), 60, 60), seed)
        result = wf.compare(X, y, methods="ridge,lasso", repeats=1, jobs=1, **options)
        claims.append((claims_skill(result), len(result.discoveries) > 0, result.associations.q_value.min() < 0.1))
    # Of 46 runs at the allowed rates of 5% and 12%, these counts are exceeded once in fifty.
    assert np.all(np.sum(claims, axis=0) <= [5, 10, 10])


@pytest.mark.parametrize(
    ("y", "method"),
    [
        (np.r_[500.0, np.random.default_rng(1).standard_normal(59)], DummyRegressor(strategy="median")),
        (np.repeat(list("abcdefghijklmnopqrst"), 3), DummyClassifier(strategy="uniform")),
    ],
)
def test_a_lower_loss_without_the_features_is_no_skill(rng, y, method):
    result = wf.compare(rng.standard_normal((60, 30)), y, **QUICK | {"methods": [method]})
    assert result.paired.query("versus == 'mean'").p_value.item() < 0.05
    assert not claims_skill(result)
    assert "no sign of skill" in result.verdict
    assert "would tell" not in result.verdict


def test_skill_within_a_few_sites_is_shown(rng):
    X = rng.standard_normal((800, 10))
    result = wf.compare(X, 4 * X[:, 0] + rng.logistic(size=800) > 0, groups=np.arange(800) % 4, **QUICK)
    assert "It beats" in result.verdict
    assert "within these 4 groups" in result.verdict
    assert "95% interval 0.9" in result.verdict or "95% interval 0.8" in result.verdict


def test_a_well_ordered_test_set_at_another_level_is_not_sent_for_more_samples(rng):
    X = rng.standard_normal((160, 10))
    y = X[:, 0] + 0.3 * rng.standard_normal(160)
    verdict = wf.compare(X[:80], y[:80], test=(X[80:] + 3, y[80:]), **QUICK).verdict
    assert "orders the samples better than chance" in verdict
    assert "no better" not in verdict
    assert "would tell" not in verdict


def test_a_class_in_one_group_is_named_and_the_baseline_is_bounded_like_a_method(rng):
    X, y, options = NULLS["class_in_one_site"](rng.standard_normal((64, 20)), rng)
    result = wf.compare(X, y, **QUICK, **options)
    losses = result.scores.set_index("method").log_loss
    assert losses["mean"] == pytest.approx(losses["ridge"], rel=0.15)
    assert any("one group only: 'c'" in alert for alert in result.alerts)


def test_the_brier_score_of_two_classes_is_the_usual_one_and_names_do_not_move_the_folds(wide):
    X, y = wide
    one, other = (wf.compare(X, np.where(y > 0, *names), **QUICK) for names in (("a", "b"), ("z", "b")))
    rows = one.predictions.query("method == 'ridge'")
    assert one.scores.brier.iloc[-1] == pytest.approx(brier_score_loss(rows.observed == "a", rows.p_a))
    pd.testing.assert_frame_equal(one.predictions[["id", "fold"]], other.predictions[["id", "fold"]])


def test_the_weights_of_the_brier_score_average_one_with_tied_times(rng):
    y = np.ceil(NULLS["times"](rng, np.ones(300)) * [2, 1])
    times = brier_times(y)
    assert brier_losses(y, np.full((300, len(times)), 0.5), times, np.ones(300)).mean() == pytest.approx(0.25)


def test_a_test_set_scores_the_curves_that_the_model_predicts_at_the_models_times(rng):
    X = rng.standard_normal((200, 5))
    y = NULLS["times"](rng, np.exp(X[:, 0]))
    same, early = (
        wf.compare(X[:100], y[:100], test=(X[100:], y[100:] * [scale, 1]), times=[0.1, 0.5], **QUICK)
        for scale in (1, 0.2)
    )
    assert early.scores.integrated_brier.iloc[-1] > 1.2 * same.scores.integrated_brier.iloc[-1]
    columns = ["survival_0.1", "survival_0.5"]
    assert_allclose(early.predictions.query("method == 'ridge'")[columns], early.model.predict_table(X[100:])[columns])


@pytest.mark.parametrize("odd", ["count", "weight"])
def test_huge_counts_and_weights_leave_no_gap_in_the_verdict(rng, odd):
    X = rng.standard_normal((50, 20))
    y, weights = rng.poisson(np.exp(X[:, 0] + 21 * (odd == "count"))), np.r_[1e9 if odd == "weight" else 1, [1] * 49]
    for family, target in (("counts", y), ("classes", y > np.median(y)), ("numeric", np.log1p(y))):
        assert "nan" not in wf.compare(X, target, family=family, sample_weight=weights, **QUICK).verdict
