"""What the chains of one fit share: the data, the prior, and the draw of one term from a list of sites."""

import math
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.models.additive import candidates, prior
from widefit.models.additive.axes import AXIS_ROWS, fill_axis, fit_scale, normal_scores
from widefit.models.additive.evidence import draw_candidate
from widefit.models.additive.features import ScreenedFeatures
from widefit.models.additive.likelihood import Regressand, TermsFit
from widefit.models.additive.screening import TermScreen
from widefit.models.additive.shapes import SHAPES

Site = tuple[int, int, int]  # a shape and its features; one feature is given twice
_CACHED_AXES = 256  # more than the features that one step can name
_BASIS_ROWS = 512
_LOG_CHANCES = {code: math.log(shape.chance) for code, shape in SHAPES.items()}


class Term(NamedTuple):
    site: Site
    settings: tuple[float, float]
    size: int  # a column of Space.sizes
    factor: float  # what the shape's basis is multiplied by
    basis: Array  # with variances that sum to the size
    odds: float  # the log posterior odds when it was drawn, less the prior of its site


def site_prior(site: Site, features_in_model: int) -> float:
    """The log chance of a shape. A pair's is shared with the other pairs that the model's features could form."""
    shared = site[1] != site[2] and features_in_model > 3
    return _LOG_CHANCES[site[0]] - (math.log((features_in_model - 1) / 2) if shared else 0.0)


class Space:
    def __init__(self, features: ScreenedFeatures, target: Regressand) -> None:
        self.features = features
        self.target = target
        self.screen = TermScreen(features)
        n, p = len(target.y), len(features)
        self.sizes, by_count = prior.sizes(target.freedom), prior.feature_prior(p, target.freedom)
        self.most_features = len(by_count) - 1
        self.feature_prior = [*by_count, -math.inf, -math.inf]
        self.scales: dict[int, Array] = {}
        self._cached: set[int] = set()
        self._slots = np.zeros(p, np.intp)
        self._axes = np.empty((min(p, _CACHED_AXES), AXIS_ROWS, n))
        self._cuts = np.empty((len(self._axes), n))
        self._cut_counts = np.zeros(len(self._axes), np.intp)
        self._bases = np.empty((_BASIS_ROWS, n))
        self._table = np.empty((_BASIS_ROWS, candidates.COLUMNS))
        self._odds = np.empty((_BASIS_ROWS, self.sizes.shape[1]))
        self._scratch = np.empty((max(shape.width for shape in SHAPES.values()) + 2,) * 2)
        self._current = np.full((2, 2), np.nan)

    def _cache_axes(self, wanted: set[int]) -> None:
        if len(wanted - self._cached) + len(self._cached) > len(self._axes):
            self._cached = set()
        new = sorted(wanted - self._cached)
        Z = self.features.matrix.standardised(self.features.columns[new])
        for j, z, ordered in zip(new, Z, np.sort(Z, axis=1)):
            self._slots[j] = slot = len(self._cached)
            self._cached.add(j)
            self.scales[j] = scale = np.empty(6)
            self._cut_counts[slot] = fit_scale(ordered, normal_scores(len(z)), scale, self._cuts[slot])
            fill_axis(z, scale, self._axes[slot])

    def draw(
        self, fit: TermsFit, sites: list[Site], priors: list[float], leaving: Term | None, rng: np.random.Generator
    ) -> Term | None:
        """One of the terms at these sites, or none, in proportion to its posterior odds. A leaving term's is first."""
        _, first, second = zip(*sites)
        if not (wanted := {*first, *second}) <= self._cached:
            self._cache_axes(wanted)
        self._current[0] = np.nan if leaving is None else leaving.settings
        count, rows = candidates.write_candidates(
            np.array(sites),
            self._slots,
            self._axes,
            self._cuts,
            self._cut_counts,
            self._current,
            rng.random(),
            fit.gradient,
            self._scratch,
            self._table,
            self._bases,
        )
        row, size = draw_candidate(
            self._table[:count],
            np.array(priors),
            self._bases,
            fit.overlaps(self._bases[:rows]),
            fit.background.weights,
            fit.gradient,
            fit.squares,
            fit.background.target.freedom,
            self.sizes,
            rng.random(),
            self._scratch,
            self._odds,
        )
        if row < 0:
            return None
        site, start, width, *settings, variance, _ = self._table[row].tolist()
        factor = math.sqrt(self.sizes[0, size] / variance)
        basis = factor * self._bases[int(start) : int(start + width)]
        return Term(sites[int(site)], tuple(settings), size, factor, basis, self._odds[row, size] - priors[int(site)])
