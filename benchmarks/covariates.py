"""What covariates cost in a comparison, on real matrices.

Usage: covariates.py SUITE PART [--runs N] [--jobs N]
  net     three covariates and four features drive a target of each family. The loss above the truth's of the lasso in
          `compare`, and of the same net with the covariates unpenalised.
  noise   each default method's loss on the microbiomes with a covariate of pure noise, over its loss without one.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from common import gather, markdown, save
from null_tables import standardised

import widefit as wf
from widefit.families import Classes, Counts, Numeric, Survival

NETS = {
    "numeric": (Numeric(), wf.LassoCV),
    "classes": (Classes(), wf.LogisticNetCV),
    "survival": (Survival(0.3), wf.CoxNetCV),
    "counts": (Counts(), wf.PoissonNetCV),
}
MATRICES = ("classes/crohn_ileum", "regression/wheat_yield", "regression/pac_retention", "survival/dlbcl_rchop")
MICROBIOMES = ("classes/crohn_ileum", "classes/colorectal_paired", "regression/infant_age")
TRAINING_ROWS = 120


def net(task):
    suite, name, seed = task
    rng, (family, estimator) = np.random.default_rng(seed), NETS[name]
    X = np.nan_to_num(np.load(suite / f"{MATRICES[seed % len(MATRICES)]}.npz")["X"].astype(float))
    X = X[rng.permutation(len(X))[:400]]
    X = X[:, rng.permutation(np.flatnonzero((np.median(X, axis=0) != X).mean(axis=0) > 0.2))[:500]]
    effects = standardised(X[:, :4]).clip(-3, 3)
    covariates = rng.standard_normal((len(X), 3)) + 0.5 * effects[:, :3]
    eta = (covariates @ [1.0, -0.8, 0.6] + effects.sum(axis=1) * 0.8)[:, None] * (0.4 if name == "counts" else 1)
    y, train, test = family.sample(eta, rng), slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    options = {"methods": "lasso", "final": "lasso", "repeats": 1, "discoveries": False, "assay": "other", "jobs": 1}
    both = np.c_[X, covariates]
    with warnings.catch_warnings(action="ignore"):
        model = wf.compare(X[train], y[train], family=name, covariates=covariates[train], **options).model
        free = estimator(penalty_factor=np.arange(both.shape[1]) < X.shape[1]).fit(both[train], y[train])
    ours = (model.predict_proba if name == "classes" else model.predict)(X[test], covariates[test])
    predictions = np.asarray(ours), free.record().predict(both[test]), family.response(eta[test])
    targets = [family.sample(eta[test], rng) for _ in range(20)]
    ours, theirs, truth = (np.mean([family.mean_loss(new, one) for new in targets]) for one in predictions)
    return [{"case": name, "compare": ours - truth, "reference": theirs - truth}]


def noise(task):
    suite, name, seed = task
    data = np.load(suite / f"{name}.npz")
    rows = np.random.default_rng(seed).permutation(len(data["y"]))[:300]
    options = {"groups": data["groups"][rows] if "groups" in data else None, "seed": seed, "repeats": 1, "jobs": 1}
    plain, adjusted = (
        wf.compare(data["X"][rows], data["y"][rows], covariates=given, discoveries=False, **options).scores
        for given in (None, np.random.default_rng(seed).standard_normal(len(rows)))
    )
    plain, adjusted = (scores.set_index("method").iloc[:, 0] for scores in (plain, adjusted))
    return [
        {"case": f"{Path(name).name}, {method}", "compare": adjusted[method], "reference": plain[method]}
        for method in plain.index.drop("mean")
    ]


if __name__ == "__main__":
    parts = {"net": (net, NETS), "noise": (noise, MICROBIOMES)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=40, help="of each case")
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    function, cases = parts[options.part]
    tasks = [(options.suite, case, seed) for case in cases for seed in range(options.runs)]
    table = gather(function, tasks, options.jobs).groupby("case").mean().reset_index()
    table = table.assign(ratio=table["compare"] / table.reference, runs=options.runs)
    save(table, f"covariates_{options.part}")
    print(markdown(table))
