"""A drawing of a fitted tree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from widefit._core.arrays import Array
from widefit._core.checks import whole_number
from widefit._core.errors import InputError
from widefit.models.base import feature_names
from widefit.report.drawing import GREY, ShownFigure, plain

_DEEPEST = 7
_CLASSES_SHOWN = 3


def _caption(model: Any) -> Callable[[Array], str]:
    """What a node's value says in words."""

    def of_classes(shares: Array) -> str:
        commonest = np.argsort(-shares, kind="stable")[:_CLASSES_SHOWN]
        return "\n".join(f"{plain(str(model.classes_[k]), 12)} {shares[k]:.0%}" for k in commonest if shares[k] > 0)

    def of_events(value: Array) -> str:
        excess, expected = value
        return f"events {max(1 + excess / expected, 0):.2f} x\nexpected" if expected > 0 else "no events"

    if is_classifier(model):
        return of_classes
    return of_events if model.trees_.value.ndim == 2 else "mean {:.4g}".format


def plot_tree(model: Any, tree: int = 0, max_depth: int = 3, ax: Axes | None = None) -> Figure:
    """Draw the top of a tree. Rows for which a test holds go left.

    Parameters
    ----------
    model : estimator
        A fitted tree or forest.
    tree : int
        Which tree of a forest.
    max_depth : int
        The levels of splits to show, at most 7.
    """
    check_is_fitted(model)
    if "trees_" not in vars(model):
        raise InputError(f"plot_tree draws a tree or a forest, not a {type(model).__name__}.")
    trees, names, caption = model.trees_, feature_names(model), _caption(model)
    if whole_number("tree", tree, 0) >= len(trees.roots) or whole_number("max_depth", max_depth, 0) > _DEEPEST:
        raise InputError(f"tree must be below {len(trees.roots)}, and max_depth at most {_DEEPEST}.")
    axes = ax or ShownFigure(layout="constrained").add_subplot()
    end_depths: list[int] = []

    def draw(node: int, depth: int) -> float:
        """Returns the node's horizontal position. The ends of the drawing stand at 0, 1, ..."""
        left = int(trees.child[node])
        text = f"{caption(trees.value[node])}\nrows {trees.size[node]}"
        if left == node or depth == max_depth:
            x, colour = float(len(end_depths)), "#e6f4ee"
            text += "\n…" * (left != node)
            end_depths.append(depth)
        else:
            below = draw(left, depth + 1), draw(left + 1, depth + 1)
            x, colour = sum(below) / 2, "#e3f0f9"
            axes.plot([below[0], x, below[1]], [depth + 1, depth, depth + 1], color=GREY, linewidth=1)
            for end, answer in zip(below, ("yes", "no") if depth == 0 else ()):
                axes.text((x + end) / 2, 0.5, answer, fontsize=8, ha="center", va="center", backgroundcolor="white")
            text = f"{plain(names[trees.feature[node]], 16)} ≤ {trees.threshold[node]:.4g}\n{text}"
        box = {"boxstyle": "round,pad=0.4", "fc": colour, "ec": GREY}
        axes.text(x, depth, text, ha="center", va="center", fontsize=8, bbox=box)
        return x

    draw(int(trees.roots[tree]), 0)
    axes.set(xlim=(-0.7, len(end_depths) - 0.3), ylim=(max(end_depths) + 0.45, -0.45))
    axes.set_axis_off()
    figure = axes.get_figure(root=True)
    assert figure is not None
    if ax is None:
        figure.set_size_inches(max(4, 1.2 * len(end_depths)), 1.2 * max(end_depths) + 1.1)
    return figure
