"""What all figures share. They are plain Matplotlib figures that leave pyplot's state alone."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

PALETTE = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#8c510a", "#999933", "#332288"]
GREY = "#6b7280"
_WIDTH = 10.0


def plain(text: object, longest: int = 40) -> str:
    """A user's text, which Matplotlib must not read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(text))
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def colours(labels: Iterable[str]) -> dict[str, str]:
    labels = list(labels)
    others = [label for label in labels if label not in ("mean", "covariates")]
    return {label: PALETTE[others.index(label) % len(PALETTE)] if label in others else GREY for label in labels}


def panels(count: int, columns: int = 3, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    count = max(count, 1)
    columns = 2 if (count, columns) == (4, 3) else min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((_WIDTH if count > 1 else 0.7 * _WIDTH, rows * height + 0.5), layout="constrained")
    axes = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=8.5)
    return figure, axes


def label(ax: Axes, title: str = "", x: str = "", y: str = "") -> None:
    ax.set_title(title, fontsize=9.5, y=1.0)
    ax.set_xlabel(x, fontsize=9)
    ax.set_ylabel(y, fontsize=9)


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
        axis.set_major_locator(LogLocator(subs=(1, 3) if values.max() < 200 * values.min() else (1,), numticks=6))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())
