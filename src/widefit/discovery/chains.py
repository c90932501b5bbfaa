"""A few chains of the sampler, which carry their models from one pool of terms to the next."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.discovery.gibbs import PROPOSALS, Scratch, TermPool, sweep
from widefit.discovery.nuisance import Nuisance, Products
from widefit.discovery.prior import (
    HIDDEN_NOISE,
    KIND_WEIGHTS,
    LARGEST_HIDDEN_SLAB,
    LARGEST_SLAB,
    NOISE_FLOOR,
    NOISE_FREEDOM,
    Prior,
    slab_prior,
)
from widefit.discovery.targets import LatentResponse
from widefit.discovery.terms import KIND_OF, OUTLIER, SHAPES, Shortlist, parts_of

CHAINS = 4
_MOST_SLOTS = 64
_SWEEPS_A_RESPONSE = 2  # between two draws of a response that is not seen
_RIDGES = np.array([1 / shape.variance if shape.variance else 0.0 for shape in SHAPES])


class Draws(NamedTuple):
    """Sampled models. `slots` is draws x slots of places in `keys`, or -1. The draws take the chains in turn."""

    keys: Array
    slots: Array
    backgrounds: Array

    def followed_by(self, later: Draws) -> Draws:
        """Both runs, on one pool, without the first tenth of this one."""
        start = len(self.slots) // (10 * CHAINS) * CHAINS
        return Draws(self.keys, *(np.concatenate([own[start:], more]) for own, more in zip(self[1:], later[1:])))


class Chains:
    """The state of every chain: its setting, its slab, the keys in its slots, and its draw of the response."""

    def __init__(self, nuisance: Nuisance, response: LatentResponse, prior: Prior, rng: np.random.Generator) -> None:
        self.nuisance = nuisance
        self.response = response
        self.prior = prior
        self.rng = rng
        rows = len(nuisance.root)
        # Bounds cannot show that the noise is tiny, and a larger slab would only slow the chains down.
        self.slabs, self.slab_priors = slab_prior(rows, LARGEST_SLAB if response.exact else LARGEST_HIDDEN_SLAB)
        self.noise_prior = NOISE_FLOOR * rows if response.exact else HIDDEN_NOISE * NOISE_FREEDOM
        self.values = np.tile(response.start() * nuisance.root, (CHAINS, 1))
        self.held = np.full((CHAINS, int(np.clip(nuisance.freedom // 4, 1, _MOST_SLOTS))), -1)
        self.settings = np.arange(CHAINS) * len(nuisance.settings) // CHAINS
        self.slab_places = np.full(CHAINS, np.searchsorted(self.slabs, 0.2))
        self.fit = -np.inf

    def ridges(self, keys: Array, chain: int) -> Array:
        """The noise variance over each term's slab."""
        own = _RIDGES[parts_of(keys)[0]]
        return np.where(own > 0, own, 1 / self.slabs[self.slab_places[chain]])

    def weighted(self, terms: Array, keys: Array) -> Array:
        """Terms as the nuisance takes them. An outlier shifts its row by a multiple of that row's own noise."""
        terms *= self.nuisance.root.astype(terms.dtype)
        shapes, rows, _ = parts_of(keys)
        outliers = np.flatnonzero(KIND_OF[shapes] == OUTLIER)
        terms[outliers] = 0
        terms[outliers, rows[outliers]] = 1
        return terms

    def _gap_inflations(self, shortlist: Shortlist, keys: Array) -> Array:
        """How much more the response varies on the rows where each term is observed, if it does.

        Where gaps fall on middling targets, chance products with the rest are larger by this much.
        """
        inflations = np.ones(len(keys))
        if not shortlist.has_gaps:
            return inflations
        observed = ~np.isnan(shortlist.raw(keys))
        broken = ~observed.all(axis=1)
        left = self.nuisance.precision_times(0, self.response.start() * self.nuisance.root)
        observed = observed[broken] / np.maximum(observed[broken].sum(axis=1, keepdims=True), 1)
        inflations[broken] = (observed @ left**2 - (observed @ left) ** 2) / max(left.var(), 1e-300)
        return np.maximum(inflations, 1)

    def _pool(self, shortlist: Shortlist, keys: Array, products: Products) -> TermPool:
        shapes = parts_of(keys)[0]
        gram = products.of(products.terms)[0]
        np.einsum("sii->si", gram)[:] *= self._gap_inflations(shortlist, keys)
        features = np.unique(np.r_[-1, *self.prior.features(keys)], return_inverse=True)[1].astype(np.uint32)
        first, second = features[1:].reshape(2, -1)
        return TermPool(
            gram,
            np.array([setting.log_weight for setting in self.nuisance.settings]),
            self.slabs,
            self.slab_priors,
            self.prior.odds(keys),
            KIND_OF[shapes].astype(np.uint32),
            KIND_WEIGHTS,
            first,
            second,
            self.prior.new_feature_odds,
            _RIDGES[shapes],
            float(self.nuisance.freedom),
            self.noise_prior,
        )

    def _signal(self, work: Scratch, slots: Array, terms: Array, noise: float) -> Array:
        """The sum of the members, with coefficients drawn from their posterior."""
        filled = np.flatnonzero(slots >= 0)
        spread = np.linalg.cholesky(noise * work.inverse[filled][:, filled])
        return (work.coefficients[filled] + spread @ self.rng.standard_normal(len(filled))) @ terms[slots[filled]]

    def _redraw_response(self, signals: Array, noises: Array) -> None:
        """Split what the terms leave into nuisance and noise, by correcting a draw of both, and redraw the noise."""
        deviations = np.sqrt(noises)[:, None]
        errors = deviations * self.rng.standard_normal(signals.shape)
        left = self.values - signals - errors - deviations * self.nuisance.prior_draws(self.settings, self.rng)
        errors += [self.nuisance.precision_times(int(k), row) for k, row in zip(self.settings, left)]
        self.values = self.response.draw(self.values - errors, deviations, self.rng)

    def run(self, shortlist: Shortlist, keys: Array, sweeps: int) -> Draws:
        """Continue on a sorted pool that holds every chain's terms."""
        terms = self.weighted(shortlist.terms(keys).astype(np.float64), keys)
        products = Products(self.nuisance, terms)
        pool = self._pool(shortlist, keys, products)
        slots = np.where(self.held < 0, -1, np.searchsorted(keys, self.held))
        states = np.column_stack([self.settings, self.slab_places, slots])
        work = Scratch.of(slots.shape[1], len(keys))
        stride = sweeps if self.response.exact else _SWEEPS_A_RESPONSE
        kept = np.empty((sweeps // stride, CHAINS, stride, states.shape[1]), dtype=np.int64)
        signals = np.empty_like(self.values)
        noises, fits = np.empty((2, CHAINS))
        for part in kept:
            gradients, totals = (np.swapaxes(values, 0, 1).copy() for values in products.of(self.values))
            uniforms = self.rng.random((CHAINS, stride, slots.shape[1] + 2 * PROPOSALS + 2))
            gammas = self.rng.standard_gamma((pool.freedom + NOISE_FREEDOM) / 2, (CHAINS, stride))
            for k, state in enumerate(states):
                noises[k], fits[k] = sweep(pool, work, gradients[k], totals[k], state, uniforms[k], gammas[k], part[k])
                if not self.response.exact:
                    signals[k] = self._signal(work, state[2:], terms, noises[k])
            self.settings = states[:, 0]
            if not self.response.exact:
                self._redraw_response(signals, noises)
        self.slab_places = states[:, 1]
        self.held = np.where(states[:, 2:] < 0, -1, keys[states[:, 2:]])
        self.fit = fits.mean() + self._log_prior(keys, kept[-1, :, max(stride - 2, 0), 2:]) + self.response.log_jacobian
        draws = kept.swapaxes(1, 2).reshape(-1, states.shape[1])
        backgrounds = np.array([setting.background for setting in self.nuisance.settings])
        return Draws(keys, draws[:, 2:], backgrounds[draws[:, 0]])

    def _log_prior(self, keys: Array, slots: Array) -> float:
        """Roughly, and as a mean over the chains."""
        return float(self.prior.typical_log_odds(keys[slots[slots >= 0]])[0].sum() / len(slots))
