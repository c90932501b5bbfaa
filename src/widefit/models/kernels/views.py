"""Views of a table: the ways of transforming and scaling its features among which a fit chooses."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from widefit._core.arrays import Array, reciprocal
from widefit._core.jit import kernel
from widefit._runtime.threads import blocks
from widefit.matrix import Matrix, as_matrix
from widefit.matrix.ranks import sorted_columns
from widefit.matrix.scaling import standardised
from widefit.matrix.survey import SMOOTH, neighbours, smoothness
from widefit.models.records import saved

BLOCK_CELLS = 2**21  # Blocks of 16 MB keep products efficient and temporary arrays small.
_WHOLE_CELLS = 2**24  # A transform that reads whole rows makes the table dense, so it is tried only up to this size.
_KNOTS = 24  # Ranks are counted among this many quantiles, which rounds away 0.2% of their variance.

WORDS = {
    "values": "the features",
    "ranks": "ranks",
    "roots": "square roots",
    "logs": "logarithms",
    "log_ratios": "centred log-ratios",
    "snv": "normalised spectra (SNV)",
    "slope": "first derivatives",
    "curvature": "second derivatives",
    "snv_slope": "first derivatives of normalised spectra",
    "snv_curvature": "second derivatives of normalised spectra",
}
_BY_COLUMN = ("values", "ranks", "roots", "logs")


def spans(length: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Slices of `length` rows or columns, each `width` across, that make blocks of a handy size."""
    return blocks(length, max(64, cells // width))


@kernel
def _count_below(block: Array, knots: Array, ranks: Array) -> None:
    """A knot that equals the value counts half as much as one below it, which gives ties their middle rank."""
    for start in range(0, block.shape[1], 128):
        stop = min(start + 128, block.shape[1])
        for i in range(block.shape[0]):
            values = block[i, start:stop]
            counts = ranks[i, start:stop]
            for k in range(len(knots)):
                knot = knots[k, start:stop]
                for j in range(len(values)):
                    counts[j] += (1.0 if values[j] > knot[j] else 0.0) + (1.0 if values[j] >= knot[j] else 0.0)


def quantiles(X: Matrix) -> Array:
    places = (np.arange(_KNOTS) * 2 + 1) * X.shape[0] // (2 * _KNOTS)
    return np.hstack([sorted_columns(X, span)[:, places].T for span in spans(X.shape[1], X.shape[0])])


def _spectrum(transform: str, block: Array, smoothing: float) -> Array:
    if transform.startswith("snv"):
        block = standardised(block)
    if not (order := {"slope": 1, "curvature": 2}.get(transform.removeprefix("snv_"))):
        return block
    # Differences come before smoothing, so that a baseline vanishes at the ends of the spectrum too.
    for _ in range(order):
        block = np.gradient(block, axis=1)
    return gaussian_filter1d(block, order * smoothing, axis=1)


def _transformed(transform: str, block: Array, knots: Array, smoothing: float) -> Array:
    if transform == "values":
        return block
    if transform == "ranks":
        ranks = np.zeros(block.shape)
        _count_below(block, np.ascontiguousarray(knots), ranks)
        return ranks
    if transform == "roots":
        return np.sqrt(np.maximum(block, 0))
    if transform in ("logs", "log_ratios"):
        logs = np.log(np.maximum(block, 0) + knots)
        return logs if transform == "logs" else logs - logs.mean(axis=1, keepdims=True)
    return _spectrum(transform, block, smoothing)


@saved("view")
class View(NamedTuple):
    """A transform, then a centre and a scale for each feature.

    `knots` has a column for each feature: its quantiles for ranks, and for logarithms the count that is added first.
    """

    transform: str
    knots: Array
    centre: Array
    scale: Array
    smoothing: float = 2.0  # in features, for each derivative: about Savitzky-Golay windows of 11 and 21

    def runs(self, rows: int) -> list[slice]:
        """The runs of columns that can be viewed one at a time."""
        return spans(len(self.centre), rows) if self.transform in _BY_COLUMN else [slice(None)]

    def transformed(self, X: Matrix, span: slice) -> Array:
        return _transformed(self.transform, np.ascontiguousarray(X.dense(span)), self.knots[:, span], self.smoothing)

    def of(self, X: Matrix, span: slice = slice(None)) -> Array:
        block = self.transformed(X, span) - self.centre[span]
        block *= self.scale[span]
        return block

    def reads(self, viewed: Array) -> Array:
        """The features from which a mask of viewed columns is computed."""
        return viewed if self.transform in _BY_COLUMN else np.full(len(viewed), viewed.any())


class ViewChoice(NamedTuple):
    """A view before it has seen any data."""

    transform: str
    standardised: bool

    @property
    def name(self) -> str:
        return self.transform + ("" if self.standardised else "_unscaled")

    def blank(self, X: Matrix) -> View:
        """A view of these rows whose centres and scales are still zero."""
        p = X.shape[1]
        if self.transform.startswith("log"):
            knots = np.full((1, p), _pseudocount(X))
        else:
            knots = quantiles(X) if self.transform == "ranks" else np.zeros((0, p))
        return View(self.transform, knots, np.zeros(p), np.zeros(p))

    def learn(self, X: Matrix) -> tuple[View, Array]:
        """The view of these rows, and their Gram matrix in it."""
        n, view, is_plain = X.shape[0], self.blank(X), self.transform == "values"
        gram = np.zeros((n, n))
        for span in [slice(None)] if is_plain else view.runs(n):
            block = X if is_plain else as_matrix(view.transformed(X, span))
            mean, deviation = block.standard
            view.centre[span] = block.origin + mean
            view.scale[span] = reciprocal(deviation) if self.standardised else deviation > 0
            gram += block.row_gram(mean, view.scale[span])
        return view, gram


def _pseudocount(X: Matrix) -> float:
    """About the least amount that was detected: 1 for counts, and its like for proportions and intensities."""
    cells = neighbours(X, np.arange(X.shape[0]))
    return float(np.quantile(cells[cells > 0], 0.05)) if (cells > 0).any() else 1.0


def view_choices(X: Matrix, rows: Array, standardize: bool, assay: str | None) -> list[ViewChoice]:
    """The views that suit some rows of a table, the plainest first. They are chosen without the target."""
    pairs = neighbours(X, rows)
    pairs = pairs[:, np.ptp(pairs, axis=0).max(axis=1) > 0]
    cells = pairs.reshape(len(pairs), -1)
    cells = cells[:, np.ptp(cells, axis=0) > 0]
    found = [ViewChoice("values", standardize)]
    if X.shape[1] < 2 or not cells.size:
        return found
    spread, scores = cells.std(axis=0), standardised(cells.T).T
    has_levels = np.quantile(_distinct(cells), 0.9) <= 3
    fits_whole = X.shape[0] * X.shape[1] <= _WHOLE_CELLS
    # Spreads that differ by more than chance, but not by orders of magnitude, suggest one unit for all features.
    if standardize and 1.5 / np.sqrt(2 * len(cells)) < np.log(spread).std() < np.log(20):
        found.append(ViewChoice("values", False))
    if has_levels:
        return found
    is_smooth = X.shape[1] >= 20 and smoothness(pairs) > SMOOTH
    if fits_whole and (is_smooth if assay is None else assay == "spectra"):
        transforms = ("values", "snv", "slope", "curvature", "snv_slope", "snv_curvature")
        found = [ViewChoice(name, scaled) for name in transforms for scaled in dict.fromkeys([standardize, False])]
        if is_smooth:  # A spectrum of sharp peaks may need the other views too.
            return found
    if np.median((scores**3).mean(axis=0)) > 0.7 and (cells >= 0).mean() > 0.9:
        found += [
            ViewChoice("roots", False),
            ViewChoice("logs", False),
            *([ViewChoice("logs", True)] if standardize else []),
        ]
        found += [ViewChoice("log_ratios", False)] if fits_whole else []
    return [*found, ViewChoice("ranks", False)]


def _distinct(cells: Array) -> Array:
    return 1 + np.count_nonzero(np.diff(np.sort(cells, axis=0), axis=0), axis=0)
