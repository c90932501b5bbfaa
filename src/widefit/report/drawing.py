"""What all figures share. They are plain Matplotlib figures that leave pyplot's state alone."""

import io
import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import islice, product
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Bbox

from widefit._core.arrays import Array
from widefit._core.errors import InputError

type Where = Axes | Sequence[Axes] | Array | None

PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#8c510a", "#999933", "#332288"]
GREY = "#6b7280"
LIGHT_GREY = "#b6bec8"
MAIN = PALETTE[0]
ACCENT = PALETTE[1]
_WIDTH = 10.0
_MANY_POINTS = 400


def as_svg(figure: Figure) -> str:
    """With its text as text, which a browser draws in any script and an editor can change."""
    buffer = io.StringIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "widefit"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return buffer.getvalue()


class ShownFigure(Figure):
    """A notebook displays a plain Figure only once pyplot has been used."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


def shortened(text: object, longest: int) -> str:
    """Cut in the middle, since names that begin alike often differ at the end."""
    text = "".join(character if character.isprintable() else " " for character in str(text))
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def plain(text: object, longest: int = 40) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    return shortened(text, longest).replace("$", r"\$")


def colours(labels: Iterable[str]) -> dict[str, str]:
    labels = list(labels)
    others = [label for label in labels if label not in ("mean", "covariates")]
    return {label: PALETTE[others.index(label) % len(PALETTE)] if label in others else GREY for label in labels}


class Margins(NamedTuple):
    """Inches around each panel."""

    left: float = 0.75
    bottom: float = 0.55
    top: float = 0.3
    right: float = 0.15


def given_axes(ax: Where) -> tuple[Figure, list[Axes]]:
    """A caller's `ax`, which is one Axes or several."""
    axes = list(np.ravel(np.asarray(ax, dtype=object)))
    if not axes or not all(isinstance(one, Axes) for one in axes):
        raise InputError(f"ax must be a Matplotlib Axes or several, not {type(ax).__name__}.")
    return axes[0].get_figure(root=True), axes


def panels(
    count: int,
    columns: int = 3,
    height: float = 2.9,
    ax: Where = None,
    margins: Margins | None = None,
    lone_width: float = 7.0,
) -> tuple[Figure, list[Axes]]:
    """A new figure with `count` panels, or else the caller's axes, which may be fewer.

    A lone panel is `lone_width` inches wide, but takes the full width if `columns` is 1.
    With `margins` Matplotlib has no layout to solve, which more than halves the time to draw.
    """
    count = max(count, 1)
    if ax is not None:
        figure, axes = given_axes(ax)
        return figure, axes[:count]
    wide = columns == 1
    columns = 2 if (count, columns) == (4, 3) else min(columns, count)
    rows = math.ceil(count / columns)
    width = _WIDTH if count > 1 or wide else lone_width
    if margins is None:
        figure = ShownFigure((width, rows * height + 0.5), layout="constrained")
        axes = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    else:
        figure = ShownFigure((width, rows * height))
        figure.set_layout_engine("none")
        axes = [figure.add_axes(_place(k, rows, columns, figure, margins)) for k in range(count)]
        for one in axes:
            one.locator_params(nbins=6, steps=[1, 2, 5, 10])
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.tick_params(labelsize=8.5)
    return figure, axes


def _place(k: int, rows: int, columns: int, figure: Figure, margins: Margins) -> tuple[float, float, float, float]:
    width, height = figure.get_size_inches()
    row, column = divmod(k, columns)
    return (
        column / columns + margins.left / width,
        1 - (row + 1) / rows + margins.bottom / height,
        1 / columns - (margins.left + margins.right) / width,
        1 / rows - (margins.bottom + margins.top) / height,
    )


def room_for(labels: Iterable[str], beside: float = 0.3) -> Margins:
    """Margins with room at the left for these tick labels, and for `beside` inches more."""
    return Margins(left=beside + 0.075 * max(map(_width, labels), default=0))


def _width(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    ax.set_title(title, fontsize=9.5, y=1.0)
    ax.set_xlabel(x, fontsize=9)
    ax.set_ylabel(y, fontsize=9)


def key(ax: Axes, handles: Sequence[Any], labels: Iterable[str], where: Any) -> None:
    """A legend inside a panel. Labels are passed apart, for Matplotlib hides any that begins with an underscore."""
    ax.legend(handles, labels, loc=where, fontsize=8, edgecolor="none", handlelength=1.2, labelspacing=0.25)


def guide(ax: Axes, x: float | None = None, y: float | None = None) -> None:
    """A dashed line for reference: upright at x, level at y, or with both the diagonal through that point."""
    style: Any = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}
    if x is not None and y is not None:
        ax.axline((x, y), slope=1, **style)
    elif x is not None:
        ax.axvline(x, **style)
    elif y is not None:
        ax.axhline(y, **style)


def thinned(x: Array, y: Array, cells: tuple[int, int] = (60, 50)) -> Array:
    """The points to draw. Of many, a random few show the density and one in each cell of a grid keeps every stray."""
    finite = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(finite) <= _MANY_POINTS:
        return finite
    column, row = (
        ((values - values.min()) / (np.ptp(values) or 1.0) * (count - 1)).astype(np.intp)
        for values, count in zip((x[finite], y[finite]), cells)
    )
    in_cell = np.full(cells, -1)
    in_cell[column, row] = finite
    return np.union1d(in_cell[in_cell >= 0], np.random.default_rng(0).choice(finite, _MANY_POINTS, replace=False))


def points(ax: Axes, x: Any, y: Any, colour: str, cells: tuple[int, int] = (60, 50), size: float | None = None) -> Any:
    x, y = (np.asarray(values, dtype=np.float64) for values in (x, y))
    shown = thinned(x, y, cells)
    size = size or (2.8 if len(x) > _MANY_POINTS else 4.2)
    return ax.plot(x[shown], y[shown], "o", markersize=size, color=colour, alpha=0.7, markeredgewidth=0)[0]


def name_points(ax: Axes, x: Any, y: Any, names: Iterable[str], most: int = 8) -> None:
    """Mark points, and name the first few where a name covers no other. Call it once all else is drawn."""
    x, y = (np.asarray(values, dtype=np.float64) for values in (x, y))
    if not len(x):
        return
    points(ax, x, y, ACCENT, size=5.5)
    ax.autoscale_view()
    per_point = ax.figure.dpi / 72
    frame = Bbox(ax.bbox.get_points() / per_point).padded(8)
    taken: list[Bbox] = []
    for at, name in islice(zip(zip(x, y), names), most):
        centre = ax.transData.transform(at) / per_point
        width = 5.0 * _width(name)
        for rise, side in product((2, -10, 11, -19), (1, -1)):
            box = Bbox.from_bounds(centre[0] + 4 * side - width * (side < 0), centre[1] + rise, width, 8.5)
            if frame.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box)
                anchor = "left" if side > 0 else "right"
                ax.annotate(name, at, (4 * side, rise), textcoords="offset points", ha=anchor, fontsize=8)
                break


def legend(figure: Figure, entries: dict[str, str]) -> None:
    handles = [Patch(color=colour) for colour in entries.values()]
    figure.legend(
        handles,
        list(map(plain, entries)),
        loc="outside upper center",
        ncols=min(len(entries), 6),
        frameon=False,
        fontsize=9,
    )


def log_scale_if_wide(ax: Axes, which: str, values: Any, span: float = 30.0) -> None:
    """A logarithmic axis, if the values are positive and differ by more than the factor `span`."""
    values = np.asarray(values, dtype=np.float64)
    values = values[np.isfinite(values)]
    if len(values) and values.min() > 0 and values.max() > span * values.min():
        getattr(ax, f"set_{which}scale")("log")
        axis = getattr(ax, f"{which}axis")
        axis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 200 * values.min() else (1,), numticks=5))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e+0", "e").replace("e-0", "e-")))
        axis.set_minor_locator(NullLocator())


def lines_in_one(ax: Axes, x: Array, lines: Array, **style: Any) -> None:
    """Many lines of one style as one artist with gaps, which draws far quicker."""
    gap = np.full((len(lines), 1), np.nan)
    ax.plot(np.tile(np.r_[x, np.nan], len(lines)), np.hstack([lines, gap]).ravel(), **style)
