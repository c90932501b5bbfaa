"""Numbers: observed against predicted, and residuals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from widefit._core.arrays import Array
from widefit._core.wording import brief
from widefit.report.drawing import MAIN, guide, label, name_points, plain, points
from widefit.report.held_out import Predictions, flagged_samples
from widefit.report.targets.base import Panel, TargetView, along_x

_LIKE_UNITS = 30  # times the median spread; genes on one log scale stay well within it


def draw_samples(ax: Axes, held_out: Predictions, x: pd.Series, y: pd.Series) -> None:
    """Values by sample ID, with the doubtful samples named."""
    points(ax, x, y, MAIN)
    if not held_out.outcome.settings["external"]:
        ids = flagged_samples(held_out.outcome).id
        ids = ids[ids.isin(x.index)]
        name_points(ax, x.loc[ids], y.loc[ids], (plain(name, 18) for name in ids), most=5)


def draw_observed(ax: Axes, held_out: Predictions) -> None:
    samples = held_out.by_sample(observed=held_out.rows.observed, predicted=held_out.rows.predicted)
    guide(ax, samples.observed.mean(), samples.observed.mean())
    draw_samples(ax, held_out, samples.predicted, samples.observed)
    label(ax, "Observed against predicted", "predicted", f"observed {plain(held_out.outcome.target, 28)}")


def _draw_residuals(ax: Axes, held_out: Predictions) -> None:
    samples = held_out.by_sample(observed=held_out.rows.observed, predicted=held_out.rows.predicted)
    guide(ax, y=0)
    draw_samples(ax, held_out, samples.predicted, samples.observed - samples.predicted)
    label(ax, "Errors", "predicted", "observed less predicted")


class NumericView(TargetView):
    regression = "least squares"
    effect_scale = "change in the target"
    glossary = (
        "RMSE is the typical size of an error, in the target's units, and MSE its square. MAE is the mean size of an "
        "error, which a few large ones sway less. R² is the share of the target's variance that is predicted: 1 is "
        "perfect, and 0 or less is no better than the mean."
    )
    predictions_caption = (
        "Each point is a sample. Perfect predictions would lie on the dashed lines. Errors that fan out to the right "
        "suggest predicting the target's logarithm instead."
    )
    features_caption = "Each point is a sample."

    def summary(self) -> str:
        low, median, high = map(brief, np.quantile(self.y, [0, 0.5, 1]))
        return f"The target is a number from {low} to {high}, with a median of {median}."

    def panels(self) -> list[Panel]:
        return [draw_observed, _draw_residuals]

    def draw_feature(self, ax: Axes, values: pd.Series) -> None:
        points(ax, along_x(ax, values), self.y, MAIN, cells=(30, 25), size=3.4)
        ax.set_ylabel(plain(self.subject(-1), 26), fontsize=9)

    def subject(self, label: int) -> str:
        return self.outcome.target

    def volcano_axis(self, effects: Array) -> tuple[Array, str]:
        """In a plain regression the standardised effect decides the p-value, so all points would lie on one curve.

        The slope of the feature on the target, which is a fold change, tells more if features share their units.
        """
        settings, spread = self.outcome.settings, self.outcome.exhibits.spread
        adjusted = settings["covariates"] or settings["groups"] or settings["weighted"]
        if adjusted or spread.max() > _LIKE_UNITS * np.median(spread):
            return super().volcano_axis(effects)
        name = plain(self.outcome.target, 24)
        return effects * spread**2 / self.y.std(), f"change in the feature for one standard deviation of {name}"

    def change(self, effect: float, low: float, high: float, label: int) -> str:
        least, most = sorted(np.sign(effect) * np.array([low, high]))
        interval = f" ({brief(least)} to {brief(most)})" if np.isfinite(most) else ""
        return f"a {'rise' if effect > 0 else 'fall'} in {self.outcome.target} of {brief(abs(effect))}{interval}"
