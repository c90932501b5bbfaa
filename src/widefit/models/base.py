"""What every estimator shares: checked input, fitting on a workspace, and what a fit can show."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from widefit._core.arrays import Array
from widefit._core.checks import (
    checked_weights,
    group_codes,
    require_finite,
    require_time_and_event,
    require_weighted_event,
)
from widefit._core.errors import InputError
from widefit._core.wording import listing
from widefit.families import Classes, Counts, Family, Numeric, Survival
from widefit.families.ranks import concordance
from widefit.families.survival import Baseline
from widefit.matrix import NUMBER_TYPES, Matrix, as_matrix, kept_types
from widefit.models.docstrings import inherit_docstring
from widefit.models.records import Record
from widefit.tuning.workspace import Covariates, Workspace

_MOST_CELLS_EXPANDED = 2**25  # 270 MB of doubles


class TuningCurve(NamedTuple):
    """The inner cross-validated loss along one parameter."""

    parameter: str
    values: Array
    mean: Array
    se: Array
    chosen: float


class Estimator(BaseEstimator):
    """`fit` checks its input and calls `fit_on`; a subclass writes `_fit` and `record`.

    Parameters
    ----------
    cv : int, splitter or list of splits
        A number gives shuffled folds that are stratified and keep groups whole.
    rule : {"min", "1se"}
        Choose the lowest loss, or the simplest model within one standard error of it.
    random_state : int, Generator or None
        Seeds the folds and every other random choice.
    """

    families: ClassVar[tuple[str, ...]]  # the names of those that it can fit
    takes_compact: ClassVar[bool] = False  # whether its memory stays in proportion to a compact matrix
    _cells_predicted: ClassVar[int] = 2**18  # of new rows that are made dense together
    _covariate_columns = 0  # that its record takes after the features

    __metadata_request__fit: ClassVar = {"groups": True}  # It asks scikit-learn's routing, as a group splitter does.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("widefit."):
            inherit_docstring(cls)

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        return self.fit_on(self._workspace(X, y, sample_weight, groups))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.takes_compact
        return tags

    def _validated(self, X: Any, y: Any = "no_validation", **options: Any) -> Any:
        """X as float64, or in a compact form if the estimator takes one."""
        types, formats = (kept_types(X), ("csc", "csr")) if self.takes_compact else (np.float64, False)
        return validate_data(self, X, y, dtype=types, accept_sparse=formats, ensure_all_finite=False, **options)

    def _checked(self, X: Any, y: Any) -> tuple[Any, Array, Family]:
        raise NotImplementedError

    def _workspace(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Workspace:
        X, y, family = self._checked(X, y)
        weights = checked_weights(sample_weight, len(y))
        if isinstance(family, Survival):
            require_weighted_event(y, weights)
        return Workspace(as_matrix(require_finite(X), weights), y, family, weights, group_codes(groups, len(y)))

    def suits(self, matrix: Matrix) -> bool:
        """Whether it may be fitted unasked, which rules out expanding a large compact table."""
        return self.takes_compact or not matrix.is_compact or math.prod(matrix.shape) <= _MOST_CELLS_EXPANDED

    def takes(self, covariates: Covariates) -> bool:
        """Whether `_fit` allows for a workspace's covariates by itself."""
        return False

    def fit_on(self, workspace: Workspace) -> Self:
        """Fit to data that are already checked, sharing what other models have computed from them."""
        self.n_features_in_ = workspace.matrix.shape[1]
        self._covariate_columns = workspace.width - self.n_features_in_
        self._fit(workspace)
        return self

    def _fit(self, workspace: Workspace) -> None:
        raise NotImplementedError

    def record(self) -> Record:
        """The fitted model as arrays, which is what a saved model holds."""
        raise NotImplementedError

    def held_out(self) -> Array | None:
        """Each training row's prediction by a fit without it, or NaN; None if the model has made none."""
        held_out = getattr(self, "held_out_", np.nan)
        return None if np.isnan(held_out).all() else np.asarray(held_out)

    def chosen(self) -> dict[str, Any]:
        """What the model's own tuning settled on, by name."""
        return {}

    def tuning_curve(self) -> TuningCurve | None:
        return None

    def account(self) -> str:
        """A sentence on what the fit relied on, if its name does not say."""
        return ""

    def _unchecked(self, X: Any) -> Array:
        """New data in their own number type, which may hold NaN."""
        plain = type(X) is np.ndarray and X.dtype == np.float64 and not hasattr(self, "feature_names_in_")
        if plain and X.shape[1:] == (getattr(self, "n_features_in_", None),) and len(X):
            return X  # The general check takes longer than most predictions.
        check_is_fitted(self)
        formats = ("csc", "csr") if self.takes_compact else False
        return validate_data(self, X, dtype=NUMBER_TYPES, accept_sparse=formats, reset=False, ensure_all_finite=False)

    def _new_data(self, X: ArrayLike) -> Array:
        return require_finite(self._unchecked(X))

    def _by_block(self, X: ArrayLike, predict: Callable[[Array], Array], *, checks: bool = True) -> Array:
        """`predict` gets dense rows: checked doubles or, without `checks`, numbers of any type that it must check."""
        values = self._new_data(X) if checks else self._unchecked(X)
        if isinstance(values, np.ndarray) and (values.dtype == np.float64 or not checks):
            return predict(values)
        return np.concatenate(
            [predict(block.dense()) for _, block in as_matrix(values).row_blocks(self._cells_predicted)]
        )

    def _prediction(self, X: ArrayLike) -> Array:
        return self._by_block(X, lambda block: self.record().predict(self._at_mean_covariates(block)))

    def _at_mean_covariates(self, X: Array) -> Array:
        return np.pad(X, [(0, 0), (0, self._covariate_columns)]) if self._covariate_columns else X

    def _columns(self, name: str, value: Any) -> Array:
        """The positions of the features that a parameter gives as positions, names or a mask."""
        given = np.atleast_1d([] if value is None else value)
        if given.dtype.kind in "OU":
            names = feature_names(self)
            if unknown := set(given.tolist()) - set(names):
                raise InputError(f"{name} names {listing(sorted(unknown))}, which X does not have.")
            return np.flatnonzero(np.isin(names, given))
        try:
            return np.unique(np.arange(self.n_features_in_)[given if len(given) else []])
        except IndexError as error:
            raise InputError(
                f"{name} must hold names or positions of the {self.n_features_in_} features: {error}"
            ) from error


inherit_docstring(Estimator)


class Regressor(RegressorMixin, Estimator):
    families = ("numeric", "counts")

    def _checked(self, X: Any, y: Any) -> tuple[Any, Array, Family]:
        X, y = self._validated(X, y, y_numeric=True)
        return X, np.array(y, dtype=np.float64), Numeric()

    def predict(self, X: ArrayLike) -> Array:
        """The expected target of each row."""
        return self._prediction(X)


class CountRegressor(Regressor):
    def _checked(self, X: Any, y: Any) -> tuple[Any, Array, Family]:
        X, y, _ = super()._checked(X, y)
        if y.min() < 0:
            raise InputError(f"y holds {y.min():g} in row {y.argmin()}, and a count cannot be negative.")
        return X, y, Counts()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """An estimator of two or more classes.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted, in the order of the columns of `predict_proba`. Of two, the second is the case class.
    """

    families = ("classes",)

    def _checked(self, X: Any, y: Any) -> tuple[Any, Array, Family]:
        X, y = self._validated(X, y)
        check_classification_targets(y)
        labels, codes = np.unique(y, return_inverse=True)
        if len(labels) < 2:
            raise InputError(f"y has only one class, {listing(labels)}. A classifier needs at least two.")
        return X, codes, Classes(tuple(labels))

    def fit_on(self, workspace: Workspace) -> Self:
        assert isinstance(workspace.family, Classes)
        self.classes_ = np.array(workspace.family.labels)
        return super().fit_on(workspace)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Rows x classes of probabilities, in the order of `classes_`."""
        return self._prediction(X)

    def predict(self, X: ArrayLike) -> Array:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def _in_days(column: Any) -> Any:
    """A duration as a number of days, and anything else as it is."""
    values = np.asarray(column)
    return values / np.timedelta64(1, "D") if values.dtype.kind == "m" else values


def survival_target(y: Any) -> Array:
    """The columns time and event, from two such columns or from scikit-survival's structured array."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        y = np.column_stack([_in_days(y[name]) for name in sorted(fields, key=lambda name: y.dtype[name].kind == "b")])
    require_time_and_event(np.shape(y))
    if hasattr(y, "columns"):
        time, event = (y.iloc[:, j] if hasattr(y, "iloc") else y[:, j] for j in range(2))
        if np.asarray(time).dtype.kind == "M":
            raise InputError("The first column of y holds dates. Give the time from a starting date.")
        y = np.column_stack([_in_days(time), event])
    y = check_array(y, dtype=np.float64, copy=True, input_name="y")
    if y[:, 0].min() < 0:
        raise InputError(f"y has the negative time {y[:, 0].min():g} in row {y[:, 0].argmin()}.")
    if others := set(np.unique(y[:, 1])) - {0, 1}:
        raise InputError(f"The second column of y must be 1 for an event and 0 for censoring, not {min(others):g}.")
    return y


class SurvivalModel(Estimator):
    """A subclass sets `baseline_`.

    Attributes
    ----------
    baseline_ : Baseline
        The cumulative hazard of a row with risk 0.
    """

    families = ("survival",)
    baseline_: Baseline

    def _checked(self, X: Any, y: Any) -> tuple[Any, Array, Family]:
        X, y = self._validated(X, y=None if y is None else "no_validation"), survival_target(y)
        check_consistent_length(X, y)
        if not y[:, 1].any():
            raise InputError("y has no event: every time is censored.")
        return X, y, Survival()

    def predict(self, X: ArrayLike) -> Array:
        """Each row's risk: the log of its relative hazard, which is higher for earlier events."""
        return self._prediction(X)

    def _set_held_out_baseline(self, workspace: Workspace) -> None:
        """From the rows that have a held-out risk, since fitted risks are too sure of themselves."""
        known = ~np.isnan(self.held_out_)
        self.baseline_ = Baseline.breslow(workspace.y[known], self.held_out_[known], workspace.weights[known])

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Array:
        """Rows x times of the probability of no event up to and including each time."""
        risk = self.predict(X)
        return self.baseline_.survival(risk, np.atleast_1d(_in_days(times).astype(np.float64)))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Harrell's C-index."""
        time, event = survival_target(y).T
        weights = checked_weights(sample_weight, len(time))
        return concordance(time, event, self.predict(X), weights, np.zeros(len(time), dtype=np.intp))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def feature_names(model: Any) -> Array:
    """Those of the frame that a model was fitted to, or else x0, x1, ..."""
    if hasattr(model, "feature_names_in_"):
        return model.feature_names_in_
    return np.char.add("x", np.arange(model.n_features_in_).astype(str)).astype(object)
