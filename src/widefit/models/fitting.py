"""One way to fit any estimator and to get its family's prediction, whoever wrote it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numba.core.event import install_timer
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.families import Family

_INNER_FOLDS = 5  # scikit-learn's meaning of cv=None


def set_seed(estimator: BaseEstimator, seed: int) -> Any:
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "random_state"]
    return estimator.set_params(**dict.fromkeys(names, seed))


@contextmanager
def _own_global_seed(seed: int) -> Iterator[None]:
    """Other people's estimators may draw from NumPy's global generator, or seed it."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


@contextmanager
def stopwatch() -> Iterator[list[float]]:
    """Times a block, less any compiling. The list holds the seconds once the block has ended."""
    compiling: list[float] = []
    seconds: list[float] = []
    with install_timer("numba:compiler_lock", compiling.append):
        start = time.perf_counter()
        yield seconds
        elapsed = time.perf_counter() - start
    seconds.append(elapsed - sum(compiling))


def _nested(estimator: BaseEstimator) -> list[Any]:
    return [estimator, *(part for part in estimator.get_params().values() if isinstance(part, BaseEstimator))]


def _splitter(folds: int, stratified: bool, groups: Array | None, seed: int) -> Any:
    """Shuffled, since files are often sorted by their target."""
    if groups is None:
        return (StratifiedKFold if stratified else KFold)(folds, shuffle=True, random_state=seed)
    folds = min(folds, len(np.unique(groups)))
    return (StratifiedGroupKFold if stratified else GroupKFold)(folds, shuffle=True, random_state=seed)


def _route(estimator: BaseEstimator, X: Array, y: Array, metadata: dict[str, Array], seed: int) -> dict[str, Array]:
    """Have every estimator inside ask for the groups and weights that it can use. Returns those that `fit` takes."""
    groups = metadata.get("groups")
    for part in _nested(estimator):
        routes = not metadata or isinstance(get_routing_for_object(part), MetadataRouter)
        wanted = {name: True for name in metadata if has_fit_parameter(part, name)}
        if wanted and hasattr(part, "set_fit_request"):
            part.set_fit_request(**wanted)
        if "sample_weight" in wanted and hasattr(part, "set_score_request"):
            part.set_score_request(sample_weight=True)
        if has_fit_parameter(part, "groups") or "cv" not in part.get_params(deep=False):
            continue
        if isinstance(part.cv, int) or (part.cv is None and groups is not None):
            part.cv = _splitter(part.cv or _INNER_FOLDS, is_classifier(part), groups, seed)
        if part is estimator and not routes and hasattr(part.cv, "split"):
            part.cv = list(part.cv.split(X, y, groups))
    taken = get_routing_for_object(estimator).consumes("fit", metadata) if metadata else set()
    taken |= {name for name in metadata if has_fit_parameter(estimator, name)}
    if "sample_weight" in metadata.keys() - taken:
        raise InputError(f"{type(estimator).__name__} takes no sample_weight, which weights and exposures need.")
    return {name: metadata[name] for name in taken}


def fit(
    estimator: BaseEstimator, X: Array, y: Array, groups: Array | None, seed: int, weights: Array | None = None
) -> float:
    """Fit any estimator, handing groups and weights to all its parts and inner folds. Returns the seconds taken."""
    metadata = {} if groups is None else {"groups": groups}
    metadata |= {} if weights is None or np.all(weights == 1) else {"sample_weight": weights}
    with config_context(enable_metadata_routing=bool(metadata)):
        taken = _route(estimator, X, y, metadata, seed)
        with _own_global_seed(seed), stopwatch() as seconds:
            estimator.fit(X, y, **taken)
    return seconds[0]


def predict(model: BaseEstimator, X: Array, family: Family) -> Array:
    """The family's prediction. A classifier must have been fitted to the classes' codes."""
    if not family.has_labels:
        return np.ravel(model.predict(X))
    if hasattr(model, "predict_proba"):
        known = model.predict_proba(X)
    else:
        scores = np.reshape(model.decision_function(X), (len(X), -1))
        known = softmax(scores * [0, 1] if scores.shape[1] == 1 else scores, axis=1)
    probabilities = np.zeros((len(X), max(family.outputs, 2)))
    probabilities[:, np.asarray(model.classes_, dtype=np.intp)] = known
    return probabilities


class Foreign(NamedTuple):
    """Someone else's fitted estimator in the place of a record. It predicts, but cannot be saved."""

    model: BaseEstimator
    family: Family

    def predict(self, X: Array) -> Array:
        return predict(self.model, X, self.family)

    def used(self, p: int) -> Array:
        return np.ones(p, dtype=bool)


def searched(estimator: BaseEstimator, grid: Any, cv: Any) -> GridSearchCV:
    """Tuned on log loss or squared error, or else on the estimator's own score."""
    scoring = {"classifier": "neg_log_loss", "regressor": "neg_mean_squared_error"}
    return GridSearchCV(
        estimator, grid, cv=cv, scoring=scoring.get(get_tags(estimator).estimator_type), error_score="raise"
    )
