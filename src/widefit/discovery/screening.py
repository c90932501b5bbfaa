"""Choosing the pool: the terms that could take a free slot, or a member's place, in any chain's current model."""

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.discovery.chains import CHAINS, Chains
from widefit.discovery.samples import AnalysisRows
from widefit.discovery.terms import (
    BOWL,
    KIND_OF,
    OUTLIER,
    PLAIN,
    PLAIN_PRODUCT,
    RANK_PRODUCT,
    SHAPES,
    Shortlist,
    completed,
    keys_of,
    parts_of,
    standard_scores,
)
from widefit.matrix.scaling import centred, spreads

_BATCH_CELLS, _SMALLEST_BATCH = 2**20, 64
_PAIR_PRODUCTS = 2e9  # the multiplications that the search over all pairs may take
# In a larger table, only so many times the columns that are wanted are scored. A curve with no slope is then missed.
_CELLS_SCORED, _PLAUSIBLE = 2**27, 5
_PAIRS_KEPT = 300
_SUBSTITUTES = 150
_MOST_OUTLIERS = 40
# In deviations, plus a tenth of the shift's own. No shift would be drawn for a row that is missed by less.
_LEAST_MISS = 2.0
LEAST_CORRELATION = 0.5  # between a feature and its stand-ins; a looser set would name no one thing


def best(scores: Array, count: int) -> Array:
    """The places of the highest scores, in no order."""
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))


def batches(count: int, samples: AnalysisRows) -> list[slice]:
    """Runs of terms to score at once. Each call reads all of the nuisance, so they are longer than a block."""
    step = max(_BATCH_CELLS // samples.X.shape[0], _SMALLEST_BATCH)
    return [slice(start, start + step) for start in range(0, count, step)]


class TermScorer:
    """Scores terms against the chains' models, all under the setting that most chains have."""

    def __init__(self, chains: Chains, shortlist: Shortlist) -> None:
        self.chains = chains
        self.setting = int(np.bincount(chains.settings).argmax())
        keys = np.unique(chains.held[chains.held >= 0])
        self.members = keys
        self.present = np.zeros(shortlist.samples.features + 1, dtype=bool)  # The last place stands for no feature.
        self.present[np.concatenate(chains.prior.features(keys))] = True
        self.present[-1] = False
        vectors = np.vstack([chains.weighted(shortlist.terms(keys).astype(np.float64), keys), chains.values])
        weighted = chains.nuisance.precision_times(self.setting, vectors)
        self.unexplained = chains.nuisance.precision_times(0, chains.values)
        gram = weighted @ vectors.T
        # A strong background leaves so little of each term that single precision would lose it.
        self.type = np.float32 if chains.nuisance.settings[self.setting].background < 100 else np.float64
        log_odds = chains.prior.typical_log_odds(keys, self.present)[0]
        self.models: list[tuple[Array, ...]] = []
        self.residuals = np.empty_like(chains.values)
        for chain in range(CHAINS):
            own = np.flatnonzero(np.isin(keys, chains.held[chain]))
            target = len(keys) + chain
            ridges = chains.ridges(keys[own], chain)
            inverse = np.linalg.inv(gram[np.ix_(own, own)] + np.diag(ridges))
            coefficients = inverse @ gram[own, target]
            left = max(gram[target, target] - coefficients @ gram[own, target], 0) + chains.noise_prior
            noise = left / chains.nuisance.freedom
            self.residuals[chain] = (weighted[target] - coefficients @ weighted[own]) / np.sqrt(noise)
            pivots = 1 / inverse.diagonal()
            incumbents = coefficients**2 * pivots / (2 * noise) + np.log(ridges / pivots) / 2 + log_odds[own]
            parts = (inverse, coefficients / np.sqrt(noise), pivots, np.logaddexp(incumbents, 0))
            self.models.append((own, *(part.astype(self.type) for part in parts)))
        self.probes = np.vstack([weighted[: len(keys)], self.residuals]).astype(self.type)

    def scores(self, terms: Array, keys: Array) -> Array:
        """The highest log odds of each term against what a slot holds now, or against its being empty."""
        chains = self.chains
        terms = terms.astype(self.type, copy=False)
        rounding = max(30 * float(np.finfo(self.type).eps), 1e-12) * terms.shape[1]
        if np.ptp(chains.nuisance.root):
            terms = terms * chains.nuisance.root.astype(self.type)
        norms = chains.nuisance.norms(self.setting, terms)
        products = self.probes @ terms.T
        additions, exchanges = np.full((2, len(keys)), -np.inf, dtype=self.type)
        for chain, (own, inverse, coefficients, pivots, incumbents) in enumerate(self.models):
            ridge = float(1 / chains.slabs[chains.slab_places[chain]])
            slopes = inverse @ products[own]
            pivot = np.maximum(norms - (slopes * products[own]).sum(axis=0), rounding) + ridge
            gradient = products[len(self.members) + chain]
            np.maximum(additions, gradient**2 / pivot + np.log(ridge / pivot), out=additions)
            freed = pivot + slopes**2 * pivots[:, None]
            swaps = (gradient + slopes * (coefficients * pivots)[:, None]) ** 2 / freed + np.log(ridge / freed)
            np.maximum(exchanges, (swaps - 2 * incumbents[:, None]).max(axis=0, initial=-np.inf), out=exchanges)
        log_odds, familiarity = chains.prior.typical_log_odds(keys, self.present)
        # A member's own features are no head start for the term that would take its place.
        scores = np.maximum(additions / 2 + familiarity, exchanges / 2) + log_odds
        scores[norms <= rounding] = -np.inf  # The covariates leave nothing of these.
        return scores

    def residual(self) -> Array:
        """What the models leave, as a mean over the chains, to multiply with terms that are not weighted."""
        return (self.residuals.mean(axis=0) * self.chains.nuisance.root).astype(np.float32)

    def outliers(self) -> Array:
        """The keys of shifts for the rows that the models miss by most, or would miss if no term made up for them."""
        misses = np.abs(np.vstack([self.residuals, self.unexplained]))
        misses = (misses / np.maximum(np.quantile(misses, 0.68, axis=1, keepdims=True), 1e-9)).max(axis=0)
        rows = best(misses, _MOST_OUTLIERS)
        return np.concatenate(
            [
                keys_of(place, rows[misses[rows] > _LEAST_MISS + np.sqrt(SHAPES[place].variance) / 10])
                for place in np.flatnonzero(KIND_OF == OUTLIER).tolist()
            ]
        )


def _plausible_columns(samples: AnalysisRows, scorer: TermScorer, count: int) -> Array:
    """Those whose line follows a chain's residuals most closely, and those that could stand in for a model's member."""
    probes = samples.on_table_rows(centred(scorer.probes * scorer.chains.nuisance.root)).astype(np.float32)
    probes /= spreads(probes)
    X, space = samples.mean_filled, np.empty((_SMALLEST_BATCH, len(probes.T)), np.float32)
    parts = blocks(X.shape[1], len(space))
    likeness = np.abs(np.concatenate([X.standard_singles(part, space) @ probes.T for part in parts]))
    of_members, of_residuals = likeness[:, :-CHAINS].max(axis=1, initial=0), likeness[:, -CHAINS:].max(axis=1)
    return np.union1d(best(of_members, count), best(of_residuals, count))


def promising_columns(samples: AnalysisRows, scorer: TermScorer, count: int) -> tuple[Array, Array]:
    """One pass over all of X, for the columns whose line or bowl scores best, and for those that may be in a pair."""
    columns = np.arange(len(samples.sources))
    if len(columns) * len(samples.y) > _CELLS_SCORED:
        columns = _plausible_columns(samples, scorer, _PLAUSIBLE * count)
    scores, variance_trend = np.empty((2, len(columns)))
    spread = centred(scorer.residual() ** 2)
    for batch in batches(len(columns), samples):
        run = columns[batch]
        lines, bowls = np.empty((2, len(run), len(samples.y)), dtype=np.float32)
        for block in samples.blocks(np.arange(len(run))):
            values = standard_scores(samples.read(run[block]))
            lines[block], bowls[block] = (completed(SHAPES[k].values(values, values), samples) for k in (PLAIN, BOWL))
        scores[batch] = np.maximum(scorer.scores(lines, keys_of(PLAIN, run)), scorer.scores(bowls, keys_of(BOWL, run)))
        variance_trend[batch] = bowls @ spread
    return columns[best(scores, count)], columns[best(variance_trend, count)]


def _strongest_products(left: Array, right: Array, count: int) -> tuple[Array, Array, Array]:
    """The largest absolute inner products, at most one for each column of `right`, with their two places."""
    products = left @ right.T
    np.abs(products, out=products)
    tops = products.max(axis=0)
    second = best(tops, count)
    return tops[second], products[:, second].argmax(axis=0), second


def pair_keys(shortlist: Shortlist, scorer: TermScorer, leading: Array, *, all_pairs: bool) -> Array:
    """Products that follow the residual: of a leading column with any other and, if asked, of any two columns.

    Where all pairs are too many, those columns are paired whose spread goes with the residual's, as a product's does.
    """
    residual = scorer.residual()
    ranks = shortlist.ranked
    at = np.searchsorted(shortlist.columns, leading)
    _, first, second = _strongest_products(ranks[at] * residual, ranks, _PAIRS_KEPT)
    pairs = np.array([at[first], second])
    if all_pairs:
        variance_trend = ranks**2 @ centred(residual**2)
        chosen = best(variance_trend, int(np.sqrt(2 * _PAIR_PRODUCTS / len(residual))))
        ranks = ranks[chosen]
        found = []
        for start in range(0, len(chosen), 256):
            tops, first, second = _strongest_products(ranks[start : start + 256] * residual, ranks[start:], _PAIRS_KEPT)
            found.append((tops, chosen[start + first], chosen[start + second]))
        tops, first, second = (np.concatenate(values) for values in zip(*found))
        pairs = np.hstack([pairs, np.array([first, second])[:, best(tops, _PAIRS_KEPT)]])
    columns = shortlist.columns[pairs]
    columns = columns[:, np.not_equal(*shortlist.samples.sources[columns])]
    return np.concatenate([keys_of(shape, *columns) for shape in (RANK_PRODUCT, PLAIN_PRODUCT)])


def substitutes(shortlist: Shortlist, keys: Array) -> Array:
    """The same terms, with one column exchanged for any of those most like it."""
    shapes, columns, partners = (part[KIND_OF[parts_of(keys)[0]] != OUTLIER] for part in parts_of(keys))
    ranks = shortlist.ranked
    count = min(_SUBSTITUTES, len(ranks))
    found = []
    for exchanged, kept in ((columns, partners), (partners, columns)):
        likeness = np.abs(ranks[np.searchsorted(shortlist.columns, exchanged)] @ ranks.T) / ranks.shape[1]
        nearest = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
        term, place = np.nonzero(np.take_along_axis(likeness, nearest, axis=1) > LEAST_CORRELATION)
        new = shortlist.columns[nearest[term, place]]
        is_pair = exchanged[term] != kept[term]
        sources = shortlist.samples.sources
        usable = ~is_pair | (sources[new] != sources[kept[term]])
        found.append(keys_of(shapes[term], new, np.where(is_pair, kept[term], new))[usable])
    return np.concatenate(found)


def columns_of(keys: Array) -> Array:
    """The columns of X that some terms use."""
    shapes, columns, partners = parts_of(keys)
    return np.unique(np.array([columns, partners])[:, KIND_OF[shapes] != OUTLIER])
