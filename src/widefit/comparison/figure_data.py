"""The few values from the table that the report draws, so that it can be drawn again without the table."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.comparison.problem import Problem
from widefit.comparison.training import train_on
from widefit.matrix import Matrix
from widefit.models import registry
from widefit.models.adjusting import fit_method
from widefit.models.records import saved
from widefit.tables.encoding import Encoder
from widefit.tables.wavelengths import numbers_in, wavelengths

_SPECTRA_SHOWN = 30
_SPECTRA_AVERAGED = 3  # in each line, so that the store holds no sample's spectrum
_MOST_ROWS_FOR_VIP = 2000  # PLS has long settled by then.


@saved("spectra")
class Spectra(NamedTuple):
    features: Array  # in the order of the axis
    axis: Array
    measured: bool  # whether the axis is an instrument's, or only counts its channels
    rows: Array  # of the samples that are shown
    values: Array  # rows x features, as modelled
    vip: Array | None
    components: int
    averaged: int = 1  # Each line is the mean of so many samples: the one in `rows`, and its neighbours by target.


@saved("exhibits")
class FigureData(NamedTuple):
    y: Array  # as the family holds it: counts are divided by their exposure
    values: pd.DataFrame  # of the leading features, by name: as modelled, or the labels of a text column
    encoded_from: Array  # the feature of each encoded column
    categories: Array  # for each column that encodes text: its position, and the category's in `vocabulary`
    vocabulary: Array
    spread: Array  # each feature's standard deviation as modelled; 1 for text
    spectra: Spectra | None


def _leading_values(problem: Problem, encoder: Encoder, X: Matrix, leading: Array) -> pd.DataFrame:
    schema = problem.schema
    raw = problem.values.subset(features=leading).dense()
    values = {}
    for j, column in zip(leading, raw.T):
        if schema.is_text[j]:
            values[schema.names[j]] = np.array([*schema.vocabulary, None])[np.nan_to_num(column, nan=-1).astype(int)]
        else:
            modelled = X.dense(np.flatnonzero(encoder.source == j))[:, 0]
            values[schema.names[j]] = np.where(np.isnan(column), np.nan, modelled)
    return pd.DataFrame(values)


def _vip(problem: Problem, standardize: bool) -> tuple[Array | None, int]:
    """PLS's variable importance in projection for each feature, and the number of components behind it."""
    if "pls" not in registry.methods_for(problem.family.name):
        return None, 0
    rows = np.sort(np.random.default_rng(problem.seed).permutation(len(problem.y))[:_MOST_ROWS_FOR_VIP])
    training = train_on(problem, rows)
    settings = {"standardize": standardize, "random_state": problem.seed_for(1, 0)}
    pls = fit_method(registry.build("pls", settings, problem.family.name), training.workspace, 0).model
    if not pls.n_components_:
        return None, 0
    vip = np.zeros(problem.values.shape[1])
    vip[training.predictor.encoder.source] = pls.vip_
    return vip, pls.n_components_


def _spectra(problem: Problem, encoder: Encoder, X: Matrix, standardize: bool) -> Spectra | None:
    if problem.assay != "spectra":
        return None
    numbers = numbers_in(problem.feature_names)[encoder.source]
    numbers = numbers if np.isfinite(numbers).any() else encoder.source + 1.0
    columns = np.flatnonzero(~np.isnan(numbers) & (encoder.code < 0))
    if len(columns) < 2:
        return None
    columns = columns[np.argsort(numbers[columns], kind="stable")]
    measured = not np.isnan(wavelengths(problem.feature_names[encoder.source[columns]])).all()
    by_target = np.argsort(problem.y.reshape(len(problem.y), -1)[:, 0], kind="stable")
    runs = np.array_split(by_target, min(_SPECTRA_SHOWN, len(by_target) // _SPECTRA_AVERAGED))
    rows = np.array([run[len(run) // 2] for run in runs])
    neighbours = [run[len(run) // 2 - 1 :][:_SPECTRA_AVERAGED] for run in runs]
    features = encoder.source[columns]
    vip, components = _vip(problem, standardize)
    values = np.array([X.subset(few, columns).dense().mean(axis=0) for few in neighbours], np.float32)
    vip = None if vip is None else vip[features]
    return Spectra(features, numbers[columns], measured, rows, values, vip, components, _SPECTRA_AVERAGED)


def make_figure_data(problem: Problem, encoder: Encoder, X: Matrix, leading: Array, standardize: bool) -> FigureData:
    """X is the encoded table, and `leading` the features to show, best first."""
    text = np.flatnonzero(encoder.code >= 0)
    deviations = X.standard[1]
    spread = np.ones(problem.values.shape[1])
    spread[encoder.source] = np.where(encoder.code < 0, deviations, 1.0)
    return FigureData(
        y=problem.y,
        values=_leading_values(problem, encoder, X, leading),
        encoded_from=encoder.source,
        categories=np.column_stack([text, encoder.code[text]]),
        vocabulary=problem.schema.vocabulary,
        spread=spread,
        spectra=_spectra(problem, encoder, X, standardize),
    )
