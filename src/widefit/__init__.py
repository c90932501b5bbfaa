"""Regression on wide data: which method predicts best, which features matter, and how sure that is."""

from importlib import import_module
from typing import Any

__version__ = "0.1.1"

# Names are imported on first use, so that the command line starts without the numerical libraries.
_EXPORTS = {
    "additive.estimator": ["SparseAdditive"],
    "api": ["compare", "compare_file", "redraw_study", "run_study"],
    "auto": ["AutoRegressor"],
    "baselines": ["PLSCV", "SVRCV"],
    "comparison.model": ["load_model"],
    "study.spec": ["Study"],
    "expansion": ["expand_features", "ranked_features"],
    "linear.ols": ["OLS"],
    "linear.subsets": ["BestSubset", "Stepwise"],
    "errors": ["InputError"],
    "linear.elastic_net": ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV"],
    "linear.ridge": ["Ridge", "RidgeCV"],
    "trees.forest": ["RandomForest", "RegressionTree"],
    "trees.search": ["RandomForestCV"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("widefit.plots")
    if name not in _HOME:
        raise AttributeError(f"module 'widefit' has no attribute {name!r}")
    return getattr(import_module(f"widefit.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
