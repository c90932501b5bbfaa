"""What a study found, as short tables."""

from typing import TYPE_CHECKING

import pandas as pd
from scipy.stats import t

from widefit.study.metrics import SCORES, meaning

if TYPE_CHECKING:
    from widefit.study.result import StudyResult

LOSS = "loss"  # stands for each family's own
# Beside the loss: the score that is easiest to read.
PLAINEST = {"numeric": "r2", "classes": "auc", "survival": "c_index", "counts": "rmse"}
_KEY_WORDS = {"n_train": "number of samples", "n_features": "number of features", "snr": "signal-to-noise ratio"}


def key_words(key: str) -> str:
    return _KEY_WORDS.get(key, key)


def varying_keys(result: StudyResult) -> list[str]:
    """The keys that tell the scenarios apart, without those that only follow from another."""
    scenarios = result.scenarios
    keys = [key for key in scenarios if scenarios[key].nunique(dropna=False) > 1]
    follows = {
        "noise": "snr" in scenarios and scenarios["snr"].notna().all(),
        "informative_ratio": "n_features" in keys,
        # No correlation is called independent, whatever structure the other scenarios have.
        "structure": "correlation" in keys and len(set(scenarios.get("structure", ())) - {"independent"}) < 2,
    }
    for key in {"n_classes", "class_shares", "censored", "mean_count"} & set(keys):
        follows[key] = scenarios[key].nunique() < 2
    return [key for key in keys if not follows.get(key)]


def fixed_methods(result: StudyResult) -> list[str]:
    """The methods that are not points of a sweep."""
    return list(result.methods.label[result.methods.swept.isna()])


def metric_in(result: StudyResult, scenario: int, metric: str) -> str:
    return SCORES[result.families[scenario]][0] if metric == LOSS else metric


def _rows_of(result: StudyResult, table: pd.DataFrame, metric: str) -> pd.DataFrame:
    named = pd.Series([metric_in(result, number, metric) for number in result.scenarios.index])
    return table[(table.metric.to_numpy() == named[table.index].to_numpy()) & (table.n > 0)]


def means(result: StudyResult, metric: str) -> pd.DataFrame:
    """The summary's rows for a metric, where it is defined."""
    return _rows_of(result, result.summary, metric)


def judged_by(result: StudyResult) -> str:
    return result.metric or (LOSS if len(means(result, LOSS)) else "power")


def _with_keys(result: StudyResult, table: pd.DataFrame) -> pd.DataFrame:
    keys = varying_keys(result) or ["n_train"]
    return result.scenarios[keys].join(table.dropna(axis=1, how="all"), how="right")


def winners(result: StudyResult) -> pd.DataFrame:
    """A row for each scenario with results. A lead is clear if its paired 95% interval excludes zero."""
    metric = judged_by(result)
    higher = meaning(metric).higher_is_better
    rivals = means(result, metric)
    # The best point of a sweep was picked on the test rows, so sweeps compete only if there is nothing else.
    fixed = rivals.method.isin(fixed_methods(result))
    ranked = rivals[fixed | (not fixed.any())].reset_index().sort_values("mean", ascending=not higher, kind="stable")
    place = ranked.groupby("scenario").cumcount()
    first, second = (ranked[place == k].set_index("scenario") for k in (0, 1))
    name = first.metric.iloc[0] if first.metric.nunique() == 1 else metric
    table = first[["method", "mean", "se"]].rename(columns={"mean": name, "se": f"{name}_se"})
    table = table.assign(versus=second["method"]).sort_index().reset_index().astype({"versus": object})
    paired = _rows_of(result, result.paired, metric).reset_index().astype({"versus": object})
    table = table.merge(paired[["scenario", "method", "versus", "difference", "se", "n"]], how="left")
    if table.versus.notna().any():
        lead = table.difference if higher else -table.difference
        table["clear"] = lead > t.ppf(0.975, table.n.astype(float) - 1) * table.se
    table = table.rename(columns={"method": "best", "versus": "runner_up", "se": "difference_se"})
    return _with_keys(result, table.set_index("scenario").drop(columns="n"))


def _wide(result: StudyResult, first: str, others: list[str]) -> pd.DataFrame:
    """A row for each scenario and method that has the first metric: its mean and standard error, then other means."""
    rows = means(result, first).set_index("method", append=True)
    name = rows.metric.iloc[0] if rows.metric.nunique() == 1 else first
    table = rows[["mean", "se"]].set_axis([name, f"{name}_se"], axis=1)
    for other in dict.fromkeys(others):
        if other != name:
            table[other] = means(result, other).set_index("method", append=True)["mean"]
    return table.reset_index("method")


def power(result: StudyResult) -> pd.DataFrame:
    if "n_sets" not in result.results:
        return pd.DataFrame()
    table = _wide(result, "n_sets", ["power", "weighted_power", "fdr", "set_size"]).set_index("method", append=True)
    table["power_se"] = means(result, "power").set_index("method", append=True).se
    columns = ["power", "power_se", "weighted_power", "fdr", "n_sets", "set_size"]
    return _with_keys(result, table[columns].reset_index("method"))


def overview(result: StudyResult) -> dict[str, pd.DataFrame]:
    """The tables that go with the answer, by heading."""
    tables = {"Discoveries": found} if len(found := power(result)) else {}
    metric = judged_by(result)
    if means(result, metric).method.nunique() > 1:
        tables["The best method in each scenario"] = winners(result)
    elif metric != "power" and len(means(result, metric)):
        others = [PLAINEST[family] for family in result.families] + ["null_loss", "oracle_loss"]
        tables["Prediction"] = _with_keys(result, _wide(result, metric, others))
    return tables


def failures(result: StudyResult) -> pd.DataFrame:
    return result.results.dropna(subset="error").groupby(["method", "error"]).size().rename("fits").reset_index()
