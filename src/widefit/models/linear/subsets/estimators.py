"""Best-subset and stepwise regression: a search gives a subset of each size, and a criterion picks one."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from widefit._core.arrays import Array
from widefit._core.checks import one_of, real_number, whole_number
from widefit._core.errors import InputError
from widefit._core.seeds import Seed, seed_from
from widefit._core.wording import counted
from widefit.models.base import TuningCurve
from widefit.models.linear.design import Design, Fold
from widefit.models.linear.model import LinearRegressor
from widefit.models.linear.subsets import search
from widefit.models.linear.subsets.search import SubsetFit
from widefit.models.linear.subsets.updating_qr import PERFECT
from widefit.tuning.curves import Curve, held_out_error, held_out_predictions
from widefit.tuning.splits import Folds, Split, training_weights
from widefit.tuning.workspace import Workspace

_ALL_SIZES_UP_TO = 50
_FIRST_LIMIT = 25
_DIRECTIONS = {"forward": search.forward, "backward": search.backward, "both": search.both_ways}


def _observations(fold: Fold, groups: Array | None) -> float:
    """How many independent rows the criteria may count on.

    A group is one. Whole-number weights repeat rows. But in wide data equal rows are copies, not coincidences,
    and counting them would reward fitting every one exactly.
    """
    kept, design = fold.weights > 0, fold.design
    if groups is not None:
        return len(np.unique(groups[kept]))
    y = design.y[kept]
    distinct = len(np.unique(y))
    if distinct < len(y):
        keys = design.matrix.combine(fold.columns.inverse * np.random.default_rng(0).standard_normal(len(fold.mean)))[
            kept
        ]
        order = np.lexsort((keys, y))
        distinct = 1 + int(np.count_nonzero((np.diff(y[order]) != 0) | (np.diff(keys[order]) > 1e-9)))
    if len(fold.usable) >= distinct - 1:
        return distinct
    return float(fold.weights.sum() if np.all(fold.weights % 1 == 0) else kept.sum())


def _criteria(fold: Fold, fits: list[SubsetFit], n: float) -> dict[str, Array]:
    """AIC and BIC are R's. EBIC adds the price of searching, and grows without limit as the residual freedom runs out.

    Without that last factor the best of very many large subsets fits noise well enough to win.
    """
    p, forced = len(fold.usable), len(fold.columns.basis)
    size, share = np.arange(len(fits)), np.array([fit.rss for fit in fits])
    deviance = n * (np.log(2 * np.pi * np.maximum(share, PERFECT)) + 2 * np.log(fold.target_scale) + 1)
    price = 2 * (gammaln(p + 1) - gammaln(size + 1) - gammaln(p - size + 1))
    tightness = np.divide(n, n - size - forced, out=np.full(len(size), np.inf), where=size + forced < n)
    return {
        "rss": share * fold.target_scale**2 * fold.weights.sum(),
        "aic": deviance + 2 * (size + forced + 1),
        "bic": deviance + np.log(n) * (size + forced + 1),
        "ebic": deviance + np.log(n) * (forced + 1) + (np.log(n) * size + price) * np.where(size > 0, tightness, 0),
    }


@dataclass(eq=False, repr=False)
class _SubsetRegressor(LinearRegressor):
    """Least squares on some of the features.

    Parameters
    ----------
    size : int or None
        The number of features, if it is not to be chosen.
    max_size : int or None
        The largest size to choose. By default it grows for as long as the chosen size is near it.
    criterion : {"ebic", "bic", "aic", "cv"}
        What chooses the size. "cv" searches again in each fold.
    alpha : float or None
        If given, the size minimises RSS + alpha x size.
    standardize : bool
        It has no effect on the choice, which does not depend on the features' units.
    penalty_factor : array-like or None
        A feature with 0 is always in and does not count towards the size; one with infinity is left out.
    random_state : int, generator or None
        The seed of the folds, and of the choice between identical columns.

    Attributes
    ----------
    support_ : ndarray of shape (p,)
        Whether each feature is in the model.
    size_ : int
        The number of features chosen, not counting unpenalised ones.
    path_ : DataFrame
        The size, residual sum of squares, features and criteria of every size.
    cv_mean_ : ndarray
        With criterion "cv", the cross-validated mean squared error at each size.
    cv_se_ : ndarray
        Its standard error.
    held_out_ : ndarray
        With criterion "cv", each row's prediction by a fit that did not see it.
    """

    size: int | None = None
    _: KW_ONLY
    max_size: int | None = None
    criterion: str = "ebic"
    alpha: float | None = None
    cv: Folds = 5
    rule: str = "min"
    random_state: Seed = 0

    def _search(self, fold: Fold, most: int, seed: int, whole: bool) -> list[SubsetFit]:
        raise NotImplementedError

    def _cross_validate(self, design: Design, splits: list[Split], most: int, seed: int) -> int:
        errors = np.full((len(splits), most + 1), np.nan)
        predictions = []
        for row, (train, test) in zip(errors, splits):
            fold = design.folds([training_weights(design.weights, train)])[0]
            fits = self._search(fold, most, seed, False)
            features = np.unique(np.concatenate([fit.members for fit in fits]))
            beta = np.zeros((len(fits), len(features)))
            for size, fit in enumerate(fits):
                beta[size, np.searchsorted(features, fit.members)] = fit.beta
            predictions.append(fold.predict(beta, test, features))
            row[: len(fits)] = held_out_error(predictions[-1], design.y[test], design.weights[test])
        curve = Curve.from_errors(errors)
        self.cv_mean_, self.cv_se_ = curve
        size = curve.choose(self.rule)
        tests = [test for _, test in splits]
        self.held_out_ = design.y_origin + held_out_predictions(len(design.y), tests, (p[size] for p in predictions))
        return size

    def _choose(self, path: dict[str, Array], splits: list[Split], fold: Fold, seed: int) -> int:
        sizes = np.arange(len(path["rss"]))
        if self.size is not None:
            return int(sizes[-1])
        if self.alpha is not None:
            return int(np.argmin(path["rss"] + real_number("alpha", self.alpha) * sizes))
        if self.criterion != "cv":
            return int(path[self.criterion].argmin())
        size = self._cross_validate(fold.design, splits, sizes[-1], seed)
        path["cv"] = self.cv_mean_
        return size

    def _limits(self, fold: Fold, n: float) -> list[int]:
        """The largest size to search. By default it doubles for as long as the chosen size is near it."""
        p, freedom = len(fold.usable), max(0, int(n) - len(fold.columns.basis))
        if self.size is not None:
            if whole_number("size", self.size, 0) > min(self.n_features_in_, fold.rank_left):
                have = f"{counted(int(np.count_nonzero(fold.weights)), 'sample')} and {self.n_features_in_} feature(s)"
                raise InputError(f"size is {self.size}, which is more than {have} can support.")
            return [self.size]
        if self.max_size is not None:
            return [min(whole_number("max_size", self.max_size, 0), max(freedom - 1, 0))]
        if p < freedom and (p <= _ALL_SIZES_UP_TO or getattr(self, "direction", "") == "backward"):
            return [p]
        ceiling = p if p < freedom else freedom // 2
        return [*(_FIRST_LIMIT << k for k in range(20) if _FIRST_LIMIT << k < ceiling), ceiling]

    def _fit(self, workspace: Workspace) -> None:
        design, p = self._design(workspace), self.n_features_in_
        fold = design.whole()
        seed = seed_from(self.random_state)
        n = _observations(fold, workspace.groups)
        criterion = one_of("criterion", self.criterion, ("aic", "bic", "ebic", "cv"))
        splits = workspace.splits(self.cv, seed) if criterion == "cv" else []
        for most in self._limits(fold, n):
            fits = self._search(fold, most, seed, True)
            path = _criteria(fold, fits, n)
            self.size_ = self._choose(path, splits, fold, seed)
            if self.size_ < 0.8 * most:  # Nearer the limit, a larger size might be better still.
                break
        names = getattr(self, "feature_names_in_", np.arange(p))
        features = [names[np.union1d(fit.members, design.free[design.free < p])].tolist() for fit in fits]
        self.path_ = pd.DataFrame({"size": np.arange(len(fits)), "rss": path.pop("rss"), "features": features, **path})
        beta = np.zeros((1, len(design.factors)))
        beta[0, fits[self.size_].members] = fits[self.size_].beta
        self._keep(fold, fold.coefficients(beta))
        self.support_ = np.isin(np.arange(p), fits[self.size_].members) | (self.coef_ != 0)

    def chosen(self) -> dict[str, Any]:
        return {"size": self.size_}

    def tuning_curve(self) -> TuningCurve | None:
        if "cv" not in self.path_:
            return None
        return TuningCurve("size", np.arange(len(self.cv_mean_)), self.cv_mean_, self.cv_se_, self.size_)


@dataclass(eq=False, repr=False)
class BestSubset(_SubsetRegressor):
    """Least squares on the subset of features with the smallest residual sum of squares for its size.

    Parameters
    ----------
    max_work : float
        The search is exact if that takes at most about this many arithmetic operations, and otherwise local, with
        swaps.

    Attributes
    ----------
    is_exact_ : bool
        Whether the search was exact.
    """

    _: KW_ONLY
    max_work: float = 4000000000.0

    def _search(self, fold: Fold, most: int, seed: int, whole: bool) -> list[SubsetFit]:
        """The folds use the search that the whole data got."""
        budget = real_number("max_work", self.max_work) if whole or self.is_exact_ else 0.0
        fits, exact = search.best_subsets(fold, most, seed, budget)
        self.is_exact_: bool = exact if whole else self.is_exact_
        return fits


@dataclass(eq=False, repr=False)
class Stepwise(_SubsetRegressor):
    """Least squares on a subset that is found one feature at a time.

    Parameters
    ----------
    direction : {"forward", "backward", "both"}
        Whether to add features, drop them, or do both.
    """

    _: KW_ONLY
    direction: str = "forward"

    def _search(self, fold: Fold, most: int, seed: int, whole: bool) -> list[SubsetFit]:
        return _DIRECTIONS[one_of("direction", self.direction, tuple(_DIRECTIONS))](fold, most, seed)
