"""The terms that a model may hold. Each is one standardised column, named by a key of shape, column and partner."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.discovery.samples import AnalysisRows, membership
from widefit.matrix import as_matrix
from widefit.matrix.ranks import ranks_of
from widefit.matrix.scaling import centred, spreads, standardised

KINDS = ("line", "curve", "step", "interaction", "outlier")
LINE, CURVE, STEP, INTERACTION, OUTLIER = range(len(KINDS))
_BITS = 28
_FILLING_ROUNDS = 6  # The error of a filled gap falls each round by about the share of cells that are missing.


class TermShape(NamedTuple):
    kind: int
    share: float  # of the prior of its kind
    values: Callable[[Array, Array], Array]  # from standard scores and ranks; for an interaction, each factor
    screened: bool = False  # tried on every feature, and not only on promising ones
    variance: float = 0.0  # of an outlier's shift, over that of the noise


def _step(cut: float, scores: Array, ranks: Array) -> Array:
    return (ranks > cut) + 0 * ranks


def _hinge(knot: float, side: int, scores: Array, ranks: Array) -> Array:
    return side * np.maximum(side * (scores - knot), 0)


def _plain(scores: Array, ranks: Array) -> Array:
    return scores


def _ranked(scores: Array, ranks: Array) -> Array:
    return ranks


# Ranks run from -1/2 to 1/2.
SHAPES = [
    TermShape(LINE, 1.0, _plain, screened=True),
    TermShape(CURVE, 0.15, lambda scores, ranks: np.minimum(scores**2, 9)),
    TermShape(INTERACTION, 0.5, _ranked),
    TermShape(INTERACTION, 0.5, _plain),
    TermShape(CURVE, 0.25, _ranked, screened=True),
    TermShape(CURVE, 0.2, lambda scores, ranks: np.abs(ranks), screened=True),
    TermShape(CURVE, 0.1, lambda scores, ranks: ranks**2),
    TermShape(CURVE, 0.05, lambda scores, ranks: scores**2),
    TermShape(CURVE, 0.05, lambda scores, ranks: -np.sin(3 * np.pi * ranks)),
    *(TermShape(CURVE, 0.2 / 6, partial(_hinge, knot, side)) for knot in (-0.7, 0.0, 0.7) for side in (-1, 1)),
    TermShape(STEP, 0.2, partial(_step, 0.0), screened=True),
    *(TermShape(STEP, 0.1, partial(_step, cut / 10), screened=abs(cut) == 3) for cut in (-4, -3, -2, -1, 1, 2, 3, 4)),
    *(
        TermShape(OUTLIER, share, _plain, variance=variance)
        for share, variance in ((0.7, 12.0), (0.25, 300.0), (0.05, 1e5))
    ),
]
PLAIN, BOWL, RANK_PRODUCT, PLAIN_PRODUCT = range(4)
KIND_OF = np.array([shape.kind for shape in SHAPES])


def keys_of(shape: Array | int, column: Array, partner: Array | None = None) -> Array:
    """A term on one column is its own partner. An outlier's column is its row."""
    partner = column if partner is None else partner
    low = np.minimum(column, partner).astype(np.int64)
    high = np.maximum(column, partner).astype(np.int64)
    return ((np.asarray(shape, dtype=np.int64) << 2 * _BITS) | (low << _BITS) | high).ravel()


def parts_of(keys: Array) -> tuple[Array, Array, Array]:
    """The shapes, columns and partners."""
    return keys >> 2 * _BITS, (keys >> _BITS) % 2**_BITS, keys % 2**_BITS


def standard_scores(values: Array) -> Array:
    """In single precision, with the gaps kept."""
    scores = standardised(values)
    scores[np.isnan(values)] = np.nan
    return scores.astype(np.float32)


def _ranks(scores: Array) -> tuple[Array, Array]:
    """Mean ranks of each row's observed values, from -1/2 to 1/2, and how many distinct values it has."""
    gaps = np.isnan(scores)
    missing = np.count_nonzero(gaps, axis=1)
    last = np.where(gaps, np.finfo(np.float32).max / 4, scores)
    places, doubled = ranks_of(as_matrix(last.T)).places(slice(None))
    ranks = (doubled / 2 + 1).astype(np.float32) / (scores.shape[1] + 1 - missing).astype(np.float32)[:, None]
    ranks[gaps] = np.nan
    return ranks - 0.5, np.count_nonzero(2 * places == doubled & ~np.uint32(1), axis=1) - (missing > 0)


def filled(values: Array, samples: AnalysisRows) -> Array:
    """Centred terms whose gaps hold what the covariates and groups predict from the observed rows.

    A gap then says nothing about the target, even where the target is the reason for it.
    """
    terms = centred(values)
    if samples.covariates.size or samples.groups is not None:
        gaps = np.isnan(values)
        broken = np.flatnonzero(gaps.any(axis=1))
        part = terms[broken].T
        for _ in range(_FILLING_ROUNDS * bool(len(broken))):
            fitted = part.mean(axis=0) + samples.covariates @ (samples.covariates.T @ part)
            if samples.groups is not None:
                averaging = membership(samples.groups, 1 / np.bincount(samples.groups)[samples.groups])
                fitted += (averaging @ (part - fitted))[samples.groups]
            part = np.where(gaps[broken].T, fitted, part)
        terms[broken] = (part - part.mean(axis=0)).T
    return terms


def completed(values: Array, samples: AnalysisRows) -> Array:
    """Filled and standardised."""
    terms = filled(values, samples)
    terms /= spreads(terms)
    return terms


class Shortlist:
    """Some columns, held as standard scores and ranks, from which terms are made on demand."""

    def __init__(self, samples: AnalysisRows, columns: Array) -> None:
        self.samples = samples
        self.columns = columns
        self.scores = np.empty((len(columns), len(samples.y)), dtype=np.float32)
        self.ranks = np.empty_like(self.scores)
        self.distinct = np.empty(len(columns), dtype=np.intp)
        for block in samples.blocks(np.arange(len(columns))):
            self.scores[block] = standard_scores(samples.read(columns[block])) + 0.0
            self.ranks[block], self.distinct[block] = _ranks(self.scores[block])

    @cached_property
    def has_gaps(self) -> bool:
        return bool(np.isnan(self.scores).any())

    @cached_property
    def lines(self) -> Array:
        """The standard scores, complete."""
        return completed(self.scores, self.samples)

    @cached_property
    def ranked(self) -> Array:
        """The ranks, complete and standardised."""
        return completed(self.ranks, self.samples)

    def singles(self, columns: Array, *, screened: bool) -> Array:
        """The keys of terms on one column. A column of two values has only its line, and a constant has nothing."""
        distinct = self.distinct[np.searchsorted(self.columns, columns)]
        return np.concatenate(
            [
                keys_of(place, columns[distinct > (1 if shape.kind == LINE else 2)])
                for place, shape in enumerate(SHAPES)
                if shape.kind < INTERACTION and (shape.screened or not screened)
            ]
        )

    def raw(self, keys: Array) -> Array:
        """Terms x rows, before they are centred and their gaps filled."""
        shapes, columns, partners = parts_of(keys)
        values = np.zeros((len(keys), self.scores.shape[1]), dtype=np.float32)
        for place in np.unique(shapes):
            shape = SHAPES[place]
            own = np.flatnonzero(shapes == place)
            if shape.kind == OUTLIER:
                values[own, columns[own]] = 1
                continue
            at = np.searchsorted(self.columns, columns[own])
            values[own] = shape.values(self.scores[at], self.ranks[at])
            if shape.kind == INTERACTION:
                at = np.searchsorted(self.columns, partners[own])
                values[own] *= shape.values(self.scores[at], self.ranks[at])
        return values

    def terms(self, keys: Array) -> Array:
        """Terms x rows, complete and standardised."""
        terms = np.empty((len(keys), self.scores.shape[1]), dtype=np.float32)
        for block in self.samples.blocks(np.arange(len(keys))):
            terms[block] = completed(self.raw(keys[block]), self.samples)
        return terms
