"""One method on one replicate of one scenario, and what is recorded of it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array, ranking
from widefit._core.errors import InputError, ParameterError, described
from widefit._runtime import usercode
from widefit._runtime.caught import caught_warnings, is_transient
from widefit._runtime.fingerprint import describe
from widefit.families import FAMILIES, Family
from widefit.matrix import as_matrix
from widefit.models import fitting, inspection
from widefit.study.entry import Entry
from widefit.study.metrics import SCORES
from widefit.study.simulate import Sample, Source, draw
from widefit.study.targets import family_of


class StudyWork(NamedTuple):
    """What all tasks share. `codes` describes each entry's own code as the coordinator found it."""

    sources: list[Source]
    entries: list[Entry]
    codes: list[str]


class ReplicateTask(NamedTuple):
    scenario: int
    method: int
    replicate: int


def code_of(own: Any, folder: Path) -> str:
    """A description of the user's code that a reference names. An object travels with the tasks, and needs none."""
    return repr(describe(usercode.load(own, folder))) if isinstance(own, str) else ""


def _require_same_code(own: Any, folder: Path, expected: str) -> None:
    if code_of(own, folder) != expected:
        raise InputError(
            f"{own!r} is not the code that this run started with: it has been edited, or a worker has another copy. "
            "Give all workers the same files and libraries, then run the same command again."
        )


def _scores(model: Any, sample: Sample, family: Family, keep_predictions: bool) -> dict[str, Any]:
    with fitting.stopwatch() as seconds:
        predicted = fitting.predict(model, sample.X_test, family)
    if predicted.shape != sample.signal_test.shape or not np.isfinite(predicted).all():
        raise ValueError("the model did not make one finite prediction for each row")
    y = sample.y_test
    with np.errstate(all="ignore"):  # A score that these test rows leave undefined is NaN.
        scores = family.metrics(y, predicted, np.ones(len(y)), np.zeros(len(y), dtype=np.intp))
    scores[family.loss] = family.mean_loss(y, predicted)
    record: dict[str, Any] = {name: scores[name] for name in SCORES[family.name]}
    record[f"train_{family.loss}"] = family.mean_loss(sample.y, fitting.predict(model, sample.X, family))
    record["predict_seconds"] = seconds[0]
    return record | ({"deviations": (predicted - sample.signal_test).tolist()} if keep_predictions else {})


def _limits(sample: Sample, family: Family) -> dict[str, float]:
    """The test loss without the features, and with the true signal."""
    null = np.tile(family.null(sample.y, np.ones(len(sample.y))), (len(sample.y_test), 1))
    return {
        "null_loss": family.mean_loss(sample.y_test, family.response(null)),
        "oracle_loss": family.mean_loss(sample.y_test, sample.signal_test),
    }


def _ranks(importance: Array, informative: Array, seed: int) -> dict[str, Any]:
    """Ranks are kept rather than top-k shares, so that any k can be asked for without fitting again."""
    order = ranking(importance, seed)
    ranks = np.zeros(len(importance), dtype=int)
    ranks[order] = np.arange(1, len(order) + 1)
    return {
        "ranks": ranks[informative].tolist(),
        "importances": importance[informative].tolist(),
        "importance_top5": importance[order[:5]].sum(),
        "importance_next5": importance[order[5:10]].sum(),
    }


def _recovery(model: Any, sample: Sample, seed: int) -> dict[str, Any]:
    p = sample.X.shape[1]
    informative = sample.informative
    importance = inspection.importances_of(model, as_matrix(sample.X))
    record = {} if importance is None else _ranks(importance, informative, seed)
    if (selected := inspection.selection_of(model, p)) is not None:
        record |= {"n_selected": int(selected.sum()), "n_correct": int(selected[informative].sum())}
    if (coef := inspection.coefficients_of(model, p)) is not None:
        intercept = np.ravel(getattr(getattr(model, "best_estimator_", model), "intercept_", np.nan))[0]
        record |= {"coefs": coef[informative].tolist(), "intercept": float(intercept)}
        if sample.coefficients is not None:
            error = coef.astype(np.float64)
            error[informative] -= sample.coefficients
            record["coef_error"] = np.linalg.norm(error)
    return record


def _fitted(entry: Entry, sample: Sample, family: Family, seed: int, keep_predictions: bool) -> dict[str, Any]:
    model = entry.build(seed, family.name)
    if entry.discovers:
        with fitting.stopwatch() as seconds:
            record, importance = model.scored(sample.X, sample.y, family, sample.informative, seed)
        return record | _ranks(importance, sample.informative, seed) | {"fit_seconds": seconds[0]}
    X, y = (sample.X, sample.y) if entry.own is None else (sample.X.copy(), sample.y.copy())
    record = {"fit_seconds": fitting.fit(model, X, y, None, seed), "params": inspection.chosen_parameters(model)}
    return (
        record
        | _scores(model, sample, family, keep_predictions)
        | _recovery(model, sample, seed)
        | _limits(sample, family)
    )


def run_task(work: StudyWork, task: ReplicateTask) -> tuple[ReplicateTask, dict[str, Any]]:
    """A fit that fails is an outcome like any other."""
    source = work.sources[task.scenario]
    entry = work.entries[task.method]
    if source.scenario.has_own_signal:
        _require_same_code(source.scenario.signal, source.folder, source.code)
    _require_same_code(entry.own, entry.folder, work.codes[task.method])
    seed = source.hashed("fit", task.replicate) % 2**31
    with caught_warnings() as warned:
        sample = draw(source, task.replicate)
        try:
            outcome = _fitted(entry, sample, family_of(source.scenario), seed, source.fixed_test)
        except Exception as error:
            outcome = {"error": described(error)} | ({"transient": True} if is_transient(error) else {})
    return task, outcome | {"noise": sample.noise} | ({"warnings": warned} if warned else {})


def try_out(entry: Entry, family_name: str) -> None:
    """A tiny fit finds a bad parameter value before the run starts, and compiles the kernels once for all workers."""
    if entry.own is not None:
        return
    family = FAMILIES[family_name]()
    rng = np.random.default_rng(0)
    X = rng.standard_normal((20, 6))
    eta = X[:, :1] + X[:, 1:2] ** 2 - 1
    y = family.sample(eta, rng)
    try:
        with caught_warnings():
            _fitted(entry, Sample(X, y, X, y, family.response(eta), np.arange(2), None, 1.0), family, 0, False)
    except ParameterError:
        raise
    except ValueError:  # Only the real data can show whether it suits the method.
        return
