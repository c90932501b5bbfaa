"""Drawing the data of one replicate."""

import json
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._runtime.usercode import digest
from widefit.study.pilot import Pilot
from widefit.study.scenario import Scenario
from widefit.study.targets import Link, drawn, family_of, link_for, signal_variance

_DEGREES_OF_FREEDOM = 3
_T_SCALE = np.sqrt((_DEGREES_OF_FREEDOM - 2) / _DEGREES_OF_FREEDOM)
_CELLS_FOR_MOMENTS = 500_000


class Source(NamedTuple):
    """Everything that determines the data of a scenario's replicates."""

    scenario: Scenario
    folder: Path
    seed: int
    legacy: bool
    fixed_test: bool
    pilot: Pilot | None = None  # the scenario's matrix
    code: str = ""  # a description of the user's signal, which changes when that does

    def hashed(self, *purpose: Any) -> int:
        text = json.dumps([self.seed, self.scenario.identity(), *purpose], sort_keys=True)
        return int(digest(text.encode()), 16)

    def generator(self, *purpose: Any) -> np.random.Generator:
        return np.random.default_rng(self.hashed(*purpose))


class Sample(NamedTuple):
    X: Array
    y: Array
    X_test: Array
    y_test: Array
    signal_test: Array  # the family's prediction by one who knows the signal
    informative: Array  # the columns that the signal takes, in its order
    coefficients: Array | None  # their true slopes in eta, if it is linear and has one column
    noise: float


def _correlate(scenario: Scenario, latent: Array, rng: Any) -> None:
    rho, p = scenario.correlation, latent.shape[1]
    if scenario.structure == "block":
        latent *= np.sqrt(1 - rho)
        shared = np.sqrt(rho) * rng.standard_normal((len(latent), p // scenario.block_size + 1))
        latent += shared[:, np.arange(p) // scenario.block_size]
    elif scenario.structure == "autoregressive":
        from scipy.signal import lfilter

        latent[:, 1:] *= np.sqrt(1 - rho**2)
        latent[:] = lfilter([1.0], [1.0, -rho], latent, axis=1)


def _correlations(scenario: Scenario, columns: Array) -> Array:
    if scenario.structure == "block":
        block = columns // scenario.block_size
        return np.maximum(np.eye(len(columns)), scenario.correlation * (block == block[:, None]))
    return scenario.correlation ** np.abs(columns - columns[:, None])


def _with_margins(source: Source, latent: Array, columns: Any = slice(None)) -> Array:
    """Correlated normal values, moved column by column to the scenario's distribution."""
    scenario = source.scenario
    match scenario.features:
        case "uniform":
            return np.interp(ndtr(latent), [0, 1], [scenario.low or 0.0, scenario.high or 0.0])
        case "heavy_tailed":
            knots = np.linspace(-7, 7, 4001)  # The quantile function is too slow to call for every cell.
            return np.interp(latent, knots, stdtrit(_DEGREES_OF_FREEDOM, ndtr(knots)) * _T_SCALE)
        case "lognormal":
            return np.exp(latent)
        case "genotype":
            frequency = np.asarray(source.generator("alleles").uniform(0.05, 0.5, scenario.n_features))[columns]
            return (latent > ndtri((1 - frequency) ** 2)) + (latent > ndtri(1 - frequency**2)).astype(np.float64)
    return latent


def _draw_features(source: Source, n: int, rng: Any) -> Array:
    latent = rng.standard_normal((n, source.scenario.n_features))
    _correlate(source.scenario, latent, rng)
    return _with_margins(source, latent)


def _population(source: Source, columns: Array) -> Array:
    """Many rows of the informative features alone."""
    if source.pilot:
        return source.pilot.X[:, columns]
    latent = source.generator("moments").standard_normal(
        (max(5000, _CELLS_FOR_MOMENTS // max(len(columns), 5)), len(columns))
    )
    return _with_margins(source, latent @ np.linalg.cholesky(_correlations(source.scenario, columns)).T, columns)


class _Layout(NamedTuple):
    taken: Any  # the columns of a user's matrix that are the features
    informative: Array  # among the features
    in_population: tuple[int, ...]
    signs: tuple[int, ...]  # by which each informative feature is multiplied on its way into the signal


def _layout(source: Source, width: int, rng: Any) -> _Layout:
    scenario, p = source.scenario, source.scenario.n_features or 0
    informative = rng.choice(p, width, replace=False) if scenario.positions == "random" else np.arange(width)
    available = source.pilot.X.shape[1] if source.pilot else p
    taken = np.arange(p) if available == p else np.sort(rng.choice(available, p, replace=False))
    if source.pilot and scenario.rows == "simulated" and scenario.positions == "random":
        varied = np.flatnonzero(source.pilot.varied[taken])
        informative = rng.choice(varied, width, replace=False) if len(varied) >= width else informative
    signs = rng.choice([-1, 1], width) if scenario.signs == "random" else np.ones(width, dtype=int)
    return _Layout(
        slice(None) if available == p else taken, informative, tuple(taken[informative].tolist()), tuple(signs.tolist())
    )


def _signal_in_population(source: Source, columns: tuple[int, ...], signs: tuple[int, ...]) -> Array:
    return source.scenario.true_signal(source.folder)(_population(source, np.array(columns, dtype=int)) * signs)


@lru_cache(maxsize=64)
def _noise(source: Source, columns: tuple[int, ...], signs: tuple[int, ...]) -> float:
    scenario = source.scenario
    if scenario.noise is not None:
        return scenario.noise
    slopes = scenario.true_signal(source.folder).coefficients
    if slopes is not None and scenario.features == "normal":
        variance = float((slopes * signs) @ _correlations(scenario, np.array(columns, dtype=int)) @ (slopes * signs))
    else:
        variance = _signal_in_population(source, columns, signs).var()
    if variance == 0:
        raise InputError(f"The signal {scenario.name!r} does not vary, so snr cannot set the noise. Give noise.")
    return float(np.sqrt(variance / signal_variance(scenario, scenario.snr or 1.0)))


@lru_cache(maxsize=64)
def _link(source: Source, columns: tuple[int, ...], signs: tuple[int, ...]) -> Link:
    return link_for(source.scenario, _signal_in_population(source, columns, signs), _noise(source, columns, signs))


def forget() -> None:
    """Let go of the matrices that remembered sources hold."""
    _noise.cache_clear()
    _link.cache_clear()


def _draw_rows(source: Source, taken: Any, rng: Any, test_rng: Any) -> Array:
    """The training rows, then the test rows."""
    n, n_test = source.scenario.n_train, source.scenario.n_test
    if source.pilot and source.scenario.rows == "own":
        order = test_rng.permutation(len(source.pilot.X))
        return source.pilot.X[np.r_[rng.permutation(order[n_test:])[:n], order[:n_test]]][:, taken]
    rows = source.pilot.rows_like if source.pilot else partial(_draw_features, source)
    return (np.vstack([rows(n, rng), rows(n_test, test_rng)]) if source.fixed_test else rows(n + n_test, rng))[:, taken]


def draw(source: Source, replicate: int) -> Sample:
    scenario = source.scenario
    signal = scenario.true_signal(source.folder)
    rng: Any = np.random.RandomState(source.seed + replicate) if source.legacy else source.generator("data", replicate)
    test_rng = source.generator("test") if source.fixed_test else rng
    taken, informative, columns, signs = _layout(source, signal.width, test_rng)
    X = _draw_rows(source, taken, rng, test_rng)
    noise = _noise(source, columns, signs)
    truth = signal(X[:, informative] * signs)
    slopes = None if signal.coefficients is None else signal.coefficients * signs
    if scenario.family == "numeric":
        normal = scenario.noise_distribution == "normal"
        y = truth + noise * (
            rng.standard_normal(len(X)) if normal else rng.standard_t(_DEGREES_OF_FREEDOM, len(X)) * _T_SCALE
        )
    else:
        link = _link(source, columns, signs)
        y, truth = drawn(family_of(scenario), link(truth), rng)
        slopes = slopes * link.slopes if slopes is not None and len(link.slopes) == 1 else None
    n = scenario.n_train
    return Sample(X[:n], y[:n], X[n:], y[n:], truth[n:], informative, slopes, noise)


def informative_population(source: Source, width: int) -> Array:
    """Many rows of the informative features, placed as in a fixed test set."""
    layout = _layout(source, width, source.generator("test"))
    return _population(source, np.array(layout.in_population, dtype=int)) * layout.signs
