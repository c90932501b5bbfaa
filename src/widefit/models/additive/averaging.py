"""Averaging the models that the chains visit, into arrays that predict in the caller's units."""

from collections import Counter

import numpy as np

from widefit._core.arrays import Array
from widefit.models.additive.chain import Chain, features_of
from widefit.models.additive.prior import INFLATIONS, LAWS
from widefit.models.additive.space import Site, Space
from widefit.models.additive.terms import Terms

_DRAWS_OF_A_MODEL = 4
_OUTPUT_MARGIN = 1.5  # how far past their fitted range the terms may go together, in lengths of that range


class Average:
    """Sums over models, on the standardised features and a target that was divided by `unit`."""

    def __init__(self, space: Space, unit: float, rng: np.random.Generator) -> None:
        self.space = space
        self.unit = unit
        self._rng = rng
        self.count = 0
        # For each term, the models that have it, with its coefficients there: their mean and some draws.
        self._terms: dict[tuple[Site, tuple[float, float]], list[tuple[int, Array]]] = {}
        self.on_features = Counter[tuple[int, ...]]()  # the models with a term on exactly these features
        self.inclusions = np.zeros(len(space.features))
        self.dense_models = 0
        self._dense = np.zeros(space.target.spectra.shape[1])  # the dense part's coefficients along its directions
        self.weights = np.zeros(len(space.target.y))
        self._noise: list[tuple[Array, Array]] = []
        self._errors = np.zeros(len(space.target.y))
        self._times_held_out = np.zeros(len(space.target.y))

    def add(self, chain: Chain) -> None:
        fit, background, target = chain.fit, chain.background, self.space.target
        versions, start = fit.coefficients(self._rng, _DRAWS_OF_A_MODEL), 0
        for term in chain.terms:
            own = versions[:, start : (start := start + len(term.basis))] * term.factor
            self._terms.setdefault((term.site, term.settings), []).append((self.count, own))
        self.on_features.update({tuple(sorted({*term.site[1:]})) for term in chain.terms})
        self.inclusions[list(features_of(chain.terms))] += 1
        if strength := background.dense.strength:
            along = target.directions[target.fixed :] @ fit.gradient
            self._dense += strength * target.spectra[background.dense.kernel] * along
            self.dense_models += 1
        # The uncertainty of the dense and fixed parts, at a typical row.
        unknown = np.sort(1 / np.maximum(background.precisions, 1e-12) - 1 / background.weights)[len(target.y) // 2]
        variance = fit.squares / max(target.freedom - 2, 1)
        self._noise.append((variance * (INFLATIONS + max(unknown, 0)), LAWS[chain.noise.law]))
        self.weights += background.weights
        self.count += 1

    def add_errors(self, rows: Array, errors: Array) -> None:
        self._errors[rows] += errors
        self._times_held_out[rows] += 1

    def held_out_errors(self) -> Array:
        """Each row's target less its mean prediction by the models that were drawn without it."""
        return self.unit * self._errors / np.where(self._times_held_out > 0, self._times_held_out, np.nan)

    def noise(self) -> tuple[Array, Array]:
        """The variances that a new row's error may have, and their chances."""
        variances, chances = map(np.array, zip(*self._noise))
        return variances * self.unit**2, chances / self.count

    def _slopes(self) -> Array:
        """The shortest slopes that give the dense part's fitted values."""
        features, target = self.space.features, self.space.target
        slopes = np.zeros(len(features.mean))
        if self.dense_models:
            dual = (self._dense / target.spectra[0]) @ target.directions[target.fixed :] * target.power
            slopes[features.columns] = features.products(dual) / features.deviation[features.columns]
        return slopes * (self.unit / (len(features) * self.count))

    def record(self) -> Terms:
        """The terms and the dense part, without the intercept and the covariates."""
        features = self.space.features
        used = sorted({j for site, _ in self._terms for j in site[1:]})
        columns = features.columns[used]
        ends = np.cumsum([0, *(models[0][1].shape[1] for models in self._terms.values())]).tolist()
        layout = []
        versions = np.zeros((self.count, 1 + _DRAWS_OF_A_MODEL, ends[-1]))
        for (((shape, a, b), _), models), start, stop in zip(self._terms.items(), ends, ends[1:]):
            layout.append([shape, used.index(a), used.index(b), start, stop])
            for model, own in models:
                versions[model, :, start:stop] += own
        scales = np.reshape([self.space.scales[j] for j in used], (-1, 6))
        terms = Terms.linear(features.matrix.range, self._slopes())._replace(
            columns=columns,
            scales=np.column_stack([features.mean[columns], features.deviation[columns], scales]),
            layout=np.array(layout, dtype=np.int64).reshape(-1, 5),
            settings=np.reshape([settings for _, settings in self._terms], (-1, 2)),
            centres=np.zeros(ends[-1]),
            coefficients=self.unit * np.vstack([versions[:, 0].mean(axis=0), *versions[:, 1:]]),
        )
        bases = terms.bases(features.matrix.dense(columns), slice(None))[0]
        fitted = terms.coefficients[0] @ bases
        margin = _OUTPUT_MARGIN * np.ptp(fitted)
        limits = np.array([fitted.min() - margin, fitted.max() + margin]) - fitted.mean()
        return terms._replace(centres=bases.mean(axis=1), limits=limits)
