"""The mixed model of genotypes: against plain matrix algebra, and its claims among relatives and populations."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from numpy.testing import assert_allclose
from scipy import optimize, stats

import widefit as wf
from widefit.discovery.left_out import stretches_of
from widefit.discovery.mixed_model import inflation
from widefit.families import Classes, Counts, Survival

CHROMOSOMES = 6


@pytest.fixture(params=["exact", "iterative"])
def route(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr("widefit.models.genomic.kinship.LARGEST_EXACT", 0)
    return request.param


def cohort(rng, n=400, p=600, family=8, rarest=0.1):
    """Full siblings from two populations, and genetic values from the odd chromosomes alone."""
    home, families = rng.integers(2, size=n // family), np.arange(n) // family
    frequencies = np.clip(rng.uniform(rarest, 0.5, p) * rng.lognormal(0, 0.25, (2, p)), 0, 0.9)
    parents = rng.random((2, 2, n // family, p)) < frequencies[home]
    X = sum(np.where(rng.random((n, p)) < 0.5, one[families], other[families]) * 1 for one, other in parents)
    chromosomes = np.arange(p) * CHROMOSOMES // p
    genetic = (X - X.mean(axis=0)) @ (rng.standard_normal(p) * (chromosomes % 2))
    return X.astype(np.int8), chromosomes, genetic / genetic.std()


def test_heritability_and_tests_agree_with_plain_algebra(route, rng):
    X, chromosomes, genetic = cohort(rng)
    age = rng.standard_normal(400)
    y, C, Z = genetic + age + rng.standard_normal(400), np.c_[np.ones(400), age], stats.zscore(X * 1.0)
    free = np.linalg.svd(C)[0][:, 2:]

    def covariance(h, markers):
        return free.T @ (h * Z[:, markers] @ Z[:, markers].T / markers.sum() + (1 - h) * np.eye(400)) @ free

    def deviance(h):
        V = covariance(h, chromosomes >= 0)
        return np.linalg.slogdet(V)[1] + 398 * np.log(y @ free @ np.linalg.solve(V, free.T @ y))

    found, best = wf.associate(X, y, age, chromosomes=chromosomes), optimize.minimize_scalar(deviance, bounds=(0, 1)).x
    h, se, is_exact = found.attrs["heritability"], found.attrs["heritability_se"], route == "exact"
    assert h == pytest.approx(best, abs=1e-3 if is_exact else 0.6 * se)
    curvature = (deviance(best + 0.01) + deviance(best - 0.01) - 2 * deviance(best)) / 1e-4
    assert se == pytest.approx(np.sqrt(2 / curvature), rel=0.15)
    P, own = free @ np.linalg.inv(covariance(h, chromosomes != 1)) @ free.T, X[:, chromosomes == 1] * 1.0
    information = np.einsum("ij,ij->j", own, P @ own)
    effects = own.T @ P @ y / information
    errors = np.sqrt((y @ P @ y - effects**2 * information) / 397 / information)
    found = found[chromosomes == 1]
    assert_allclose(found.se, errors, rtol=1e-3 if is_exact else 0.08)
    assert_allclose(found.effect / found.se, effects / errors, atol=1e-3 if is_exact else 0.25)


@pytest.mark.parametrize("family", [None, Classes(), Survival(0.3), Counts()], ids=lambda f: getattr(f, "name", None))
def test_relatives_do_not_inflate_chromosomes_without_an_effect(family, route, rng):
    mixed, plain, powers = [], [], []
    for _ in range(4):
        X, chromosomes, genetic = cohort(rng)
        eta = (genetic + 1.2 * (X[:, 150] - X[:, 150].mean()))[:, None]
        y = eta[:, 0] + rng.standard_normal(400) if family is None else family.sample(eta, rng)
        given = {"y": y[:, 0], "event": y[:, 1]} if y.ndim == 2 else {"y": y, "family": getattr(family, "name", None)}
        table = wf.associate(X, chromosomes=chromosomes, **given)
        mixed.append(table.p_value[chromosomes % 2 == 0])
        plain.append(wf.associate(X, assay="other", **given).p_value[chromosomes % 2 == 0])
        powers.append(table.effect[150] / table.se[150])
    assert 0.8 < inflation(pd.concat(mixed)) < 1.2 < inflation(pd.concat(plain))
    assert np.mean(powers) > 3


def test_rare_cases_and_rare_alleles_keep_the_far_tail(rng):
    X = rng.binomial(2, np.r_[np.full(300, 0.3), np.full(6000, 0.006)], (500, 6300)).astype(np.int8)
    tables = [wf.associate(X, rng.permutation(500) < 10)[300:] for _ in range(3)]
    table = pd.concat(tables).dropna()
    assert (np.abs(table.effect / table.se) > stats.norm.isf(5e-4)).mean() > 0.01
    assert (table.p_value < 1e-3).mean() < 0.002


def test_a_cage_that_shares_more_than_genes_is_allowed_for(rng):
    X, chromosomes, _ = cohort(rng, family=4)
    cages = np.arange(400) // 4
    X = X[cages * 4]  # Clones
    y = np.repeat(rng.standard_normal(100), 4) + 0.5 * rng.standard_normal(400)
    assert inflation(wf.associate(X, y, groups=cages, chromosomes=chromosomes).p_value) < 1.25


@pytest.mark.filterwarnings("error")
def test_many_classes_constants_and_threads(rng):
    X, chromosomes, _ = cohort(rng, 200, 300)
    X[:, 0], y = 1, np.array(list("abc"))[np.where(X[:, 9] + rng.standard_normal(200) / 2 > 1, 2, np.arange(200) % 2)]
    one, two = (wf.associate(X, y, X[:, 1] * 1.0, chromosomes=chromosomes, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert one.p_value[:2].isna().all() and one.p_value[2:].notna().all()
    assert (one.p_value.idxmin(), one["class"][9]) == (9, "c")
    assert "heritability" not in one.attrs
    assert 0.7 < one.attrs["inflation"] < 1.4
    with pytest.raises(wf.InputError, match="3 labels"):
        wf.associate(X, y, chromosomes=[1, 2, 3])


def test_stretches_are_chromosomes_or_else_runs():
    assert stretches_of(np.repeat([0, 1, 2], 4), 12).tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert np.bincount(stretches_of(None, 200)).tolist() == np.bincount(stretches_of(np.zeros(200, int), 200)).tolist()
    scaffolds = stretches_of(np.arange(1000) // 5, 1000)
    assert scaffolds.max() == 31 and (scaffolds.reshape(-1, 5).std(axis=1) == 0).all()


def test_gblup_is_ridge_at_the_heritabilitys_penalty(route, rng):
    X, _, genetic = cohort(rng)
    y, weights = genetic + rng.standard_normal(400), rng.uniform(0.5, 1.5, 400)
    splits = [(np.arange(300), np.arange(300, 400))]
    model, Z = wf.GBLUP(cv=splits).fit(X, y, weights / weights.mean()), stats.zscore(X * 1.0)
    ridge = wf.Ridge(600 * (1 / model.heritability_ - 1), standardize=False).fit(Z, y, weights / weights.mean())
    assert_allclose(model.predict(X), ridge.predict(Z), atol=1e-3 if route == "exact" else 0.03)
    without = ridge.fit(Z[:300], y[:300], weights[:300] / weights.mean()).predict(Z[300:])
    assert np.corrcoef(model.held_out_[300:], without)[0, 1] > 0.98
    assert np.isnan(model.held_out_[:300]).all()


def test_candidates_are_ranked_without_the_covariates_and_their_reliability_is_calibrated(route, rng):
    claimed, achieved = [], []
    for _ in range(4):
        X, _, genetic = cohort(rng, 480, 300)
        sex, is_new = rng.integers(2, size=480) * 1.0, np.arange(480) % 4 == 0
        y = np.where(is_new, np.nan, genetic + 5 * sex + rng.standard_normal(480))
        sex[0] = np.nan
        result = wf.compare(X, y, covariates=sex, methods="gblup", folds=3, repeats=1, jobs=1, discoveries=False)
        table = result.candidates.astype({"id": int})
        assert table.from_features.is_monotonic_decreasing and sorted(table.id) == np.flatnonzero(is_new).tolist()
        assert table.id[table.predicted.isna()].tolist() == [0]
        assert np.nanmean(sex[table.id[:40]]) < 0.75
        assert_allclose(
            result.model.predict_table(X[table.id], covariates=sex[table.id]).from_features, table.from_features
        )
        assert 0.3 < result.scores.predictive_ability.iloc[-1] < result.scores.correlation.iloc[-1] - 0.2
        claimed.append(table.reliability.mean())
        achieved.append(np.corrcoef(table.from_features, genetic[table.id])[0, 1] ** 2)
    assert np.mean(claimed) == pytest.approx(np.mean(achieved), abs=0.08)


def test_a_fileset_goes_through_the_commands_as_a_cohort(rng, run, tmp_path, monkeypatch):
    monkeypatch.setattr("widefit.comparison.problem._COHORT_CELLS", 0)
    monkeypatch.setattr("widefit.discovery.screening._CELLS_SCORED", 0)
    monkeypatch.setattr("widefit.discovery.posterior._SHORTLIST", 40)
    X, chromosomes, genetic = cohort(rng, 240, 600)
    ids, names = [f"s{i}" for i in range(240)], [f"rs{j}" for j in range(600)]
    to_bed("set.bed", X, {"iid": ids, "sid": names, "chromosome": chromosomes + 1, "bp_position": range(1, 601)})
    sheet = pd.DataFrame({"IID": ids, "age": rng.standard_normal(240)})
    sheet.assign(y=0.5 * genetic + 2 * X[:, 77] + sheet.age + rng.standard_normal(240))[:230].to_csv(
        "p.csv", index=False
    )
    given = "set.bed --samples p.csv --target y --covariates age --jobs 1"
    assert "heritability is" in run(f"associate {given} --out scan")
    said = run(f"compare {given} --out run")
    assert "'gblup', 'lasso', 'auto'" in said and "run once" in said
    for name in ("associations.csv", "heritability.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"scan/{name}"), pd.read_csv(f"run/{name}"))
    assert pd.read_csv("scan/associations.csv").nsmallest(1, "p_value").position.item() == 78
    assert pd.read_csv("run/discoveries.csv").position[0] == 78
    assert sorted(pd.read_csv("run/candidates.csv").id) == ids[230:]
    assert all((tmp_path / folder / "figures" / "qq.svg").is_file() for folder in ("scan", "run"))
    run("predict run/model.npz set.bed --samples p.csv --out p1.csv")
    assert pd.read_csv("p1.csv").from_features.notna().all()
    assert "holds a scan" in run(f"compare {given} --out scan", status=2)


@pytest.mark.parametrize("net", [wf.LassoCV, wf.LogisticNetCV])
def test_a_cohorts_lasso_ends_soon_after_its_best_alpha_and_finds_the_same(net, rng, monkeypatch):
    X, _, genetic = cohort(rng, 800)
    y = genetic + X[:, :5].sum(axis=1) + rng.standard_normal(800)
    y = y if net is wf.LassoCV else y > np.median(y)
    usual = net().fit(X, y)
    monkeypatch.setattr("widefit.models.linear.nets.problem._COHORT_SIDE", 0)
    quick = net().fit(X, y)
    assert len(quick.alphas_) < len(usual.alphas_)
    assert quick.cv_mean_.min() == pytest.approx(usual.cv_mean_.min(), rel=2e-3)
    assert np.corrcoef(quick.coef_.ravel(), usual.coef_.ravel())[0, 1] > 0.995
