"""Figures of one method's held-out predictions."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from widefit.comparison.result import Comparison, Outcome
from widefit.report.drawing import Margins, Where, panels, room_for
from widefit.report.held_out import Predictions, outcome_of
from widefit.report.targets import classes, counts, survival, view_of
from widefit.report.targets.base import Panel


def _draw(outcome: Outcome, method: str | None, wanted: Sequence[Panel], ax: Where) -> Figure:
    held_out = Predictions.of(outcome, method)
    columns, margins = 3, Margins(left=0.85)
    if classes.draw_confusion in wanted:
        names = classes.short_names(outcome)
        columns = 2 if classes.is_crowded(names) else 3
        margins = room_for(names, 0.45)._replace(bottom=0.55 + 0.06 * max(map(len, names)) * (columns == 2))
        margins = margins._replace(left=max(margins.left, 0.85))
    figure, axes = panels(len(wanted), columns, 2.85 + margins.bottom, ax, margins, lone_width=3.0 + margins.left)
    for one, draw in zip(axes, wanted):
        draw(one, held_out)
    return figure


def plot_predictions(result: Comparison, method: str | None = None, *, ax: Where = None) -> Figure:
    """A method's held-out predictions against what was observed, as suits the family.

    Numbers get observed against predicted, and the errors; classes get ROC, calibration and the confusion matrix;
    survival gets risk groups and calibration; counts get observed against predicted, and calibration.
    """
    outcome = outcome_of(result)
    return _draw(outcome, method, view_of(outcome).panels(), ax)


def plot_roc(result: Comparison, method: str | None = None, *, ax: Where = None) -> Figure:
    """The ROC curve, averaged over the folds. With more than two classes, each has one against the rest."""
    return _draw(outcome_of(result, "classes"), method, [classes.draw_roc], ax)


def plot_confusion(result: Comparison, method: str | None = None, *, ax: Where = None) -> Figure:
    """The confusion matrix, as shares of each observed class."""
    return _draw(outcome_of(result, "classes"), method, [classes.draw_confusion], ax)


def plot_risk_groups(result: Comparison, method: str | None = None, *, ax: Where = None) -> Figure:
    """Kaplan-Meier curves of the samples with low, middle and high held-out risk."""
    return _draw(outcome_of(result, "survival"), method, [survival.draw_risk_groups], ax)


def plot_calibration(result: Comparison, method: str | None = None, *, ax: Where = None) -> Figure:
    """Predicted probabilities, survival or counts against those observed in groups of samples, with 95% intervals."""
    by_family = {
        "classes": classes.draw_calibration,
        "survival": survival.draw_calibration,
        "counts": counts.draw_calibration,
    }
    outcome = outcome_of(result, *by_family)
    return _draw(outcome, method, [by_family[outcome.family.name]], ax)
