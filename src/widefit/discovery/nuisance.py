"""What is not a term: covariates with a flat prior, an effect for each group, and a dense background of all features.

They are integrated out, which leaves the noise correlated. Its precision, for each setting of the two variances on a
grid, is the identity less a few weighted directions, so nothing here is rows x rows unless the rows are few.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from widefit._core.arrays import Array
from widefit.discovery.prior import BACKGROUND_PRIOR, BACKGROUNDS
from widefit.discovery.samples import AnalysisRows, membership
from widefit.discovery.targets import LatentRegression
from widefit.matrix.scaling import centred, orthonormal

_USUAL_BACKGROUNDS = 6  # They are always kept, and hold 99% of the prior.
# A background with more degrees of freedom than this share of the features would hide those that the data can show.
_MOST_BACKGROUND_FREEDOM = 0.5
_LARGEST_EXACT = 500
_LARGEST_ROW = 1.25  # times the 95th percentile of the rows' squared lengths, which leaves ordinary rows alone


def background_factors(lines: Array) -> Array:
    """Rows x factors whose products are the rows' similarity over all features, less a multiple of the identity.

    Past the leading components the spectrum is taken as flat, and a flat spectrum is only more noise.
    """
    count, rows = lines.shape
    lines = lines.astype(np.float64)
    # One sample that is extreme in every feature and in the target must not pass for a background.
    sizes = np.einsum("ij,ij->j", lines, lines)
    limit = _LARGEST_ROW * np.quantile(sizes, 0.95)
    lines *= np.sqrt(np.divide(limit, sizes, out=np.ones_like(sizes), where=sizes > limit))
    rank = int(np.clip(rows // 6, 48, 200))
    if rows > _LARGEST_EXACT:
        vectors, sizes, _ = randomized_svd(lines.T, min(rank + 1, count), n_iter=2, random_state=0)
        spectrum = sizes**2
    else:
        spectrum, vectors = np.linalg.eigh(lines.T @ lines)
        spectrum = spectrum[::-1].clip(0)
        vectors = vectors[:, ::-1]
    floor = spectrum[rank] if len(spectrum) > rank else 0.0
    return vectors[:, :rank] * np.sqrt((spectrum[:rank] - floor) / count)


class NuisanceVariances(NamedTuple):
    """The precision is I - sums' diag(pooling) sums - directions diag(shrinkage) directions'."""

    group_variance: float
    background: float
    pooling: Array
    directions: Array
    shrinkage: Array
    log_weight: float  # the log prior, and half the log determinant of the precision


def _group_variances(values: Array, groups: Array | None) -> Array:
    """A grid that reaches past the ratio of the target's variance between groups to that within them.

    It starts where a group's effect would be about twice the standard error of its mean; less is as good as none.
    """
    if groups is None:
        return np.zeros(1)
    sizes = np.bincount(groups)
    within = np.sum((values - (np.bincount(groups, values) / sizes)[groups]) ** 2) / (len(values) - len(sizes))
    ratio = min(values.var() / max(within, 1e-300), 1e6)
    return np.r_[0.0, np.geomspace(min(0.3, 3 / sizes.mean()), max(6.0, 3 * ratio), 4)]


class Nuisance:
    """Every vector that it is given or returns has its rows multiplied by `root`, the root of their precisions."""

    def __init__(self, samples: AnalysisRows, regression: LatentRegression, factors: Array) -> None:
        rows = len(samples.y)
        self.root = np.sqrt(regression.precisions)
        self.factors = factors * self.root[:, None]
        self.sums: Any = np.zeros((0, rows)) if samples.groups is None else membership(samples.groups, self.root)
        fixed = np.column_stack([np.ones(rows), regression.covariates]) * self.root[:, None]
        self.freedom = rows - fixed.shape[1]
        allowed = self._backgrounds(fixed, regression.scales[-1].start() * self.root, len(samples.sources))
        if not allowed[1:].any():
            self.factors = np.zeros((rows, 0))
        self.settings: list[NuisanceVariances] = []
        variances = _group_variances(centred(regression.scales[-1].start()), samples.groups)
        for variance in variances:
            self._add_settings(variance, fixed, allowed, -np.log(len(variances)))

    def _backgrounds(self, fixed: Array, values: Array, columns: int) -> Array:
        """Which of the grid to keep: up to two steps past the best for a model with no terms."""
        basis = orthonormal(fixed)
        values = values - basis @ (basis.T @ values)
        directions, sizes, _ = np.linalg.svd(self.factors - basis @ (basis.T @ self.factors), full_matrices=False)
        shrinkages = 1 - 1 / (1 + BACKGROUNDS[:, None] * sizes**2)
        left = np.maximum(values @ values - shrinkages @ (values @ directions) ** 2, 1e-300)
        fits = np.log1p(-shrinkages).sum(axis=1) - self.freedom * np.log(left)
        useful = np.arange(len(BACKGROUNDS)) < max(_USUAL_BACKGROUNDS, fits.argmax() + 3)
        return useful & (shrinkages.sum(axis=1) <= _MOST_BACKGROUND_FREEDOM * columns)

    def _add_settings(self, variance: float, fixed: Array, allowed: Array, log_prior: float) -> None:
        sizes = self.sums @ self.root
        inflation = 1 + variance * sizes

        def whitened(values: Array) -> Array:
            return values - self.sums.T @ (((1 - inflation**-0.5) / sizes)[:, None] * (self.sums @ values))

        basis = orthonormal(whitened(fixed))
        factors = whitened(self.factors)
        factors -= basis @ (basis.T @ factors)
        spectrum, rotation = np.linalg.eigh(factors.T @ factors)
        real = spectrum > 1e-12 * spectrum.max(initial=1)
        spectrum = spectrum[real]
        directions = whitened(np.column_stack([basis, factors @ rotation[:, real] / np.sqrt(spectrum)]))
        volume = np.log(inflation).sum() + np.linalg.slogdet(whitened(fixed).T @ whitened(fixed))[1]
        for background, prior in zip(BACKGROUNDS[allowed], BACKGROUND_PRIOR[allowed]):
            shrinkage = np.r_[np.ones(basis.shape[1]), background * spectrum / (1 + background * spectrum)]
            log_weight = log_prior + np.log(prior) - (volume + np.log1p(background * spectrum).sum()) / 2
            self.settings.append(
                NuisanceVariances(variance, background, variance / inflation, directions, shrinkage, log_weight)
            )

    def precision_times(self, setting: int, vectors: Array) -> Array:
        """The vectors are along the last axis, here as elsewhere."""
        own = self.settings[setting]
        result = vectors - (vectors @ own.directions * own.shrinkage) @ own.directions.T
        if own.group_variance:
            result -= (self.sums.T @ ((self.sums @ vectors.T).T * own.pooling).T).T
        return result

    def norms(self, setting: int, vectors: Array) -> Array:
        """Each vector's square under the precision, in the vectors' own type."""
        own = self.settings[setting]
        active = own.shrinkage > 0
        along = vectors @ (own.directions[:, active] * np.sqrt(own.shrinkage[active])).astype(vectors.dtype)
        norms = np.einsum("ij,ij->i", vectors, vectors) - np.einsum("ij,ij->i", along, along)
        if own.group_variance:
            norms -= own.pooling @ (self.sums @ vectors.T) ** 2
        return norms

    def prior_draws(self, settings: Array, rng: np.random.Generator) -> Array:
        """For each of the settings, a draw of the group effects plus the background, for noise of variance 1."""
        own = [self.settings[setting] for setting in settings]
        deviations = np.sqrt([[setting.background, setting.group_variance] for setting in own])
        draws = deviations[:, :1] * (rng.standard_normal((len(own), self.factors.shape[1])) @ self.factors.T)
        return draws + deviations[:, 1:] * (self.sums.T @ rng.standard_normal((self.sums.shape[0], len(own)))).T


class Products:
    """Inner products with some fixed terms, under every setting at once."""

    def __init__(self, nuisance: Nuisance, terms: Array) -> None:
        self.nuisance = nuisance
        self.terms = terms
        self.summed = (nuisance.sums @ terms.T).T
        # Settings with one group variance share their directions.
        variances = np.array([setting.group_variance for setting in nuisance.settings])
        self.by_group_variance = []
        for variance in np.unique(variances):
            own = [setting for setting in nuisance.settings if setting.group_variance == variance]
            shrinkages = np.array([setting.shrinkage for setting in own])
            self.by_group_variance.append((own[0], shrinkages[:, None], terms @ own[0].directions))

    def of(self, vectors: Array) -> tuple[Array, Array]:
        """Settings x vectors x terms of products, and settings x vectors of the vectors' own squares."""
        plain = vectors @ self.terms.T
        plain_squares = np.einsum("ij,ij->i", vectors, vectors)
        summed = (self.nuisance.sums @ vectors.T).T
        products = np.empty((len(self.by_group_variance), len(self.by_group_variance[0][1]), *plain.shape))
        squares = np.empty(products.shape[:-1])
        for k, (setting, shrinkages, terms_along) in enumerate(self.by_group_variance):
            along = vectors @ setting.directions
            shrunk = along * shrinkages
            np.matmul(shrunk.reshape(-1, along.shape[1]), terms_along.T, out=products[k].reshape(-1, plain.shape[1]))
            pooled = plain - (summed * setting.pooling) @ self.summed.T if setting.group_variance else plain
            np.subtract(pooled, products[k], out=products[k])
            squares[k] = plain_squares - summed**2 @ setting.pooling - (shrunk * along).sum(axis=2)
        return products.reshape(-1, *plain.shape), squares.reshape(-1, len(vectors))
