"""Scores and paired differences from held-out predictions, and the verdict in words."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy.stats import t

from widefit.base import Array


def _correlation(observed: Array, predicted: Array) -> float:
    return float(np.corrcoef(observed, predicted)[0, 1]) if np.ptp(observed) > 0 and np.ptp(predicted) > 0 else np.nan


class Scorer:
    """`parts` numbers the fold, or for a test set the row or group, of each of one method's predictions.

    Folds share training rows, so their errors are correlated. The variance of their mean is therefore taken as
    (1 / folds + `overlap`) times their variance, where `overlap` is test size over training size (Nadeau and Bengio).
    """

    def __init__(self, predictions: pd.DataFrame, parts: Array, overlap: float) -> None:
        self._tables = dict(list(predictions.groupby("method", sort=False)))
        self._losses = {name: ((rows.predicted - rows.observed) ** 2).to_numpy() for name, rows in self._tables.items()}
        self._parts, self._sizes, self._overlap = parts, np.bincount(parts), overlap
        self._freedom = max(1, len(self._sizes) - 1)

    def _standard_error(self, losses: Array) -> float:
        deviations = np.bincount(self._parts, losses - losses.mean()) / self._sizes.mean()
        size = np.abs(deviations).max() or 1.0
        return float(
            size * np.sqrt(((deviations / size) ** 2).sum() / self._freedom * (1 / len(deviations) + self._overlap))
        )

    @property
    def half_width(self) -> float:
        """Of a 95% interval, in standard errors."""
        return float(t.ppf(0.975, self._freedom))

    def scores(self) -> pd.DataFrame:
        rows = []
        for name, table in self._tables.items():
            mse, variance = self._losses[name].mean(), table.observed.var(ddof=0)
            by_repeat = [
                _correlation(part.observed.to_numpy(), part.predicted.to_numpy()) for _, part in table.groupby("repeat")
            ]
            errors = {
                "mse": mse,
                "mse_se": self._standard_error(self._losses[name]),
                "rmse": np.sqrt(mse),
                "mae": np.sqrt(self._losses[name]).mean(),
            }
            # The mean's predictions vary only with the fold, against the held-out rows.
            correlation = np.nan if name == "mean" else np.mean(by_repeat)
            rows.append(
                {"method": name, **errors, "r2": 1 - mse / variance if variance else np.nan, "correlation": correlation}
            )
        return pd.DataFrame(rows)

    def paired(self) -> pd.DataFrame:
        rows = []
        for one, other in permutations(self._losses, 2):
            differences = self._losses[one] - self._losses[other]
            mean, se = differences.mean(), self._standard_error(differences)
            rows.append((one, other, mean, se, 2 * t.sf(abs(mean) / se, self._freedom) if se else float(mean == 0)))
        return pd.DataFrame(rows, columns=["method", "versus", "difference", "se", "p_value"])


def _joined(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def verdict(
    scores: pd.DataFrame, paired: pd.DataFrame, baseline: str, target: str, half_width: float, external: bool
) -> str:
    """Which method predicts best, how well, and whether its lead is more than chance."""
    ranked = scores[~scores.method.isin(["mean", baseline])].sort_values("mse", kind="stable")
    base = "the mean" if baseline == "mean" else "the covariates alone"
    base_mse = scores.set_index("method").mse[baseline]
    if ranked.empty:
        return f"Only {base} was scored: its mean squared error is {base_mse:.3g}."
    best = ranked.iloc[0]
    versus = paired[paired.method == best.method].set_index("versus")
    beaten = (versus.difference < 0) & (versus.p_value < 0.05)
    low, high = (np.sqrt(max(best.mse + sign * half_width * best.mse_se, 0)) for sign in (-1, 1))
    figures = f"an RMSE of {best.rmse:.3g} (95% interval {low:.3g} to {high:.3g}) and an R² of {best.r2:.2f}"
    where = "on the test set" if external else "on held-out rows"
    if not beaten[baseline]:
        lead = f" That lead could be chance (p = {versus.p_value[baseline]:.2f})." if best.mse < base_mse else ""
        return (
            f"As far as these data can show, the methods predict {target} no better than {base}. The best of them, "
            f"{best.method}, has {figures} {where}, against an RMSE of {np.sqrt(base_mse):.3g} for {base}.{lead}"
        )
    text = (
        f"The best predictor of {target} is {best.method}, with {figures} {where}. "
        f"It beats {base} (RMSE {np.sqrt(base_mse):.3g})."
    )
    rivals = list(ranked.method[1:])
    if close := [name for name in rivals if not beaten[name]]:
        text += f" Against {_joined(close)} it is too close to call."
    if worse := [name for name in rivals if beaten[name]]:
        text += f" It is clearly better than {_joined(worse)}."
    return text
