"""Views of a table: the ways of transforming and scaling its features among which a fit chooses."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import gaussian_filter1d

from widefit._core.arrays import Array
from widefit._core.jit import kernel
from widefit._runtime.threads import blocks
from widefit.models.records import saved

BLOCK_CELLS = 2**21  # Blocks of 16 MB keep products efficient and temporary arrays small.
_WHOLE_CELLS = 2**24  # A transform that reads whole rows makes the table dense, so it is tried only up to this size.
_KNOTS = 24  # Ranks are counted among this many quantiles, which rounds away 0.2% of their variance.
_SMOOTHING = {"slope": 2.0, "curvature": 4.0}  # In features: about Savitzky-Golay windows of 11 and 21.
_INSPECTED = 256  # rows, and runs of columns, from which a table's kind is judged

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


def as_block(X: Any) -> Array:
    """Dense doubles, row by row."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=np.float64, order="C")


def take_rows(X: Any, rows: Array) -> Any:
    """A copy, from which runs of columns are quick to take."""
    return sparse.csc_array(X[rows]) if sparse.issparse(X) else X[rows]


def spans(length: int, width: int, cells: int = BLOCK_CELLS) -> list[slice]:
    """Slices of `length` rows or columns, each `width` across, that make blocks of a handy size."""
    return blocks(length, max(64, cells // width))


def evenly(length: int, most: int) -> Array:
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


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


def quantiles(X: Any) -> Array:
    places = (np.arange(_KNOTS) * 2 + 1) * X.shape[0] // (2 * _KNOTS)
    return np.hstack([np.sort(as_block(X[:, span]).T, axis=1)[:, places].T for span in spans(X.shape[1], X.shape[0])])


def _spectrum(transform: str, block: Array) -> Array:
    if transform.startswith("snv"):
        block = block - block.mean(axis=1, keepdims=True)
        spread = block.std(axis=1, keepdims=True)
        block /= np.where(spread > 0, spread, 1.0)
    derivative = transform.removeprefix("snv_")
    if derivative not in _SMOOTHING:
        return block
    # Differences come before smoothing, so that a baseline vanishes at the ends of the spectrum too.
    for _ in range(1 if derivative == "slope" else 2):
        block = np.gradient(block, axis=1)
    return gaussian_filter1d(block, _SMOOTHING[derivative], axis=1)


def _transformed(transform: str, block: Array, knots: Array) -> Array:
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
    return _spectrum(transform, block)


@saved("view")
class View(NamedTuple):
    """A transform, then a centre and a scale for each feature.

    `knots` has a column for each feature: its quantiles for ranks, and for logarithms the count that is added first.
    """

    transform: str
    knots: Array
    centre: Array
    scale: Array

    def runs(self, rows: int) -> list[slice]:
        """The runs of columns that can be viewed one at a time."""
        return spans(len(self.centre), rows) if self.transform in _BY_COLUMN else [slice(None)]

    def of(self, X: Any, span: slice = slice(None)) -> Array:
        block = _transformed(self.transform, as_block(X[:, span]), self.knots[:, span]) - self.centre[span]
        block *= self.scale[span]
        return block

    def reads(self, viewed: Array) -> Array:
        """The features from which a mask of viewed columns is computed."""
        return viewed if self.transform in _BY_COLUMN else np.full(len(viewed), viewed.any())


class Recipe(NamedTuple):
    """A view before it has seen any data."""

    transform: str
    standardised: bool

    @property
    def name(self) -> str:
        return self.transform + ("" if self.standardised else "_unscaled")

    def blank(self, X: Any) -> View:
        """A view of these rows whose centres, scales and quantiles are still zero."""
        p = X.shape[1]
        if self.transform.startswith("log"):
            knots = np.full((1, p), _pseudocount(X))
        else:
            knots = np.zeros((_KNOTS if self.transform == "ranks" else 0, p))
        return View(self.transform, knots, np.zeros(p), np.zeros(p))

    def learn(self, X: Any) -> tuple[View, Array]:
        """The view of these rows, and their Gram matrix in it."""
        n, view = X.shape[0], self.blank(X)
        gram = np.zeros((n, n))
        for span in view.runs(n):
            block = as_block(X[:, span])
            if self.transform == "ranks":
                view.knots[:, span] = quantiles(block)
            block = _transformed(self.transform, block, view.knots[:, span])
            view.centre[span] = block.mean(axis=0)
            block = block - view.centre[span]
            spread = np.sqrt(np.einsum("ij,ij->j", block, block) / n)
            varies = spread > 1e-13 * np.abs(view.centre[span])  # Less is the rounding of a constant's mean.
            np.divide(1.0, spread if self.standardised else 1.0, out=view.scale[span], where=varies)
            block *= view.scale[span]
            gram += block @ block.T
        return view, gram


def _sample(X: Any, rows: Array) -> Array:
    """Some rows of some pairs of neighbouring columns: rows x pairs x 2."""
    first = evenly(max(X.shape[1] - 1, 1), _INSPECTED)
    columns = np.minimum(np.c_[first, first + 1], X.shape[1] - 1).ravel()
    rows = rows[evenly(len(rows), _INSPECTED)]
    return as_block(X[rows][:, columns] if sparse.issparse(X) else X[np.ix_(rows, columns)]).reshape(len(rows), -1, 2)


def _pseudocount(X: Any) -> float:
    """About the least amount that was detected: 1 for counts, and its like for proportions and intensities."""
    cells = _sample(X, np.arange(X.shape[0]))
    return float(np.quantile(cells[cells > 0], 0.05)) if (cells > 0).any() else 1.0


def recipes(X: Any, rows: Array, standardize: bool) -> list[Recipe]:
    """The views that suit some rows of a table, the plainest first. They are chosen without the target."""
    pairs = _sample(X, rows)
    pairs = pairs[:, np.ptp(pairs, axis=0).max(axis=1) > 0]
    cells = pairs.reshape(len(pairs), -1)
    cells = cells[:, np.ptp(cells, axis=0) > 0]
    found = [Recipe("values", standardize)]
    if X.shape[1] < 2 or not cells.size:
        return found
    spread = cells.std(axis=0)
    scores = (cells - cells.mean(axis=0)) / spread
    has_levels = np.quantile(_distinct(cells), 0.9) <= 3
    fits_whole = X.shape[0] * X.shape[1] <= _WHOLE_CELLS
    # Spreads that differ by more than chance, but not by orders of magnitude, suggest one unit for all features.
    if standardize and 1.5 / np.sqrt(2 * len(cells)) < np.log(spread).std() < np.log(20):
        found.append(Recipe("values", False))
    if has_levels:
        return found
    if fits_whole and X.shape[1] >= 20 and _is_smooth(pairs):
        transforms = ("values", "snv", "slope", "curvature", "snv_slope", "snv_curvature")
        return [Recipe(name, scaled) for name in transforms for scaled in dict.fromkeys([standardize, False])]
    if np.median((scores**3).mean(axis=0)) > 0.7 and (cells >= 0).mean() > 0.9:
        found += [Recipe("roots", False), Recipe("logs", False), *([Recipe("logs", True)] if standardize else [])]
        found += [Recipe("log_ratios", False)] if fits_whole else []
    return [*found, Recipe("ranks", False)]


def _distinct(cells: Array) -> Array:
    return 1 + np.count_nonzero(np.diff(np.sort(cells, axis=0), axis=0), axis=0)


def _is_smooth(pairs: Array) -> bool:
    """Whether neighbouring features nearly repeat each other, as along a spectrum."""
    centred = pairs - pairs.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0).prod(axis=1)
    return bool(np.median(centred.prod(axis=2).sum(axis=0) / np.where(norms > 0, norms, np.inf)) > 0.9)
