"""Adjusting for covariates, which every method does in the same way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV

import widefit as wf
from widefit.families import Classes, Counts, Numeric, Survival
from widefit.models.covariates import choose_basis


def compare(X, y, methods="ridge,lasso", **options):
    return wf.compare(X, y, methods=methods, **{"jobs": 1, "repeats": 1, "discoveries": False, **options})


def test_every_method_can_use_a_feature_behind_a_confounder(rng):
    age, X = rng.standard_normal(100), rng.standard_normal((100, 10))
    y = X[:, 0] + 0.2 * rng.standard_normal(100)
    X[:, 0] += 2 * age
    scores = compare(X, y, "ridge,pls,forest,auto", covariates=age, folds=3).scores.set_index("method")
    assert scores.r2[["ridge", "pls", "auto"]].min() > 0.9
    assert scores.r2["forest"] > 0.65


def test_least_squares_is_the_same_as_leaving_covariates_in(rng):
    covariates, X = rng.standard_normal((50, 2)), rng.standard_normal((50, 4))
    X += covariates @ rng.standard_normal((2, 4))
    y = X[:, 0] - covariates[:, 1] + rng.standard_normal(50)
    expected = np.linalg.lstsq(np.c_[X, covariates, np.ones(50)], y)[0]
    assert_allclose(compare(X, y, "ols", covariates=covariates).estimators["ols"].coef_, expected[:4], atol=1e-9)


@pytest.mark.parametrize("replicates", [1, 3])
def test_inner_folds_see_no_skill_in_adjusted_noise_and_no_row_is_dropped(replicates, rng):
    groups = np.repeat(np.arange(40), replicates)
    X = rng.standard_normal((40, 1000))[groups] + 0.01 * rng.standard_normal((len(groups), 1000))
    y, covariates = rng.standard_normal(40)[groups], rng.standard_normal((40, 4))[groups]
    left = np.var(y - LinearRegression().fit(covariates, y).predict(covariates))
    methods = {"ridge": "ridge", "pls": "pls", "gp": "gp"} | (
        {"own": RidgeCV(np.logspace(-4, 6))} if replicates == 1 else {}
    )
    fitted = compare(
        X, y, methods, covariates=covariates, groups=groups if replicates > 1 else None, folds=3
    ).estimators
    assert fitted["ridge"].cv_mean_.min() > 0.8 * left
    assert fitted["pls"].cv_mean_.min() > 0.8 * left
    assert len(fitted["gp"].held_out_) == len(y)
    assert np.corrcoef(fitted["gp"].held_out_, y)[0, 1] < 0.4
    assert replicates > 1 or -fitted["own"].best_score_ > 0.8 * left


@pytest.mark.parametrize("family", [Numeric(), Classes(), Classes((0, 1, 2)), Survival(), Counts()], ids=str)
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, lambda X: X.astype(np.int8)])
def test_the_lasso_leaves_the_covariates_unpenalised_in_any_storage(family, storage, rng):
    X, covariates = rng.binomial(2, 0.3, (200, 30)) * 1.0, rng.standard_normal((200, 2))
    y = family.sample((X[:, : family.outputs] - 0.6 + 0.6 * covariates[:, :1]), rng)
    options = {"family": family.name, "set": {"lasso.alpha": 0.02}, "covariates": covariates, "folds": 3}
    fitted = compare(storage(X), y, "lasso", **options).estimators["lasso"]
    free = clone(fitted).set_params(penalty_factor=np.arange(32) < 30).fit(np.c_[X, covariates], y)
    assert free.coef_[..., :30].any()
    assert_allclose(fitted.coef_, free.coef_[..., :30], atol=1e-6)


def test_a_covariate_of_noise_costs_little_on_a_table_of_zeros(rng):
    y = np.arange(140) % 2
    present = rng.random((140, 300)) < 0.15 + 0.35 * np.outer(y, np.arange(300) < 8)
    X = present * rng.lognormal(0, 2, (140, 300))
    plain, adjusted = (
        compare(X, y, "forest,gp", covariates=given).scores.set_index("method").log_loss[["forest", "gp"]]
        for given in (None, rng.standard_normal(140))
    )
    assert plain.max() < 0.6
    assert (adjusted < 1.05 * plain).all()


def test_someone_elses_estimator_is_weighed_like_a_built_in_one(rng):
    X, age = rng.standard_normal((300, 3)), rng.standard_normal(300)
    y = 2 * X[:, 0] + 3 * age + rng.logistic(size=300) > 0
    methods = {"ridge": "ridge", "own": LogisticRegression(), "fixed": wf.LogisticNet(0.001)}
    losses = compare(X, y, methods, covariates=age).scores.set_index("method").log_loss
    assert_allclose(losses[["own", "fixed"]], losses["ridge"], rtol=0.05)


def test_a_batch_with_one_class_leaves_every_method_sound(rng):
    batch, X = np.arange(90) % 9, rng.standard_normal((90, 40))
    y = np.where(batch < 2, batch, 2 * X[:, 0] + rng.logistic(size=90) > 0)
    result = compare(X, y, "lasso,auto", covariates=batch.astype(str).astype(object) + "b")
    losses = result.scores.set_index("method").log_loss
    assert losses[["lasso", "auto"]].max() < losses["covariates"]
    assert not result.alerts


def test_a_covariate_with_too_many_categories_for_the_memory_is_named(rng, monkeypatch):
    monkeypatch.setattr("widefit._runtime.memory.free_memory", lambda *_: 1e9)
    covariates = pd.DataFrame({"plate": np.arange(10_000) % 2000})
    with pytest.raises(wf.InputError, match="2,000 categories in 'plate'"):
        compare(rng.standard_normal((10_000, 3)), rng.random(10_000), covariates=covariates, categories=["plate"])


@pytest.mark.parametrize("shape", ["a line", "a curve", "categories", "gaps"])
def test_confounding_gives_no_claim_and_no_discovery(shape, rng):
    results = []
    for _ in range(5):
        age = rng.integers(1, 6, 100) * 1.0 if shape == "categories" else rng.uniform(1, 80, 100)
        effect = {"a curve": np.log(age), "categories": age % 2}.get(shape, age)
        effect = 3 * effect / effect.std()
        X = rng.standard_normal((100, 60))
        X[:, :10] += effect[:, None]
        if shape == "gaps":
            age[:20] = np.nan
        y, covariates = effect + rng.standard_normal(100), pd.DataFrame({"age": age})
        results.append(compare(X, y, covariates=covariates, discoveries=True, folds=3))
    assert not any(result.outcome.words.skill == "shown" or len(result.discoveries) for result in results)
    assert sum("no better than the covariates alone" in result.verdict for result in results) >= 3
    assert f"'age' as {shape.replace('gaps', 'a line')}" in " ".join(results[0].notes)
    assert "age" not in set(results[0].features.feature)


def test_a_penalty_factor_has_one_number_a_feature(frame):
    with pytest.raises(wf.InputError, match="one for each of the 11 features"):
        compare(frame, "y", [wf.LassoCV(penalty_factor=[1, 0])], covariates=["g5"])
    factors = np.r_[np.inf, np.ones(10)]
    assert (
        compare(frame, "y", {"m": wf.LassoCV(penalty_factor=factors)}, covariates=["g5"]).estimators["m"].coef_[0] == 0
    )


def test_the_saved_model_takes_covariates_apart_or_by_name(frame, tmp_path):
    table = frame.assign(site=["north", "south", "east"] * 10)
    table["y"] += 5 * (table.site == "east")
    compare(table, "y", covariates=["site"]).model.save(tmp_path / "m.npz")
    model = wf.load_model(tmp_path / "m.npz")
    assert_allclose(model.predict(table), table.y, atol=1)
    assert_allclose(
        model.predict(table.iloc[:, :12].to_numpy(), covariates=table.site.to_numpy()), model.predict(table)
    )


def test_a_feature_and_a_covariate_keep_their_proportions_in_a_hazard(rng):
    X, age = rng.standard_normal((400, 5)), rng.standard_normal(400)
    time = rng.exponential(np.exp(-1.5 * X[:, 0] - age))
    risk = compare(X, time, "lasso", event=rng.random(400) < 0.7, covariates=age).model.predict(X, covariates=age)
    assert_allclose(np.linalg.lstsq(np.c_[X[:, 0], age, np.ones(400)], risk)[0][:2], [1.5, 1], atol=0.25)


def test_skewed_features_do_not_bend_a_covariate(rng):
    X, y = np.exp(2 * rng.standard_normal((50, 3000))), rng.standard_normal((50, 1))
    shapes = [choose_basis(rng.uniform(20, 80, (50, 1)), [False], y, X, None).terms[0].shape for _ in range(100)]
    assert (
        shapes.count("a line") >= 88
    )  # Each of up to three curves is tried at 1% on the target and 1% on the features.
