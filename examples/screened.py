"""A method of one's own, for own_method.toml."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.feature_selection import r_regression

import widefit


class Screened(RegressorMixin, BaseEstimator):
    """Least squares on the `keep` features that correlate most with the target."""

    def __init__(self, keep=5):
        self.keep = keep

    def fit(self, X, y):
        best = np.argsort(-np.abs(r_regression(X, y)))[: self.keep]
        line = widefit.OLS().fit(X[:, best], y)
        self.coef_, self.intercept_ = np.zeros(X.shape[1]), line.intercept_
        self.coef_[best] = line.coef_
        return self

    def predict(self, X):
        return X @ self.coef_ + self.intercept_
