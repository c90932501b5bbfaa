"""Counts: observed against predicted, and calibration."""

import numpy as np
from matplotlib.axes import Axes

from widefit._core.wording import brief
from widefit.report.drawing import MAIN, guide, label
from widefit.report.held_out import Predictions, calibration_groups
from widefit.report.targets.base import Panel, TargetView, draw_intervals
from widefit.report.targets.numeric import NumericView, draw_observed


def draw_calibration(ax: Axes, held_out: Predictions) -> None:
    samples = held_out.by_sample(observed=held_out.rows.observed, predicted=held_out.rows.predicted)
    groups = samples.groupby(calibration_groups(samples.predicted))
    means, reach = groups.mean(), 1.96 * groups["observed"].sem().fillna(0)
    guide(ax, samples.observed.mean(), samples.observed.mean())
    draw_intervals(
        ax, means.predicted, means.observed, np.maximum(means.observed - reach, 0), means.observed + reach, MAIN
    )
    label(ax, "Calibration", "mean predicted count", "mean observed count")


class CountView(NumericView):
    regression = "quasi-Poisson regression"
    effect_scale = "log rate ratio"
    glossary = (
        "The Poisson deviance measures the misfit of predicted counts, allowing larger errors where counts are larger: "
        "lower is better. RMSE and MAE are the typical and the mean size of an error, in counts."
    )
    predictions_caption = (
        "Left: each point is a sample. Right: samples are grouped by their prediction, and bars are 95% intervals. "
        "Predictions that are right on average follow the dashed line."
    )
    change = TargetView.change
    volcano_axis = TargetView.volcano_axis

    def summary(self) -> str:
        exposure = self.outcome.settings["exposure"]
        what = "The target is a count" if exposure is None else f"The target is a count, per unit of {exposure},"
        return (
            f"{what} from {brief(self.y.min())} to {brief(self.y.max())}, with a mean of {brief(self.y.mean())}; "
            f"{np.mean(self.y == 0):.0%} are zero."
        )

    def panels(self) -> list[Panel]:
        return [draw_observed, draw_calibration]

    def subject(self, label: int) -> str:
        return f"{'count' if self.outcome.settings['exposure'] is None else 'rate'} of {self.outcome.target}"
