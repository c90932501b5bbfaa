"""Ordinary least squares, with the inference that R's lm gives."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.utils.validation import check_is_fitted

from widefit._core.arrays import Array
from widefit._core.checks import one_of, real_number
from widefit._core.errors import InputError
from widefit._core.wording import listing
from widefit.models.base import feature_names
from widefit.models.linear.design import Fold
from widefit.models.linear.model import LinearRegressor, design_of
from widefit.tuning.workspace import Workspace

_EPS = float(np.finfo(float).eps)
_MILD = 1e-4  # A Gram matrix whose eigenvalues span no more than this loses only four digits.


class RankWarning(UserWarning):
    """The features do not determine the coefficients."""


class _Decomposition:
    """The usable columns, as rows, are left @ diag(singular) @ right; `along` is right @ target.

    The smaller Gram matrix gives this quickly, but squares the condition, so it serves only where that is mild.
    """

    def __init__(self, fold: Fold) -> None:
        self._fold, columns, usable = fold, fold.columns, fold.usable
        # A column far from zero carries rounding errors of the size of its offset.
        noise = 4 * _EPS * (np.abs(fold.mean + fold.design.matrix.origin) * columns.inverse).max()
        block = None if len(usable) <= fold.rank_left else columns.take(usable)
        values, vectors = np.linalg.eigh(fold.gram() if block is None else block.T @ block)
        rank = min(len(usable), fold.rank_left)
        if rank and values[-rank] > max(_MILD * values[-1], noise):
            self.singular, vectors = np.sqrt(values[-rank:]), vectors[:, -rank:]
            self.left = vectors if block is None else block @ (vectors / self.singular)
            self.along = columns.correlate(columns.target)[usable] @ self.left / self.singular
            return
        block = columns.take(usable) if block is None else block
        left, singular, right = np.linalg.svd(block, full_matrices=False)
        rank = min(rank, int(np.sum(singular > _EPS * max(block.shape) * singular.max(initial=1) + noise)))
        self.left, self.singular, self.right = left[:, :rank], singular[:rank], right[:rank]
        self.along = self.right @ columns.target

    @cached_property
    def right(self) -> Array:
        return (self.left / self.singular).T @ self._fold.columns.take(self._fold.usable)

    def undetermined(self) -> Array:
        return (self.left**2).sum(axis=1) < 1 - 1e-8


@dataclass(frozen=True)
class Summary:
    """`coefficients` has estimate, se, t, p, lower and upper; all but the first are NaN where it is undetermined."""

    coefficients: pd.DataFrame
    r2: float
    adjusted_r2: float
    sigma: float
    df_residual: int
    f_statistic: float
    f_p_value: float
    aic: float
    bic: float

    def __repr__(self) -> str:
        return (
            f"{self.coefficients.to_string(float_format='{:.5g}'.format)}\n\n"
            f"Residual standard error {self.sigma:.5g} on {self.df_residual} degrees of freedom\n"
            f"R2 {self.r2:.4f}, adjusted {self.adjusted_r2:.4f}; F {self.f_statistic:.5g}, p {self.f_p_value:.3g}\n"
            f"AIC {self.aic:.6g}, BIC {self.bic:.6g}"
        )


class _Inference:
    """The sampling distribution of a fit. Weights are precisions, as in lm."""

    def __init__(self, fold: Fold) -> None:
        self.fold, self.parts = fold, _Decomposition(fold)
        self.rank, target = len(self.parts.singular), fold.columns.target
        self.df = fold.rank_left - self.rank
        self.residuals = (target - self.parts.along @ self.parts.right) * fold.target_scale
        self.variance = self.residuals @ self.residuals / self.df  # of a weighted residual, with weights that sum to 1
        self._loadings = np.zeros((len(fold.mean), self.rank))
        self._loadings[fold.usable] = self.parts.left / self.parts.singular * fold.columns.inverse[fold.usable, None]

    def directions(self, X: Array) -> Array:
        return (X - self.fold.design.matrix.origin - self.fold.mean) @ self._loadings

    def standard_errors(self, robust: str | None) -> Array:
        """Of the intercept, then the slopes."""
        root, right = self.fold.columns.root, self.parts.right
        influence = np.vstack([root + self.directions(np.zeros(len(self._loadings))) @ right, self._loadings @ right])
        spread = np.full(len(root), self.variance)
        if robust is not None:
            unexplained, n = np.maximum(1 - root**2 - (right**2).sum(axis=0), 1e-12), self.df + self.rank + 1
            spread = (
                self.residuals**2 / {"HC0": 1, "HC1": self.df / n, "HC2": unexplained, "HC3": unexplained**2}[robust]
            )
        errors = np.sqrt(influence**2 @ spread)
        errors[1:][self.fold.columns.inverse == 0] = errors[1 + self.fold.usable[self.parts.undetermined()]] = np.nan
        return errors


class OLS(LinearRegressor):
    """Least squares, with the inference of R's lm.

    If the features are collinear or outnumber the rows, it warns and takes the solution of minimum norm.

    Parameters
    ----------
    standardize : bool
        Whether that norm is of the standardised coefficients or of `coef_` itself.
    penalty_factor : array-like or None
        Each feature's weight in that norm. Infinity leaves the feature out.

    Attributes
    ----------
    rank_ : int
        The rank of the centred features.
    """

    def _fit(self, workspace: Workspace) -> None:
        design, p = self._design(workspace), workspace.width
        fold = design.whole()
        parts, usable = _Decomposition(fold), fold.usable
        beta = np.zeros((1, p))
        along = parts.along / parts.singular
        self.rank_ = len(along) + len(fold.columns.basis) - 1
        beta[0, usable] = parts.left @ along
        if len(along) < len(usable):
            scale = 1 / np.sqrt(fold.penalty_weights(2)[usable])
            if np.ptp(scale) > 0:
                beta[0, usable] = scale * np.linalg.lstsq(parts.left.T * scale, along, rcond=0)[0]
            tied = listing(feature_names(self)[usable[parts.undetermined()]])
            rank = f"The {p} features have rank {self.rank_}, so the coefficients of {tied} are not determined."
            warnings.warn(f"{rank} This is the minimum-norm solution.", RankWarning, 2)
        self._keep(fold, fold.coefficients(beta))
        self._kept = None
        if np.count_nonzero(design.weights) > self.rank_ + 1:
            factors = np.where(np.isinf(design.factors), np.inf, 1.0)
            self._kept = (
                fold if np.all(design.factors == 1) else design_of(workspace, factors[: self.n_features_in_]).whole()
            )

    def _inference(self, level: float) -> tuple[_Inference, float]:
        """With the half-width of an interval, in standard errors."""
        check_is_fitted(self)
        if self._kept is None:
            raise InputError(
                f"The fit has rank {self.rank_} and passes through every row, so its errors cannot be estimated."
            )
        inference = _Inference(self._kept)
        return inference, stats.t.ppf((1 + real_number("level", level, 0, 1)) / 2, inference.df)

    def summary(self, level: float = 0.95, robust: bool | str = False) -> Summary:
        """Standard errors, tests and intervals.

        Parameters
        ----------
        level : float
            The coverage of the intervals.
        robust : bool or str
            Errors that allow for unequal variances: "HC0" to "HC3", or True for "HC3".
        """
        inference, half_width = self._inference(level)
        kind = (
            None if not robust else "HC3" if robust is True else one_of("robust", robust, ("HC0", "HC1", "HC2", "HC3"))
        )
        estimate, se = np.r_[self.intercept_, self.coef_], inference.standard_errors(kind)[: len(self.coef_) + 1]
        weights, df, rank = inference.fold.weights[inference.fold.weights > 0], inference.df, inference.rank
        n, rss = len(weights), inference.variance * df * weights.sum()
        with np.errstate(divide="ignore", invalid="ignore"):
            t, left = estimate / se, inference.variance * df / inference.fold.target_scale**2
            f = (1 - left) / rank / (left / df)
            deviance = n * (np.log(2 * np.pi * rss / n) + 1) - np.log(weights).sum()
        columns = {"estimate": estimate, "se": se, "t": t, "p": 2 * stats.t.sf(np.abs(t), df)}
        table = pd.DataFrame(
            columns | {"lower": estimate - half_width * se, "upper": estimate + half_width * se},
            ["intercept", *feature_names(self)],
        )
        criteria = deviance + 2 * (rank + 2), deviance + np.log(n) * (rank + 2)
        return Summary(
            table, 1 - left, 1 - left * (n - 1) / df, np.sqrt(rss / df), df, f, stats.f.sf(f, rank, df), *criteria
        )

    def predict_interval(self, X: ArrayLike, level: float = 0.95, kind: str = "prediction") -> Array:
        """Lower and upper limits (rows x 2).

        Parameters
        ----------
        X : array or frame
            New samples.
        level : float
            The coverage of the intervals.
        kind : {"prediction", "confidence"}
            For a new observation of weight 1, or for its mean.
        """
        inference, half_width = self._inference(level)
        new = one_of("kind", kind, ("prediction", "confidence")) == "prediction"
        spread = (
            1
            + (inference.directions(self._at_mean_covariates(self._new_data(X))) ** 2).sum(axis=1)
            + new * inference.fold.weights.sum()
        )
        return self.predict(X)[:, None] + np.outer(half_width * np.sqrt(inference.variance * spread), [-1, 1])
