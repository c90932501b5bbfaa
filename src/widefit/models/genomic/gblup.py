"""Genomic best linear unbiased prediction, for every kind of target and any number of rows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from widefit._core.arrays import Array, reciprocal, shares
from widefit._core.errors import InputError
from widefit._core.seeds import Seed, seed_from
from widefit._core.wording import counted
from widefit.models.base import Classifier, Estimator, Regressor, SurvivalModel
from widefit.models.blend import blend_of
from widefit.models.calibration import score_line
from widefit.models.genomic.heritability import fit_mixed_model
from widefit.models.genomic.kinship import Kinship
from widefit.models.genomic.solving import solve
from widefit.models.linear.model import Linear
from widefit.models.records import Record
from widefit.tuning.curves import held_out_predictions
from widefit.tuning.splits import Folds, Split
from widefit.tuning.stacking import StackingRows
from widefit.tuning.workspace import Workspace

_FEWEST_ROWS = 3
_FOR_FOLDS = 0.03  # a relative residual, which adds about a thousandth to a held-out squared error


def _fit_scores(kinship: Kinship, y: Array, splits: list[Split], seed: int) -> tuple[float, Array, Array]:
    """The heritability, each standardised marker's effect, and each row's held-out genetic value."""
    y = kinship.projected(y * kinship.root)
    if not (y.any() and kinship.counted.any()):
        return 0.0, np.zeros(len(kinship.counted)), np.zeros(len(y))
    fit, masks = fit_mixed_model(kinship, y, seed), np.zeros((len(splits), len(y)))
    for mask, (train, _) in zip(masks, splits):
        mask[train] = 1
    # A start from the whole data's solution would carry the held-out rows' targets into the folds.
    solved = solve(kinship, fit, y * masks, 0 * masks, np.full(len(masks), _FOR_FOLDS), masks=masks)
    values = fit.heritability * kinship.times(solved) / kinship.root
    tests = [test for _, test in splits]
    held_out = held_out_predictions(len(y), tests, (own[test] for own, test in zip(values, tests)))
    effects = fit.heritability * kinship.products(fit.solved[None])[:, 0] * kinship.counted / kinship.counted.sum()
    return fit.heritability, effects, held_out


@dataclass(eq=False, repr=False)
class _GBLUP(Estimator):
    """A mixed model of the target's scores.

    Parameters
    ----------
    cv : int, splitter or list of splits
        The folds of `held_out_`, which also calibrate classes, counts and survival.
    n_jobs : int or None
        Threads. They do not change the result.

    Attributes
    ----------
    heritability_ : float
        The markers' share of the variance, by restricted maximum likelihood; with many classes, the mean.
    coef_ : ndarray of shape (p,) or (classes, p)
        Each marker's effect on the scale of the link, for one unit of it.
    held_out_ : ndarray
        Each row's prediction from the fold that left it out, or NaN.
    feature_importances_ : ndarray of shape (p,)
        Each feature's share of the absolute standardised effects.
    model_ : Blend
        The fitted model as arrays.
    """

    takes_compact = True

    _: KW_ONLY
    cv: Folds = 5
    n_jobs: int | None = None
    random_state: Seed = 0

    def _fit(self, workspace: Workspace) -> None:
        rows, kept, seed = np.flatnonzero(workspace.weights), workspace.weighted_rows(), seed_from(self.random_state)
        if len(rows) < _FEWEST_ROWS:
            raise InputError(f"GBLUP needs {_FEWEST_ROWS} samples, and got {counted(len(rows), 'sample')}.")
        X, root = kept.matrix, np.sqrt(kept.weights / kept.weights.mean())
        kinship = Kinship(X, root[:, None] / np.linalg.norm(root), self.n_jobs, root=root)
        splits = [
            (np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, test)))
            for train, test in workspace.splits(self.cv, seed)
        ]
        fits = [_fit_scores(kinship, y, splits, seed) for y in kept.residual_scores().T]
        heritabilities, effects, held_out = map(np.array, zip(*fits))
        coef, known = effects * reciprocal(X.standard[1]), ~np.isnan(held_out[0])
        centre = X.origin + X.moments(shares(kept.weights)[None])[0][0]
        groups = None if kept.groups is None else kept.groups[known]
        held = StackingRows.of(kept.family, kept.y[known], kept.weights[known], groups)
        line = score_line(kept, held, held_out.T[known])
        parts = tuple(Linear(own, np.array(-own @ centre)) for own in coef)
        self.model_ = blend_of(workspace, np.ones(1), (line._replace(parts=parts),))
        scores = np.full((len(workspace.y), len(coef)), np.nan)
        scores[rows] = held_out.T
        self.held_out_, self.heritability_ = line.of(scores), float(heritabilities.mean())
        self.coef_ = line.slope * (coef[0] if len(coef) == 1 else coef)
        self.feature_importances_ = shares(np.linalg.norm(effects, axis=0))

    def record(self) -> Record:
        return self.model_

    def chosen(self) -> dict[str, Any]:
        return {"heritability": self.heritability_}


class GBLUP(_GBLUP, Regressor):
    """Ridge on standardised markers, whose penalty comes from the heritability. It holds no training rows.

    Beyond 2,500 rows it forms no matrix of rows x rows. Markers with a minor allele frequency under 1% are left out.
    """


class GBLUPClassifier(_GBLUP, Classifier):
    """`GBLUP` of class indicators, with probabilities calibrated on held-out rows."""


class GBLUPSurvival(_GBLUP, SurvivalModel):
    """`GBLUP` of rank scores of the times, scaled to a Cox model on held-out rows."""

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        self._set_held_out_baseline(workspace)
