"""How often `compare` selects features when there are none to find, and how many it finds when there are.

Usage: error_control.py [RUNS]. Targets: at most 10% of null runs select anything; the lasso finds 4 of 5.
"""

import sys

import numpy as np
from common import gather, markdown

import widefit


def one_run(task):
    case, seed = task
    rng = np.random.default_rng([seed, len(case)])
    X, y, groups, methods = rng.standard_normal((100, 500)), rng.standard_normal(100), None, "lasso,elastic_net,forest"
    if case == "group only":  # Groups of unequal size, which the features resemble too.
        groups = rng.integers(25, size=100)
        X, y = 0.6 * X + rng.standard_normal((25, 500))[groups], 0.3 * y + rng.standard_normal(25)[groups]
    elif case == "linear":
        y, methods = y + X[:, :5].sum(axis=1), "lasso"
    features = widefit.compare(X, y, groups=groups, methods=methods, folds=2, repeats=1, seed=seed, jobs=1).features
    real = features.feature.isin([f"x{j}" for j in range(5)]) & (case == "linear")
    counts = (
        features.assign(true=features.selected & real, false=features.selected & ~real)
        .groupby("method")[["true", "false"]]
        .sum()
    )
    return [
        {"case": case, "method": m, "true selected": true, "runs with a false one": false > 0}
        for m, true, false in counts.itertuples()
    ]


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    table = gather(one_run, [(case, seed) for case in ("pure noise", "group only", "linear") for seed in range(runs)])
    print(markdown(table.groupby(["case", "method"]).mean().reset_index()))
