"""What a study found, in sentences. Each kind of question that a study can ask has a function."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from widefit._core.wording import brief, counted
from widefit.study.findings import LOSS, PLAINEST, fixed_methods, judged_by, key_words, means, varying_keys, winners
from widefit.study.metrics import meaning

if TYPE_CHECKING:
    from widefit.study.result import StudyResult

ENOUGH_POWER = 0.8  # the convention in planning a study
_MOST_ITEMS = 4  # in a list of sentences of one kind


def _text(value: Any) -> str:
    return brief(value) if isinstance(value, float) else f"{value:,}" if isinstance(value, int | np.integer) else value


def _who_wins(result: StudyResult, table: pd.DataFrame) -> Iterator[str]:
    metric = judged_by(result)
    words, higher = ("test error", False) if metric == LOSS else meaning(metric)
    for method, won in sorted(table.groupby("best"), key=lambda item: -len(item[1]))[:6]:
        clear = f"clearly so in {won.clear.sum()}" if won.clear.any() else "but never clearly"
        share = f"{len(won):,} of {counted(len(table), 'scenario')}"
        yield f"{method} has the {'highest' if higher else 'lowest'} {words} in {share}, {clear}."


def _effect_of(key: str, rows: pd.DataFrame, others: list[str], subject: str) -> Iterator[str]:
    """Two levels of a key are compared only between scenarios that agree in all the other keys."""
    rows = rows.dropna(subset=key)
    if rows[key].nunique() < 2:
        return
    is_number = pd.api.types.is_numeric_dtype(rows[key])
    levels = rows.groupby(key)["mean"].mean()
    first, last = (levels if is_number else levels.sort_values()).index[[0, -1]]
    both = rows[rows[key] == first].merge(rows[rows[key] == last], on=["method", *others])
    if both.empty:
        return
    start, end = both.mean_x.mean(), both.mean_y.mean()
    error = np.sqrt((both.se_x**2 + both.se_y**2).sum()) / len(both)
    doubt = "" if abs(end - start) > 2 * error else "; the difference is within the Monte Carlo error"
    average = " on average" if len(both) > 1 else ""
    if is_number:
        cause = f"As the {key_words(key)} goes from {_text(first)} to {_text(last)}"
        yield f"{cause}, {subject} goes from {brief(start)} to {brief(end)}{average}{doubt}."
    else:
        yield f"With {key} {first}, {subject} is {brief(start)}{average}, and with {last} {brief(end)}{doubt}."


def _how_good(result: StudyResult, row: Any, number: int, where: str) -> str:
    def mean_of(metric: str) -> float:
        rows = means(result, metric)
        return rows["mean"][(rows.index == number) & (rows.method == row.method)].mean()

    error = "" if np.isnan(row.se) else f" (SE {row.se:.2g})"
    sentence = f"{where}{row.method}'s {meaning(row.metric).words} is {brief(row['mean'])}{error}"
    if judged_by(result) == LOSS and not np.isnan(null := mean_of("null_loss")):
        sentence += (
            f", against {brief(null)} without the features and {brief(mean_of('oracle_loss'))} with the true signal"
        )
        if not np.isnan(score := mean_of(plainest := PLAINEST[result.families[number]])):
            sentence += f". Its {meaning(plainest).words} is {score:.2f}"
    return sentence + "."


def _what_matters(result: StudyResult, leader: str) -> Iterator[str]:
    """How the leading method does, and how that depends on each key that varies."""
    keys = [key for key in varying_keys(result) if key != "family"]
    own = means(result, judged_by(result)).query("method == @leader")
    for family, rows in own.groupby(np.array(result.families)[own.index], sort=False):
        where = f"For {family}, " if len(set(result.families)) > 1 else ""
        subject = f"{leader}'s {meaning(rows.metric.iloc[0]).words}{f' for {family}' if where else ''}"
        for key in keys[:_MOST_ITEMS]:
            yield from _effect_of(key, rows, [other for other in keys if other != key], subject)
        if len(rows) == 1 or keys == ["n_train"]:
            number = rows.n_train.idxmax()
            start = where or (f"With {rows.n_train.max():,} samples, " if keys else "")
            yield _how_good(result, rows.loc[number], number, start)
            if keys and (line := result.best_linear[number]) and line["approximation_error"] > 0:
                floor = result.scenarios.noise[number] ** 2 + line["approximation_error"]
                yield f"No linear model can expect a test MSE below {brief(floor)}, however many samples it has."


def _best_points(result: StudyResult) -> Iterator[str]:
    metric = judged_by(result)
    rows = means(result, metric).sort_values("mean", ascending=not meaning(metric).higher_is_better)
    for name, points in list(result.methods.dropna(subset="swept").groupby("family", sort=False))[:_MOST_ITEMS]:
        best = rows.method[rows.method.isin(points.label)].groupby("scenario").first()
        chosen = points.swept[points.label.isin(best)].tolist()
        if chosen:
            at = _text(chosen[0][1])
            at = f"from {at} to {_text(chosen[-1][1])}, depending on the scenario" if len(chosen) > 1 else f"= {at}"
            yield f"{name} does best on the test rows with {chosen[0][0]} {at}."


def _bias_or_variance(result: StudyResult) -> Iterator[str]:
    if len(result.bias_variance) and len(rows := result.bias_variance[result.bias_variance.parameter.isna()]):
        share = (rows.variance / (rows.variance + rows.bias2.clip(lower=0))).groupby(rows.method, sort=False).mean()
        listed = ", ".join(f"{value:.0%} for {method}" for method, value in share.head(8).items())
        yield f"Of the error beyond the noise, variance makes up {listed}; the rest is squared bias."


def samples_needed(sizes: Any, power: Any) -> float:
    """Where the power first reaches enough, on a straight line between two that were tried."""
    reached = int(np.argmax(np.asarray(power) >= ENOUGH_POWER))
    pair = slice(max(0, reached - 1), reached + 1)
    return float(np.interp(ENOUGH_POWER, np.asarray(power)[pair], np.asarray(sizes)[pair]))


def _how_many_samples(rows: pd.DataFrame, effects: int) -> str:
    wanted = (
        f"{ENOUGH_POWER:.0%} of the {effects:,} effects"
        if effects > 1
        else f"the effect {ENOUGH_POWER:.0%} of the time"
    )
    sizes = rows.n_train.to_numpy()
    power = rows["mean"].to_numpy()
    shares = ", ".join(f"{share:.0%} with {size:,}" for size, share in zip(sizes, power))
    if power.max() < ENOUGH_POWER:
        need = f"Even {sizes[-1]:,} samples are too few to discover {wanted}"
    elif power[0] >= ENOUGH_POWER:
        need = f"{sizes[0]:,} samples are enough to discover {wanted}"
    else:
        need = f"About {float(f'{samples_needed(sizes, power):.2g}'):,.0f} samples are needed to discover {wanted}"
    error = "" if rows.se.isna().all() else f" (SE at most {100 * rows.se.max():.0f} points)"
    return f"{need}. The power is {shares} samples{error}."


def _discoveries(result: StudyResult) -> Iterator[str]:
    sets = means(result, "n_sets")
    if sets.empty:
        return
    power = means(result, "power").sort_values("n_train")
    keys = [key for key in varying_keys(result) if key != "n_train"]
    for values, rows in list(power.groupby(["method", *keys], dropna=False, sort=False))[: 2 * _MOST_ITEMS]:
        words = [f"{key} {_text(value)}" for key, value in zip(keys, values[1:]) if not pd.isna(value)]
        case = ", ".join(([values[0]] if sets.method.nunique() > 1 else []) + words)
        sentence = _how_many_samples(rows, len(result.true_importances[rows.index[0]]))
        yield f"With {case}: {sentence[0].lower()}{sentence[1:]}" if case else sentence
    if "snr" in result.scenarios and result.scenarios.snr.nunique(dropna=False) == 1 and len(power):
        snr = result.scenarios.snr.iloc[0]
        share = (
            f": the effects explain {snr / (1 + snr):.0%} of the target's variance"
            if set(result.families) == {"numeric"}
            else ""
        )
        yield f"That is at a signal-to-noise ratio of {brief(snr)}{share}."
    for method, rows in result.results.dropna(subset="n_sets").groupby("method", sort=False):
        subject = "" if sets.method.nunique() == 1 else f" of {method}"
        size = (
            f" The mean size of a discovered set is {rows.n_selected.sum() / found:.1f}."
            if (found := rows.n_sets.sum())
            else ""
        )
        yield f"The false discovery rate{subject} is {rows.fdr.mean():.0%}.{size}"


def sentences(result: StudyResult) -> list[str]:
    said = list(_discoveries(result))
    if judged_by(result) != "power" and len(table := winners(result)):
        leader = table.best.mode().iloc[0]
        if "clear" in table and leader in fixed_methods(result):
            said += _who_wins(result, table)
        if leader in fixed_methods(result):
            said += _what_matters(result, leader)
    said += [*_bias_or_variance(result), *_best_points(result)]
    if failed := int(result.results.error.notna().sum()):
        said.append(f"{counted(failed, 'fit')} failed; the means are over the rest.")
    if left := len(result.scenarios) * len(result.methods) * result.replicates - len(result.results):
        said.append(f"{counted(left, 'task')} had not finished.")
    return said or [f"No method has a value of {judged_by(result)}."]
