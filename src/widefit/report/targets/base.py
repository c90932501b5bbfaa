"""What the report asks of a family."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from widefit._core.arrays import Array
from widefit.comparison.result import Outcome
from widefit.report.drawing import plain
from widefit.report.held_out import Predictions

Panel = Callable[[Axes, Predictions], None]
_MOST_LEVELS = 12
_MOST_DOSES = 3  # A number with no more values than this, such as a genotype, is drawn as categories.


def levels_of(values: pd.Series) -> tuple[Array, list[str]] | None:
    """Codes (NaN where missing or rare) and names, if a feature is text or takes very few values."""
    counts = values.value_counts()
    is_number = values.dtype.kind == "f"
    if is_number and len(counts) > _MOST_DOSES:
        return None
    levels = counts.index[:_MOST_LEVELS].sort_values()
    codes = levels.get_indexer(values)
    return np.where(codes < 0, np.nan, codes), [f"{level:.3g}" if is_number else plain(level, 10) for level in levels]


def jittered(codes: Array, seed: int = 0) -> Array:
    return codes + np.random.default_rng(seed).uniform(-0.22, 0.22, len(codes))


def along_x(ax: Axes, values: pd.Series) -> Array:
    """Where a feature's values stand on the horizontal axis, whose ticks name any categories."""
    if (levels := levels_of(values)) is None:
        return values.to_numpy()
    ax.set_xticks(range(len(levels[1])), levels[1], rotation=30 * (sum(map(len, levels[1])) > 20))
    return jittered(levels[0])


def draw_intervals(ax: Axes, x: Any, y: Any, low: Any, high: Any, colour: str) -> Any:
    ax.vlines(x, low, high, color=colour, linewidth=1, alpha=0.6)
    return ax.plot(x, y, "o-", color=colour, markersize=4.5, linewidth=1.2)[0]


class TargetView(ABC):
    regression: ClassVar[str]  # that tests one feature
    effect_scale: ClassVar[str]
    stratification: ClassVar[str] = ""
    loss_source: ClassVar[str] = ""
    cited_scores: ClassVar[dict[str, str]] = {}  # their names, by source
    glossary: ClassVar[str]  # of the scores
    predictions_caption: str
    features_caption: ClassVar[str]

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.y = outcome.exhibits.y

    def title(self) -> str:
        return f"Predicting {self.outcome.target}"

    @abstractmethod
    def summary(self) -> str:
        """The target, in a sentence."""

    @abstractmethod
    def panels(self) -> list[Panel]:
        """What shows the quality of a method's held-out predictions."""

    @abstractmethod
    def draw_feature(self, ax: Axes, values: pd.Series) -> None:
        """One feature against the target."""

    @abstractmethod
    def subject(self, label: int) -> str:
        """What an effect acts on. `label` is the position of a class."""

    def change(self, effect: float, low: float, high: float, label: int) -> str:
        """An effect on the scale of the link and its interval, as what something goes with."""
        ratio, least, most = map(_ratio, (effect, low, high))
        interval = f" ({least} to {most})" if np.isfinite(low) and np.isfinite(high) else ""
        return f"{ratio} times the {self.subject(label)}{interval}"

    def volcano_axis(self, effects: Array) -> tuple[Array, str]:
        """Effects per unit, made comparable between features, and the name of that scale."""
        return effects * self.outcome.exhibits.spread, f"{self.effect_scale} for one standard deviation of the feature"

    def target_ticks(self) -> list[str]:
        """The names that `draw_feature` puts on its vertical axis."""
        return []

    def scarcity(self) -> str:
        """A doubt, if the target holds too little information for scores to be steady."""
        return ""

    def shades(self, rows: Array) -> tuple[list[Any], dict[str, Any]]:
        """A colour for each of some samples by its target, and a key to the colours."""
        target = self.y.reshape(len(self.y), -1)[rows, 0]
        shades = list(colormaps["viridis"](0.9 * pd.Series(target).rank(pct=True).to_numpy()))
        name = plain(self.outcome.target, 24)
        return shades, {f"{name} {target[k]:.3g}": shades[k] for k in (target.argmax(), target.argmin())}


def _ratio(log_ratio: float) -> str:
    if abs(log_ratio) > np.log(1000):
        return "over 1,000" if log_ratio > 0 else "under 0.001"
    ratio = np.exp(log_ratio)
    return f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2f}" if 0.5 < ratio < 2 else f"{ratio:.2g}"
