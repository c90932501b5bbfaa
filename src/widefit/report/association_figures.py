"""Each feature's own test, as a volcano plot or, for variants with positions, a Manhattan plot."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.comparison.result import Comparison, Outcome
from widefit.report.drawing import LIGHT_GREY, MAIN, Margins, Where, guide, label, name_points, panels, plain, points
from widefit.report.features import discovered, shown_names, strongest_associations
from widefit.report.held_out import outcome_of
from widefit.report.spectrum_figures import draw_line, label_spectrum, spectra_of
from widefit.report.targets import view_of
from widefit.tables.loci import loci_of

_MOST_CHROMOSOMES_NAMED = 30
_MOST_NAMED = 5


def loci(outcome: Outcome) -> pd.DataFrame | None:
    return loci_of(outcome.rankings.names, outcome.about_features)


def _associations(outcome: Outcome) -> pd.DataFrame:
    if outcome.findings is None or outcome.findings.associations is None:
        raise InputError("This comparison has no associations. Run it without discoveries=False.")
    return outcome.findings.associations


def _heights(table: pd.DataFrame) -> Array:
    return -np.log10(np.maximum(table.p_value.to_numpy(), np.finfo(float).tiny))


def _mark(ax: Axes, outcome: Outcome, x: Array, heights: Array) -> None:
    """The height that a q-value within the false discovery rate needs, and the names of the features to follow up."""
    passed = _associations(outcome).q_value.to_numpy() <= outcome.settings["fdr"]
    if passed.any():
        guide(ax, y=heights[passed].min())
    leads = discovered(outcome).lead.to_numpy()
    if not len(leads):
        leads = strongest_associations(outcome, _MOST_NAMED).feature.to_numpy()
        leads = leads[passed[leads]]
    ax.margins(y=0.08)
    leads = leads[np.isfinite(x[leads] + heights[leads])]
    name_points(ax, x[leads], heights[leads], map(plain, shown_names(outcome, leads, 20)), most=2 * _MOST_NAMED)
    ax.set_ylabel("-log10 of the p-value", fontsize=9)


def plot_volcano(result: Comparison, *, ax: Where = None) -> Figure:
    """Each feature's own effect against its p-value, with the leads of the discoveries named."""
    outcome = outcome_of(result)
    table = _associations(outcome)
    x, scale = view_of(outcome).volcano_axis(table.effect.to_numpy())
    heights = _heights(table)
    figure, (ax,) = panels(1, height=3.6, ax=ax, margins=Margins(top=0.2))
    points(ax, x, heights, MAIN, cells=(90, 60))
    label(ax, x=scale)
    _mark(ax, outcome, x, heights)
    return figure


def draw_along_spectrum(outcome: Outcome) -> Figure:
    """On a volcano plot, neighbouring wavelengths would trace loops."""
    spectra, heights = spectra_of(outcome), _heights(_associations(outcome))
    x = np.full(len(heights), np.nan)
    x[spectra.features] = spectra.axis
    figure, (ax,) = panels(1, 1, 2.6, margins=Margins(left=0.95, top=0.15))
    draw_line(ax, spectra.axis, heights[spectra.features], color=MAIN, linewidth=1)
    label_spectrum(ax, outcome, "", "")
    _mark(ax, outcome, x, heights)
    return figure


def _natural(name: str) -> tuple[bool, int, str]:
    return not name.isdecimal(), int(name) if name.isdecimal() else 0, name


def _draw_genome(placed: pd.DataFrame, heights: Array, ax: Where) -> tuple[Figure, Axes, Array]:
    """Also returns where each feature lies along the axis."""
    codes, found = pd.factorize(placed.chromosome)
    names = [(f"{name:g}" if isinstance(name, float) else str(name)).removeprefix("chr") for name in found]
    order = sorted(range(len(names)), key=lambda k: _natural(names[k]))
    codes = np.argsort(order)[codes]
    spans = placed.position.groupby(codes).agg(["min", "max"])
    lengths = (spans["max"] - spans["min"]).to_numpy()
    ends = np.cumsum(lengths + (0.004 * lengths.sum() or 1.0))
    x = np.full(len(heights), np.nan)
    x[placed.index] = (
        placed.position + (ends - spans["max"].to_numpy())[codes] if len(names) > 1 else placed.position / 1e6
    )
    figure, (ax,) = panels(1, 1, 3.2, ax, Margins(top=0.2))
    for parity, colour in enumerate((MAIN, LIGHT_GREY)):
        own = placed.index[codes % 2 == parity]
        points(ax, x[own], heights[own], colour, cells=(220, 45), size=3.6)
    if len(names) > 1:
        named = np.flatnonzero(lengths >= lengths.sum() / (2.5 * _MOST_CHROMOSOMES_NAMED))[:_MOST_CHROMOSOMES_NAMED]
        ax.set_xticks((ends - lengths / 2)[named], [plain(names[order[k]], 6) for k in named], fontsize=7.5)
    ax.margins(x=0.01)
    label(ax, x="chromosome" if len(names) > 1 else f"position on chromosome {plain(names[0])} (Mb)")
    return figure, ax, x


def draw_manhattan(outcome: Outcome, placed: pd.DataFrame, ax: Where = None) -> Figure:
    heights = _heights(_associations(outcome))
    figure, ax, x = _draw_genome(placed, heights, ax)
    _mark(ax, outcome, x, heights)
    return figure


def draw_scan(table: pd.DataFrame, placed: pd.DataFrame, fdr: float) -> Figure:
    """A Manhattan plot of associations alone, with the clearest of each of a few chromosomes named."""
    heights, passed = _heights(table), table[table.q_value <= fdr]
    figure, ax, x = _draw_genome(placed, heights, None)
    if len(passed):
        guide(ax, y=heights[passed.index].min())
    ranked = placed.reindex(passed.sort_values("p_value").index).dropna()
    leads = ranked.drop_duplicates("chromosome").index[:_MOST_NAMED]
    ax.margins(y=0.08)
    name_points(ax, x[leads], heights[leads], (plain(name, 20) for name in table.feature[leads]))
    ax.set_ylabel("-log10 of the p-value", fontsize=9)
    return figure


def draw_quantiles(table: pd.DataFrame) -> Figure:
    """A QQ plot: the p-values against those that chance would give."""
    heights = np.sort(_heights(table.dropna(subset="p_value")))[::-1]
    expected = -np.log10((np.arange(len(heights)) + 0.5) / len(heights))
    figure, (ax,) = panels(1, height=3.6, margins=Margins(top=0.2), lone_width=4.6)
    points(ax, expected, heights, MAIN, cells=(120, 120))
    guide(ax, 0, 0)
    label(ax, x="expected -log10 of the p-value", y="observed")
    return figure


def plot_manhattan(result: Comparison, *, ax: Where = None) -> Figure:
    """Each variant's own p-value along the genome, with the leads of the discoveries named.

    Positions come from a PLINK or VCF file, from the columns `chromosome` and `position` of an annotation, or from
    names such as chr2:136608646.
    """
    outcome = outcome_of(result)
    if (placed := loci(outcome)) is None:
        raise InputError("The features have no positions. Give an annotation with the columns chromosome and position.")
    return draw_manhattan(outcome, placed, ax)
