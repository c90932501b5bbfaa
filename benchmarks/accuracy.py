"""How well SparseAdditive and AutoRegressor predict and select, with default settings.

Usage: accuracy.py published REFERENCE_FOLDER | own development|held-out | selection | dense | noise
    | real DATA_FOLDER. `own` needs LightGBM.
"""

import sys
from pathlib import Path

import numpy as np
import own_signals
import pandas as pd
from common import gather, markdown

import widefit
from widefit.study.signals import named_signal

SINGLE = ["ridge", "lasso", "elastic_net", "forest", "additive"]
KEYS = ["signal", "n_features", "noise"]


def published(folder):
    """Targets: a quarter of the best published MSE (0.6 at noise 1), top 5 of 0.9, and the exact lasso on `linear`."""
    data = [
        {"signal": "nonlinear", "n_features": [50, 500, 5000], "noise": [0.01, 1.0]},
        {"signal": [f"f{k}" for k in range(1, 8)], "n_features": 500, "noise": 0.01},
        {"signal": "linear", "n_features": [50, 500, 5000], "noise": [0.01, 0.1, 1.0]},
    ]
    study = {"replicates": 50, "seed": 42, "generator": "legacy", "data": data, "methods": {"additive": {}}}
    results = widefit.run_study(study).results
    best, lasso = (
        pd.read_csv(Path(folder) / name).groupby(KEYS).mse.min() for name in ("published.csv", "lasso_exact.csv")
    )
    table = results.groupby(KEYS, sort=False)[["mse", "top5", "n_selected", "recall", "fit_seconds"]].mean()
    table["reference"] = best.reindex(table.index).mask(
        table.index.get_level_values(0) == "linear", lasso.reindex(table.index)
    )
    table["false share"] = 1 - 5 * table.recall / table.n_selected
    return table.assign(ratio=table.mse / table.reference, found=5 * table.recall).drop(
        columns=["recall", "n_selected"]
    )


def own(half):
    """Targets: a third of the better of the tuned lasso and forest (geometric mean), and below tuned LightGBM."""
    boosting = {"estimator": "lightgbm:LGBMRegressor", "verbose": -1, "n_jobs": 1, "learning_rate": 0.1, "max_bin": 31}
    boosting["grid"] = {"num_leaves": [2, 4, 8], "n_estimators": [50, 200], "min_child_samples": [5, 15]}
    methods = {
        "additive": {},
        "lasso": {},
        "forest": {"param_grid": widefit.RandomForestCV.DEFAULT_GRID},
        "lightgbm": boosting,
    }
    names = own_signals.DEVELOPMENT if half == "development" else own_signals.HELD_OUT
    results = widefit.run_study(
        {"replicates": 10, "seed": 1, "data": list(map(own_signals.data_table, names)), "methods": methods}
    ).results
    table = results.pivot_table("mse", "signal", "method", sort=False)
    table["to lasso or forest"] = table.additive / table[["lasso", "forest"]].min(axis=1)
    table["to lightgbm"] = table.additive / table.lightgbm
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    return table


def _selection_run(task):
    case, seed = task
    rng = np.random.default_rng([seed, len(case)])
    X, y = rng.standard_normal((600, 500)), rng.standard_t(3, 600) if "heavy" in case else rng.standard_normal(600)
    y += 0 if "noise" in case else named_signal(case.split(",")[0], None, None)(X[:, :5])
    model = widefit.SparseAdditive().fit(X[:100], y[:100])
    low, high = model.predict_interval(X[100:]).T
    return [
        {
            "case": case,
            "runs that select any": model.support_.any(),
            "coverage": np.mean((low <= y[100:]) & (y[100:] <= high)),
        }
    ]


def selection():
    """Targets: nothing selected in 90% of pure-noise runs; 90% intervals that cover 85% to 95%."""
    runs = {"normal noise": 200, "heavy-tailed noise": 200, "linear": 40, "nonlinear": 40, "nonlinear, heavy tails": 40}
    return (
        gather(_selection_run, [(case, seed) for case, count in runs.items() for seed in range(count)])
        .groupby("case")
        .mean()
    )


def _against_best(table):
    return table.assign(**{"auto / best": table.auto / table[SINGLE].min(axis=1)})


def dense():
    """Target: auto within 10% of the best single method."""
    data = [
        {"n_features": 50, "n_informative": 50, "snr": 5.0},
        {"n_features": 500, "n_informative": 500, "snr": 5.0, "correlation": [0.0, 0.9]},
        {"n_features": 200, "n_informative": 40, "snr": 5.0, "positions": "random"},
    ]
    results = widefit.run_study(
        {"replicates": 10, "data": data, "methods": {name: {} for name in [*SINGLE, "auto"]}}
    ).results
    return _against_best(
        results.pivot_table("mse", ["n_features", "n_informative", "correlation"], "method", sort=False)
    )


def real(folder):
    """Target: auto within 10% of the best single method."""
    files = {"riboflavin.csv.gz": "y", "eyedata.csv": "TRIM32", "plums.csv": "Brix", "Hitters.csv": "Salary"}
    scores = {
        name: widefit.compare_file(Path(folder) / name, target, drop=["Firmness"] * (target == "Brix"))
        .scores.set_index("method")
        .mse
        for name, target in files.items()
    }
    return _against_best(pd.DataFrame(scores).T.rename_axis("data"))


def _noise_run(task):
    copies, seed = task
    rng = np.random.default_rng(seed)
    X, y, groups = rng.standard_normal((50, 5000)), rng.standard_normal(50), np.repeat(np.arange(50), copies)
    X = X[groups] + 0.05 * (copies > 1) * rng.standard_normal((len(groups), 5000))
    result = widefit.compare(X, y[groups], groups=groups if copies > 1 else None, repeats=1, seed=seed, jobs=1)
    return [
        {
            "copies of each row": copies,
            **result.scores.set_index("method").r2,
            "said to beat the mean": "beats" in result.verdict,
        }
    ]


def noise():
    """Target: a mean R2 of at most 0.02 for every method on pure noise."""
    return (
        gather(_noise_run, [(copies, seed) for copies in (1, 3) for seed in range(20)])
        .groupby("copies of each row")
        .mean()
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (published, own, selection, dense, real, noise)}
    print(markdown(parts[sys.argv[1]](*sys.argv[2:]).reset_index()))
