"""The work of `widefit compare` for its four classic methods, with scikit-learn on every core.

It does less: the fewest permutations that can select anything, impurity importance for the forest, and no report.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNetCV, LassoCV, RidgeCV, enet_path
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X = pd.read_csv(sys.argv[1], index_col=0)
y, X = X.pop("y").to_numpy(), X.to_numpy()
splits = [*RepeatedKFold(n_splits=5, n_repeats=3, random_state=0).split(X), (slice(None), slice(None))]


def error(model, train, test):
    return np.mean((clone(model).fit(X[train], y[train]).predict(X[test]) - y[test]) ** 2)


for method in (
    RidgeCV(np.geomspace(1e-3, 1e8, 100)),
    LassoCV(),
    ElasticNetCV(),
    RandomForestRegressor(500, max_features=1 / 3),
):
    errors = Parallel(-1)(delayed(error)(make_pipeline(StandardScaler(), method), *split) for split in splits)
    print(type(method).__name__, np.mean(errors[:-1]))


def highest_scores(seed):
    rng = np.random.default_rng(seed)
    target, chosen = rng.permutation(y) if seed else y, np.zeros((2, X.shape[1]))
    for _ in range(40):
        half = rng.permutation(len(y))[: len(y) // 2]
        scaled, centred = StandardScaler().fit_transform(X[half]), target[half] - target[half].mean()
        for counts, ratio in zip(chosen, (1.0, 0.5)):
            counts += enet_path(scaled, centred, l1_ratio=ratio, eps=0.4, alphas=8)[1][:, -1] != 0
    return *chosen.max(axis=1), RandomForestRegressor(500, max_features=1 / 3).fit(X, target).feature_importances_.max()


print(np.max(Parallel(-1)(delayed(highest_scores)(seed) for seed in range(40))[1:], axis=0))
