"""Judging what the features measure, and what follows from that."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import widefit as wf
from widefit.matrix import as_matrix
from widefit.tables import datasets_from_python, depth
from widefit.tables.assay import judge_assay
from widefit.tables.preprocessing import apply_step, learn_step

QUICK = {"methods": "ridge,forest", "folds": 3, "repeats": 1, "jobs": 1}


def reads(rng, depths, p=300, level=3.0):
    return rng.poisson(np.outer(depths, rng.lognormal(level, 1.5, p)) * rng.gamma(8, 1 / 8, (len(depths), p)))


def peaks(rng):
    return rng.random((40, 3)) @ np.exp(-(((np.arange(200) - np.c_[[40, 90, 150]]) / 20) ** 2)) + 1


TABLES = {
    "reads": ("counts", lambda rng: reads(rng, rng.lognormal(0, 0.3, 40))),
    "sparse reads": ("counts", lambda rng: sparse.csr_array(reads(rng, rng.lognormal(0, 1, 40), 2000, -1.5))),
    "rarefied reads": ("proportions", lambda rng: rng.multinomial(2000, rng.dirichlet(np.full(300, 0.2), 40))),
    "shares": ("proportions", lambda rng: rng.dirichlet(np.ones(100), 40)),
    "genotypes": ("genotypes", lambda rng: rng.binomial(2, 0.3, (40, 5000)).astype(np.int8)),
    "fingerprints": ("other", lambda rng: rng.random((40, 4096)) < rng.uniform(0.1, 0.4, (40, 1))),
    "counted fingerprints": (
        "other",
        lambda rng: rng.poisson(np.outer(rng.uniform(1, 3, 40), rng.gamma(0.2, 1, 2048))),
    ),
    "ratings": ("other", lambda rng: rng.integers(1, 8, (40, 300))),
    "spectra": ("spectra", peaks),
    "photon counts": ("spectra", lambda rng: rng.poisson(1e5 * peaks(rng))),
    "bright samples": ("other", lambda rng: rng.standard_normal((40, 200)) + 10 * rng.standard_normal((40, 1))),
    "log expression": ("other", lambda rng: rng.normal(8, 0.5, (40, 2000))),
}


@pytest.mark.parametrize(("expected", "table"), TABLES.values(), ids=TABLES)
def test_the_assay_is_recognised(expected, table, rng):
    data = datasets_from_python(table(rng), rng.random(40))[0]
    assert judge_assay(data.values, data.schema, None).name == expected


def test_classes_that_differ_only_in_depth_show_nothing(rng):
    y = np.arange(100) % 2
    X = reads(rng, rng.lognormal(0, 0.2, 100) * (1 + 2 * y), level=1.5)
    raw, default = (wf.compare(X, y, assay=assay, **QUICK) for assay in ("other", None))
    assert raw.scores.auc.max() > 0.95
    assert default.scores.auc.max() < 0.65
    assert (default.associations.q_value < 0.1).sum() <= 1
    assert "The assay is counts" in " ".join(default.notes)
    assert "thinned" in " ".join(default.notes)


@pytest.mark.parametrize("deeper", [1, 3])
def test_a_real_change_survives_and_a_new_sample_may_have_any_depth(deeper, rng, tmp_path):
    y = np.arange(80) % 2
    means = rng.lognormal(5, 1, 200) * 3.0 ** np.outer(y, np.arange(200) < 10)
    X = rng.poisson(means * rng.lognormal(0, 0.3, (80, 1)) * deeper ** y[:, None] * rng.gamma(8, 1 / 8, means.shape))
    result = wf.compare(X, y, final="ridge", **QUICK)
    assert set(np.argsort(result.associations.p_value)[:10]) == set(range(10))
    assert (result.associations.q_value < 0.1).sum() <= 14
    result.model.save(tmp_path / "m.npz")
    model = wf.load_model(tmp_path / "m.npz")
    assert_array_equal(model.predict(rng.poisson(10 * means)), y)
    assert_allclose(model.predict_proba(X[7:8]), model.predict_proba(sparse.csr_array(X))[7:8])


@pytest.mark.parametrize(("count", "chance"), [(3, 0.5), (40, 0.1), (40, 0.9), (5000, 0.3), (10**6, 1e-5), (7, 1.0)])
def test_thinning_draws_binomial_counts(count, chance):
    X = as_matrix(np.full((1, 20_000), float(count)))
    kept = depth.thinned(X, np.r_[20_000 * count * chance, np.zeros(20_000)]).dense()[0]
    values = np.unique(kept)
    assert_allclose((kept[:, None] <= values).mean(axis=0), stats.binom.cdf(values, count, chance), atol=0.015)


def test_a_few_abundant_features_do_not_set_the_size_factors(rng):
    depths = rng.lognormal(0, 0.5, 30)
    X = reads(rng, depths, 1000, 5.0) * 1.0
    X[:15, :3] += 5 * X[:15].sum(axis=1, keepdims=True)
    factors = depth.size_factors(as_matrix(X), depth.learn_reference(as_matrix(X)))
    assert_allclose(factors, depths / np.median(depths), rtol=0.08)


def test_the_steps_equal_their_definitions(rng):
    X, names = rng.lognormal(0, 1, (6, 30)), np.arange(30)

    def stepped(step, rows=X):
        return apply_step(step, as_matrix(rows), names, learn_step(step, as_matrix(X), names)).dense()

    assert_allclose(stepped("cpm"), 1e6 * X / X.sum(axis=1, keepdims=True))
    assert_allclose(stepped("clr"), np.log(X / stats.gmean(X, axis=1)[:, None]))
    assert_allclose(stepped("msc", np.outer([2, 0.5], X.mean(axis=0)) + 3), np.tile(X.mean(axis=0), (2, 1)))
    assert_allclose(stepped("msc")[0], (X[0] - (line := np.polyfit(X.mean(axis=0), X[0], 1))[1]) / line[0])


def test_the_command_says_the_assay_and_takes_another(run, rng):
    pd.DataFrame(reads(rng, np.ones(30), 60) - 1.5).add_prefix("g").assign(y=rng.random(30)).to_csv("t.csv")
    line = "compare t.csv --target y --out o --methods ridge --repeats 1 --jobs 1 --no-discoveries"
    assert "The assay is other" in run(line)
    assert "give --assay other" in run(f"{line} --assay counts", status=2)
    assert "'counts'" in run(f"{line} --assay count", status=2)


def test_a_large_compact_table_is_not_expanded_unasked(rng, monkeypatch):
    monkeypatch.setattr("widefit.models.base._MOST_CELLS_EXPANDED", 100)
    X = rng.binomial(2, 0.3, (30, 40)).astype(np.int8)
    result = wf.compare(X, rng.random(30), folds=3, repeats=1, jobs=1, discoveries=False)
    assert "additive" not in set(result.scores.method)
    assert "Left out additive" in " ".join(result.notes)


def test_shallow_samples_are_flagged_and_a_long_file_may_leave_out_its_zeros(rng, run):
    counts = rng.poisson(rng.lognormal(2, 1.5, 60) * rng.lognormal(0, 0.4, (44, 60)))
    counts[40:, :5], counts[42], counts[43] = 0, rng.binomial(counts[42], 0.05), np.arange(60) == 9
    long = pd.DataFrame(counts).add_prefix("t").stack().rename_axis(["id", "taxon"]).rename("n").reset_index()
    long = long.assign(y=np.log1p(counts[:, 7])[long.id], id="s" + long.id.astype(str))[long.n > 0]
    is_new = long.id.isin(["s40", "s41", "s42", "s43"])
    long[~is_new].to_csv("old.csv", index=False)
    long[is_new].to_csv("new.csv", index=False)
    reading = "--long id,taxon,n --fill 0"
    run(f"compare old.csv {reading} --target y --methods ridge --final ridge --repeats 1 --jobs 1 --out run")
    run(f"predict run/model.npz new.csv {reading} --out p.csv")
    assert pd.read_csv("p.csv").out_of_domain[2:].all()
    assert wf.load_model("run/model.npz").predictor.least_reads < counts[40:42].sum(axis=1).min()
