"""Gaussian processes as estimators, for every kind of target."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from widefit._core.arrays import Array, shares
from widefit._core.checks import one_of, whole_number
from widefit._core.errors import InputError, ParameterError
from widefit._core.seeds import Seed, seed_from
from widefit._core.wording import counted
from widefit.matrix.survey import evenly
from widefit.models.base import Classifier, Estimator, Regressor, SurvivalModel
from widefit.models.blend import blend_of
from widefit.models.calibration import score_line
from widefit.models.kernels.process import KERNELS, Process
from widefit.models.kernels.selection import Candidate, KernelAverage, search
from widefit.models.kernels.views import WORDS, ViewChoice, view_choices
from widefit.models.records import CELLS_PREDICTED, Record, predicted
from widefit.tuning.stacking import StackingRows
from widefit.tuning.workspace import Workspace

_FEWEST_ROWS = 3
_VIEWS = {choice.name: choice for choice in (ViewChoice(name, scaled) for name in WORDS for scaled in (True, False))}


def _names(parameter: str, value: Any, options: tuple[str, ...]) -> list[str]:
    names = [one_of(parameter, name, options) for name in (value if isinstance(value, list | tuple) else [value])]
    if not names:
        raise ParameterError(f"{parameter} is empty. Name at least one, or leave it unset.")
    return list(dict.fromkeys(names))


def _held_out_scores(workspace: Workspace, found: KernelAverage, process: Process) -> Array:
    """In closed form for the rows that were fitted, predicted for a sample of any others, and NaN for the rest."""
    scores = np.full((len(workspace.y), workspace.family.outputs), np.nan)
    scores[found.rows] = found.held_out()
    unseen = (workspace.weights > 0) & np.isnan(scores[:, 0])
    if workspace.groups is not None:
        unseen &= ~np.isin(workspace.groups, workspace.groups[found.rows])
    if len(rows := np.flatnonzero(unseen)[evenly(int(unseen.sum()), 2 * len(found.rows))]):
        scores[rows] = predicted(process, workspace.matrix.subset(rows))
    return scores


@dataclass(eq=False, repr=False)
class _GaussianProcess(Estimator):
    """An average of processes.

    Parameters
    ----------
    kernel : str, list of str or None
        From the straightest to the most flexible: "linear", "curved", "local" and "rough". None tries them all.
    view : str, list of str or None
        "values", "ranks", "roots", "logs", "log_ratios", "snv", "slope", "curvature", "snv_slope" or "snv_curvature",
        whose columns are then standardised; with the ending "_unscaled" they are only centred. None tries those that
        suit the table.
    robust : bool
        Whether, for a numeric target, to try its square root too, and fits that discount rows with gross errors.
    standardize : bool
        Whether the views that are tried unasked may scale each feature to unit variance.
    max_rows : int or None
        The most rows to learn from; more are sampled. None allows twice the number of features, from 2000 to 5000.
    random_state : int, Generator or None
        Seeds the samples of rows.

    Attributes
    ----------
    components_ : DataFrame
        Each process in the average: its `view`, `kernel` and `weight`, whether it is `rooted` (fitted to the target's
        root) or `resistant` (to gross errors), and the `signal_share` of the variance, which for a plain linear process
        on markers is the genomic heritability.
    held_out_ : ndarray
        Each row's prediction from processes that saw neither it nor its group, or NaN.
    feature_importances_ : ndarray
        Shares of the root mean square slope of the fit along each feature of the views, in standard deviations.
    model_ : Blend
        The fitted model as arrays.
    """

    takes_compact = True
    _cells_predicted = CELLS_PREDICTED

    kernel: Any = None
    view: Any = None
    _: KW_ONLY
    robust: bool = True
    standardize: bool = True
    max_rows: int | None = None
    random_state: Seed = 0

    def _candidates(self, workspace: Workspace) -> list[Candidate]:
        kernels = list(KERNELS) if self.kernel is None else _names("kernel", self.kernel, tuple(KERNELS))
        if self.view is None:
            views = view_choices(workspace.matrix, np.flatnonzero(workspace.weights), self.standardize, workspace.assay)
        else:
            views = [_VIEWS[name] for name in _names("view", self.view, tuple(_VIEWS))]
        roots = (False, True) if self._adapts(workspace) and np.ptp(workspace.y[workspace.weights > 0]) else (False,)
        return [Candidate(view, kernel, rooted) for view in views for kernel in kernels for rooted in roots]

    def _adapts(self, workspace: Workspace) -> bool:
        return self.robust and workspace.family.is_least_squares

    def _fit(self, workspace: Workspace) -> None:
        family, y, weights, groups = workspace.family, workspace.y, workspace.weights, workspace.groups
        if (count := int(np.count_nonzero(weights))) < _FEWEST_ROWS:
            raise InputError(f"A Gaussian process needs {_FEWEST_ROWS} samples, and got {counted(count, 'sample')}.")
        most_rows = int(np.clip(2 * self.n_features_in_, 2000, 5000)) if self.max_rows is None else self.max_rows
        most_rows = whole_number("max_rows", most_rows, 20)
        candidates, seed = self._candidates(workspace), seed_from(self.random_state)
        found = search(
            workspace, workspace.residual_scores(), candidates, most_rows, seed, resist=self._adapts(workspace)
        )
        process = self._process = found.process(workspace.matrix)
        scores = _held_out_scores(workspace, found, process)
        known = ~np.isnan(scores[:, 0])
        held = StackingRows.of(family, y[known], weights[known], None if groups is None else groups[known])
        response = score_line(workspace, held, scores[known])._replace(parts=(process,))
        self.model_ = blend_of(workspace, np.ones(1), (response,))
        self.held_out_ = response.of(scores)
        self.components_ = found.table()
        self._sampled = "" if len(found.rows) == count else f", fitted to {len(found.rows):,} of the {count:,} rows"

    @property
    def feature_importances_(self) -> Array:
        check_is_fitted(self)
        return shares(self._process.sensitivities(self.n_features_in_))

    def record(self) -> Record:
        return self.model_

    def _heaviest(self, column: str) -> str:
        return str(self.components_.groupby(column).weight.sum().idxmax())

    def chosen(self) -> dict[str, Any]:
        return {"view": self._heaviest("view"), "kernel": self._heaviest("kernel")}

    def described(self) -> str:
        """The model in a few words."""
        view = _VIEWS[self._heaviest("view")]
        shape = "linear" if self._heaviest("kernel") == "linear" else "non-linear"
        return f"{shape} Gaussian processes on {WORDS[view.transform]}{self._sampled}"

    def account(self) -> str:
        return f"It relied mostly on {self.described()}."


class GaussianProcess(_GaussianProcess, Regressor):
    """Gaussian-process regression: GBLUP with `kernel="linear"`, and RKHS regression otherwise.

    It tries kernels on views of the table, sets the noise of each from the marginal likelihood, and averages them
    with weights from their held-out errors, which it has in closed form. The fitted model holds the training rows. A
    heavier row has less noise, and groups are held out whole.
    """


class GaussianProcessClassifier(_GaussianProcess, Classifier):
    """A `GaussianProcess` fitted to class indicators, with probabilities calibrated on held-out rows."""


class GaussianProcessSurvival(_GaussianProcess, SurvivalModel):
    """A `GaussianProcess` fitted to rank scores of the times, and scaled to a Cox model on held-out rows."""

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        self._set_held_out_baseline(workspace)
