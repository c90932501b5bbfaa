"""The built-in methods by name. A new method is its own files and one entry here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from widefit._core.errors import InputError
from widefit._core.wording import listing, suggestion
from widefit.models.additive.estimator import SparseAdditive
from widefit.models.auto.estimator import AutoClassifier, AutoRegressor, AutoSurvival
from widefit.models.footprint import Footprint
from widefit.models.genomic.gblup import GBLUP, GBLUPClassifier, GBLUPSurvival
from widefit.models.kernels.estimators import GaussianProcess, GaussianProcessClassifier, GaussianProcessSurvival
from widefit.models.kernels.svm import SVCCV, SVRCV
from widefit.models.linear.cox import CoxNet, CoxNetCV
from widefit.models.linear.logistic import LogisticNet, LogisticNetCV
from widefit.models.linear.nets.elastic_net import ElasticNet, ElasticNetCV, Lasso, LassoCV
from widefit.models.linear.ols import OLS
from widefit.models.linear.poisson import PoissonNet, PoissonNetCV
from widefit.models.linear.ridge.estimators import Ridge, RidgeCV
from widefit.models.linear.subsets.estimators import BestSubset, Stepwise
from widefit.models.mean import Frequencies, Mean, NoRisk
from widefit.models.pls import PLSCV, PLSClassifierCV
from widefit.models.trees.boosting import BoostedClassifier, BoostedPoisson, BoostedRegressor, BoostedSurvival
from widefit.models.trees.classifiers import ClassificationTree, RandomForestClassifier
from widefit.models.trees.forest import RandomForest, RegressionTree
from widefit.models.trees.survival import SurvivalForest
from widefit.models.trees.tuned_forest import RandomForestCV


class Builder:
    """Makes the first of some classes that has all the parameters given: `alpha` fixes what `alphas` would tune."""

    def __init__(self, *classes: Any, **defaults: Any) -> None:
        self._classes = classes
        self._defaults = defaults

    def __call__(self, name: str, given: Mapping[str, Any]) -> Any:
        params = {**self._defaults, **given}
        known = [cls().get_params().keys() for cls in self._classes]
        for cls, names in zip(self._classes, known):
            if params.keys() <= names:
                return cls(**params)
        every = set().union(*known)
        for key in params.keys() - every:
            raise InputError(f"The method {name!r} has no parameter {key!r}. {suggestion(key, sorted(every))}")
        fixed, tuning = (min(params.keys() - names) for names in known)
        raise InputError(
            f"The method {name!r} cannot take both {fixed!r}, which fixes it, and {tuning!r}, which tunes it."
        )


class _ForestBuilder(Builder):
    """With a grid or folds the forest is tuned, and forest parameters beside the grid hold for every setting."""

    def __call__(self, name: str, given: Mapping[str, Any]) -> Any:
        if not given.keys() & {"param_grid", "cv"}:
            return super().__call__(name, given)
        params = {**self._defaults, **given}
        own = RandomForestCV().get_params().keys()
        fixed = {key: [value] for key, value in params.items() if key not in own}
        grid = params.get("param_grid")
        if fixed and (grid is None or isinstance(grid, dict)):
            grid = {**RandomForestCV.DEFAULT_GRID, **fixed} if grid is None else {**fixed, **grid}
        elif fixed and isinstance(grid, list):
            grid = [{**fixed, **part} for part in grid]
        return RandomForestCV(**{**{key: params[key] for key in params.keys() & own}, "param_grid": grid})


@dataclass(frozen=True)
class Method:
    builders: Mapping[str, Callable[[str, Mapping[str, Any]], Any]]  # by the name of the family
    footprint: Footprint = field(default_factory=Footprint)
    default: bool = False  # whether `compare` tries it unasked
    for_cohorts: bool = False  # the same on a large table of genotypes, where only these are quick enough
    compared: Mapping[str, Any] = field(default_factory=dict)  # parameters that `compare` sets


def _for_all(regressor: Any, classifier: Any, survival: Any, counts: Any = None) -> dict[str, Builder]:
    """The regressor serves counts too, unless they have a class of their own."""
    classes = {"numeric": regressor, "classes": classifier, "survival": survival, "counts": counts or regressor}
    return {family: Builder(cls) for family, cls in classes.items()}


def _nets(l1_ratio: float) -> dict[str, Builder]:
    return {
        "classes": Builder(LogisticNetCV, LogisticNet, l1_ratio=l1_ratio),
        "survival": Builder(CoxNetCV, CoxNet, l1_ratio=l1_ratio),
        "counts": Builder(PoissonNetCV, PoissonNet, l1_ratio=l1_ratio),
    }


def _forests(**defaults: Any) -> dict[str, Builder]:
    regression = _ForestBuilder(RandomForest, RandomForestCV, **defaults)
    return {
        "numeric": regression,
        "classes": Builder(RandomForestClassifier, calibrate=True, **defaults),
        "survival": Builder(SurvivalForest, **defaults),
        "counts": regression,
    }


_COMPARED_FOREST = {"importance": "permutation", "n_estimators": "auto", "min_samples_split": "auto"}

# Rounded up from the peaks that benchmarks/memory.py shows. An active set or a process stops growing at `longest_side`.
_SPECTRUM = Footprint(0.5, squares=16)
_PATH = Footprint(1, squares=6, longest_side=2500, row_bytes=2000)
_KINSHIP = Footprint(0, squares=6, longest_side=2500, row_bytes=10_000)
_TREES = Footprint(1, row_bytes=2000)
_KERNEL = Footprint(5, kernels=4)
_PROCESS = Footprint(1.5, squares=10, longest_side=2500, row_bytes=6000)
_TERMS = Footprint(2, squares=4, longest_side=2500, row_bytes=20_000)

# From quick to slow, which is the order of a comparison's tables.
METHODS = {
    "mean": Method(_for_all(Mean, Frequencies, NoRisk), Footprint(0)),
    "ols": Method({"numeric": Builder(OLS)}, Footprint(3, squares=4)),
    "ridge": Method({"numeric": Builder(RidgeCV, Ridge), **_nets(0.0)}, _SPECTRUM, default=True),
    "gblup": Method(_for_all(GBLUP, GBLUPClassifier, GBLUPSurvival), _KINSHIP, for_cohorts=True),
    "lasso": Method({"numeric": Builder(LassoCV, Lasso), **_nets(1.0)}, _PATH, default=True, for_cohorts=True),
    "relaxed_lasso": Method({"numeric": Builder(LassoCV, Lasso, relax=True)}, _PATH),
    "elastic_net": Method({"numeric": Builder(ElasticNetCV, ElasticNet), **_nets(0.5)}, _PATH, default=True),
    "best_subset": Method({"numeric": Builder(BestSubset)}),
    "stepwise": Method({"numeric": Builder(Stepwise)}),
    "pls": Method({"numeric": Builder(PLSCV), "classes": Builder(PLSClassifierCV)}),
    "svm": Method({"numeric": Builder(SVRCV), "classes": Builder(SVCCV)}, _KERNEL),
    "svr": Method({"numeric": Builder(SVRCV)}, _KERNEL),  # the name of `svm` before there were classes
    "tree": Method({"numeric": Builder(RegressionTree), "classes": Builder(ClassificationTree)}, _TREES),
    "forest": Method(_forests(), _TREES, default=True, compared=_COMPARED_FOREST),
    "bagging": Method(_forests(max_features=None), _TREES, compared=_COMPARED_FOREST),
    "boosting": Method(_for_all(BoostedRegressor, BoostedClassifier, BoostedSurvival, BoostedPoisson), _TREES),
    "additive": Method({"numeric": Builder(SparseAdditive)}, _TERMS, default=True),
    "gp": Method(_for_all(GaussianProcess, GaussianProcessClassifier, GaussianProcessSurvival), _PROCESS),
    "auto": Method(
        _for_all(AutoRegressor, AutoClassifier, AutoSurvival),
        Footprint(4, squares=20, longest_side=2500, row_bytes=22_000),
        default=True,
        for_cohorts=True,
    ),
}


def methods_for(family: str) -> list[str]:
    return [name for name, method in METHODS.items() if family in method.builders]


def build(name: str, params: Mapping[str, Any] | None = None, family: str = "numeric") -> Any:
    """The estimator of a built-in method for a family, with these parameters."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. {suggestion(name, METHODS)}")
    if family not in METHODS[name].builders:
        choices = listing(methods_for(family), len(METHODS))
        raise InputError(f"The method {name!r} does not serve the family {family!r}, whose methods are {choices}.")
    return METHODS[name].builders[family](name, params or {})
