"""Every figure of the reports, as functions that return a Matplotlib figure."""

from widefit.report.additive_figures import plot_terms
from widefit.report.comparison_figures import (
    plot_features_against_target,
    plot_paths,
    plot_predictions,
    plot_scores,
    plot_top_features,
    plot_tuning,
)
from widefit.report.study_figures import (
    plot_bias_variance,
    plot_convergence,
    plot_importances,
    plot_metric,
    plot_sweeps,
    plot_trend,
)
from widefit.report.tree_figure import plot_tree

__all__ = [
    "plot_bias_variance",
    "plot_convergence",
    "plot_features_against_target",
    "plot_importances",
    "plot_metric",
    "plot_paths",
    "plot_predictions",
    "plot_scores",
    "plot_sweeps",
    "plot_terms",
    "plot_top_features",
    "plot_tree",
    "plot_trend",
    "plot_tuning",
]
