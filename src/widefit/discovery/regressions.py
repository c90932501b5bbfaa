"""Many small unpenalised regressions at once, which share their covariates and differ in a few columns.

Arrays are regressions x rows, or regressions x columns x rows. A row with a gap has no weight in that regression.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from widefit._core.arrays import Array
from widefit.discovery.samples import AnalysisRows, membership
from widefit.families import Family
from widefit.families.batched import BatchedDesign
from widefit.matrix.scaling import centred, orthonormal, spreads

_MOST_STEPS = 14  # Newton's method needs about five, unless the maximum is at infinity.
# Steps are on the scale of the link, for a standard deviation of a column. After the last, the error is its square.
_CONVERGED, _LONGEST_STEP = 1e-5, 2.0
_FLOOR = 1e-9  # a ridge, in rows' worth of information, that lets a singular matrix be inverted
# Where the maximum is at infinity, a normal prior on the effect of two standard deviations, with a deviation of 5.
_SEPARATION_RIDGE = 1 / 2.5**2
_OVERDISPERSIONS = np.r_[0, np.geomspace(1e-4, 30, 40)]  # A count's variance is its mean plus this times its square.
_REWEIGHTINGS = 3
# Near separation Wald's error grows faster than the effect. For effects above _STEEP a standard deviation, the error
# is the one that the likelihood ratio implies, if that ratio is clear evidence and _PARTED times Wald's statistic.
_STEEP, _PARTED, _CLEAR_RATIO = 1.0, 1.5, 10.0
_FARTHEST_LIMIT = 64.0  # of an interval from its estimate, on the scale of the link for a standard deviation
# Groups of at least ten rows on average, and at most twenty of them, get a coefficient each.
_MOST_FIXED_GROUPS, _FIXED_GROUP_ROWS = 20, 10


class Estimates(NamedTuple):
    """Regressions x columns of effects and their errors, and each regression's degrees of freedom."""

    effects: Array
    errors: Array
    freedom: Array


def _inverse(matrices: Array) -> Array:
    return 1 / matrices if matrices.shape[1] == 1 else np.linalg.inv(matrices)


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("bij,bj->bi", matrices, vectors)


def _diagonals(matrices: Array) -> Array:
    return np.einsum("bii->bi", matrices)


class Maximum(NamedTuple):
    coefficients: Array
    inverses: Array  # of the information
    settled: Array  # whether Newton's method came to rest
    known: Array  # for each coefficient, whether the other columns leave anything of its own


class Regressions:
    """The model without features for one target, from which every regression starts."""

    def __init__(self, samples: AnalysisRows, family: Family, y: Array) -> None:
        covariates = samples.covariates
        groups = samples.groups
        if groups is not None and groups.max() < min(_MOST_FIXED_GROUPS, len(y) // _FIXED_GROUP_ROWS):
            covariates = orthonormal(np.column_stack([covariates, centred(np.eye(groups.max() + 1)[:, groups]).T]))
            groups = None
        self.clusters = None if groups is None else membership(groups, np.ones(len(y)))
        self.likelihood = family.batched(y)
        self.weights = samples.weights
        self.shared = np.vstack([np.ones((int(family.has_intercept), len(y))), covariates.T * np.sqrt(len(y))])
        self.own = slice(len(self.shared), None)
        self.start = np.zeros(len(self.shared))
        self.start[: family.has_intercept] = self.likelihood.intercept(self.weights)
        self._set_floor()
        null = BatchedDesign(self.shared, np.zeros((1, 0, len(y))))
        self.start = self._maximise(null, self.weights[None], 0.0).coefficients[0]
        self.eta = self.start @ self.shared
        self.dispersions = self.likelihood.relative_dispersions(self.eta, self.weights)

    def _set_floor(self) -> None:
        """From a typical row, which one of huge weight does not change."""
        curvatures = self.likelihood.residuals((self.start @ self.shared)[None], self.weights[None])[1]
        self.floor = _FLOOR * (np.median(curvatures[curvatures > 0]) if curvatures.any() else 1.0)

    def _maximise(self, design: BatchedDesign, weights: Array, ridge: float, offset: Array | float = 0.0) -> Maximum:
        """Newton's method, which each regression leaves as soon as it has converged."""
        count, width, _ = design.own.shape
        coefficients = np.tile(np.r_[self.start, np.zeros(width)], (count, 1))
        inverses = np.empty((count, coefficients.shape[1], coefficients.shape[1]))
        ridges = np.r_[np.zeros(len(self.start)), np.full(width, ridge)]
        moving = np.arange(count)
        eta = (self.start @ self.shared)[None] + offset
        for step in range(_MOST_STEPS * (3 if ridge or not width else 1)):
            gradient, information = self.likelihood.derivatives(design, eta, weights)
            inverses[moving] = _inverse(information + np.diag(ridges + self.floor))
            if not step:
                known = _diagonals(inverses) * self.floor < 1e-3 / (1 + len(self.shared))
            changes = _times(inverses[moving], gradient - ridges * coefficients[moving])
            if self.likelihood.is_quadratic:
                return Maximum(coefficients + changes, inverses, np.ones(count, dtype=bool), known)
            lengths = np.abs(changes).max(axis=1, initial=0, keepdims=True)
            coefficients[moving] += changes * _LONGEST_STEP / np.maximum(lengths, _LONGEST_STEP)
            # A covariate may separate the rows by itself, and is not waited for.
            going = (np.abs(changes[:, self.own] if width else changes) > _CONVERGED).any(axis=1)
            going |= (step < 2) & (lengths[:, 0] > _CONVERGED)
            moving = moving[going]
            if not len(moving):
                break
            if not going.all():
                design = BatchedDesign(self.shared, design.own[going])
                weights = weights[going] if len(weights) > 1 else weights
            eta = design.times(coefficients[moving]) + offset
        return Maximum(coefficients, inverses, ~np.isin(np.arange(count), moving), known)

    def _refit_separated(self, design: BatchedDesign, weights: Array, maximum: Maximum) -> Array:
        """Fit under a weak prior where the maximum is at infinity. Returns which fits those are."""
        separated = ~maximum.settled & maximum.known[:, self.own].any(axis=1)
        if separated.any():
            weights = weights[separated] if len(weights) > 1 else weights
            refit = self._maximise(BatchedDesign(self.shared, design.own[separated]), weights, _SEPARATION_RIDGE)
            maximum.coefficients[separated], maximum.inverses[separated] = refit.coefficients, refit.inverses
        return separated

    def _likelihood_ratios(self, design: BatchedDesign, weights: Array, maximum: Maximum, which: Array) -> Array:
        """The statistics of some of the fits, and NaN for the others."""
        ratios = np.full(len(design.own), np.nan)
        if which.any():
            weights = weights[which] if len(weights) > 1 else weights
            full = BatchedDesign(self.shared, design.own[which])
            null = BatchedDesign(self.shared, full.own[: len(weights), :0])
            without = self.likelihood.value(null.times(self._maximise(null, weights, 0.0).coefficients), weights)
            gains = self.likelihood.value(full.times(maximum.coefficients[which]), weights) - without
            ratios[which] = 2 * np.maximum(gains, 0)
        return ratios

    def _dispersed(self, design: BatchedDesign, weights: Array, maximum: Maximum, left: Array) -> Array:
        """Covariances scaled by Pearson's estimate of the dispersion."""
        residuals, curvatures = self.likelihood.residuals(design.times(maximum.coefficients), weights)
        variances = curvatures * self.dispersions
        pearson = np.einsum("bi,bi->b", residuals, residuals / np.maximum(variances, 1e-300))
        covariances = maximum.inverses[:, self.own, self.own]
        if np.ptp(self.dispersions):
            influence = design.combined(maximum.inverses[:, self.own])
            covariances = (influence * variances[:, None]) @ influence.swapaxes(1, 2)
        return covariances * (pearson / left)[:, None, None]

    def _clustered(self, design: BatchedDesign, weights: Array, maximum: Maximum, left: Array) -> tuple[Array, Array]:
        """The sandwich estimate over the groups, and its degrees of freedom.

        A group's share of the information both shrinks its residuals and sets how many groups really count.
        """
        eta = design.times(maximum.coefficients)
        influence = design.combined(maximum.inverses[:, self.own])
        information = influence**2 * self.likelihood.residuals(eta, weights)[1][:, None]
        sums, shares = (
            (self.clusters @ values.reshape(-1, eta.shape[1]).T).T.reshape(*influence.shape[:2], -1)
            for values in (self.likelihood.contributions(influence, eta, weights), information)
        )
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-300)
        sums /= np.sqrt(np.maximum(1 - shares - 1 / shares.shape[2], 0.1))
        freedom = np.maximum(1 / (shares**2).sum(axis=2).max(axis=1) - maximum.known[:, self.own].sum(axis=1), 1)
        return sums @ sums.swapaxes(1, 2) * (1 + len(self.shared) / left)[:, None, None], freedom

    def _covariances(self, design: BatchedDesign, weights: Array, maximum: Maximum) -> tuple[Array, Array]:
        """Of the regressions' own coefficients, and their degrees of freedom: NaN if no row is left over."""
        left = np.count_nonzero(weights, axis=1) - len(self.shared) - maximum.known[:, self.own].sum(axis=1)
        left = np.where(left > 0, left, np.nan)
        if self.clusters is not None:
            return self._clustered(design, weights, maximum, left)
        if self.likelihood.has_dispersion:
            return self._dispersed(design, weights, maximum, left), left
        return maximum.inverses[:, self.own, self.own], left * np.inf

    def weigh_as_negative_binomial(self, columns: Array) -> None:
        """Give rows with a high expected count less say, as far as the counts vary round one regression.

        Where strong effects spread the means widely, a dispersion that is the same for all makes the errors too small.
        """
        values = centred(columns)
        design = BatchedDesign(self.shared, (values / spreads(values))[None])
        exposures = self.weights
        left = np.count_nonzero(exposures) - len(self.shared) - len(columns)
        for _ in range(_REWEIGHTINGS):
            eta = design.times(self._maximise(design, self.weights[None], _SEPARATION_RIDGE).coefficients)[0]
            residuals, expected = self.likelihood.residuals(eta, exposures)
            inflations = 1 + _OVERDISPERSIONS[:, None] * expected
            pearson = (residuals**2 / np.maximum(expected, 1e-300) / inflations).sum(axis=1)
            self.weights = exposures / inflations[np.abs(pearson - left).argmin()]
            self._set_floor()
        self.dispersions = np.ones(1)

    def fit(self, columns: Array) -> Estimates:
        """Effects per unit of the columns, which are NaN where the covariates and the other columns leave nothing."""
        width = columns.shape[1]
        gaps = np.asarray(np.isnan(columns).any(axis=1))
        weights = self.weights * ~gaps if gaps.any() else self.weights[None]
        values = centred(np.where(gaps[:, None], np.nan, columns) if width > 1 else columns)
        units = spreads(values)
        values /= units
        design = BatchedDesign(self.shared, values)
        maximum = self._maximise(design, weights, 0.0)
        separated = self._refit_separated(design, weights, maximum)
        known = maximum.known[:, self.own]
        effects = maximum.coefficients[:, self.own]
        with np.errstate(divide="ignore", invalid="ignore"):
            covariances, freedom = self._covariances(design, weights, maximum)
            variances = _diagonals(covariances)
            if width == 1 and not self.likelihood.has_dispersion:
                steep = separated | (np.abs(effects[:, 0]) > _STEEP)
                ratios = self._likelihood_ratios(design, weights, maximum, steep)[:, None]
                parted = ratios > np.maximum(_PARTED * effects**2 / maximum.inverses[:, -1:, -1], _CLEAR_RATIO)
                variances = np.where(parted & (self.clusters is None), effects**2 / ratios, variances)
            scale = np.where(known & ~np.isnan(freedom)[:, None], units[..., 0], np.nan)
            return Estimates(effects / scale, np.sqrt(variances) / scale, freedom)

    def profile_interval(self, columns: Array, place: int, drop: float) -> tuple[float, float]:
        """The effects of one of some complete columns at which the best log-likelihood is `drop` below its maximum.

        Unlike Wald's interval it stays clear of no effect near separation. At separation it includes the weak prior.
        """
        values = centred(columns)
        unit = spreads(values)[place, 0]
        values /= spreads(values)
        weights = self.weights[None]
        whole = BatchedDesign(self.shared, values[None])
        rest = BatchedDesign(self.shared, np.delete(values, place, axis=0)[None])
        maximum = self._maximise(whole, weights, 0.0)
        ridge = _SEPARATION_RIDGE * self._refit_separated(whole, weights, maximum)[0]
        best = maximum.coefficients[0, self.own][place]

        def height(effect: float) -> float:
            offset = effect * values[place]
            coefficients = self._maximise(rest, weights, ridge, offset).coefficients
            penalty = ridge * (np.sum(coefficients[0, self.own] ** 2) + effect**2) / 2
            return float(self.likelihood.value(rest.times(coefficients) + offset, weights)[0] - penalty)

        level = height(best) - drop

        def limit(step: float) -> float:
            while height(best + step) > level:
                if abs(step := 2 * step) > _FARTHEST_LIMIT:
                    return step * np.inf
            return brentq(lambda effect: height(effect) - level, best, best + step, xtol=1e-5) / unit

        return limit(-0.25), limit(0.25)
