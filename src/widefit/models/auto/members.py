"""The members of a blend: building them, fitting them, and getting their held-out predictions."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from widefit._core.arrays import Array
from widefit._core.checks import one_of
from widefit._core.errors import ParameterError
from widefit.models import fitting
from widefit.models.auto.logged import Logged, is_skewed
from widefit.models.base import Estimator
from widefit.models.blend import blend_of, prediction_limits
from widefit.models.records import predicted
from widefit.models.trees.parameters import features_per_split
from widefit.tuning.workspace import Workspace


class Default(NamedTuple):
    portion: float  # of the prior on the weights
    words: str


# Half of the prior goes to the processes, which are many models in one. A family goes without the methods it lacks.
DEFAULTS = {
    "gp": Default(4.0, "Gaussian processes"),
    "ridge": Default(0.5, "ridge"),
    "lasso": Default(0.5, "the lasso"),
    "log_lasso": Default(0.5, "the lasso on logarithms"),
    "forest": Default(1.0, "a forest"),
    "boosting": Default(0.5, "boosted trees"),
    "additive": Default(1.0, "the sparse additive model"),
    "mean": Default(0.5, "the model without features"),
}
_DENSE_CELLS = 2**25  # A larger compact table is not made dense for a member that was not asked for.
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
    X, outputs = workspace.matrix, workspace.family.outputs
    rows, features = int(np.count_nonzero(workspace.weights)), X.shape[1]
    tried = features_per_split(defaults["forest"].max_features, features) if "forest" in defaults else np.inf
    has_forest = rows <= _FOREST_ROWS and rows * tried <= _FOREST_CELLS
    wanted = {
        "forest": has_forest,
        "boosting": not has_forest or rows >= max(_BOOSTING_ROWS, features * outputs / _BOOSTING_FEATURES),
        "log_lasso": is_skewed(workspace),
    }
    if rows > _FOREST_ROWS and "boosting" in defaults:
        defaults = defaults | {"boosting": clone(defaults["boosting"]).set_params(cv=2)}  # A quarter of the cost of 5.
    can_be_dense = not X.is_compact or X.shape[0] * features <= _DENSE_CELLS
    return {
        name: member
        for name, member in defaults.items()
        if wanted.get(name, True) and (can_be_dense or member.takes_compact)
    }


def fit_member(member: Any, workspace: Workspace, seed: int) -> Any:
    if isinstance(member, Estimator):
        return workspace.fit(member)
    model, rows = clone(member), np.flatnonzero(workspace.weights)
    # The weights still count in the blend where a member cannot take them.
    weights = workspace.weights[rows] if has_fit_parameter(model, "sample_weight") else None
    groups = None if workspace.groups is None else workspace.groups[rows]
    fitting.fit(model, workspace.matrix.subset(rows).dense(), workspace.y[rows], groups, seed, weights)
    return model


def _refitted(members: dict[str, Any], workspace: Workspace, cv: Any, seed: int) -> dict[str, Array]:
    """Each member's mean prediction from fits to the folds that leave a row out, or NaN if none does."""
    family = workspace.family
    blank = 0 * family.response(np.zeros((len(workspace.y), family.outputs)))
    totals = {name: blank.copy() for name in members}
    counts = blank.copy()
    for train, test in workspace.splits(cv, seed):
        fold = workspace.on_rows(train)
        counts[test] += 1
        for name, member in members.items():
            record = fitting.record_of(fit_member(member, fold, seed), family)
            totals[name][test] += predicted(blend_of(fold, np.ones(1), (record,)), workspace.matrix.subset(test))
    return {name: total / np.where(counts > 0, counts, np.nan) for name, total in totals.items()}


def _own_held_out(model: Any, workspace: Workspace) -> Array | None:
    """What a fitted member already knows. One that uses no feature has nothing to hold out."""
    if not isinstance(model, Estimator):
        return None
    if not np.isnan(held_out := getattr(model, "held_out_", np.nan)).all():
        return np.asarray(held_out)
    record = model.record()
    return None if record.used(workspace.matrix.shape[1]).any() else predicted(record, workspace.matrix)


def held_out_etas(members: dict[str, Any], fitted: dict[str, Any], workspace: Workspace, cv: Any, seed: int) -> Array:
    """Members x rows x outputs. A member's own held-out predictions serve, unless the user has set the splits."""
    own = {name: _own_held_out(model, workspace) for name, model in fitted.items() if isinstance(cv, Integral)}
    found = {name: held_out for name, held_out in own.items() if held_out is not None}
    if others := {name: member for name, member in members.items() if name not in found}:
        found |= _refitted(others, workspace, cv, seed)
    limits = prediction_limits(workspace)
    return np.array([workspace.family.link(np.clip(found[name], *limits)) for name in members])
