"""Quick, rough scores of all features and pairs against a residual. They only nominate candidates.

Scanning everything costs far more than a step of a chain. So a scan keeps a shortlist, which serves, rescored, for
every later residual that resembles the scanned one.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from widefit._core.arrays import Array
from widefit._core.jit import kernel, summing_kernel
from widefit._runtime.threads import blocks
from widefit.matrix.base import CELLS_IN_CACHE
from widefit.models.additive.features import BINS, ScreenedFeatures
from widefit.models.additive.shapes import CURVE, HINGE, LINE, PARABOLA, ROUGH_CURVE, STEP, WAVE

Pair = tuple[int, int]
# The cosine between residuals at which a shortlist still serves. Pairs cost far more to scan, so theirs last longer.
_ALIKE = 0.75
_ALIKE_FOR_PARTNERS = 0.65
_ALIKE_FOR_PAIRS = 0.6
_LISTED_FEATURES = 40  # and the root of their number, as more of them then pass any bar by chance
_LISTED_PAIRS = 64
_PAIR_WORK = 2e8  # rows x pairs in the first scan; later ones get less, so that the total is bounded
_LEAST_ANCHORS = 64
# The shapes to try for each of a feature's scores, and roughly what their freedom and prior cost in chi-square.
_SHAPES_OF_SCORE = ((LINE,), (PARABOLA, HINGE), (CURVE, PARABOLA), (ROUGH_CURVE, CURVE), (WAVE,), (STEP,))
_COSTS = np.array([0, 3, 6, 13, 8, 5], np.float32)
_CLOSE = 3.0  # A score this near the feature's best also nominates its shapes.
_SHAPES_OF_MASK = [
    sorted({LINE, *(shape for k, shapes in enumerate(_SHAPES_OF_SCORE) if mask >> k & 1 for shape in shapes)})
    for mask in range(64)
]
_COSINES, _WAVES, _STEPS = 8, 10, 12
_SMOOTH_COSINES = 3


def _probes() -> Array:
    """Functions of the bin that a residual might follow: cosines, then sines and cosines of waves, then steps."""
    place = (np.arange(BINS) + 0.5) / BINS
    angles = (1.5 + 0.5 * np.arange(_WAVES))[:, None] * ndtri(place)
    cosines = np.cos(np.pi * np.arange(1, _COSINES + 1)[:, None] * place)
    steps = place > np.arange(1, _STEPS + 1)[:, None] / _STEPS
    return np.vstack([cosines, np.sin(angles), np.cos(angles), steps]).astype(np.float32)


_PROBES = _probes()
_LEAST_BINS = np.repeat([6, 16, 0], [_SMOOTH_COSINES, _COSINES - _SMOOTH_COSINES + 2 * _WAVES, _STEPS])[:, None]
_LEAST_VARIANCE = 0.3  # less than a probe has if it sets one row apart
_BITS = 2 ** np.arange(len(_COSTS))
_OBVIOUS = 8.0  # how far a chi-square must pass the largest that chance gives
_FEATURES_IN_A_BLOCK = 1024


@kernel
def _sum_by_bin(bins: Array, residual: Array, sums: Array) -> None:
    for first in range(0, len(bins) - 3, 4):  # Four features at a time, so that no sum waits for the last.
        for i in range(len(residual)):
            for j in range(4):
                sums[np.uint64(first + j), bins[np.uint64(first + j), i]] += residual[i]
    for j in range(len(bins) // 4 * 4, len(bins)):
        for i in range(len(residual)):
            sums[j, bins[j, i]] += residual[i]


@summing_kernel
def _combine(line: Array, bend: Array, probed: Array, precisions: Array, scores: Array) -> None:
    """Each feature's chi-square statistics, in the order of _SHAPES_OF_SCORE; `scores` starts as zeros."""
    for j in range(len(line)):
        scores[0, j] = line[j] * line[j]
        scores[1, j] = line[j] * line[j] / 2 + bend[j] * bend[j]
    for k in range(_COSINES):
        for row in range(2 if k < _SMOOTH_COSINES else 3, 4):
            for j in range(len(line)):
                scores[np.uint64(row), j] += probed[k, j] ** 2 * precisions[k, j]
    for k in range(_WAVES + _STEPS):
        one = np.uint64(_COSINES + _WAVES + k)
        other, share, row = (np.uint64(_COSINES + k), np.float32(1), 4) if k < _WAVES else (one, np.float32(0), 5)
        best = scores[row]
        for j in range(len(line)):
            square = probed[one, j] ** 2 * precisions[one, j] + share * probed[other, j] ** 2 * precisions[other, j]
            best[j] = square if square > best[j] else best[j]


class _Block(NamedTuple):
    """What is needed to score some features. `precisions` is probes x features."""

    features: Array
    lines: Array
    bends: Array
    bins: Array
    precisions: Array

    def scores(self, residual: Array) -> Array:
        sums = np.zeros((len(self.bins), BINS), np.float32)
        scores = np.zeros((len(_COSTS), len(self.bins)), np.float32)
        _sum_by_bin(self.bins, residual, sums)
        _combine(self.lines @ residual, self.bends @ residual, _PROBES @ sums.T, self.precisions, scores)
        scores -= _COSTS[:, None]
        return scores


def _precisions(bins: Array) -> Array:
    """Probes x features: what turns the square of a probe's product with a unit residual into a chi-square."""
    n = bins.shape[1]
    counts = np.zeros((len(bins), BINS), np.float32)
    _sum_by_bin(bins, np.ones(n, np.float32), counts)
    variance = _PROBES**2 @ counts.T - (_PROBES @ counts.T) ** 2 / n
    # On a feature with few values the probes repeat each other, and their sum would overstate the evidence.
    usable = (variance > _LEAST_VARIANCE) & (np.count_nonzero(counts, axis=1) >= _LEAST_BINS)
    return n * usable.astype(np.float32) / np.maximum(variance, _LEAST_VARIANCE)


def _highest(scores: Array, count: int) -> Array:
    return np.arange(len(scores)) if count >= len(scores) else np.sort(scores.argpartition(-count)[-count:])


def _unit(residual: Array) -> Array:
    return (residual / (math.sqrt(residual @ residual) or 1.0)).astype(np.float32)


class _Scans:
    """The residuals that have been scanned."""

    def __init__(self, n: int, alike: float) -> None:
        self.residuals = np.zeros((0, n), np.float32)
        self._alike = alike

    def match(self, residual: Array) -> int:
        """The place of the one most like this residual, which is added if none is alike enough."""
        cosines = (self.residuals @ residual).tolist()
        if cosines and (best := max(cosines)) >= self._alike:
            return cosines.index(best)
        self.residuals = np.vstack([self.residuals, residual])
        return len(cosines)


class TermScreen:
    def __init__(self, features: ScreenedFeatures) -> None:
        self._features = features
        self._untied: dict[int, Array] = {}
        every = np.arange(len(features))
        self._blocks = [self._block(every[part], part) for part in blocks(len(features), _FEATURES_IN_A_BLOCK)]
        n = features.bins.shape[1]
        self._scans = _Scans(n, _ALIKE)
        self._shortlists: list[_Block] = []
        self._partner_scans = _Scans(n, _ALIKE_FOR_PARTNERS)
        self._partners: dict[tuple[int, int], list[tuple[float, Pair]]] = {}
        self._pair_scans = _Scans(n, _ALIKE_FOR_PAIRS)
        self._pair_lists: list[tuple[list[Pair], Array]] = []

    def _block(self, which: Array, index: Array | slice) -> _Block:
        """`index` names the same features as `which`; a slice saves the copies."""
        features = self._features
        bins = features.bins[index]
        if not features.has_ties and len(bins) not in self._untied:  # Then all features fill the bins alike.
            self._untied[len(bins)] = _precisions(bins)
        precisions = _precisions(bins) if features.has_ties else self._untied[len(bins)]
        return _Block(which, features.lines[index], features.bends[index], bins, precisions)

    def singles(self, residual: Array, count: int) -> tuple[list[tuple[int, int, int]], bool]:
        """The sites to try on the most promising features, and whether the best is beyond doubt."""
        residual, p = _unit(residual), len(self._features)
        scan = self._scans.match(residual)
        if scan == len(self._shortlists):
            best = np.concatenate([block.scores(residual).max(axis=0) for block in self._blocks])
            listed = _highest(best, _LISTED_FEATURES + math.isqrt(p))
            self._shortlists.append(self._block(listed, listed))
        shortlist = self._shortlists[scan]
        scores = shortlist.scores(residual)
        best = scores.max(axis=0)
        top = _highest(best, count)
        masks = _BITS @ (scores[:, top] >= best[top] - _CLOSE)
        found = zip(shortlist.features[top].tolist(), masks.tolist())
        sites = [(shape, j, j) for j, mask in found for shape in _SHAPES_OF_MASK[mask]]
        return sites, best.max() > 2 * math.log(p) + _OBVIOUS

    def _find_partners(self, anchors: list[int], residual: Array) -> list[list[tuple[float, Pair]]]:
        """For each anchor, the best partner of its score, its sign and its bend: once by score, once by bend."""
        features = self._features
        scores = features.scores[anchors]
        signs = np.tanh(2 * scores)
        forms = np.concatenate([scores, signs - signs.mean(axis=1, keepdims=True), features.bends[anchors]])
        forms /= np.sqrt(np.mean(forms**2, axis=1, keepdims=True)) + np.float32(1e-10)
        forms *= residual
        # Halfway between the plain product and one that is standardised by its own spread.
        forms /= np.sqrt(np.linalg.norm(forms, axis=1, keepdims=True)) + np.float32(1e-10)
        forms -= forms.mean(axis=1, keepdims=True)
        found: list[list[tuple[float, Pair]]] = [[] for _ in anchors]
        rows = np.arange(len(forms))
        for partners, discount in ((features.scores, 1.0), (features.bends, 0.9)):
            products = np.abs(forms @ partners.T)
            products[rows, anchors * 3] = 0
            best = products.argmax(axis=1)
            for row, (a, b, score) in enumerate(zip(anchors * 3, best.tolist(), products[rows, best].tolist())):
                if a != b:
                    found[row % len(anchors)].append((discount * score, (min(a, b), max(a, b))))
        return found

    def partners(self, residual: Array, anchors: list[int], count: int) -> list[Pair]:
        """The most promising pairs that have one of these features."""
        residual = _unit(residual)
        scan = self._partner_scans.match(residual)
        if new := [j for j in anchors if (scan, j) not in self._partners]:
            self._partners.update(zip([(scan, j) for j in new], self._find_partners(new, residual)))
        found = sorted((item for j in anchors for item in self._partners[scan, j]), reverse=True)
        return list(dict.fromkeys(pair for _, pair in found))[:count]

    def _find_pairs(self, residual: Array) -> list[Pair]:
        """If all pairs are too many, one of the two must be an anchor: a feature with whose size the residual's
        spread grows, as it does with either factor of a product."""
        scores = self._features.scores
        p, n = scores.shape
        work = _PAIR_WORK / len(self._pair_scans.residuals) ** 2
        every = n * p * p / 2 <= work or p <= _LEAST_ANCHORS
        most = p if every else max(_LEAST_ANCHORS, int(work / (n * p)))
        anchors = _highest(self._features.bends @ np.abs(residual), most)
        strength, partner = np.zeros(len(anchors), np.float32), np.zeros(len(anchors), np.intp)
        for part in blocks(len(anchors), 128):
            weighted, rows = scores[anchors[part]] * residual, np.arange(part.stop - part.start)
            for start in range(part.start if every else 0, p, step := 2 * CELLS_IN_CACHE // 128):
                products = weighted @ scores[start : start + step].T
                own = (start <= anchors[part]) & (anchors[part] < start + step)
                products[rows[own], anchors[part][own] - start] = 0
                best = np.abs(products, out=products).argmax(axis=1)
                better = products[rows, best] > strength[part]
                strength[part][better] = products[rows, best][better]
                partner[part][better] = start + best[better]
        best = _highest(strength, _LISTED_PAIRS)
        return sorted(
            {(min(a, b), max(a, b)) for a, b in zip(anchors[best].tolist(), partner[best].tolist()) if a != b}
        )

    def pairs(self, residual: Array, count: int) -> list[Pair]:
        """The most promising products of any two features."""
        residual = _unit(residual)
        scan = self._pair_scans.match(residual)
        if scan == len(self._pair_lists):
            pairs = self._find_pairs(residual)
            self._pair_lists.append(
                (pairs, self._features.scores[np.array(pairs, np.intp).reshape(-1, 2)].prod(axis=1))
            )
        pairs, products = self._pair_lists[scan]
        return [pairs[k] for k in _highest(np.abs(products @ residual), count).tolist()]
