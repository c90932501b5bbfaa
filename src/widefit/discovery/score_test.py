"""The one test behind every association: a moderated F test of a column against the target's scores.

The scores are the residuals of the model without features, one set for each contrast. Each contrast's t statistic is
discounted for the skewness and kurtosis of both sides, or for uneven noise. docs/discoveries.md has the equations.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtri_exp

from widefit._core.arrays import Array
from widefit.discovery.moderation import moderated, shrunk
from widefit.discovery.regressions import Regressions
from widefit.discovery.saddlepoint import lowered_for_shape
from widefit.discovery.samples import AnalysisRows
from widefit.families.batched import BatchedDesign
from widefit.matrix.scaling import centred, orthonormal

_LIMIT = 3.2  # mean absolute deviations: 2.55 standard deviations of a normal, which loses 0.3% of its information
_COLUMN_PASSES, _TARGET_PASSES = 2, 8  # Each cuts a lone wild value to about 6 / n of its size.
_HEAPED = 0.25  # the share of repeated values from which a column is not like a sample from a smooth distribution
_NOTHING_LEFT = 1e-9  # of a sum of squares, once the covariates have had their part
_LEAST_FREE = 0.1  # of a row's or group's residual variance, however high its leverage
# Groups in which the target is balanced, such as pairs, tell nothing by their means. They get a coefficient each,
# unless they are so many that moderation, which clustered errors lack, would add nothing.
_BALANCED, _MOST_BALANCED_GROUPS = 0.1, 50
_FITTED = 1e-3  # the size of residuals, against those of the mean, below which the covariates fit a contrast perfectly
# A few rows can be alike by chance, above all in a heaped column, so quiet rows earn little credit, and there none.
_LEAST_RATIO = 0.8
# Any tilt gives a bound. These are multiples of the best for a normal sum, tried from 2.5 standard errors on.
_TILTS, _CLEAR_SUM = np.array([1.5, 5.0, 25.0]), 2.5**2
_TINY = 1e-300


def _squares(values: Array) -> Array:
    return np.einsum("...i,...i->...", values, values)


class Adjustment:
    """Least squares on an orthonormal basis, for each line of `seen` on the rows that it marks with 1."""

    def __init__(self, basis: Array, seen: Array | None = None) -> None:
        self.basis = basis
        self.seen = seen
        self.rows = np.full(1, len(basis)) if seen is None else seen.sum(axis=1)
        self.rank = np.full(1, basis.shape[1])
        if seen is not None:
            gram = BatchedDesign(basis.T, np.zeros((len(seen), 0, len(basis)))).gram(seen)
            self.inverses = np.linalg.inv(gram + 1e-11 * np.eye(basis.shape[1]))
            self.rank = np.einsum("bij,bij->b", self.inverses, gram).round()

    def residuals(self, values: Array) -> Array:
        """Of lines x sets x rows. They are 0 in the gaps."""
        if self.seen is None:
            flat = values.reshape(-1, len(self.basis))
            return (flat - np.dot(flat @ self.basis, self.basis.T)).reshape(values.shape)
        seen = self.seen[:, None]
        return (values - np.tensordot(values * seen @ self.basis @ self.inverses, self.basis.T, 1)) * seen

    def winsorised(self, residuals: Array, passes: int) -> Array:
        """Residuals are cut, and not values, so that what is linear in the covariates stays so."""
        for _ in range(passes):
            limits = _LIMIT * np.abs(residuals).sum(axis=2, keepdims=True) / np.maximum(self.rows, 1)[:, None, None]
            residuals = self.residuals(np.minimum(np.maximum(residuals, -limits), limits))
        return residuals


class ColumnStatistics(NamedTuple):
    """What the test needs of each column. The fields from `products` on are columns x contrasts."""

    mean: Array
    is_heaped: Array
    rows: Array
    rank: Array  # of the scores
    freedom: Array
    explained: Array  # the sum of squares along the scores
    variance: Array  # of what they leave
    skewness: Array
    kurtosis: Array
    products: Array  # with the scores, which have length 1
    unevenness: Array  # the sandwich variance of a product, over `variance`
    agreement: Array  # minus the log of a bound on the product's p-value, were its terms' signs random
    concentration: Array  # the sum of the squared shares that the rows or groups have in the scores
    score_skewness: Array
    score_kurtosis: Array


def _shape(units: Array, n: Array) -> tuple[Array, Array]:
    """Fisher's skewness and excess kurtosis of centred values of length 1."""
    n = np.maximum(n, 4)
    squares = units * units
    third = np.einsum("...i,...i->...", squares, units) * n * np.sqrt(n - 1) / (n - 2)
    return third, ((n + 1) * n * _squares(squares) - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3))


def _agreement(terms: Array) -> Array:
    """Chernoff's exponent for a sum with random signs, or 0 where the sum is plainly within chance."""
    totals, squares = np.abs(terms.sum(axis=2)), _squares(terms)
    clear = totals**2 > _CLEAR_SUM * squares
    tilted = _TILTS[:, None, None] * terms[clear] * (totals[clear] / squares[clear])[:, None]
    sizes = np.abs(tilted)
    exponents = np.zeros(totals.shape)
    exponents[clear] = (np.abs(tilted.sum(axis=2)) - (sizes + np.log((1 + np.exp(-2 * sizes)) / 2)).sum(axis=2)).max(0)
    return exponents


def _unit_length(residuals: Array, before: Array) -> Array:
    """Zero where the covariates have left only rounding."""
    squares = _squares(residuals)
    return residuals / np.sqrt(np.where(squares > _NOTHING_LEFT * _squares(before), squares, np.inf))[..., None]


def _scores(model: Regressions, shared: Array) -> Array:
    """Each row's derivative of the log-likelihood without features. Those that have no bound are winsorised."""
    likelihood = model.likelihood
    residuals, curvatures = (values[0] for values in likelihood.residuals(model.eta[None], model.weights[None]))
    of_mean = likelihood.residuals(np.full((1, 1), likelihood.intercept(model.weights)), model.weights[None])[0]
    if np.abs(residuals).max() <= (_FITTED if likelihood.can_separate else _NOTHING_LEFT) * np.abs(of_mean).max():
        return np.zeros_like(residuals)
    if not likelihood.has_dispersion:
        return residuals
    residuals, roots = residuals / model.dispersions, np.sqrt(curvatures / model.dispersions)
    adjustment = Adjustment(orthonormal((shared * roots).T))
    return roots * adjustment.winsorised(adjustment.residuals((residuals / roots)[None, None]), _TARGET_PASSES)[0, 0]


class ScoreTest(NamedTuple):
    scores: Array  # contrasts x rows
    basis: Array  # rows x columns, orthonormal, of the intercept and all that is adjusted for
    clusters: Any  # sums the rows of each group that is not in the basis, or None

    @classmethod
    def of(cls, samples: AnalysisRows, models: list[Regressions]) -> ScoreTest:
        first, clusters = models[0], models[0].clusters
        shapers = first.likelihood.shape_covariates(first.weights)
        shared = np.vstack([np.ones(len(samples.y)), first.shared, centred(shapers)])
        scores = np.array([_scores(model, shared) for model in models])
        if clusters is not None and clusters.shape[0] <= _MOST_BALANCED_GROUPS:
            between = _squares((clusters @ scores.T).T / np.sqrt(clusters.sum(axis=1)))
            if between.sum() < _BALANCED * _squares(scores).sum():
                shared, clusters = np.vstack([shared, clusters.toarray()]), None
        return cls(scores, orthonormal(shared.T), clusters)

    def _sandwich(self, left: Array, scores: Array, adjusted: Array) -> tuple[Array, Array]:
        """The variance of each product from the rows' or groups' own residuals, and the concentration."""
        terms, shares = left * scores, scores**2
        if self.clusters is not None:
            terms, shares, sums = (
                (self.clusters @ values.reshape(-1, left.shape[2]).T).T.reshape(*values.shape[:2], -1)
                for values in (terms, shares, scores)
            )
            # If a group's rows are alike, its share is that of its sum.
            alike = (shares + sums**2) / np.maximum((shares + sums**2).sum(axis=2, keepdims=True), _TINY)
            free = 1 - shares - (sums**2).sum(axis=2, keepdims=True).clip(max=1) / shares.shape[2]
            free, shares = free * (1 - adjusted), alike
        else:
            free = 1 - shares - adjusted
        return (terms**2 / np.maximum(free, _LEAST_FREE)).sum(axis=2), _squares(shares)

    def summarise(self, columns: Array) -> ColumnStatistics:
        """Of columns x rows, with NaN in the gaps."""
        gaps = np.isnan(columns)
        adjustment = Adjustment(self.basis, 1.0 * ~gaps if gaps.any() else None)
        rows = adjustment.rows
        ordered = np.sort(columns, axis=1)
        is_heaped = np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1) > _HEAPED * rows
        values = centred(columns)[:, None]
        residuals = adjustment.residuals(values)
        residuals[_squares(residuals) <= _NOTHING_LEFT * _squares(values)] = 0
        residuals = adjustment.winsorised(residuals, _COLUMN_PASSES)
        scores = _unit_length(adjustment.residuals(self.scores[None]), self.scores)
        products = (scores @ residuals.swapaxes(1, 2))[..., 0]
        gram = scores @ scores.swapaxes(1, 2)
        inverses = np.linalg.pinv(gram, rcond=1e-6, hermitian=True) if len(self.scores) > 1 else gram
        rank = np.einsum("bij,bij->b", inverses, gram).round()
        slopes = products[:, None] @ inverses
        left = residuals - np.einsum("bk,bki->bi", slopes[:, 0], scores)[:, None]
        freedom = rows - adjustment.rank - rank
        total = _squares(residuals)[:, 0]
        variance = np.maximum(_squares(left)[:, 0], 1e-12 * total) / np.maximum(freedom, 1)
        sandwich, concentration = self._sandwich(left, scores, (adjustment.rank / np.maximum(rows, 1))[:, None, None])
        mean = np.where(gaps, 0, columns).sum(axis=1) / np.maximum(rows, 1)
        explained = (slopes[:, 0] * products).sum(axis=1)
        shape = _shape(_unit_length(residuals, residuals)[:, 0], rows)
        unevenness = sandwich / np.maximum(variance, _TINY)[:, None]
        return ColumnStatistics(
            *np.broadcast_arrays(mean, is_heaped, rows, rank, freedom, explained, variance, *shape),
            *np.broadcast_arrays(
                products, unevenness, _agreement(residuals * scores), concentration, *_shape(scores, rows[:, None])
            ),
        )

    def p_values(self, summaries: list[ColumnStatistics]) -> Array:
        """For the columns of all the summaries, which inform each other. NaN where nothing can be tested."""
        whole = ColumnStatistics(*map(np.concatenate, zip(*summaries)))
        tested = (whole.variance > 0) & (whole.freedom > 0) & (whole.rank > 0)
        own = ColumnStatistics(*(field[tested] for field in whole))
        smooth = ~own.is_heaped
        variance, freedom = own.variance.copy(), own.freedom.copy()
        if self.clusters is None:
            variance[smooth], freedom[smooth] = moderated(variance[smooth], freedom[smooth], own.mean[smooth])
        noise = freedom * variance
        total = (noise + own.explained)[:, None]
        alone = (freedom + own.rank - 1)[:, None]  # the degrees of freedom of one contrast's t statistic
        plain = alone * own.products**2 / np.maximum(total - own.products**2, noise[:, None])
        if self.clusters is None:
            discounted = _for_noise(plain, alone, own)
        else:
            groups = np.clip((1 - 1 / self.clusters.shape[0]) / np.maximum(own.concentration, _TINY), 1, alone)
            discounted = _on_freedom(plain / np.maximum(own.unevenness, 1e-12), groups, alone)
        discounted = np.minimum(discounted, _for_shape(np.maximum(discounted, plain), alone, own))
        after, before = ((squares / (alone + squares)).sum(axis=1) for squares in (discounted, plain))
        lost = own.explained * (1 - after / np.maximum(before, _TINY))
        ratios = np.maximum(own.explained - lost, 0) / np.maximum(noise + lost, 1e-12 * noise)
        p_values = np.full(len(tested), np.nan)
        p_values[tested] = fdtrc(own.rank, freedom, ratios * freedom / own.rank)
        return p_values


def _on_freedom(squares: Array, actual: Array, wanted: Array) -> Array:
    """The squared t with the same tail on other degrees of freedom, through Wallace's normal deviate."""
    return wanted * np.expm1((actual - 0.5) / (wanted - 0.5) * np.log1p(squares / actual))


def _for_noise(squares: Array, freedom: Array, own: ColumnStatistics) -> Array:
    """Squared t statistics, given how much noisier a column is on the rows that weigh most in the scores."""
    uneven = np.maximum(own.concentration - 1 / own.rows[:, None], 0)
    ratios, kept = shrunk(own.unevenness, (2 + np.maximum(own.kurtosis[:, None], 0)) * uneven)
    ratios = np.maximum(ratios, np.where(own.is_heaped, 1, _LEAST_RATIO)[:, None])
    # As in Satterthwaite's rule, the variance rests on fewer rows the more it is those rows' own.
    actual = 1 / (1 / freedom + uneven * np.maximum(kept, np.minimum(np.abs(ratios - 1), 2)))
    # A strong but bent relation also leaves uneven residuals. Its rows agree in sign, as those of noise do not.
    deviates = ndtri_exp(np.minimum(-own.agreement, -np.log(2)))
    by_signs = np.minimum(freedom * np.expm1(np.minimum(deviates**2 / (freedom - 0.5), 100)), squares)
    return np.maximum(_on_freedom(squares / ratios, np.maximum(actual, 1), freedom), by_signs)


def _for_shape(squares: Array, freedom: Array, own: ColumnStatistics) -> Array:
    """Squared t statistics, lowered for the columns' shapes, which borrow from each other."""
    skewness, kurtosis, smooth = own.skewness.copy(), own.kurtosis.copy(), ~own.is_heaped
    skewness[smooth] = shrunk(skewness[smooth], 6 / own.rows[smooth])[0]
    kurtosis[smooth] = shrunk(kurtosis[smooth], 24 / own.rows[smooth])[0]
    kurtosis[smooth] = kurtosis[smooth].clip(0)  # In a smooth column, two humps are the effect itself.
    shape = skewness[:, None] * own.score_skewness, kurtosis[:, None] * own.score_kurtosis
    return lowered_for_shape(squares, freedom, own.rows[:, None], *shape)
