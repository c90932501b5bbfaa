"""The curves and interactions of a fitted `SparseAdditive`, with their uncertainty."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from widefit._core.arrays import Array
from widefit._core.checks import one_of, whole_number
from widefit._core.errors import InputError
from widefit.comparison.result import Comparison, Outcome
from widefit.models.additive.terms import Terms
from widefit.models.base import feature_names
from widefit.report.drawing import GREY, PALETTE, Margins, Where, label, panels, plain
from widefit.report.held_out import require_fitted

_LINEAR_KINDS = ["dense", "covariate"]
_POINTS = 200
_SLICES = [-1.2, 0, 1.2]  # in standard deviations of an interaction's second feature


def shown_terms(terms: pd.DataFrame) -> pd.DataFrame:
    return terms[~terms.kind.isin(_LINEAR_KINDS) & (terms.probability >= 0.5)]


def _band(ax: Axes, x: Array, versions: Array, level: float, colour: str) -> Any:
    ax.fill_between(
        x, *np.quantile(versions[1:], [(1 - level) / 2, (1 + level) / 2], axis=0), color=colour, alpha=0.2, linewidth=0
    )
    return ax.plot(x, versions[0], color=colour)[0]


def _draw_term(
    ax: Axes, record: Terms, features: tuple[int, ...], probability: float, names: Array, level: float
) -> None:
    places = np.searchsorted(record.columns, features)
    titles = [plain(names[j], 22 if len(features) == 1 else 12) for j in features]
    mean, deviation, low, high = record.scales[places, :4].T
    x = mean[0] + deviation[0] * np.linspace(low[0], high[0], _POINTS)
    values = np.tile(record.scales[:, 0], (_POINTS, 1))
    values[:, places[0]] = x
    own = np.flatnonzero(np.isin(record.layout[:, 1:3], places).all(axis=1))
    if len(features) == 1:
        _band(ax, x, record.contribution(values, own), level, PALETTE[0])
    else:
        cuts = np.unique(mean[1] + deviation[1] * np.clip(_SLICES, low[1], high[1]))
        lines = []
        for cut, colour in zip(cuts, (PALETTE[0], GREY, PALETTE[1])):
            values[:, places[1]] = cut
            lines.append(_band(ax, x, record.contribution(values, own), level, colour))
        ax.legend(lines, [f"{titles[1]} = {cut:.3g}" for cut in cuts], fontsize=7.5, frameon=False)
    label(ax, f"{' x '.join(titles)} (probability {probability:.2f})", titles[0], "contribution")


def terms_of(outcome: Outcome) -> pd.DataFrame | None:
    """Those of the comparison's additive model, if it has one."""
    return next((found.terms for found in outcome.descriptions.values() if found.terms is not None), None)


def _parts(model: Any) -> tuple[Terms, pd.DataFrame, Array]:
    """The record, the table of terms, and the names of the columns."""
    if not isinstance(model, Comparison):
        require_fitted(model)
        if not hasattr(model, "terms_"):
            raise InputError(f"plot_terms draws a SparseAdditive, not a {type(model).__name__}.")
        return model.record(), model.terms_, feature_names(model)
    outcome = model.outcome
    if (terms := terms_of(outcome)) is None:
        raise InputError("The comparison has no additive model. Add 'additive' to its methods.")
    exhibits = outcome.exhibits
    names = outcome.rankings.names[exhibits.encoded_from].astype(object)
    columns, codes = exhibits.categories.T
    names[columns] = [f"{name} = {category}" for name, category in zip(names[columns], exhibits.vocabulary[codes])]
    return outcome.additive, terms, names


def plot_terms(
    model: Any, count: int = 9, level: float = 0.9, names: Any = None, *, term: str | None = None, ax: Where = None
) -> Figure:
    """What each likely term adds to the prediction. An interaction is drawn at three values of its second feature.

    Its lines include the two features' own curves, for how an effect is divided between those is arbitrary.

    Parameters
    ----------
    model : SparseAdditive or Comparison
        A fitted model, or what `compare` returned with `additive` among its methods.
    count : int
        The most panels to draw, the largest effects first.
    level : float
        The posterior probability that each band covers.
    names : list of str
        The features' names, if not those that the model was fitted with.
    term : str
        Draw only this one of `model.terms_.term`.
    """
    record, every, own_names = _parts(model)
    terms = shown_terms(every)
    if term is not None:
        drawable = every[~every.kind.isin(_LINEAR_KINDS)]
        terms = drawable[drawable.term == one_of("term", term, tuple(drawable.term))]
    terms = terms.head(whole_number("count", count, 1))
    figure, axes = panels(len(terms), height=2.5, ax=ax, margins=Margins())
    for panel, features, probability in zip(axes, terms.features, terms.probability):
        _draw_term(panel, record, features, probability, np.asarray(own_names if names is None else names), level)
    if terms.empty:
        label(axes[0], "The model has no likely term")
    return figure
