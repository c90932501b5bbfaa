"""A Gibbs-style search over models. Each step takes one term out, or none, and draws a replacement, or none.

Candidates are scored exactly, but only those that the screen nominates, so the chain is not an exact sampler:
the error rate of its selections is measured, not derived.
"""

import math
import random
from collections.abc import Iterable, Sequence
from itertools import accumulate, combinations

import numpy as np

from widefit._core.arrays import Array
from widefit.models.additive.likelihood import Background, DensePart, TermsFit, dense_log_likelihoods
from widefit.models.additive.noise import Noise, draw_noise, pick
from widefit.models.additive.prior import STRENGTH_PRIOR, STRENGTHS
from widefit.models.additive.screening import Pair
from widefit.models.additive.shapes import BENT_PRODUCT, LINE, PRODUCT, SHAPES
from widefit.models.additive.space import Site, Space, Term, site_prior

_SHRINKAGES = 1.5 ** np.arange(-4, 3)
_STRONG = 8.0  # log odds beyond which a term is seldom worth screening for a rival
_CURVES = [code for code, shape in SHAPES.items() if shape.kind in ("curve", "step")]
_SURFACES = [code for code, shape in SHAPES.items() if shape.kind == "interaction" and code > BENT_PRODUCT]


def _pair_sites(pairs: Iterable[Pair], codes: Sequence[int] = (PRODUCT, BENT_PRODUCT)) -> list[Site]:
    sites = [(code, a, b) for a, b in pairs for code in codes]
    return sites + [(code, b, a) for code, a, b in sites if SHAPES[code].ordered]


def features_of(terms: Iterable[Term]) -> set[int]:
    return {j for term in terms for j in term.site[1:]}


class Chain:
    """`eagerness` is added to the log odds of a term that brings a new feature."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space = space
        self.rng = rng
        self._random = random.Random(int(rng.integers(2**62)))  # Far quicker than NumPy on short lists.
        self.noise = Noise(np.ones(len(space.target.y)), 0, 0.0)
        self.background = Background(space.target, self.noise.inflation, DensePart())
        self.terms: list[Term] = []
        self._solved: list[Array] = []  # background.solve of each term's basis
        self._fit: TermsFit | None = None
        self.eagerness = 0.0
        self.steps = 0

    def _stacked(self, parts: list[Array]) -> Array:
        return np.concatenate(parts) if parts else np.zeros((0, len(self.background.y)))

    @property
    def fit(self) -> TermsFit:
        if self._fit is None:
            bases = self._stacked([term.basis for term in self.terms])
            self._fit = TermsFit(self.background, bases, self._stacked(self._solved))
        return self._fit

    def _use(self, background: Background) -> None:
        self.background = background
        bases = self._stacked([term.basis for term in self.terms])
        solved = background.solve(bases)
        ends = list(accumulate(len(term.basis) for term in self.terms))
        self._solved = [solved[start:stop] for start, stop in zip([0, *ends], ends)]
        self._fit = None

    def _set_background(self, dense: DensePart) -> None:
        if dense != self.background.dense or not np.array_equal(self.noise.inflation, self.background.inflation):
            self._use(Background(self.space.target, self.noise.inflation, dense))

    def log_posterior(self) -> float:
        count = len(features_of(self.terms))
        prior = self.space.feature_prior[count] + self.noise.log_prior
        prior += STRENGTH_PRIOR[STRENGTHS.searchsorted(self.background.dense.strength)]
        for term in self.terms:  # The 1 stands for the neighbouring sizes and settings, which would do as well.
            prior += site_prior(term.site, count) - math.log(SHAPES[term.site[0]].settings)
            prior += self.space.sizes[1, term.size] + 1
        return self.fit.log_likelihood + prior

    def _prior(self, site: Site, used: set[int]) -> float:
        _, a, b = site
        count = len(used) + (a not in used) + (b != a and b not in used)
        entry = self.space.feature_prior[count] - self.space.feature_prior[len(used)]
        return entry + site_prior(site, count) + (self.eagerness if count > len(used) else 0.0)

    def _draw_term(self, sites: list[Site], used: set[int], leaving: Term | None = None) -> bool:
        taken = {term.site for term in self.terms if SHAPES[term.site[0]].settings == 1}
        sites = [site for site in dict.fromkeys(sites) if site not in taken]
        self.steps += 1
        if not sites:
            return False
        term = self.space.draw(self.fit, sites, [self._prior(site, used) for site in sites], leaving, self.rng)
        if term is not None:
            self.terms.append(term)
            self._solved.append(self.background.solve(term.basis))
            self._fit = None
        return term is not None

    def _some[T](self, items: Sequence[T], count: int) -> Sequence[T]:
        return items if len(items) <= count else self._random.sample(items, count)

    def _single_sites(self, features: Iterable[int], curves: int) -> list[Site]:
        return [(code, j, j) for j in features for code in (LINE, *self._random.choices(_CURVES, k=curves))]

    def _revisit(self, term: Term) -> None:
        at = next(k for k, other in enumerate(self.terms) if other is term)
        del self.terms[at], self._solved[at]
        self._fit = None
        _, a, b = term.site
        sites = [term.site, *(self._single_sites([a], 4) if a == b else self._single_sites([a, b], 1))]
        if a != b:
            sites += _pair_sites([(min(a, b), max(a, b))], [PRODUCT, *self._some([BENT_PRODUCT, *_SURFACES], 2)])
        used = features_of(self.terms)
        if not used >= {a, b} and (term.odds + self._prior(term.site, used) < _STRONG or self._random.random() < 0.25):
            sites += self.space.screen.singles(self.fit.gradient, 4)[0]
        self._draw_term(sites, used, term)

    def _interaction_sites(self, used: list[int]) -> list[Site]:
        gradient, screen = self.fit.gradient, self.space.screen
        anchored = screen.partners(gradient, used, 4)
        inner = self._some(list(combinations(used, 2)), 10)
        sites = _pair_sites([*screen.pairs(gradient, 4), *anchored, *inner])
        linked = sorted({(min(a, b), max(a, b)) for _, a, b in (term.site for term in self.terms) if a != b})
        for pairs in (linked, inner, anchored[:2]):
            sites += _pair_sites(self._some(pairs, 1), self._some(_SURFACES, 2))
        return sites

    def _birth(self) -> bool:
        used = features_of(self.terms)
        sites, obvious = self.space.screen.singles(self.fit.gradient, 6)
        if not obvious:
            sites += self._single_sites(self._some(sorted(used), 6), 2) + self._interaction_sites(sorted(used))
        return self._draw_term(sites, used)

    def rescale(self) -> None:
        """Sizes are relative to the noise, so when it falls they must all rise together."""
        if not self.terms:
            return
        shift, top = self._random.choice((-1, 1, 1)), self.space.sizes.shape[1] - 1
        before, kept = self.log_posterior(), (self.terms, self._solved, self._fit)
        sizes = [min(max(term.size + shift, 0), top) for term in self.terms]
        ratios = [2.0 ** (size - term.size) for size, term in zip(sizes, self.terms)]
        self._solved = [solved * ratio for solved, ratio in zip(self._solved, ratios)]
        self.terms = [
            Term(term.site, term.settings, size, term.factor * ratio, term.basis * ratio, term.odds)
            for term, size, ratio in zip(self.terms, sizes, ratios)
        ]
        self._fit = None
        if self.log_posterior() - before < self.rng.logistic():
            self.terms, self._solved, self._fit = kept

    def _draw_dense(self, anywhere: bool) -> DensePart:
        """The inflated part of each row's noise is drawn and taken out, so that K's one eigendecomposition serves."""
        target, fit = self.space.target, self.fit
        extra = (self.background.inflation - 1) / target.power
        spread = np.sqrt(fit.noise * np.maximum(extra - extra**2 * fit.precisions, 0))
        y = self.background.y - extra * fit.gradient + spread * self.rng.standard_normal(len(extra))
        now = int(STRENGTHS.searchsorted(self.background.dense.strength))
        near = {0, *range(max(now - 2, 0), min(now + 3, len(STRENGTHS))), self._random.randrange(len(STRENGTHS))}
        levels = np.arange(len(STRENGTHS)) if anywhere else np.array(sorted(near))
        variances = np.concatenate(STRENGTHS[levels, None] * target.spectra[:, None])
        odds = dense_log_likelihoods(target, y, fit.bases, variances).reshape(-1, len(levels))
        kernel, k = pick(odds + STRENGTH_PRIOR[levels], self.rng)
        return DensePart(int(kernel), float(STRENGTHS[levels[k]])) if k else DensePart()

    def update_dense(self, anywhere: bool = False) -> None:
        self._set_background(self._draw_dense(anywhere))

    def update_noise(self, shrinkages: Array = _SHRINKAGES) -> None:
        self.noise = draw_noise(self.fit, self.rng, shrinkages)
        self._set_background(self.background.dense)

    def sweep(self, births: int) -> None:
        """Revisit every term, then add new ones until a draw adds none."""
        for term in self._random.sample(self.terms, len(self.terms)):
            self._revisit(term)
        for _ in range(births):
            if len(self.terms) >= 2 * self.space.most_features or not self._birth():
                break

    def sweep_without(self, rows: Array, births: int) -> Array:
        """Sweep as if some rows did not exist, and return the errors with which the result predicts them."""
        whole = self.background
        self._use(whole.without(rows))
        self.sweep(births)
        errors = self.fit.gradient[rows] / self.background.weights[rows]
        self._use(whole)
        return errors
