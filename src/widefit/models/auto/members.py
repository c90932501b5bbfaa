"""The members of a blend: building them, fitting them, and getting their held-out predictions."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from widefit._core.arrays import Array
from widefit._core.checks import one_of
from widefit._core.errors import ParameterError
from widefit.models.adjusting import Fitted, fit_method, held_out_by_folds
from widefit.models.auto.logged import Logged, is_skewed
from widefit.models.base import Estimator
from widefit.models.blend import prediction_limits
from widefit.models.trees.parameters import features_per_split
from widefit.tuning.splits import Folds
from widefit.tuning.workspace import Workspace


class Default(NamedTuple):
    portion: float  # of the prior on the weights
    words: str


# Half of the prior goes to the processes, which are many models in one. A family goes without the methods it lacks.
DEFAULTS = {
    "gp": Default(4.0, "Gaussian processes"),
    "gblup": Default(1.0, "GBLUP"),
    "ridge": Default(0.5, "ridge"),
    "lasso": Default(0.5, "the lasso"),
    "log_lasso": Default(0.5, "the lasso on logarithms"),
    "forest": Default(1.0, "a forest"),
    "boosting": Default(0.5, "boosted trees"),
    "additive": Default(1.0, "the sparse additive model"),
    "mean": Default(0.5, "the model without features"),
}
_FOR_COHORTS = "gblup", "lasso", "mean"  # many small effects, a few large ones, and none
# Past these, a forest would take most of the blend's time and memory, and boosting stands in for it.
_FOREST_ROWS = 10_000
_FOREST_CELLS = 2**21  # rows x the features that one split tries
# Boosted trees add to a blend where there are rows enough to find their splits.
_BOOSTING_ROWS = 100
_BOOSTING_FEATURES = 10  # for each row and output


def _named(name: str, family: str, shared: dict[str, Any]) -> Any:
    """A method as `compare` builds it, so that the two share one fit."""
    from widefit.models import registry  # which lists the blends too

    if name == "log_lasso":
        return Logged(_named("lasso", family, shared))
    one_of("estimators", name, tuple(other for other in registry.methods_for(family) if other != "auto"))
    member = registry.build(name, registry.METHODS[name].compared, family)
    params = member.get_params()
    settable = params.keys() - (set() if isinstance(params.get("cv"), Integral) else {"cv"})
    return member.set_params(**{key: shared[key] for key in shared.keys() & settable})


def build_members(given: Any, family: str, shared: dict[str, Any]) -> dict[str, Any]:
    """The unfitted members by name. Those given by name take the `shared` parameters."""
    from widefit.models import registry

    if given is None:
        given = [name for name in DEFAULTS if name.removeprefix("log_") in registry.methods_for(family)]
    members = {}
    for k, item in enumerate(
        given.items() if isinstance(given, Mapping) else [given] if isinstance(given, str) else given
    ):
        name, member = item if isinstance(item, tuple | list) else (f"{type(item).__name__}_{k}", item)
        name = item if isinstance(item, str) else name
        members[name] = _named(member, family, shared) if isinstance(member, str) else clone(member)
    if not members:
        raise ParameterError("estimators must name at least one model.")
    return members


def suitable(defaults: dict[str, Any], workspace: Workspace) -> dict[str, Any]:
    """The default members that are worth fitting to this table."""
    if workspace.is_cohort:
        return {name: defaults[name] for name in _FOR_COHORTS if name in defaults}
    X, outputs = workspace.matrix, workspace.family.outputs
    rows, features = int(np.count_nonzero(workspace.weights)), X.shape[1]
    tried = features_per_split(defaults["forest"].max_features, features) if "forest" in defaults else np.inf
    has_forest = rows <= _FOREST_ROWS and rows * tried <= _FOREST_CELLS
    wanted = {
        "gblup": False,  # The linear process is the same model.
        "forest": has_forest,
        "boosting": not has_forest or rows >= max(_BOOSTING_ROWS, features * outputs / _BOOSTING_FEATURES),
        "log_lasso": is_skewed(workspace),
    }
    if rows > _FOREST_ROWS and "boosting" in defaults:
        defaults = defaults | {"boosting": clone(defaults["boosting"]).set_params(cv=2)}  # A quarter of the cost of 5.
    return {name: member for name, member in defaults.items() if wanted.get(name, True) and member.suits(X)}


def fit_member(member: BaseEstimator, workspace: Workspace, seed: int) -> Fitted:
    """The weights still count in the blend where a member cannot take them."""
    return fit_method(member, _as_it_can_take(member, workspace), seed)


def _as_it_can_take(member: BaseEstimator, workspace: Workspace) -> Workspace:
    if isinstance(member, Estimator) or has_fit_parameter(member, "sample_weight"):
        return workspace
    return replace(workspace, weights=1.0 * (workspace.weights > 0))


def held_out_etas(
    members: dict[str, BaseEstimator], fitted: dict[str, Fitted], workspace: Workspace, cv: Folds, seed: int
) -> Array:
    """Members x rows x outputs. A member's own held-out predictions serve, unless the user has set the splits."""
    limits, etas = prediction_limits(workspace), []
    splits = cv if isinstance(cv, Integral) else workspace.splits(cv, seed)
    for name, member in members.items():
        held_out = fitted[name].held_out if isinstance(cv, Integral) else None
        if held_out is None:
            held_out = held_out_by_folds(member, _as_it_can_take(member, workspace), splits, seed)
        etas.append(workspace.family.link(np.clip(held_out, *limits)))
    return np.array(etas)
