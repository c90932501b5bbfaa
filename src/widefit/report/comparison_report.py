"""The report of a comparison."""

import platform
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from widefit._runtime.processes import can_fork
from widefit._runtime.workers import Workers
from widefit.comparison.clusters import STRONG
from widefit.comparison.fits import TOP
from widefit.comparison.result import Comparison, Outcome
from widefit.report import features, overview
from widefit.report.additive_figures import plot_terms, shown_terms, terms_of
from widefit.report.association_figures import draw_along_spectrum, draw_manhattan, draw_quantiles, loci, plot_volcano
from widefit.report.feature_figures import plot_features_against_target
from widefit.report.held_out import flagged_samples
from widefit.report.page import embedded, write_page
from widefit.report.prediction_figures import plot_predictions
from widefit.report.references import Citations
from widefit.report.score_figures import plot_panel, plot_samples, plot_scores
from widefit.report.spectrum_figures import calibration_scores, plot_spectra
from widefit.report.targets import view_of
from widefit.report.tuning_figures import plot_paths, plot_tuning

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba")
_MOST_SETS = 50
_ROWS = 12  # of a table that shows only the leading features
_HEADINGS = {
    "mse": "MSE",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "log_loss": "log loss",
    "brier": "Brier",
    "auc": "AUC",
    "balanced_accuracy": "balanced accuracy",
    "c_index": "C-index",
    "integrated_brier": "integrated Brier",
    "predictive_ability": "predictive ability",
    "n_selected": "features used",
    "fit_seconds": "seconds a fit",
}


def _score_table(outcome: Outcome) -> pd.DataFrame:
    loss = outcome.family.loss
    table = outcome.scores.sort_values(loss, kind="stable")
    used = table.n_selected.where(table.method.isin(list(outcome.descriptions)))
    table = table.assign(n_selected=used.where(used < 10, used.round()).round(1))
    table["fit_seconds"] = table.fit_seconds.round(3)
    headings = {f"{loss}_se": "its SE", f"cv_{loss}": f"cross-validated {_HEADINGS.get(loss, loss)}"}
    # Pooled over folds, the correlation of a method without skill is negative, which readers take for a finding.
    table = table.drop(columns="correlation", errors="ignore").dropna(axis=1, how="all")
    return table.rename(columns=_HEADINGS | headings)


def _places(outcome: Outcome, positions: pd.Series) -> list[str]:
    placed = loci(outcome)
    rows = [] if placed is None else placed.reindex(positions).itertuples()
    return ["" if pd.isna(row.position) else f"{row.chromosome}:{row.position:.0f}" for row in rows]


def _association_table(outcome: Outcome) -> pd.DataFrame:
    table = features.strongest_associations(outcome, 10)
    if table.empty:
        return table
    sets = features.discovered(outcome)
    owners = {
        j: name for name, members in zip(features.shown_names(outcome, sets.lead), sets.features) for j in members
    }
    shown = {
        "feature": outcome.rankings.names[table.feature],
        "symbol": features.symbols(outcome, table.feature),
        "place": _places(outcome, table.feature),
        "effect of one SD": table.scaled.to_numpy(),
        "on the odds of": list(table.get("class", [])),
        "p": table.p_value.to_numpy(),
        "q": table.q_value.to_numpy(),
        "in the discovery": [owners.get(j, "") for j in table.feature],
    }
    return pd.DataFrame({name: column for name, column in shown.items() if any(cell != "" for cell in column)})


def _sample_table(outcome: Outcome) -> pd.DataFrame:
    table = flagged_samples(outcome)
    table = table.assign(loss_share=(100 * table.loss_share).round(1))
    return table.rename(columns={"id": "sample", "loss_share": "% of the error", "sways": "sways the scores"})


def _panel_members(outcome: Outcome) -> list[str]:
    """Those of the smallest panel that is as good as the best method."""
    if outcome.panel is None or not outcome.panel.as_good.any():
        return []
    return list(outcome.panel.features[outcome.panel.as_good].iloc[0])


def _figures(result: Comparison) -> dict[str, Callable[[], Figure]]:
    """Those that this comparison has something to show in, by the names of their files."""
    outcome = result.outcome
    described = outcome.descriptions.values()
    tested = outcome.findings is not None and outcome.findings.associations is not None
    is_spectrum = outcome.exhibits.spectra is not None
    placed = loci(outcome) if tested and not is_spectrum else None
    terms = terms_of(outcome)
    shown = 8 if len(features.discovered(outcome)) > 4 else 4
    wanted: dict[str, tuple[Any, Any]] = {
        "scores": (plot_scores, True),
        "predictions": (partial(plot_predictions, method=outcome.best), True),
        "spectra": (plot_spectra, is_spectrum),
        "features": (partial(plot_features_against_target, count=shown), outcome.exhibits.values.size),
        "volcano": (plot_volcano, tested and placed is None and not is_spectrum),
        "associations": (lambda _: draw_along_spectrum(outcome), tested and is_spectrum),
        "manhattan": (lambda _: draw_manhattan(outcome, placed), placed is not None),
        "qq": (
            lambda _: draw_quantiles(result.associations),
            tested and outcome.findings and outcome.findings.is_genomic,
        ),
        "panel": (plot_panel, outcome.panel is not None),
        "samples": (plot_samples, len(flagged_samples(outcome))),
        "terms": (partial(plot_terms, count=6), terms is not None and len(shown_terms(terms))),
        "tuning": (plot_tuning, any(found.curve is not None for found in described)),
        "paths": (plot_paths, any(found.paths is not None for found in described)),
    }
    return {name: partial(draw, result) for name, (draw, applies) in wanted.items() if applies}


def _embedded_figures(result: Comparison, folder: Path, jobs: int | None) -> dict[str, str]:
    """Drawn side by side if workers can be forked. Any other would take longer to start than to draw."""
    figures = _figures(result)
    drawn = dict(Workers(jobs if can_fork() else 1).run(_embedded_figure, reversed(figures), (figures, folder)))
    return {name: drawn[name] for name in figures}


def _embedded_figure(shared: tuple[dict[str, Callable[[], Figure]], Path], name: str) -> tuple[str, str]:
    figures, folder = shared
    return name, embedded(figures[name](), folder / name, ["svg"])


def write_comparison_report(result: Comparison, folder: Path, jobs: int | None = 1) -> None:
    """Writes report.html, and each of its figures to figures/."""
    outcome = result.outcome
    stability = features.stability_table(outcome, _ROWS)
    is_calibration = outcome.exhibits.spectra is not None and outcome.family.is_least_squares
    associations = None if outcome.findings is None else outcome.findings.associations
    write_page(
        "comparison.html",
        folder / "report.html",
        title=view_of(outcome).title(),
        outcome=outcome,
        settings=outcome.settings,
        view=view_of(outcome),
        data=overview.data_in_words(outcome),
        best=overview.best_in_words(outcome),
        doubts=overview.doubts(outcome),
        figures=_embedded_figures(result, folder / "figures", jobs),
        scores=_score_table(outcome),
        calibration=calibration_scores(outcome) if is_calibration else None,
        discoveries=features.discovery_table(outcome, _MOST_SETS),
        associations=_association_table(outcome),
        associated=0 if associations is None else int((associations.q_value <= outcome.settings["fdr"]).sum()),
        stability=stability,
        stability_names=features.shown_names(outcome, stability.index),
        leads=features.association_leads(outcome, 3),
        panel=_panel_members(outcome),
        samples=_sample_table(outcome),
        saved=(folder / "model.npz").is_file(),
        cite=Citations(),
        constants={"strong": STRONG, "top": TOP},
        versions={"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    )
