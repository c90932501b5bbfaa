"""Ridge regression."""

from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from widefit._core.arrays import Array
from widefit._core.checks import real_number, whole_number
from widefit._core.seeds import Seed
from widefit.models.linear.design import Fold
from widefit.models.linear.model import LinearRegressor, TunedAlpha, checked_alphas, dense_path, refined
from widefit.models.linear.ridge.spectrum import LeftOut, Spectrum, mean_squares, whole_spectrum
from widefit.tuning.curves import Curve, held_out_predictions
from widefit.tuning.splits import Folds
from widefit.tuning.workspace import Workspace


@dataclass(eq=False, repr=False)
class Ridge(LinearRegressor):
    """Ridge regression.

    It minimises sum(w (y - Xb - b0)^2) + alpha sum(penalty_factor b^2).
    """

    takes_compact = True

    alpha: float = 1.0

    def _fit(self, workspace: Workspace) -> None:
        alphas = np.array([real_number("alpha", self.alpha)])
        fold = self._design(workspace).whole()
        self._keep(fold, Spectrum(fold, alphas).coefficients(alphas))


def _hold_out(folds: list[Fold], tests: list[Array], alphas: Array) -> LeftOut:
    design = folds[0].design
    residuals = [
        design.y[test] - Spectrum(fold, alphas, predicts=True).predict(alphas, test) for fold, test in zip(folds, tests)
    ]
    return LeftOut(Curve.from_errors(mean_squares(residuals, tests, design.weights)), tests, residuals)


@dataclass(eq=False, repr=False)
class RidgeCV(LinearRegressor, TunedAlpha):
    """`Ridge` with alpha chosen by cross-validation.

    Parameters
    ----------
    alphas : array-like, int or None
        A grid, or the number of points (by default 100) in one that spans the data's whole range of fits.
    cv : None, int, splitter or list of splits
        None leaves out one row, or one group, at a time in closed form, refitting the intercept and holding the scales
        fixed. A number gives shuffled folds that keep groups whole.
    """

    takes_compact = True

    alphas: ArrayLike | None = None
    _: KW_ONLY
    cv: Folds | None = None
    rule: str = "min"
    refine: bool = False
    random_state: Seed = 0

    def _fit(self, workspace: Workspace) -> None:
        design = self._design(workspace)
        splits = [] if self.cv is None else workspace.splits(self.cv, self.random_state)
        *folds, whole = design.folds_then_whole(splits)
        if self._has_grid:
            alphas = checked_alphas(self.alphas)
            spectrum = Spectrum(whole, alphas) if splits else whole_spectrum(workspace, design)
        else:
            spectrum = whole_spectrum(workspace, design)
            alphas = spectrum.default_alphas(100 if self.alphas is None else whole_number("alphas", self.alphas, 1))

        def validate(alphas: Array) -> LeftOut:
            if splits:
                return _hold_out(folds, [test for _, test in splits], alphas)
            return spectrum.leave_out(alphas, workspace.groups)

        if self.refine:
            alphas = refined(alphas, validate(alphas).curve)
        curve, tests, residuals = validate(alphas)
        chosen = self._choose_alpha(alphas, curve)
        self.held_out_ = workspace.y - held_out_predictions(len(design.y), tests, (some[chosen] for some in residuals))
        self._path = dense_path(partial(spectrum.coefficients, alphas), design.matrix, len(alphas))
        self._keep(whole, spectrum.coefficients(alphas[chosen : chosen + 1]))
