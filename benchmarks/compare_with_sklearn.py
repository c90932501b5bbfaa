"""The nested cross-validation of `widefit compare`, for its four classic methods, with scikit-learn on every core.

It leaves out the permutation tests, which would make it several times slower, and the report.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNetCV, LassoCV, RidgeCV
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
