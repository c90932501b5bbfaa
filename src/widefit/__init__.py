"""Prediction from wide data: which method predicts best, which features matter, and how sure that is."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names are imported on first use, so that the command line starts without the numerical libraries.
_EXPORTS = {
    "models.additive.estimator": ["SparseAdditive"],
    "api.associating": ["associate"],
    "api.comparing": ["compare", "compare_file", "discover", "redraw_comparison"],
    "api.planning": ["plan"],
    "api.studying": ["redraw_study", "run_study"],
    "models.auto.estimator": ["AutoClassifier", "AutoRegressor", "AutoSurvival"],
    "models.kernels.estimators": ["GaussianProcess", "GaussianProcessClassifier", "GaussianProcessSurvival"],
    "models.genomic.gblup": ["GBLUP", "GBLUPClassifier", "GBLUPSurvival"],
    "models.pls": ["PLSCV", "PLSClassifierCV"],
    "models.kernels.svm": ["SVCCV", "SVRCV"],
    "comparison.model": ["Model"],
    "comparison.model_file": ["load_model"],
    "comparison.result": ["Comparison"],
    "study.spec": ["Study"],
    "models.expansion": ["expand_features", "ranked_features"],
    "models.linear.ols": ["OLS"],
    "models.linear.subsets.estimators": ["BestSubset", "Stepwise"],
    "_core.errors": ["InputError"],
    "models.linear.nets.elastic_net": ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV"],
    "models.linear.ridge.estimators": ["Ridge", "RidgeCV"],
    "models.trees.forest": ["RandomForest", "RegressionTree"],
    "models.trees.tuned_forest": ["RandomForestCV"],
    "models.trees.classifiers": ["ClassificationTree", "RandomForestClassifier"],
    "models.trees.survival": ["SurvivalForest"],
    "models.trees.boosting": ["BoostedClassifier", "BoostedPoisson", "BoostedRegressor", "BoostedSurvival"],
    "models.linear.logistic": ["LogisticNet", "LogisticNetCV"],
    "models.linear.cox": ["CoxNet", "CoxNetCV"],
    "models.linear.poisson": ["PoissonNet", "PoissonNetCV"],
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
