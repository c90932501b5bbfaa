"""The report of a study."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from widefit._core.wording import counted
from widefit._runtime.workers import Workers
from widefit.families import FAMILIES
from widefit.report import study_figures as figures
from widefit.report.page import embedded, number, write_page
from widefit.report.study_panels import MOST_LEVELS, MOST_PANELS
from widefit.study import answer
from widefit.study.findings import LOSS, PLAINEST, failures, fixed_methods, judged_by, overview, varying_keys
from widefit.study.metrics import SCORES, meaning
from widefit.study.result import StudyResult

_BOXES = "Boxes show the median and quartiles over the replicates, and whiskers the middle 90%."
_BARS = "Means over the replicates, with two standard errors."
_HEADINGS = {
    "n_train": "samples",
    "best": "best method",
    "runner_up": "runner-up",
    "difference_se": "SE of difference",
    "null_loss": "without features",
    "oracle_loss": "with the true signal",
    "n_sets": "sets found",
    "set_size": "features in a set",
}
_TRENDS = {
    "noise": ("noise", "The effect of noise", ""),
    "snr": ("snr", "The effect of the signal-to-noise ratio", "The dotted line is the error of the true signal."),
    "n_train": (
        "learning",
        "The effect of training size",
        "The dotted line is the error of the true signal. A dashed line is that of the best linear predictor.",
    ),
}


class _Section(NamedTuple):
    name: str
    heading: str
    draw: Callable[[StudyResult], Figure]
    caption: str


def figure_files(families: list[str], metric: str | None) -> list[str]:
    """Every file that the figures of such a study may be written to."""
    names = [LOSS, "top5", "top10", "fit_seconds", "order", "correlation", "power", "fdr", "convergence", "importance"]
    names += ["bias-variance", "sweeps", *(name for name, *_ in _TRENDS.values()), *filter(None, [metric])]
    names += [name for family in families for name in (SCORES[family][0], PLAINEST[family])]
    return [f"figures/{name}.{kind}" for name in dict.fromkeys(names) for kind in ("png", "pdf")]


def _boxes(metric: str, heading: str, caption: str) -> _Section:
    return _Section(metric, heading, partial(figures.plot_metric, metric=metric), f"{caption} {_BOXES}")


def _trend(name: str, along: str, metric: str, heading: str, caption: str = "") -> _Section:
    return _Section(name, heading, partial(figures.plot_trend, along=along, metric=metric), f"{_BARS} {caption}")


def _on_discoveries(keys: list[str]) -> Iterator[_Section]:
    along = next((key for key in ("n_train", "snr", "noise", "correlation") if key in keys), None)
    for metric, heading, caption in (
        ("power", "Power", "Power is the share of the planted features that are in a discovered set."),
        (
            "fdr",
            "False discoveries",
            "A set, or a feature that another method selects, is false if none of it was planted.",
        ),
    ):
        yield _trend(metric, along, metric, heading, caption) if along else _boxes(metric, heading, caption)


def _on_prediction(result: StudyResult, keys: list[str]) -> Iterator[_Section]:
    family = result.families[0] if len(set(result.families)) == 1 else None
    yield _boxes(SCORES[family][0] if family else LOSS, "Prediction error", "The error on noisy test targets.")
    if family and not FAMILIES[family].has_dispersion:
        caption = "The chance that two test samples are put in the right order: 0.5 is guessing."
        yield _boxes(PLAINEST[family], meaning(PLAINEST[family]).words, caption)
    for key, (name, heading, caption) in _TRENDS.items():
        if key in keys:
            yield _trend(name, key, LOSS, heading, caption)


def _on_features(result: StudyResult, keys: list[str], has: set[str]) -> Iterator[_Section]:
    most = result.scenarios.n_features.max()
    for k in (5, 10):
        if f"top{k}" in has and most > k:
            yield _boxes(f"top{k}", f"Top {k}", f"The share of the informative features in the {k} highest ranks.")
    if "noise" in keys and "rank_agreement" in has:
        yield _trend(
            "order", "noise", "rank_agreement", "The order of the effects", "1 is the informative features' true order."
        )
    if "correlation" in keys and "top5" in has:
        yield _trend("correlation", "correlation", "top5", "The effect of correlation")
    if "n_train" in keys and "intercept" in has and result.best_linear[0]:
        yield _Section(
            "convergence",
            "Coefficients and training size",
            figures.plot_convergence,
            "Means, with one standard deviation.",
        )
    if "importance_1" in has and most > 1 and "matrix" not in result.scenarios:
        truth = "The truth is each feature's share of the effect: for a linear signal, of the absolute coefficients."
        yield _Section("importance", "Relative importance", figures.plot_importances, truth)


def _is_from_a_pilot(result: StudyResult) -> bool:
    return "rows" in result.scenarios and (result.scenarios.rows == "simulated").any()


def _sections(result: StudyResult) -> list[_Section]:
    """The figures for which there are results, starting with those that bear on the study's question."""
    keys = varying_keys(result)
    rows = result.summary[(result.summary.n > 0) & result.summary.method.isin(fixed_methods(result))]
    has = set(rows.metric)
    sections = []
    if result.metric is not None and result.metric in has:
        sections.append(_boxes(result.metric, "The study's metric", f"The {meaning(result.metric).words}."))
    if "n_sets" in has:
        sections += _on_discoveries(keys)
    if "n_sets" in has and _is_from_a_pilot(result) and "n_train" in keys:
        return sections + [
            part for part in _on_prediction(result, keys) if part.name == "learning" and "null_loss" in has
        ]
    if len(result.bias_variance) and result.bias_variance.parameter.isna().any():
        sections.append(
            _Section("bias-variance", "Bias and variance", figures.plot_bias_variance, "On a fixed test set.")
        )
    if result.methods.swept.notna().any() and judged_by(result) != "power":
        sections.append(
            _Section("sweeps", "Along a tuning parameter", figures.plot_sweeps, "Means over the replicates.")
        )
    if "predict_seconds" in has:
        sections += _on_prediction(result, keys)
    sections += _on_features(result, keys, has)
    if "fit_seconds" in has:
        sections.append(_boxes("fit_seconds", "Time", "Tuning and fitting on one thread, without compiling."))
    return list({section.name: section for section in sections}.values())


def _draw(result: StudyResult, task: tuple[_Section, Path]) -> tuple[str, str]:
    section, folder = task
    return section.name, embedded(section.draw(result), folder / section.name)


def _setup(result: StudyResult) -> str:
    scenarios = result.scenarios
    shared = ", ".join(
        f"{key} = {number(column.iloc[0])}"
        for key, column in scenarios.items()
        if column.notna().all() and column.nunique() == 1
    )
    size = (
        f"{counted(len(scenarios), 'scenario')}, {counted(result.replicates, 'replicate')} of each, "
        f"from seed {result.seed}."
    )
    cut = f" A figure shows at most {MOST_PANELS} panels of {MOST_LEVELS} scenarios."
    cut = cut if len(scenarios) > MOST_LEVELS * 2 else ""
    common = f" In every scenario, {shared}." if shared else ""
    return f"{size} Methods: {', '.join(result.methods.family.unique())}.{common}{cut}"


def _heading(column: str) -> str:
    return _HEADINGS.get(column, "SE" if column.endswith("_se") else meaning(column).words)


def write_study_report(result: StudyResult, folder: Path, workers: Workers) -> None:
    sections = _sections(result)
    with workers.sharing(result) as handle:
        drawn = dict(workers.run(_draw, [(section, folder.resolve() / "figures") for section in sections], handle))
    shown = [name for family in dict.fromkeys(result.families) for name in SCORES[family]]
    shown = list(dict.fromkeys([*shown, "top5", "top10", "precision", "recall", "n_selected", "fit_seconds"]))
    means = result.results.groupby(["scenario", "method"], sort=False)[shown].mean().reset_index("method")
    write_page(
        "study.html",
        folder / "report.html",
        title=result.title,
        answer=answer.sentences(result),
        warnings=result.warnings,
        tables={heading: table.rename(columns=_heading) for heading, table in overview(result).items()},
        failures=failures(result),
        figures=[(section.heading, drawn[section.name], section.caption) for section in sections],
        setup=_setup(result),
        simulated=_is_from_a_pilot(result),
        means=result.scenarios[varying_keys(result)].join(means, how="right"),
    )
