"""Every figure of the reports, as functions that return a Matplotlib figure."""

from widefit.report.additive_figures import plot_terms
from widefit.report.association_figures import plot_manhattan, plot_volcano
from widefit.report.feature_figures import plot_features_against_target, plot_top_features
from widefit.report.prediction_figures import (
    plot_calibration,
    plot_confusion,
    plot_predictions,
    plot_risk_groups,
    plot_roc,
)
from widefit.report.score_figures import plot_panel, plot_samples, plot_scores
from widefit.report.spectrum_figures import plot_coefficients, plot_spectra
from widefit.report.study_figures import (
    plot_bias_variance,
    plot_convergence,
    plot_importances,
    plot_metric,
    plot_sweeps,
    plot_trend,
)
from widefit.report.tree_figure import plot_tree
from widefit.report.tuning_figures import plot_paths, plot_tuning

__all__ = [name for name in dir() if name.startswith("plot_")]
