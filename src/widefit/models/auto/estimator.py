"""A blend of the library's models, weighted by how well each predicts held-out rows."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from widefit._core.arrays import Array, shares
from widefit._core.errors import InputError
from widefit._core.seeds import Seed, seed_from
from widefit._core.wording import counted
from widefit.families.survival import Baseline
from widefit.models.auto.members import DEFAULTS, build_members, fit_member, held_out_etas, suitable
from widefit.models.base import Classifier, Estimator, Regressor, SurvivalModel
from widefit.models.blend import blend_of
from widefit.models.calibration import Calibrated
from widefit.models.records import CELLS_PREDICTED, Record
from widefit.tuning.splits import Folds
from widefit.tuning.stacking import StackingRows, WeightPrior, clear_bias, stack
from widefit.tuning.workspace import Covariates, Workspace

_FEWEST_UNITS = 2  # one to hold out, and one to fit
_WORTH_NAMING = 0.1
# Members hold out rows in different ways, and some were tuned on those rows, so a small gap in loss says little.
_PRIOR = WeightPrior(rows=20.0, temperature=8.0)


@dataclass(eq=False, repr=False)
class _Auto(Estimator):
    """A blend of models.

    Parameters
    ----------
    estimators : list, dict or None
        The members: names of methods, (name, estimator) pairs, or a dict. None takes those that suit the table.
    cv : int, splitter or list of (train, test) pairs
        The folds for members that cross-validate. With a number, Gaussian processes and forests use the held-out
        predictions that they have without folds. Otherwise every member is refitted to each fold.
    standardize : bool
        Whether members may scale each feature to unit variance.
    random_state : int, Generator or None
        Seeds the folds and the members that are given by name.

    Attributes
    ----------
    weights_ : Series
        Each member's weight, by name. They sum to 1.
    cv_loss_ : Series
        Each member's mean loss on held-out rows.
    held_out_ : ndarray
        The blend of the members' held-out predictions for each row, or NaN.
    estimators_ : dict
        The fitted members that have any weight.
    feature_importances_ : ndarray
        The weighted mean of the members' importances.
    model_ : Blend
        The fitted model as arrays. With a Gaussian process among the members, it holds the training rows.
    """

    takes_compact = True
    _cells_predicted = CELLS_PREDICTED
    _family_name: ClassVar[str]

    estimators: Any = None
    _: KW_ONLY
    cv: Folds = 5
    standardize: bool = True
    random_state: Seed = 0

    def members(self, seed: int, family: str | None = None) -> dict[str, Any]:
        """The unfitted members, by name."""
        shared: dict[str, Any] = {"random_state": seed, "standardize": self.standardize}
        shared |= {"cv": self.cv} if isinstance(self.cv, Integral) else {}
        return build_members(self.estimators, family or self._family_name, shared)

    def takes(self, covariates: Covariates) -> bool:
        return True

    def _fit(self, workspace: Workspace) -> None:
        family, y, weights, groups = workspace.family, workspace.y, workspace.weights, workspace.groups
        units = int(np.count_nonzero(weights)) if groups is None else len(np.unique(groups[weights > 0]))
        if units < _FEWEST_UNITS:
            found = counted(units, "sample" if groups is None else "group")
            raise InputError(f"A blend needs at least {_FEWEST_UNITS} samples in different groups, and got {found}.")
        seed = seed_from(self.random_state)
        members = self.members(seed, family.name)
        if self.estimators is None:
            members = suitable(members, workspace)
        fitted = {name: fit_member(member, workspace, seed) for name, member in members.items()}
        etas = held_out_etas(members, fitted, workspace, self.cv, seed)
        known = (weights > 0) & ~np.isnan(etas).any(axis=(0, 2))
        held = StackingRows.of(family, y[known], weights[known], None if groups is None else groups[known])
        etas = etas[:, known]
        self.cv_loss_ = pd.Series(
            [family.mean_loss(held.y, family.response(eta), held.weights) for eta in etas], list(members)
        )
        records = {name: fit.record for name, fit in fitted.items()}
        if self.estimators is None and "additive" in members:  # It fits the typical target, and the blend the mean.
            eta = etas[list(members).index("additive")]
            bias = clear_bias(held.y - eta[:, 0], held.weights)
            eta += bias
            records["additive"] = Calibrated(family, 1.0, np.array([bias]), (records["additive"],))
        portions = np.array([DEFAULTS[name].portion if self.estimators is None else 1.0 for name in members])
        self.weights_ = pd.Series(stack(held, etas, portions, _PRIOR), list(members))
        used = self.weights_[self.weights_ > 0]
        self.estimators_ = {name: fitted[name].model for name in used.index}
        self.model_ = blend_of(workspace, used.to_numpy(), tuple(records[name] for name in used.index))
        eta = np.full((len(y), family.outputs), np.nan)
        eta[known] = np.tensordot(self.weights_.to_numpy(), etas, 1)
        self.held_out_ = family.response(eta)
        self._finish(held, eta[known])

    def _finish(self, held: StackingRows, eta: Array) -> None:
        pass

    @property
    def feature_importances_(self) -> Array:
        check_is_fitted(self)
        none = np.zeros(self.n_features_in_)
        parts = [
            self.weights_[name] * getattr(fit, "feature_importances_", none) for name, fit in self.estimators_.items()
        ]
        return shares(np.sum(parts, axis=0))

    def record(self) -> Record:
        return self.model_

    def chosen(self) -> dict[str, Any]:
        return self.weights_.round(3).to_dict()

    def account(self) -> str:
        heavy = self.weights_[self.weights_ >= min(_WORTH_NAMING, self.weights_.max())].sort_values(ascending=False)
        *first, last = (f"{self._described(name)} ({weight:.0%})" for name, weight in heavy.items())
        return f"It relied on {', '.join(first)}{' and ' if first else ''}{last}."

    def _described(self, name: str) -> str:
        if self.estimators is not None:
            return name
        return self.estimators_[name].described() if name == "gp" else DEFAULTS[name].words


class AutoRegressor(_Auto, Regressor):
    """A blend of Gaussian processes, penalised regressions, trees and `SparseAdditive` for a numeric target.

    The members' linear predictors are averaged, with weights that minimise the loss on held-out rows under a prior
    that favours sharing them. New values of a feature are kept within its training range, widened by itself each
    way.

    Attributes
    ----------
    cv_mse_ : Series
        The same as `cv_loss_`.
    """

    _family_name = "numeric"

    @property
    def cv_mse_(self) -> pd.Series:
        return self.cv_loss_


class AutoClassifier(_Auto, Classifier):
    """As `AutoRegressor`, of Gaussian processes, penalised logistic regressions and trees for two or more classes."""

    _family_name = "classes"


class AutoSurvival(_Auto, SurvivalModel):
    """As `AutoRegressor`, of Gaussian processes, penalised Cox models and trees for right-censored times."""

    _family_name = "survival"

    def _finish(self, held: StackingRows, eta: Array) -> None:
        self.baseline_ = Baseline.breslow(held.y, eta[:, 0], held.weights)
