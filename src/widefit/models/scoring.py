"""What PLS and the support vector machines share: scaling inside each fold, and tuning on held-out scores.

Such a method fits `targets` (rows x outputs) and gives a score for each output. For a numeric target the score is
the prediction; for classes, probabilities are calibrated on the held-out scores.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.seeds import Seed
from widefit.models.base import Classifier, Estimator, Regressor
from widefit.models.calibration import calibrate
from widefit.models.records import Record
from widefit.tuning.curves import Curve
from widefit.tuning.splits import Folds, training_weights
from widefit.tuning.workspace import Workspace


class Scaled(NamedTuple):
    """All rows as (X - mean) * scale, where the variances over the training rows sum to 1."""

    rows: Array
    mean: Array
    scale: Array
    deviation: Array  # zero where only rounding varies

    @classmethod
    def of(cls, workspace: Workspace, weights: Array, standardize: bool) -> Scaled:
        matrix = workspace.matrix
        (shift,), (deviation,) = matrix.moments(weights[None] / weights.sum())
        varies = deviation > 0
        scale = varies / np.where(varies & standardize, deviation, 1.0)
        scale /= np.linalg.norm(scale * deviation) or 1.0
        rows = matrix.take(slice(None)).T
        rows -= shift
        rows *= scale
        return cls(rows, matrix.origin + shift, scale, deviation)


@dataclass(eq=False, repr=False)
class ScoringModel(Estimator):
    """A model of scores.

    Parameters
    ----------
    standardize : bool
        Whether features are scaled to equal variance, inside each fold.

    Attributes
    ----------
    cv_se_ : ndarray
        The standard error of `cv_mean_`.
    held_out_ : ndarray
        Each row's prediction from the fold that left it out.
    model_ : record
        The fitted model as arrays.
    """

    _: KW_ONLY
    cv: Folds = 5
    standardize: bool = True
    random_state: Seed = 0

    def _targets(self, workspace: Workspace) -> Array:
        raise NotImplementedError

    def _link(self, workspace: Workspace, scores: Array, rows: Array) -> Callable[[Array], Array]:
        """The map from scores to predictions, learnt from the held-out scores of these rows."""
        raise NotImplementedError

    def _tune(
        self, workspace: Workspace, score: Callable[[Array, Array], Array], rule: str
    ) -> tuple[int, Array, Array]:
        """The chosen setting, its held-out scores, and their rows.

        score(training weights, rows) gives settings x rows x outputs, the simplest setting first.
        """
        weights = workspace.weights
        splits = workspace.splits(self.cv, self.random_state)
        scores = np.concatenate([score(training_weights(weights, train), test) for train, test in splits], axis=1)
        rows = np.concatenate([test for _, test in splits])
        folds = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        predictions = [self._link(workspace, setting, rows)(setting) for setting in scores]
        losses = [weights[rows] * workspace.family.losses(workspace.y[rows], setting) for setting in predictions]
        errors = [np.bincount(folds, setting) / np.bincount(folds, weights[rows]) for setting in losses]
        curve = Curve.from_errors(np.transpose(errors))
        self.cv_mean_, self.cv_se_ = curve.mean, curve.se
        best = curve.choose(rule)
        self.held_out_ = np.full((len(weights), *predictions[best].shape[1:]), np.nan)
        for fold in range(len(splits)):
            own = folds == fold
            others = own if own.all() else ~own
            self.held_out_[rows[own]] = self._link(workspace, scores[best, others], rows[others])(scores[best, own])
        return best, scores[best], rows

    def _keep(self, workspace: Workspace, parts: tuple[Record, ...], scores: Array, rows: Array) -> None:
        """Take the records that give the scores as the fitted model."""
        raise NotImplementedError

    def record(self) -> Record:
        return self.model_


class ScoringRegressor(Regressor, ScoringModel):
    def _targets(self, workspace: Workspace) -> Array:
        return workspace.y[:, None]

    def _link(self, workspace: Workspace, scores: Array, rows: Array) -> Callable[[Array], Array]:
        return lambda new: new[:, 0]

    def _keep(self, workspace: Workspace, parts: tuple[Record, ...], scores: Array, rows: Array) -> None:
        self.model_ = parts[0]


class ScoringClassifier(Classifier, ScoringModel):
    def _targets(self, workspace: Workspace) -> Array:
        return np.eye(len(self.classes_))[workspace.y, -workspace.family.outputs :]

    def _link(self, workspace: Workspace, scores: Array, rows: Array) -> Callable[[Array], Array]:
        return calibrate(workspace.family, workspace.y[rows], scores, workspace.weights[rows]).of

    def _keep(self, workspace: Workspace, parts: tuple[Record, ...], scores: Array, rows: Array) -> None:
        calibrated = calibrate(workspace.family, workspace.y[rows], scores, workspace.weights[rows])
        self.model_ = calibrated._replace(parts=parts)
